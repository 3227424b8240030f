"""Sums Σ c_i K(x; θ_i) of kernels that are linearly independent for different θ, such as mixtures and tanh networks.

If the terms at w* are all there and all different, another such sum is the same function only if it has the same
terms, in some order. That holds for

- exponentials of polynomials, times a power of one variable: the usual mixtures, and sums of decays;
- tanh, erf, arctan and the sigmoid of affine functions, where (c, θ) and (-c, -θ) are one term;
- sines and cosines of affine functions, whose frequencies must agree up to sign.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.forms import logarithm
from derive.algebra.rank import vanishes_at
from derive.distance.features import core, separated
from numeric.stable import sigmoid, stabilised

Spelling = dict[Hashable, sp.Expr]
"""The numbers that make up one term. A key that is missing stands for 0."""

_WEIGHT = "weight"


@dataclass(frozen=True)
class Term:
    """`spellings` are the sets of numbers that give this same term."""

    spellings: tuple[Spelling, ...]


def terms(f: sp.Expr, over: Domain, parameters: Domain, point: Point) -> list[Term]:
    """The terms of f, if it is a one-to-one function of such a sum, and they are distinct at the point. Else none."""
    w = frozenset(parameters.variables)
    parts = separated(core(f), w, expand=True)
    moving = {shape: weight for shape, weight in parts.items() if shape.free_symbols & w}
    if not moving or any(r.parts and r.high != sp.oo and f.has(r.variable) for r in over.ranges):
        return []
    found = _exponentials(parts, w, parameters + over)
    if (
        not found
        and all(shape.is_polynomial() for shape in parts.keys() - moving)
        and not any(r.parts for r in over.ranges)
    ):
        kernels = {shape: stabilised(shape) for shape in moving}
        if len({sp.sin if isinstance(k, sp.cos) else type(k) for k in kernels.values()}) == 1:
            found = [_ridge(kernels[shape], weight, w, point) for shape, weight in moving.items()]
    if not all(term.spellings and not vanishes_at(term.spellings[0][_WEIGHT], point) for term in found):
        return []
    for first, second in combinations(found, 2):
        for other in second.spellings:
            one = first.spellings[0]
            gaps = (one.get(key, sp.S.Zero) - other.get(key, sp.S.Zero) for key in (one | other).keys() - {_WEIGHT})
            if all(vanishes_at(gap, point) for gap in gaps):
                return []
    return found


def _exponentials(parts: dict[sp.Expr, sp.Expr], w: frozenset[sp.Symbol], domain: Domain) -> list[Term]:
    spellings: list[Spelling] = []
    for shape, weight in parts.items():
        exponent = separated(logarithm(shape, domain), w)
        scale = weight * sp.exp(exponent.pop(sp.S.One, sp.S.Zero))
        spellings.append({_WEIGHT: scale} | exponent)
    statistics = {key for spelling in spellings for key in spelling if isinstance(key, sp.Expr)}
    values = {t: {spelling.get(t, sp.S.Zero) for spelling in spellings} for t in statistics}
    varying = [t for t in statistics if len(values[t]) > 1 or any(value.free_symbols for value in values[t])]
    others = [t for t in varying if not t.is_polynomial()]
    logs = all(isinstance(t, sp.log) and t.args[0].replace(sp.Abs, sp.Id).is_Symbol for t in others)
    if any(t.free_symbols & w for t in statistics) or len(others) > 1 or not logs:
        return []
    return [Term((spelling,)) for spelling in spellings]


def _ridge(kernel: sp.Expr, weight: sp.Expr, w: frozenset[sp.Symbol], point: Point) -> Term:
    if not isinstance(kernel, sp.tanh | sp.erf | sp.atan | sigmoid | sp.sin | sp.cos):
        return Term(())
    line = separated(kernel.args[0], w)
    slopes = {x: slope for x, slope in line.items() if x != 1}
    if not all(x.is_Symbol for x in slopes) or all(vanishes_at(slope, point) for slope in slopes.values()):
        return Term(())
    if isinstance(kernel, sp.sin | sp.cos):
        return Term(tuple({_WEIGHT: weight**2} | {x: s * slope for x, slope in slopes.items()} for s in (1, -1)))
    return Term(tuple({_WEIGHT: s * weight} | {x: s * slope for x, slope in line.items()} for s in (1, -1)))
