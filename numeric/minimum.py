"""The minimum of a smooth function of one variable whose values are costly."""

import math
from collections.abc import Callable

import mpmath
from mpmath import mpf

from numeric.approximation import Approximation
from numeric.effort import OutOfReach

_MOST_STEPS = 60


def minimum(f: Callable[[mpf, int], Approximation], start: mpf, digits: int) -> tuple[mpf, Approximation]:
    """Where f(s, digits) is least, and its value there. f must vary on a scale of about 1 in s.

    Three-point Newton steps square the error in s each time, and each asks only for the digits that it needs. The
    value needs s to half its own digits. What the last step might still gain is added to its error.
    """
    with mpmath.workdps(digits + 20):
        s, spacing, stride = mpf(start), mpf(0.5), mpf(1)
        for _ in range(_MOST_STEPS):
            wanted = min(math.ceil(3 - 3 * mpmath.log10(spacing)), digits + 4)
            low, middle, high = (f(s + k * spacing, wanted) for k in (-1, 0, 1))
            slope = (high.value - low.value) / (2 * spacing)
            curvature = (high.value + low.value - 2 * middle.value) / spacing**2
            noise = (low.error + middle.error + high.error) / spacing
            if abs(slope) <= noise and curvature * spacing <= noise:
                # Flat as far as can be seen, which is as good as the minimum.
                value = f(s, digits)
                return s, Approximation(value.value, value.error + 8 * noise * spacing)
            if spacing == 0.5 and (curvature <= 0 or abs(slope) > 0.6 * curvature):
                # Far from the minimum: stride downhill, faster each time, and slower after a turn.
                stride = 2 * stride if slope * stride < 0 else -stride / 3
                s += stride
                continue
            step = -slope / curvature
            s, doubt = s + step, step**2 + spacing**2 / 3 + noise / curvature
            gap = curvature * doubt**2
            if gap < mpf(10) ** -digits / 8 or doubt > spacing:
                value = f(s, digits)
                return s, Approximation(value.value, value.error + gap)
            spacing = doubt
    raise OutOfReach("the best Q was not found")
