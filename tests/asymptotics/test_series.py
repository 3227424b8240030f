from functools import cache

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

SPIKE = "w = Mixture([1/2, 1/2], [0, Uniform(0, 1)])"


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
        (question(SPIKE, "y = Bernoulli(w)", at="w=0"), 2, "w/2 + w²/8 + O(w³),  for w > 0"),
        # The Fisher information 1/(w* (1 − w*)), over 8
        (question(SPIKE, "y = Bernoulli(w)"), 2, "h²/(8 w* (1 − w*)) + O(h³),  h = w − w*"),
        (question(SQUARE, distance="sin(sqrt(a^2 + b^2))"), 2, "√(a² + b²) + O(|w|³)"),
        # 1 − exp(−w/2)
        (question(UNIT, "y = Poisson(w)", at="w=0"), 2, "w/2 − w²/8 + O(w³),  for w > 0"),
        # (1 − 2√(η(1 − η))) θ/π
        (perceptron(5, "y = Flip(sign(dot(w, x)), 1/10)"), 3, "2 θ/(5 π) + O(θ⁴)"),
        # ⟨(a tanh bx)²⟩/8 with tanh² u = u² − 2u⁴/3 and ⟨x⁴⟩ = 3
        (question(SQUARE, "y = Normal(a*tanh(b*x), 1)", GAUSSIAN_INPUT, "a=0,b=0"), 6, "a² b²/8 − a² b⁴/4 + O(|w|⁷)"),
        (question(SQUARE, distance="(a^2 - b^3)^2"), 5, "a⁴ − 2 a² b³ + O(|w|⁶)"),
        (question("h = Uniform(0, 1)", "y = Uniform(h, h + 1)"), 2, "|δ| + O(δ³),  δ = h − h*"),
        # 1 − 2√(σσ*)/√(2σ² + 2σ*²) exp(−h_a²/(4σ² + 4σ*²)) at σ* = 1
        (
            question("a = Normal(0, 1); s = Gamma(2, 1)", "y = Normal(a, s)", at="a=0,s=1"),
            2,
            "h_a²/8 + h_s²/4 + O(|h|³),  h_a = a,  h_s = s − 1",
        ),
        # With ψ′(2) = π²/6 − 1 and ψ″(2) = ψ″(1) + 2, from ln(1 − Δ) = ln Γ(2 + h/2) − ln Γ(2 + h)/2
        (
            question("k = Uniform(1, 3)", "y = Gamma(k, 2/3)", at="k=2"),
            3,
            "(π² − 6) h²/48 + (ψ′′(1) + 2) h³/16 + O(h⁴),  h = k − 2",
        ),
        # h K₁(h/2)/2 = 1 + (h²/8)(ln(h/4) + γ − 1/2) + O(h⁴ ln h)
        (question(UNIT, "y = w + Gamma(2, 1)"), 2, "−h² ln(|h|)/8 + (1 + 4 ln(2) − 2 γ_E) h²/16 + O(h³),  h = w − w*"),
    ],
)
def test_the_printed_series_against_a_closed_form_expanded_by_hand(asked, order, printed):
    assert expanded(asked, order).steps[0].display == "Δ = " + printed


def gaussian_mean(f):
    return mpmath.quad(lambda x: mpmath.npdf(x) * f(x), [-mpmath.inf, -3, 0, 3, mpmath.inf])


def coins(p, q):
    return 1 - mpmath.sqrt(p * q) - mpmath.sqrt((1 - p) * (1 - q))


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


def moved(density, *marks):
    """Δ(h) for a shift of a density, whose support runs from the first of the marks to the last."""

    def delta(h):
        h = abs(h)
        low, high = marks[0] + h, marks[-1]
        layers = (mark + side * h**k for mark in marks for side in (1, -1) for k in (0, 0.25, 0.5, 0.75))
        cuts = sorted({y for y in (*marks, *(mark + h for mark in marks), *layers) if low <= y <= high})
        return 1 - mpmath.quad(lambda y: mpmath.sqrt(abs(density(y) * density(y - h))), cuts)

    return delta


def cusp_in_the_input(h):
    def local(x):
        return -mpmath.npdf(x + 0.5) * mpmath.expm1(-((abs(x - h) ** 0.25 - abs(x) ** 0.25) ** 2) / 8)

    return mpmath.quad(local, sorted({0, h, *(side * x for side in (1, -1) for x in (1e-4, 1e-2, 1, 4, 20))}))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "order", "delta"),
    [
        ("w + Gamma(3/2, 1)", 3, moved(lambda y: y**0.5 * mpmath.exp(-y) / mpmath.gamma(1.5), 0, 1, mpmath.inf)),
        ("w - Gamma(2, 1)", 3, moved(lambda y: y * mpmath.exp(-y), 0, 1, mpmath.inf)),
        ("w + Weibull(1, 5/2)", 3, moved(lambda y: 2.5 * y**1.5 * mpmath.exp(-(y**2.5)), 0, 2, 10)),
        ("w + Beta(1/2, 2)", 2, moved(lambda y: 0.75 * (1 - y) / y**0.5 if y > 0 else 0, 0, 1)),
        ("Triangular(w - 1, w + 1, w)", 3, moved(lambda y: 1 - abs(y), -1, 0, 1)),
        ("Density(3/4*(1 - (y - w)^2), w - 1, w + 1)", 2, moved(lambda y: 0.75 * (1 - y**2), -1, 1)),
        ("Density(2*(y - w)/(1 + (y - w)^2)^2, w, oo)", 3, moved(lambda y: 2 * y / (1 + y**2) ** 2, 0, mpmath.inf)),
        (
            "Density(exp(-sqrt(abs(y - w)))/4, -oo, oo)",
            2,
            moved(lambda y: mpmath.exp(-mpmath.sqrt(abs(y))) / 4, -mpmath.inf, -100, 0, 100, mpmath.inf),
        ),
        ("w + LogNormal(0, 1)", 2, moved(lambda y: mpmath.npdf(mpmath.log(y)) / y if y > 0 else 0, 0, 1, mpmath.inf)),
        pytest.param("Normal(abs(x - w)^(1/4), 1)", 2, cusp_in_the_input, marks=pytest.mark.slow),
    ],
)
def test_a_moving_singular_point_against_mpmath(output, order, delta):
    """Quadrature of the definition. No term lies within half a power of the order, so an error of 1e-3 would show."""
    series = expanded(question(UNIT, f"y = {output}", GAUSSIAN_INPUT, "w=1/2"), order).series
    with mpmath.workdps(45):
        for h in (sp.Rational(side, 10**8) for side in (1, -1)):
            assert abs(value(series, w=sp.S.Half + h) - delta(mpmath.mpf(h))) < abs(h) ** (order + sp.S.Half)


