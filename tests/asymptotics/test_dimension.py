import mpmath
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from derive.distance.subject import subject_of
from derive.language.vectors import starred
from numeric.evaluate import values_at
from tests.support import (
    GAUSSIAN_INPUT,
    POSITIVE,
    SQUARE,
    SYMMETRIC,
    UNIT,
    UNIT_INPUT,
    assert_proved,
    bound,
    derived,
    formula,
    perceptron,
    question,
    value,
)

# Each constant is Laplace's formula worked by hand: -ln(prior × √(8π/J)) in a regular direction, and
# -ln(prior × 2/C) where Δ ≈ C|h|. The Fisher informations are the textbook ones.
BY_HAND = [
    (question("w = Normal(0, 1)", "y = Normal(w, 1)"), "1/2", "1/2 - log(2)"),
    (question(UNIT, "y = Bernoulli(w)"), "1/2", "1 - log(8*pi)/2"),
    (question("w = Beta(1/2, 1/2)", "y = Binomial(10, w)"), "1/2", "log(pi) + log(10/(8*pi))/2"),
    (question(POSITIVE, "y = Poisson(w)", at="w=3/2"), "1/2", "-log(12*pi)/2"),
    (question(SYMMETRIC, "y = Cauchy(w, 1)"), "1/2", "log(2) - log(16*pi)/2"),
    (question(SYMMETRIC, "y = Logistic(w, 1)", at="w=0"), "1/2", "log(2) - log(24*pi)/2"),
    (question(SYMMETRIC, "y = Laplace(w, 1)"), "1/2", "log(2) - log(8*pi)/2"),
    (question(SYMMETRIC, "y = Density(exp(w - y - exp(w - y)), -oo, oo)", at="w=0"), "1/2", "log(2) - log(8*pi)/2"),
    (question(SYMMETRIC, "y = w + StudentT(3)", at="w=0"), "1/2", "log(2) - log(12*pi)/2"),
    (question(UNIT, "y = Mass((1 - w)*w^y, 0, oo)", at="w=1/2"), "1/2", "-log(pi)/2"),
    (
        question("m = Uniform(-1, 1); s = Uniform(1, 2)", "y = Normal(m, s)", at="m=0,s=3/2"),
        "1",
        "log(2*sqrt(2)/(18*pi))",
    ),
    (question(SQUARE, "y = Normal(a*x + b, 1)", "x = Normal(1, 2)"), "1", "-log(pi)"),
    (
        question("w = Normal(0, 1, size=3)", "y = Normal(dot(w, x), 1)", "x = Normal(0, 1, size=3)"),
        "3/2",
        "3/2 - log(8)",
    ),
    (question("p = Dirichlet([1, 1, 1])", "y = Categorical(p)", at="p=1/3"), "1", "log(27)/2 - log(16*pi)"),
    (question(SYMMETRIC, "y = Normal(w^2, 1)", at="w=1/2"), "1/2", "-log(8*pi)/2"),
    (question(SYMMETRIC, "y = Normal(w^2, 1)"), "1/2", "log(2) - 1 - log(8*pi)/2"),
    (question(SYMMETRIC, "y = Normal(abs(w), 1)"), "1/2", "-log(8*pi)/2"),
    (question("w = Uniform(0, 2*pi)", "y = Normal(sin(w), 1)", at="w=1"), "1/2", "log(pi*cos(1)) - log(8*pi)/2"),
    (question(POSITIVE, "y = Normal(w, 1)", at="w=1"), "1/2", "log(2) - log(8*pi)/2"),
    (question(POSITIVE, "y = Uniform(0, w)", at="w=3/2"), "1", "-log(6)"),
    (question(UNIT, "y = Uniform(w, w + 1)"), "1", "-log(2)"),
    (question(POSITIVE, "y = Pareto(w, 3)", at="w=3/2"), "1", "-log(2)"),
    (question(POSITIVE, "y = Density(2*y/w^2, 0, w)", at="w=3/2"), "1", "-log(3)"),
    (question(UNIT, "y = w - Exponential(2)"), "1", "-log(2)"),
    (question("a = Uniform(0, 1); b = Uniform(2, 3)", "y = Uniform(a, b)", at="a=1/2,b=5/2"), "2", "-log(64)"),
    (question("a = Uniform(0, 1); b = Uniform(1, 2)", "y = Uniform(a, a + b)", at="a=1/2,b=3/2"), "2", "-log(36)"),
    (question(UNIT, "y = sign(x - w)", UNIT_INPUT), "1", "-log(2)"),
    (question("w = Normal(0, 1)", "y = x > w", GAUSSIAN_INPUT), "1", "-log(2)"),
    (question(SYMMETRIC, "y = Flip(sign(x - w), 0.1)", "x = Cauchy(0, 1)", at="w=0"), "1", "log(2/(5*pi))"),
    (question(POSITIVE, "y = where(w*x < 1, 3, 7)", "x = Exponential(1)", at="w=3/2"), "1", "-2/3 - log(9/2)"),
    (question(UNIT, "y = x^2 < w", "x = Uniform(-1, 1)", at="w=1/4"), "1", "-log(2)"),
    (question("a = Uniform(0, 1/2); b = Uniform(1/2, 1)", "y = a < x < b", UNIT_INPUT), "2", "-log(16)"),
    (question("w = Uniform(-1, 3)", "y = x > w", UNIT_INPUT), "1/4", "log(2)/4 + log(4)/4 + log(2)/2"),
    (question(SYMMETRIC, "y = Normal(max(w, 0), 1)"), "1/4", "log(2) - log(8*pi)/4"),
    (question(SYMMETRIC, "y = Normal(max(w, 0), 1)", at="w=0"), "0", "log(2)"),
    (question("w = Mixture([1/3, 2/3], [0, Normal(0, 1)])", "y = Normal(w, 1)", at="w=0"), "0", "log(3)"),
    (question("w = Categorical([1/4, 3/4])", "y = Normal(w, 1)"), "0", "log(4) - 3*log(3)/4"),
    (question(UNIT, "y = Bernoulli(w)", at="w=0"), "1", "-log(2)"),
    (question(SYMMETRIC, "y = Normal(w^2, 1)", at="w=0"), "1/4", "-log(gamma(5/4)*8^(1/4))"),
    (question("w = Beta(3, 1)", distance="w^2"), "3/2", "-log(gamma(5/2))"),
    (question(SQUARE, distance="a^2 + b^4"), "3/4", "-log(gamma(3/2)*gamma(5/4))"),
    (question(SQUARE, distance="abs(a - a_star) + (b - b_star)^2"), "3/2", "-log(gamma(3/2))"),
    (question(SQUARE, distance="a^2 + a*b + b^2"), "1", "log(2*sqrt(3)/pi)"),
    (perceptron(2), "1", "0"),
    (perceptron(3), "2", "-log(pi^2/2)"),
    (
        perceptron(3, "y = Flip(sum(w[i]*x[i] for i in range(N)) > 0, 0.1)", "w = Normal(0, 2, size=N)"),
        "2",
        "-log(25*pi^2/8)",
    ),
]


