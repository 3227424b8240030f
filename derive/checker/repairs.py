"""What would make a refuted claim true, where the slip is simple."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import permutations

import sympy as sp
from flint import arb, ctx

from derive.algebra.patience import attempt
from derive.checker.balls import ball, holds
from derive.checker.closing import Closed, closed_claim, plain_needs
from derive.checker.conditions import Condition, NonNegative, NonZero, Positive, Whole, Zero, all_of, conjuncts
from derive.checker.domains import same_domain
from derive.checker.facts import Facts, in_order
from derive.checker.points import Exact, probes, samples
from derive.checker.proofs import relation_shown
from derive.checker.search import Search
from derive.checker.terms import Claim, Operator, Term, written
from derive.checker.trials import Trial

_SECONDS = 3.0
_OTHER_RELATIONS = {"<": ("<=", ">", ">="), ">": (">=", "<", "<="), "<=": (">=",), ">=": ("<=",), "!=": ("=",)}
_UNITS = (sp.S.One, *(sp.pi ** sp.Rational(k, 2) for k in (2, -2, 1, -1, 4, -4)), sp.log(2), sp.E, 1 / sp.E)
Repair = tuple[str, Claim, Facts]
"""A change in words that follow "it holds", and the claim and the facts after it."""


def repair(search: Search, witness: Trial) -> str:
    return attempt(lambda: _first(search, witness), _SECONDS) or _true_value(search)


def _first(search: Search, witness: Trial) -> str:
    claim, facts = search.closed.claim, search.facts.also(search.closed.where)
    changes = [] if witness.outcome == "lopsided" or search.trials.costly else _changes(claim, facts)
    for group in (changes, _restrictions(search, witness)):
        for words, changed, there in group:
            if found := _holding(changed, there):
                return f"It {found} {words}."
    return ""


def _holding(claim: Claim, facts: Facts) -> str:
    closed = closed_claim(claim, facts)
    search = Search(claim, facts, closed)
    if search.glance() or search.doubt or not search.agreeing or (search.region.free and len(search.agreeing) < 3):
        return ""
    if relation_shown(closed.claim, facts.also(closed.where), 0.5) and same_domain(claim, closed, facts):
        return "holds"
    return (
        "" if search.trials.costly or search.aimed() or search.thorough() or not search.support() else "seems to hold"
    )


def _true_value(search: Search) -> str:
    claim, closed = search.claim, search.closed.claim
    for name, side, value in (("left", claim.left, closed.left.value), ("right", claim.right, closed.right.value)):
        if side.value.has(Operator) and not value.has(Operator) and len(text := written(_tidy(value))) < 200:
            return f"The {name} side is {text}."
    return ""


def _tidy(value: sp.Expr) -> sp.Expr:
    forms = attempt(lambda: [sp.expand(value), sp.powsimp(sp.factor(value))], 0.5) or []
    return min([value, *forms], key=sp.count_ops)


def _changes(claim: Claim, facts: Facts) -> Iterator[Repair]:
    for relation in _OTHER_RELATIONS.get(claim.relation, ()):
        yield f"with {relation} in place of {claim.relation}", replace(claim, relation=relation), facts
    if claim.relation != "=" or any(side.value.has(sp.oo, -sp.oo) for side in (claim.left, claim.right)):
        return
    left, right = claim.left.value, claim.right.value
    points = samples(facts.also(claim.left.needs, claim.right.needs), claim.symbols, 3)
    for words, value in _other_sides(left, right, points):
        text = written(_tidy(value))
        words = f"{words}, which makes it {text}" if len(text) < 120 and not value.is_Rational else words
        yield words, replace(claim, right=Term(value, claim.right.needs)), facts


def _other_sides(left: sp.Expr, right: sp.Expr, points: list[Exact]) -> Iterator[tuple[str, sp.Expr]]:
    if right.is_Rational and left.is_number:
        if (value := _constant(left, points)) is not None:
            yield f"with {written(value)} on the right", value
        return
    if (factor := _constant(left / right, points)) is not None and factor != 0:
        times = "the sign of the right side changed" if factor == -1 else f"the right side times {written(factor)}"
        yield f"with {times}", factor * right
    for term in _terms(right) if right.free_symbols else ():
        if (factor := _constant(1 + (left - right) / term, points)) is not None:
            change = {-1: "changed in sign", 0: "left out"}.get(factor, f"times {written(factor)}")
            yield f"with the term {written(term)} on the right {change}", sp.expand_mul(right + (factor - 1) * term)
    if (offset := _constant(left - right, points)) is not None:
        yield f"with {written(offset)} added to the right side", right + offset
    for x in in_order(right.free_symbols | left.free_symbols):
        for n in (1, -1, 2, -2, sp.S.Half, -sp.S.Half):
            if (factor := _constant(left / right / x**n, points)) is not None and factor != 0:
                yield f"with the right side times {written(factor * x**n)}", factor * x**n * right
    for number, build in _numbers(right) if right.free_symbols else ():
        for other in dict.fromkeys((-number, 2 * number, number / 2, number + 1, number - 1)):
            if all(ball(left - build(other), point).contains(0) and ball(build(other), point).is_finite()
                   for point in points):  # fmt: skip
                yield f"with {written(other)} in place of {written(number)} on the right", build(other)
    lost = sp.expand(left - right)
    dropped = right.is_Add or set(sp.Add.make_args(lost)) < set(sp.Add.make_args(sp.expand(left)))
    if lost.free_symbols and sp.count_ops(lost) <= 6 and dropped:
        yield f"with {written(lost)} added to the right side", right + lost


def _terms(e: sp.Expr) -> tuple[sp.Expr, ...]:
    return tuple(e.args[:12]) if e.is_Add else ()


def _numbers(e: sp.Expr) -> Iterator[tuple[sp.Expr, Callable[[sp.Expr], sp.Expr]]]:
    """Each number in the expression, a term's coefficient of 1 too, with the way to put another in its place."""
    if e.is_Rational:
        yield e, lambda other: other
    elif e.is_Add or e.is_Mul or e.is_Pow or (e.is_Function and not isinstance(e, sp.Piecewise)):
        for i, arg in enumerate(e.args):
            inside = list(_numbers(arg))
            if not e.is_Mul and arg.free_symbols and arg.as_coeff_Mul()[0] == 1:
                inside.append((sp.S.One, arg.__mul__))
            for number, build in inside:
                yield number, _placed(e, i, build)


