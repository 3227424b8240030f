"""Sums from j = 0 whose terms are a polynomial times z^j times a ratio of rising factorials (a)_j.

These are the moments of the binomial, Poisson, geometric, negative binomial and hypergeometric laws, and the power
series of the elementary functions. The polynomial is written in falling powers of j, each of which shifts the series.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import sympy as sp

from derive.algebra.kernels import NoKernel
from derive.checker.calculus.cases import defined, known_sign, nonnegative, nonzero, sign_if_known, whole
from derive.checker.calculus.kernels import Found
from derive.checker.calculus.runs import INDEX, Run
from derive.checker.calculus.shapes import coefficients, require_positive
from derive.checker.facts import Facts
from numeric.switches import factored

_MOST = 12
_Z = sp.Dummy("z", positive=True)


@dataclass
class Term:
    """polynomial(j) × z^j × Π (a)_j over `upper` / Π (b)_j over `lower`."""

    polynomial: sp.Expr = sp.S.One
    z: sp.Expr = sp.S.One
    upper: list[sp.Expr] = field(default_factory=list)
    lower: list[sp.Expr] = field(default_factory=list)

    def times(self, scale: sp.Expr, z: sp.Expr, upper: list[sp.Expr], lower: list[sp.Expr], power: sp.Expr) -> None:
        if not (power.is_Integer and abs(power) <= _MOST):
            raise NoKernel
        self.polynomial, self.z = self.polynomial * scale**power, self.z * z**power
        above, below = (upper, lower) if power > 0 else (lower, upper)
        self.upper += [sp.expand(a) for a in above] * abs(int(power))
        self.lower += [sp.expand(b) for b in below] * abs(int(power))

    def at(self, j: int) -> sp.Expr:
        ratio = sp.Mul(*(_few(a, j) for a in self.upper)) / sp.Mul(*(_few(b, j) for b in self.lower))
        return self.polynomial.xreplace({INDEX: sp.Integer(j)}) * self.z**j * ratio


def _few(a: sp.Expr, count: int) -> sp.Expr:
    return sp.Mul(*(a + i for i in range(count)))


def rising(a: sp.Expr, n: sp.Expr, facts: Facts) -> sp.Expr:
    """a (a + 1) ... (a + n - 1), for a whole n ≥ 0."""
    if sign_if_known(a, facts) == 1:
        return sp.gamma(a + n) / sp.gamma(a)
    if sign_if_known(1 - a - n, facts) == 1:
        return (-1) ** n * sp.gamma(1 - a) / sp.gamma(1 - a - n)
    if a.is_Rational and not a.is_Integer:
        return sp.gamma(a + n) / sp.gamma(a)
    return sp.factorial(n) * sp.binomial(a + n - 1, n)


def geometric(factor: sp.Expr, facts: Facts) -> tuple[sp.Expr, sp.Expr]:
    """(c, z) with factor = c z^j."""
    base, exponent = (sp.E, factor.exp) if isinstance(factor, sp.exp) else factor.as_base_exp()
    if base.has(INDEX):
        raise NoKernel
    start, step = coefficients(exponent, INDEX, 1)
    if sign_if_known(base, facts) != 1:
        upward = step.is_Integer and step > 0 and nonnegative(start, facts)
        if not (upward and (whole(start, facts) or nonnegative(base, facts))):
            require_whole = not (step.is_Integer and whole(start, facts))
            if not nonzero(base, facts) or (require_whole and known_sign(base, facts) < 0):
                raise NoKernel
    return base**start, base**step


def _read(f: sp.Expr, on: Run) -> Term:
    term, one = Term(), sp.S.One
    for factor in sp.Mul.make_args(f):
        base, power = factor.as_base_exp()
        if factor.is_polynomial(INDEX):
            term.polynomial *= factor
        elif power.has(INDEX):
            term.times(*geometric(factor, on.facts), [], [], one)
        elif isinstance(base, sp.gamma | sp.factorial):
            _gamma(term, base.args[0] + int(isinstance(base, sp.factorial)), power, on)
        elif isinstance(base, sp.binomial):
            _binomial(term, base.args[0], base.args[1], power, on)
        else:
            level, slope = coefficients(base, INDEX, 1)
            if not (level / slope).is_Rational or (level / slope).is_Integer:
                require_positive(on.facts, level / slope)
            term.times(level, one, [level / slope + 1], [level / slope], power)
    return term


def _gamma(term: Term, argument: sp.Expr, power: sp.Expr, on: Run) -> None:
    start, step = coefficients(argument, INDEX, 1)
    if not (step.is_Integer and abs(step) <= _MOST):
        raise NoKernel
    require_positive(on.inside, argument)
    parts = [((start if step > 0 else 1 - start) + i) / abs(step) for i in range(abs(step))]
    term.times(sp.gamma(start), step**step, *((parts, []) if step > 0 else ([], parts)), power)


def _binomial(term: Term, top: sp.Expr, bottom: sp.Expr, power: sp.Expr, on: Run) -> None:
    start = sp.expand(bottom - INDEX)
    if power > 0 and not top.has(INDEX) and start.is_Integer and start >= 0:
        term.times(sp.expand_func(sp.binomial(top, start)), -sp.S.One, [start - top], [start + 1], power)
    else:
        for argument, way in ((top + 1, 1), (bottom + 1, -1), (top - bottom + 1, -1)):
            _gamma(term, argument, way * power, on)


def _reduced(term: Term, facts: Facts) -> Term:
    """With each (b + m)_j/(b)_j moved into the polynomial."""
    pairs = [(m, i, k) for i, a in enumerate(term.upper) for k, b in enumerate(term.lower) if (m := a - b).is_Integer]
    for m, i, k in sorted(pairs):
        b = term.lower[k]
        if m == 0 or (0 < m <= _MOST and sign_if_known(b, facts) == 1):
            upper, lower = term.upper[:i] + term.upper[i + 1 :], term.lower[:k] + term.lower[k + 1 :]
            return _reduced(Term(term.polynomial * _few(b + INDEX, m) / _few(b, m), term.z, upper, lower), facts)
    return term


def falling_powers(polynomial: sp.Expr) -> Iterator[tuple[int, sp.Expr]]:
    """(r, c) with polynomial = Σ c j (j - 1) ... (j - r + 1), by Newton's differences."""
    scale, core = polynomial.as_independent(INDEX, as_Add=False)
    if (degree := sp.degree(core, INDEX) if core.has(INDEX) else 0) > 2 * _MOST:
        raise NoKernel
    values = [core.xreplace({INDEX: sp.Integer(j)}) for j in range(degree + 1)]
    for r in range(degree + 1):
        if (c := factored(values[0])) != 0:
            yield r, scale * c / sp.factorial(r)
        values = [sp.expand_mul(b - a) for a, b in pairwise(values)]


