"""The numerical check of a series: as w → w*, what it leaves of Δ must shrink as fast as its O(...) says."""

import math
from collections.abc import Iterator
from fractions import Fraction

import mpmath
import numpy as np
import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.asymptotics.series import Case, DeltaSeries, Terms
from derive.errors import Undecided
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import exact, values_at
from numeric.inert import nesting

_WORK = 3e7
_WORK_TO_CONVERGE = 1e6


def remainder(found: DeltaSeries, case: Case) -> tuple[Fraction, int]:
    """(e, k) for O(|h|^e ln^k |h|)."""
    later = ((degree, -_logarithms(shape)) for degree, shape in case.terms if degree > found.order)
    degree, logs = min(later, default=(Fraction(found.order + 1), 0))
    return degree, -logs


def _logarithms(shape: sp.Expr) -> int:
    return sum(int(k) for base, k in shape.as_powers_dict().items() if isinstance(base, sp.log))


def check(found: DeltaSeries) -> None:
    """Raises `Undecided` unless every case passes, at some w* and in several directions."""
    depth = nesting(found.delta)
    decades = {0: 20.0, 1: max(2.0, min(5.0, 20 / (found.order + 1))), 2: 1.5}[depth]
    for case in found.cases:
        degree, logs = remainder(found, case)
        terms = {key: c for key, c in case.terms.items() if key[0] <= found.order}
        digits = math.ceil(2 * decades * float(degree - min((e for e, _ in terms), default=degree))) + 6
        for star in case.stars.samples(2 if case.stars.ranges and depth < 2 else 1, seed=17):
            _numbers({key: c for key, c in case.terms.items() if nesting(c) == 1}, star, 3, _WORK_TO_CONVERGE)
            line = _Lines(found, star, _numbers(terms, star, digits, _WORK), digits)
            directions = list(line.directions(case))[: (8, 4, 2)[depth]]
            if not directions and not case.switches:
                raise Undecided("no way from w* into the prior was found, along which to check it")
            for u in directions:
                if not line.shrinks(u, degree, logs, decades):
                    raise Undecided("the series that was found failed its numerical check")


def _numbers(terms: Terms, star: Point, digits: int, work: float) -> Terms:
    found = {}
    for (degree, shape), c in sorted(terms.items(), key=lambda term: term[0][0]):
        try:
            (value,) = values_at(c, [star], digits + 30 * (not nesting(c)), Budget(work))
        except OutOfReach:
            value = mpmath.nan
        if not mpmath.isfinite(value):
            raise Undecided(
                f"the integral for the term of order {degree} was not seen to converge. Δ may be less smooth"
            )
        found[degree, shape] = exact(value)
    return found


class _Lines:
    """Rays w = w* + t u from one w*."""

    def __init__(self, found: DeltaSeries, star: Point, terms: Terms, digits: int) -> None:
        self.found, self.star, self.terms, self.digits = found, star, terms, digits
        self.centre = {w: x.xreplace(star) for w, x in found.star.items()}

    def _point(self, u: list[sp.Expr], t: sp.Expr) -> Point:
        steps = {a: t * x for a, x in zip(self.found.axes, u, strict=True)}
        own = {s: x for a, h in steps.items() for s, x in ((a.w, self.centre[a.w] + h), (a.h, h), (a.size, abs(h)))}
        return self.star | self.centre | own

    def directions(self, case: Case) -> Iterator[list[sp.Expr]]:
        axes, generator = self.found.axes, np.random.default_rng(0)
        draws = [[10]] if len(axes) == 1 else generator.choice([*range(-13, -2), *range(3, 14)], (24, len(axes)))
        rays = (
            tuple(a.side * abs(x) or way * x for a, x in zip(axes, row, strict=True))
            for row in draws
            for way in (1, -1)
        )
        for ray in dict.fromkeys(rays):
            near = self._point(u := [sp.Rational(int(x), 10) for x in ray], sp.Rational(1, 10**60))
            if self.found.allows(near) and all(Domain().sign(s.xreplace(near)) == 1 for s in case.switches):
                yield u

    def _radius(self, u: list[sp.Expr]) -> tuple[float, float, float]:
        """log₁₀ of a distance within which the first term leads, with that term's degree and log₁₀ of its size."""
        sizes: dict[Fraction, float] = {}
        for (degree, shape), c in self.terms.items():
            powers = shape.xreplace(dict.fromkeys(shape.atoms(sp.log), sp.S.One))
            size = abs(values_at(c * powers, [self._point(u, sp.S.One)], 10)[0])
            sizes[degree] = max(sizes.get(degree, -math.inf), float(mpmath.log10(size)))
        first, size = min(((e, s) for e, s in sizes.items() if s > -math.inf), default=(Fraction(1), 0.0))
        radius = math.floor(min([-size / first, *((size - s) / (e - first) for e, s in sizes.items() if e > first)]))
        while not self.found.allows(self._point(u, sp.S(10) ** (radius - 1))):
            radius -= 1
        return radius, float(first), size

    def shrinks(self, u: list[sp.Expr], degree: Fraction, logs: int, decades: float) -> bool:
        """With a wrong coefficient, the remainder over its supposed order grows from one distance to the next."""
        radius, first, size = self._radius(u)
        shrink = sp.Rational(1, round(10**decades))
        distances = [sp.S(10) ** radius * shrink**k for k in (1, 2)]
        points, delta = [self._point(u, t) for t in distances], self.found.delta
        lost = math.ceil(max(0, 2 * decades * first - size - radius * first)) + 30
        truths = values_at(delta, points, self.digits + lost * (not nesting(delta)), Budget(_WORK))
        sums = values_at(sp.Add(*(c * shape for (_, shape), c in self.terms.items())), points, self.digits + 10)
        if not all(map(mpmath.isfinite, truths)):
            raise Undecided("Δ could not be computed near w*, to check the series against")
        with mpmath.workdps(self.digits + lost + 10):
            scaled = (mpmath.mpf(10) ** (-k * decades) for k in (1, 2))
            far, near = (
                abs(truth - total) / (s ** float(degree) * abs(mpmath.log(s) + radius * math.log(10)) ** logs)
                for truth, total, s in zip(truths, sums, scaled, strict=True)
            )
            floor = mpmath.mpf(10) ** (size + radius * first - 3) if self.terms else 1e-20
            return bool(near <= 1.5 * far + floor)
