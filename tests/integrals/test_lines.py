"""Ridges summed line by line, against single integrals worked out by hand and against cells."""

import mpmath
import pytest
import sympy as sp
from mpmath import mpf

from derive.distance.subject import subject_of
from derive.integrals.quantities import Quantities
from numeric.attempts import log_of, nats_for
from numeric.cells.partition import Partition
from numeric.effort import Budget, OverBudget, Unresolved
from numeric.lines.nest import Nest
from numeric.problem import Axis, Problem
from numeric.switches import projected
from tests.support import assert_holds, bound, question, three

pytestmark = pytest.mark.slow
a, b, c = sp.symbols("a b c", real=True)


@pytest.fixture(autouse=True)
def thirty_digits():
    with mpmath.workdps(30):
        yield


def lower(prior, output, at):
    return Quantities(subject_of(question(prior, output, at=at))).lower


def in_lines(problem, m, digits=20):
    return Nest(problem, sp.Integer(m), nats_for(digits), Budget(2e8)).free_energy()


def by_powers(m, power, density, cuts):
    """F, from exp(-mΔ) = Σ Poisson(k; m) (1 - Δ)^k. The mean of that `power` is known, given one variable."""
    chances = [mpmath.exp(-m) * mpf(m) ** k / mpmath.factorial(k) for k in range(int(m + 11 * m**0.5 + 15))]
    return -mpmath.log(mpmath.quad(lambda x: density(x) * mpmath.fdot(chances, power(x, len(chances))), cuts))


def narrow_gamma(x):
    return mpf(200) ** 200 * x**199 * mpmath.exp(-200 * x) / mpmath.factorial(199)


def two_gaussians(first, second):
    """For outputs Normal(slope × z, σ) of independent standard z, each given as b ↦ (slope/σ, true mean/σ)."""

    def power(x, count):
        pairs = first(x), second(x)
        return [
            mpmath.fprod(mpmath.exp(-k * t**2 / (8 + 2 * k * s**2)) / mpmath.sqrt(1 + k * s**2 / 4) for s, t in pairs)
            for k in range(count)
        ]

    return power


@pytest.mark.parametrize(
    ("prior", "place", "density", "cuts"),
    [
        ("Laplace(0, 1)", abs, lambda x: mpmath.exp(-x), [0, 0.05, 0.2, 1, 5, 20, 70]),
        ("Beta(1/2, 1/2)", lambda x: mpmath.sinpi(x / 2) ** 2, lambda _: 1, [0, 0.2, 0.5, 1]),
        ("Beta(1/3, 1)", lambda x: x**3, lambda _: 1, [0, 0.4, 0.7, 1]),
        ("Gamma(200, 1/200)", abs, narrow_gamma, [0.3, 0.8, 1, 1.3, 2.3]),
    ],
)
def test_two_outputs_of_unequal_sharpness(prior, place, density, cuts):
    """The priors have a kink, roots at their ends, and a formula that overflows doubles."""
    priors = f"a = Normal(0, 1); b = {prior}; c = Normal(0, 1)"
    problem = lower(priors, "y = Normal(a*b, 1/10); z = Normal(c*b, 1)", "a=1/2, b=7/8, c=1")
    power = two_gaussians(lambda x: (10 * place(x), mpf(35) / 8), lambda x: (place(x), mpf(7) / 8))
    assert_holds(in_lines(problem, 2).value, by_powers(2, power, density, cuts), 20)


def test_a_prior_that_follows_another_parameter():
    """With c = b + e, the second mean is b² + be."""
    priors = "a = Normal(0, 1); b = Uniform(1, 2); c = Normal(b, 1)"
    problem = lower(priors, "y = Normal(a*b, 1/10); z = Normal(c*b, 1)", "a=1/2, b=3/2, c=1")
    power = two_gaussians(lambda x: (10 * x, mpf(15) / 2), lambda x: (x, mpf(3) / 2 - x**2))
    assert_holds(in_lines(problem, 3).value, by_powers(3, power, lambda _: 1, [1, 2]), 20)


def of_a_sum(low, high, density, truths, sigma):
    """The mean a + b + c, which a model would have merged beforehand."""
    axes = (Axis(x, low - t, high - t, density(x + t)) for x, t in zip((a, b, c), map(sp.S, truths), strict=True))
    return Problem(1 - sp.exp(-((a + b + c) ** 2) / (8 * sigma**2)), tuple(axes), marks=(a, b, c, a + b + c))


