"""`verify` at singular points. Each (d, multiplicity) is published, or worked by hand from the generators beside it."""

import pytest
import sympy as sp

from derive.api import jobs
from derive.distance.subject import Question, subject_of
from derive.integrals.sampled.crossings.growth import crossings_of
from derive.integrals.sampled.free_energies import Effort
from derive.model.files import read
from derive.model.source import assignments
from derive.results import Dimension
from numeric.effort import OutOfReach
from numeric.evaluate import evaluate
from tests.support import GAUSSIAN_INPUT, SQUARE, UNIT_INPUT, derived, question

slow = pytest.mark.slow
CUBE = SQUARE + "; c = Uniform(-1, 1)"
LINE = "x = Uniform(-1, 1)"
UMBRELLA = question(CUBE, distance="(a^2 - b^2*c)^2")
UNITS = "sum(a[i]*tanh(b[i]*x) for i in range(H))"


def listed(name, at):
    return Question(read(name), tuple(assignments(at, "at").items()))


def network(h, output=f"Normal({UNITS}, 1)", law="Uniform(-1, 1, size=H)", inputs=LINE, at="a=0,b=0"):
    return question(f"a = {law}; b = {law}", f"y = {output}", inputs, at, f"H = {h}")


def mixture(family, weight, law, star):
    output = f"y = Mixture([1 - a, a], [{family.format('b')}, {family.format('c')}])"
    return question(f"a = {weight}; b = {law}; c = {law}", output, at=f"a=1/2,b={star},c={star}")


def latent_classes():
    prior = "t = Uniform(0, 1); " + "; ".join(f"{name} = Uniform(0, 1)" for name in "abcd")
    table = (
        f"t*{a}*{b} + (1 - t)*{c}*{d}"
        for a, c in (("a", "c"), ("(1 - a)", "(1 - c)"))
        for b, d in (("b", "d"), ("(1 - b)", "(1 - d)"))
    )
    return question(prior, f"y = Categorical([{', '.join(table)}])", at="t=1/2,a=1/2,b=1/2,c=1/2,d=1/2")


def verdict(asked, d, multiplicity):
    claim = Dimension("proved", d=sp.Rational(d), loglog=sp.S(1 - multiplicity))
    *_, result = jobs.verdict(asked, claim.d, "", "arb", claim)
    return result


def assert_confirmed(asked, d, multiplicity):
    result = verdict(asked, d, multiplicity)
    sides = ("lower",) if asked.source.table("distance") else ("lower", "upper")
    assert (result.verdict, result.sides, [check.holds for check in result.checks[:2]]) == (
        "confirmed",
        sides,
        [True, True],
    )
    assert result.measured.error < 1e-3 and any("1e1000" in note for note in result.notes)


SQUARES = "A = Uniform(-2, 2, size=(2, 2)); B = Uniform(-2, 2, size=(2, 2))"


@slow
@pytest.mark.parametrize(
    ("asked", "d"),
    [
        (listed("tanh-pair", "a=0,b=0"), "2/3"),
        (network(3), "5/6"),
        (listed("linear-network", "a=0,b=0"), "1/2"),
        (question(SQUARES, "y = Normal(B @ A @ x, 1)", "x = Normal(0, 1, size=2)", "A=0,B=0"), "3/2"),
    ],
    ids=["tanh 2", "tanh 3", "rank 2-1-1", "rank 2-2-2"],
)
def test_the_values_of_aoyagi_and_watanabe(asked, d):
    assert_confirmed(asked, d, 1)


@slow
@pytest.mark.parametrize(
    ("asked", "d", "multiplicity"),
    [
        # The mean, and a(1 - a)(b - c)².
        (listed("free-mixture", "a=1/2,b=0,c=0"), "3/4", 1),
        (mixture("Binomial(3, {})", "Beta(2, 2)", "Uniform(0, 1)", "1/2"), "3/4", 1),
        (mixture("Exponential({})", "Uniform(0, 1)", "Uniform(2, 3)", "5/2"), "3/4", 1),
        # The pole of the prior makes a → 0 tie with b → c.
        (mixture("Normal({}, 1)", "Beta(1/2, 1/2)", "Normal(0, 3)", "0"), "3/4", 2),
        # Both margins, and t(1 - t)(a - c)(b - d).
        (latent_classes(), "3/2", 3),
        # The same generators as with Gaussian noise.
        (network(2, f"Bernoulli(sigmoid({UNITS}))", "Normal(0, 1, size=H)", GAUSSIAN_INPUT), "2/3", 1),
        # a₀ + a₁, and a₁(b₀ - b₁).
        (network(2, "Normal(a[0]*exp(-b[0]*x) + a[1]*exp(-b[1]*x), 1)", inputs=UNIT_INPUT), "1", 2),
        # The w_i w_j, whose squares add up to about |w|⁴.
        (
            question("w = Normal(0, 1, size=3)", "y = Normal(dot(w, x)^2, 1)", "x = Normal(0, 1, size=3)", "w=0"),
            "3/4",
            1,
        ),
        # Chances that are 0 count with their first power: b(a + c).
        (
            question(
                "a = Uniform(0, 1); b = Uniform(0, 1); c = Uniform(0, 1)",
                "y = Categorical([a*b/2, b*c/2, 1 - a*b/2 - b*c/2])",
                at="a=0,b=0,c=0",
            ),
            "1",
            1,
        ),
    ],
    ids=["gaussians", "binomials", "exponentials", "jeffreys", "classes", "logistic", "decays", "phases", "impossible"],
)
def test_models_worked_by_hand(asked, d, multiplicity):
    assert_confirmed(asked, d, multiplicity)


