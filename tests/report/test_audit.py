from derive.report.audit import page
from derive.verification.paper.methods import Checker, Evaluation, decided
from derive.verification.paper.records import claim, says, values


def test_the_short_page_hides_no_failure():
    wrong = claim(
        "wrong", "(1)", says("So.", Checker()("x^2 >= 0")), values("Two.", Evaluation()("two ≈ 2.1")), let=("two = 2",)
    )
    broken = claim("broken", "(2)", says("So.", Evaluation()("1/0 ≈ 1", "1 < 2")))
    claims = [each.judged(decided) for each in (wrong, broken)]
    text = " ".join(page(claims, in_full=False).split())
    assert [each.verdict for each in claims] == ["contradicted", "undecided"]
    assert all(words in text for words in ("refuted two ≈ 2.1 the value is 2", "Where: two = 2", "1 undecided, as"))
    assert "3 of 4 relations were decided" in text
