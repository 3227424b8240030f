"""What the search for one quantity ends in."""

from dataclasses import dataclass

from derive.errors import Undecided
from numeric.approximation import Approximation


class NotApplicable(Undecided):
    """The quantity is not defined for this model, so nothing is missing."""


@dataclass(frozen=True)
class Found:
    number: Approximation
    note: str = ""
