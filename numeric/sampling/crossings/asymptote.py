"""d and b in F = d ln m + b ln ln m + c, from independent values of F over a wide range of ln m.

F also holds terms that fade. No one form is assumed: the errors span the fits of every form that the values allow.
"""

from dataclasses import dataclass

import numpy as np
from mpmath import mpf

from numeric.approximation import Approximation
from numeric.arithmetic import Floats
from numeric.sampling.slopes import Unsettled

_ALLOWED = 4.5**2
"""The rise in χ² at which a fit is dropped: four standard errors, and more since those are estimated."""

_SHIFTS = np.linspace(-15, 45, 21)
"""Of ln m, in the polynomial in ln m that a multiple pole gives."""

_SMALLEST_GAP, _HIDDEN_GAP = 0.01, 1e-3
"""A second power of m that is nearer to the first looks like a logarithm: in part, and then wholly."""

_GAPS = np.geomspace(1e-5, 0.1, 61)


@dataclass(frozen=True)
class Asymptote:
    logs: Floats
    values: Floats
    errors: Floats

    @property
    def limit(self) -> Approximation:
        return self._spanned(0, _GAPS)

    @property
    def log_log(self) -> Approximation:
        return self._spanned(1, _GAPS[_GAPS > 0.99 * _SMALLEST_GAP])

    def allows(self, d: float, b: float) -> bool:
        """Whether F could have these terms after all, behind a logarithm of little weight or a very near power."""
        logs, fading = self.logs, np.exp(-_GAPS[_GAPS > _HIDDEN_GAP, None] * self.logs)
        near = np.concatenate([b * np.log(logs) - np.log1p(size * fading) for size in (-1, -0.8, -0.5, 0.5, 1, 2, 4)])
        faint = b * np.log(logs + np.concatenate([_SHIFTS, np.geomspace(_SHIFTS[-1], logs.max(), 60)])[:, None])
        misses, weights = self.values - d * logs - np.concatenate([near, faint]), self.errors**-2
        misses -= (misses @ weights)[..., None] / weights.sum()
        return bool((misses**2 @ weights).min() < self._worst + _ALLOWED)

    @property
    def _worst(self) -> float:
        """The χ² that a right fit stays below."""
        return _ALLOWED + 1.5 * (len(self.logs) - 5)

    def _spanned(self, which: int, gaps: Floats) -> Approximation:
        fading = np.exp(-gaps[:, None] * self.logs)
        rests = np.concatenate([np.zeros((1, len(self.logs))), -np.log1p(fading), -np.log1p(-fading)])
        data, fits = ((self.values - rests) / self.errors).T, []
        for shift in _SHIFTS:
            shapes = np.stack([self.logs, np.log(self.logs + shift), np.ones(len(self.logs))], axis=1)
            inverse = np.linalg.pinv(weighted := shapes / self.errors[:, None])
            best = inverse @ data
            squares = ((data - weighted @ best) ** 2).sum(axis=0)
            fits.append([best[which], squares, np.full(len(squares), np.linalg.norm(inverse[which]))])
        best, squares, spread = np.concatenate(fits, axis=1)
        if not squares.min() < self._worst:
            raise Unsettled("the sampled values of F follow no known law")
        kept = (room := squares.min() + _ALLOWED - squares) > 0
        reach = spread[kept] * np.sqrt(room[kept])
        low, high = float((best[kept] - reach).min()), float((best[kept] + reach).max())
        return Approximation(mpf(low + high) / 2, mpf(high - low) / 2, "sampled")
