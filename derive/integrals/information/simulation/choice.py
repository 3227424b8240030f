"""From a model to the simulation that suits it. Independent blocks are simulated one by one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain

import mpmath
import numpy as np
import sympy as sp

from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.integrals.found import Found, NotApplicable
from derive.integrals.information.gaussian import Regression, regression
from derive.integrals.information.simulation.billiards import Perceptron
from derive.integrals.information.simulation.brackets import Simulated, affordable_size
from derive.integrals.information.simulation.examples import Teacher
from derive.integrals.information.simulation.extrapolation import Extrapolation
from derive.integrals.information.simulation.nodes import MOST_EXAMPLES, node_counts
from derive.integrals.information.simulation.tally import Asked, Sampling, TooLong, bracketed
from derive.integrals.information.structure import independent_blocks, perceptron_size
from derive.integrals.quantities import Quantities
from derive.model.blocks import Blocks
from derive.model.elaboration import Elaborated
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.evaluate import exact, values_at
from numeric.formulas import combination, monotone

_FAINT = sp.Rational(1, 10**100)
_teacher = lru_cache(maxsize=16)(Teacher)


@lru_cache(maxsize=4)
def _quantities(model: Elaborated) -> Quantities:
    return Quantities(Subject(model, None))


def simulated(model: Elaborated, asked: Asked, sampling: Sampling) -> Iterator[Found]:
    """Ever better values, as the trials come in."""
    if (n := perceptron_size(model)) is not None:
        return map(Found, Perceptron(n, sampling).improving(asked))
    if asked.quantity == "gibbs" and (found := regression(model)) is not None:
        return iter([Found(_regression_error(found, asked.m, sampling))])
    if (blocks := independent_blocks(model)) is not None and not (asked.quantity == "gibbs" and blocks.shared):
        return _in_blocks(blocks, asked, sampling)
    return _at_any_size(model, asked, sampling)


def _regression_error(model: Regression, m: int, sampling: Sampling) -> Approximation:
    """The posterior is Gaussian, so only the inputs are drawn."""
    if (share := model.ratio / _FAINT) < 1:
        # So faint a signal acts only through m times its ratio, and the error is in proportion to it.
        error = _regression_error(replace(model, ratio=_FAINT), max(1, int(m * share)), sampling)
        return combination((exact(values_at(share, [{}], 20)[0]), error))
    # Far beyond N and the noise, the error falls as 1/m to all the digits of a double.
    size = min(m, int(1e20 * model.n * max(1, 1 / model.ratio)))
    trials, random = sampling.trials(1e-7 * (2 + min(m, model.n)), most=2e6), sampling.generator(m)
    errors = np.concatenate([model.gibbs_draws(size, min(trials, 1 << 16), random) for _ in range(1 + (trials >> 16))])
    return combination((sp.Rational(size, m), bracketed(errors, errors)))


def _in_blocks(blocks: Blocks, asked: Asked, sampling: Sampling) -> Iterator[Found]:
    """Informations add, and affinities multiply."""
    each = replace(sampling, effort=sampling.effort / len(blocks.kinds))
    runs = [simulated(kind.model, asked, each) for kind in blocks.kinds]
    latest = [next(run) for run in runs]

    def total() -> Found:
        terms = [(len(kind.places), found.number) for kind, found in zip(blocks.kinds, latest, strict=True)]
        note = max((found.note for found in latest), key=len)
        if asked.quantity != "gibbs":
            return Found(combination(*terms), note)
        log = combination(*((n, monotone(lambda x: mpmath.log1p(-min(x, 1 - 1e-9)), error)) for n, error in terms))
        return Found(monotone(lambda x: -mpmath.expm1(x), log), note)

    yield total()
    for i, run in enumerate(runs):
        for latest[i] in run:
            yield total()


def _at_any_size(model: Elaborated, asked: Asked, sampling: Sampling) -> Iterator[Found]:
    """At m itself if enough trials can be afforded, and else from a smaller size."""
    teacher = _teacher(model)

    def directly(asked: Asked, sampling: Sampling) -> Iterator[Approximation]:
        return Simulated(teacher, asked, sampling).improving()

    def at_m() -> Iterator[Found]:
        return map(Found, directly(asked, sampling))

    def from_below(sizes: list[int]) -> Iterator[Found]:
        way = Extrapolation(_quantities(model), asked, sampling)
        return way.improving(way.start(sizes), directly)

    Simulated(teacher, asked, sampling).require_finite()
    most = affordable_size(teacher, sampling)
    sizes = [size for size in (most // 16, most // 4) if size >= 100] + [max(most, 100)]
    ways: list[Callable[[], Iterator[Found]]] = [at_m]
    if asked.m > 2 * sizes[-1] and teacher.is_informative:
        ways.append(partial(from_below, sizes))
    if not node_counts(teacher, asked.m):
        ways.reverse()
    if asked.m > MOST_EXAMPLES and node_counts(teacher, MOST_EXAMPLES):
        ways.insert(0, partial(from_below, [10**6, 10**9, MOST_EXAMPLES]))
    whys: list[Exception] = []
    for way in ways:
        try:
            first = next(run := way())
        except NotApplicable:
            raise
        except (Undecided, OutOfReach) as why:
            whys.append(why)
            continue
        return chain([first], run)
    if len(whys) == 1:
        raise whys[0]
    whys.sort(key=lambda why: isinstance(why, TooLong))
    raise OutOfReach(", and ".join(dict.fromkeys(map(str, whys))))
