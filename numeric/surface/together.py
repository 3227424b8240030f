"""U at many pairs (w*, w), with one rule for each integral or sum in it."""

import math
from functools import lru_cache

import numpy as np
import sympy as sp

from numeric.arithmetic import Indices, Numbers
from numeric.effort import Unresolved
from numeric.frames import Frame
from numeric.inert import nesting
from numeric.logscale import in_exponents, in_logarithm
from numeric.paired import is_paired
from numeric.pairs import Pairs
from numeric.surface.lattices import terms
from numeric.surface.pairings import Pairing
from numeric.surface.rules import Line

_MARGIN = 1.0
_MOST_NATS = 66

Groups = dict[sp.Symbol, Indices]


def together(frame: Frame, function: sp.Expr, groups: Groups, sample: Indices | None) -> Numbers:
    """NaN where rounding is in the way. The `sample` chooses the rules, or all the pairs do if there is none."""
    if nesting(function) > 1:
        raise Unresolved("the integrals are nested")
    arithmetic, nats, every = frame.arithmetic, float(frame.nats.max()), np.arange(frame.size)
    (outer, names), asked = _named(function), nats + _MARGIN
    # A function such as -ln(1 - Δ) can magnify the errors of its integrals, and then asks more of them.
    for _ in range(2):
        sums = {name: _summed(frame, node, groups, sample, asked) for node, name in names.items()}
        centres = {name: found.centres() for name, found in sums.items()}
        values = arithmetic.centres(frame.child(centres, every, frame.nats).values(outer))
        excess = np.full(frame.size, -np.inf)
        for name, found in sums.items():
            errors = arithmetic.numbers(found.radius + math.exp(-asked) * np.abs(found.high))
            moved = frame.child(centres | {name: centres[name] + errors}, every, frame.nats).values(outer)
            change = arithmetic.log_abs(arithmetic.centres(moved - values)) - arithmetic.log_abs(values)
            excess = np.logaddexp(excess, change + nats)
        if outer.is_Symbol or (excess < 0).all() or asked >= _MOST_NATS:
            break
        asked = min(asked + np.nan_to_num(excess, nan=np.inf).max() + 2, _MOST_NATS)
    return np.where(excess < 0, values, arithmetic.constant(math.nan))


@lru_cache(maxsize=64)
def _named(function: sp.Expr) -> tuple[sp.Expr, dict[sp.Expr, sp.Symbol]]:
    """With a symbol for each integral or sum, and those symbols."""
    names = {node: sp.Dummy(real=True) for node in sp.ordered(function.atoms(sp.Integral, sp.Sum))}
    return function.xreplace(names), names


def _summed(frame: Frame, node: sp.Integral | sp.Sum, groups: Groups, sample: Indices | None, nats: float) -> Pairs:
    function, (x, low, high) = node.function, node.limits[0]
    if is_sum := isinstance(node, sp.Sum):
        function = in_exponents(function, x)
    else:
        function, x, low, high = in_logarithm(function, x, low, high)
    if not is_paired(function, (x,)):
        raise Unresolved("the integrand cannot be computed in pairs")
    pairing = Pairing.of(frame, function, x, groups)
    if is_sum:
        return pairing.sums(*terms(pairing if sample is None else pairing[sample], low, high, nats), nats)
    return pairing.sums(*Line(pairing, sample, low, high).rule(nats), nats)
