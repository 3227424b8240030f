"""Integrals and sums whose ends alone move.

The leading term m of the integrand has a G with G' ~ m, or G(k) - G(k - 1) ~ m. Take that away and go on. What is left
at last is bounded by its own G, by the rule of L'Hôpital, or of Stolz and Cesàro.
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

import sympy as sp

from derive.algebra.kernels import NoKernel, terms_of
from derive.checker.calculus.inner import INFINITE
from derive.checker.calculus.integrals import linear_in_waves
from derive.checker.limits.cases import tidy
from derive.checker.limits.paths import Path
from derive.checker.limits.ranged.setting import NoMethod, Setting
from derive.checker.slopes import derivative
from derive.checker.terms import Integral, Ranged

_TERMS = (2, 4, 7)
_T = sp.Dummy("t", positive=True)

Step = Callable[[sp.Expr], sp.Expr]
"""What a primitive undoes."""


class _Primitive(NamedTuple):
    """constant + terms + O(size) as t → ∞. It `converges` if the last two tend to 0."""

    terms: sp.Expr
    size: sp.Expr
    converges: bool


def _slope(g: sp.Expr) -> sp.Expr:
    return derivative(g, _T)


def _difference(g: sp.Expr) -> sp.Expr:
    return g - g.xreplace({_T: _T - 1})


def _alternation(g: sp.Expr) -> sp.Expr:
    """The difference of (-1)^t g, over (-1)^t."""
    return g + g.xreplace({_T: _T - 1})


def _guesses(path: Path, m: sp.Expr) -> list[sp.Expr]:
    scale = path.scale
    rate = scale.lead(path.tame(_slope(m) / m), firm=True)
    if rate is None or scale.direction(scale.lead(rate.monomial * scale.t)) <= 0:
        logs = accumulate(range(3), lambda inner, _: sp.log(inner), initial=_T)
        return [*(m * size for size in accumulate(logs, sp.Mul)), m]
    return [m / path.plain(rate.monomial), m, m.xreplace({_T: _T + 1})]


def _undone(path: Path, m: sp.Expr, step: Step) -> sp.Expr:
    """G with step(G) ~ m."""
    for g in _guesses(path, m):
        ratio = path.scale.lead(path.tame(step(g) / m), firm=True)
        if ratio is not None and not path.scale.direction(ratio) and not path.scale.wanders(ratio.term):
            return g / ratio.coefficient
    raise NoMethod


def _waves_by_parts(path: Path, f: sp.Expr, steps: int) -> tuple[list[sp.Expr], sp.Expr]:
    """Terms of a primitive of the parts g sin φ and g cos φ with φ unbounded, and what is left to integrate."""
    terms, left = [], sp.S.Zero
    for part, share in terms_of(linear_in_waves(f, _T), _T).items():
        g, wave = (share * part).as_independent(sp.sin, sp.cos, as_Add=False)
        if isinstance(wave, sp.sin | sp.cos) and path.scale.end(path.tame(angle := wave.args[0])) in INFINITE:
            kind = type(wave)
            for k in range(1, steps + 1):
                wave = kind(angle - k * sp.pi / 2)
                terms.append(g / _slope(angle) * wave)
                g = -tidy(_slope(g / _slope(angle)))
        left += g * wave
    return terms, left


def _primitive(at: Setting, f: sp.Expr, step: Step) -> _Primitive:
    path, _ = at.towards(_T, sp.oo, 1)
    terms, size = list[sp.Expr](), sp.S.Zero
    if step is _slope and f.has(sp.sin, sp.cos):
        with suppress(NoKernel):
            terms, f = _waves_by_parts(path, f, _TERMS[at.depth])
    scale, rest, most = path.scale, path.tame(f), len(terms) + _TERMS[at.depth]
    while (lead := scale.lead(rest)) is not None:
        if scale.wanders(lead.monomial) or scale.wanders(m := path.plain(lead.monomial)):
            raise NoMethod
        if len(terms) == most or scale.wanders(lead.term) or lead.coefficient == 0:
            size = _undone(path, m, _difference if step is _alternation else step)
            break
        share, g = _undone(path, m, step).as_independent(_T, as_Add=False)
        terms.append(tidy(lead.coefficient * share) * g)
        rest -= path.tame(step(terms[-1]))
    converges = all(scale.direction(scale.lead(path.tame(g))) < 0 for g in (*terms, size))
    return _Primitive(sp.Add(*terms), size, converges)


def by_primitive(at: Setting, operator: Ranged) -> sp.Expr:
    if isinstance(operator, Integral):
        value = _integral(at, operator)
        at.because("the integrand's expansion is integrated term by term, and the rest is bounded by L'Hôpital's rule")
    else:
        value = _sum(at, operator)
        at.because("the summand's expansion is summed term by term, and the rest is bounded by the Stolz-Cesàro rule")
    return value


def _integral(at: Setting, operator: Ranged) -> sp.Expr:
    y, f, total = operator.variable, operator.body, sp.S.Zero
    ends = {-1: operator.low, 1: operator.high}
    limits = {way: at.end(end) for way, end in ends.items()}
    gap = limits[1] - limits[-1] if limits[1] != limits[-1] else sp.S.Zero
    shrinks = gap not in INFINITE and at.case.sign(gap) == 0
    sides, diverging = set(), False
    for way, end in ends.items():
        if not end.has(at.x):
            if not at.converges(f, y, end, way) and not _converges_by_parts(at, f, y, end):
                raise NoMethod
            continue
        if (point := limits[way]) in INFINITE:
            side, place, t = -sp.sign(point), sp.sign(point) * _T, sp.sign(point) * end
        elif side := at.scale.sure_sign(at.tame(end - point)):
            place, t = point + side / _T, side / (end - point)
        else:
            raise NoMethod
        found = _primitive(at, f.xreplace({y: place}) * _slope(place), _slope)
        total += way * at.tame(found.terms.xreplace({_T: t})) + at.remainder(found.size.xreplace({_T: t}))
        sides.add(side)
        diverging |= not found.converges
    if shrinks:
        # The constants of two ends that move together cancel.
        if diverging and not (len(sides) == 1 and all(end.has(at.x) for end in ends.values())):
            raise NoMethod
        return total
    return total + _constant(at, Integral(f, y, limits[-1], limits[1]), diverging)


def _converges_by_parts(at: Setting, f: sp.Expr, y: sp.Symbol, end: sp.Expr) -> bool:
    return end in INFINITE and _primitive(at, f.xreplace({y: sp.sign(end) * _T}), _slope).converges


def _constant(at: Setting, whole: Ranged, diverging: bool) -> sp.Expr:
    return at.scale.wanderer("bounded", object()) if diverging else at.constant(whole)


def _sum(at: Setting, operator: Ranged) -> sp.Expr:
    k, f, low, high = operator.variable, operator.body, operator.low, operator.high
    if low == -sp.oo or any(end.has(at.x) and at.end(end) != sp.oo for end in (low, high)):
        raise NoMethod
    turn, size = sp.S.One, f
    for factor in sp.Mul.make_args(f):
        base, power = factor.as_base_exp()
        if base.is_Rational and base < 0 and (power.diff(k)).is_odd and (start := power - power.diff(k) * k).is_Integer:
            turn, size = -turn, size / factor * (-base) ** power * (-1) ** start
    found = _primitive(at, size.xreplace({k: _T}), _difference if turn == 1 else _alternation)
    total = sp.S.Zero
    for way, end in ((-1, low - 1), (1, high)):
        if end.has(at.x):
            total += way * at.tame(turn**end * found.terms.xreplace({_T: end}))
            total += at.remainder(found.size.xreplace({_T: end}))
    if high == sp.oo and not found.converges:
        raise NoMethod
    return total if low.has(at.x) else total + _constant(at, type(operator)(f, k, low, sp.oo), not found.converges)
