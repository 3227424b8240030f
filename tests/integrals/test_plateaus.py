"""Sampling beside plateaus other than the ceiling of a Hellinger distance, against sums of products."""

import numpy as np
import pytest
from scipy import special, stats

from numeric.effort import OutOfReach
from tests.support import bound, question

pytestmark = pytest.mark.slow


def free_energy(m, n, masses, exponents):
    """With Δ = 1 - exp(-Σ b(w_i)), exp(-mΔ) is the mean of Π exp(-k b(w_i)) over a Poisson k."""
    k = np.arange(int(m + 10 * m**0.5))
    return -special.logsumexp(stats.poisson.logpmf(k, m) + n * np.log([masses @ np.exp(-j * exponents) for j in k]))


@pytest.mark.parametrize(("form", "m"), [("(1 - exp(-{}))/2", 600), ("3 - 3*exp(-{})", 100)])
def test_every_zero_of_a_potential_with_a_ceiling_counts(form, m):
    """There are 2^6 of them, and m times the ceiling is 300."""
    squares = "12*sum((w[i]^2 - 1)^2 for i in range(6))"
    w, step = np.linspace(-4, 4, 16001, retstep=True)
    truth = free_energy(300, 6, stats.norm.pdf(w, 0, 3) * step, 12 * (w * w - 1) ** 2)
    number = bound(question("w = Normal(0, 3, size=6)", distance=form.format(squares)), "lower", m, sample=True)
    assert abs(number.value - truth) <= number.error < 0.3


@pytest.mark.parametrize("seed", [0, 1])
def test_particles_leave_the_plateau_of_each_saturating_output(seed):
    w = (np.arange(20000) + 0.5) / 1000 - 10
    truth = free_energy(90, 8, np.full(len(w), 1 / len(w)), (np.tanh(w * w) - np.tanh(1 / 4)) ** 2 / 8)
    asked = question("w = Uniform(-10, 10, size=8)", "y = Normal(tanh(w^2), 1)", at="w=1/2")
    number = bound(asked, "lower", 90, sample=True, seed=seed)
    assert abs(number.value - truth) <= number.error < 0.3


@pytest.mark.parametrize("well", ["12*(w[i]^2 - w_star[i]^2)^2", "12*(w[i] - w_star[i])^2*(w[i] - 3)^2"])
def test_one_well_in_a_flat_plateau_is_not_taken_for_all(well):
    """There are 2^6 wells of like mass, so the one at w* alone would put F several nats too high."""
    asked = question("w = Normal(0, 3, size=6)", at="w=1", distance=f"min(1, sum({well} for i in range(6)))")
    with pytest.raises(OutOfReach, match="several zeros"):
        bound(asked, "lower", 300, sample=True)


def test_a_lone_well_in_a_flat_plateau():
    """The plateau weighs exp(-300), so the integral is a Gaussian one."""
    asked = question("w = Normal(0, 3, size=6)", distance="min(1, 50*dot(w, w))")
    number = bound(asked, "lower", 300, sample=True)
    assert abs(number.value - 3 * np.log(1 + 2 * 9 * 50 * 300)) <= number.error < 0.1
