"""Tails of series and of oscillating integrals, with a proved error.

Each is a few terms in the values of the function at the start of the tail, and a remainder that is bounded by the
integral of a derivative: Euler and Maclaurin's formula, Abel's summation by parts, and integration by parts.
"""

from contextlib import suppress
from functools import lru_cache
from math import comb

import sympy as sp
from flint import acb, arb, ctx

from derive.algebra.kernels import NoKernel, terms_of
from derive.checker.balls import ball
from derive.checker.calculus.cases import holds_always, sign_if_known
from derive.checker.calculus.formulas import compiled, with_constants_enclosed
from derive.checker.calculus.integrals import linear_in_waves
from derive.checker.calculus.quadrature import UNKNOWN, enclosed, tail_bound
from derive.checker.calculus.shapes import coefficients
from derive.checker.calculus.steady import far_out, steadied
from derive.checker.conditions import NonNegative
from derive.checker.facts import Facts
from derive.checker.operators import value_of
from derive.checker.slopes import derivative, smooth
from derive.checker.terms import Integral, Undefined
from derive.errors import Undecided
from numeric.effort import OutOfReach
from numeric.rigorous.branches import X, plain, separated
from numeric.rigorous.intervals import INFINITY, ZERO, Interval

_ORDER, _MOST_OPERATIONS = 8, 1500
_T = sp.Dummy("t", positive=True)
_FAILURES = (NoKernel, OutOfReach, TypeError, Undecided)


def _from(start: sp.Expr) -> Facts:
    return Facts([NonNegative(_T - start)])


def _near_infinity(f: sp.Expr, start: sp.Expr) -> tuple[sp.Expr, Interval]:
    """f as a function of X = 1/t, and the cell of the tail."""
    return separated(plain(with_constants_enclosed(f.xreplace({_T: 1 / X})))), Interval(ZERO, ball(1 / start).upper())


def _mass(f: sp.Expr, start: sp.Expr) -> arb:
    """At least ∫|f| from the start, and Σ|f| after it, since the bound on |f| behind it falls."""
    return tail_bound(*_near_infinity(f * _T**2, start)) if f != 0 else ZERO


def _in_real_variable(f: sp.Expr, k: sp.Symbol) -> sp.Expr:
    return f.xreplace({k: _T}).replace(sp.harmonic, lambda n: sp.polygamma(0, n + 1) + sp.EulerGamma)


def size_after(f: sp.Expr, k: sp.Symbol, last: int) -> arb:
    """A ball that holds the sum of the terms after the last one taken."""
    start = sp.Integer(last)

    def unsigned(node: sp.Expr) -> sp.Expr:
        """A base that may be negative has a whole exponent, and gives its size times some sign."""
        if not (node.is_Pow and (node.exp.has(_T) or not node.exp.is_Rational)) or not node.has(_T):
            return node
        sign = sign_if_known(node.base, _from(start))
        size = sp.Abs(node.base) if sign is None else sign * node.base
        return node if sign == 1 else size**node.exp * sp.sin(sp.Dummy(real=True))

    try:
        return arb(0, _mass(sp.bottom_up(_in_real_variable(f, k), unsigned), start))
    except _FAILURES:
        return UNKNOWN


@lru_cache(maxsize=64)
def _derivatives(f: sp.Expr) -> list[sp.Expr]:
    """From f up to an even order, as far as they stay of moderate size."""
    found = [f]
    while len(found) <= _ORDER and sp.count_ops(found[-1]) < _MOST_OPERATIONS // 8:
        for _ in range(2):
            terms = terms_of(derivative(found[-1], _T), _T)
            found.append(sp.Add(*(scale * term for term, scale in terms.items())))
    if len(found) == 1:
        raise NoKernel
    return found


