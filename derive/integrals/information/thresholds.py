"""Models in which the data leave an interval of the parameter, and say nothing more: thresholds and sliding windows.

Let F(b) − F(a) be the chance that one example tells a from b. The interval holds [a, b] with probability
(1 − F(b) + F(a))^m, which gives the law of its two ends.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from derive.algebra.branches import branch_switches, is_analytic, linear_factors, on, resolved
from derive.algebra.calculus import integral
from derive.algebra.domain import Domain
from derive.distance.outcomes import scenarios, within
from derive.errors import Undecided
from derive.integrals.information.identities import constant, has_branches, mass_where_zero
from derive.integrals.information.route import RULED_OUT, Route, minus_infinity
from derive.model.laws import Atom, Continuous
from derive.model.scalars import Scalars, Variable
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.formulas import Aim, digamma, marked, widened
from numeric.inert import Integral, Sum
from numeric.switches import landmarks

_A, _B, PLACE = (sp.Symbol(f"end {name}", real=True) for name in "abt")
_MOST_TERMS = 100_000


@dataclass
class EvenGaps(Route):
    """The prior is uniform in F, on a stretch of length `length` or on a circle."""

    length: sp.Expr
    circle: bool = False

    def _unseen(self, n: sp.Expr) -> sp.Expr:
        """The chance that none of n examples falls within the prior's range."""
        return sp.exp(n * log1p(-self.length, evaluate=False)) if self._is_short else sp.S.Zero

    @cached_property
    def _is_short(self) -> bool:
        return Domain().sign(self.length - 1) == -1

    def _edges(self, n: sp.Expr) -> sp.Expr:
        return sp.S.Zero if self.circle else (1 - self._unseen(n + 1)) / (self.length * (n + 1))

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0:
            raise minus_infinity(RULED_OUT)
        n = aim.held(m)
        harmonic = digamma(n + 1) - digamma(sp.S.One) + sp.log(self.length)
        if self._is_short and m <= _MOST_TERMS * aim.certify:
            harmonic = Sum((1 - self._unseen(PLACE)) / PLACE, (PLACE, 1, m))
        elif self._is_short:
            harmonic = Integral(-expm1(n * log1p(-PLACE)) / PLACE, (PLACE, 0, self.length))
        return aim.value(harmonic - 1 + self._edges(n))

    def gain(self, m: int, aim: Aim) -> Approximation:
        if m == 1:
            return self.tempered(m, sp.S.One, aim)
        n = aim.held(m)
        return aim.value((1 - self._unseen(n)) / n + self._edges(n) - self._edges(n - 1))

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        n = aim.held(m)
        return aim.value(2 * (1 - self._edges(n + 1)) / (3 * (n + 1)))


