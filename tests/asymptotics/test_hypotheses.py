import math
import re
from fractions import Fraction

import pytest

from derive.asymptotics.hypotheses import LOWER_TERMS, NAMES, hypotheses_of, sides
from derive.asymptotics.narration import EXCHANGE
from derive.distance.subject import subject_of
from derive.report.notebook import typeset
from derive.report.wording import consequence
from tests.support import GAUSSIAN_INPUT, POSITIVE, SQUARE, SYMMETRIC, UNIT, UNIT_INPUT, derived, perceptron, question


def found(asked):
    return hypotheses_of(subject_of(asked))


@pytest.mark.parametrize(
    ("asked", "count"),
    [
        (question(UNIT, "y = Bernoulli(w)"), 2),
        (question(UNIT, "y = Binomial(10, w); z = sign(x - w)", UNIT_INPUT), 22),
        (question("p = Dirichlet([1, 1, 1])", "y = Categorical(p)"), 3),
        (question(UNIT, "y = where(x < w, 3, 7) + 10*u", "x = Uniform(0, 1); u = Bernoulli(1/2)"), 4),
        (question(POSITIVE, "y = Poisson(w)"), None),
        (question(UNIT, "y = Mixture([w, 1 - w], [0, Poisson(1)])"), None),
        (question(UNIT, "y = Binomial(n, w)", "n = Poisson(2)"), None),
        (question(UNIT, "y = Mixture([w, 1 - w], [0, Normal(0, 1)])"), None),
    ],
)
def test_outputs_are_counted(asked, count):
    finite = found(asked)[0]
    assert finite.holds is (count is not None)
    assert count is None or finite.reason == f"K = {count}"


def test_a_count_that_may_include_impossible_values_is_only_a_bound():
    """Just 0 and 1 can occur."""
    finite = found(question(UNIT, "y = Mass(where(y < 1/2, w, where(y < 3/2, 1 - w, 0)), 0, 100)"))[0]
    assert (finite.holds, finite.reason) == (True, "K ≤ 101")


@pytest.mark.parametrize(
    ("asked", "least", "sharp"),
    [
        (question("w = Uniform(1/5, 7/10)", "y = Bernoulli(w)"), 2 / 7, True),
        (question(UNIT, "y = Flip(sign(x - w), 1/10)", UNIT_INPUT), 1 / 9, True),
        (perceptron(5, "y = Flip(sign(dot(w, x)), 1/4)"), 1 / 3, True),
        (question("w = Uniform(1/4, 3/4)", "y = Mixture([1 - w, w], [Normal(0, 1), Normal(1, 1)])"), 1 / 3, True),
        (question(SYMMETRIC, "y = Laplace(w, 1)"), math.exp(-2), True),
        (question(UNIT, "y = Density(exp(-sqrt(abs(y - w)))/4, -oo, oo)"), math.exp(-1), True),
        (question(SYMMETRIC, "y = Cauchy(w, 1)"), 3 - 2 * math.sqrt(2), False),
        (question(SYMMETRIC, "y = Logistic(w, 1)"), math.exp(-2), False),
        (question("w = Uniform(1/4, 3/4)", "y = Binomial(2, w); z = Bernoulli(w)"), 1 / 27, False),
    ],
)
def test_the_bound_on_the_ratio_is_no_more_than_its_least_value(asked, least, sharp):
    """Each least value is worked by hand, with w and w* at opposite ends of the prior."""
    ratio = found(asked)[1]
    b = Fraction(re.fullmatch(r"P_w/P_w\* ≥ (.*)", ratio.reason)[1])
    assert ratio.holds
    assert (0.99 * least if sharp else 0) < b <= least * (1 + 1e-12)


@pytest.mark.parametrize(
    "asked",
    [
        question(SYMMETRIC, "y = Normal(w, 1)"),
        question("w = Normal(0, 1)", "y = Cauchy(w, 1)"),
        question(POSITIVE, "y = Poisson(w)"),
        question("w = Beta(2, 2)", "y = Bernoulli(w)"),
        question(SYMMETRIC, "y = Bernoulli(sigmoid(w*x))", GAUSSIAN_INPUT),
        question(SYMMETRIC, "y = Bernoulli((1 + erf(w*x))/2)", GAUSSIAN_INPUT),
        question(POSITIVE, "y = Mixture([1/2, 1/2], [Normal(0, 1), Normal(w, 1)])"),
        question(POSITIVE, "y = Uniform(0, w)"),
        # In these three P vanishes only where w and y reach an end together.
        question(SYMMETRIC, "y = Density((1 + w*y)/2, -1, 1)"),
        question(UNIT, "y = Triangular(0, 1, w)"),
        question(UNIT, "y = Mixture([w, 1 - w], [Normal(0, 1), Normal(2, 1)])"),
        question(UNIT, "y = x > w", UNIT_INPUT),
    ],
)
def test_an_unbounded_ratio_is_refuted(asked):
    assert found(asked)[1].holds is False