def across_a_sum(density, kinks, centre, sigma, m):
    """F as one integral over the sum. The plateau is added by hand."""
    centre, sigma = mpf(centre.p) / centre.q, mpf(sigma.p) / sigma.q
    reach = sigma * (26 if m < 100 else 26 / mpmath.sqrt(m))
    cuts = sorted([*mpmath.linspace(-reach, reach, 27), *(k - centre for k in kinks if abs(k - centre) < reach)])

    def integrand(t):
        return density(centre + t) * (mpmath.exp(m * mpmath.expm1(-(t**2) / (8 * sigma**2))) - mpmath.exp(-m))

    return -mpmath.log(mpmath.exp(-m) + mpmath.quad(integrand, cuts))


def truncated_powers(t, terms):
    return sum(weight * (t - start) ** n / mpmath.factorial(n) for weight, start, n in terms if t > start)


def test_the_faint_layers_where_a_thin_valley_crosses_the_kinks_of_a_prior():
    """At an edge they are as faint as its width cubed. The sum has the density (3 + 3|t| + t²) exp(-|t|)/16."""
    truths = sp.Rational(1, 2), sp.Rational(-1, 4), sp.Rational(1, 8)
    problem = of_a_sum(-sp.oo, sp.oo, lambda x: sp.exp(-abs(x)) / 2, truths, sp.S.One)

    def density(t):
        return (3 + 3 * abs(t) + t**2) * mpmath.exp(-abs(t)) / 16

    truth = across_a_sum(density, [0], sum(truths), sp.S.One, 10**8)
    assert_holds(in_lines(problem, 10**8, 16).value, truth, 16)


@pytest.mark.parametrize("last", ["1/10", "7/25"])
def test_the_tail_of_a_valley_that_passes_outside_a_corner(last):
    """Irwin and Hall's density is the reference."""
    truths, sigma = (sp.Rational(1, 2), sp.Rational(1, 4), sp.Rational(last)), sp.Rational(1, 100)
    terms = [(1, 0, 2), (-3, 1, 2), (3, 2, 2)]
    truth = across_a_sum(lambda t: truncated_powers(t, terms), [1], sum(truths), sigma, 1)
    assert_holds(in_lines(of_a_sum(sp.S.Zero, sp.S.One, lambda _: sp.S.One, truths, sigma), 1).value, truth, 20)


def test_a_valley_that_leaves_where_the_prior_vanishes():
    """The density 2x has the Laplace transform 2(1 - exp(-s) - s exp(-s))/s², whose cube gives that of the sum."""
    truths, terms = [sp.Rational(1, 2)] * 3, [(8, 0, 5), (-24, 1, 5), (-24, 1, 4)]
    truth = across_a_sum(lambda t: truncated_powers(t, terms), [], sum(truths), sp.S.One, 10**6)
    assert_holds(in_lines(of_a_sum(sp.S.Zero, sp.S.One, lambda x: 2 * x, truths, sp.S.One), 10**6).value, truth, 20)


def test_a_curved_kink():
    """The squared radius of two standard normal variables is exponential with mean 2."""
    form = abs(a**2 + b**2 - 1) - 1 + c
    axes = tuple(Axis(x, -sp.oo, sp.oo, sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi)) for x in (a, b, c))
    power = two_gaussians(lambda r: (1, abs(r - 1) - 1), lambda _: (0, 0))
    truth = by_powers(2, power, lambda r: mpmath.exp(-r / 2) / 2, [0, 1, 4, 10, 30, 140])
    assert_holds(in_lines(Problem(1 - sp.exp(-(form**2) / 8), axes, marks=(a, b, c, form)), 2, 14).value, truth, 14)


@pytest.mark.parametrize(
    ("prior", "output", "at", "m"),
    [
        (three("Exponential(1)"), "y = Normal(a*b, exp(b + c))", "a=1, b=3/2, c=1", 1000),
        (three("Gamma(2, 1)"), "y = Normal(a*exp(b), 1); z = Bernoulli(sigmoid(b + c))", "a=1, b=3/2, c=1/4", 10**6),
        (three("Uniform(1, 2)"), "y = Laplace(a*exp(b), 1); z = Normal(b + c, 1)", "a=3/2, b=5/4, c=9/8", 10**6),
    ],
)
def test_cells_agree_on_the_value_and_the_slope(prior, output, at, m):
    problem = lower(prior, output, at)
    cells = Partition(problem, sp.Integer(m), log_of(sp.Integer(m)), nats_for(20), Budget(1e8)).free_energy()
    lines = in_lines(problem, m)
    assert cells.reaches(20)
    assert_holds(lines.value, cells.value.value, 20)
    assert_holds(lines.slope, cells.slope.value, 20)


