"""One parameter, a sufficient statistic and any prior: an integral over w inside a sum or integral over the statistic.

The law of the statistic is written c(s) exp(−U(s, θ)), where U is m times the relative entropy from the best fit. So
nothing of size m is ever subtracted from an integral.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import mpmath
import sympy as sp
from sympy.codegen.cfunctions import expm1

from derive.algebra.domain import Domain
from derive.integrals.information.families import Family
from derive.integrals.information.identities import at_end
from derive.integrals.information.route import DIVERGES, RULED_OUT, Route, minus_infinity
from derive.model.laws import Atom, Continuous, Lattice
from derive.model.scalars import Scalars, Variable
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.evaluate import values_at
from numeric.formulas import Aim, digamma, loggamma, marked, unless_zero
from numeric.inert import Integral
from numeric.stable import divergence, root_gap
from numeric.switches import derivative, irreducible, landmarks, solutions, switches

_S, _OTHER = sp.Symbol("statistic s", real=True), sp.Symbol("other w", real=True)
_CHECK_DIGITS = 3


def _stirling(k: sp.Expr) -> sp.Expr:
    """ln(k^k exp(−k)/k!), also at k = 0."""
    return divergence(k, 1, evaluate=False) - 1 - loggamma(k + 1)


@dataclass(frozen=True)
class _Sample:
    """The statistic s of n draws. `fit` is the θ that suits it best, and `place` its inverse."""

    kind: str
    n: sp.Expr

    def fit(self, s: sp.Expr) -> sp.Expr:
        n = self.n
        return {"poisson": s / n, "binomial": s / n, "negative binomial": n / (n + s)}.get(self.kind, s)

    def place(self, theta: sp.Expr) -> sp.Expr:
        n = self.n
        return n / theta - n if self.kind == "negative binomial" else theta if self.fit(_S) == _S else n * theta

    def energy(self, s: sp.Expr, theta: sp.Expr) -> sp.Expr:
        n = self.n
        if self.kind == "normal":
            return n * (theta - s) ** 2 / 2
        if self.kind == "endpoint":
            return n * sp.log(theta / s)
        if self.kind in ("gamma", "poisson"):
            return divergence(n, n * theta / s) if self.kind == "gamma" else divergence(s, n * theta)
        wins, losses = (s, n - s) if self.kind == "binomial" else (n, s)
        return divergence(wins, (wins + losses) * theta) + divergence(losses, (wins + losses) * (1 - theta))

    def height(self, s: sp.Expr) -> sp.Expr:
        n = self.n
        return {
            "normal": sp.sqrt(n / (2 * sp.pi)),
            "endpoint": n / s,
            "gamma": n * sp.exp(_stirling(n)) / s,
            "poisson": sp.exp(_stirling(s)),
            "binomial": sp.exp(_stirling(s) + _stirling(n - s) - _stirling(n)),
            "negative binomial": n / (n + s) * sp.exp(_stirling(s) + _stirling(n) - _stirling(n + s)),
        }[self.kind]

    @property
    def mean_energy(self) -> sp.Expr | None:
        """At the true θ, where it is the same for every θ."""
        n = self.n
        return {"normal": sp.S.Half, "endpoint": sp.S.One, "gamma": n * (sp.log(n) - digamma(n))}.get(self.kind)


@dataclass
class Statistic(Route):
    family: Family
    prior: Variable
    spare = 4

    def _over_prior(
        self, sample: _Sample, s: sp.Expr, power: sp.Expr, f: Callable[[sp.Expr], sp.Expr], w: sp.Symbol | None = None
    ) -> sp.Expr:
        """∫dw exp(−λU) f(θ)."""
        own, total = self.prior.symbol, sp.S.Zero
        for part in self.prior.parts:
            value = part.value if isinstance(part, Atom) else w or own
            theta = self.family.theta.xreplace({own: value})
            weight = sp.exp(-power * sample.energy(s, theta))
            term = unless_zero(weight, weight * f(theta)) if isinstance(part, Atom) else weight * f(theta)
            if sample.kind == "endpoint":
                term = sp.Piecewise((term, sp.Gt(theta - s, 0, evaluate=False)), (0, True), evaluate=False)
            term *= part.weight.xreplace({own: value})
            if isinstance(part, Continuous):
                term = Integral(marked(term, [theta - sample.fit(s)]), (value, part.low, part.high))
            total += term
        return total

    @cached_property
    def _features(self) -> list[sp.Expr]:
        """The values of θ at which its prior has an atom, an edge, a kink or a bump."""
        w, theta, found = self.prior.symbol, self.family.theta, []
        for part in self.prior.parts:
            if isinstance(part, Atom):
                found.append(theta.xreplace({w: part.value}))
                continue
            found += [at_end(theta, w, part.low, "+"), at_end(theta, w, part.high, "-")]
            marks = *switches(sp.Tuple(part.weight, theta)), *landmarks(part.weight)
            for mark in (*marks, *irreducible([derivative(theta, w)])):
                roots = (root for root in solutions(mark, w) or () if root.is_real and part.low < root < part.high)
                found += [theta.xreplace({w: root}) for root in roots]
        return [x for x in dict.fromkeys(found) if x is not None and x.is_real]

    def _over_statistic(self, sample: _Sample, m: int, f: Callable[[sp.Expr], sp.Expr], aim: Aim) -> sp.Expr:
        def term(s: sp.Expr) -> sp.Expr:
            return sample.height(s) * f(s)

        peaks = [sample.place(x) for x in self._features if x != 0 or sample.kind != "negative binomial"]
        if sample.fit(_S) == _S:
            low = -sp.oo if sample.kind == "normal" else 0
            return Integral(marked(term(_S), [_S - peak for peak in peaks]), (_S, low, sp.oo))
        last = int(m * self.family.count) if sample.kind == "binomial" else None
        return aim.summed(term, last, peaks, self._head(m, aim.nats))

    def _head(self, m: int, nats: float) -> int:
        """The counts that are too few for a sum to be an integral, because the logarithm has branch points nearby.

        They lie a standard deviation σ off the real line if the prior has a double zero, which leaves an error of
        exp(−2πσ). Between separate bumps they come closer, for an error of about exp(−7σ^⅔).
        """
        head, parts = nats**2 / 20, self.prior.parts
        if len(parts) > 1 or isinstance(parts[0], Atom) or switches(parts[0].weight) or landmarks(parts[0].weight):
            sample = _Sample(self.family.kind, m * self.family.count)
            for theta in (x for x in self._features if x != 0):
                places = [sample.place(theta)] + [sample.place(1 - theta)] * (sample.kind == "binomial")
                k = float(min(*(values_at(place, [{}], 10)[0] for place in places), 1e30))
                head = max(head, k + math.sqrt(2 * abs(k) * nats) if k < 2 * (nats / 6.9) ** 3 else 0)
        return math.ceil(head)

    def _evidence(self, sample: _Sample, s: sp.Expr, power: sp.Expr = sp.S.One) -> sp.Expr:
        return self._over_prior(sample, s, power, lambda _: sp.S.One)

    def _sample(self, m: int, aim: Aim) -> _Sample:
        """On the first pass, with a check that the quadrature sees the whole law of the statistic."""
        sample = _Sample(self.family.kind, aim.held(m) * self.family.count)
        if m not in self._checked:
            rough = aim.finer(_CHECK_DIGITS - aim.digits)
            mass = rough.value(self._over_statistic(sample, m, lambda s: self._evidence(sample, s), rough))
            if abs(mass.value - 1) > mass.error:
                raise OutOfReach("the quadrature misses a part of the prior")
            self._checked.add(m)
        return sample

    @cached_property
    def _checked(self) -> set[int]:
        return set()

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0:
            self._require_finite(m, power)
        sample = self._sample(m, aim)

        def term(s: sp.Expr) -> sp.Expr:
            evidence = self._evidence(sample, s)
            total = -evidence * sp.log(self._evidence(sample, s, power))
            if sample.mean_energy is None:
                total -= power * self._over_prior(sample, s, sp.S.One, lambda theta: sample.energy(s, theta))
            return unless_zero(evidence, total)

        return aim.value(self._over_statistic(sample, m, term, aim) - power * (sample.mean_energy or 0))

    def _require_finite(self, m: int, power: sp.Rational) -> None:
        """With λ < 0 the worst fits count most, so θ must keep away from the ends of its range."""
        kind, w = self.family.kind, self.prior.symbol
        if kind == "endpoint":
            raise minus_infinity(RULED_OUT)
        ends = {"normal": (-math.inf, math.inf), "binomial": (0, 1), "negative binomial": (0, 1)}.get(
            kind, (0, math.inf)
        )
        for part in self.prior.parts:
            low, high = (part.value, part.value) if isinstance(part, Atom) else (part.low, part.high)
            least, most = Domain().extended(w, low, high).enclosure(self.family.theta)
            if isinstance(part, Atom) and self.family.theta.xreplace({w: low}) in ends:
                raise minus_infinity(RULED_OUT)
            if not ends[0] < least <= most < ends[1]:
                if self._outweighs_prior(part, m, power):
                    raise minus_infinity(DIVERGES)
                raise OutOfReach("with λ < 0 the integral over the prior may diverge")

    def _outweighs_prior(self, part: Continuous | Lattice | Atom, m: int, power: sp.Rational) -> bool:
        """Whether, for some statistic, the integrand over the logarithm of w grows without bound towards an end."""
        if not isinstance(part, Continuous):
            return False
        w, sample = self.prior.symbol, _Sample(self.family.kind, m * self.family.count)
        statistics = (0, sample.n) if sample.kind == "binomial" else (1, 10**6)
        for end, side in ((part.low, 1), (part.high, -1)):
            for s in statistics:
                log = sp.log(part.weight) - power * sample.energy(sp.S(s), self.family.theta)
                gaps = [sp.Integer(10) ** (-k if end.is_finite else k) for k in (9, 12)]
                points = [{w: end + side * gap if end.is_finite else -side * gap} for gap in gaps]
                near, nearer = (x + mpmath.log(gap) for x, gap in zip(values_at(log, points, 20), gaps, strict=True))
                if mpmath.isfinite(nearer) and nearer > near + 1:
                    return True
        return False

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        sample = self._sample(m, aim)

        def term(s: sp.Expr) -> sp.Expr:
            def mean(f: Callable[[sp.Expr], sp.Expr], w: sp.Symbol | None = None) -> sp.Expr:
                return self._over_prior(sample, s, sp.S.One, f, w)

            evidence, fit = self._evidence(sample, s), sample.fit(s)
            if (sample.kind, self.family.count) != ("binomial", 1):
                pairs = mean(lambda a: mean(lambda b: self._distance(a, b), _OTHER))
                return unless_zero(evidence, pairs / evidence)
            # The variances of √θ and √(1 − θ), about the best fit so that little cancels.
            total = 2 * mean(lambda a: root_gap(a, fit) + root_gap(1 - a, 1 - fit))
            total -= mean(lambda a: sp.sqrt(a) - sp.sqrt(fit)) ** 2 / evidence
            total -= mean(lambda a: sp.sqrt(1 - a) - sp.sqrt(1 - fit)) ** 2 / evidence
            return unless_zero(evidence, total)

        # Outside the prior's range the best fit is a distance 1/√m away, whatever the posterior's width.
        return aim.value(self._over_statistic(sample, m, term, aim), scale=mpmath.mpf(1) / m)

    def _distance(self, a: sp.Expr, b: sp.Expr) -> sp.Expr:
        """Δ between two values of θ."""
        if a == b:
            return sp.S.Zero
        gap, other = root_gap(a, b), root_gap(1 - a, 1 - b)
        log_affinity = {
            "normal": -((a - b) ** 2) / 8,
            "poisson": -gap,
            "gamma": sp.log(1 - 2 * gap / (a + b)),
            "binomial": sp.log(1 - gap - other),
            "negative binomial": sp.log(sp.sqrt(a * b) / (sp.sqrt(a * b) + gap + other)),
            "endpoint": -sp.Abs(sp.log(a) - sp.log(b), evaluate=False) / 2,
        }[self.family.kind]
        return -expm1(self.family.count * log_affinity, evaluate=False)


def statistic(model: Scalars, family: Family | None) -> Route | None:
    if family is None or any(isinstance(part, Lattice) for part in model.parameters[0].parts):
        return None
    return Statistic(family, model.parameters[0])
