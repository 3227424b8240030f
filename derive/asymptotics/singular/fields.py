"""The roots of polynomials in one variable over Q(θ), each in a field with a single generator again (Trager).

A minimal polynomial stands for all its real roots at once. The inequalities of a chart choose among them.
"""

from collections.abc import Iterator
from itertools import count

from flint import fmpq_poly

from derive.asymptotics.singular.polynomials import Polynomial, Raw, Ring

Univariate = list[fmpq_poly]
"""The coefficients from the 0th, each a polynomial in the field's generator."""


def common_roots(
    equations: list[Polynomial], x: int, modulus: Polynomial | None
) -> Iterator[tuple[Polynomial | None, Raw, Raw]]:
    """For each class of conjugate roots: the new minimal polynomial, and the old θ and the root in the new θ."""
    ring = equations[0].ring
    theta, variable = ring.generators[ring.theta], ring.generators[x]
    field = fmpq_poly([0, 1]) if modulus is None else _dense(modulus.raw, ring.theta)
    common: Univariate = []
    for equation in equations:
        common = _gcd(common, _over(equation, x, ring.theta, field), field)
    common, _ = _divided(common, _gcd(common, [k * c for k, c in enumerate(common)][1:], field), field)
    h = sum((_sparse(c, ring) * variable**k for k, c in enumerate(common)), ring.context.constant(0))
    if len(common) == 2:
        yield modulus, theta, -_sparse(common[0], ring)
    elif modulus is None:
        for factor in ring.of(h).factors:
            minimal = _dense(factor.raw, x)
            if minimal.degree() == 1:
                yield None, theta, ring.context.constant(-minimal[0] / minimal[1])
            else:
                yield ring.of(_sparse(minimal, ring)), theta, theta
    elif len(common) > 2:
        yield from _extensions(ring.of(h), x, modulus)


def _extensions(h: Polynomial, x: int, modulus: Polynomial) -> Iterator[tuple[Polynomial, Raw, Raw]]:
    """The new generator is x + kθ, for the first k that keeps all the conjugates apart."""
    ring = h.ring
    theta = ring.generators[ring.theta]
    for k in count():
        moved = ring.of(h.raw.compose(*(g - k * theta if i == x else g for i, g in enumerate(ring.generators))))
        norm = _dense(modulus.raw.resultant(moved.raw, ring.theta), x)
        if norm.gcd(norm.derivative()).degree() == 0:
            break
    for minimal, _ in norm.factor()[1]:
        linear = _gcd(_over(modulus, ring.theta, x, minimal), _over(moved, ring.theta, x, minimal), minimal)
        old = -_sparse(linear[0], ring)
        yield ring.of(_sparse(minimal, ring)), old, theta - k * old


def _dense(raw: Raw, i: int) -> fmpq_poly:
    coefficients = {int(m[i]): c for m, c in raw.terms()}
    return fmpq_poly([coefficients.get(k, 0) for k in range(max(coefficients, default=-1) + 1)])


def _sparse(dense: fmpq_poly, ring: Ring) -> Raw:
    return ring.context.from_dict({(0,) * ring.size + (k,): c for k, c in enumerate(dense.coeffs()) if c})


def _over(f: Polynomial, x: int, generator: int, field: fmpq_poly) -> Univariate:
    return _trimmed([_dense(c, generator) % field for c in f.coefficients(x)])


def _trimmed(f: Univariate) -> Univariate:
    while f and f[-1].is_zero():
        f.pop()
    return f


def _monic(f: Univariate, field: fmpq_poly) -> Univariate:
    inverse = f[-1].xgcd(field)[1]
    return [c * inverse % field for c in f]


def _divided(f: Univariate, monic: Univariate, field: fmpq_poly) -> tuple[Univariate, Univariate]:
    rest, quotient = list(f), Univariate()
    while len(rest) >= len(monic):
        quotient.insert(0, top := rest.pop())
        for k, c in enumerate(monic[:-1], len(rest) - len(monic) + 1):
            rest[k] = (rest[k] - top * c) % field
    return quotient, _trimmed(rest)


def _gcd(f: Univariate, g: Univariate, field: fmpq_poly) -> Univariate:
    """Monic, if g is not 0 or f is monic."""
    while g:
        g = _monic(g, field)
        f, g = g, _divided(f, g, field)[1]
    return f
