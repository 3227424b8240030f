"""A free energy in two variables, by quadrature that follows the valleys of the potential through their crossings.

The valleys are the curves on which a polynomial inside the potential vanishes. Each line across them is cut at the
roots of those polynomials, and the family of lines is cut where two roots meet or one leaves the range. Beside each
cut the integrand is smooth in the logarithm of the distance, however many orders of magnitude it spans.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, pairwise

import numpy as np
import sympy as sp
from flint import arb, arb_poly, fmpq, fmpq_poly
from mpmath import mpf

from numeric.approximation import Approximation
from numeric.arithmetic import Arb, Floats, Indices, Numbers
from numeric.effort import Budget, OutOfReach
from numeric.frames import Frame
from numeric.free_energy import FreeEnergy
from numeric.inert import nesting
from numeric.planes import Planes, planes_of
from numeric.problem import Axis, Problem
from numeric.roots import near_zeros
from numeric.stable import stabilised

_TOLERANCE, _MOST_ROUNDS, _LARGEST_LOG, _HIGHEST_DEGREE = 3e-5, 24, 480.0, 30
_PLACES = (1 - np.cos(np.pi * np.arange(13) / 12)) / 2

Integrand = Callable[[Indices, Numbers], tuple[Floats, Floats, Floats]]
"""For points of the given lines: ln of the density, ln of what it weighs, and columns to be averaged."""


def _rule(places: Floats) -> Floats:
    moments = [0 if k % 2 else 1 / (1 - k * k) for k in range(len(places))]
    basis = np.polynomial.chebyshev.chebvander(2 * places - 1, len(places) - 1)
    return np.asarray(np.linalg.solve(basis.T, moments), dtype=float)


_FINE, _COARSE = _rule(_PLACES), _rule(_PLACES[::2])


@dataclass(frozen=True)
class Valleys:
    """`curves` are polynomials in (inner, outer), and `meetings` polynomials in the outer variable."""

    potential: sp.Expr
    outer: Axis
    inner: Axis
    curves: tuple[sp.Poly, ...]
    meetings: tuple[sp.Poly, ...]
    planes: Planes | None = None


@lru_cache(maxsize=16)
def valleys_of(problem: Problem) -> Valleys | None:
    """None unless the valleys are all known, and are more than one straight line or a monomial's axes."""
    if len(problem.axes) != 2 or problem.average or any(a.atoms for a in problem.axes):
        return None
    outer, inner = problem.axes
    if nesting(problem.potential):
        if problem.potential.free_symbols != {outer.variable, inner.variable} or not (planes := planes_of(problem)):
            return None
        lines = tuple(sp.Poly(inner.variable - c, inner.variable, outer.variable) for c in planes.zeros[1])
        places = tuple(sp.Poly(outer.variable - c, outer.variable) for c in planes.zeros[0])
        return Valleys(problem.potential, outer, inner, lines, places, planes)
    found = _polynomials(problem.potential)
    if not found or problem.potential.free_symbols != {outer.variable, inner.variable}:
        return None
    is_box = not sp.Tuple(inner.low, inner.high).free_symbols
    if is_box and sum(sp.degree(f, outer.variable) - sp.degree(f, inner.variable) for f in found) < 0:
        outer, inner = (outer, inner) if inner.density.has(outer.variable) else (inner, outer)
    walls = [sp.numer(sp.together(inner.variable - end)) for end in (inner.low, inner.high) if not end.is_infinite]
    polys = [f.as_poly(inner.variable, outer.variable) for f in (*found, *walls)]
    if not all(p is not None and (p.domain.is_QQ or p.domain.is_ZZ) for p in polys):
        return None
    curves = list(dict.fromkeys(f for p in polys[: len(found)] for f, _ in p.factor_list()[1]))
    degrees = [f.total_degree() for f in curves]
    is_plain = problem.potential.is_Mul and problem.potential.is_polynomial() and all(f.is_monomial for f in curves)
    is_bent = any(f.total_degree() > 1 and _changes_sign(f) for f in curves)
    is_mixed = any(min(m) > 0 and sum(m) > 2 for f in curves for m in f.monoms())
    is_crossed = len(found) == 1 and sum(map(_changes_sign, curves)) > 1
    if is_plain or not (is_bent or is_mixed or is_crossed) or max(degrees) > _HIGHEST_DEGREE:
        return None
    across = [f for f in dict.fromkeys([*curves, *polys[len(found) :]]) if f.degree(0) > 0]
    meetings = [f.as_expr() for f in curves if f.degree(0) == 0]
    meetings += [f.resultant(g).as_expr() for f, g in (*combinations(across, 2), *((f, f.diff(0)) for f in across))]
    factors = {f for g in meetings if g != 0 for f, _ in sp.Poly(g, outer.variable).factor_list()[1]}
    curves = [f for f in curves if f.degree(0) > 0]
    return Valleys(stabilised(problem.potential), outer, inner, tuple(curves), tuple(factors))


