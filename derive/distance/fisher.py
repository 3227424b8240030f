"""The Fisher information J = ⟨Σ_y ∂P ∂P / P⟩_x, between break points. Where P is smooth in w, Δ ≈ hᵀJh/8."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

import sympy as sp

from derive.algebra.calculus import integral_of, summation
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact, shortest
from derive.distance.locations import with_named_locations
from derive.distance.outcomes import Outcome, Scenario
from numeric.inert import Integral, Sum
from numeric.switches import derivative, factored

Direction = Mapping[sp.Symbol, sp.Expr]
_Items = tuple[tuple[sp.Symbol, sp.Expr], ...]


def along(f: sp.Expr, direction: Direction) -> sp.Expr:
    return sp.Add(*(weight * derivative(f, w) for w, weight in direction.items()))


def score(p: sp.Expr, direction: Direction) -> sp.Expr:
    """∂ ln p, factor by factor, which keeps it short."""
    terms = []
    for factor in sp.Mul.make_args(p):
        base, exponent = factor.as_base_exp()
        terms.append(along(exponent, direction) * sp.log(base) + exponent * along(base, direction) / base)
    return sp.Add(*terms)


def _integrand(u: Direction, v: Direction) -> Callable[[sp.Expr], sp.Expr]:
    def of(p: sp.Expr) -> sp.Expr:
        if p == 0 or along(p, u) == 0 or along(p, v) == 0:
            return sp.S.Zero
        if p.has(sp.Piecewise):
            return sp.Piecewise((along(p, u) * along(p, v) / p, sp.Gt(p, 0, evaluate=False)), (0, True))
        return p * score(p, u) * score(p, v)

    return of


def local_fisher(law: Outcome, u: Direction, v: Direction, domain: Domain) -> sp.Expr:
    """At one x. By the chain rule through a long location, whose own information is then found only once."""
    (short,), names, wider = with_named_locations((law,), domain)
    if not names:
        return _local(law, tuple(u.items()), tuple(v.items()), domain)
    direct = set[sp.Symbol]().union(*(f.free_symbols for f in short.formulas()))
    rates = [
        {w: rate for w, rate in e.items() if w in direct} | {name: along(mu, e) for name, mu in names.items()}
        for e in (u, v)
    ]
    pairs = ((sorted((a, b), key=str), s * t) for a, s in rates[0].items() for b, t in rates[1].items() if s * t != 0)
    terms = (rate * _local(short, ((a, sp.S.One),), ((b, sp.S.One),), wider) for (a, b), rate in pairs)
    return sp.Add(*terms).xreplace(names)


@lru_cache(maxsize=1024)
def _local(law: Outcome, first: _Items, second: _Items, domain: Domain) -> sp.Expr:
    u, v = dict(first), dict(second)
    of, y = _integrand(u, v), law.y
    total = sp.Add(*(of(p) for _, p in law.labels))
    if law.lattice and (term := of(law.lattice.weight)) != 0:
        limits = (y, law.lattice.low, law.lattice.high)
        closed = summation(term, *limits, domain)
        total += Sum(term, limits) if closed is None else closed
    if law.density and (term := of(law.density.weight)) != 0:
        limits = (y, law.density.low, law.density.high)
        closed = integral_of(lambda _, p: of(p), (law.density.weight,), term, *limits, domain)
        total += Integral(term, limits) if closed is None else closed
    return compact(total, domain)


def fisher(
    model: Iterable[tuple[Scenario, Iterable[Outcome]]],
    u: Direction,
    v: Direction,
    domain: Domain,
    at: Point | None = None,
) -> sp.Expr:
    """J(u, v) on the domain of w, in closed form as far as that is possible, and defined `at` a point on its edge."""
    total = sp.S.Zero
    for scenario, laws in model:
        local = sp.Add(*(local_fisher(law, u, v, domain + scenario.domain) for law in laws))
        mean = scenario.average(local, domain)
        undefined = mean is None or (at and mean.xreplace(at).has(sp.nan, sp.zoo))
        total += scenario.average_by_quadrature(local, domain) if undefined else mean
    return shortest(compact(factored(total), domain), compact(total, domain))
