import csv
import re
import subprocess

import mpmath
import pytest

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


def test_a_long_number_is_whole_in_the_latex(tmp_path):
    """At w* = 0 the bound is ln(1 + 2m)/2."""
    swept(tmp_path, "m = 1e100\ndigits = 150\nat = { w = 0 }")
    m, *pieces = re.findall(r"& \$(.*)\$ \\\\", (tmp_path / "run" / "results.tex").read_text("ascii"))
    assert (m, len("".join(pieces))) == ("10^{100}", 151)
    with mpmath.workdps(200):
        assert abs(mpmath.mpf("".join(pieces)) - mpmath.log(1 + 2 * 10**100) / 2) < mpmath.mpf("1e-147")


@pytest.mark.slow
def test_the_latex_compiles_with_nothing_overfull(tmp_path, pdflatex):
    grids = (
        "m = { from = 1, to = 70, step = 1 }\ndigits = 8",
        'm = [2.5, "2^300", 1e100]\ndigits = [25, 100]',
        'm = 10\nat = { w = "oo" }',
        "m = 10\nsample = true\ndigits = 1\neffort = 0.2",
    )
    swept(tmp_path, 'only = ["lower", "upper", "slope"]' + "".join(f"\n[[grid]]\n{grid}" for grid in grids), TITLED)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{amsmath,booktabs,longtable}\begin{document}\input{run/results}\end{document}"
    )
    for _ in range(2):
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, capture_output=True)
    log = (tmp_path / "paper.log").read_text("latin-1")
    assert "Overfull" not in log and "Missing character" not in log
