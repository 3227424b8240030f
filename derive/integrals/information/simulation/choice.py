"""From a model to the simulation that suits it. Independent blocks are simulated one by one."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import sympy as sp

from derive.integrals.information.gaussian import Regression, regression
from derive.integrals.information.route import FirstOf, Product, Route
from derive.integrals.information.simulation.billiards import Perceptron
from derive.integrals.information.simulation.brackets import Simulated
from derive.integrals.information.simulation.examples import Teacher
from derive.integrals.information.simulation.tally import Sampling, bracketed
from derive.integrals.information.structure import independent_blocks, perceptron_size
from derive.model.elaboration import Elaborated
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.formulas import Aim, combination

_teacher = lru_cache(maxsize=16)(Teacher)


@dataclass
class _RegressionError(Route):
    """The posterior is Gaussian, so only the inputs are drawn."""

    model: Regression
    sampling: Sampling

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        raise OutOfReach("the regression is too large to simulate")

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        # Far beyond N and the noise, the error falls as 1/m to all the digits of a double.
        size = min(m, int(1e20 * self.model.n * max(1, 1 / self.model.ratio)))
        trials = self.sampling.trials(1e-7 * (2 + min(m, self.model.n)), most=2e6)
        random = self.sampling.generator(m)
        errors = np.concatenate(
            [self.model.gibbs_draws(size, min(trials, 1 << 16), random) for _ in range(1 + (trials >> 16))]
        )
        return combination((sp.Rational(size, m), bracketed(errors, errors)))


def simulation_of(model: Elaborated, sampling: Sampling) -> Route:
    if (n := perceptron_size(model)) is not None:
        return Perceptron(n, sampling)

    def regression_error() -> Route | None:
        return None if (found := regression(model)) is None else _RegressionError(found, sampling)

    def in_blocks() -> Route | None:
        if (blocks := independent_blocks(model)) is None:
            return None
        each = replace(sampling, effort=sampling.effort / len(blocks.kinds))
        return Product(
            [(len(kind.places), simulation_of(kind.model, each)) for kind in blocks.kinds], not blocks.shared
        )

    return FirstOf([regression_error, in_blocks, lambda: Simulated(_teacher(model), sampling)])
