"""The value of a limit, in every case of its parameters."""

import sympy as sp

from derive.algebra.patience import in_time
from derive.checker.balls import holds
from derive.checker.conditions import all_of, needs_of
from derive.checker.facts import Facts
from derive.checker.identities import vanishes
from derive.checker.limits.cases import Case, in_each_case, tidy, whole_case
from derive.checker.limits.paths import Path, along
from derive.checker.limits.waves import recurring
from derive.checker.signs import shown
from derive.checker.terms import Approach, Limit, Shown, Undefined, written
from derive.errors import Undecided

SECONDS = 10.0


class _Outside(Undefined):
    """The formula has no value anywhere near the point."""


def limit(operator: Limit, facts: Facts) -> Shown:
    """The limit through the points at which the formula is defined. Raises `Undefined` or `Undecided`."""
    whole = whole_case(facts, operator.free_symbols)
    cases = in_time(lambda: list(in_each_case(lambda case: _in_case(operator, case), whole)), SECONDS)
    cases = [(case, found) for case, found in cases if not (case.thin and isinstance(found, _Outside))] or cases
    if not cases:
        raise Undecided("no values of the parameters meet the assumptions")
    for case, found in cases:
        if not isinstance(found, Shown):
            where = f"where {case}, " if str(case) else ""
            everywhere = all(isinstance(other, Undefined) for _, other in cases)
            raise (Undefined if everywhere else Undecided)(f"{where}{found}")
    return _joined([(case, found) for case, found in cases if isinstance(found, Shown)])


def _in_case(operator: Limit, case: Case) -> Shown | Undefined:
    approach = Approach(operator.variable, operator.point, operator.side)
    results = along(lambda path: _on_path(operator, path), approach, operator.needs, case)
    inside = [(path, found) for path, found in results if not isinstance(found, _Outside)]
    if not inside:
        return _Outside(f"{written(operator.body)} has no real value near {written(operator.point)}")
    for _, found in inside:
        if isinstance(found, Undefined):
            return found
    known = [(path, found) for path, found in inside if isinstance(found, Shown)]
    for path, found in known[1:]:
        a, b = known[0][1].value, found.value
        if a != b and (a.is_infinite or b.is_infinite or case.sign(tidy(a - b))):
            return Undefined(
                f"{written(operator.body)} tends to {written(a)} {known[0][0]}, but to {written(b)} {path}"
            )
    for _, found in inside:
        if isinstance(found, Undecided):
            raise found
    path, first = known[0]
    only = f" (it is defined only {path})" if len(inside) == 1 < len(results) else ""
    if len({found.reason for _, found in known}) > 1:
        return Shown(first.value, f"{written(operator.body)} tends to {written(first.value)} " + _ways(known))
    return Shown(first.value, first.reason + only)


def _ways(known: list[tuple[Path, Shown]]) -> str:
    path = known[0][0]
    if not path.point.is_infinite:
        return "from both sides"
    return f"along each class of {written(path.variable)} mod {max(path.route.modulus for path, _ in known)}"


def _on_path(operator: Limit, path: Path) -> Shown | Undefined:
    body, scale = written(operator.body), path.scale
    if (defined := path.eventually(operator.needs)) is False:
        return _Outside()
    f = path.tame(operator.body)
    if defined is None:
        raise Undecided(f"{body} was not shown to be defined near {written(operator.point)}")
    lead = scale.lead(f)
    if scale.direction(lead) > 0:
        lead = scale.lead(f, firm=True)
    if lead is not None and (growth := scale.direction(lead)) >= 0:
        c = scale.settled(lead.coefficient)
        if scale.wanders(c) and (not growth or scale.steady_sign(c) is None):
            return _unsettled(path, body, c, bool(growth), path.text(lead))
    end = scale.end(f)
    if lead is None:
        how = "is 0 near the point"
    else:
        size = path.text(lead)
        how = f"= {size}" if size.startswith(("O(", "o(")) else f"has the leading term {size}"
    return Shown(end if end.is_infinite else tidy(end), "; ".join([*path.arguments, f"{body} {how}"]))


def _unsettled(path: Path, body: str, c: sp.Expr, unbounded: bool, term: str) -> Shown | Undefined:
    """For a leading coefficient that wanders."""
    scale = path.scale
    values = [value for value in recurring(scale, c) if not scale.wanders(value)]
    if values and not unbounded and scale.is_zero(c - values[0]):
        return Shown(tidy(values[0]), f"{body} has the leading term {written(tidy(values[0]))}")
    if unbounded and {1, -1} <= {path.case.known_sign(value) for value in values}:
        return Undefined(f"{body} oscillates without bound, like {term}")
    if not unbounded and any(path.case.known_sign(value - values[0]) for value in values[1:]):
        return Undefined(f"{body} oscillates for ever, like {term}")
    raise Undecided(f"the leading term of {body} is {term}, which was not shown to settle")


def _joined(cases: list[tuple[Case, Shown]]) -> Shown:
    """One formula, with as few branches as there are different values."""
    groups: dict[sp.Expr, list[tuple[Case, Shown]]] = {}
    for case, found in sorted(cases, key=lambda pair: len(pair[0].values)):
        same = next((value for value in groups if _agrees(value, found.value, case)), found.value)
        groups.setdefault(same, []).append((case, found))
    if len(groups) == 1:
        ((value, members),) = groups.items()
        if len({found.reason for _, found in members}) == 1:
            return Shown(value, members[0][1].reason)
        return Shown(value, f"where {members[0][0]}, {members[0][1].reason}, and every other case gives the same limit")
    *others, last = groups
    pieces = [(value, sp.Or(*(case.condition() for case, _ in groups[value]))) for value in others]
    reason = "; ".join(f"where {members[0][0]}, {members[0][1].reason}" for members in groups.values())
    return Shown(sp.Piecewise(*pieces, (last, True)), reason)


def _agrees(general: sp.Expr, value: sp.Expr, case: Case) -> bool:
    if general == value or general.is_infinite or value.is_infinite:
        return bool(general == value)
    needs = all_of(needs_of(general).xreplace(case.values))
    if needs.has(sp.nan, sp.zoo) or any(holds(needs, point) is False for point in case.points):
        return False
    return bool(shown(needs, case.facts, 0.5) and vanishes(general.xreplace(case.values) - value, case.facts, 0.5))
