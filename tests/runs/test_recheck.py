import json
from dataclasses import replace
from decimal import Decimal

import pytest

from derive.api.sweeping import recheck
from derive.runs.agreement import compared
from derive.runs.records import Number
from tests.runs.bowls import ONE, assert_true, rows, stored, swept


@pytest.mark.parametrize(("first", "second"), [("arb", "mpmath"), ("mpmath", "arb")])
def test_a_recheck_uses_the_other_arithmetic(tmp_path, first, second):
    swept(tmp_path, f'm = 10\narithmetic = "{first}"')
    before = stored(tmp_path)
    assert recheck(tmp_path / "run", ONE).complete
    ((_, (*_, text)),) = stored(tmp_path).items() - before.items()
    assert json.loads(text)["job"]["options"]["arithmetic"] == second
    (row,) = rows(tmp_path)
    assert row["recheck"]["lower"]["verdict"] == "agrees"
    assert_true(row | {"lower": row["recheck"]["lower"]["other"]})


def test_one_wrong_digit_is_caught_and_kept_out_of_the_latex(tmp_path):
    swept(tmp_path)
    wrong = rows(tmp_path)[0]
    file, value = tmp_path / "run" / "jobs" / f"{wrong['key']}.json", wrong["lower"]["value"]
    assert value[:6] in (tmp_path / "run" / "results.tex").read_text()
    file.write_text(file.read_text().replace(value, str(Decimal(value) + Decimal("1e-14"))))
    assert recheck(tmp_path / "run", ONE).disagrees
    assert [row["recheck"]["lower"]["verdict"] for row in rows(tmp_path)] == ["disagrees", "agrees"]
    assert swept(tmp_path).disagrees
    assert value[:6] not in (tmp_path / "run" / "results.tex").read_text()


def test_a_sampled_value_is_drawn_afresh(tmp_path):
    swept(tmp_path, "m = 10\nsample = true\ndigits = 1\neffort = 0.2")
    assert recheck(tmp_path / "run", ONE).complete
    (row,) = rows(tmp_path)
    assert row["lower"]["kind"] == "sampled"
    assert row["lower"]["value"] != row["recheck"]["lower"]["other"]["value"]


def test_a_rough_or_missing_second_value_confirms_nothing(tmp_path):
    first = swept(tmp_path, "m = 10").entries[0].result
    for other in (Number("1.6", "0.1", "estimate"), None):
        assert compared(first, replace(first, values={"lower": other}), "lower").verdict == "unchecked"


def test_a_folder_with_no_values_is_not_called_checked(tmp_path):
    swept(tmp_path, 'm = 10\nat = { w = "oo" }')
    assert not recheck(tmp_path / "run", ONE).complete
