"""Values that oscillating parts come back to for ever."""

from collections.abc import Iterator
from itertools import islice, product

import sympy as sp

from derive.checker.limits.scale import Scale

_ANGLES = (sp.S.Zero, sp.pi / 2, -sp.pi / 2, sp.pi, sp.S.One, sp.S.Half, sp.Rational(17, 7), sp.Rational(-5, 3))
_FRACTIONS = (sp.Rational(1, 2), sp.Rational(1, 100), sp.Rational(99, 100))
_MOST = 64


def recurring(scale: Scale, c: sp.Expr) -> Iterator[sp.Expr]:
    """Values of the coefficient c, each approached along some sequence t → ∞. Other wanderers stay in them.

    c is almost periodic in its phases. Those grow at different rates, so each runs through its range while the slower
    ones stand still. Along the integers that needs phases slower than t; polynomial phases come back to their values
    at any one integer, by Weyl's theorem.
    """
    held = [w for w in scale.wanderers if w in scale.sweeps and c.has(w)]
    if not held:
        yield c
        return
    sweeps = [scale.sweeps[w] for w in held]
    fractions = [w for w in held if scale.wanderers[w] == "fraction"]
    if fractions and len(held) > 1:
        return
    if not scale.t.is_integer or all(scale.direction(scale.lead(u / scale.t)) < 0 for u in sweeps):
        if all(_outgrows(scale, u / v) for k, u in enumerate(sweeps) for v in sweeps[:k]):
            for values in islice(product(_FRACTIONS if fractions else _ANGLES, repeat=len(held)), _MOST):
                yield c.xreplace(dict(zip(held, values, strict=True)))
    elif not fractions and all(u.is_polynomial(scale.t) and u.free_symbols == {scale.t} for u in sweeps):
        for n in range(12):
            yield c.xreplace({w: u.xreplace({scale.t: sp.Integer(n)}) for w, u in zip(held, sweeps, strict=True)})


def _outgrows(scale: Scale, ratio: sp.Expr) -> bool:
    return scale.direction(scale.lead(ratio, firm=True)) != 0
