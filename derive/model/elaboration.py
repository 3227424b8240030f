"""From a model's text to its laws, with vectors still whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import sympy as sp

from derive.errors import InputError
from derive.language.meaning import Interpreter, Random, number
from derive.language.syntax import Node, parse
from derive.language.vectors import Array, Index, elementwise, starred, symbol
from derive.model.entries import EntryReader
from derive.model.labels import labels
from derive.model.laws import Atom, Dirichlet, Law, Vector
from derive.model.source import Line, Source

_ROLES = {"constants": "a constant", "prior": "a parameter", "inputs": "an input", "output": "an output"}
_WHY_NOT = {
    "constants": "A constant can only be made of other constants",
    "prior": "A prior can only use constants and other parameters",
    "inputs": "Inputs must be independent of the parameters and of the outputs",
    "output": "Outputs are independent of each other, given the parameters and the inputs",
}


@dataclass(frozen=True)
class Entry:
    line: Line
    law: Random

    @property
    def symbol(self) -> sp.Symbol:
        return symbol(self.line.name)

    @property
    def shape(self) -> Index:
        return self.law.shape if isinstance(self.law, Vector) else ()


@dataclass(frozen=True, eq=False)
class Elaborated:
    """Within each table, an entry depends only on those before it."""

    source: Source
    constants: dict[str, Any]
    prior: tuple[Entry, ...]
    inputs: tuple[Entry, ...]
    outputs: tuple[Entry, ...]
    potential: sp.Expr | None


@contextmanager
def placed(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.at(place) from None


def elaborate(source: Source) -> Elaborated:
    _check_tables(source)
    trees = {}
    for line in source.lines:
        with placed(line.place):
            trees[line] = parse(line.text)
    names: dict[str, Any] = {}
    for line in _in_order(source, "constants", trees):
        with placed(line.place):
            value = elementwise(real_number, Interpreter(names).value(trees[line]))
            names[line.name] = Array.of(value.items()) if isinstance(value, Array) else value
    constants = dict(names)
    discrete: dict[sp.Symbol, frozenset[sp.Expr]] = {}
    simplices: list[frozenset[sp.Symbol]] = []
    tables: list[tuple[Entry, ...]] = []
    for table in ("prior", "inputs", "output"):
        entries = []
        for line in _in_order(source, table, trees):
            with placed(line.place):
                entry = Entry(line, EntryReader(names, line.name, discrete, simplices).law(trees[line]))
            entries.append(entry)
            names[line.name] = _declared(entry.symbol, entry.shape)
            if isinstance(entry.law, Dirichlet):
                simplices.append(frozenset(names[line.name].flat()))
            if (
                table != "output"
                and isinstance(entry.law, Law)
                and all(isinstance(part, Atom) for part in entry.law.parts)
            ):
                found = [labels(part.formulas()[1], discrete) for part in entry.law.parts]
                if None not in found:
                    discrete[entry.symbol] = frozenset(label for part in found for label in part or ())
        tables.append(tuple(entries))
    potential = None
    for line in source.table("distance"):
        true = {starred(entry.symbol).name: _declared(starred(entry.symbol), entry.shape) for entry in tables[0]}
        with placed(line.place):
            potential = number(Interpreter(names | true).value(trees[line]))
    return Elaborated(source, constants, tables[0], tables[1], tables[2], potential)


def real_number(value: Any) -> sp.Expr:
    result = number(value)
    if result.has(sp.I, sp.nan, sp.zoo) or result.is_extended_real is False:
        raise InputError("the value is not a real number")
    return result


def _declared(name: sp.Symbol, shape: Index) -> Any:
    return Array.declared(name, shape) if shape else name


def _check_tables(source: Source) -> None:
    distance, seen = source.table("distance"), dict[str, Line]()
    if not source.table("prior"):
        raise InputError("the model has no parameters", 'Add a [prior] table, as in w = "Normal(0, 1)"', source.place)
    if not distance and not source.table("output"):
        hint = 'Add an [output] table, as in y = "Normal(w, 1)", or a [distance]'
        raise InputError("the model has no output", hint, source.place)
    if distance and (source.table("output") or source.table("inputs")):
        hint = "Give either [distance], or [output] with its [inputs]"
        raise InputError("[distance] takes the place of [inputs] and [output]", hint, distance[0].place)
    for line in distance:
        if line.name.lower() not in ("delta", "δ") or line is not distance[0]:
            raise InputError(
                f"unknown key `{line.name}` in [distance]", 'It holds one entry: delta = "..."', line.place
            )
    parameters = {line.name + "_star" for line in source.table("prior")}
    for line in source.lines:
        if line.table == "distance":
            continue
        if line.name in seen:
            raise InputError(
                f"`{line.name}` is already {_ROLES[seen[line.name].table]}", "Rename one of them", line.place
            )
        if line.name in parameters:
            raise InputError(
                f"`{line.name}` is the name of a parameter's true value", "Give that value with --at", line.place
            )
        seen[line.name] = line


def _in_order(source: Source, table: str, trees: dict[Line, Node]) -> list[Line]:
    """The table's lines as written, except that each follows those that it uses."""
    owners = {line.name: line for line in source.lines if line.table != "distance"}
    allowed = {"constants", "prior", "inputs"} if table == "output" else {"constants", table}
    needs: dict[Line, list[Line]] = {}
    for line in source.table(table):
        used = [owners[name] for name in sorted(trees[line].names() - {line.name}) if name in owners]
        for other in used:
            if other.table not in allowed:
                raise InputError(
                    f"`{other.name}` is {_ROLES[other.table]}, and cannot be used here", _WHY_NOT[table], line.place
                )
        needs[line] = [other for other in used if other.table == table]
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as cycle:
        names = " → ".join(line.name for line in cycle.args[1])
        raise InputError(f"these entries depend on each other: {names}", place=cycle.args[1][0].place) from None
    order: dict[Line, None] = {}

    def visit(line: Line) -> None:
        if line not in order:
            for other in needs[line]:
                visit(other)
            order[line] = None

    for line in needs:
        visit(line)
    return list(order)
