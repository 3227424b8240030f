"""The isolated zeros of a potential at the corners of its cuts, and the power laws that it follows beside them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations

import numpy as np

from numeric.arithmetic import Floats
from numeric.landscape import Uncharted, power_law
from numeric.rulers import Place, Ruler

Probe = Callable[[list[list[Place]]], tuple[Floats, Floats]]
"""ln U and ln of the prior's density at some points."""

_NEAR = np.array([-48.0, -44.0, -40.0])
_NEARER = -300.0


@dataclass(frozen=True)
class Zero:
    """With s = t/exp(log_scale) on each axis, U ≈ Σ |s|^γ + sᵀ `coupling` s and the prior is exp(log_rho) Π t^α.

    t is the distance from `cut` on one `side`. A side of 0 means both, for an axis that U crosses smoothly.
    """

    cut: tuple[int, ...]
    side: tuple[int, ...]
    alpha: tuple[Fraction, ...]
    gamma: tuple[Fraction, ...]
    log_scale: Floats
    log_rho: float
    coupling: Floats

    @property
    def metric(self) -> Floats:
        return np.eye(len(self.cut)) + self.coupling

    @property
    def shapes(self) -> Floats:
        """What each axis adds to the slope."""
        return np.array([float((alpha + 1) / gamma) for alpha, gamma in zip(self.alpha, self.gamma, strict=True)])

    def log_units(self, log_m: float) -> Floats:
        """ln of the distance along each axis at which m U = 1."""
        log_units: Floats = self.log_scale - log_m / np.array(self.gamma, dtype=float)
        return log_units

    def log_reaches(self, log_u: float) -> Floats:
        """ln of the sides of the least box that holds every point with U below exp(log_u)."""
        reaches: Floats = self.log_units(-log_u) + np.log(np.diag(np.linalg.inv(self.metric))) / 2
        return reaches

    def height(self, log_m: float) -> float:
        """-ln of its mass."""
        gammas, shapes = np.array(self.gamma, dtype=float), self.shapes
        log_mass = sum(map(math.lgamma, shapes)) + np.sum(shapes * gammas * self.log_units(log_m) - np.log(gammas))
        log_mass += self.log_rho + self.side.count(0) * math.log(2) - np.linalg.slogdet(self.metric)[1] / 2
        return -float(log_mass)

    def laws(self, offsets: Sequence[Floats]) -> tuple[Floats, Floats]:
        """ln U and ln of the prior by these laws. U is infinite on the wrong side of a cut."""
        s = [t / math.exp(log) for t, log in zip(offsets, self.log_scale, strict=True)]
        u, log_prior = np.zeros(()), np.full((), self.log_rho)
        for t, x, side, alpha, gamma in zip(offsets, s, self.side, self.alpha, self.gamma, strict=True):
            u = u + np.where(t * side < 0, np.inf, np.abs(x) ** float(gamma))
            log_prior = log_prior + float(alpha) * np.log(np.abs(t))
        for i, j in zip(*np.nonzero(np.triu(self.coupling)), strict=True):
            u = u + 2 * self.coupling[i, j] * s[i] * s[j]
        return np.log(u), log_prior


def zeros_at(cut: tuple[int, ...], sides: list[tuple[int, ...]], rulers: Sequence[Ruler], probe: Probe) -> list[Zero]:
    """The laws in those orthants about one corner that have them, joined across every axis that U crosses smoothly."""
    found = []
    for side in sides:
        try:
            found.append(_in_orthant(cut, side, rulers, probe))
        except Uncharted:
            return []
    smooth = [j for j, ruler in enumerate(rulers) if not ruler.singular[cut[j]] and _is_even(found, j)]
    joined = {tuple(0 if j in smooth else s for j, s in enumerate(zero.side)): zero for zero in found}
    try:
        return [replace(zero, side=side, coupling=_coupling(zero, smooth, probe)) for side, zero in joined.items()]
    except Uncharted:
        return []


def _in_orthant(cut: tuple[int, ...], side: tuple[int, ...], rulers: Sequence[Ruler], probe: Probe) -> Zero:
    count = len(cut)
    spans = np.array([ruler.log_span(c, s) for ruler, c, s in zip(rulers, cut, side, strict=True)])
    logs = spans + np.where(np.eye(count, dtype=bool)[:, None, :], _NEAR[:, None], _NEARER)
    points = [list(map(Place, cut, side, row)) for row in logs.reshape(-1, count).tolist()]
    log_u, log_prior = (f.reshape(count, -1) for f in probe(points))
    gamma, alpha = (tuple(power_law(_NEAR, row) for row in f) for f in (log_u, log_prior))
    if min(gamma) <= 0 or min(alpha) <= -1:
        raise Uncharted
    log_scale = spans + _NEAR[0] - log_u[:, 0] / np.array(gamma, dtype=float)
    # A product of powers is no sum of them: it is far larger between the axes than along them.
    (between,), _ = probe([list(map(Place, cut, side, (spans + _NEAR[0]).tolist()))])
    if between > log_u[:, 0].max() + 100 or not (np.abs(log_scale) < 700).all():
        raise Uncharted
    log_rho = float(log_prior[0, 0] - logs[0, 0] @ np.array(alpha, dtype=float))
    return Zero(cut, side, alpha, gamma, log_scale, log_rho, np.zeros((count, count)))


def _is_even(orthants: list[Zero], j: int) -> bool:
    by_side = {zero.side: zero for zero in orthants}
    for side, zero in by_side.items():
        mirror = by_side.get((*side[:j], -side[j], *side[j + 1 :]))
        if mirror is None or zero.alpha[j] or zero.gamma[j] % 2 or mirror.gamma != zero.gamma:
            return False
        if np.abs(mirror.log_scale - zero.log_scale).max() > 1e-8:
            return False
    return True


def _coupling(zero: Zero, smooth: list[int], probe: Probe) -> Floats:
    """The mixed terms between axes along which U is quadratic, from points where each alone would give it one size."""
    coupling, log_s = np.zeros_like(zero.coupling), _NEAR[-1] - max(zero.log_scale.max(), 0)
    for i, j in combinations([j for j in smooth if zero.gamma[j] == 2], 2):
        logs = zero.log_scale + [log_s if k in (i, j) else _NEARER for k in range(len(coupling))]
        (log_u,), _ = probe([list(map(Place, zero.cut, zero.side, logs.tolist()))])
        mixed = math.expm1(min(log_u - 2 * log_s - math.log(2), 9)) * zero.side[i] * zero.side[j]
        coupling[i, j] = coupling[j, i] = 0 if abs(mixed) < 1e-11 else mixed
    if not (np.isfinite(coupling).all() and np.linalg.eigvalsh(coupling)[0] > 1e-7 - 1):
        raise Uncharted
    return coupling
