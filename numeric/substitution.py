"""A combination t = φ(x) in place of one of its variables, and the density that the prior then has."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from numeric.arithmetic import Arb
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import Point, frame_at
from numeric.gaussians import over_line
from numeric.inert import Integral
from numeric.problem import Axis, Problem
from numeric.stable import stabilised
from numeric.switches import derivative, factored, has_branches, is_small, solutions

_MOST_WORK_ON_TRIAL = 2e6


@dataclass(frozen=True)
class _Branch:
    """One solution for the variables that have gone: the density there, wherever the `conditions` hold."""

    density: sp.Expr
    conditions: tuple[sp.Basic, ...] = ()


@dataclass(frozen=True)
class Coordinates:
    """The problem in the `new` coordinates and the `old` axes that remain. `marks` may give further coordinates."""

    potential: sp.Expr
    marks: tuple[sp.Expr, ...]
    new: tuple[sp.Symbol, ...]
    old: tuple[Axis, ...]
    branches: tuple[_Branch, ...]

    @classmethod
    def of(cls, problem: Problem) -> "Coordinates":
        return cls(problem.potential, problem.marks, (), problem.axes, (_Branch(sp.S.One),))

    def density(self, gone: list[Axis]) -> sp.Expr:
        """Of the new coordinates, with these axes integrated out."""
        prior, left = sp.Mul(*(axis.density for axis in gone)), list(gone)
        terms = [prior * branch.density for branch in self.branches]
        conditions = [sp.And(*branch.conditions) for branch in self.branches]
        for axis in reversed(gone):
            x, limits = axis.variable, [end for other in left for end in other.ends]
            if axis.ends == (-sp.oo, sp.oo) and not sp.Tuple(*conditions, *limits).has(x):
                closed = [over_line(term, x) for term in terms]
                if None not in closed:
                    terms, left = closed, [other for other in left if other != axis]
        pieces = zip(terms, conditions, strict=True)
        density = sp.Add(*(sp.Piecewise(piece, (0, True), evaluate=False) for piece in pieces))
        for axis in reversed(left):
            density = Integral(density, (axis.variable, axis.low, axis.high))
        return density

    @property
    def idle(self) -> list[Axis]:
        return [axis for axis in self.old if not self.potential.has(axis.variable)]

    @property
    def cost(self) -> tuple[int, ...]:
        mentions = sum(self.potential.count(axis.variable) for axis in self.old)
        return -len(self.idle), mentions, len(self.branches), sum(sp.count_ops(b.density) for b in self.branches)


def cheapest(candidates: list[Problem], constants: Point) -> Problem:
    """By the work that the density takes near the origin. Which variable is solved for can change that tenfold."""
    best, least = candidates[0], _MOST_WORK_ON_TRIAL
    for reduced in candidates if len(candidates) > 1 else ():
        near = {axis.variable: sp.Rational(1, 97 + 34 * j) for j, axis in enumerate(reduced.axes)}
        with suppress(OutOfReach), (arithmetic := Arb(300)).scope():
            root = frame_at(arithmetic, [constants], 50, 90, budget := Budget(least))
            frame = root.child({t: root.value(x) for t, x in near.items()}, np.zeros(1, dtype=np.intp), root.nats)
            (density,) = (axis.density for axis in reduced.axes if axis.is_marginal)
            if arithmetic.finite(frame.values(stabilised(density))).all():
                best, least = reduced, budget.spent
    return best


def has_endless_wave(density: sp.Expr) -> bool:
    """Whether an integral in it would have to be cut at more turns than can be counted."""
    limits = (limit for node in density.atoms(sp.Integral) for limit in node.limits)
    endless = [x for x, *ends in limits if sp.Tuple(*ends).has(sp.oo, -sp.oo)]
    return any(wave.has(*endless) for wave in density.atoms(sp.sin, sp.cos, sp.tan))


def needs(axis: Axis) -> set[sp.Symbol]:
    """The other variables that its law depends on."""
    return set(sp.Tuple(axis.low, axis.high, axis.density).free_symbols - {axis.variable})


def unsquared(form: sp.Expr) -> sp.Expr:
    """ab for a²b². A variance is such a square, and its root has one solution where it has two."""
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(form)]
    return sp.Mul(*(base ** (n / 2) for base, n in powers)) if all(n.is_even for _, n in powers) else form


def level_of(form: sp.Expr) -> sp.Expr:
    """What is taken off it, so that it vanishes at the origin."""
    level = form.xreplace(dict.fromkeys(form.free_symbols, sp.S.Zero))
    return level if level.is_finite else sp.S.Zero


def solved(chart: Coordinates, form: sp.Expr, axis: Axis) -> Coordinates | None:
    """With t = form - form(0) in place of this axis. At the origin it is 0, where the potential usually is."""
    x, t = axis.variable, sp.Dummy(f"t{len(chart.new)}", real=True)
    # Multiplied out, transcendental terms would swell beyond recognition.
    level, is_line = level_of(form), not form.is_rational_function() and not derivative(form, x).has(x)
    if has_branches(derivative(form, x) if is_line else form):
        return None
    line = [(t + level - form.xreplace({x: sp.S.Zero})) / derivative(form, x)] if is_line else None
    if not (roots := line or _roots(form - level, t, x)):
        return None
    constant, core = form.as_independent(*form.free_symbols, as_Add=True)

    def moved(f: sp.Expr, root: sp.Expr) -> sp.Expr:
        # Where the form stands whole, that spares undoing the root.
        f = f.xreplace({core: t + level - constant, -core: constant - level - t})
        return _plainer((_in_multiples(f, form, t + level, x) if is_line else f).xreplace({x: root}))

    potentials = {moved(chart.potential, root) for root in roots}
    if len(potentials) > 1:
        return None
    branches = []
    for root in roots:
        sides = (sp.Gt, axis.low), (sp.Lt, axis.high)
        # A comparison with an infinite end still says that the root is real.
        real = is_line or root.is_rational_function()
        inside = [side(root, end, evaluate=False) for side, end in sides if not (end.is_infinite and real)]
        rate = sp.Abs(slope := factored(derivative(root, t)), evaluate=slope.is_number)
        for old in chart.branches:
            conditions = (
                c.func(*(side.xreplace({x: root}) for side in c.args), evaluate=False) for c in old.conditions
            )
            branches.append(_Branch((old.density * axis.density).xreplace({x: root}) * rate, (*conditions, *inside)))
    marks = dict.fromkeys([t, *(moved(mark, root) for mark in chart.marks for root in roots if mark != x)])
    rest = tuple(other for other in chart.old if other != axis)
    return Coordinates(potentials.pop(), tuple(marks), (*chart.new, t), rest, tuple(branches))


def _in_multiples(f: sp.Basic, form: sp.Expr, value: sp.Expr, x: sp.Symbol) -> sp.Basic:
    """With the form's value wherever x enters as a number times the form, which is linear in x."""
    if not (f.has(x) and f.args):
        return f
    if f.is_Add and not (slope := derivative(f, x)).has(x):
        multiple = factored(_same_signs(slope / derivative(form, x)))
        if multiple.is_number and not (rest := factored(_same_signs(f - multiple * form))).has(x):
            return multiple * value + rest
    args = [_in_multiples(arg, form, value, x) for arg in f.args]
    return f if args == list(f.args) else f.func(*args)


