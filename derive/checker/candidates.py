"""The points at which a false claim is most likely to show it."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice, pairwise, permutations, product
from random import Random

import sympy as sp
from flint import arb, ctx, fmpq

from derive.checker.anchors import roots
from derive.checker.balls import ball, holds, sign
from derive.checker.conditions import (
    Comparison,
    Condition,
    Positive,
    Zero,
    branches,
    compared,
    conjuncts,
)
from derive.checker.facts import Facts, in_order
from derive.checker.points import Exact, Region, probes, rational, samples
from derive.checker.reals import proposal
from derive.checker.terms import Claim, Operator

_MOST_PARTS = 12
_MOST_ORDERED = 4
_MOST_LATTICE = 400


def critical_parts(claim: Claim) -> list[sp.Expr]:
    """Expressions at whose zeros a side turns, jumps, peaks or ends."""
    found: list[sp.Expr] = []
    for side in (claim.left, claim.right):
        found += [c.expression for c in side.needs.atomic() if isinstance(c, Comparison)]
        for part in sp.preorder_traversal(side.value):
            if isinstance(part, sp.Piecewise):
                tests = (c for _, taken in branches(part) for c in taken.atomic())
                found += [c.expression for c in tests if isinstance(c, Comparison)]
            elif isinstance(part, sp.Min | sp.Max):
                found += [a - b for a, b in pairwise(part.args)]
            elif isinstance(part, sp.Expr) and (part.is_Function or part.is_Pow):
                found.append(part.args[0])
    found.append(claim.left.value - claim.right.value)
    usable = (e for e in found if e.free_symbols and e.free_symbols <= claim.symbols and not e.has(Operator, sp.oo))
    return list(dict.fromkeys(usable))[-_MOST_PARTS:]


def proposed(claim: Claim, region: Region) -> Iterator[Exact]:
    """The solver's points: against the relation, with one side undefined, and on each side of each critical part."""
    left, right = claim.left, claim.right
    goals: list[tuple[Condition, ...]] = []
    if not (left.value - right.value).has(sp.oo, -sp.oo, sp.nan):
        goals.append((left.needs, right.needs, compared(left.value, claim.relation, right.value).negated()))
    for own, other in ((left, right), (right, left)):
        for lost in (c.negated() for c in conjuncts(other.needs)):
            goals.append((own.needs, Positive(lost.args[0]) if isinstance(lost, Comparison) else lost))
    goals += [(side,) for part in critical_parts(claim) for side in (Positive(part), Positive(-part), Zero(part))]
    for base in samples(region.facts, region.symbols, 1):
        for goal in goals:
            if not any(c.has(Operator) for c in goal) and (guess := proposal(region.facts.also(*goal))) is not None:
                yield from _within(region, base | guess)


def _within(region: Region, point: Exact) -> Iterator[Exact]:
    if (found := region.completed({symbol: point[symbol] for symbol in region.free})) is not None:
        yield found


def origins(region: Region) -> Iterator[Exact]:
    for value in (sp.S.Zero, sp.S.One):
        yield from _within(region, dict.fromkeys(region.free, value))


def orderings(region: Region) -> Iterator[Exact]:
    """A point for each order and each pattern of signs of the variables."""
    free = region.free
    for order in permutations(free) if 1 < len(free) <= _MOST_ORDERED else ():
        yield from samples(region.facts.also(*(Positive(b - a) for a, b in pairwise(order))), region.symbols, 2)
    unsigned = [x for x in free if not x.is_nonnegative][:_MOST_ORDERED]
    for signs in product((1, -1), repeat=len(unsigned)) if len(unsigned) > 1 else ():
        wanted = (Positive(s * x) for s, x in zip(signs, unsigned, strict=True))
        yield from samples(region.facts.also(*wanted), region.symbols, 1)


def lattice(region: Region) -> Iterator[Exact]:
    """Every small value of the whole variables."""
    whole = [x for x in region.free if x.is_integer]
    for base in samples(region.facts, region.symbols, 1) if whole else ():
        count = max(3, int(_MOST_LATTICE ** (1 / len(whole))))
        ranges = []
        for x in whole:
            low, high = region.ends(x, {})
            start = int(low.ceil()) if low is not None else -count // 2 if high is None else int(high.floor()) - count
            ranges.append(sorted(range(start, start + count + 1), key=abs))
        for values in islice(product(*ranges), 2 * _MOST_LATTICE):
            yield from _within(region, base | dict(zip(whole, map(sp.Integer, values), strict=True)))