@pytest.mark.parametrize(
    "asked",
    [
        question("w = Density(where(abs(w - 1/2) < 1/4, 2, 0), 0, 1)", "y = Bernoulli(w)"),
        question(UNIT, "y = Bernoulli(w + (1 - 2*w)/10^30)"),
        question(SYMMETRIC, "y = Cauchy(w*10^20, 1)"),
    ],
)
def test_a_ratio_that_only_looks_unbounded_is_not_refuted(asked):
    """In each, P is continuous and positive on the closed support of the prior, and has the same tails throughout."""
    assert found(asked)[1].holds is not False


@pytest.mark.parametrize(
    ("asked", "holds"),
    [
        (question("w = Cauchy(0, 1)", "y = Bernoulli(sigmoid(w*x))", "x = Cauchy(0, 1)"), True),
        (question("w = Normal(0, 1)", "y = Normal(w, 1)"), True),
        (question("w = LogNormal(0, 1)", "y = Exponential(w)"), True),
        (question("w = Gamma(2, 1)", "y = Poisson(w)"), True),
        (question(SQUARE, "y = Normal(a*tanh(b*x), 1)", GAUSSIAN_INPUT), True),
        (question("w = Poisson(2)", "y = Normal(w, 1)"), True),
        (question(SYMMETRIC, distance="abs(w - w_star)"), True),
        # The mean has no logarithmic moment, so I_m is infinite.
        (question(UNIT, "y = Normal(exp(1/w), 1)"), None),
        # The classic class of infinite VC dimension.
        (question(UNIT, "y = sin(x/w) > 0", UNIT_INPUT), None),
    ],
)
def test_the_exchange(asked, holds):
    assert found(asked)[2].holds is holds


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (question(UNIT, "y = Bernoulli(w)"), ("lower", "upper")),
        (question(SYMMETRIC, "y = Laplace(w, 1)"), ("lower", "upper")),
        (perceptron(3), ("lower", "upper")),
        (question("w = Categorical([1/4, 3/4])", "y = Normal(w, 1)"), ("lower", "upper")),
        (question("w = Normal(0, 1)", "y = Normal(w, 1)"), ("lower",)),
        (question(POSITIVE, "y = Uniform(0, w)"), ("lower",)),
        (question(UNIT, "y = Bernoulli(w)", at="w=1/2"), ()),
        (question(SYMMETRIC, distance="abs(w - w_star)"), ()),
        (question(UNIT, "y = w*x", GAUSSIAN_INPUT), ()),
    ],
)
def test_sides(asked, expected):
    """The paper's (7) needs finitely many outputs or a bounded ratio, and its (9) an average over the prior."""
    assert derived(asked).sides == expected


@pytest.mark.parametrize(
    ("asked", "names", "words"),
    [
        (question(UNIT, "y = Bernoulli(w)"), NAMES, "I_m ≈ d ln m is proved from both sides"),
        (question(UNIT, "y = Normal(w, 1)"), NAMES, "from below only"),
        (question("w = Bernoulli(1/2)", "y = Normal(w, 1)"), NAMES, "I_m/ln m → 0 is proved from both sides"),
        (question(UNIT, "y = Bernoulli(w)", at="w=1/2"), NAMES[:2], "At one w*"),
        (question(UNIT, distance="abs(w - w_star)"), NAMES[2:], "A potential has no I_m"),
    ],
)
def test_only_the_conditions_that_apply_are_listed(asked, names, words):
    result = derived(asked)
    assert tuple(hypothesis.name for hypothesis in result.hypotheses) == names
    assert words in consequence(result)


def test_a_bound_on_d_says_nothing_from_below():
    assert sides("bound", found(question(UNIT, "y = Bernoulli(w)"))) == ("upper",)
    assert sides("bound", found(question(UNIT, "y = Normal(w, 1)"))) == ()


def test_the_exchange_is_assumed_only_where_it_is_not_shown():
    shown, open_ = (
        {a for step in derived(question(UNIT, f"y = Normal({mean}, 1)")).steps for a in step.assuming}
        for mean in ("w", "exp(1/w)")
    )
    assert (EXCHANGE in shown, LOWER_TERMS in shown, EXCHANGE in open_) == (False, True, True)


def test_a_model_too_large_to_take_apart_is_still_answered():
    result = derived(question("w = Uniform(0, 1, size=100)", "y = Cauchy(prod(w[i] for i in range(100)), 1)"))
    assert len(result.hypotheses) == 3
    assert all(hypothesis.reason for hypothesis in result.hypotheses)


def test_a_notebook_shows_them():
    text = typeset(derived(question(UNIT, "y = Bernoulli(w)")))
    assert "*yes* — finitely many outputs" in text
    assert "from both sides" in text
