"""Integrals along many lines at once, in doubles. Panels are refined until their coefficients die out.

Where a thin valley crosses a kink or an end of an inner range, the outer integrand has a layer that can be too faint
for doubles. So each line also hands on its heights at those faces, in which the same layer is a whole peak.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from numeric.arithmetic import Floats, Indices, Mask
from numeric.effort import Unresolved
from numeric.frames import Frame
from numeric.lines.heights import Heights
from numeric.lines.looks import Look
from numeric.lines.meshes import LOOKS, MOST_NODES, guarded, refined
from numeric.lines.panels import Panels
from numeric.lines.ranges import Range
from numeric.spectra import Spectra

_NATS_IN_DOUBLES = 25.0
_NATS_PER_NODE = 1.6
"""Of the inner integrals under a look."""
_POINTS, _LINES = 30_000, 4000
_INNER_SHARE = 1 / 12
_LEAST_ERROR = 0.03
"""Of that which was allowed. A smaller one rests on extrapolation alone."""
_MOST_ROUNDS = 150


@dataclass(frozen=True)
class Plan:
    """The `sums` and their `errors` have a column for each line, and leave out the `heavy` panels.

    Their rows are the moment, the mass, the guides and the faces. A panel of each line may be out by `allowed`.
    """

    sums: Floats
    errors: Floats
    heavy: Panels
    allowed: Floats


@dataclass(frozen=True)
class Planner:
    """For the first of these nested ranges. The first look has the order `glance`, and halves meet at `middle`."""

    ranges: Sequence[Range]
    heights: Heights
    middle: float
    glance: int

    @property
    def inner(self) -> "Planner":
        return replace(self, ranges=self.ranges[1:])

    def plan(self, frame: Frame, floors: Floats, nats: float, is_final: bool = False) -> Plan:
        """For a line through each point of the frame, with an error of its floor or of exp(-nats) of its sum.

        Only a final plan has heavy panels. Any other is as good as the noise of doubles allows.
        """
        own, is_outer = self.ranges[0], len(self.ranges) > 1
        pending = own.pieces(frame, floors / 4, self.glance)
        # The mass and each inner face have faces of their own.
        plain, faces = self.heights.count, np.zeros((2 ** (len(self.ranges) - 1), frame.size))
        sums, errors, settled, seen = np.zeros((4, plain + len(faces) - 1, frame.size))
        heavy, allowed = [pending[pending.line < 0]], np.tile(floors / 4, (len(sums) - 1, 1))
        for turn in range(_MOST_ROUNDS):
            if not len(pending):
                break
            order = pending.order.min()
            panels, pending = pending[pending.order == order], pending[pending.order > order]
            by_line, sharpness = partial(_by_line, panels.line, frame.size), min(nats, _NATS_IN_DOUBLES)
            look = self._look(frame, panels, allowed[0], min(sharpness, _NATS_PER_NODE * order))
            if not turn:
                faces += by_line(look.faces[[1, *range(plain, len(sums))]])
            if is_final:
                look.dim_faces(plain)
            seen = np.maximum(seen, settled + by_line(np.abs(look.sums)))
            allowed = np.maximum(allowed, math.exp(-nats) / 4 * (seen[1] if is_final else _shares_of(seen, plain)))
            limits = allowed.take(panels.line, axis=1)
            spectra = Spectra(look.values[1:], look.noise[1:], limits, is_outer)
            is_sharp = not is_outer or _NATS_PER_NODE * order >= sharpness
            is_light, is_heavy = self._verdicts(spectra, is_final, is_sharp)
            sums += by_line(look.sums * is_light)
            errors[1:] += by_line(spectra.errors * is_light)
            settled += by_line(np.abs(look.sums) * (is_light | is_heavy))
            if is_heavy.any():
                heavy.append(replace(panels[is_heavy], order=np.ceil(spectra.ample[is_heavy]).astype(np.intp)))
            if len(rest := np.flatnonzero(~(is_light | is_heavy))):
                sizes = (np.abs(look.values[1:].take(rest, axis=2)) / limits[:, None, rest]).max(axis=0)
                pending = Panels.joined([pending, *refined(own, panels[rest], sizes, spectra, rest, self.middle)])
        else:
            raise Unresolved("a line does not converge")
        errors = np.maximum(errors, _LEAST_ERROR * math.exp(-nats) * np.abs(sums))
        # The mass on a face is an integral from the first look, and any other face a formula.
        blur = np.full((len(faces), 1), self.heights.noise)
        blur[0] += math.exp(-min(nats, _NATS_PER_NODE * self.glance)) * is_outer
        found = guarded(Panels.joined(heavy)) if is_outer else Panels.joined(heavy)
        return Plan(np.vstack([sums, faces]), np.vstack([errors, blur * faces]), found, allowed[0])

    def _verdicts(self, spectra: Spectra, is_final: bool, is_sharp: bool) -> tuple[Mask, Mask]:
        """Which panels the look has summed, and which it has found an order for."""
        if not is_final:
            is_light = (spectra.suffices | (spectra.is_at_noise & is_sharp)).all(axis=0)
            return is_light, np.zeros(len(is_light), dtype=bool)
        # Only what is heavy in the outermost range is summed twice.
        is_light = spectra.suffices.all(axis=0) & ((spectra.wanted[0] < 3) | (len(self.ranges[0].variables) > 1))
        most = MOST_NODES if spectra.order == LOOKS[-1] else 1.5 * spectra.order
        return is_light, ~is_light & (spectra.ample <= most)

    def _look(self, frame: Frame, panels: Panels, allowed: Floats, nats: float) -> Look:
        count = len(panels) * (panels.order[0] + 2) // (_LINES if len(self.ranges) > 1 else _POINTS) + 1
        parts, noise = [], self.heights.noise + self.ranges[0].noise
        for at in np.array_split(np.arange(len(panels)), count):
            inner = partial(self._inner, _INNER_SHARE * allowed[panels.line[at]], nats)
            parts.append(Look.at(frame, self.ranges[0], panels[at], inner, noise, self.heights.count))
        look = Look.joined(parts)
        frame.budget.spend(600 + 0.004 * look.values.size + 0.12 * look.sums.size)
        return look

    def _inner(self, allowed: Floats, nats: float, nodes: Frame, prior: Floats) -> tuple[Floats, Floats]:
        if len(self.ranges) == 1:
            return self.heights.roughly(nodes).reshape(-1, *prior.shape), np.zeros(0)
        plan = self.inner.plan(nodes, (allowed / np.abs(prior)).ravel(), nats)
        return plan.sums.reshape(-1, *prior.shape), plan.errors.reshape(-1, *prior.shape)


def _shares_of(seen: Floats, plain: int) -> Floats:
    """What errors are in proportion to. Faces need only be found, which a few digits do."""
    return np.vstack([seen[1:plain], 1e5 * seen[plain:]])


def _by_line(line: Indices, count: int, terms: Floats) -> Floats:
    return np.stack([np.bincount(line, row, count) for row in terms])
