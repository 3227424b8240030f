"""Notation that has a meaning only beside a model: its averages, its laws, its matrices and its free energy."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from derive.language.tex import plain
from derive.language.tex.items import Item, Items, runs, spelling, split
from derive.language.tex.names import Name, lone_name
from derive.language.tex.plain import Plain
from derive.language.tex.scope import Scope

if TYPE_CHECKING:
    from derive.language.tex.expressions import Reader

PARTS = ("block", "set", "edge")
"""As a subscript, each marks a quantity of one part of the model."""
_BOLD = (r"\mathbf", r"\boldsymbol", r"\bm", r"\vec")
_LATER = {"F", "I_m", "Delta_infty", *(f"{name}_{part}" for name in ("Delta", "J", "c") for part in PARTS)}


def notice_growth(sides: list[list[Item]], scope: Scope) -> None:
    """F(m) and I_m are the model's from a row that could not define them. Until then, an author may."""
    if not scope.model or len(sides) < 2 or spelling(sides[0]) not in ("F(m)", "I_m"):
        return
    signs = [spelling(run[at : at + 2]) for run in runs(sides[1]) for at in range(len(run))]
    if any(sign.startswith((r"\intd", "O(", "o(")) for sign in signs):
        scope.quantities |= _LATER - scope.definitions.keys()


def with_bold_names(items: Items, scope: Scope) -> list[Item]:
    """A bold letter is a name like any other, since the model says which of its names are vectors."""

    def marked(item: Item) -> Item:
        is_letter = item.kind == "bold" and [part.kind for part in item.parts[0]] == ["letter"]
        if is_letter and item.text in _BOLD and spelling(item.parts[0]) not in ("E", "P", "I"):
            return replace(item, kind="accent", text="bold")
        return replace(item, parts=tuple([marked(each) for each in part] for part in item.parts))

    return list(map(marked, items) if scope.model else items)


def is_local_constant(name: str, argument: str, scope: Scope) -> bool:
    """c(w*), whatever c alone stands for."""
    return name == "c" and argument.endswith("_star") and bool(scope.quantities) and not scope.function("c")


def called(reader: Reader, name: Name, bracket: Item) -> Plain | None:
    """F(m), c(w*) and P(y | w, x). The bracket comes next."""
    scope, text, inside = reader.scope, name.unprimed(reader.scope) or "", bracket.parts[0]
    if not scope.model or name.above or name.primes or bracket.text != "(":
        return None
    arguments = split(inside, "sign", ",")
    if text == "P" and (bars := [at for at, item in enumerate(inside) if item.closing == r"\mid"]):
        arguments = [list(inside[: bars[0]]), *split(inside[bars[0] + 1 :], "sign", ",")]
    elif text not in scope.quantities and not is_local_constant(text, lone_name(inside, scope) or "", scope):
        return None
    reader.take()
    return plain.call(text, *(reader.read(run, bracket) for run in arguments))


def built(reader: Reader) -> Plain | None:
    """The average in angle brackets, or the matrix, that comes next."""
    item = reader.peek()
    if not reader.scope.model or item.kind != "bad":
        return None
    if item.closing == "matrix":
        reader.take()
        rows = ([reader.read(cell, item) for cell in split(row, "cell")] for row in item.parts)
        lists = (plain.built(f"[{', '.join(cell.text for cell in row)}]", plain.ATOM, row) for row in rows)
        return plain.call("matrix", *lists)
    depth = 0
    for end in range(reader.at, len(reader.items)) if item.closing == r"\langle" else ():
        depth += (reader.items[end].closing == r"\langle") - (reader.items[end].closing == r"\rangle")
        if not depth:
            body, reader.at = reader.read(reader.items[reader.at + 1 : end], item), end + 1
            below = reader.script("_")
            return plain.call("mean", body, *([reader.inside(below)] if below else []))
    return None


def component(reader: Reader, name: Name) -> Plain | None:
    """p_i under a sum over i."""
    scope = reader.scope
    if not scope.model or not name.below or name.primes or not set(name.indices(scope)) & set(scope.bound):
        return None
    if scope.is_declared(name.unprimed(scope) or ""):
        return None
    places = [reader.read(run, name.below) for run in split(name.below.parts[0], "sign", ",")]
    text = f"{name.family}[{', '.join(place.text for place in places)}]"
    return plain.built(text, plain.ATOM, [plain.variable(name.family), *places])


def approach(sides: list[list[Item]], scope: Scope) -> tuple[str, Plain] | None:
    """(w, s) → (w*, s*), as one variable."""
    if not scope.model or len(sides) != 2 or not all(len(side) == 1 and side[0].is_bracket for side in sides):
        return None
    names, points = (_names(side[0].parts[0], scope) for side in sides)
    if len(names) < 2 or not all(names) or points != [f"{name}_star" for name in names]:
        return None
    return "_and_".join(names), Plain("_and_".join(names) + "_star")


def _names(items: Items, scope: Scope) -> list[str]:
    return [lone_name(run, scope) or "" for run in split(items, "sign", ",")]
