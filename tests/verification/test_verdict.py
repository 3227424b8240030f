"""The true d of each model is the paper's: half the parameters if it is regular, and their number for a rule.

A shifted Gamma(k) with k < 2 has d = 1/k: the shift uncovers a mass h^k.
"""

import pytest
import sympy as sp

from derive.api import jobs
from derive.distance.divergences import Distance
from derive.distance.subject import Subject, subject_of
from derive.verification.definition import check_delta
from tests.support import GAUSSIAN_INPUT, POSITIVE, SQUARE, SYMMETRIC, UNIT, UNIT_INPUT, derived, perceptron, question

COIN = question(UNIT, "y = Bernoulli(w)")


def verdict(asked, d):
    *_, result = jobs.verdict(asked, d and sp.Rational(d), "none was given", "arb")
    return result


@pytest.mark.parametrize(
    ("asked", "d"),
    [
        (COIN, "1/2"),
        (question(POSITIVE, "y = Uniform(0, w)"), "1"),
        (question(UNIT, "y = Uniform(w, w + 1)", at="w=1/2"), "1"),
        (question(UNIT, "y = sign(x - w)", UNIT_INPUT), "1"),
        (question(SYMMETRIC, "y = Cauchy(w, 1)"), "1/2"),
        (question(UNIT, "y = w + Gamma(1/2, 1)"), "2"),
        (perceptron(100), "99"),
    ],
)
def test_both_sides_confirm_the_true_d(asked, d):
    result = verdict(asked, d)
    assert (result.verdict, result.sides) == ("confirmed", ("lower", "upper"))
    assert abs(result.measured.value - float(sp.Rational(d))) <= result.measured.error < 1e-4


@pytest.mark.parametrize(("asked", "d"), [(COIN, "501/1000"), (COIN, "499/1000"), (perceptron(1000), "1000")])
def test_a_d_that_is_slightly_off_is_contradicted(asked, d):
    result = verdict(asked, d)
    assert result.verdict == "contradicted"
    assert "lower" not in result.sides


def test_the_measurement_does_not_depend_on_the_claim():
    results = [verdict(COIN, d) for d in ("1/2", "7", None)]
    assert len({result.measured for result in results}) == 1
    assert results[2].verdict == "inconclusive"


def test_a_tiny_effect_is_not_mistaken_for_none():
    """Δ ≈ 1e-160 h²/8, so that F is still 0 at m = 1e100."""
    assert verdict(question(UNIT, "y = Normal(w/10^80, 1)", at="w=1/2"), "1/2").verdict == "confirmed"


def test_a_potential_has_only_its_lower_side():
    result = verdict(question(SQUARE, distance="(a + b)^2 + b^4"), "3/4")
    assert (result.verdict, result.sides) == ("confirmed", ("lower",))


@pytest.mark.slow
def test_a_log_log_term_is_extrapolated_away():
    """For a²b², F = ln m/2 - ln ln m + O(1), so the slope at 1e100 is still 0.496."""
    result = verdict(question(SQUARE, distance="a^2*b^2"), "1/2")
    assert result.verdict == "confirmed"
    assert result.measured.error < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize(("law", "d"), [("Gamma(3/2, 1)", "2/3"), ("Gamma(2, 1)", "1/2"), ("Beta(1/2, 2)", "2")])
def test_cusps_are_confirmed_from_a_table(law, d):
    result = verdict(question(UNIT, f"y = w + {law}"), d)
    assert (result.verdict, result.sides) == ("confirmed", ("lower", "upper"))


@pytest.mark.parametrize("asked", [question(POSITIVE, "y = Exponential(w)"), perceptron(5)])
def test_a_planted_slip_in_delta_is_caught(asked, monkeypatch):
    subject = subject_of(asked)
    assert check_delta(subject)[0] is True
    slipped = Distance(subject.delta.formula * sp.Rational(1001, 1000), subject.delta.definition)
    monkeypatch.setattr(Subject, "delta", slipped)
    assert check_delta(subject)[0] is False


@pytest.mark.slow
def test_a_delta_too_large_to_check_does_not_stop_the_verdict():
    """Five units of four weights each have d = 5 × 3."""
    rule = "y = sign(sum(sign(dot(w[k], x[k])) for k in range(5)))"
    result = verdict(question("w = Sphere(4, size=5)", rule, "x = Normal(0, 1, size=(5, 4))"), "15")
    assert (result.verdict, result.delta_checked) == ("confirmed", None)


@pytest.mark.slow
def test_a_crossing_that_only_an_integral_shows_is_measured():
    """Δ is a²b² times a unit, and the volume of {a²b² < ε} goes like √ε ln(1/ε)."""
    asked = question(SQUARE, "y = Normal(a*tanh(b*x), 1)", UNIT_INPUT, "a=0,b=0")
    result = verdict(asked, "1/2")
    assert (result.verdict, result.sides) == ("confirmed", ("lower", "upper"))
    assert verdict(asked, "1").verdict == "contradicted"


@pytest.mark.slow
def test_the_estimate_beside_a_bound_holds_the_true_d():
    """The least ratio in a monomial is 1/4."""
    estimates = list(jobs.estimate(question(SQUARE, distance="a^2*b^4")))
    assert estimates and all(abs(each.value - 0.25) <= each.error < 0.1 for each in estimates)


@pytest.mark.slow
def test_a_triple_crossing_is_confirmed():
    """The least ratio in the monomial a²b²c² is 1/2. Its slope's terms in 1/ln² m and 1/ln³ m nearly cancel."""
    asked = question(SQUARE + "; c = Uniform(-1, 1)", "y = Normal(a*b*c*x, 1)", GAUSSIAN_INPUT, "a=0,b=0,c=0")
    assert verdict(asked, "1/2").verdict == "confirmed"


@pytest.mark.slow
def test_a_crossing_in_four_parameters_is_sampled():
    """Δ is like |A|²|B|², and both squares are uniform near 0. So the volume goes like ε ln(1/ε)."""
    prior = "A = Uniform(-2, 2, size=(1, 2)); B = Uniform(-2, 2, size=(2, 1))"
    asked = question(prior, "y = Normal(B @ A @ x, 1)", "x = Normal(0, 1, size=2)", "A=0,B=0")
    *_, result = jobs.verdict(asked, sp.S.One, "", "arb", derived(asked))
    assert (result.verdict, result.sides, result.measured.kind) == ("confirmed", ("lower", "upper"), "sampled")
    log_log = result.checks[1].measured
    assert abs(log_log.value + 1) < log_log.error < 0.5
    assert verdict(asked, "19/20").verdict == "contradicted"
