"""All the solutions w of Δ(w, w*) = 0 in a region, by elimination among equations that such a w must satisfy.

The candidates include every zero. Whether one is a zero, and lies in the region, is for the caller to test.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import sympy as sp

from derive.algebra.branches import branch_switches, is_analytic
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import is_zero, with_split_logs
from derive.algebra.patience import attempt
from derive.algebra.rank import independent, vanishes_at
from derive.distance.features import ONE_TO_ONE, separated
from derive.errors import Undecided
from derive.language.printing import display
from numeric.evaluate import values_at
from numeric.switches import derivative, factored, factors, solutions

_MOST_PERIODS = 64


@dataclass(frozen=True)
class Equation:
    """left = right, for all values of the variables in `over`."""

    left: sp.Expr
    right: sp.Expr
    over: Domain = Domain()  # noqa: RUF009  (a Domain is frozen)


@dataclass(frozen=True)
class System:
    """Equations for the variables of `unknown`. They may hold w*, which ranges over `known`, as `sample` does."""

    equations: tuple[Equation, ...]
    unknown: Domain
    known: Domain
    sample: Point
    truth: Point
    holds_truth: bool

    def scalar_equations(self, thorough: bool = True) -> list[sp.Expr]:
        """Functions of w and w* alone that must vanish, the simplest first. Some are costly, and need `thorough`."""
        probe = self.unknown.samples(1, seed=13)[0] | self.sample
        found = {f for equation in self.equations for f in self._scalars(_peeled(equation), thorough)}
        kept = (f for f in found if f != 0 and (sp.count_ops(f) < 3 or not vanishes_at(f, probe)))
        return sorted(kept, key=lambda f: (sp.count_ops(f), sp.default_sort_key(f)))

    def _scalars(self, equation: Equation, thorough: bool) -> Iterator[sp.Expr]:
        difference, others = equation.left - equation.right, set(equation.over.variables)
        if not difference.free_symbols & others:
            yield difference
            return
        if not thorough:
            return
        w = frozenset(difference.free_symbols - others)
        parts = separated(difference, w)
        over = Domain(tuple(r.substituted(self.truth).substituted(self.sample) for r in equation.over.ranges))
        points = over.samples(len(parts) + 8, margin=0.02) if over.ranges else [{}]
        separable = not any(shape.free_symbols & w for shape in parts)
        if separable and (not parts or len(independent([(list(parts), points)], len(parts))) == len(parts)):
            yield from parts.values()
            return
        # The identity holds at every point of its domain, if neither that nor its branches move with w.
        fixed = not any(r.low.free_symbols or r.high.free_symbols for r in equation.over.ranges)
        if fixed and not any(switch.free_symbols & w for switch in branch_switches(difference)):
            simple, domain = dict.fromkeys(others, sp.S.Zero), self.unknown + self.known
            values = [with_split_logs(difference.xreplace(point), domain) for point in points[:6]]
            yield from dict.fromkeys([*values[:3], *(a - b for a, b in pairwise(values))])
            if (
                len(others) == 1
                and not list(branch_switches(difference))
                and over.holds(simple)
                and not over.ranges[0].parts
            ):
                for _ in range(2 * len(self.unknown.ranges) + 1):
                    if not (value := difference.xreplace(simple)).has(sp.nan, sp.zoo):
                        yield value
                    difference = difference.diff(*others)

    def substituted(self, w: sp.Symbol, value: sp.Expr) -> "System":
        equations = tuple(
            replace(e, left=e.left.xreplace({w: value}), right=e.right.xreplace({w: value})) for e in self.equations
        )
        return replace(self, equations=equations)


def _peeled(equation: Equation) -> Equation:
    """With the one-to-one functions that wrap both sides taken off."""
    left, right = equation.left, equation.right
    while left.func == right.func and left != right:
        if isinstance(left, ONE_TO_ONE) or (
            left.is_Pow and left.exp == right.exp and left.exp.is_number and not left.exp.is_even
        ):
            left, right = left.args[0], right.args[0]
            continue
        shared = [arg for arg in left.args if arg in right.args and (left.is_Add or arg.is_number)]
        if not shared or not (left.is_Add or left.is_Mul):
            break
        left, right = (side.func(*(arg for arg in side.args if arg not in shared)) for side in (left, right))
    return replace(equation, left=left, right=right)


def candidates(system: System, unknowns: tuple[sp.Symbol, ...] | None = None) -> list[Point]:
    """Raises `Undecided` if the equations could not be solved completely."""
    unknowns = system.unknown.variables if unknowns is None else unknowns
    for thorough in (False, True):
        equations = system.scalar_equations(thorough)
        if any(not f.has(*unknowns) and not vanishes_at(f, system.sample) for f in equations):
            return []
        if not unknowns:
            return [{}]
        if following := _next_step(system, [f for f in equations if f.has(*unknowns)], unknowns):
            break
    else:
        raise Undecided("the equations for the other zeros of Δ could not be solved")
    w, values = following
    if not system.known.ranges:
        values = [*values, *_at_ends(system, equations, w)]
    found = []
    for value in dict.fromkeys(values):
        if not value.has(sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo):
            rests = candidates(system.substituted(w, value), tuple(v for v in unknowns if v != w))
            found += [rest | {w: factored(value.xreplace(rest))} for rest in rests]
    return [point for point in found if not any(value.has(sp.I, sp.nan, sp.zoo) for value in point.values())]


def _at_ends(system: System, equations: list[sp.Expr], w: sp.Symbol) -> Iterator[sp.Expr]:
    """The ends of w's range that are roots. One that is only a limit of them counts too, but cannot be examined."""
    lone = [f for f in equations if f.free_symbols == {w}]
    (own,) = (r for r in system.unknown.ranges if r.variable == w)
    for side, end, bound in zip((1, -1), (own.low, own.high), system.unknown.box[w], strict=True):
        if math.isinf(bound):
            end, places = -side * sp.oo, [-side * sp.S(10) ** k for k in (4, 16)]
        else:
            end = sp.Rational(bound) if end.free_symbols else end
            places = [end + side * sp.S(10) ** -k for k in (8, 32)]
        sizes = ([abs(value) for value in values_at(f, [{w: x} for x in places], 30)] for f in lone)
        if lone and end.is_finite and all(is_zero(f.xreplace({w: end})) for f in lone):
            yield end
        elif lone and all(nearer < near / 2 or nearer < 1e-40 for near, nearer in sizes):
            raise Undecided(f"Δ may tend to 0 as {w.name} → {display(end)}")


