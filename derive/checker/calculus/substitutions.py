"""Changes of variable that may bring an integral to a classical form. Each is smooth and one-to-one by construction."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from derive.checker.calculus.cases import sign_if_known
from derive.checker.calculus.kernels import HALF_LINE, LINE, UNIT
from derive.checker.calculus.stretches import Stretch
from derive.errors import Undecided
from numeric.switches import factored

_POSITIVE = sp.Dummy("t", positive=True)
_REAL = sp.Dummy("t", real=True)


class Move(NamedTuple):
    """The integral is the sum of those of the parts over the new stretch."""

    parts: list[sp.Expr]
    on: Stretch
    name: str


def moves(f: sp.Expr, on: Stretch) -> Iterator[Move]:
    for kind in (_angular, _logarithmic, _exponential, _folded, _affine, _reciprocal):
        yield from kind(f, on)


def _new(ends: tuple[sp.Expr, sp.Expr], on: Stretch) -> Stretch:
    return Stretch(_POSITIVE if sign_if_known(ends[0], on.facts) in (0, 1) else _REAL, *ends, on.facts)


def _slopes(f: sp.Expr, x: sp.Symbol, *kinds: type) -> list[sp.Expr]:
    """Those of the linear arguments of such functions, the simplest first."""
    slopes = {node.args[0].diff(x) for node in f.atoms(*kinds) if node.has(x)}
    return sorted((s for s in slopes if not s.has(x)), key=lambda s: (sp.count_ops(s), sp.default_sort_key(s)))


def _sums(f: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """The sums under powers and logarithms."""
    nodes = (node for node in f.atoms(sp.Pow, sp.log) if not (node.is_Pow and node.exp.is_Integer and node.exp > 0))
    return sorted({n.args[0] for n in nodes if n.args[0].is_Add and n.args[0].has(x)}, key=sp.default_sort_key)


def _affine(f: sp.Expr, on: Stretch) -> Iterator[Move]:
    """To (0, 1) or (0, ∞); or to the distance from the root of a linear factor."""
    x, (low, high), t = on.x, on.ends, _POSITIVE
    if on.ends == LINE:
        return
    if set(on.ends) & set(LINE):
        if on.ends != HALF_LINE:
            yield Move([f.xreplace({x: high - t if low == -sp.oo else low + t})], _new(HALF_LINE, on), "a shift")
    else:
        for place in (low + (high - low) * t, high - (high - low) * t)[on.ends == UNIT :]:
            yield Move([f.xreplace({x: place}) * (high - low)], _new(UNIT, on), "a linear substitution")
    bases = [base for base in _sums(f, x) if not base.diff(x).has(x)]
    if len(bases) == 1 and (way := sign_if_known(bases[0].diff(x), on.facts)):
        root = factored(x - bases[0] / bases[0].diff(x))
        ends = [way * end if end in LINE else factored(way * (end - root)) for end in on.ends][::way]
        if ends[0] != 0 and sign_if_known(ends[0], on.facts) == 1:
            yield Move([f.xreplace({x: root + way * t})], _new((ends[0], ends[1]), on), "a shift")


def _folded(f: sp.Expr, on: Stretch) -> Iterator[Move]:
    """The line as two half-lines, and the half-line of an even function as half of the line."""
    x, t = on.x, _POSITIVE
    if on.ends == HALF_LINE and f.has(sp.sin, sp.cos, sp.log, sp.erf):
        even = f.xreplace({x: _REAL})
        if even == even.xreplace({_REAL: -_REAL}) and not even.has(sp.Abs, sp.log(_REAL**2)):
            line = Stretch(_REAL, *LINE, on.facts)
            if _is_smooth(even, line):
                yield Move([even / 2], line, "its evenness")
    if on.ends == LINE:
        quadratics = [u for u in (*_sums(f, x), *(e.exp for e in f.atoms(sp.exp))) if _is_quadratic(u, x)]
        centres = [factored(x - u.diff(x) / u.diff(x, 2)) for u in quadratics if sign_if_known(u.diff(x, 2), on.facts)]
        for centre in list(dict.fromkeys([*centres, sp.S.Zero]))[:2]:
            parts = [f.xreplace({x: centre + way * t}) for way in (1, -1)]
            yield Move(parts, _new(HALF_LINE, on), "folding the line")


def _is_smooth(f: sp.Expr, on: Stretch) -> bool:
    try:
        return bool(on.smooth(f) == f)
    except Undecided:
        return False


def _is_quadratic(u: sp.Expr, x: sp.Symbol) -> bool:
    return bool(u.is_polynomial(x) and u.diff(x).has(x) and not u.diff(x, 2).has(x))


def _reciprocal(f: sp.Expr, on: Stretch) -> Iterator[Move]:
    """x = low/t on a tail, and x = t/(1 + t) on (0, 1)."""
    x, t = on.x, _POSITIVE
    if on.high == sp.oo and sign_if_known(on.low, on.facts) == 1 and not f.has(sp.exp, sp.sin, sp.cos):
        yield Move([f.xreplace({x: on.low / t}) * on.low / t**2], _new(UNIT, on), "inversion")
    if on.ends == UNIT and len(_sums(f, x)) == 2 and not f.has(sp.exp, sp.sin, sp.cos):
        yield Move([f.xreplace({x: t / (1 + t)}) / (1 + t) ** 2], _new(HALF_LINE, on), "taking the odds as variable")


def _exponential(f: sp.Expr, on: Stretch) -> Iterator[Move]:
    """t = exp(cx), where an exponential stands inside something else."""
    x, t = on.x, _POSITIVE
    inner = sp.Tuple(*_sums(f, x), *(e.exp for e in f.atoms(sp.exp)))
    for slope in _slopes(inner, x, sp.exp)[:1]:
        if sign := sign_if_known(slope, on.facts):
            way = -1 if on.high == sp.oo and on.low != -sp.oo else 1
            rate = way * sign * slope
            ends = [sp.exp(way * end if end in LINE else rate * end) for end in on.ends][::way]
            moved = f.xreplace({x: sp.log(t) / rate}) / (way * rate * t)
            yield Move([moved], Stretch(t, ends[0], ends[1], on.facts), "taking an exponential as variable")


def _logarithmic(f: sp.Expr, on: Stretch) -> Iterator[Move]:
    """t = ± ln x, where the logarithm stands inside something else."""
    x = on.x
    holders = (n for n in f.atoms(sp.exp, sp.Pow, sp.sin, sp.cos) if not (n.is_Pow and n.exp.is_Integer and n.exp > 0))
    if any(node.has(sp.log(x)) for node in holders) and sign_if_known(on.low, on.facts) in (0, 1):
        way = -1 if on.ends == UNIT else 1
        ends = [way * (-sp.oo if end == 0 else sp.log(end)) for end in on.ends][::way]
        new = _new((ends[0], ends[1]), on)
        moved = f.xreplace({sp.log(x): way * new.x, x: sp.exp(way * new.x)}) * sp.exp(way * new.x)
        yield Move([moved], new, "taking a logarithm as variable")


def _angular(f: sp.Expr, on: Stretch) -> Iterator[Move]:
    """For a function of sin ωx and cos ωx alone: t = sin² on each quarter turn, or the tangent of the half angle."""
    x, t = on.x, _POSITIVE
    slopes = _slopes(f, x, sp.sin, sp.cos)
    if not slopes or set(on.ends) & set(LINE) or not all((s / slopes[0]).is_Rational for s in slopes):
        return
    omega = slopes[0] / sp.ilcm(1, *((s / slopes[0]).q for s in slopes))
    if not (sign := sign_if_known(omega, on.facts)):
        return
    first, last = (factored(2 * sign * omega * end / sp.pi) for end in on.ends)
    if not (first.is_Integer and last.is_Integer and last - first <= 16):
        return
    y = sp.Dummy("y", real=True)

    def parts(step: int, sine: sp.Expr, cosine: sp.Expr, slope: sp.Expr) -> list[sp.Expr]:
        turned = (f.xreplace({x: (j * sp.pi / 2 + y) / (sign * omega)}) for j in range(first, last, step))
        opened = (g.replace(lambda n: isinstance(n, sp.sin | sp.cos) and n.has(y), _opened) for g in turned)
        return [g.xreplace({sp.sin(y): sine, sp.cos(y): cosine}) * slope / (sign * omega) for g in opened]

    tangent = (2 * t / (1 + t**2), (1 - t**2) / (1 + t**2), 2 / (1 + t**2))
    options = [(parts(1, sp.sqrt(t), sp.sqrt(1 - t), 1 / (2 * sp.sqrt(t) * sp.sqrt(1 - t))), UNIT, "sin²")]
    if (last - first) % 2 == 0:
        options.append((parts(2, *tangent), HALF_LINE, "the tangent of the half angle"))
    options.append((parts(1, t / sp.sqrt(1 + t**2), 1 / sp.sqrt(1 + t**2), 1 / (1 + t**2)), HALF_LINE, "the tangent"))
    for found, ends, name in options:
        if not any(part.has(y) for part in found):
            yield Move(found, _new(ends, on), f"taking {name} as variable")


def _opened(wave: sp.Expr) -> sp.Expr:
    return sp.expand_trig(wave.func(sp.expand(wave.args[0])))
