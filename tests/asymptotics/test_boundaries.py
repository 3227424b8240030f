"""Half-spaces, other rules on one field, and boxes, in many dimensions."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

from derive.asymptotics.dimension import dimension
from derive.asymptotics.vectors.routes import whole
from derive.distance.subject import subject_of
from derive.errors import Undecided
from derive.language.vectors import component, spelled_out, starred, symbol
from tests.support import derived, question

SPHERE, GAUSSIAN, X = "w = Sphere(N)", "w = Normal(0, 1, size=N)", "x = Normal(0, 1, size=N)"
CUBE, NEAR = "x = Uniform(-1, 1, size=N)", "b = Uniform(-1/2, 1/2)"
SPARSE = "w = Mixture([1/2, 1/2], [0, Normal(0, 1)], size=N)"
CORNER = "prod(where(x[k] < t[k], 1, 0) for k in range(N))"


def model(rule, prior=SPHERE, inputs=X, at="", n=20):
    return question(prior, f"y = {rule}".replace("η", "dot(w, x)"), inputs, at, f"N = {n}")


# Each d is the dimension of the family of boundaries, by hand for N = 20, and ½ for each smooth parameter.
COUNTS = {
    "a Gaussian prior": (19, "sign(η)", GAUSSIAN),
    "a bias": (20, "sign(η + b)", f"{GAUSSIAN}; b = Normal(0, 1)"),
    "a fixed threshold": (20, "η > 1", GAUSSIAN),
    "a fixed threshold on a sphere": (19, "η > 1"),
    "an unknown rate of noise": ("39/2", "Flip(sign(η), e)", f"{SPHERE}; e = Uniform(0, 1/2)"),
    "an amplitude that is 0 half of the time": (
        "39/4",
        "Normal(max(a, 0)*sign(η), 1)",
        f"{SPHERE}; a = Uniform(-1, 1)",
    ),
    "sparse weights, of which 0, 1, 2 or 3 count": ("5/8", "sign(η)", SPARSE, X, "", 3),
    "sparse weights and a bias": (10, "sign(η + b)", f"{SPARSE}; b = Normal(0, 1)"),
    "one sparse truth": (2, "sign(η)", SPARSE, X, "w = [1, 0, 0, 2, 0, 0, -1, 0]", 8),
    "Ising weights": (0, "sign(η)", "w = 2*Bernoulli(1/2, size=N) - 1"),
    "binary inputs": (0, "sign(η)", SPHERE, "x = 2*Bernoulli(1/2, size=N) - 1"),
    "anisotropic inputs": (19, "sign(η)", SPHERE, "x = Normal(1, [k + 1 for k in range(N)])"),
    "a bias inside a cube": (20, "η > b", f"{SPHERE}; {NEAR}", CUBE),
    "a bias inside a sphere": (20, "η > b", f"{SPHERE}; {NEAR}", "x = Sphere(N)"),
    "one truth that cuts a cube": (20, "η > b", f"{GAUSSIAN}; b = Normal(0, 1)", CUBE, "w = 1, b = 19"),
    "a slab": (19, "abs(η) < 1"),
    "a slab of free width": (20, "abs(η) < 1", GAUSSIAN),
    "the reversed wedge": (19, "sign(η*(η - 1)*(η + 1))"),
    "an input beside the field": (19, "sign(η + z)", SPHERE, f"{X}; z = Normal(0, 1)"),
    "a fully connected committee": (57, "sign(sum(sign(W @ x)))", "W = Sphere(N, size=3)"),
    "ten labels": (190, "sign(W @ x)", "W = Sphere(N, size=10)"),
    "a normalised field": (99, "sign(η/sqrt(dot(w, w)))", GAUSSIAN, X, "", 100),
    "a slab at one truth": (3, "abs(η) < 1", SPHERE, X, "w = [1, 0, 0, 0]", 4),
    "the outside of a corner": (20, "max(x - t) > 0", "t = Uniform(0, 1, size=N)", CUBE),
    "a cube on Gaussian inputs": (20, "max(abs(x - w)) < 1", GAUSSIAN),
    "a corner": (20, CORNER, "t = Uniform(0, 1, size=N)", CUBE),
    "a corner by its maximum": (20, "Flip(max(x - t) < 0, 1/10)", "t = Uniform(0, 1, size=N)", CUBE),
    "a box": (
        40,
        "2*prod(where(a[k] < x[k] and x[k] < b[k], 1, 0) for k in range(N)) - 1",
        "a = Uniform(-1, 0, size=N); b = Uniform(0, 1, size=N)",
        CUBE,
    ),
    "sides that lie beyond the inputs half of the time": (10, CORNER, "t = Uniform(0, 2, size=N)", CUBE),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", COUNTS)
def test_d_is_the_count_by_hand(name):
    d, *parts = COUNTS[name]
    result = derived(model(*parts))
    assert (result.status, result.d) == ("proved", sp.Rational(d))


MISSES = {
    "a bias that may pass the cube": ("η > b", f"{SPHERE}; b = Normal(0, 1)", CUBE),
    "one truth that misses the cube": ("η > b", f"{GAUSSIAN}; b = Normal(0, 1)", CUBE, "w = 1, b = 21"),
    "a side that may be empty": (CORNER, "t = Uniform(-2, 1, size=N)", CUBE),
}


@pytest.mark.parametrize("name", MISSES)
def test_a_boundary_that_may_miss_the_inputs_is_declined(name):
    with pytest.raises(Undecided):
        list(whole(subject_of(model(*MISSES[name])), False, dimension))


def test_the_constant_of_a_biased_perceptron_matches_quadrature():
    """For N = 3 at b* = 1/2. In units of 1/m, Δ → φ(b*) ⟨|θz + δb|⟩, and θ has the density θ/2."""
    height = stats.norm.pdf(0.5)

    def along_ray(turn):
        """With θ = ρ cos(turn) and δb = ρ sin(turn), by ∫ρ² exp(−cρ) dρ = 2/c³."""
        rate = height * math.cos(turn) * stats.foldnorm.mean(math.tan(turn))
        return height * math.cos(turn) / rate**3

    mass = 2 * integrate.quad(along_ray, 0, math.pi / 2)[0]
    result = derived(model("sign(η + b)", f"{SPHERE}; b = Normal(0, 1)", at="w = [1, 0, 0], b = 1/2", n=3))
    assert (result.d, float(result.constant_value.value)) == (3, pytest.approx(-math.log(mass), abs=1e-6))


def test_a_gaussian_prior_with_a_bias_has_the_constant_of_its_hyperplanes():
    """The distance b/|w| has Student's law, so the constant differs from the sphere's by the two log densities."""
    at, n = "w = [2, 0, 0, 0], b = 1", 4
    free = derived(model("sign(η + b)", f"{GAUSSIAN}; b = Normal(0, 1)", at=at, n=n))
    fixed = derived(model("sign(η + b)", f"{SPHERE}; b = Uniform(0, 1)", at="w = [1, 0, 0, 0], b = 1/2", n=n))
    density = integrate.quad(lambda r: stats.chi.pdf(r, n) * r * stats.norm.pdf(r / 2), 0, 20)[0]
    assert float(free.constant_value.value - fixed.constant_value.value) == pytest.approx(-math.log(density))


def test_an_ising_perceptron_has_one_bit_for_each_weight():
    """Weights that differ in one place of four have the overlap ½, and so the angle π/3."""
    prior = "w = 2*Bernoulli(1/2, size=N) - 1"
    assert float(derived(model("sign(η)", prior)).constant) == pytest.approx(20 * math.log(2))
    delta = spelled_out(derived(model("sign(η)", prior, at="w = 1", n=4)).delta)
    point = {component(symbol("w"), (i,)): sp.S(value) for i, value in enumerate((1, 1, 1, -1))}
    assert float(delta.xreplace(point)) == pytest.approx(1 / 3)


def test_a_box_matches_its_volumes():
    """Two corners differ on Πt + Πt* − 2 Π min(t, t*), and each side gives 2/(m × the others' volume)."""
    true, other = [0.5, 0.25, 0.75, 0.5], np.array([0.4, 0.5, 0.7, 0.9])
    asked = model(CORNER, "t = Uniform(0, 1, size=N)", "x = Uniform(0, 1, size=N)", f"t = {true}", 4)
    result = derived(asked)

    def exact(t):
        return np.prod(t) + np.prod(true) - 2 * np.minimum(t, true).prod()

    def value(formula, t):
        return float(formula.xreplace({component(symbol("t"), (k,)): sp.Float(x) for k, x in enumerate(t)}))

    near = true + (other - true) / 1e5
    assert value(result.delta, other) == pytest.approx(exact(other))
    assert value(result.leading, near) == pytest.approx(exact(near), rel=1e-4)
    assert float(result.constant) == pytest.approx(-sum(math.log(2 * t / np.prod(true)) for t in true))


def test_the_mean_constant_of_a_box_averages_the_logarithms_of_its_sides():
    """⟨ln t⟩ = −1 for a uniform t."""
    result = derived(model(CORNER, "t = Uniform(0, 1, size=N)", "x = Uniform(0, 1, size=N)", n=10), symbolic=("N",))
    assert (result.d, float(result.constant)) == (10, pytest.approx(10 * (-9 - math.log(2))))
    assert result.d_symbolic == symbol("N")


def test_the_leading_term_of_a_biased_perceptron_matches_simulation():
    random, step = np.random.default_rng(2), 0.01
    teacher = np.array([1.0, 2.0, -1.0, 0.5])
    student, x = teacher + step * np.array([3, -2, 5, 1]), random.normal(size=(1_000_000, 4))
    differ = (x @ student + 1 + 3 * step > 0) != (x @ teacher + 1 > 0)
    names = ((symbol("w"), student), (starred(symbol("w")), teacher))
    point = {component(w, (i,)): sp.Float(value) for w, values in names for i, value in enumerate(values)}
    point |= {symbol("b"): sp.Float(1 + 3 * step), starred(symbol("b")): sp.S.One}
    leading = derived(model("sign(η + b)", f"{GAUSSIAN}; b = Normal(0, 1)", n=4)).leading
    assert float(spelled_out(leading).xreplace(point)) == pytest.approx(differ.mean(), abs=4 * stats.sem(differ))