def _next_step(
    system: System, equations: list[sp.Expr], unknowns: tuple[sp.Symbol, ...]
) -> tuple[sp.Symbol, list[sp.Expr]] | None:
    """An unknown, and formulas for all the values that it can have."""
    domain = system.unknown + system.known
    lone = [(f, present[0]) for f in equations if len(present := [w for w in unknowns if f.has(w)]) == 1]
    for f, w in lone:
        if (slope := derivative(f, w)).is_Rational and slope != 0 and not list(branch_switches(f)):
            return w, [sp.expand_mul(w - f / slope)]
    for f, w in lone:
        if system.holds_truth and is_zero(f.xreplace({w: system.truth[w]})) and _is_monotone(f, w, domain):
            return w, [system.truth[w]]
    for f, w in lone:
        if (roots := _roots(f, w, system)) is not None:
            return w, roots
    for f in equations:
        for w in unknowns:
            slope = derivative(f, w)
            if not slope.has(w) and (
                domain.sign(slope) or (not slope.has(*unknowns) and not vanishes_at(slope, system.sample))
            ):
                return w, [factored(-f.xreplace({w: sp.S.Zero}) / slope)]
    return None


def _is_monotone(f: sp.Expr, w: sp.Symbol, domain: Domain) -> bool:
    slope = derivative(f, w)
    return bool(domain.sign(slope) or (domain.sign(slope, strict=False) and is_analytic(f, domain)))


def _roots(f: sp.Expr, w: sp.Symbol, system: System) -> list[sp.Expr] | None:
    domain, roots = system.unknown + system.known, []
    for factor in factors(f):
        if not factor.has(w):
            if vanishes_at(factor, system.sample):
                return None
        elif system.holds_truth and is_zero(factor.xreplace({w: system.truth[w]})) and _is_monotone(factor, w, domain):
            roots.append(system.truth[w])
        elif not domain.sign(factor):
            found = solutions(factor, w)
            if found is None and (found := _periodic(_as_one_wave(factor, w, system), w, domain)) is None:
                return None
            roots += found
    return roots


def _as_one_wave(f: sp.Expr, w: sp.Symbol, system: System) -> sp.Expr:
    """a cos u + b sin u, if it vanishes at w*, is a multiple of sin(u - u*)."""
    angles = {wave.args[0] for wave in f.atoms(sp.sin, sp.cos) if wave.has(w)}
    if len(angles) != 1 or w not in system.truth or not (rate := (u := angles.pop()).diff(w)).is_number:
        return f
    there = {w: system.truth[w]}
    if is_zero(f.diff(w, 2) + rate**2 * f) and is_zero(f.xreplace(there)):
        return sp.sin(u - u.xreplace(there), evaluate=False)
    return f


def _periodic(f: sp.Expr, w: sp.Symbol, domain: Domain) -> tuple[sp.Expr, ...] | None:
    """The roots of a + b sin(linear), or cos, within a bounded range."""
    constant, rest = f.as_independent(w, as_Add=True)
    scale, wave = rest.as_independent(w, as_Add=False)
    if not isinstance(wave, sp.sin | sp.cos) or not (rate := wave.args[0].diff(w)).is_number:
        return None
    phase, value = wave.args[0] - rate * w, -constant / scale
    angle = value.args[0] if value.func == wave.func else (sp.asin if isinstance(wave, sp.sin) else sp.acos)(value)
    span = sum(map(abs, domain.enclosure(wave.args[0]) + domain.enclosure(angle)))
    if not span < _MOST_PERIODS * math.pi:
        return None
    turns = range(-math.ceil(span / 6) - 1, math.ceil(span / 6) + 2)
    mirror = sp.pi - angle if isinstance(wave, sp.sin) else -angle
    return tuple(sp.expand_mul((base + 2 * sp.pi * k - phase) / rate) for base in (angle, mirror) for k in turns)


def is_regular_fibre(system: System, rank: int) -> bool:
    """Whether the equations cut out a smooth manifold of codimension `rank`, even among complex w."""
    equations, w = [f.as_numer_denom()[0] for f in system.scalar_equations()], system.unknown.variables
    jacobian = sp.Matrix(len(equations), len(w), lambda i, j: equations[i].diff(w[j]))
    if not jacobian.free_symbols:
        return len(independent([(list(row), [{}]) for row in jacobian.tolist()], len(w))) == rank
    if len(equations) != rank or len(w) > 6 or not all(f.is_polynomial(*w) for f in equations):
        return False
    minors = [jacobian[:, list(columns)].det() for columns in combinations(range(len(w)), rank)]
    return bool(attempt(lambda: sp.groebner([*equations, *minors], *w).exprs == [1], 5.0))
