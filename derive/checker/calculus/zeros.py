"""Every zero of a continuous function on a range, by undoing one operation at a time."""

from collections.abc import Callable, Iterable

import sympy as sp

from derive.checker.balls import ball
from derive.checker.calculus.cases import known_sign, nonzero
from derive.checker.facts import Facts
from numeric.switches import factored, is_small

_MOST_PERIODS = 70
_INVERSES: dict[type, tuple[Callable[[sp.Expr], sp.Expr], sp.Expr, sp.Expr]] = {
    sp.exp: (sp.log, sp.S.Zero, sp.oo),
    sp.log: (sp.exp, -sp.oo, sp.oo),
    sp.sinh: (sp.asinh, -sp.oo, sp.oo),
    sp.asinh: (sp.sinh, -sp.oo, sp.oo),
    sp.tanh: (sp.atanh, -sp.S.One, sp.S.One),
    sp.atanh: (sp.tanh, -sp.oo, sp.oo),
    sp.atan: (sp.tan, -sp.pi / 2, sp.pi / 2),
    sp.asin: (sp.sin, -sp.pi / 2, sp.pi / 2),
    sp.acos: (sp.cos, sp.S.Zero, sp.pi),
}
"""One-to-one functions, each with its inverse and its open range where it is analytic."""

Zeros = list[sp.Expr] | None


def zeros(e: sp.Expr, x: sp.Symbol, ends: tuple[sp.Expr, sp.Expr], facts: Facts) -> Zeros:
    """Real numbers among which are all zeros of e between the ends, where e is analytic; or None."""

    def among(parts: Iterable[sp.Expr] | None) -> Zeros:
        found = None if parts is None else [zeros(part, x, ends, facts) for part in parts]
        return None if found is None or None in found else [root for roots in found if roots for root in roots]

    if not e.has(x):
        return [] if nonzero(e, facts) else None
    if e.is_Mul:
        return among(e.args)
    if e.is_Pow:
        return among([e.base])
    if e.is_polynomial(x) and not (slope := e.diff(x)).has(x):
        level = e.xreplace({x: sp.S.Zero})
        return [factored(-level / slope)] if nonzero(slope, facts) else among([level])
    if (product := factored(e)).is_Mul or product.is_Pow:
        factors = [factor for factor in sp.Mul.make_args(product) if factor.has(x)]
        if len(factors) != 1 or factors[0].is_Pow:
            return among([product])
    level, rest = e.as_independent(x, as_Add=True)
    scale, core = rest.as_independent(x, as_Add=False)
    if not core.is_Add and not core.is_Mul:
        if not nonzero(scale, facts):
            return among([level])
        if isinstance(core, sp.sin | sp.cos | sp.tan):
            return _periodic(core, -level / scale, x, ends, facts)
        return among(_undone(core, -level / scale, x, facts))
    if e.is_polynomial(x) and is_small(e, 200):
        return _of_polynomial(sp.Poly(e, x), ends, facts)
    return among(_two_terms(e, x, facts))


def _undone(core: sp.Expr, value: sp.Expr, x: sp.Symbol, facts: Facts) -> list[sp.Expr] | None:
    """Simpler functions, one of which vanishes wherever core = value."""
    u = core.args[0]
    if type(core) in _INVERSES:
        inverse, low, high = _INVERSES[type(core)]
        gaps = (gap for gap in (value - low, high - value) if not gap.has(sp.oo))
        return [u - inverse(value)] if all(known_sign(gap, facts) > 0 for gap in gaps) else []
    if isinstance(core, sp.erf):
        return [u] if value == 0 else [] if value in (1, -1) else None
    if isinstance(core, sp.cosh):
        return [u - sp.acosh(value), u + sp.acosh(value)] if known_sign(value - 1, facts) >= 0 else []
    if not core.is_Pow or (u.has(x) and core.exp.has(x)):
        return None
    sign = known_sign(value, facts)
    if not u.has(x):
        return [core.exp * sp.log(u) - sp.log(value)] if sign > 0 else []
    if not nonzero(core.exp, facts):
        return None
    size = (sign * value) ** (1 / core.exp) if sign else sp.S.Zero
    if core.exp.is_Rational and not core.exp.is_Integer:
        return [u - size] if sign > 0 else []
    return [] if sign < 0 and core.exp.is_even else [u - size, u + size]


def _periodic(core: sp.Expr, value: sp.Expr, x: sp.Symbol, ends: tuple[sp.Expr, sp.Expr], facts: Facts) -> Zeros:
    u = core.args[0]
    if not isinstance(core, sp.tan) and (known_sign(value - 1, facts) > 0 or known_sign(value + 1, facts) < 0):
        return []
    slope = u.diff(x)
    if slope.has(x) or any(end.has(sp.oo, -sp.oo) for end in ends) or not nonzero(slope, facts):
        return None
    turns = [factored(u.xreplace({x: end}) / (2 * sp.pi)) for end in ends]
    if any(turn.free_symbols for turn in turns):
        return None
    span = ball(turns[0]).union(ball(turns[1]))
    if not span.rad() < _MOST_PERIODS:
        return None
    if isinstance(core, sp.tan):
        angles = [sp.atan(value), sp.atan(value) + sp.pi]
    else:
        angles = [sp.asin(value), sp.pi - sp.asin(value)] if core.func == sp.sin else [sp.acos(value), -sp.acos(value)]
    first, last = (int(end.floor().unique_fmpz()) for end in (span.lower(), span.upper()))
    phase = u.xreplace({x: sp.S.Zero})
    return [(angle + 2 * sp.pi * n - phase) / slope for n in range(first - 1, last + 2) for angle in angles]


def _of_polynomial(p: sp.Poly, ends: tuple[sp.Expr, sp.Expr], facts: Facts) -> Zeros:
    if p.degree() <= 1 or not nonzero(p.LC(), facts):
        lower = p.as_expr() - (p.LC() * p.gen ** p.degree() if p.degree() > 1 else 0)
        return zeros(sp.expand(lower), p.gen, ends, facts)
    if p.degree() == 2:
        a, b, c = p.all_coeffs()
        sign = known_sign(discriminant := factored(b**2 - 4 * a * c), facts)
        return [] if sign < 0 else [(-b + way * sp.sqrt(discriminant)) / (2 * a) for way in (-sign, sign)]
    if p.domain.is_ZZ or p.domain.is_QQ:
        return [] if p.count_roots(*(end if end.is_Rational else None for end in ends)) == 0 else None
    return None


def _two_terms(e: sp.Expr, x: sp.Symbol, facts: Facts) -> list[sp.Expr] | None:
    """a + b vanishes only where b does, or where a/b + 1 does, which may be simpler."""
    if not e.is_Add or len(e.args) != 2 or not all(term.has(x) for term in e.args):
        return None
    a, b = e.args
    scale, core = sp.powsimp(a / b, combine="exp").as_independent(x, as_Add=False)
    angles = [node.args[0] for node in core.atoms(sp.sin)]
    if len(angles) == 1 and core in (ratio := sp.sin(angles[0]) / sp.cos(angles[0]), 1 / ratio):
        return [b, sp.tan(angles[0]) + (1 / scale if core == ratio else scale)] if nonzero(scale, facts) else None
    return None if core.is_Mul or core.is_Add else [b, scale * core + 1]
