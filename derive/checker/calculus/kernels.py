"""The classical definite integrals, each used only where its conditions for convergence are proved.

A kernel takes one product in the form of `shapes.Shape`, and gives its integral without the scale, and the name of the
formula. Powers of a logarithm come from differentiating in an exponent, inside the strip where the integral converges.
"""

from collections.abc import Callable

import sympy as sp

from derive.algebra.kernels import NoKernel
from derive.checker.calculus.cases import equal, known_sign, nonnegative, nonzero, sign_if_known
from derive.checker.calculus.shapes import Shape, coefficients, monomials, require_positive
from derive.checker.calculus.stretches import Stretch
from numeric.switches import factored

Found = tuple[sp.Expr, str]
LINE, HALF_LINE, UNIT = (-sp.oo, sp.oo), (sp.S.Zero, sp.oo), (sp.S.Zero, sp.S.One)
_S, _R = sp.Dummy("s", positive=True), sp.Dummy("r", positive=True)
_I = sp.Dummy("i")
"""√-1, in polynomials only."""


def _on(on: Stretch, ends: tuple[sp.Expr, sp.Expr]) -> None:
    if on.ends != ends:
        raise NoKernel


def _degree(shape: Shape) -> int:
    if not (shape.power.is_Integer and 0 <= shape.power <= 60):
        raise NoKernel
    return int(shape.power)


