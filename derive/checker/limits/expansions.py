"""The verdict on a claim about what happens as a variable tends to a point."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import sympy as sp

from derive.algebra.patience import in_time
from derive.checker.conditions import AnyOf, Exists, all_of, conjuncts
from derive.checker.facts import Facts
from derive.checker.limits.cases import Case, in_each_case, whole_case
from derive.checker.limits.comparisons import Outcome, compare
from derive.checker.limits.numerical import by_numbers
from derive.checker.limits.paths import Path, along
from derive.checker.terms import LOOKS_FALSE, Approach, Claim, Limit, LittleO, Operator, Remainder, Term, written
from derive.errors import Undecided
from derive.results import Judgement

_SECONDS = 8.0
_SECONDS_AT_A_POINT = 3.0
_POINTS, _ESTIMATED_POINTS = 10, 3
_SECONDS_AT_POINTS = {True: 18.0, False: 5.0}
"""For the values of the parameters that must hold up if the claim is to be supported, and for further ones."""

Result = Outcome | Undecided | None
"""None where there is nothing to claim."""


def judge_expansion(claim: Claim, facts: Facts) -> Judgement:
    """The claim is about each value of the parameters in turn: nothing is said to be uniform in them."""
    assert claim.approach is not None
    x = claim.approach.variable
    facts = facts.with_flags(claim.symbols)
    judge = _Judge(claim, Facts(c for c in facts.conditions if c.has(x)))
    whole = whole_case(Facts(c for c in facts.conditions if not c.has(x)), (claim.symbols | facts.symbols) - {x})
    cases: list[tuple[Case, Result]] = []
    try:
        in_time(lambda: cases.extend(in_each_case(judge.in_case, whole)), _SECONDS * (1 + judge.has_operators))
    except Undecided as failure:
        cases.append((whole, failure))
    if not any(c.has(Exists) for c in facts.conditions) and (refuted := _refuted(cases)) is not None:
        return refuted
    open_cases = [(case, found) for case, found in cases if found is not None and not _holds(found)]
    if open_cases:
        return judge.at_points(open_cases)
    held = [(case, found) for case, found in cases if isinstance(found, Outcome)]
    if not held:
        near = f"{written(x)} = {written(claim.approach.point)}"
        return Judgement("undecided", f"the assumptions leave no points near {near} at which a side is defined")
    case, found = min(held, key=lambda pair: pair[0].thin)
    if all(other.reason == found.reason for _, other in held):
        return Judgement("proved", found.reason)
    return Judgement("proved", f"where {case}, {found.reason}; it holds in each other case too")


def judge_limit(claim: Claim, facts: Facts) -> Judgement | None:
    """`limit(f) = c` as the claim f = c + o(1), which numbers can settle where they cannot give c itself."""
    for side, other in (claim.left, claim.right), (claim.right, claim.left):
        limit = side.value
        if isinstance(limit, Limit) and claim.relation == "=" and not other.value.has(Limit, sp.oo, -sp.oo):
            x = sp.Dummy(limit.variable.name, **limit.variable.assumptions0)
            left = Term(*(part.xreplace({limit.variable: x}) for part in (limit.body, limit.needs)))
            right = Term(other.value + LittleO(sp.S.One), other.needs)
            found = judge_expansion(Claim(left, "=", right, Approach(x, limit.point, limit.side)), facts)
            telling = found.verdict in ("supported", "refuted") or found.reason.startswith(LOOKS_FALSE)
            return replace(found, suggestion="") if telling else None
    return None


def _holds(found: Result) -> bool:
    return isinstance(found, Outcome) and found.holds


def _refuted(cases: list[tuple[Case, Result]]) -> Judgement | None:
    for case, found in sorted(cases, key=lambda pair: pair[0].thin):
        if isinstance(found, Outcome) and not found.holds and (points := case.examples()):
            suggestion = found.suggestion
            if held := [str(other) for other, result in cases if _holds(result) and other.points]:
                rest = [str(other) for other, result in cases if result is not None and not _holds(result)]
                word, listed = ("except where", rest) if len(rest) < min(len(held), 4) else ("where", held[:4])
                otherwise = f". Otherwise: {suggestion}" * bool(suggestion)
                suggestion = f"It holds {word} {', or where '.join(listed)}{otherwise}"
            reason = f"where {case}, {found.reason}" if str(case) else found.reason
            point = {symbol.name: value for symbol, value in case.completed(points[0]).items()}
            return Judgement("refuted", reason, dict(sorted(point.items())) or None, suggestion)
    return None


class _Judge:
    def __init__(self, claim: Claim, about_variable: Facts) -> None:
        self.claim = claim
        self.has_operators = claim.left.value.has(Operator) or claim.right.value.has(Operator)
        self.assumed = all_of(*about_variable.conditions)
        self.needs = all_of(claim.left.needs, claim.right.needs, self.assumed)

    def in_case(self, case: Case) -> Outcome | None:
        assert self.claim.approach is not None
        results = along(self._on_path, self.claim.approach, self.needs, case)
        judged = [(path, found) for path, found in results if found is not None]
        if any(_holds(found) for _, found in judged):
            judged = [(path, found) for path, found in judged if not isinstance(found, _Lacking)]
        for path, found in judged:
            if isinstance(found, Outcome) and not found.holds:
                held = [str(other) for other, result in judged if _holds(result)]
                found = found._replace(reason="; ".join([*path.arguments, found.reason]))
                if not held:
                    return found
                return Outcome(False, f"{path}, {found.reason}", f"It holds {' and '.join(held)}")
        for _, found in judged:
            if isinstance(found, Undecided):
                raise found
        if not judged:
            return None
        reasons = {found.reason: path for path, found in judged if isinstance(found, Outcome)}
        arguments = dict.fromkeys(argument for path, _ in judged for argument in path.arguments)
        parts = [reason if len(reasons) == 1 else f"{path}, {reason}" for reason, path in reasons.items()]
        only = f" (it is read {judged[0][0]} only)" if len(judged) == 1 < len(results) else ""
        return Outcome(True, "; ".join([*arguments, *parts]) + only)

    def _on_path(self, path: Path) -> Outcome | None:
        left, right = self.claim.left, self.claim.right
        if (assumed := path.eventually(self.assumed)) is False:
            return None
        defined = [path.eventually(side.needs) for side in (left, right)]
        if path.diverging and (infinite := self._infinite(path, defined)):
            found = infinite
        elif False in defined:
            if True not in defined or path.case.thin or path.route.modulus > 1:
                if None in defined and not path.case.thin:
                    raise Undecided("one side is not defined near the point, and the other may be")
                return None
            found = self._lopsided(path, defined.index(False))
        else:
            found = compare(path, left.value, self.claim.relation, right.value)
            # A remainder on the right is chosen, and can be chosen so that the side is defined.
            needs = [c for c in conjuncts(right.needs) if not c.has(Remainder)]
            if None in (defined[0], path.eventually(all_of(*needs))):
                raise Undecided("the sides were not shown to be defined near the point")
        if not found.holds and assumed is None:
            raise Undecided("it fails near the point, but perhaps only where the assumptions do too")
        return found

    def _infinite(self, path: Path, defined: list[bool | None]) -> Outcome | None:
        """For an equation with a finite side, and on the other one integral or sum that diverges."""
        (operator, found), *others = path.diverging.items()
        if others or self.claim.relation not in ("=", "~") or True not in defined:
            return None
        name, side = (("right", self.claim.right), ("left", self.claim.left))[defined.index(True)]
        mark = sp.Dummy(real=True)
        term = side.value.xreplace({operator: mark}).as_independent(mark, as_Add=True)[1]
        factor, rest = term.as_independent(mark, as_Add=False)
        if rest.has(mark) and rest.xreplace({mark: found.value}).is_infinite and path.scale.sign(path.tame(factor)):
            return Outcome(False, f"the {name} side is infinite: {found.reason}")
        return None

    def _lopsided(self, path: Path, undefined: int) -> Outcome:
        """For a claim with one side defined and the other not."""
        sides = self.claim.left, self.claim.right
        missing = next(c for c in conjuncts(sides[undefined].needs) if path.eventually(c) is False)
        kind = _Lacking if sides[1 - undefined].value.has(Remainder) else Outcome
        if isinstance(missing, Exists) and path.fault:
            return kind(False, f"the {('left', 'right')[undefined]} side has no value: {path.fault}")
        wanted = written(missing.args[0] if isinstance(missing, AnyOf) else missing)
        reason = f"only the {('right', 'left')[undefined]} side is defined: the other needs {wanted}"
        return kind(False, reason, f"Assume {wanted}")

    def at_points(self, open_cases: Sequence[tuple[Case, Result]]) -> Judgement:
        """Where the general argument fails, single values of the parameters may still be settled."""
        case, found = open_cases[0]
        why = found.reason if isinstance(found, Outcome) else str(found)
        why = f"where {case}, {why}" if str(case) else why
        proved, estimated, start = 0, list[Outcome](), time.process_time()
        complete = len(open_cases) <= _POINTS
        for count, (single, is_first) in enumerate(_single_points(open_cases)):
            needed = is_first or count < _ESTIMATED_POINTS
            if time.process_time() - start > _SECONDS_AT_POINTS[needed]:
                complete &= not needed
                continue
            try:
                result = self._exactly(single) if single.values else Undecided(why)
                if is_estimate := isinstance(result, Undecided):
                    result = self._numerically(single)
            except Undecided as failure:
                if needed and complete:
                    complete, why = False, f"{why}, and {failure}"
                continue
            if (refuted := _refuted([(single, result)])) is not None:
                # A trend may turn further out than any sequence goes.
                doubted = Judgement("undecided", f"{LOOKS_FALSE}: {refuted.reason}", None, refuted.suggestion)
                return doubted if is_estimate else refuted
            if isinstance(result, Outcome):
                proved, estimated = proved + (not is_estimate), estimated + [result] * is_estimate
        if not complete or not proved + len(estimated):
            return Judgement("undecided", why)
        if not estimated:
            return Judgement(
                "supported", f"it is proved at {proved} values of the parameters, but not in general: {why}"
            )
        others = proved + len(estimated) - 1
        more = f"; it holds up at {others} other values of the parameters too" * bool(others)
        return Judgement("supported", f"no proof was found ({why}), but {estimated[0].reason}{more}")

    def _exactly(self, single: Case) -> Result:
        try:
            return in_time(lambda: self.in_case(single), _SECONDS_AT_A_POINT)
        except Undecided as failure:
            return failure

    def _numerically(self, single: Case) -> Outcome:
        claim, values = self.claim, single.values
        assert claim.approach is not None
        left, right = (Term(*(part.xreplace(values) for part in side)) for side in (claim.left, claim.right))
        approach = claim.approach._replace(point=claim.approach.point.xreplace(values))
        found = by_numbers(Claim(left, claim.relation, right, approach), self.assumed.xreplace(values))
        where = " and ".join(sorted(f"{symbol.name} = {written(value)}" for symbol, value in values.items()))
        return found._replace(reason=f"with {where}, " * bool(where) + f"numerically, {found.reason}")


class _Lacking(Outcome):
    """One side is undefined and the other holds a remainder, which need not be defined there either."""


def _single_points(open_cases: Sequence[tuple[Case, Result]]) -> Iterator[tuple[Case, bool]]:
    """From each case in turn, plain values and far ones alternately, and whether each is the first of its case."""
    chosen = []
    for case, _ in open_cases[:_POINTS]:
        points = case.examples()
        mixed = [*points[:2], *(point for pair in zip(points[2:], points[:1:-1], strict=True) for point in pair)]
        chosen.append([case.at(point) for point in mixed[: min(len(points), max(_POINTS // len(open_cases), 2))]])
    for turn, singles in enumerate(zip_longest(*chosen)):
        yield from ((single, turn == 0) for single in singles if single is not None)
