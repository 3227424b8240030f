"""Exact points that meet a set of facts: plain ones first, then ones near the edges and at far scales."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from random import Random

import sympy as sp
from flint import arb, ctx, fmpq

from derive.checker.balls import Values, holds
from derive.checker.conditions import Comparison, Condition, Exists, NonNegative, NonZero, Positive, Zero, all_of
from derive.checker.facts import Facts, in_order
from derive.checker.reals import proposal

Exact = dict[sp.Symbol, sp.Rational]
_PLAIN = tuple(fmpq(p, q) for p, q in ((1, 1), (2, 1), (1, 2), (3, 1), (1, 3), (3, 2), (1, 4), (3, 4), (5, 1), (10, 1)))
_SCALES = (1, 1, 2, 2, 3, 4, 6, 9, 12, 20, 40, 100)
STYLES = ("generic", "plain", "extreme")
"""Moderate and in no special position; small whole numbers and fractions; at or near edges, ties and far scales."""


def samples(facts: Facts, symbols: Iterable[sp.Symbol], count: int, seed: int = 0) -> list[Exact]:
    """Up to `count` points of moderate size in no special position, which also give values to the facts' symbols."""
    return [dict(point) for point in _samples(facts, in_order(symbols), count, seed, ("generic",))]


def probes(facts: Facts, symbols: Iterable[sp.Symbol], count: int, seed: int = 0) -> list[Exact]:
    """Up to `count` points of every style."""
    return [dict(point) for point in _samples(facts, in_order(symbols), count, seed, STYLES)]


@lru_cache(maxsize=1024)
def _samples(
    facts: Facts, symbols: tuple[sp.Symbol, ...], count: int, seed: int, styles: tuple[str, ...]
) -> tuple[Exact, ...]:
    return tuple(islice(Region(facts, symbols).points(styles, 12 * count + 40, seed), count))


def rational(value: fmpq) -> sp.Rational:
    return sp.Rational(int(value.p), int(value.q))


