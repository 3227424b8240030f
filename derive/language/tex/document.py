"""Finds the displays and the `% derive:` comments of a document, among its prose."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from derive.language.tex.tokens import DIRECTIVE, FAILED, Stream, Token, Unreadable
from derive.language.tex.vocabulary import words

_DISPLAYS = words(
    "equation align gather multline eqnarray flalign alignat displaymath dmath IEEEeqnarray xalignat empheq"
)
_WITH_ARGUMENT = ("alignat", "xalignat", "IEEEeqnarray", "empheq")
_PAIRS = {r"\[": r"\]", r"\(": r"\)"}
_ABBREVIATION = re.compile(r"(?:\b(?:[Ee]qs?|Refs?|Sec|Fig|cf|e\.g|i\.e|e|i)|[0-9])$")


@dataclass
class Display:
    """`failure` says why its end was not found. `nearby` is the inline mathematics of the sentence that it is in."""

    tokens: list[Token]
    opening: Token
    one_formula: bool = False
    failure: Unreadable | None = None
    nearby: list[list[Token]] = field(default_factory=list)


def pieces(tokens: list[Token]) -> list[Display | Token]:
    """Displays and directives in order. In a text with no display, each line of mathematics is one."""
    found = list(_Finder(tokens).pieces())
    if any(isinstance(piece, Display) for piece in found) or any(token.text == r"\documentclass" for token in tokens):
        return found
    return list(_bare(tokens))


def _bare(tokens: list[Token]) -> Iterator[Display | Token]:
    delimited = any(token.text in ("$", r"\(") for token in tokens)
    line, depth = list[Token](), 0
    for token in [*tokens, Token("\n", 0, 0), Token(DIRECTIVE, 0, 0)]:
        depth += (token.text in ("{", r"\begin")) - (token.text in ("}", r"\end"))
        if not token.text.startswith(DIRECTIVE) and (token.text != "\n" or depth > 0):
            line.append(token)
            continue
        marks = [at for at, each in enumerate(line) if each.text in ("$", r"\(", r"\)")]
        alone = len(marks) == 2 and marks[0] == 0 and all(each.text in ",.;\\\\" for each in line[marks[1] + 1 :])
        if line and (alone or not delimited):
            yield Display(line[1 : marks[1]] if alone else line, line[0])
        if token.text.startswith(DIRECTIVE) and token.end:
            yield token
        line, depth = [], 0


class _Finder:
    def __init__(self, tokens: list[Token]) -> None:
        self.stream = Stream(tokens)
        self.sentence = list[list[Token]]()
        self.prose = ""

    def pieces(self) -> Iterator[Display | Token]:
        stream = self.stream
        while stream:
            token = stream.take()
            if token.text.startswith(DIRECTIVE):
                yield token
            elif token.text == r"\end" and self._name() == "document":
                return
            elif token.text == r"\begin" and (name := self._name()).rstrip("*") in _DISPLAYS:
                yield from self._display(token, r"\end", name)
            elif token.text == "$" and stream.pending and stream.pending[-1].text == "$":
                stream.take()
                yield from self._display(token, "$$")
            elif token.text == r"\[":
                yield from self._display(token, r"\]")
            elif token.text in ("$", r"\("):
                self._inline(_PAIRS.get(token.text, "$"))
            elif token.text.startswith(FAILED):
                continue
            else:
                self._prose(token)

    def _name(self) -> str:
        """The name of the environment that comes next. It is taken only if it is well formed."""
        ahead = "".join(token.text[:2] for token in self.stream.pending[:-30:-1])
        if not (match := re.match(r"\{([A-Za-z]+\*?)\}", ahead)):
            return ""
        del self.stream.pending[-len(match[0]) :]
        return match[1]

    def _prose(self, token: Token) -> None:
        blank = token.text == "\n" and self.prose.endswith("\n") and self.stream.peek() != ""
        stop = token.text in ".?!" and not _ABBREVIATION.search(self.prose)
        if stop or (blank and token.start == self._newline + 1) or token.text in (r"\item", r"\section", r"\par"):
            self.sentence = []
        if token.text == "\n":
            self._newline = token.start
        self.prose = (self.prose + " " * token.spaced + token.text)[-8:]

    _newline = -2

    def _inline(self, closing: str) -> None:
        """An inline formula ends with its paragraph at the latest, so a stray $ hides no display."""
        pending, body = self.stream.pending, list[Token]()
        for token in pending[:-2000:-1]:
            if token.text == closing:
                del pending[-len(body) - 1 :]
                self.sentence.append(body)
                self.prose = "$"
                return
            ahead = "".join(each.text for each in pending[-len(body) - 2 : -len(body) - 16 : -1])
            opens = token.text == r"\begin" and ahead[1:].partition("}")[0].rstrip("*") in _DISPLAYS
            if opens or token.text == r"\[" or token.text.startswith(DIRECTIVE):
                return
            body.append(token)

    def _display(self, opening: Token, closing: str, name: str = "") -> Iterator[Display | Token]:
        stream = self.stream
        display = Display([], opening, name.startswith("multline"), nearby=self.sentence)
        directives = []
        try:
            if name.rstrip("*") in _WITH_ARGUMENT:
                stream.optional()
                stream.argument()
            while True:
                if not stream:
                    raise Unreadable("", opening.start)
                token, rest = stream.take(), stream.pending[-30:]
                if token.text.startswith(DIRECTIVE):
                    directives.append(token)
                    continue
                if token.text in (r"\begin", r"\end"):
                    count, inner = len(stream.pending), self._name()
                    if token.text == closing and inner == name:
                        break
                    stream.pending += rest[len(rest) - (count - len(stream.pending)) :] if inner else []
                    if inner.rstrip("*") in _DISPLAYS or inner == "document":
                        stream.push([token])
                        raise Unreadable("", opening.start)
                elif token.text == closing or (closing == "$$" and token.text == "$" and stream.accept("$")):
                    break
                elif token.text == r"\[":
                    stream.push([token])
                    raise Unreadable("", opening.start)
                display.tokens.append(token)
        except Unreadable:
            shown = rf"\begin{{{name}}}" if name else "$$" if closing == "$$" else r"\["
            display.failure = Unreadable(f"`{shown}` is never closed", opening.start)
        if re.search(r"\.(\\[,;a-z]+(\{[^{}]*\})?|\s)*$", "".join(token.text for token in display.tokens[-60:])):
            self.sentence = []
        self.prose = ""
        yield from directives
        yield display
