"""The families of rules that may suit one side of a box. A family gives a rule for any number of nodes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from numeric.arithmetic import Arithmetic, Floats, Mask, Numbers
from numeric.frames import Frame
from numeric.gauss import Rule, crowded, midpoints, peaked, weight_of
from numeric.landscape import Uncharted
from numeric.rulers import Place, Ruler, located
from numeric.terrain import Interval
from numeric.zeros import Zero

UnitRule = Callable[[int], tuple[Numbers, Numbers]]
"""The nodes and weights of a rule on [0, 1]."""


@dataclass(frozen=True)
class Nodes:
    """A rule, of which the nodes `inside` count. The integrand must have died out at its `open_ends`.

    A peak's rule is its `standard` one at origin + unit × x, and the box spans `window` in that x.
    """

    x: Numbers
    weights: Numbers
    inside: Mask | slice = field(default_factory=lambda: slice(None))
    open_ends: list[int] = field(default_factory=list)
    standard: Rule | None = None
    origin: Any = None
    unit: Any = None
    window: tuple[float, float] = (0, 1)


class Side:
    """Make and use it inside the scope of the frame's arithmetic. Rules are good to exp(-nats)."""

    def __init__(
        self, root: Frame, cuts: Numbers, ruler: Ruler, log_knees: Floats, interval: Interval, nats: float
    ) -> None:
        if len(cuts) != len(ruler.cuts):
            raise Uncharted
        self._arithmetic, self._cuts, self._interval, self._nats = root.arithmetic, cuts, interval, nats
        self._kind, self._bits = type(root.arithmetic), 64 * math.ceil((nats + 8) / math.log(2) / 64)
        self._low, self._high, centre = located(root, cuts, [interval.low, interval.high, interval.centre])
        self.centre = Nodes(np.array([centre]), root.arithmetic.constant(1))
        reached = np.flatnonzero((cuts >= self._low) & (cuts <= self._high))
        self._log_knees: dict[int, float] = dict(zip(reached.tolist(), log_knees[reached].tolist(), strict=True))
        self.log_finest = min(self._log_knees.values(), default=math.inf)
        low, high = (edge.log_t == -math.inf for edge in (interval.low, interval.high))
        self._open_ends = [end for end, closed in ((0, low), (-1, high)) if not closed]
        self._singular = low and ruler.singular[interval.low.cut], high and ruler.singular[interval.high.cut]

    @property
    def has_singular_end(self) -> bool:
        return any(self._singular)

    def peaked(self, zero: Zero, j: int, log_unit: float, n: int) -> Nodes:
        arithmetic, weight = self._arithmetic, weight_of(zero.alpha[j], zero.gamma[j], not zero.side[j])
        if n * n * arithmetic.cost > (4e4 if weight.is_classical else 2e3):
            # Such a rule would cost more to make than it saves.
            return Nodes(self.centre.x, arithmetic.constant(math.nan))
        rule, origin = peaked(weight, n, self._kind, self._bits), self._cuts[zero.cut[j]]
        unit = (zero.side[j] or 1) * arithmetic.scalar("exp")(arithmetic.scalar("number")(log_unit))
        low, high = sorted(float((edge - origin) / unit) for edge in (self._low, self._high))
        inside = (np.array(rule.places) > low) & (np.array(rule.places) < high)
        return Nodes(rule.nodes * unit + origin, rule.weights * abs(unit), inside, [], rule, origin, unit, (low, high))

    def families(self, wary: bool) -> list[Callable[[int], Nodes]]:
        """Those that resolve every knee, the likeliest first. If `wary`, only those that allow for a singular end."""
        arithmetic, interval, knees = self._arithmetic, self._interval, self._log_knees
        rules: list[UnitRule] = [partial(crowded, singular=(False, False), kind=self._kind, bits=self._bits)]
        if len(self._open_ends) == 2:
            rules = [partial(midpoints, kind=self._kind, bits=arithmetic.bits)]
        if self.has_singular_end:
            rules = [*rules[wary:], partial(crowded, singular=self._singular, kind=self._kind, bits=self._bits)]
        log_length = arithmetic.log_size(self._high - self._low)
        narrow = [cut for cut, knee in knees.items() if knee < log_length - math.log(self._nats / 3)]
        even = [partial(self._even, rule) for rule in rules if not narrow]
        cut = min(narrow, key=knees.__getitem__, default=interval.centre.cut)
        log_width = min(
            interval.log_core + 1.5 if cut == interval.centre.cut else math.inf, knees.get(cut, math.inf) + 1
        )
        # The nodes thin out in proportion to their distance from that cut.
        resolved = all(knees[c] > arithmetic.log_size(self._cuts[c] - self._cuts[cut]) - 2 for c in narrow)
        pays = resolved and log_width < log_length - 1
        stretched = [partial(self._stretched, rule, cut, log_width) for rule in rules if pays]
        families = stretched + even if len(self._open_ends) == 2 else even + stretched
        if self.has_singular_end and all(Place(cut) in (interval.low, interval.high) for cut in narrow):
            nearest = min(2 * self._nats, arithmetic.bits * math.log(2) - 12)
            families.append(partial(self._even, partial(_tanh_sinh, self._kind, arithmetic.bits, nearest)))
        return list(families)

    def _even(self, rule: UnitRule, n: int) -> Nodes:
        (t, weights), length = rule(n), self._high - self._low
        return Nodes(self._arithmetic.centres(t * length + self._low), weights * length, open_ends=self._open_ends)

    def _stretched(self, rule: UnitRule, cut: int, log_width: float, n: int) -> Nodes:
        """x = cut + width × sinh u, for a narrow core on a wide base."""
        arithmetic, origin, (t, weights) = self._arithmetic, self._cuts[cut], rule(n)
        width = arithmetic.scalar("exp")(arithmetic.scalar("number")(log_width))
        first, last = arithmetic.apply("asinh", (np.array([self._low, self._high]) - origin) / width)
        u = t * (last - first) + first
        x, rate = arithmetic.apply("sinh", u) * width + origin, arithmetic.apply("cosh", u) * (width * (last - first))
        return Nodes(arithmetic.centres(x), weights * rate, open_ends=self._open_ends)


@lru_cache(maxsize=64)
def _tanh_sinh(kind: type[Arithmetic], bits: int, nearest: float, n: int) -> tuple[Numbers, Numbers]:
    """For ends of any power law. The outermost nodes are exp(-nearest) from them."""
    arithmetic = kind(bits)
    step = arithmetic.constant(2 * math.asinh(nearest / math.pi) / (n - 1))
    tau, rate = arithmetic.numbers(np.arange((1 - n) / 2, n / 2, dtype=float)) * step, arithmetic.constant(math.pi)
    y = arithmetic.apply("sinh", tau) * rate
    t = arithmetic.apply("sigmoid", y)
    return t, t * arithmetic.apply("sigmoid", -y) * arithmetic.apply("cosh", tau) * (rate * step)