def test_a_prior_whose_constant_is_lost_to_doubles_keeps_its_valley():
    """With 1/199! taken for 0, only the plateau would be left, and F would be m."""
    priors = "a = Normal(0, 1); b = Gamma(200, 1); c = Normal(0, 1)"
    asked = question(priors, "y = Normal(a*exp(b/200) + c, 1/100)", at="a=0, b=200, c=1/2")
    power = two_gaussians(lambda x: (100 * mpmath.hypot(mpmath.exp(x), 1), 50), lambda _: (0, 0))
    truth = by_powers(1, power, narrow_gamma, [0.3, 0.8, 1, 1.3, 2.3])
    assert_holds(in_lines(Quantities(subject_of(asked)).lower, 1, 12).value, truth, 12)
    assert_holds(bound(asked, "lower", 1), truth, 20)


def test_an_average_under_that_prior_is_not_lost_either():
    """In other units the same model has a constant that doubles hold. Twelve digits are not computed in them."""
    truth = bound(question("b = Gamma(200, 1/200)", "y = Normal(200*b, 1)"), "lower", 10, 12).value
    assert_holds(bound(question("b = Gamma(200, 1)", "y = Normal(b, 1)"), "lower", 10, 6), truth, 6)


def test_a_bound_reaches_twenty_digits_where_no_pair_merges():
    """Both means are linear in the normal a and c, so each power of 1 - Δ is a Gaussian integral with a determinant."""
    priors = "a = Normal(0, 1); b = Beta(2, 3); c = Normal(0, 1)"
    asked = question(priors, "y = Normal(a*cos(b) + c, 1/100); z = Normal(a + b, 1)", at="a=1/4, b=3/4, c=-3/4")

    def power(x, count):
        p, r, s = 100 * mpmath.cos(x), 75 - 25 * mpmath.cos(0.75), x - 1
        for q in (mpf(k) / 4 for k in range(count)):
            determinant = 1 + q * (p**2 + 10**4 + 1) + q**2 * 10**4
            square = r**2 + s**2 + q * ((r - s * p) ** 2 + 10**4 * s**2)
            yield mpmath.exp(-q * square / (2 * determinant)) / mpmath.sqrt(determinant)

    assert_holds(bound(asked, "lower", 10), by_powers(10, power, lambda x: 12 * x * (1 - x) ** 2, [0, 1]), 20)


def test_it_goes_on_from_where_its_work_ran_out():
    problem = of_a_sum(sp.S.Zero, sp.S.One, lambda _: sp.S.One, [sp.Rational(1, 3)] * 3, sp.Rational(1, 10))
    whole = Nest(problem, sp.S.One, nats_for(20), budget := Budget()).free_energy()
    nest = Nest(problem, sp.S.One, nats_for(20), short := Budget(0.9 * budget.spent))
    with pytest.raises(OverBudget):
        nest.free_energy()
    short.grant(0.8 * budget.spent)
    assert nest.free_energy() == whole


def test_a_valley_too_thin_for_doubles_is_declined():
    """On its plateau it weighs 1e-14, which would be lost without a sign."""
    problem = of_a_sum(sp.S.Zero, sp.S.One, lambda _: sp.S.One, [sp.Rational(1, 3)] * 3, sp.Rational(1, 10**15))
    with pytest.raises(Unresolved, match="too narrow"):
        in_lines(problem, 1)


def test_so_is_one_that_grows_too_thin_far_from_the_truth():
    """Beyond b = 36 no double lies in it, and that part still weighs 5e-18."""
    priors = "a = Normal(0, 1); b = Uniform(0, 50); c = Normal(0, 1)"
    with pytest.raises(Unresolved, match="too narrow"):
        in_lines(lower(priors, "y = Normal(a*exp(b) + c, 1)", "a=1/2, b=1, c=0"), 1)


def test_cuts_with_many_irrational_coefficients_still_meet():
    """Two parabolas meet where they are equal. SymPy's resultant over such coefficients can take hours."""
    constants = sp.sin(sp.Rational(1, 8)), sp.atan(sp.Rational(27, 8)), sp.sqrt(65)
    first, second = a**2 - constants[0] - b, a**2 - constants[1] * b - constants[2]
    meeting = (constants[2] - constants[0]) / (1 - constants[1])
    assert any(abs(f.subs(b, meeting).evalf(30)) < 1e-20 for f in projected((first, second), a, (-sp.oo, sp.oo)))
