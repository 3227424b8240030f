"""The constant of F(m), where the singularity has a shape for which it is an explicit integral.

If Δ = u Π t_i^(a_i) and the prior is φ Π t_i^(k_i - 1) near the r planes t_i = 0 on which k_i/a_i = λ, then

    ∫dw exp(-mΔ) ≈ m^-λ (ln m)^(r - 1) Γ(λ)/((r - 1)! Π a_i) Σ_sides ∫ φ u^-λ,  over the other parameters.

If Δ in two variables has the degree D under x → sx, y → s^q y, and λ = (1 + q)/D is simple, then

    ∫dw exp(-mΔ) ≈ m^-λ φ(0) Γ(λ)/D Σ_± ∫ Δ(±1, y)^-λ dy.
"""

from collections.abc import Callable
from itertools import pairwise, product

import sympy as sp

from derive.algebra.calculus import integral, leading_term
from derive.algebra.domain import Domain, Point, Range
from derive.algebra.forms import logarithm, raised
from derive.asymptotics.singular.sizes import Sizes, Term
from derive.distance.outcomes import scenarios
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.model.laws import Continuous
from derive.model.scalars import Variable
from derive.results import Dimension
from numeric.inert import Integral

_MONOMIAL = (
    "The constant is the integral of the prior over the planes that set λ, against the rest of Δ to the power −λ"
)
_SCALING = "Δ is homogeneous under a scaling of the two variables, which leaves one integral for the constant"
_NO_FORMULA = Undecided("the constant has no formula")

Limit = Callable[[sp.Expr, sp.Expr], sp.Expr]
"""From f and p, the limit of f over the p-th power of the monomial of the planes."""


def leading_of(delta: sp.Expr) -> sp.Expr | None:
    """The potential itself, if no term of it is of a higher order than another."""
    return delta if _weights(delta) else None


def _weights(delta: sp.Expr) -> Point | None:
    """Positive weights under which the polynomial has the degree 1."""
    symbols = sorted(delta.free_symbols, key=str)
    if not symbols or len(symbols) > 6 or not delta.is_polynomial() or sp.count_ops(delta) > 60:
        return None
    monomials = sp.Matrix(sp.Poly(delta, *symbols).monoms())
    weights = monomials.pinv() * sp.ones(monomials.rows, 1)
    fits = monomials * weights == sp.ones(monomials.rows, 1) and all(w > 0 for w in weights)
    return dict(zip(symbols, weights, strict=True)) if fits else None


def constant_of(subject: Subject, terms: list[Term], result: Dimension) -> tuple[sp.Expr, str]:
    model, d = subject.scalars, result.d
    if not d or any(f.free_symbols - {w.symbol} for w in model.parameters for f in w.parts[0].formulas()):
        raise _NO_FORMULA
    if model.potential is None:
        mass = _near_planes(terms, model.parameters, lambda limit, domain: _quadratic(subject, limit, domain), d)[0]
        return -logarithm(mass, Domain()), _MONOMIAL
    mass, total, because = sp.S.One, sp.S.Zero, _MONOMIAL
    for block in _blocks(subject.delta.formula):
        own = tuple(w for w in model.parameters if block.has(w.symbol))
        try:
            share, order = _near_planes(Sizes(model.domain).of(block), own, lambda limit, _, f=block: limit(f, 1))  # type: ignore[misc]
        except Undecided:
            if result.loglog != 0:
                raise
            (share, order), because = _by_scaling(block, own), _SCALING
        mass, total = mass * share, total + order
    if total != d:
        raise _NO_FORMULA
    return -logarithm(mass, Domain()), because


def _blocks(delta: sp.Expr) -> list[sp.Expr]:
    """Terms in separate variables, if each is never negative."""
    blocks: list[sp.Expr] = []
    for term in sp.Add.make_args(delta):
        joined = [block for block in blocks if block.free_symbols & term.free_symbols]
        blocks = [block for block in blocks if block not in joined] + [sp.Add(term, *joined)]
    return blocks if all(block.free_symbols and block.is_nonnegative for block in blocks) else [delta]