def _changes_sign(f: sp.Poly) -> bool:
    grid = [sp.Rational(k, 7) for k in (-20, -6, -1, 2, 5, 19)]
    return len({sp.sign(f(x, y)) for x in grid for y in grid} - {0}) > 1


def _polynomials(f: sp.Expr) -> list[sp.Expr] | None:
    """Some whose zeros hold those of f."""
    if not f.free_symbols:
        return []
    if f.is_polynomial():
        return [f]
    if f.is_Mul or (f.is_Add and all(term.is_nonnegative for term in f.args)):
        parts = [_polynomials(term) for term in f.args]
        return None if None in parts else [p for part in parts for p in part or ()]
    if isinstance(f, sp.Abs | sp.tanh | sp.atan) or (f.is_Pow and f.exp.is_number and not 0 < f.exp < 1):
        return _polynomials(f.args[0])
    # One monotone function inside another, which between them are 0 where the polynomial at the core is.
    core = f
    while not core.is_polynomial():
        inside = [arg for arg in core.args if arg.free_symbols]
        is_periodic = isinstance(core, sp.sin | sp.cos | sp.tan | sp.Piecewise)
        if (
            len(inside) != 1
            or (core is f and f.is_Pow)
            or is_periodic
            or (core.is_Pow and core.exp.is_even)
            or isinstance(core, sp.Abs)
        ):
            return None
        core = inside[0]
    constant = core.xreplace(dict.fromkeys(core.free_symbols, sp.S.Zero))
    for level in (constant, sp.S.Zero):
        if f.xreplace({core: level}).replace(lambda g: g.func.__name__ == "cancelling", lambda g: g.args[0]) == 0:
            return [core - level]
    return [] if f.is_positive else None


@lru_cache(maxsize=64)
def energy_along(valleys: Valleys, m: sp.Expr) -> FreeEnergy:
    """To about five digits."""
    if (log_m := float(sp.log(m))) > _LARGEST_LOG:
        raise OutOfReach("the valleys are too narrow at this m")
    depth, outer, inner = 1.25 * log_m + 60, valleys.outer, valleys.inner
    arithmetic = Arb(int(depth / math.log(2)) + 60)

    def frame(values: dict[sp.Symbol, Numbers]) -> Frame:
        return Frame(arithmetic, values, np.full(max(map(len, values.values()), default=1), 15.0), depth, Budget())

    def logs(numbers: Numbers) -> Floats:
        return np.log(np.maximum(np.nan_to_num(arithmetic.floats(numbers)), 0))

    def ends(axis: Axis, at: Frame) -> tuple[Numbers, ...]:
        places = (sp.sign(end) * sp.Integer(10) ** 100 if end.is_infinite else end for end in (axis.low, axis.high))
        return tuple(arithmetic.centres(at.values(place)) for place in places)

    def across(_: Indices, x: Numbers) -> tuple[Floats, Floats, Floats]:
        x = arithmetic.centres(x)
        lines = frame({outer.variable: x})
        spans = list(zip(*ends(inner, lines), strict=True))
        roots = ([r for rows in tables for r in _dips(rows, at, *span)] for at, span in zip(x, spans, strict=True))
        cuts = [_cuts(low, high, own) for (low, high), own in zip(spans, roots, strict=True)]

        def point(rows: Indices, y: Numbers) -> tuple[Floats, Floats, Floats]:
            here = frame({outer.variable: x[rows], inner.variable: y})
            if valleys.planes:
                energy = np.exp(log_m + valleys.planes.logs(x[rows], y))
            else:
                energy = arithmetic.floats(here.values(m * valleys.potential))
            energy = np.clip(np.nan_to_num(energy, nan=1e30), 0, 1e30)
            return logs(here.values(inner.density)), -energy, np.stack([energy, 0 * energy], axis=-1)

        mass, means = _integrals(point, cuts, depth)
        return logs(lines.values(outer.density)), mass, means

    with arithmetic.scope():
        rows = (sp.Poly(f, inner.variable).all_coeffs() for f in valleys.curves)
        tables = [[arb_poly(_dense(sp.Poly(c, outer.variable))) for c in row] for row in rows]
        (low,), (high,) = ends(outer, frame({}))
        meetings = [z.real.mid() for f in valleys.meetings for z, _ in _dense(f).complex_roots() if z.imag == 0]
        (mass,), ((slope, error),) = _integrals(across, [_cuts(low, high, meetings)], depth)
    if not (error < 0.01 and slope < 1e3):
        raise OutOfReach("quadrature along the valleys did not converge")
    error += valleys.planes.error * (1 + slope) if valleys.planes else 0
    value = Approximation(mpf(-mass), mpf(error + 1e-12 * abs(mass)))
    return FreeEnergy(value, Approximation(mpf(slope), mpf(error * (1 + slope))))


