"""Finds the displays and the `% derive:` comments of a document, among its prose."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath

from derive.language.tex.tokens import DIRECTIVE, FAILED, Stream, Token, Unreadable
from derive.language.tex.vocabulary import words

_DISPLAYS = words(
    "equation align gather multline eqnarray flalign alignat displaymath dmath IEEEeqnarray xalignat empheq numcases"
)
_WITH_ARGUMENT = ("alignat", "xalignat", "IEEEeqnarray", "empheq")
_ONLY_MATHS = {"\\" + name for name in words("frac sqrt int sum lim ln log exp le leq ge geq be beq bea beqa beqn")}
_PAIRS = {r"\[": r"\]", r"\(": r"\)"}
_ABBREVIATION = re.compile(r"\b(?:eqs?|refs?|sec|fig|cf|e|g|i) $")
_FINAL_STOP = re.compile(r"(?<!\\right)\.(?:\\[,;]|\\[a-z]+(?![a-z])(?:\{[^{}]*\})?|\s)*$")
_PARAGRAPHS = (r"\item", r"\section", r"\subsection", r"\paragraph", r"\par")
_LONGEST_SENTENCE = 1000


@dataclass(eq=False)
class Sentence:
    """`text` has lower-case words, each before a space. $0 stands for the first of `formulas`, and @0 for a display."""

    text: str = ""
    formulas: list[list[Token]] = field(default_factory=list)
    previous: "Sentence | None" = None
    following: "Sentence | None" = None


@dataclass
class Display:
    """`failure` says why it cannot be read, and `place` is the number that marks it in the text of its sentence."""

    tokens: list[Token]
    opening: Token
    one_formula: bool = False
    failure: Unreadable | None = None
    sentence: Sentence = field(default_factory=Sentence)
    place: int = 0
    directives: list[Token] = field(default_factory=list)
    """Those inside it. Each holds from its own row on."""


Piece = Display | Sentence | Token


def pieces(tokens: list[Token]) -> list[Piece]:
    """Displays, directives and sentences with formulas. In a text with no display, each line of mathematics is one."""
    found = list(_Finder(tokens).pieces())
    displays = any(isinstance(piece, Display) and not _is_loose(piece.opening) for piece in found)
    if displays or any(token.text == r"\documentclass" for token in tokens):
        return found
    return list(_bare(tokens))


def _is_loose(token: Token) -> bool:
    """Whether it shows, among prose, that a display has begun which was not seen."""
    return token.text in _ONLY_MATHS or token.text.startswith(FAILED)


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
        if token.text.startswith(DIRECTIVE) and token.end:
            yield token
        if line and (alone or not delimited):
            yield Display(line[1 : marks[1]] if alone else line, line[0])
        line, depth = [], 0


class _Finder:
    def __init__(self, tokens: list[Token]) -> None:
        self.stream = Stream(tokens)
        self.sentence, self.last = Sentence(), self.stream.last
        self.reported: Sentence | None = None
        self.in_body = not any(token.text == r"\documentclass" for token in tokens)

    def pieces(self) -> Iterator[Piece]:
        stream = self.stream
        while stream:
            token = stream.take()
            if token.text.startswith(DIRECTIVE):
                yield token
            elif token.text in (r"\begin", r"\end"):
                name = self._name()
                if (token.text, name) == (r"\end", "document"):
                    return
                self.in_body |= name == "document"
                if token.text == r"\begin" and name.rstrip("*") in _DISPLAYS:
                    yield from self._display(token, r"\end", name)
                elif name != "subequations":
                    yield from self._full_stop()
            elif token.text in (r"\input", r"\include", r"\subfile"):
                yield from self._included(token)
            elif token.text == "$" and stream.pending and stream.pending[-1].text == "$":
                stream.take()
                yield from self._display(token, "$$")
            elif token.text == r"\[":
                yield from self._display(token, r"\]")
            elif token.text in ("$", r"\("):
                self._inline(_PAIRS.get(token.text, "$"))
            elif token.text == r"\ensuremath":
                with suppress(Unreadable):
                    stream.argument()
            elif _is_loose(token):
                yield from self._loose(token)
            else:
                yield from self._prose(token)

    def _name(self) -> str:
        """The name of the environment that comes next. It is taken only if it is well formed."""
        ahead = "".join(token.text[:2] for token in self.stream.pending[:-30:-1])
        if not (match := re.match(r"\{([A-Za-z]+\*?)\}", ahead)):
            return ""
        del self.stream.pending[-len(match[0]) :]
        return match[1]

    def _prose(self, token: Token) -> Iterator[Piece]:
        text, last, self.last = token.text, self.last, token
        if text.isalpha() and last.text.isalpha() and last.end == token.start:
            self.sentence.text = self.sentence.text[:-1] + text.lower() + " "
        elif text.isalpha() or text in ",;:":
            self.sentence.text += text.lower() + " "
        decimal = last.text.isdigit() and self.stream.peek().isdigit()
        stop = text in ".?!" and not decimal and not _ABBREVIATION.search(self.sentence.text[-12:])
        blank = text == last.text == "\n" and token.start == last.end
        if stop or blank or text in _PARAGRAPHS or len(self.sentence.text) > _LONGEST_SENTENCE:
            yield from self._full_stop()

    def _full_stop(self) -> Iterator[Piece]:
        if self.sentence.formulas:
            yield self.sentence
        if self.sentence.text:
            self.sentence.following = self.sentence = Sentence(previous=self.sentence)

    def _inline(self, closing: str) -> None:
        """An inline formula ends with its paragraph at the latest, so a stray $ hides no display."""
        pending = self.stream.pending
        for at in range(len(pending) - 1, max(len(pending) - _LONGEST_SENTENCE, -1), -1):
            text = pending[at].text
            if text == closing:
                self.sentence.text += f"${len(self.sentence.formulas)} "
                self.sentence.formulas.append(pending[:at:-1])
                del pending[at:]
                return
            ahead = "".join(each.text for each in pending[max(0, at - 16) : at][::-1]) if text == r"\begin" else ""
            opens = ahead[1:].partition("}")[0].rstrip("*") in _DISPLAYS
            if opens or text in (r"\[", r"\(") or text.startswith(DIRECTIVE):
                return

    def _loose(self, token: Token) -> Iterator[Piece]:
        """Once for each sentence, so that a formula in a display of an unknown kind does not pass for checked."""
        if self.in_body and self.reported is not self.sentence:
            self.reported = self.sentence
            cause = f"`{token.text}` stands outside any display that is known"
            cause = token.text.removeprefix(FAILED) if token.text.startswith(FAILED) else cause
            yield Display([], token, failure=Unreadable(cause, token.start, "Define its macro or environment here"))

    def _included(self, command: Token) -> Iterator[Piece]:
        """Another file of the text, whose displays must not pass for checked."""
        ahead = "".join(token.text for token in self.stream.pending[:-200:-1])
        if self.in_body and (match := re.match(r"\{([^{}]*)\}", ahead)) and PurePath(match[1]).suffix in ("", ".tex"):
            failure = Unreadable(f"the file `{match[1]}` is not followed", command.start, "Check it on its own")
            yield Display(self.stream.pending[: -len(match[0]) - 1 : -1], command, failure=failure)

    def _display(self, opening: Token, closing: str, name: str = "") -> Iterator[Piece]:
        stream = self.stream
        display = Display([], opening, name.startswith("multline"), sentence=self.sentence, place=opening.start)
        self.sentence.text += f"@{display.place} "
        if name == "numcases":
            display.failure = Unreadable("`numcases` is not read", opening.start, "Use `cases`")
        try:
            if name.rstrip("*") in _WITH_ARGUMENT:
                stream.optional()
                stream.argument()
            while True:
                if not stream:
                    raise Unreadable("", opening.start)
                token, rest = stream.take(), stream.pending[-30:]
                if token.text.startswith(DIRECTIVE):
                    display.directives.append(token)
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
        for at, token in enumerate(stream.pending[:-4:-1], 1):
            if token.text.startswith(DIRECTIVE):
                yield stream.pending.pop(-at)  # At the end of the display's last line, it is meant for the display.
            if token.text not in (",", "."):
                break
        yield display
        ending = "".join(token.text for token in display.tokens[-60:])
        if _FINAL_STOP.search(ending) or len(self.sentence.text) > _LONGEST_SENTENCE:
            yield from self._full_stop()
