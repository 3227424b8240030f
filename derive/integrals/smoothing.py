"""The upper bound (6) for a deterministic rule with K labels, at the best Q = (1 - δ) P + δ/K.

Put c = ln(1 + K(1 - δ)/δ). Then D_Q = ln(1 + (K - 1) e^-c) + c Δ, so that

    U(c) = m ln(1 + (K - 1) e^-c) + F(m c),        U'(c) = slope(m c)/c - m (K - 1)/(e^c + K - 1).

Each evaluation of F gives the derivative too. Between evaluations the slope is modelled as a power of c, which it
nearly is, so that one or two evaluations are enough at large m.
"""

from collections.abc import Callable

import mpmath
import sympy as sp
from mpmath import mpf

from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.evaluate import exact, values_at
from numeric.free_energy import FreeEnergy

_MOST_STEPS = 60


def smoothed_rule(
    energy_at: Callable[[sp.Expr, int], FreeEnergy], size: sp.Expr, k: int, digits: int
) -> tuple[Approximation, mpf]:
    """The least U, and its δ. `energy_at(m, digits)` is F(m) with its slope."""
    with mpmath.workdps(digits + 25):
        (m,) = values_at(size, [{}], digits + 25)
        known, power = (mpf(1), energy_at(size, digits).slope.value), mpf(0)
        c = _stationary(m, k, known, power) or mpf(1)
        # U needs c to only half its own digits. The first c is off by about 1/m, so at large m it needs no rehearsal.
        wanted = digits if m > 10 ** (digits // 2) else min(digits // 2 + 2, digits)
        for _ in range(_MOST_STEPS):
            energy = energy_at(exact(m * c), wanted)
            slope = energy.slope.value
            # A sampled slope is never precise, so a rough power must do.
            margin = 2 / max(slope, mpf(1e-9)) if energy.slope.kind == "sampled" else 100
            if abs(c - known[0]) > margin * c * energy.slope.error and min(slope, known[1]) > 0:
                power = min(max(mpmath.log(slope / known[1]) / mpmath.log(c / known[0]), 0), 1)
            known = c, slope
            following = _stationary(m, k, known, power)
            derivative = abs(slope / c - m * (k - 1) / (mpmath.exp(c) + k - 1))
            distance, blur = abs(following - c) if following else c, energy.slope.error / c
            settled = 4 * derivative * distance < energy.value.error or derivative < 2 * blur
            if settled and wanted < digits:
                wanted = digits
            elif settled:
                gap = (derivative + blur) * min(2 * distance, c)
                value = m * mpmath.log1p((k - 1) * mpmath.exp(-c)) + energy.value.value
                # With few examples, guessing (δ = 1) beats every stationary point.
                guessing = m * mpmath.log(k)
                delta = k / (mpmath.expm1(c) + k) if following and value < guessing else mpf(1)
                return Approximation(min(value, guessing), energy.value.error + gap, energy.value.kind), delta
            c = following or (c / 2 if c > 0.1 else c**2)
    raise OutOfReach("the best δ was not found")


def _stationary(m: mpf, k: int, known: tuple[mpf, mpf], power: mpf) -> mpf | None:
    """The largest c at which U' = 0, if the slope were known[1] × (c/known[0])^power."""
    tiny = mpf(10) ** -mpmath.mp.dps
    level = mpmath.log(m * (k - 1) * known[0] ** power / max(known[1], tiny)) if k > 1 else -mpmath.inf
    # The logarithm of the ratio of the two terms of U' is concave, so Newton's method from the right never passes it.
    c = 2 * max(level, 0) + 10
    for _ in range(500):
        ratio = level + (1 - power) * mpmath.log(c) - mpmath.log(mpmath.exp(c) + k - 1)
        rate = (1 - power) / c - 1 / (1 + (k - 1) * mpmath.exp(-c))
        if rate >= 0 or (c := c - ratio / rate) <= 0:
            return None
        if abs(ratio) < tiny * 1e10:
            return c
    return None