def wave_of(shape: Shape, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """(ω, φ) if the rest is cos(ωx + φ)."""
    if not shape.rest:
        return sp.S.Zero, sp.S.Zero
    if len(shape.rest) > 1 or not isinstance(shape.rest[0], sp.sin | sp.cos):
        raise NoKernel
    phase, omega = coefficients(shape.rest[0].args[0], x, 1)
    return omega, phase - (sp.pi / 2 if isinstance(shape.rest[0], sp.sin) else 0)


def _real_part(polynomial: sp.Expr, angle: sp.Expr) -> sp.Expr:
    """That of the polynomial in i, times exp(i angle)."""
    parts = [sp.S.Zero, sp.S.Zero]
    for (n,), c in sp.Poly(polynomial, _I).terms() if polynomial.has(_I) else [((0,), polynomial)]:
        parts[n % 2] += (-1) ** (n // 2) * c
    return factored(parts[0]) * sp.cos(angle) - factored(parts[1]) * sp.sin(angle)


def _between(primitive: Callable[[sp.Expr], sp.Expr], on: Stretch) -> sp.Expr:
    """For an antiderivative that vanishes at an infinite end."""
    return sp.Add(*(way * primitive(end) for way, end in ((1, on.high), (-1, on.low)) if end not in LINE))


def _binomial(f: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """(a, b, k) with f = a + b x^k."""
    terms = monomials(f, x)
    a = terms.pop(sp.S.Zero, sp.S.Zero)
    if len(terms) != 1:
        raise NoKernel
    ((k, b),) = terms.items()
    return a, b, k


def _beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)


def power(shape: Shape, on: Stretch) -> Found:
    """x^(s-1) (ln x)^n."""
    shape.only("power", "logs")
    s, n, x = shape.power + 1, shape.logs, on.x
    if s.is_Integer and s > 0 and not n and not set(on.ends) & set(LINE):
        return (on.high**s - on.low**s) / s, "the power rule"
    if on.low != 0:
        require_positive(on.facts, on.low)
    require_positive(on.facts, *([s] * (on.low == 0)), *([-s] * (on.high == sp.oo)))
    primitive = (x**_S / _S).diff(_S, n).xreplace({_S: s}) if nonzero(s, on.facts) else sp.log(x) ** (n + 1) / (n + 1)
    return _between(lambda end: sp.S.Zero if end == 0 else primitive.xreplace({x: end}), on), "the power rule"


def exponential(shape: Shape, on: Stretch) -> Found:
    """x^n exp(bx) cos(ωx + φ)."""
    shape.only("power", "exponent", "rest")
    n, (_, b), (omega, phase) = _degree(shape), coefficients(shape.exponent, on.x, 1), wave_of(shape, on.x)
    require_positive(on.facts, *([-b] * (on.high == sp.oo)), *([b] * (on.low == -sp.oo)))
    if b == omega == 0:
        raise NoKernel
    if not (sign_if_known(b, on.facts) or nonzero(omega, on.facts) or nonzero(b, on.facts)):
        return power(Shape(power=shape.power), on)[0] * sp.cos(phase), "the power rule"
    inverse = (b - _I * omega) / (b**2 + omega**2)

    def primitive(x: sp.Expr) -> sp.Expr:
        series = sp.Add(*((-1) ** k * sp.ff(n, k) * x ** (n - k) * inverse ** (k + 1) for k in range(n + 1)))
        return sp.exp(b * x) * _real_part(series, sp.expand_mul(omega * x + phase))

    return _between(primitive, on), "the antiderivative of a polynomial times an exponential or a wave"


def _bell(exponent: sp.Expr, on: Stretch) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """The mean, variance and mass of exp(bx - cx²)."""
    _, b, c = coefficients(exponent, on.x, 2)
    require_positive(on.facts, -c)
    variance = factored(-1 / (2 * c))
    mass = sp.exp(factored(b**2 * variance / 2)) * sp.sqrt(2 * sp.pi * variance)
    return factored(b * variance), variance, mass


def gaussian(shape: Shape, on: Stretch) -> Found:
    """x^n exp(bx - cx²) on any range, and times cos(ωx + φ) on the line."""
    shape.only("power", "exponent", "rest")
    n, (omega, phase), (mean, variance, mass) = _degree(shape), wave_of(shape, on.x), _bell(shape.exponent, on)
    if shape.rest:
        _on(on, LINE)
    shares = [sp.sign(end) if end in LINE else sp.erf(factored(end - mean) / sp.sqrt(2 * variance)) for end in on.ends]
    moments = [sp.S.Zero, mass * sp.exp(-(omega**2) * variance / 2) * (shares[1] - shares[0]) / 2]
    for k in range(n):
        edge = _between(_at(on.x**k, shape, on), on)
        latest = (mean + _I * omega * variance) * moments[-1] + variance * (k * moments[-2] - edge)
        moments.append(sp.expand_mul(latest))
    value = _real_part(moments[-1], omega * mean + phase) if shape.rest else moments[-1]
    return value, "the Gaussian integral, after completing the square"


def _at(factor: sp.Expr, shape: Shape, on: Stretch) -> Callable[[sp.Expr], sp.Expr]:
    return lambda end: (factor * sp.exp(shape.exponent)).xreplace({on.x: end})


def probit(shape: Shape, on: Stretch) -> Found:
    """x^n exp(bx - cx²) erf(αx + β), and the square of erf(α(x - mean)) for n = 0."""
    _on(on, LINE)
    shape.only("power", "exponent", "rest")
    base, count = shape.rest[0].as_base_exp() if len(shape.rest) == 1 else (sp.S.One, sp.S.One)
    if not isinstance(base, sp.erf):
        raise NoKernel
    (beta, alpha), (mean, variance, mass) = coefficients(base.args[0], on.x, 1), _bell(shape.exponent, on)
    spread = factored(1 + 2 * alpha**2 * variance)
    if count == 2 and shape.power == 0 and factored(alpha * mean + beta) == 0:
        return mass * 2 / sp.pi * sp.asin(1 - 1 / spread), "Sheppard's formula for a Gaussian orthant"
    if count != 1:
        raise NoKernel
    tilted = sp.exp(mean * _S + variance * _S**2 / 2) * sp.erf(
        (alpha * (mean + variance * _S) + beta) / sp.sqrt(spread)
    )
    return mass * tilted.diff(_S, _degree(shape)).xreplace({_S: sp.S.Zero}), "the Gaussian average of erf"


def gamma(shape: Shape, on: Stretch) -> Found:
    """x^(s-1) (ln x)^n exp(-c x^k), from 0 to ∞."""
    _on(on, HALF_LINE)
    shape.only("power", "logs", "exponent")
    _, b, k = _binomial(shape.exponent, on.x)
    require_positive(on.facts, -b, order := factored((shape.power + 1) / k))
    value = (sp.gamma(_S) * (-b) ** -_S).diff(_S, shape.logs).xreplace({_S: order})
    return value / (known_sign(k, on.facts) * k ** (shape.logs + 1)), "Euler's integral for Γ"


def waves(shape: Shape, on: Stretch) -> Found:
    """x^(s-1) exp(-cx) cos(ωx + φ) from 0 to ∞, and without damping cos(ω x^k + φ) too."""
    _on(on, HALF_LINE)
    shape.only("power", "exponent", "rest")
    if len(shape.rest) != 1 or not isinstance(wave := shape.rest[0], sp.sin | sp.cos):
        raise NoKernel
    phase, omega, k = _binomial(wave.args[0], on.x)
    odd = isinstance(wave, sp.sin) and phase == 0
    phase -= sp.pi / 2 if isinstance(wave, sp.sin) else 0
    s, (_, b) = factored((shape.power + 1) / k), coefficients(shape.exponent, on.x, 1)
    require_positive(on.facts, k, s + 1 if odd else s, *([1 - s] if b == 0 else [-b]))
    if (b != 0 and k != 1) or (b == 0 and not (odd or nonzero(omega, on.facts))):
        raise NoKernel
    angle = known_sign(omega, on.facts) * sp.pi / 2 if b == 0 else sp.atan(-omega / b)
    name = "the integrals of Dirichlet and Fresnel" if b == 0 else "Euler's integral for Γ, with a complex rate"
    if angle == 0 or not nonzero(s, on.facts):
        return angle / k, name
    return sp.gamma(s) * sp.cos(s * angle + phase) * (b**2 + omega**2) ** (-s / 2) / k, name


def bessel_k(shape: Shape, on: Stretch) -> Found:
    """x^(s-1) exp(-a x^k - b x^-k), from 0 to ∞."""
    _on(on, HALF_LINE)
    shape.only("power", "exponent")
    terms = monomials(shape.exponent, on.x)
    if len(terms) != 2 or sum(terms) != 0:
        raise NoKernel
    (k, a), (_, b) = terms.items()
    require_positive(on.facts, -a, -b)
    order, z = factored((shape.power + 1) / k), 2 * sp.sqrt(-a) * sp.sqrt(-b)
    bessel = sp.besselk(order, z)
    if order.is_Rational and order.q == 2 and (n := int(abs(order))) < 20:
        series = sp.Add(*(sp.binomial(n + j, j) * sp.ff(n, j) / (2 * z) ** j for j in range(n + 1)))
        bessel = sp.sqrt(sp.pi / (2 * z)) * sp.exp(-z) * series
    value = 2 * (-b) ** (order / 2) * (-a) ** (-order / 2) * bessel / (known_sign(k, on.facts) * k)
    return value, "the integral for the Bessel function K"


def beta(shape: Shape, on: Stretch) -> Found:
    """x^(s-1) (1 - x^k)^(r-1) from 0 to 1, times powers of ln x and ln(1 - x^k)."""
    _on(on, UNIT)
    shape.only("power", "logs", "bases", "base_logs")
    base, p, m = shape.one_base()
    a, b, k = _binomial(base, on.x)
    require_positive(on.facts, a, k, s := factored((shape.power + 1) / k))
    n = shape.logs
    if p == -1 and not m and a == b:
        series = (sp.polygamma(0, (_S + 1) / 2) - sp.polygamma(0, _S / 2)) / 2
        return series.diff(_S, n).xreplace({_S: s}) / (a * k ** (n + 1)), "the integral for the digamma function"
    if a != -b:
        raise NoKernel
    if p == -1 and n and not m:
        return -sp.polygamma(n, s) / (a * k ** (n + 1)), "the integral for the polygamma function"
    require_positive(on.facts, p + 1)
    value = (a ** (_R - 1) * _beta(_S, _R)).diff(_S, n).diff(_R, m).xreplace({_S: s, _R: p + 1})
    return value / k ** (n + 1), "Euler's Beta integral"


def beta_prime(shape: Shape, on: Stretch) -> Found:
    """x^(s-1) (a + b x^k)^-r from 0 to ∞, times powers of ln x and ln(a + b x^k)."""
    _on(on, HALF_LINE)
    shape.only("power", "logs", "bases", "base_logs")
    base, p, m = shape.one_base()
    a, b, k = _binomial(base, on.x)
    s = factored((shape.power + 1) / k)
    require_positive(on.facts, a, b, s, -p - s)
    value = (a**-_R * factored(a / b) ** _S * _beta(_S, _R - _S)).diff(_S, shape.logs).diff(_R, m) * (-1) ** m
    scale = known_sign(k, on.facts) * k ** (shape.logs + 1)
    return value.xreplace({_S: s, _R: -p}) / scale, "Euler's Beta integral on the half-line"


def stieltjes(shape: Shape, on: Stretch) -> Found:
    """x^(s-1) over whole powers of two linear factors, from 0 to ∞, for a fraction s. It goes by partial fractions."""
    _on(on, HALF_LINE)
    shape.only("power", "bases")
    s, x, orders = shape.power + 1, on.x, [-p for p in shape.bases.values()]
    if len(orders) != 2 or not all(p.is_Integer and 0 < p < 12 for p in orders) or s.is_Integer or not s.is_Rational:
        raise NoKernel
    lines = [coefficients(base, x, 1) for base in shape.bases]
    require_positive(on.facts, s, sum(orders) - s, *lines[0], *lines[1])
    total = sp.S.Zero
    for ((a, b), (c, d)), (p, q) in ((lines, orders), (lines[::-1], orders[::-1])):
        if not nonzero(gap := factored(c - a * d / b), on.facts):
            raise NoKernel
        for j in range(p):
            # A fraction that diverges alone is continued analytically in s.
            weight = sp.binomial(-q, j) * (d / b) ** j / gap ** (q + j)
            total += weight * factored(a / b) ** s * a ** (j - p) * _beta(s, p - j - s)
    return total, "Euler's Beta integral on the half-line, after partial fractions"


def planck(shape: Shape, on: Stretch) -> Found:
    """x^(s-1) times u^m/(1 - zu)^p or ln(1 - zu), from 0 to ∞, where u = exp(-cx). It goes by their series in u."""
    _on(on, HALF_LINE)
    shape.only("power", "exponent", "bases", "base_logs")
    (base, p, logs), x, s = shape.one_base(), on.x, shape.power + 1
    a, rest = base.as_independent(x, as_Add=True)
    b, core = rest.as_independent(x, as_Add=False)
    if not isinstance(core, sp.exp):
        raise NoKernel
    (level, c), (_, rate) = coefficients(core.exp, x, 1), coefficients(shape.exponent, x, 1)
    b, rising = b * sp.exp(level), known_sign(c, on.facts) > 0
    a, b, c, rate = (b, a, c, rate + p * c) if rising else (a, b, -c, rate)
    require_positive(on.facts, c, s, a**2)
    z, m, name = factored(-b / a), factored(-rate / c), "the integrals of Bose and Fermi"
    if logs == 1 and p == m == 0 and a == 1 and not rising:
        return -sp.gamma(s) * c**-s * _polylog(s + 1, z, on), name
    if logs or not (m.is_Integer and p.is_Integer and 0 < m <= -p < 12 and nonzero(z, on.facts)):
        raise NoKernel
    weights = sp.Poly(sp.expand_func(sp.binomial(_R - m - p - 1, -p - 1)), _R).terms()
    return sp.gamma(s) * c**-s * a**p * z**-m * sp.Add(*(w * _polylog(s - j, z, on) for (j,), w in weights)), name


def _polylog(s: sp.Expr, z: sp.Expr, on: Stretch) -> sp.Expr:
    if z == -1:
        return (2 ** (1 - s) - 1) * sp.zeta(s) if nonzero(s - 1, on.facts) else -sp.log(2)
    require_positive(on.facts, s - 1 if z == 1 else 1 - z)
    return sp.zeta(s) if z == 1 else -sp.log(1 - z) if s == 1 else sp.polylog(s, z)


def _lorentzian(quadratic: sp.Expr, on: Stretch) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """(A, m, w²) with quadratic = A((x - m)² + w²)."""
    c, b, a = coefficients(quadratic, on.x, 2)
    require_positive(on.facts, a)
    return a, factored(-b / (2 * a)), factored(c / a - b**2 / (4 * a**2))


def cauchy(shape: Shape, on: Stretch) -> Found:
    """Over a power of a quadratic, on the line: x^n cos(ωx + φ), or the logarithm of another quadratic."""
    _on(on, LINE)
    shape.only("power", "bases", "base_logs", "rest")
    if len(shape.bases) != 1 or len(shape.rest) + sum(shape.base_logs.values()) != 1:
        raise NoKernel
    ((base, p),), n = shape.bases.items(), _degree(shape)
    a, mean, square = _lorentzian(base, on)
    require_positive(on.facts, square, -2 * p - n)
    if not (p.is_Integer and p > -12):
        raise NoKernel
    if shape.rest:
        omega, phase = wave_of(shape, on.x)
        way = known_sign(omega, on.facts) if n else 1
        if way == 0:
            raise NoKernel
        size = way * omega if n else sp.Abs(omega)
        value = _real_part((mean + way * _I * sp.sqrt(_S)) ** n, omega * mean + phase) * sp.exp(-size * sp.sqrt(_S))
    else:
        scale, centre, other = _lorentzian(next(iter(shape.base_logs)), on)
        if n or not nonnegative(other, on.facts):
            raise NoKernel
        value = sp.log(scale * ((mean - centre) ** 2 + (sp.sqrt(_S) + sp.sqrt(other)) ** 2))
    value = (sp.pi * value / sp.sqrt(_S)).diff(_S, -p - 1) * (-1) ** (-p - 1) / sp.factorial(-p - 1)
    return a**p * value.xreplace({_S: square}), "the residue at the pole of the Cauchy kernel"


def von_mises(shape: Shape, on: Stretch) -> Found:
    """exp(κ cos(ωx + θ)) cos(nωx + φ), over whole turns or from one peak or trough to another."""
    shape.only("exponent", "rest")
    kappa, core = shape.exponent.as_independent(on.x, as_Add=False)
    if not isinstance(core, sp.sin | sp.cos) or set(on.ends) & set(LINE):
        raise NoKernel
    (omega, theta), (rate, phase) = wave_of(Shape(rest=[core]), on.x), wave_of(shape, on.x)
    n, turns = factored(rate / omega), factored((on.high - on.low) * omega / (2 * sp.pi))
    if not (n.is_integer and nonzero(omega, on.facts)):
        raise NoKernel
    if not turns.is_Integer:
        even = (2 * turns).is_Integer and factored((omega * on.low + theta) / sp.pi).is_Integer
        if not (even and equal(sp.sin(phase - n * theta), sp.S.Zero, on.facts)):
            raise NoKernel
    value = (on.high - on.low) * sp.besseli(n, kappa) * sp.cos(phase - n * theta)
    return value, "the integral for the Bessel function I"


_ELEMENTARY = (power, exponential, gaussian, gamma, beta, beta_prime)
KERNELS = (*_ELEMENTARY, probit, waves, bessel_k, planck, stieltjes, cauchy, von_mises)
