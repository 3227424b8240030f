"""Special functions near their singular points: some terms of the classical series, and a bounded remainder.

A remainder is a wanderer times the size of the first term left out, so nothing beyond that order is ever asserted.
Orders and indices are constants, and arguments are tame already.
"""

from collections.abc import Callable

import sympy as sp

from derive.checker.limits.functions import Rule, cosine, power, sine
from derive.checker.limits.scale import Scale, Unreal
from derive.errors import Undecided

_TERMS = 7
_FARTHEST_POLE = 60


def _inverse(scale: Scale, u: sp.Expr) -> sp.Expr:
    return power(scale, u, sp.S.NegativeOne)


def _series(scale: Scale, name: object, coefficient: Callable[[int], sp.Expr], small: sp.Expr) -> sp.Expr:
    """Σ coefficient(k) small^k, cut short."""
    terms = (coefficient(k) * small**k for k in range(_TERMS))
    return sp.Add(*terms, scale.wanderer("bounded", (name, small)) * small**_TERMS)


def _constant(scale: Scale, order: sp.Expr) -> None:
    if not scale.is_constant(order):
        raise Undecided("no expansion is known for a special function whose order varies")


def _steps_from_pole(scale: Scale, end: sp.Expr) -> int:
    """How many unit steps make the finite `end` positive if it is a pole of Γ, and otherwise 0."""
    if scale.sure_sign(end) > 0:
        return 0
    if scale.sign(end) == 0:
        return 1
    if not scale.wanders(end) and scale.case.parity(end) is None:
        return 0
    if not end.is_Integer or end < -_FARTHEST_POLE:
        raise Undecided("the argument of Γ may tend to one of its poles")
    return 1 - int(end)


def loggamma(scale: Scale, u: sp.Expr) -> sp.Expr:
    if scale.sure_sign(u) <= 0:
        raise Unreal
    if (end := scale.end(u)) != sp.oo:
        return sp.loggamma(u) if scale.sure_sign(end) else sp.loggamma(u + 1) - scale.log(u)
    stirling = _series(scale, "Stirling", lambda k: sp.bernoulli(2 * k + 2) / ((2 * k + 2) * (2 * k + 1)), u**-2)
    return (u - sp.S.Half) * scale.log(u) - u + sp.log(2 * sp.pi) / 2 + stirling / u


def gamma(scale: Scale, u: sp.Expr) -> sp.Expr:
    end = scale.end(u)
    if end == sp.oo:
        return scale.exp(loggamma(scale, u))
    if end == -sp.oo:
        return sp.pi * _inverse(scale, sine(scale, sp.pi * u)) / gamma(scale, 1 - u)
    steps = _steps_from_pole(scale, end)
    return sp.gamma(u + steps) * sp.Mul(*(_inverse(scale, u + j) for j in range(steps)))


def _binomial(scale: Scale, n: sp.Expr, k: sp.Expr) -> sp.Expr:
    if k.is_Integer and k <= 12:
        return sp.Mul(*((n - j) / (j + 1) for j in range(k))) if k >= 0 else sp.S.Zero
    if scale.is_constant(n) and scale.is_constant(k):
        return sp.binomial(n, k)
    if k.is_integer and (scale.sure_sign(k) < 0 or (n.is_integer and scale.sure_sign(n) >= 0 > scale.sure_sign(n - k))):
        return sp.S.Zero
    if k.is_integer and scale.sure_sign(n) < 0:
        return power(scale, sp.S.NegativeOne, k) * _binomial(scale, k - n - 1, k)
    return gamma(scale, n + 1) / gamma(scale, k + 1) / gamma(scale, n - k + 1)


def _zeta_tail(scale: Scale, s: sp.Expr, u: sp.Expr) -> sp.Expr:
    """ζ(s, u) - u^(1 - s)/(s - 1) as u → ∞, by Euler and Maclaurin. At s = 1 it is ln u - ψ(u)."""

    def coefficient(k: int) -> sp.Expr:
        return sp.bernoulli(2 * k + 2) / sp.factorial(2 * k + 2) * sp.Mul(*(s + j for j in range(2 * k + 1)))

    return u**-s * (sp.S.Half + _series(scale, ("zeta", s), coefficient, u**-2) / u)


def _polygamma(scale: Scale, n: sp.Expr, u: sp.Expr) -> sp.Expr:
    if not n.is_Integer or n < 0 or (end := scale.end(u)) == -sp.oo:
        raise Undecided("no expansion of polygamma is known there")
    factor = (-1) ** (n + 1) * sp.factorial(n)
    if end == sp.oo:
        return factor * ((u**-n / n if n else -scale.log(u)) + _zeta_tail(scale, n + 1, u))
    steps = _steps_from_pole(scale, end)
    return sp.polygamma(n, u + steps) + factor * sp.Add(*(_inverse(scale, u + j) ** (n + 1) for j in range(steps)))


def _harmonic(scale: Scale, u: sp.Expr, s: sp.Expr = sp.S.One) -> sp.Expr:
    _constant(scale, s)
    if scale.case.sign(s - 1) == 0:
        return _polygamma(scale, sp.S.Zero, u + 1) + sp.EulerGamma
    return sp.zeta(s) - _zeta(scale, s, u + 1)


