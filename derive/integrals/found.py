"""What the search for one quantity ends in."""

from dataclasses import dataclass, replace

from mpmath import mpf

from derive.errors import Undecided
from numeric.approximation import Approximation

ZERO = Approximation(mpf(0), mpf(0), "enclosure")


class NotApplicable(Undecided):
    """The quantity is not defined for this model, so nothing is missing."""


@dataclass(frozen=True)
class Found:
    number: Approximation
    note: str = ""

    def noted(self, note: str) -> "Found":
        return replace(self, note="; ".join(filter(None, (self.note, note))))
