"""A potential and a prior as a problem for `numeric`, in the offsets h = w - w*."""

from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import combinations_with_replacement, permutations

import sympy as sp
from sympy.core.relational import Relational

from derive.algebra.branches import branch_switches, cases, extremum, singular_switches
from derive.algebra.domain import Point
from derive.distance.divergences import pair
from derive.distance.features import features
from derive.distance.fisher import fisher
from derive.distance.outcomes import scenarios, within
from derive.distance.planes import true_parameters
from derive.errors import Undecided
from derive.model.laws import VALUE, Atom, Continuous, Lattice, Law
from derive.model.scalars import Scalars, Variable
from numeric.evaluate import values_at
from numeric.inert import nesting
from numeric.problem import Axis, Problem
from numeric.stable import precisely
from numeric.switches import derivative, solutions, spikes, switches

_MOST_AXES = 3
_MOST_DIMENSIONS = 5


class TooManyDimensions(Undecided):
    """Quadrature does not reach, but sampling may."""


class Integrals:
    """Makes the problems of one model, at one w* or averaged over it."""

    def __init__(self, model: Scalars, truth: Point | None) -> None:
        self.model, self.truth = model, truth
        self.star, self.domain = pair(model, truth)
        self.offsets = {w: sp.Dummy(f"h{i}", real=True) for i, w in enumerate(model.symbols)}
        origin = self.star if model.uses_truth else dict.fromkeys(model.symbols, sp.S.Zero)
        self._origin, self._shift = origin, {w: origin[w] + h for w, h in self.offsets.items()}

    def problem(self, potential: sp.Expr, curvature: sp.Expr | None = None) -> Problem:
        """Where the model is smooth, the potential is known to start as `curvature` × hᵀJh."""
        used = self.model.parameters_behind(potential)
        if not used:
            raise Undecided("the outputs do not depend on the parameters, so I_m = 0")
        averaged = self.truth is None and self.model.uses_truth
        true = true_parameters(self.model, used) if averaged else []
        if (dimension := len(used) + len(true) + nesting(potential)) > _MOST_DIMENSIONS or len(used) > _MOST_AXES:
            raise TooManyDimensions(f"the bounds are integrals in {dimension} dimensions, too many for quadrature")
        axes, average = tuple(map(self._offset_axis, used)), tuple(map(self._axis, true))
        if len(used) == len(true) == 1 and nesting(potential) and _is_even(potential, used[0].symbol, true[0].symbol):
            # The second peak, at -w*, is then summed with the first.
            axes, average = (self._offset_axis(used[0], folded=True),), (_folded(average[0]),)
        if any(map(self._is_remote, used)):
            axes = tuple(replace(axis, reach=1e30) for axis in axes)
        centred = self.model.potential is None
        problem = Problem(self._shifted(potential), axes, average, self._marks(used, potential), centred=centred)
        if curvature is None:
            return problem
        closed = not potential.has(sp.Integral, sp.Sum)
        taylor = partial(self._taylor, potential, used) if closed else partial(self._quadratic, used, curvature)
        return replace(problem, taylor=cache(taylor))

    def _is_remote(self, parameter: Variable) -> bool:
        """Whether w* is so far out in its prior that the far tails of the others can matter."""
        origin = self._origin[parameter.symbol]
        return bool(origin.is_number and abs(origin) > self._axis(parameter).reach / 2)

    def _shifted(self, f: sp.Expr) -> sp.Expr:
        """In the offsets, with comparisons arranged so that w* cancels before anything is rounded."""
        moved = f.xreplace(self._shift)
        return moved.xreplace(
            {r: r.func(sp.expand_mul(r.lhs - r.rhs), 0, evaluate=False) for r in moved.atoms(Relational)}
        )

    def _axis(self, parameter: Variable) -> Axis:
        w, sign = parameter.symbol, self.model.pair_domain.sign
        if any(isinstance(part, Lattice) for part in parameter.parts):
            raise TooManyDimensions(f"the prior of {w.name} has too many atoms for quadrature")
        atoms = tuple((part.value, part.weight) for part in parameter.parts if isinstance(part, Atom))
        spread = [part for part in parameter.parts if isinstance(part, Continuous)]
        if not spread:
            return Axis(w, sp.S.Zero, sp.S.Zero, sp.S.Zero, atoms)
        low, high = extremum(sp.Min, [p.low for p in spread], sign), extremum(sp.Max, [p.high for p in spread], sign)
        inside = (within(w, p.low if p.low != low else -sp.oo, p.high if p.high != high else sp.oo) for p in spread)
        density = sp.Add(*(sp.Piecewise((p.weight, own), (0, True)) for p, own in zip(spread, inside, strict=True)))
        return Axis(w, low, high, density, atoms, _reach(density, w, low, high))

    def _offset_axis(self, parameter: Variable, folded: bool = False) -> Axis:
        axis, origin = self._axis(parameter), self._origin[parameter.symbol]
        axis = _folded(axis) if folded else axis
        low, high = (end if end in (sp.oo, -sp.oo) else self._shifted(end) - origin for end in (axis.low, axis.high))
        atoms = tuple((self._shifted(place) - origin, self._shifted(mass)) for place, mass in axis.atoms)
        reach = 2 * axis.reach + (abs(float(origin)) if origin.is_number else 0)
        return Axis(self.offsets[parameter.symbol], low, high, self._shifted(axis.density), atoms, reach)

    def _marks(self, used: list[Variable], potential: sp.Expr) -> tuple[sp.Expr, ...]:
        """Functions that vanish where the potential may have a valley."""
        marks = [self.offsets[parameter.symbol] for parameter in used]
        if self.model.potential is not None:
            found = [power.base for power in potential.atoms(sp.Pow) if power.exp.is_even]
            return (*marks, *map(self._shifted, found + [potential] * (len(used) == 1)))
        w = frozenset(parameter.symbol for parameter in used)
        for scenario in scenarios(self.model):
            for output in scenario.outputs:
                law = output.law
                found = features(law.arguments or law.formulas(), w, expand=False)
                pairs = [(eta, eta) for eta in found]
                if sum(not isinstance(part, Atom) for part in law.parts) > 1:
                    # The components of a mixture can change places.
                    pairs += permutations(_shapes(law, w), 2)
                marks += [self._shifted(a) - b.xreplace(self.star) for a, b in pairs if a.free_symbols <= w]
        return tuple(dict.fromkeys(marks))

    def _quadratic(self, used: list[Variable], curvature: sp.Expr) -> tuple[sp.Expr, ...]:
        if not self._is_smooth:
            return ()
        terms, laws = [], [(scenario, scenario.outcomes()) for scenario in scenarios(self.model)]
        for u, v in combinations_with_replacement([parameter.symbol for parameter in used], 2):
            entry = fisher(laws, {u: sp.S.One}, {v: sp.S.One}, self.model.domain)
            entry = entry if entry.has(sp.Integral, sp.Sum) else precisely(entry)
            terms.append((2 - (u == v)) * curvature * entry.xreplace(self.star) * self.offsets[u] * self.offsets[v])
        return tuple(terms)

    @cached_property
    def _is_smooth(self) -> bool:
        """Whether nothing that is not analytic moves with w."""
        w = set(self.model.symbols)
        for scenario in scenarios(self.model):
            for law in scenario.outcomes():
                domain = self.model.domain + scenario.domain
                part = law.density or law.lattice
                if part and (part.low.free_symbols | part.high.free_symbols) & w:
                    return False
                domain = domain.extended(law.y, part.low, part.high) if part else domain
                found = [s for f in law.weights() for s in (*branch_switches(f), *singular_switches(f))]
                if any(s.free_symbols & w and not domain.sign(s) for s in found):
                    return False
        return True

    def _taylor(self, potential: sp.Expr, used: list[Variable]) -> tuple[sp.Expr, ...]:
        """The terms of first and second order of a closed form, on each side of its kinks."""
        symbols = [parameter.symbol for parameter in used]
        try:
            found = cases(potential, self.domain)
        except Undecided:
            return ()
        if len(found) > 16 or not self.model.uses_truth:
            return ()
        probes = self.domain.samples(4)
        orders = [(), *((w,) for w in symbols), *combinations_with_replacement(symbols, 2)]
        terms = []
        for order in orders:
            branches = []
            for facts, value in found:
                coefficient = value
                for w in order:
                    coefficient = derivative(coefficient, w)
                coefficient = coefficient.xreplace(self.star) / (2 if len(set(order)) < len(order) else 1)
                # Rounding in a coefficient that is really 0 would swamp the terms of higher order.
                if coefficient != sp.oo and all(abs(x) < 1e-60 for x in values_at(coefficient, probes, 40)):
                    coefficient = sp.S.Zero
                branches.append(
                    (
                        coefficient if coefficient.is_number else precisely(coefficient),
                        self._shifted(sp.And(*(fact > 0 for fact in facts))),
                    )
                )
            if any(coefficient != 0 for coefficient, _ in branches):
                terms.append(sp.Piecewise(*branches, (sp.nan, True)) * sp.Mul(*(self.offsets[w] for w in order)))
        return tuple(terms)


