"""False claims are never proved or supported. That each is false is shown by mpmath, on a tree of its own."""

from fractions import Fraction
from itertools import product
from random import Random

import pytest

from derive.checker.judgement import judge
from derive.errors import InputError
from tests.checker.trees import RELATIONS, Tree, as_point, call, order, random_tree

x, y, pi, half = Tree("x"), Tree("y"), Tree("pi"), Tree(Fraction(1, 2))
exp, log, sqrt, sin, cos, tanh, cosh, gamma = map(call, ["exp", "log", "sqrt", "sin", "cos", "tanh", "cosh", "gamma"])
REAL = ((), [Fraction(n, 7) for n in (-19, -3, 2, 5, 24)])
POSITIVE = (("x > 0", "y > 0"), [Fraction(n, 97) for n in (1, 30, 88, 150, 900)])
UNIT = (("0 < x < 1", "0 < y < 1"), [Fraction(n, 97) for n in (1, 20, 45, 60, 96)])
TRUTHS = [
    ((x - y) ** 3, "=", x**3 - 3 * x**2 * y + 3 * x * y**2 - y**3, REAL),
    ((sqrt(x) - sqrt(y)) ** 2 / 2, "=", (x + y) / 2 - sqrt(x * y), POSITIVE),
    (log(x**2 * y / (1 + x)), "=", 2 * log(x) + log(y) - log(1 + x), POSITIVE),
    (cos(x + y), "=", cos(x) * cos(y) - sin(x) * sin(y), REAL),
    (1 - tanh(x) ** 2, "=", 4 * exp(2 * x) / (exp(2 * x) + 1) ** 2, REAL),
    (gamma(x + 2) / gamma(x), "=", x**2 + x, POSITIVE),
    (sqrt(exp(-(x**2)) * exp(-((x - y) ** 2))), "=", exp(-((x - y / 2) ** 2) - y**2 / 4), REAL),
    (log(1 - x), "<=", -x - x**2 / 2, UNIT),
    (log(cosh(x)), "<=", x**2 / 2, REAL),
    (x * log(x / y) + (1 - x) * log((1 - x) / (1 - y)), ">=", 2 * (x - y) ** 2, UNIT),
    (sin(pi * x / 2), ">", x, UNIT),
    (2 * x * y / (x + y), "<=", (x * y) ** half, POSITIVE),
]
REVERSED = {"<=": ">=", ">=": "<=", "<": ">", ">": "<"}


def slips(left, relation, right, grid):
    """Those that mpmath finds false somewhere on the grid."""
    planted = [(kind, other, relation, right) for kind, other in left.slips()]
    planted += [(kind, left, relation, other) for kind, other in right.slips()]
    planted += [("reversed", left, REVERSED[relation], right)] if relation in REVERSED else []
    points = [{"x": a, "y": b} for a, b in product(grid, grid)]
    for kind, a, sign, b in planted:
        if any(order(a, b, point) not in (*RELATIONS[sign], "neither", None) for point in points):
            yield kind, a, sign, b


def require_refuted(left, relation, right, assumptions):
    found = judge(f"{left} {relation} {right}", assumptions)
    assert found.verdict == "refuted", (str(left), relation, str(right), found.reason)
    point = {"x": Fraction(1, 2), "y": Fraction(1, 2)} | as_point(found.counterexample)
    assert order(left, right, point) not in (*RELATIONS[relation], "neither")


@pytest.mark.parametrize(("left", "relation", "right", "region"), TRUTHS, ids=lambda part: str(part)[:20])
def test_a_true_claim_is_proved_and_a_slip_of_each_kind_is_refuted(left, relation, right, region):
    assert judge(f"{left} {relation} {right}", region[0]).verdict == "proved"
    kinds = {kind: claim for kind, *claim in slips(left, relation, right, region[1])}
    assert len(kinds) > 1
    for claim in list(kinds.values())[-2:]:
        require_refuted(*claim, region[0])


@pytest.mark.slow
@pytest.mark.parametrize(("left", "relation", "right", "region"), TRUTHS, ids=lambda part: str(part)[:20])
def test_every_slip_is_refuted(left, relation, right, region):
    for _, *claim in slips(left, relation, right, region[1]):
        require_refuted(*claim, region[0])


def random_claim(random):
    """Often close to true: one side is made from the other."""
    left, other = random_tree(random, random.choice((2, 2, 3))), random_tree(random, 2)
    right = random.choice([
        other, Tree(0), sqrt(left**2), exp(log(left)), left * other / other, left + other**2, left - exp(other),
        log(exp(left)), (left**3) ** Fraction(1, 3), Tree("abs", left), sin(left), left + Tree(10) ** -30 * other,
    ])  # fmt: skip
    return left, random.choice(list(RELATIONS)), right, random.choice((REAL, POSITIVE, UNIT))


def require_sound(seed):
    left, relation, right, (assumptions, grid) = random_claim(Random(seed))
    try:
        found = judge(text := f"{left} {relation} {right}", assumptions)
    except InputError:
        found = None
    seen = [order(left, right, {"x": a, "y": b + Fraction(1, 1009)}) for a, b in product(grid, grid)]
    if found is None:
        assert not {-1, 0, 1} & set(seen), text
    elif found.verdict in ("proved", "supported"):
        assert set(seen) <= {*RELATIONS[relation], 0, "neither", None}, text
    elif found.counterexample is not None:
        at = order(left, right, {"x": Fraction(1, 2), "y": Fraction(1, 2)} | as_point(found.counterexample))
        assert at == 0 or at not in (*RELATIONS[relation], "neither"), text


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(s, marks=pytest.mark.slow) for s in range(12, 80))])
def test_verdicts_on_random_claims_agree_with_mpmath(seed):
    require_sound(seed)
