"""The search for a counterexample, and the account of what it covered."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import sympy as sp
from flint import arb

from derive.algebra.patience import attempt
from derive.checker import candidates
from derive.checker.balls import BITS, holds, sign
from derive.checker.closing import Closed
from derive.checker.domains import on_curves
from derive.checker.extremes import far_points
from derive.checker.facts import Facts
from derive.checker.points import STYLES, Exact, Region, probes
from derive.checker.terms import Claim
from derive.checker.trials import ALLOWED, Trial, Trials, is_finite

_SECONDS_A_POINT = 4.0
_ENOUGH = 8
_TOUCHING = 1e-40


class Search:
    """`witness` refutes the claim. `doubt` is a trial that speaks against it without proof."""

    def __init__(self, claim: Claim, facts: Facts, closed: Closed | None = None) -> None:
        self.closed = closed or Closed(claim)
        self.claim, self.facts, self.trials = claim, facts, Trials(claim, self.closed)
        self.region = Region(facts, claim.symbols)
        self.tried: dict[tuple[sp.Expr, ...], Trial] = {}
        self.witness: Trial | None = None
        self.doubt: Trial | None = None
        self.covered: list[str] = []

    def trial(self, point: Exact, most: int = BITS[1]) -> Trial:
        key = tuple(point[symbol] for symbol in self.region.symbols)
        if key not in self.tried or (most > BITS[1] and self.tried[key].outcome in ("level", "unknown")):
            if self.trials.costly or not holds(self.closed.where, point) or most > BITS[1]:
                found = attempt(lambda: self.trials.at(point, most), _SECONDS_A_POINT * (1 if key else 4))
            else:
                found = self.trials.at(point, most)
            self.tried[key] = found or self.tried.get(key) or Trial(point, "unknown")
        return self.tried[key]

    @property
    def agreeing(self) -> list[Trial]:
        return [trial for trial in self.tried.values() if trial.outcome in ("holds", "level")]

    def glance(self) -> Trial | None:
        """A first look, which finds most slips."""
        count = 3 if self.trials.costly else 16 + 8 * min(len(self.region.free), 4)
        inside = self.facts.also(self.closed.where)
        self._through(self._points(inside, count), 6)
        if not self.trials.costly:
            self._through((p for p in candidates.origins(self.region) if holds(self.closed.where, p)), 1)
        if inside != self.facts:
            self._through((p for p in self._points(self.facts, 24) if holds(self.closed.where, p) is False), 1.5)
        if not self.agreeing and not self.trials.costly:
            both = inside.also(self.closed.claim.left.needs, self.closed.claim.right.needs)
            self._through(self._points(both, 8), 2)
        return self.witness

    def _points(self, facts: Facts, count: int) -> list[Exact]:
        found = probes(facts, self.region.symbols, count)
        symbols = set(self.region.symbols)
        return found if len(found) > 3 else [*found, *islice(on_curves(facts, symbols, count), 2 * count)]

    def aimed(self) -> Trial | None:
        """The places that the form of the claim points to."""
        claim = self.closed.claim
        self._through(candidates.proposed(claim, self.region), 2)
        self._through(candidates.exact_zeros(claim, self.region), 2, "the zeros and kinks of its parts")
        self._through(candidates.quarter_turns(claim, self.region), 2, "the peaks of its waves")
        return self.witness

    def thorough(self) -> Trial | None:
        region, claim = self.region, self.closed.claim
        for trial in [t for t in self.tried.values() if t.outcome in ("level", "unknown")][:2]:
            self._through([dict(trial.point)], 20, most=8 * BITS[-1])
        scales = "the edges of the range, and scales from 1e-100 to 1e100"
        self._through(region.points(STYLES, 900, seed=1), 4, scales)
        if not self.trials.costly:
            self._through(far_points(region), 2, "a few points as far out as 1e50000")
        ordered = "every ordering of the variables" if len(region.free) <= 4 else "several patterns of signs"
        self._through(candidates.orderings(region), 4, ordered)
        self._through(candidates.lattice(region), 3, "the small integers")
        self._through(self._touching(candidates.crossings(claim, region, self._rational(self.agreeing))), 2)
        if claim.relation not in ("=", "!=") and region.free:
            self._through(self._descents(), 6, "a descent to the least gap between the sides")
        return self.witness

    def _rational(self, trials: list[Trial]) -> list[Exact]:
        return [dict(t.point) for t in trials if all(value.is_Rational for value in t.point.values())]

    def _touching(self, points: Iterator[Exact]) -> Iterator[Exact]:
        """Doubts a strict relation whose sides all but meet, inside the range."""
        for point in points:
            yield point
            trial = self.trial(point)
            if 0 not in ALLOWED[self.claim.relation] and trial.outcome in ("holds", "level") and _nearly_0(trial.gap):
                around = [self.trial(near) for near in islice(candidates.neighbours(point, self.region), 4)]
                if all(near.outcome == "holds" and not _nearly_0(near.gap) for near in around):
                    self.doubt = self.doubt or trial

    def _descents(self) -> Iterator[Exact]:
        for relative in (False, True):
            height = self._height(relative)
            ranked = [(h, p) for p in self._rational(self.agreeing) if (h := height(p)) is not None]
            ranked.sort(key=lambda pair: pair[0])
            moderate = [p for _, p in ranked if all(v == 0 or 0.01 < abs(v) < 100 for v in p.values())]
            for start in [*moderate[:2], *moderate[len(moderate) // 3 :][:1], *(p for _, p in ranked[:1])]:
                yield from candidates.descent(start, self.region, height, 70 * min(len(self.region.free), 3))

    def _height(self, relative: bool) -> Callable[[Exact], arb | None]:
        def height(point: Exact) -> arb | None:
            trial = self.trial(point)
            if trial.outcome != "holds" or not (is_finite(trial.left) and is_finite(trial.right)) or trial.gap == 0:
                return None
            found = arb(abs(trial.gap)) / (abs(trial.left) + abs(trial.right) if relative else 1)
            return found.mid() if found.is_finite() else None

        return height

    def _through(self, points: Iterable[Exact], seconds: float, what: str = "", most: int = BITS[1]) -> None:
        """Processor time bounds each stage, for a trial with an integral in it may take seconds."""
        end, count = time.process_time() + seconds, 0
        for point in () if self.witness else points:
            trial, count = self.trial(point, most), count + 1
            if self._refutes(trial):
                self.witness = self._plainest(trial)
                return
            if time.process_time() > end:
                what = what and f"in part, {what}"
                break
        self.covered += [what] if what and count and self.region.free else []

    def _refutes(self, trial: Trial) -> bool:
        if trial.outcome not in ("fails", "lopsided"):
            return False
        if trial.outcome == "lopsided" and not trial.divergence and self.region.free:
            # A thin set is passed over.
            near = islice(candidates.neighbours(dict(trial.point), self.region), 6)
            if not any(self.trial(point).outcome == "lopsided" for point in near):
                return False
        if not trial.rigorous:
            self.doubt = self.doubt or trial
        return trial.rigorous

    def _plainest(self, witness: Trial) -> Trial:
        end = time.process_time() + 0.5
        while True:
            for point in candidates.simpler(dict(witness.point), self.region):
                if time.process_time() > end:
                    return witness
                trial = self.trial(point)
                alike = trial.outcome == witness.outcome and (sign(trial.gap or 0) or not sign(witness.gap or 0))
                if alike and self._refutes(trial):
                    witness = trial
                    break
            else:
                return witness

    def support(self) -> str | None:
        """What was searched, if it was enough to speak for the claim."""
        agreeing, counts = self.agreeing, Counter(trial.outcome for trial in self.tried.values())
        relevant = len(self.tried) - counts["neither"] - counts["lopsided"]
        if self.doubt or not agreeing or len(agreeing) < min(_ENOUGH, relevant) or 4 * len(agreeing) < relevant:
            return None
        if 0 not in ALLOWED[self.claim.relation]:
            signs = Counter(sign(trial.gap) for trial in agreeing)
            if (signs[1] and signs[-1]) or 2 * signs[None] >= len(agreeing):
                return None
        digits = sorted(_digits(trial) for trial in agreeing if trial.outcome == "level")
        agreement = f"the sides agree to {digits[len(digits) // 2]} digits" if digits else "it holds"
        if not self.region.free and len(agreeing) == 1:
            return agreement + ("" if agreeing[0].rigorous else " in a numerical estimate")
        agreement = agreement if self.claim.relation == "=" else "it holds"
        return f"{agreement} at {len(agreeing)} points, which cover: {'; '.join(self.covered) or 'the range'}"


def _nearly_0(gap: object) -> bool:
    return bool(abs(arb(gap)) < _TOUCHING)


def _digits(trial: Trial) -> int:
    size = arb(abs(trial.left) + abs(trial.right))
    ratio = arb(1 if size.contains(0) else size) / trial.gap.abs_upper()
    return int(float(ratio.log_base(10).mid())) if ratio.is_finite() else 0
