"""Outputs that have a sufficient statistic whose law is known at every m, however they are spelled.

An exponential family is told by its variance as a function of its mean. Where that is a quadratic, the statistic is
normal, Poisson, gamma, binomial or negative binomial (Morris). Nested supports make it the maximum of uniforms.
"""

from dataclasses import dataclass, replace
from typing import Literal

import sympy as sp

from derive.algebra.branches import on
from derive.algebra.domain import Domain
from derive.distance.features import separated
from derive.distance.outcomes import Outcome, scenarios
from derive.integrals.information.identities import constant, has_branches, score
from derive.model.laws import Continuous, Lattice
from derive.model.scalars import Scalars
from numeric.switches import derivative, factored

Kind = Literal["normal", "poisson", "gamma", "binomial", "negative binomial", "endpoint"]


@dataclass(frozen=True)
class Family:
    """One example is worth `count` draws of Normal(θ, 1), Poisson(θ), Exponential(θ), Bernoulli(θ), Geometric(θ) or
    Uniform(0, θ), where θ is a function of the model's one parameter."""

    kind: Kind
    count: sp.Expr
    theta: sp.Expr


def family_of(model: Scalars) -> Family | None:
    if len(model.parameters) != 1 or len(found := scenarios(model)) != 1:
        return None
    (w,), total = model.symbols, None
    for law in found[0].outcomes():
        if not sp.Tuple(*law.formulas()).free_symbols <= {w, law.y}:
            return None
        if (own := _of_output(law, w, model.domain)) is None:
            return None
        if (total := own if total is None else _joined(total, own, model.domain)) is None:
            return None
    return total


def _joined(first: Family, second: Family, domain: Domain) -> Family | None:
    """Two outputs whose statistics add."""
    if first.kind != second.kind:
        return None
    (w,), weight = domain.variables, sp.S.One
    # A second coin may count the tails.
    tails = first.kind == "binomial" and factored(first.theta + second.theta) == 1
    if first.theta != second.theta and not tails:
        if first.kind == "normal" and not has_branches(first.theta * second.theta, w):
            ratio = constant(derivative(second.theta, w) / derivative(first.theta, w), domain)
        else:
            ratio = constant(second.theta / first.theta, domain)
        if ratio is None or ("binomial" in first.kind and ratio != 1):
            return None
        weight = {"normal": ratio**2, "poisson": ratio}.get(first.kind, weight)
    return replace(first, count=first.count + weight * second.count)


def _of_output(law: Outcome, w: sp.Symbol, domain: Domain) -> Family | None:
    if law.is_finite:
        return Family("binomial", sp.S.One, law.labels[1][1]) if len(law.labels) == 2 else _of_labels(law, w, domain)
    part = law.lattice or law.density
    if part is None or law.labels or (law.lattice and law.density):
        return None
    if sp.Tuple(part.low, part.high).has(w):
        return _endpoint(part, law.y, w, domain)
    # Branches in w alone, as in max(w, 0), are hidden in a new parameter.
    for inner in (w, *(node for node in sp.preorder_traversal(part.weight) if node.free_symbols == {w})):
        if not isinstance(inner, sp.Expr):
            continue
        t = sp.Dummy(real=True)
        weight = part.weight.xreplace(_hiding(part.weight, inner, t))
        # As in Beta(w, 1), where Γ(w + 1)/Γ(w) is w.
        weight = weight.xreplace({f: sp.expand_func(f) for f in weight.atoms(sp.gamma) if _is_step_from(f, t)})
        if not weight.has(w) and not has_branches(weight, t):
            span = (domain.ranges[0].low, domain.ranges[0].high) if inner == w else _span(inner, domain)
            found = _exponential(weight, t, Domain().extended(t, *span))
            return found and replace(found, theta=found.theta.xreplace({t: inner}))
    return None


def _is_step_from(f: sp.gamma, t: sp.Symbol) -> bool:
    return bool(f.free_symbols == {t} and f.args[0].as_coeff_Add()[0] == 1)


