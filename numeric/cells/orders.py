"""How many nodes a cell's fibres are given. It is a first guess, which two orders then test."""

import math
from dataclasses import dataclass, replace

_NATS_PER_NODE_ALONG = 3


@dataclass(frozen=True)
class Orders:
    """For an error of exp(-nats). The cell is exp(`log_thinness`) windows thick, and a window is `breadth` cores wide.

    Each `rise` adds to every order.
    """

    nats: float
    log_thinness: float
    log_m: float
    breadth: float
    rise: int = 0

    def raised(self) -> "Orders":
        return replace(self, rise=self.rise + 1)

    def lighter(self, nats: float) -> "Orders":
        """For a piece that weighs so much less than the heaviest."""
        return replace(self, nats=max(self.nats - nats, 5))

    @property
    def along(self) -> int:
        """On each piece of a level set."""
        return self._risen(self.nats / _NATS_PER_NODE_ALONG + 2)

    @property
    def density(self) -> int:
        """Across the level sets. Its singularities are the hardest to foresee, so it rises fastest."""
        return self._risen(self.nats / (2 * self.log_thinness + 5) + 2, 1.4)

    @property
    def energy(self) -> int:
        return self._risen(self.nats / (min(self.log_thinness, max(self.log_m / 2 - 3, 0)) + 2) + 2)

    def weight(self, share: float) -> int:
        """For exp(-E), on this share of the window."""
        whole = (7 + self.breadth / 2) * self.nats**0.5 + 6
        return max(self._risen(whole * share**0.6), self.along)

    def _risen(self, nodes: float, factor: float = 1.18) -> int:
        order = math.ceil(nodes)
        for rise in range(self.rise):
            order = math.ceil(order * (factor if rise else 1.1))
        return order