def _dense(f: sp.Poly) -> fmpq_poly:
    return fmpq_poly([fmpq(c.p, c.q) for c in reversed(f.all_coeffs())])


def _dips(rows: list[arb_poly], at: arb, low: arb, high: arb) -> list[arb]:
    section = arb_poly([row(at).mid() for row in reversed(rows)])
    if section.degree() < 1:
        return []
    # Cauchy's bound, so that no end is needlessly far.
    bound = (2 + max(abs(c / section[section.degree()]).mid() for c in section.coeffs())).mid()
    return near_zeros(section, max(low, -bound), min(high, bound)) if low < bound and -bound < high else []


def _cuts(low: arb, high: arb, roots: list[arb]) -> list[arb]:
    """0 is always one, since a prior without ends has its mass about there."""
    return [low, *sorted(r for r in (*roots, arb(0)) if low < r < high), high] if low < high else []


def _integrals(f: Integrand, cuts: list[list[arb]], depth: float) -> tuple[Floats, Floats]:
    """ln of the integral along each line, and the means of the columns. The last of those is the relative error."""
    halves = [
        (line, base, side * radius)
        for line, own in enumerate(cuts)
        for low, high in pairwise(own)
        if (radius := float(high - low) / 2) > math.exp(-depth)
        for base, side in ((low, 1), (high, -1))
    ]
    line, base, reach = (np.array([h[k] for h in halves], dtype=t) for k, t in enumerate((np.intp, object, float)))
    half, left, right = np.arange(len(halves)), np.full(len(halves), -depth), np.log(abs(reach))
    scale, sums = np.full(len(cuts), -1e300), np.zeros((len(cuts), 3))
    for last in reversed(range(_MOST_ROUNDS)):
        if not len(half):
            break
        width, rows = right - left, line[half]
        t = left[:, None] + width[:, None] * _PLACES
        places = base[half][:, None] + (np.sign(reach[half])[:, None] * np.exp(t)).astype(object)
        density, weighed, columns = (a.reshape(*t.shape, *a.shape[1:]) for a in f(rows.repeat(13), places.ravel()))
        size = t + density
        grown = scale.copy()
        np.maximum.at(grown, rows, (size + weighed).max(axis=1))
        sums *= np.exp(scale - grown)[:, None]
        scale = grown
        values = np.exp(size + weighed - scale[rows, None])[..., None] * np.insert(columns, 0, 1, axis=-1)
        fine, coarse = (width[:, None] * (w @ v) for w, v in ((_FINE, values), (_COARSE, values[:, ::2])))
        error = abs(fine - coarse)[:, :2].max(axis=1)
        # Between two nodes, each factor is about monotone. So this bounds what a wide panel may hide.
        peak = (np.maximum(size[:, 1:], size[:, :-1]) + np.maximum(weighed[:, 1:], weighed[:, :-1])).max(axis=1)
        hidden = width * np.exp(np.minimum(peak - scale[rows], 50))
        is_rough = (width > 6) & ((abs(np.diff(size + weighed)) > 3).any(axis=1))
        error = np.where(is_rough, hidden, error)
        # The largest value stands for the integral, which is wider than it by at least a small factor.
        total = np.maximum(sums[:, 0] + np.bincount(rows, np.where(is_rough, 0, fine[:, 0]), len(cuts)), 0.05)
        # On a line where all is far below the doubles, no digit can matter.
        done = (
            (error <= _TOLERANCE * total[rows]) | (last == 0) | (scale[rows] < -3 * depth) & (last < _MOST_ROUNDS - 3)
        )
        # A prior with a pole may still have mass below the last panel.
        fine[:, 2] += error + np.where(left == -depth, 100 * values[:, 0, 0], 0)
        np.add.at(sums, rows[done], fine[done])
        count = np.where(width[~done] > 12, 5, 2)
        parent = np.flatnonzero(~done).repeat(count)
        share = np.arange(len(parent)) - (np.cumsum(count) - count).repeat(count)
        step = width[parent] / count.repeat(count)
        half, left, right = half[parent], left[parent] + share * step, left[parent] + (share + 1) * step
    mass = np.maximum(sums[:, 0], 1e-300)
    return scale + np.log(mass), np.minimum(sums[:, 1:] / mass[:, None], 1e6)
