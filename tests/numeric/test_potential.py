import mpmath
import pytest

from tests.support import assert_holds, bound, question


@pytest.mark.parametrize("m", [10**7, 10**9])
def test_doubles_are_not_trusted_where_a_cusp_is_narrower_than_their_rounding(m, precise):
    """By the affinity's Bessel form, Δ = C √|h| (1 + O(h^(3/2))), with C = √2 Γ(3/4)²/π. So F = 2 ln(C m/2)."""
    asked = question("a = Uniform(0, 1)", "y = a + Gamma(1/2, 1)", at="a=1/2")
    truth = 2 * mpmath.log(mpmath.sqrt(2) * mpmath.gamma(0.75) ** 2 / mpmath.pi * m / 2)
    assert_holds(bound(asked, "lower", m, digits=4), truth, 4)
