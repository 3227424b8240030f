"""Thresholds of polynomials: against classical formulas, and under changes that must leave them as they are."""

from fractions import Fraction
from random import Random

import pytest
import sympy as sp

from derive.asymptotics.singular import search
from derive.asymptotics.singular.polyhedra import Order
from derive.asymptotics.singular.priors import Cell
from derive.asymptotics.singular.translation import Translation

x, y, z, u = VARIABLES = sp.symbols("x y z u", real=True)


def bounds(*generators, walls=(), weight=(), local=True, seconds=300):
    """For the sum of their squares, at the origin or in the cube."""
    symbols = tuple(v for v in VARIABLES if sp.Tuple(*generators, *walls).has(v))
    cell = Cell(weight, (*walls, *(1 + side * v for v in symbols for side in (1, -1))), ())
    terms, centre = [((g, sp.S(2)),) for g in generators], dict.fromkeys(symbols, sp.S.Zero) if local else None
    *_, found = search.thresholds(Translation(symbols, generators).chart(terms, cell, centre, 1), seconds)
    return found


def order(*generators, **options):
    found = bounds(*generators, **options)
    assert found.is_exact
    return found.upper


def simple(threshold, multiplicity=1):
    return Order(Fraction(threshold), 1 - multiplicity)


@pytest.mark.parametrize("powers", [(2, 3), (3, 7), (4, 5), (3, 5, 7), (2, 3, 11), (2, 4, 6), (2, 2, 2), (4, 4, 5, 7)])
def test_sums_of_powers(powers):
    """The origin gives Σ 1/p for |f|. An odd power lets f change sign, and its smooth zeros give 1."""
    origin = sum(Fraction(1, p) for p in powers)
    expected = min(origin, 1) if any(p % 2 for p in powers) else origin
    assert order(sum(v**p for v, p in zip(VARIABLES, powers, strict=False))) == simple(expected / 2)


def test_an_irreducible_branch_has_the_threshold_of_its_first_puiseux_pair():
    """Igusa's 1/4 + 1/6 for x = t⁴, y = t⁶ + t⁷, whose Newton polygon is degenerate."""
    assert order((y**2 - x**3) ** 2 - 4 * x**5 * y - x**7) == simple("5/24")


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        # A cusp at (±1/√2, ±1/√3).
        ((2 * x**2 - 1) ** 2 - (3 * y**2 - 1) ** 3, simple("5/12")),
        # The same cusps, all complex or outside the square. What is left is smooth.
        ((2 * x**2 + 1) ** 2 - (3 * y**2 + 1) ** 3 - 1, simple("1/2")),
        ((x**2 - 2) ** 2 + (3 * y**2 - 1) ** 3 - 1, simple("1/2")),
        # Isolated real points with the local form s² + t⁶, at the roots of a cubic.
        ((8 * x**3 - 6 * x - 1) ** 2 + (y - x**2) ** 6, simple("1/3")),
        # Of two conjugate lines only one meets the triple one, since √2 and -√2 are told apart.
        ((x - sp.sqrt(2) * y) ** 2 * (x**2 - 2 * y**2), simple("1/6")),
        ((x - sp.sqrt(2) / 2) ** 2 + (x + y + 1 - sp.sqrt(2)) ** 4, simple("3/8")),
    ],
)
def test_irrational_points_and_branches(f, expected):
    assert order(f, local=False) == expected


@pytest.mark.slow
def test_a_tower_of_irrational_branches():
    """Weights (1, 1) give 2/8. After y = x(s ± 1/√2) it is x⁸(s² - c x²)² against x dx ds, so (1, 1) gives 3/12 too."""
    assert order(((x**2 - 2 * y**2) ** 2 - 3 * y**6) ** 2 - y**15) == simple("1/8", 2)


@pytest.mark.parametrize(
    ("generators", "walls", "expected"),
    [
        # By the area of {|f| < ε} in the region.
        ([x + y], [x, y], simple(1)),
        ([x - y], [x, y], simple("1/2")),
        ([y], [y - x**2], simple("3/4")),
        ([x], [x**3 - y**2], simple("5/4")),
        ([x * y], [x - y, 2 * y - x], simple("1/2")),
        ([x * y], [x - y, y], simple("1/2", 2)),
        ([x * y + z], [x, y, z], simple(1, 2)),
    ],
)
def test_walls(generators, walls, expected):
    assert order(*generators, walls=walls) == expected


def test_zeros_outside_the_walls_do_not_count():
    assert order((x - 2) ** 4 * y, local=False) == simple("1/2")
    assert order(x**2 + y**2 - 2, local=False) == simple(1)


def test_a_weight_that_is_no_monomial():
    """In s = x + y it is |s|³ ds against s² + y⁴, which gives 4/2 + 1/4."""
    assert order(x + y, y**2, weight=((x + y, sp.S(3)),)) == simple("9/4")


def polynomial(random, variables, terms=3, degree=4):
    monomials = set()
    while len(monomials) < terms:
        if 1 < sum(powers := [random.randint(0, degree) for _ in variables]) <= degree + 1:
            monomials.add(sp.Mul(*(v**k for v, k in zip(variables, powers, strict=True))))
    return sum(random.choice((-2, -1, 1, 3)) * m for m in sorted(monomials, key=str))


@pytest.mark.parametrize("seed", range(16))
def test_changes_of_coordinates_and_units_change_nothing(seed):
    random = Random(seed)
    generators = [polynomial(random, (x, y)) for _ in range(1 + seed % 2)]
    moved = sp.Tuple(*generators)
    for a, b in ((x, y), (y, x)):
        moved = moved.xreplace(
            {a: random.choice((-1, 2)) * a + random.randint(-2, 2) * b + random.randint(0, 1) * b**2}
        )
    unit = 1 + random.randint(-2, 2) * x + y**2
    assert order(*(sp.expand(unit * g) for g in moved)) == order(*generators)


@pytest.mark.parametrize("seed", range(8))
def test_sum_and_product_rules_hold_after_the_variables_are_mixed(seed):
    """With the short cuts of the same names unable to see them."""
    random = Random(seed)
    f, g = polynomial(random, (x, y), 2, 3), z ** random.randint(2, 4)
    (a, p), (b, q) = order(f), order(g)
    mixed = {z: z + random.choice((-1, 1)) * x + random.randint(0, 1) * y**2}
    assert order(f, g.xreplace(mixed)) == (a + b, p + q)
    assert order(f * g.xreplace(mixed)) == ((a, p + q - 1) if a == b else min((a, p), (b, q)))


@pytest.mark.parametrize("seed", range(10))
def test_the_newton_polyhedron_agrees_with_blowing_up(seed, monkeypatch):
    f = polynomial(Random(seed), (x, y, z), 3, 2)
    with_polyhedra = order(f)
    monkeypatch.setattr(search, "nondegenerate", lambda _: None)
    assert order(f) == with_polyhedra


def test_unresolved_charts_give_an_interval_that_holds_the_truth(monkeypatch):
    monkeypatch.setattr(search, "past", lambda *_: None)
    found = bounds((y**2 - x**3) ** 2 - 4 * x**5 * y - x**7)
    assert not found.is_exact and 0 < found.lower.threshold < Fraction(5, 24) <= found.upper.threshold <= Fraction(1, 2)
