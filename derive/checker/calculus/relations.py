"""Claims about integrals, sums and products that are proved without their closed forms.

Each operator is first shown to converge. The difference of the sides is then a goal: that it is 0, ≥ 0 or > 0. A method
turns a goal into goals with fewer operators, until the provers of plain identities and inequalities can take over.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, combinations, islice, product

import sympy as sp

from derive.algebra.kernels import NoKernel
from derive.algebra.patience import attempt
from derive.checker.calculus.alignment import aligned, proportional
from derive.checker.calculus.antiderivatives import by_parts
from derive.checker.calculus.bounds import Bound, bounds, bounds_on_size, closed_form
from derive.checker.calculus.cases import (
    NeedsSign,
    holds_always,
    in_each_case,
    nonnegative,
    sign_if_known,
    with_whole_flags,
)
from derive.checker.calculus.convergence import finite
from derive.checker.calculus.induction import RECURRENT, Plan, by_recurrences, plans
from derive.checker.calculus.inner import INFINITE
from derive.checker.calculus.parts import (
    mark_for,
    merged,
    nonnegative_throughout,
    positive_somewhere,
    sign_of_part,
    span,
    spelt,
    weights,
)
from derive.checker.calculus.stretches import Stretch
from derive.checker.conditions import (
    TRUE,
    AllOf,
    AnyOf,
    Condition,
    Exists,
    NonNegative,
    NonZero,
    Positive,
    Zero,
    all_of,
    needs_of,
)
from derive.checker.facts import Facts
from derive.checker.identities import vanishes
from derive.checker.operators import outermost
from derive.checker.reals import impossible
from derive.checker.signs import shown
from derive.checker.slopes import derivative, smooth
from derive.checker.terms import Claim, Integral, Operator, Product, Ranged, Shown, Sum, Undefined, has_infinity
from derive.errors import Undecided
from numeric.switches import factored

Kind = type[Zero] | type[NonNegative] | type[Positive]
_SAME = "the sides are the same"
_SECONDS, _MOST_OPERATORS, _MOST_ALIGNMENTS = 1.5, 6, 12


def related(claim: Claim, facts: Facts) -> str | None:
    """The argument that both sides have finite values, and are so related, at every point of the facts."""
    flagged, facts = with_whole_flags(facts)
    sides = sp.Tuple(claim.left.value, claim.right.value).xreplace(flagged)
    needs = all_of(claim.left.needs, claim.right.needs).xreplace(flagged)
    operators = outermost(sp.Tuple(sides, needs))
    if claim.relation == "!=" or not operators:
        return None
    if has_infinity(sides):
        return _finiteness(claim, operators, needs, facts)
    if not _has_value(operators, needs, facts):
        return None
    kind: Kind = Zero if claim.relation == "=" else NonNegative if claim.relation.endswith("=") else Positive
    left, right = sides[::-1] if claim.relation[0] == "<" else sides
    ways = [partial(_proved, left - right, kind, facts), partial(_by_logarithms, left, right, kind, facts)]
    outside = sides.xreplace({each: sp.Dummy() for each in operators if not isinstance(each, Product)})
    if kind is not Zero and outside.has(Product, sp.gamma, sp.factorial, sp.binomial):
        ways.reverse()
    reason = next(filter(None, (way() for way in ways)), None)
    if (
        reason
        and "Fubini" not in reason
        and any(each.body.has(Ranged) for each in operators if isinstance(each, Ranged))
    ):
        reason = f"nested ones are reduced where closed forms or the theorems of Fubini and Tonelli allow; {reason}"
    improper = any(end in INFINITE for each in operators for end in each.args[2:4]) or sides.has(Integral)
    return reason and f"{'each integral or sum converges; ' * improper}{reason}"


def _finiteness(claim: Claim, operators: list[Operator], needs: Condition, facts: Facts) -> str | None:
    low, high = (side.value for side in (claim.left, claim.right)[:: 1 if claim.relation[0] == "<" else -1])
    fits = claim.relation != "=" and has_infinity(low) != has_infinity(high) and (low == -sp.oo or high == sp.oo)
    return "it converges, by comparison with powers" if fits and _has_value(operators, needs, facts) else None


def _has_value(operators: list[Operator], needs: Condition, facts: Facts) -> bool:
    if not all(finite(operator, facts) for operator in operators):
        return False
    return _holds(all_of(needs.xreplace({Exists(operator): TRUE for operator in operators})), facts)


def _holds(condition: Condition, facts: Facts) -> bool:
    if not condition.has(Operator):
        return holds_always(condition, facts)
    if isinstance(condition, AllOf | AnyOf):
        return (all if isinstance(condition, AllOf) else any)(_holds(part, facts) for part in condition.args)
    if isinstance(condition, NonZero):
        return any(_proved(way * condition.expression, Positive, facts, False) for way in (1, -1))
    return isinstance(condition, Positive | NonNegative) and bool(
        _proved(condition.expression, type(condition), facts, False)
    )


def _by_logarithms(left: sp.Expr, right: sp.Expr, kind: Kind, facts: Facts) -> str | None:
    def compared(sides: sp.Expr, facts: Facts) -> str | None:
        a, b = (spelt(side, facts) for side in sides.args)
        logarithms = [_logarithm(side, facts) for side in (a, b)]
        if all(isinstance(each, sp.log) for each in logarithms) or not all(
            _plainly(side, Positive, facts) for side in (a, b)
        ):
            return None
        reason = _proved(logarithms[0] - logarithms[1], kind, facts)
        return reason and f"taking logarithms, {reason}"

    if not sp.Tuple(left, right).has(Product, *RECURRENT):
        return None
    return in_each_case(compared, sp.Tuple(left, right), facts)


def _logarithm(e: sp.Expr, facts: Facts) -> sp.Expr:
    """Of something positive, taken apart as far as its factors are."""
    if isinstance(e, sp.exp):
        return e.exp
    if (
        isinstance(e, sp.gamma | sp.factorial)
        and sign_if_known(u := e.args[0] + (e.func == sp.factorial) * 1, facts) == 1
    ):
        return sp.loggamma(u)
    if isinstance(e, sp.binomial) and all(sign_if_known(u + 1, facts) == 1 for u in (*e.args, e.args[0] - e.args[1])):
        return sp.loggamma(e.args[0] + 1) - sp.loggamma(e.args[1] + 1) - sp.loggamma(e.args[0] - e.args[1] + 1)
    if e.is_Pow and _plainly(e.base, Positive, facts):
        return e.exp * _logarithm(e.base, facts)
    if e.is_Mul and all(_plainly(factor, Positive, facts) for factor in e.args):
        return sp.Add(*(_logarithm(factor, facts) for factor in e.args))
    return sp.log(e)


def _proved(e: sp.Expr, kind: Kind, facts: Facts, by_change: bool = True) -> str | None:
    """For an expression that is defined throughout, with operators that converge."""
    return in_each_case(partial(_in_one_case, kind=kind, by_change=by_change), e, facts)


def _in_one_case(e: sp.Expr, facts: Facts, kind: Kind, by_change: bool) -> str | None:
    if impossible(facts):
        return "there is no such point"
    e = by_recurrences(spelt(e, facts), facts)
    if e.has(sp.nan, sp.zoo) or len(outermost(e)) > _MOST_OPERATORS:
        return None
    methods: list[Callable[[sp.Expr, Kind, Facts], str | None]] = [_plainly]
    if e.has(Operator):
        methods += [_linearly, _by_proportion, _by_alignment, _by_bounds, _by_closed_forms]
    if by_change:
        counted = any(isinstance(each, Sum) and sp.Tuple(each.low, each.high).free_symbols for each in outermost(e))
        methods.insert(methods.index(_by_bounds) if counted else len(methods), _by_change)
    doubts = []
    for method in methods:
        try:
            if reason := method(e, kind, facts):
                return reason
        except NeedsSign as doubt:
            doubts.append(doubt)
        except (Undecided, Undefined, NoKernel):
            pass
    if doubts:
        raise doubts[0]
    return None


def _marked(e: sp.Expr, facts: Facts) -> dict[Operator, sp.Expr]:
    return {operator: mark_for(*sign_of_part(operator, facts)) for operator in outermost(e)}


def _plainly(e: sp.Expr, kind: Kind, facts: Facts) -> str | None:
    """With each operator as an unknown number, of which at most the sign is known."""
    if e == 0:
        return None if kind is Positive else _SAME
    operators = outermost(e)
    if kind is Zero and (reason := vanishes(e.xreplace({each: sp.Dummy(real=True) for each in operators}), facts, 1.0)):
        return reason
    if kind is Zero and (not operators or weights(e) is not None):
        return None
    e = e.xreplace(_marked(e, facts))
    # What holds of Γ and its kin is more often shown by induction.
    reason = shown(kind(e), facts.also(needs_of(e)), _SECONDS / 5 if e.has(*RECURRENT) else _SECONDS)
    return reason and ("it follows from the signs of the integrands and terms" if operators else reason)


def _cleared(e: sp.Expr, kind: Kind, facts: Facts) -> Iterator[sp.Expr]:
    """Linear expressions whose sign it has, or whose vanishing makes it vanish."""
    if weights(e) is not None:
        yield e
        return
    marks = {operator: sp.Dummy(real=True) for operator in outermost(e)}
    back = {mark: operator for operator, mark in marks.items()}
    whole = factored(sp.together(e.xreplace(marks)))
    for factor in sp.Mul.make_args(whole):
        if factor.is_Add and factor.has(*back) and weights(line := factor.xreplace(back)) is not None:
            rest = (whole / factor).xreplace(back)
            yield from (
                way * line
                for way in (1, -1)[: 2 - (kind is Zero)]
                if kind is Zero or _plainly(way * rest, Positive, facts)
            )


def _linearly(e: sp.Expr, kind: Kind, facts: Facts) -> str | None:
    return next(filter(None, (_pointwise(line, kind, facts) for line in _cleared(e, kind, facts))), None)


def _pointwise(e: sp.Expr, kind: Kind, facts: Facts) -> str | None:
    """By the sign of the one integrand that is left on each stretch, or by its integral."""
    what = "integrands" if e.has(Integral) else "terms"
    found, rest = weights(total) or ({}, total) if (total := merged(e, facts)).has(Operator) else ({}, total)
    reasons, strict = [], False
    for operator, weight in found.items():
        f, on = weight * operator.body, span(operator, facts)
        if vanishes(f, on.inside, _SECONDS):
            reasons.append(f"the {what} cancel, by exact algebra")
        elif kind is not Zero and rest == 0 and (reason := nonnegative_throughout(f, on)):
            reasons.append(f"the {what} are in that order throughout: for their difference, {reason}")
            strict = strict or (kind is Positive and positive_somewhere(f, on))
        else:
            return None
    last = _plainly(by_recurrences(rest, facts), NonNegative if strict else kind, facts)
    return last and "; ".join(dict.fromkeys([*reasons, *([last] if rest != 0 or not reasons else [])]))


def _by_closed_forms(e: sp.Expr, kind: Kind, facts: Facts) -> str | None:
    """Of the combined integrand, which may have one where its parts have none."""
    for line in _cleared(e, kind, facts):
        total, reasons, tried = merged(line, facts), [], outermost(line)
        for operator in outermost(total):
            assert isinstance(operator, Ranged)
            on, value = span(operator, facts), None
            if isinstance(on, Stretch) and (found := attempt(partial(by_parts, operator.body, on), _SECONDS)):
                value = None if found.value.has(*INFINITE) else found.value
                reasons.append(f"integrating by parts, {found.reason}")
            if value is not None or (operator not in tried and (value := closed_form(operator, facts)) is not None):
                total = total.xreplace({operator: value})
        if total != merged(line, facts) and (reason := _plainly(total, kind, facts) or _pointwise(total, kind, facts)):
            return "; ".join([*(reasons or ["the combined integrand or terms can be summed in closed form"]), reason])
    return None


def _ranged(e: sp.Expr) -> list[Ranged]:
    return sorted((each for each in outermost(e) if isinstance(each, Ranged)), key=sp.default_sort_key)


def _by_proportion(e: sp.Expr, kind: Kind, facts: Facts) -> str | None:
    if len(_ranged(e)) == 2 and weights(e) is not None:
        return None
    for a, b in combinations(_ranged(e), 2):
        if found := proportional(a, b, facts) or proportional(b, a, facts):
            gone = a if found.value.has(b) else b
            reason = _proved(e.xreplace({gone: found.value}), kind, facts, False)
            return reason and f"{found.reason}; {reason}"
    return None


def _by_alignment(e: sp.Expr, kind: Kind, facts: Facts) -> str | None:
    for line in _cleared(e, kind, facts):
        for target in (operators := _ranged(line))[:3]:
            others = [each for each in operators if each != target]
            choices = [
                chain(islice(aligned(each, target, facts), _MOST_ALIGNMENTS), [Shown(each, "")]) for each in others
            ]
            for chosen in islice(product(*choices), 3 * _MOST_ALIGNMENTS):
                moved = line.xreplace({each: found.value for each, found in zip(others, chosen, strict=True)})
                with suppress(Undecided):
                    if moved != line and (reason := _pointwise(moved, kind, facts)):
                        return "; ".join(dict.fromkeys([*(found.reason for found in chosen if found.reason), reason]))
    return None


def _by_bounds(e: sp.Expr, kind: Kind, facts: Facts) -> str | None:
    for operator in _ranged(e) if kind is not Zero else ():
        for value, name, strict in _useful_bounds(e, operator, facts):
            if reason := _after_bound(e.xreplace({operator: value}), NonNegative if strict else kind, facts):
                return f"{name}, which gives the other side" if reason == _SAME else f"{name}; {reason}"
    return None


def _useful_bounds(e: sp.Expr, operator: Ranged, facts: Facts) -> Iterator[Bound]:
    """Those that make the goal no larger when they stand for the operator. A strict one makes it smaller."""
    marks, others = _marked(e, facts), [each for each in _ranged(e) if each != operator]
    (sign, mark), f = marks[operator].as_coeff_Mul(), e.xreplace(marks)
    if not holds_always(smooth(f, mark), facts):
        return
    slope = sign * derivative(f, mark)
    if f.xreplace({mark: -mark}) == f and not mark.is_nonnegative:
        if nonnegative(-slope.xreplace({mark: sp.Dummy(nonnegative=True)}), facts):
            yield from bounds_on_size(operator, others, facts)
        return
    for way in (way for way in (1, -1) if nonnegative(-way * slope, facts)):
        for bound in bounds(operator, way, others, facts):
            if not mark.is_nonnegative or way == sign or _plainly(sign * bound.value, Positive, facts):
                yield bound._replace(strict=bound.strict and sign_if_known(slope, facts) == -way)


def _after_bound(e: sp.Expr, kind: Kind, facts: Facts) -> str | None:
    e = spelt(e, facts)
    if kind is not Positive and (reason := _plainly(e, Zero, facts)):
        return reason
    return _plainly(e, kind, facts) or (_linearly(e, kind, facts) if e.has(Operator) else None)


def _by_change(e: sp.Expr, kind: Kind, facts: Facts) -> str | None:
    return next(filter(None, (_followed(plan, kind, facts) for plan in plans(e, facts))), None)


def _followed(plan: Plan, kind: Kind, facts: Facts) -> str | None:
    weak: Kind = NonNegative if kind is Positive else kind
    for first, later in ((kind, weak), *([(weak, kind)] if plan.moves and kind is Positive else [])):
        if all(_proved(e, first, there, False) for e, there in plan.starts):
            reasons = [_proved(e, later, there, False) for e, there in plan.changes]
            if all(reasons):
                fullest = max(filter(None, reasons), key=len, default="there is none")
                return f"{plan.name}: it holds there, and for the change, {fullest}"
    return None
