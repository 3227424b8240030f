"""Rigorous enclosures of the bounds."""

import sympy as sp

from derive.errors import Undecided
from derive.integrals.found import Found
from derive.integrals.quantities import Quantities
from derive.integrals.variants import Variants
from numeric.precision import Policy


def enclosure(quantities: Quantities, variants: Variants, quantity: str, m: sp.Expr, policy: Policy) -> Found:
    raise Undecided("no method applies")
