"""The two ways in: one formula, or a whole document."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf

from derive.errors import InputError
from derive.language.lines import Line
from derive.language.tex import directives
from derive.language.tex.chains import Chains
from derive.language.tex.comments import DELIMITERS, KEYWORD, Comments, is_skip
from derive.language.tex.document import Display, Sentence, pieces
from derive.language.tex.layout import layout
from derive.language.tex.macros import Macros
from derive.language.tex.models import with_bold_names
from derive.language.tex.prose import Prose, Setting
from derive.language.tex.rows import Row, is_assumption, rows
from derive.language.tex.scope import Scope
from derive.language.tex.tokens import Source, Token, Unreadable, scan
from derive.language.tex.vocabulary import RELATIONS, VARIANTS

_ESCAPED = re.compile(r"[\f\v][a-z]+|(?:\t(?:heta|imes|au|anh?|frac|ext|o|ilde)|\r(?:ho|ight|m)|\neq)(?![a-z])")


def lines(text: str, assumptions: Iterable[str] = (), files: Callable[[str], str] | None = None) -> list[Line]:
    """One Line for each row of each display, and for each `% derive:` comment. A bad comment is bad input.

    `files` gives the text of a file of macros that the preamble names, or nothing.
    """
    return _Document(text, assumptions, files).lines()


def formula(text: str, assumptions: Iterable[str] = ()) -> str:
    """One claim or assumption. `assumptions`, in the plain language, say which names are variables or functions."""
    if lost := _ESCAPED.search(text):
        command = repr(lost[0])[1:-1].replace("x0c", "f").replace("x0b", "v")
        raise InputError(f"`{command}` has lost its backslash to an escape", 'In Python, write a raw string: r"..."')
    document = _Document(text, assumptions, defining=False)
    try:
        return document.formula()
    except Unreadable as failure:
        raise document.source.error(failure) from None


class _Document:
    def __init__(
        self, text: str, assumptions: Iterable[str], files: Callable[[str], str] | None = None, *, defining: bool = True
    ) -> None:
        self.source, self.macros = Source(text), Macros(files if r"\documentclass" in text else None)
        self.tokens, self.failure = list[Token](), None
        try:
            for token in self.macros.expand(scan(self.source.text)):
                self.tokens.append(token)
        except Unreadable as failure:
            self.failure = failure
        shapes = {token.text[1:] for token in self.tokens}
        self.scope = Scope(frozenset(name for name, other in VARIANTS.items() if {name, other} <= shapes))
        self.chains = Chains(self.source, self.scope, defining=defining)
        self.prose = Prose(self.source, self.scope)
        self.comments = Comments(self.source, self.scope, self.macros, self.tokens)
        for each in assumptions:
            with suppress(Unreadable):
                if each.startswith("let "):
                    directives.plain_definition(each[4:], 0, self.scope)
                elif each.startswith("model "):
                    self.scope.model = True
                else:
                    directives.plain_assumption(each.removeprefix("assume "), self.scope)

    def formula(self) -> str:
        if self.failure:
            raise self.failure
        text = self.source.text
        if (match := KEYWORD.fullmatch(text)) and match[1] in ("assume", "let"):
            return self.comments.command(match[1], match[2], match.start(2)).removeprefix("assume ")
        if directives.is_plain(text, self.scope, by_default=False):
            return directives.respelt(text, self.scope)
        displays = [piece for piece in pieces(self.tokens) if isinstance(piece, Display)]
        whole = len(displays) == 1 and displays[0].opening is self.tokens[0] and displays[0].opening.text == r"\begin"
        if whole and displays[0].failure:
            raise displays[0].failure
        ends = [token.text for token in self.tokens if token.text != "\n"][-1:]
        items = layout(displays[0].tokens if whole and ends == ["}"] else _undelimited(self.tokens))
        if not (found := rows(with_bold_names(items, self.scope), one_formula=True)):
            raise InputError("the formula is empty")
        if len(found) == 1 and is_assumption(found[0].items, self.scope):
            return directives.assumption(items, items[0], self.scope)
        for row in found[1:]:
            if row.items[0].kind != "relation":
                raise row.items[0].refusal("a second formula starts here", "Give one at a time, or use a file")
        read = self.chains.display(
            [Row([item for row in found for item in row.items])], Setting(), lambda _: ([], False)
        )
        for line in read:
            if line.unread:
                raise InputError(line.unread)
        if len(read) > 1:
            raise InputError("this is more than one claim or definition", "Give one at a time, or use a file")
        return read[0].text

    def lines(self) -> list[Line]:
        found, skip = list[Line](), False
        for piece in pieces(self.tokens):
            if isinstance(piece, Token):
                found += self.comments.lines(piece)
                skip |= is_skip(piece)
            elif isinstance(piece, Sentence):
                self.prose.notice(piece)
            else:
                found += self._display(piece, skip)
                skip = False
        if self.failure:
            found.append(self.chains.unread(self.failure.start, len(self.source.text), self.failure))
        return found

    def _display(self, display: Display, skip: bool) -> list[Line]:
        waiting = deque(display.directives)

        def before(last_line: float) -> tuple[list[Line], bool]:
            due = list[Token]()
            while waiting and self.source.line(waiting[0].start) <= last_line:
                due.append(waiting.popleft())
            return [line for token in due for line in self.comments.lines(token)], skip or any(map(is_skip, due))

        try:
            if display.failure:
                raise display.failure
            found = rows(with_bold_names(layout(display.tokens), self.scope), one_formula=display.one_formula)
        except Unreadable as failure:
            self.chains.last = None
            self._unsettle(display.tokens)
            end = max(token.end for token in (display.opening, *display.tokens))
            return [self.chains.unread(display.opening.start, end, failure)] * (not skip) + before(inf)[0]
        read = self.chains.display(found, self.prose.setting(display), lambda row: before(self.source.line(row.end)))
        return read + before(inf)[0]

    def _unsettle(self, tokens: list[Token]) -> None:
        """Even of a display that cannot be laid out, the start of each row shows what it may define."""
        row: list[Token] | None = []
        for token in tokens:
            row = [] if token.text == "\\\\" else row
            if row is not None and token.text not in ("&", "\\\\"):
                row.append(token)
                if token.text in RELATIONS:
                    with suppress(Unreadable):
                        self.chains.unsettle(layout(row))
                    row = None


def _undelimited(tokens: list[Token]) -> list[Token]:
    """Without the $ $ or \\[ \\] round the whole."""
    tokens = [token for token in tokens if token.text != "\n"]
    while len(tokens) > 1 and tokens[0].text in DELIMITERS and tokens[-1].text in DELIMITERS:
        tokens = tokens[1:-1]
    return tokens
