"""The humps of two laws whose divergence is integrated or summed: one for each law, or each component of a mixture.

Where a rule passes over a hump, the integrand is close to 0 at every node, and the rule converges to a wrong value.
So each hump is looked for by its own logarithm, which shows it from far away.
"""

from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from numeric.arithmetic import Double, Floats, Indices, Mask, Numbers
from numeric.panels import Panels
from numeric.stable import divergence, root_gap, sigmoid
from numeric.survey import Height, Survey
from numeric.switches import Switches, derivative, irreducible, solutions

if TYPE_CHECKING:
    from numeric.frames import Frame


@lru_cache(maxsize=1024)
def humps(function: sp.Expr, y: sp.Symbol) -> tuple[tuple[sp.Expr, ...], ...]:
    """Those of each law. None unless the function is a divergence."""
    is_pair = isinstance(function, root_gap | divergence) and all(law.has(y) for law in function.args)
    return tuple(tuple(_terms(law, y)) for law in function.args) if is_pair else ()


def is_mixture(function: sp.Expr, y: sp.Symbol) -> bool:
    return any(len(own) > 1 for own in humps(function, y))


def are_laws(frame: "Frame", function: sp.Expr, y: sp.Symbol) -> Mask:
    """Whether there are humps, and none has a negative weight, as one may past an end of the prior."""
    weights = [hump.as_independent(y, as_Add=False)[0] for own in humps(function, y) for hump in own]
    lawful = np.full(frame.size, bool(weights))
    for weight in weights:
        lawful &= frame.arithmetic.floats(frame.values(weight)) >= 0
    return lawful


def weighted(function: sp.Expr, y: sp.Symbol, weight: sp.Expr) -> sp.Expr:
    """Times a positive weight. A divergence takes that inside, and so keeps its humps."""
    if laws := humps(function, y):
        return function.func(*(sp.Add(*(weight * hump for hump in own)) for own in laws))
    return weight * function


@lru_cache(maxsize=1024)
def hump_factors(function: sp.Expr, y: sp.Symbol) -> list[tuple[list[sp.Expr], bool]]:
    """The factors of each hump that hold y, and whether the two laws share it."""
    laws, found = humps(function, y), dict[tuple[sp.Expr, ...], bool]()
    for hump in sum(laws, ()):
        if own := tuple(f for f in sp.Mul.make_args(hump) if f.has(y)):
            found[own] = found.get(own, True) and all(hump in law for law in laws)
    return [(list(own), is_shared) for own, is_shared in found.items()]


def _terms(law: sp.Expr, y: sp.Symbol) -> list[sp.Expr]:
    weight, shape = law.as_independent(y, as_Add=False)
    if isinstance(shape, sp.Piecewise) and len(shape.args) == 2 and shape.args[1] == (0, True):
        inside, condition = shape.args[0]
        return [weight * sp.Piecewise((term, condition), (0, True)) for term in _terms(inside, y)]
    # The terms of a difference need not die out one by one.
    if shape.is_Add and not any(term.as_independent(y, as_Add=False)[0].is_negative for term in shape.args):
        return [weight * hump for term in shape.args for hump in _terms(term, y)]
    return [law]


@lru_cache(maxsize=1024)
def _logarithm(hump: sp.Expr, y: sp.Symbol, signed: bool = False) -> sp.Expr:
    """Up to a constant, in a form that does not underflow. A `signed` one is only fit to be differentiated."""
    if not hump.has(y):
        return sp.S.Zero
    if isinstance(hump, sp.Piecewise):
        return sp.Piecewise(
            *((-sp.oo if f == 0 else _logarithm(f, y, signed), c) for f, c in hump.args), evaluate=False
        )
    if hump.is_Mul:
        return sp.Add(*(_logarithm(factor, y, signed) for factor in hump.args))
    if isinstance(hump, sp.exp):
        return hump.exp
    base, power = hump.as_base_exp()
    if isinstance(base, sp.gamma | sp.factorial):
        return power * sp.loggamma(base.args[0] + int(isinstance(base, sp.factorial)), evaluate=False)
    return power * sp.log(base if signed else sp.Abs(base, evaluate=False), evaluate=False)


@lru_cache(maxsize=1024)
def modes(function: sp.Expr, y: sp.Symbol) -> Switches:
    """Functions that vanish at the top of each hump. One that waves has too many tops to search for."""
    found: list[sp.Expr] = []
    for hump in dict.fromkeys(sum(humps(function, y), ())):
        for factor in irreducible([_slope(hump, y)]):
            if (roots := solutions(factor, y)) is not None:
                found += irreducible(y - root for root in roots)
            elif not factor.has(sp.sin, sp.cos, sp.tan, sp.Derivative):
                found.append(factor)
    return tuple(dict.fromkeys(found))


