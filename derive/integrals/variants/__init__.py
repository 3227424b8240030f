"""The paper's other integrals over the prior."""

from derive.integrals.variants.answers import Variants

__all__ = ["Variants"]
