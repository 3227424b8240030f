"""A prior and a potential that are built from polynomials, in logarithms, so that nothing underflows at any m."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import sympy as sp
from numpy.random import Generator

from numeric.arithmetic import Floats, Mask
from numeric.sampling.crossings import region
from numeric.sampling.crossings.charts import Atlas
from numeric.sampling.crossings.polynomials import NotAlgebraic, Points, Table, polynomial


@dataclass(frozen=True)
class _Size:
    """ln of a function, the polynomials in it, and the least power with which it can vanish."""

    log: Callable[[Points], Floats]
    factors: tuple[int, ...] = ()
    power: float = math.inf


@dataclass(frozen=True)
class Problem:
    """∫ density × exp(-m potential) over the `spans`, with some light tail where those are unbounded."""

    spans: tuple[region.Span, ...]
    potential: sp.Expr
    density: sp.Expr = sp.S.One


class Integrand:
    """The potential, and each term of a sum in it, is divided by its median over the region.

    That changes F by O(1), and makes every term felt from about m = 1 on.
    """

    def __init__(self, problem: Problem, rng: Generator) -> None:
        spans = problem.spans
        self.table, self._variables = Table(), tuple(span.variable for span in spans)
        self._walls = [self._wall(wall) for span in spans for wall in span.walls]
        self._density = self._size(problem.density)
        polynomials = [self.table.polynomials[k] for k in self._size(problem.potential).factors]
        if not polynomials:
            raise NotAlgebraic("the potential has no zeros")
        self._reach = region.reach_of(spans, polynomials)
        self._unbounded = [k for k, span in enumerate(spans) if not span.is_bounded]
        draws = region.drawn(spans, self._reach, rng)
        region.check_scales(polynomials, draws)
        self.prior = Points(self.table, dict(enumerate(draws.T)), len(draws))
        self._potential = self._balanced(self._size(problem.potential, balance=True))
        axes = [self._wall(span.variable - span.centre)[0] for span in spans]
        marks = [*(f for f, _ in self._walls), *self._density.factors]
        widths = np.subtract(*np.quantile(draws, [0.9, 0.1], axis=0))
        self.atlas = Atlas(self.table, axes, self._potential.factors, marks, widths)
        if not all(map(self.atlas.steps, self._potential.factors)):
            raise NotAlgebraic("a polynomial in the potential cannot be solved for any variable")

    @property
    def thinness(self) -> float:
        """No valley is thinner than 1/m to this power."""
        return 1 / self._potential.power

    def log_potential(self, points: Points) -> Floats:
        return self._potential.log(points)

    def inside(self, points: Points) -> Mask:
        inside = np.ones(points.size, dtype=bool)
        for f, side in self._walls:
            inside &= (points.signed(f)[1] == side) & np.isfinite(points.log(f))
        return inside

    def log_prior(self, points: Points) -> Floats:
        squares = sum((points.columns[k].astype(float) / self._reach) ** 2 for k in self._unbounded)
        return self._density.log(points) - squares / 2

    def _wall(self, wall: sp.Expr) -> tuple[int, bool]:
        """A polynomial, and whether it is positive inside."""
        f = polynomial(wall, self._variables)
        if f is None or [power for _, power in f.factor()[1]] != [1]:
            raise NotAlgebraic("the ends of the prior and w* must be rational")
        constant, ((factor, _),) = f.factor()
        return self.table.number(factor), bool(constant > 0)

    def _balanced(self, size: _Size) -> _Size:
        if not math.isfinite(unit := float(np.median(size.log(self.prior)))):
            raise NotAlgebraic("a term of the potential is 0 on most of the prior")
        return replace(size, log=lambda points: size.log(points) - unit)

    def _size(self, f: sp.Expr, balance: bool = False) -> _Size:
        """Of |f|. A sum is taken apart if its terms cannot cancel."""
        if f.is_number:
            constant = float(sp.log(abs(f)))
            return _Size(lambda points: np.full(points.size, constant))
        if isinstance(f, sp.Abs):
            return self._size(f.args[0], balance)
        if f.is_Pow and f.exp.is_number:
            base, exponent = self._size(f.base, balance), float(f.exp)
            power = base.power * exponent if exponent > 0 else math.inf
            return _Size(lambda points: exponent * base.log(points), base.factors, power)
        joins = {sp.Add: np.logaddexp, sp.Max: np.maximum, sp.Min: np.minimum, sp.Mul: np.add}
        if f.is_Mul or (f.func in joins and all(arg.is_nonnegative for arg in f.args)):
            parts, join = [self._size(arg, balance) for arg in f.args], joins[f.func]
            parts = list(map(self._balanced, parts)) if balance else parts
            factors = tuple(dict.fromkeys(k for part in parts for k in part.factors))
            power = min(part.power for part in parts)
            return _Size(lambda points: reduce(join, (part.log(points) for part in parts)), factors, power)
        if (g := polynomial(f, self._variables)) is None:
            raise NotAlgebraic("the potential or the prior is not built from polynomials with rational coefficients")
        scale, powers = self.table.factored(g)
        return _Size(
            lambda points: sum((n * points.log(k) for k, n in powers.items()), np.full(points.size, scale)),
            tuple(powers),
            min(powers.values(), default=math.inf),
        )