def exact_zeros(claim: Claim, region: Region) -> Iterator[Exact]:
    """At the zeros of the critical parts, and just beside them."""
    for part in critical_parts(claim):
        for x in in_order(part.free_symbols & set(region.free))[:3]:
            for root, base in product(roots(part, x)[:3], probes(region.facts, region.symbols, 2)):
                value = root.xreplace(base)
                if not (centre := ball(value, bits=512)).is_finite() or not abs(centre) < 1e300:
                    continue
                near = rational(centre.mid().fmpq()) if centre.is_zero() or abs(centre) > 1e-300 else sp.S.Zero
                if x.is_integer:
                    places = [sp.floor(near) + k for k in (-1, 0, 1, 2)]
                else:
                    places = [near, value, *(near + s * sp.Rational(1, 10**k) for k in (1, 3, 9, 30) for s in (1, -1))]
                for place in dict.fromkeys(places):
                    yield from _within(region, base | {x: place})


def quarter_turns(claim: Claim, region: Region) -> Iterator[Exact]:
    """Where a sine or a cosine peaks or vanishes: exactly, or as nearly as an integer can come."""
    angles = {call.args[0] for call in (claim.left.value - claim.right.value).atoms(sp.sin, sp.cos, sp.tan)}
    usable = sorted((u for u in angles if u.free_symbols <= claim.symbols), key=sp.default_sort_key)[:4]
    for angle, base in product(usable, samples(region.facts, region.symbols, 2)):
        for x in in_order(angle.free_symbols & set(region.free))[:2]:
            along = angle.xreplace({other: value for other, value in base.items() if other != x})
            places = _near_turns(along, x) if x.is_integer else _at_turns(along, x, base[x])
            for place in places:
                yield from _within(region, base | {x: place})


def _at_turns(angle: sp.Expr, x: sp.Symbol, near: sp.Expr) -> list[sp.Expr]:
    turns = ball(2 * angle / sp.pi, {x: near})
    if not abs(turns) < 1e30:
        return []
    first = int(turns.mid().floor().unique_fmpz())
    return [root for k in range(first - 3, first + 5) for root in roots(angle - k * sp.pi / 2, x)]


def _near_turns(angle: sp.Expr, n: sp.Symbol) -> list[sp.Expr]:
    """The denominators of the best fractions for the turn that one step makes."""
    if not 1e-30 < abs(step := ball(2 * angle.diff(n) / sp.pi, bits=256)) < 1e30:
        return []
    fractions = sp.continued_fraction_convergents(sp.continued_fraction_iterator(rational(step.mid().fmpq())))
    return [sp.Integer(k * fraction.q) for fraction in islice(fractions, 40) for k in (1, -1, 2)]


def crossings(claim: Claim, region: Region, points: list[Exact]) -> Iterator[Exact]:
    """Very near a zero of each critical part that changes sign between two of the points."""
    for part in critical_parts(claim) if not any(x.is_integer for x in region.free) else ():
        signed = [(point, sign(ball(part, point))) for point in sorted(points, key=_position) if _moderate(point)]
        changes = [(a, b, s) for (a, s), (b, t) in pairwise(signed) if s and t and s != t]
        for a, b, first in changes[:3]:
            low, high = sp.S.Zero, sp.S.One
            for _ in range(160):
                middle = (low + high) / 2
                point = {x: a[x] + middle * (b[x] - a[x]) for x in region.free}
                found = sign(ball(part, point | {s: v.xreplace(point) for s, v in region.fixed.items()}, 256))
                low, high = (middle, high) if found == first else (low, middle)
            yield from _within(region, point)


def _position(point: Exact) -> list[sp.Expr]:
    return list(point.values())


def _moderate(point: Exact) -> bool:
    return all(value.is_Rational and abs(value) < 1000 for value in point.values())


