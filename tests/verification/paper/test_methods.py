import math
from itertools import product

import pytest
from flint import arb, fmpq

from derive.verification.paper import examples, finite
from derive.verification.paper.claims import CLAIMS
from derive.verification.paper.draws import FAMILIES, drawn
from derive.verification.paper.methods import Evaluation, Random
from derive.verification.paper.relations import Relation


@pytest.mark.parametrize("family", [*FAMILIES, "many labels"])
@pytest.mark.parametrize("seed", range(3))
def test_enumeration_agrees_with_a_plain_sum_over_sequences(family, seed):
    """The reference sums over ordered data in doubles, straight from (3) and (12)."""
    case = drawn(family, seed)
    prior, inputs = (list(map(float, law)) for law in (case.model.prior, case.model.inputs))
    laws = [[list(map(float, law)) for law in rule] for rule in case.model.laws]
    kinds, rules = list(product(range(len(inputs)), range(len(laws[0][0])))), range(len(prior))
    information = gibbs = 0
    for data, star in product(product(kinds, repeat=2), rules):
        likely = [math.prod(rule[x][y] for x, y in data) for rule in laws]
        if chance := prior[star] * likely[star] * math.prod(inputs[x] for x, _ in data):
            evidence = sum(prior[w] * likely[w] for w in rules)
            information += chance * math.log(likely[star] / evidence)
            for w, (x, y) in product(rules, kinds):
                gap = (laws[w][x][y] ** 0.5 - laws[star][x][y] ** 0.5) ** 2 / 2
                gibbs += chance * prior[w] * likely[w] / evidence * inputs[x] * gap
    names = finite.Enumerated(case).names
    assert float(names["I"](fmpq(2))) == pytest.approx(information, abs=1e-13)
    assert float(names["gibbs"](fmpq(2))) == pytest.approx(gibbs, abs=1e-13)


@pytest.mark.parametrize(
    ("relation", "value", "holds"),
    [
        ("x ≈ 0.625", arb(0.6247, 1e-4), True),
        ("x ≈ 0.624", arb(0.6247, 1e-4), False),
        ("x ≈ 0.625", arb(0.6247, 1e-3), None),
        ("x ≈ 0.625 ± 0.001", arb(0.627, 2e-3), True),
        ("x ≈ 0.625 ± 0.001", arb(0.629, 2e-3), False),
        ("x ≈ 0.625 ± 0.001", arb(0.625, 0.1), None),
        ("x ≈ 0.625", arb.nan(), None),
        ("x = 1", arb(1, 1e-12), True),
        ("x = 1", arb(1, 1e-3), None),
        ("x < 1", arb(1, 1e-12), None),
        ("x <= 1", arb.nan(), None),
        ("0 < x < 1/2", arb(0.75), False),
        ("x = oo", arb.pos_inf(), True),
        ("x < oo", arb.pos_inf(), False),
    ],
)
def test_a_wide_error_decides_nothing(relation, value, holds):
    assert Relation(relation, (), ["x"]).decided({"x": lambda: value}).holds is holds


def test_a_condition_that_hardly_any_model_meets_supports_nothing():
    assert Random(given="K > 3", count=5).judge("I(m) < 0", ()).verdict == "undecided"


def test_a_refutation_on_a_random_model_gives_the_model():
    found = Random(count=5).judge("I(m) <= F(m)", ())
    assert found.verdict == "refuted"
    assert all(words in found.reason for words in ("the sides are", "with the prior [", "P(y | w, x) = [[["))


@pytest.mark.parametrize(
    "relation",
    [
        # By hand: one unit is a perceptron, and of three, one or two flips overturn the vote half of the time.
        "committee(1, 0.7) = 0.7/pi",
        "committee(3, pi/5) = (3*4^2 + 3*4)/(2*5^3) + 1/5^3",
        # With one column, XᵀX is χ² with m degrees of freedom.
        "wishart(4, 1) = integrate(log(1 + x)*x*exp(-x/2)/4, (x, 0, oo))/2",
        "wishart(2, 5) = wishart(5, 2)",
    ],
)
def test_the_examples_agree_with_cases_worked_by_hand(relation):
    assert Evaluation().judge(relation, ()).verdict == "supported"


def test_every_name_is_explained():
    assert all(line.partition(": ")[2] for line in (finite.MEANINGS | examples.MEANINGS).values())
    gain = next(claim for claim in CLAIMS if claim.key == "gain")
    names = [line.partition("(")[0] for line in gain.explained(gain.statements[0].evidence)]
    assert sorted(names) == ["chance", "power", "swing", "table_d", "table_gain", "unseen"]
