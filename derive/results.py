"""What the commands return, as plain data: SymPy expressions, mpmath numbers, and the steps that led to them."""

from dataclasses import dataclass, field
from functools import singledispatch
from typing import Literal

import sympy as sp

from numeric.approximation import Approximation

Status = Literal["proved", "bound", "estimated", "undecided"]
Verdict = Literal["confirmed", "contradicted", "inconclusive"]
Finding = Literal["proved", "refuted", "supported", "undecided", "unread"]
DEFAULT_QUANTITIES = ("lower", "annealed", "upper", "slope")
INFORMATION_QUANTITIES = ("information", "gain", "gibbs", "gibbs_bound", "gibbs_replica", "miss", "tempered")
HELLINGER_TERMS = ("hellinger_factor", "hellinger_remainder")
VARIANT_QUANTITIES = (
    *HELLINGER_TERMS,
    "upper_ratio",
    "upper_q",
    "free_annealed",
    "free_high_temperature",
    "log_volume",
    "volume_exponent",
)
QUANTITIES = (*DEFAULT_QUANTITIES, "upper_hellinger", *INFORMATION_QUANTITIES, *VARIANT_QUANTITIES)


@singledispatch
def typeset(result: object) -> str | None:
    """Markdown with LaTeX mathematics. `derive.report` registers one for each kind of result."""
    return None


class Typeset:
    """Displays as mathematics in Jupyter."""

    def _repr_markdown_(self) -> str | None:
        return typeset(self)


@dataclass(frozen=True)
class Step(Typeset):
    """One line of a derivation: in the model language, for a terminal and in LaTeX."""

    statement: str
    display: str
    latex: str
    reason: str
    assuming: tuple[str, ...] = ()
    formulas: tuple[sp.Basic, ...] = ()
    template: str = field(default="", repr=False)


@dataclass(frozen=True)
class Reading:
    """A model as it was read. Each line is (role, name, relation, formula for a terminal, whole line in LaTeX)."""

    name: str
    description: str
    lines: tuple[tuple[str, str, str, str, str], ...]


@dataclass(frozen=True)
class Hypothesis:
    """One of the paper's conditions. `holds` is None if it could be neither shown nor refuted."""

    name: str
    holds: bool | None
    reason: str


@dataclass(frozen=True)
class WideLimit:
    """A network as its number of units h → ∞. Below the mean angle `crossover`, a finite one has γ = 1 again."""

    delta: sp.Expr
    gamma: sp.Expr
    d: sp.Expr
    crossover: sp.Expr


@dataclass(frozen=True)
class Dimension(Typeset):
    """F(m) = d ln m + loglog ln ln m + constant + o(1). With the status `bound`, d is an upper bound.

    For a smooth model, I_m = d ln m + information_constant + o(1). `sides` says from where I_m ≈ d ln m is proved.
    """

    status: Status
    d: sp.Expr | None = None
    loglog: sp.Expr | None = None
    gamma: tuple[sp.Expr, ...] | None = None
    delta: sp.Expr | None = None
    leading: sp.Expr | None = None
    constant: sp.Expr | None = None
    constant_value: Approximation | None = None
    steps: tuple[Step, ...] = ()
    reason: str = ""
    information_constant: sp.Expr | None = None
    information_constant_value: Approximation | None = None
    series: sp.Expr | None = None
    d_symbolic: sp.Expr | None = None
    wide_limit: WideLimit | None = None
    hypotheses: tuple[Hypothesis, ...] = ()
    sides: tuple[str, ...] = ()
    d_at_least: sp.Expr | None = None
    d_estimate: Approximation | None = None


@dataclass(frozen=True)
class Row:
    """The bounds at one m. A quantity that was asked for and is None has its reason in `notes`."""

    m: sp.Expr
    lower: Approximation | None = None
    annealed: Approximation | None = None
    upper: Approximation | None = None
    slope: Approximation | None = None
    upper_hellinger: Approximation | None = None
    information: Approximation | None = None
    gain: Approximation | None = None
    gibbs: Approximation | None = None
    notes: dict[str, str] = field(default_factory=dict)
    gibbs_bound: Approximation | None = None
    gibbs_replica: Approximation | None = None
    miss: Approximation | None = None
    tempered: Approximation | None = None
    upper_ratio: Approximation | None = None
    upper_q: Approximation | None = None
    free_annealed: Approximation | None = None
    free_high_temperature: Approximation | None = None
    log_volume: Approximation | None = None
    volume_exponent: Approximation | None = None
    hellinger_factor: Approximation | None = None
    hellinger_remainder: Approximation | None = None


@dataclass(frozen=True)
class Bounds(Typeset):
    """`complete` says that every quantity that applies has a value, and an enclosure if that was asked for."""

    rows: tuple[Row, ...]
    quantities: tuple[str, ...]
    digits: int
    complete: bool

    @property
    def accurate(self) -> bool:
        """Whether every value has all its `digits`."""
        numbers = (getattr(row, quantity) for row in self.rows for quantity in self.quantities)
        return all(number.reaches(self.digits) for number in numbers if number is not None)


@dataclass(frozen=True)
class Check:
    """One comparison of the halves. `holds` is None if the numbers could not tell."""

    name: str
    holds: bool | None
    reason: str
    expected: Approximation | None = None
    measured: Approximation | None = None


@dataclass(frozen=True)
class Verification(Typeset):
    """`measured` is d from the lower bound alone, and `measured_upper` the same from the upper bound."""

    verdict: Verdict
    d: sp.Expr | None = None
    measured: Approximation | None = None
    measured_upper: Approximation | None = None
    sides: tuple[str, ...] = ()
    delta_checked: bool | None = None
    reason: str = ""
    notes: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()


@dataclass(frozen=True)
class Run(Typeset):
    """The main job."""

    reading: Reading | None
    dimension: Dimension
    bounds: Bounds
    verify: Verification


@dataclass(frozen=True)
class Judgement(Typeset):
    """The verdict on one step of a user's derivation. `suggestion` says what would make a refuted step true."""

    verdict: Finding
    reason: str
    counterexample: dict[str, sp.Expr] | None = None
    suggestion: str = ""
    line: int = 1
    reading: str = ""
    latex: str = ""


@dataclass(frozen=True)
class Review(Typeset):
    """A derivation, step by step. `source` is the file that the line numbers refer to, if there is one."""

    steps: tuple[Judgement, ...]
    source: str = ""

    @property
    def holds(self) -> bool:
        """Whether every step is proved or supported."""
        return all(step.verdict in ("proved", "supported") for step in self.steps)
