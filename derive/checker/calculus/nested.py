"""Proper integrals inside integrals, enclosed by Arb's quadrature, for integrands that are analytic on the whole range.

The outer rule bounds its error by the size of its integrand on complex boxes. An inner integral is analytic on such a
box if its integrand is, and there a rough enclosure will do.
"""

import time
from functools import reduce
from operator import add, mul

import sympy as sp
from flint import acb, arb, ctx

from derive.checker.balls import ball
from derive.checker.calculus.inner import continuous
from derive.checker.conditions import needs_of
from derive.checker.facts import Facts
from derive.checker.terms import Integral

_BITS, _CELLS, _SECONDS = 52, 8, 1.5
_NAN = acb(arb.nan(), arb.nan())
_MEROMORPHIC = (sp.exp, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh, sp.erf, sp.erfc, sp.gamma)


def enclosed_nested(operator: Integral) -> arb:
    """Not a number if it is out of reach."""
    if not continuous(operator, needs_of(operator), Facts()):
        return arb.nan()
    with ctx.workprec(2 * _BITS):
        return _Analytic().of(operator, {}).real


class _Analytic:
    """Values on boxes. One that is finite proves the formula analytic there."""

    def __init__(self) -> None:
        self.deadline = time.process_time() + _SECONDS
        self.constants: dict[sp.Expr, acb] = {}

    def of(self, e: sp.Expr, box: dict[sp.Symbol, acb]) -> acb:
        if e.is_Symbol:
            return box[e]
        if isinstance(e, Integral):
            return self._integral(e, box)
        if e.is_number:
            if e not in self.constants:
                self.constants[e] = acb(ball(e, {}, ctx.prec))
            return self.constants[e]
        if not (e.is_Add or e.is_Mul or e.is_Pow or isinstance(e, (*_MEROMORPHIC, sp.log, sp.atan))):
            return _NAN
        first, *others = values = [self.of(arg, box) for arg in e.args]
        if not all(value.is_finite() for value in values):
            return _NAN
        if e.is_Add or e.is_Mul:
            return reduce(add if e.is_Add else mul, values)
        if e.is_Pow and e.exp.is_Integer:
            return first ** int(e.exp)
        if e.is_Pow or isinstance(e, sp.log):
            log = first.log(analytic=True)
            return (others[0] * log).exp() if others else log
        if isinstance(e, sp.atan) and not (abs(first.imag) < 1 or abs(first.real) > 0):
            return _NAN
        return getattr(first, type(e).__name__)()

    def _integral(self, operator: Integral, box: dict[sp.Symbol, acb]) -> acb:
        low = self.of(operator.low, box)
        width = self.of(operator.high, box) - low

        def f(share: acb, _: bool = True) -> acb:
            if time.process_time() > self.deadline:
                return _NAN
            return width * self.of(operator.body, {**box, operator.variable: low + width * share})

        if all(value.rad() <= (1 + abs(value)) / 2**_BITS for value in box.values()):
            return acb.integral(f, 0, 1, rel_tol=2.0**-_BITS, eval_limit=3000, depth_limit=40)
        return sum((f(acb(arb(2 * i + 1, 1) / (2 * _CELLS))) for i in range(_CELLS)), acb(0)) / _CELLS
