"""The learning coefficients that Aoyagi, Watanabe and Lin found by hand, from the models themselves."""

import math
from fractions import Fraction
from itertools import product

import pytest

from derive.asymptotics.singular.route import Singular
from derive.distance.subject import subject_of
from tests.support import derived, question


def resolved(asked, local=False):
    """Without the closed Δ and the constant, which come later."""
    result = next(r for r in Singular(subject_of(asked), local).results(300) if r.status == "proved")
    return Fraction(result.d.p, result.d.q), 1 - result.loglog


@pytest.mark.parametrize("units", [1, 2, 3, pytest.param(4, marks=pytest.mark.slow)])
def test_tanh_networks(units):
    prior = "a = Uniform(-1, 1, size=H); b = Uniform(-1, 1, size=H)"
    output = "y = Normal(sum(a[i]*tanh(b[i]*x) for i in range(H)), 1)"
    k = math.isqrt(units)
    published = Fraction(units + k * k + k, 4 * k + 2), 1 + (k * k == units)
    assert resolved(question(prior, output, "x = Uniform(-1, 1)", "a=0,b=0", f"H = {units}")) == published


def aoyagi_watanabe(m, h, n, r):
    if m + h < n + r:
        return Fraction(h * m - h * r + n * r, 2), 1
    if n + h < m + r:
        return Fraction(h * n - h * r + m * r, 2), 1
    if m + n < h + r:
        return Fraction(m * n, 2), 1
    odd = (m + n + h + r) % 2
    return Fraction(2 * (h + r) * (m + n) - (m - n) ** 2 - (h + r) ** 2 + odd, 8), 1 + odd


def ranks(sizes):
    return [(*size, r) for size in sizes for r in range(min(size) + 1)]


LARGER = [pytest.param(*case, marks=pytest.mark.slow) for case in ranks([(3, 2, 3), (1, 3, 2), (3, 3, 3)])]


@pytest.mark.parametrize(("m", "h", "n", "r"), ranks(product((1, 2), repeat=3)) + LARGER)
def test_reduced_rank_regression(m, h, n, r):
    def identity(rows, columns):
        return str([[int(i == j < r) for j in range(columns)] for i in range(rows)])

    prior = f"A = Uniform(-2, 2, size=({h}, {m})); B = Uniform(-2, 2, size=({n}, {h}))"
    at = f"A={identity(h, m)},B={identity(n, h)}"
    asked = question(prior, "y = Normal(B @ A @ x, 1)", f"x = Normal(0, 1, size={m})", at)
    assert resolved(asked) == aoyagi_watanabe(m, h, n, r)


@pytest.mark.parametrize(("m", "h", "n"), [(2, 1, 2), (3, 2, 3)])
def test_almost_every_true_map_has_the_full_rank(m, h, n):
    prior = f"A = Normal(0, 1, size=({h}, {m})); B = Normal(0, 1, size=({n}, {h}))"
    result = derived(question(prior, "y = Normal(B @ A @ x, 1)", f"x = Normal(0, 1, size={m})"))
    assert (result.status, result.d, 1 - result.loglog) == ("proved", *aoyagi_watanabe(m, h, n, h))


@pytest.mark.parametrize(
    ("widths", "d", "multiplicity"),
    [((1, 1, 1, 1), "1/2", 3), ((1, 2, 2, 1), "1/2", 1), ((2, 2, 2, 2), "3/2", 3)],
)
def test_deep_linear_networks(widths, d, multiplicity):
    prior = ";".join(f"{name} = Uniform(-1, 1, size=({widths[k + 1]}, {widths[k]}))" for k, name in enumerate("ABC"))
    asked = question(prior, "y = Normal(C @ B @ A @ x, 1)", f"x = Normal(0, 1, size={widths[0]})", "A=0,B=0,C=0")
    assert resolved(asked) == (Fraction(d), multiplicity)


@pytest.mark.parametrize(
    ("first", "local", "d", "multiplicity"),
    [
        pytest.param("a=1/3,b=1/3", False, "5/2", 1, marks=pytest.mark.slow),
        pytest.param("a=[1/2,1/3,1/6],b=[1/5,1/5,3/5]", False, "7/2", 1, marks=pytest.mark.slow),
        ("a=1/3,b=1/3", True, "3", 2),
    ],
)
def test_two_latent_classes(first, local, d, multiplicity):
    prior = "t = Uniform(0, 1);" + ";".join(f"{name} = Dirichlet([1, 1, 1])" for name in "abcd")
    table = ", ".join(f"t*a[{i}]*b[{j}] + (1 - t)*c[{i}]*d[{j}]" for i in range(3) for j in range(3))
    asked = question(prior, f"y = Categorical([{table}])", at=f"t=1/2,{first},c=1/3,d=1/3")
    assert resolved(asked, local) == (Fraction(d), multiplicity)
