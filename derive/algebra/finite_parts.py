"""Hadamard's finite part of an integral that diverges like a power at an end.

Cut the integral off at a distance Λ from the end, and drop the powers of Λ and ln Λ. What is left is also the constant
term at ε = 0 of the integral with a factor u^ε, where u is the distance from that end. So the Beta and Gamma integrals
give it by analytic continuation. Any other integrand is integrated by parts until it converges.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import sympy as sp

from derive.algebra.branches import singular_switches
from derive.errors import Undecided
from numeric.switches import factored

_U = sp.Dummy("u", positive=True)
_EPSILONS = sp.Dummy("e", positive=True), sp.Dummy("f", positive=True)

Monomials = dict[tuple[sp.Expr, sp.Expr, sp.Expr], sp.Expr]
"""The coefficient of u^a V^b × rest, by (a, b, rest). V is L − u on (0, L), and 1 + u on (0, ∞)."""


@dataclass(frozen=True)
class FiniteParts:
    """`vanishes` tests a formula that is free of v. `convergent(f, L)` is the ordinary integral of f over 0 < v < L."""

    v: sp.Symbol
    vanishes: Callable[[sp.Expr], bool]
    convergent: Callable[[sp.Expr, sp.Expr], sp.Expr]

    def between(self, f: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        """One end at least is finite. At an infinite end the integral must converge."""
        return self._from_zero(f.xreplace({self.v: high - _U if low.is_infinite else low + _U}), high - low)

    def to_infinity(self, f: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """(c, k), if the integral from 0 to Λ is c + k ln Λ and powers of Λ, as Λ → ∞."""
        constants, slopes = [], []
        for (a, b, rest), c in self._monomials(f.xreplace({self.v: _U}), sp.oo).items():
            if rest != 1 or a <= -1:
                raise Undecided("the singular points that meet at w* are not a pair of power laws")
            constants.append(c * _beta_prime(a + 1, b))
            slopes.append(c * sp.binomial(b, a + b + 1) if _is_pole(-a - b - 1) else 0)
        return sp.Add(*constants), sp.Add(*slopes)

    def _from_zero(self, f: sp.Expr, length: sp.Expr) -> sp.Expr:
        closed, left = [], Monomials()
        for key, c in self._monomials(f, length).items():
            if (value := _continued(*key, length)) is not None:
                closed.append(c * value)
            elif not self.vanishes(c):
                left[key] = c
        return sp.Add(*closed, self._by_parts(left, length) if left else 0)

    def _by_parts(self, terms: Monomials, length: sp.Expr) -> sp.Expr:
        other = 1 + _U if length == sp.oo else length - _U
        f = sp.Add(*(c * _U**a * other**b * rest for (a, b, rest), c in terms.items()))
        near, far = any(a <= -1 for a, _, _ in terms), length != sp.oo and any(b <= -1 for _, b, _ in terms)
        if not near and not far:
            return self._ordinary(f, length)
        if length != sp.oo and any(b != 0 for _, b, _ in terms):
            mirrored = f.xreplace({_U: length - _U})
            if all(a.is_Integer and a >= 0 for a, _, _ in terms):
                return self._from_zero(mirrored, length)
            return self._from_zero(f, length / 2) + self._from_zero(mirrored, length / 2)
        total = sp.S.Zero
        for offset in {a % 1 for a, _, _ in terms}:
            alike = {key: c for key, c in terms.items() if key[0] % 1 == offset}
            least = min(a for a, _, _ in alike)
            g = sp.Add(*(c * _U ** (a - least) * other**b * rest for (a, b, rest), c in alike.items()))
            if any(self.vanishes(s.xreplace({_U: sp.S.Zero})) for s in singular_switches(g)):
                raise Undecided("√P is singular at a point that moves with w, and not as one power of the distance")
            total += self._lowered(least, g, length)
        return total

    def _lowered(self, a: sp.Expr, g: sp.Expr, length: sp.Expr) -> sp.Expr:
        """Of u^a g, where g is analytic at 0."""
        if a > -1:
            return self._ordinary(_U**a * g, length)
        primitive = sp.log(_U) if a == -1 else _U ** (a + 1) / (a + 1)
        top = sp.S.Zero if length == sp.oo else (primitive * g).xreplace({_U: length})
        if a == -1:
            return top - self._ordinary(primitive * g.diff(_U), length)
        bottom = g.diff(_U, -a - 1).xreplace({_U: sp.S.Zero}) / sp.factorial(-a - 1) if a.is_Integer else 0
        return top - (bottom + self._lowered(a + 1, g.diff(_U), length)) / (a + 1)

    def _ordinary(self, f: sp.Expr, length: sp.Expr) -> sp.Expr:
        return self.convergent(f.xreplace({_U: self.v}), length)

    def _monomials(self, f: sp.Expr, length: sp.Expr) -> Monomials:
        zero, one = sp.S.Zero, sp.S.One
        if not f.has(_U):
            return {(zero, zero, one): f}
        if f.is_Add:
            total: Monomials = defaultdict(lambda: zero)
            for term in f.args:
                for key, c in self._monomials(term, length).items():
                    total[key] += c
            return total
        if f.is_Mul:
            return reduce(_product, (self._monomials(g, length) for g in f.args))
        if isinstance(f, sp.exp):
            constant, rest = sp.expand(f.exp).as_independent(_U, as_Add=True)
            return {(zero, zero, sp.exp(rest)): sp.exp(constant)}
        base, k = f.as_base_exp()
        if base.is_Add and k.is_Integer and k > 1:
            return reduce(_product, [self._monomials(base, length)] * int(k))
        return self._power(base, k, length) if k.is_Rational else {(zero, zero, f): one}

    def _power(self, base: sp.Expr, k: sp.Rational, length: sp.Expr) -> Monomials:
        a, b, rest = sp.S.Zero, sp.S.Zero, sp.S.One
        root, side = (sp.S.NegativeOne, 1) if length == sp.oo else (length, -1)
        for factor in sp.Mul.make_args(factored(base)):
            line, n = factor.as_base_exp()
            slope = line.diff(_U)
            straight = slope != 0 and n.is_Rational and not slope.has(_U)
            if straight and self.vanishes(line.xreplace({_U: sp.S.Zero})):
                a, rest = a + n * k, rest * slope**n
            elif straight and self.vanishes(line.xreplace({_U: root})):
                b, rest = b + n * k, rest * (side * slope) ** n
            else:
                rest *= factor
        c, rest = (rest**k).as_independent(_U, as_Add=False)
        return {(a, b, rest): c}


def _product(first: Monomials, second: Monomials) -> Monomials:
    total: Monomials = defaultdict(lambda: sp.S.Zero)
    for (a, b, rest), c in first.items():
        for (p, q, other), d in second.items():
            total[a + p, b + q, rest * other] += c * d
    return total


def _continued(a: sp.Expr, b: sp.Expr, rest: sp.Expr, length: sp.Expr) -> sp.Expr | None:
    """The finite part of u^a V^b × rest, if that is a Beta or a Gamma integral."""
    x, y = a + 1, b + 1
    e, f = (epsilon if _is_pole(s) else sp.S.Zero for epsilon, s in zip(_EPSILONS, (x, y), strict=True))
    if rest == 1 and length == sp.oo:
        return _beta_prime(x, b) if a + b < -1 else None
    if rest == 1:
        return _constant_term(length ** (x + y - 1 + e + f) * _gamma(x, e) * _gamma(y, f) / _gamma(x + y, e + f))
    factors = sp.Mul.make_args(rest)
    if length != sp.oo or b != 0 or not all(isinstance(g, sp.exp) for g in factors):
        return None
    rate, power = sp.collect(-sp.Add(*(g.exp for g in factors)), _U).as_coeff_exponent(_U)
    if rate.has(_U) or not (power.is_Rational and power > 0):
        return None
    e = _EPSILONS[0] if _is_pole(x / power) else sp.S.Zero
    return _constant_term(_gamma(x / power, e / power) * rate ** (-(x + e) / power) / power)


def _beta_prime(x: sp.Expr, b: sp.Expr) -> sp.Expr:
    """Of u^(x − 1) (1 + u)^b on (0, ∞), where at most one end diverges."""
    e = _EPSILONS[0] if _is_pole(x) or _is_pole(-x - b) else sp.S.Zero
    return _constant_term(_gamma(x, e) * _gamma(-x - b, -e) / _gamma(-b, sp.S.Zero))


def _is_pole(x: sp.Expr) -> bool:
    return bool(x.is_Integer and x <= 0)


def _gamma(x: sp.Expr, e: sp.Expr) -> sp.Expr:
    """Γ(x + e), from a value near (0, 1], so that a pole is a plain factor 1/e and like terms can be gathered."""
    n = int(sp.ceiling(x)) - 1
    rising = sp.Mul(*(x - j + e for j in range(1, n + 1))) / sp.Mul(*(x + j + e for j in range(-n)))
    return rising * sp.gamma(x - n + e)


def _constant_term(f: sp.Expr) -> sp.Expr:
    """For a product with at most a simple pole in each ε."""
    held = [e for e in _EPSILONS if f.has(e)]
    return sp.expand_mul((f * sp.Mul(*held)).diff(*held).xreplace(dict.fromkeys(held, sp.S.Zero))) if held else f