@pytest.mark.parametrize(("asked", "d", "constant"), BY_HAND)
def test_d_and_the_constant(asked, d, constant, precise):
    result = derived(asked)
    assert_proved(result, d, constant)
    assert abs(value(result.constant) - result.constant_value.value) < 1e-20
    assert all(step.statement and step.latex and step.reason for step in result.steps)


BY_QUADRATURE = [
    question(UNIT, "y = w + Gamma(1/2, 1)", at="w=1/2"),
    question(UNIT, "y = w + Gamma(3/2, 1)", at="w=1/2"),
    question(UNIT, "y = w + Gamma(3, 1)", at="w=1/2"),
    question(SYMMETRIC, "y = Density(exp(-abs(y - w)^(1/4))/48, -oo, oo)", at="w=0"),
    question(UNIT, "y = Triangular(0, 1, w)", at="w=1/3"),
    question(POSITIVE, "y = Weibull(1, w)", at="w=3/2"),
    question("w = Uniform(2, 5)", "y = StudentT(w)", at="w=3"),
    question("w = Uniform(-2, 2)", "y = Bernoulli(sigmoid(w*x))", GAUSSIAN_INPUT, at="w=1"),
    question(UNIT, "y = Normal(max(x - w, 0), 1)", UNIT_INPUT, at="w=1/3"),
    question(UNIT, "y = Poisson(where(x < w, 1, 3))", "x = Beta(2, 2)", at="w=1/3"),
    question(UNIT, "y = w*x + Exponential(1)", GAUSSIAN_INPUT, at="w=1/3"),
    question("a = Uniform(0, 1); b = Uniform(1/2, 3/2)", "y = a + Exponential(b)", at="a=1/2,b=1"),
    question("a = Uniform(1, 2); b = Uniform(1, 2)", "y = Gamma(a, b)", at="a=3/2,b=5/4"),
    question("p = Uniform(0.1, 0.9); r = Uniform(1, 2)", "y = Mixture([p, 1 - p], [0, Poisson(r)])", at="p=1/2,r=3/2"),
]


