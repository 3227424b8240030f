"""A potential in doubles, for many w* at once, with fixed random nodes for the integrals that have no closed form.

Each w* has its own Sobol points over the inputs and outputs, so the estimate is unbiased and smooth in w. Two rules
disagree on a sliver of width 1/m, which no such point would hit. So along one input the integral is cut where the
integrand jumps, and each piece gets a node of its own.

Arrays have the shape (pieces, ..., truths, particles, nodes), or broadcast to it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import sympy as sp
from numpy.random import Generator
from sympy.core.relational import Relational

from derive.algebra.domain import Domain
from derive.distance.divergences import Distance
from derive.distance.outcomes import Scenario
from derive.distance.repairs import SLACK
from derive.integrals.draws import Columns, drawn, quantile, shape_of
from derive.model.laws import VALUE, Continuous, Lattice, Law
from derive.model.scalars import Variable
from numeric.arithmetic import Arithmetic, Floats, Indices, Numbers
from numeric.effort import Budget
from numeric.frames import Frame
from numeric.sampling.doubles import DOUBLE, doubles, log_of
from numeric.sampling.target import sobol
from numeric.stable import cancelling, divergence, stabilised, without_unit
from numeric.switches import branching, irreducible, solutions, switches

Values = dict[sp.Basic, Numbers]
Inputs = tuple[Variable, ...]

_NO_INPUTS = Scenario(sp.S.One, (), (), Domain())
_AT_ONCE = 1 << 14
_MOST_PIECES = 100


@dataclass(frozen=True)
class _Line:
    """An integral that is cut at `cuts`. Its nodes are spread evenly, or on an endless range like a Cauchy law."""

    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    cuts: tuple[sp.Expr, ...]
    density: sp.Expr = sp.S.One
    gaussian: tuple[sp.Expr, sp.Expr] | None = None
    """The mean and width of a Gaussian density, if the integrand is constant on each piece."""

    def nodes(self, values: Values, depth: int, arithmetic: Arithmetic) -> tuple[Numbers, Numbers]:
        """A point and a weight in each piece, along a new first axis."""
        frame, apply, endless = _frame(values, arithmetic), arithmetic.apply, self.low == -sp.oo or self.high == sp.oo
        u, centre, width = (values[sp.Tuple(self.variable, k)] for k in range(3))
        low, high = frame.exact(self.low), frame.exact(self.high)
        high, cuts = np.maximum(low, high), list[Numbers]()
        for cut in map(frame.exact, self.cuts):
            cut = np.minimum(np.where(cut > low, cut, low), high)
            for k, other in enumerate(cuts):
                cuts[k], cut = np.minimum(other, cut), np.maximum(other, cut)
            cuts.append(cut)
        if self.gaussian:
            (centre, width), end, root = (
                map(frame.exact, self.gaussian),
                arithmetic.constant(40),
                frame.value(sp.sqrt(2)),
            )
            edges = _stacked(
                [
                    -end,
                    *(np.minimum(np.maximum(arithmetic.centres((cut - centre) / width), -end), end) for cut in cuts),
                    end,
                ],
                depth,
            )
            below = _stacked([0 * end, *apply("erfc", edges[1:-1] / -root), end / 20], depth)
            return centre + width / 2 * (edges[1:] + edges[:-1]), np.diff(below, axis=0) / 2
        if endless:
            far = arithmetic.constant(1e100)
            ends = [-far if self.low == -sp.oo else low, *cuts, far if self.high == sp.oo else high]
            edges = _stacked([apply("atan", (np.maximum(end, -far) - centre) / width) for end in ends], depth)
        else:
            edges = _stacked([low, *cuts, high], depth)
        weight = np.diff(edges, axis=0)
        x = edges[:-1] + u * weight
        if endless:
            x = apply("tan", x)
            x, weight = centre + width * x, weight * width * (1 + x * x)
        if self.density != 1:
            frame = _frame(values | {self.variable: x}, arithmetic)
            weight = weight * (
                np.exp(log_of(frame, self.density)) if arithmetic is DOUBLE else frame.value(self.density)
            )
        return x, weight


def _frame(values: Values, arithmetic: Arithmetic, size: int = 1) -> Frame:
    return Frame(arithmetic, values, np.full(size, 9.0), max(0.6 * arithmetic.bits, 60), Budget())


def _stacked(arrays: Sequence[Numbers], depth: int) -> Numbers:
    return np.stack(np.broadcast_arrays(*arrays, np.empty((1,) * depth))[:-1])


@lru_cache(maxsize=256)
def _tests(f: sp.Expr) -> tuple[Relational, ...]:
    """The comparisons in f, if they are few and it sees its variables through nothing else."""
    tests = tuple(sorted(f.atoms(Relational), key=sp.default_sort_key))

    def is_bare(node: sp.Basic) -> bool:
        return node not in tests and ((node.is_Symbol and node != SLACK) or any(map(is_bare, node.args)))

    return () if len(tests) > 12 or f.has(sp.Integral, sp.Sum) or is_bare(f) else tests


@lru_cache(maxsize=256)
def _truth_table(f: sp.Expr, slack: float) -> Floats:
    cases = np.arange(1 << len(_tests(f)))
    known: Values = {test: cases >> k & 1 > 0 for k, test in enumerate(_tests(f))}
    table = doubles(known | {SLACK: np.array([slack])}).values(f)
    # Between equal laws only the floor of a squared difference is left.
    return np.where(np.abs(table) < 1e-26, 0, table)


@lru_cache(maxsize=256)
def _prepared(f: sp.Expr) -> sp.Expr:
    return without_unit(stabilised(f)).replace(cancelling, lambda inside: sp.Abs(inside, evaluate=False))


@lru_cache(maxsize=1024)
def _inner(f: sp.Expr) -> dict[sp.Expr, _Line | None]:
    """The integrals and sums over outputs. Those with no line, sums and cusps, are left to adaptive quadrature."""
    found: dict[sp.Expr, _Line | None] = {}
    for node in sorted(f.atoms(sp.Integral, sp.Sum), key=sp.default_sort_key):
        (y, low, high), g = node.limits[0], node.function
        roots = [solutions(s, y) for s in switches(g) if s.has(y)]
        bases = (power.base for power in g.atoms(sp.Pow) if not (power.exp.is_Integer and power.exp > 0))
        cusp = any(
            b.has(y) and not b.is_positive and all(solutions(s, y) != () for s in irreducible([b]))
            for b in bases
            if not b.has(sp.exp)
        )
        plain = isinstance(node, sp.Integral) and len(node.limits) == 1 and not cusp and None not in roots
        cuts = tuple(dict.fromkeys(root for own in roots for root in own or ()))
        found[node] = _Line(y, low, high, cuts) if plain else None
    return found


@lru_cache(maxsize=1024)
def _divergences(f: sp.Basic) -> frozenset[sp.Expr]:
    if isinstance(f, sp.Integral | sp.Sum | divergence):
        return frozenset([f] if isinstance(f, divergence) and f.has(sp.exp) else [])
    return frozenset().union(*map(_divergences, f.args))


@lru_cache(maxsize=1024)
def _products(f: sp.Expr, w: frozenset[sp.Symbol], x: frozenset[sp.Symbol]) -> dict[sp.Expr, list[sp.Tuple]]:
    """The long sums in f whose terms are each a factor free of x times one free of w, with those factors."""
    if isinstance(f, sp.Integral | sp.Sum) or not (f.free_symbols & w and f.free_symbols & x):
        return {}
    if f.is_Add and len(f.args) > 3:
        pairs = [sp.Tuple(*term.as_independent(*w, as_Add=False)) for term in f.args]
        if not any(moving.free_symbols & x for _, moving in pairs):
            return {f: pairs}
    return {node: pairs for arg in f.args for node, pairs in _products(arg, w, x).items()}


def _with_products(f: sp.Expr, shared: Values, moving: Values, x: frozenset[sp.Symbol]) -> Values:
    """Both sets of values, and the inner products of parameters with inputs, each as one product of matrices."""
    values = shared | moving
    frame, (size, count, _) = _frame(values, DOUBLE), next(iter(moving.values())).shape
    for node, pairs in _products(f, frozenset(moving), x).items():
        left = np.concatenate([np.broadcast_to(frame.value(b), (size, count, 1)) for _, b in pairs], axis=2)
        right = np.concatenate(np.broadcast_arrays(*(frame.value(a) for a, _ in pairs), np.empty((size, 1, 1)))[:-1], 1)
        values[node] = left @ right
    return values


def _value(f: sp.Expr, values: Values, depth: int, arithmetic: Arithmetic) -> Numbers:
    values = dict(values)
    for node, line in _inner(f).items():
        if line is None:
            names = sorted(node.free_symbols, key=str)
            columns = np.broadcast_arrays(*(values[name] for name in names), np.empty(1))
            flat, places = [column.ravel() for column in columns[:-1]], np.arange(columns[0].size)
            if flat and arithmetic is DOUBLE:
                # Under a discrete prior, nearly all particles are copies.
                distinct, places = np.unique(flat, axis=1, return_inverse=True)
                flat = list(distinct)
            frame = _frame(dict(zip(names, flat, strict=True)), arithmetic, int(places.max()) + 1)
            frame.ceiling = 0.4 * arithmetic.bits
            values[node] = frame.values(node)[places].reshape(columns[0].shape)
        else:
            values[node] = _along((line,), node.function, values, depth, arithmetic)
    frame = _frame(values, arithmetic)
    if (tests := _tests(f)) and (arithmetic is DOUBLE or SLACK not in values):
        case = sum(frame.value(test) * np.uint16(1 << k) for k, test in enumerate(tests))
        return arithmetic.numbers(_truth_table(f, float(values[SLACK][0]) if SLACK in values else 0.0).take(case))
    result = frame.value(f)
    if arithmetic is DOUBLE and _divergences(f) and np.isinf(result).any():
        # A density that has only underflowed must not pass for a wall.
        for node in _divergences(f):
            p, ratio = frame.value(node.args[0]), log_of(frame, node.args[1]) - log_of(frame, node.args[0])
            values[node] = np.where(np.isinf(frame.value(node)), p * (np.expm1(ratio) - ratio), frame.value(node))
        result = doubles(values, 1).value(f)
    return result


def _along(lines: tuple[_Line, ...], f: sp.Expr, values: Values, depth: int, arithmetic: Arithmetic) -> Numbers:
    if not lines:
        return _value(f, values, depth, arithmetic)
    x, weight = lines[0].nodes(values, depth, arithmetic)
    inner = _along(lines[1:], f, values | {lines[0].variable: x}, depth + 1, arithmetic)
    total: Numbers = (weight * inner).sum(axis=0)
    if np.isnan(arithmetic.floats(total)).any():
        # Far out in a tail, a density can be the product of 0 and an overflow.
        lost = ~(weight > 0) | (
            np.isnan(arithmetic.floats(inner)) & (np.abs(x) > 30 * values[sp.Tuple(lines[0].variable, 2)])
        )
        total = np.where(lost, arithmetic.constant(0), weight * inner).sum(axis=0)
    return total


@lru_cache(maxsize=256)
def _jumps(f: sp.Expr, outputs: frozenset[sp.Symbol]) -> tuple[sp.Expr, ...]:
    nodes = sorted(f.atoms(Relational, sp.sign, sp.Heaviside), key=sp.default_sort_key)
    return irreducible(s for node in nodes for s in branching(node) if not s.has(*outputs))


class _Term:
    """One scenario's share of the potential."""

    def __init__(
        self, scenario: Scenario, f: sp.Expr, first: Inputs, stars: Columns, truth: Columns, count: int, rng: Generator
    ) -> None:
        self.f, size = _prepared(scenario.weight * f), max(map(len, truth.values()))
        inputs = [*first, *(Variable(x, Law((_on_integers(part, x),))) for x, part in scenario.inputs)]
        lined = {line.variable for line in _inner(self.f).values() if line}
        outputs = [y for y in scenario.outputs if y.symbol in lined]
        self.count = count = count if inputs or outputs else 1
        u = _uniforms(rng, size, count, len(inputs) + len(outputs))
        given = drawn(inputs, u[:, : len(inputs)], {w: own.repeat(count) for w, own in truth.items()})
        self.values: Values = {x.symbol: given[x.symbol].reshape(size, 1, count) for x in inputs}
        self._jumps = _jumps(self.f, frozenset(y.symbol for y in scenario.outputs))
        self._moving = [s for s in self._jumps if s.has(*truth) and any(s.has(x.symbol) for x in inputs)]
        for variable, own in zip(inputs + outputs, u.T, strict=True):
            if variable in outputs or any(s.has(variable.symbol) for s in self._moving):
                for k, column in enumerate((own, *_bulk(variable, given))):
                    self.values[sp.Tuple(variable.symbol, k)] = np.broadcast_to(column, len(u)).reshape(size, 1, count)
        needed = {name for x, part in scenario.inputs for name in sp.Tuple(*part.formulas()).free_symbols - {x}}
        free = {x: part for x, part in scenario.inputs if isinstance(part, Continuous) and x not in needed}
        at_truth = given | {SLACK: np.array([1e-9])} | {star: own.repeat(count) for star, own in stars.items()}
        self.plans = self._plans(free, doubles(at_truth, len(u)), size)

    def _plans(self, free: dict[sp.Symbol, Continuous], frame: Frame, size: int) -> dict[tuple[_Line, ...], Indices]:
        """The lines to cut along, and the truths that they serve: those along which most nodes meet the jumps."""
        scores = {}
        for x, part in free.items():
            for s in (s for s in self._moving if s.has(x) and solutions(s, x)):
                met = np.zeros(frame.size)
                for root in solutions(s, x) or ():
                    at = frame.child({x: frame.values(root)}, np.arange(frame.size), frame.nats)
                    inside = (at.values(x) >= at.values(part.low)) & (at.values(x) <= at.values(part.high))
                    met += np.nan_to_num(np.where(inside, at.values(part.weight), 0), posinf=0)
                table = met.reshape(size, -1)
                scores[x, s] = 1e-3 + table.sum(axis=1) ** 2 / ((table**2).sum(axis=1) + 1e-300)
        orders = defaultdict(list)
        for i in range(size):
            left, order = set(self._moving), list[sp.Symbol]()
            while totals := {x: t for x in free if (t := sum(scores[x, s][i] for s in left if (x, s) in scores))}:
                order.append(max(totals, key=totals.__getitem__))
                left -= {s for s in left if (order[-1], s) in scores}
            orders[tuple(order)].append(i)
        plans: dict[tuple[_Line, ...], list[int]] = defaultdict(list)
        for key, rows in orders.items():
            plans[self._lines(key, free)] += rows
        return {lines: np.array(rows) for lines, rows in plans.items()}

    def _lines(self, order: tuple[sp.Symbol, ...], free: dict[sp.Symbol, Continuous]) -> tuple[_Line, ...]:
        """Outermost first. Each is cut at the jumps that do not move with the lines inside it."""
        lines: tuple[_Line, ...] = ()
        for k, x in enumerate(order):
            cuts = (root for s in self._jumps if not s.has(*order[:k]) for root in solutions(s, x) or ())
            shape, solved = shape_of(x, free[x]), all(solutions(s, x) is not None for s in self._jumps)
            gaussian = shape[1:] if shape and shape[0] == "normal" and not k and solved and _tests(self.f) else None
            lines = (_Line(x, free[x].low, free[x].high, tuple(dict.fromkeys(cuts)), free[x].weight, gaussian), *lines)
        return lines if _pieces(lines) <= _MOST_PIECES else ()

    def width(self, lines: tuple[_Line, ...]) -> int:
        """How many values of the integrand one particle takes."""
        inner = [len(line.cuts) + 1 if line else 64 for line in _inner(self.f).values()]
        return self.count * _pieces(lines) * max(inner, default=1)


