"""V(ε) from the partition function Z(m) = ∫exp(-mε) dV, in any dimension.

With s = ln m and D = d/ds, a power ε^d in V is Γ(1 + d) m^-d in Z. So V(exp(-s)) = Z/Γ(1 - D). The operator is applied
to m^-d times a polynomial in s that matches Z and its slope at a few m. That is exact for ε^d (ln ε)^j, and converges
fast unless V has a kink near ε.
"""

from collections.abc import Callable, Iterator

import mpmath
import sympy as sp
from mpmath import mpf

from numeric.approximation import Approximation
from numeric.evaluate import exact
from numeric.free_energy import FreeEnergy

_NODES = (0, 16, -16, 9, -9, 13, -13, 4, -5, 15, -15, 7, -11, 11, -2, 2, -7, 14, -14, 5.5)
"""Sixteenths of the reach in s, each far from those before it."""

_SAFETY = 10
"""Beside a kink the estimates creep, and are still off by several times their last changes."""


def inverted(
    energy_at: Callable[[sp.Expr], FreeEnergy], m: sp.Expr, d: mpf, digits: int
) -> Iterator[tuple[Approximation, Approximation]]:
    """ln V and d ln V/d ln ε at ε = 1/m, from ever more values of F. `d` is roughly that exponent."""
    values: list[tuple[mpf, FreeEnergy]] = []
    history: list[tuple[mpf, mpf]] = []
    for node in _NODES:
        with mpmath.workdps(20):
            centre, reach = mpmath.digamma(1 + d), mpmath.sqrt(mpmath.psi(1, 1 + d))
            ratio = mpmath.exp(centre + reach * node / 16)
        values.append((ratio, energy_at(m * exact(ratio))))
        with mpmath.workdps(2 * digits + 60):
            if (found := _estimate(values, d)) is None:
                history.clear()
                continue
            history.append((found[0].value, found[1].value))
            changes = [max(abs(old[i] - found[i].value) for old in history[-3:]) for i in (0, 1)]
            volume, exponent = (
                Approximation(number.value, number.error + _SAFETY * change)
                for number, change in zip(found, changes, strict=True)
            )
        if len(history) >= 3:
            yield volume, exponent


def _estimate(values: list[tuple[mpf, FreeEnergy]], d: mpf) -> tuple[Approximation, Approximation] | None:
    """The errors are those that the values of F bring in."""
    count, base = 2 * len(values), values[0][1].value.value
    rows, data, errors = [], [], []
    for ratio, energy in values:
        s = mpmath.log(ratio)
        g, rate = mpmath.exp(base - energy.value.value + d * s), d - energy.slope.value
        rows += [[s**k for k in range(count)], [k and k * s ** (k - 1) for k in range(count)]]
        data += [g, g * rate]
        errors += [2 * g * energy.value.error, 2 * g * (abs(rate) * energy.value.error + energy.slope.error)]
    series, system = _reciprocal_gamma(1 + d, count), mpmath.matrix(rows).T
    on_powers = [mpmath.factorial(k) * series[k] for k in range(count)]
    on_slopes = [k and mpmath.factorial(k) * series[k - 1] for k in range(count)]
    weights = [mpmath.lu_solve(system, mpmath.matrix(side)) for side in (on_powers, on_slopes)]
    volume, drift = (mpmath.fdot(each, data) for each in weights)
    blur, drift_blur = (mpmath.fdot(map(abs, each), errors) for each in weights)
    if not volume > 4 * blur:
        return None
    exponent = Approximation(d - drift / volume, 2 * (drift_blur + abs(drift) * blur / volume) / volume)
    return Approximation(mpmath.log(volume) - base, 2 * blur / volume), exponent


def _reciprocal_gamma(a: mpf, count: int) -> list[mpf]:
    """The Taylor coefficients of 1/Γ(a - z), from those of its logarithmic derivative ψ(a - z)."""
    rates = [(-1) ** k * mpmath.psi(k, a) / mpmath.factorial(k) for k in range(count)]
    series = [mpmath.rgamma(a)]
    for n in range(1, count):
        series.append(mpmath.fdot(rates[:n], series[::-1]) / n)
    return series