@dataclass
class Gaps(Route):
    """Any prior. `rate` is F', `seen` is F, and `density` and `mass` are the prior's, all in `PLACE`.

    A function of the interval's ends is the integral of its mixed derivative over the pairs a < b that it holds. With
    μ the prior mass between them, that leaves 1/μ for the entropy.
    """

    rate: sp.Expr
    seen: sp.Expr
    density: sp.Expr
    mass: sp.Expr | None
    domain: Domain
    sliding: bool
    spare = 4
    gibbs_share = sp.Rational(2, 3)

    @property
    def final_slope(self) -> sp.Expr:
        (span,) = self.domain.ranges
        return 1 - mass_where_zero(self.rate, self.density, PLACE, span.low, span.high)

    @property
    def _closed_mass(self) -> sp.Expr:
        if self.mass is None:
            raise OutOfReach("the prior's distribution function has no closed form")
        return self.mass

    def _over_pairs(self, f: Callable[[sp.Expr, sp.Expr], sp.Expr], m: int, aim: Aim, lost: int = 1) -> Approximation:
        """∫∫ f(the chance that an example parts a from b, μ) over the prior, where up to μ^`lost` cancels.

        Both are kept above a floor, which hides the rounding of differences. What it adds goes into the error.
        """
        floor, (span,) = sp.exp(-math.ceil(aim.nats) - 12) / aim.held(m) ** 2, self.domain.ranges
        parted = _between(self.seen) * (1 - 2 * floor) + floor
        term = f(parted, _between(self._closed_mass) + floor) * self.density.xreplace({PLACE: _B})
        inner = Integral(term, (_B, _A, span.high)) * self.density.xreplace({PLACE: _A})
        marks = [mark.xreplace({PLACE: _A}) for mark in landmarks(self.seen)]
        total = Integral(marked(inner, marks), (_A, span.low, span.high))
        number = aim.value(total, scale=0, lost=2 + 2 * lost, guard=lost * (aim.nats + 12))
        return widened(number, aim.value(-8 * aim.held(m) * floor * sp.log(floor)))

    def _within_reach(self, parted: sp.Expr, near: sp.Expr, far: int = 0) -> sp.Expr:
        """Windows that lie apart are told apart by every example."""
        return (
            sp.Piecewise((near, sp.Lt(parted, 1, evaluate=False)), (far, True), evaluate=False)
            if self.sliding
            else near
        )

    def _together(self, parted: sp.Expr, m: int, aim: Aim) -> sp.Expr:
        return self._within_reach(parted, sp.exp(aim.held(m) * log1p(-parted)))

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0:
            raise minus_infinity(RULED_OUT)

        def term(parted: sp.Expr, mass: sp.Expr) -> sp.Expr:
            return self._within_reach(parted, -expm1(aim.held(m) * log1p(-parted), evaluate=False), 1) / mass

        return self._over_pairs(term, m, aim)

    def gain(self, m: int, aim: Aim) -> Approximation:
        if m == 1:
            return self.tempered(m, sp.S.One, aim)
        return self._over_pairs(lambda parted, mass: self._together(parted, m - 1, aim) * parted / mass, m, aim)

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        """A fresh example that cuts the interval into masses L and R parts two draws with chance 2LR/(L + R)."""
        first, last = (self._closed_mass.xreplace({PLACE: end}) for end in (_A, _B))
        if self._moments is None:
            raise OutOfReach("the Gibbs error would be a triple integral that cancels")
        plain, once, twice = map(_between, (self.seen, *self._moments))
        products = (first + last) * once - twice - first * last * plain

        def term(parted: sp.Expr, mass: sp.Expr) -> sp.Expr:
            floor = mass - _between(self._closed_mass)
            return 4 * self._together(parted, m, aim) * (products + floor**3) / mass**3

        return self._over_pairs(term, m, aim, lost=3)

    @cached_property
    def _moments(self) -> list[sp.Expr] | None:
        found = [_primitive(self.rate * self._closed_mass**k, self.domain) for k in (1, 2)]
        return None if None in found else found

    @property
    def scales(self) -> list[sp.Expr]:
        return [self.seen, self.mass or self.density, self.domain.ranges[0].low, self.domain.ranges[0].high]


def _between(f: sp.Expr) -> sp.Expr:
    return f.xreplace({PLACE: _B}) - f.xreplace({PLACE: _A})


def _primitive(f: sp.Expr, domain: Domain) -> sp.Expr | None:
    """∫f from the low end, in closed form. A constant needs no start."""
    return integral(f.xreplace({PLACE: _A}), _A, domain.ranges[0].low, PLACE, domain) if f.has(PLACE) else f * PLACE


def _density(variable: Variable, at: sp.Expr) -> sp.Expr:
    """On the whole line."""
    v = variable.symbol
    parts = (part for part in variable.parts if isinstance(part, Continuous))
    pieces = (sp.Piecewise((part.weight, within(v, part.low, part.high)), (0, True)) for part in parts)
    return sp.Add(*pieces).xreplace({v: at})


