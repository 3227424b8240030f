"""Outputs that see their fields only through signs, as a table over the number of positive units in each class.

Units that enter every sum, product or connective in the same way can change places, so h of them take h + 1 cells.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy.core.relational import Relational

from derive.algebra.domain import Domain
from derive.errors import Undecided
from derive.language.vectors import Sealed, symbol
from derive.model.scalars import Variable

Outputs = tuple[Variable, ...]
_MOST_CELLS = 4096
_POOLS = (sp.Add, sp.Mul, sp.And, sp.Or, sp.Max, sp.Min)
_ODD = (sp.tanh, sp.sinh, sp.atan, sp.asinh, sp.erf)


class _Magnitude(Exception):
    """The size of a field matters, and not only its sign."""


def rewritten(outputs: Outputs, rewrite: Callable[[Any], Any]) -> Outputs:
    return tuple(Variable(y.symbol, y.law.rewritten(rewrite)) for y in outputs)


def in_signs(outputs: Outputs, fields: Collection[sp.Expr]) -> tuple[Outputs, dict[sp.Symbol, sp.Expr]] | None:
    """The outputs in a symbol ±1 for each unit, and the unit's switch: its field plus terms that hold no other."""
    spins: dict[sp.Expr, sp.Symbol] = {}
    switches: dict[sp.Symbol, sp.Expr] = {}

    def sign_like(f: sp.Expr) -> sp.Expr:
        """Something of the same sign."""
        if f.is_Mul:
            return sp.Mul(*map(sign_like, f.args))
        if f.is_Pow and f.exp.is_Integer:
            return sign_like(f.base) ** abs(f.exp)
        if isinstance(f, _ODD):
            return sign_like(f.args[0])
        for term in sp.Add.make_args(f):
            for node in (factor for factor in sp.Mul.make_args(term) if factor in fields):
                if (scale := term / node).is_number:
                    switch = sp.Add(*(each / scale for each in sp.Add.make_args(f)))
                    spin = spins.setdefault(node, sp.Dummy("s", real=True))
                    if switches.setdefault(spin, switch) != switch or (switch - node).has(*fields if f.is_Add else ()):
                        raise _Magnitude
                    return Domain().sign(scale) * spin
        return visit(f)

    @cache
    def visit(f: sp.Basic) -> sp.Basic:
        if f in fields:
            raise _Magnitude
        if isinstance(f, sp.sign):
            inner = sign_like(f.args[0])
            is_unit = all(factor in switches or factor == -1 for factor in sp.Mul.make_args(inner))
            return inner if is_unit else sp.sign(inner, evaluate=not inner.is_Add)
        if isinstance(f, Relational):
            return f.func(sign_like(f.lhs - f.rhs), 0, evaluate=False)
        args = tuple(map(visit, f.args))
        return f if args == f.args else f.func(*args)

    try:
        # The ranges of a law's arguments were checked when it was read.
        found = rewritten(tuple(replace(y, law=replace(y.law, requirements=(), own=())) for y in outputs), visit)
    except _Magnitude:
        return None
    return found, {spins[node]: switches[spins[node]] for node in fields if node in spins}


@dataclass(frozen=True, eq=False)
class Table:
    """`cells` numbers the law for each count of positive units in each of the `classes`.

    A unit may have been turned round to fit its class, which changes no distance.
    """

    classes: tuple[tuple[sp.Symbol, ...], ...]
    cells: NDArray[np.intp]
    laws: tuple[Outputs, ...]


@dataclass(frozen=True, eq=False)
class Counted:
    """The outputs as formulas in the count of positive units in each class."""

    classes: dict[sp.Symbol, tuple[sp.Symbol, ...]]
    outputs: Outputs

    def at(self, cell: tuple[int, ...]) -> Outputs:
        values = {count: sp.S(c) for count, c in zip(self.classes, cell, strict=True)}
        return rewritten(self.outputs, cache(lambda f: f.xreplace(values)))

    @cached_property
    def table(self) -> Table:
        shape = tuple(len(units) + 1 for units in self.classes.values())
        if len(shape) > 1 and math.prod(shape) > _MOST_CELLS:
            raise Undecided(
                f"the units enter the output in {len(shape)} different ways, which makes over {_MOST_CELLS:,} cases"
            )
        numbers: dict[Outputs, int] = {}
        cells = [numbers.setdefault(self.at(cell), len(numbers)) for cell in product(*map(range, shape))]
        return Table(tuple(self.classes.values()), np.reshape(cells, shape), tuple(numbers))


def counted(outputs: Outputs, spins: list[sp.Symbol]) -> Counted:
    roles: dict[sp.Symbol, dict[sp.Basic, tuple[sp.Basic, ...]]] = defaultdict(dict)
    units, seen = set(spins), set[sp.Basic]()

    def split(pool: sp.Basic) -> tuple[dict[sp.Symbol, list[sp.Basic]], list[sp.Basic]]:
        """The terms that hold one unit and nothing else, by unit, and the other terms."""
        own, rest = defaultdict(list), []
        for term in pool.args:
            names = term.free_symbols
            own[names.pop()].append(term) if len(names) == 1 and names <= units else rest.append(term)
        return own, rest

    def survey(f: sp.Basic) -> sp.Basic:
        if f in units:
            roles[f][f] = ()
        elif f not in seen:
            seen.add(f)
            own, rest = split(f) if isinstance(f, _POOLS) else ({}, list(f.args))
            for s, terms in own.items():
                roles[s][f] = tuple(f.func(*(t.xreplace({s: v}) for t in terms)) for v in (sp.S.One, sp.S.NegativeOne))
            for term in rest:
                survey(term)
        return f

    rewritten(outputs, survey)
    groups: dict[frozenset[Any], list[sp.Symbol]] = defaultdict(list)
    for s in (s for s in spins if s in roles):
        turned = frozenset((pool, sides[::-1]) for pool, sides in roles[s].items())
        groups[turned if turned in groups else frozenset(roles[s].items())].append(s)
    classes = {symbol(f"count {j}"): tuple(group) for j, group in enumerate(groups.values())}

    @cache
    def compressed(f: sp.Basic) -> sp.Basic:
        if f in units:
            return next(2 * c - 1 for c, group in classes.items() if group == (f,))
        if isinstance(f, Sealed):
            return compressed(f.args[0])
        if not isinstance(f, _POOLS):
            return f.func(*map(compressed, f.args)) if f.args else f
        own, rest = split(f)
        pooled = (_pooled(f.func, *roles[g[0]][f], c, len(g)) for c, g in classes.items() if g[0] in own)  # type: ignore[call-arg]
        return f.func(*map(compressed, rest), *(term for terms in pooled for term in terms))

    return Counted(classes, rewritten(outputs, compressed))


def _pooled(kind: type, plus: sp.Basic, minus: sp.Basic, c: sp.Symbol, h: int) -> Iterator[sp.Basic]:
    """Terms that stand for c terms `plus` and h − c terms `minus`."""
    if kind is sp.Add:
        yield c * (plus - minus) + h * minus
        return
    for value, count, other in ((plus, c, minus), (minus, h - c, plus)):
        present = count > sp.S.Half
        if kind is sp.Mul:
            yield value**count if value != 0 else sp.Piecewise((0, present), (1, True))
        elif kind in (sp.And, sp.Or):
            yield sp.Or(value, ~present) if kind is sp.And else sp.And(value, present)
        else:
            yield sp.Piecewise((value, present), (other, True))
