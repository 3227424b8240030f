"""F(m) for a tree of any size. Its potential is the mean of a table g over how many units of each class flip."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import mpmath
import numpy as np
import sympy as sp
from mpmath import mpf
from numpy.random import Generator

from derive.distance.divergences import Distance, hellinger, relative_entropy
from derive.distance.outcomes import scenarios
from derive.distance.repairs import SLACK, label_count, labels_that_occur
from derive.distance.signs import counted
from derive.distance.symmetry import Tree
from derive.errors import Undecided
from derive.integrals.draws import Columns
from derive.integrals.sampled.chart import Chart
from derive.integrals.sampled.far import carried
from derive.integrals.sampled.free_energies import Effort, Sampling, Size
from derive.integrals.sampled.posterior import Posterior
from derive.model.laws import Atom, Law
from derive.model.scalars import Scalars, Variable, angle_law
from numeric.arithmetic import Arithmetic, Floats, Indices, Numbers
from numeric.effort import OutOfReach
from numeric.evaluate import roughly, values_at
from numeric.sampling.angles import Angles, flips
from numeric.sampling.doubles import DOUBLE
from numeric.sampling.target import GROUPS, BeyondDoubles, Estimate, Repeated

_MOST_UNITS = 1001
_MOST_UNLIKE_UNITS = 32


class Tables:
    """The distances between the laws of a tree's outputs, and their means g."""

    def __init__(self, tree: Tree) -> None:
        if len(tree.units) > _MOST_UNITS:
            raise Undecided(f"this tree has {len(tree.units):,} units, and sampling reaches {_MOST_UNITS:,}")
        self.tree, self._counted = tree, counted(tree.outputs, list(tree.units))
        self.table = self._counted.table
        self._models = [Scalars((), (), law) for law in self.table.laws]

    @cached_property
    def chances(self) -> Floats | None:
        """Of each label under each law, if the labels are listed."""
        laws = [scenarios(model)[0].outcomes() for model in self._models]
        if not all(outcome.is_finite for law in laws for outcome in law):
            return None
        labels = dict.fromkeys(label for model in self._models for label in labels_that_occur(model))
        masses = [
            sp.Mul(*(y.probability(k) for y, k in zip(law, label, strict=True))) for law in laws for label in labels
        ]
        return np.array([float(values_at(mass, [{}], 17)[0]) for mass in masses]).reshape(len(laws), -1)

    @property
    def labels(self) -> int | None:
        if self.chances is not None:
            return int(self.chances.shape[1])
        counts = set(map(label_count, self._models))
        return counts.pop() if len(counts) == 1 else None

    @cached_property
    def _pairs(self) -> tuple[Scalars, dict[sp.Symbol, Floats]]:
        """A model whose parameters are the counts, and their values for each true law and then each other law."""
        classes = self._counted.classes.items()
        atoms = {c: tuple(Atom(sp.Rational(1, len(u) + 1), sp.S(k)) for k in range(len(u) + 1)) for c, u in classes}
        model = Scalars(tuple(Variable(c, Law(own)) for c, own in atoms.items()), (), self._counted.outputs)
        size = len(self.table.laws)
        cells = np.array([np.argwhere(self.table.cells == law)[0] for law in range(size)], dtype=float)
        values = {c: np.tile(own, size) for c, own in zip(model.symbols, cells.T, strict=True)}
        values |= {model.stars[c]: own.repeat(size) for c, own in zip(model.symbols, cells.T, strict=True)}
        return model, values

    def levelled(self, function: Callable[[Scalars, None], Distance], digits: int) -> tuple[mpf, Floats]:
        """The mean of a function of two laws at w = w*, and g for what it adds to that elsewhere."""
        (model, values), size = self._pairs, len(self.table.laws)
        points = [{c: sp.Integer(int(own[k])) for c, own in values.items()} for k in range(size * size)]
        found = np.array(values_at(function(model, None).formula, points, digits)).reshape(size, size)
        if any(map(mpmath.isnan, found.flat)):
            raise OutOfReach("the potential is undefined between two laws of this tree")
        own, cells = found.diagonal(), self.table.cells
        shares = np.bincount(cells.ravel(), np.ravel(math.prod(np.ix_(*(_fair(n - 1) for n in cells.shape)))))
        with mpmath.workdps(digits):
            return mpmath.fdot(shares, own) / mpmath.fsum(shares), self._mean((found - own[:, None]).astype(float))

    def _between(self, distance: Callable[[Scalars, None], Distance]) -> Floats:
        """From each law, a row, to each other."""
        (model, values), size = self._pairs, len(self.table.laws)
        found = roughly(distance(model, None).formula, values).reshape(size, size)
        np.fill_diagonal(found, 0)
        if np.isnan(found).any():
            raise OutOfReach("the distances between the laws of this tree overflow doubles")
        return np.where(found < 1e-14, 0, found)

    def hellinger(self) -> Floats:
        if self.chances is None:
            return self._mean(self._between(hellinger))
        roots = np.sqrt(self.chances)
        return self._mean(np.array([((roots - own) ** 2).sum(axis=1) / 2 for own in roots]))

    def entropy(self, slack: float = 0.0) -> Floats:
        """With Q = (1 - δ) P + δ/K."""
        if self.chances is None:
            return self._mean(self._between(relative_entropy))
        rows, shift = [], slack * (1 / self.chances.shape[1] - self.chances)
        with np.errstate(all="ignore"):
            for p in self.chances:
                gap = self.chances - p + shift
                log = np.where(np.abs(gap) < p / 2, np.log1p(gap / p), np.log((self.chances + shift) / p))
                rows.append(np.where(p > 0, gap - p * log, gap).sum(axis=1))
        return self._mean(np.array(rows))

    def _mean(self, distances: Floats) -> Floats:
        """g: the mean over the teacher's signs, which are fair, for each number of flips in each class."""
        cells = self.table.cells
        if np.isinf(distances).any():
            return np.full(cells.shape, np.inf)
        table = distances[np.ix_(cells.ravel(), cells.ravel())].reshape(cells.shape * 2)
        for done, size in enumerate(cells.shape):
            pairs = np.moveaxis(table, (0, cells.ndim - done), (-2, -1))
            table = np.stack([_flipped(pairs, size - 1, k) for k in range(size)], axis=-1)
        return table


