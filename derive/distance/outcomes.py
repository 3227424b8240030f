"""A model's outputs in the one form that every distance is computed from, and averages over its inputs."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product

import sympy as sp

from derive.algebra.branches import branch_switches, extremum, on
from derive.algebra.calculus import integral, summation
from derive.algebra.domain import Domain, Point, Range
from derive.algebra.periods import unrolled
from derive.algebra.rank import vanishes_at
from derive.distance.shortcuts import FIELD, FIELD_LAW, SPREAD, over_boxes, projected
from derive.errors import Undecided
from derive.model.labels import conditions
from derive.model.laws import VALUE, Atom, Continuous, Lattice, Law, Part, Rewrite
from derive.model.scalars import Scalars, Variable
from numeric.inert import Integral, Sum
from numeric.switches import irreducible, solutions

_MOST_SCENARIOS = 256
_MOST_SWITCHES = 4


class TooManyScenarios(Undecided):
    """The discrete inputs have too many combinations of values to list."""


@dataclass(frozen=True)
class Outcome:
    """The law of one output y: probabilities of labels, masses on the integers, and a density.

    The density is written for the whole line, and is 0 outside (low, high).
    """

    y: sp.Symbol
    labels: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    lattice: Lattice | None = None
    density: Continuous | None = None

    @property
    def is_finite(self) -> bool:
        return self.lattice is None and self.density is None

    def probability(self, label: sp.Expr) -> sp.Expr:
        return dict(self.labels).get(label, sp.S.Zero)

    def whole_density(self) -> sp.Expr:
        """The density, with the ends of its support written into it."""
        if self.density is None:
            return sp.S.Zero
        return sp.Piecewise((self.density.weight, within(self.y, self.density.low, self.density.high)), (0, True))

    def weights(self) -> list[sp.Expr]:
        return [*(p for _, p in self.labels), *(part.weight for part in (self.lattice, self.density) if part)]

    def formulas(self) -> list[sp.Expr]:
        return [
            *self.weights(),
            *(end for part in (self.lattice, self.density) if part for end in (part.low, part.high)),
        ]

    def rewritten(self, rewrite: Rewrite) -> "Outcome":
        return Outcome(
            self.y,
            tuple((label, rewrite(p)) for label, p in self.labels),
            self.lattice and self.lattice.rewritten(rewrite),
            self.density and self.density.rewritten(rewrite),
        )


def within(y: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Basic:
    return sp.And(*([y - low > 0] if low != -sp.oo else []), *([high - y > 0] if high != sp.oo else []))


@dataclass(frozen=True)
class Scenario:
    """One choice of a part for each input, atoms being put in. The scenarios' weights add up to the inputs' law."""

    weight: sp.Expr
    inputs: tuple[tuple[sp.Symbol, Continuous | Lattice], ...]
    outputs: tuple[Variable, ...]
    parameters: Domain

    @cached_property
    def domain(self) -> Domain:
        """Of the inputs."""
        return Domain(tuple(range_of(x, part) for x, part in self.inputs))

    def outcomes(self, truth: Point | None = None) -> list[Outcome]:
        """The outputs' laws at w, or with `truth` put for w."""
        return [_outcome(output, self, tuple((truth or {}).items())) for output in self.outputs]

    def positives(self, truth: Point) -> list[sp.Expr]:
        """What the outputs' laws require to be positive, at w and with `truth` put for w."""
        margins = [need.margin for output in self.outputs for need in output.law.requirements if need.strict]
        return [*margins, *(margin.xreplace(truth) for margin in margins)]

    def possible(self, points: list[Point]) -> list[Point]:
        """Those at which the inputs have a positive density."""
        for _, part in self.inputs:
            if not self.domain.sign(part.weight):
                exact = isinstance(part, Lattice)
                points = [p for p in points if not vanishes_at(part.weight.xreplace(p) if exact else part.weight, p)]
        return points

    def average(self, f: sp.Expr, domain: Domain) -> sp.Expr | None:
        """weight × ⟨f⟩ over the inputs in closed form, on the domain of the other variables, or None."""
        if (projection := projected(f, dict(self.inputs))) is not None:
            g, variance = projection
            mean = _mean(g, FIELD, FIELD_LAW, domain.extended(SPREAD, sp.S.Zero, sp.oo))
            if mean is not None:
                return self.weight * mean.xreplace({SPREAD: variance})
        inputs = set(self.domain.variables)
        moving = [s for s in irreducible(branch_switches(f)) if s.free_symbols & inputs and s.free_symbols - inputs]
        if len(moving) > 2 and (mean := over_boxes(f, dict(self.inputs), domain)) is not None:
            return self.weight * mean
        # Beyond this a closed form has more cases than anyone would read.
        if len(moving) > _MOST_SWITCHES or any(len(s.free_symbols & inputs) > 1 for s in moving):
            return None
        for count in reversed(range(len(self.inputs))):
            (x, part), around = self.inputs[count], domain + Domain(self.domain.ranges[:count])
            mean = _mean(f, x, part, around)
            if mean is None:
                return None
            f = mean
        return self.weight * f

    def average_by_quadrature(self, f: sp.Expr, domain: Domain) -> sp.Expr:
        """The same as an integral. An input that f does not depend on is left out."""
        for count in reversed(range(len(self.inputs))):
            (x, part), around = self.inputs[count], domain + Domain(self.domain.ranges[:count])
            plain = None if f.has(x) else _mean(f, x, part, around)
            kind = Sum if isinstance(part, Lattice) else Integral
            f = kind(part.weight * f, (x, part.low, part.high)) if plain is None else plain
        return self.weight * f


