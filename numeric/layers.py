"""Layers at the ends of a range, where a pole or a branch point lies just outside it.

The mass of 1/(δ + x)² lies within δ of the end, and no node of an even grid gives a sign of it. In u = ln(1 + x/δ) it
is a broad bump, which a Gauss rule sums with few nodes.
"""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1

from numeric.arithmetic import Floats, Indices, Numbers
from numeric.inert import nesting
from numeric.switches import derivative, irreducible, singular, switches

if TYPE_CHECKING:
    from numeric.frames import Frame

END, WIDTH, STRETCHED = (sp.Dummy(name, real=True) for name in ("end", "width", "u"))


@lru_cache(maxsize=256)
def stretched(function: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    """The integrand in u, where the variable is END + WIDTH × (exp(u) - 1). The width has a sign."""
    offset = WIDTH * expm1(STRETCHED)
    return function.xreplace({variable: END + offset}) * sp.Abs(WIDTH + offset, evaluate=False)


def log_widths(frame: "Frame", function: sp.Expr, variable: sp.Symbol, rows: Indices, ends: Numbers) -> Floats:
    """ln of about the distance from each end to the nearest singularity, other than one at the end itself."""
    arithmetic, widths = frame.arithmetic, np.full(len(rows), np.inf)
    if not (poles := _poles(function, variable)) or not len(at := np.flatnonzero(arithmetic.finite(ends))):
        return widths
    there = frame.child({variable: ends[at]}, rows[at], frame.nats[rows[at]])
    blur = arithmetic.log_abs(ends[at]) + 10 - arithmetic.bits * math.log(2)
    for pole, *slopes in poles:
        value = there.values(pole)
        size = arithmetic.log_abs(value)
        own = np.fmin.reduce([(size - arithmetic.log_abs(there.values(f))) / k for k, f in enumerate(slopes, 1)])
        widths[at] = np.fmin(widths[at], np.where(((value > 0) | (value < 0)) & (own > blur), own, np.inf))
    return widths


@lru_cache(maxsize=256)
def _poles(function: sp.Expr, variable: sp.Symbol) -> list[tuple[sp.Expr, ...]]:
    """Functions that vanish at its singularities, each with its first two derivatives."""
    if nesting(function):
        return []
    found = irreducible(f for node in sp.preorder_traversal(function) for f in singular(node))
    gammas = (node.args[-1] for node in sp.ordered(function.atoms(sp.gamma, sp.loggamma, sp.polygamma)))
    poles = dict.fromkeys([*(f for f in switches(function) if f in found), *irreducible(gammas)])
    moving = (f for f in poles if f.has(variable) and f != variable)
    return [(f, slope := derivative(f, variable), derivative(slope, variable)) for f in moving]