def _flipped(pairs: Floats, h: int, k: int) -> Floats:
    """The mean of pairs[..., true count, count], if j of the k units that flip were positive, and r of the rest."""
    j, r = np.arange(k + 1)[:, None], np.arange(h - k + 1)
    mean: Floats = pairs[..., j + r, k - j + r] @ _fair(h - k) @ _fair(k)
    return mean


@lru_cache(maxsize=2048)
def _fair(n: int) -> Floats:
    return np.array([math.comb(n, j) / 2**n for j in range(n + 1)])


@dataclass(frozen=True)
class _Multilinear:
    classes: tuple[tuple[sp.Symbol, ...], ...]
    costs: Callable[[float], Floats]

    def __call__(self, rows: Indices, w: Columns, fixed: Columns, arithmetic: Arithmetic = DOUBLE) -> Numbers:
        """Nothing cancels in it, so doubles serve for any arithmetic."""
        costs = self.costs(float(fixed[SLACK][0]) if fixed else 0.0)
        laws = [flips(np.array([w[angle].ravel() for angle in own], dtype=float) / np.pi) for own in self.classes]
        total = np.zeros(laws[0].shape[1])
        for cell in product(*map(range, costs.shape[1:])):
            others = math.prod(law[k] for law, k in zip(laws[1:], cell, strict=True))
            total += np.moveaxis(costs, 0, -1)[cell] @ laws[0] * others
        return arithmetic.numbers(total.reshape(len(rows), -1))


class TreeSampling(Sampling):
    """`costs` gives g for each slack. Units that are all alike have a sampler of their own, which reaches any m."""

    def __init__(
        self,
        tables: Tables,
        costs: Callable[[float], Floats],
        annealed: bool = False,
        slack: Callable[[float], float] | None = None,
    ) -> None:
        tree, self._classes = tables.tree, tables.table.classes
        self._costs, self._annealed, self._slack = lru_cache(maxsize=4)(costs), annealed, slack
        self._angles = {s: Variable(s, angle_law(tree.units[s].n)) for units in self._classes for s in units}
        self._lengths = {tree.units[s].n for s in self._angles}
        self._are_alike = len(self._classes) == len(self._lengths) == 1
        if not self._are_alike and len(self._angles) > _MOST_UNLIKE_UNITS:
            raise Undecided(f"sampling reaches {_MOST_UNLIKE_UNITS} units unless all enter the output alike")
        super().__init__(len(self._angles), averaged=False)

    def estimate(self, log_m: float, effort: Effort) -> Estimate:
        if self._slack and log_m > 600:
            raise OutOfReach("sampling works in doubles, which cannot hold the δ for this m")
        costs = self._costs(self._slack(math.exp(log_m)) if self._slack else 0.0)
        if not costs.any():
            return Estimate(Repeated(np.zeros(GROUPS)), Repeated(np.zeros(GROUPS)))
        if not self._are_alike:
            return super().estimate(log_m, effort)
        rng = np.random.default_rng([effort.seed, int(np.float64(log_m).view(np.uint64))])
        found = Angles(min(self._lengths), costs - costs[0], self._annealed).estimate(log_m, effort.factor, rng)
        price = costs[0] and costs[0] * math.exp(log_m)
        return Estimate(Repeated(found.value.values + price, found.value.bias), found.slope)

    def points(self, log_m: float, effort: Effort) -> tuple[float, Floats, Floats]:
        if not self._are_alike:
            return super().points(log_m, effort)
        angles = Angles(min(self._lengths), self._costs(0.0), self._annealed)
        return log_m, *angles.points(log_m, effort.factor, np.random.default_rng([effort.seed, 3]))

    def rises(self, logs: Floats, effort: Effort) -> Floats:
        if self._are_alike or not self._costs(0.5).any():
            return np.array([self.estimate(log_m, effort).value.values for log_m in logs])
        return super().rises(logs, effort)

    def demands(self) -> tuple[int, float]:
        return 0, 10.0 * self._costs(0.5).size

    def target(self, size: Size, rng: Generator) -> Posterior:
        chart, rows = Chart(list(self._angles.values())), np.arange(size.integrals)
        truth, uniforms = dict.fromkeys(self._angles, np.zeros(len(rows))), np.zeros((len(rows), self.dimension))
        return Posterior(
            chart, truth, uniforms, rows, _Multilinear(self._classes, self._costs), (), self._slack, self._annealed
        )

    def changes(self, target: Posterior, z: Floats, logs: tuple[float, float]) -> Floats:
        if self._slack or logs[1] > 600:
            raise BeyondDoubles("the angles, or the δ of Q, are too small for them")
        return carried(target, target.path, {}, z, logs)
