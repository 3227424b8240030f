"""The two ways in: one formula, or a whole document."""

import re
from collections.abc import Iterable
from contextlib import suppress

from derive.errors import InputError
from derive.language.lines import Line
from derive.language.tex import directives
from derive.language.tex.chains import Chains
from derive.language.tex.document import Display, Sentence, pieces
from derive.language.tex.items import Item
from derive.language.tex.layout import layout
from derive.language.tex.macros import Macros
from derive.language.tex.prose import Prose, Setting
from derive.language.tex.rows import Row, is_assumption, rows
from derive.language.tex.scope import Scope
from derive.language.tex.tokens import DIRECTIVE, Source, Token, Unreadable, scan
from derive.language.tex.vocabulary import VARIANTS

_DELIMITERS = ("$", r"\(", r"\)", r"\[", r"\]")
_KEYWORD = re.compile(r"\s*(assume|let|model|skip)\b:?(.*)", re.DOTALL | re.IGNORECASE)


def lines(text: str) -> list[Line]:
    """One Line for each row of each display, and for each `% derive:` comment."""
    return _Document(text).lines()


def formula(text: str, assumptions: Iterable[str] = ()) -> str:
    """One claim or assumption. `assumptions`, in the plain language, say which names are variables or functions."""
    document = _Document(text, defining=False)
    for each in assumptions:
        with suppress(Unreadable):
            if each.startswith("let "):
                directives.plain_definition(each[4:], 0, document.scope)
            else:
                directives.plain_assumption(each.removeprefix("assume "), document.scope)
    try:
        return document.formula()
    except Unreadable as failure:
        raise document.source.error(failure) from None


class _Document:
    def __init__(self, text: str, *, defining: bool = True) -> None:
        self.source, self.macros = Source(text), Macros()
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

    def formula(self) -> str:
        if self.failure:
            raise self.failure
        text = self.source.text
        if (match := _KEYWORD.fullmatch(text)) and match[1] in ("assume", "let"):
            return self._command(match[1], match[2], match.start(2)).removeprefix("assume ")
        if directives.is_plain(text, self.scope, by_default=False):
            return directives.respelt(text, self.scope)
        displays = [piece for piece in pieces(self.tokens) if isinstance(piece, Display)]
        whole = len(displays) == 1 and displays[0].opening is self.tokens[0] and displays[0].opening.text == r"\begin"
        if whole and displays[0].failure:
            raise displays[0].failure
        ends = [token.text for token in self.tokens if token.text != "\n"][-1:]
        items = layout(displays[0].tokens if whole and ends == ["}"] else _undelimited(self.tokens))
        if not (found := rows(items, one_formula=True)):
            raise InputError("the formula is empty")
        if len(found) == 1 and is_assumption(found[0].items, self.scope):
            return directives.assumption(items, items[0], self.scope)
        for row in found[1:]:
            if row.items[0].kind != "relation":
                raise row.items[0].refusal("a second formula starts here", "Give one at a time, or use a file")
        read = self.chains.display([Row([item for row in found for item in row.items])], Setting())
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
                skipping = piece.text.removeprefix(DIRECTIVE).lower().split()[:1] in (["skip"], ["skip,"], ["skip:"])
                found += [] if skipping else [self._directive(piece)]
                skip |= skipping
            elif isinstance(piece, Sentence):
                self.prose.notice(piece)
            elif skip:
                skip, self.chains.last = False, None
            else:
                found += self._display(piece)
        if self.failure:
            found.append(self.chains.unread(self.failure.start, len(self.source.text), self.failure))
        return found

    def _display(self, display: Display) -> list[Line]:
        try:
            if display.failure:
                raise display.failure
            found = rows(layout(display.tokens), one_formula=display.one_formula)
        except Unreadable as failure:
            self.chains.last = None
            end = max(token.end for token in (display.opening, *display.tokens))
            return [self.chains.unread(display.opening.start, end, failure)]
        return self.chains.display(found, self.prose.setting(display))

    def _directive(self, token: Token) -> Line:
        text = token.text.removeprefix(DIRECTIVE)
        try:
            if not (match := _KEYWORD.fullmatch(text)):
                raise Unreadable("`% derive:` is followed by assume, let, model or skip", token.start)
            start = token.end - len(text) + match.start(2)
            return Line(self.source.line(token.start), self._command(match[1].lower(), match[2], start))
        except Unreadable as failure:
            return self.chains.unread(token.start, token.end, failure)

    def _command(self, keyword: str, text: str, start: int) -> str:
        if keyword == "model":
            self.scope.model = True
            return f"model {text.strip()}"
        text = re.split(r"(?<!\\)[%#]", text)[0]
        if directives.is_plain(text, self.scope, by_default=True):
            if keyword == "let":
                return directives.plain_definition(text, start, self.scope)
            return f"assume {directives.plain_assumption(text, self.scope)}"
        tokens = [token for token in self.macros.expand(scan(text, start)) if token.text not in _DELIMITERS]
        items, near = layout(_with_words(tokens)), Item("end", "", start, start)
        if keyword == "let":
            return directives.definition(items, near, self.scope)
        return f"assume {directives.assumption(items, near, self.scope)}"


def _undelimited(tokens: list[Token]) -> list[Token]:
    """Without the $ $ or \\[ \\] round the whole."""
    tokens = [token for token in tokens if token.text != "\n"]
    while len(tokens) > 1 and tokens[0].text in _DELIMITERS and tokens[-1].text in _DELIMITERS:
        tokens = tokens[1:-1]
    return tokens


def _with_words(tokens: list[Token]) -> list[Token]:
    """In a comment, words such as `integer` are typed without \\text."""
    result, at = list[Token](), 0
    while at < len(tokens):
        stop = at + 1
        while stop < len(tokens) and tokens[stop - 1].text.isalpha() and tokens[stop].text.isalpha():
            if tokens[stop].spaced:
                break
            stop += 1
        run = tokens[at:stop]
        if "".join(token.text for token in run) in directives.WORDS:
            run = [*(run[0]._replace(text=text) for text in (r"\text", "{")), *run, run[-1]._replace(text="}")]
        result += run
        at = stop
    return result
