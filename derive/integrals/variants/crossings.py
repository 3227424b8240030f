"""The volume in one dimension where Δ is itself an integral: the prior's mass between the points at which Δ = ε."""

import math
from collections.abc import Callable
from itertools import pairwise

import mpmath
import sympy as sp
from mpmath import mpf

from numeric.approximation import Approximation
from numeric.arithmetic import Arb
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import Point, exact, frame_at, values_at
from numeric.free_energy import Infinite
from numeric.inert import Integral
from numeric.problem import Problem
from numeric.stable import stabilised
from numeric.switches import solutions

_EVEN_POINTS = 48
_SCAN_DIGITS = 10

Gaps = Callable[[list[mpf], int], list[mpf]]


def valleys(problem: Problem) -> list[sp.Expr] | None:
    """Where Δ may have one, or None unless each has a formula."""
    (axis,), roots = problem.axes, {sp.S.Zero}
    for switch in sum(problem.switches[0], ()):
        if (found := solutions(switch, axis.variable)) is None:
            return None
        roots |= {root for root in found if root.is_extended_real}
    return sorted(roots, key=sp.default_sort_key)


def log_volume(problem: Problem, m: sp.Expr, digits: int) -> Approximation:
    (axis,), length = problem.axes, 1 + int(m).bit_length() // 3
    x = axis.variable

    def gaps(points: list[mpf], wanted: int) -> list[mpf]:
        """ln(Δ/ε), which is nearly linear in the logarithm of the distance from a valley."""
        values = _values(m * problem.potential, [{x: exact(point)} for point in points], wanted, length)
        if any(mpmath.isnan(value) for value in values):
            raise OutOfReach("an integral in Δ does not converge")
        return [mpmath.log(max(value, mpf(10) ** -99)) for value in values]

    with mpmath.workdps(digits + 4 * length + 30):
        ends = [values_at(end, [{}], mpmath.mp.dps)[0] for end in (axis.low, axis.high)]
        anchors = [values_at(root, [{}], mpmath.mp.dps)[0] for root in valleys(problem) or [sp.S.Zero]]
        anchors = [anchor for anchor in anchors if ends[0] <= anchor <= ends[1]] or [sum(ends) / 2]
        scan = _scan(gaps, ends, anchors, min(axis.reach, 1e30)) if axis.density != 0 else []
        cuts = [axis.low] * bool(scan and scan[0][1] <= 0)
        for (a, first), (b, second) in pairwise(scan):
            if (first <= 0) != (second <= 0):
                cuts.append(exact(_root(gaps, a, b, min(anchors, key=lambda anchor: abs(anchor - a)), digits + 3)))
        cuts += [axis.high] * (len(cuts) % 2)
        parts = [Integral(axis.density, (x, a, b)) for a, b in zip(cuts[::2], cuts[1::2], strict=True)]
        for place, mass in axis.atoms:
            parts += [mass] * (values_at(m * problem.potential, [{x: place}], digits)[0] <= 1)
    if not parts:
        raise Infinite("Δ > ε almost everywhere")
    (value,) = _values(sp.log(sp.Add(*parts, evaluate=False), evaluate=False), [{}], digits + 3, length)
    if not mpmath.isfinite(value):
        raise OutOfReach("the prior's mass between the points at which Δ = ε did not converge")
    return Approximation(value, mpf(10) ** -digits / 4)


def _values(f: sp.Expr, points: list[Point], digits: int, spare: int) -> list[mpf]:
    """With `spare` digits for what cancels beside a valley, and more where that is not enough."""
    nats, found = digits * math.log(10) + 2, [mpmath.nan] * len(points)
    for boost in (1, 4):
        if missing := [i for i, value in enumerate(found) if mpmath.isnan(value)]:
            depth = boost * (2.2 * nats + 20 + 2.4 * spare)
            arithmetic = Arb(math.ceil((depth + 20) / math.log(2)))
            with arithmetic.scope():
                frame = frame_at(arithmetic, [points[i] for i in missing], nats, depth, Budget())
                for i, number in zip(missing, frame.values(stabilised(f)), strict=True):
                    found[i] = arithmetic.to_mpf(number)
    return found


def _scan(gaps: Gaps, ends: list[mpf], anchors: list[mpf], reach: float) -> list[tuple[mpf, mpf]]:
    """Points with their gaps: evenly spread, closing in on each anchor, and refined wherever Δ turns near ε."""
    low, high = (mpmath.asinh(max(-reach, min(end, reach))) for end in ends)
    shares = [mpf(10) ** -40, *((k + mpf(0.41)) / _EVEN_POINTS for k in range(_EVEN_POINTS)), 1 - mpf(10) ** -40]
    points = [mpmath.sinh(low + (high - low) * share) for share in shares]
    points += [a + side * mpf(2) ** k for a in anchors for side in (-1, 1) for k in range(-6, 5)]
    points = [point for point in points if ends[0] < point < ends[1]]
    known = dict(zip(points, gaps(points, _SCAN_DIGITS), strict=True))
    for anchor in anchors:
        for side in (side for side, end in zip((-1, 1), ends, strict=True) if anchor != end):
            before = mpmath.inf
            for k in (2**j for j in range(3, 30)):
                if not ends[0] < (point := anchor + side * mpf(2) ** -k) < ends[1]:
                    continue
                if point == anchor:
                    raise OutOfReach("Δ = ε too close to a valley")
                (known[point],) = gaps([point], _SCAN_DIGITS)
                if known[point] < -1 or abs(known[point] - before) < 1e-9:
                    break
                before = known[point]
    for _ in range(200):
        scan = sorted(known.items())
        points = [
            point
            for (a, left), (b, gap), (c, right) in zip(scan, scan[1:], scan[2:], strict=False)
            if gap * (left - gap) > 0 <= gap * (right - gap) and abs(gap) < 2 * max(abs(left - gap), abs(right - gap))
            if not any(a < anchor < c for anchor in anchors)
            for point in ((a + b) / 2, (b + c) / 2)
        ]
        if not points:
            return scan
        known |= zip(points, gaps(points, _SCAN_DIGITS), strict=True)
    raise OutOfReach("the points at which Δ = ε could not be isolated")


def _root(gaps: Gaps, a: mpf, b: mpf, anchor: mpf, digits: int) -> mpf:
    """By the Anderson–Björck method, in the logarithm of the distance from the anchor if that lies to one side."""
    side = mpmath.sign(a - anchor) if (a - anchor) * (b - anchor) > 0 else 0

    def place(t: mpf) -> mpf:
        return anchor + side * mpmath.exp(t) if side else a + t * (b - a)

    s, t = (mpmath.log(abs(end - anchor)) for end in (a, b)) if side else (mpf(0), mpf(1))
    fs, ft = gaps([a, b], digits + 4)
    for _ in range(40 + 4 * digits):
        if fs * ft > 0:
            break
        # Bisection takes over at a jump or a plateau.
        u = t - ft * (t - s) / (ft - fs) if max(abs(fs), abs(ft)) < 200 else (s + t) / 2
        (fu,) = gaps([place(u)], digits + 4)
        if abs(u - t) < mpf(10) ** -digits and (abs(fu) < mpf(10) ** -digits or abs(u - s) < mpf(10) ** -digits):
            return place(u)
        s, fs = (t, ft) if fu * ft <= 0 else (s, fs * (1 - fu / ft if abs(fu) < abs(ft) else mpf(0.5)))
        t, ft = u, fu
        if fu == 0:
            return place(u)
    raise OutOfReach("a point at which Δ = ε could not be found to these digits")
