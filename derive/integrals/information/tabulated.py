"""I_m and ε_m for one parameter with a sufficient statistic, from tables of the likelihood on the prior's panels.

This knows where the statistic and each posterior lie, and leaves out all that is negligible. So it is not slowed by a
prior that is narrow, vague, far from 0 or on a lattice, as a general quadrature is.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import mpmath
import numpy as np
import sympy as sp

from derive.integrals.information.channel import Channel, Points
from derive.integrals.information.charted import Chart, atoms_of, cut, log_scale_of, require_whole, roots_within
from derive.integrals.information.disagreement import Disagreement
from derive.integrals.information.edges import is_vague, stretches
from derive.integrals.information.families import Family
from derive.integrals.information.mesh import Pass
from derive.integrals.information.outer import Integrand, over_statistic
from derive.integrals.information.passes import InPasses
from derive.integrals.information.posteriors import Atoms, Density, Line
from derive.integrals.information.settling import decades
from derive.integrals.information.statistic import Sample
from derive.model.laws import Continuous
from derive.model.scalars import Scalars
from numeric.arithmetic import Numbers
from numeric.effort import OutOfReach
from numeric.formulas import Aim
from numeric.switches import Switches, derivative, irreducible, landmarks, switches

_S = sp.Symbol("statistic s", real=True)


@dataclass
class Tabulated(InPasses):
    @property
    def settles(self) -> bool:
        """Under a vague prior, the slope is approached only as a small power of m."""
        parts = (part for part in self.prior.parts if isinstance(part, Continuous))
        vague = self.family.kind != "gamma" and any(is_vague(part, self.prior.symbol) for part in parts)
        return super().settles and not vague

    @cached_property
    def _charts(self) -> list[Chart]:
        return list(self._monotone_pieces())

    def _monotone_pieces(self) -> Iterator[Chart]:
        w = self.prior.symbol
        for part in self.prior.parts:
            for theta, own in stretches(self.family.theta, part, w) if isinstance(part, Continuous) else ():
                kinks = roots_within(switches(sp.Tuple(own.weight, theta)), w, own.low, own.high)
                for piece in cut(own, kinks):
                    marks = (*irreducible([derivative(theta, w)]), *_steps(theta))
                    turns = roots_within(marks, w, piece.low, piece.high, every=False)
                    yield from (Chart(each, w, (theta, 1 - theta)) for each in cut(piece, turns))

    @cached_property
    def _log_scale(self) -> float:
        return log_scale_of(self.scales)

    def _atoms(self, work: Pass) -> list[Numbers]:
        return atoms_of(work, self.prior, (self.family.theta, 1 - self.family.theta))

    def _pass(self, m: int, aim: Aim, gibbs: bool, nats: float) -> mpmath.mpf:
        """I_m, or mε_m."""
        precision = nats + 40 + 2 * self._log_scale
        work = Pass(aim, nats, aim.numbers(precision))
        with work.numbers.scope():
            surveys = [chart.panels(work, 16 + 2 * self._log_scale) for chart in self._charts]
            masses, *values = self._atoms(work)
            require_whole(work, sum((mass for _, mass in surveys), work.numbers.constant(0) + masses.sum()))
            for chart, (panels, _) in zip(self._charts, surveys, strict=True):
                values.append(chart.at(work, work.numbers.numbers(np.array(list(panels)).ravel()))[1])
            logs = work.logs(np.concatenate([values[0], *values[2:]]))
        # The terms of U cancel, and are as large as m θ² or m θ ln θ.
        power = {"normal": 2, "poisson": 1.1, "negative binomial": -1.1}.get(self.family.kind, 0)
        if (large := np.max(power * logs[np.isfinite(logs)], initial=0)) > 20 * nats:
            raise OutOfReach("a tail of the prior is too heavy")
        work = Pass(aim, nats, aim.numbers(precision + large + (1 + gibbs) * math.log(m)))
        with work.numbers.scope():
            channel = Channel(work, self.family.kind, self.family.count, m)
            coarse = replace(channel, work=Pass(aim, nats, aim.numbers(precision + large + 2.5 * nats)))
            pieces = [(panels, chart) for chart, (panels, _) in zip(self._charts, surveys, strict=True) if panels]
            lines: list[Line] = [Density(channel, *piece, coarse) for piece in pieces]
            if len(masses):
                masses, *values = self._atoms(work)
                atoms = _merged(channel, channel.points(*values), masses)
                if not lines and _are_told_apart(channel, atoms.points):
                    entropy = -(atoms.weights * work.numbers.apply("log", atoms.weights)).sum()
                    return mpmath.mpf(0) if gibbs else work.numbers.to_mpf(entropy)
                lines.append(atoms)
            f = self._integrand(channel, lines, gibbs)
            if channel.kind == "poisson" and not gibbs and not len(masses) and math.log(m) > 5 * nats:
                with coarse.work.numbers.scope():
                    few = self._integrand(coarse, [Density(coarse, *piece, coarse) for piece in pieces], gibbs)
                f = partial(_by_size, coarse.work, few, f)
            mass, total = over_statistic(channel, lines, f)
            require_whole(work, np.array([mass]))
            return work.numbers.to_mpf(total)

    def _integrand(self, channel: Channel, lines: list[Line], gibbs: bool) -> Integrand:
        work, numbers, size = channel.work, channel.work.numbers, sp.Symbol("draws n", positive=True)
        height, disagreement = Sample(channel.kind, size).height(_S), Disagreement(channel)

        def integrand(s: Numbers, measure: Numbers) -> Numbers:
            """The chance of each statistic, and that times the quantity."""
            rows, (evidence, energy) = channel.rows(s), np.tile(numbers.constant(0), (2, len(s)))
            blocks = [block for line in lines for block in line.blocks(rows) if len(block.rows)]
            for block in blocks:
                evidence[block.rows] += block.weights.sum(axis=1)
            chance = evidence * measure * work.values([height], {_S: s, size: channel.n})[0]
            evidence = np.where(numbers.centres(evidence) == 0, numbers.constant(1), evidence)
            if gibbs:
                error = disagreement.of(rows, blocks, evidence, np.minimum(work.logs(chance) + 3, 0))
                return np.stack([chance, chance * error * numbers.rational(channel.m, 1)])
            for block in blocks:
                energy[block.rows] += (block.weights * block.energy).sum(axis=1)
            return np.stack([chance, -chance * (energy / evidence + numbers.apply("log", evidence))])

        return integrand


def _by_size(coarse: Pass, few: Integrand, many: Integrand, counts: Numbers, measure: Numbers) -> Numbers:
    """The terms of a Poisson count's U are only as large as the count, however large m is."""
    if coarse.logs(counts).max() > 2 * coarse.nats:
        return many(counts, measure)
    with coarse.numbers.scope():
        return few(counts, measure)