def range_of(x: sp.Symbol, part: Continuous | Lattice) -> Range:
    whole = Range(x, part.low, part.high)
    return whole.on_integers() if isinstance(part, Lattice) else whole


@lru_cache(maxsize=4096)
def _mean(f: sp.Expr, x: sp.Symbol, part: Continuous | Lattice, domain: Domain) -> sp.Expr | None:
    """For a part of total mass 1."""
    constant, rest = f.as_independent(x, as_Add=True)
    if rest == 0:
        return constant
    scale, rest = rest.as_independent(x, as_Add=False)
    if scale.has(sp.oo):
        return None
    found = (summation if isinstance(part, Lattice) else integral)(part.weight * rest, x, part.low, part.high, domain)
    return None if found is None else constant + scale * found


@lru_cache(maxsize=64)
def scenarios(model: Scalars) -> list[Scenario]:
    used = set[sp.Symbol]().union(*(f.free_symbols for output in model.outputs for f in output.law.formulas()))
    inputs: list[Variable] = []
    for variable in reversed(model.inputs):
        if variable.symbol in used:
            inputs.insert(0, variable)
            used |= {s for f in variable.law.formulas() for s in f.free_symbols}
    formulas = (f for output in model.outputs for f in output.law.formulas())
    switches = irreducible(s for f in formulas for s in branch_switches(f))
    options = [[piece for part in x.parts for piece in _between_ties(x.symbol, part, switches)] for x in inputs]
    if math.prod(map(len, options)) > _MOST_SCENARIOS:
        raise TooManyScenarios(f"the discrete inputs have more than {_MOST_SCENARIOS} combinations of values")
    found = (_scenario(model, inputs, choice) for choice in product(*options))
    return [scenario for scenario in found if scenario.weight != 0]


def _between_ties(x: sp.Symbol, part: Part, switches: tuple[sp.Expr, ...]) -> list[Part]:
    """A lattice cut wherever a branch in x alone changes. A tie has positive mass there, so it becomes an atom."""
    if not isinstance(part, Lattice) or sp.Tuple(*part.formulas()[1:]).free_symbols:
        return [part]
    roots = (root for s in switches if s.free_symbols == {x} for root in solutions(s, x) or () if root.is_real)
    pieces: list[Part] = []
    low = part.low
    for k in sorted({sp.floor((root - part.shift) / part.scale) for root in roots}):
        if low <= k <= part.high:
            pieces += [replace(part, low=low, high=k - 1)] * bool(low < k)
            pieces.append(Atom(part.weight.xreplace({x: k}), part.shift + part.scale * k))
            low = k + 1
    return pieces + [replace(part, low=low)] * bool(low <= part.high)


def _normalised(x: sp.Symbol, part: Continuous | Lattice, domain: Domain) -> tuple[sp.Expr, Continuous | Lattice]:
    solve, kind = (summation, Sum) if isinstance(part, Lattice) else (integral, Integral)
    share = solve(part.weight, x, part.low, part.high, domain)
    share = kind(part.weight, (x, part.low, part.high)) if share is None else share
    return share, replace(part, weight=part.weight / share)


def _scenario(model: Scalars, inputs: list[Variable], choice: tuple[Part, ...]) -> Scenario:
    weight, values, domain = sp.S.One, dict[sp.Symbol, sp.Expr](), Domain()
    spread: list[tuple[sp.Symbol, Continuous | Lattice]] = []
    for variable, chosen in zip(inputs, choice, strict=True):
        x, part = variable.symbol, chosen.rewritten(lambda f: f.xreplace(values))
        if isinstance(part, Atom):
            weight, values[x] = weight * part.weight, part.value
            continue
        if variable.parts != (chosen,):
            share, part = _normalised(x, part, domain)
            weight *= share
        if isinstance(part, Lattice):
            values[x] = part.shift + part.scale * x
        spread.append((x, part))
        domain += Domain((range_of(x, part),))
    for k, (x, own) in enumerate(spread):
        # By Bayes's rule, the choice of a later input changes the law of the one that its chances depend on.
        if weight.free_symbols == {x} and sp.Tuple(*own.formulas()).free_symbols <= {x}:
            weight, tilted = _normalised(x, replace(own, weight=own.weight * weight), Domain())
            spread[k] = x, tilted
    if weight.free_symbols:
        raise Undecided("the weights of a discrete input depend on several continuous ones")
    whole = model.domain + domain
    outputs = (
        replace(y, law=y.law.rewritten(lambda f: on(whole, unrolled(f.xreplace(values), whole)))) for y in model.outputs
    )
    return Scenario(weight, tuple(spread), tuple(outputs), model.domain)


