"""A model in scalar coordinates: every vector taken apart, and every constraint solved."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from derive.algebra.branches import extremum, resolved
from derive.algebra.domain import ROOM, Domain, Point, Range
from derive.errors import Undecided
from derive.language.vectors import Array, component, spelled_out, starred, symbol
from derive.model.elaboration import Elaborated, Entry
from derive.model.families import FAMILIES
from derive.model.laws import VALUE, Atom, Continuous, Dirichlet, Independent, Lattice, Law, Part, Sphere
from numeric.inert import gamma

MOST_COMPONENTS = 64
_MOST_ATOMS = 64
_MOST_SEARCHED = 10


@dataclass(frozen=True)
class Variable:
    symbol: sp.Symbol
    law: Law

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """The law's parts in this variable, with short lattices as atoms."""
        parts: list[Part] = []
        for part in self.law.parts:
            if isinstance(part, Lattice) and (count := part.high - part.low + 1).is_Integer and count <= _MOST_ATOMS:
                points = (part.low + i for i in range(count))
                parts += [Atom(part.weight.xreplace({VALUE: k}), part.shift + part.scale * k) for k in points]
            else:
                parts.append(part.rewritten(lambda f: f.xreplace({VALUE: self.symbol})))
        return tuple(part for part in parts if part.weight != 0)

    @property
    def is_continuous(self) -> bool:
        return all(isinstance(part, Continuous) for part in self.parts)

    def range(self, earlier: Domain) -> Range:
        spans = [_span(part) for part in self.parts]
        room = [sp.S.Zero if isinstance(part, Continuous) else ROOM for part in self.parts]
        low = extremum(sp.Min, [span[0] - extra for span, extra in zip(spans, room, strict=True)], earlier.sign)
        high = extremum(sp.Max, [span[1] + extra for span, extra in zip(spans, room, strict=True)], earlier.sign)
        whole = self.is_continuous and (low, high, 0) in spans
        return Range(self.symbol, low, high, () if whole else tuple(dict.fromkeys(spans)))


def _span(part: Part) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    if isinstance(part, Atom):
        return part.value, part.value, sp.S.Zero
    if isinstance(part, Continuous):
        return part.low, part.high, sp.S.Zero
    ends = [part.shift + part.scale * end for end in (part.low, part.high)]
    return (ends[1], ends[0], -part.scale) if part.scale.is_negative else (ends[0], ends[1], part.scale)


def domain_of(variables: Iterable[Variable]) -> Domain:
    domain = Domain()
    for variable in variables:
        domain += Domain((variable.range(domain),))
    return domain


@dataclass
class Coordinates:
    """Free variables, and the components that are functions of them."""

    variables: list[Variable] = field(default_factory=list)
    solved: Point = field(default_factory=dict)
    domain: Domain = field(default_factory=Domain)

    def rewrite(self, formula: sp.Basic) -> sp.Basic:
        return resolved(spelled_out(formula).xreplace(self.solved), self._sign)

    def _sign(self, switch: sp.Expr) -> int | None:
        """A search for the sign of a long inner product would take seconds to factorise it."""
        if len(switch.free_symbols) <= _MOST_SEARCHED:
            return self.domain.sign(switch)
        low, high = self.domain.enclosure(switch)
        return 1 if low > 0 else -1 if high < 0 else None

    def add(self, entry: Entry) -> None:
        law = entry.law
        if isinstance(law, Law):
            self.declare(entry.symbol, law)
        elif isinstance(law, Independent):
            for index in law.laws.indices():
                self.declare(component(entry.symbol, index), law.laws.element(index))
        elif isinstance(law, Dirichlet):
            self._simplex(entry.symbol, law.weights)
        elif isinstance(law, Sphere):
            for row in Array(law.shape[:-1], lambda _: None).indices():
                self._sphere(component(entry.symbol, row), law.shape[-1], law.radius)

    def declare(self, name: sp.Symbol, law: Law) -> None:
        variable = Variable(name, law.rewritten(self.rewrite))
        if len(variable.parts) == 1 and isinstance(atom := variable.parts[0], Atom) and atom.value.free_symbols:
            self.solved[name] = atom.value
        else:
            self.variables.append(variable)
            self.domain += Domain((variable.range(self.domain),))

    def _simplex(self, whole: sp.Symbol, weights: list[sp.Expr]) -> None:
        """Stick breaking: each component is a Beta share of what the earlier ones leave."""
        left = sp.S.One
        for i, weight in enumerate(weights[:-1]):
            a, b = weight, sp.Add(*weights[i + 1 :])
            share = FAMILIES["beta"].law(a, b)
            scale = gamma(a + b) / (gamma(a) * gamma(b))
            density = scale * VALUE ** (a - 1) * (left - VALUE) ** (b - 1) * left ** (1 - a - b)
            self.declare(component(whole, (i,)), Law((Continuous(density, sp.S.Zero, left),), share.requirements))
            left -= component(whole, (i,))
        self.solved[component(whole, (len(weights) - 1,))] = left

    def _sphere(self, whole: sp.Symbol, n: int, radius: sp.Expr) -> None:
        if n == 1:
            self.declare(component(whole, (0,)), Law((Atom(sp.S.Half, -radius), Atom(sp.S.Half, radius))))
            return
        for i in range(n - 1):
            angle = polar_angle(whole, i)
            self.declare(angle, angle_law(n - i) if i < n - 2 else FAMILIES["uniform"].law(-sp.pi, sp.pi))
            self.solved[component(whole, (i,))] = radius * sp.cos(angle)
            radius *= sp.sin(angle)
        self.solved[component(whole, (n - 1,))] = radius


