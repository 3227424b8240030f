"""Laws with huge arguments, vast priors and signs that cannot be proved, against textbook formulas in mpmath."""

import mpmath
import pytest
from mpmath import mpf

from derive.distance.divergences import hellinger, relative_entropy
from derive.distance.subject import subject_of
from tests.support import assert_holds, bound, question, value

SHAPE = "2 + w/sqrt(1 + w^2)"


def closed_forms(prior, output, at):
    subject = subject_of(question(prior, output, at=at))
    found = [distance(subject.scalars, subject.point).closed for distance in (hellinger, relative_entropy)]
    assert None not in found
    return found


def beta(a, b):
    return lambda w: (a - 1) * mpmath.log(w) + (b - 1) * mpmath.log(1 - w) - mpmath.log(mpmath.beta(a, b))


def gamma(k):
    return lambda w: (k - 1) * mpmath.log(w) - w - mpmath.loggamma(k)


def student(df):
    return lambda w: -(df + 1) / 2 * mpmath.log1p(w * w / df) - mpmath.log(mpmath.beta(0.5, df / 2) * mpmath.sqrt(df))


@pytest.mark.parametrize(
    ("prior", "log_density", "star", "noise"),
    [
        ("Beta(200000, 600000)", beta(200000, 600000), "1/4", "1/2048"),
        ("Gamma(1000000, 1)", gamma(10**6), "1000000", "1024"),
        ("StudentT(1000000)", student(10**6), "1", "1"),
    ],
)
def test_a_prior_with_a_huge_shape(prior, log_density, star, noise):
    """With Q = P and m = 4, (6) is -ln ⟨exp(-2 z²)⟩, where z is w - w* in units of the noise."""
    number = bound(question(f"w = {prior}", f"y = Normal(w, {noise})", at=f"w={star}"), "upper", 4, 12)
    with mpmath.workdps(30):
        centre, unit = mpf(star), mpf(noise)
        mass = mpmath.quad(lambda z: mpmath.exp(log_density(centre + unit * z) - 2 * z * z), range(-6, 7, 2))
        assert_holds(number, -mpmath.log(unit * mass), 12)


def test_a_dirichlet_prior_with_huge_weights():
    """The first of two components follows a beta law."""
    asked = question("w = Dirichlet([200000, 600000])", "y = Normal(w[0], 1/2048)", at="w=[1/4, 3/4]")
    with mpmath.workdps(30):
        mass = mpmath.quad(lambda z: mpmath.exp(beta(200000, 600000)(0.25 + z / 2048) - 2 * z * z), range(-6, 7, 2))
        assert_holds(bound(asked, "upper", 4, 12), -mpmath.log(mass / 2048), 12)


def test_a_large_count_is_in_the_support_of_its_prior():
    assert subject_of(question("w = Poisson(1000000)", "y = Normal(w, 1)", at="w=1000000")).truth == {"w": 10**6}


@pytest.mark.parametrize("output", ["y = Normal(w, 1)", "y = LogNormal(w, 1)"])
def test_a_vast_prior_keeps_the_closed_forms(output):
    delta, entropy = closed_forms("w = Uniform(-1e30, 1e30)", output, "w=1")
    with mpmath.workdps(30):
        assert abs(value(delta, w=3) + mpmath.expm1(-0.5)) < 1e-25
        assert abs(value(entropy, w=3) - 2) < 1e-25


def test_a_shape_that_is_not_proved_positive():
    """The shape is 2.6 at w* = 3/4, and 1.2 at w = -4/3."""
    delta, entropy = closed_forms("w = Normal(0, 1)", f"y = Gamma({SHAPE}, 1)", "w=3/4")
    with mpmath.workdps(30):
        p, q, log = mpf("2.6"), mpf("1.2"), mpmath.loggamma
        assert abs(value(delta, w="-4/3") + mpmath.expm1(log((p + q) / 2) - (log(p) + log(q)) / 2)) < 1e-25
        assert abs(value(entropy, w="-4/3") - (p - q) * mpmath.digamma(p) - log(q) + log(p)) < 1e-25


def test_a_width_that_is_not_proved_positive():
    delta, entropy = closed_forms("w = Normal(0, 1)", f"y = Normal(0, {SHAPE})", "w=3/4")
    with mpmath.workdps(30):
        ratio = mpf(13) / 6
        assert abs(value(delta, w="-4/3") - 1 + mpmath.sqrt(2 / (ratio + 1 / ratio))) < 1e-25
        assert abs(value(entropy, w="-4/3") + mpmath.log(ratio) - (ratio**2 - 1) / 2) < 1e-25