@lru_cache(maxsize=4096)
def _outcome(output: Variable, scenario: Scenario, truth: tuple[tuple[sp.Symbol, sp.Expr], ...]) -> Outcome:
    y, values = output.symbol, dict(truth)
    domain = Domain(
        tuple(r.substituted(values) for r in scenario.parameters.ranges if not values.get(r.variable, y).is_number)
    )
    domain += scenario.domain
    law = output.law.rewritten(lambda f: on(domain, f.xreplace(values))) if values else output.law
    parts = [part.rewritten(lambda f: f.xreplace({VALUE: y})) for part in law.parts if part.weight != 0]
    parts = [_without_dead_branches(part, y, domain) for part in parts]
    if any(f.has(sp.nan, sp.zoo) for part in parts for f in part.formulas()):
        raise Undecided(f"the law of {y.name} degenerates at this w*")
    atomic = {r.variable for r in domain.ranges if any(low == high or step for low, high, step in r.parts)}
    _refuse_hidden_ties(law, atomic - set(scenario.domain.variables), scenario)
    labels: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for atom in (part for part in parts if isinstance(part, Atom)):
        table = conditions(
            atom.value, lambda u: u.free_symbols <= atomic or any(u.xreplace({s: 0}) == 0 for s in atomic)
        )
        if table is None:
            raise Undecided(
                f"{y.name} is a deterministic function with infinitely many values, or with too many cases. If its "
                "values move with the parameters, one example fixes them exactly and I_m is infinite"
            )
        for label, condition in table.items():
            labels[label] += atom.weight * sp.Piecewise((1, condition), (0, True))
    lattices = [part for part in parts if isinstance(part, Lattice)]
    densities = [part for part in parts if isinstance(part, Continuous)]
    lattice = _one_lattice(y, lattices, labels, domain) if lattices else None
    density = _one_density(y, densities, domain) if densities else None
    return Outcome(
        y, tuple((label, labels[label]) for label in sorted(labels, key=sp.default_sort_key)), lattice, density
    )


def _without_dead_branches(part: Part, y: sp.Symbol, domain: Domain) -> Part:
    """At this w* a piece of the density may have no width, and then no height either."""
    if isinstance(part, Continuous) and part.weight.has(sp.nan, sp.zoo):
        return replace(part, weight=on(domain.extended(y, part.low, part.high), part.weight))
    return part


def _refuse_hidden_ties(law: Law, atomic: set[sp.Symbol], scenario: Scenario) -> None:
    """Integrating over x passes over ties, which is wrong where an atom of the prior makes every x tie."""
    for switch in (s for f in law.formulas() for s in branch_switches(f)):
        if any(switch.diff(x).free_symbols & atomic for x in scenario.domain.variables):
            raise Undecided("a parameter with atoms in its prior multiplies an input inside a branch")


def _summed(
    y: sp.Symbol, parts: list[Continuous] | list[Lattice], domain: Domain, inside: Callable[..., sp.Basic]
) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    low = extremum(sp.Min, [part.low for part in parts], domain.sign)
    high = extremum(sp.Max, [part.high for part in parts], domain.sign)
    weight = sp.S.Zero
    for part in parts:
        own = inside(y, part.low if part.low != low else -sp.oo, part.high if part.high != high else sp.oo)
        weight += sp.Piecewise((part.weight, own), (0, True))
    return weight, low, high


def _one_density(y: sp.Symbol, parts: list[Continuous], domain: Domain) -> Continuous:
    if any(isinstance(end, sp.Piecewise) and end.has(sp.oo, -sp.oo) for part in parts for end in (part.low, part.high)):
        raise Undecided(f"the law of {y.name} lives on a half-line that its scale can turn round")
    return Continuous(*_summed(y, parts, domain, within))


def _one_lattice(y: sp.Symbol, parts: list[Lattice], labels: dict[sp.Expr, sp.Expr], domain: Domain) -> Lattice:
    """All the lattices as one, which takes over the labels that lie on it."""
    shift, scale, aligned = parts[0].shift, parts[0].scale, []
    for part in parts:
        offset = (part.shift - shift) / scale
        if part.scale != scale or not offset.is_Integer or (shift + scale).has(*set(domain.variables)):
            raise Undecided(f"the values of {y.name} lie on lattices that move or do not line up")
        aligned.append(Lattice(part.weight.xreplace({y: y - offset}), part.low + offset, part.high + offset))
    for label in list(labels):
        if (k := (label - shift) / scale).is_Integer:
            aligned.append(Lattice(labels.pop(label), k, k))
    return Lattice(*_summed(y, aligned, domain, lambda y, low, high: within(y, low - sp.S.Half, high + sp.S.Half)))
