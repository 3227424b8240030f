"""The squared Hellinger distance Δ(w, w*) and the relative entropy D_Q(w*, w).

    Δ = ½ ⟨Σ_y (√P_w - √P_w*)²⟩_x = 1 - ⟨affinity⟩_x        D_Q = ⟨Σ_y P_w* ln(P_w*/Q_w)⟩_x

Each sum or integral is taken in closed form where the algebra finds one, from the inside out. What remains is left as
an integral whose integrand is never negative, so that it keeps its relative accuracy as w approaches w*.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp
from sympy.core.relational import Relational

from derive.algebra.branches import branch_switches, extremum
from derive.algebra.calculus import agrees, integral_of, summation
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact, logarithm, raised, with_fewest_branches
from derive.algebra.kernels import NoKernel, terms_of
from derive.distance.locations import with_named_locations, with_named_positives
from derive.distance.outcomes import Outcome, Scenario, scenarios, within
from derive.model.scalars import Scalars
from numeric.inert import Integral, Sum, nesting
from numeric.stable import cancelling, divergence, root_gap
from numeric.switches import irreducible

_MOST_SWITCHES_MERGED = 4
_MOST_TESTS = 4

Repair = Callable[[list[Outcome], list[Outcome]], tuple[list[Outcome], list[Outcome]]]
"""From the outputs' laws under w* and under w, the pairs (P*, Q) whose relative entropies add up to D_Q."""


@dataclass(frozen=True)
class Distance:
    """`formula` is the fastest form, and `definition` has every sum and integral still to be done.

    `terms` add up to the formula. Those with a scenario are still to be averaged over its inputs. `unaveraged`
    are the same with no average done.
    """

    formula: sp.Expr
    definition: sp.Expr
    terms: tuple[tuple[Scenario | None, sp.Expr], ...] = ()
    unaveraged: tuple[tuple[Scenario | None, sp.Expr], ...] = ()

    @classmethod
    def of(cls, closed: sp.Expr) -> "Distance":
        return cls(closed, closed, ((None, closed),))

    @property
    def closed(self) -> sp.Expr | None:
        return None if self.formula.has(sp.Integral, sp.Sum) else self.formula


@dataclass(frozen=True)
class _Local:
    """A distance at one x: in closed form if there is one, and as a sum of terms that are never negative."""

    closed: sp.Expr | None
    definition: sp.Expr

    @property
    def stable(self) -> sp.Expr:
        keep = self.closed is None or not self.definition.has(sp.Integral, sp.Sum)
        return self.definition if keep else cancelling(self.closed)

    def substituted(self, values: Point) -> "_Local":
        return _Local(None if self.closed is None else self.closed.xreplace(values), self.definition.xreplace(values))


def pair(model: Scalars, truth: Point | None) -> tuple[Point, Domain]:
    """What to put for w to get w*, and the domain of what is then free."""
    return (model.stars, model.pair_domain) if truth is None else (truth, model.domain)


def hellinger(model: Scalars, truth: Point | None) -> Distance:
    return _hellinger(model, tuple(truth.items()) if truth else None)


@lru_cache(maxsize=64)
def _hellinger(model: Scalars, truth: tuple[tuple[sp.Symbol, sp.Expr], ...] | None) -> Distance:
    star, domain = pair(model, dict(truth) if truth else None)
    if model.potential is not None:
        potential = model.potential.xreplace({model.stars[w]: value for w, value in star.items()})
        return Distance(potential, potential, ((None, potential),))
    locals_ = []
    for scenario in scenarios(model):
        here = domain + scenario.domain
        pairs = zip(scenario.outcomes(star), scenario.outcomes(), strict=True)
        each = [_closing(squared_hellinger, p, q, scenario.positives(star), here) for p, q in pairs]
        closed = None
        if all(local.closed is not None for local in each):
            closed = compact(1 - sp.Mul(*(1 - local.closed for local in each)), here)  # type: ignore[operator]
        locals_.append((scenario, closed, _either([e.stable for e in each]), _either([e.definition for e in each])))
    return _averaged(locals_, domain)


def _closing(
    local: Callable[[Outcome, Outcome, Domain], _Local],
    p: Outcome,
    q: Outcome,
    positives: list[sp.Expr],
    domain: Domain,
) -> _Local:
    """The distance, closed also where only the proof that an argument is positive was lacking."""
    found = local(p, q, domain)
    if found.closed is not None:
        return found
    (near, far), names, wider = with_named_positives((p, q), positives, domain)
    return replace(found, closed=local(near, far, wider).substituted(names).closed) if names else found


def _either(distances: list[sp.Expr]) -> sp.Expr:
    """1 - Π(1 - Δ_k), without the cancellation."""
    total = sp.S.Zero
    for distance in distances:
        total = distance + total * (1 - distance)
    return total


