"""Integrals, sums and leading terms in closed form. Each is compared with numbers, and dropped if it disagrees."""

from collections.abc import Callable
from dataclasses import replace

import mpmath
import sympy as sp

from derive.algebra.branches import branch_switches, cases, extremum, on, resolved
from derive.algebra.domain import Domain, Point, Range
from derive.algebra.forms import compact, raised
from derive.algebra.kernels import NoKernel, kernel_integral, kernel_sum
from derive.algebra.patience import attempt
from derive.errors import Undecided
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at
from numeric.inert import Integral, Sum

_CHECK_DIGITS = 18
_CHECK_WORK = 5e6
_VAST = 10**7
_SYMPY_SECONDS = 2.0
_MOST_TERMS_WRITTEN_OUT = 32

Build = Callable[..., sp.Expr]
"""Makes an integrand from the domain of one analytic piece and the parts as they are there."""


def agrees(closed: sp.Expr, definition: sp.Expr, domain: Domain) -> bool:
    """Whether two expressions have the same value at a few points; at more of them if there are branches."""
    count = 10 if list(branch_switches(closed)) else 3
    count, domain = count if definition.free_symbols else 1, domain.relevant(sp.Tuple(closed, definition))
    points = domain.samples(count)
    if not points or closed.has(sp.I, sp.nan, sp.zoo) or not closed.free_symbols <= set(points[0]):
        return False
    if (core := _core(domain)) != domain:
        near = _compared(closed, definition, core.samples(count), _CHECK_WORK)
        if near and all(same for same, _ in near):
            # Far out, quadrature may not find the integrand's mass, and that says nothing against the closed form.
            far = _compared(closed, definition, points, _CHECK_WORK / 20)
            return all(same for same, value in far if value and mpmath.isfinite(value))
    compared = _compared(closed, definition, points, _CHECK_WORK)
    return bool(compared) and all(same for same, _ in compared)


def _compared(closed: sp.Expr, definition: sp.Expr, points: list[Point], work: float) -> list[tuple[bool, mpmath.mpf]]:
    """At each point, whether the two agree, and the definition's value. It is empty if that takes too long."""
    try:
        found = values_at(closed, points, 3 * _CHECK_DIGITS)
        wanted = values_at(definition, points, _CHECK_DIGITS, Budget(work), ceiling=7)
    except OutOfReach:
        return []
    with mpmath.workdps(3 * _CHECK_DIGITS):
        tolerance = mpmath.mpf(10) ** (3 - _CHECK_DIGITS)
        pairs = zip(found, wanted, strict=True)
        return [(a == b or abs(a - b) <= tolerance * max(abs(a), 1e-3), b) for a, b in pairs]


def _core(domain: Domain) -> Domain:
    """With each vast range cut down to the part of it that is nearest to 0."""

    def cut(r: Range) -> Range:
        if r.parts or not (r.low.is_Rational and r.high.is_Rational) or r.high - r.low <= _VAST:
            return r
        centre = min(max(r.low, 0), r.high)
        return Range(r.variable, sp.Max(r.low, centre - 3), sp.Min(r.high, centre + 3))

    return replace(domain, ranges=tuple(map(cut, domain.ranges)))


def integral(f: sp.Expr, v: sp.Symbol, low: sp.Expr, high: sp.Expr, domain: Domain) -> sp.Expr | None:
    """∫ f dv in closed form, valid on the domain of the other variables, or None."""
    return integral_of(lambda _, part: part, (f,), f, v, low, high, domain)


def integral_of(
    build: Build, parts: tuple[sp.Expr, ...], f: sp.Expr, v: sp.Symbol, low: sp.Expr, high: sp.Expr, domain: Domain
) -> sp.Expr | None:
    """As `integral`, where on each analytic piece `build` makes f, or anything with the same integral, from `parts`."""
    if f.has(sp.Integral, sp.Sum):
        return None
    inside = domain.extended(v, low, high)
    try:
        pieces = cases(sp.Tuple(*parts), inside, v)
        total = sp.Add(*(_piece(build, facts, here, v, (low, high), domain) for facts, here in pieces))
    except (NoKernel, Undecided):
        return None
    total = compact(total, domain)
    return total if agrees(total, Integral(f, (v, low, high)), domain) else None


