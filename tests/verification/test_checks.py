"""For Δ = a²b² on the square, F = ½ ln m - ln ln m - ln(√π/4) + o(1), since |ab| has the density -ln |ab|."""

from dataclasses import replace

import mpmath
import pytest
import sympy as sp

from derive.api import jobs
from derive.integrals.information import Information
from derive.results import Dimension
from numeric.approximation import Approximation
from tests.support import SQUARE, UNIT, perceptron, question

pytestmark = pytest.mark.slow

CROSS = question(SQUARE, distance="a^2*b^2")
CONSTANT = -mpmath.log(mpmath.sqrt(mpmath.pi) / 4)


def verdict(asked, terms):
    *_, result = jobs.verdict(asked, terms.d, "", "arb", terms)
    return result.verdict, {check.name: check.holds for check in result.checks}


def claim(loglog, constant):
    return Dimension("proved", sp.S.Half, sp.S(loglog), constant_value=Approximation(constant, mpmath.mpf(1e-13)))


def test_the_true_terms_of_a_singular_model_pass():
    checks = {"slope": True, "ln ln m coefficient": True, "constant": True}
    assert verdict(CROSS, claim(-1, CONSTANT)) == ("confirmed", checks)


def test_a_wrong_multiplicity_or_constant_withholds_the_verdict():
    assert verdict(CROSS, claim(0, CONSTANT)) == ("inconclusive", {"slope": True, "ln ln m coefficient": False})
    result, checks = verdict(CROSS, claim(-1, CONSTANT + 0.01))
    assert (result, checks["constant"]) == ("inconclusive", False)


def test_a_slow_start_is_not_taken_for_a_disagreement():
    """Δ ≈ 1e-160 h²/8, so that F is still 0 at m = 1e100."""
    asked = question(UNIT, "y = Normal(w/10^80, 1)", at="w=1/2")
    assert verdict(asked, claim(0, -mpmath.log(8 * mpmath.pi * 1e160) / 2)) == (
        "confirmed",
        dict.fromkeys(["slope", "ln ln m coefficient", "constant"], True),
    )


@pytest.mark.parametrize(("shift", "expected"), [(0, "confirmed"), (3, "inconclusive"), (-1, "inconclusive")])
def test_an_information_outside_its_bounds_is_caught(shift, expected, monkeypatch):
    exact = Information.exact

    def shifted(*args):
        found = exact(*args)
        return replace(found, number=replace(found.number, value=found.number.value + shift))

    monkeypatch.setattr(Information, "exact", shifted)
    result, checks = verdict(perceptron(2), Dimension("proved", sp.S.One))
    assert (result, checks["order of the bounds"]) == (expected, shift == 0)


@pytest.mark.parametrize(
    ("loglog", "slip", "checks"),
    [(0, 0, [True, True, True]), (-1, 0, [True, False]), (0, mpmath.ln2, [True, True, False])],
)
def test_a_sampled_verdict_checks_the_further_terms(loglog, slip, checks):
    """Each of four means gives ∫dw exp(-m w²/8) = √(8π/m), under a prior of density 1."""
    asked = question("w = Uniform(0, 1, size=4)", "y = Normal(w, 1)", at="w=1/2")
    terms = replace(claim(loglog, slip - 2 * mpmath.log(8 * mpmath.pi)), d=sp.S(2))
    result, found = verdict(asked, terms)
    assert (result, list(found.values())) == ("confirmed" if all(checks) else "inconclusive", checks)
