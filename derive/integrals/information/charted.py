"""A prior on one parameter as panels of nodes and masses, with some functions of the parameter at each node.

A density is cut at its kinks, and each piece gets a coordinate u on the whole line in which its ends are plain tails.
The panels are found from the density alone. That their masses add up to 1 shows that no peak was missed.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import sympy as sp

from derive.integrals.information.mesh import PROBE, Pass, Span, doubling, halves, is_resolved
from derive.integrals.information.settling import decades
from derive.model.laws import VALUE, Atom, Continuous, Lattice
from derive.model.scalars import Variable
from numeric.arithmetic import Floats, Numbers
from numeric.effort import OutOfReach
from numeric.evaluate import values_at
from numeric.stable import sigmoid
from numeric.switches import Switches, landmarks, solutions, switches

_NEAR = sp.Symbol("distance d", positive=True)
_U = sp.Symbol("coordinate u", real=True)
_TRIED = np.array([0, 1e-6, *np.arange(1, 8) / 8, 1 - 1e-6, 1])
_FARTHEST = 2.0**24
_MOST_ATOMS = 1 << 15


def log_scale_of(formulas: Iterable[sp.Expr]) -> float:
    """How far from 1 their numbers lie, in nats. A density's constant, which may be a factorial, sets no scale."""
    shapes = (f.as_independent(*f.free_symbols, as_Add=False)[1] if f.has(VALUE) else f for f in formulas)
    return math.log(10) * decades(shapes)


def roots_within(marks: Switches, w: sp.Symbol, low: sp.Expr, high: sp.Expr, every: bool = True) -> list[sp.Expr]:
    """In order. Unless `every` one is needed, marks that cannot be solved are passed over."""
    found: dict[sp.Expr, object] = {}
    for mark in marks:
        if (roots := solutions(mark, w)) is None and every:
            raise OutOfReach("a kink cannot be solved for the parameter")
        for root in roots or ():
            if root.is_real and low < root < high:
                found[root] = values_at(root, [{}], 60)[0]
    return sorted({size: root for root, size in found.items()}.values(), key=found.__getitem__)  # type: ignore[arg-type]


def cut(part: Continuous, points: Sequence[sp.Expr]) -> list[Continuous]:
    return [Continuous(part.weight, low, high) for low, high in pairwise([part.low, *points, part.high])]


def side_by_side(parts: Sequence[Continuous], w: sp.Symbol, points: Sequence[sp.Expr]) -> list[Continuous]:
    """Their sum in pieces that do not overlap, in order, cut also at their kinks and at these points."""
    points = [*points, *(end for part in parts for end in (part.low, part.high) if end.is_finite)]
    points += [x for part in parts for x in roots_within(switches(part.weight), w, part.low, part.high)]
    cuts = roots_within(tuple(w - x for x in points), w, -sp.oo, sp.oo)
    pieces = (
        Continuous(sp.Add(*(part.weight for part in parts if part.low <= low and high <= part.high)), low, high)
        for low, high in pairwise([-sp.oo, *cuts, sp.oo])
    )
    return [piece for piece in pieces if piece.weight != 0]


