"""One integral or sum brought to the range of another, by a change of variable that their integrands suggest."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product

import sympy as sp

from derive.algebra.patience import attempt
from derive.checker.anchors import roots
from derive.checker.balls import ball
from derive.checker.calculus.cases import defined, equal
from derive.checker.calculus.ends import at_end
from derive.checker.calculus.forms import exchanged
from derive.checker.calculus.inner import INFINITE
from derive.checker.calculus.kernels import LINE
from derive.checker.calculus.parts import part, span, spelt
from derive.checker.calculus.stretches import Stretch
from derive.checker.conditions import needs_of
from derive.checker.facts import Facts
from derive.checker.identities import vanishes
from derive.checker.points import samples
from derive.checker.slopes import derivative
from derive.checker.terms import Integral, Operator, Ranged, Shown, Sum, Undefined, written
from derive.errors import Undecided

_MOST_GUESSES = 60


def aligned(source: Ranged, target: Ranged, facts: Facts) -> Iterator[Shown]:
    """Expressions equal to the source, over the range of the target or one that differs from it by a few terms."""
    if source.body.has(Operator) and (other := exchanged(source, facts)) is not None:
        with suppress(Undecided):
            yield Shown(spelt(other, facts), "the order may be exchanged, by the theorems of Fubini and Tonelli")
    if isinstance(source, Sum) and isinstance(target, Sum):
        yield from _reindexed(source, target)
    elif isinstance(source, Integral) and isinstance(target, Integral):
        yield from _substituted(source, target, facts)


def _reindexed(source: Ranged, target: Ranged) -> Iterator[Shown]:
    k, low, high = source.args[1:4]
    shifts = [a - b for a, b in ((low, target.low), (high, target.high)) if {a, b}.isdisjoint(INFINITE)]
    for shift in dict.fromkeys([*shifts, sp.S.One, -sp.S.One]):
        if shift != 0:
            moved = part(Sum, source.body.xreplace({k: k + shift}), k, low - shift, high - shift)
            yield Shown(moved, f"the index is shifted by {written(shift)}")
    for top in dict.fromkeys(a + b for a, b in ((high, target.low), (low, target.high)) if {a, b}.isdisjoint(INFINITE)):
        yield Shown(part(Sum, source.body.xreplace({k: top - k}), k, top - high, top - low), "the order is reversed")
    if low == -high and target.low != -target.high:
        both = source.body + source.body.xreplace({k: -k})
        yield Shown(source.body.xreplace({k: sp.S.Zero}) + part(Sum, both, k, sp.S.One, high), "k is paired with -k")


def _substituted(source: Ranged, target: Ranged, facts: Facts) -> Iterator[Shown]:
    u = sp.Dummy("u", real=True)
    x, on = source.variable, Stretch(u, target.low, target.high, facts)
    g = target.body.xreplace({target.variable: u})
    if source.low == -source.high and on.low != -on.high:
        folded = part(Integral, source.body + source.body.xreplace({x: -x}), x, sp.S.Zero, source.high)
        yield Shown(folded, "the range is folded about 0")
    for place in islice(dict.fromkeys(_guesses(source, g, on)), _MOST_GUESSES):
        if place != u and _may_fit(place, source, on) and (slope := attempt(lambda: _slope(place, source, on), 1.0)):  # noqa: B023
            moved = part(Integral, source.body.xreplace({x: place}) * slope, u, on.low, on.high)
            yield Shown(moved, f"the variable of one integral is changed to {written(place)}")


def _guesses(source: Ranged, g: sp.Expr, on: Stretch) -> Iterator[sp.Expr]:
    """The source's variable as a function of the target's."""
    (f, x, low, high), u = source.args[:4], on.x
    pairs = [(a, b) for a, b in product(_arguments(f, x), _arguments(g, u)) if a[0] == b[0]]
    for (_, a), (_, b) in pairs[:12]:
        for gap in dict.fromkeys((a - b, a.as_independent(x, as_Add=True)[1] - b.as_independent(u, as_Add=True)[1])):
            yield from _solutions(gap, x)
    if {low, high, *on.ends}.isdisjoint(INFINITE):
        share = (high - low) * (u - on.low) / (on.high - on.low)
        yield from (low + share, high - share)
    for a, b in product((low, high), on.ends):
        yield from () if {a, b} & {*INFINITE} else (a + u - b, a - u + b)
    yield from (-u, 1 / u, u**2, sp.sqrt(u), sp.exp(u), sp.exp(-u), sp.log(u), -sp.log(u), sp.tan(u), sp.atan(u))
    yield from (u / (1 + u), u / (1 - u), sp.sin(u), sp.cos(u), sp.asin(u), sp.acos(u), sp.sin(u) ** 2)
    for kind, b in _arguments(g, u):
        yield from (b, *([kind(b)] if kind is not sp.Pow else []))
    for kind, a in _arguments(f, x):
        yield from (root for gap in (a, *([kind(a)] if kind is not sp.Pow else [])) for root in _solutions(gap - u, x))


def _solutions(gap: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
    """A root of a square may have either sign, and so its |.| is dropped."""
    for root in roots(gap, x):
        yield root.replace(sp.Abs, lambda size: size)


def _arguments(f: sp.Expr, x: sp.Symbol) -> list[tuple[type, sp.Expr]]:
    nodes = (n for n in f.atoms(sp.Function, sp.Pow) if (n.is_Pow or len(n.args) == 1) and n.args[0].has(x))
    found = ((type(n), n.args[0]) for n in sorted(nodes, key=sp.default_sort_key) if n.free_symbols <= f.free_symbols)
    return list(dict.fromkeys(found))


def _may_fit(place: sp.Expr, source: Ranged, on: Stretch) -> bool:
    """A quick look at whether it leads into the source's range."""
    gaps = [gap for gap in (place - source.low, source.high - place) if not gap.has(*INFINITE)]
    points = samples(on.inside, {on.x, *place.free_symbols, *source.free_symbols}, 4)
    return place.has(on.x) and not any(ball(gap, point) < 0 for gap in gaps for point in points)


