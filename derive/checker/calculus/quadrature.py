"""Integrals without parameters, in ball arithmetic with a proved error.

The range is cut into sides, each a copy of (0, 1] with its cut or its infinity at 0. A cell starts with its width times
the range of the integrand on it. The cell with the widest ball then gets a Gauss rule with a proved error, or is split.
No peak can hide, since a cell is only left alone on a bound over all of it. Stopping early leaves a wide, true ball.
"""

import heapq
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise

import sympy as sp
from flint import acb, arb, ctx

from derive.checker.balls import ball
from derive.checker.calculus.formulas import compiled, with_constants_enclosed, with_ranges
from derive.checker.calculus.steady import far_out, steadied
from numeric.effort import OutOfReach
from numeric.rigorous.branches import X, has_kinks, leading, plain, resolved, separated
from numeric.rigorous.formula import floor_on, sign_on
from numeric.rigorous.gauss import shortest_rule
from numeric.rigorous.intervals import INFINITY, ONE, ZERO, Interval, around, times
from numeric.rigorous.tails import mass_bound
from numeric.switches import is_small

UNKNOWN = arb(0, INFINITY)
_SECONDS, _SECONDS_ONCE_FAIR, _FAIR_BITS = 0.8, 0.25, 40
_DEEPEST = arb(2) ** -(2**18)

Piece = tuple[sp.Expr, sp.Expr, sp.Expr]
"""An integrand, and its ends in order."""


def working_bits(f: sp.Basic, bits: int) -> int:
    """Enough for cancellation beside a cut, and for the large or small numbers in f."""
    sizes = (max(abs(r.p), r.q).bit_length() for r in f.atoms(sp.Rational))
    return 2 * bits + 30 + min(2 * max(sizes, default=0), 2000)


def landmarks(f: sp.Expr, x: sp.Symbol) -> set[sp.Expr]:
    """Where a peak is likely: the roots of linear parts and the vertices of quadratic ones."""
    found = {sp.S.Zero}
    for node in f.atoms(sp.Pow, sp.exp, sp.cosh, sp.Abs, sp.log):
        u = node.args[0]
        if u.has(x) and u.is_polynomial(x) and is_small(u, 60) and 0 < (p := sp.Poly(u, x)).degree() <= 2:
            found.add(-p.all_coeffs()[1] / (p.degree() * p.LC()))
    return found


