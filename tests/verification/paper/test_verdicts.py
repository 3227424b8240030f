"""No verdict is stored: an error planted in a claim changes it."""

import re
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest

from derive.results import Judgement
from derive.verification.paper.claims import CLAIMS
from derive.verification.paper.methods import Random, decided
from derive.verification.paper.records import HOLDING, Evidence, Method, claim, condition, correction, further, says

BY_KEY = {each.key: each for each in CLAIMS}
MANUAL = (Path(__file__).parents[3] / "docs" / "paper.md").read_text(encoding="utf-8")
DOCUMENTED = dict(re.findall(r"^\| `([a-z-]+)` \|[^|]*\| (holds|holds with condition|slip) \|", MANUAL, re.MULTILINE))


def spoilt(relation):
    """With a wrong last digit, a reversed inequality, a stray term, or a stray factor."""
    if "≈" in relation:
        left, digits, tolerance = re.fullmatch(r"(.*)≈ (\S+)(?: ± (\S+))?", relation).groups()
        step = 10 * Decimal(tolerance) if tolerance else Decimal(1).scaleb(Decimal(digits).as_tuple().exponent)
        return f"{left}≈ {Decimal(digits) + step:f}{f' ± {tolerance}' if tolerance else ''}"
    if re.search(" (=|~) ", relation):
        return f"{relation[:-2]}1" if relation.endswith(("= oo", "= -oo")) else stray(relation)
    return relation.translate(str.maketrans("<>", "><"))


def stray(relation):
    return relation.replace(" ~ ", " ~ 2*") if " ~ " in relation else relation.replace(" = ", " = 1e-6 + ", 1)


def with_relation(audited, target, relation):
    """The claim with one relation rewritten and judged afresh."""

    def judge(item, definitions):
        return decided(replace(item, relation=relation), definitions) if item is target else item.judgement

    return audited.judged(judge)


def quickly(key):
    """Without its worked values, and on fewer random models."""

    def judge(item, definitions):
        fewer = replace(item.method, count=15) if isinstance(item.method, Random) else item.method
        return decided(replace(item, method=fewer), definitions)

    statements = tuple(statement for statement in BY_KEY[key].statements if statement.role != "values")
    return replace(BY_KEY[key], statements=statements).judged(judge)


@pytest.mark.parametrize(
    ("key", "old", "new", "after"),
    [
        ("information", "gain(m + 1) <= gain(m)", "gain(m + 1) <= gain(m)/2", "contradicted"),
        ("g-function", "5*u^2/12", "5*u^2/11", "contradicted"),
        ("tempering", "J(m, λ) <= J(m, 1) = I(m)", "J(m, λ) <= J(m, 1/2)", "contradicted"),
        ("perceptron", "d = N - 1", "d = N - 2", "contradicted"),
        ("perceptron", "d = N", "d = N - 1", "holds"),
        ("gibbs-general", "gibbs(m) <= 2*gain(m)", "gibbs(m) <= gain(m)/2", "contradicted"),
    ],
)
def test_a_slip_or_its_repair_changes_the_verdict(key, old, new, after):
    audited = quickly(key)
    target = next(item for s in audited.statements for item in s.evidence if old in item.relation)
    assert audited.verdict == DOCUMENTED[key] != after
    assert with_relation(audited, target, target.relation.replace(old, new)).verdict == after


@pytest.mark.slow
@pytest.mark.parametrize("key", BY_KEY)
def test_each_claim_has_the_verdict_in_the_manual_until_any_of_its_statements_is_spoilt(key):
    audited = BY_KEY[key].judged(decided)
    assert (audited.verdict, audited.complete) == (DOCUMENTED[key], True)
    for statement in audited.statements:
        if statement.finding in HOLDING:
            target = statement.evidence[-1]
            assert with_relation(audited, target, spoilt(target.relation)).verdict == "contradicted", target.relation


def test_the_manual_lists_every_claim_in_order():
    assert list(DOCUMENTED) == [each.key for each in CLAIMS]


def found(verdict):
    return (Evidence("", Method(), Judgement(verdict, "")),)


@pytest.mark.parametrize(
    ("literal", "role", "added", "verdict", "basis", "complete"),
    [
        ("proved", further, "supported", "holds", "proved", True),
        ("supported", further, "proved", "holds", "tested", True),
        ("proved", further, "undecided", "holds", "proved", False),
        ("proved", further, "refuted", "contradicted", None, True),
        ("refuted", further, "proved", "contradicted", None, True),
        ("refuted", correction, "proved", "slip", "proved", True),
        ("refuted", condition, "supported", "holds with condition", "tested", True),
        ("refuted", condition, "undecided", "undecided", None, False),
        ("undecided", correction, "proved", "undecided", None, False),
    ],
)
def test_the_verdict_follows_the_manuals_rule(literal, role, added, verdict, basis, complete):
    made = claim("key", "place", says("", found(literal)), role("", found(added)), exhaustive=True)
    assert (made.verdict, made.basis, made.complete) == (verdict, basis, complete)
    assert replace(made, exhaustive=False).basis != "proved"
