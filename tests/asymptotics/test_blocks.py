"""Independent blocks of outputs, and the categorical law with a Dirichlet prior."""

import math

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from derive.language.vectors import symbol
from tests.support import derived, question

pytestmark = pytest.mark.slow

# A block's prior, its law and its d, which is the textbook value: ½ if it is regular, and 1 for a moving jump.
BLOCKS = [
    ("Normal(0, 1{})", "Normal(W, 1)", sp.S.Half),
    ("Beta(2, 3{})", "Bernoulli(W)", sp.S.Half),
    ("Gamma(2, 1{})", "Poisson(W)", sp.S.Half),
    ("Uniform(1, 2{})", "Uniform(0, W)", sp.S.One),
    ("Uniform(0, 1{})", "W + Exponential(1)", sp.S.One),
    ("Uniform(-1, 1{})", "Normal(max(W, 0), 1)", sp.Rational(1, 4)),
    ("Mixture([2/3, 1/3], [0, Normal(0, 1)]{})", "Normal(W, 1)", sp.Rational(1, 6)),
    ("Bernoulli(1/2{})", "Normal(W, 1)", sp.S.Zero),
]


def joined(blocks, size=""):
    priors = (f"w{k} = {prior.format(size)}" for k, (prior, _, _) in enumerate(blocks))
    return question(";".join(priors), ";".join(f"y{k} = {b[1].replace('W', f'w{k}')}" for k, b in enumerate(blocks)))


@settings(max_examples=8)
@given(st.lists(st.sampled_from(BLOCKS), min_size=2, max_size=3))
def test_d_adds_over_different_blocks(blocks):
    result = derived(joined(blocks))
    assert (result.status, result.d) == ("proved", sum(d for *_, d in blocks))


@settings(max_examples=8)
@given(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=2), st.integers(2, 500))
def test_d_and_the_constant_add_over_copies(blocks, copies):
    """The integral over many blocks is the product of those over one, as m → ∞."""
    result = derived(joined(blocks, f", size={copies}"))
    assert (result.status, result.d) == ("proved", copies * sum(d for *_, d in blocks))
    one = sum(derived(joined([block])).constant_value.value for block in blocks)
    assert float(result.constant_value.value) == pytest.approx(copies * float(one))


def test_a_shared_scale_counts_once():
    asked = question("m = Normal(0, 1, size=N); s = Gamma(2, 1)", "y = Normal(m, s)", constants="N = 100")
    result = derived(asked, symbolic=("N",))
    assert (result.d, sp.expand(result.d_symbolic)) == (sp.Rational(101, 2), (symbol("N") + 1) / 2)


@pytest.mark.parametrize(("law", "each"), [("Normal(w, 1)", sp.S.Half), ("w + Exponential(1)", 1)])
def test_blocks_that_share_out_a_sphere_lose_one_direction(law, each):
    result = derived(question("w = Sphere(N)", f"y = {law}", constants="N = 100"), symbolic=("N",))
    assert (result.d, sp.expand(result.d_symbolic)) == (99 * each, (symbol("N") - 1) * each)


@pytest.mark.parametrize(("at", "off_atoms"), [("", 2), ("m = [0, 0, 0, 1, 2, 0, 1, 0], s = 3/2", 3)])
def test_sparse_means_with_a_shared_scale_count_those_that_are_not_zero(at, off_atoms):
    prior = "m = Mixture([3/4, 1/4], [0, Normal(0, 1)], size=8); s = Uniform(1, 2)"
    assert derived(question(prior, "y = Normal(m, s)", at=at)).d == sp.Rational(off_atoms + 1, 2)


def test_a_matrix_of_weights_has_the_constant_of_its_entries():
    """J is the identity, so each entry adds its prior's entropy less ½ ln 8π."""
    result = derived(question("W = Normal(0, 1, size=(10, 20))", "y = Normal(W @ x, 1)", "x = Normal(0, 1, size=20)"))
    each = stats.norm.entropy() - math.log(8 * math.pi) / 2
    assert (result.d, float(result.constant)) == (100, pytest.approx(200 * each))


def test_repeated_outputs_scale_the_fisher_information():
    result = derived(question("m = Uniform(0, 1)", "y = Normal(m, 1, size=1000)"))
    assert (result.d, float(result.constant)) == (sp.S.Half, pytest.approx(math.log(1000 / (8 * math.pi)) / 2))


def test_blocks_at_one_truth_differ_in_d():
    asked = question("w = Mixture([1/2, 1/2], [0, Normal(0, 1)], size=5)", "y = Normal(w, 1)", at="w = [0, 1, 0, 2, 2]")
    assert derived(asked).d == sp.Rational(3, 2)


def test_a_die_with_jeffreys_prior_has_the_minimax_redundancy():
    """Xie and Barron: I_m = (K − 1)/2 ln(m/2πe) + ln(Γ(½)^K/Γ(K/2))."""
    k, asked = 100, question("p = Dirichlet([1/2 for i in range(K)])", "y = Categorical(p)", constants="K = 100")
    result = derived(asked, symbolic=("K",))
    expected = -(k - 1) / 2 * math.log(2 * math.pi * math.e) + k * special.gammaln(0.5) - special.gammaln(k / 2)
    assert (result.d, float(result.information_constant)) == (sp.Rational(99, 2), pytest.approx(expected))
    assert sp.expand(result.d_symbolic) == (symbol("K") - 1) / 2


def test_a_face_that_never_shows_adds_its_dirichlet_weight():
    """At p* = (1, 0, 0), Δ ≈ (1 − p₀)/2, and 1 − p₀ follows Beta(5, 1), with the density 5t⁴."""
    result = derived(question("p = Dirichlet([1, 2, 3])", "y = Categorical(p)", at="p = [1, 0, 0]"))
    assert (result.d, float(result.constant)) == (5, pytest.approx(-math.log(5 * math.gamma(5) * 2**5)))
