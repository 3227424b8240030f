"""The quantities that need the posterior: exactly where the model's structure allows, and else by simulation.

information    I_m of (3)
gain           I_m − I_{m−1}
gibbs          ε_m of (12)
tempered       J_m(λ) of (8)
gibbs_bound    ΔI_{m+1}/(2 ln 2) for a deterministic rule with two labels, and else 1 − exp(−ΔI_{m+1})
miss           ΔI_{m+1}/(2(ln 2 − h₂(η))), under label noise at the rate η
gibbs_replica  the replica-symmetric ε of the perceptron at α = m/N
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import mpmath
import sympy as sp
from mpmath import mpf

from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.integrals.found import Found, NotApplicable
from derive.integrals.information.noise import flip_rate
from derive.integrals.information.replica import replica_error
from derive.integrals.information.route import ZERO, Route
from derive.integrals.information.simulation.choice import simulated
from derive.integrals.information.simulation.nodes import MOST_EXAMPLES
from derive.integrals.information.simulation.tally import Asked, Sampling
from derive.integrals.information.structure import perceptron_size, route_of
from numeric.approximation import Approximation
from numeric.effort import Budget, OutOfReach, OverBudget
from numeric.formulas import Aim, between, monotone
from numeric.precision import Policy

_RUNGS = (6, 12, 25, 50, 100, 200, 400)
_FIRST_WORK, _QUICK_WORK, _WORK_FOR_DIGITS = 15.0, 2.0, 150.0
_TOO_LONG = "the exact method takes too long"
_REPLICA_CONSTANT = 0.6246581921385645
"""The limit of αε in the replica equation."""


def _ladder(ask: Callable[[Aim], Approximation], policy: Policy, first: float, work: float) -> Iterator[Approximation]:
    """Values to ever more digits, each checked against the one before. Work is in nominal seconds."""
    budget, before = Budget(1e6 * first), None
    rungs = [*(rung for rung in _RUNGS if 1.7 * rung < policy.digits), policy.digits]
    while rungs:
        spent = budget.spent
        try:
            number = ask(Aim(rungs.pop(0), policy.arithmetic, policy.certify, budget))
        except OutOfReach:
            if before is None:
                raise
            return
        if before is not None and abs(mpmath.fsub(number.value, before.value, exact=True)) > 1.01 * (
            number.error + before.error
        ):
            yield between(before, number)
            return
        yield number
        # The next rung has twice the digits, and at least twice the nodes.
        if budget.spent + 3 * (budget.spent - spent) > 1e6 * work:
            return
        budget.allowed, before = 1e6 * work, number
        rungs = rungs[-1:] if number.kind == "enclosure" else rungs


class Information:
    def __init__(self, subject: Subject, tempering: sp.Expr) -> None:
        self.subject, self.tempering = subject, tempering

    def improving(self, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        """Ever better values. Raises `Undecided` or `OutOfReach` if there is none."""
        policy = replace(policy, arithmetic="arb") if policy.certify else policy
        for found in self._found(quantity, m, policy, quick=False):
            if policy.certify and found.number.kind != "enclosure":
                found = _noted(found, f"not certified: {_why_not_rigorous(found.number)}")
            yield found

    def exact(self, quantity: str, m: sp.Expr, policy: Policy) -> Found | None:
        """The value if a few seconds of an exact method give one, perhaps to fewer digits. Nothing is simulated."""
        try:
            *_, found = self._found(quantity, m, replace(policy, sample=False), quick=True)
        except (Undecided, OutOfReach):
            return None
        return found

    def _found(self, quantity: str, m: sp.Expr, policy: Policy, quick: bool) -> Iterator[Found]:
        model = self.subject.model
        if model.potential is not None:
            raise NotApplicable("it needs the law of the outputs, and this model gives only a potential")
        if self.subject.truth:
            raise NotApplicable("it is an average over the prior, and so has no value at one w*")
        if quantity == "gibbs_replica":
            yield from self._replica(m, policy)
        elif not m.is_Integer:
            raise NotApplicable("it needs a whole number of examples")
        elif quantity in ("gibbs_bound", "miss"):
            bound, note = self._gibbs_bound(policy) if quantity == "gibbs_bound" else self._miss(policy)
            finer = replace(policy, digits=policy.digits + 1 + int(mpmath.log10(max(1, bound(mpf(1))))))
            for found in self._basic("gain", int(m) + 1, finer, quick):
                yield _noted(replace(found, number=_scaled(bound, found.number, policy)), note)
        elif quantity == "tempered" and self.tempering == 0:
            yield Found(ZERO, "at λ = 0, with 0⁰ taken as 1")
        else:
            for found in self._basic(quantity, int(m), policy, quick):
                yield _noted(found, self._context(quantity, m))

    def _basic(self, quantity: str, m: int, policy: Policy, quick: bool) -> Iterator[Found]:
        power = self.tempering if quantity == "tempered" else sp.S.One

        def ask(route: Route, aim: Aim) -> Approximation:
            if quantity in ("gain", "gibbs"):
                return route.gain(m, aim) if quantity == "gain" else route.gibbs(m, aim)
            return route.tempered(m, power, aim)

        def exactly(first: float, work: float) -> Iterator[Found]:
            first *= 3 if policy.arithmetic == "mpmath" else 1
            return map(Found, _ladder(partial(ask, route_of(self.subject.model)), policy, first, work))

        asked = Asked("tempered" if quantity == "information" else quantity, m, power)
        sampling, preface = Sampling(policy.seed, policy.effort), ""
        if not policy.sample:
            try:
                yield from exactly(_QUICK_WORK, _QUICK_WORK if quick else _WORK_FOR_DIGITS)
                return
            except OutOfReach as why:
                if quick:
                    raise
                preface = _TOO_LONG if isinstance(why, OverBudget) else "no exact method applies"
        if preface == _TOO_LONG:
            # A few trials give something to show while the exact method has a longer try.
            # Past the reach of a simulation they would wait for the lower bound, which can take longer still.
            first = _WORK_FOR_DIGITS if m <= MOST_EXAMPLES else 3 * _FIRST_WORK
            if m <= MOST_EXAMPLES:
                with suppress(Undecided, OutOfReach):
                    yield next(simulated(self.subject.model, asked, replace(sampling, effort=sampling.effort / 16)))
                    first = _FIRST_WORK
            with suppress(OutOfReach):
                yield from exactly(first, _WORK_FOR_DIGITS)
                return
        try:
            yield from simulated(self.subject.model, asked, sampling)
        except OutOfReach as why:
            raise OutOfReach(", and ".join(filter(None, (preface, str(why))))) from None

    def _context(self, quantity: str, m: sp.Expr) -> str:
        if quantity == "tempered":
            return f"at λ = {self.tempering}"
        if quantity != "gibbs" or (n := perceptron_size(self.subject.model)) is None:
            return ""
        bound, replica = (mpmath.nstr(c * (n - 1) / mpf(int(m)), 4) for c in (1 / mpmath.ln(4), _REPLICA_CONSTANT))
        return (
            f"for large m, with d = N − 1 = {n - 1}, the paper's bound is 0.721 d/m = {bound} "
            f"and the replica value is 0.6247 d/m = {replica}"
        )

    def _gibbs_bound(self, policy: Policy) -> tuple[Callable[[mpf], mpf], str]:
        if flip_rate(self.subject.model) == 0:
            return lambda gain: gain / mpmath.ln(4), "ΔI_{m+1}/(2 ln 2), since the rule is deterministic and binary"
        return lambda gain: -mpmath.expm1(-gain), "1 − exp(−ΔI_{m+1})"

    def _miss(self, policy: Policy) -> tuple[Callable[[mpf], mpf], str]:
        eta = flip_rate(self.subject.model)
        if eta is None or 2 * eta == 1:
            raise NotApplicable("it needs a two-valued rule whose label is flipped at a known rate below 1/2")
        entropy = sp.Add(*(-p * sp.log(p) for p in (eta, 1 - eta) if p != 0))
        factor = Aim(policy.digits + 40, policy.arithmetic).value(1 / (2 * (sp.log(2) - entropy)), lost=4).value
        note = f"ΔI_{{m+1}} times 1/(2(ln 2 − h₂(η))) = {mpmath.nstr(factor, 10)}, at η = {eta}"
        return lambda gain: gain * factor, note

    def _replica(self, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        if (n := perceptron_size(self.subject.model)) is None:
            raise NotApplicable("the replica value is known here for the spherical perceptron without noise")
        for number in _ladder(partial(replica_error, m / n), policy, 1e6, 1e6):
            yield Found(number, "the limit N → ∞ at α = m/N, assuming replica symmetry")


def _scaled(bound: Callable[[mpf], mpf], gain: Approximation, policy: Policy) -> Approximation:
    """The bound's constant has forty digits to spare, and the error allows for the rest."""
    with mpmath.workprec(53):
        error = gain.error + abs(gain.value) * mpf(10) ** -(policy.digits + 35)
        return monotone(bound, replace(gain, error=error * (1 + mpf(2) ** -40)))


def _noted(found: Found, note: str) -> Found:
    return replace(found, note="; ".join(filter(None, (found.note, note))))


def _why_not_rigorous(number: Approximation) -> str:
    if number.kind == "sampled":
        return "it is simulated"
    return "it needs quadrature, or a sum that is too long to add term by term"
