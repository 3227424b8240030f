"""The elementary functions, rewritten so that each is analytic where its argument tends. Arguments are tame already."""

import math
from collections.abc import Callable

import sympy as sp

from derive.checker.conditions import NonNegative
from derive.checker.limits.scale import Lead, Scale, Unreal
from derive.checker.signs import shown
from derive.errors import Undecided

Rule = Callable[..., sp.Expr]


class Residues(Exception):
    """A sequence must be followed along each class of t modulo `modulus`."""

    def __init__(self, modulus: int) -> None:
        self.modulus = modulus


def power(scale: Scale, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if exponent.is_Integer and exponent >= 0:
        return base**exponent
    sign = scale.sign(base)
    if sign is None:
        return _touching_power(scale, base, exponent)
    if sign == 0:
        if (side := scale.sure_sign(exponent)) < 0:
            raise Unreal
        return sp.Integer(1 - side)
    if exponent.is_Integer:
        return base**exponent
    turn = sp.S.One if sign > 0 else _alternating(scale, exponent)
    if scale.fastest(exponent) is None:
        return turn * (sign * base) ** exponent
    return turn * scale.exp(exponent * scale.log(sign * base))


def _touching_power(scale: Scale, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """Of a base that wanders down to 0, as in sqrt(1 + sin(t))."""
    lead = scale.lead(base)
    if lead is not None and scale.is_constant(exponent) and scale.case.sign(exponent) > 0:
        rest = sp.expand_mul(base / lead.monomial)
        boxed, ranges = scale.boxed(rest)
        if scale.fastest(rest) is None and shown(NonNegative(boxed), scale.case.facts.also(*ranges)):
            return lead.monomial**exponent * rest**exponent
    raise Undecided("the base of a power, or a divisor, oscillates or is unspecified and may come to 0")


def _alternating(scale: Scale, exponent: sp.Expr) -> sp.Expr:
    """(-1)^exponent."""
    if scale.is_constant(exponent):
        if (parity := scale.case.parity(exponent)) is None:
            raise Unreal
        return sp.Integer(-1) ** parity
    if scale.t.is_integer and exponent.is_polynomial(scale.t):
        *slopes, constant = sp.Poly(exponent, scale.t).all_coeffs()
        if all(c.is_Rational or c.is_integer for c in slopes) and scale.is_constant(constant):
            if (modulus := math.lcm(*((c / 2).as_content_primitive()[0].q for c in slopes))) > 1:
                raise Residues(modulus)
            return _alternating(scale, constant)
    # Where it is not whole there is no value, and the conditions of the formula say so.
    return cosine(scale, sp.pi * exponent)


def absolute(scale: Scale, u: sp.Expr) -> sp.Expr:
    if scale.is_constant(u) and shown(NonNegative(u), scale.case.facts):
        return u
    if (sign := scale.sign(u)) is not None:
        return sign * u
    lead = scale.lead(u, firm=True)
    assert lead is not None
    exact = scale.is_zero(u - lead.term)
    return lead.monomial * (sp.Abs(lead.coefficient) + (0 if exact else scale.wanderer("small", u)))


def signum(scale: Scale, u: sp.Expr) -> sp.Expr:
    sign = scale.sign(u)
    return scale.wanderer("unit", sp.sign(u), sp.sign(u)) if sign is None else sp.Integer(sign)


def greatest(scale: Scale, first: sp.Expr, *others: sp.Expr) -> sp.Expr:
    for other in others:
        sign = scale.sign(first - other)
        first = (first + other + absolute(scale, first - other)) / 2 if sign is None else first if sign >= 0 else other
    return first


def _without_turns(scale: Scale, u: sp.Expr, turn: sp.Expr) -> tuple[list[Lead], sp.Expr, sp.Expr] | None:
    """The unbounded terms of u that are not whole turns, the sum of those that are, and the bounded rest."""
    if (peeled := scale.peeled(u)) is None:
        return None
    kept, whole = [], sp.S.Zero
    for part in peeled[0]:
        share = part.coefficient / turn
        if part.monomial.is_integer and share.is_integer:
            whole += part.term
        elif part.monomial.is_integer and share.is_Rational and share.q <= 12:
            raise Residues(int(share.q))
        else:
            kept.append(part)
    return kept, whole, peeled[1]


def _angle(scale: Scale, u: sp.Expr) -> sp.Expr:
    """u up to whole turns, with a phase for each unbounded monomial."""
    split = _without_turns(scale, u, 2 * sp.pi)
    if split is None or any(scale.wanders(part.term) for part in split[0]):
        return scale.wanderer("phase", u, u)
    angle = split[2]
    for part in split[0]:
        phase = scale.wanderer("phase", part.monomial, part.monomial)
        scale.sweeps[phase] = part.monomial
        angle += part.coefficient * phase
    return angle


def _wave(kind: type, scale: Scale, u: sp.Expr) -> sp.Expr:
    angle = _angle(scale, u)
    # SymPy would drop the whole turns that keep an angle such as π sqrt(4 t² + 1) - 2 π t bounded.
    return kind(angle, evaluate=not (scale.t.is_integer and angle.has(scale.t)))


def sine(scale: Scale, u: sp.Expr) -> sp.Expr:
    return _wave(sp.sin, scale, u)


def cosine(scale: Scale, u: sp.Expr) -> sp.Expr:
    return _wave(sp.cos, scale, u)


def floor(scale: Scale, u: sp.Expr) -> sp.Expr:
    if u.is_integer or scale.is_constant(u):
        return sp.floor(u)
    split = _without_turns(scale, u, sp.S.One)
    if split is not None and not split[0] and not scale.wanders(end := scale.end(split[2])):
        side = scale.sign(split[2] - end)
        if side is not None:
            return split[1] + (sp.floor(end) if side >= 0 else sp.ceiling(end) - 1)
    fraction = scale.wanderer("fraction", u, u - sp.floor(u, evaluate=False))
    if not scale.wanders(u) and scale.end(u).is_infinite:
        scale.sweeps[fraction] = u
    return u - fraction


def _arctangent(scale: Scale, u: sp.Expr) -> sp.Expr:
    if scale.direction(scale.lead(u)) <= 0:
        return sp.atan(u)
    if scale.sign(u) is None:
        return sp.pi / 2 * scale.wanderer("unit", sp.atan(u))
    end = scale.end(u)
    return sp.sign(end) * sp.pi / 2 - sp.atan(1 / u) if end.is_infinite else sp.atan(u)


def _arcsine(scale: Scale, u: sp.Expr) -> sp.Expr:
    if (end := scale.end(u)).is_infinite:
        raise Unreal
    for side in 1, -1:
        if (room := scale.sure_sign(1 - side * end)) < 0:
            raise Unreal
        if room == 0:
            return side * (sp.pi / 2 - 2 * sp.asin(power(scale, (1 - side * u) / 2, sp.S.Half)))
    return sp.asin(u)


def _arccosine(scale: Scale, u: sp.Expr) -> sp.Expr:
    arcsine = _arcsine(scale, u)
    return sp.acos(u) if arcsine == sp.asin(u) else sp.pi / 2 - arcsine


def _sinh(scale: Scale, u: sp.Expr) -> sp.Expr:
    return (scale.exp(u) - scale.exp(-u)) / 2


def _cosh(scale: Scale, u: sp.Expr) -> sp.Expr:
    return (scale.exp(u) + scale.exp(-u)) / 2


def _one(scale: Scale, u: sp.Expr) -> sp.Expr:
    return sp.S.One


def _quotient(above: Rule, below: Rule) -> Rule:
    return lambda scale, u: above(scale, u) * power(scale, below(scale, u), sp.S.NegativeOne)


ELEMENTARY: dict[str, Rule] = {
    "exp": Scale.exp,
    "log": Scale.log,
    "Abs": absolute,
    "sign": signum,
    "Max": greatest,
    "Min": lambda scale, *us: -greatest(scale, *(-u for u in us)),
    "floor": floor,
    "ceiling": lambda scale, u: -floor(scale, -u),
    "sin": sine,
    "cos": cosine,
    "tan": _quotient(sine, cosine),
    "cot": _quotient(cosine, sine),
    "sec": _quotient(_one, cosine),
    "csc": _quotient(_one, sine),
    "atan": _arctangent,
    "asin": _arcsine,
    "acos": _arccosine,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _quotient(_sinh, _cosh),
    "coth": _quotient(_cosh, _sinh),
    "sech": _quotient(_one, _cosh),
    "csch": _quotient(_one, _sinh),
    "asinh": lambda scale, u: scale.log(u + power(scale, u**2 + 1, sp.S.Half)),
    "acosh": lambda scale, u: scale.log(u + power(scale, u**2 - 1, sp.S.Half)),
    "atanh": lambda scale, u: (scale.log(1 + u) - scale.log(1 - u)) / 2,
}
