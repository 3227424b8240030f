"""I_m itself, and the quantities that need the posterior."""

from collections.abc import Iterator

import sympy as sp

from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.integrals.found import Found
from numeric.precision import Policy


class Information:
    def __init__(self, subject: Subject, tempering: sp.Expr) -> None:
        self.subject, self.tempering = subject, tempering

    def improving(self, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        raise Undecided(f"{quantity} is not computed")
