"""Means, supports and densities of the laws of single components, and of whole rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

import mpmath
import sympy as sp

from derive.algebra.branches import branch_switches
from derive.algebra.calculus import integral, summation
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact, distributed, logarithm
from derive.distance.outcomes import within
from derive.errors import Undecided
from derive.language.printing import display
from derive.language.vectors import symbol
from derive.model.laws import VALUE, Atom, Continuous, Lattice, Law
from derive.model.rows import Row, names_in
from derive.model.scalars import Variable, domain_of
from derive.model.truth import Truth
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at
from numeric.inert import Integral, Sum

COMPONENT = symbol("t_")
"""Stands for one component."""


def mean(f: sp.Expr, variables: Iterable[Variable], outer: Domain | None = None) -> sp.Expr:
    """Over these variables, in closed form as far as possible. `outer` is the domain of any others."""
    variables = list(variables)
    while variables:
        variable = variables.pop()
        domain, total, stubborn = (outer or Domain()) + domain_of(variables), sp.S.Zero, sp.S.Zero
        for term in sp.Add.make_args(distributed(f)):
            scale, shape = term.as_independent(variable.symbol, as_Add=False)
            closed = _mean(shape, variable, domain, closed=True) if term.has(variable.symbol) else shape
            total, stubborn = (total, stubborn + term) if closed is None else (total + scale * closed, stubborn)
        f = total + (_mean(stubborn, variable, domain, closed=False) if stubborn != 0 else 0)
    return f


@lru_cache(maxsize=1024)
def _mean(f: sp.Expr, variable: Variable, domain: Domain, closed: bool) -> sp.Expr | None:
    t, terms = variable.symbol, []
    for part in variable.parts:
        if isinstance(part, Atom):
            terms.append(part.weight * f.xreplace({t: part.value}))
            continue
        discrete = isinstance(part, Lattice)
        g = part.weight * (f.xreplace({t: part.shift + part.scale * t}) if isinstance(part, Lattice) else f)
        if closed:
            terms.append((summation if discrete else integral)(g, t, part.low, part.high, domain))
        else:
            terms.append((Sum if discrete else Integral)(g, (t, part.low, part.high)))
    return None if None in terms else sp.Add(*terms)


def is_continuous(law: Law) -> bool:
    return all(isinstance(part, Continuous) for part in law.parts)


def is_gaussian(law: Law) -> bool:
    part = law.parts[0]
    if len(law.parts) > 1 or not isinstance(part, Continuous) or (part.low, part.high) != (-sp.oo, sp.oo):
        return False
    return bool(sp.cancel(part.weight.diff(VALUE) / part.weight).diff(VALUE).is_number)


def density(law: Law, t: sp.Symbol = COMPONENT) -> sp.Expr:
    """Of the continuous parts together."""
    parts = [part for part in Variable(t, law).parts if isinstance(part, Continuous)]
    if len({(part.low, part.high) for part in parts}) == 1:
        return sp.Add(*(part.weight for part in parts))
    return sp.Add(*(sp.Piecewise((part.weight, within(t, part.low, part.high)), (0, True)) for part in parts))


def support(law: Law) -> tuple[sp.Expr, sp.Expr]:
    """The least interval that holds it, or the whole line if that depends on other variables."""
    r = Variable(COMPONENT, law).range(Domain())
    lows, highs, _ = zip(*(r.parts or [(r.low, r.high, 0)]), strict=True)
    return (-sp.oo, sp.oo) if any(end.free_symbols for end in lows + highs) else (sp.Min(*lows), sp.Max(*highs))


def is_positive_between(law: Law, low: sp.Expr, high: sp.Expr) -> bool:
    """Whether it has a positive, bounded density throughout this interval."""
    ends, domain = support(law), Domain().extended(COMPONENT, low, high)
    if not is_continuous(law) or names_in(law) or ends[0] > low or ends[1] < high or domain.sign(density(law)) != 1:
        return False
    poles = (p.base for p in density(law).atoms(sp.Pow) if p.exp.is_negative and p.base.has(COMPONENT))
    return all(domain.sign(base) for base in poles)


@lru_cache(maxsize=256)
def has_finite_mean(f: sp.Expr, variables: tuple[Variable, ...]) -> bool:
    try:
        return bool(mpmath.isfinite(values_at(mean(f, variables), [{}], 5, Budget(2e6))[0]))
    except OutOfReach:
        return False


@lru_cache(maxsize=1024)
def moments(law: Law) -> tuple[sp.Expr, sp.Expr]:
    """The mean and the variance of an input."""
    if names_in(law):
        raise Undecided("the inputs of a long inner product must be independent")
    if not has_finite_mean(COMPONENT**2, (Variable(COMPONENT, law),)):
        raise Undecided("the inputs were not shown to have a finite variance, and without one Δ grows in another way")
    first, second = (mean(COMPONENT**k, [Variable(COMPONENT, law)]) for k in (1, 2))
    variance = compact(sp.expand(second - first**2), Domain())
    if Domain().sign(variance) != 1:
        raise Undecided("a component of the inputs is constant. Write it as a bias instead")
    return first, variance


def row_moments(x: Row) -> list[tuple[sp.Expr, sp.Expr]]:
    """Those of each component. The components are uncorrelated."""
    if x.radius is not None:
        return [(sp.S.Zero, x.radius**2 / x.n)] * x.n
    if x.laws is None:
        raise Undecided(f"the inputs {x.entry.line.name} must have independent components, or lie on a whole sphere")
    known = {law: moments(law) for law in x.kinds}
    return list(known.values()) * x.n if len(known) == 1 else [known[law] for law in x.laws]


def log_area(n: int, radius: sp.Expr) -> sp.Expr:
    """Of the sphere in n dimensions."""
    half = sp.Rational(n, 2)
    return sp.log(2) + half * sp.log(sp.pi) - sp.loggamma(half, evaluate=False) + (n - 1) * sp.log(radius)


def entropy(law: Law, outer: Domain) -> sp.Expr:
    """⟨−ln(mass of an atom, or else density)⟩, as a function of the variables in `outer` that the law depends on."""
    masses = _masses(law).values()
    total, rest = -sp.Add(*(mass * logarithm(mass, outer) for mass in masses)), 1 - sp.Add(*masses)
    parts = tuple(replace(part, weight=part.weight / rest) for part in law.parts if isinstance(part, Continuous))
    if not parts:
        return total
    spread = Variable(COMPONENT, Law(parts))
    return total + rest * mean(-logarithm(density(law), outer + Domain((spread.range(outer),))), [spread], outer)


def _masses(law: Law) -> Point:
    masses: Point = {}
    for part in Variable(COMPONENT, law).parts:
        if isinstance(part, Lattice):
            raise Undecided("the prior has too many atoms to list")
        if isinstance(part, Atom):
            masses[part.value] = masses.get(part.value, 0) + part.weight
    return masses


def row_entropy(w: Row, outer: Domain) -> sp.Expr:
    if w.radius is not None:
        return log_area(w.n, w.radius)
    return sp.Add(*(count * entropy(law, outer) for law, count in w.kinds.items()))


def length_law(w: Row) -> Law | None:
    """That of |w|, for a Sphere or a centred Gaussian."""
    if w.radius is not None:
        return Law.rule(w.radius)
    if w.variance is None:
        return None
    half = sp.Rational(w.n, 2)
    scale = 2 / (sp.gamma(half, evaluate=w.n < 40) * (2 * w.variance) ** half)
    return Law((Continuous(scale * VALUE ** (w.n - 1) * sp.exp(-(VALUE**2) / (2 * w.variance)), sp.S.Zero, sp.oo),))


def spread_mass(law: Law) -> sp.Expr:
    """The mass of the continuous parts."""
    others = [part for part in Variable(COMPONENT, law).parts if not isinstance(part, Continuous)]
    if not any(isinstance(part, Continuous) for part in law.parts):
        return sp.S.Zero
    if any(isinstance(part, Lattice) for part in others):
        raise Undecided("the prior of the weights mixes a density with infinitely many atoms")
    return 1 - sp.Add(*(part.weight for part in others))


def on_atom(law: Law, value: sp.Expr) -> bool:
    def holds(part: Lattice) -> bool:
        k = (value - part.shift) / part.scale
        return bool(k.is_integer and not (k - part.low).is_negative and not (part.high - k).is_negative)

    parts = (part for part in law.parts if not isinstance(part, Continuous))
    return any(part.value == value if isinstance(part, Atom) else holds(part) for part in parts)


def log_density_at(law: Law, value: sp.Expr, known: Point) -> sp.Expr | None:
    """None on an edge or a jump of the prior. It must be positive and finite there."""
    if not names_in(law) <= set(known):
        raise Undecided("the prior of the weights has parameters of its own, which would have to be integrated out")
    law, sign = law.rewritten(lambda f: f.xreplace(known)), Domain().sign
    p, scale = density(law), abs(value) if value != 0 else sp.S.One
    ends = [end for part in law.parts if isinstance(part, Continuous) for end in (part.low, part.high)]
    sides = [side for side, end in zip((-1, 1), support(law), strict=True) if end != value]
    near = [[{COMPONENT: value + side * scale / 10**k} for k in (20, 40)] for side in sides]
    sizes = [values_at(p, points, 15) for points in near]
    if not any(a > 0 for a, _ in sizes) or any(a != b and not abs(a - b) < a / 1e6 for a, b in sizes):
        raise Undecided(f"the prior's density vanishes or diverges at the value {display(value)} of a component")
    kinked = any(not sign(s.xreplace({COMPONENT: value})) for s in branch_switches(p))
    if value in ends or (kinked and not abs(sizes[0][0] - sizes[1][0]) < sizes[0][0] / 1e6):
        return None
    return logarithm(p.xreplace({COMPONENT: value}), Domain())


def log_mass_of_atoms(w: Row, truth: Truth, known: Point) -> sp.Expr:
    """Of the components that are on atoms."""
    counts = Counter(zip(w.laws, w.values(truth), strict=True) if w.laws else ())
    masses = [(_masses(law)[x].xreplace(known), n) for (law, x), n in counts.items() if on_atom(law, x)]
    if any(mass.free_symbols for mass, _ in masses):
        raise Undecided("the prior of the weights has parameters of its own, which would have to be integrated out")
    return sp.Add(*(n * logarithm(mass, Domain()) for mass, n in masses))


def row_log_density(w: Row, truth: Truth, known: Point) -> sp.Expr | None:
    """Of the components that are not on atoms."""
    if w.radius is not None:
        return -log_area(w.n, w.radius)
    assert w.laws is not None
    counts = Counter(zip(w.laws, w.values(truth), strict=True))
    logs = [(log_density_at(law, x, known), n) for (law, x), n in counts.items() if not on_atom(law, x)]
    return None if any(log is None for log, _ in logs) else sp.Add(*(sp.Mul(n, log) for log, n in logs))


def is_finite_prior(laws: Iterable[Law]) -> bool:
    parts = (part for law in laws for part in law.parts)
    return all(isinstance(p, Atom) or (isinstance(p, Lattice) and (p.high - p.low).is_Integer) for p in parts)
