from fractions import Fraction

import mpmath
from hypothesis import given
from hypothesis import strategies as st

from numeric.approximation import Approximation
from numeric.evaluate import exact


@given(st.floats(-1e9, 1e9), st.floats(1e-30, 1e3))
def test_printed_interval_holds_the_true_one(value, error):
    """Against exact rational arithmetic."""
    text, radius = Approximation(mpmath.mpf(value), mpmath.mpf(error)).decimals()
    assert abs(Fraction(text) - Fraction(value)) + Fraction(error) <= Fraction(radius) <= Fraction(error) * 5 / 4


def test_only_supported_digits_are_shown():
    number = Approximation(mpmath.mpf("3.14159265"), mpmath.mpf("3e-4"))
    assert number.supported(20) == "3.142"
    assert number.supported(2) == "3.1"


def test_a_value_keeps_its_digits_whatever_the_global_precision():
    with mpmath.workdps(6000):
        third = mpmath.mpf(1) / 3
    assert Approximation(third, mpmath.mpf("1e-5000")).decimals()[0].startswith("0." + "3" * 5000)
    assert exact(third).q > 10**5000