def hypergeometric(f: sp.Expr, on: Run) -> Found:
    term = _reduced(_read(f, on), on.facts)
    term.z = factored(term.z)
    if on.high != sp.oo and not any(_is_count(-a, on.facts) and nonnegative(on.high + a, on.facts) for a in term.upper):
        raise NoKernel
    late = min((int(b) - 1 for b in term.lower if b.is_Integer and 0 < b <= _MOST), default=None)
    if late is None:
        return _series(replace(term, upper=[*term.upper, sp.S.One], lower=[*term.lower, sp.S.One]), on.facts)
    # A series that lacks its first terms, as that of exp(z) - 1 does.
    polynomial = term.polynomial.xreplace({INDEX: INDEX - late})
    full = Term(polynomial, term.z, [a - late for a in term.upper], [b - late for b in term.lower])
    if late and not all(nonzero(x, on.facts) for x in (term.z, *(_few(c, late) for c in full.upper + full.lower))):
        raise NoKernel
    value, name = _series(full, on.facts)
    return (value - sp.Add(*map(full.at, range(late)))) / replace(full, polynomial=sp.S.One).at(late), name


def _is_count(n: sp.Expr, facts: Facts) -> bool:
    return whole(n, facts) and nonnegative(n, facts)


def _series(term: Term, facts: Facts) -> Found:
    """To its end, for a term with j! among its lower factorials."""
    lower, total, name = list(term.lower), sp.S.Zero, "its terms are 0"
    lower.remove(sp.S.One)
    last = next((-a for a in term.upper if _is_count(-a, facts)), None)
    for r, c in falling_powers(term.polynomial):
        if last is not None and sign_if_known(last - r, facts) == -1:
            continue
        upper = sorted((a + r for a in term.upper), key=lambda a: last is None or a != r - last)
        value, name = _known(upper, [b + r for b in lower], term.z, last is not None, facts)
        if not (defined(value, facts) and all(defined(1 / _few(b, r), facts) for b in lower)):
            # Beyond the last term the weight is 0, which is no help if the value there is not finite.
            for gap in [] if last is None else [last - short for short in range(r)]:
                known_sign(gap, facts)
            known_sign(1 - term.z, facts)
            raise NoKernel
        total += c * Term(z=term.z, upper=term.upper, lower=lower).at(r) * value
    return total, name