def _uniforms(rng: Generator, sets: int, count: int, dimension: int) -> Floats:
    """A row for each node of each set. On a line they are evenly spaced, which suits a smooth integrand better."""
    if dimension == 1:
        return (np.arange(count) + rng.random((sets, 1))).reshape(-1, 1) / count
    return sobol(rng, sets, count, dimension).reshape(sets * count, dimension)


@lru_cache(maxsize=256)
def _length(f: sp.Expr) -> int:
    return len(set(sp.preorder_traversal(f)))


def _pieces(lines: tuple[_Line, ...]) -> int:
    return math.prod(len(line.cuts) + 1 for line in lines)


def _on_integers(part: Continuous | Lattice, x: sp.Symbol) -> Continuous | Lattice:
    """In a scenario, a lattice's variable is its index."""
    part = replace(part, weight=part.weight.xreplace({x: VALUE}))
    return replace(part, shift=sp.S.Zero, scale=sp.S.One) if isinstance(part, Lattice) else part


def _bulk(variable: Variable, given: Columns) -> tuple[Floats, Floats]:
    """The middle of a law and about its half-width, for each row."""
    needed = sp.Tuple(*variable.law.formulas()).free_symbols & set(given)
    own, size = {name: given[name] for name in needed}, max((len(given[name]) for name in needed), default=1)
    shares = (0.1, 0.9) if len(variable.parts) == 1 else np.linspace(0.04, 0.96, 9)
    draws = np.array([quantile(variable, np.full(size, share), own) for share in shares])
    return (draws.max(axis=0) + draws.min(axis=0)) / 2, np.where(
        np.ptp(draws, axis=0) > 0, np.ptp(draws, axis=0) / 2, 1
    )


