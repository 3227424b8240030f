"""Proofs about every integer from some point on, by comparing each with the next."""

from collections.abc import Iterator

import sympy as sp

from derive.algebra.patience import attempt
from derive.checker.anchors import bounds
from derive.checker.balls import sign_at
from derive.checker.conditions import Condition, NonNegative, Positive, Zero, all_of, needs_of
from derive.checker.facts import Facts, in_order
from derive.checker.identities import possible_signs
from derive.checker.normal import Normal
from derive.checker.operators import value_of
from derive.checker.points import samples
from derive.checker.signs import shown
from derive.checker.terms import Claim, Limit, Operator, written

_MOST_SINGLY = 12


def by_induction(claim: Claim, facts: Facts, seconds: float) -> str | None:
    small, large = (claim.left.value, claim.right.value)[:: 1 if claim.relation[0] == "<" else -1]
    if claim.relation[0] not in "<>" or (large - small).has(Operator, sp.oo, -sp.oo):
        return None
    kind = NonNegative if "=" in claim.relation else Positive
    for n in (symbol for symbol in in_order((large - small).free_symbols) if symbol.is_integer):
        others = Facts(c for c in facts.with_flags().conditions if not c.has(n))
        for first in [end for end, _ in bounds(n, facts)[0] if end.is_integer][-1:]:
            ray = others.also(NonNegative(n - first))
            if not shown(all_of(needs_of(small), needs_of(large)), ray, seconds / 4):
                continue
            for name, gap in _gaps(small, large, ray, seconds / 4):
                if reason := attempt(_Ladder(gap, kind, n, first, others, seconds / 2).argument, seconds):
                    return f"by induction on {written(n)}, the {name} of the sides {reason}"
    return None


def _gaps(small: sp.Expr, large: sp.Expr, ray: Facts, seconds: float) -> Iterator[tuple[str, sp.Expr]]:
    multiplied = (large - small).has(sp.gamma, sp.factorial, sp.binomial) and not (large - small).has(sp.log)
    if not multiplied:
        yield "difference", large - small
    if shown(all_of(Positive(small), Positive(large)), ray, seconds):
        yield "ratio", sp.log(large, evaluate=False) - sp.log(small, evaluate=False)
    if multiplied:
        yield "difference", large - small


class _Ladder:
    """The gap at `first`, `first` + 1, and so on."""

    def __init__(
        self, gap: sp.Expr, kind: type[Condition], n: sp.Symbol, first: sp.Expr, others: Facts, seconds: float
    ) -> None:
        self.gap, self.kind, self.n, self.first, self.others, self.seconds = gap, kind, n, first, others, seconds

    def argument(self) -> str | None:
        n, rise = self.n, self._rise()
        points = samples(self.others, (rise.free_symbols | self.first.free_symbols) - {n}, 4)
        rungs = [self.first + k for k in (*range(_MOST_SINGLY + 1), 50, 1000)]
        seen = [{sign_at(rise.xreplace({n: rung}), point, 128) for point in points} - {0, None} for rung in rungs]
        way = -1 if seen[-1] == {-1} else 1
        count = max((k + 1 for k, signs in enumerate(seen) if -way in signs), default=0)
        if count > _MOST_SINGLY or not all(self._holds_at(rung) for rung in rungs[: count + (way > 0)]):
            return None
        start, beyond = written(rungs[count]), self.others.also(NonNegative(n - rungs[count]))
        singly = ", and the values before that are checked singly" * bool(count)
        if way > 0:
            reason = shown(NonNegative(rise), beyond, self.seconds)
            return reason and f"is right at {start} and never falls after it{singly} (for one step, {reason})"
        far = sp.Dummy(n.name, positive=True, integer=True)
        end = value_of(Limit(self.gap.xreplace({n: far}), far, sp.oo, -1), self.others).value
        if end.has(sp.oo, -sp.oo) or not shown(NonNegative(end), self.others, self.seconds):
            return None
        reason = shown(self.kind(-rise), beyond, self.seconds)
        return reason and f"falls from {start} on, to a limit that is right{singly} (for one step, {reason})"

    def _rise(self) -> sp.Expr:
        """With the factorials of n + 1 written by those of n."""
        ray = self.others.also(NonNegative(self.n - self.first))
        normal = Normal(lambda factor: possible_signs(factor, ray))
        rise = self.gap.xreplace({self.n: self.n + 1}) - self.gap
        tidy = attempt(lambda: normal.restored(sp.expand(normal.form(rise), log=False)), self.seconds / 2)
        usable = tidy is not None and not tidy.has(sp.I) and shown(needs_of(tidy), ray, self.seconds / 2)
        return tidy if usable else rise

    def _holds_at(self, rung: sp.Expr) -> bool:
        gap = self.gap.xreplace({self.n: rung})
        level = self.kind is NonNegative and shown(Zero(gap), self.others, self.seconds / 4)
        return bool(level or shown(self.kind(gap), self.others, self.seconds / 2))
