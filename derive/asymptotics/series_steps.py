"""A checked series of Δ as one formula and as steps, in ascending order and with its O(...)."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import mpmath
import sympy as sp

from derive.algebra.domain import Point
from derive.asymptotics.coordinates import coordinates
from derive.asymptotics.remainder import check, remainder
from derive.asymptotics.series import Case, DeltaSeries
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.printing import display
from derive.language.steps import series_step, step
from derive.language.vectors import component, split_name, starred, symbol
from derive.results import Dimension, Step
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at
from numeric.inert import nesting

_LONGEST_INLINE = 90
_LONGEST_SHOWN = 480


def with_series(result: Dimension, subject: Subject, order: int) -> Dimension:
    try:
        found = DeltaSeries(coordinates(subject, result.delta, order), order)
        check(found)
    except (Undecided, OutOfReach) as why:
        reason = f"there is no series of Δ to order {order}" + (" either" if str(why) == result.reason else f": {why}")
        return replace(result, reason=f"{result.reason}; and {reason}" if result.reason else reason)
    steps = _Page(found, {line.name for line in subject.model.source.lines}, subject.symmetry is not None).steps()
    return replace(result, series=_formula(found), steps=(*result.steps, *steps))


def _condition(found: DeltaSeries, case: Case) -> sp.Basic:
    ends = []
    for r, whole in zip(case.stars.ranges, found.stars.ranges, strict=True):
        ends += [r.variable > r.low] * (r.low != whole.low) + [r.variable < r.high] * (r.high != whole.high)
    return sp.And(*ends, *(switch > 0 for switch in case.switches))


def _shown(found: DeltaSeries, case: Case) -> list[tuple[sp.Expr, sp.Expr]]:
    """(shape, coefficient), largest first."""
    variables = [(a.h, a.size) for a in found.axes]

    def place(key: tuple[Fraction, sp.Expr]) -> tuple[object, ...]:
        powers = key[1].as_powers_dict()
        logs = sum(k for base, k in powers.items() if isinstance(base, sp.log))
        return key[0], -logs, [-powers.get(h, 0) - powers.get(size, 0) for h, size in variables], str(key[1])

    return [(key[1], case.terms[key]) for key in sorted(case.terms, key=place) if key[0] <= found.order]


def _in_steps(found: DeltaSeries, steps: list[sp.Expr]) -> Point:
    """What to put for the steps and their sizes."""
    values: Point = {}
    for axis, h in zip(found.axes, steps, strict=True):
        values |= {axis.h: h, axis.size: h if axis.side == 1 else sp.Abs(h)}
        values |= {axis.size**k: h**k for k in range(2, found.order + 1, 2)}
    return values


def _formula(found: DeltaSeries) -> sp.Expr:
    values = _in_steps(found, [found.meanings.get(axis.w, axis.w - axis.star) for axis in found.axes])
    branches = [
        (sp.Add(*(c * shape.xreplace(values) for shape, c in _shown(found, case))), _condition(found, case))
        for case in found.cases
    ]
    return sp.Piecewise(*branches[:-1], (branches[-1][0], True)).xreplace(found.meanings)


class _Page:
    def __init__(self, found: DeltaSeries, taken: set[str], in_angles: bool) -> None:
        self.found, self.in_angles, self.named = found, in_angles, dict[sp.Expr, sp.Symbol]()
        self.letter, self.constant = (
            next(name for name in (*names, names[0] * 2) if not any(t.partition("_")[0] == name for t in taken))
            for names in ("hδuξ", "CABK")
        )
        # Not declared real, so that |h|³ is left as it is.
        own = [axis for axis in found.axes if axis.w not in found.meanings]
        self.moved = own if any(axis.star != 0 for axis in own) else []
        self.hs = [sp.Symbol(self._name(axis.w) if axis in self.moved else axis.w.name) for axis in found.axes]

    def _name(self, w: sp.Symbol) -> str:
        stem, index = split_name(w.name)
        if len(self.found.axes) == 1:
            return self.letter
        alone = all(split_name(axis.w.name)[0] == stem for axis in self.found.axes)
        return str(component(sp.Symbol(self.letter if alone else f"{self.letter}_{stem}"), index).name)

    def steps(self) -> Iterator[Step]:
        for case in self.found.cases:
            yield self._series(case)
        for c, name in self.named.items():
            if len(display(c)) < _LONGEST_SHOWN:
                yield step("{} = {}", name, c, because="a coefficient of that series")
        if long := [name for c, name in self.named.items() if len(display(c)) >= _LONGEST_SHOWN]:
            because = "the JSON output and the Python result have the whole series"
            yield step(", ".join(["{}"] * len(long)) + "‹: too long to print›", *long, because=because)

    def _coefficient(self, c: sp.Expr) -> sp.Expr:
        if not nesting(c) and len(display(c)) <= _LONGEST_INLINE:
            return c
        if not c.free_symbols:
            digits = 12 if nesting(c) < 2 else 8
            (value,) = values_at(c, [{}], digits, Budget())
            return sp.Float(mpmath.nstr(value, digits - 2), digits - 2)
        return self.named.setdefault(c, sp.Symbol(f"{self.constant}_{len(self.named) + 1}"))

    def _whole_step(self) -> sp.Symbol:
        """The name of w − w* in the remainder."""
        if len(self.hs) == 1:
            return self.hs[0]
        if self.found.meanings or self.moved:
            return sp.Symbol(self.letter)
        stems = {split_name(h.name)[0] for h in self.hs}
        return sp.Symbol(stems.pop() if len(stems) == 1 else "w")

    def _definitions(self) -> list[sp.Eq]:
        """One serves for all the components of a vector, at a general w*."""
        found, pairs = self.found, {}
        for axis, h in zip(found.axes, self.hs, strict=True):
            if axis.w in found.meanings:
                pairs[h] = found.meanings[axis.w]
            elif axis.star.is_Symbol and len(found.axes) > 1:
                whole = symbol(split_name(axis.w.name)[0])
                pairs[sp.Symbol(split_name(h.name)[0])] = whole - starred(whole)
            elif axis in self.moved:
                pairs[h] = axis.w - axis.star
        return [sp.Eq(*pair, evaluate=False) for pair in pairs.items()]

    def _series(self, case: Case) -> Step:
        found, values = self.found, _in_steps(self.found, self.hs)
        terms = [(self._coefficient(c), shape.xreplace(values)) for shape, c in _shown(found, case)]
        degree, logs = remainder(found, case)
        power = sp.Rational(degree.numerator, degree.denominator)
        h = self._whole_step()
        size = h if len(self.hs) == 1 and found.axes[0].side == 1 else sp.Abs(h)
        rest = (h if len(self.hs) == 1 and power.is_Integer else size) ** power * sp.log(size) ** logs
        # Lengths and angles are positive without saying.
        edges = (a for a in found.axes if a.side and a.w not in found.meanings and not self.in_angles)
        walls = [a.w > a.star if a.side == 1 else a.w < a.star for a in edges]
        because = f"the series of Δ to order {found.order}" + " at a general w*" * any(c.free_symbols for c, _ in terms)
        if found.held:
            because += f", with {', '.join(map(display, found.held))} at the true value"
        because += f", {found.method}. Its remainder was checked numerically"
        if any(c.is_Float for c, _ in terms):
            because += ". The decimals stand for exact coefficients, which the JSON output has"
        return series_step(terms, rest, self._definitions(), sp.And(_condition(found, case), *walls), because)