def _of_labels(law: Outcome, w: sp.Symbol, domain: Domain) -> Family | None:
    """Chances such as p², 2p(1 − p) and (1 − p)², which are a binomial law's."""
    chances = [factored(p) for _, p in law.labels if p != 0]
    if len(chances) < 2 or has_branches(sp.Tuple(*chances), w):
        return None
    offset, *others = (score(p, w) for p in chances)
    slopes = [slope for other in others if (slope := factored(other - offset)) != 0]
    return _of_scores(offset, slopes, w, domain)


def _hiding(weight: sp.Expr, inner: sp.Expr, t: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """SymPy writes (f²)^y with |f|, and leaves f² as it is."""
    bases = (inner.args[0], -inner.args[0]) if isinstance(inner, sp.Abs) else ()
    return {inner: t} | {f: t**f.exp for f in weight.atoms(sp.Pow) if f.base in bases and f.exp.is_even}


def _span(f: sp.Expr, domain: Domain) -> list[sp.Expr]:
    return [sp.Rational(end) if abs(end) < 1e300 else sp.S(end) for end in domain.enclosure(f)]


def _exponential(weight: sp.Expr, t: sp.Symbol, domain: Domain) -> Family | None:
    # The score is η'(t) (T(y) − mean(t)).
    terms = separated(score(weight, t), frozenset([t]))
    offset = terms.pop(sp.S.One, sp.S.Zero)
    terms = {shape: c for shape, c in terms.items() if factored(c) != 0}
    return None if any(shape.has(t) for shape in terms) else _of_scores(offset, list(terms.values()), t, domain)


def _of_scores(offset: sp.Expr, slopes: list[sp.Expr], t: sp.Symbol, domain: Domain) -> Family | None:
    if not slopes:
        return None
    slope, *others = slopes
    if any(constant(other / slope, domain) is None for other in others):
        return None
    mean = factored(-offset / slope)
    variance = factored(mean.diff(t) / slope)
    rise = factored(variance.diff(t) / mean.diff(t))
    if (bend := constant(rise.diff(t) / mean.diff(t) / 2, domain)) is None:
        return None
    if (discriminant := constant(rise**2 - 4 * bend * variance, domain)) is None:
        return None
    signs, root = (Domain().sign(bend), Domain().sign(discriminant)), sp.sqrt(discriminant)
    if signs == (0, 0):
        spread = constant(variance, domain)
        return None if spread is None else Family("normal", 1 / spread, mean)
    if signs == (0, 1):
        return Family("poisson", sp.S.One, factored(variance / discriminant))
    if signs == (-1, 1):
        return Family("binomial", -1 / bend, factored((1 - rise / root) / 2))
    size = on(domain, sp.Abs(rise, evaluate=False))
    if signs == (1, 0):
        return Family("gamma", 1 / bend, 1 / size)
    return Family("negative binomial", 1 / bend, factored(2 / (1 + size / root))) if signs == (1, 1) else None


def _endpoint(part: Continuous | Lattice, y: sp.Symbol, w: sp.Symbol, domain: Domain) -> Family | None:
    """One fixed shape, cut off at ends that move apart and divided by its mass θ."""
    weight, low, high = part.formulas()[:3]
    inside = domain.extended(y, low, high)
    if has_branches(weight, w) or constant(score(weight, w).diff(y), inside) != 0:
        return None
    ends = sp.Tuple(low, high)
    if all(end.has(w) for end in ends) and (
        has_branches(ends, w) or {domain.sign(end.diff(w)) for end in ends} != {1, -1}
    ):
        return None
    (point,) = inside.samples(1)
    theta = (1 / weight).xreplace({y: point[y]}).as_independent(w, as_Add=False)[1]
    sign = domain.sign(theta)
    return Family("endpoint", sp.S.One, sign * theta) if sign else None
