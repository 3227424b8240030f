"""Models in which the data leave an interval of the parameter, and say nothing more: thresholds and sliding windows.

Let F(b) − F(a) be the chance that one example tells a from b. The interval holds [a, b] with probability
(1 − F(b) + F(a))^m, which gives the law of its two ends.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from derive.algebra.branches import branch_switches, is_analytic, linear_factors, on, resolved
from derive.algebra.calculus import integral
from derive.algebra.domain import Domain
from derive.distance.outcomes import scenarios, within
from derive.errors import Undecided
from derive.integrals.information.identities import constant, has_branches
from derive.integrals.information.route import RULED_OUT, Route, minus_infinity
from derive.model.laws import Atom, Continuous
from derive.model.scalars import Scalars, Variable
from numeric.approximation import Approximation
from numeric.formulas import Aim, digamma, marked
from numeric.inert import Integral, Sum
from numeric.switches import landmarks

_A, _B, _T = (sp.Symbol(f"end {name}", real=True) for name in "abt")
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
            harmonic = Sum((1 - self._unseen(_T)) / _T, (_T, 1, m))
        elif self._is_short:
            harmonic = Integral(-expm1(n * log1p(-_T)) / _T, (_T, 0, self.length))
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
    """Any prior. `rate` is F', `seen` is F and `mass` is the prior's distribution function, all in `_T`."""

    rate: sp.Expr
    seen: sp.Expr
    mass: sp.Expr
    low: sp.Expr
    high: sp.Expr
    spare = 4

    def _mean(self, f: Callable[[sp.Expr, sp.Expr], sp.Expr], m: int, aim: Aim, less: bool = False) -> sp.Expr:
        """⟨Σ f(a, b)⟩ over the intervals that m examples leave; with `less`, minus the same for m − 1."""

        def weight(a: sp.Expr, b: sp.Expr, ends: int) -> sp.Expr:
            room, total = 1 - self._between(self.seen, a, b), sp.S.Zero
            for size, sign in ((m, 1), (m - 1, -1))[: 1 + less]:
                if size >= ends:
                    n = aim.held(size)
                    ways = sp.Mul(*(n - i for i in range(ends)))
                    total += sign * ways * (sp.exp((n - ends) * sp.log(room)) if size > ends else 1)
            return sp.Piecewise((total * f(a, b), sp.Gt(room, 0, evaluate=False)), (0, True), evaluate=False)

        low, high, (rate_a, rate_b) = self.low, self.high, (self.rate.xreplace({_T: v}) for v in (_A, _B))
        marks = [mark.xreplace({_T: _A}) for mark in landmarks(self.mass)]
        inner = Integral(rate_b * weight(_A, _B, 2), (_B, _A, high)) if m > 1 else 0
        edges = weight(low, _A, 1) + weight(_A, high, 1)
        return Integral(marked(rate_a * (inner + edges), marks), (_A, low, high)) + weight(low, high, 0)

    def _between(self, f: sp.Expr, a: sp.Expr, b: sp.Expr) -> sp.Expr:
        return self._at(f, b) - self._at(f, a)

    def _at(self, f: sp.Expr, t: sp.Expr) -> sp.Expr:
        return self._ends[f][t == self.high] if t in (self.low, self.high) else f.xreplace({_T: t})

    @cached_property
    def _ends(self) -> dict[sp.Expr, tuple[sp.Expr, sp.Expr]]:
        return {self.mass: (sp.S.Zero, sp.S.One)}

    def _entropy(self, a: sp.Expr, b: sp.Expr) -> sp.Expr:
        mass = self._between(self.mass, a, b)
        return _where_positive(mass, -mass * sp.log(mass))

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0:
            raise minus_infinity(RULED_OUT)
        return aim.value(self._mean(self._entropy, m, aim))

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        def disagreement(a: sp.Expr, b: sp.Expr) -> sp.Expr:
            first, last = self._at(self.mass, a), self._at(self.mass, b)
            if self._moments is None:
                total = Integral(self.rate * (self.mass - first) * (last - self.mass), (_T, a, b))
            else:
                plain, once, twice = (self._between(f, a, b) for f in (self.seen, *self._moments))
                total = (first + last) * once - twice - first * last * plain
            return _where_positive(last - first - floor, 2 * total / (last - first))

        # So little of the prior adds nothing, but its rounding would be divided by it.
        floor = sp.exp(-sp.ceiling(aim.nats)) / aim.held(m) ** 2
        return aim.value(self._mean(disagreement, m, aim), scale=0, lost=4)

    @cached_property
    def _moments(self) -> list[sp.Expr] | None:
        found = [self.primitive(self.rate * self.mass**k) for k in (1, 2)]
        return None if None in found else found

    def primitive(self, f: sp.Expr) -> sp.Expr | None:
        """∫f from the low end, in closed form."""
        whole = integral(f, _T, self.low, self.high, Domain())
        part = integral(f.xreplace({_T: _A}), _A, self.low, _T, Domain().extended(_T, self.low, self.high))
        if whole is None or part is None:
            return None
        self._ends[part] = sp.S.Zero, whole
        return part


def _where_positive(mass: sp.Expr, f: sp.Expr) -> sp.Expr:
    return sp.Piecewise((0, sp.Le(mass, 0, evaluate=False)), (f, True), evaluate=False)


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
    laws = [y.law for y in model.outputs]
    if not x.is_continuous or any(len(law.parts) > 1 or not isinstance(law.parts[0], Atom) for law in laws):
        return None
    rule = sp.Tuple(*(law.parts[0].formulas()[1] for law in laws))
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
    if sp.Tuple(*sides).free_symbols or sides[0] == sides[1] or not is_analytic(root, model.domain):
        return None
    direction = model.domain.sign(root.diff(w), strict=False)
    return direction * root.diff(w) * _density(x, root) if direction else None


def thresholds(model: Scalars) -> Route | None:
    if len(model.parameters) != 1 or len(model.inputs) > 1 or not model.parameters[0].is_continuous:
        return None
    try:
        rate = _threshold_rate(model) if model.inputs else _window_rate(model)
    except Undecided:
        return None
    if rate is None:
        return None
    (prior,), (span,), domain = model.parameters, model.domain.ranges, model.domain
    rate, density = on(domain, rate), on(domain, _density(prior, prior.symbol))
    length = sp.S.One if rate == density else constant(rate / density, domain)
    if length is not None and length != 0:
        return EvenGaps(length)
    rate, density = (f.xreplace({prior.symbol: _T}) for f in (rate, density))
    gaps = Gaps(rate, sp.S.Zero, sp.S.Zero, span.low, span.high)
    gaps.seen, gaps.mass = gaps.primitive(rate), gaps.primitive(density)
    return None if gaps.seen is None or gaps.mass is None else gaps
