"""The verdict on one claim: a look for a counterexample, a proof, a thorough search, and a longer try at a proof."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from derive.algebra.patience import attempt
from derive.checker import meaning
from derive.checker.balls import ball, decimal, holds
from derive.checker.closing import Closed, closed_claim, is_infinite
from derive.checker.conditions import Exists, NonZero, compared, conjuncts
from derive.checker.domains import inhabited, same_domain
from derive.checker.extremes import failing_end
from derive.checker.facts import Facts, in_order
from derive.checker.induction import by_induction
from derive.checker.operators import outermost
from derive.checker.proofs import by_first_integers, by_trials, relation_shown
from derive.checker.reals import implied, impossible
from derive.checker.repairs import repair
from derive.checker.search import Search
from derive.checker.subdivision import changes_sign
from derive.checker.terms import LOOKS_FALSE, Claim, Limit, Operator, Remainder, written
from derive.checker.trials import Trial, is_finite
from derive.errors import InputError
from derive.results import Judgement

_QUICK, _LONG = 1.5, 6.0
"""Seconds of processor time for a proof, before and after the thorough search."""


def judge(claim: str, assumptions: Sequence[str] = ()) -> Judgement:
    """One relation in the plain language, in this process and with no time limit."""
    made, facts = meaning.claim(claim, assumptions)
    require_points(meaning.context_of(assumptions).interpreter()[1])
    return list(verdicts(made, facts))[-1]


def require_points(facts: Facts) -> None:
    if inhabited(facts) is False:
        raise InputError("the assumptions contradict each other: no point meets them all")


def verdicts(claim: Claim, facts: Facts) -> Iterator[Judgement]:
    """Ever better verdicts, so that there is one to give when time runs out."""
    require_points(facts)
    if inhabited(facts) is None:
        yield Judgement("undecided", "no point that meets the assumptions was found, so they may contradict each other")
    elif claim.approach is None:
        for found in _Case(claim, facts).verdicts():
            yield found
        if found.verdict == "undecided" and any(side.value.has(Limit) for side in (claim.left, claim.right)):
            from derive.checker.limits import judge_limit

            yield judge_limit(claim, facts) or found
    else:
        from derive.checker.limits import judge_expansion

        exact = None if is_expansion(claim) else attempt(lambda: _exactly(claim, facts), 4 * _QUICK)
        yield exact or judge_expansion(claim, facts)


def is_expansion(claim: Claim) -> bool:
    """Whether it means nothing without a variable that tends somewhere."""
    hidden = {operator: sp.Dummy() for side in (claim.left, claim.right) for operator in outermost(side.value)}
    return claim.relation == "~" or any(s.value.xreplace(hidden).has(Remainder) for s in (claim.left, claim.right))


def _exactly(claim: Claim, facts: Facts) -> Judgement | None:
    case = _Case(replace(claim, approach=None), facts)
    return None if case.search.glance() else case.proof(_QUICK)


class _Case:
    def __init__(self, claim: Claim, facts: Facts) -> None:
        self.claim, self.facts = claim, facts
        self.closed: Closed = closed_claim(claim, facts)
        self.inside = facts.also(self.closed.where)
        self.search = Search(claim, facts, self.closed)
        self.partial = ""

    def verdicts(self) -> Iterator[Judgement]:
        search = self.search
        if not search.glance():
            if found := self.proof(_QUICK):
                yield found
                return
            if not search.aimed():
                self._require_values()
                yield self._short_of_proof(searched=False)
        if witness := search.witness or search.thorough():
            yield (refuted := self._refuted(witness))
            yield replace(refuted, suggestion=repair(search, witness))
        elif found := self._never_equal() or self._crossing():
            yield found
        elif reason := attempt(lambda: failing_end(self.closed.claim, search.region, self.closed.where), _LONG):
            yield Judgement("refuted", "; ".join([*self.closed.reasons, reason]))
        else:
            yield (best := self._short_of_proof(searched=True))
            yield self.proof(_LONG) or best

    def proof(self, seconds: float) -> Judgement | None:
        closed, search = self.closed, self.search
        if search.doubt or not search.agreeing:
            return None
        reason = by_trials(search) if not closed.claim.symbols else None
        converge = bool(reason)
        for method in () if self.partial else self._methods():
            reason = reason or attempt(partial(method, closed.claim, self.inside, seconds), 2 * seconds)
        if (not reason or search.trials.costly) and not converge and seconds == _QUICK:
            from derive.checker.calculus import related

            # A closed form may hide what the two sides have in common, so the claim is tried as it was written too.
            for claim in dict.fromkeys((closed.claim, self.claim)):
                if found := attempt(partial(related, claim, self.inside), _LONG / 2):
                    if claim is not closed.claim and same_domain(self.claim, closed, self.facts, True):
                        return Judgement("proved", found)
                    reason, converge = found, True
                    break
        if not reason and (every := attempt(lambda: by_trials(search), seconds)):
            return Judgement("proved", "; ".join([*closed.reasons, every]))
        if not reason and not self.partial and not search.trials.costly:
            reason = attempt(lambda: by_first_integers(closed.claim, self.inside, seconds / 2), seconds)
        if not (reason := reason or self.partial):
            return None
        if not attempt(lambda: same_domain(self.claim, closed, self.facts, converge), 2 * _LONG):
            self.partial = reason
            return None
        return Judgement("proved", "; ".join([*closed.reasons, reason]))

    def _methods(self) -> tuple[Callable[[Claim, Facts, float], str | None], ...]:
        """Calculus does little with factorials, so induction goes first where there are any."""
        claim = self.closed.claim
        factorials = any(side.value.has(sp.factorial, sp.binomial) for side in (claim.left, claim.right))
        return (by_induction, relation_shown) if factorials else (relation_shown, by_induction)

    def _require_values(self) -> None:
        claim, outcomes = self.closed.claim, {trial.outcome for trial in self.search.tried.values()}
        if outcomes <= {"neither", "lopsided"}:
            infinite = any(is_infinite(side.value) for side in (claim.left, claim.right))
            nowhere = infinite or inhabited(self.inside.also(claim.left.needs, claim.right.needs)) is False
            if nowhere or not self.search.region.free or impossible(self.inside):
                reasons = "".join(f": {reason}" for reason in self.closed.reasons[:1])
                raise InputError(f"there is no point at which both sides are defined and real{reasons}")

    def _never_equal(self) -> Judgement | None:
        """Sides that differ by less than any ball can show, as erf(1000) and 1 do."""
        claim = self.closed.claim
        level = [t for t in self.search.agreeing if t.outcome == "level" and holds(self.closed.where, t.point)]
        for trial in level[:1] if not self.search.trials.costly else ():
            holding = compared(claim.left.value, claim.relation, claim.right.value)
            there = self.inside.also(claim.left.needs, claim.right.needs)
            if claim.relation != "!=" and implied(holding.negated(), there):
                reason = "the opposite follows from the ranges of its functions, though the sides are very close"
                return Judgement("refuted", self._place(trial) + reason, self._named(trial))
        return None

    def _crossing(self) -> Judgement | None:
        """Sides that must not meet, and do so at a point that has no formula."""
        claim, doubt = self.closed.claim, self.search.doubt
        if doubt is None or claim.relation != "!=" or self.search.trials.costly or self.search.region.fixed:
            return None
        gap, there = claim.left.value - claim.right.value, self.inside.also(claim.left.needs, claim.right.needs)
        if not any(changes_sign(gap, x, doubt.point, there) for x in self.search.region.free):
            return None
        place = self._place(doubt).removeprefix("at ")
        return Judgement("refuted", f"within 1e-30 of {place}the sides are continuous and cross, so they meet")

    def _named(self, trial: Trial) -> dict[str, sp.Expr]:
        return {symbol.name: trial.point[symbol] for symbol in in_order(trial.point)}

    def _place(self, trial: Trial) -> str:
        values = (f"{name} = {_brief(value)}" for name, value in self._named(trial).items())
        return f"at {', '.join(values)}, " if trial.point else ""

    def _refuted(self, witness: Trial) -> Judgement:
        reasons = self.closed.reasons if holds(self.closed.where, witness.point) else ()
        if witness.outcome == "fails":
            told = _both_values(witness)
        else:
            names = ("left", "right") if witness.left is None else ("right", "left")
            value = decimal(witness.right if witness.left is None else witness.left)
            told = f"the {names[1]} side is {value}, but the {names[0]} side {self._lack(witness, names[0])}"
        reasons = tuple(reason for reason in reasons if reason not in told)
        return Judgement("refuted", "; ".join([*reasons, self._place(witness) + told]), self._named(witness))

    def _lack(self, witness: Trial, name: str) -> str:
        if witness.divergence:
            return f"has no value: {witness.divergence}"
        sides = [getattr(claim, name) for claim in (self.claim, self.closed.claim)]
        needs = [c for side in sides for c in conjuncts(side.needs) if c.free_symbols and not c.has(Exists, Operator)]
        lost = sorted((c for c in needs if holds(c, witness.point) is False), key=lambda c: isinstance(c, NonZero))
        return f"is not defined and real: it needs {written(lost[0])}" if lost else "is not defined and real"

    def _short_of_proof(self, searched: bool) -> Judgement:
        search = self.search
        lacking = "no proof was found"
        if self.partial:
            lacking = "it is proved where both sides are defined, but not that they are defined at the same points"
        elif self.closed.obstacles:
            lacking = f"{lacking} ({self.closed.obstacles[0]})"
        if doubt := search.doubt:
            told = _both_values(doubt) if doubt.gap is not None else "one side seems to have no value"
            return Judgement("undecided", f"{LOOKS_FALSE}: {self._place(doubt)}{told}")
        if searched and (support := search.support()):
            return Judgement("supported", f"{lacking}, but {support}")
        return Judgement("undecided", f"{lacking}, and numbers at {len(search.agreeing)} points do not settle it")


def _brief(value: sp.Expr) -> str:
    if len(text := written(value)) < 50:
        return text
    digits, e, exponent = decimal(ball(value, bits=256), 30).partition("e")
    return digits + "..." * (len(digits) > 20) + e + exponent


def _both_values(trial: Trial) -> str:
    left, right = decimal(trial.left), decimal(trial.right)
    if trial.gap == 0:
        return f"both sides are {'0' if left.startswith('0 ±') else left}"
    close = left == right and is_finite(trial.left)
    difference = f", and left - right = {decimal(trial.gap, 4)}" if close else ""
    return f"the left side is {left} and the right side is {right}{difference}"
