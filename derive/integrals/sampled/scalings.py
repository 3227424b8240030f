"""Moves that multiply the parameters by powers of one number, such as a → ta, b → b/t under a potential in ab.

Where the zeros cross, the posterior spreads over all scales along them, and no step of a fixed length gets far. The
powers are read off the particles' own gradients. Wrong ones would only have their moves rejected.
"""

from fractions import Fraction

import numpy as np

from derive.integrals.sampled.posterior import Posterior
from numeric.arithmetic import Floats
from numeric.sampling.moves import Walk

_READ_AT = 1e6
_PROBES, _STEP = 64, 1e-6
_MOST_MOVES = 8


class Scalings:
    """Call it with each stage's walk, at one w*."""

    def __init__(self, target: Posterior) -> None:
        self._target, self._chart = target, target.chart
        truth = np.array([target.truth[each.symbol][0] for each in self._chart.variables])
        self._centres = [truth, np.zeros_like(truth)] if truth.any() else [truth]
        self._symmetries: list[tuple[Floats, Floats]] | None = None

    def __call__(self, walk: Walk) -> None:
        if walk.m < _READ_AT or not self._chart.is_smooth:
            return
        if self._symmetries is None:
            self._symmetries = [(centre, powers) for centre in self._centres for powers in self._powers(walk, centre)]
        axes = [(centre, powers) for centre in self._centres for powers in np.eye(len(centre))]
        for moves, sweeps, longest in ((self._symmetries, 2 * len(self._symmetries), 1.8), (axes, len(axes), 0.7)):
            for _ in range(min(sweeps, _MOST_MOVES)):
                self._move(walk, moves, longest)

    def _move(self, walk: Walk, moves: list[tuple[Floats, Floats]], log_longest: float) -> None:
        (centres, powers), shape = map(np.array, zip(*moves, strict=True)), walk.energy.shape
        which = walk.rng.integers(len(moves), size=shape)
        sizes = np.exp(walk.rng.uniform(-0.7, log_longest, shape)) * walk.rng.standard_normal(shape)
        walk.tried(*self._scaled(walk.z, centres[which], sizes[..., None] * powers[which]))

    def _scaled(self, z: Floats, centres: Floats, logs: Floats) -> tuple[Floats, Floats]:
        """The new points, and ln of the Jacobian of the map to them."""
        flat = z.reshape(-1, z.shape[-1])
        values, rate = self._chart.with_rate(flat)
        moved = centres + (np.stack(list(values.values()), axis=1).reshape(z.shape) - centres) * np.exp(logs)
        new = self._chart.places(dict(zip(values, moved.reshape(flat.shape).T, strict=True)), flat)
        change = (rate - self._chart.with_rate(new)[1]).reshape(z.shape[:-1])
        return new.reshape(z.shape), logs.sum(axis=-1) + change

    def _powers(self, walk: Walk, centre: Floats) -> list[Floats]:
        """A basis of the k for which Σ k_i w_i ∂E/∂w_i is a multiple of E. Any other k would climb a valley's wall."""
        z, energy = walk.z[:, 0, :: max(walk.z.shape[2] // _PROBES, 1)], walk.energy[:, 0]
        columns = [energy[:, :: max(energy.shape[1] // _PROBES, 1)]]
        for step in _STEP * np.eye(z.shape[-1]):
            up, down = (self._target.energy(self._scaled(z, centre, s * step + 0 * z)[0], walk.m) for s in (1, -1))
            columns.append((up - down) / (2 * _STEP))
        table = np.stack(columns, axis=-1).reshape(-1, len(columns))
        table = table[np.isfinite(table).all(axis=1)]
        if len(table) < 2 * len(columns):
            return []
        _, sizes, rows = np.linalg.svd(table, full_matrices=False)
        basis = _echelon(rows[sizes < 0.1 * np.sqrt(len(table))])[:, 1:]
        simple = [
            np.array([float(Fraction(k).limit_denominator(12)) for k in row / np.abs(row).max()]) for row in basis
        ]
        return [powers for powers in simple if powers.any()]


def _echelon(rows: Floats) -> Floats:
    """Reduced, so that each row moves few parameters, and only the first changes the energy."""
    rows, done = rows.copy(), 0
    for column in range(rows.shape[1]):
        if done < len(rows) and np.abs(rows[done:, column]).max() > 0.02:
            best = done + np.abs(rows[done:, column]).argmax()
            pivot, rows[best] = rows[best] / rows[best, column], rows[done]
            rows -= np.outer(rows[:, column], pivot)
            rows[done], done = pivot, done + 1
    return rows[:done]
