"""Expected values are from Gradshteyn and Ryzhik's tables, or by hand."""

import pytest

from derive.checker.balls import ball
from derive.checker.calculus import enclose
from derive.checker.meaning import term


@pytest.mark.parametrize(
    ("text", "expected"),
    [("integrate(log(1 - w)/sqrt(1 - w), (w, 0, 1))", "-4"), ("integrate(x^3/(exp(x) - 1), (x, 0, oo))", "pi^4/15")],
)
def test_enclosure(text, expected):
    found = enclose(term(text)[0].value, 40)
    assert found.rigorous
    assert found.ball.overlaps(ball(term(expected)[0].value))
