"""An error planted in a claim must change its verdict."""

from dataclasses import replace

import pytest

from derive.verification.paper.claims import CLAIMS
from derive.verification.paper.methods import Random, decided

BY_KEY = {claim.key: claim for claim in CLAIMS}


def verdict(key, old, new):
    """Of the claim with `old` changed to `new`, on its first relation, its amendment's, and those that hold `old`."""

    def cut(statement):
        planted = [item for item in statement.evidence if old in item.relation][:1]
        kept = planted or (statement.evidence[:1] if statement.role in ("claim", "correction", "condition") else ())
        return replace(statement, evidence=tuple(map(changed, kept)))

    def changed(item):
        method = replace(item.method, count=20) if isinstance(item.method, Random) else item.method
        return replace(item, relation=item.relation.replace(old, new), method=method)

    claim = BY_KEY[key]
    assert any(old in item.relation for statement in claim.statements for item in statement.evidence)
    statements = tuple(statement for statement in map(cut, claim.statements) if statement.evidence)
    return replace(claim, statements=statements).judged(decided).verdict


@pytest.mark.parametrize(
    ("key", "old", "new", "before", "after"),
    [
        ("information", "gain(m + 1) <= gain(m)", "gain(m + 1) >= gain(m)", "holds", "contradicted"),
        ("variational", "with_q(m) <= upper_q(m)", "with_q(m) >= upper_q(m)", "holds", "contradicted"),
        ("g-function", "z, 1) = 4", "z, 1) = 2", "holds", "contradicted"),
        ("lower-bound", ">= F(m)", ">= F(2*m)", "holds", "contradicted"),
        ("perceptron", "d = N - 1", "d = N - 2", "holds", "contradicted"),
        ("limit-of-gain", "100/101", "99/100", "slip", "contradicted"),
        ("gibbs-binary", "gain(m)/(2*log(2))", "gain(m)/(4*log(2))", "holds", "contradicted"),
    ],
)
def test_a_planted_error_changes_the_verdict(key, old, new, before, after):
    assert verdict(key, old, old) == before
    assert verdict(key, old, new) == after