@pytest.mark.slow
@pytest.mark.parametrize("asked", BY_QUADRATURE)
def test_the_leading_term_against_quadrature_of_the_definition(asked):
    subject, result = subject_of(asked), derived(asked, local=True)
    assert result.status == "proved"
    near = {
        w: x + sp.Rational(1, 10 ** int(40 / gamma))
        for (w, x), gamma in zip(subject.point.items(), result.gamma, strict=True)
    }
    digits = 45 if subject.delta.closed is None else 60
    direct = values_at(
        subject.delta.formula if subject.delta.closed is not None else subject.delta.definition, [near], digits
    )[0]
    assert abs(values_at(result.leading, [near], digits)[0] / direct - 1) < 1e-5


@pytest.mark.parametrize(
    "asked",
    [
        question("w = Gamma(2, 1)", "y = Poisson(w)"),
        question("w = Normal(0, 1)", "y = Bernoulli((1 + erf(x - w))/2)", GAUSSIAN_INPUT, at="w=0.3"),
        question("w = Uniform(-1, 2)", "y = Normal(w^2, 1)"),
        question("w = Normal(0, 1)", "y = sign(x - w)", UNIT_INPUT),
        question("w = Mixture([1/3, 2/3], [0, Uniform(-1, 1)])", "y = Normal(w, 1)"),
        question("a = Uniform(1, 2); b = Uniform(0, a)", "y = Normal(b, a)", at="a=3/2,b=1"),
        question("w = Uniform(0, 10)", "y = Normal(cos(w), 1)", at="w=1"),
        perceptron(1000),
    ],
)
def test_the_constant_against_the_integral_itself(asked, precise):
    result = derived(asked)
    predicted = value(result.d) * mpmath.log(10**80) + result.constant_value.value
    assert abs(bound(asked, "lower", 10**80, digits=8).value - predicted) < 1e-8 * max(1, predicted)


def test_the_logarithmic_borderline():
    """For a + Gamma(2, 1), Δ ≈ t² ln(1/|t|)/8, whose Laplace integral is √(16π/(m ln m))."""
    result = derived(question(UNIT, "y = w + Gamma(2, 1)"))
    assert (result.d, result.loglog, result.gamma) == (sp.S.Half, sp.S.Half, None)
    assert abs(result.constant_value.value + mpmath.log(16 * mpmath.pi) / 2) < 1e-14


@pytest.mark.slow
@pytest.mark.parametrize(
    ("asked", "d"),
    [
        (question(SQUARE, "y = Normal(a + b, 1)"), "1/2"),
        (question(SQUARE, "y = Normal(a*x + b*x, 1)", GAUSSIAN_INPUT, at="a=0,b=1/2"), "1/2"),
        (question(SQUARE, "y = Normal(a*b*x, 1)", GAUSSIAN_INPUT, at="a=1/2,b=1/2"), "1/2"),
        (question(SQUARE, "y = Normal(a, 1)"), "1/2"),
        (question(SQUARE, "y = Bernoulli(sigmoid(a*x + b))", "x = Bernoulli(1/2)"), "1"),
        (question(SQUARE, "y = sign(x - a - b)", GAUSSIAN_INPUT), "1"),
        (question(SQUARE, "y = v > a*u + b", "u = Normal(0, 1); v = Normal(0, 1)"), "2"),
        (
            question(
                "a = Uniform(0, 1); b = Uniform(2, 3); t = Uniform(0, 1)",
                "y = Normal(where(x < t, a, b), 1)",
                UNIT_INPUT,
            ),
            "2",
        ),
        (
            question(
                "a = Uniform(0, 1); p = Uniform(0, 1); q = Uniform(0, 1)",
                "y = Mixture([a, 1 - a], [Binomial(2, p), Binomial(2, q)])",
            ),
            "1",
        ),
        (question("w = Sphere(2)", "y = Normal(dot(w, x), 1)", "x = Normal(0, 1, size=2)"), "1/2"),
        (question(UNIT, "y = x > w", "x = Bernoulli(1/2)"), "0"),
        (question(UNIT, "y = Normal(0, 1)"), "0"),
        (perceptron(10**4), "9999"),
    ],
)
def test_d_by_counting_the_functions_of_w_that_the_law_depends_on(asked, d):
    result = derived(asked)
    assert (result.status, result.d) == ("proved", sp.Rational(d))


