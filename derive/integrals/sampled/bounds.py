"""Which free energy each bound is, as something to sample, and the choice of Q for (6)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import mpmath
import numpy as np
import sympy as sp

from derive.algebra.domain import Point
from derive.distance.conditional import conditional
from derive.distance.divergences import hellinger, relative_entropy
from derive.distance.repairs import is_deterministic, label_count, repairs, widened
from derive.distance.symmetry import Tree
from derive.integrals.found import Found, NotApplicable
from derive.integrals.sampled.free_energies import Effort, Sampling
from derive.integrals.sampled.general import General
from derive.integrals.sampled.trees import Tables, TreeSampling
from derive.model.scalars import Scalars
from numeric.approximation import Approximation
from numeric.effort import OutOfReach

GUIDED = "the particles had to be led to w*, so any other zero of Δ that they did not find is left out"
_HAIR = 1e-6


def log_of_size(m: sp.Expr) -> float:
    return math.log(int(m.p)) - math.log(int(m.q))


@dataclass
class Choice:
    """A Q for (6). `usual` gives a good δ or r for each m, and `sampling` takes such a function."""

    sampling: Callable[[Callable[[float], float]], Sampling]
    description: str = ""
    letter: str = ""
    usual: Callable[[float], float] = lambda m: 1 / m
    canonical: bool = False
    _kept: dict[int, Sampling] = field(default_factory=dict)

    def slack(self, step: int, m: float) -> float:
        ratio = self.usual(m) * 2.0**step
        return ratio if self.letter == "r" else ratio / (1 + ratio)

    def at(self, step: int) -> Sampling:
        """With the slack doubled so many times."""
        if step not in self._kept:
            self._kept[step] = self.sampling(partial(self.slack, step))
        return self._kept[step]

    def bound(self, m: sp.Expr, effort: Effort) -> Found:
        log_m = log_of_size(m)

        def value(step: int) -> Approximation:
            return self.at(step).estimate(log_m, effort).value.number

        step, number = _least(value) if self.canonical else (0, value(0))
        if not self.letter:
            return Found(number, GUIDED * self.at(0).estimate(log_m, effort).guided)
        slack = self.slack(step, math.exp(log_m))
        named = f"the best δ ≈ {slack:.1g}" if self.canonical else f"{self.letter} = {slack:.4g}"
        return Found(number, f"{self.description}, with {named}")


def _least(value: Callable[[int], Approximation]) -> tuple[int, Approximation]:
    """Downhill in whole steps, and then to the foot of the parabola through the last three."""
    step = 0
    for _ in range(24):
        left, middle, right = value(step - 1), value(step), value(step + 1)
        lower = min(left, right, key=lambda number: number.value)
        if lower.value > middle.value - middle.error / 4:
            tilt, bend = abs(right.value - left.value) / 2, left.value + right.value - 2 * middle.value
            gain = tilt**2 / (2 * bend) if bend > tilt else mpmath.mpf(0)
            doubt = (gain + abs(bend) / 4) / 4 if bend > tilt else 2 * tilt
            return step, replace(middle, value=middle.value - gain, error=max(middle.error, lower.error) + doubt)
        step += 1 if lower is right else -1
    raise OutOfReach("the best δ was not found")


class ModelBounds:
    def __init__(self, model: Scalars, truth: Point | None) -> None:
        if given := conditional(model):
            model, truth = given, truth and truth | {x.symbol: x.symbol for x in given.given}
        self._model, self._truth = model, truth

    @cached_property
    def lower(self) -> Sampling:
        return General(self._model, self._truth, hellinger(self._model, self._truth), is_hellinger=True)

    @cached_property
    def annealed(self) -> Sampling:
        return General(self._model, self._truth, hellinger(self._model, self._truth), annealed=True, is_hellinger=True)

    @property
    def labels(self) -> int | None:
        return label_count(self._model)

    @property
    def is_rule(self) -> bool:
        return is_deterministic(self._model)

    @cached_property
    def choice(self) -> Choice:
        for found in self._choices():
            return found
        raise NotApplicable("(6) is infinite with Q = P, and with every wider Q that was tried")

    def _choices(self) -> Iterator[Choice]:
        """Those that leave the bound finite."""
        model, truth = self._model, self._truth
        if (entropy := relative_entropy(model, truth)).formula != sp.oo:
            plain = General(model, truth, entropy)
            if (shares := plain.finite_shares(0.0)).min() == 1:
                yield Choice(lambda _: plain)
            elif shares.max(axis=0).min() > 0:
                # Few draws from the prior may pass all the walls, so the climb starts with them far out.
                path = widened(model, truth)
                walled = General(model, truth, entropy, slack=lambda m: _HAIR / m, path=path) if path else plain
                yield Choice(lambda _: walled)
        for repaired in repairs(model, truth):
            if repaired.distance.formula == sp.oo:
                continue
            sampling = partial(General, model, truth, repaired.distance, False)
            if (trial := sampling(None)).finite_shares(0.1).max(axis=0).min() > 0:
                usual = _usual_slack(trial, repaired.letter)
                yield Choice(sampling, repaired.description, repaired.letter, usual, repaired.canonical)


def _usual_slack(trial: General, letter: str) -> Callable[[float], float]:
    """The bound is about m × (D_Q at w*) - d ln r, which is least where the first term is about d.

    With δ it is m × (D_Q at w*) + d ln ln(1/δ), so that term should be smaller by ln m.
    """
    slacks = np.logspace(-6, 2 if letter == "r" else -0.1, 9)
    prices = np.maximum.accumulate(np.log(np.fmax([trial.at_truth(slack) for slack in slacks], 1e-7 * slacks**2)))

    def usual(m: float) -> float:
        wanted = math.log(trial.dimension / m / (1 if letter == "r" else math.log(m + math.e)))
        # Beyond the table, the price is taken to be proportional to the slack.
        beyond = wanted - np.clip(wanted, prices[0], prices[-1])
        return math.exp(np.interp(wanted, prices, np.log(slacks)) + beyond)

    return usual


class TreeBounds:
    def __init__(self, tree: Tree) -> None:
        self._tables = Tables(tree)

    @cached_property
    def lower(self) -> Sampling:
        return TreeSampling(self._tables, lambda _: self._tables.hellinger())

    @cached_property
    def annealed(self) -> Sampling:
        return TreeSampling(self._tables, lambda _: self._tables.hellinger(), annealed=True)

    @property
    def labels(self) -> int | None:
        return self._tables.labels

    @property
    def is_rule(self) -> bool:
        return self._tables.chances is not None and bool(np.isin(self._tables.chances, (0, 1)).all())

    @cached_property
    def choice(self) -> Choice:
        tables = self._tables
        if np.isfinite(tables.entropy()).all():
            return Choice(lambda _: TreeSampling(tables, lambda _: tables.entropy()))
        if tables.chances is None:
            raise OutOfReach("(6) is infinite with Q = P, and a sampled tree has a wider Q only for listed labels")
        d = sum(unit.n - 1 for unit in tables.tree.units.values())
        sampling = partial(TreeSampling, tables, tables.entropy, False)
        return Choice(
            sampling, f"Q = (1 − δ) P + δ/{self.labels}", "δ", lambda m: d / m / math.log(m + math.e), canonical=True
        )
