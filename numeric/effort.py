"""How hard one attempt at an integral tries, and the ways in which it can fall short."""

import math
from dataclasses import dataclass


class OutOfReach(Exception):
    """No number can be given. The message says why."""


class Unresolved(OutOfReach):
    """A peak or a tail lies closer to a cut than this attempt looks."""


class Noisy(OutOfReach):
    """Rounding errors of this attempt's precision show in the integrand."""


class OverBudget(OutOfReach):
    """The work allowed is spent."""


@dataclass
class Budget:
    """Work in nominal microseconds. Counting operations, not time, keeps results the same on every machine."""

    allowed: float = math.inf
    spent: float = 0.0

    def foresee(self, work: float) -> None:
        """Give up now, if this much more would not be allowed."""
        if self.spent + work > self.allowed:
            raise OverBudget("it takes more work than is allowed")

    def grant(self, work: float) -> None:
        """Allow this much from now on."""
        self.allowed = self.spent + work

    def spend(self, work: float) -> None:
        self.spent += work
        self.foresee(0)