def hump_widths(frame: "Frame", function: sp.Expr, y: sp.Symbol, rows: Indices, places: Numbers) -> Floats:
    """ln of the width of the narrowest hump whose top is within a few widths of each place."""
    widths, log_abs = np.full(len(rows), np.inf), frame.arithmetic.log_abs
    there = frame.child({y: places}, rows, frame.nats[rows])
    for hump in dict.fromkeys(sum(humps(function, y), ())):
        if not (slope := _slope(hump, y)).has(sp.Derivative):
            width = -log_abs(there.values(derivative(slope, y))) / 2
            widths = np.fmin(widths, np.where(log_abs(there.values(slope)) + width < 2.5, width, np.inf))
    return np.where(frame.arithmetic.finite(places) & np.isfinite(widths), widths, np.inf)


@lru_cache(maxsize=1024)
def _slope(hump: sp.Expr, y: sp.Symbol) -> sp.Expr:
    """Of its logarithm."""
    log = _logarithm(hump, y, signed=True).replace(lambda f: isinstance(f, sp.Piecewise), _where_positive)
    return derivative(log.replace(sigmoid, lambda z: 1 / (1 + sp.exp(-z))), y)


def _where_positive(log: sp.Piecewise) -> sp.Expr:
    return log.args[0].expr if log.has(-sp.oo) and len(log.args) == 2 else log


def hump_heights(frame: "Frame", function: sp.Expr, y: sp.Symbol) -> tuple[Height, ...]:
    """-ln of each, up to a constant."""

    def height(log: sp.Expr, rows: Indices, x: Numbers) -> Floats:
        return -frame.arithmetic.floats(frame.child({y: x}, rows, np.full(len(x), 3.0)).values(log))

    logs = dict.fromkeys(_logarithm(hump, y) for own in humps(function, y) for hump in own)
    return tuple(partial(height, log) for log in logs)


def out_of_reach(frame: "Frame", function: sp.Expr, y: sp.Symbol, panels: Panels) -> Mask:
    """Where some hump still grows at the limit of a survey: far out, or towards a cut at which it matters."""
    lost, count = np.zeros(frame.size, dtype=bool), len(panels)
    if not (humps(function, y) and count):
        return lost
    nearest, farthest = panels.limits(frame.depth)
    x = _located(panels, np.tile(np.arange(count), 4), np.concatenate([nearest, farthest, nearest + 1, farthest - 1]))
    rows, far = np.tile(panels.row, 2), np.concatenate([np.zeros(count, dtype=bool), panels.endless])
    for logs in _logs_at(frame, function, y, np.tile(rows, 3), np.concatenate([x, panels.start, panels.end])):
        (outer, inner, at_cut), top = logs.reshape(3, -1), np.full(frame.size, -np.inf)
        highest = np.where(at_cut < np.inf, np.fmax(at_cut, outer), outer)
        np.fmax.at(top, rows, highest)
        # A step in the panel's coordinate stretches it by a factor e. Outside a support, `outer` may round into it.
        inward = (highest >= (top - frame.nats - 10)[rows]) & (inner > -np.inf) & (outer - 1 >= inner)
        lost[rows[np.where(far, (outer > -np.inf) & (outer + 1 >= inner), inward)]] = True
        lost |= (top == -np.inf) & isinstance(frame.arithmetic, Double)
    return lost


def unseen(frame: "Frame", function: sp.Expr, y: sp.Symbol, survey: Survey) -> Mask:
    """Where one hump has mass at which the integrand has no value, as when the formula of another overflows."""
    lost, panels, blind = np.zeros(frame.size, dtype=bool), survey.panels, survey.blind
    if not (humps(function, y) and len(blind.y)):
        return lost
    which, places = np.concatenate([blind.panel, survey.samples.panel]), np.concatenate([blind.y, survey.samples.y])
    rows = panels.row[which]
    for logs in _logs_at(frame, function, y, rows, _located(panels, which, places)):
        sizes, top = logs + panels.log_stretch(which, places), np.full(frame.size, -np.inf)
        np.fmax.at(top, rows, sizes)
        matters = sizes > (top - frame.nats - 3)[rows]
        lost[rows[np.flatnonzero(matters[: len(blind.y)])]] = True
    return lost


def ahead(frame: "Frame", function: sp.Expr, y: sp.Symbol, rows: Indices, last: Numbers) -> Mask:
    """Whether a hump still grows at these last terms of a sum, or starts only after them."""
    found = np.zeros(len(rows), dtype=bool)
    if not humps(function, y):
        return found
    for logs in _logs_at(frame, function, y, np.tile(rows, 2), np.concatenate([last, last - 1])):
        found |= logs[: len(rows)] > logs[len(rows) :]
    for test in function.atoms(Relational):
        for start in solutions(test.lhs - test.rhs, y) or ():
            found |= frame.values(start)[rows] > last - 2
    return found


def _located(panels: Panels, which: Indices, places: Floats) -> Numbers:
    return panels.locate(which, panels.arithmetic.numbers(places), np.arange(len(places)))[0]


def _logs_at(frame: "Frame", function: sp.Expr, y: sp.Symbol, rows: Indices, x: Numbers) -> list[Floats]:
    return [-height(rows, x) for height in hump_heights(frame, function, y)]