def _averaged(locals_: list[tuple[Scenario, sp.Expr | None, sp.Expr, sp.Expr]], domain: Domain) -> Distance:
    formula = definition = done = sp.S.Zero
    left = []
    for scenario, closed, stable, defined in locals_:
        mean = None if closed is None else scenario.average(closed, domain)
        formula += scenario.average_by_quadrature(stable, domain) if mean is None else mean
        definition += scenario.average_by_quadrature(defined, domain)
        done += 0 if mean is None else mean
        left += [(scenario, stable)] * (mean is None)
    if not formula.has(sp.Integral, sp.Sum) and len(irreducible(branch_switches(formula))) <= _MOST_SWITCHES_MERGED:
        neat = with_fewest_branches(compact(formula, domain), domain)
        formula = neat if neat == formula or agrees(neat, formula, domain) else formula
    terms = ((None, done), *left) if nesting(formula) else ((None, formula),)
    return Distance(formula, definition, terms, tuple((scenario, stable) for scenario, _, stable, _ in locals_))


def _label_pairs(p: Outcome, q: Outcome) -> list[tuple[sp.Expr, sp.Expr]]:
    return [(p.probability(label), q.probability(label)) for label in dict(p.labels) | dict(q.labels)]


def _hull(p: Outcome, q: Outcome, domain: Domain) -> tuple[sp.Expr, sp.Expr, sp.Expr, sp.Expr]:
    """Both densities, on the smallest range that holds them."""
    parts = [part for part in (p.density, q.density) if part]
    low = extremum(sp.Min, [part.low for part in parts], domain.sign)
    high = extremum(sp.Max, [part.high for part in parts], domain.sign)

    def extended(outcome: Outcome) -> sp.Expr:
        if (part := outcome.density) is None:
            return sp.S.Zero
        own = within(p.y, part.low if part.low != low else -sp.oo, part.high if part.high != high else sp.oo)
        return sp.Piecewise((part.weight, own), (0, True))

    return extended(p), extended(q), low, high


def _lattice_hull(p: Outcome, q: Outcome) -> tuple[sp.Expr, sp.Expr, sp.Expr, sp.Expr]:
    parts = [part for part in (p.lattice, q.lattice) if part]
    low, high = sp.Min(*(part.low for part in parts)), sp.Max(*(part.high for part in parts))

    def extended(outcome: Outcome) -> sp.Expr:
        if (part := outcome.lattice) is None:
            # With a weight of 0 at w*, the lattice is gone and only its atoms are left.
            return sp.Add(*(sp.Piecewise((mass, sp.Eq(p.y, label)), (0, True)) for label, mass in outcome.labels))
        ends = (
            part.low - sp.S.Half if part.low != low else -sp.oo,
            part.high + sp.S.Half if part.high != high else sp.oo,
        )
        return sp.Piecewise((part.weight, within(p.y, *ends)), (0, True))

    return extended(p), extended(q), low, high


def _shared_labels(p: Outcome, q: Outcome) -> list[tuple[sp.Expr, sp.Expr]]:
    return [] if bool(p.lattice) != bool(q.lattice) else _label_pairs(p, q)


def _fixed_range(p: Outcome, q: Outcome) -> tuple[sp.Expr, sp.Expr]:
    assert p.density or q.density
    parts = [part for part in (p.density, q.density) if part]
    same_low, same_high = len({part.low for part in parts}) == 1, len({part.high for part in parts}) == 1
    return parts[0].low if same_low else -sp.oo, parts[0].high if same_high else sp.oo


def _geometric_mean(domain: Domain, p: sp.Expr, q: sp.Expr) -> sp.Expr:
    return sp.S.Zero if 0 in (p, q) else raised(p, sp.S.Half, domain) * raised(q, sp.S.Half, domain)


@lru_cache(maxsize=1024)
def squared_hellinger(p: Outcome, q: Outcome, domain: Domain) -> _Local:
    """Between two laws of one output."""
    if p == q:
        return _Local(sp.S.Zero, sp.S.Zero)
    (near, far), names, wider = with_named_locations((p, q), domain)
    if names:
        return squared_hellinger(near, far, wider).substituted(names)
    y, pairs = p.y, _shared_labels(p, q)
    definition = sp.Add(*(root_gap(a, b) for a, b in pairs))
    affinities: list[sp.Expr | None] = [sp.sqrt(a * b) for a, b in pairs]
    if p.lattice or q.lattice:
        a, b, low, high = _lattice_hull(p, q)
        definition += Sum(root_gap(a, b), (y, low, high))
        plain = not list(branch_switches(a + b))
        mean = _geometric_mean(domain.extended(y, low, high), a, b) if plain else sp.sqrt(a * b)
        affinities.append(summation(_whole_weights(mean), y, low, high, domain))
    if p.density or q.density:
        a, b, low, high = _hull(p, q, domain)
        definition += Integral(root_gap(a, b), (y, low, high))
        parts = (p.whole_density(), q.whole_density())
        affinities.append(
            integral_of(_geometric_mean, parts, sp.sqrt(parts[0] * parts[1]), y, *_fixed_range(p, q), domain)
        )
    return _Local(
        _by_cases(squared_hellinger, p, q, domain) if None in affinities else 1 - sp.Add(*affinities), definition
    )