def test_the_umbrella_has_a_double_pole():
    """Near the sheets a = ±b√c the integral over a is about 1/(|b|√(cm)), and db/|b| gives a logarithm."""
    assert_confirmed(UMBRELLA, "1/2", 2)
    proved = derived(UMBRELLA)
    assert (proved.d, proved.loglog) == (sp.S.Half, -1)


@pytest.mark.parametrize("d", ["497/1000", "503/1000", "1/3"])
def test_a_wrong_d_is_contradicted_by_the_same_measurement(d):
    result = verdict(UMBRELLA, d, 2)
    assert (result.verdict, result.measured) == ("contradicted", verdict(UMBRELLA, "1/2", 2).measured)


@pytest.mark.parametrize("multiplicity", [1, 3])
def test_a_wrong_multiplicity_fails_its_check(multiplicity):
    result = verdict(UMBRELLA, "1/2", multiplicity)
    assert (result.verdict, result.checks[1].holds) == ("inconclusive", False)
    assert result.checks[1].measured == verdict(UMBRELLA, "1/2", 2).checks[1].measured


@slow
@pytest.mark.parametrize(
    ("prior", "delta", "d", "log_log"),
    [
        # b = 0 is 50 standard deviations out, and still decides.
        ("a = Uniform(-1, 1); b = Normal(5, 1/10); c = Laplace(0, 1)", "(a*b^2)^2 + c^2", 3 / 4, 0),
        # By the sum rule the zero in the corner has 5/4, and the one at the centre 3/2.
        (CUBE, "(a^2 + b^2 + c^2)*((a - 9/10)^2 + (b - 9/10)^2 + (c - 9/10)^4)", 5 / 4, 0),
        # The next power of m is only 1/220 away.
        (CUBE, "a^20*b^22*c^2", 1 / 22, 0),
        (CUBE, "(2 + cos(a))*(1 - exp(-a^2*b^2)) + tanh(c)^4", 3 / 4, -1),
        (CUBE, "(1 - cos(a))*sin(b)^2 + log(1 + c^4)", 3 / 4, -1),
    ],
)
def test_the_most_singular_place_is_found(prior, delta, d, log_log):
    found = crossings_of(subject_of(question(prior, distance=delta))).lower(Effort())
    assert abs(found.limit.value - d) < found.limit.error < 1e-3
    assert abs(found.log_log.value - log_log) < found.log_log.error < 0.5


@pytest.mark.parametrize(
    ("asked", "why"),
    [
        (question("a = Cauchy(0, 1); b = Uniform(-1, 1)", distance="a^2*b^2/(1 + a^6)"), "tail"),
        (
            question("a = Mixture([1/2, 1/2], [0, Uniform(-1, 1)]); b = Uniform(-1, 1)", distance="a^2*b^2"),
            "one density",
        ),
        (question("a = Beta(40, 40); b = Uniform(-1, 1)", distance="(a - 1/100)^4*b^2"), "too thin"),
        (question(CUBE, "y = Normal(a*tanh(b*x + c), 1)", LINE, "a=0,b=0,c=0"), "no polynomials"),
        (question(SQUARE, "y = Uniform(a*b, 2)", at="a=0,b=0"), "support"),
        # Mass where w* has none makes Δ like ab, while the moments give only a²b².
        pytest.param(
            question(
                "a = Uniform(0, 1); b = Uniform(0, 1)",
                "y = Mixture([1 - a*b, a*b], [Uniform(0, 1), Uniform(1, 2)])",
                at="a=0,b=0",
            ),
            "constant factors",
            marks=slow,
        ),
    ],
)
def test_what_the_polynomials_do_not_describe_is_declined(asked, why):
    with pytest.raises(OutOfReach, match=why):
        crossings_of(subject_of(asked)).lower(Effort())


@slow
def test_where_the_valleys_cannot_be_followed_the_sampler_takes_over():
    """Four squares have d = 2. The polynomials would need a coefficient π."""
    asked = question(
        "w = Uniform(-1, 1, size=4)",
        distance="(w[0] - pi*w[1]*w[2]*w[3]/4)^2 + (w[1] + w[0]^2)^2 + (w[2] - w[1])^2 + (w[3] + w[2]*w[0])^2",
    )
    result = verdict(asked, "2", 1)
    assert result.verdict == "confirmed" and any("were not followed" in note for note in result.notes)


@slow
@pytest.mark.parametrize(("factor", "holds"), [(1, True), (2, False)])
def test_the_constant_is_still_checked(factor, holds):
    """By Laplace's method at the only zero, where the linear parts have a Gram determinant of 2."""
    delta = "(a + b*c)^2 + (b + c)^2 + (c + d*a)^2 + (d + a)^2 + a^2"
    asked = question(CUBE + "; d = Uniform(-1, 1)", distance=delta)
    constant = evaluate(-sp.log(factor * sp.pi**2 / (16 * sp.sqrt(2))), 20)
    claim = Dimension("proved", d=sp.S(2), loglog=sp.S.Zero, constant_value=constant)
    *_, result = jobs.verdict(asked, claim.d, "", "arb", claim)
    assert result.checks[2].holds is holds and any("1e1000" in note for note in result.notes)
