"""Finitely many rules and finitely many kinds of example: the data are a table of counts, and can be enumerated."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise, product

import sympy as sp

from derive.algebra.branches import at, branch_switches
from derive.algebra.calculus import integral
from derive.algebra.domain import Domain, Point
from derive.algebra.periods import unrolled
from derive.errors import Undecided
from derive.integrals.information.identities import one_spelling
from derive.integrals.information.route import RULED_OUT, ZERO, Route, minus_infinity
from derive.model.laws import Atom, Continuous
from derive.model.scalars import Scalars, Variable, domain_of
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.formulas import Aim, loggamma, unless_zero, widened
from numeric.inert import Sum
from numeric.switches import irreducible, solutions

_MOST_ENTRIES = 1 << 14
_MOST_TERMS = 1_500_000
_MOST_PAIRED = 40
_MOST_SUBSETS = 1 << 19

Chances = tuple[sp.Expr, ...]


@dataclass(frozen=True)
class _Fit:
    """A rule's prior mass, its log-likelihood on the examples that it allows, and the number of the others."""

    mass: sp.Expr
    log: sp.Expr
    misses: sp.Expr

    def weight(self, power: sp.Expr = sp.S.One) -> sp.Expr:
        weight = self.mass * sp.exp(power * self.log)
        allowed = sp.true if self.misses == 0 else sp.Lt(self.misses, sp.S.Half, evaluate=False)
        return sp.Piecewise((weight, allowed), (0, True))