def sides(f: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> Iterator[sp.Expr]:
    """Functions of X whose integrals over (0, 1] add up to that of f."""
    f = sp.powsimp(f, combine="exp", deep=False) if f.is_Mul else f
    cuts = [low]
    for mark in sorted(landmarks(f, x), key=lambda mark: ball(mark).mid()):
        if (cuts[-1] == -sp.oo or ball(mark - cuts[-1]) > 0) and (high == sp.oo or ball(high - mark) > 0):
            cuts.append(mark)
    for a, b in pairwise([*cuts, high]):
        if a == -sp.oo or b == sp.oo:
            start, way = (a, 1) if b == sp.oo else (b, -1)
            yield _moved(f, x, start + way * X)
            yield _moved(f, x, start + way / X) / X**2
        else:
            yield from (_moved(f, x, end + way * (b - a) / 2 * X) * (b - a) / 2 for end, way in ((a, 1), (b, -1)))


def _moved(f: sp.Expr, x: sp.Symbol, place: sp.Expr) -> sp.Expr:
    def visit(node: sp.Expr) -> sp.Expr:
        if isinstance(node, sp.exp) and node.has(x) and node.exp.is_polynomial(x) and is_small(node.exp, 60):
            # Multiplied out, since terms that cancel at a peak would blur it.
            level, rest = sp.expand(node.exp.xreplace({x: place})).as_independent(X, as_Add=True)
            return sp.exp(level) * sp.exp(rest)
        return place if node == x else node.func(*map(visit, node.args)) if node.has(x) else node

    return visit(f)


def tail_bound(f: sp.Expr, cell: Interval) -> arb:
    """∫|f| over a cell that reaches 0 is at most this. The bound is the integral of a sum of powers of X above |f|."""
    try:
        f = far_out(f, cell)
        f = with_ranges(f if has_kinks(f) else steadied(f), cell)
        return mass_bound(sp.powsimp(f, combine="exp"), cell)
    except (OutOfReach, TypeError):
        return INFINITY


@dataclass(frozen=True)
class _Cell:
    whole: sp.Expr
    scale: arb
    ends: Interval

    @cached_property
    def sharp(self) -> sp.Expr:
        return resolved(self.whole, lambda s: sign_on(s, self.ends), lambda u: floor_on(u, self.ends))

    @cached_property
    def f(self) -> sp.Expr:
        return self.sharp if has_kinks(self.sharp) else steadied(self.sharp)

    @property
    def wide(self) -> bool:
        return bool(self.ends.high > 4 * self.ends.low)

    def rough(self) -> arb:
        low, high = self.ends
        values = compiled(self.f).range(self.ends)
        if self.f.has(sp.gamma, sp.erfc):
            values = values.meet(compiled(far_out(self.f, self.ends)).range(self.ends))
        found = times(values, around(high - low))
        if low.is_zero() or (self.wide and high < 1 and not found.size < INFINITY):
            most = tail_bound(self.f, Interval(ZERO, high))
            found = found.meet(Interval(-most, most))
        return self.scale * found.ball if found.size < INFINITY else UNKNOWN

    def diverges(self) -> int:
        """The sign of the infinity, if f is at least a multiple of 1/X in size down to 0."""
        if not self.ends.low.is_zero() or has_kinks(self.f):
            return 0
        p, g = leading(self.f)
        sign = compiled(g).range(self.ends).sign if ball(p + 1) <= 0 else 0
        return (sign or 0) * (1 if self.scale > 0 else -1 if self.scale < 0 else 0)

    def by_rule(self, size: arb, bits: int) -> arb | None:
        """With an error of 2^-bits of `size`, or of the cell's own size. A wide cell is integrated in ln X."""
        if self.ends.low.is_zero() or has_kinks(self.f):
            return None
        f, wide = compiled(self.f), self.wide
        low, high = (end.log() if wide else end for end in self.ends)

        def at(u: arb) -> list[arb]:
            return [self.scale * (f.at(u.exp()) * u.exp() if wide else f.at(u))]

        def sizes(box: acb) -> list[arb] | None:
            value = f.analytic(box.exp(), box) if wide else f.analytic(box)
            return None if value is None else [(self.scale * value * (box.exp() if wide else 1)).abs_upper()]

        if sizes(acb(low.union(high))) is None:
            return None
        seen = (at(low + (high - low) * t / 7)[0].abs_lower() * min((high - low).lower(), ONE) for t in (1, 3, 6))
        size = max([size, *(value.mid() for value in seen if value.is_finite())])
        rule = shortest_rule(sizes, low, high, [size / 2**bits], 12 + bits // 3) if size > 0 else None
        value = rule.apply(at)[0] if rule else UNKNOWN
        return value if value.is_finite() else None

    def halves(self) -> list["_Cell"]:
        low, high = self.ends
        if low.is_zero():
            middle = high * min(high, ONE / 4)
        else:
            middle = (low * high).sqrt().mid() if self.wide else ((low + high) / 2).mid()
        if not (low < middle < high and middle > _DEEPEST):
            return []
        return [_Cell(self.sharp, self.scale, ends) for ends in (Interval(low, middle), Interval(middle, high))]


def enclosed(pieces: list[Piece], x: sp.Symbol, bits: int) -> arb:
    """The sum of the integrals, for integrands that are real. It is ±∞ if that is proved, and at worst `UNKNOWN`."""
    with ctx.workprec(working_bits(sp.Tuple(*(part for piece in pieces for part in piece)), bits)):
        try:
            parts = (side.as_independent(X, as_Add=False) for f, *ends in pieces for side in sides(f, x, *ends))
            return _refined([_whole_side(*part) for part in parts if part[0] != 0], bits)
        except (OutOfReach, TypeError):
            return UNKNOWN


def _whole_side(scale: sp.Expr, f: sp.Expr) -> _Cell:
    return _Cell(separated(plain(with_constants_enclosed(f))), ball(scale, {}, ctx.prec), Interval(ZERO, ONE))


def _refined(cells: list[_Cell], bits: int) -> arb:
    start, order = time.process_time(), count()
    waiting: list[tuple[arb, int, arb, _Cell]] = []
    total, size, infinities = ZERO, ZERO, set[int]()

    def add(cell: _Cell) -> None:
        value = cell.rough()
        value = value if value.is_finite() else UNKNOWN
        heapq.heappush(waiting, (-value.rad(), next(order), value, cell))

    for cell in cells:
        add(cell)
    patience = max(1.0, bits / 128)
    while waiting:
        widest = -waiting[0][0] * len(waiting)
        spent = (time.process_time() - start) / patience
        goal = size / 2 ** (min(bits, _FAIR_BITS) if spent > _SECONDS_ONCE_FAIR else bits)
        if widest <= goal or spent > _SECONDS or (infinities and widest.is_finite()):
            break
        *_, rough, cell = heapq.heappop(waiting)
        if not rough.is_finite() and (sign := cell.diverges()):
            infinities.add(sign)
            continue
        value = rough if rough.rad() <= rough.abs_lower() / 2**bits else cell.by_rule(size, bits)
        if value is None and (halves := cell.halves()):
            size = max(size, rough.abs_lower())
            for half in halves:
                add(half)
            continue
        value = rough if value is None else value
        if not value.is_finite():
            return UNKNOWN
        total, size = total + value, max(size, value.abs_lower())
    total = sum((value for *_, value, _ in waiting), total)
    if not total.is_finite() or len(infinities) > 1:
        return UNKNOWN
    return infinities.pop() * INFINITY if infinities else total
