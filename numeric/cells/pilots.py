"""A look at one cell on a grid of doubles that includes its faces, edges and corners."""

import math
from functools import cached_property, reduce
from itertools import combinations

import numpy as np
import sympy as sp

from numeric.arithmetic import Floats, Mask, Numbers
from numeric.cells.combinations import Window
from numeric.cells.grids import (
    arguments_of,
    chebyshev_shares,
    dips,
    exponents_of,
    is_least,
    joint_exponents,
    may_vanish,
    near,
    parabola_of,
    phases_of,
    poles_of,
    sides,
    steps,
)
from numeric.cells.patches import Cell, in_doubles
from numeric.cells.weights import Weight
from numeric.effort import Budget
from numeric.products import log_sum

_SHARES = chebyshev_shares(13)


class Pilot:
    """Outside the `window`, if there is one, the energy is known to be high. Use it with NumPy's warnings off.

    `t` has a table for each form. The window may be reached from the points that are `live`.
    """

    def __init__(self, cell: Cell, weight: Weight, window: Window | None, budget: Budget) -> None:
        patch, self._count = cell.patch, len(cell.ends)
        self.cell, self._places = cell, [cell.places(j, _SHARES) for j in range(self._count)]
        grid = np.array(np.meshgrid(*self._places, indexing="ij"))
        self._frame, self._shape = patch.frame(in_doubles(budget), grid.reshape(self._count, -1)), grid.shape[1:]
        budget.spend(2500)
        self.t = np.array([self.table(form) for form in patch.forms])
        # Beside a wall, a double may have rounded onto it or past it.
        finite = np.isfinite(u := self.table(patch.potential))
        self._u, self._weight = np.where(finite, u, u[finite].max() if finite.any() else 1e50), weight
        self._log_density = np.log(np.abs(self.table(patch.density)))
        self._crossed, self.window = self._within(np.zeros((len(self.t), 2))), window
        self.live = np.ones(self._shape, dtype=bool) if window is None else self._within(window.bounds)

    def table(self, function: sp.Expr) -> Floats:
        return self._frame.values(function).reshape(self._shape)

    def _within(self, window: Floats) -> Mask:
        """The points from which the forms may reach it within a step of the grid."""
        low, high = window.T.reshape(2, -1, *[1] * self._count)
        gaps, halves = self.t - (low + high) / 2, (high - low) / 2
        apart = (np.abs((c * gaps).sum(axis=0)) > (np.abs(c) * halves).sum(axis=0) + s for c, s in self._spreads)
        outside: Mask = reduce(np.logical_or, apart)
        return ~outside

    @cached_property
    def _spreads(self) -> list[tuple[Floats, Floats]]:
        """Blends of the forms, and how far each moves in a step. Of two, also those that one step leaves alone."""
        rises = np.array([sides(self.t, j + 1) for j in range(self._count)])
        blends = list(np.eye(len(self.t)).reshape(len(self.t), -1, *[1] * self._count))
        if len(self.t) == 2:
            blends += [np.stack([second, -first]) for first, second in rises[:, 1] - rises[:, 0]]
        # A step may change a form by less than its rounding.
        noise = 1e-15 * np.abs(self.t)
        return [(c, np.abs((c * rises).sum(2)).max(1).sum(0) + (np.abs(c) * noise).sum(0)) for c in blends]

    @cached_property
    def _log_weights(self) -> Floats:
        """Of the prior about each point, and rather too much than too little."""
        volumes = reduce(np.multiply.outer, (np.gradient(x) for x in self._places))
        logs: Floats = np.nan_to_num(self._log_density, nan=-np.inf, neginf=-np.inf) + np.log(3 * volumes)
        return logs

    @cached_property
    def log_outside(self) -> float:
        """A bound on the mass well outside the window."""
        logs = self._weight.logs(self._u.clip(0))
        bound = np.minimum(0.8 * logs, np.maximum(logs, -self.window.nats)) if self.window else logs
        return log_sum((self._log_weights + bound)[~self.live])

    def log_mass(self) -> float:
        """A bound on it."""
        if any(map(self._hides_peak, joint_exponents(self.cell.patch.density))):
            return math.inf
        lowest = np.where(self._crossed | self._is_coarse | self._sheets, 0, self._u - dips(self._u))
        energies = self._weight.rough_m * lowest.clip(0)
        inside = log_sum((self._log_weights - energies)[self.live])
        for solved in combinations(range(self._count), len(self.t)) if self.live.any() else ():
            if self.window and (((minor := minor_of(self.slopes, solved)) > 0).all() or (minor < 0).all()):
                along = [np.gradient(x) if j in solved else np.ones(len(x)) for j, x in enumerate(self._places)]
                shares = self.window.log_widths.sum() - np.log(np.abs(minor) * reduce(np.multiply.outer, along))
                inside = min(inside, log_sum((self._log_weights + shares)[self.live]))
        return float(np.logaddexp.reduce([inside, self.log_outside, log_sum(self._log_weights[self._is_blind])]))

    def _hides_peak(self, exponent: sp.Expr) -> bool:
        table = self.table(exponent)
        for j, x in enumerate(self.cell.patch.variables):
            rise = dip = dips(-table, j)
            if (dip > 12).any() and (parabola := parabola_of(exponent, x)):
                slope, bend = map(self.table, parabola)
                rise = np.fmin(dip, -(slope**2) / (2 * bend))
            if np.moveaxis((dip > 12) & (table + rise > -700), j, 0)[1:-1].any():
                return True
        return False

    @cached_property
    def _is_blind(self) -> Mask:
        """The points beside which a form may take any value unseen: by a whole wave, a narrow bump or a pole."""
        forms, blind = sp.Tuple(*self.cell.patch.forms), (self._turns > 1).any(axis=0)
        # One step shows in the form's table, but two can undo each other.
        stairs = [np.abs(self.table(f)) for f, is_step in arguments_of(forms) if is_step]
        for depth in [*(-self.table(f) for f in exponents_of(forms)), *stairs * (len(stairs) > 1)]:
            blind |= ((dip := dips(depth)) > 12) & (depth - dip < 90)
        for base in map(self.table, poles_of(forms)):
            blind |= may_vanish(base)
        return np.asarray(blind)

    @cached_property
    def _turns(self) -> Floats:
        """For each side, the longest step from each point in the phase of a wave."""
        turns: Floats = np.zeros((self._count, *self._shape))
        for phase in map(self.table, phases_of(sp.Tuple(self.cell.patch.potential, *self.cell.patch.forms))):
            turns = np.fmax(turns, [steps(phase, j) for j in range(self._count)])
        return turns

    @cached_property
    def _is_coarse(self) -> Mask:
        """The points beside which the valley's core may lie unseen, as U has levelled off on both sides of it."""
        if self.window is None:
            # Exponentials have their own test. Otherwise U levels off at a kink, of which each side has one.
            kinks = sum(near(self.table(kink), 0, 0) for kink in self.kinks)
            return np.asarray((kinks > 1) & (sum(steps(self._u, j) for j in range(self._count)) == 0))
        return np.asarray((self._strides.T * self.window.breadths > 2).T.any(axis=0))

    @cached_property
    def _strides(self) -> Floats:
        """For each form, the longest step from each point, in windows."""
        assert self.window is not None
        longest = np.max([steps(self.t, j + 1) for j in range(self._count)], axis=0)
        return np.asarray(np.exp(np.log(longest.T) - self.window.log_widths).T)

    @cached_property
    def _sheets(self) -> Mask:
        """The points beside which an exponential in U may rise from next to nothing to 1, and fall again."""
        found = np.zeros(self._shape, dtype=bool)
        for depth in (-self.table(f) for f in exponents_of(self.cell.patch.potential)):
            if depth.min() > -1e-9:
                dip = dips(depth := depth.clip(max=1e50))
                found |= (dip > 3) & (depth - dip < 5)
        return found

    @cached_property
    def slopes(self) -> Floats:
        return np.array([[self.table(slope) for slope in row] for row in self.cell.patch.slopes])

    @cached_property
    def _features(self) -> Floats:
        """For each side, by how many times it is too long for a wave, or a bump or a step of the prior or a form."""
        patch = self.cell.patch
        excess: Floats = self._turns.reshape(self._count, -1).max(axis=1)
        for f, is_step in arguments_of(sp.Tuple(patch.density, *patch.forms)):
            table = np.nan_to_num(self.table(f), posinf=1e50, neginf=-1e50)
            for j in range(self._count):
                depth = np.abs(table) if is_step else -table
                alive = depth - steps(table, j) * is_least(depth, j) < 90
                excess[j] = max(excess[j], steps(table, j).max(where=alive, initial=0) / 12)
        return excess

    @cached_property
    def kinks(self) -> list[sp.Expr]:
        """Those that run through the cell."""
        return [kink for kink in self.cell.patch.kinks if self.table(kink).min() < 0 < self.table(kink).max()]

    @property
    def is_plain(self) -> bool:
        """Whether it is finite, and nothing in the prior or the forms is too narrow for a rule's nodes."""
        return bool(np.isfinite(self.cell.lengths).all() and self._features.max() < 1)

    @property
    def is_thin(self) -> bool:
        """Whether the valley fills less than half of it."""
        return self.window is not None and bool(self.log_windows.max() > math.log(2))

    @property
    def is_broad(self) -> bool:
        """Whether no valley that may matter is too narrow for a product rule to find."""
        m, dip = self._weight.rough_m, dips(self._u)
        # At small m the plateau beside a sheet still has weight, by which a product rule finds that itself.
        is_narrow = ((m * dip > 1500) & (m * (self._u - dip) < 100)) | (self._sheets & (m > 15))
        is_narrow |= self._is_coarse if self.window is None else (self._strides > 3).any(axis=0)
        if (is_narrow & self.live).any():
            return False
        if not (self._crossed & reduce(np.logical_or, (is_least(self._u, j) for j in range(self._count)))).any():
            return True
        u = self._u[self._crossed]
        return bool(u.min() < min(0.3, 3 / m) or u.max() < min(0.3, 300 / m))

    @property
    def log_seen(self) -> float:
        """ln of the heaviest point's term. A rule that finds far less has missed the valley."""
        return float(np.nanmax(self._log_weights + self._weight.logs(self._u.clip(0))))

    @property
    def log_windows(self) -> Floats:
        """For each form, ln of how many windows would fit across the cell."""
        assert self.window is not None
        logs: Floats = np.log(np.ptp(self.t.reshape(len(self.t), -1), axis=1)) - self.window.log_widths
        return logs

    def worst_side(self) -> int:
        """An endless one, or else that along which the prior or the gradients of the forms change most."""
        lengths = self.cell.lengths
        if not np.isfinite(lengths).all():
            return int(np.argmax(np.where(np.isfinite(lengths), -np.inf, -np.abs(self.cell.bounds).min(axis=1))))
        if self._features.max() >= 1:
            return int(np.argmax(self._features))
        scaled = self.slopes * lengths.reshape(-1, *[1] * self._count)
        norms = np.sqrt((scaled**2).sum(axis=1, keepdims=True))
        # A gradient may vanish at a point of the grid.
        norms = np.fmax(norms, 1e-6 * np.nanmax(norms, axis=tuple(range(1, norms.ndim)), keepdims=True))
        tables = [*(scaled / norms).reshape(-1, *self._shape), *np.log(norms[:, 0]) / 2]
        # A zero of the prior on a face is no reason to split.
        inner = np.pad(self._log_density[(slice(1, -1),) * self._count], 1, mode="edge")
        tables.append(np.maximum(inner, inner.max() - 60) / 40)
        tables += [t / np.ptp(t) / 10 for t in self.t]
        changes = [sum(np.nansum(steps(f, j)[self.live]) for f in tables) for j in range(self._count)]
        return int(np.argmax(changes * (lengths / self.cell.units) ** 0.3))


def minor_of(slopes: Numbers, columns: tuple[int, ...]) -> Numbers:
    """Of the first forms by these variables."""
    rows = slopes[: len(columns), columns]
    minor: Numbers = rows[0, 0] if len(columns) == 1 else rows[0, 0] * rows[1, 1] - rows[0, 1] * rows[1, 0]
    return minor
