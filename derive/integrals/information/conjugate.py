"""Conjugate priors. The posterior has a closed form, so I_m is one, or is a single sum over the counts."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from derive.algebra.branches import is_analytic, on
from derive.algebra.domain import Domain
from derive.integrals.information.families import Family
from derive.integrals.information.gaussian import Gaussian
from derive.integrals.information.identities import at_end, constant, has_branches, one_spelling, score
from derive.integrals.information.route import DIVERGES, RULED_OUT, Route, minus_infinity
from derive.language.vectors import component
from derive.model.elaboration import Elaborated
from derive.model.laws import Atom, Continuous, Dirichlet, Law
from derive.model.rows import entry_of
from derive.model.scalars import Scalars
from numeric.approximation import Approximation
from numeric.formulas import Aim, digamma, loggamma, marked
from numeric.inert import Integral, Sum

_HALF = sp.S.Half
_T = sp.Symbol("place t", positive=True)


def _learnt(a: sp.Expr, k: sp.Expr, power: sp.Rational) -> sp.Expr:
    """The share of J_m(λ) that a count k adds to a Gamma(a) weight, less terms linear in k. It grows like ½ ln k."""
    return loggamma(a) - loggamma(a + power * k) + power * k * (digamma(a + k) - 1 + sp.log(abs(power)))


def _log_beta(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def _log_rising(a: sp.Expr, k: sp.Expr) -> sp.Expr:
    """ln of a(a + 1)···(a + k − 1)/k!."""
    return loggamma(a + k) - loggamma(a) - loggamma(k + 1)


def _below_one(*powers: sp.Expr) -> list[sp.Expr]:
    return [a for a in dict.fromkeys(one_spelling(powers).values()) if Domain().sign(a - 1) == -1]


@dataclass
class Multinomial(Route):
    """`trials` draws from chances with a Dirichlet prior. Each count is beta-binomial, so the sums separate."""

    weights: list[sp.Expr]
    trials: int = 1
    spare = 40

    @property
    def final_slope(self) -> sp.Expr:
        return sp.Rational(len(self.weights) - 1, 2)

    @property
    def edge_powers(self) -> list[sp.Expr]:
        return _below_one(*self.weights)

    def _mean(self, f: Callable[[sp.Expr], sp.Expr], a: sp.Expr, n: int, aim: Aim) -> sp.Expr:
        whole, top = sp.Add(*self.weights), aim.held(n)

        def term(k: sp.Expr) -> sp.Expr:
            return f(k) * sp.exp(_log_rising(a, k) + _log_rising(whole - a, top - k) - _log_rising(whole, top))

        return aim.summed(term, n, [top * a / whole])

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        n, whole = m * self.trials, sp.Add(*self.weights)
        if any(Domain().sign(a + power * n) != 1 for a in self.weights):
            raise minus_infinity(DIVERGES)
        total, top = -_learnt(whole, aim.held(n), power), aim.held(n)
        if len(self.weights) == 2:
            a, b = self.weights
            return aim.value(total + self._mean(lambda k: _learnt(a, k, power) + _learnt(b, top - k, power), a, n, aim))
        for a, copies in Counter(self.weights).items():
            total += copies * self._mean(lambda k, a=a: _learnt(a, k, power), a, n, aim)  # type: ignore[misc]
        return aim.finer(len(str(len(self.weights)))).value(total)

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        """The posterior variance of √P(y), added over the labels."""
        n, trials, y = m * self.trials, self.trials, sp.Symbol("label y", real=True)
        after = sp.Add(*self.weights) + aim.held(n)

        def variance(u: sp.Expr, y: sp.Expr, rest: sp.Expr, log_ways: sp.Expr = sp.S.Zero) -> sp.Expr:
            square, root = (_log_beta(u + y * s, after - u + rest * s) - _log_beta(u, after - u) for s in (1, _HALF))
            return -sp.exp(log_ways + square) * expm1(2 * root - square, evaluate=False)

        if trials > 1:
            a, ways = self.weights[0], _log_rising(trials - y + 1, y)
            total = self._mean(lambda k: Sum(variance(a + k, y, trials - y, ways), (y, 0, trials)), a, n, aim)
        else:
            total = sp.Add(
                *(
                    copies * self._mean(lambda k, a=a: variance(a + k, sp.S.One, sp.S.Zero), a, n, aim)  # type: ignore[misc]
                    for a, copies in Counter(self.weights).items()
                )
            )
        return aim.value(total, scale=0, lost=3)


@dataclass
class Counts(Route):
    """Poisson counts whose rate has a Gamma prior with shape a and rate b."""

    a: sp.Expr
    b: sp.Expr
    spare = 40

    @property
    def edge_powers(self) -> list[sp.Expr]:
        return _below_one(self.a)

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0:
            raise minus_infinity(DIVERGES)
        a, t = self.a, aim.held(m) / self.b

        def term(k: sp.Expr) -> sp.Expr:
            return _learnt(a, k, power) * sp.exp(_log_rising(a, k) - a * log1p(t) - k * log1p(1 / t))

        linear = a * log1p(power * t) + power * a * t * log1p((1 / power - 1) / (1 + t))
        return aim.value(linear + aim.summed(term, None, [a * t]))

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        """Two posterior rates have a geometric mean z = exp(−t) times their mean. Given z, the count sums out."""
        a, size, gap = self.a, aim.held(m), -expm1(-_T)
        shrink = 2 * log1p(gap / (2 * (self.b + size)))
        # 1 − ρ, where ρ is z² or z² exp(−shrink).
        plain, extra = -expm1(-2 * _T), -sp.exp(-2 * _T) * expm1(-shrink)
        base = (self.b + size * plain) / (self.b + size)
        loss = -expm1(-a * shrink - (a + _HALF) * log1p(size * extra / (self.b + size * plain)))
        log = loggamma(a + _HALF) - loggamma(a) - a * log1p(size / self.b) - 2 * a * _T - (a + _HALF) * sp.log(base)
        return aim.value(Integral(2 * sp.exp(log) * loss / sp.sqrt(sp.pi * plain), (_T, 0, sp.oo)), scale=0)


@dataclass
class Waits(Route):
    """A sum of `count` exponentials, whose rate has a Gamma prior with shape a."""

    a: sp.Expr
    count: sp.Expr

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0:
            raise minus_infinity(DIVERGES)
        a, n = self.a, aim.held(m) * self.count
        total = _learnt(a, n, power) + a * (digamma(a + n) - digamma(a) + sp.log(power))
        if power != 1:
            # The mean is over the prior's share of the posterior rate, a Beta(a, n) variable with odds t.
            weight = sp.exp((a - 1) * sp.log(_T) - (a + n) * log1p(_T) - _log_beta(a, n))
            change = (a + power * n) * log1p((1 / power - 1) * _T / (1 + _T))
            total += Integral(marked(weight * change, [_T - a / n]), (_T, 0, sp.oo))
        return aim.value(total)

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        """The affinity of two rates is (4B(1 − B))^(count/2), where their share B has a symmetric beta law."""
        shape = self.a + aim.held(m) * self.count
        log = _log_beta(shape + self.count / 2, _HALF) - _log_beta(shape, _HALF)
        return aim.value(-expm1(log, evaluate=False), lost=3)


@dataclass
class Failures(Route):
    """The failures before `count` successes, whose chance has a Beta(a, b) prior."""

    a: sp.Expr
    b: sp.Expr
    count: sp.Expr
    spare = 40

    @property
    def edge_powers(self) -> list[sp.Expr]:
        return _below_one(self.b)

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0:
            raise minus_infinity(DIVERGES)
        a, b, n = self.a, self.b, aim.held(m) * self.count

        def term(k: sp.Expr) -> sp.Expr:
            weight = sp.exp(_log_rising(n, k) + _log_beta(a + n, b + k) - _log_beta(a, b))
            return weight * (_learnt(b, k, power) + _learnt(a, n, power) - _learnt(a + b, n + k, power))

        return aim.value(aim.summed(term, None, [n * b / a]))

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        """The posterior variance of √P(y), added over y and over the failures k."""
        a, b, r, n = self.a, self.b, self.count, aim.held(m) * self.count
        k = sp.Symbol("failures k", positive=True)

        def variance(y: sp.Expr) -> sp.Expr:
            square, root = (_log_beta(a + n + r * s, b + k + y * s) - _log_beta(a + n, b + k) for s in (1, _HALF))
            return -sp.exp(_log_rising(r, y) + square) * expm1(2 * root - square, evaluate=False)

        inner = aim.summed(variance, None, [r * (b + k) / (a + n)])
        bound = {node.limits[0][0] for node in inner.atoms(sp.Sum, sp.Integral)}
        inner = inner.xreplace({y: sp.Symbol(f"{y.name} of y", **y.assumptions0) for y in bound})

        def term(count: sp.Expr) -> sp.Expr:
            weight = sp.exp(_log_rising(n, count) + _log_beta(a + n, b + count) - _log_beta(a, b))
            return weight * inner.xreplace({k: count})

        return aim.value(aim.summed(term, None, [n * b / a]), scale=0, lost=3, guard=aim.nats)


@dataclass
class Maximum(Route):
    """`count` draws of Uniform(0, θ), where θ has a Pareto prior with index a."""

    a: sp.Expr
    count: sp.Expr

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0:
            raise minus_infinity(RULED_OUT)
        n = aim.held(m) * self.count
        return aim.value(log1p(power * n / self.a) + (1 - power) * n / (self.a + n))

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        return aim.value(self.count / (2 * (self.a + aim.held(m) * self.count) + self.count))


def conjugate(model: Scalars, family: Family | None) -> Route | None:
    """If the prior, carried over to θ, has a score that is a line in θ and fills θ's range."""
    if family is None or len(parts := model.parameters[0].parts) != 1 or not isinstance(prior := parts[0], Continuous):
        return None
    (w,), domain = model.symbols, model.domain
    theta, density = on(domain, family.theta), on(domain, prior.weight)
    if has_branches(sp.Tuple(theta, density), w) or not is_analytic(theta, domain):
        return None
    if not (direction := domain.sign(slope := theta.diff(w))):
        return None
    low, high = (at_end(theta, w, prior.low, "+"), at_end(theta, w, prior.high, "-"))[::direction]
    unit = "binomial" in family.kind
    least = {"normal": -sp.oo, "endpoint": low}.get(family.kind, 0)
    if (low, high) != (least, 1 if unit else sp.oo) or low is None:
        return None
    line = (score(density, w) - score(slope, w)) / slope
    line *= 1 if family.kind == "normal" else theta * (1 - theta) if unit else theta
    if (fall := constant(-line.diff(w) / slope, domain)) is None:
        return None
    if (a := constant(1 + line + fall * theta, domain)) is None:
        return None
    if family.kind == "normal":
        return Gaussian([sp.S.One, family.count / fall])
    if family.kind == "endpoint":
        return Maximum(-a, family.count) if fall == 0 else None
    if not unit:
        return Counts(a, fall / family.count) if family.kind == "poisson" else Waits(a, family.count)
    b = fall + 2 - a
    return Multinomial([a, b], int(family.count)) if family.kind == "binomial" else Failures(a, b, family.count)


