"""The points of a product of axes as nested frames, a slab at a time."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from numeric.arithmetic import Floats, Indices, Mask, Numbers
from numeric.frames import Frame


def axis_frame(root: Frame, values: dict[sp.Symbol, Numbers]) -> Frame:
    rows = np.zeros(len(next(iter(values.values()))), dtype=np.intp)
    return root.child(values, rows, root.nats[rows])


def slabs(
    root: Frame, axes: Sequence[Frame], kept: Mask, nats: Floats | None = None
) -> Iterator[tuple[Frame, tuple[Indices, ...]]]:
    """Frames that between them hold the `kept` points in order, each with its indices along every axis."""
    counts = np.cumsum(kept.reshape(len(kept), -1).sum(axis=1))
    size = 200_000 if root.arithmetic.bits <= 53 else math.ceil(2e7 / (1000 + root.arithmetic.bits))
    for layers in np.split(np.arange(len(kept)), np.flatnonzero(np.diff(counts // size)) + 1):
        part, frame, numbers = kept[layers], root, np.zeros((), dtype=np.intp)
        if not part.any():
            continue
        for j, axis in enumerate(axes):
            live = np.any(part, axis=tuple(range(j + 1, len(axes))))
            first, *others = np.nonzero(live)
            rows, at = np.broadcast_to(numbers[(first, *others)[:-1]], len(first)), (first + layers[0], *others)
            own = nats[at] if nats is not None and j + 1 == len(axes) else frame.nats[rows]
            frame, numbers = frame.crossed(axis, rows, at[-1], own), (np.cumsum(live) - 1).reshape(live.shape)
        yield frame, at


def along(values: Numbers, j: int, count: int) -> Numbers:
    """The values of axis j, shaped to broadcast against a product of `count` axes."""
    return values.reshape([-1 if i == j else 1 for i in range(count)])


def log_sum(logs: Floats) -> float:
    top = logs.max(initial=-np.inf)
    return float(top + np.log(np.exp(logs - top).sum()) if np.isfinite(top) else top)