def _part(w: Variable) -> Continuous:
    if len(w.parts) > 1 or not isinstance(w.parts[0], Continuous):
        raise _NO_FORMULA
    return w.parts[0]


def _planes(terms: list[Term]) -> dict[sp.Symbol, tuple[sp.Expr, sp.Expr]]:
    """For a sum that is within constant factors of one monomial: the place and the power of each plane."""
    monomials = []
    for term in terms:
        powers: dict[sp.Expr, sp.Expr] = {}
        for f, k in term:
            if sp.expand(f) == 0:
                break
            for factor, times in sp.factor_list(f)[1]:
                powers[factor] = powers.get(factor, 0) + k * times
        else:
            monomials.append(powers)
    least = next((a for a in monomials if all(b.get(f, 0) >= k for b in monomials for f, k in a.items())), None)
    if not least or any(len(f.free_symbols) != 1 or sp.degree(f) != 1 for f in least):
        raise _NO_FORMULA
    planes = {w: (-f.subs(w, 0) / f.diff(w), k) for f, k in least.items() for w in f.free_symbols}
    if len(planes) < len(least):
        raise _NO_FORMULA
    return planes


def _near_planes(
    terms: list[Term],
    parameters: tuple[Variable, ...],
    size: Callable[[Limit, Domain], sp.Expr],
    expected: sp.Expr | None = None,
) -> tuple[sp.Expr, sp.Expr]:
    """The coefficient of the integral, and λ."""
    planes, parts = _planes(terms), {w.symbol: _part(w) for w in parameters}
    steps = {w: sp.Dummy(positive=True) for w in planes}
    sides: dict[sp.Symbol, list[tuple[int, sp.Expr, sp.Expr]]] = {}
    for w, (place, power) in planes.items():
        if parts[w].low <= place <= parts[w].high:
            open_sides = [s for s, end in ((1, parts[w].high), (-1, parts[w].low)) if end != place]
            densities = (parts[w].weight.xreplace({w: place + s * steps[w]}) for s in open_sides)
            found = (leading_term(f, steps[w], Domain(), {}) for f in densities)
            sides[w] = [(s, c, (k + 1) / power) for s, (c, k) in zip(open_sides, found, strict=True)]
    d = min(ratio for each in sides.values() for _, _, ratio in each)
    deepest = {w: kept for w, each in sides.items() if (kept := [(s, c) for s, c, ratio in each if ratio == d])}
    others = {w: part for w, part in parts.items() if w not in deepest}
    domain, total = Domain(tuple(Range(w, part.low, part.high) for w, part in others.items())), sp.S.Zero
    if expected not in (None, d):
        raise _NO_FORMULA
    for choice in product(*deepest.values()):
        t = sp.Dummy(positive=True)
        moved = {w: planes[w][0] + s * t for w, (s, _) in zip(deepest, choice, strict=True)}

        def limit(f: sp.Expr, share: sp.Expr, moved: Point = moved, t: sp.Symbol = t) -> sp.Expr:
            rest = f.free_symbols - moved.keys() - others.keys()
            point = domain.samples(1)[0] | dict.fromkeys(rest, sp.Rational(3, 7))
            c, power = leading_term(f.xreplace(moved), t, domain, point)
            if power < (due := share * sum(planes[w][1] for w in moved)):
                raise _NO_FORMULA
            return c if power == due else sp.S.Zero

        if (unit := size(limit, domain)) == 0:
            raise _NO_FORMULA
        cuts = {w: [planes[w][0]] if w in planes else [] for w in others}
        total += sp.Mul(*(c for _, c in choice)) * _mean(sp.factor(unit), -d, others, cuts)
    return total * sp.gamma(d) / sp.factorial(len(deepest) - 1) / sp.Mul(*(planes[w][1] for w in deepest)), d


