"""What runs in the worker for a document: its coordinates, and Δ along them."""

from collections.abc import Iterator

import mpmath
import numpy as np
import sympy as sp

from derive.algebra.domain import Point
from derive.distance.divergences import pair
from derive.distance.subject import Question, Subject, subject_of
from derive.errors import Undecided
from derive.report.figures.plots import Rays
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at

_STEPS = tuple(sp.Rational(c, 10**k) for k in range(5) for c in (1, sp.Rational(3, 10)))[:-1]
_MOST_RAYS, _MOST_TRIED = 3, 8


def coordinates(question: Question) -> Iterator[Point]:
    """Each scalar coordinate with its true value. There are none if the vectors are too long to take apart."""
    subject = subject_of(question)
    try:
        yield dict(pair(subject.scalars, subject.point)[0])
    except Undecided:
        yield {}


def rays(question: Question) -> Iterator[Rays | str]:
    """Up to three coordinates, with those of different slopes first; or why there are none."""
    try:
        subject = subject_of(question).with_few_components()
        origin = _origin(subject)
        found = {}
        for w in subject.scalars.symbols[:_MOST_TRIED]:
            if len(points := _ray(subject, origin, w)) > 1:
                found[w] = points
                yield Rays(origin, _varied(found))
        if not found:
            yield "Δ is zero along every coordinate, or they are discrete"
    except (Undecided, OutOfReach) as why:
        yield str(why)


def _origin(subject: Subject) -> Point:
    """w* if it is given, and otherwise an unremarkable point. A potential without stars is looked at from 0."""
    model = subject.scalars
    if subject.point is not None and all(x.is_number for x in subject.point.values()) and subject.point:
        return subject.point
    if model.potential is not None and not model.potential.has(*model.stars.values()):
        origin = dict.fromkeys(model.symbols, sp.S.Zero)
        if model.potential.xreplace(origin) != 0:
            raise Undecided("the potential has no true parameter, and is not zero at the origin")
        return origin
    return model.domain.exact(0.6 + 0.1 * np.sin(np.arange(len(model.domain.ranges))), digits=2)


def _ray(subject: Subject, origin: Point, w: sp.Symbol) -> tuple[tuple[float, float], ...]:
    """On the side of w* where the prior leaves more room."""
    model = subject.scalars
    own = next(each for each in model.domain.ranges if each.variable == w)
    if own.parts and all(low == high or step for low, high, step in own.parts):
        return ()

    def inside(point: Point) -> bool:
        gaps = (gap.xreplace(point) for gap in model.domain.gaps())
        return all(bool(gap >= 0) for gap in gaps) and own.low.xreplace(point) < point[w] < own.high.xreplace(point)

    sides = [[(h, p) for h in _STEPS if inside(p := origin | {w: origin[w] + sign * h})] for sign in (1, -1)]
    if not (steps := max(sides, key=len)):
        return ()
    stars = {model.stars[v]: x for v, x in origin.items() if v in model.stars}
    values = values_at(subject.delta.formula, [point | stars for _, point in steps], 4, Budget(2e7))
    return tuple(
        (float(mpmath.log10(h.p) - mpmath.log10(h.q)), float(mpmath.log10(value)))
        for (h, _), value in zip(steps, values, strict=True)
        if mpmath.isfinite(value) and value > 0
    )


def _varied(
    found: dict[sp.Symbol, tuple[tuple[float, float], ...]],
) -> dict[sp.Symbol, tuple[tuple[float, float], ...]]:
    slopes = {w: round((p[-1][1] - p[-2][1]) / (p[-1][0] - p[-2][0]), 1) for w, p in found.items()}
    firsts = {slope: w for w, slope in reversed(slopes.items())}.values()
    distinct = {tuple(round(y, 2) for _, y in p): w for w, p in reversed(found.items())}.values()
    chosen = sorted((w for w in found if w in distinct), key=lambda w: w not in firsts)[:_MOST_RAYS]
    return {w: points for w, points in found.items() if w in chosen}
