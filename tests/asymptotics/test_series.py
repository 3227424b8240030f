import mpmath
import pytest
import sympy as sp

from derive.asymptotics.coordinates import coordinates
from derive.asymptotics.remainder import check
from derive.asymptotics.series import DeltaSeries
from derive.asymptotics.series_steps import with_series
from derive.distance.subject import subject_of
from derive.errors import Undecided
from derive.language.printing import formula as text_of
from derive.language.vectors import symbol
from derive.results import Dimension
from tests.support import (
    GAUSSIAN_INPUT,
    POSITIVE,
    SQUARE,
    SYMMETRIC,
    UNIT,
    UNIT_INPUT,
    derived,
    formula,
    perceptron,
    question,
    value,
)


def expanded(asked, order):
    return with_series(Dimension("proved"), subject_of(asked), order)


@pytest.mark.parametrize(
    ("asked", "order", "printed"),
    [
        # 1 − exp(−h²/8)
        (question(SYMMETRIC, "y = Normal(w, 1)"), 6, "h²/8 − h⁴/128 + h⁶/3072 + O(h⁷),  h = w − w*"),
        (question(SYMMETRIC, "y = Normal(w, 1)"), 1, "O(h²),  h = w − w*"),
        # 1 − (1 + |h|/2) exp(−|h|/2)
        (question(SYMMETRIC, "y = Laplace(w, 1)"), 4, "h²/8 − |h|³/24 + h⁴/128 + O(h⁵),  h = w − w*"),
        # 1 − (h/2)/sinh(h/2)
        (question(SYMMETRIC, "y = Logistic(w, 1)"), 4, "h²/24 − 7 h⁴/5760 + O(h⁵),  h = w − w*"),
        # 1 − √(1 − w), and its mirror image
        (question(UNIT, "y = Bernoulli(w)", at="w=0"), 3, "w/2 + w²/8 + w³/16 + O(w⁴),  for w > 0"),
        (question(UNIT, "y = Bernoulli(w)", at="w=1"), 2, "|h|/2 + h²/8 + O(h³),  h = w − 1,  for w < 1"),
        # 1 − exp(−w/2)
        (question(UNIT, "y = Poisson(w)", at="w=0"), 2, "w/2 − w²/8 + O(w³),  for w > 0"),
        # (1 − 2√(η(1 − η))) θ/π
        (perceptron(5, "y = Flip(sign(dot(w, x)), 1/10)"), 3, "2 θ/(5 π) + O(θ⁴)"),
        # ⟨(a tanh bx)²⟩/8 with tanh² u = u² − 2u⁴/3 and ⟨x⁴⟩ = 3
        (question(SQUARE, "y = Normal(a*tanh(b*x), 1)", GAUSSIAN_INPUT, "a=0,b=0"), 6, "a² b²/8 − a² b⁴/4 + O(|w|⁷)"),
        (question(SQUARE, distance="(a^2 - b^3)^2"), 5, "a⁴ − 2 a² b³ + O(|w|⁶)"),
        (question("h = Uniform(0, 1)", "y = Uniform(h, h + 1)"), 2, "|δ| + O(δ³),  δ = h − h*"),
    ],
)
def test_the_printed_series_against_a_closed_form_expanded_by_hand(asked, order, printed):
    assert expanded(asked, order).steps[0].display == "Δ = " + printed


def gaussian_mean(f):
    return mpmath.quad(lambda x: mpmath.npdf(x) * f(x), [-mpmath.inf, -3, 0, 3, mpmath.inf])


def coins(p, q):
    return 1 - mpmath.sqrt(p * q) - mpmath.sqrt((1 - p) * (1 - q))


def shifted_gamma(k):
    def delta(w, star):
        t = abs(w - star)
        cuts = [0, t, mpmath.sqrt(t), 1, mpmath.inf]
        return 1 - mpmath.quad(lambda s: (s * (s + t)) ** ((k - 1) / 2) * mpmath.exp(-s - t / 2), cuts) / mpmath.gamma(
            k
        )

    return delta


def smoothed_hinge(w, star):
    def local(x):
        return mpmath.npdf(x) * coins(*(mpmath.sigmoid(max(x - knot, 0)) for knot in (w, star)))

    return mpmath.quad(local, [*sorted((w, star)), 3, mpmath.inf])


