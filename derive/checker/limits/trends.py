"""What a sequence of values does in the end, guessed from a stretch of it. Its t grows by a constant factor.

A guess is made only where extrapolation is seen to work, so a slow drift is taken neither for a limit nor for growth.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from flint import arb

LEAST = 7
"""Values needed for a guess."""
_SHRINKING, _FAST = 0.87, 0.6
"""Ratios of steps: the most from which a limit is extrapolated, and the most for which their sum bounds its error."""
_FIRM, _FAIR = 1e-4, 1e-2
_LOG_POWERS = (1, -1, 2, -2, 0.5, -0.5, 3, -3, 1.5, -1.5)
_MOST_DENOMINATOR = 12


class Values(NamedTuple):
    """`logs` are those of t."""

    values: Sequence[arb]
    logs: Sequence[arb]

    def over(self, power: float | arb, log_power: float) -> "Values":
        sizes = ((power * log).exp() * log**log_power for log in self.logs)
        return Values([value / size for value, size in zip(self.values, sizes, strict=True)], self.logs)

    def slopes(self, against: Sequence[arb]) -> "Values":
        steps = zip(pairwise(self.values), pairwise(against), strict=True)
        return Values([(b - a) / (y - x) for (a, b), (x, y) in steps], [(a + b) / 2 for a, b in pairwise(self.logs)])

    def exponents(self) -> "Values":
        return Values([abs(value).log() for value in self.values], self.logs).slopes(self.logs)

    def of_one_sign(self) -> "Values":
        """The last values that have the sign of the very last."""
        start = max((k + 1 for k, value in enumerate(self.values) if not value * self.values[-1] > 0), default=0)
        return Values(self.values[start:], self.logs[start:])


class Trend(NamedTuple):
    """`growth` is 1 if the size tends to ∞, -1 if it tends to 0, and otherwise 0, with the `limit`."""

    growth: int
    sign: int
    limit: arb | None = None


def limit_of(sequence: Values) -> arb | None:
    """Wynn's ε algorithm removes errors like t^-a ln^k t, and Neville's scheme those like 1/ln^k t."""
    column, inverse = list(sequence.values), [1 / log for log in sequence.logs]
    if len(column) < LEAST - 1 or (best := _by_wynn(column)) is not None:
        return None if len(column) < LEAST - 1 else best
    step = abs(column[-1] - column[-2]).abs_lower()
    for order in range(1, 6):
        before, ends = column, zip(pairwise(column), inverse, inverse[order:], strict=False)
        column = [(b * x - a * y) / (x - y) for (a, b), x, y in ends]
        if len(column) < 3:
            break
        error = 10 * ((column[-1] - before[-1]).abs_upper() + (column[-1] - column[-2]).abs_upper())
        for guess in (column[-1] + arb(0, error), _by_wynn(column) if len(column) >= LEAST - 1 else None):
            if guess is not None and guess.rad() < (step if best is None else best.rad()):
                best = guess
    return best


def _by_wynn(values: list[arb]) -> arb | None:
    steps = [b - a for a, b in pairwise(values)]

    def shrink(ratio: float) -> bool:
        return not any(b.abs_lower() > ratio * a.abs_upper() for a, b in pairwise(steps[-4:]))

    if not shrink(_SHRINKING):
        return None
    best = values[-1] + arb(0, (steps[-1].abs_upper() + steps[-2].abs_upper()) / (1 - _SHRINKING))
    before, column = [arb(0)] * len(values), values
    for order in range(1, len(values) - 2):
        before, column = column, [c + 1 / (b - a) for c, (a, b) in zip(before[1:], pairwise(column), strict=False)]
        if order % 2 == 0 and all(value.is_finite() for value in column[-3:]):
            spread = (column[-1] - column[-2]).abs_upper() + (column[-2] - column[-3]).abs_upper()
            guess = column[-1] + arb(0, 10 * spread)
            if guess.rad() < best.rad() and guess.overlaps(best):
                best = guess
    return best if shrink(_FAST) or best.rad() < steps[-1].abs_lower() / 10 else None


def _nonzero_limit(sequence: Values, tolerance: float = _FIRM) -> arb | None:
    found = limit_of(sequence)
    return found if found is not None and found.rad() < tolerance * found.abs_lower() else None


def _sign(value: arb | float) -> int:
    return 1 if value > 0 else -1


def trend_of(sequence: Values) -> Trend | None:
    if (found := _nonzero_limit(sequence)) is not None:
        return Trend(0, _sign(found), found)
    if len((sequence := sequence.of_one_sign()).values) < LEAST:
        return None
    sign, exponents = _sign(sequence.values[-1]), sequence.exponents()
    if (power := _nonzero_limit(exponents, _FAIR)) is not None:
        return Trend(_sign(power), sign) if power * exponents.values[-1] > 0 else None
    if abs(exponents.values[-1]) > 8 and all(b / a > 1.2 for a, b in pairwise(exponents.values[-5:])):
        return Trend(_sign(exponents.values[-1]), sign)
    for log_power in _LOG_POWERS:
        if (found := _nonzero_limit(sequence.over(0, log_power))) is not None:
            return Trend(_sign(log_power), _sign(found))
    twice = [log.log() for log in sequence.logs]
    for log_power in (0, 1, -1):
        if (found := _nonzero_limit(sequence.over(0, log_power).slopes(twice))) is not None:
            return Trend(_sign(log_power + 0.5), _sign(found))
    return None


def leading_term(sequence: Values) -> tuple[arb, tuple[int, int], float] | None:
    """c, the fraction p and q, if the values are like c t^p ln^q t."""
    if len((sequence := sequence.of_one_sign()).values) < LEAST or (power := limit_of(sequence.exponents())) is None:
        return None
    for below in range(1, _MOST_DENOMINATOR + 1):
        above = round(float(power) * below)
        if abs(float(power) - above / below) < _FAIR + float(power.rad()):
            for log_power in (0, *_LOG_POWERS):
                if (found := _nonzero_limit(sequence.over(arb(above) / below, log_power))) is not None:
                    return found, (above, below), log_power
    return None