def _slope(place: sp.Expr, source: Ranged, on: Stretch) -> sp.Expr | None:
    """|dx/du|, if x = place is proved to map the stretch smoothly and one-to-one onto the source's range."""
    try:
        if not on.meets(needs_of(place)):
            return None
        place = on.smooth(place)
        way = on.sign(slope := derivative(place, on.x))
        ends = (at_end(place, on, -way), at_end(place, on, way)) if way else LINE
    except (Undecided, Undefined):
        return None
    fits = way and all(equal(a, b, on.facts) for a, b in zip(ends, (source.low, source.high), strict=True))
    return way * slope if fits else None


def proportional(source: Ranged, target: Ranged, facts: Facts) -> Shown | None:
    """The source as a multiple of the target."""
    on = span(target, facts)
    for value, reason in _itself_and_aligned(source, target, facts):
        scale, moved = value.as_independent(Operator, as_Add=False)
        if type(moved) is not type(target) or moved.args[1:4] != target.args[1:4]:
            continue
        ratio = moved.body / target.body
        inside = [on.point, on.point + sp.Rational(1, 7)] if isinstance(on, Stretch) else [on.low, on.low + 1, sp.S.One]
        for c in dict.fromkeys(sp.powsimp(ratio.xreplace({target.variable: place})) for place in inside):
            if not c.has(Operator) and defined(c, facts) and vanishes(moved.body - c * target.body, on.inside, 1.0):
                return Shown(scale * c * target, reason)
    return None


def _itself_and_aligned(source: Ranged, target: Ranged, facts: Facts) -> Iterator[Shown]:
    yield Shown(
        source, "the integrands are proportional" if isinstance(source, Integral) else "the terms are proportional"
    )
    yield from aligned(source, target, facts)
