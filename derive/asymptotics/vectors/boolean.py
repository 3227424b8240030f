"""A law that is a function of h fair signs: each unit's influence on it, and the flips that leave it as it is."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from derive.algebra.branches import branch_switches
from derive.algebra.domain import Domain
from derive.algebra.forms import compact
from derive.algebra.rank import vanishes
from derive.asymptotics.narration import written_out
from derive.distance.divergences import hellinger, squared_hellinger
from derive.distance.outcomes import scenarios
from derive.distance.signs import Counted, Outputs, counted
from derive.model.families import FAMILIES
from derive.model.laws import VALUE, Atom
from derive.model.scalars import Scalars, Variable

Cells = NDArray[np.intp]
_FEW_LAWS = 12
_MOST_UNITS_LISTED = 12


@dataclass(eq=False)
class _Distances:
    """Between the numbered laws of a table."""

    source: Counted
    known: dict[tuple[int, int], sp.Expr] = field(default_factory=dict)

    def __call__(self, a: int | np.intp, b: int | np.intp) -> sp.Expr:
        key = (int(min(a, b)), int(max(a, b)))
        if key not in self.known:
            self.known[key] = sp.S.Zero if a == b else self._between(*key)
        return self.known[key]

    def same(self, a: int, b: int) -> bool:
        return vanishes(self(a, b), {})

    @cached_property
    def _in_counts(self) -> tuple[Scalars, sp.Expr] | None:
        """One closed form for all pairs, if there are many laws that need an integral or a sum."""
        outputs, uniform = self.source.outputs, FAMILIES["uniform"].law
        formulas = sp.Tuple(*(f for y in outputs for f in y.law.formulas()))
        if len(self.source.table.laws) <= _FEW_LAWS or all(isinstance(p, Atom) for y in outputs for p in y.law.parts):
            return None
        if any(not s.has(VALUE) for s in branch_switches(formulas)) or any(
            power.base.is_negative for power in formulas.atoms(sp.Pow)
        ):
            return None
        counts = tuple(Variable(c, uniform(sp.S.Zero, sp.S(len(units)))) for c, units in self.source.classes.items())
        model = Scalars(counts, (), outputs)
        closed = hellinger(model, None).closed
        return None if closed is None else (model, closed)

    def _between(self, a: int, b: int) -> sp.Expr:
        table = self.source.table
        if self._in_counts is not None:
            model, closed = self._in_counts
            cells = (c for law in (a, b) for c in np.argwhere(table.cells == law)[0])
            value = closed.xreplace(dict(zip((*model.symbols, *model.stars.values()), map(sp.S, cells), strict=True)))
            if not value.has(sp.nan, sp.zoo):
                return value
        affinity = sp.S.One
        for p, q in zip(*(scenarios(Scalars((), (), table.laws[law]))[0].outcomes() for law in (a, b)), strict=True):
            local = squared_hellinger(p, q, Domain())
            affinity *= 1 - (written_out(local.definition) if local.closed is None else local.closed)
        return compact(1 - affinity, Domain()) if len(table.laws) <= _FEW_LAWS else 1 - affinity


@dataclass(frozen=True, eq=False)
class Function:
    """`cells` numbers the law for each count of positive units in each class. Every unit in `classes` has influence."""

    classes: tuple[tuple[sp.Symbol, ...], ...]
    cells: Cells
    distance: _Distances

    @property
    def units(self) -> list[sp.Symbol]:
        return [s for units in self.classes for s in units]

    @cached_property
    def listed(self) -> Cells:
        """The table with an axis for each unit."""
        counts = (np.indices((2,) * len(units)).sum(axis=0).ravel() for units in self.classes)
        return self.cells[np.ix_(*counts)].reshape((2,) * len(self.units))

    def flipped(self, axes: tuple[int, ...], counting: bool = False) -> sp.Expr:
        """g: the mean distance when these units are turned round, or with `counting` the chance of any change."""
        distance = (lambda a, b: int(a != b)) if counting else self.distance
        pairs = Counter(zip(self.listed.ravel(), np.flip(self.listed, axes).ravel(), strict=True))
        return sp.Add(*(distance(a, b) * sp.Rational(n, self.listed.size) for (a, b), n in pairs.items()))

    def influence(self, j: int) -> sp.Expr:
        """The mean distance when one unit of class j is turned round."""
        sizes = [len(units) - (i == j) for i, units in enumerate(self.classes)]
        below, above = _neighbours(self.cells, j)
        weights = Counter[sp.Expr]()
        for cell in map(tuple, np.argwhere(below != above)):
            weights[self.distance(below[cell], above[cell])] += math.prod(map(math.comb, sizes, cell))
        return sp.Add(*(distance * sp.Rational(n, 2 ** sum(sizes)) for distance, n in weights.items()))

    def is_parity(self, j: int) -> bool:
        """Whether class j counts only through the product of its signs."""
        cells = np.moveaxis(self.cells, j, 0)
        return self.alike(cells[2:], cells[:-2])

    @cached_property
    def symmetries(self) -> int:
        """How many sets of units can be turned round with no change to the law.

        If such a set cuts a class, so does its image under an exchange, and the two differ by a pair. Then every pair
        in the class can be turned, which makes it a parity. Any other class is turned whole or not at all.
        """
        parities = [self.is_parity(j) for j in range(len(self.classes))]
        cells = self.cells[tuple(slice(2 if parity else None) for parity in parities)]
        choices = product(*([(), (j,)] for j in range(cells.ndim)))
        whole = sum(self.alike(cells, np.flip(cells, sum(choice, ()))) for choice in choices)
        return int(whole * 2 ** sum(len(units) - 1 for units, p in zip(self.classes, parities, strict=True) if p))

    @cached_property
    def steps(self) -> list[int]:
        """For one class: the counts c at which the law differs from that at c - 1."""
        return [c for c in range(1, len(self.cells)) if self.cells[c] != self.cells[c - 1]]

    def alike(self, first: Cells, second: Cells) -> bool:
        differ = first != second
        return all(self.distance.same(a, b) for a, b in zip(first[differ], second[differ], strict=True))


def _neighbours(cells: Cells, j: int) -> tuple[Cells, Cells]:
    return np.delete(cells, -1, j), np.delete(cells, 0, j)


def function_of(outputs: Outputs, spins: list[sp.Symbol]) -> Function:
    source = counted(outputs, spins)
    table, distance = source.table, _Distances(source)
    cells = table.cells
    if len(table.laws) <= _FEW_LAWS:
        first = [next(a for a in range(b + 1) if distance.same(a, b)) for b in range(len(table.laws))]
        cells = np.asarray(np.array(first)[cells])
    whole = Function(table.classes, cells, distance)
    felt = [not whole.alike(*_neighbours(cells, j)) for j in range(cells.ndim)]
    classes = tuple(units for units, kept in zip(table.classes, felt, strict=True) if kept)
    found = Function(classes, np.asarray(cells[tuple(slice(None) if kept else 0 for kept in felt)]), distance)
    return _as_one_class(found) if len(classes) > 1 and len(found.units) <= _MOST_UNITS_LISTED else found


def _as_one_class(function: Function) -> Function:
    """The same, as one class if it is symmetric once some units are turned round, however it was spelled."""
    table, h = function.listed, len(function.units)
    for k in range(1, h):
        turns = (table, np.flip(table, k))
        if (fitted := next((t for t in turns if np.array_equal(t, t.swapaxes(0, k))), None)) is None:
            return function
        table = fitted
    cells = np.array([table[(1,) * c + (0,) * (h - c)] for c in range(h + 1)])
    if not np.array_equal(table, cells[np.indices(table.shape).sum(axis=0)]):
        return function
    return Function((tuple(function.units),), cells, function.distance)
