"""The functions of w that a moving surface f(x, w) = 0 pins: it stays in place just when they keep their values."""

from collections.abc import Iterable, Iterator

import sympy as sp

from derive.algebra.domain import Point
from derive.algebra.rank import generic_rank, independent, vanishes_at
from derive.asymptotics.regions import Region
from derive.distance.features import features, separated
from derive.errors import Undecided
from numeric.switches import derivative, factored

Pins = tuple[sp.Expr, ...]


def rank_along(f: sp.Expr, points: list[Point], region: Region) -> int:
    """The dimension that ∇_w f provably spans at the points."""
    slopes = [derivative(f, w) for w in region.continuous if f.has(w)]
    return len(independent([(slopes, points)], len(slopes))) if points else 0


def fitting(candidates: Iterable[Pins], rank: int, region: Region) -> Pins | None:
    """The first of these sets, each of which fixes the surface, that has no more than the rank it is seen to have."""
    generic = region.domain.samples(1, seed=11)[0]
    for functions in candidates:
        w = [v for v in region.continuous if any(eta.has(v) for eta in functions)]
        if min(len(functions), len(w)) <= rank:
            return functions if len(functions) <= rank else tuple(w)
        try:
            if generic_rank([[derivative(eta, v) for v in w] for eta in functions], generic) <= rank:
                return functions
        except Undecided:
            continue
    return None


def of_position(position: sp.Expr, region: Region) -> Iterator[Pins]:
    """Sets that fix a function of w and x."""
    parts = separated(position, region.free)
    if not any(shape.free_symbols & region.free for shape in parts):
        yield tuple(eta for eta in parts.values() if eta.free_symbols)
    for expand in (False, True):
        yield tuple(features([position], region.free, expand))


def of_switch(f: sp.Expr, region: Region) -> Iterator[Pins]:
    """Sets that fix the zeros of f. A common factor does not move them, so only ratios of coefficients count."""
    for expand in (True, False):
        parts = separated(f, region.free, expand)
        usable = [eta for eta in parts.values() if not vanishes_at(eta, region.point)]
        if usable:
            unit = min(usable, key=lambda eta: (len(eta.free_symbols), sp.count_ops(eta), str(eta)))
            ratios = (factored(eta / unit) for eta in parts.values())
            inner = features(parts, region.free, expand)
            yield tuple(dict.fromkeys(eta for eta in (*ratios, *inner) if eta.free_symbols))
