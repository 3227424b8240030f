"""A wrong derivation must not be supported merely because the page repeats it."""

from dataclasses import replace

import pytest
import sympy as sp

import derive
from derive.checker.document import Derivation, steps_of
from derive.checker.models import growth, pointwise, remainders
from derive.checker.models.told import PAGE_ONLY, derivation
from derive.distance.subject import subject_of
from derive.errors import InputError
from numeric.evaluate import evaluate
from tests.support import question

PATIENT = 300


def judged(model, claim, **settings):
    (step,) = steps_of(Derivation(f"model {model}\n{claim}"))
    return list(replace(step, integrals=PATIENT, **settings).verdicts())[-1]


def spoil(monkeypatch, module, **wrong):
    monkeypatch.setattr(module, "derivation", lambda subject: replace(derivation(subject), **wrong))


def test_the_integrals_bear_out_a_true_expansion():
    """For a threshold, ∫dh exp(-m|h|) = 2/m."""
    found = judged("threshold", "F(m) = log(m) - log(2) + o(1) as m -> oo")
    assert found.verdict == "supported" and "give the constant as -0.69314718" in found.reason
    assert PAGE_ONLY not in found.reason


@pytest.mark.parametrize(
    ("wrong", "claim"),
    [
        ({"d": sp.Rational(101, 100)}, "101/100*log(m) + O(1)"),
        ({"loglog": sp.S.Half}, "log(m) + log(log(m))/2 + O(1)"),
        ({"constant": sp.Rational(-7, 10), "constant_value": evaluate(sp.Rational(-7, 10), 30)}, "log(m) - 0.7 + o(1)"),
    ],
)
def test_the_integrals_catch_a_wrong_term_in_the_derivation(wrong, claim, monkeypatch):
    spoil(monkeypatch, growth, **wrong)
    found = judged("threshold", f"F(m) = {claim} as m -> oo")
    assert found.verdict == "undecided" and "with the derivation, but the integrals alone" in found.reason


def test_delta_catches_wrong_leading_terms_in_the_derivation(monkeypatch):
    """A Cauchy law has J = 1/2, so the divisor is 16."""
    w, star = sp.symbols("w w_star", real=True)
    spoil(monkeypatch, pointwise, leading=(w - star) ** 2 / 8, steps=())
    found = judged("cauchy-location", "Delta ~ (w - w_star)^2/8 as w -> w_star")
    assert found.verdict not in ("proved", "supported") and "tends to 0.5" in found.reason


def test_a_closed_form_that_its_definition_contradicts_is_not_proved():
    claim = "Delta = abs(w - w_star)"
    assert judged("threshold", claim).verdict == "proved"
    assert judged("threshold", claim, check_delta=lambda *_: (False, "It differs.")).verdict == "undecided"


@pytest.mark.slow
def test_sampling_measures_the_constant_where_quadrature_is_slow():
    """Each end gives ∫dh exp(-m|h|/(2L)) = 4L/m, and the mean of ln L is (9 ln 3 - 8 ln 2 - 3)/2."""
    subject = subject_of(question("lo = Uniform(0, 1); hi = Uniform(2, 3)", "y = Uniform(lo, hi)"))
    found = remainders.measured(subject, "F", sp.S(2), sp.S.Zero, PATIENT).number
    assert abs(found.value - float(4 * sp.log(2) + 3 - 9 * sp.log(3))) < found.error < 0.05


@pytest.mark.parametrize(("divisor", "verdict"), [(8, "proved"), (4, "refuted")])
def test_a_greek_parameter_may_be_spelt_out_in_a_limit(divisor, verdict, tmp_path):
    """Two unit Gaussians have Δ = 1 − exp(−h²/8)."""
    (file := tmp_path / "greek.toml").write_text('[prior]\n"φ" = "Normal(0, 1)"\n[output]\ny = "Normal(φ, 1)"', "utf-8")
    assert judged(f'"{file}"', f"Delta ~ (phi - phi_star)^2/{divisor} as phi -> phi_star").verdict == verdict


def test_the_time_for_the_integrals_is_checked():
    with pytest.raises(InputError, match="0 or more seconds"):
        derive.check(claim="x = x", integrals=-1)


@pytest.mark.parametrize("directive", ["let A = {}", "quoted {}", "model threshold naming w={}", "read {{w}} as {}"])
def test_text_in_a_directive_is_not_run(directive, tmp_path):
    mark = tmp_path / "mark"
    line = directive.format(f"open('{mark}','w')")
    text = f"% derive: model threshold\n% derive: {line}\n\\[ \\Delta = |{{w}} - w^*| \\]"
    try:
        assert not derive.check(claim=text, latex=True).holds
    except InputError as refusal:
        assert refusal.cause
    assert not mark.exists()
