"""Maps from standard normal coordinates that are quick enough for a sampler's inner loop."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from numeric.arithmetic import Floats

_REACH, _CELLS = 6.0, 1 << 14


class Interpolated:
    """A rising function, by straight lines in the cells where that keeps the law's density to about a part in 1,000."""

    def __init__(self, exact: Callable[[Floats], Floats], low: float = -_REACH, high: float = _REACH) -> None:
        self._exact, self._low, self._scale = exact, low, _CELLS / (high - low)
        values = exact(np.linspace(low, high, 2 * _CELLS + 1))
        starts, rises = values[:-1:2], np.diff(values[::2])
        straight = np.abs(values[1::2] - starts - rises / 2) <= 3e-4 * np.abs(rises)
        self._starts, self._rises = (
            np.pad(starts, 1),
            np.pad(np.where(straight, rises, np.nan), 1, constant_values=np.nan),
        )

    def __call__(self, z: Floats) -> Floats:
        places = np.clip((z - self._low) * self._scale + 1, 0, _CELLS + 1)
        cells = places.astype(np.intp)
        values: Floats = self._starts[cells] + (places - cells) * self._rises[cells]
        if (rest := np.isnan(values)).any():
            values[rest] = self._exact(z[rest])
        return values


@lru_cache(maxsize=16)
def _polar_angle(n: int) -> Interpolated:
    """From the length of a normal vector in n − 1 dimensions, the angle of the same rank on the sphere in n."""
    from scipy import special

    def exact(length: Floats) -> Floats:
        a = (n - 1) / 2
        below, above = special.gammainc(a, length**2 / 2), special.gammaincc(a, length**2 / 2)
        angle = 2 * np.arcsin(np.sqrt(special.betaincinv(a, a, np.minimum(below, above))))
        return np.asarray(np.where(below < above, angle, np.pi - angle))

    return Interpolated(exact, max(0, n**0.5 - _REACH), n**0.5 + _REACH)


def on_sphere(z: Floats, n: int) -> Floats:
    """Uniform on the sphere, from n − 1 coordinates. Normalising n of them would make each posterior a long cone."""
    if n == 1:
        return np.where(z < 0, -1.0, 1.0)
    length = np.sqrt(np.einsum("...i,...i", z, z))[..., None]
    angle = _polar_angle(n)(length)
    return np.concatenate([np.cos(angle), z * (np.sin(angle) / length)], axis=-1)
