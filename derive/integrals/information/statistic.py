"""One parameter, a sufficient statistic and any prior: an integral over w inside a sum or integral over the statistic.

The law of the statistic is written c(s) exp(−U(s, θ)), where U is m times the relative entropy from the best fit. So
nothing of size m is ever subtracted from an integral.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import mpmath
import sympy as sp
from sympy.codegen.cfunctions import expm1

from derive.algebra.domain import Domain
from derive.integrals.information.basis import Basis, terms_needed
from derive.integrals.information.edges import charts, stretches, towards
from derive.integrals.information.families import Family
from derive.integrals.information.identities import at_end, has_branches, mass_where_zero
from derive.integrals.information.route import DIVERGES, RULED_OUT, Route, minus_infinity
from derive.integrals.information.settling import decades
from derive.model.laws import Atom, Continuous, Lattice, Part
from derive.model.scalars import Scalars, Variable
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.evaluate import values_at
from numeric.formulas import Aim, digamma, loggamma, marked, unless_zero, widened
from numeric.inert import Integral
from numeric.stable import divergence
from numeric.switches import derivative, irreducible, landmarks, solutions, switches

_S, _OTHER = sp.Symbol("statistic s", real=True), sp.Symbol("other w", real=True)
_CHECK_DIGITS = 3

Mean = Callable[..., sp.Expr]


def _stirling(k: sp.Expr) -> sp.Expr:
    """ln(k^k exp(−k)/k!), also at k = 0."""
    return divergence(k, 1, evaluate=False) - 1 - loggamma(k + 1)


@dataclass(frozen=True)
class Sample:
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

    @cached_property
    def _pieces(self) -> list[tuple[sp.Expr, Part]]:
        """Each with θ in its own coordinate."""
        w, theta, pieces = self.prior.symbol, self.family.theta, list[tuple[sp.Expr, Part]]()
        for part in self.prior.parts:
            if not isinstance(part, Continuous) or self.family.kind == "endpoint":
                pieces.append((theta, part))
                continue
            for own, stretch in stretches(theta, part, w):
                pieces += [(own.xreplace({w: place}), piece) for place, piece in charts(stretch, w)]
        return pieces

    def _over_prior(
        self, sample: Sample, s: sp.Expr, power: sp.Expr, f: Callable[[sp.Expr], sp.Expr], above: sp.Expr | None = None
    ) -> sp.Expr:
        """∫dw exp(−λU) f(θ). For an endpoint, θ exceeds s; or else `above`, and then w is a second variable."""
        own, total = self.prior.symbol, sp.S.Zero
        least = s if above is None else above
        for formula, part in self._pieces:
            value = part.value if isinstance(part, Atom) else own if above is None else _OTHER
            theta = formula.xreplace({own: value})
            weight = sp.exp(-power * sample.energy(s, theta))
            # On an atom or a plateau, θ may rule the statistic out.
            stands = not theta.free_symbols or has_branches(theta, value)
            term = unless_zero(weight, weight * f(theta)) if stands else weight * f(theta)
            term *= part.weight.xreplace({own: value})
            if isinstance(part, Continuous) and sample.kind == "endpoint":
                term = Integral(term, (value, *self._beyond(part, least)))
            elif isinstance(part, Continuous):
                term = Integral(marked(term, [theta - sample.fit(s)]), (value, part.low, part.high))
            elif sample.kind == "endpoint":
                term = sp.Piecewise((term, sp.Gt(theta - least, 0, evaluate=False)), (0, True), evaluate=False)
            total += term
        return total

    def _beyond(self, part: Continuous, least: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The range of w in which θ exceeds `least`."""
        w, theta, level = self.prior.symbol, self.family.theta, sp.Dummy(positive=True)
        direction = Domain().extended(w, part.low, part.high).sign(derivative(theta, w))
        roots = solutions(theta - level, w) or ()
        if not direction or len(roots) != 1:
            raise OutOfReach("the end of the range cannot be solved for the parameter")
        start, root = (part.low, part.high)[direction < 0], roots[0].xreplace({level: least})
        if (lowest := at_end(theta, w, start, "+-"[direction < 0])) != 0:
            root = sp.Piecewise((root, sp.Gt(least - lowest, 0, evaluate=False)), (start, True), evaluate=False)
        return (root, part.high) if direction > 0 else (part.low, root)

    @cached_property
    def _features(self) -> list[sp.Expr]:
        """The values of θ at which its prior has an atom, an edge, a kink or a bump."""
        w, theta, found = self.prior.symbol, self.family.theta, []
        for part in self.prior.parts:
            if isinstance(part, Atom):
                found.append(theta.xreplace({w: part.value}))
                continue
            if isinstance(part, Lattice):
                continue
            found += [at_end(theta, w, part.low, "+"), at_end(theta, w, part.high, "-")]
            marks = *switches(sp.Tuple(part.weight, theta)), *landmarks(part.weight)
            for mark in (*marks, *irreducible([derivative(theta, w)])):
                roots = (root for root in solutions(mark, w) or () if root.is_real and part.low < root < part.high)
                found += [theta.xreplace({w: root}) for root in roots]
        return [x for x in dict.fromkeys(found) if x is not None and x.is_real]

    @property
    def scales(self) -> list[sp.Expr]:
        gaps = (a - b for a, b in combinations(self._features, 2))
        return [*self.prior.law.formulas(), self.family.theta, self.family.count, *self._features, *gaps]

    @property
    def settles(self) -> bool:
        """The gaps in θ between the points of a lattice are not among the scales, and no slope would show them."""
        return not any(isinstance(part, Lattice) for part in self.prior.parts)

    @property
    def final_slope(self) -> sp.Expr:
        """An atom or a plateau of θ is learnt once and for all."""
        w, slope = self.prior.symbol, derivative(self.family.theta, self.prior.symbol)
        flat = (
            mass_where_zero(slope, part.weight, w, part.low, part.high) if isinstance(part, Continuous) else part.weight
            for part in self.prior.parts
        )
        return (1 - sp.Add(*flat)) / (1 if self.family.kind == "endpoint" else 2)

    def _over_statistic(self, sample: Sample, m: int, f: Callable[[sp.Expr], sp.Expr], aim: Aim) -> sp.Expr:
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
        lumpy = len(parts) > 1 or isinstance(parts[0], Atom) or has_branches(self.family.theta, self.prior.symbol)
        if lumpy or switches(parts[0].weight) or landmarks(parts[0].weight):
            sample = Sample(self.family.kind, m * self.family.count)
            for theta in (x for x in self._features if x != 0):
                places = [sample.place(theta)] + [sample.place(1 - theta)] * (sample.kind == "binomial")
                k = float(min(*(values_at(place, [{}], 10)[0] for place in places), 1e30))
                head = max(head, k + math.sqrt(2 * abs(k) * nats) if k < 2 * (nats / 6.9) ** 3 else 0)
        return math.ceil(head)

    def _evidence(self, sample: Sample, s: sp.Expr, power: sp.Expr = sp.S.One) -> sp.Expr:
        return self._over_prior(sample, s, power, lambda _: sp.S.One)

    def _sample(self, m: int, aim: Aim) -> Sample:
        """On the first pass, with a check that the quadrature sees the whole law of the statistic."""
        sample = Sample(self.family.kind, aim.held(m) * self.family.count)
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
        w, sample = self.prior.symbol, Sample(self.family.kind, m * self.family.count)
        statistics = (0, sample.n) if sample.kind == "binomial" else (1, 10**6)
        beyond = 9 + 2 * decades([*self.scales, sample.n, power])
        for end, side in ((part.low, 1), (part.high, -1)):
            for s in statistics:
                log = sp.log(part.weight) - power * sample.energy(sp.S(s), self.family.theta)
                near, nearer = towards(log, w, end, side, (beyond, beyond + 3))
                if mpmath.isfinite(nearer) and nearer > near + 1:
                    return True
        return False

    def _over_posterior(self, m: int, f: Callable[[sp.Expr, Mean], sp.Expr], aim: Aim, scale: float) -> Approximation:
        """The mean over the statistic s of f(s, the mean over its posterior)."""
        sample = self._sample(m, aim)

        def term(s: sp.Expr) -> sp.Expr:
            evidence = self._evidence(sample, s)

            def mean(g: Callable[[sp.Expr], sp.Expr], above: sp.Expr | None = None) -> sp.Expr:
                return self._over_prior(sample, s, sp.S.One, g, above) / evidence

            return unless_zero(evidence, evidence * f(s, mean))

        return aim.value(self._over_statistic(sample, m, term, aim), scale=mpmath.mpf(scale) / m)

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        """The posterior variance of √P, added over a basis in which √P of the best fit is the first vector."""
        sample, kind, count = self._sample(m, aim), self.family.kind, self.family.count
        terms = terms_needed(kind, count, m, aim.nats)

        def basis(s: sp.Expr, theta: sp.Expr) -> Basis:
            return Basis(kind, count, sample.fit(s), sp.together(1 - sample.fit(_S)).xreplace({_S: s}), theta)

        def variance(s: sp.Expr, mean: Mean) -> sp.Expr:
            gap = mean(lambda a: basis(s, a).distance)
            others = (mean(lambda a, k=k: basis(s, a).component(k)) for k in range(1, terms + 1))
            return 2 * gap - gap**2 - sp.Add(*(each**2 for each in others))

        def ordered_pairs(s: sp.Expr, mean: Mean) -> sp.Expr:
            return 2 * mean(lambda a: mean(lambda b: -expm1(count * sp.log(a / b) / 2), above=a))

        # Outside the prior's range the best fit is a distance 1/√m away, whatever the posterior's width.
        number = self._over_posterior(m, ordered_pairs if kind == "endpoint" else variance, aim, scale=1)
        if kind == "endpoint" or (kind, terms) == ("binomial", count):
            return number
        rough = aim.finer(_CHECK_DIGITS - aim.digits)
        return widened(
            number, self._over_posterior(m, lambda s, mean: mean(lambda a: basis(s, a).rest(terms)), rough, 0)
        )


def statistic(model: Scalars, family: Family | None) -> Route | None:
    if family is None or any(isinstance(part, Lattice) for part in model.parameters[0].parts):
        return None
    return Statistic(family, model.parameters[0])
