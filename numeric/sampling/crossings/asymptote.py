"""d and b in F = d ln m + b ln ln m + c, from independent values of F over a wide range of ln m.

F also holds terms that fade. No one form is assumed: the errors span the fits of every form that the values allow.
"""

import math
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

_GAPS = np.geomspace(1e-5, 0.1, 61)
"""Between the least power of m and the next."""

_CLEAR, _NEAR, _HIDDEN = (_GAPS[0.99 * least < _GAPS] for least in (0.01, 0.003, 0.001))
"""The smaller the gap, the more the two powers look like a logarithm."""


@dataclass(frozen=True)
class Asymptote:
    """F and its standard error at each ln m."""

    logs: Floats
    values: Floats
    errors: Floats

    @property
    def limit(self) -> Approximation:
        return _between(*self._spanned(0, _GAPS)[:2])

    @property
    def log_log(self) -> Approximation:
        """A near power would leave any fraction open. So it widens the error only to a whole b that it explains."""
        low, high, ceiling = self._spanned(1, _CLEAR)
        rests, line = self._rests(_NEAR), np.stack([self.logs, np.ones(len(self.logs))], axis=1)
        for b in range(math.floor(low), min(math.ceil(high), 0) + 1):
            if self._fitted(line, b * np.log(self.logs) + rests)[1].min() < ceiling:
                low, high = min(low, b - 0.01), max(high, b + 0.01)
        return _between(low, high)

    def allows(self, d: float, b: float) -> bool:
        """Whether F could have these terms after all, behind a logarithm of little weight or a very near power."""
        logs = self.logs
        near = b * np.log(logs) + self._rests(_HIDDEN, (-1, -0.8, -0.5, 0.5, 1, 2, 4))
        faint = b * np.log(logs + np.concatenate([_SHIFTS, np.geomspace(_SHIFTS[-1], logs.max(), 60)])[:, None])
        squares = self._fitted(np.ones((len(logs), 1)), d * logs + np.concatenate([near, faint]))[1]
        return bool(squares.min() < self._worst + _ALLOWED)

    @property
    def _worst(self) -> float:
        """The χ² that a right fit stays below."""
        return _ALLOWED + 1.5 * (len(self.logs) - 5)

    def _rests(self, gaps: Floats, sizes: tuple[float, ...] = (-1, 1)) -> Floats:
        """Rows of what a second power of m adds to F, the first for none."""
        fading = np.exp(-gaps[:, None] * self.logs)
        return np.concatenate([np.zeros((1, len(self.logs))), *(-np.log1p(size * fading) for size in sizes)])

    def _fitted(self, shapes: Floats, known: Floats) -> tuple[Floats, Floats, Floats]:
        """For F less each known row: the coefficients of the columns of shapes, χ², and their standard errors."""
        data, weighted = ((self.values - known) / self.errors).T, shapes / self.errors[:, None]
        best = (inverse := np.linalg.pinv(weighted)) @ data
        return best, ((data - weighted @ best) ** 2).sum(axis=0), np.linalg.norm(inverse, axis=1)

    def _spanned(self, which: int, gaps: Floats) -> tuple[float, float, float]:
        """The range of d or b over all fits, and the χ² that those stay below."""
        rests, fits = self._rests(gaps), []
        for shift in _SHIFTS:
            shapes = np.stack([self.logs, np.log(self.logs + shift), np.ones(len(self.logs))], axis=1)
            best, squares, spread = self._fitted(shapes, rests)
            fits.append([best[which], squares, np.full(len(squares), spread[which])])
        best, squares, spread = np.concatenate(fits, axis=1)
        if not squares.min() < self._worst:
            raise Unsettled("the sampled values of F follow no known law")
        ceiling = float(squares.min()) + _ALLOWED
        kept = squares < ceiling
        reach = spread[kept] * np.sqrt(ceiling - squares[kept])
        return float((best[kept] - reach).min()), float((best[kept] + reach).max()), ceiling


def _between(low: float, high: float) -> Approximation:
    return Approximation(mpf(low + high) / 2, mpf(high - low) / 2, "sampled")
