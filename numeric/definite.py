"""The integrals and sums inside an expression, at every point of a frame. One that does not converge is NaN."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from numeric.arithmetic import Floats, Indices, Numbers
from numeric.cuts import Cuts
from numeric.dense import dense_integral
from numeric.fades import fades
from numeric.humps import ahead, are_laws, hump_heights, humps, is_mixture, modes, out_of_reach, unseen, weighted
from numeric.inert import Integral, Sum, nesting
from numeric.logscale import in_logarithm
from numeric.panels import Panels
from numeric.quadrature import Integrand, integrate
from numeric.reaches import evenly, has_waves, search_reach
from numeric.stable import divergence, root_gap
from numeric.survey import Grain
from numeric.switches import landmarks, spikes, switches
from numeric.trapezoid import Values

if TYPE_CHECKING:
    from numeric.frames import Frame

_MOST_TERMS = 1 << 21
_DEEPEST_EVENLY = 250
_EVEN_PIECES = (12, 60, 300)


@lru_cache(maxsize=1024)
def _outermost(node: sp.Integral | sp.Sum) -> tuple[sp.Expr, sp.Symbol, sp.Expr, sp.Expr]:
    *inner, (variable, low, high) = node.limits
    return node.func(node.function, *inner) if inner else node.function, variable, low, high


def definite_integral(frame: "Frame", node: sp.Integral) -> Numbers:
    """The integral, to the frame's accuracy relative to ∫|f|. It is 0 where the limits are in the wrong order."""
    return np.concatenate([_either_way(part, *in_logarithm(*_outermost(node))) for part in frame.batches()])


def _either_way(
    frame: "Frame", function: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr, doublings: int = 2
) -> Numbers:
    """On one grid, or else by a survey. That has its depth and precision doubled where a hump is out of its reach."""
    reach = search_reach(frame, function, variable, low, high)
    cuts, hard = Cuts(frame, variable, low, high, reach), switches(function)
    result, rest = np.tile(frame.arithmetic.constant(math.nan), frame.size), np.arange(frame.size)
    many = frame.size >= 16 or frame.levels + nesting(function) * bool(frame.levels) > 1
    is_wavy = sp.oo in (-low, high) and reach < 1e6 and has_waves(function, variable)
    tops, mixed = modes(function, variable), is_mixture(function, variable)
    # Components that are narrow or far apart need a grid that is cut at each, and waves one that is cut evenly.
    grids = [(False, 0)] * (not is_wavy) + [(True, 0)] * mixed + [(mixed, n) for n in _EVEN_PIECES if is_wavy]
    for apart, pieces in grids if (many or is_wavy) and not _has_moving_support(function) else ():
        points = evenly(frame, cuts.of(hard + tops * apart)[rest], reach, pieces)
        result[rest] = dense_integral(frame, function, variable, points, apart)
        if not len(left := np.flatnonzero(~frame.arithmetic.finite(result[rest]))):
            return result
        frame, rest = frame.child({}, left, frame.nats[left]), rest[left]
    points = cuts.of(hard + landmarks(function) + tops, anchor=True)[rest]
    kinks = cuts.of(hard + spikes(function) + tops * mixed)[rest]
    lost = out_of_reach(frame, function, variable, Panels.from_cuts(frame.arithmetic, points))
    if len(at := np.flatnonzero(~lost)):
        part = frame.child({}, at, frame.nats[at]) if lost.any() else frame
        result[rest[at]] = _surveyed(part, function, variable, points[at], kinks[at])
    failed = np.isnan(frame.arithmetic.floats(result[rest])) & are_laws(frame, function, variable)
    if doublings and len(at := np.flatnonzero(failed)):
        with (finer := frame.arithmetic.finer(math.ceil(frame.depth / math.log(2)) + 64)).scope():
            part = frame.take(at, finer)
            part.depth *= 2
            found = finer.centres(_either_way(part, function, variable, low, high, doublings - 1))
            result[rest[at]] = found if result.dtype == object else finer.floats(found)
    return result


@lru_cache(maxsize=1024)
def _has_moving_support(function: sp.Expr) -> bool:
    """Then two laws differ on a sliver. Only the survey notices when that is too thin for the precision."""
    return any(node.has(sp.Piecewise) for node in function.atoms(divergence, root_gap))


def _is_sliver(function: sp.Expr, variable: sp.Symbol) -> bool:
    """Whether it compares single laws whose support moves. Cuts mark those, so a survey needs no guide to them."""
    return _has_moving_support(function) and not is_mixture(function, variable)