@pytest.mark.slow
@pytest.mark.parametrize(("a", "b"), [(2, 1), (2, -5), (-3, 1), (-1, 4)])
def test_both_ends_moving_against_mpmath(a, b, precise):
    series = both_ends_moving()
    low, width = sp.Rational(a, 10**8), 1 + sp.Rational(b, 10**8)
    ends = [mpmath.mpf(end) for end in (max(low, 0), min(low + width, 1))]
    cuts = [ends[0], 1e-6, 1e-3, 0.5, 1 - 1e-3, 1 - 1e-6, ends[1]]
    start, scale = mpmath.mpf(low), mpmath.mpf(width)
    affinity = mpmath.quad(
        lambda y: 6 * mpmath.sqrt(abs(y * (1 - y) * (y - start) * (start + scale - y)) / scale**3), cuts
    )
    assert abs(value(series, a=low, b=width) - (1 - affinity)) < 1e-20


@cache
def both_ends_moving():
    return expanded(question("a = Uniform(-1, 1); b = Uniform(1/2, 2)", "y = a + b*Beta(2, 2)", at="a=0,b=1"), 2).series


@pytest.mark.parametrize(
    ("output", "inputs", "printed"),
    [
        # 1 − (1 + r²/4)^(−1/2)
        ("Normal(dot(w, x), 1)", "x = Normal(0, 1, size=500)", "r²/8 − 3 r⁴/128 + O(r⁵),  r = |w − w*|"),
        # 1 − exp(−r²/8)
        ("Normal(w, 1)", "", "r²/8 − r⁴/128 + O(r⁵),  r = "),
    ],
)
def test_a_large_vector_stays_whole(output, inputs, printed):
    result = derived(question("w = Normal(0, 1, size=500)", f"y = {output}", inputs), order=4)
    assert result.steps[-1].display.startswith("Δ = " + printed)
    assert {v.name.partition("[")[0] for v in result.series.free_symbols} >= {"w", "w_star"}


def test_a_committee_of_five_is_expanded_in_its_angles():
    """A flip of one unit matters with probability 3/8, and so does a flip of two: Δ = Σ g_k Pr(k units flip)."""
    votes = "y = sign(sum(sign(dot(w[k], x[k])) for k in range(5)))"
    series = expanded(question("w = Sphere(3, size=5)", votes, "x = Normal(0, 1, size=(5, 3))"), 2).series
    p = sp.Symbol("p")
    by_hand = sp.Rational(3, 8) * (5 * p * (1 - 4 * p) + 10 * p**2)
    assert sp.expand(series.xreplace(dict.fromkeys(series.free_symbols, sp.pi * p)) - by_hand) == 0


def test_the_tail_of_a_sum_is_closed():
    """For a zero-inflated Poisson, J = (1 − e)²/P(0) + (1 − e)/(1 − w), with e = exp(−1) and P(0) = w + (1 − w) e."""
    series = expanded(question(UNIT, "y = Mixture([w, 1 - w], [0, Poisson(1)])", at="w=1/2"), 2).series
    e = sp.exp(-1)
    assert not series.has(sp.Sum)
    assert abs(value(series - (2 * (1 - e) ** 2 / (1 + e) + 2 * (1 - e)) / 32, w=1)) < 1e-25


def test_cases_in_the_true_value():
    result = expanded(question("w = Uniform(-1, 3)", "y = x > w", UNIT_INPUT), 2)
    stars = [sp.Rational(k, 2) for k in (-1, 1, 3)]
    at = ({symbol("w"): star - sp.Rational(1, 100), symbol("w_star"): star} for star in stars)
    assert [result.series.xreplace(point) for point in at] == [0, sp.Rational(1, 100), 0]
    assert len(result.steps) == 3


def test_a_break_point_that_only_some_true_values_have(precise):
    """For w* > 0 the two ends 3 ± √w* move at the speed 1/(2√w*), and each costs the input density times a distance."""
    output = "y = Bernoulli(where((x - 3)^2 < w, 1/(1 + x^2), 1/2))"
    series = expanded(question("w = Uniform(-9, 1)", output, GAUSSIAN_INPUT), 1).series
    by_hand = sum(mpmath.npdf(x) * coins(1 / (1 + mpmath.mpf(x) ** 2), 0.5) for x in (2.5, 3.5))
    assert abs(value(series, w="5/4", w_star="1/4") - by_hand) < 1e-20
    assert value(series, w="-1", w_star="-2") == 0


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
        (question("w = Mixture([1/2, 1/2], [2, Uniform(0, 1)])", "y = Normal(w, 1)", at="w=2"), "discrete here"),
        (question("w = Uniform(0, 1, size=100)", "y = Bernoulli(w)"), "4,598,126 terms"),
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
