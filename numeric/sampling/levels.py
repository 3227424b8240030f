"""The prior mass below a level of the energy, from points that follow prior × exp(-E).

That mass is Z times the mean of exp(E) over the points below the level. The same points serve nearby levels, whose
differences give its exponent.
"""

import math

import numpy as np
from numpy.random import Generator

from numeric.arithmetic import Floats
from numeric.effort import OutOfReach
from numeric.sampling.moves import Scales, Walk
from numeric.sampling.target import GROUPS, Repeated, Target, weighed

_TOO_FEW = "too few of the sampled points lie near the surface Δ = ε"
_FEWEST_VALUES = 100
_ROUNDS, _DRIFT = 32, 4
_FEWEST_WALKERS = 128


def walked(target: Target, m: float, z: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """ln of the weights and the energies of many points, along walks from the few that are given."""
    # Twins tune each other's moves, which biases small populations. So those are multiplied, and left to drift apart.
    copies = min(max(_FEWEST_WALKERS // z.shape[1], 1), 4)
    twins = np.tile(z.reshape(len(z), 2, -1, z.shape[-1]), (1, 1, copies, 1))
    rounds, shape = (_ROUNDS if target.is_final else _ROUNDS // 4) // copies, (len(z), -1, z.shape[-1])
    with np.errstate(all="ignore"):
        rough = target.energy(twins.reshape(shape), m).reshape(twins.shape[:3])
        scales, found = Scales.initial(twins), []
        for k in range(-_DRIFT * (copies > 1), rounds):
            Walk(target, m, twins, rough, scales, rng).mix(6)
            if k < 0:
                continue
            energy = rough if target.is_final else target.final(twins.reshape(shape), m).mean(axis=0)
            found.append([rough - energy.reshape(rough.shape), energy.reshape(rough.shape).copy()])
    # Each twin makes one half of a row.
    logs, energies = np.moveaxis(np.array(found), 0, -1).reshape(2, len(z), -1)
    return logs, energies


def log_share(logs: Floats, energy: Floats, level: float) -> Repeated:
    """ln of that mass over Z. Each row has the points of one integral, with ln of their weights."""
    halves = logs.reshape(len(logs), 2, -1), energy.reshape(len(logs), 2, -1)
    whole, parts = _log_mean(logs, energy, level), _log_mean(*halves, level)
    if not np.isfinite(parts).all():
        raise OutOfReach(_TOO_FEW)
    # The jackknife, for the bias of a logarithm.
    correction = whole - parts.mean(axis=1)
    if abs(correction.mean()) > 0.2:
        raise OutOfReach(_TOO_FEW)
    # A part outside the level may be too rare to have had a point.
    bias = abs(correction.mean()) / 2 + 8 / logs.size
    return Repeated((whole + correction).reshape(GROUPS, -1).mean(axis=1), bias)


def exponent(logs: Floats, energy: Floats, level: float) -> Repeated:
    """By central differences. The bias is all that a step twice as long changes, and half of any jump nearby.

    A kink close to the level changes both steps alike, but shows in the fourth difference.
    """
    step = 0.4 / math.sqrt(level + 2)
    if len(np.unique(energy[np.abs(energy / level - 1) < step].round(9))) < _FEWEST_VALUES:
        raise OutOfReach(_TOO_FEW)
    a, b, here, c, d = (log_share(logs, energy, level * math.exp(k * step)) for k in range(-2, 3))
    near, far = (c.values - b.values) / (2 * step), (d.values - a.values) / (4 * step)
    kink = (a.values + d.values - 4 * (b.values + c.values) + 6 * here.values) / (4 * step)
    return Repeated(near, abs((far - near).mean()) + abs(kink.mean()) + max(b.bias, c.bias) / (2 * step))


def _log_mean(logs: Floats, energy: Floats, level: float) -> Floats:
    with np.errstate(all="ignore"):
        found: Floats = weighed(np.where(energy <= level, logs + energy, -np.inf))[0] - weighed(logs)[0]
    return found
