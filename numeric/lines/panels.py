"""Stretches of many lines, and the nodes of Legendre's rules on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from numeric.arithmetic import Floats, Indices, Mask

NO_CUT = -1
OWN_ENDS = np.array([[0], [1]])


@dataclass(frozen=True)
class Panels:
    """Each is part of a `line`, has a column of two `ends`, and takes so many nodes: its `order`.

    An end may be one of a range's numbered `cuts`, which a double only approximates. The distance from the low end is
    this `power` of the rule's own variable, or if that is negative, the distance from the high end is.
    """

    line: Indices
    ends: Floats
    cuts: Indices
    power: Indices
    order: Indices

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, which: Indices | Mask) -> "Panels":
        at = np.flatnonzero(which) if which.dtype == bool else which
        return Panels(*(field.take(at, axis=-1) for field in vars(self).values()))

    @classmethod
    def joined(cls, parts: "Sequence[Panels]") -> "Panels":
        return cls(*(np.concatenate(field, -1) for field in zip(*(vars(p).values() for p in parts), strict=True)))

    @property
    def spans(self) -> Floats:
        spans: Floats = self.ends[1] - self.ends[0]
        return spans

    def shares(self, s: Floats) -> tuple[Floats, Floats]:
        """Of each span, at these values of the rule's variable, and their rates of change. Both broadcast."""
        if (self.power == 1).all():
            return s[:, None], np.ones((1, 1))
        power = np.arange(-(most := np.abs(self.power).max()), most + 1)
        near, size = np.where(power < 0, 1 - s[:, None], s[:, None]), np.abs(power).clip(1)
        shares, rates = np.where(power < 0, 1 - near**size, near**size), size * near ** (size - 1)
        return shares.take(self.power + most, axis=1), rates.take(self.power + most, axis=1)

    def part(self, start: Floats, stop: Floats) -> "Panels":
        """Between these shares. It keeps the cuts that it still touches, and their crowding."""
        is_kept = (shares := np.stack([start, stop])) == OWN_ENDS
        ends = np.where(is_kept, self.ends, self.ends[0] + self.spans * shares)
        power = np.where(np.where(self.power < 0, is_kept[1], is_kept[0]), self.power, 1)
        return replace(self, ends=ends, cuts=np.where(is_kept, self.cuts, NO_CUT), power=power)

    def split(self, share: Floats) -> "Panels":
        return Panels.joined([self.part(0 * share, share), self.part(share, 0 * share + 1)])
