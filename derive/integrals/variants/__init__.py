"""The paper's other integrals over the prior."""

from collections.abc import Iterator

import sympy as sp

from derive.errors import Undecided
from derive.integrals.found import Found
from derive.integrals.quantities import Quantities
from numeric.precision import Policy


class Variants:
    def __init__(self, quantities: Quantities, q: tuple[tuple[str, str], ...], q_place: str) -> None:
        self.quantities, self.q, self.q_place = quantities, q, q_place

    def improving(self, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        raise Undecided(f"{quantity} is not computed")
