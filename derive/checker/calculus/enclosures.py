"""Balls for integrals, sums and products without parameters."""

from flint import arb, ctx

from derive.checker.balls import ball
from derive.checker.calculus.integrals import pieces_of
from derive.checker.calculus.quadrature import enclosed
from derive.checker.facts import Facts
from derive.checker.operators import OperatorValues, value_of
from derive.checker.terms import Enclosure, Integral, Operator, Ranged, Sum


def enclose(operator: Operator, bits: int) -> Enclosure:
    assert isinstance(operator, Ranged)
    if isinstance(operator, Integral):
        way, pieces = pieces_of(operator, Facts())
        found = enclosed([(f, *on.ends) for on, f in pieces], operator.variable, bits)
        if found.rad().is_finite():
            with ctx.workprec(2 * bits):
                return Enclosure(way * found, True)
    elif operator.low.is_Integer and operator.high.is_Integer and operator.high - operator.low < 10**4:
        with ctx.workprec(bits):
            total, rigorous = arb(not isinstance(operator, Sum)), True
            for k in range(operator.low, operator.high + 1):
                values = OperatorValues({operator.variable: k})
                term = values.of(operator.body) if values.holds(operator.needs) else arb.nan()
                total, rigorous = (
                    total + term if isinstance(operator, Sum) else total * term,
                    rigorous and values.rigorous,
                )
        if total.is_finite():
            return Enclosure(total, rigorous)
    return Enclosure(ball(value_of(operator, Facts()).value, bits=bits), True)
