"""Expected values are classical closed forms, which the numerics do not use, or mpmath's."""

from contextlib import suppress

import mpmath as mp
import pytest
import sympy as sp

from derive.checker.balls import ball
from derive.checker.calculus import closed, enclose
from derive.checker.meaning import term
from derive.errors import Undecided
from tests.checker.calculus.draws import ASSUMPTIONS, draw


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("integrate(log(1 - w)/sqrt(1 - w), (w, 0, 1))", "-4"),
        ("integrate(x^3/(exp(x) - 1), (x, 0, oo))", "pi^4/15"),
        ("integrate(exp(-10^8*(x - 100)^2), (x, -oo, oo))", "sqrt(pi)/10^4"),
        ("integrate(integrate(exp(x*y)*y, (x, 0, 1)), (y, 0, 1))", "e - 2"),
        ("summation(exp(-500)*500^k/factorial(k), (k, 0, oo))", "1"),
        ("summation((-1)^k/factorial(k), (k, 0, oo))", "1/e"),
        ("summation(1/k^2, (k, 1, oo))", "pi^2/6"),
    ],
)
def test_enclosure(text, expected):
    found = enclose(term(text)[0].value, 40)
    assert found.rigorous
    assert found.ball.overlaps(ball(term(expected)[0].value))
    assert found.ball.rel_accuracy_bits() > 30


def test_a_logarithm_of_an_integral_inside_an_integral():
    def inner(v):
        return mp.log(mp.quad(lambda w: mp.exp(-(mp.sin(w - v) ** 2)), [0, 1], method="gauss-legendre"))

    found = enclose(term("integrate(log(integrate(exp(-sin(w - v)^2), (w, 0, 1))), (v, 0, 1))")[0].value, 40)
    assert found.rigorous
    assert float(found.ball) == pytest.approx(float(mp.quad(inner, [0, 1], method="gauss-legendre")), rel=1e-12)


@pytest.mark.slow
def test_random_integrals_and_sums_agree_with_mpmath():
    compared = 0
    for seed in range(16):
        text, values, reference = draw(seed)
        if (expected := reference()) is None:
            continue
        side, facts = term(text, ASSUMPTIONS)
        point = {symbol: sp.Rational(values[symbol.name]) for symbol in side.value.free_symbols}
        found = [enclose(side.value.xreplace(point), 40).ball]
        with suppress(Undecided):
            found.append(ball(closed(side.value, facts).value, point))
        for value in found:
            assert float(value) == pytest.approx(float(expected), rel=1e-8, abs=1e-8), (text, values)
        compared += len(found)
    assert compared > 20
