"""d at one w*, or of a potential, by resolving the ideal in each cell of the prior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

import sympy as sp
from flint import fmpq, fmpq_mat

from derive.algebra.domain import Domain, Point, Range
from derive.algebra.patience import attempt, in_time
from derive.asymptotics.constants import concluded
from derive.asymptotics.singular.charts import Chart
from derive.asymptotics.singular.constants import constant_of, leading_of
from derive.asymptotics.singular.ideals import Ideal, ideal_of
from derive.asymptotics.singular.narration import Narrator, comparison, number
from derive.asymptotics.singular.polyhedra import EMPTY, NO_ZERO, UNKNOWN, Order
from derive.asymptotics.singular.priors import Cell, cells, has_light_tails, unbounded
from derive.asymptotics.singular.reals import Condition, solution
from derive.asymptotics.singular.search import Threshold, thresholds
from derive.asymptotics.singular.sizes import written
from derive.asymptotics.singular.translation import Translation, is_transcendental
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.steps import step
from derive.results import Dimension, Step

_NEAR = sp.Rational(1, 10**9)
_SECONDS_FOR_IDEAL, _SECONDS_FOR_DELTA, _SECONDS_FOR_CONSTANT = 10.0, 0.7, 4.0
_WATANABE = (
    "Watanabe's theorem: d is the real log canonical threshold λ, and the coefficient of ln ln m is 1 minus its "
    "multiplicity"
)


@dataclass(frozen=True)
class _Problem:
    ideal: Ideal
    cells: list[Cell]
    translation: Translation


@dataclass(frozen=True)
class _Bracket:
    """`found` is what gives the upper bound, in the `cell`."""

    lower: Order
    found: Threshold
    cell: Cell | None
    gap: str = ""


class Singular:
    def __init__(self, subject: Subject, local: bool) -> None:
        self.subject, self.local = subject, local

    @property
    def applies(self) -> bool:
        """Whether there is one function of w to resolve, and no average over w*."""
        subject = self.subject
        if subject.model.potential is None and subject.truth is None:
            return False
        return bool(attempt(lambda: not subject.symmetry and (subject.point or not subject.scalars.uses_truth), 5.0))

    @property
    def centre(self) -> Point | None:
        return self.subject.point if self.local else None

    @cached_property
    def problem(self) -> _Problem:
        model, centre = self.subject.scalars, self.centre
        domain = Domain(tuple(Range(w, x - _NEAR, x + _NEAR) for w, x in centre.items())) if centre else model.domain
        ideal, parts = ideal_of(model, self.subject.point, domain), cells(model, domain)
        formulas = [f for term in (*ideal.terms, *(cell.weight for cell in parts)) for f, _ in term]
        formulas += [f for cell in parts for f in (*cell.walls, *dict(cell.atoms).values())]
        if centre or not ideal.everywhere:
            formulas += (self.subject.point or {}).values()
        return _Problem(ideal, parts, Translation(model.symbols, formulas))

    def ranks(self) -> tuple[int, int, int]:
        """Of the generators' Jacobian at w* and at a random point, and the number of parameters that they hold.

        These only say which method to try first.
        """
        translation, truth = self.problem.translation, self.subject.point or {}
        roots = [
            translation.of(sp.Mul(*(f ** sp.ceiling(k / 2) for f, k in term))) for term in self.problem.ideal.terms
        ]
        used, random = sorted({x for f in roots for x in f.variables}), Random(0)
        values = [*(truth[w] for w in translation.symbols), translation.theta or sp.S.Zero]
        star = {
            i: translation.of(sp.Rational(x if x.is_Rational else x.evalf(20))).at({}) for i, x in enumerate(values)
        }
        points = star, {i: fmpq(random.randrange(1, 10**6)) for i in star}
        at_star, generic = (
            fmpq_mat(len(roots), len(used), [f.derivative(x).at(point) for f in roots for x in used]).rank()
            for point in points
        )
        return at_star, generic, len(used)

    def results(self, seconds: float) -> Iterator[Dimension]:
        """Ever fuller results. Raises `Undecided` if there is not even a bound."""
        problem, result = in_time(lambda: self.problem, _SECONDS_FOR_IDEAL), None
        for bracket in self._brackets(seconds):
            if bracket.lower >= NO_ZERO:
                place = "at w*" if self.centre else "in the support of the prior"
                raise Undecided(f"the potential has no zero {place}, so F grows like m")
            if bracket.found.upper < NO_ZERO:
                yield (result := self._told(bracket))
        if result is None:
            raise Undecided("no real zero of Δ inside the prior was found in time")
        if result.delta is None:
            yield (result := replace(result, delta=attempt(lambda: self.subject.delta.closed, _SECONDS_FOR_DELTA)))
        if result.status == "proved" and not self.centre and len(problem.cells) == 1:
            constant = attempt(lambda: constant_of(self.subject, problem.ideal.terms, result), _SECONDS_FOR_CONSTANT)
            if constant is not None:
                yield concluded(replace(result, steps=result.steps[:-1]), constant[0], f"{_WATANABE}. {constant[1]}")

    def _brackets(self, seconds: float) -> Iterator[_Bracket]:
        """Where K is not known to follow Δ, or a wall is transcendental, the two bounds come from two searches."""
        model, problem = self.subject.scalars, self.problem
        gap, centre = "", self.centre
        if not centre and (far := unbounded(model)) and not self._tails:
            gap = f"the prior of {far[0].name} is unbounded, and what its tail adds could not be bounded"
        inner = centre if problem.ideal.everywhere else self.subject.point
        if inner == centre and not any(is_transcendental(f) for cell in problem.cells for f in cell.walls):
            for bracket in self._searched(centre, 1, seconds):
                yield replace(bracket, lower=UNKNOWN, gap=gap) if gap else bracket
            return
        *_, within = self._searched(inner, -1, seconds / 2)
        why = "a wall at a transcendental place may matter" if inner == centre else "far from w*, Δ may exceed K"
        yield replace(within, lower=UNKNOWN, gap=gap or why)
        for bracket in () if gap else self._searched(centre, 1, seconds / 2):
            yield replace(within, lower=bracket.lower, gap=why if bracket.lower == bracket.found.upper else "")

    @cached_property
    def _tails(self) -> str:
        """Why the tails of the prior change only the constant, if that is known."""
        model, translation = self.subject.scalars, self.problem.translation
        if not self.problem.ideal.sizes.fades and has_light_tails(model):
            return "the constants grow at most like a power of |w|, and the prior falls faster than every power"
        if (
            model.potential is None
            or (low := attempt(lambda: translation.of(_NEAR - self.subject.delta.formula), 1)) is None
        ):
            return ""
        regions = [chart.closure() for _, chart in self._charts(None, 1)]
        far = [[Condition(">", (f,)) for f in (low, translation.of(w**2 - 1 / _NEAR))] for w in unbounded(model)]
        is_clear = all(solution(region + beyond) is False for region in regions for beyond in far)
        return "Δ is bounded below by a positive number outside a compact set" * is_clear

    def _charts(self, centre: Point | None, margin: int) -> Iterator[tuple[Cell, Chart]]:
        for cell in self.problem.cells:
            if not centre or all(x.xreplace(centre) == centre[w] for w, x in cell.atoms):
                yield cell, self.problem.translation.chart(self.problem.ideal.terms, cell, centre, margin)

    def _searched(self, centre: Point | None, margin: int, seconds: float) -> Iterator[_Bracket]:
        charts = list(self._charts(centre, margin))
        lowers, best = [UNKNOWN] * len(charts), _Bracket(EMPTY, Threshold(EMPTY, None), None)
        if not charts:
            yield best
        for k, (cell, chart) in enumerate(charts):
            for found in thresholds(chart, seconds / len(charts)):
                lowers[k] = found.lower
                if found.upper <= best.found.upper:
                    best = replace(best, found=found, cell=cell)
                yield replace(best, lower=min(lowers))

    def _told(self, bracket: _Bracket) -> Dimension:
        model, ideal, found = self.subject.scalars, self.problem.ideal, bracket.found
        assert found.attained and bracket.cell
        narrator, d = Narrator(model.symbols), number(found.upper.threshold)
        steps = [step("{} = {}", w, x, because="a constraint of the prior, solved") for w, x in model.solved.items()]
        delta = None if model.potential is None else self.subject.delta.formula
        if delta is not None:
            steps.append(step("Δ = {}", delta, because="the potential, as it was given"))
        if delta is not None and delta == written(ideal.terms):
            steps.append(step("K = Δ", because="it is a sum of products of powers of polynomials already"))
        else:
            steps.append(comparison(ideal.terms, ideal.reasons))
        steps += [*self._prior_steps(bracket), *narrator.proof(found)]
        result = Dimension("bound", d, delta=delta, leading=None if delta is None else leading_of(delta))
        if bracket.lower < found.upper:
            lower = number(bracket.lower.threshold)
            reason = bracket.gap or "some charts of the resolution are unresolved"
            steps.append(step("{} ≤ d ≤ {}", lower, d, because=reason))
            known = "d is exact, but its multiplicity may be larger" if lower == d else f"d is at least {lower}"
            return replace(result, d_at_least=lower, steps=tuple(steps), reason=f"{reason}; {known}")
        if not self.centre:
            place = narrator.place(found.attained.witness, dict(bracket.cell.atoms))
            sign = "≈" if any(x.is_Float for x in place.values()) else "="
            template = "‹Most singular at ›" + ",  ".join([f"{{}} {sign} {{}}"] * len(place))
            because = "a zero of Δ in the support of the prior at which this λ and multiplicity are attained"
            steps.append(step(template, *(side for pair in place.items() for side in pair), because=because))
        result = replace(result, status="proved", loglog=sp.S(found.upper.loglog), steps=tuple(steps))
        return concluded(result, None, _WATANABE + ", in a small neighbourhood of w*" * bool(self.centre))

    def _prior_steps(self, bracket: _Bracket) -> Iterator[Step]:
        assert bracket.cell
        if (count := len(self.problem.cells)) > 1:
            because = f"the prior has {count} parts, and this one gives the largest integral found"
            conditions = [*(sp.Eq(w, x) for w, x in bracket.cell.atoms), *(f > 0 for f in bracket.cell.walls)]
            yield step("‹For ›{}", sp.And(*conditions), because=because)
        if (weight := written([bracket.cell.weight])) != 1:
            yield step("‹prior density› ≍ {}", weight, because="factors that are never 0 are left out")
        if (theta := self.problem.translation.theta) is not None:
            name = Narrator(self.subject.scalars.symbols).symbols[-1]
            yield step("{} = {}", name, theta, because="one number that generates all the irrational ones")
        if not self.centre and not bracket.gap and unbounded(self.subject.scalars):
            yield step("‹The tails of the prior change only the constant›", because=self._tails)