def _quadratic(subject: Subject, limit: Limit, domain: Domain) -> sp.Expr:
    """The limit of Δ over the monomial, from Δ ≈ ⟨∫ (P - P*)²/P*⟩/8 for each output."""
    truth, total = subject.point, sp.S.Zero
    assert truth is not None
    for scenario in scenarios(subject.scalars):
        for output, law in zip(scenario.outputs, scenario.outcomes(), strict=True):

            def square(f: sp.Expr, scale: sp.Expr) -> sp.Expr:
                change, true = f - f.xreplace(truth), scale.xreplace(truth)
                if true == 0:
                    raise _NO_FORMULA
                return sp.S.Zero if change == 0 else limit(change, sp.S.Half) ** 2 / (8 * true)

            if output.law.family == "Normal":
                mean, variance = output.law.arguments
                local = square(mean, variance) + square(variance, 2 * variance**2)
            elif law.lattice:
                raise _NO_FORMULA
            else:
                local = sp.Add(*(square(p, p) for _, p in law.labels))
                if part := law.density:
                    f = sp.powsimp(sp.expand(square(part.weight, part.weight)))
                    closed = integral(f, law.y, part.low, part.high, domain + scenario.domain)
                    local += Integral(f, (law.y, part.low, part.high)) if closed is None else closed
            mean_square = scenario.average(local, domain)
            total += scenario.average_by_quadrature(local, domain) if mean_square is None else mean_square
    return total


def _mean(
    f: sp.Expr, power: sp.Expr, parts: dict[sp.Symbol, Continuous], cuts: dict[sp.Symbol, list[sp.Expr]]
) -> sp.Expr:
    """Of |f|^power, where f is a product of functions of one parameter each, with zeros at the cuts alone."""
    total = sp.S.One
    for w, part in parts.items():
        f, own = f.as_independent(w, as_Add=False)
        if own.free_symbols - {w}:
            raise _NO_FORMULA
        if own != 1:
            ends = [part.low, *(c for c in cuts[w] if part.low < c < part.high), part.high]
            total *= sp.Add(*(_over(own, power, part.weight, w, low, high) for low, high in pairwise(ends)))
    return total * raised(f, power, Domain())


def _over(f: sp.Expr, power: sp.Expr, weight: sp.Expr, w: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    integrand = weight * raised(f, power, Domain((Range(w, low, high),)))
    closed = integral(integrand, w, low, high, Domain())
    return Integral(integrand, (w, low, high)) if closed is None else closed


def _by_scaling(delta: sp.Expr, parameters: tuple[Variable, ...]) -> tuple[sp.Expr, sp.Expr]:
    """The coefficient of the integral, and the λ of the origin. It is for the caller to know that this λ decides."""
    if len(parameters) != 2 or not (weights := _weights(delta)):
        raise _NO_FORMULA
    (x, first), (y, second) = ((w.symbol, _part(w)) for w in parameters)
    d, density = weights[x] + weights[y], sp.S.One
    for w, part in ((x, first), (y, second)):
        low, high = Domain((Range(w, part.low, part.high),)).enclosure(part.weight)
        density *= part.weight.xreplace({w: sp.S.Zero})
        if not (part.low <= 0 <= part.high and high < sp.oo and low >= 0 and density.is_positive):
            raise _NO_FORMULA
        if part.weight.has(sp.Piecewise):
            raise _NO_FORMULA
    line = Continuous(sp.S.One, *(end if end == 0 else sp.sign(end) * sp.oo for end in (second.low, second.high)))
    total = sp.S.Zero
    for side in (sp.sign(end) for end in (first.low, first.high) if end != 0):
        section = sp.factor(delta.xreplace({x: side}))
        roots = sp.real_roots(section, y)
        if not all(root.is_Rational for root in roots):
            raise _NO_FORMULA
        total += _mean(section, -d, {y: line}, {y: sorted({*roots, sp.S.Zero})})
    return density * sp.gamma(d) * weights[x] * total, d