def _waves(f: sp.Expr, start: sp.Expr, whole: bool) -> list[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """(g, ω, φ) with f = Σ g cos(ωt + φ) and each g analytic. At `whole` t, (-1)^t is a wave too."""
    if whole:
        signs = (p for p in f.atoms(sp.Pow) if p.has(_T) and p.base.is_Rational and p.base < 0)
        f = f.xreplace({p: (-p.base) ** p.exp * sp.cos(sp.pi * p.exp) for p in signs})
    found: dict[tuple[sp.Expr, sp.Expr], sp.Expr] = {}
    for term, scale in (terms_of(linear_in_waves(f, _T), _T) if f.has(sp.sin, sp.cos) else {f: sp.S.One}).items():
        omega = phase = sp.S.Zero
        for wave in sp.Mul.make_args(term):
            if isinstance(wave, sp.sin | sp.cos) and wave.has(_T) and not wave.args[0].diff(_T).has(_T):
                phase, omega = coefficients(wave.args[0], _T, 1)
                term, phase = term / wave, phase - (sp.pi / 2 if isinstance(wave, sp.sin) else 0)
                break
        if whole and (omega / (2 * sp.pi)).is_Integer:
            omega, phase, scale = sp.S.Zero, sp.S.Zero, scale * sp.cos(phase)
        found[omega, phase] = found.get((omega, phase), sp.S.Zero) + scale * term
    if not all(holds_always(smooth(g, _T), _from(start)) for g in found.values()):
        raise NoKernel
    return [(g, *wave) for wave, g in found.items() if g != 0]


def _fades(g: sp.Expr) -> bool:
    """Whether g tends to 0. It does if ∫|g'| and ∫|g|/t are both finite."""
    far = sp.Integer(2) ** 64
    return bool(_mass(g / _T, far) < INFINITY and _mass(_derivatives(g)[1], far) < INFINITY) or _falls_slowly(g)


def _falls_slowly(g: sp.Expr) -> bool:
    """Whether it is bounded even when multiplied by ln t or its root."""
    for weight in (sp.log(_T), sp.sqrt(sp.log(_T))):
        f, cell = _near_infinity(g * weight, sp.Integer(2) ** 64)
        if compiled(steadied(far_out(f, cell))).range(cell).size < INFINITY:
            return True
    return False


def _at(f: sp.Expr, t: sp.Expr) -> arb:
    return ball(f, {_T: t}, ctx.prec)


def sum_from(f: sp.Expr, k: sp.Symbol, first: int, end: sp.Expr, bits: int) -> arb:
    """The sum of the terms from the first to just before the end, which may be ∞."""
    start, total = sp.Integer(first), ZERO
    try:
        for g, omega, phase in _waves(_in_real_variable(f, k), start, whole=True):
            if omega != 0 and end == sp.oo and not _fades(g):
                return UNKNOWN
            ends = {start: 1} if end == sp.oo else {start: 1, end: -1}
            total += _euler_maclaurin(g, ends, bits) if omega == 0 else _abel(g, omega, phase, ends)
    except _FAILURES:
        return UNKNOWN
    return total if total.is_finite() else UNKNOWN


def _euler_maclaurin(g: sp.Expr, ends: dict[sp.Expr, int], bits: int) -> arb:
    *slopes, last = _derivatives(g)
    start, end, *_ = *ends, sp.oo
    # |B_m(t)|/m! is at most 4/(2π)^m.
    error = 4 * _mass(last, start) / (2 * arb.pi()) ** len(slopes)
    if not error.is_finite():
        return UNKNOWN
    edge = g / 2 - sp.Add(*(sp.bernoulli(m) / sp.factorial(m) * slopes[m - 1] for m in range(2, len(slopes) + 1, 2)))
    area = enclosed([(g, start, end)], _T, min(bits, 100))
    if not area.rel_accuracy_bits() > 30:
        # A tail that falls like a power of ln t is beyond the quadrature.
        with suppress(Undecided, Undefined):
            area = ball(value_of(Integral(g, _T, start, end), Facts()).value, {}, ctx.prec)
    return area + sum(way * _at(edge, t) for t, way in ends.items()) + arb(0, error.upper())


def _turn(angle: sp.Expr) -> acb:
    return acb(0, ball(angle, {}, ctx.prec)).exp()


def _abel(g: sp.Expr, omega: sp.Expr, phase: sp.Expr, ends: dict[sp.Expr, int]) -> arb:
    """Σ z^k g = Σ_m z^N (z/(1 - z))^m Δ^m g(N)/(1 - z), where Σ|Δ^m g| is at most ∫|g^(m)|."""
    *slopes, last = _derivatives(g)
    z, total = _turn(omega), acb(0)
    for t, way in ends.items():
        values = [_at(g, t + i) for i in range(len(slopes))]
        for m in range(len(slopes)):
            difference = sum((-1) ** (m - i) * comb(m, i) * values[i] for i in range(m + 1))
            total += way * _turn(omega * t + phase) * (z / (1 - z)) ** m * difference / (1 - z)
    return total.real + arb(0, (_mass(last, next(iter(ends))) / abs(1 - z) ** len(slopes)).upper())


def oscillating(f: sp.Expr, x: sp.Symbol, low: sp.Expr, bits: int) -> arb:
    """The integral from the low end to ∞, for an f made of waves with analytic amplitudes."""
    try:
        g = f.xreplace({x: _T})
        start = sp.Integer(int(abs(ball(low)).upper().ceil().unique_fmpz()) * 2 + 1)
        waves = _waves(g, start, whole=False)
        slowest = min((abs(ball(omega)).lower() for _, omega, _ in waves if omega != 0), default=ZERO)
        if not slowest > 0:
            return UNKNOWN
        start += int((150 / slowest).upper().ceil().unique_fmpz())
        total = enclosed([(f, low, start)], x, min(bits, 64))
        for amplitude, omega, phase in waves:
            if omega == 0:
                total += enclosed([(amplitude, start, sp.oo)], _T, min(bits, 64))
                continue
            *slopes, last = _derivatives(amplitude)
            edges = (
                h * sp.cos(omega * _T + phase + (m + 1) * sp.pi / 2) / omega ** (m + 1) for m, h in enumerate(slopes)
            )
            error = _mass(last, start) / abs(ball(omega)) ** len(slopes) if _fades(amplitude) else INFINITY
            total += _at(sp.Add(*edges), start) + arb(0, error.upper())
    except _FAILURES:
        return UNKNOWN
    return total if total.is_finite() else UNKNOWN
