"""The threshold of a sum of monomials, from the extreme rays of a cone, in exact integers.

Along x_i = ε^(w_i), the sum K has the size ε^t with t = min w·a over its exponents a, and the measure Π|x_i|^(k_i - 1)
dx has the size ε^(k·w). So λ is the least k·w/t, and its multiplicity is the dimension of the cone of those w.
"""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from operator import mul
from typing import NamedTuple

from flint import fmpz_mat

Ray = tuple[int, ...]
Vector = tuple[Fraction, ...]


class Order(NamedTuple):
    """∫ exp(-mK) is of the order m^-threshold (ln m)^-loglog. The smaller order is the larger integral."""

    threshold: Fraction | float
    loglog: int

    @property
    def multiplicity(self) -> int:
        return 1 - self.loglog


UNKNOWN = Order(Fraction(0), -(10**6))
NO_ZERO = Order(math.inf, 0)
EMPTY = Order(math.inf, 1)


def of_sum(a: Order, b: Order) -> Order:
    """For K(x) + L(y), whose integral is the product of theirs."""
    return max(a, b) if max(a, b) >= NO_ZERO else Order(a.threshold + b.threshold, a.loglog + b.loglog)


def of_product(a: Order, b: Order) -> Order:
    """For K(x) L(y), whose zeta function is the product of theirs."""
    if EMPTY in (a, b):
        return EMPTY
    return Order(a.threshold, a.loglog + b.loglog - 1) if a.threshold == b.threshold < math.inf else min(a, b)


def dot(a: Iterable[int], b: Iterable[int]) -> int:
    return sum(map(mul, a, b))


def rays(size: int, inequalities: Iterable[Ray], equations: Iterable[Ray] = ()) -> list[tuple[Ray, int]]:
    """The extreme rays of the part of the positive orthant that meets the constraints, by double description.

    Each comes with the bits of the constraints that it meets with equality: the orthant's, then the rows given.
    """
    everything = (1 << size) - 1
    found = [(tuple(int(i == j) for j in range(size)), everything ^ (1 << i)) for i in range(size)]
    rows = [(row, True) for row in equations] + [(row, False) for row in inequalities]
    for number, (row, is_equation) in enumerate(rows, size):
        valued = [(dot(row, ray), ray, tight) for ray, tight in found]
        above, below = [v for v in valued if v[0] > 0], [v for v in valued if v[0] < 0]
        kept = [(ray, tight | 1 << number) for value, ray, tight in valued if value == 0]
        for high, upper, first in above:
            for low, lower, second in below:
                both = first & second
                if both.bit_count() >= size - 2 and sum(both & tight == both for _, tight in found) == 2:
                    ray = [high * y - low * x for x, y in zip(upper, lower, strict=True)]
                    common = math.gcd(*ray)
                    kept.append((tuple(x // common for x in ray), both | 1 << number))
        found = kept if is_equation else kept + [(ray, tight) for _, ray, tight in above]
    return found


def rank(rows: Sequence[Sequence[int]]) -> int:
    return int(fmpz_mat([list(row) for row in rows]).rank()) if rows else 0


def lowest(exponents: Iterable[Vector]) -> tuple[Vector, ...]:
    """Those that no other divides."""
    kept: list[Vector] = []
    for a in sorted(set(exponents), key=lambda a: (sum(a), a)):
        if not any(all(x <= y for x, y in zip(b, a, strict=True)) for b in kept):
            kept.append(a)
    return tuple(kept)


@lru_cache(maxsize=4096)
def steepest(exponents: tuple[Vector, ...], measure: Vector) -> tuple[Fraction | float, list[Ray]]:
    """λ, and the rays w that give it. There must be a monomial, and the measure's exponents must be positive."""
    scale = math.lcm(*(x.denominator for a in exponents for x in a))
    rows = [(*(int(x * scale) for x in a), -1) for a in exponents]
    ratios = [
        (sum(map(mul, measure, ray)) * scale / Fraction(ray[-1]), ray[:-1])
        for ray, _ in rays(len(measure) + 1, rows)
        if ray[-1]
    ]
    least = min((ratio for ratio, _ in ratios), default=math.inf)
    return least, [ray for ratio, ray in ratios if ratio == least]


def monomial_order(exponents: Iterable[Vector], measure: Vector) -> Order:
    """At the origin, in any orthant."""
    if any(k <= 0 for k in measure):
        return UNKNOWN
    if not (exponents := lowest(exponents)):
        return Order(Fraction(0), 0)
    threshold, directions = steepest(exponents, measure)
    return Order(threshold, 1 - rank(directions)) if directions else NO_ZERO
