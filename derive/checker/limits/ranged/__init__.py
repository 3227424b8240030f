"""Integrals, sums and products as their parameter tends to a point, where they have no closed form.

Each method gives some terms and a bounded remainder, and proves its theorem's hypotheses, convergence among them.
`setting` is what they share, `methods` tries them in turn, and `majorants` bounds uniformly in the parameter.
"""

from derive.checker.limits.ranged.methods import expanded

__all__ = ["expanded"]
