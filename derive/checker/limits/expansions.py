"""The verdict on a claim about what happens as a variable tends to a point."""

from collections.abc import Iterator, Sequence

from derive.algebra.patience import in_time
from derive.checker.conditions import AnyOf, Exists, all_of, conjuncts
from derive.checker.facts import Facts
from derive.checker.limits.cases import Case, in_each_case, whole_case
from derive.checker.limits.comparisons import Outcome, compare
from derive.checker.limits.paths import Path, along
from derive.checker.terms import Claim, Operator, Remainder, written
from derive.errors import Undecided
from derive.results import Judgement

_SECONDS = 8.0
_SECONDS_AT_A_POINT = 3.0
_POINTS = 10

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


def _holds(found: Result) -> bool:
    return isinstance(found, Outcome) and found.holds


def _refuted(cases: list[tuple[Case, Result]]) -> Judgement | None:
    for case, found in sorted(cases, key=lambda pair: pair[0].thin):
        if isinstance(found, Outcome) and not found.holds and (points := case.examples()):
            suggestion = found.suggestion
            if held := [str(other) for other, result in cases if _holds(result)]:
                suggestion = f"It holds where {', or where '.join(held[:4])}" + (
                    f". Otherwise: {suggestion}" * bool(suggestion)
                )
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
        if False in defined:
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

    def _lopsided(self, path: Path, undefined: int) -> Outcome:
        """For a claim with one side defined and the other not."""
        sides = self.claim.left, self.claim.right
        missing = next(c for c in conjuncts(sides[undefined].needs) if path.eventually(c) is False)
        wanted = written(missing.args[0] if isinstance(missing, AnyOf) else missing)
        reason = f"only the {('right', 'left')[undefined]} side is defined: the other needs {wanted}"
        kind = _Lacking if sides[1 - undefined].value.has(Remainder) else Outcome
        return kind(False, reason, f"Assume {wanted}")

    def at_points(self, open_cases: Sequence[tuple[Case, Result]]) -> Judgement:
        """Where the general argument fails, single values of the parameters may still be settled."""
        case, found = open_cases[0]
        why = found.reason if isinstance(found, Outcome) else str(found)
        why = f"where {case}, {why}" if str(case) else why
        held, complete = 0, True
        for single in _single_points(open_cases):
            try:
                result = in_time(lambda: self.in_case(single), _SECONDS_AT_A_POINT)  # noqa: B023
            except Undecided:
                complete = False
                continue
            if (refuted := _refuted([(single, result)])) is not None:
                return refuted
            held += result is not None
        if held and complete:
            return Judgement("supported", f"it is proved at {held} values of the parameters, but not in general: {why}")
        return Judgement("undecided", why)


class _Lacking(Outcome):
    """One side is undefined and the other holds a remainder, which need not be defined there either."""


def _single_points(open_cases: Sequence[tuple[Case, Result]]) -> Iterator[Case]:
    for case, _ in open_cases[:_POINTS]:
        for point in case.examples()[: max(_POINTS // len(open_cases), 2)]:
            if point:
                yield case.at(point)
