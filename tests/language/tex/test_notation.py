"""Formulas typed as papers have them. Each reading in read.txt was compared with its formula, symbol by symbol.

In refused.txt, a caret marks the place that the error must name, and the start of its message follows.
"""

from pathlib import Path

import pytest

from derive.errors import InputError
from derive.language.claims import statement
from derive.language.tex import formula


def pairs(name):
    rows = (Path(__file__).parent / name).read_text(encoding="utf-8").splitlines()
    return list(zip(rows[::2], rows[1::2], strict=True))


@pytest.mark.parametrize(("typed", "reading"), pairs("read.txt"))
def test_formula_is_read(typed, reading):
    assert statement(formula(typed)) == statement(reading)


@pytest.mark.parametrize(("typed", "mark"), pairs("refused.txt"))
def test_formula_is_refused_at_its_place(typed, mark):
    indent, _, cause = mark.partition("^ ")
    with pytest.raises(InputError) as refusal:
        formula(typed)
    assert str(refusal.value).startswith(cause)
    assert f"(column {len(indent) + 1})" in str(refusal.value)


@pytest.mark.parametrize(
    ("typed", "reading"), [(r"\ln p(1-p)", "log(p)*(1 - p)"), (r"\ln p/q", "log(p)/q"), (r"\ln pq", "log(p*q)")]
)
def test_argument_ends_at_a_bracket_or_an_operator(typed, reading):
    assert formula(f"{typed} = 0") == f"{reading} = 0"


def test_definition_makes_a_bracket_a_call():
    assert formula("G(1-z) = 0", ["let G(z) = z"]) == "G(1 - z) = 0"
    assert formula("G(1-z) = 0", ["G > 0"]) == "G*(1 - z) = 0"


@pytest.mark.parametrize(
    ("text", "command"), [("\frac{a}{b} = 1", "frac"), ("2\theta = 1", "theta"), ("\rho=1", "rho")]
)
def test_string_that_was_not_raw_is_refused(text, command):
    with pytest.raises(InputError, match=rf"`\\{command}` has lost its backslash"):
        formula(text)
