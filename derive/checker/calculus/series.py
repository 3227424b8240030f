"""Sums from j = 0 of powers, rational functions, logarithms and waves, each possibly times z^j."""

import sympy as sp

from derive.algebra.kernels import NoKernel, terms_of
from derive.algebra.patience import attempt
from derive.checker.calculus.cases import known_sign, nonnegative, nonzero, sign_if_known
from derive.checker.calculus.hypergeometric import falling_powers, geometric, require_inside_disc
from derive.checker.calculus.kernels import Found
from derive.checker.calculus.runs import INDEX, Run
from derive.checker.calculus.shapes import coefficients, require_positive
from derive.checker.facts import Facts
from numeric.switches import factored

_MOST = 40
_Z = sp.Dummy("z", real=True)


def _apart_from_ratio(f: sp.Expr, facts: Facts) -> tuple[sp.Expr, sp.Expr]:
    """(g, z) with f = g z^j."""
    rest, z = sp.S.One, sp.S.One
    for factor in sp.Mul.make_args(f):
        scale, ratio = geometric(factor, facts) if factor.as_base_exp()[1].has(INDEX) else (factor, sp.S.One)
        rest, z = rest * scale, z * ratio
    return rest, factored(z)


def _apart_from_wave(f: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """(g, ω, φ) with f = g cos(ωj + φ)."""
    for wave in sp.Mul.make_args(f):
        if isinstance(wave, sp.sin | sp.cos) and wave.has(INDEX):
            phase, omega = coefficients(wave.args[0], INDEX, 1)
            return f / wave, omega, phase - (sp.pi / 2 if isinstance(wave, sp.sin) else 0)
    return f, sp.S.Zero, sp.S.Zero


def polynomial(f: sp.Expr, on: Run) -> Found:
    """A polynomial times z^j cos(ωj + φ)."""
    rest, z = _apart_from_ratio(f, on.facts)
    rest, omega, phase = _apart_from_wave(rest)
    if not rest.is_polynomial(INDEX):
        raise NoKernel
    below, n = 1 - 2 * _Z * sp.cos(omega) + _Z**2 if omega != 0 else 1 - _Z, on.count
    if n == sp.oo:
        require_inside_disc(z, on.facts)
    elif not nonzero(factored(below.xreplace({_Z: z})), on.facts):
        # Then z^j cos(ωj + φ) is cos φ throughout.
        sums = (c * sp.Mul(*(n - i for i in range(r + 1))) / (r + 1) for r, c in falling_powers(rest))
        return sp.cos(phase) * factored(sp.Add(*sums)), "the sums of powers"

    def tail(start: sp.Expr) -> sp.Expr:
        top = sp.cos(omega * start + phase) - _Z * sp.cos(omega * (start - 1) + phase) if omega != 0 else sp.cos(phase)
        moments = [top / below]
        for r in range(sp.degree(rest, INDEX) if rest.has(INDEX) else 0):
            moments.append(factored((start - r) * moments[-1] + _Z * moments[-1].diff(_Z)))
        return z**start * sp.Add(*(c * moments[r] for r, c in falling_powers(rest))).xreplace({_Z: z})

    return tail(sp.S.Zero) - (0 if n == sp.oo else tail(n)), "the geometric sum"


def exponential_wave(f: sp.Expr, on: Run) -> Found:
    """z^j cos(ωj + φ)/(j + m)!, the real part of an exponential series."""
    rest, z = _apart_from_ratio(f, on.facts)
    rest, omega, phase = _apart_from_wave(rest)
    scale, core = rest.as_independent(INDEX, as_Add=False)
    m = next((m for m in range(4) if core == 1 / sp.factorial(INDEX + m)), None)
    if on.count != sp.oo or omega == 0 or m is None:
        raise NoKernel
    if m and not nonzero(z, on.facts):
        return scale * sp.cos(phase) / sp.factorial(m), "its first term"
    phase = sp.expand_mul(phase - m * omega)
    first = sp.Add(*(z**j * sp.cos(omega * j + phase) / sp.factorial(j) for j in range(m)))
    return scale * (
        sp.exp(z * sp.cos(omega)) * sp.cos(z * sp.sin(omega) + phase) - first
    ) / z**m, "the exponential series"


def _shifted_power(g: sp.Expr, on: Run) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """(c, a, s) with g = c (j + a)^-s and a > 0."""
    scale, core = g.as_independent(INDEX, as_Add=False)
    base, power = core.as_base_exp()
    level, slope = coefficients(base, INDEX, 1)
    if slope == 0 or power.has(INDEX):
        raise NoKernel
    require_positive(on.facts, level / slope, *([] if power.is_Integer else [slope]))
    return scale * slope**power, factored(level / slope), -power


def _hurwitz(s: sp.Expr, a: sp.Expr) -> sp.Expr:
    """Σ (j + a)^-s. For s = 1 it is -ψ(a), which serves in sums where the infinite parts cancel."""
    if s == 1 and a.is_integer:
        return sp.EulerGamma - sp.harmonic(a - 1, evaluate=not a.is_Integer or bool(a < 1000))
    if s.is_Integer and 0 < s < _MOST:
        return (
            (-1) ** s * sp.polygamma(s - 1, a, evaluate=not a.is_Rational or bool(abs(a) < 1000)) / sp.factorial(s - 1)
        )
    if (2 * a).is_Integer and a < _MOST:
        start = sp.S.One if a.is_Integer else sp.S.Half
        return sp.zeta(s) * (1 if a.is_Integer else 2**s - 1) - sp.Add(*((start + i) ** -s for i in range(a - start)))
    return sp.zeta(s, a, evaluate=False)


def _lerch(z: sp.Expr, s: sp.Expr, a: sp.Expr, on: Run) -> sp.Expr:
    """Σ z^j (j + a)^-s over the run, as `_hurwitz` for z = s = 1."""
    facts, n = on.facts, on.count
    if z in (1, -1):
        if s != 1 and not nonzero(s - 1, facts):
            s = sp.S.One
        if n == sp.oo and (s != 1 and known_sign(s - 1 if z == 1 else s, facts) <= 0):
            raise NoKernel

        def tail(a: sp.Expr) -> sp.Expr:
            return _hurwitz(s, a) if z == 1 else (_hurwitz(s, a / 2) - _hurwitz(s, (a + 1) / 2)) / 2**s

        return tail(a) - (0 if n == sp.oo else z**n * tail(a + n))
    if n == sp.oo and a == 1 and s != 1 and not s.is_Integer:
        require_inside_disc(z, facts)
        return sp.polylog(s, z) / z if nonzero(z, facts) else sp.S.One
    if n != sp.oo or not ((2 * a).is_Integer and 0 < a < _MOST and s.is_Integer and s > 0):
        raise NoKernel
    if s != 1 or not (nonnegative(1 + z, facts) and known_sign(1 - z, facts) > 0):
        require_inside_disc(z, facts)
    if not nonzero(z, facts):
        return a**-s
    start = sp.S.One if a.is_Integer else sp.S.Half
    if a.is_Integer:
        full = (-sp.log(factored(1 - z)) if s == 1 else sp.polylog(s, z)) / z
    elif s == 1:
        root = sp.sqrt((sign := known_sign(z, facts)) * z)
        full = 2 * (sp.atanh if sign > 0 else sp.atan)(root) / root
    else:
        raise NoKernel
    return (full - sp.Add(*(z**i / (start + i) ** s for i in range(a - start)))) / z ** (a - start)


def power(f: sp.Expr, on: Run) -> Found:
    """z^j (j + a)^-s."""
    rest, z = _apart_from_ratio(f, on.facts)
    scale, a, s = _shifted_power(rest, on)
    if on.count == sp.oo and z == 1 and known_sign(s - 1, on.facts) <= 0:
        raise NoKernel
    names = {1: "the series for ζ and ψ", -1: "the alternating series for ζ and ψ"}
    return scale * _lerch(z, s, a, on), names.get(z, "the series of the logarithm")


def rational(f: sp.Expr, on: Run) -> Found:
    """z^j times a rational function, by partial fractions."""
    rest, z = _apart_from_ratio(f, on.facts)
    if not rest.is_rational_function(INDEX):
        raise NoKernel
    scale, core = rest.as_independent(INDEX, as_Add=False)
    if (parts := attempt(lambda: sp.apart(core, INDEX), 1.0)) is None:
        raise NoKernel
    total, residues = sp.S.Zero, sp.S.Zero
    for part in sp.Add.make_args(parts):
        size, shape = part.as_independent(INDEX, as_Add=False)
        if not nonzero(sp.denom(size), on.facts):
            raise NoKernel
        base, exponent = shape.as_base_exp()
        if shape.is_polynomial(INDEX):
            total += polynomial(part * z**INDEX, on)[0]
        elif base.is_polynomial(INDEX) and sp.degree(base, INDEX) == 2 and exponent == -1:
            total += size * _lorentzian(base, z, on)
        elif on.count != sp.oo and z == 1 and sign_if_known(base.diff(INDEX) * base, on.inside) == -1:
            total += power(part.xreplace({INDEX: on.high - INDEX}), on)[0]
        else:
            c, a, s = _shifted_power(part, on)
            total, residues = total + c * _lerch(z, s, a, on), residues + (c if s == 1 else 0)
    if on.count == sp.oo and z == 1 and factored(residues) != 0:
        raise NoKernel
    return scale * total, "partial fractions"


def _lorentzian(quadratic: sp.Expr, z: sp.Expr, on: Run) -> sp.Expr:
    """Σ (±1)^j/((j + m)² + w²) for a whole m."""
    c, b, a = coefficients(quadratic, INDEX, 2)
    m, square = b / (2 * a), factored(c / a - b**2 / (4 * a**2))
    if on.count != sp.oo or z not in (1, -1) or not (m.is_Integer and 0 <= m < _MOST):
        raise NoKernel
    if known_sign(square, on.facts) <= 0 or not nonzero(a, on.facts):
        raise NoKernel
    w = sp.sqrt(square)
    full = 1 / (2 * square) + sp.pi / (2 * w * (sp.tanh if z == 1 else sp.sinh)(sp.pi * w))
    return (full - sp.Add(*(z**i / (i**2 + square) for i in range(m)))) * z**m / a


def logarithm(f: sp.Expr, on: Run) -> Found:
    """ln(αj + β), on a finite run."""
    if not isinstance(f, sp.log) or on.count == sp.oo:
        raise NoKernel
    level, slope = coefficients(f.args[0], INDEX, 1)
    if not (sign := known_sign(slope, on.facts)):
        return on.count * sp.log(level), "counting"
    start = factored(level / slope if sign > 0 else -level / slope - on.high)
    ends = (sp.loggamma(end, evaluate=bool(end.is_Integer and end < _MOST)) for end in (start + on.count, start))
    return on.count * sp.log(sign * slope) + next(ends) - next(ends), "the recurrence of Γ"


def fourier(f: sp.Expr, on: Run) -> Found:
    """z^k cos(kθ)/k^s or z^k sin(kθ)/k^s, with k = j + 1."""
    rest, z = _apart_from_ratio(f, on.facts)
    rest, theta, phase = _apart_from_wave(rest)
    scale, a, s = _shifted_power(rest, on)
    quarters = factored(2 * (phase - theta) / sp.pi)
    if on.count != sp.oo or a != 1 or not (quarters.is_Integer and s.is_Integer and 0 < s < _MOST):
        raise NoKernel
    if z not in (1, -1):
        require_inside_disc(z, on.facts)
        if s != 1 or not nonzero(z, on.facts):
            raise NoKernel
        even = -sp.log(1 - 2 * z * sp.cos(theta) + z**2) / 2
        odd = sp.atan(z * sp.sin(theta) / (1 - z * sp.cos(theta)))
        return scale * (even, -odd, -even, odd)[quarters % 4] / z, "the series of the complex logarithm"
    turn = (theta + (sp.pi if z == -1 else 0)) / (2 * sp.pi)
    if not (s > 1 and nonnegative(turn, on.facts) and nonnegative(1 - turn, on.facts)):
        require_positive(on.facts, turn, 1 - turn)
    if (quarters + s) % 2 == 0:
        value = -((2 * sp.pi) ** s) * sp.bernoulli(s, turn) / (2 * sp.factorial(s)) * (-1) ** ((quarters + s) / 2)
    elif s == 1:
        value = -sp.log(2 * sp.sin(sp.pi * turn)) * (-1) ** (quarters / 2)
    else:
        raise NoKernel
    return scale * value / z, "a classical Fourier series"


def split_logarithms(f: sp.Expr, on: Run) -> sp.Expr:
    """With the logarithm of each product or power taken apart, where the signs of the factors are known."""

    def split(log: sp.Expr) -> sp.Expr:
        parts, signs = [], sp.S.One
        for factor in sp.Mul.make_args(factored(log.args[0])):
            base, exponent = (sp.E, factor.exp) if isinstance(factor, sp.exp) else factor.as_base_exp()
            if not (sign := sign_if_known(base, on.inside)) or (sign < 0 and not exponent.is_Integer):
                return log
            parts.append(exponent * sp.log(sign * base))
            signs *= sign**exponent if sign < 0 else 1
        return sp.Add(*parts) if signs == 1 else log

    return f.xreplace({log: split(log) for log in f.atoms(sp.log) if log.has(on.k)})


def split_powers(f: sp.Expr, on: Run) -> sp.Expr:
    """With each root of a product or a power taken apart, where the bases are not negative."""

    def split(root: sp.Expr) -> sp.Expr:
        factors = [factor.as_base_exp() for factor in sp.Mul.make_args(root.base)]
        if all(nonnegative(base, on.inside) for base, _ in factors):
            return sp.Mul(*(base ** sp.expand_mul(exponent * root.exp) for base, exponent in factors))
        return root

    def is_root(g: sp.Expr) -> bool:
        return bool(g.is_Pow and not g.exp.is_Integer and g.base.has(on.k) and (g.base.is_Mul or g.base.is_Pow))

    return f.replace(is_root, split)


def shifts_apart(f: sp.Expr, k: sp.Symbol) -> sp.Expr:
    """A T for which T(k + 1) - T(k) may be f, if the parts of f are shifts of each other whose weights cancel."""
    parts, primitive = terms_of(f, k), sp.S.Zero
    for shape, weight in parts.items():
        for steps in range(4, 0, -1):
            earlier = shape.xreplace({k: k - steps})
            if any(_spelt(earlier, k) == _spelt(other, k) for other in parts if other != shape):
                primitive += weight * sp.Add(*(earlier.xreplace({k: k + i}) for i in range(steps)))
                break
    return primitive


def _spelt(f: sp.Expr, k: sp.Symbol) -> sp.Expr:
    return sp.expand(f).as_independent(k, as_Add=False)[1]


SERIES = (polynomial, exponential_wave, power, logarithm, fourier, rational)
