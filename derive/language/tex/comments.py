"""The `% derive:` comments. One that is not read in full is bad input, for every later verdict may rest on it."""

import re
from collections.abc import Iterator
from functools import cached_property

from derive.errors import InputError
from derive.language.lines import Line
from derive.language.tex import directives
from derive.language.tex.items import Item
from derive.language.tex.layout import layout
from derive.language.tex.macros import Macros, read_as
from derive.language.tex.scope import Scope
from derive.language.tex.tokens import DIRECTIVE, Source, Token, Unreadable, scan
from derive.language.tex.vocabulary import LETTERS

DELIMITERS = ("$", r"\(", r"\)", r"\[", r"\]")
KEYWORD = re.compile(r"\s*(assume|let|model|quoted)\b:?(.*)", re.DOTALL | re.IGNORECASE)
_STATEMENT = re.compile(r"(?:(?![;,.]\s*(?:assume|let)\s).)+", re.IGNORECASE)
_NEXT_COMMENT = re.compile(r"\n[ \t]*%+(?!%|\s*derive\b)[ \t]*(?P<statement>(?:assume|let)\s[^\n]*[=<>])?", re.I)
_UPRIGHT = re.compile(r"(?:\\(?:math(?:rm|it|sf|tt)|text(?:rm|it|sf)?|operatorname)\{|\{\\(?:rm|it|sf))([\w\\]+)\}")
_AS_FORMULAS = r"Spell it as the formulas do, as in `\epsilon` or `w^*`"


def is_skip(token: Token) -> bool:
    return re.match(r"\s*skip\b", token.text.removeprefix(DIRECTIVE), re.IGNORECASE) is not None


class Comments:
    def __init__(self, source: Source, scope: Scope, macros: Macros, tokens: list[Token]) -> None:
        self.source, self.scope, self.macros, self.tokens = source, scope, macros, tokens

    def lines(self, token: Token) -> list[Line]:
        number = self.source.line(token.start)
        try:
            return [] if is_skip(token) or read_as(token) else [Line(number, text) for text in self._statements(token)]
        except Unreadable as failure:
            error = self.source.error(failure)
            raise InputError(error.cause, error.hint, str(number)) from None

    def _statements(self, token: Token) -> Iterator[str]:
        text = token.text.removeprefix(DIRECTIVE)
        start, text = token.end - len(text), re.split(r"(?<!\\)[%#]", text)[0]
        following = _NEXT_COMMENT.match(self.source.text, token.end)
        if following and (following["statement"] or text.rstrip().endswith(",")):
            hint = "Start each line with `% derive: assume` or `% derive: let`"
            raise Unreadable("this comment seems to go on from a directive", following.start() + 1, hint)
        for part in _STATEMENT.finditer(text or " "):
            if not (match := KEYWORD.fullmatch(part[0])):
                cause = "`% derive:` is followed by assume, let, model, quoted, skip or `read {…} as`"
                raise Unreadable(cause, token.start)
            known = set(self.scope.assumed)
            yield self.command(match[1].lower(), match[2], start + part.start() + match.start(2))
            for name in sorted(self.scope.assumed - known):
                self._check_spelt(name, token)

    def _check_spelt(self, name: str, token: Token) -> None:
        """An assumption on `eps` would leave \\epsilon free."""
        stem = name.partition("_")[0].rstrip("0123456789")
        if len(stem) < 2 or f"\\{stem}" in LETTERS or stem.lower().startswith("delta") or self.scope.model:
            return
        others = (each.text for each in self.tokens if each.text.startswith(DIRECTIVE) and each is not token)
        if not {stem, name} & self._upright and not any(stem in text for text in others):
            raise Unreadable(f"no formula has the name `{name[:40]}`", token.start, _AS_FORMULAS)

    @cached_property
    def _upright(self) -> set[str]:
        """The names of several letters that the formulas have."""
        text = "".join(token.text for token in self.tokens)
        return {name.replace("\\", "") for name in _UPRIGHT.findall(text)}

    def command(self, keyword: str, text: str, start: int) -> str:
        """In the plain language. `start` is the offset of the text."""
        if keyword == "model":
            self.scope.model = True
            return f"model {text.strip()}"
        if keyword != "quoted" and directives.is_plain(text, self.scope, by_default=True):
            if keyword == "let":
                return directives.plain_definition(text, start, self.scope)
            return f"assume {directives.plain_assumption(text, self.scope)}"
        tokens = list(self.macros.expand(self._with_words(scan(text, start))))
        items = layout([token for token in tokens if token.text not in DELIMITERS])
        near = Item("end", "", start, start)
        if keyword == "quoted":
            return directives.quotation(items, near, self.scope)
        if keyword == "let":
            return directives.definition(items, near, self.scope)
        return f"assume {directives.assumption(items, near, self.scope)}"

    def _with_words(self, tokens: list[Token]) -> list[Token]:
        """In a comment, words such as `integer` are typed without \\text. No other word may pass for a product."""
        result, depth = list[Token](), 0
        for run in _runs(tokens):
            word = "".join(token.text for token in run)
            depth += (word == "{") - (word == "}")
            if depth or len(run) == 1:
                result += run
            elif word in directives.WORDS or word in self._upright:
                font = r"\text" if word in directives.WORDS else r"\mathit"
                result += [*(run[0]._replace(text=text) for text in (font, "{")), *run, run[-1]._replace(text="}")]
            elif word == "eps" or self.macros.defines(f"\\{word}"):
                raise Unreadable(f"without a backslash, `{word[:40]}` is a product", run[0].start, _AS_FORMULAS)
            elif len(run) > 3 or word in ("for", "not", "but", "the", "let", "if"):
                hint = "Put a remark after a second `%`, and spaces between the letters of a product"
                raise Unreadable(f"the word `{word[:40]}` is not read in a directive", run[0].start, hint)
            else:
                result += run
        return result


def _runs(tokens: list[Token]) -> list[list[Token]]:
    """Letters that touch stand together, and any other token alone."""
    runs = list[list[Token]]()
    for token in tokens:
        if runs and runs[-1][-1].text.isalpha() and token.text.isalpha() and not token.spaced:
            runs[-1].append(token)
        else:
            runs.append([token])
    return runs
