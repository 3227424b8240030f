"""What the terminal and the notebook both say."""

import re
import unicodedata
from collections import defaultdict

import mpmath
import sympy as sp

from derive.language.printing import display
from derive.results import Bounds, Dimension, Row
from numeric.approximation import Approximation

HEADINGS = {"lower": "lower (9)", "annealed": "annealed (9)", "upper": "upper (6)", "upper_hellinger": "upper (7)"}


def harmless(text: str) -> str:
    """Users' text without the control characters that could steer a terminal or reorder a line."""
    return "".join(
        " " if c in "\t\r\n" else "\ufffd" if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in text
    )


def size_text(m: sp.Expr) -> str:
    """m as it is typed: 1000, 1e6 or 2.5."""
    if not m.is_Integer:
        with mpmath.workdps(40):
            return str(mpmath.nstr(mpmath.mpf(int(m.p)) / int(m.q), 30))
    figures = str(mpmath.libmp.numeral(int(m), 10))
    head = figures.rstrip("0")
    return f"{head}e{len(figures) - len(head)}" if len(figures) - len(head) > 3 else figures


def cell(row: Row, quantity: str, digits: int) -> str:
    number: Approximation | None = getattr(row, quantity)
    return "—" if number is None else number.supported(digits).replace("-", "−")


def footnotes(bounds: Bounds) -> list[str]:
    """Each note once, with the rows that it is about. Notes that differ only in their last number are gathered."""
    groups: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for row in bounds.rows:
        for quantity, notes in row.notes.items():
            for note in notes.split("; "):
                found = re.fullmatch(r"(.* [δr]) = ([-+.e\d]+)", note)
                groups[quantity, found[1] if found else note].append((size_text(row.m), found[2] if found else ""))
    merged: dict[str, list[str]] = defaultdict(list)
    for (quantity, note), rows in groups.items():
        if rows[0][1]:
            note += " = " + ", ".join(value for _, value in rows)
        if len(rows) < len(bounds.rows):
            note += f" (m = {', '.join(m for m, _ in rows)})"
        merged[note].append(quantity)
    return [f"{', '.join(quantities)}: {note}." for note, quantities in merged.items()]


_RELATIONS = {"bound": "≤", "estimated": "≈"}


def exact_text(number: sp.Expr) -> str:
    return display(number) + ("" if number.is_Rational or number.is_Float else f" ≈ {sp.N(number, 10)}")


def headline(result: Dimension) -> str:
    if result.d is None:
        return f"undecided: {result.reason}"
    general = "" if result.d_symbolic is None else f"{display(result.d_symbolic)} = "
    text = f"d {_RELATIONS.get(result.status, '=')} {general}{exact_text(result.d)}  ({result.status})"
    return f"{text}{', but' if result.status == 'proved' else ':'} {result.reason}" if result.reason else text


def conditions(result: Dimension) -> list[tuple[str, str]]:
    """The paper's conditions, each with yes, no or open. There are none if nothing is known of any."""
    if all(hypothesis.holds is None for hypothesis in result.hypotheses):
        return []
    return [({True: "yes", False: "no", None: "open"}[h.holds], f"{h.name}: {h.reason}") for h in result.hypotheses]


def consequence(result: Dimension) -> str:
    """What the paper's argument makes of them. It has three, unless there are no outputs or there is no average."""
    if result.d is None:
        return ""
    if len(result.hypotheses) == 1:
        return "A potential has no I_m, so d is about F(m) alone."
    if len(result.hypotheses) == 2:
        return "At one w*, d is about F(m) alone. The bounds on I_m need its average over the prior."
    claim = "I_m/ln m → 0" if result.d == 0 else "I_m ≈ d ln m"
    needs = "The paper's upper bound needs the third condition, and one of the first two."
    return {
        ("lower", "upper"): f"So {claim} is proved from both sides.",
        ("lower",): f"So {claim} is proved from below only. {needs}",
        ("upper",): "So lim sup I_m/ln m is proved to be at most this bound on d.",
        (): "",
    }[result.sides]


def measured_text(number: Approximation) -> str:
    value, error = number.decimals()
    return f"{value} ± {error}".replace("-", "−")