def descent(start: Exact, region: Region, height: Callable[[Exact], arb | None], steps: int) -> Iterator[Exact]:
    """A pattern search for the least height. Each point is yielded before its height is asked."""
    random, point, least = Random(0), start, height(start)
    sizes = {x: max(abs(start[x]) / 4, sp.S.One) if x.is_integer else (abs(start[x]) or sp.S.One) / 4
             for x in region.free}  # fmt: skip
    for step in range(steps if least is not None else 0):
        # Moves of several variables at once follow a valley that lies across the axes.
        turn = step % (len(region.free) + (len(region.free) > 1))
        moving = region.free[turn : turn + 1] or region.free
        shifts = {x: sizes[x] * (random.choice((1, 1, -1)) if len(moving) > 1 else 1) for x in moving}
        better = False
        for direction in (1, -1):
            moved = {x: _rounded(point[x] + direction * shift, shift, x) for x, shift in shifts.items()}
            for found in _within(region, point | moved):
                yield found
                if (value := height(found)) is not None and value < least:
                    point, least, better = found, value, True
            if better:
                break
        if len(moving) == 1:
            size = sizes[moving[0]] * (2 if better else sp.Rational(1, 3))
            sizes[moving[0]] = max(size, sp.S.One) if moving[0].is_integer else size


def _rounded(value: sp.Rational, step: sp.Rational, x: sp.Symbol) -> sp.Rational:
    unit = 1 if x.is_integer else sp.Integer(2) ** (abs(step.p).bit_length() - step.q.bit_length() - 6)
    return sp.floor(value / unit + sp.S.Half) * unit


def simpler(point: Exact, region: Region) -> Iterator[Exact]:
    """Points that differ from this one by having a plainer number in one place, the plainest first."""
    for x in region.free:
        if not point[x].is_Rational:
            continue
        value, plain = Fraction(point[x].p, point[x].q), [Fraction(n) for n in (1, -1, 2, -2, 0.5, -0.5, 3)]
        powers = [Fraction(10) ** (s * k) * (1 if value > 0 else -1) for k in (1, 2, 3, 6, 12) for s in (1, -1)]
        near = [value.limit_denominator(10**k) for k in (0, 1, 2, 3, 4, 6, 9, 12, 20, 30, 50)]
        for other in sorted({*plain, *powers, *near}, key=_height):
            if _height(other) < _height(value) and (other.denominator == 1 or not x.is_integer):
                yield from _within(region, point | {x: sp.Rational(other)})


def _height(value: Fraction) -> tuple[int, bool, bool]:
    return max(abs(value.numerator), value.denominator), value < 0, value.denominator > 1


def neighbours(point: Exact, region: Region) -> Iterator[Exact]:
    """Points close by, which differ in every variable and lie in no special position."""
    random = Random(0)
    for scale in (3, 3, 3, 3, 9, 9, 9, 9, 40, 40, 40, 40, 120, 120):
        moved = {}
        for x in region.free:
            step = sp.Rational(random.choice((-1, 1)) * random.randint(100, 996), 997 * 10**scale)
            moved[x] = point[x] + (random.choice((-2, -1, 1, 2)) if x.is_integer else step * (abs(point[x]) or 1))
        yield from _within(region, moved)


def finite_set(facts: Facts, symbols: set[sp.Symbol], most: int = 2000) -> list[Exact] | None:
    """Every point, if the variables are whole and their ranges short."""
    region = Region(facts, symbols)

    def extended(points: list[Exact], x: sp.Symbol) -> list[Exact] | None:
        found: list[Exact] = []
        for point in points:
            low, high = region.ends(x, point)
            if low is None or high is None or len(found) + (high - low) > fmpq(most):
                return None
            # One more at each end, since an irrational end has been rounded.
            found += [point | {x: sp.Integer(n)} for n in range(int(low.floor()) - 1, int(high.ceil()) + 2)]
        return found

    for order in permutations(region.free) if len(region.free) < 4 and all(x.is_integer for x in region.free) else ():
        points: list[Exact] | None = [{}]
        for x in order:
            points = None if points is None else extended(points, x)
        if points is not None:
            full = [point | {s: value.xreplace(point) for s, value in region.fixed.items()} for point in points]
            with ctx.workprec(128):
                return [p for p in full if not any(holds(c, p) is False for c in region.facts.conditions)]
    return None