def _by_cases(
    local: Callable[[Outcome, Outcome, Domain], _Local], p: Outcome, q: Outcome, domain: Domain
) -> sp.Expr | None:
    """For counts whose law switches, as at a change point, the closed distance on each branch."""
    if not (p.lattice and q.lattice) or p.density or q.density:
        return None
    tests = [test for test in sp.Tuple(p.lattice.weight, q.lattice.weight).atoms(Relational) if not test.has(p.y)]
    if not 0 < len(tests) <= _MOST_TESTS:
        return None
    test, cases = min(tests, key=sp.default_sort_key), []
    for holds in (sp.true, sp.false):
        near, far = (replace(a, weight=a.weight.xreplace({test: holds})) for a in (p.lattice, q.lattice))
        closed = local(replace(p, lattice=near), replace(q, lattice=far), domain).closed
        if closed is None or closed.has(sp.nan, sp.zoo):
            return None
        cases.append(closed)
    return sp.Piecewise((cases[0], test), (cases[1], True))


def _whole_weights(mean: sp.Expr) -> sp.Expr:
    """Counting weights are positive on their lattice, whatever their sign between its points."""
    return mean.replace(sp.Abs, lambda size: size if size.has(sp.binomial, sp.factorial, sp.gamma) else sp.Abs(size))


def _weighted_log_ratio(y: sp.Symbol) -> Callable[[Domain, sp.Expr, sp.Expr], sp.Expr]:
    def build(domain: Domain, p: sp.Expr, q: sp.Expr) -> sp.Expr:
        if p == 0 or q == 0:
            return sp.S.Zero if p == 0 else sp.oo
        ratio = _whole_weights(logarithm(p, domain) - logarithm(q, domain))
        return p * sp.Add(*(shape * compact(c, domain) for shape, c in terms_of(ratio, y).items()))

    return build


def _entropy_term(p: sp.Expr, q: sp.Expr) -> sp.Expr:
    """p ln(p/q)."""
    return divergence(p, q) + p - q


@lru_cache(maxsize=1024)
def _relative_entropy(p: Outcome, q: Outcome, domain: Domain) -> _Local:
    if p == q:
        return _Local(sp.S.Zero, sp.S.Zero)
    (near, far), names, wider = with_named_locations((p, q), domain)
    if names:
        return _relative_entropy(near, far, wider).substituted(names)
    y, pairs = p.y, _shared_labels(p, q)
    definition = sp.Add(*(divergence(a, b) for a, b in pairs))
    if p.is_finite and q.is_finite:
        return _Local(definition, definition)
    terms: list[sp.Expr | None] = [_entropy_term(a, b) for a, b in pairs]
    build = _weighted_log_ratio(y)
    if p.lattice or q.lattice:
        a, b, low, high = _lattice_hull(p, q)
        definition += Sum(divergence(a, b), (y, low, high))
        try:
            plain = not list(branch_switches(a + b)) and not any(power.base == 0 for power in a.atoms(sp.Pow))
            terms.append(
                summation(
                    build(domain.extended(y, low, high), a, b) if plain else _entropy_term(a, b), y, low, high, domain
                )
            )
        except NoKernel:
            terms.append(None)
    if p.density or q.density:
        a, b, low, high = _hull(p, q, domain)
        definition += Integral(divergence(a, b), (y, low, high))
        parts = (p.whole_density(), q.whole_density())
        terms.append(integral_of(build, parts, _entropy_term(*parts), y, *_fixed_range(p, q), domain))
    return _Local(_by_cases(_relative_entropy, p, q, domain) if None in terms else sp.Add(*terms), definition)


def relative_entropy(
    model: Scalars, truth: Point | None, repair: Repair | None = None, more: Domain | None = None
) -> Distance:
    """D_Q, with Q = P unless there is a `repair`, whose own variables range over `more`."""
    star, domain = pair(model, truth)
    domain += more or Domain()
    locals_ = []
    for scenario in scenarios(model):
        laws = scenario.outcomes(star), scenario.outcomes()
        each = [
            _closing(_relative_entropy, p, q, scenario.positives(star), domain + scenario.domain)
            for p, q in zip(*(repair(*laws) if repair else laws), strict=True)
        ]
        closed = None if any(e.closed is None for e in each) else sp.Add(*(e.closed for e in each))
        locals_.append((scenario, closed, sp.Add(*(e.stable for e in each)), sp.Add(*(e.definition for e in each))))
    return _averaged(locals_, domain)