def _known(upper: list[sp.Expr], lower: list[sp.Expr], z: sp.Expr, ends: bool, facts: Facts) -> Found:
    """pFq(upper; lower; z). If it `ends`, that is on account of the first upper parameter."""
    match upper, lower:
        case [], []:
            return sp.exp(z), "the exponential series"
        case [a], []:
            if not ends:
                require_inside_disc(z, facts)
            return factored(1 - z) ** -a, "the geometric series" if a == 1 else "the binomial series"
        case [], [b]:
            return _bessel(b, z, facts)
        case [a, b], [c] if z == 1 and ends:
            # Beyond the last term the weight is 0, and so any finite value will do.
            if not defined(below := rising(c, -a, facts), facts) or not nonzero(below, facts):
                raise NoKernel
            return rising(c - b, -a, facts) / below, "the sum of Chu and Vandermonde"
        case [a, b], [c] if z == 1:
            require_positive(facts, c, c - a - b)
            return sp.gamma(c) * sp.gamma(c - a - b) / (sp.gamma(c - a) * sp.gamma(c - b)), "Gauss's sum"
    raise NoKernel


def require_inside_disc(z: sp.Expr, facts: Facts) -> None:
    if known_sign(factored(1 - z), facts) <= 0 or known_sign(factored(1 + z), facts) <= 0:
        raise NoKernel


def _bessel(b: sp.Expr, z: sp.Expr, facts: Facts) -> Found:
    require_positive(facts, b)
    sign = 1 if b == sp.S.Half and nonnegative(z, facts) else known_sign(z, facts)
    if sign == 0:
        return sp.S.One, "its first term"
    if (steps := b - sp.S.Half).is_Integer and steps <= _MOST:
        wave = (sp.cosh if sign > 0 else sp.cos)(2 * sp.sqrt(_Z))
        value = wave.diff(_Z, steps) * sign**steps * _few(sp.S.Half, steps)
        return value.xreplace({_Z: sign * z}), "the series of the sine and cosine"
    bessel = (sp.besseli if sign > 0 else sp.besselj)(b - 1, 2 * sp.sqrt(sign * z))
    return sp.gamma(b) * (sign * z) ** ((1 - b) / 2) * bessel, "the series of a Bessel function"


def convolution(f: sp.Expr, on: Run) -> Found:
    """A polynomial times C(n, j) x^j y^(n-j), or times C(a, j) C(b, n - j). These hold whatever x, y, a and b are."""
    n, polynomial, tops = on.high, sp.S.One, dict[sp.Expr, sp.Expr]()
    bases = {INDEX: sp.S.One, sp.expand(n - INDEX): sp.S.One}
    if n == sp.oo:
        raise NoKernel
    for factor in sp.Mul.make_args(f):
        base, power = factor.as_base_exp()
        share = factored(power / (n - INDEX))
        if factor.is_polynomial(INDEX):
            polynomial *= factor
        elif isinstance(factor, sp.binomial) and (side := sp.expand(factor.args[1])) in bases and side not in tops:
            tops[side] = factor.args[0]
        elif not base.has(INDEX) and sp.expand(power) in bases:
            bases[sp.expand(power)] *= base
        elif not sp.Tuple(base, share).has(INDEX) and sign_if_known(base, on.facts) == 1:
            bases[sp.expand(n - INDEX)] *= base**share
        else:
            scale, z = geometric(factor, on.facts)
            polynomial, bases[INDEX] = polynomial * scale, bases[INDEX] * z
    (x, y), parts = bases.values(), list(falling_powers(polynomial))
    if len(tops) == 2 and x == y and not sp.Tuple(*tops.values()).has(INDEX):
        total = sp.Add(*tops.values())
        terms = (c * _few(tops[INDEX] - r + 1, r) * sp.binomial(total - r, n - r) for r, c in parts)
        return x**n * sp.Add(*terms), "Vandermonde's convolution"
    if list(tops.values()) != [n]:
        raise NoKernel
    total, value = factored(x + y), sp.S.Zero
    for r, c in parts:
        if sign_if_known(n - r, on.facts) == -1:
            continue
        if not defined(total ** (n - r), on.facts):
            for short in range(r):
                known_sign(n - short, on.facts)
            raise NoKernel
        value += c * _few(n - r + 1, r) * x**r * total ** (n - r)
    return value, "the binomial theorem"
