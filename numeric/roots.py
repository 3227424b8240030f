"""Real roots of a polynomial at Arb's working precision, as fast in a tight cluster as out of one.

Between two roots of its derivative a polynomial is monotone. A root there is first placed by the order of magnitude of
its distance from the nearer end, after which Newton's method converges at once.
"""

from itertools import pairwise

import flint
from flint import arb, arb_poly


def near_zeros(f: arb_poly, low: arb, high: arb) -> list[arb]:
    """Its roots between the ends, and the minima of |f|, which lie beside complex roots."""
    slope = f.derivative()
    turns = _roots(slope, low, high)
    dips = [x for x in turns if not f(x).mid() * slope.derivative()(x).mid() < 0]
    return _between(f, [low, *turns, high]) + dips


def _roots(f: arb_poly, low: arb, high: arb) -> list[arb]:
    return _between(f, [low, *_roots(f.derivative(), low, high), high]) if f.degree() > 0 else []


def _between(f: arb_poly, ends: list[arb]) -> list[arb]:
    if f.degree() == 1:
        return [x for x in [(-f[0] / f[1]).mid()] if ends[0] < x < ends[-1]]
    signs = [f(x).mid() > 0 for x in ends]
    return [
        _root(f if rises else -f, *span)
        for span, (was, rises) in zip(pairwise(ends), pairwise(signs), strict=True)
        if was != rises
    ]


def _root(f: arb_poly, low: arb, high: arb) -> arb:
    """Of a rising f."""
    is_early = f((low + high) / 2).mid() > 0
    end, reach = (low, high - low) if is_early else (high, low - high)
    near, far, two = -float(flint.ctx.prec) - 340, -1.0, arb(2)
    while far - near > 1 / 8:
        middle = (near + far) / 2
        near, far = (near, middle) if (f(end + reach * two**middle).mid() > 0) == is_early else (middle, far)
    low, high = sorted((end + reach * two**power).mid() for power in (near, far))
    x, slope = ((low + high) / 2).mid(), f.derivative()
    for _ in range(4 + flint.ctx.prec.bit_length()):
        if (value := f(x)).contains(0):
            break
        low, high = (low, x) if value > 0 else (x, high)
        newton = (x - value.mid() / slope(x).mid()).mid()
        x = newton if low <= newton <= high else ((low + high) / 2).mid()
    return x
