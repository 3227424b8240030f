"""Both sides of (4), for the energy βE = -ln P(y^m|w, x^m).

annealed          -ln ∫dw ⟨exp(-βE)⟩ = -ln ∫dw ⟨Σ_y P_w* P_w⟩^m
high temperature  -ln ∫dw exp(-β⟨E⟩) = -ln ∫dw exp(-m D_P) + m × (the entropy of P_w*)
"""

from collections.abc import Callable

import sympy as sp

from derive.algebra.calculus import integral, integral_of, summation
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact, logarithm
from derive.distance.divergences import Distance, pair, relative_entropy
from derive.distance.outcomes import Outcome, scenarios
from derive.distance.subject import Subject
from derive.integrals.variants.energies import Energy
from derive.integrals.variants.potentials import Potential
from derive.model.scalars import Scalars
from numeric.inert import Integral, Sum
from numeric.stable import divergence


def annealed(subject: Subject) -> Potential:
    def written(subject: Subject) -> Energy:
        laws = (law for scenario in scenarios(subject.scalars) for law in scenario.outcomes())
        potential = -_log(_mean_overlap(subject.scalars, subject.point).formula)
        return Energy(subject, potential, nonnegative=all(law.density is None for law in laws))

    return Potential(subject, written, _mean_overlap, overlap=True)


def high_temperature(subject: Subject) -> Potential:
    def written(subject: Subject) -> Energy:
        distance = relative_entropy(subject.scalars, subject.point).formula
        entropy = sp.S.Zero if distance == sp.oo else _mean_entropy(subject.scalars, subject.point).formula
        return Energy(subject, distance, entropy, nonnegative=True, vanishes=True)

    return Potential(subject, written, relative_entropy, _mean_entropy)


def _mean_overlap(model: Scalars, point: Point | None) -> Distance:
    return _over_inputs(model, point, _overlap, sp.Mul)


def _mean_entropy(model: Scalars, point: Point | None) -> Distance:
    return _over_inputs(model, point, lambda p, _, domain: _entropy(p, domain), sp.Add)


def _log(f: sp.Expr) -> sp.Expr:
    """Branch by branch, so that ln 0 is -∞ and a Gaussian's logarithm is a parabola."""
    if isinstance(f, sp.Piecewise):
        return sp.Piecewise(*((_log(value), test) for value, test in f.args))
    bells, rest = sp.sift(sp.Mul.make_args(f), lambda factor: isinstance(factor, sp.exp), binary=True)
    return -sp.oo if f == 0 else sp.Add(*(bell.exp for bell in bells)) + sp.log(sp.Mul(*rest))


def _over_inputs(
    model: Scalars, point: Point | None, local: Callable[[Outcome, Outcome, Domain], sp.Expr], combine: type[sp.Expr]
) -> Distance:
    """The mean over x of a function of each output's laws under w* and w, combined over the outputs."""
    star, domain = pair(model, point)
    done, left = sp.S.Zero, []
    for scenario in scenarios(model):
        laws = zip(scenario.outcomes(star), scenario.outcomes(), strict=True)
        f = combine(*(local(p, q, domain + scenario.domain) for p, q in laws))
        mean = None if f.has(sp.Integral, sp.Sum) else scenario.average(f, domain)
        done += 0 if mean is None else mean
        left += [(scenario, f)] * (mean is None)
    done = done if left or done.has(sp.Integral, sp.Sum, divergence) else compact(done, domain)
    total = done + sp.Add(*(scenario.average_by_quadrature(f, domain) for scenario, f in left))
    return Distance(total, total, ((None, done), *left))


def _overlap(p: Outcome, q: Outcome, domain: Domain) -> sp.Expr:
    """Σ_y P Q."""
    y, total = p.y, sp.Add(*(mass * q.probability(label) for label, mass in p.labels))
    if p.lattice and q.lattice:
        low, high = sp.Max(p.lattice.low, q.lattice.low), sp.Min(p.lattice.high, q.lattice.high)
        total += _summed(p.lattice.weight * q.lattice.weight, y, low, high, domain)
    elif q.lattice:
        total += sp.Add(*(mass * lattice_mass(q, label) for label, mass in p.labels))
    if p.density and q.density:
        f, ends = p.density.weight * q.whole_density(), (p.density.low, p.density.high)
        if ends == (q.density.low, q.density.high):
            f = p.density.weight * q.density.weight
            closed = integral(f, y, *ends, domain)
        else:
            closed = integral(p.whole_density() * q.whole_density(), y, -sp.oo, sp.oo, domain)
        total += Integral(f, (y, *ends)) if closed is None else closed
    return total


def lattice_mass(law: Outcome, label: sp.Expr) -> sp.Expr:
    if not (law.lattice and label.is_integer):
        return sp.S.Zero
    inside = sp.And(label > law.lattice.low - sp.S.Half, label < law.lattice.high + sp.S.Half)
    return sp.Piecewise((law.lattice.weight.xreplace({law.y: label}), inside), (0, True))


def _summed(f: sp.Expr, y: sp.Symbol, low: sp.Expr, high: sp.Expr, domain: Domain) -> sp.Expr:
    closed = summation(f, y, low, high, domain)
    return Sum(f, (y, low, high)) if closed is None else closed


def _entropy(p: Outcome, domain: Domain) -> sp.Expr:
    """-Σ_y P ln P."""

    def term(weight: sp.Expr) -> sp.Expr:
        return sp.Piecewise((-weight * sp.log(weight), sp.Gt(weight, 0, evaluate=False)), (0, True), evaluate=False)

    def build(here: Domain, weight: sp.Expr) -> sp.Expr:
        return sp.S.Zero if weight == 0 else -weight * logarithm(weight, here)

    total = sp.Add(*(1 - mass - divergence(mass, sp.S.One) for _, mass in p.labels))
    if lattice := p.lattice:
        if (count := lattice.high - lattice.low + 1).is_Integer and count <= 64:
            masses = (lattice.weight.xreplace({p.y: lattice.low + k}) for k in range(count))
            total += sp.Add(*(1 - mass - divergence(mass, sp.S.One) for mass in masses))
        else:
            total += Sum(term(lattice.weight), (p.y, lattice.low, lattice.high))
    if part := p.density:
        closed = integral_of(build, (part.weight,), term(part.weight), p.y, part.low, part.high, domain)
        total += Integral(term(part.weight), (p.y, part.low, part.high)) if closed is None else closed
    return total
