"""The bounds of a tree of a few units that are all alike, from a table of distances, by `numeric.exchangeable`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import permutations, product

import mpmath
import sympy as sp

from derive.algebra.domain import Point
from derive.distance.divergences import Distance, hellinger, relative_entropy
from derive.distance.signs import Outputs, counted
from derive.distance.symmetry import Tree
from derive.language.vectors import symbol
from derive.model.laws import Atom, Law
from derive.model.scalars import Scalars, Variable
from numeric.arithmetic import ARITHMETICS
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import exact, values_at
from numeric.exchangeable import Units, improving
from numeric.free_energy import FreeEnergy
from numeric.precision import Policy

_MOST_UNITS = 9
_FEWEST_DIGITS = 6

Measure = Callable[[Scalars, Point | None], Distance]


class Alike:
    def __init__(self, tree: Tree) -> None:
        self._table = cache(partial(_table, tree))

    def energies(self, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[FreeEnergy]:
        """Ever better values, with Q = P for `upper`. There is at least one, or else `OutOfReach` is raised."""
        digits = max(policy.digits, _FEWEST_DIGITS)
        units = self._table(relative_entropy if quantity == "upper" else hellinger, 50 * math.ceil(digits / 50))
        if units is None or not m.is_Rational:
            raise OutOfReach("no product rule over the angles applies")
        units = replace(units, annealed=quantity == "annealed")
        return improving(units, m, digits, ARITHMETICS[policy.arithmetic], Budget(1e6 * policy.work))


def _table(tree: Tree, distance: Measure, digits: int) -> Units | None:
    """None if the units are too many or differ, or if the distance is infinite."""
    if len(tree.units) > _MOST_UNITS:
        return None
    table = counted(tree.outputs, list(tree.units)).table
    lengths = {tree.units[s].n for units in table.classes for s in units}
    if len(table.classes) != 1 or len(lengths) != 1:
        return None
    h, laws, pairs = len(table.classes[0]), table.cells.tolist(), list(permutations(range(len(table.laws)), 2))
    values = [_between(table.laws[a], table.laws[b], distance, digits + 15) for a, b in pairs]
    if not all(map(mpmath.isfinite, values)):
        return None
    between = dict(zip(pairs, map(exact, values), strict=True))

    def cost(k: int) -> sp.Rational:
        """The teacher's signs are fair: j of the k units that flip were positive, and r of the rest."""
        terms = (
            math.comb(k, j) * math.comb(h - k, r) * between.get((laws[j + r], laws[k - j + r]), sp.S.Zero)
            for j, r in product(range(k + 1), range(h - k + 1))
        )
        return sp.Add(*terms) / 2**h

    return Units(tuple(map(cost, range(h + 1))), lengths.pop() - 2)


def _between(true: Outputs, other: Outputs, distance: Measure, digits: int) -> mpmath.mpf:
    """As the distance in a model whose parameter chooses between the two laws."""
    c = symbol("choice")
    laws = ((y.symbol, z.law.unless(c > sp.S.Half, y.law)) for y, z in zip(true, other, strict=True))
    outputs = (Variable(y, law) for y, law in laws if isinstance(law, Law))
    model = Scalars((Variable(c, Law((Atom(sp.S.Half, sp.S.Zero), Atom(sp.S.Half, sp.S.One)))),), (), tuple(outputs))
    return values_at(distance(model, {c: sp.S.One}).formula, [{c: sp.S.Zero}], digits)[0]
