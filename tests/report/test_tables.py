"""Tables of hand-made numbers, whose right text can be read off from them."""

from decimal import Decimal

import mpmath
import pytest
import sympy as sp
from mpmath import mpf

import derive.report.notebook  # noqa: F401  (registers the typesetting)
from derive.report import data, terminal
from derive.report.wording import HEADINGS, cell
from derive.results import QUANTITIES, Bounds, Check, Row, Verification, typeset
from numeric.approximation import Approximation


def number(value, error, kind="estimate"):
    with mpmath.workdps(60):
        return Approximation(mpf(value), mpf(error), kind)


def text_of(result, capsys):
    terminal.page(None, result)
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("value", "error", "kind", "text"),
    [
        ("2.718281828", "1e-9", "estimate", "2.71828"),
        ("2.718281828", "0.00204", "estimate", "2.7183 ± 2.1e−3"),
        ("2.718281828", "1.04e-8", "sampled", "2.718281828 ± 1.1e−8"),
        ("-2.718281828e-50", "1e-70", "enclosure", "−2.71828e−50"),
        ("2.718281828e-50", "1e-53", "estimate", "2.72e−50"),
        ("2.718281828e-50", "1e-20", "estimate", "0.00000"),
        ("2.718281828e50", "1e30", "estimate", "2.71828e50"),
        ("6.2412e-5", "1.64e-6", "sampled", "(6.24 ± 0.17)e−5"),
        ("2.718281828e50", "2.04e47", "estimate", "(2.7183 ± 2.1e−3)e50"),
    ],
)
def test_a_cell_shows_no_digit_that_its_error_does_not_support(value, error, kind, text):
    assert cell(Row(sp.S(10), lower=number(value, error, kind)), "lower", 6) == text


def test_every_quantity_reaches_every_report(capsys):
    values = {quantity: number(f"{k + 10}.25", "1e-9") for k, quantity in enumerate(QUANTITIES)}
    bounds = Bounds((Row(sp.S(10), **values),), QUANTITIES, 4, True)
    page, notebook, (row,) = text_of(bounds, capsys), typeset(bounds), data.as_json(bounds)["rows"]
    for k, quantity in enumerate(QUANTITIES):
        assert f"{HEADINGS[quantity][0]} {k + 10}.25" in page
        assert f"| {HEADINGS[quantity][1]} |" in notebook
        assert Decimal(row[quantity]["value"]) == Decimal(f"{k + 10}.25")


def test_each_kind_is_named_with_its_cells(capsys):
    proved, sampled = number(1, "1e-9", "enclosure"), number(2, "0.0104", "sampled")
    rows = (Row(sp.S(10), lower=proved, upper=proved), Row(sp.S(20), lower=sampled, upper=proved))
    bounds = Bounds(rows, ("lower", "upper"), 4, True)
    page = text_of(bounds, capsys)
    assert "Certified, with a proved error: lower (9) (m = 10); upper (6)." in page
    assert "Sampled, ± four standard errors: lower (9) (m = 20)." in page
    assert "error estimate" not in page
    assert "2.000 ± 1.1e−2" in typeset(bounds)
    assert [row["lower"]["kind"] for row in data.as_json(bounds)["rows"]] == ["enclosure", "sampled"]
    assert not bounds.accurate


def test_a_failed_check_is_shown(capsys):
    check = Check("constant", False, "they differ", number(1, 0), number("1.5", "0.0104"))
    result = Verification("inconclusive", sp.S.Half, reason="a check failed", checks=(check,))
    assert "no constant: derived 1, measured 1.500 ± 1.1e−2; they differ" in text_of(result, capsys)
    assert "*no* — constant" in typeset(result)
    (entry,) = data.as_json(result)["checks"]
    assert (entry["name"], entry["holds"], entry["measured"]["value"]) == ("constant", False, "1.500")
