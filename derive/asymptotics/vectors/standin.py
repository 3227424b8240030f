"""Small scalar models that stand in for a large one, so that the methods for components can do part of the work."""

from collections.abc import Callable, Iterable, Iterator

import sympy as sp

from derive.distance.signs import Outputs
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.model.elaboration import Elaborated, Entry
from derive.model.rows import law_of, names_in, value_of
from derive.model.scalars import Variable
from derive.model.source import Line
from derive.model.truth import Truth
from derive.results import Dimension

Derive = Callable[[Subject, bool], Iterator[Dimension]]
"""The whole symbolic half, for a model and whether only w* counts."""


def stand_in(
    like: Subject, prior: Iterable[Variable], inputs: Iterable[Variable], outputs: Outputs, truth: Truth | None = None
) -> Subject:
    def entries(table: str, variables: Iterable[Variable]) -> tuple[Entry, ...]:
        return tuple(Entry(Line(table, v.symbol.name, "", like.model.source.place), v.law) for v in variables)

    tables = entries("prior", prior), entries("inputs", inputs), entries("output", outputs)
    return Subject(Elaborated(like.model.source, like.model.constants, *tables, None), truth)


def last(results: Iterator[Dimension]) -> Dimension:
    *_, result = results
    return result


def count_of(results: Iterator[Dimension]) -> Dimension:
    """The first result with a proved d, which spares the work for the constant."""
    result = Dimension("undecided")
    for result in results:
        if result.status == "proved":
            return result
    raise Undecided(f"in a small model that stands in for this one, {result.reason or 'd was only bounded'}")


def scalar_priors(model: Elaborated, names: Iterable[sp.Symbol]) -> list[Variable]:
    """Parameters or inputs, in the model's order."""
    order = [entry.line.name for entry in (*model.prior, *model.inputs)]
    variables = []
    for name in sorted(names, key=lambda name: order.index(name.name.partition("[")[0])):
        if (law := law_of(model, name)) is None:
            raise Undecided(f"{name.name} is used apart from an inner product, and has no law of its own")
        variables.append(Variable(name, law))
    return variables


def with_ancestors(model: Elaborated, names: Iterable[sp.Symbol]) -> list[Variable]:
    """These and all that their laws depend on."""
    variables = scalar_priors(model, sorted(names, key=str))
    wanted = {name for v in variables for name in (v.symbol, *names_in(v.law))}
    return variables if len(wanted) == len(variables) else with_ancestors(model, wanted)


def linked(formulas: Iterable[sp.Basic]) -> list[list[sp.Basic]]:
    """In the most groups of which no two share a variable."""
    groups: list[tuple[set[sp.Symbol], list[sp.Basic]]] = []
    for f in formulas:
        names = set(f.free_symbols)
        met = [group for group in groups if not names.isdisjoint(group[0])]
        groups = [group for group in groups if names.isdisjoint(group[0])]
        groups.append((names.union(*(held for held, _ in met)), [*(g for _, own in met for g in own), f]))
    return [own for _, own in groups]


def scalar_truth(subject: Subject, names: Iterable[sp.Symbol]) -> dict[sp.Symbol, sp.Expr]:
    return {name: value_of(name, subject.truth) for name in names} if subject.truth else {}
