"""Integrals and sums in one spelling, and a linear combination of them as parts whose ranges do not overlap."""

from contextlib import suppress
from functools import cache, cmp_to_key
from itertools import pairwise

import sympy as sp

from derive.checker.calculus.cases import NeedsSign, known_sign, nonnegative, sign_if_known
from derive.checker.calculus.convergence import separated
from derive.checker.calculus.forms import exchanged
from derive.checker.calculus.inner import INFINITE
from derive.checker.calculus.integrals import stretch_of
from derive.checker.calculus.runs import Run
from derive.checker.calculus.series import split_logarithms
from derive.checker.calculus.stretches import Stretch
from derive.checker.calculus.sums import run_of
from derive.checker.conditions import NonNegative, Positive, needs_of
from derive.checker.facts import Facts
from derive.checker.operators import outermost, value_of
from derive.checker.signs import shown
from derive.checker.slopes import smooth
from derive.checker.terms import Integral, Operator, Product, Ranged, Sum, Undefined, written
from derive.errors import Undecided

_FEW, _SECONDS = 8, 1.5


@cache
def _variable(whole: bool, height: int) -> sp.Dummy:
    """One for each depth of nesting, so that like operators are spelt alike and none captures another's."""
    return sp.Dummy("k", integer=True) if whole else sp.Dummy("t", real=True)


def _height(f: sp.Expr) -> int:
    return max((1 + _height(each.body) for each in outermost(f)), default=0)


