"""Any quantity of one model by its name, handed to the part that computes it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.integrals.certified import enclosures
from derive.integrals.found import Found, NotApplicable
from derive.integrals.information import Information
from derive.integrals.quantities import Quantities
from derive.integrals.variants import Variants
from derive.results import INFORMATION_QUANTITIES, VARIANT_QUANTITIES
from numeric.effort import OutOfReach
from numeric.precision import Policy


@dataclass(frozen=True)
class Choices:
    """What some quantities need besides the model: the λ of (8), and for (6) the text of Q for each output."""

    tempering: sp.Expr = sp.S.Half
    q: tuple[tuple[str, str], ...] = ()
    q_place: str = "q"


class Evaluator:
    def __init__(self, subject: Subject, choices: Choices | None = None) -> None:
        self.subject, self.choices, self.quantities = subject, choices or Choices(), Quantities(subject)
        self.variants = Variants(self.quantities, self.choices.q, self.choices.q_place)

    @cached_property
    def information(self) -> Information:
        return Information(self.subject, self.choices.tempering)

    def improving(self, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        """Ever better values. Raises `Undecided` or `OutOfReach` if there is none."""
        if quantity in INFORMATION_QUANTITIES:
            return self.information.improving(quantity, m, policy)
        if policy.certify:
            return self._certified(quantity, m, policy)
        return (self.variants if quantity in VARIANT_QUANTITIES else self.quantities).improving(quantity, m, policy)

    def best(self, quantity: str, m: sp.Expr, policy: Policy) -> Found:
        *_, found = self.improving(quantity, m, policy)
        return found

    def _certified(self, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        try:
            if quantity in VARIANT_QUANTITIES:
                yield self.variants.enclosure(quantity, m, policy)
            else:
                yield from enclosures(self.quantities, quantity, m, policy)
        except NotApplicable:
            raise
        except (Undecided, OutOfReach) as why:
            for found in self.improving(quantity, m, replace(policy, certify=False)):
                yield found if found.number.kind == "enclosure" else found.noted(f"not certified: {why}")