def _piece(
    build: Build,
    facts: tuple[sp.Expr, ...],
    parts: sp.Tuple,
    v: sp.Symbol,
    ends: tuple[sp.Expr, sp.Expr],
    domain: Domain,
) -> sp.Expr:
    free = [fact for fact in facts if not fact.has(v)]
    domain = domain.given(*free)
    lows = [ends[0], *(v - fact for fact in facts if fact.diff(v) == 1)]
    highs = [ends[1], *(fact + v for fact in facts if fact.diff(v) == -1)]
    gaps = [b - a for a in lows for b in highs if (a, b) != ends and b - a != sp.oo]
    if any(domain.nonnegative(-gap) for gap in gaps):
        return sp.S.Zero
    needed = free + [gap for gap in gaps if not domain.nonnegative(gap)]
    domain = domain.given(*needed)
    low, high = (extremum(kind, found, domain.sign) for kind, found in ((sp.Max, lows), (sp.Min, highs)))
    f = build(domain.extended(v, *ends).given(*facts), *parts)
    if f == 0:
        return f
    value = sp.oo if f.has(sp.oo) else _analytic(f, v, low, high, domain)
    return sp.Piecewise((value, sp.And(*(gap > 0 for gap in needed))), (0, True))


def _analytic(f: sp.Expr, v: sp.Symbol, low: sp.Expr, high: sp.Expr, domain: Domain) -> sp.Expr:
    try:
        return kernel_integral(f, v, low, high, domain)
    except NoKernel:
        scale, core = f.as_independent(v, as_Add=False)
    roots = any(p.base.is_Add and p.base.has(v) and not p.exp.is_integer for p in core.atoms(sp.Pow))
    if len(core.free_symbols) > (2 if not roots and core.is_rational_function(v) else 1) or sp.count_ops(core) > 14:
        raise NoKernel
    if low.free_symbols or high.free_symbols or core.is_rational_function(v):
        found = attempt(lambda: _by_antiderivative(core, v, low, high), _SYMPY_SECONDS)
    else:
        # Definite integrals are a long shot, except over whole periods.
        found = (
            attempt(lambda: sp.integrate(core, (v, low, high)), _SYMPY_SECONDS) if core.has(sp.sin, sp.cos) else None
        )
    if found is None or found.has(sp.Integral, sp.Limit, sp.oo, -sp.oo, sp.lowergamma, sp.uppergamma, sp.Ei):
        raise NoKernel
    return scale * found