def _slope(condition: Condition, symbol: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """(a, b) if the condition compares a × symbol + b with zero."""
    if not isinstance(condition, Comparison):
        return None
    rest, term = condition.expression.as_independent(symbol, as_Add=True)
    slope, factor = term.as_independent(symbol, as_Add=False)
    return (slope, rest) if factor == symbol else None


class Region:
    """The facts, arranged for drawing points. Conditions on operators are left to the caller."""

    def __init__(self, facts: Facts, symbols: Iterable[sp.Symbol]) -> None:
        self.symbols = in_order({*facts.symbols, *symbols})
        self.facts = Facts(c for c in facts.with_flags(self.symbols).conditions if not c.has(Exists))
        self.fixed, self.rest = self.facts.solved
        self.free = [symbol for symbol in self.symbols if symbol not in self.fixed]
        self._lines = {
            symbol: [(type(c), *line, c.free_symbols - {symbol}) for c in self.rest.conditions
                     if (line := _slope(c, symbol)) and not isinstance(c, NonZero)]
            for symbol in self.free
        }  # fmt: skip
        self._test = all_of(*self.facts.conditions)

    def completed(self, free: Exact) -> Exact | None:
        """The point with these values of the free symbols, if it meets the facts."""
        point = free | {symbol: value.xreplace(free) for symbol, value in self.fixed.items()}
        return {s: point[s] for s in self.symbols} if holds(self._test, point) else None

    def points(self, styles: tuple[str, ...], tries: int, seed: int = 0) -> Iterator[Exact]:
        """Distinct points, from `tries` draws."""
        random, seen, centres = Random(seed), set[tuple[sp.Rational, ...]](), list[Exact]()
        for attempt in range(tries if self.free else 1):
            if attempt == 24 and len(seen) < 3:
                centres = self._hard_to_hit(random)
                yield from (centre for centre in centres if tuple(centre.values()) not in seen)
                seen |= {tuple(centre.values()) for centre in centres}
            near = centres and attempt % 4
            free = (
                self.moved(random.choice(centres), random)
                if near
                else self._draw(styles[attempt % len(styles)], random)
            )
            if (point := self.completed(free)) is not None and (key := tuple(point.values())) not in seen:
                seen.add(key)
                yield point

    def moved(self, point: Exact, random: Random) -> Exact:
        """A neighbour of the point, in some of its free coordinates."""
        free, size = {symbol: point[symbol] for symbol in self.free}, 10 ** random.choice((0, 1, 1, 2, 3, 6, 12))
        for symbol in random.sample(self.free, random.randint(1, len(self.free))):
            step = sp.Rational(random.randint(-97, 97), 101 * size) * (abs(free[symbol]) or 1)
            free[symbol] += random.randint(-3, 3) if symbol.is_integer else step
        return free

    def _hard_to_hit(self, random: Random) -> list[Exact]:
        """Points from the solver, for a region that is small or thin."""
        found = []
        for attempt in range(8 if any(isinstance(c, Zero) for c in self.rest.conditions) else 1):
            drawn = self._draw("plain", random)
            pins = [Zero(s - drawn[s]) for s in random.sample(self.free, len(self.free) - 1)] if attempt else []
            guess = proposal(self.rest.also(*pins))
            if guess is not None and (point := self.completed({s: guess.get(s, drawn[s]) for s in self.free})):
                found.append(point)
        return found

    def ends(self, symbol: sp.Symbol, others: Exact) -> tuple[fmpq | None, fmpq | None]:
        """The range that linear conditions leave to the symbol. An irrational end is rounded."""
        lows, highs = [], []
        with ctx.workprec(512):
            values = Values(others)
            for kind, slope, rest, uses in self._lines[symbol]:
                if uses <= others.keys() and ((a := values.of(slope)) > 0 or a < 0):
                    end = -values.of(rest) / a
                    if isinstance(end, arb) and not (end.is_finite() and (1e-300 < abs(end) < 1e300)):
                        continue
                    end = end.mid().fmpq() if isinstance(end, arb) else end
                    lows += [end] * (a > 0 or kind not in (Positive, NonNegative))
                    highs += [end] * (a < 0 or kind not in (Positive, NonNegative))
        return max(lows, default=None), min(highs, default=None)

    def _draw(self, style: str, random: Random) -> Exact:
        point: Exact = {}
        for symbol in random.sample(self.free, len(self.free)):
            low, high = self.ends(symbol, point)
            own = style if style != "extreme" or len(self.free) == 1 else random.choice((style, style, *STYLES))
            if own != "generic" and point and random.random() < 0.25:
                tied = random.choice(list(point.values()))
                value = fmpq(int(tied.p), int(tied.q)) + (_tiny(random) if own == "extreme" else 0)
            else:
                value = _value(own, low, high, random, bool(symbol.is_integer))
            point[symbol] = rational(fmpq((value + fmpq(1, 2)).floor()) if symbol.is_integer else value)
        return point


def _tiny(random: Random) -> fmpq:
    return fmpq(random.choice((-1, 1)), 10 ** random.choice(_SCALES))


def _value(style: str, low: fmpq | None, high: fmpq | None, random: Random, whole: bool) -> fmpq:
    if style == "generic":
        size = fmpq(random.randint(1, 12)) if whole else fmpq(random.randint(11, 299), random.choice((101, 103, 47)))
    elif style == "plain":
        size = fmpq(random.randint(0, 5)) if whole else random.choice((fmpq(0), *_PLAIN))
    else:
        size = random.randint(1, 9) * fmpq(10) ** (random.choice(_SCALES) * (1 if whole else random.choice((-1, 1))))
    flip = random.choice((-1, 1))
    if low is None and high is None:
        return flip * size
    if style != "generic" and random.random() < 0.3:
        value = flip * size if style == "plain" else random.choice((0, 1, 1, -1)) + _tiny(random)
        if (low is None or low <= value) and (high is None or value <= high):
            return value
    if low is None or high is None:
        return _short(low + size if low is not None else high - size, size)
    share = size / (1 + size) if not whole or style == "extreme" else fmpq(random.randint(0, 100), 100)
    share = share if flip > 0 else 1 - share
    return _short(low + (high - low) * share, (high - low) * min(share, 1 - share))


def _short(value: fmpq, room: fmpq) -> fmpq:
    """A number with few digits, well within `room` of the value."""
    if value.height_bits() < 64 or not room > 0:
        return value
    scale = 10 ** len(str((1000 / room).ceil()))
    return fmpq((value * scale).floor(), scale)
