"""The parts of a formula as it is laid out, before they are given a meaning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from derive.language.tex.tokens import Unreadable

DEPTH = 50
"""Of brackets, scripts and operators, one inside another. It keeps the reader within Python's own limit."""
TOUCHING, SPACED, APART = range(3)
"""What comes before an item: nothing, white space that TeX ignores, or a space that it prints."""


@dataclass(frozen=True, slots=True)
class Item:
    """`kind` says what the other fields hold.

    letter, digit, sign, relation, function, command: `text`. word: upright `text`. name: a slanted word.
    operator: the `text` of an unknown \\operatorname. script: `^` or `_` with parts[0]. mark: a star or a prime.
    group: parts[0] between `text` and `closing`. frac, binom: two parts. root: the radicand and the index.
    accent, bold: `text` on parts[0]. cases: a value and a condition for each row.
    opening, closing, bar: a bracket that has no partner yet. gap, cell, row: \\quad, & and \\\\.
    bad: `text` says why it cannot be read.
    """

    kind: str
    text: str
    start: int
    end: int
    parts: tuple[Sequence["Item"], ...] = ()
    space: int = TOUCHING
    closing: str = ""

    def matches(self, kind: str, *texts: str) -> bool:
        return self.kind == kind and self.text in texts

    def refusal(self, cause: str, hint: str = "") -> Unreadable:
        return Unreadable(cause, self.start, hint)

    @property
    def is_bracket(self) -> bool:
        return self.kind == "group" and self.text in ("(", "[", r"\{")

    @property
    def ends_value(self) -> bool:
        if self.kind == "sign":
            return self.text in ("!", "...")
        return self.kind not in ("relation", "function", "opening", "gap", "cell", "row", "end")

    @property
    def starts_value(self) -> bool:
        return self.kind not in ("sign", "relation", "script", "mark", "closing", "bar", "gap", "cell", "row", "end")


Items = Sequence[Item]


def split(items: Items, kind: str, *texts: str) -> list[list[Item]]:
    """The runs between items of one kind, or between those of that kind that have one of these texts."""
    runs: list[list[Item]] = [[]]
    for item in items:
        if item.kind == kind and (not texts or item.text in texts):
            runs.append([])
        else:
            runs[-1].append(item)
    return runs


def relations(items: Items) -> list[Item]:
    return [item for item in items if item.kind == "relation"]


def spelling(items: Items) -> str:
    """The items as one string, for comparing with a fixed form."""
    return "".join(item.text + "".join(map(spelling, item.parts)) + item.closing for item in items)


def runs(items: Items) -> Iterator[Items]:
    """This run of items, and every run inside it."""
    yield items
    for item in items:
        for part in item.parts:
            yield from runs(part)


def trimmed(items: Items) -> list[Item]:
    """Without the spacing at either end, and without punctuation at the end."""
    first, last = 0, len(items)
    while first < last and items[first].kind in ("gap", "cell"):
        first += 1
    while first < last and (items[last - 1].kind in ("gap", "cell") or items[last - 1].matches("sign", *",.;:")):
        last -= 1
    return list(items[first:last])