@dataclass
class Chart:
    """One piece of a density, on which w rises with u. Distances from its ends are never found by subtraction."""

    part: Continuous
    w: sp.Symbol
    functions: tuple[sp.Expr, ...]
    rates: tuple[sp.Expr, ...] = ()
    _sides: list[tuple[sp.Expr, list[sp.Expr]]] = field(init=False)

    def __post_init__(self) -> None:
        low, high = self.part.low, self.part.high
        if low.is_finite and high.is_finite:
            span = high - low
            rate = span * _NEAR * (1 - _NEAR)
            sides = [(sigmoid(_U), low + span * _NEAR, rate), (sigmoid(-_U), high - span * _NEAR, rate)]
        elif low.is_finite or high.is_finite:
            sides = [(sp.exp(_U), low + _NEAR, _NEAR) if low.is_finite else (sp.exp(-_U), high - _NEAR, _NEAR)]
        else:
            centre, unit = self._bump()
            sides = [(sp.exp(_U), centre + unit * sp.sinh(_U), unit * sp.cosh(_U))]
        self._sides = [
            (
                near,
                [
                    f.xreplace({self.w: place})
                    for f in (self.part.weight * rate, *self.functions, *(f * rate for f in self.rates))
                ],
            )
            for near, place, rate in sides
        ]

    def _bump(self) -> tuple[sp.Expr, sp.Expr]:
        """The place and about the width of a density on the whole line."""
        centre, *_ = *roots_within(landmarks(self.part.weight), self.w, -sp.oo, sp.oo, every=False), sp.S.Zero
        (height,) = values_at(self.part.weight.xreplace({self.w: centre}), [{}], 5)
        return centre, sp.S(2) ** -round(math.log2(height)) if 1e-300 < height < 1e300 else sp.S.One

    def at(self, work: Pass, u: Numbers) -> Numbers:
        """Rows: the density in u, each function, and each rate for a unit of u."""
        table = np.empty((1 + len(self.functions) + len(self.rates), len(u)), dtype=object)
        right = u > 0 if len(self._sides) > 1 else np.zeros(len(u), dtype=bool)
        for (near, formulas), chosen in zip(self._sides, (~right, right), strict=False):
            if chosen.any():
                (distance,) = work.values([near], {_U: u[chosen]})
                table[:, chosen] = work.values(formulas, {_U: u[chosen], _NEAR: distance})
        return table

    def panels(self, work: Pass, reach: float) -> tuple[dict[Span, float], Numbers]:
        """Those that matter, in order, with the logarithms of their masses; and the whole mass.

        The density has no feature beyond u = ±`reach`.
        """
        pending = [(span, -math.inf) for side in (-1, 1) for span in self._outward(work, side, reach)]
        found, total = {}, work.numbers.constant(0)
        while pending:
            span, guess = pending.pop()
            terms, logs = self._terms(work, span, order := work.order(guess) if guess > -math.inf else PROBE)
            mass = float(np.logaddexp.reduce(logs))
            wanted = max(work.nats + mass + 2, 2)
            if mass < -work.nats and self._is_empty(work, span):
                continue
            if work.order(mass) > order:
                pending.append((span, mass))
            elif mass > -work.nats - 6 and is_resolved(np.exp(logs - mass)[None, :], np.array([wanted]))[0]:
                found[span], total = mass, total + terms.sum()
            else:
                pending += zip(halves(span), np.logaddexp.reduce(logs.reshape(2, -1), axis=1), strict=True)
        return dict(sorted(found.items())), total

    def _terms(self, work: Pass, span: Span, order: int) -> tuple[Numbers, Floats]:
        """Far out a formula may overflow. If mass is lost by taking that as 0, the total shows it."""
        nodes, weights = work.rule(span, order)
        terms = self.at(work, nodes)[0] * weights
        terms = np.where(work.numbers.finite(terms), terms, work.numbers.constant(0))
        return terms, np.nan_to_num(work.logs(terms), nan=-np.inf, neginf=-np.inf)

    def _is_empty(self, work: Pass, span: Span) -> bool:
        """Even if a peak lay between the points that are tried. Its logarithm shows it from far away."""
        density = self.at(work, work.numbers.numbers(span[0] + (span[1] - span[0]) * _TRIED))[0]
        logs = np.nan_to_num(work.logs(density), nan=-np.inf, neginf=-np.inf, posinf=-np.inf)
        top = int(np.argmax(logs))
        around = logs[top - 1 : top + 2] if 0 < top < len(logs) - 1 else logs[:0]
        fall = logs[top] - around[around > -np.inf].min(initial=logs[top]) if len(around) else 0
        return bool(logs[top] + 10 * fall + math.log(span[1] - span[0]) < -work.nats - 2)

    def _outward(self, work: Pass, side: int, reach: float) -> Iterator[Span]:
        for low, high in doubling(_FARTHEST):
            span = (low, high) if side > 0 else (-high, -low)
            if low > reach and self._is_empty(work, span):
                return
            yield span
        raise OutOfReach("a tail of the prior is too heavy")


def has_valley(masses: dict[Span, float]) -> bool:
    rises = np.diff([mass - math.log(high - low) for (low, high), mass in masses.items()]) > 0
    return bool((rises[1:] > rises[:-1]).any())


def _lattice_points(work: Pass, part: Lattice, w: sp.Symbol) -> tuple[Numbers, Numbers]:
    """The masses that matter, about the greatest of them, and the values of the parameter."""
    low, high = (float(min(max(end, -(2**50)), 2**50)) for end in (part.low, part.high))

    def masses(k: Floats) -> Numbers:
        return work.values([part.weight], {w: work.numbers.numbers(k)})[0]

    def logs(k: Floats) -> Floats:
        return np.nan_to_num(work.logs(masses(k)), nan=-np.inf, neginf=-np.inf)

    steps = np.append(0, 2.0 ** np.arange(51))
    k = np.unique(np.clip(np.concatenate([low + steps, high - steps, steps, -steps]), low, high))
    while True:
        top = int(np.argmax(logs(k)))
        first, last = k[max(top - 1, 0)], k[min(top + 1, len(k) - 1)]
        if last - first <= 2:
            break
        k = np.unique(np.round(np.linspace(first, last, 9)))
    for reach in 2.0 ** np.arange(7, math.log2(_MOST_ATOMS) + 1):
        k = np.arange(max(first - reach, low), min(last + reach, high) + 1)
        matters = logs(k) > -work.nats - 8
        if not ((k[0] > low and matters[:32].any()) or (k[-1] < high and matters[-32:].any())):
            place = work.values([part.shift + part.scale * w], {w: work.numbers.numbers(k[matters])})[0]
            return masses(k[matters]), place
    raise OutOfReach("the prior has too many points")


def atoms_of(work: Pass, prior: Variable, functions: Sequence[sp.Expr]) -> list[Numbers]:
    """The masses of the atoms that matter, and each function at them."""
    w, found = prior.symbol, [[work.numbers.constant(0)[:0]] * (1 + len(functions))]
    for part in prior.parts:
        if isinstance(part, Atom):
            found.append(work.values([part.weight, *(f.xreplace({w: part.value}) for f in functions)], {}))
        elif isinstance(part, Lattice):
            masses, values = _lattice_points(work, part, w)
            found.append([masses, *work.values(functions, {w: values})])
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def require_whole(work: Pass, mass: Numbers) -> None:
    if not work.logs(work.numbers.centres(mass - 1))[0] < 6 - work.nats:
        raise OutOfReach("the quadrature misses a part of the prior")