def categorical(model: Elaborated) -> Route | None:
    """If the labels of the one output share out the components of a Dirichlet vector."""
    if len(model.outputs) != 1 or not isinstance(law := model.outputs[0].law, Law):
        return None
    chances: dict[sp.Expr, sp.Expr] = {}
    for part in law.parts:
        if not isinstance(part, Atom) or part.value.free_symbols:
            return None
        chances[part.value] = chances.get(part.value, sp.S.Zero) + part.weight
    names = sorted(sp.Tuple(*chances.values()).free_symbols, key=str)
    entries = {id(entry): entry for entry in (entry_of(model, name) for name in names)}
    if len(entries) != 1 or (entry := entries.popitem()[1]).line.table != "prior":
        return None
    if not isinstance(entry.law, Dirichlet) or sp.Tuple(*entry.law.weights).free_symbols:
        return None
    own = {component(entry.symbol, (i,)): a for i, a in enumerate(entry.law.weights)}
    whole = sp.Add(*own)
    shares = [sp.Add.make_args(p + p.as_coeff_Add()[0] * (whole - 1)) for p in chances.values() if p != 0]
    if Counter(term for share in shares for term in share) != Counter(list(own)):
        return None
    return Multinomial([sp.Add(*(own[term] for term in share)) for share in shares])
