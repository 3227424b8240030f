"""The classical integrals and series that statistics is made of, recognised by their shape.

Each term of an integrand is read as  c × Π (linear)^p × Π ln(linear)^n × exp(E) × rest.  Powers of a logarithm come
from differentiating in the exponent. A result is given only where its convergence can be proved on the domain.
SymPy's `integrate` is slower on these by orders of magnitude, and often returns conditions that it cannot decide.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import sympy as sp

from derive.algebra.domain import Domain
from derive.algebra.forms import compact, raised, shortest
from numeric.inert import gamma
from numeric.switches import factored

_MOST_TERMS = 200
_MOST_TRIALS = 1000


class NoKernel(Exception):
    """The shape is not one of those known, or its convergence is not proved."""


def terms_of(f: sp.Expr, v: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """f as Σ coefficient × shape, by shape, where only the shapes depend on v. Functions are left whole."""
    if not f.has(v):
        return {sp.S.One: f}
    result: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    if f.is_Add:
        for term in f.args:
            for shape, coefficient in terms_of(term, v).items():
                result[shape] += coefficient
    elif f.is_Mul or (f.is_Pow and f.base.is_Add and f.exp.is_Integer and 1 < f.exp <= 24):
        first, rest = f.as_two_terms() if f.is_Mul else (f.base, f.base ** (f.exp - 1))
        others = terms_of(rest, v)
        for a, x in terms_of(first, v).items():
            for b, y in others.items():
                scale, shape = (a * b).as_independent(v, as_Add=False)
                result[shape] += x * y * scale
    else:
        result[f] = sp.S.One
    if len(result) > _MOST_TERMS:
        raise NoKernel
    return {shape: coefficient for shape, coefficient in result.items() if coefficient != 0}


@dataclass
class _Shape:
    scale: sp.Expr
    powers: dict[sp.Expr, sp.Expr]
    logs: dict[sp.Expr, int]
    exponent: sp.Expr
    rest: sp.Expr


def _is_linear(f: sp.Expr, v: sp.Symbol) -> bool:
    return not f.diff(v).has(v)


def _read(shape: sp.Expr, v: sp.Symbol, domain: Domain) -> _Shape:
    read = _Shape(sp.S.One, defaultdict(lambda: sp.S.Zero), defaultdict(int), sp.S.Zero, sp.S.One)
    for factor in sp.Mul.make_args(shape):
        base, power = factor.as_base_exp()
        if not factor.has(v):
            read.scale *= factor
        elif not base.has(v):
            read.exponent += power * sp.log(base)
        elif power.has(v):
            read.rest *= factor
        elif _is_linear(base, v):
            read.powers[base] += power
        elif isinstance(base, sp.log) and _is_linear(base.args[0], v) and power.is_Integer and power > 0:
            read.logs[base.args[0]] += int(power)
        else:
            read.rest *= factor
    return read


def _polynomial(f: sp.Expr, v: sp.Symbol, degree: int) -> list[sp.Expr]:
    """Coefficients from the constant up."""
    terms = terms_of(f, v)
    coefficients = [terms.pop(v**k, sp.S.Zero) for k in range(degree + 1)]
    if terms:
        raise NoKernel
    return [shortest(factored(c), c) for c in coefficients]


def _require(domain: Domain, *positive: sp.Expr) -> None:
    if any(domain.sign(f) != 1 for f in positive):
        raise NoKernel


def _separated(f: sp.Expr, t: sp.Symbol, domain: Domain) -> sp.Expr:
    """With (c t)^p written as c^p t^p and ln(c t) as ln c + ln t, for positive t."""

    def split(node: sp.Expr) -> sp.Expr:
        scale, core = factored(node.args[0]).as_independent(t, as_Add=False)
        if core.as_base_exp()[0] != t:
            return node
        if isinstance(node, sp.log):
            return sp.log(scale) + core.as_base_exp()[1] * sp.log(t)
        return (scale**node.exp if node.exp.is_integer else raised(scale, node.exp, domain)) * core**node.exp

    return f.replace(lambda node: (node.is_Pow or isinstance(node, sp.log)) and node.args[0].has(t), split)


def kernel_integral(f: sp.Expr, v: sp.Symbol, low: sp.Expr, high: sp.Expr, domain: Domain) -> sp.Expr:
    """∫ f dv from low to high, for an f without branches. Raises `NoKernel`."""
    routes: list[Callable[[], sp.Expr]] = [lambda: _termwise(_elementary, f, v, low, high, domain)]
    t = sp.Dummy("t", positive=True)
    awkward = {n.args[0] for n in f.atoms(sp.Pow, sp.log) if not (n.is_Pow and n.exp.is_Integer and n.exp > 0)}
    linear = sorted((base for base in awkward if base.has(v) and _is_linear(base, v)), key=sp.default_sort_key)
    origins = [factored(v - base / base.diff(v)) for base in linear]
    for origin in dict.fromkeys([*origins, *(end for end in (low, high) if end.is_finite is not False)]):
        for side, near, far in ((1, low, high), (-1, high, low)):
            if near.is_finite is not False and domain.nonnegative(side * (near - origin)):
                moved = _separated(f.xreplace({v: origin + side * t}), t, domain)
                ends = factored(side * (near - origin)), side * (far - origin)
                routes.append(partial(_termwise, _from_origin, moved, t, ends[0], ends[1], domain))
    if (low, high) == (-sp.oo, sp.oo):
        routes.append(lambda: _whole_line(f, v, domain))
    for route in routes:
        try:
            return route()
        except NoKernel:
            continue
    terms = terms_of(f, v)
    if len(terms) < 2 or not (low.is_finite is not False and high.is_finite is not False):
        raise NoKernel
    # Different terms may need different origins.
    return sp.Add(*(c * kernel_integral(shape, v, low, high, domain) for shape, c in terms.items()))


def _termwise(
    kernel: Callable[[_Shape, sp.Symbol, sp.Expr, sp.Expr, Domain], sp.Expr],
    f: sp.Expr,
    v: sp.Symbol,
    low: sp.Expr,
    high: sp.Expr,
    domain: Domain,
) -> sp.Expr:
    shapes = [(c, _read(shape, v, domain)) for shape, c in terms_of(f, v).items()]
    return sp.Add(*(c * shape.scale * kernel(shape, v, low, high, domain) for c, shape in shapes))


def _elementary(shape: _Shape, v: sp.Symbol, low: sp.Expr, high: sp.Expr, domain: Domain) -> sp.Expr:
    """vⁿ exp(a + b v - c v²), with or without its last two terms."""
    n = shape.powers.get(v, sp.S.Zero)
    if shape.logs or shape.rest != 1 or set(shape.powers) - {v} or not (n.is_Integer and n >= 0):
        raise NoKernel
    if n > _MOST_TERMS and shape.exponent.has(v):
        raise NoKernel
    a, b, c = _polynomial(shape.exponent, v, 2)
    if c == 0 and b == 0:
        if sp.oo in (high, -low):
            raise NoKernel
        return sp.exp(a) * (high ** (n + 1) - low ** (n + 1)) / (n + 1)
    if c == 0:
        _require(domain, *([-b] * (high == sp.oo)), *([b] * (low == -sp.oo)))
        series = sp.Add(*((-1) ** k * sp.ff(n, k) * v ** (n - k) / b ** (k + 1) for k in range(n + 1)))
        return _between(series * sp.exp(a + b * v), v, low, high)
    _require(domain, -c)
    mean, variance = -b / (2 * c), -1 / (2 * c)
    width = raised(2 * variance, sp.S.Half, domain)
    share = sp.Add(
        *(
            s * (sp.erf(factored(end - mean) / width) if end.is_finite is not False else s)
            for s, end in ((1, high), (-1, low))
        )
    )
    moments = [sp.S.Zero, sp.exp(compact(_peak(a, b, c), domain)) * sp.sqrt(sp.pi) * width * share / 2]
    for k in range(n):
        edge = _between(v**k * sp.exp(shape.exponent), v, low, high)
        moments.append(mean * moments[-1] + variance * (k * moments[-2] - edge))
    return moments[-1]


def _peak(a: sp.Expr, b: sp.Expr, c: sp.Expr) -> sp.Expr:
    """The greatest value of a + b v + c v²."""
    return shortest(factored(a - b**2 / (4 * c)), factored(4 * a * c - b**2) / (4 * c))


def _between(antiderivative: sp.Expr, v: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """For an antiderivative that vanishes at an infinite end."""
    ends = ((1, high), (-1, low))
    return sp.Add(*(side * antiderivative.xreplace({v: end}) for side, end in ends if end.is_finite is not False))


def _from_origin(shape: _Shape, t: sp.Symbol, low: sp.Expr, high: sp.Expr, domain: Domain) -> sp.Expr:
    """t^(s-1) (ln t)ⁿ times one of: 1, exp(-c t^k), a Gaussian in ln t, (high - t)^(r-1), (a + b t^k)^-r."""
    powers, logs = dict(shape.powers), dict(shape.logs)
    s, n = factored(powers.pop(t, sp.S.Zero) + 1), logs.pop(t, 0)
    free, other = sp.Dummy("s", positive=True), sp.Dummy("r", positive=True)
    whole = (low, high) == (0, sp.oo)
    if shape.exponent.has(sp.log(t)) and not (powers or logs) and shape.rest == 1:
        u = sp.Dummy("u", real=True)
        f = u**n * sp.exp(s * u + shape.exponent.xreplace({sp.log(t): u}))
        if f.has(t):
            raise NoKernel
        return _termwise(_elementary, f, u, sp.log(low) if low != 0 else -sp.oo, sp.log(high), domain)
    if shape.exponent != 0:
        if powers or logs or shape.rest != 1:
            raise NoKernel
        return _gamma(shape.exponent, s, n, t, (low, high), domain)
    if not (powers or logs) and shape.rest == 1:
        _require(domain, *([s] * (low == 0)), *([-s] * (high == sp.oo)))
        primitive = sp.log(t) ** (n + 1) / (n + 1) if s == 0 else (t**free / free).diff(free, n).xreplace({free: s})
        return _between(primitive, t, low if low != 0 else sp.oo, high)
    if shape.rest == 1 and low == 0 and high != sp.oo:
        scales = {base: factored(base / (high - t)) for base in {*powers, *logs}}
        if len(scales) != 1 or any(scale.has(t) for scale in scales.values()):
            raise NoKernel
        ((base, scale),) = scales.items()
        r = factored(powers.get(base, sp.S.Zero) + 1)
        _require(domain, s, r, scale)
        beta = scale ** (other - 1) * high ** (free + other - 1) * _beta(free, other)
        return beta.diff(free, n).diff(other, logs.get(base, 0)).xreplace({free: s, other: r})
    base, power = (shape.rest * sp.Mul(*(b**p for b, p in powers.items()))).as_base_exp()
    if not whole or logs or power.has(t):
        raise NoKernel
    a, b, k = _binomial_in(base, t)
    _require(domain, a, b, s / k, -power - s / k)
    value = a**power * (a / b) ** (free / k) * _beta(free / k, -power - free / k) / (domain.sign(k) * k)
    return value.diff(free, n).xreplace({free: s})


def _beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return gamma(a) * gamma(b) / gamma(a + b)


def _binomial_in(f: sp.Expr, t: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """(a, b, k) with f = a + b t^k."""
    terms = terms_of(f, t)
    a = terms.pop(sp.S.One, sp.S.Zero)
    if len(terms) != 1:
        raise NoKernel
    ((shape, b),) = terms.items()
    base, k = sp.powsimp(shape).as_base_exp()
    if base != t or k.has(t):
        raise NoKernel
    return a, factored(b), k


def _gamma(
    exponent: sp.Expr, s: sp.Expr, n: int, t: sp.Symbol, ends: tuple[sp.Expr, sp.Expr], domain: Domain
) -> sp.Expr:
    a, b, k = _binomial_in(exponent, t)
    _require(domain, -b)
    if not (direction := domain.sign(k)):
        raise NoKernel
    order = factored(s / k)
    if ends == (0, sp.oo):
        _require(domain, order)
        free = sp.Dummy("s", positive=True)
        value = (gamma(free) * (-b) ** -free).diff(free, n).xreplace({free: order})
        return sp.exp(a) * value / (direction * k ** (n + 1))
    if n or not (order.is_Integer and order > 0):
        raise NoKernel
    u = sp.Dummy("u", real=True)
    limits = [
        (sp.oo if (end == sp.oo) == (direction > 0) else sp.S.Zero) if end in (0, sp.oo) else end**k for end in ends
    ]
    low, high = limits[::direction]
    return _termwise(_elementary, u ** (order - 1) * sp.exp(a + b * u), u, low, high, domain) / (direction * k)


def _whole_line(f: sp.Expr, v: sp.Symbol, domain: Domain) -> sp.Expr:
    """Fold the line about the centre of an even power, or map it onto t = exp(linear)."""
    t = sp.Dummy("t", positive=True)
    squares = {p.base for p in f.atoms(sp.Pow) if p.exp.is_even and p.base.has(v) and _is_linear(p.base, v)}
    for base in sorted(squares, key=sp.default_sort_key):
        centre = factored(v - base / base.diff(v))
        halves = [_separated(f.xreplace({v: centre + side * t}), t, domain) for side in (1, -1)]
        try:
            return sp.Add(*(_termwise(_from_origin, half, t, sp.S.Zero, sp.oo, domain) for half in halves))
        except NoKernel:
            continue
    f = f.replace(
        lambda node: isinstance(node, sp.cosh | sp.sinh | sp.tanh) and node.has(v), lambda n: n.rewrite(sp.exp)
    )
    for line in sorted({e.exp for e in f.atoms(sp.exp) if e.has(v) and _is_linear(e.exp, v)}, key=sp.default_sort_key):
        slope = line.diff(v)
        if not (direction := domain.sign(slope)):
            continue
        moved = f.xreplace({v: factored(v - line / slope) + sp.log(t) / slope})
        moved = moved.replace(lambda n: isinstance(n, sp.exp) and n.has(t), lambda n: sp.exp(sp.expand(n.exp)))
        try:
            return _termwise(_from_origin, factored(moved / t), t, sp.S.Zero, sp.oo, domain) / (direction * slope)
        except NoKernel:
            continue
    raise NoKernel


def kernel_sum(f: sp.Expr, k: sp.Symbol, low: sp.Expr, high: sp.Expr, domain: Domain) -> sp.Expr:
    """Σ f over the integers, where each term is kⁿ z^k times a geometric, Poisson or binomial weight."""
    if low.is_finite is False:
        raise NoKernel
    total, z = sp.S.Zero, sp.Dummy("z", positive=True)
    for term, coefficient in terms_of(f.xreplace({k: k + low}), k).items():
        shape = _read(term, k, domain)
        n = shape.powers.pop(k, sp.S.Zero)
        if shape.logs or not (n.is_Integer and n >= 0):
            raise NoKernel
        constant, rate = _polynomial(shape.exponent, k, 1)
        ratio = _exponential(rate)
        weight = shape.rest * sp.Mul(*(base**power for base, power in shape.powers.items()))
        series = _generating_function(weight, constant, k, z, ratio, high - low, domain)
        for _ in range(n):
            series = z * series.diff(z)
        total += coefficient * shape.scale * series.xreplace({z: ratio})
    return total


def _exponential(exponent: sp.Expr) -> sp.Expr:
    """exp, with each c ln b made b^c again."""
    result = sp.S.One
    for term in sp.Add.make_args(sp.expand_mul(exponent)):
        logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
        result *= logs[0].args[0] ** (term / logs[0]) if len(logs) == 1 else sp.exp(term)
    return result


def _generating_function(
    weight: sp.Expr, constant: sp.Expr, k: sp.Symbol, z: sp.Symbol, ratio: sp.Expr, last: sp.Expr, domain: Domain
) -> sp.Expr:
    """exp(constant) Σ weight(k) z^k from 0 to `last`, told apart by (k + 1) weight(k + 1)/weight(k) = a + b k."""
    if weight.has(sp.Piecewise):
        raise NoKernel
    # SymPy would multiply out the factorial of a large number of trials.
    trials = {
        n: sp.Dummy("n") for n, _ in (f.args for f in weight.atoms(sp.binomial)) if n.is_Integer and n > _MOST_TRIALS
    }
    growth = sp.hypersimp(weight.xreplace(trials), k) if weight.has(k) else sp.S.One
    if growth is None:
        raise NoKernel
    a, b = _polynomial(sp.cancel(growth.xreplace({name: n for n, name in trials.items()}) * (k + 1)), k, 1)
    first = weight.xreplace({k: sp.S.Zero})
    if last != sp.oo:
        if b == 0 or factored(a + b * last) != 0:
            raise NoKernel
        unit = _exponential(constant / last)
        return first * (unit - b * z * unit) ** last
    first *= _exponential(constant)
    if b == 0:
        return first * sp.exp(a * z)
    # A geometric mean of ratios below 1 is below 1, and so is a product of them.
    if not all(domain.sign(1 - factor.as_base_exp()[0]) == 1 for factor in sp.Mul.make_args(b * ratio)):
        _require(domain, 1 - (b * ratio) ** 2)
    return first * (1 - b * z) ** (-a / b)
