"""I_m itself, and the quantities that need the posterior."""

from derive.integrals.information.answers import Information

__all__ = ["Information"]
