"""Where the variables range, and the lengths over which the polynomials change there.

A sampler meets only what has some mass at a small m. So an unbounded variable gets a Gaussian envelope that is wide
enough for every polynomial, and polynomials with features far smaller than the region are declined.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import sympy as sp
from numpy.random import Generator

from numeric.arithmetic import Floats
from numeric.sampling.crossings.polynomials import NotAlgebraic, Polynomial
from numeric.sampling.doubles import doubles

_DRAWS = 1024
_FINEST = 1e-3
"""The least length of a feature, beside the width of the region."""


@dataclass(frozen=True)
class Span:
    """The ends may hold earlier variables. The `centre` is a place where valleys are likely to meet."""

    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    centre: sp.Expr

    @property
    def walls(self) -> list[sp.Expr]:
        """Each is positive inside."""
        return [gap for gap in (self.variable - self.low, self.high - self.variable) if not gap.has(sp.oo, -sp.oo)]

    @property
    def is_bounded(self) -> bool:
        return len(self.walls) == 2


def reach_of(spans: Iterable[Span], polynomials: Iterable[Polynomial]) -> float:
    """The width of the envelope: twice the largest length at which terms of two degrees balance."""
    places = [abs(x) for span in spans for x in (span.low, span.high, span.centre) if x.is_Rational]
    logs = [math.log(max(1, *places))]
    for f in polynomials:
        largest: dict[int, float] = {}
        for powers, c in f.terms():
            largest[int(sum(powers))] = max(largest.get(int(sum(powers)), 0), math.log(abs(int(c.p))))
        top = max(largest)
        logs += [(size - largest[top]) / (top - degree) for degree, size in largest.items() if degree < top]
    if max(logs) > 100:
        raise NotAlgebraic("the scales of the model are too far apart")
    return 2 * math.exp(max(logs))


def drawn(spans: Iterable[Span], reach: float, rng: Generator) -> Floats:
    """Rows that fill the region."""
    columns: dict[sp.Symbol, Floats] = {}
    for span in spans:
        frame, bell = doubles(dict(columns), _DRAWS), reach * rng.standard_normal(_DRAWS)
        ends = [frame.values(end) for end in (span.low, span.high) if end not in (sp.oo, -sp.oo)]
        if span.is_bounded:
            columns[span.variable] = ends[0] + (ends[1] - ends[0]) * rng.random(_DRAWS)
        else:
            columns[span.variable] = ends[0] + (1 if span.high == sp.oo else -1) * np.abs(bell) if ends else bell
    return np.stack(list(columns.values()), axis=1)


def check_scales(polynomials: Iterable[Polynomial], draws: Floats) -> None:
    """Two terms that differ by a large factor balance only in a sliver, which might decide d and never be met."""
    log_sizes = np.log(np.quantile(np.abs(draws), 0.9, axis=0))
    for f in polynomials:
        terms = [(np.array(powers, dtype=float), math.log(abs(int(c.p)))) for powers, c in f.terms()]
        for (p, a), (q, b) in combinations(terms, 2):
            steps = max(np.maximum(p - q, 0).sum(), np.maximum(q - p, 0).sum())
            if not abs(a - b + (p - q) @ log_sizes) < -steps * math.log(_FINEST):
                raise NotAlgebraic("the scales of the model are too far apart")
