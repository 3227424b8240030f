"""√P in an orthonormal basis whose first vector is √P at a centre, for the five families with a quadratic variance.

The affinity of two laws is then Σ φ_k(a) φ_k(b), so a mean over pairs is a sum of squared means. The φ_k² are the
masses of a Poisson, binomial or negative binomial law, which bounds what is left after some terms.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy.codegen.cfunctions import expm1

from numeric.stable import root_gap, surprisal

_MOST_TERMS = 48


def terms_needed(kind: str, count: sp.Expr, m: int, nats: float) -> int:
    """About the best fit to m examples, the terms fall by a factor 2m each. With heavy tails they fall more slowly."""
    terms = math.ceil(nats / math.log(2 * m) * (1.5 if kind in ("gamma", "negative binomial") else 1))
    return min(terms, _MOST_TERMS, int(count) if kind == "binomial" else terms)


@dataclass(frozen=True)
class Basis:
    """For `count` draws of the family at `theta`. `opposite` is 1 − centre, written so that it cannot round below 0."""

    kind: str
    count: sp.Expr
    centre: sp.Expr
    opposite: sp.Expr
    theta: sp.Expr

    @cached_property
    def offset(self) -> sp.Expr:
        a, f = self.theta, self.centre
        if self.kind == "normal":
            return (a - f) / 2
        if self.kind == "poisson":
            return sp.sqrt(a) - sp.sqrt(f)
        if self.kind == "binomial":
            return sp.sqrt(a) * sp.sqrt(self.opposite) - sp.sqrt(f) * sp.sqrt(1 - a)
        p, q = sp.sqrt(1 - a), sp.sqrt(self.opposite)
        return (a - f) / (a + f) if self.kind == "gamma" else (p - q) * (1 + p * q) / (a + f - a * f)

    def growth(self, k: int) -> sp.Expr:
        """φ_{k+1} is φ_k times `ratio` times the root of this."""
        return (self.count + {"normal": 0, "poisson": 0, "binomial": -k}.get(self.kind, k)) / (k + 1)

    @property
    def ratio(self) -> sp.Expr:
        return self.offset / (1 - self._gap) if self.kind == "binomial" else self.offset

    def _ways(self, k: int) -> sp.Expr:
        return sp.Mul(*map(self.growth, range(k)))

    @cached_property
    def _gap(self) -> sp.Expr:
        """Δ from the centre for one draw, written so that nothing cancels."""
        a, f = self.theta, self.centre
        if self.kind in ("normal", "poisson"):
            return -expm1(-(self.offset**2) / 2, evaluate=False)
        if self.kind == "gamma":
            return 2 * root_gap(a, f) / (a + f)
        gaps = root_gap(a, f) + root_gap(1 - a, self.opposite)
        return (
            gaps if self.kind == "binomial" else gaps * (1 + sp.sqrt(1 - a) * sp.sqrt(self.opposite)) / (a + f - a * f)
        )

    def _log_affinity(self, draws: sp.Expr) -> sp.Expr:
        if self.kind in ("normal", "poisson"):
            return -draws * self.offset**2 / 2
        return -draws * surprisal(self._gap)

    @property
    def distance(self) -> sp.Expr:
        """1 − φ_0, which is Δ from the centre."""
        return self._gap if self.count == 1 else -expm1(self._log_affinity(self.count), evaluate=False)

    def component(self, k: int) -> sp.Expr:
        affinity = sp.exp(self._log_affinity(self.count - k * int(self.kind == "binomial")))
        return sp.sqrt(self._ways(k)) * self.offset**k * affinity

    def rest(self, terms: int) -> sp.Expr:
        """A bound on Σ φ_k² over k > terms."""
        ways = self._ways(terms + 1)
        return (sp.Max(1, ways) if self.kind in ("gamma", "negative binomial") else ways) * self.offset ** (
            2 * terms + 2
        )
