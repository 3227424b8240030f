"""How hard one attempt at an integral tries, and the ways in which it can fall short."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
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

    @contextmanager
    def briefly(self, work: float) -> Iterator[None]:
        """What takes more than this is dropped, and the rest of the budget stays."""
        allowed, self.allowed = self.allowed, min(self.allowed, self.spent + work)
        try:
            yield
        except OverBudget:
            if self.allowed == allowed:
                raise
        finally:
            self.allowed = allowed

    def spend(self, work: float) -> None:
        self.spent += work
        self.foresee(0)
