"""A model as a source of examples and a likelihood, for many trials and many rules at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import sympy as sp

from derive.algebra.branches import singular_switches
from derive.errors import Undecided
from derive.integrals.information.settling import decades
from derive.integrals.information.simulation.laws import ROWS_FOR_A_TABLE, Scalar, Table, Values, laws_of
from derive.model.elaboration import Elaborated
from derive.model.laws import VALUE, Continuous, Dirichlet, Law
from derive.model.rows import is_parameter
from numeric.arithmetic import Floats, Indices, Mask
from numeric.effort import OutOfReach

_TERMS_AT_ONCE = 1 << 15
_PROBES, _MOST_BLUR = 128, 1e-3
_STEEP = 4
"""A constant this many decades from 1 can make a smooth step too steep for any node to land on."""


@dataclass(frozen=True)
class Counts:
    """For examples that are nodes: the chance of each under w*, how often it came up, and its ln P(y | w*, x)."""

    masses: Floats
    numbers: Floats
    true_terms: Floats


@dataclass(frozen=True)
class Examples:
    """`massive` says of each output where the true rule gave it a mass, and not a density."""

    inputs: Values
    outputs: list[Floats]
    massive: list[Mask]
    counts: Counts | None = None

    @property
    def count(self) -> int:
        return int(self.outputs[0].shape[2])

    def part(self, trials: Indices | slice, examples: slice = slice(None)) -> "Examples":
        inputs = {name: x[trials, :, examples] for name, x in self.inputs.items()}
        outputs, massive = (
            [y[trials, :, examples] for y in self.outputs],
            [y[trials, :, examples] for y in self.massive],
        )
        counts = self.counts and Counts(*(own[trials, examples] for own in vars(self.counts).values()))
        return Examples(inputs, outputs, massive, counts)


class Teacher:
    """Rules are given by their coordinates z, with the axes (trial, rule, coordinate)."""

    def __init__(self, model: Elaborated) -> None:
        self._model, self._outputs = model, list[Scalar]()
        for entry in model.outputs:
            laws = [law for law in laws_of(entry) if any(is_parameter(model, name) for name in law.behind)]
            if laws and isinstance(entry.law, Dirichlet):
                raise Undecided("an output with a Dirichlet law is not covered")
            self._outputs += laws
        needed = {name for y in self._outputs for name in y.behind}
        self._prior, self._inputs = Table(model.prior, needed), Table(model.inputs, needed)
        self._outputs = [self._without_underflow(y) for y in self._outputs]
        self.dimension, self.width = self._prior.dimension, self._inputs.dimension + len(self._outputs)

    def _without_underflow(self, y: Scalar) -> Scalar:
        """The law of ln y tells the same. Under a gamma law of small shape, y itself is too small for doubles."""
        part, *others = y.variable.parts
        name = y.variable.symbol
        powers = (f for f in part.weight.atoms(sp.Pow) if f.base == name and f.exp.free_symbols)
        if others or y.products or not isinstance(part, Continuous) or part.low != 0 or not any(powers):
            return y
        # Twice as wide as the prior, since a rare rule spoils a simulation too.
        random = np.random.default_rng(0)
        rules = self._prior.at(2 * random.standard_normal((2 * _PROBES, 1, 1, self._prior.dimension)).clip(-3, 3))
        inputs = self._inputs.at(random.standard_normal((2 * _PROBES, 1, 1, self._inputs.dimension)))
        if (y.drawn(np.full((2 * _PROBES, 1, 1), -3.0), rules | inputs) > 1e-250).all():
            return y
        weight = sp.powsimp(part.weight.xreplace({name: sp.exp(VALUE)}) * sp.exp(VALUE), combine="exp")
        return Scalar(name, Law((Continuous(weight, -sp.oo, sp.log(part.high)),)))

    @property
    def is_informative(self) -> bool:
        return bool(self._outputs) and self.dimension > 0

    @property
    def has_sharp_edges(self) -> bool:
        """Whether the parameters move an atom or an end of a range, so that a likelihood of 0 is no underflow."""
        edges = (f for y in self._outputs for part in y.variable.parts for f in part.formulas()[1:])
        return any(f.free_symbols for f in edges)

    @cached_property
    def is_smooth(self) -> bool:
        """Whether the likelihood has no jump, pole or cusp that moves with the parameters. A kink does no harm."""
        weights = [(y, part.weight) for y in self._outputs for part in y.variable.parts]
        if self.has_sharp_edges or decades(f for _, f in weights) >= _STEEP:
            return False
        for y, f in weights:
            own = {name for name in y.names if is_parameter(self._model, name)}
            jumps = f.atoms(sp.core.relational.Relational, sp.sign, sp.Heaviside, sp.floor, sp.ceiling)
            ends = (s for s in singular_switches(f) if s.has(sp.Abs) or not s.atoms(sp.Function, sp.Pow))
            for names in (node.free_symbols for node in (*jumps, *ends)):
                if names & set(y.products.values()) or (names & own and names - own):
                    return False
        return True

    @property
    def may_reveal(self) -> bool:
        """Whether a point mass of an output is written as a formula that slides with the parameters."""
        return any(self._prior.can_slide(y.movers) for y in self._outputs)

    def is_blurred(self, m: int) -> bool:
        """Whether m examples often tell a number from the next double, so that rounding would lose information."""
        shares = np.minimum(self._blur * min(m, 1e200), 1)
        return any(y.blurs_labels for y in self._outputs) or bool(shares.mean() > _MOST_BLUR)

    @cached_property
    def _blur(self) -> Floats:
        """For some rules, about the Δ that comes of the last bit of the parameters, the inputs or the outputs."""
        random = np.random.default_rng(0)
        truth = random.standard_normal((_PROBES, 1, 1, self.dimension))
        z = random.standard_normal((_PROBES, 1, ROWS_FOR_A_TABLE, self.width))
        examples, rules = self.examples_at(truth[:, 0], z), self._prior.at(truth)
        values, total = rules | examples.inputs, np.zeros(_PROBES)
        others = (self._prior.at(truth, nudged=True), self._inputs.at(z[..., len(self._outputs) :], nudged=True))
        for law, y, massive in zip(self._outputs, examples.outputs, examples.massive, strict=True):
            plain = law.log_weight(y, massive, values)
            # An output that slides with an input would have followed it.
            follows = not all(is_parameter(self._model, name) for name in law.movers)
            for moved, other in ((y, others[0]), (y, {} if follows else others[1]), (law.nudged(y), {})):
                total += np.fmin((law.log_weight(moved, massive, values | other) - plain) ** 2, 1).mean(axis=(1, 2))
        return total

    def reveals(self, generator: np.random.Generator) -> bool:
        """Whether a point mass of an output slides with the parameters: each of four short steps moves it."""
        z, step = generator.standard_normal((2, 512, 1, 1, self.dimension))
        inputs = self._inputs.at(generator.standard_normal((512, 1, 4, self._inputs.dimension)))
        values = self._prior.at(z + 1e-5 * step * np.arange(5)[:, None, None]) | inputs
        points = (x for y in self._outputs for x in y.points(values) if x.shape[1] > 1)
        return any((np.abs(np.diff(x, axis=1)) > 1e-11 * np.abs(x[:, 1:])).all(axis=1).any() for x in points)

    @cached_property
    def term_cost(self) -> float:
        """Nominal seconds for the likelihood of one rule on one example."""
        total = 0.0
        for y in self._outputs:
            nodes = {node for part in y.variable.parts for f in part.formulas() for node in sp.preorder_traversal(f)}
            total += sum(3 if node.is_Function else 1 for node in nodes if node.args and node.free_symbols)
            total += 6 * len(y.variable.parts) + sum(2 + int(product.args[2]) / 10 for product in y.products)
        return 1.4e-9 * total

    def drawing_cost(self, count: int) -> float:
        """Nominal seconds for this many examples from one rule."""
        cost = 6e-8 * count * self.width
        for y in (y for y in self._outputs if y.needs_tables):
            alike = count >= ROWS_FOR_A_TABLE and all(is_parameter(self._model, name) for name in y.behind)
            cost += 3e-3 if alike else 1.5e-4 * count
        return cost

    def examples(self, truth: Floats, count: int, generator: np.random.Generator) -> Examples:
        """Drawn from one rule for each trial."""
        return self.examples_at(truth, generator.standard_normal((len(truth), 1, count, self.width)))

    def examples_at(self, truth: Floats, z: Floats) -> Examples:
        """From standard normal coordinates, those of the outputs first."""
        shape, inputs = z.shape[:3], self._inputs.at(z[..., len(self._outputs) :])
        values, outputs, massive = self._prior.at(truth[:, :, None]) | inputs, [], []
        for k, law in enumerate(self._outputs):
            outputs.append(y := law.drawn(z[..., k], values))
            massive.append(law.log_weight(y, np.ones(shape, dtype=bool), values) > -np.inf)
            if not np.isfinite(law.log_weight(y, massive[-1], values)).all():
                raise OutOfReach("the model's examples cannot be simulated in doubles")
        return Examples(inputs, outputs, massive)

    def _blocks(self, z: Floats, examples: Examples) -> Iterator[tuple[slice, Values, Examples]]:
        """Some trials, the values of their rules and of some of their inputs, and those examples: a cache full."""
        rules, across = self._prior.at(z[:, :, None]), max(16, _TERMS_AT_ONCE // z.shape[1])
        across = examples.count if examples.counts else across
        down = max(1, _TERMS_AT_ONCE // (z.shape[1] * max(1, min(across, examples.count))))
        for first in range(0, len(z), down):
            trials = slice(first, first + down)
            own = {name: w[trials] for name, w in rules.items()}
            for start in range(0, examples.count, across):
                block = examples.part(trials, slice(start, start + across))
                yield trials, own | block.inputs, block

    def terms(self, z: Floats, examples: Examples) -> Iterator[tuple[slice, Floats]]:
        """ln P(y | w, x) for every rule and example, a block at a time."""
        for trials, values, block in self._blocks(z, examples):
            outputs = zip(self._outputs, block.outputs, block.massive, strict=True)
            yield trials, reduce(np.add, (law.log_weight(y, massive, values) for law, y, massive in outputs))

    def all_terms(self, z: Floats, examples: Examples) -> Floats:
        """For a few rules."""
        values = self._prior.at(z[:, :, None]) | examples.inputs
        outputs = zip(self._outputs, examples.outputs, examples.massive, strict=True)
        return np.asarray(reduce(np.add, (law.log_weight(y, massive, values) for law, y, massive in outputs)))

    def log_ratios(self, z: Floats, examples: Examples) -> Iterator[tuple[slice, Floats]]:
        """ln P_w/P_w* at every node, for some trials at a time."""
        assert examples.counts
        for trials, terms in self.terms(z, examples):
            yield trials, (terms - examples.counts.true_terms[trials, None]).clip(-1e100, 300)

    def _of_counts(self, z: Floats, examples: Examples, counts: Counts) -> Floats:
        """Less that of w*. Normalising would hide the mass that a far rule has off the nodes, so that has a price."""
        total, m = np.empty(z.shape[:2]), counts.numbers[0].sum()
        for trials, logs in self.log_ratios(z, examples):
            mass = np.log1p(np.maximum(np.expm1(logs) @ counts.masses[trials, :, None], 1e-15 - 1))
            total[trials] = (logs @ counts.numbers[trials, :, None] - m * mass * (1 + mass / 2))[..., 0]
        return total

    def log_likelihood(self, z: Floats, examples: Examples, floor: float = -np.inf) -> Floats:
        """With a finite `floor`, that is what an impossible output counts for."""
        if examples.counts:
            return self._of_counts(z, examples, examples.counts)
        total, misses = np.zeros(z.shape[:2]), np.zeros(z.shape[:2])
        for trials, values, block in self._blocks(z, examples):
            for law, y, massive in zip(self._outputs, block.outputs, block.massive, strict=True):
                if law.is_rule:
                    misses[trials] += law.misses(y, values).sum(axis=2)
                    continue
                terms = law.log_weight(y, massive, values)
                if (sums := terms.sum(axis=2)).min() == -np.inf:
                    impossible = terms == -np.inf
                    misses[trials] += impossible.sum(axis=2)
                    sums = np.where(impossible, 0, terms).sum(axis=2)
                total[trials] += sums
        return np.where(misses > 0, total + floor * misses, total)