@pytest.mark.parametrize(
    ("asked", "true_d"),
    [
        (question(SYMMETRIC, "y = Normal(w*x, 1)", "x = Cauchy(0, 1)"), "1"),
        (question(SYMMETRIC, "y = Normal(w/x, 1)", UNIT_INPUT), "1"),
        (question(UNIT, "y = Normal(abs(x - w)^(1/4), 1)", UNIT_INPUT), "2/3"),
        (question(SQUARE, "y = Normal(a*b*x, 1)", GAUSSIAN_INPUT, at="a=0,b=0"), "1/2"),
        (question(SQUARE, "y = Normal(a*b^2*x, 1)", GAUSSIAN_INPUT, at="a=0,b=1/2"), "1/4"),
        (question("w = Uniform(-2, 2)", "y = Normal((w - 1)*w^2, 1)", at="w=1"), "1/4"),
        (question("w = Cauchy(0, 1)", "y = Normal(w/(1 + w^6), 1)", at="w=0"), "1/10"),
        (question("a = Beta(1/10, 1); b = Beta(1/10, 1)", "y = Normal(a - b, 1)", at="a=1/2,b=1/2"), "1/10"),
        (question(SQUARE, distance="a^2*b^4"), "1/4"),
        (question(SQUARE, distance="(a + b)^2 + b^4"), "3/4"),
        (question(SQUARE, distance="(a^2 - b^3)^2"), "5/12"),
    ],
)
def test_a_trap_is_declined_or_answered_rightly(asked, true_d):
    """Each true d is the exponent of the volume of {Δ ≤ ε}, worked by hand. Counting parameters gets them all wrong."""
    result = derived(asked)
    if result.status == "proved":
        assert result.d == sp.Rational(true_d)
    else:
        assert result.reason
        assert result.d is None or result.d >= sp.Rational(true_d)


@pytest.mark.parametrize(
    ("mean", "at"),
    [("where(w > 0, 1 + w, 0)", "w=0"), ("where(w > 0, 0.01 + w, 0)", "w=0"), ("sign(w - 1/2)", "w=1/2")],
)
def test_a_step_at_the_true_parameter_is_not_smoothed_over(mean, at):
    """At w* the mean is 0, and for every other w it keeps away from 0, so F grows like m and there is no d."""
    result = derived(question(UNIT, f"y = Normal({mean}, 1)", at=at))
    assert (result.status, result.d) == ("undecided", None)


def test_an_infinite_amount_of_information_is_not_given_a_d():
    result = derived(question(UNIT, "y = w*x", GAUSSIAN_INPUT))
    assert (result.status, result.d) == ("undecided", None)
    assert "infinite" in result.reason


@pytest.mark.slow
@settings(max_examples=12)
@given(
    name=st.sampled_from(["t", "lambda", "θ", "N"]),
    shape=st.sampled_from(["{}", "exp({})", "1 + {}^3", "1/{}"]),
    model=st.sampled_from(
        [("Exponential({})", "1/2"), ("Density(({0})*exp(-({0})*y), 0, oo)", "1/2"), ("2 - 3*Uniform(0, {})", "1")]
    ),
)
def test_d_survives_renaming_reparametrising_and_respelling(name, shape, model):
    result = derived(question(f"{name} = Uniform(1, 2)", "y = " + model[0].format(shape.format(name))))
    assert (result.status, result.d) == ("proved", sp.Rational(model[1]))


def test_the_averaged_leading_term_is_in_w_and_its_true_value():
    result = derived(question(UNIT, "y = Bernoulli(w)"))
    (w,) = formula("w", "w").free_symbols
    assert sp.simplify(result.leading - (w - starred(w)) ** 2 / (8 * starred(w) * (1 - starred(w)))) == 0
