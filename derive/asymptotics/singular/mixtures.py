"""Mixtures Σ a_i P(y; θ_i) within a family h(y) exp(η t(y))/Z(η) of one parameter.

P - P* comes from a signed measure with N atoms. The family's derivatives in θ are independent, so on compact sets the
total variation is at least a constant times the first N moments of that measure. And Δ ≤ χ²/2, which is at most a
constant times their squares wherever it is finite.
"""

from dataclasses import dataclass

import sympy as sp

from derive.algebra.calculus import integral, summation
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import logarithm
from derive.distance.features import separated
from derive.errors import Undecided
from derive.model.laws import VALUE, Atom, Continuous, Law


@dataclass(frozen=True)
class Moments:
    """χ² is finite where all the `margins` are positive. Without any, no moment fades far away either."""

    functions: list[sp.Expr]
    margins: list[sp.Expr]


def moments(law: Law, truth: Point, domain: Domain) -> Moments:
    parts = [part for part in law.parts if not isinstance(part, Atom)]
    supports = {(type(part), *part.formulas()[1:]) for part in parts}
    if len(parts) < len(law.parts) or len(supports) > 1 or sp.Tuple(*parts[0].formulas()[1:]).free_symbols:
        raise Undecided("the parts of the output's law have different supports, or supports that move")
    low, high, is_density = parts[0].low, parts[0].high, isinstance(parts[0], Continuous)
    others, joint = frozenset(domain.variables), domain.extended(VALUE, low, high)
    split = [component for part in parts for component in _components(part.weight, truth)]
    # With a term that is no function of y, a component without parameters is taken apart too.
    spare = sp.Dummy()
    exponents = [separated(sp.expand_mul(logarithm(shape, joint)) + spare, others | {spare}) for _, shape in split]
    table = {t: [e.get(t, sp.S.Zero) for e in exponents] for each in exponents for t in each if t != 1}
    varying = [t for t, etas in table.items() if len(set(etas)) > 1 or etas[0].free_symbols]
    if len(varying) != 1 or any(t.free_symbols & others for t in table) or high != sp.oo:
        raise Undecided("the output's law is no mixture within an exponential family of one parameter")
    etas, (statistic,) = table.pop(varying[0]), varying
    masses = []
    for scale, shape in split:
        if (mass := (integral if is_density else summation)(shape, VALUE, low, high, domain)) is None:
            raise Undecided("the weight of a component of the mixture has no closed form")
        masses.append(sp.powsimp(sp.factor_terms(scale * mass)))
    places = [sp.exp(eta) for eta in etas] if any(eta.has(sp.log) for eta in etas) else etas
    true = {
        p.xreplace(truth): e.xreplace(truth) for p, e, a in zip(places, etas, masses, strict=True) if a.xreplace(truth)
    }
    functions = [
        sp.Add(*(a * place**k for a, place in zip(masses, places, strict=True)))
        for k in range(1, len({*places, *true}))
    ]
    fixed = {t: each[0] for t, each in table.items()}
    is_gaussian = set(fixed) == {VALUE**2} and fixed[VALUE**2] < 0
    if not is_gaussian and sp.Tuple(*true, *(a.xreplace(truth) for a in masses)).free_symbols:
        raise Undecided("the true mixture changes with the inputs, and its χ² divergence may not stay bounded")
    is_poisson = fixed == {sp.log(sp.factorial(VALUE)): -1} and any(place != 0 for place in true)
    if statistic == VALUE and (is_gaussian or is_poisson):
        return Moments(functions, [])
    # Then Z is finite for every η < 0, and P* has the tail of its largest η.
    powers = all(t in (sp.log(VALUE), sp.log(sp.Abs(VALUE))) for t in fixed)
    if powers and (statistic == VALUE**2 or (statistic == VALUE and low == 0) or (statistic == VALUE and low == 1)):
        enclosures = [domain.enclosure(eta) for eta in etas]
        if all(-sp.oo < bottom <= top < 0 for bottom, top in enclosures) and all(e.is_number for e in true.values()):
            return Moments(functions, [max(true.values()) - 2 * eta for eta in etas])
    raise Undecided("the mixture's χ² divergence could not be shown to be finite")


def _components(weight: sp.Expr, truth: Point) -> list[tuple[sp.Expr, sp.Expr]]:
    """Scales and shapes. A density that is written out as a sum has several, if none is subtracted at w*."""
    scale, shape = weight.as_independent(VALUE, as_Add=False)
    terms = [term.as_independent(VALUE, as_Add=False) for term in sp.Add.make_args(sp.expand_mul(shape, deep=False))]
    scales = {each: scale * sp.Add(*(own for own, other in terms if other == each)) for _, each in terms}
    if len(scales) > 1 and all(own.xreplace(truth).is_nonnegative for own in scales.values()):
        return [(own, each) for each, own in scales.items()]
    return [(scale, shape)]