@pytest.mark.parametrize(
    ("asked", "order", "delta"),
    [
        (question(UNIT, "y = Bernoulli(w)"), 6, coins),
        (question(UNIT, "y = Uniform(0, w)"), 4, lambda w, s: 1 - mpmath.sqrt(min(w, s) / max(w, s))),
        (question(UNIT, "y = x > w", GAUSSIAN_INPUT), 4, lambda w, s: abs(mpmath.ncdf(w) - mpmath.ncdf(s))),
        (
            question(UNIT, "y = Gamma(w, 1)", at="w=1/2"),
            4,
            lambda w, s: 1 - mpmath.gamma((w + s) / 2) / mpmath.sqrt(mpmath.gamma(w) * mpmath.gamma(s)),
        ),
        (question(UNIT, "y = Cauchy(w, 1)"), 4, lambda w, s: 1 - 2 * mpmath.ellipk(-((w - s) ** 2) / 4) / mpmath.pi),
        (
            question(UNIT, "y = Bernoulli(sigmoid(w*x))", GAUSSIAN_INPUT),
            3,
            lambda w, s: gaussian_mean(lambda x: coins(mpmath.sigmoid(w * x), mpmath.sigmoid(s * x))),
        ),
        (question(UNIT, "y = Bernoulli(sigmoid(max(x - w, 0)))", GAUSSIAN_INPUT, at="w=1/2"), 3, smoothed_hinge),
        (question(UNIT, "y = w + Gamma(3/2, 1)"), 4, shifted_gamma(mpmath.mpf(1.5))),
        (question(UNIT, "y = w - Gamma(2, 1)"), 4, shifted_gamma(mpmath.mpf(2))),
    ],
)
def test_the_remainder_against_mpmath(asked, order, delta):
    """Δ is written here by hand. An error of 1e-4 in the last coefficient would show."""
    series = expanded(asked, order).series
    with mpmath.workdps(8 * order + 12):
        for h in (sp.Rational(side, 10**6) for side in (1, -1)):
            truth = delta(mpmath.mpf(sp.S.Half + h), mpmath.mpf(0.5))
            assert abs(value(series, w=sp.S.Half + h, w_star="1/2") - truth) < 100 * abs(h) ** (order + 1)


@pytest.mark.parametrize("a", [-2, 3])
@pytest.mark.parametrize("b", [-4, 1])
def test_cases_in_two_parameters(a, b, precise):
    """For two uniform laws, 1 − Δ is their overlap over the geometric mean of their widths."""
    series = expanded(
        question("a = Uniform(0, 1); b = Uniform(1, 2)", "y = Uniform(a, a + b)", at="a=1/2,b=3/2"), 3
    ).series
    low, width = sp.S.Half + sp.Rational(a, 10**6), sp.Rational(3, 2) + sp.Rational(b, 10**6)
    truth = 1 - (min(low + width, 2) - max(low, sp.S.Half)) / sp.sqrt(3 * width / 2)
    assert abs(value(series - truth, a=low, b=width)) < 1e-21


def test_cases_in_the_true_value():
    result = expanded(question("w = Uniform(-1, 3)", "y = x > w", UNIT_INPUT), 2)
    stars = [sp.Rational(k, 2) for k in (-1, 1, 3)]
    at = ({symbol("w"): star - sp.Rational(1, 100), symbol("w_star"): star} for star in stars)
    assert [result.series.xreplace(point) for point in at] == [0, sp.Rational(1, 100), 0]
    assert len(result.steps) == 3


def test_a_high_order():
    """The coefficient of h^(2k) in 1 − exp(−h²/8)."""
    series = expanded(question(SYMMETRIC, "y = Normal(w, 1)", at="w=0"), 100).series
    assert series.coeff(symbol("w"), 100) == -1 / (sp.factorial(50) * 8**50)


def test_the_step_reads_back_and_is_typeset_in_order():
    (step,) = expanded(question(POSITIVE, "y = Poisson(w)"), 3).steps
    terms = formula(step.statement.removeprefix("Δ = ").partition(" + O(")[0], "h", "w_star")
    assert terms == formula("h^2/(8*w_star) - h^3/(16*w_star^2)", "h", "w_star")
    assert step.latex.startswith(r"\Delta = \frac{h^{2}}{8 \, w^*} - \frac{h^{3}}{16 \, ")
    assert r"+ O\left(h^{4}\right)" in step.latex


def test_the_series_is_in_the_model_language():
    series = expanded(question(POSITIVE, "y = Gamma(w, 1)", at="w=2"), 3).series
    assert "zeta" not in text_of(series)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (question("w = Categorical([1/4, 3/4])", "y = Normal(w, 1)"), "discrete"),
        (question(UNIT, "y = Normal(w*x, 1)", "x = StudentT(4)"), "not seen to converge"),
        (question(SYMMETRIC, distance="(w - 1/2)^2"), "--at"),
    ],
)
def test_where_there_is_no_series_d_is_kept(asked, words):
    result = derived(asked, order=3)
    assert (result.status, result.series) == ("proved", None)
    assert words in result.reason


@pytest.mark.parametrize("law", ["Laplace(w, 1)", "Cauchy(w, 1)"])
def test_the_check_notices_a_wrong_coefficient(law):
    found = DeltaSeries(coordinates(subject_of(question(SYMMETRIC, f"y = {law}")), None, 4), 4)
    check(found)
    (case,) = found.cases
    case.terms[next(key for key in case.terms if key[0] == 4)] *= sp.Rational(1001, 1000)
    with pytest.raises(Undecided, match="numerical check"):
        check(found)