def _by_antiderivative(f: sp.Expr, v: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    primitive = sp.integrate(f, v, meijerg=False)
    if primitive.has(sp.Integral):
        raise NoKernel
    top, bottom = (
        primitive.xreplace({v: e}) if e.is_finite is not False else sp.limit(primitive, v, e) for e in (high, low)
    )
    return top - bottom


def summation(f: sp.Expr, k: sp.Symbol, low: sp.Expr, high: sp.Expr, domain: Domain) -> sp.Expr | None:
    """Σ f over the integers from low to high in closed form, or None."""
    if f.has(sp.Integral, sp.Sum):
        return None
    try:
        total = compact(kernel_sum(f, k, low, high, domain), domain)
        if agrees(total, Sum(f, (k, low, high)), domain):
            return total
    except NoKernel:
        pass
    if (high - low).is_Integer and high - low < _MOST_TERMS_WRITTEN_OUT:
        return compact(sp.Add(*(f.xreplace({k: low + i}) for i in range(high - low + 1))), domain)
    return None


def leading_term(f: sp.Expr, t: sp.Symbol, domain: Domain, point: Point) -> tuple[sp.Expr, sp.Expr]:
    """(c, p) with f ~ c t^p as t → 0+, for an f without branches near the point. (0, oo) if f is flat there."""
    if f == 0:
        return sp.S.Zero, sp.oo
    c, p = _leading(f, t, domain, point)
    if p != sp.oo and not _leads(f, c, p, t, point):
        raise Undecided("a leading term from SymPy failed its numerical check")
    return c, p


def _leading(f: sp.Expr, t: sp.Symbol, domain: Domain, point: Point) -> tuple[sp.Expr, sp.Expr]:
    if f == t or not f.has(t):
        return (sp.S.One, sp.S.One) if f == t else (f, sp.S.Zero)
    if f.is_Mul:
        coefficients, orders = zip(*(_leading(arg, t, domain, point) for arg in f.args), strict=True)
        return (sp.S.Zero, sp.oo) if sp.oo in orders else (sp.Mul(*coefficients), sp.Add(*orders))
    if f.is_Pow and not f.exp.has(t):
        c, p = _leading(f.base, t, domain, point)
        return c**f.exp if f.exp.is_integer else raised(c, f.exp, domain), p * f.exp
    if isinstance(f, sp.exp):
        for term in sp.Add.make_args(f.exp):
            if _vanishes_fast(term, t, domain, point):
                return sp.S.Zero, sp.oo
    if len(powers := {p for p in f.atoms(sp.Pow) if p.base == t and p.exp.free_symbols}) == 1:
        (power,), s = powers, sp.Dummy(positive=True)
        if not (plain := f.xreplace({power: s})).has(t) and domain.sign(power.exp) == 1:
            c, p = _leading(plain, s, domain, point)
            return c, p * power.exp
    # A value at t = 0 counts only if it is not an unsimplified zero, which is what misleads `leadterm`.
    derivative = f
    for order in range(7):
        value = at_zero(derivative, t, domain)
        size = abs(values_at(value, [point], 40)[0]) if not value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else mpmath.nan
        if not mpmath.isfinite(size):
            break
        if size > 1e-60:
            return compact(value, domain) / sp.factorial(order), sp.S(order)
        derivative = derivative.diff(t)
    if f.is_Add and len(terms := [_leading(arg, t, domain, point) for arg in f.args]):
        least = min((p for _, p in terms), key=lambda p: p.xreplace(point))
        c = sp.Add(*(c for c, p in terms if p == least))
        if least == sp.oo or abs(values_at(c, [point], 40)[0]) > 1e-60:
            return c, least
    found = attempt(lambda: f.leadterm(t), _SYMPY_SECONDS)
    if found is None or found[0].has(t):
        raise Undecided("the behaviour at a break point is not a power law that could be found")
    return found[0], found[1]


def at_zero(f: sp.Expr, t: sp.Symbol, domain: Domain) -> sp.Expr:
    """f at t = 0, where a power of t with a provably positive exponent is 0."""
    vanishing = {p: sp.S.Zero for p in f.atoms(sp.Pow) if p.base == t and domain.sign(p.exp) == 1}
    return f.xreplace(vanishing).xreplace({t: sp.S.Zero})


def limit_at_zero(f: sp.Expr, t: sp.Symbol, domain: Domain, point: Point) -> sp.Expr:
    """As t → 0+, where it must be finite. A pole may hide in f, as in atan(1/t)."""
    undefined = (sp.nan, sp.zoo, sp.AccumBounds)
    if not (value := at_zero(f, t, domain)).has(*undefined):
        return value
    found = attempt(lambda: sp.limit(f, t, 0, "+"), _SYMPY_SECONDS)
    if found is not None and not found.has(*undefined, sp.oo, -sp.oo, sp.Limit, t):
        probe = dict.fromkeys(f.free_symbols, sp.Rational(3, 7)) | point | {t: sp.Rational(1, 10**40)}
        if abs(values_at(f - found, [probe], 60)[0]) < 1e-8:
            return found
    raise Undecided("the limit of the law at a break point could not be found")


def _vanishes_fast(exponent: sp.Expr, t: sp.Symbol, domain: Domain, point: Point) -> bool:
    """Whether exp(exponent) falls faster than any power: like exp(-1/t), or like exp(-ln² t)."""
    if not at_zero(exponent, t, domain).has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        return False
    near, nearer = values_at(exponent, [point | {t: sp.Rational(1, 10**k)} for k in (200, 400)], 20)
    return bool(nearer < 3 * near < 0)


def _leads(f: sp.Expr, c: sp.Expr, p: sp.Expr, t: sp.Symbol, point: Point) -> bool:
    scale = 150
    digits = int(scale * (1 + max(0, float(p.xreplace(point)))))
    (ratio,) = values_at(f / (c * t**p), [point | {t: sp.Rational(1, 10**scale)}], digits)
    return bool(abs(ratio - 1) < 1e-4)


def one_sided(f: sp.Expr, t: sp.Symbol, domain: Domain, point: Point) -> sp.Expr:
    """The branch of f that holds for small positive t, near the point."""

    def sign(switch: sp.Expr) -> int | None:
        if not switch.free_symbols <= {t, *point}:
            return None
        return Domain().sign(leading_term(switch, t, domain, point)[0].xreplace(point))

    return on(domain, resolved(f, sign))