def _steps(theta: sp.Expr) -> Switches:
    """Its landmarks, unless they are as wide as a panel."""
    return landmarks(theta) if decades([theta]) > 1 else ()


def _merged(channel: Channel, points: Points, masses: Numbers) -> Atoms:
    if not channel.work.numbers.finite(points.eta).all():
        raise OutOfReach("the law of the outputs has no value at an atom of the prior")
    order = np.argsort(points.eta, kind="stable")
    first = np.flatnonzero(np.append(True, points.eta[order][1:] != points.eta[order][:-1]))
    return Atoms(channel, {}, points[order[first]], np.add.reduceat(masses[order], first))


def _are_told_apart(channel: Channel, points: Points) -> bool:
    """Two atoms are confused with a chance below (1 − Δ)^m, and neighbours most often."""
    distances = channel.work.numbers.centres(channel.distances(points[:-1], points[1:]))
    rates = -channel.work.numbers.apply("log1p", -np.minimum(distances, channel.work.numbers.constant(1 - 1e-15)))
    wanted = channel.work.nats + math.log(channel.m) + 2 * math.log(len(points.eta)) + 5
    return bool((channel.work.logs(rates) + math.log(channel.m) > math.log(wanted)).all())


def tabulated(model: Scalars, family: Family | None) -> Tabulated | None:
    return None if family is None or family.kind == "endpoint" else Tabulated(family, model.parameters[0])
