"""An endless prior wound onto one period, for an integrand whose other factors only wave."""

import math
from dataclasses import replace

import numpy as np
import sympy as sp

from numeric.evaluate import roughly
from numeric.problem import Axis
from numeric.switches import derivative

_MOST_TURNS, _MOST_SEARCHED = 60, 20_000


def _period(f: sp.Basic, x: sp.Symbol) -> sp.Expr | None:
    waves = {wave: derivative(wave.args[0], x) for wave in f.atoms(sp.sin, sp.cos) if wave.has(x)}
    if not waves or f.xreplace({wave: sp.Dummy(real=True) for wave in waves}).has(x):
        return None
    first = next(sp.ordered(waves.values()))
    ratios = [rate / first for rate in waves.values()]
    if not (first.is_number and all(ratio.is_Rational for ratio in ratios)):
        return None
    return 2 * sp.pi * math.lcm(*(ratio.q for ratio in ratios)) / abs(first)


def wrapped(axis: Axis, rest: sp.Basic, digits: int) -> Axis:
    """With a density that lacks less than 10^-digits of itself anywhere. The axis as it is, if that cannot be had."""
    x, density = axis.variable, axis.density
    if (axis.low.is_finite and axis.high.is_finite) or sp.Tuple(density, *axis.ends).free_symbols != {x}:
        return axis
    if density.has(sp.Piecewise) or (period := _period(rest, x)) is None:
        return axis
    if (count := math.ceil(axis.reach / float(period)) + 1) > _MOST_SEARCHED:
        return axis
    low = axis.low if axis.low.is_finite else axis.high - period if axis.high.is_finite else -period / 2
    turns = np.arange(0 if axis.low.is_finite else -count, 1 if axis.high.is_finite else count + 1)
    places = float(low) + float(period) * (turns[:, None] + (np.arange(16) + 0.5) / 16)
    sizes = roughly(density, {x: places.ravel()}).reshape(places.shape)
    floor = sizes.sum(axis=0).min() * 10.0 ** -min(digits + 6, 300)
    kept = turns[sizes.max(axis=1) > floor]
    if not floor > 1e-290 or np.ptp(kept) >= _MOST_TURNS:
        return axis
    # One more on either side, since the grid does not see the very ends of a turn.
    kept = turns[(turns >= kept[0] - 1) & (turns <= kept[-1] + 1)]
    total = sp.Add(*(density.xreplace({x: x + int(k) * period}) for k in kept))
    return replace(axis, low=low, high=low + period, density=total)
