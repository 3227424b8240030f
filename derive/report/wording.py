"""What the terminal and the notebook both say."""

import re
import unicodedata
from collections import defaultdict
from decimal import Decimal

import mpmath
import sympy as sp

from derive.language.printing import display
from derive.results import Bounds, Dimension, Row, Verification
from numeric.approximation import Approximation

HEADINGS = {
    "lower": ("lower (9)", "lower (9)"),
    "annealed": ("annealed (9)", "annealed (9)"),
    "upper": ("upper (6)", "upper (6)"),
    "slope": ("slope", "slope"),
    "upper_hellinger": ("upper (7)", "upper (7)"),
    "hellinger_factor": ("c(m)", "$c(m)$"),
    "hellinger_remainder": ("3c/m", "$3c/m$"),
    "upper_ratio": ("upper, ratio ≥ b", r"upper, ratio $\ge b$"),
    "upper_q": ("upper (6), own Q", "upper (6), own $Q$"),
    "information": ("I_m", "$I_m$"),
    "gain": ("ΔI_m", r"$\Delta I_m$"),
    "gibbs": ("Gibbs ε_m", r"Gibbs $\varepsilon_m$"),
    "gibbs_bound": ("bound on ε_m", r"bound on $\varepsilon_m$"),
    "gibbs_replica": ("replica ε", r"replica $\varepsilon$"),
    "miss": ("bound on a miss", "bound on a miss"),
    "tempered": ("J_m(λ)", r"$J_m(\lambda)$"),
    "free_annealed": ("annealed (4)", "annealed (4)"),
    "free_high_temperature": ("high temperature (4)", "high temperature (4)"),
    "log_volume": ("ln V_ε", r"$\ln V_\varepsilon$"),
    "volume_exponent": ("d ln V/d ln ε", r"$d \ln V/d \ln \varepsilon$"),
}
"""Each quantity's column, in plain text and with LaTeX."""

_ANSWERS = {True: "yes", False: "no", None: "open"}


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
    """The digits that the error supports. A value that is sampled, or short of its digits, shows the error too."""
    number: Approximation | None = getattr(row, quantity)
    if number is None:
        return "—"
    if number.kind == "sampled" or not number.reaches(digits):
        return measured_text(number)
    power = _power_of_ten(number, digits)
    return (_divided(number, power).supported(digits) + f"e{power}" * bool(power)).replace("-", "−")


def _power_of_ten(number: Approximation, digits: int) -> int:
    """The power to write after a value that is tiny, or has more figures before its point than are known."""
    if abs(number.value) <= 20 * number.error:
        return 0
    with mpmath.workprec(80):
        power = int(mpmath.floor(mpmath.log10(abs(number.value))))
    return power if power < -4 or power >= digits or (power > 0 and 2 * number.error > 1) else 0


def _divided(number: Approximation, power: int) -> Approximation:
    if not power:
        return number
    with mpmath.workprec(bits := number.value.bc + 200):
        unit = mpmath.mpf(10) ** power
        return Approximation(number.value / unit, number.error / unit + mpmath.ldexp(1, 20 - bits), number.kind)


def legend(bounds: Bounds) -> list[str]:
    """How far to trust the table, for each kind of value that it holds."""
    cells = [(q, row.m, number) for q in bounds.quantities for row in bounds.rows if (number := getattr(row, q))]

    def which(kind: str) -> str:
        names = []
        for quantity in bounds.quantities:
            own = {m: number.kind == kind for q, m, number in cells if q == quantity}
            sizes = "" if all(own.values()) else f" (m = {', '.join(size_text(m) for m in own if own[m])})"
            names += [HEADINGS[quantity][0] + sizes] * any(own.values())
        return "; ".join(names)

    kinds, lines = {number.kind for *_, number in cells}, []
    if "enclosure" in kinds:
        lines.append(f"Certified, with a proved error: {which('enclosure') if len(kinds) > 1 else 'every value'}.")
    if "sampled" in kinds:
        lines.append(f"Sampled, ± four standard errors: {which('sampled') if len(kinds) > 1 else 'every value'}.")
    if "estimate" in kinds:
        lines.append(f"Every {'other ' * bool(lines)}digit shown is supported by the error estimate.")
    if "slope" in bounds.quantities:
        lines.append("The slope of lower in ln m tends to d.")
    if "hellinger_remainder" in bounds.quantities:
        lines.append("(7) is lower at m·c(m), plus 3c/m: the o(1) in its exponent is −3c/m.")
    return [" ".join(lines)] * bool(lines)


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
        merged[note].append(HEADINGS[quantity][0])
    return [f"{'; '.join(quantities)}: {note}." for note, quantities in merged.items()]


_RELATIONS = {"bound": "≤", "estimated": "≈"}


def exact_text(number: sp.Expr) -> str:
    return display(number) + ("" if number.is_Rational or number.is_Float else f" ≈ {sp.N(number, 10)}")


def headline(result: Dimension) -> str:
    if result.d is None:
        return f"undecided: {result.reason}"
    general = "" if result.d_symbolic is None else f"{display(result.d_symbolic)} = "
    text = f"d {_RELATIONS.get(result.status, '=')} {general}{exact_text(result.d)}  ({result.status})"
    text += f", numerically {result.d_estimate}" if result.d_estimate else ""
    return f"{text}{', but' if result.status == 'proved' else ':'} {result.reason}" if result.reason else text


def conditions(result: Dimension) -> list[tuple[str, str]]:
    """The paper's conditions, each with yes, no or open. There are none if nothing is known of any."""
    if all(hypothesis.holds is None for hypothesis in result.hypotheses):
        return []
    return [(_ANSWERS[h.holds], f"{h.name}: {h.reason}") for h in result.hypotheses]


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
    power = _power_of_ten(number, 40)
    value, error = _divided(number, power).decimals()
    if power and 0.01 <= float(error) < 1:
        error = format(Decimal(error), "f")
    return (f"({value} ± {error})e{power}" if power else f"{value} ± {error}").replace("-", "−")


def further_checks(result: Verification) -> list[tuple[str, str]]:
    """Each with yes, no or open. That of the slope is the verdict itself, and is left out."""
    lines = []
    for check in result.checks:
        text = check.reason
        if check.expected and check.measured:
            derived = mpmath.nstr(check.expected.value, 12).removesuffix(".0").replace("-", "−")
            text = f"derived {derived}, measured {measured_text(check.measured)}" + f"; {text}" * (not check.holds)
        lines += [(_ANSWERS[check.holds], f"{check.name}: {text}")] * (check.name != "slope")
    return lines
