"""The free energy of any potential of a model in scalar coordinates, as something to sample."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import sympy as sp
from numpy.random import Generator

from derive.algebra.domain import Domain, Point
from derive.algebra.forms import logarithm
from derive.distance.conditional import Conditional
from derive.distance.divergences import Distance
from derive.distance.planes import true_parameters
from derive.distance.repairs import SLACK
from derive.errors import Undecided
from derive.integrals.draws import Columns, drawn
from derive.integrals.sampled.chart import Chart
from derive.integrals.sampled.far import carried
from derive.integrals.sampled.free_energies import Effort, Sampling, Size, power_of_two
from derive.integrals.sampled.nodes import Potential, dimension_of
from derive.integrals.sampled.posterior import Posterior
from derive.model.scalars import Scalars
from numeric.approximation import Approximation
from numeric.arithmetic import Arb, Floats
from numeric.effort import OutOfReach
from numeric.evaluate import evaluate
from numeric.sampling.doubles import doubles
from numeric.sampling.target import GROUPS, BeyondDoubles, Repeated, sobol

_FINER = 8
_SCREENED = 2048
_FOR_A_MEAN = 4096


class General(Sampling):
    """For the potential `distance`. The particles climb under `path` instead, if there is one."""

    def __init__(
        self,
        model: Scalars,
        truth: Point | None,
        distance: Distance,
        annealed: bool = False,
        slack: Callable[[float], float] | None = None,
        path: Distance | None = None,
        is_hellinger: bool = False,
    ) -> None:
        self._is_hellinger = is_hellinger
        self._model, self._truth, self._distance = model, truth, distance
        self._annealed, self._slack, self._path = annealed, slack, path or distance
        self._given = model.given if isinstance(model, Conditional) else ()
        behind = model.parameters_behind(sp.Tuple(distance.formula, self._path.formula))
        self._used = [parameter for parameter in behind if parameter not in self._given]
        if not self._used:
            raise Undecided("the outputs do not depend on the parameters, so I_m = 0")
        super().__init__(len(self._used), truth is None and model.uses_truth)
        if path is None and self._is_ill_conditioned():
            self._distance = self._path = replace(distance, terms=distance.unaveraged)

    def _is_ill_conditioned(self) -> bool:
        """Whether a closed average over the inputs is 0/0 at w*, and loses its digits nearby."""
        f = self._distance.closed
        if f is None or f.has(SLACK) or not any(s and s.inputs for s, _ in self._distance.unaveraged):
            return False
        if not any(power.exp.is_negative and power.base.xreplace(self._point) == 0 for power in f.atoms(sp.Pow)):
            return False
        rows, rng, arb = np.arange(GROUPS), np.random.default_rng(0), Arb(300)
        with arb.scope():
            stars, truth, _ = self._truths(GROUPS, rng)
            potential, far = Potential(self._distance, self._given, stars, truth, 1, rng), self._draws(GROUPS, 1)
            near = {w: own[:, None] + 1e-7 * (far[w] - own[:, None]) for w, own in truth.items()}
            true = arb.floats(potential(rows, {w: arb.numbers(own) for w, own in near.items()}, {}, arb))
            return bool(np.median(np.abs(potential(rows, near, {}) - true)) > 1e-11)

    @cached_property
    def _chart(self) -> Chart:
        return Chart(self._used)

    @cached_property
    def _demands(self) -> tuple[int, float]:
        # Sampled inputs blur the potential like a covariance matrix from so many points, so they must be many.
        inner = len(self._given) + dimension_of(self._path)
        nodes = power_of_two((8 if inner <= 2 else 16) * self.dimension, 16 if inner <= 2 else 64)
        return nodes, self._potential(self._path, nodes).cost

    @property
    def may_cross(self) -> bool:
        # A logarithm in a potential that is given outright can put any multiple of ln ln m into F.
        given = self._model.potential is not None and self._distance.formula.has(sp.log)
        return not (self.averaged or self._slack or given) and self._path is self._distance

    def demands(self) -> tuple[int, float]:
        return self._demands

    def _potential(self, distance: Distance, nodes: int, count: int = GROUPS) -> Potential:
        rng = np.random.default_rng(0)
        return Potential(distance, self._given, *self._truths(count, rng)[:2], nodes, rng)

    def _truths(self, count: int, rng: Generator) -> tuple[Columns, Columns, Floats]:
        """The starred variables, the parameters at w*, and the uniforms that would draw those."""
        model, uniforms = self._model, np.full((count, self.dimension), 0.5)
        stars: Columns = {}
        if self.averaged:
            true = true_parameters(model, self._used)
            free = [k for k, parameter in enumerate(self._used) if model.stars[parameter.symbol].is_Symbol]
            uniforms[:, free] = sobol(rng, GROUPS, count // GROUPS, len(true)).reshape(count, -1)
            stars = drawn(true, uniforms[:, free])
        frame = doubles(stars, count)
        truth = {w: np.array(frame.values(value)) for w, value in self._point.items()}
        if self._truth:
            uniforms[:] = self._chart.uniforms_near({w: own[:1] for w, own in truth.items()})
        return stars, truth, uniforms

    @property
    def _point(self) -> Point:
        """w*, or 0 for a potential that has none."""
        point = self._truth or (self._model.stars if self.averaged else {})
        return {p.symbol: point.get(p.symbol, sp.S.Zero) for p in self._used}

    def changes(self, target: Posterior, z: Floats, logs: tuple[float, float]) -> Floats:
        if self._distance.formula.has(SLACK):
            raise BeyondDoubles("a bound whose Q changes with m cannot be scaled from a smaller one")
        potential, share = (target.path, 1) if self._path is self._distance else (target.finals[0], _FINER)
        return carried(target, potential, self._truth or {}, z, logs, share * self.demands()[1])

    def target(self, size: Size, rng: Generator) -> Posterior:
        stars, truth, uniforms = self._truths(size.integrals, rng)
        path = Potential(self._path, self._given, stars, truth, size.nodes, rng)
        exact = self._path is self._distance and not dimension_of(self._path) and not self._given
        finals = (
            ()
            if exact
            else tuple(Potential(self._distance, self._given, stars, truth, _FINER * size.nodes, rng) for _ in "ab")
        )
        rows = np.arange(size.integrals)
        target = Posterior(self._chart, truth, uniforms, rows, path, finals, self._slack, self._annealed)
        if (ceiling := self._ceiling) is None or (self._annealed and ceiling != 1):
            return target
        logged = Potential(self._bhattacharyya, (), stars, truth, 1, rng) if exact and self._bhattacharyya else None
        if ceiling != 1 and logged is None:
            return target
        return replace(target, ceiling=None if self._annealed else float(ceiling), bhattacharyya=logged)

    @cached_property
    def _ceiling(self) -> sp.Expr | None:
        """1 for a Hellinger distance, and c for a given potential that is c less something that is never negative."""
        if not self._is_hellinger or self._model.potential is None:
            return sp.S.One if self._is_hellinger else None
        scale, core = self._scale_and_core
        top: sp.Expr = scale * core.as_independent(*core.free_symbols, as_Add=True)[0]
        return top if top.is_positive and self._model.pair_domain.nonnegative(self._overlap(top)) else None

    def _overlap(self, ceiling: sp.Expr) -> sp.Expr:
        """1 - Δ/c."""
        scale, core = self._scale_and_core
        return 1 - sp.Add(*(scale / ceiling * term for term in sp.Add.make_args(core)))

    @cached_property
    def _scale_and_core(self) -> tuple[sp.Expr, sp.Expr]:
        scale, core = self._distance.formula.as_independent(*self._distance.formula.free_symbols, as_Add=False)
        return scale, core

    @cached_property
    def _bhattacharyya(self) -> Distance | None:
        """-ln(1 - Δ/c) as a sum over the factors of the overlap, if that is a product or a power."""
        if self._distance.closed is None or self._ceiling is None:
            return None
        overlap = self._overlap(self._ceiling)
        return None if overlap.is_Add or overlap.has(sp.Piecewise) else Distance.of(-logarithm(overlap, Domain()))

    def at_truth(self, slack: float) -> float:
        """The typical potential at w = w*, which is the price of this slack."""
        with np.errstate(all="ignore"):
            w = {name: own[:, None] for name, own in self._truths(GROUPS, np.random.default_rng(0))[1].items()}
            return float(np.nanmedian(self._probed(w, slack)))

    def mean_of(self, offset: Distance, effort: Effort) -> Approximation:
        """Of a function of w* alone."""
        if offset.formula.is_number and offset.closed is not None:
            return evaluate(offset.formula, 20)
        if {*self._model.parameters_behind(offset.formula)} - {*self._used, *self._given}:
            return General(self._model, self._truth, offset).mean_of(offset, effort)
        rng, work = np.random.default_rng([effort.seed, 5]), power_of_two(effort.factor * _FOR_A_MEAN, 64)
        count = GROUPS * (work // 16 if self.averaged else 1)
        with np.errstate(all="ignore"):
            stars, truth, _ = self._truths(count, rng)
            potential = Potential(offset, self._given, stars, truth, 64 if self.averaged else 4 * work, rng)
            values = potential(np.arange(count), {w: own[:, None] for w, own in truth.items()}, {})
        if not np.isfinite(values).all():
            raise OutOfReach("the potential at w* overflows doubles")
        return Repeated(values.reshape(GROUPS, -1).mean(axis=1)).number

    def _draws(self, count: int, each: int) -> Columns:
        uniforms = np.random.default_rng(1).random((count * each, self.dimension))
        return {w: own.reshape(count, each) for w, own in drawn(self._used, uniforms).items()}

    def _probed(self, w: Columns, slack: float = 1e-20) -> Floats:
        """The potential for the first so many of a fixed series of w*."""
        count = len(next(iter(w.values())))
        return self._potential(self._distance, self.demands()[0], count)(
            np.arange(count), w, {SLACK: np.array([slack])}
        )

    def unusual_share(self) -> float:
        """From the power with which it grows along each axis, at many more w* than are sampled."""
        if not self.averaged:
            return 0.0
        with np.errstate(all="ignore"):
            truth, far = self._truths(_SCREENED, np.random.default_rng(0))[1], self._draws(_SCREENED, 1)
            steps = np.kron(np.eye(self.dimension), [1e-3, 1e-4])
            near = {
                w: own[:, None] + step * np.sign(far[w] - own[:, None]) * width
                for (w, own), step, width in zip(truth.items(), steps, self._chart.widths, strict=True)
            }
            values = self._probed(near)
            powers = np.where(values[:, ::2] > 1e-15, np.round(np.log10(values[:, ::2] / values[:, 1::2]) * 2), -1)
            # A wall, which may be on either side, counts as a first power.
            powers = np.where(np.isinf(values[:, ::2]), 2, np.nan_to_num(powers, nan=-1))
        return float(1 - (np.unique(powers, axis=0, return_counts=True)[1].max() - 6) / _SCREENED)

    def check_scales(self) -> None:
        with np.errstate(all="ignore"):
            pairs = self._draws(GROUPS, 32)
            base = {w: own[:, :16] for w, own in pairs.items()}
            for w in (w for w in base if self._distance.formula.has(w)):
                change = np.abs(self._probed(base | {w: pairs[w][:, 16:]}) - self._probed(base))
                if change.max() < 1e-10:
                    raise OutOfReach(f"{w.name} has too weak an effect to be felt at an m that sampling reaches")

    def finite_shares(self, slack: float) -> Floats:
        """For some w*: the share of the prior on which the potential is finite, and that of points close to w*."""
        with np.errstate(all="ignore"):
            truth, far = self._truths(GROUPS, np.random.default_rng(0))[1], self._draws(GROUPS, 256)
            rng = np.random.default_rng(2)
            steps = {p.symbol: 1e-4 * rng.random((GROUPS, 256)) if p.is_continuous else 0 for p in self._used}
            near = {w: own[:, None] + steps[w] * (far[w] - own[:, None]) for w, own in truth.items()}
            return np.array([(self._probed(w, slack) < np.inf).mean(axis=1) for w in (far, near)])