def _surveyed(frame: "Frame", function: sp.Expr, variable: sp.Symbol, points: Numbers, kinks: Numbers) -> Numbers:
    arithmetic = frame.arithmetic

    def at(rows: Indices, x: Numbers, nats: Floats) -> Numbers:
        frame.budget.spend(300 + len(rows) * (0.15 + 6 * arithmetic.cost))
        return frame.child({variable: x}, rows, nats).values(function)

    def height(rows: Indices, x: Numbers) -> Floats:
        return -arithmetic.log_abs(at(rows, x, np.full(len(rows), 2.0)))

    def terms(rows: Indices, x: Numbers, nats: Floats) -> Values:
        return Values(at(rows, x, nats + 1)[None, :], np.full((1, len(rows)), -np.inf))

    # A layer that fades can lie between sparse samples, and then Gauss rules, which serve many points, would miss it.
    is_layered, is_shallow = frame.size > 4 and bool(fades(function, variable)), frame.depth < _DEEPEST_EVENLY
    grain: Grain = "fine" if frame.size <= 4 else "deep" if is_layered and is_shallow else "usual"
    guides = () if _is_sliver(function, variable) else hump_heights(frame, function, variable)
    integrand = Integrand(height, terms, 1, frame.depth, grain, not nesting(function), guides=guides)
    survey = integrand.survey(Panels.from_cuts(arithmetic, points), frame.size)
    result = integrate(
        integrand, survey, frame.nats + 2, frame.ceiling, None if is_layered and not is_shallow else kinks
    )
    allowed = np.maximum(-survey.lowest, arithmetic.log_abs(result.numbers[0]))
    converged = (result.log_errors[0] <= np.maximum(allowed, -frame.ceiling) - frame.nats) | survey.infinite
    if guides:
        converged &= ~unseen(frame, function, variable, survey)
    return np.where(converged, result.numbers[0], arithmetic.constant(math.nan))


def definite_sum(frame: "Frame", node: sp.Sum) -> Numbers:
    """The sum over the integers from a finite lower limit."""
    return np.concatenate([_sum(part, *_outermost(node)) for part in frame.batches()])


def _sum(frame: "Frame", function: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Numbers:
    """Terms are added in blocks of doubling length, until they die out or are smooth enough to integrate."""
    arithmetic = frame.arithmetic
    if low == -sp.oo:
        mirrored = function.xreplace({variable: -variable})
        if high != sp.oo:
            return _sum(frame, mirrored, variable, -high, sp.oo)
        return _sum(frame, function, variable, sp.S.Zero, high) + _sum(frame, mirrored, variable, sp.S.One, high)
    start = frame.values(low)
    count = np.floor(arithmetic.floats(frame.values(high - low)) + 1e-9) + 1
    total, size = (np.tile(arithmetic.constant(0), frame.size) for _ in range(2))
    # Past its top, a Poisson law dies out sooner than its integral could be taken.
    live, done, plain = np.flatnonzero(count > 0), 0, 1024 if function.has(sp.factorial) else 256
    while len(live):
        if done >= _MOST_TERMS or (high == sp.oo and done >= max(plain, 8 * frame.nats.max())):
            rest = frame.child({}, live, frame.nats[live])
            total[live] += _smooth_tail(rest, function, variable, low + done) if high == sp.oo else math.nan
            break
        length = int(min(max(done, 32), count[live].max() - done, max(32, (1 << 18) // len(live))))
        row, k = np.nonzero(np.arange(done, done + length) < count[live, None])
        rows = live[row]
        points = arithmetic.centres(start[rows] + arithmetic.numbers((k + done).astype(float)))
        terms = frame.child({variable: points}, rows, frame.nats[rows] + 1).values(function)
        if terms.dtype != object and humps(function, variable):
            # In doubles, a power such as wᵏ overflows long before its term does.
            terms = np.where(np.isinf(terms), np.nan, terms)
        first = np.flatnonzero(k == 0)
        total[live] += np.add.reduceat(terms, first)
        size[live] += np.add.reduceat(np.abs(terms), first)
        done += length
        late = np.add.reduceat(np.where(k >= length // 2, np.abs(terms), arithmetic.constant(0)), first)
        negligible = arithmetic.log_abs(late) < arithmetic.log_abs(size[live]) - frame.nats[live] - 8
        if len(at := np.flatnonzero(negligible & np.isinf(count[live]))):
            negligible[at] = ~ahead(frame, function, variable, live[at], points[first[at] + length - 1])
        spoilt = ~(arithmetic.log_abs(size[live]) < np.inf)
        live = live[(count[live] > done) & ~(negligible & np.isinf(count[live])) & ~spoilt]
    return total


def _smooth_tail(frame: "Frame", function: sp.Expr, variable: sp.Symbol, start: sp.Expr) -> Numbers:
    """Σ f(k) from `start` on, for an f that varies slowly there: a power law, or a distant broad mode.

    A smooth window hands the sum over to an integral. By Poisson's formula the two agree to exp(-π²σ²).
    """
    nats = float(frame.nats.max()) + 8
    sigma = math.ceil(math.sqrt(nats) / 2)
    half = math.ceil(sigma * math.sqrt(nats))
    point = sp.Dummy(real=True)
    body, place = function.xreplace({variable: point}), (point - start - half) / sigma
    near = Sum(body * sp.erfc(place) / 2, (point, start, start + 2 * half))
    far = Integral(weighted(body, point, sp.erfc(-place) / 2), (point, start, sp.oo))
    return frame.values(near) + frame.values(far)
