"""What is integrated under the prior: exp(-E), E exp(-E), and the guides."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1

from numeric.arithmetic import Arb, Double, Floats
from numeric.effort import Budget, Unresolved
from numeric.evaluate import frame_at, roughly
from numeric.frames import Frame
from numeric.inert import times
from numeric.lines.overflow import mended
from numeric.paired import is_paired
from numeric.plateau import plateau_share
from numeric.problem import Problem
from numeric.products import axis_frame
from numeric.scatter import MOST_NOISE, scattered, unit_of
from numeric.stable import sigmoid, stabilised
from numeric.switches import Switches

_MOST_M_WITH_PLATEAU = 200
_MOST_GUIDES = 4
_BANK = 8
_THINNEST = 1e-11
"""Of a valley, beside the prior's width."""


class Heights:
    """Where U levels off at 1, the plateau of height exp(-m) `is_taken_off`. Use it with NumPy's warnings off."""

    def __init__(self, problem: Problem, m: sp.Expr) -> None:
        self._variables, self._points = tuple(a.variable for a in problem.axes), scattered(problem.axes, 400)
        affinity = _complement(problem.potential)
        self.is_taken_off = bool(affinity is not None and m < _MOST_M_WITH_PLATEAU and plateau_share(problem) > 0.01)
        self._m, self._energy = m, times(m, stabilised(problem.potential))
        self._shape = stabilised(problem.potential if affinity is None else affinity)
        if self.is_taken_off:
            # In terms of 1 - U, so that the tails keep their digits.
            plateau, rise = sp.exp(-m), times(m, self._shape)
            self.mass = times(plateau, expm1(rise, evaluate=False))
            self.moment = _plus(times(_plus(m, times(-1, rise)), self.mass), times(-plateau, rise))
        else:
            self.mass = sp.exp(times(-1, self._energy), evaluate=False)
            self.moment = times(self._energy, self.mass)
        if not all(
            is_paired(f, self._variables) for f in (self.moment, *(stabilised(a.density) for a in problem.axes))
        ):
            raise Unresolved("the integrand is not a closed form")
        self.noise = self._noise(np.array([unit_of(axis) for axis in problem.axes]))

    @property
    def count(self) -> int:
        return 2 + len(self._guides)

    def roughly(self, frame: Frame) -> Floats:
        """A row for the moment, one for the mass, and one for each guide."""
        return mended(frame, (self.moment, self.mass, *self._guides))

    @cached_property
    def _exponents(self) -> dict[sp.Expr, bool]:
        """One of each kind, and whether it is never positive."""
        found, seen = {}, list[Floats]()
        for z in _exponents(self._shape, is_factor=True):
            values = np.nan_to_num(roughly(z, dict(zip(self._variables, self._points, strict=True))))
            if len(seen) < _MOST_GUIDES and not any(np.ptp(np.diff(values) / np.diff(f)) < 1e-6 for f in seen):
                found[z], seen = bool(values.max() <= 0), [*seen, values]
        return found

    @cached_property
    def _guides(self) -> list[sp.Expr]:
        """Where an exponential dies out on a level ground, doubles lose it. Each guide is such a term by itself."""
        halves = ((times(sp.S.Half, z), is_bump) for z, is_bump in self._exponents.items())
        fades = (sp.exp(z, evaluate=False) if is_bump else 1 / sp.cosh(z, evaluate=False) for z, is_bump in halves)
        return [times(self.mass, fade) for fade in fades]

    @property
    def banks(self) -> Switches:
        """They vanish where an exponential has come to dominate. If it is a law's width, there can be a peak."""
        return tuple(z + way * _BANK for z, is_bump in self._exponents.items() if not is_bump for way in (1, -1))

    def _noise(self, units: Floats) -> float:
        """The rounding of E in doubles, near the origin. If they cannot resolve the valley, it raises `Unresolved`."""
        ways = np.random.default_rng(0).normal(size=(len(units), 240))
        x = units[:, None] * ways * np.geomspace(_THINNEST, 1, ways.shape[1])
        energies = []
        for arithmetic in (Double(), Arb(200)):
            with arithmetic.scope():
                given = dict(zip(self._variables, arithmetic.numbers(x), strict=True))
                frame = axis_frame(frame_at(arithmetic, [{}], 20, 60, Budget()), given)
                energies.append(arithmetic.floats(frame.values(self._energy)))
        rough, true = energies
        noise = float(np.nanmax(np.abs(rough - true)[true < 10], initial=0))
        if (true[:4] > min(1, float(self._m)) / 10).any() or not noise < MOST_NOISE:
            raise Unresolved("the valley is too narrow for doubles")
        return noise + math.ulp(4)


def _complement(potential: sp.Expr) -> sp.Expr | None:
    """1 - U, if that cancels a 1."""
    if isinstance(potential, sp.Piecewise):
        branches = [(_complement(branch), condition) for branch, condition in potential.args]
        return None if any(f is None for f, _ in branches) else sp.Piecewise(*branches, evaluate=False)
    return 1 - potential if potential.as_coeff_Add()[0] == 1 else None


def _exponents(node: sp.Basic, is_factor: bool) -> Iterator[sp.Expr]:
    """Of the exponentials in it. One that is a factor of the whole has no ground to hide on."""
    if not node.free_symbols:
        return
    if isinstance(node, sp.erf | sp.erfc):
        yield -(node.args[0] ** 2)
    elif isinstance(node, sigmoid | sp.tanh | expm1) or (isinstance(node, sp.exp) and not is_factor):
        yield node.args[0] * (2 if isinstance(node, sp.tanh) else 1)
    for arg in node.args:
        yield from _exponents(arg, is_factor and isinstance(node, sp.Mul | sp.Piecewise | sp.Tuple))


def _plus(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    return sp.Add(first, second, evaluate=False)
