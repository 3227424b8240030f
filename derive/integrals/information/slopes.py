"""A regression on one feature with a Gaussian weight, and perhaps an intercept.

Given the inputs, I_m is a constant plus ½ ln(1 + S), and the Laplace transform L of S is known. By Frullani's integral,
the mean of that logarithm is ∫ exp(−t) (1 − L(t)) dt/t.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial

import mpmath
import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from derive.integrals.information.gaussian import normal
from derive.integrals.information.identities import has_branches
from derive.integrals.information.mesh import Pass, converged, halves, integral
from derive.integrals.information.route import Route
from derive.model.laws import Atom, Continuous
from derive.model.scalars import Scalars, Variable
from numeric.approximation import Approximation
from numeric.arithmetic import Numbers
from numeric.effort import OutOfReach
from numeric.evaluate import values_at
from numeric.formulas import Aim, combination
from numeric.inert import Integral, Sum
from numeric.stable import surprisal

_T = sp.Symbol("rate t", positive=True)
_MOST_WITH_OUTLIERS = 10**12


@dataclass
class _Frullani(Route):
    spare = 4

    @property
    def settles(self) -> bool:
        return False

    @abstractmethod
    def _log_transform(self, m: sp.Expr) -> sp.Expr: ...

    def _constant(self, m: sp.Expr) -> sp.Expr:
        return sp.S.Zero

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power != 1:
            raise OutOfReach("a tempered regression has no closed form")
        return combination(
            (1, aim.value(self._constant(aim.held(m)))), (1, converged(partial(self._pass, m, aim), aim))
        )

    def _pass(self, m: int, aim: Aim, nats: float) -> mpmath.mpf:
        """In u = ln t. There 1 − L rises smoothly from 0, with plateaus that may be very long."""
        work, size = Pass(aim, nats + 2, aim.numbers(3 * nats + 60)), sp.Symbol("size m", positive=True)
        formula, numbers = -expm1(self._log_transform(size), evaluate=False), work.numbers
        # The error of the mean over the inputs must not be taken for a feature.
        inner = replace(work, nats=nats + 14)

        def rise(u: Numbers) -> Numbers:
            t = numbers.centres(numbers.apply("exp", u))
            (values,) = inner.values([formula], {_T: t, size: np.tile(work.number(sp.S(m)), len(u))})
            if not numbers.finite(values).all():
                raise OutOfReach("the mean over the inputs does not converge")
            return np.stack([values * numbers.apply("exp", -t) / 2, values])

        with numbers.scope():
            low = -8.0
            while work.logs(rise(numbers.constant(low))[1])[0] > -nats - 8:
                low *= 2
            pending, spans, total = [(low, 0.0)], [(0.0, math.log(nats + 8))], numbers.constant(0)
            while pending:
                span = pending.pop()
                first, last = ends = rise(numbers.numbers(np.array(span)))[1]
                if span[1] < -nats - 8 and work.logs(numbers.centres(ends[1:] - first))[0] < -nats - math.log(-low):
                    total = total + (first + last) / 4 * (span[1] - span[0])
                elif span[1] - span[0] > 16:
                    pending += halves(span)
                else:
                    spans.append(span)
            return numbers.to_mpf((total + integral(work, lambda u: rise(u)[:1], spans))[0])

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        raise OutOfReach("the Gibbs error of a regression has no closed form")


@dataclass
class Slope(_Frullani):
    """S is the sum over the examples of `signal`, which is a function of an input x of any law."""

    signal: sp.Expr
    x: Variable

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if m > _MOST_WITH_OUTLIERS and not mpmath.isfinite(values_at(self._mean(self.signal), [{}], 5, aim.budget)[0]):
            raise OutOfReach("the inputs have so heavy a tail that a few of them tell most")
        if abs((mass := aim.finer(-aim.digits // 2).value(self._mean(sp.S.One))).value - 1) > mass.error:
            raise OutOfReach("the quadrature misses a part of the inputs")
        return super().tempered(m, power, aim)

    def _log_transform(self, m: sp.Expr) -> sp.Expr:
        return -m * surprisal(self._mean(-expm1(-_T * self.signal, evaluate=False)))

    def _mean(self, f: sp.Expr) -> sp.Expr:
        x, total = self.x.symbol, sp.S.Zero
        for part in self.x.parts:
            if isinstance(part, Atom):
                total += part.weight * f.xreplace({x: part.value})
            elif isinstance(part, Continuous):
                total += Integral(part.weight * f, (x, part.low, part.high))
            else:
                total += Sum(part.weight * f.xreplace({x: part.shift + part.scale * x}), (x, part.low, part.high))
        return total


@dataclass
class StraightLine(_Frullani):
    """y = a + b(z + `centre`) + noise, for a standard normal z. The variances of a and b are in units of the noise's.

    The inputs' scatter about their mean is a χ² with m − 1 degrees, and the mean itself is shared with the intercept.
    """

    intercept: sp.Expr
    slope: sp.Expr
    centre: sp.Expr

    def _constant(self, m: sp.Expr) -> sp.Expr:
        return log1p(m * self.intercept) / 2

    def _log_transform(self, m: sp.Expr) -> sp.Expr:
        shared = _T * self.slope / (1 + m * self.intercept)
        mean = log1p(2 * shared) / 2 + m * self.centre**2 * shared / (1 + 2 * shared)
        return -(m - 1) * log1p(2 * _T * self.slope) / 2 - mean


def slopes(model: Scalars) -> Route | None:
    if len(model.inputs) != 1 or len(model.outputs) != 1 or len(model.parameters) > 2:
        return None
    (x,), (y,) = model.inputs, model.outputs
    output, priors = normal(y.law, x.symbol), [normal(w.law) for w in model.parameters]
    if output is None or any(prior is None or prior[0].free_symbols for prior in priors):
        return None
    mean, noise = output
    features = [mean.diff(w) for w in model.symbols]
    if has_branches(mean, *model.symbols) or not sp.Tuple(*features).free_symbols <= {x.symbol}:
        return None
    if any(f.free_symbols - {x.symbol} for part in x.parts for f in part.formulas()):
        return None
    pairs = [(f, prior[1] / noise) for f, prior in zip(features, priors, strict=True) if prior]
    if len(pairs) == 1:
        return Slope(pairs[0][0] ** 2 * pairs[0][1], x)
    (level, first), (feature, second) = sorted(pairs, key=lambda pair: bool(pair[0].has(x.symbol)))
    rise = feature.diff(x.symbol)
    if (own := normal(x.law)) is None or has_branches(feature, x.symbol) or sp.Tuple(level, rise, noise).free_symbols:
        return None
    if rise == 0 or level == 0:
        return None
    centre = feature.xreplace({x.symbol: own[0]}) / (rise * sp.sqrt(own[1]))
    return StraightLine(level**2 * first, rise**2 * own[1] * second, centre)