def _is_even(potential: sp.Expr, *symbols: sp.Symbol) -> bool:
    return all(potential.xreplace({w: -w}) == potential for w in symbols)


def _folded(axis: Axis) -> Axis:
    """The law of |w|, where w takes both signs."""
    w, low, high = axis.variable, axis.low, axis.high
    if axis.atoms or not (low.is_number and high.is_number and low < 0 < high) or axis.density.free_symbols - {w}:
        return axis
    sides = (axis.density, high), (axis.density.xreplace({w: -w}), -low)
    farthest = max(high, -low)
    parts = (f if end == farthest else sp.Piecewise((f, w < end), (0, True)) for f, end in sides)
    return replace(axis, low=sp.S.Zero, high=farthest, density=sp.Add(*parts))


def _shapes(law: Law, w: frozenset[sp.Symbol]) -> list[sp.Expr]:
    """The features of a mixture's components, without those of its weights. None if they are many."""
    cores = (part.weight.as_independent(VALUE, as_Add=False)[1] for part in law.parts if not isinstance(part, Atom))
    found = features(cores, w, expand=False)
    return found if len(found) <= 3 else []


def _reach(density: sp.Expr, w: sp.Symbol, low: sp.Expr, high: sp.Expr) -> float:
    """A distance from 0 beyond which the prior is below 1e-1100, which no result here can notice."""
    if density.free_symbols - {w} or (low != -sp.oo and high != sp.oo):
        return 1e30
    radii = [sp.Integer(2) ** k for k in range(100, -8, -1)]
    sides = [side for side, end in ((-1, low), (1, high)) if end == side * sp.oo]
    tails = [values_at(density, [{w: side * radius} for radius in radii], 5) for side in sides]
    # A bump too narrow for these radii to meet leaves no value above the floor, and so the full reach.
    first = next((i for i, values in enumerate(zip(*tails, strict=True)) if max(values) * 10**1100 > 1), 0)
    # A far part of a mixture may lie between the radii.
    places = [solutions(f, w) for f in switches(density) + spikes(density)]
    own = (abs(float(x)) for roots in places for x in roots or () if x.is_extended_real)
    return 1e30 if None in places else 2.0 * max([float(radii[first]), *own])
