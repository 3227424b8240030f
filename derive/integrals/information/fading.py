"""Very large m under a vague conjugate prior, such as Beta(1/100, 1/100).

A share m^−a of the prior lies too near an edge to be told from it. Up to terms in 1/m, I_m − d ln m and mε_m are each a
constant plus multiples of those powers, so a few values at smaller m fix them. One more value gives the error.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import mpmath
import sympy as sp

from derive.integrals.information.route import Route
from derive.integrals.information.settling import decades
from numeric.approximation import Approximation
from numeric.evaluate import exact, values_at
from numeric.formulas import Aim, combination, widened

_STEP = 2
"""The decades between the smaller m, over which the terms in 1/m fall a hundredfold."""


@dataclass
class Fading(Route):
    route: Route

    def _weights(self, m: int, aim: Aim, first: int, rate: bool) -> list[sp.Rational]:
        """Of the values from 10^first on, for the value at m or for its `rate` in ln m."""
        digits = 2 * first + aim.digits + 50
        with mpmath.workdps(digits):
            powers = [mpmath.mpf(0), *(values_at(a, [{}], digits)[0] for a in self.route.edge_powers)]
            known = mpmath.matrix([[10 ** (-a * _STEP * j) for j in range(len(powers))] for a in powers])
            wanted = [(-a if rate else 1) * (mpmath.mpf(m) / 10**first) ** -a for a in powers]
            return [exact(weight) for weight in mpmath.lu_solve(known, wanted)]

    def _carried(
        self, f: Callable[[int, Aim], Approximation], m: int, aim: Aim, *numbers: sp.Expr, rate: bool = False
    ) -> Approximation | None:
        """None if m is so small that this would save little."""
        first = aim.digits + 4 + 2 * decades([*self.route.scales, *numbers])
        if math.log10(m) < first + 15:
            return None
        spare = len(str(int(sum(map(abs, self._weights(m, aim, first, rate))))))
        first, count = first + spare, len(self.route.edge_powers) + 2
        values = [f(10 ** (first + _STEP * j), aim.finer(spare)) for j in range(count)]
        earlier, later = (
            combination(*zip(self._weights(m, aim, first + _STEP * j, rate), values[j:], strict=False)) for j in (0, 1)
        )
        drift = combination((1, later), (-1, earlier))
        return widened(later, Approximation(drift.value, mpmath.mpf(0), "estimate"))

    def _line(self, m: int, aim: Aim) -> Approximation:
        return aim.finer(5).value(self.route.final_slope * sp.log(aim.held(m)))

    def _excess(self, power: sp.Rational) -> Callable[[int, Aim], Approximation]:
        return lambda m, aim: combination((1, self.route.tempered(m, power, aim)), (-1, self._line(m, aim)))

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0 or (excess := self._carried(self._excess(power), m, aim, power)) is None:
            return self.route.tempered(m, power, aim)
        return combination((1, excess), (1, self._line(m, aim)))

    def gain(self, m: int, aim: Aim) -> Approximation:
        if (excess := self._carried(self._excess(sp.S.One), m, aim, rate=True)) is None:
            return self.route.gain(m, aim)
        return combination((sp.Rational(1, m), excess), (sp.Rational(1, m), aim.value(self.route.final_slope)))

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        scaled = self._carried(lambda size, finer: combination((size, self.route.gibbs(size, finer))), m, aim)
        return self.route.gibbs(m, aim) if scaled is None else combination((sp.Rational(1, m), scaled))