def part(kind: type[Ranged], f: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """For ends that are in order. A sum may be empty, with high = low - 1."""
    if f == 0 or (kind is Integral and low == high):
        return sp.S.Zero
    if kind is Sum and (count := sp.expand(high - low + 1)).is_Integer and count <= _FEW:
        return sp.Add(*(f.xreplace({x: low + j}) for j in range(count)))
    new = _variable(kind is Sum, _height(f))
    scale, core = f.as_independent(x, as_Add=False)
    return scale * kind(core.xreplace({x: new}), new, sp.expand(low), sp.expand(high))


def span(operator: Ranged, facts: Facts) -> Stretch | Run:
    kind = Stretch if isinstance(operator, Integral) else Run
    return kind(operator.variable, operator.low, operator.high, facts)


def spelt(e: sp.Expr, facts: Facts) -> sp.Expr:
    """With each operator as a `part`. They are all known to converge."""
    return e.xreplace({operator: _spelt(operator, facts) for operator in outermost(e)})


def _spelt(operator: Operator, facts: Facts) -> sp.Expr:
    if not isinstance(operator, Ranged):
        return spelt(value_of(operator, facts).value, facts)
    # A fresh variable, which those of the parts inside cannot capture.
    x = sp.Dummy(operator.variable.name, **operator.variable.assumptions0)
    body, needs = (each.xreplace({operator.variable: x}) for each in (operator.body, operator.needs))
    operator = type(operator)(body, x, operator.low, operator.high, needs)
    assert isinstance(operator, Ranged)
    on: Stretch | Run
    if isinstance(operator, Integral):
        way, on = stretch_of(operator, facts)
    else:
        on = run_of(operator, facts)
        way = int(nonnegative(on.count, facts) or not on.is_empty())
    if not way:
        return sp.Integer(isinstance(operator, Product))
    f = operator.body.xreplace({each: _inner(each, on.inside) for each in outermost(operator.body)})
    if f.has(Operator) and (simpler := _unnested(type(operator)(f, *operator.args[1:4]), facts)) is not None:
        return simpler
    if isinstance(operator, Product):
        if sign_if_known(f, on.inside) != 1:
            raise Undecided(f"the factors of {written(operator)} are not known to be positive")
        return sp.exp(
            part(Sum, split_logarithms(sp.log(f), run_of(operator, facts)), operator.variable, on.low, on.high)
        )
    return way * part(type(operator), f, operator.variable, on.low, on.high)


def _inner(operator: Operator, inside: Facts) -> sp.Expr:
    with suppress(Undecided, Undefined):
        if not (value := value_of(operator, inside).value).has(*INFINITE):
            return value
    with suppress(Undecided):
        return _spelt(operator, inside)
    return operator


def _unnested(operator: Ranged, facts: Facts) -> sp.Expr | None:
    if apart := separated(operator):
        return spelt(sp.Mul(*apart), facts)
    if (other := exchanged(operator, facts)) is not None:
        with suppress(Undecided, Undefined):
            inside = span(other, facts).inside
            if not (value := value_of(other.body, inside).value).has(*INFINITE):
                return part(type(other), value, other.variable, other.low, other.high)
    return None


def weights(e: sp.Expr) -> tuple[dict[Ranged, sp.Expr], sp.Expr] | None:
    """The weight of each operator and the rest, if it is linear in them."""
    marks = {operator: sp.Dummy(real=True) for operator in outermost(e)}
    line, found = e.xreplace(marks), {}
    if not line.is_polynomial(*marks.values()):
        return None
    for operator, mark in marks.items():
        if not isinstance(operator, Ranged) or (weight := sp.expand_mul(line.diff(mark))).has(*marks.values()):
            return None
        found[operator] = weight
    return found, line.xreplace(dict.fromkeys(marks.values(), sp.S.Zero))


def merged(e: sp.Expr, facts: Facts) -> sp.Expr:
    """A linear combination, cut at every end so that each stretch has one integrand."""
    if (linear := weights(e)) is None:
        raise Undecided("it is not linear in its integrals and sums")
    found, total = linear
    for kind, step in ((Integral, 0), (Sum, 1)):
        own, x = [each for each in found if isinstance(each, kind)], sp.Dummy(**_variable(kind is Sum, 0).assumptions0)
        places = dict.fromkeys(end for each in own for end in (each.low, each.high + step))
        ends = sorted(places, key=cmp_to_key(lambda a, b: _order(a, b, facts)))
        pieces: list[tuple[sp.Expr, sp.Expr, sp.Expr]] = []
        for i, (low, high) in enumerate(pairwise(ends)):
            f = sp.S.Zero
            for each in own:
                # Ends that may coincide can come in either order.
                way = (ends.index(each.low) <= i) - (ends.index(each.high + step) <= i)
                f += way * found[each] * each.body.xreplace({each.variable: x})
            pieces.append((f, pieces.pop()[1] if pieces and pieces[-1][0] == f else low, high))
        total += sp.Add(*(part(kind, f, x, low, high - step) for f, low, high in pieces))
    return total


def _order(a: sp.Expr, b: sp.Expr, facts: Facts) -> int:
    if a in INFINITE or b in INFINITE:
        return int(sp.sign(a) if a in INFINITE else -sp.sign(b))
    return 1 if nonnegative(a - b, facts) else -1 if nonnegative(b - a, facts) else known_sign(a - b, facts)


def nonnegative_throughout(f: sp.Expr, on: Stretch | Run) -> str | None:
    """The argument that f ≥ 0 on the range, wherever it is defined."""
    signs = {each: sign_of_part(each, on.inside) for each in outermost(f)}
    f = f.xreplace({each: mark_for(*sign) for each, sign in signs.items()})
    return shown(NonNegative(f), on.inside.also(needs_of(f)), _SECONDS)


def positive_somewhere(f: sp.Expr, on: Stretch | Run) -> bool:
    """At a term of a run that is not empty, or near a point of a stretch."""
    if isinstance(on, Run):
        x, places = on.k, [end + way * j for end, way in ((on.low, 1), (on.high, -1)) for j in (0, 1)]
        places = [k for k in (*places, sp.S.Zero, sp.S.One) if k not in INFINITE]
    else:
        x, places = on.x, [on.point, Stretch(on.x, on.low, on.point, on.facts).point]
    for place in places:
        f = f.xreplace({each: mark_for(*sign_of_part(each, on.inside)) for each in outermost(f)})
        inside = [c.xreplace({x: place}) for c in on.inside.conditions if c.has(x)]
        wanted = Facts([*inside, *([] if isinstance(on, Run) else [smooth(f, x).xreplace({x: place})])])
        there = f.xreplace({x: place})
        if not there.has(sp.nan, sp.zoo) and all(
            shown(c, on.facts, 0.5) for c in (*wanted.conditions, Positive(there))
        ):
            return True
    return False


def sign_of_part(operator: Operator, facts: Facts) -> tuple[int, bool]:
    """The sign that its body has throughout, or 0; and whether the operator is then known not to be 0."""
    if not isinstance(operator, Integral | Sum):
        return 0, False
    on = span(operator, facts)
    with suppress(NeedsSign):
        if isinstance(on, Run) or _order(on.high, on.low, facts) > 0:
            for way in (1, -1):
                if nonnegative_throughout(way * operator.body, on):
                    return way, positive_somewhere(way * operator.body, on)
    return 0, False


def mark_for(sign: int, strict: bool) -> sp.Expr:
    """An unknown number of that sign."""
    return sign * sp.Dummy("I", **{"positive" if strict else "nonnegative": True}) if sign else sp.Dummy("I", real=True)