def _same_signs(f: sp.Expr) -> sp.Expr:
    """(u - v)² and (v - u)² written alike."""
    return f.replace(
        lambda node: node.is_Pow and node.exp.is_even and node.base.could_extract_minus_sign(),
        lambda node: (-node.base) ** node.exp,
    )


def _roots(form: sp.Expr, t: sp.Symbol, x: sp.Symbol) -> list[sp.Expr]:
    """Every real x at which the form is t, once each. Where there is none, the formula is not a real number."""
    if not is_small(form):
        return []
    top, _ = sp.together(form - t).as_numer_denom()
    if top.is_polynomial(x) and sp.degree(top, x) <= 2:
        return [factored(root) for root in solutions(sp.collect(sp.expand(top), x), x) or ()]
    # Of other equations, only a chain of one-to-one functions has no spurious solution.
    holders = (node for node in sp.preorder_traversal(form) if node.has(x) and node != x)
    return list(solutions(form - t, x) or ()) if form.count(x) == 1 and all(map(_is_one_to_one, holders)) else []


def _is_one_to_one(node: sp.Expr) -> bool:
    if node.is_Pow:
        return bool(node.exp.is_odd or (node.base.is_positive and node.base.is_number))
    return bool(node.is_Add or node.is_Mul or isinstance(node, sp.exp | sp.log | sp.sinh | sp.asinh | sp.tanh))


@lru_cache(maxsize=4096)
def _plainer(f: sp.Basic) -> sp.Basic:
    """With sums and products put over one denominator, only where a variable then drops out."""
    args = [_plainer(arg) for arg in f.args]
    if any(new is not old for new, old in zip(args, f.args, strict=True)):
        f = f.func(*args)
    if f.is_Mul and len(bumps := [factor for factor in f.args if isinstance(factor, sp.exp)]) > 1:
        rest = (factor for factor in f.args if factor not in bumps)
        f = sp.Mul(*rest, sp.exp(_plainer(sp.Add(*(bump.args[0] for bump in bumps)))))
    if isinstance(f, Relational):
        other = f.func(_plainer(f.lhs - f.rhs), 0)
    else:
        other = factored(f) if (f.is_Add or f.is_Mul) and len(f.free_symbols) > 1 else f
    return other if other.free_symbols < f.free_symbols else f