def dimension_of(distance: Distance) -> int:
    """The most variables that any term is sampled over."""
    sampled = ((len(s.inputs), _inner(_prepared(f))) for s, f in distance.terms if s)
    return max((inputs + sum(line is not None for line in inner.values()) for inputs, inner in sampled), default=0)


class Potential:
    """`truth` gives each parameter a value for each integral, and `stars` the same under the formula's own names.

    The inputs that the distance takes as `given` are averaged over too.
    """

    def __init__(
        self, distance: Distance, given: Inputs, stars: Columns, truth: Columns, count: int, rng: Generator
    ) -> None:
        terms = [(scenario or (_NO_INPUTS if given else None), f) for scenario, f in distance.terms if f != 0]
        self._stars, self._closed = stars, _prepared(sp.Add(*(f for scenario, f in terms if scenario is None)))
        self._terms = [_Term(scenario, f, given, stars, truth, count, rng) for scenario, f in terms if scenario]

    @property
    def cost(self) -> float:
        """Roughly the nanoseconds for one particle."""
        terms = [(self._closed, 1), *((term.f, max(map(term.width, term.plans))) for term in self._terms)]
        return sum(2.0 * width * (8 + _length(f)) for f, width in terms)

    def __call__(self, rows: Indices, w: Columns, fixed: Columns, arithmetic: Arithmetic = DOUBLE) -> Numbers:
        """For these truths, at points of the shape (truths, particles)."""
        count, numbers = next(iter(w.values())).shape[1], arithmetic.numbers
        total = numbers(np.zeros((len(rows), count)))
        jobs = [(self._closed, (), np.arange(len(rows)), 1, Values())] * (self._closed != 0) + [
            (term.f, lines, np.flatnonzero(np.isin(rows, served)), term.width(lines), term.values)
            for term in self._terms
            for lines, served in term.plans.items()
        ]
        for f, lines, served, width, nodes in jobs:
            # Small arrays stay in the cache, but a long formula needs large ones to hide Python's overhead.
            at_once = _AT_ONCE * (4 if _length(f) > 100 else 1)
            step, stride = max(at_once // (width * count), 1), max(at_once // width, 1)
            for some in (served[i : i + step] for i in range(0, len(served), step)):
                shared = {name: numbers(own[rows[some], None, None]) for name, own in self._stars.items()} | dict(fixed)
                shared |= {name: numbers(own[rows[some]]) for name, own in nodes.items()}
                for part in (slice(j, j + stride) for j in range(0, count, stride)):
                    moving = {name: own[some, part, None] for name, own in w.items()}
                    plain = arithmetic is DOUBLE and not lines
                    values = _with_products(f, shared, moving, frozenset(nodes)) if plain else shared | moving
                    found = _along(lines, f, values, 3, arithmetic)
                    total[some, part] += found.sum(axis=-1) / found.shape[-1]
        return total