@dataclass
class Table(Route):
    """Distinct rules have prior `masses`. In each cell, a rule has the chance of that input and label."""

    masses: Chances
    cells: list[Chances]

    @cached_property
    def _merged(self) -> list[Chances]:
        """Cells whose chances are in proportion tell the same."""
        sums: dict[Chances, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for cell in self.cells:
            unit = next(p for p in cell if p != 0)
            sums[tuple(p / unit for p in cell)] += unit
        return [tuple(p * unit for p in shape) for shape, unit in sums.items()]

    def _affinity(self, i: int, j: int) -> sp.Expr:
        return sp.Add(*(sp.sqrt(cell[i] * cell[j], evaluate=False) for cell in self._merged if cell[i] * cell[j] != 0))

    def _enumerated(self, f: Callable[[list[_Fit]], sp.Expr], m: int, per_term: int) -> sp.Expr:
        """Σ over the counts of their multiplicity times f of each rule's fit."""
        cells = self._merged
        if m > _MOST_TERMS or math.comb(m + len(cells) - 1, m) * per_term > _MOST_TERMS or len(cells) > 12:
            raise OutOfReach("the data can turn out in too many ways")
        counts = [sp.Symbol(f"count {c}", real=True) for c in range(len(cells) - 1)]
        counts.append(m - sp.Add(*counts))
        ways = loggamma(sp.S(m + 1)) - sp.Add(*(loggamma(k + 1) for k in counts))
        fits = []
        for i, mass in enumerate(self.masses):
            own = [(k, cell[i]) for k, cell in zip(counts, cells, strict=True)]
            log = sp.Add(*(k * sp.log(p) for k, p in own if p != 0))
            fits.append(_Fit(mass, log, sp.Add(*(k for k, p in own if p == 0))))
        total = sp.exp(ways) * f(fits)
        for c in reversed(range(len(cells) - 1)):
            total = Sum(total, (counts[c], 0, m - sp.Add(*counts[:c])))
        return total

    def _confusion(self, m: int, power: sp.Rational, aim: Aim) -> Approximation | None:
        """A bound on what is left to learn, if it is negligible: ln(1 + x) ≤ x^s/s, and ⟨√(L_j/L_i)⟩ is an affinity."""
        if len(self.masses) > _MOST_PAIRED or power < 0:
            return None
        root, total = min(sp.S.One, 1 / (2 * power)), sp.S.Zero
        for i, j in combinations(range(len(self.masses)), 2):
            if (affinity := self._affinity(i, j)) != 0:
                # The bound falls with m, so a smaller m serves, and keeps it within the range of numbers.
                exponent = min(2 * power, 1) * aim.held(m) * sp.log(affinity)
                if aim.finer(5 - aim.digits).value(exponent).value < -4 * aim.nats:
                    exponent = sp.S(-3 * math.ceil(aim.nats))
                total += (self.masses[i] + self.masses[j] + 1) * sp.exp(exponent) / root
        bound = aim.value(total)
        return bound if widened(ZERO, bound).reaches(aim.digits + 3) else None

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0 and any(0 in cell for cell in self.cells):
            raise minus_infinity(RULED_OUT)
        if (rest := self._confusion(m, power, aim)) is not None:
            return widened(aim.value(_entropy(self.masses)), rest)

        def term(fits: list[_Fit]) -> sp.Expr:
            evidence, heated = (sp.Add(*(fit.weight(each) for fit in fits)) for each in (sp.S.One, power))
            own = sp.Add(*(fit.weight() * fit.log for fit in fits))
            return unless_zero(evidence, power * own - evidence * sp.log(heated))

        return aim.value(self._enumerated(term, m, len(self.masses)))

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        def term(fits: list[_Fit]) -> sp.Expr:
            weights, pairs = [fit.weight() for fit in fits], combinations(range(len(fits)), 2)
            total = sp.Add(*(2 * weights[i] * weights[j] * (1 - self._affinity(i, j)) for i, j in pairs))
            return unless_zero(sp.Add(*weights), total / sp.Add(*weights))

        if (rest := self._confusion(m, sp.S.One, aim)) is not None:
            return widened(ZERO, rest)
        if len(self.masses) > _MOST_PAIRED:
            raise OutOfReach("there are too many pairs of rules")
        return aim.value(self._enumerated(term, m, len(self.masses) ** 2 // 2))


def _entropy(masses: Sequence[sp.Expr]) -> sp.Expr:
    return -sp.Add(*(mass * sp.log(mass, evaluate=False) for mass in masses))


@dataclass
class Lookup(Route):
    """Deterministic rules on finitely many inputs. Only the set of inputs seen matters, whatever m is."""

    masses: Chances
    inputs: list[tuple[sp.Expr, tuple[int, ...]]]

    def _mean(self, f: Callable[[list[list[int]]], sp.Expr], m: int, aim: Aim) -> Approximation:
        """⟨f(the classes of rules that agree on the inputs seen)⟩, by inclusion and exclusion."""
        partitions = [[list(range(len(self.masses)))]]
        chances = [sp.S.Zero]
        for chance, labels in self.inputs:
            partitions += [[part for each in classes for part in _split(each, labels)] for classes in partitions]
            chances += [total + chance for total in chances]
        values = [f(classes) for classes in partitions]
        for bit, subset in product(range(len(self.inputs)), range(len(values))):
            if not subset >> bit & 1:
                values[subset] -= values[subset | 1 << bit]
        total = values[-1]
        for value, chance in zip(values[1:-1], chances[1:-1], strict=True):
            # Far below the digits wanted, a power is replaced by a bound on it.
            if float(sp.log(chance)) * min(m, 1e300) > -4 * aim.nats - 1000:
                total += value * sp.exp(aim.held(m) * sp.log(chance))
        return widened(aim.value(total), aim.value(sp.exp(-4 * math.floor(aim.nats))))

    def _mass(self, rules: list[int]) -> sp.Expr:
        return sp.Add(*(self.masses[i] for i in rules))

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0:
            raise minus_infinity(RULED_OUT)
        return self._mean(lambda classes: _entropy([self._mass(each) for each in classes]), m, aim)

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        def error(classes: list[list[int]]) -> sp.Expr:
            return 1 - sp.Add(
                *(
                    chance * sp.Add(*(self._mass(part) ** 2 for part in _split(each, labels))) / self._mass(each)
                    for each, (chance, labels) in product(classes, self.inputs)
                )
            )

        return self._mean(error, m, aim)


def _split(rules: list[int], labels: tuple[int, ...]) -> list[list[int]]:
    parts = defaultdict(list)
    for i in rules:
        parts[labels[i]].append(i)
    return list(parts.values())


def _atoms(variable: Variable, values: Point, formulas: sp.Basic) -> list[tuple[sp.Expr, sp.Expr]]:
    """(mass, value). A density counts as an atom in each stretch where the formulas do not change."""
    v, found = variable.symbol, []
    for part in (part.rewritten(lambda f: f.xreplace(values)) for part in variable.parts):
        if isinstance(part, Atom):
            found.append((part.weight, part.value))
            continue
        moving = [s for s in irreducible(branch_switches(formulas)) if s.has(v)]
        roots = [solutions(s, v) if s.free_symbols == {v} else None for s in moving]
        if not isinstance(part, Continuous) or None in roots:
            raise Undecided("the values are not finitely many")
        inside = {x for each in roots for x in each or () if x.is_real and part.low < x < part.high}
        for low, high in pairwise([part.low, *sorted(inside), part.high]):
            (point,) = Domain().extended(v, low, high).samples(1)
            mass = integral(part.weight, v, low, high, Domain())
            if mass is None or at(point, formulas).has(v):
                raise Undecided("the values are not finitely many")
            found.append((mass, point[v]))
    return [(mass, value) for mass, value in found if mass != 0]


def _points(variables: Sequence[Variable], formulas: sp.Basic) -> list[tuple[sp.Expr, Point]]:
    points: list[tuple[sp.Expr, Point]] = [(sp.S.One, {})]
    for i, variable in enumerate(variables):
        later = (f for other in variables[i + 1 :] for part in other.parts for f in part.formulas())
        watched = sp.Tuple(formulas, *later)
        points = [
            (mass * share, point | {variable.symbol: value})
            for mass, point in points
            for share, value in _atoms(variable, point, watched.xreplace(point))
        ]
        if len(points) > _MOST_ENTRIES:
            raise Undecided("the values are too many")
    return points


def _laws(outputs: Sequence[Variable], points: list[Point]) -> list[frozenset[tuple[object, sp.Expr]]]:
    """At each point, the labels with their chances."""
    atoms = [[[sp.Tuple(*part.formulas()).xreplace(point) for part in y.parts] for y in outputs] for point in points]
    spelling, laws = one_spelling(label for each in atoms for y in each for p, label in y if p != 0), []
    for each in atoms:
        law: dict[object, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for parts in product(*each):
            law[tuple(spelling.get(label) for _, label in parts)] += sp.Mul(*(p for p, _ in parts))
        laws.append(frozenset((label, p) for label, p in law.items() if p != 0))
    return laws


def finite(model: Scalars) -> Route | None:
    if not all(isinstance(part, Atom) for y in model.outputs for part in y.parts):
        return None
    if math.prod(len(y.parts) for y in model.outputs) > 256:
        return None
    if math.prod(max(2, len(v.parts)) for v in (*model.parameters, *model.inputs)) > _MOST_ENTRIES:
        return None
    formulas = sp.Tuple(*(f for y in model.outputs for part in y.parts for f in part.formulas()))
    formulas = unrolled(formulas, domain_of((*model.parameters, *model.inputs)))
    found = _grid(model.parameters, model.inputs, formulas) or _grid(model.inputs, model.parameters, formulas)[::-1]
    if not found:
        return None
    rules, inputs = found
    # Rules with the same law are one.
    distinct: dict[tuple[frozenset[tuple[object, sp.Expr]], ...], sp.Expr] = defaultdict(lambda: sp.S.Zero)
    columns = [_laws(model.outputs, [w | x for _, w in rules]) for _, x in inputs]
    for (mass, _), row in zip(rules, zip(*columns, strict=True), strict=True):
        distinct[row] += mass
    masses, cells, partitions = tuple(distinct.values()), [], defaultdict(lambda: sp.S.Zero)  # type: ignore[var-annotated]
    for k, (chance, _) in enumerate(inputs):
        laws = [dict(rule[k]) for rule in distinct]
        labels = dict.fromkeys(label for law in laws for label in sorted(law, key=str))
        cells += [tuple(chance * law.get(label, 0) for law in laws) for label in labels]
        partitions[tuple(list(labels).index(next(iter(law))) for law in laws)] += chance
    deterministic = all(len(law) == 1 for rule in distinct for law in rule)
    if deterministic and 2 ** len(partitions) * len(partitions) * len(masses) <= _MOST_SUBSETS:
        return Lookup(masses, [(chance, labels) for labels, chance in partitions.items()])
    return Table(masses, cells)


def _grid(
    first: Sequence[Variable], second: Sequence[Variable], formulas: sp.Basic
) -> list[list[tuple[sp.Expr, Point]]]:
    """The points of both sets of variables. The second is cut wherever a point of the first needs it."""
    try:
        points = _points(first, formulas)
        others = _points(second, sp.Tuple(*(formulas.xreplace(point) for _, point in points)))
    except Undecided:
        return []
    return [points, others] if len(points) * len(others) <= _MOST_ENTRIES else []