def _window_rate(model: Scalars) -> sp.Expr | None:
    """For a uniform output of fixed width that slides one way."""
    (w,), (law, *others) = model.symbols, scenarios(model)[0].outcomes()
    if others or not law.density or law.labels or law.lattice or sp.Tuple(*law.formulas()).free_symbols != {w}:
        return None
    height, low, high = law.density.formulas()
    if has_branches(low, w) or not is_analytic(low, model.domain) or constant(high - low, model.domain) is None:
        return None
    direction = model.domain.sign(low.diff(w), strict=False)
    return direction * low.diff(w) * height if direction else None


def _threshold_rate(model: Scalars) -> sp.Expr | None:
    """For labels that change where the one input passes a point that moves one way."""
    (w,), (x,) = model.symbols, model.inputs
    if not x.is_continuous or not all(isinstance(part, Atom) for y in model.outputs for part in y.parts):
        return None
    rule = sp.Tuple(*(sp.Tuple(*(sp.Tuple(*part.formulas()) for part in y.parts)) for y in model.outputs))
    domain = model.domain + Domain((x.range(Domain()),))
    moving = [s for s in dict.fromkeys(branch_switches(rule)) if s.has(w)]
    crossings = {}
    for switch in moving:
        scale, roots = linear_factors(switch, x.symbol, domain)
        roots = tuple(root for root in roots if domain.sign(x.symbol - root) is None)
        if len(roots) != 1 or has_branches(switch, w, x.symbol) or not domain.sign(scale):
            return None
        crossings[switch] = roots[0]
    if len(set(crossings.values())) != 1:
        return None
    root = crossings[moving[0]]
    sides = []
    for side in (1, -1):
        here = domain.given(side * (x.symbol - root))

        def sign(switch: sp.Expr, here: Domain = here) -> int | None:
            if switch not in crossings:
                return here.sign(switch)
            scale, roots = linear_factors(switch, x.symbol, domain)
            return here.sign(sp.Mul(scale, *(x.symbol - r for r in roots), evaluate=False))

        sides.append(resolved(rule, sign))
    if sp.Tuple(*sides).free_symbols or not is_analytic(root, model.domain):
        return None
    # One example must tell the sides apart for certain.
    possible = ([[label for p, label in y if p != 0] for y in side] for side in sides)
    laws = list(zip(*possible, strict=True))
    if not any(all(Domain().sign(a - b) for a, b in product(*labels)) for labels in laws):
        return None
    direction = model.domain.sign(root.diff(w), strict=False)
    return direction * root.diff(w) * _density(x, root) if direction else None


def _rate(model: Scalars) -> sp.Expr | None:
    if len(model.parameters) != 1 or len(model.inputs) > 1 or not model.parameters[0].is_continuous:
        return None
    try:
        rate = _threshold_rate(model) if model.inputs else _window_rate(model)
    except Undecided:
        return None
    return None if rate is None else on(model.domain, rate)


def seen_below(model: Scalars) -> sp.Expr | None:
    """F in `PLACE`, if the model has this structure."""
    if (rate := _rate(model)) is None:
        return None
    (span,) = model.domain.ranges
    return _primitive(rate.xreplace({model.symbols[0]: PLACE}), Domain().extended(PLACE, span.low, span.high))


def thresholds(model: Scalars) -> Route | None:
    if (rate := _rate(model)) is None:
        return None
    (prior,), (span,), domain = model.parameters, model.domain.ranges, model.domain
    density = on(domain, _density(prior, prior.symbol))
    length = sp.S.One if rate == density else constant(rate / density, domain)
    if length is not None and length != 0:
        return EvenGaps(length)
    rate, density = (f.xreplace({prior.symbol: PLACE}) for f in (rate, density))
    line = Domain().extended(PLACE, span.low, span.high)
    seen, mass = _primitive(rate, line), _primitive(density, line)
    return None if seen is None else Gaps(rate, seen, density, mass, line, sliding=not model.inputs)
