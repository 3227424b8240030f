"""Functions of w whose squares add up to the mean square of f(x, w) - f(x, w*), within constant factors.

For a finite sum Σ c_j(w) φ_j(x) with independent φ_j, they are the changes in the c_j. A sum of N units a_i σ(b_i·x)
has the Taylor coefficients σ_k Σ a_i (b_i·x)^k. These obey a linear recurrence of order N with polynomial coefficients,
so the first N that σ does not skip generate the ideal of all.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations_with_replacement

import sympy as sp

from derive.algebra.domain import Point
from derive.algebra.rank import independent
from derive.asymptotics.singular.sizes import Sizes, unpacked
from derive.asymptotics.tameness import is_tame
from derive.distance.features import separated
from derive.distance.outcomes import Scenario
from derive.errors import Undecided
from derive.language.printing import display
from derive.model.laws import VALUE, Continuous, Law
from numeric.stable import sigmoid

_POWERS = {sp.exp: (0, 1), sp.cos: (0, 2), sp.cosh: (0, 2)} | dict.fromkeys(
    (sp.tanh, sp.sin, sp.sinh, sp.erf, sp.atan), (1, 2)
)
"""The first power in each Taylor series, and the step. No coefficient in that progression is 0."""

_MOST_GENERATORS = 400
_SEPARATED = "the coefficients of linearly independent functions of the inputs"
_UNITS = "Taylor coefficients in the inputs, of which all later ones lie in the ideal by a linear recurrence"

Measure = dict[tuple[sp.Expr, ...], sp.Expr]
"""The weight of each slope."""


@dataclass(frozen=True)
class Generators:
    """`fades` is as in `Sizes`."""

    functions: list[sp.Expr]
    because: str = ""
    fades: bool = False


def is_bounded(f: sp.Expr, scenario: Scenario) -> bool:
    return all(map(math.isfinite, scenario.domain.enclosure(f)))


def has_moments(scenario: Scenario, exponential: bool = False) -> bool:
    """Whether every power of the inputs has a mean, or with `exponential` every exp(b·x)."""
    for x, part in scenario.inputs:
        if not is_bounded(x, scenario):
            law = Law((part.rewritten(lambda f, x=x: f.xreplace({x: VALUE})),))  # type: ignore[misc]
            if not (isinstance(part, Continuous) and is_tame(law)):
                return False
            curvature = sp.expand_log(sp.log(part.weight), force=True).diff(x, 2) if exponential else sp.S.NegativeOne
            if not (curvature.is_number and curvature < 0):
                return False
    return True


def generators(f: sp.Expr, truth: Point, scenario: Scenario, sizes: Sizes) -> Generators:
    w = frozenset(truth)
    if f.free_symbols <= w:
        return Generators([f - f.xreplace(truth)])
    parts = separated(_with_tanh(f), w)
    if not any(shape.free_symbols & w for shape in parts):
        return _coefficients({shape: c - c.xreplace(truth) for shape, c in parts.items()}, scenario)
    if (found := _of_units(parts, truth, scenario)) is not None:
        return found
    # One product, such as a tanh(b x + c) where the truth is 0, is a polynomial times a unit.
    joint = Sizes(sizes.domain + scenario.domain)
    terms = joint.of(f - f.xreplace(truth))
    mild = all(is_bounded(x, scenario) for x, _ in scenario.inputs) or not f.has(sp.exp, sp.sinh, sp.cosh)
    if len(terms) == 1 and mild and all(power.is_Integer for _, power in terms[0]):
        polynomial = sp.expand(sp.Mul(*(g**power for g, power in terms[0])))
        found = _coefficients(separated(polynomial, w), scenario)
        if has_moments(scenario):
            return Generators(found.functions, found.because + ", after a factor that is never 0", joint.fades)
    raise Undecided(f"no finite set of generators is known for {display(f)[:80]}")


def _with_tanh(f: sp.Expr) -> sp.Expr:
    def is_logistic(g: sp.Basic) -> bool:
        return isinstance(g, sigmoid) or bool(g.is_Pow and g.free_symbols and isinstance(unpacked(g)[2], sigmoid))

    return f.replace(is_logistic, lambda g: (1 + sp.tanh(unpacked(g)[2].args[0] / 2)) / 2)


def _is_monomial(shape: sp.Expr) -> bool:
    return bool(shape.is_polynomial()) and not shape.has(sp.Add)


def _is_spread(scenario: Scenario) -> bool:
    return all(isinstance(part, Continuous) for _, part in scenario.inputs)


def _coefficients(changes: dict[sp.Expr, sp.Expr], scenario: Scenario) -> Generators:
    changes = {shape: c for shape, c in changes.items() if c != 0}
    shapes = list(changes)
    if not all(is_bounded(s, scenario) or (s.is_polynomial() and has_moments(scenario)) for s in shapes):
        raise Undecided("a function of the inputs may have no mean square")
    if not (_is_spread(scenario) and all(map(_is_monomial, shapes))):
        points = scenario.possible(scenario.domain.samples(3 * len(shapes) + 6, margin=0.01))
        if len(independent([(shapes, points)], len(shapes))) < len(shapes):
            raise Undecided("the functions of the inputs could not be shown to be linearly independent")
    return Generators(list(changes.values()), _SEPARATED)


def _of_units(parts: dict[sp.Expr, sp.Expr], truth: Point, scenario: Scenario) -> Generators | None:
    w = frozenset(truth)
    lines = {s: separated(s.args[0], w) for s in parts if s.func in _POWERS}
    fixed = {s: change for s, c in parts.items() if s not in lines and (change := c - c.xreplace(truth)) != 0}
    inputs = sorted({x for line in lines.values() for x in line}, key=sp.default_sort_key)
    kinds = {s.func for s in lines}
    if not (
        _is_spread(scenario)
        and not any(s.free_symbols & w for s in (*(parts.keys() - lines.keys()), *inputs))
        and all(map(_is_monomial, fixed))
        and (all(x.is_Symbol for x in inputs) or (len(inputs) == 1 and _is_monomial(inputs[0]) and set(fixed) <= {1}))
        and (len(kinds) == 1 or sorted(_POWERS[kind] for kind in kinds) == [(0, 2), (1, 2)])
    ):
        return None
    is_steep = bool(kinds & {sp.exp, sp.sinh, sp.cosh}) and not all(is_bounded(x, scenario) for x in inputs)
    if not has_moments(scenario, is_steep) or (is_steep and not all(x.is_Symbol for x in inputs)):
        raise Undecided("a function of the inputs may have no mean square")
    degree = max((sp.Poly(s, *scenario.domain.variables).total_degree() for s in fixed), default=-1)
    found: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero, fixed)
    for kind in sorted(kinds, key=str):
        measure: Measure = defaultdict(lambda: sp.S.Zero)
        for shape in (s for s in lines if s.func == kind):
            slope = sp.Tuple(*(lines[shape].get(x, sp.S.Zero) for x in inputs))
            measure[tuple(slope)] += parts[shape]
            measure[tuple(slope.xreplace(truth))] -= parts[shape].xreplace(truth)
        for shape, c in _taylor(kind, {b: a for b, a in measure.items() if a != 0}, inputs, degree).items():
            found[shape] += c
    # Steep units differ near x = 0 alone, so elsewhere they look alike to within an exponential.
    fades = not all(low <= 0 <= high for low, high in scenario.domain.box.values())
    return Generators(list(found.values()), _UNITS, fades or any(r.low.free_symbols for r in scenario.domain.ranges))


def _taylor(kind: sp.FunctionClass, measure: Measure, inputs: list[sp.Expr], degree: int) -> dict[sp.Expr, sp.Expr]:
    """Above the degree of the polynomial beside the units, the numerical factors do not matter."""
    (first, stride), t = _POWERS[kind], sp.Dummy()
    low = list(range(first, degree + 1, stride))
    count = len(low) + sum(any(slope) or (first == 0 and not low) for slope in measure)
    powers = range(first, first + stride * count, stride)
    if sum(math.comb(k + len(inputs) - 1, k) for k in powers) > _MOST_GENERATORS:
        raise Undecided("the units have too many Taylor coefficients")
    found = {}
    for k in powers:
        for choice in combinations_with_replacement(range(len(inputs)), k):
            moment = sp.Add(*(a * sp.Mul(*(b[j] for j in choice)) for b, a in measure.items()))
            if k in low:
                moment *= kind(t).diff(t, k).subs(t, 0) / math.prod(map(math.factorial, Counter(choice).values()))
            found[sp.Mul(*(inputs[j] for j in choice))] = moment
    return found
