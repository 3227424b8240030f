"""Very large m, for methods whose sums and integrals cost ever more as m grows.

Once m is far beyond the model's own scales, I_m is a line in ln m and mε_m is a constant, up to powers of 1/m. Values
at a few smaller m show how well that holds, by their drift and by their distance from the slope that theory gives. If
they lack digits, the value is tried at m itself.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import mpmath
import sympy as sp

from derive.integrals.information.route import Route
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.evaluate import exact, values_at
from numeric.formulas import Aim, between, combination, widened

_SAFETY = 10
"""A drift even as slow as that of ln ln m adds up to less than this many times what is seen."""

_UNSETTLED = 1e-3


def decades(formulas: Iterable[sp.Expr]) -> int:
    """How far from 1 the numbers in these formulas lie, in powers of ten."""
    numbers = {x for f in formulas for x in sp.preorder_traversal(f) if isinstance(x, sp.Expr) and x.is_number}
    sizes = [abs(values_at(x, [{}], 5)[0]) for x in numbers if x.is_finite and x != 0]
    sizes += [mpmath.mpf(int(x.q)) for x in numbers if x.is_Rational]
    return max((int(mpmath.ceil(abs(mpmath.log10(size)))) for size in sizes if size > 0), default=0)


@dataclass
class Settling(Route):
    route: Route

    def _exponents(self, m: int, aim: Aim, *numbers: sp.Expr) -> list[int]:
        """The powers of ten to look at. None if they would save little."""
        if math.log10(m) < 5 * aim.digits:
            return []
        first = 2 * (aim.digits + 6 + decades([*self.route.scales, *numbers]))
        return [first + i * (first // 3) for i in range(3)] if math.log10(m) > 2.2 * first else []

    def _line(self, exponents: list[int], power: sp.Rational, aim: Aim) -> tuple[int, Approximation, Approximation]:
        """The last power of ten that was needed, the value there, and the rise for each further one."""
        rate, values = sp.Rational(1, exponents[1] - exponents[0]), list[Approximation]()

        def taken() -> Iterator[Approximation]:
            for k in exponents:
                values.append(self.route.tempered(10**k, power, aim.finer(2)))
                yield values[-1]

        rise = self._limit(sp.log(10), aim, (combination((rate, b), (-rate, a)) for a, b in pairwise(taken())))
        return exponents[len(values) - 1], values[-1], rise

    def _limit(self, factor: sp.Expr, aim: Aim, numbers: Iterator[Approximation]) -> Approximation:
        """Of two numbers that tend to `factor` times the final slope. A slow or late drift shows only in that gap."""
        final, earlier = aim.finer(5).value(factor * self.route.final_slope), next(numbers)
        if abs((gap := combination((1, earlier), (-1, final))).value) <= gap.error:
            return widened(earlier, gap)
        later = next(numbers)
        drift, gap = combination((_SAFETY, later), (-_SAFETY, earlier)), combination((2, later), (-2, final))
        return widened(later, Approximation(max(abs(drift.value), abs(gap.value)), mpmath.mpf(0), "estimate"))

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power > 0 and (exponents := self._exponents(m, aim, power)):
            k, last, rise = self._line(exponents, power, aim)
            number = combination((1, last), (1, _times(sp.log(aim.held(m)) / sp.log(10) - k, rise, aim)))
            if not number.reaches(aim.digits):
                with suppress(OutOfReach):
                    return self.route.tempered(m, power, aim)
            return number
        return self.route.tempered(m, power, aim)

    def gain(self, m: int, aim: Aim) -> Approximation:
        if not (exponents := self._exponents(m, aim)):
            return self.route.gain(m, aim)
        if (rise := self._line(exponents, sp.S.One, aim)[2]).error > _UNSETTLED:
            with suppress(OutOfReach):
                return self.route.gain(m, aim)
        return _times(1 / (aim.held(m) * sp.log(10)), rise, aim)

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        if not (exponents := self._exponents(m, aim)):
            return self.route.gibbs(m, aim)
        scaled = (combination((10**k, self.route.gibbs(10**k, aim))) for k in exponents[:2])
        if (limit := self._limit(self.route.gibbs_share, aim, scaled)).error > _UNSETTLED:
            with suppress(OutOfReach):
                return self.route.gibbs(m, aim)
        return combination((sp.Rational(1, m), limit))


def _times(factor: sp.Expr, number: Approximation, aim: Aim) -> Approximation:
    known = aim.finer(5).value(factor)
    ends = (exact(known.value) + side * exact(known.error) for side in (-1, 1))
    return between(*(combination((end, number)) for end in ends))
