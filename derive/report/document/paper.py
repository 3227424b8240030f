"""All that a model's document is written from."""

from dataclasses import dataclass, field

import sympy as sp

from derive.model.source import Source
from derive.report.document.notation import Notation
from derive.report.figures.plots import Plot
from derive.results import Dimension, Run

LINE_WIDTH = 345.0
"""That of a plain article."""


@dataclass(frozen=True)
class Paper:
    """`stem` starts the names of its files, and `prefix` its labels and macros. `at` is the text of w*.

    `truth` takes each scalar coordinate to its true value: a starred symbol or a number. `missing` says why a figure is
    not among the `plots`. `width` is that of the line, in points. `restated` is the derivation in the names of
    `source`, if those are not the run's.
    """

    run: Run
    source: Source
    notation: Notation
    stem: str
    prefix: str
    at: tuple[tuple[str, str], ...] = ()
    truth: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    plots: tuple[Plot, ...] = ()
    missing: tuple[str, ...] = ()
    width: float = LINE_WIDTH
    restated: Dimension | None = None

    @property
    def room(self) -> float:
        """For the right side of a row, after its left side and its number."""
        return self.width - 83

    @property
    def title(self) -> str:
        return self.source.name.strip() or self.stem

    @property
    def is_potential(self) -> bool:
        return bool(self.source.table("distance"))

    @property
    def has_truth(self) -> bool:
        """A potential without starred names has none."""
        return all("_star" in line.text for line in self.source.table("distance"))

    @property
    def model_file(self) -> str:
        return f"{self.stem}-model.toml"

    def label(self, name: str) -> str:
        return f"{self.prefix}:{name}"
