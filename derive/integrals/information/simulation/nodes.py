"""Any number of examples from a smooth model, as counts on a few hundred nodes.

The nodes are a random quadrature rule for one example from w*. Each rule's law is cut down to them and normalised,
which gives a model with finitely many outcomes whose counts can be drawn at any m. Its Fisher matrix is off by a
random δ, and the results only by about δ². Fresh nodes measure δ.
"""

import math

import numpy as np

from derive.integrals.information.simulation.examples import Counts, Examples, Teacher
from numeric.arithmetic import Floats
from numeric.sampling.target import sobol

MOST_EXAMPLES = 10**12
"""Beyond this, a posterior is too thin for the particles."""

_MOST_NODES = 4096
_FURTHEST = 6.5
_FAINT = 0.05


def node_counts(teacher: Teacher, m: int) -> list[int]:
    """Those worth trying, the fewest first."""
    if not teacher.is_smooth or m > MOST_EXAMPLES:
        return []
    least = 1 << math.ceil(math.log2(32 * min(teacher.width, 3) * max(teacher.dimension, 2)))
    return [count for count in (least, 4 * least, 16 * least) if count <= min(m // 2, _MOST_NODES)]


def on_nodes(teacher: Teacher, truth: Floats, count: int, m: int, generator: np.random.Generator) -> Examples:
    """The nodes reach further out than draws would, since a rare example may be the one that teaches most."""
    from scipy.special import ndtri

    stretch = 1 + 1 / teacher.width
    z = stretch * ndtri(sobol(generator, len(truth), count, teacher.width))
    masses = np.exp(-(1 - stretch**-2) * (z * z).sum(axis=2) / 2)
    masses /= masses.sum(axis=1, keepdims=True)
    examples = teacher.examples_at(truth, z.clip(-_FURTHEST, _FURTHEST)[:, None])
    counts = Counts(masses, generator.multinomial(m, masses).astype(float), teacher.all_terms(truth, examples)[:, 0])
    return Examples(examples.inputs, examples.outputs, examples.massive, counts)


def distances(teacher: Teacher, z: Floats, examples: Examples) -> Floats:
    """mΔ from w* to each rule, by these nodes."""
    assert examples.counts
    found, m = np.empty(z.shape[:2]), examples.counts.numbers[0].sum()
    for trials, logs in teacher.log_ratios(z, examples):
        found[trials] = (np.expm1(np.minimum(logs, 100) / 2) ** 2 @ examples.counts.masses[trials, :, None])[..., 0]
    return np.asarray(m * found / 2)


def roughness(teacher: Teacher, z: Floats, used: Examples, fresh: Examples) -> Floats:
    """Four times the bias that the nodes leave in I_m, from draws `z` of each posterior.

    That bias is tr δ²/4, and the logarithms of the two distances have a mean square difference of 4 tr δ²/(d(d + 2)).
    """
    first, second = (np.log(distances(teacher, z, each) + _FAINT / 4) for each in (used, fresh))
    return np.asarray(((first - second) ** 2).mean(axis=1) * teacher.dimension * (teacher.dimension + 2) / 4)