def _placed(e: sp.Expr, i: int, build: Callable[[sp.Expr], sp.Expr]) -> Callable[[sp.Expr], sp.Expr]:
    return lambda other: e.func(*e.args[:i], build(other), *e.args[i + 1 :])


def _constant(e: sp.Expr, points: list[Exact]) -> sp.Expr | None:
    """A simple number that the expression equals at all the points."""
    values = [ball(e, point) for point in points]
    if not values or not all(value.is_finite() and value.overlaps(values[0]) for value in values):
        return None
    most = 1000 if len(values) > 1 else 12
    with ctx.workprec(128):
        value = values[0]
        for unit in _UNITS:
            if (found := _fraction(value / ball(unit), most)) is not None:
                return found * unit
            if found := _fraction((value / ball(unit)) ** 2, most):
                return sp.sqrt(found) * unit * (1 if value > 0 else -1)
        for power, unit in ((p, u) for p in (1, 2) for u in _UNITS[:3]):
            if found := _fraction((power * value).exp() / ball(unit), most):
                return sp.log(found * unit) / power if value > 0 else -sp.log(1 / (found * unit)) / power
    return None


def _fraction(value: arb, most: int) -> sp.Rational | None:
    if not abs(value) < most + 1 or not value.rad() < 1e-20:
        return None
    near = sp.Rational(Fraction(float(value.mid())).limit_denominator(most))
    return near if abs(near.p) <= most and value.overlaps(ball(near)) else None


def _restrictions(search: Search, witness: Trial) -> Iterator[Repair]:
    for point in () if search.trials.costly else probes(search.facts, search.region.symbols, 24):
        search.trial(point)
    claim, seen = search.claim, search.agreeing
    symbols = [x for x in in_order(claim.symbols) if x in search.region.free][:4]
    needs = (plain_needs(claim.left), plain_needs(claim.right), *_closed_needs(search.closed))
    lost = [c for c in conjuncts(all_of(*needs)) if c.free_symbols and holds(c, witness.point) is False]
    options: list[Condition] = [*lost, all_of(*lost), all_of(*needs[:2])]
    options += [NonZero(x) for x in symbols if witness.point[x] == 0 and witness.outcome == "fails"]
    options += [kind(x) for x in symbols for kind in (NonNegative, Positive)]
    options += [kind(a - b) for a, b in permutations(symbols, 2) for kind in (NonNegative, Positive)]
    options += [all_of(*map(Positive, symbols))]
    if witness.outcome == "lopsided":
        options += [Whole(x) for x in symbols if not witness.point[x].is_integer]
    natural = set(options)
    for x in symbols:
        options += [kind(e) for e in (x - 1, 1 - x, x + 1, -x) for kind in (NonNegative, Positive)]
        options += [all_of(Positive(1 - x), Positive(1 + x)), all_of(Positive(x), Positive(1 - x))]
    failed = [t for t in search.tried.values() if t.outcome == "fails"]
    for option in dict.fromkeys(options):
        apart = not any(holds(option, trial.point) for trial in (witness, *failed))
        kept = sum(bool(holds(option, trial.point)) for trial in seen)
        # A cut at 1 that throws away much of where the claim holds would be true, but no help.
        enough = kept > 0 if option in natural else 4 * kept >= 3 * len(seen)
        if apart and (isinstance(option, Whole) or not option.has(Whole)) and (enough or len(seen) < 8):
            option = _without_idle_edge(option, search)
            yield f"if {written(option)} is assumed", claim, search.facts.also(option)


def _without_idle_edge(option: Condition, search: Search) -> Condition:
    """x > 0 for x ≥ 0, unless the claim holds at x = 0."""
    if not isinstance(option, NonNegative):
        return option
    edge = samples(search.facts.also(Zero(option.expression)), search.region.symbols, 1)
    idle = edge and search.trial(edge[0]).outcome not in ("holds", "level")
    return Positive(option.expression) if idle else option


def _closed_needs(closed: Closed) -> list[Condition]:
    return [side.needs for side in (closed.claim.left, closed.claim.right) if not side.needs.has(Operator)]
