import csv

from tests.runs.bowls import BOWL, assert_true, rows, swept

TITLE = '=SUM(A1), "θ" & 100% \\input{x} $_^~#\x1b[31m 名'
TITLED = BOWL.replace('"Quadratic bowl"', '"=SUM(A1), \\"θ\\" & 100% \\\\input{x} $_^~#\\u001b[31m 名"')


def test_csv_keeps_every_digit_and_users_text_stays_text(tmp_path):
    swept(tmp_path, 'm = [10, 1e100]\ndigits = 60\nonly = ["lower", "upper"]', TITLED)
    with (tmp_path / "run" / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
    assert [(line["m"], line["quantity"]) for line in lines] == [
        (m, quantity) for m in ("10", "1e100") for quantity in ("lower", "upper")
    ]
    for row, lower, upper in zip(rows(tmp_path), lines[::2], lines[1::2], strict=True):
        assert_true(row | {"lower": lower})
        assert (row["title"], lower["title"]) == (TITLE, "'" + TITLE.replace("\x1b", "\ufffd"))
        assert (upper["value"], upper["status"]) == ("", "done")
        assert "only a potential" in upper["note"]