def polar_angle(whole: sp.Symbol, i: int) -> sp.Symbol:
    stem, bracket, row = whole.name.partition("[")
    return component(symbol(f"{stem}_angle{bracket}{row}"), (i,))


def angle_law(n: int) -> Law:
    """The angle between a fixed direction and a uniform one in n dimensions."""
    top, bottom = (sp.gamma(sp.Rational(k, 2), evaluate=n < 40) for k in (n, n - 1))
    return Law((Continuous(sp.sin(VALUE) ** (n - 2) * top / (sp.sqrt(sp.pi) * bottom), sp.S.Zero, sp.pi),))


@dataclass(frozen=True, eq=False)
class Scalars:
    """`solved` gives the components that are not free, such as the last of a Dirichlet vector."""

    parameters: tuple[Variable, ...]
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    potential: sp.Expr | None = None
    solved: Point = field(default_factory=dict)

    @cached_property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(parameter.symbol for parameter in self.parameters)

    @cached_property
    def stars(self) -> Point:
        return {w: starred(w) for w in self.symbols}

    @cached_property
    def domain(self) -> Domain:
        return domain_of(self.parameters)

    @cached_property
    def pair_domain(self) -> Domain:
        """Of w and w* together."""
        return self.domain + Domain(tuple(r.substituted(self.stars) for r in self.domain.ranges))

    def parameters_behind(self, formula: sp.Basic) -> list[Variable]:
        """Those that the formula holds, starred or not, and those that their priors hold."""
        needed, used = set(formula.free_symbols), list[Variable]()
        for parameter in reversed(self.parameters):
            if needed & {parameter.symbol, self.stars[parameter.symbol]}:
                used.insert(0, parameter)
                needed |= {s for f in parameter.law.formulas() for s in f.free_symbols}
        return used

    @property
    def domain_is_convex(self) -> bool:
        return not any(r.parts for r in self.domain.ranges)

    @property
    def uses_truth(self) -> bool:
        return self.potential is None or self.potential.has(*self.stars.values())


def scalars(model: Elaborated) -> Scalars:
    for table in (model.prior, model.inputs, model.outputs):
        if (count := sum(math.prod(entry.shape) for entry in table)) > MOST_COMPONENTS:
            raise Undecided(
                f"the model has {count:,} components in one table, and at most {MOST_COMPONENTS} are taken one by one"
            )
    known = Coordinates()
    for entry in model.prior:
        known.add(entry)
    parameters, solved = tuple(known.variables), dict(known.solved)
    for entry in model.inputs:
        known.add(entry)
    inputs, outputs = tuple(known.variables[len(parameters) :]), []
    for entry in model.outputs:
        if not isinstance(entry.law, Law | Independent):
            raise Undecided("an output with a Sphere or Dirichlet law is not covered")
        laws = entry.law.laws if isinstance(entry.law, Independent) else Array((), lambda _, law=entry.law: law)  # type: ignore[misc]
        outputs += [
            Variable(component(entry.symbol, i), laws.element(i).rewritten(known.rewrite)) for i in laws.indices()
        ]
    potential = model.potential
    if potential is not None:
        stars = {p.symbol: starred(p.symbol) for p in parameters}
        true = {starred(name): value.xreplace(stars) for name, value in solved.items()}
        potential = known.rewrite(spelled_out(potential).xreplace(true))
    return Scalars(parameters, inputs, tuple(outputs), potential, solved)