def _zeta(scale: Scale, s: sp.Expr, u: sp.Expr = sp.S.One) -> sp.Expr:
    if u != 1:
        _constant(scale, s)
        if scale.end(u) == sp.oo:
            return u ** (1 - s) * _inverse(scale, s - 1) + _zeta_tail(scale, s, u)
        if s.is_Integer and s > 1:
            return (-1) ** s * _polygamma(scale, s - 1, u) / sp.factorial(s - 1)
        raise Undecided("no expansion of zeta is known there")
    end, rest = scale.end(s), scale.wanderer("bounded", sp.zeta(s, evaluate=False))
    if end == sp.oo:
        return sp.Add(*(power(scale, sp.Integer(k), -s) * (rest if k == _TERMS else 1) for k in range(1, _TERMS + 1)))
    if end == -sp.oo:
        raise Undecided("no expansion of zeta is known there")
    return (sp.zeta(end) if scale.sure_sign(end - 1) else _inverse(scale, s - 1) + sp.EulerGamma) + rest * (s - end)


def _erfc(scale: Scale, u: sp.Expr) -> sp.Expr:
    end = scale.end(u)
    if not end.is_infinite:
        return sp.erfc(u)
    if end < 0:
        return 2 - _erfc(scale, -u)
    series = _series(scale, "erfc", lambda k: sp.factorial2(2 * k - 1) / sp.Integer(-2) ** k, u**-2)
    return scale.exp(-(u**2)) / (u * sp.sqrt(sp.pi)) * series


def _erf(scale: Scale, u: sp.Expr) -> sp.Expr:
    return 1 - _erfc(scale, u) if scale.end(u).is_infinite else sp.erf(u)


def _lambert(scale: Scale, u: sp.Expr) -> sp.Expr:
    end = scale.end(u)
    if end == sp.oo:
        one = scale.log(u)
        two = scale.log(one)
        terms = two / one + two * (two - 2) / (2 * one**2) + two * (2 * two**2 - 9 * two + 6) / (6 * one**3)
        return one - two + terms + scale.wanderer("bounded", ("Lambert", u)) * (two / one) ** 4
    if end == -sp.oo or scale.sure_sign(end + sp.exp(-1)) <= 0:
        raise Undecided("no expansion of Lambert's W is known there")
    if scale.sure_sign(end):
        return sp.LambertW(u)
    return u * _series(scale, "Lambert", lambda k: sp.Integer(-k - 1) ** k / sp.factorial(k + 1), u)


def _hankel(order: sp.Expr, k: int) -> sp.Expr:
    return sp.Mul(*((4 * order**2 - (2 * j - 1) ** 2) / (8 * j) for j in range(1, k + 1)))


def _ascending(scale: Scale, order: sp.Expr, u: sp.Expr, sign: int) -> sp.Expr:
    """I (sign 1) or J (sign -1) as u → 0."""
    if order.is_Integer and order < 0:
        return sign**-order * _ascending(scale, -order, u, sign)
    series = _series(scale, ("I", order), lambda k: 1 / (sp.factorial(k) * sp.rf(order + 1, k)), sign * u**2 / 4)
    return power(scale, u / 2, order) * series / gamma(scale, order + 1)


def _k_near_zero(scale: Scale, order: sp.Expr, u: sp.Expr) -> sp.Expr:
    if not order.is_Integer:
        if scale.case.parity(order) is not None:
            raise Undecided("no expansion of K is known for an unspecified whole order")
        gap = _ascending(scale, -order, u, 1) - _ascending(scale, order, u, 1)
        return sp.pi * gap / (2 * sp.sin(sp.pi * order))
    n, half = abs(order), u / 2
    poles = sp.Add(*((-1) ** k * sp.factorial(n - k - 1) / sp.factorial(k) * half ** (2 * k - n) for k in range(n)))

    def coefficient(k: int) -> sp.Expr:
        return (sp.digamma(k + 1) + sp.digamma(n + k + 1)) / (2 * sp.factorial(k) * sp.factorial(n + k))

    regular = half**n * _series(scale, ("K", n), coefficient, half**2)
    return poles / 2 + (-1) ** n * (regular - scale.log(half) * _ascending(scale, n, u, 1))


def _bessel(kind: type) -> Rule:
    def rule(scale: Scale, order: sp.Expr, u: sp.Expr) -> sp.Expr:
        _constant(scale, order)
        if kind is not sp.besselk and scale.sure_sign(u) < 0:
            return power(scale, sp.S.NegativeOne, order) * rule(scale, order, -u)
        if (end := scale.end(u)) != sp.oo:
            if end == -sp.oo or scale.sure_sign(end) < 0:
                raise Unreal
            if scale.sure_sign(end):
                return kind(order, u)
            if kind is sp.besselk:
                return _k_near_zero(scale, order, u)
            return _ascending(scale, order, u, 1 if kind is sp.besseli else -1)
        if kind is sp.besselj:
            angle = u - order * sp.pi / 2 - sp.pi / 4
            waves = cosine(scale, angle), -sine(scale, angle), -cosine(scale, angle), sine(scale, angle)
            series = _series(scale, (kind, order), lambda k: waves[k % 4] * _hankel(order, k), 1 / u)
            return sp.sqrt(2 / (sp.pi * u)) * series
        sign = 1 if kind is sp.besselk else -1
        series = _series(scale, (kind, order), lambda k: _hankel(order, k), sign / u)
        return sp.sqrt(sp.pi**sign / (2 * u)) * scale.exp(-sign * u) * series

    return rule


SPECIAL: dict[str, Rule] = {
    "gamma": gamma,
    "factorial": lambda scale, u: gamma(scale, u + 1),
    "loggamma": loggamma,
    "binomial": _binomial,
    "beta": lambda scale, a, b: gamma(scale, a) * gamma(scale, b) / gamma(scale, a + b),
    "polygamma": _polygamma,
    "harmonic": _harmonic,
    "zeta": _zeta,
    "erf": _erf,
    "erfc": _erfc,
    "LambertW": _lambert,
    **{kind.__name__: _bessel(kind) for kind in (sp.besseli, sp.besselj, sp.besselk)},
}
