"""Gauss–Legendre quadrature with a proved error.

If |f| ≤ M inside the ellipse with foci ±1 whose semi-axes add up to ρ, and f is analytic there, then n points give
∫f over [-1, 1] to within 64 M / (15 (ρ - 1) ρ^(2n - 1)).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from flint import acb, arb, ctx

_ELLIPSES = (2.25, 3.5, 5.5, 9.0, 20.0, 100.0, 1e4, 1e8, 1e16)


@dataclass(frozen=True)
class Rule:
    """`points` on [centre - half, centre + half], and the error of each integrand with them."""

    centre: arb
    half: arb
    points: int
    errors: tuple[arb, ...]

    def nodes(self) -> list[tuple[arb, arb]]:
        """With their weights."""
        return [(self.centre + self.half * node, self.half * weight) for node, weight in _nodes(self.points, ctx.prec)]

    def apply(self, f: Callable[[arb], Sequence[arb]]) -> list[arb]:
        sums = [arb(0)] * len(self.errors)
        for node, weight in _nodes(self.points, ctx.prec):
            values = f(self.centre + self.half * node)
            sums = [total + weight * value for total, value in zip(sums, values, strict=True)]
        return [total * self.half + error * arb(0, 1) for total, error in zip(sums, self.errors, strict=True)]


@lru_cache(maxsize=64)
def _nodes(n: int, bits: int) -> list[tuple[arb, arb]]:
    right = [arb.legendre_p_root(n, k, weight=True) for k in range(n // 2)]
    return right + [(-node, weight) for node, weight in right]


def shortest_rule(
    sizes: Callable[[acb], Sequence[arb] | None], low: arb, high: arb, tolerances: Sequence[arb], most: int
) -> Rule | None:
    """`sizes` bounds the integrands on a box, and is None unless they are analytic there."""
    centre, half, best = (low + high) / 2, (high - low) / 2, None
    for rho in map(arb, _ELLIPSES):
        bounds = sizes(acb(centre + half * arb(0, 1) * (rho + 1 / rho) / 2, half * arb(0, 1) * (rho - 1 / rho) / 2))
        if bounds is None:
            break
        factors = [64 * half * bound * rho / (15 * (rho - 1)) for bound in bounds]
        excess = max((factor / tolerance).upper() for factor, tolerance in zip(factors, tolerances, strict=True))
        needed = float(max(excess, arb(2)).log() / (2 * rho.log()))
        if not needed < (best[0] if best else 8 * most):
            break
        best = needed, rho, factors
    if best is None or best[0] > most:
        return None
    needed, rho, factors = best
    # Few lengths, since each costs its nodes.
    n = 2 * math.ceil(1.3 ** math.ceil(math.log(max(needed / 2, 1), 1.3)))
    return Rule(centre, half, n, tuple((factor / rho ** (2 * n)).upper() for factor in factors))
