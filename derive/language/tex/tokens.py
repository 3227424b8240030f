"""LaTeX source as TeX's tokens, each with its place. Comments and verbatim text are dropped, but for `% derive:`."""

import bisect
import re
import unicodedata
from typing import NamedTuple

from derive.errors import InputError
from derive.language import limits

DIRECTIVE = "%derive:"
"""The start of the text of a token that holds a `% derive:` comment."""
FAILED = "%failed:"
"""The start of the text of a token that stands for a macro which could not be expanded. The reason follows."""

_TOKEN = re.compile(
    r"(?P<hidden>\\begin\{(?P<env>verbatim\*?|Verbatim|lstlisting|minted|comment)\}(?s:.*?)(?:\\end\{(?P=env)\}|\Z)"
    r"|\\verb\*?(?P<mark>[^\sa-zA-Z*])[^\n]{0,500}?(?P=mark)|\\(?:url|href)\{[^}\n]{0,500}\})"
    r"|%+[^\S\n]*(?i:derive)(?:[^\S\n]*:|[^\S\n]+(?=assume\b|let\b[^\n]*=|skip[^\S\n]*$))(?P<directive>[^\n]*)"
    r"|(?P<blank>%[^\n]*|[^\S\n]+|[\u200b-\u200f\u2060\ufeff\u00ad])"
    r"|\\[a-zA-Z]+|\\[^\n]|\n|.",
    re.MULTILINE,
)


class Token(NamedTuple):
    """`start` and `end` are offsets in the source, and `spaced` says whether white space comes before it."""

    text: str
    start: int
    end: int
    spaced: bool = False


class Unreadable(Exception):
    """A formula that has no reading, or more than one. `start` is an offset in the source."""

    def __init__(self, cause: str, start: int, hint: str = "") -> None:
        super().__init__(cause, start, hint)
        self.cause, self.start, self.hint = cause, start, hint


class Source:
    """The user's text, which turns offsets into lines and columns."""

    def __init__(self, text: str) -> None:
        if len(text) > limits.FILE_BYTES:
            raise InputError(f"the text is too large: the limit is {limits.FILE_BYTES:,} characters")
        self.text = unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text))
        self._starts = [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset)

    def place(self, offset: int) -> str:
        line = self.line(offset)
        column = f"column {offset - self._starts[line - 1] + 1}"
        return column if len(self._starts) == 1 else f"line {line}, {column}"

    def excerpt(self, start: int, end: int) -> str:
        text = " ".join(self.text[start : min(end, start + 1000)].split())
        return text if len(text) <= 300 else text[:299] + "…"

    def error(self, failure: Unreadable) -> InputError:
        return InputError(f"{failure.cause} ({self.place(failure.start)})", failure.hint)


def scan(text: str, offset: int = 0) -> list[Token]:
    """The tokens of text that starts at this offset. A line's end is a token, since bare formulas end there."""
    tokens, spaced = [], False
    for match in _TOKEN.finditer(text):
        if match["hidden"] or match["blank"]:
            spaced = True
            continue
        word = match[0] if match["directive"] is None else DIRECTIVE + match["directive"]
        tokens.append(
            Token("\\ " if word in ("\\", "\\\t") else word, offset + match.start(), offset + match.end(), spaced)
        )
        spaced = word == "\n"
    return tokens


class Stream:
    """Tokens still to be read, with TeX's ways of taking an argument."""

    def __init__(self, tokens: list[Token]) -> None:
        self.pending = tokens[::-1]
        self.last = Token("", tokens[0].start if tokens else 0, 0)

    def __bool__(self) -> bool:
        return bool(self.pending)

    def take(self) -> Token:
        if not self.pending:
            raise Unreadable(f"something is missing after `{self.last.text}`", self.last.start)
        self.last = self.pending.pop()
        return self.last

    def push(self, tokens: list[Token]) -> None:
        self.pending.extend(reversed(tokens))

    def peek(self) -> str:
        """The next token's text, looking past the end of a line, but not past a blank line."""
        ahead = [token.text for token in self.pending[:-3:-1]] + ["", ""]
        return ahead[1] if ahead[0] == "\n" else ahead[0]

    def next(self) -> Token:
        """The token that `peek` shows."""
        token = self.take()
        return self.take() if token.text == "\n" else token

    def accept(self, text: str) -> bool:
        found = self.peek() == text
        if found:
            self.next()
        return found

    def until(self, closing: str) -> list[Token]:
        """The tokens before the next `closing` that is outside braces."""
        opening, depth, tokens = self.last, 0, list[Token]()
        while self.pending:
            token = self.take()
            if depth == 0 and token.text == closing:
                return tokens
            depth += (token.text == "{") - (token.text == "}")
            tokens.append(token)
        raise Unreadable(f"`{opening.text}` is never closed", opening.start)

    def argument(self) -> list[Token]:
        """One token, or the contents of one pair of braces."""
        if self.peek() == "}":
            raise Unreadable(f"something is missing after `{self.last.text}`", self.last.start)
        token = self.next()
        return self.until("}") if token.text == "{" else [token]

    def optional(self) -> list[Token] | None:
        return self.until("]") if self.accept("[") else None

    def word(self) -> str:
        """An argument as text, such as the name of an environment."""
        return "".join(token.text for token in self.argument()).strip()
