"""A formula for Δ, its leading terms, J or c(w*), judged at sample points (w, w*).

Each is compared with the derivation's formula, and with numbers that do not rest on it: Δ from its definition, the
ratio to Δ along lines to w*, and F at one w*. If those two disagree, the claim is left undecided.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations, islice

import mpmath
import numpy as np
import sympy as sp
from flint import fmpq
from mpmath import mpf

from derive.algebra.patience import attempt
from derive.checker.models import distances, remainders
from derive.checker.models.formulas import Mean, shapes_of
from derive.checker.models.samples import Sample, agree, direction, holds, moved, samples, size_of, values, written_out
from derive.checker.models.told import PAGE_ONLY, QUOTED, Told, derivation, letters, quotable, told
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.vectors import Loop, component, starred
from derive.model.laws import Independent, Law
from derive.results import Judgement
from numeric.approximation import Approximation
from numeric.inert import nesting

_POINTS, _DIGITS = {0: 24, 1: 4, 2: 2}, {0: 40, 1: 11, 2: 4}
_STEPS = {0: (10, 20, 40), 1: (4, 8, 16), 2: (2, 4, 6)}
"""By the depth of the integrals: how many points, to how many digits, and at which distances 10^-k from w*."""
_SECONDS, _ROUNDING = 4.0, mpf(10) ** -200
_MOST_DRAWS, _MOST_LINES, _MOST_TERMS = 2000, 60, 2000


@dataclass(frozen=True)
class _Difference:
    sample: Sample
    own: mpf
    claimed: mpf


@dataclass(frozen=True)
class _Path:
    """Δ and the formula at points that come within 10^-exponent of w*."""

    own: list[mpf]
    claimed: list[mpf]
    exponent: int


@dataclass(frozen=True)
class Statement:
    """That the model's `quantity`, in this `part`, has this `relation` to the `formula` wherever `condition` holds.

    The integrals for F get `seconds` of processor time.
    """

    subject: Subject
    quantity: str
    part: str
    relation: str
    formula: sp.Basic
    condition: sp.Basic
    seconds: float = 0

    @cached_property
    def _told(self) -> list[Told]:
        if self.quantity == QUOTED:
            return quotable(derivation(self.subject), self.formula)
        return told(derivation(self.subject), self.quantity, self.part, self.relation)

    def _spelt_out(self, formula: sp.Basic) -> sp.Basic | None:
        """In w and w* alone, if the derivation says enough of its other letters."""
        if self.part or formula.has(Mean):
            return None
        known, tree = letters(derivation(self.subject), set(shapes_of(self.subject.model))), self.subject.symmetry
        known |= {tree.angles[sign]: distances.angle(field) for sign, field in tree.units.items()} if tree else {}
        if math.prod(loop.args[2] for loop in formula.atoms(Loop)) > _MOST_TERMS:
            return None
        formula = written_out(formula)
        formula = formula.xreplace({x: value for x, value in known.items() if x in formula.free_symbols})
        return formula if next(samples(self.subject)).knows(formula) else None

    @cached_property
    def _samples(self) -> list[Sample]:
        size = size_of(self.subject)
        drawn = islice(samples(self.subject), max(_MOST_DRAWS // size, 3))
        found = list(islice((each for each in drawn if holds(self.condition, each)), _POINTS[0] if size < 500 else 3))
        if not found:
            raise Undecided("no point that meets the conditions was found")
        return found

    def _place(self, sample: Sample) -> tuple[str, dict[str, sp.Expr] | None]:
        point = sample.named(self.formula)
        point = {name: x for name, x in point.items() if self.relation == "=" or "_star" in name}
        return "at " + (", ".join(f"{name} = {x}" for name, x in point.items()) or "a sample point"), point or None

    def _refuted(self, found: _Difference, name: str) -> Judgement:
        place, point = self._place(found.sample)
        own, claimed = (mpmath.nstr(x, 12) if mpmath.isfinite(x) else "not real" for x in (found.own, found.claimed))
        return Judgement("refuted", f"{place}, {name} is {own} and the right side is {claimed}", point)

    def _against(self, each: Told, among: Sequence[Sample]) -> _Difference | int:
        """A point at which the two formulas differ, or else the number of points at which they agree."""
        own, claimed = Mean(each.formula) if each.is_mean else each.formula, self.formula
        if own.has(Mean) != claimed.has(Mean) or getattr(own, "shape", ()) != getattr(claimed, "shape", ()):
            return 0
        depth = min(max(nesting(own), nesting(claimed)), 2)
        among = [sample for sample in among if holds(each.region, sample)][: _POINTS[depth]]
        if own == claimed or not among:
            return len(among)
        counts = []
        for pair in zip(_entries(own), _entries(claimed), strict=True):
            # An average is known only by what is averaged, so any function that is one to one may stand for it.
            columns = (values(entry.replace(Mean, sp.sinh), among) for entry in pair)
            defined = [(x, a, b) for x, a, b in zip(among, *columns, strict=True) if mpmath.isfinite(a)]
            if unlike := [row for row in defined if not agree(row[1], row[2], _DIGITS[depth])]:
                return _Difference(*unlike[0])
            counts.append(len(defined))
        return min(counts)

    @cached_property
    def _as_derived(self) -> _Difference | int:
        """The same, for all the formulas of the derivation that hold at the samples."""
        same = [each for each in self._told if each.formula == self.formula and each.region is sp.true]
        found = [(each, self._against(each, self._samples)) for each in same or self._told]
        agreeing = [(each, count) for each, count in found if isinstance(count, int) and count]
        for _, outcome in found:
            if isinstance(outcome, _Difference) and not any(holds(t.region, outcome.sample) for t, _ in agreeing):
                return outcome
        is_covered = all(any(holds(each.region, sample) for each, _ in agreeing) for sample in self._samples)
        return max(count for _, count in agreeing) if is_covered else 0

    @property
    def is_as_derived(self) -> bool:
        return isinstance(self._as_derived, int) and self._as_derived > 0

    def _by_derivation(self, why: str = "no other route to it was within reach") -> Judgement:
        found = self._as_derived
        if self.is_as_derived:
            agreement = f"it agrees with the derivation's formula at {found} points"
            return Judgement("supported", f"{agreement}; {PAGE_ONLY}, since {why}")
        if not isinstance(found, _Difference):
            raise Undecided(f"the derivation has no such formula, and {why}")
        refuted = self._refuted(found, "the derivation's formula")
        is_unique = self.relation == "=" and self.quantity in ("Delta", "c") and not self.formula.has(Mean)
        forms = [self.formula, *(each.formula for each in self._told if not each.is_mean)]
        if is_unique and mpmath.isfinite(found.claimed) and all(map(found.sample.knows, forms)):
            return refuted
        return Judgement("undecided", f"it looks false, but that is not proved: {refuted.reason}")

    def verdict(self) -> Judgement:
        if self.quantity == QUOTED:
            return self._by_derivation("no more is claimed")
        is_exact = (self.quantity, self.relation, self.part) == ("Delta", "=", "")
        if is_exact and distances.by_definition(self.subject) is None:
            return self._by_derivation()
        if (formula := self._spelt_out(self.formula)) is None:
            alone = "it is about a part of the model" if self.part else "its letters or averages have no numbers here"
            return self._by_derivation(alone)
        method = {"J": self._fisher, "c": self._constant}.get(self.quantity)
        found = (method or (self._equal if self.relation == "=" else self._leading))(formula)
        if found is None:
            return self._by_derivation()
        if found.verdict != "supported" and self.is_as_derived:
            return Judgement("undecided", f"it agrees with the derivation, but {found.reason}")
        return found

    def _equal(self, formula: sp.Expr) -> Judgement | None:
        if (route := distances.by_definition(self.subject)) is None or nesting(formula) > 2:
            return None
        depth = max(route.depth, nesting(formula))
        among = self._samples[: _POINTS[depth]]
        if (columns := attempt(lambda: (route.values(among), values(formula, among)), _SECONDS)) is None:
            return None
        rows = [row for row in zip(among, *columns, strict=True) if mpmath.isfinite(row[1])]
        has_holes = not all(mpmath.isfinite(row[2]) for row in rows)
        rows = [row for row in rows if mpmath.isfinite(row[2])]
        if unlike := [row for row in rows if not agree(row[1], row[2], _DIGITS[depth])]:
            return self._refuted(_Difference(*unlike[0]), route.name + " by quadrature" * bool(route.depth))
        # A few points, to a few digits, may miss what the derivation's formula shows.
        if not rows or has_holes or (depth and isinstance(self._as_derived, _Difference)):
            return None
        how = " by quadrature" * bool(depth)
        return Judgement(
            "supported", f"it agrees with {route.name}{how} to {_DIGITS[depth]} digits at {len(rows)} points"
        )

    def _lines(self, special: bool) -> Iterator[tuple[Sample, Sequence[int]]]:
        """Each in both senses. Terms with a larger γ show only along special ones."""
        size, generator = size_of(self.subject), np.random.default_rng(5)
        for origin in self._samples[:6] * (6 // len(self._samples[:6])):
            line = (10 + generator.permutation(max(size, 90))[:size] % 90) * generator.choice((-1, 1), size)
            yield from ((origin, line), (origin, -line))
        places = (*combinations(range(min(size, 8)), 1), *combinations(range(min(size, 5)), 2)) if special else ()
        for place in places:
            for signs in ((1, 1), (-1, 1)):
                line = np.zeros(size, dtype=int)
                line[list(place)] = signs[: len(place)]
                yield self._samples[0], line.tolist()

    def _along(
        self, route: distances.Route, formula: sp.Expr, origin: Sample, line: Sequence[int], depth: int
    ) -> _Path:
        """Less close to w* where a high power would sink into the rounding. Empty if the line leaves the region."""
        for exponents in _STEPS[depth], _STEPS[2]:
            path = [moved(self.subject, origin, direction(self.subject, line), fmpq(1, 10**k)) for k in exponents]
            if not holds(self.condition, path[-1]):
                return _Path([], [], 0)
            columns = route.values(path), values(formula, path)
            own, claimed = ([mpf(0) if abs(x) < _ROUNDING else x for x in column] for column in columns)
            if claimed[-1] and own[-1]:
                break
        return _Path(own, claimed, exponents[-1])

    def _leading(self, formula: sp.Expr) -> Judgement | None:
        subject, is_derived = self.subject, self.is_as_derived
        forms = (each.formula for each in told(derivation(subject), "Delta", "", "=") if not each.is_mean)
        route = distances.cheapest(subject, [form for form in map(self._spelt_out, forms) if form is not None])
        potential = subject.model.potential
        if route is None or (potential is not None and not any("_star" in w.name for w in potential.free_symbols)):
            return None
        depth = min(max(route.depth, nesting(formula)), 2)
        count, closest = 0, 0
        most = _MOST_LINES if not is_derived else 2 if depth or size_of(subject) >= 500 else 12
        for origin, line in islice(self._lines(special=not is_derived), most):
            found = attempt(partial(self._along, route, formula, origin, line, depth), _SECONDS)
            if found is None or not all(mpmath.isfinite(x) for x in (*found.own, *found.claimed)):
                return None
            if not any((*found.own, *found.claimed)):
                continue
            trend, closest = _trend(found.own, found.claimed, slowly=is_derived), found.exponent
            if trend is None:
                return None
            if trend != "1":
                place, point = self._place(origin)
                along = f" in the direction {list(map(int, line))}" * (len(line) <= 8)
                reason = f"{place}, {route.name} over the right side tends to {trend} along a line{along}"
                return Judgement("refuted", reason, point)
            count += 1
        if not count:
            return None
        start = "it agrees with the derivation's formula, and " * is_derived
        lines = f"{count} lines{' in general position' * is_derived}, down to a distance of 1e-{closest}"
        return Judgement("supported", f"{start}its ratio to {route.name} tends to 1 along {lines}")

    def _fisher(self, formula: sp.Basic) -> Judgement | None:
        """J gives the leading terms h·J h/8, if it is in all the coordinates and Δ is smooth in them."""
        prior, matrix = self.subject.model.prior, sp.Matrix(formula if formula.is_Matrix else [formula])
        size, gammas = size_of(self.subject), derivation(self.subject).gamma
        is_free = all(isinstance(entry.law, Law | Independent) for entry in prior)
        if not is_free or matrix.shape != (size, size) or not gammas or set(gammas) != {2}:
            return None
        if any(each.formula.is_Matrix and each.formula.shape != matrix.shape for each in self._told):
            return None
        if not self.is_as_derived and (matrix != matrix.T or any("_star" not in w.name for w in matrix.free_symbols)):
            return None
        names = [component(entry.symbol, index) for entry in prior for index in np.ndindex(entry.shape)]
        h = sp.Matrix([w - starred(w) for w in names])
        found = self._leading((h.T * matrix * h)[0] / 8)
        if found is None:
            return None
        reason = found.reason.replace("its ratio", "the ratio of h·J h/8").replace("the right side", "h·J h/8")
        return Judgement(found.verdict, reason, found.counterexample)

    def _constant(self, formula: sp.Expr) -> Judgement | None:
        result, sample = derivation(self.subject), self._samples[0]
        if isinstance(self._as_derived, _Difference):
            return self._by_derivation()
        is_uniform = all(each.region is sp.true for each in self._told) and result.gamma is not None
        if result.loglog is None or result.status != "proved":
            return None
        # Where regions differ, d and k are means, and say nothing of this w*.
        if not is_uniform and result.loglog != 0 and any(each.region is not sp.true for each in self._told):
            return None
        d = result.d if is_uniform or result.loglog != 0 else None
        limit = remainders.measured(Subject(self.subject.model, sample.truth()), "F", d, result.loglog, self.seconds)
        if limit is None or not mpmath.isfinite(claimed := values(formula, [sample])[0]):
            return self._by_derivation(remainders.unmeasured(self.seconds))
        place = self._place(sample)[0]
        if limit.contradicts(Approximation(claimed, mpf(10) ** -_DIGITS[min(nesting(formula), 2)])):
            return Judgement("undecided", f"{place} it is {mpmath.nstr(claimed, 12)}, and {limit}")
        if not self.is_as_derived:
            return Judgement("undecided", f"it fits at one point, which does not settle it: {place} {limit}")
        agreement = f"it agrees with the derivation's formula at {self._as_derived} points"
        return Judgement("supported", f"{agreement}, and {place} {limit}")


def _entries(formula: sp.Basic) -> list[sp.Expr]:
    return list(formula) if formula.is_Matrix else [formula]


def _trend(own: list[mpf], claimed: list[mpf], slowly: bool) -> str | None:
    """The limit of the ratios, if they show one. With `slowly`, it is enough that they go towards 1 as 1/ln h does."""
    if not all(own) or not all(claimed):
        return "0" if not any(own) else "infinity" if not any(claimed) else None
    first, second, third = (a / b for a, b in zip(own, claimed, strict=True))
    if abs(third - 1) < 1e-9 or (abs(third - 1) < min(1e-4, abs(second - 1) / 30)):
        return "1"
    if slowly and abs(third - 1) <= 2 * abs(third - second) < 2 * abs(second - first):
        return "1"
    if abs(third - second) < abs(third - 1) / 1000 and abs(third - second) <= abs(second - first) + 1e-12:
        return "0" if abs(third) < abs(second) / 100 else str(mpmath.nstr(third, 6))
    return "infinity" if abs(third) > 100 * abs(second) > 10**4 * abs(first) else None
