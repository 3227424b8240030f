"""A mixture of Student laws for each trial, fitted to points near its posterior, to draw importance samples from."""

import math
from dataclasses import dataclass

import numpy as np

from numeric.arithmetic import Floats

_ROUNDS = 5
_PRIOR_SHARE = 0.04
_WHOLE_SHARE = 0.3


def log_sum(logs: Floats, axis: int) -> Floats:
    top = np.nan_to_num(logs.max(axis=axis, keepdims=True), neginf=0.0)
    return np.asarray(np.log(np.exp(logs - top).sum(axis=axis)) + top.squeeze(axis))


@dataclass(frozen=True)
class Mixture:
    """The axes are (trial, component, ...), and `roots` are Cholesky factors. The prior has a small share besides."""

    shares: Floats
    centres: Floats
    roots: Floats

    @property
    def _freedom(self) -> int:
        return 4 + 2 * int(self.centres.shape[2])

    def _log_components(self, z: Floats) -> Floats:
        d, nu = z.shape[2], self._freedom
        white = np.linalg.inv(self.roots) @ (z.swapaxes(1, 2)[:, None] - self.centres[..., None])
        height = np.log(self.shares) - np.log(np.diagonal(self.roots, axis1=2, axis2=3)).sum(axis=2)
        height += math.lgamma((nu + d) / 2) - math.lgamma(nu / 2) - d * math.log(nu * math.pi) / 2
        return np.asarray(height[..., None] - (nu + d) / 2 * np.log1p(np.einsum("tcdp,tcdp->tcp", white, white) / nu))

    def log_ratio(self, z: Floats) -> Floats:
        """ln of its density over that of the prior."""
        prior = -(np.einsum("tpd,tpd->tp", z, z) + z.shape[2] * math.log(2 * math.pi)) / 2
        own = log_sum(self._log_components(z), 1) - prior
        return np.asarray(np.logaddexp(math.log(_PRIOR_SHARE), math.log1p(-_PRIOR_SHARE) + own))

    def drawn(self, count: int, generator: np.random.Generator) -> Floats:
        trials, components, d = self.centres.shape
        z = generator.standard_normal((trials, count, d))
        steps = z * np.sqrt(self._freedom / generator.chisquare(self._freedom, (trials, count, 1)))
        u, ends = generator.random((trials, count)), np.cumsum(self.shares, axis=1)
        chosen = np.where(generator.random(u.shape) < _PRIOR_SHARE, -1, (u[:, None] > ends[:, :-1, None]).sum(axis=1))
        for c in range(components):
            moved = self.centres[:, c, None] + steps @ self.roots[:, c].swapaxes(1, 2)
            z = np.where((chosen == c)[..., None], moved, z)
        return z

    def beside(self, other: "Mixture", share: float) -> "Mixture":
        return Mixture(
            np.concatenate([share * self.shares, (1 - share) * other.shares], axis=1),
            np.concatenate([self.centres, other.centres], axis=1),
            np.concatenate([self.roots, other.roots], axis=1),
        )


def _moments(z: Floats, membership: Floats) -> Mixture:
    """Each covariance is drawn towards that within all the components, as if by a few more points."""
    d, counts = z.shape[2], membership.sum(axis=2) + 1e-9
    centres = membership @ z / counts[..., None]
    offsets = z.swapaxes(1, 2)[:, None] - centres[..., None]
    scatter = (offsets * membership[:, :, None]) @ offsets.swapaxes(2, 3)
    within, borrowed = scatter.sum(axis=1, keepdims=True) / z.shape[1], 2 * d + 2
    covariances = (scatter + borrowed * within) / (counts + borrowed)[..., None, None]
    covariances += np.eye(d) * (1e-12 * np.trace(covariances, axis1=2, axis2=3)[..., None, None] + 1e-28)
    shares = counts + z.shape[1] / (8 * counts.shape[1])
    return Mixture(shares / shares.sum(axis=1, keepdims=True), centres, np.linalg.cholesky(covariances))


def fitted(z: Floats, components: int, generator: np.random.Generator) -> Mixture:
    """One law for all the points, beside several by expectation-maximisation from seeds that lie far apart."""
    trials, count, _ = z.shape
    whole = _moments(z, np.ones((trials, 1, count)))
    if components == 1:
        return whole
    distances, chances = np.empty((trials, components, count)), np.ones((trials, count))
    for c in range(components):
        seeds = z[np.arange(trials), (chances / generator.exponential(size=chances.shape)).argmax(axis=1)]
        distances[:, c] = ((z - seeds[:, None]) ** 2).sum(axis=2)
        chances = distances[:, : c + 1].min(axis=1)
    parts = _moments(z, 1.0 * (distances.argmin(axis=1)[:, None] == np.arange(components)[:, None]))
    for _ in range(_ROUNDS):
        logs = parts._log_components(z)
        membership = np.exp(logs - logs.max(axis=1, keepdims=True))
        parts = _moments(z, membership / membership.sum(axis=1, keepdims=True))
    return whole.beside(parts, _WHOLE_SHARE)
