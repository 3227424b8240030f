"""Integrals of g(y) exp(-M φ(y)) and of g(y) cos(M y) as M → ∞.

Laplace's method is in Erdélyi's form. The range is cut until φ is monotone on each stretch, and each stretch is then
expanded at the end where φ is least. Which of them dominate is left to the scale.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from derive.algebra.patience import attempt
from derive.checker.calculus.cases import NeedsSign, defined
from derive.checker.calculus.inner import INFINITE
from derive.checker.calculus.stretches import Cut, Stretch
from derive.checker.limits.cases import tidy
from derive.checker.limits.ranged.setting import NoMethod, Setting, analytic, is_integrable
from derive.checker.limits.scale import Lead, Scale
from derive.checker.slopes import derivative
from derive.checker.terms import Ranged, written
from derive.errors import Undecided

_ORDERS = (1, 2, 4)
"""The power of 1/M that is left out, at each depth."""
_MOST_TERMS = 14
_LOG, _LARGE, _EXPONENT = sp.Dummy("L"), sp.Dummy("M", positive=True), sp.Dummy("e")


class _Shape(NamedTuple):
    """factor × g × exp(-large × phi), where phi rises (slope 1) or falls (-1) throughout."""

    factor: sp.Expr
    g: sp.Expr
    large: sp.Expr
    phi: sp.Expr
    slope: int


def by_laplace(at: Setting, operator: Ranged) -> sp.Expr:
    y, parts, places = operator.variable, [], dict[str, None]()
    whole = Stretch(y, operator.low, operator.high, at.case.facts)
    for on, shape in whole.cut_for(lambda on: _shape(at, operator.body, on)):
        low, high = on.ends[:: shape.slope]
        _require_convergence(at, shape, y, high)
        level, value = _at_least_end(at, shape, y, low)
        parts.append(at.tame(shape.factor * sp.exp(-shape.large * level)) * value)
        places[written(low)] = None
    at.because(f"the exponent is monotone away from {y.name} = {', '.join(places)}, so Laplace's method applies")
    return sp.Add(*parts)


def _shape(at: Setting, f: sp.Expr, on: Stretch) -> _Shape:
    factor, g, groups = sp.S.One, sp.S.One, defaultdict[sp.Expr, sp.Expr](lambda: sp.S.Zero)
    for part in sp.Mul.make_args(f):
        base, power = part.as_base_exp()
        if not part.has(at.x):
            g *= part
            continue
        if base.has(at.x):
            raise NoMethod
        if not (sign := on.sign(base)):
            raise NoMethod
        factor *= sp.Integer(sign) ** power
        for term in sp.Add.make_args(sp.expand_mul(power)):
            rest, size = term.as_independent(at.x, as_Add=False)
            groups[size] += rest * sp.log(sign * base)
    g *= sp.exp(groups.pop(sp.S.One, 0))
    if len(groups) != 1 or factor.has(on.x):
        raise NoMethod
    ((size, exponent),) = groups.items()
    if size.has(on.x) or not exponent.has(on.x) or (end := at.end(size)) not in INFINITE:
        raise NoMethod
    phi = -sp.sign(end) * exponent
    return _Shape(factor, g, sp.sign(end) * size, phi, _slope(phi, on))


def _slope(phi: sp.Expr, on: Stretch) -> int:
    slope = tidy(derivative(phi, on.x))
    try:
        if sign := on.sign(slope):
            return sign
    except (Cut, NeedsSign):
        raise
    except Undecided:
        # A wrong proposal only adds a cut: the sign on each side is still to be proved.
        for root in _proposed_roots(slope, on.x):
            if defined(root, on.facts) and on.contains(root):
                raise Cut(root) from None
    raise NoMethod


def _proposed_roots(f: sp.Expr, y: sp.Symbol) -> Iterator[sp.Expr]:
    yield from (root for root in (sp.S.Zero, sp.S.One) if f.xreplace({y: root}) == 0)
    yield from attempt(lambda: sp.solve(f, y, check=False), 1.0) or ()


def _require_convergence(at: Setting, shape: _Shape, y: sp.Symbol, end: sp.Expr) -> None:
    """For some M, at the end where φ is greatest: either g is integrable, or it is below exp(c φ)/t²."""
    if at.converges(shape.g, y, end, shape.slope):
        return
    path, weight = at.towards(y, end, shape.slope)
    scale, phi = path.scale, path.tame(shape.phi)
    lead = scale.lead(path.tame(shape.g) * weight * scale.t**2)
    if scale.end(phi) != sp.oo or (lead and scale.direction(scale.lead(scale.log(lead.monomial) / phi)) > 0):
        raise NoMethod


class _Powers(NamedTuple):
    """s^first × (Σ terms[w] s^w + O(s^left_out)), with s = 1/t. The coefficients are polynomials in ln t."""

    first: sp.Expr
    terms: dict[sp.Expr, sp.Expr]
    left_out: sp.Expr
    has_logarithms: bool


def _powers(scale: Scale, f: sp.Expr, cutoff: sp.Expr) -> _Powers:
    logarithm, terms = scale.log(scale.t), defaultdict[sp.Expr, sp.Expr](lambda: sp.S.Zero)
    first, weight, has_logarithms = None, cutoff, False
    for count in range(_MOST_TERMS + 1):
        lead = scale.lead(f)
        if lead is None or _is_faster(scale, lead):
            weight = cutoff
            break
        powers = dict(lead.powers)
        exponent, logs = -powers.pop(scale.t, sp.S.Zero), powers.pop(logarithm, sp.S.Zero)
        first = exponent if first is None else first
        weight, has_logarithms = sp.expand(exponent - first), has_logarithms or bool(logs != 0 or powers)
        plain = weight.is_Rational and logs.is_Integer and logs >= 0 and not powers and lead.coefficient != 0
        if not plain or weight >= cutoff or count == _MOST_TERMS or scale.wanders(lead.coefficient):
            break
        terms[weight] += lead.coefficient * _LOG**logs
        f -= lead.term
    if first is None or scale.order(weight) <= 0:
        raise NoMethod
    return _Powers(first, terms, weight, has_logarithms)


def _is_faster(scale: Scale, lead: Lead) -> bool:
    """Whether it is below every power."""
    if all(scale.basis.index(b) <= scale.basis.index(scale.t) for b, _ in lead.powers):
        return False
    if scale.order(lead.powers[0][1]) >= 0:
        raise NoMethod
    return True


def _at_least_end(at: Setting, shape: _Shape, y: sp.Symbol, end: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The least value of φ, and the tame integral with that value taken from φ."""
    path, weight = at.towards(y, end, -shape.slope)
    scale, phi = path.scale, path.tame(shape.phi)
    level = scale.end(phi)
    lead = None if level in INFINITE or scale.wanders(level) else scale.lead(phi - level, firm=True)
    if lead is None or [b for b, _ in lead.powers] != [scale.t] or scale.wanders(lead.term):
        raise NoMethod
    a, mu = lead.coefficient, -lead.powers[0][1]
    cutoff = _ORDERS[at.depth] * (mu if mu.is_Rational else sp.S.One)
    rise, g = (
        _powers(scale, (phi - level) / a, cutoff),
        _powers(scale, path.tame(shape.g) * weight * scale.t**2, cutoff),
    )
    if scale.order(g.first + 1) <= 0 or sp.expand(rise.first - mu) != 0 or tidy(rise.terms.pop(sp.S.Zero) - 1) != 0:
        raise NoMethod
    gaps = {cutoff, rise.left_out, g.left_out}
    cutoff = min(gap for gap in gaps if gap.is_Rational)
    # With Λ = a M, it is ∫ g exp(-Λ s^μ) Σ (-Λ s^μ r)^j/j! ds, where r is what is left in `rise`.
    total, terms, j = sp.S.Zero, dict(g.terms), 0
    while terms := {w: c for w, c in terms.items() if w < cutoff}:
        total += sp.Add(*(_moment(c, (g.first + 1) / mu, w / mu, j, mu) for w, c in terms.items()))
        j, before, terms = j + 1, terms, defaultdict(lambda: sp.S.Zero)
        for w, c in before.items():
            for step, r in rise.terms.items():
                terms[w + step] += -c * r / j
    share = sp.Rational(9, 10) if rise.has_logarithms or g.has_logarithms else 1
    large = {_LARGE: a * shape.large}
    rests = (at.remainder((_LARGE ** (-share * gap / mu)).xreplace(large)) for gap in sp.ordered(gaps))
    first = at.tame((_LARGE ** (-(g.first + 1) / mu)).xreplace(large))
    return level, first * sp.Add(at.tame(total.xreplace(large)), *rests)


def _moment(c: sp.Expr, first: sp.Expr, weight: sp.Expr, j: int, mu: sp.Expr) -> sp.Expr:
    """Λ^(first + j) ∫ c s^(μ z - 1) exp(-Λ s^μ) ds with z = first + weight + j, for a polynomial c in ln(1/s)."""
    steps = j + (int(weight) if weight.is_Rational else 0)
    z = first + weight + j
    if not c.has(_LOG):
        return c * sp.gamma(z - steps) * sp.Mul(*(z - 1 - k for k in range(steps))) / mu * _LARGE**-weight
    kernel = sp.gamma(z + _EXPONENT) / mu * _LARGE ** (-weight - _EXPONENT)
    parts = (share * (-1 / mu) ** k * kernel.diff(_EXPONENT, k) for (k,), share in sp.Poly(c, _LOG).terms())
    return sp.Add(*parts).xreplace({_EXPONENT: sp.S.Zero})


def by_parts(at: Setting, operator: Ranged) -> sp.Expr:
    """For a sine or cosine whose frequency grows. What is left after n steps is at most ∫|g⁽ⁿ⁾|/Mⁿ."""
    y = operator.variable
    g, wave = operator.body.as_independent(at.x, as_Add=False)
    if not isinstance(wave, sp.sin | sp.cos):
        raise NoMethod
    frequency = derivative(wave.args[0], y)
    if frequency.has(y) or at.end(frequency) not in INFINITE:
        raise NoMethod
    ends, total = {operator.low: -1, operator.high: 1}, sp.S.Zero
    if not all(end in INFINITE or at.holds_at(analytic(g, y), {y: end}) for end in ends):
        raise NoMethod
    steps = _ORDERS[at.depth] + 1
    for j in range(steps):
        term = (-1) ** j * g * wave.func(wave.args[0] - (j + 1) * sp.pi / 2) / frequency ** (j + 1)
        slope = tidy(derivative(g, y))
        for end, way in ends.items():
            if end not in INFINITE:
                total += way * term.xreplace({y: end})
                continue
            path, _ = at.towards(y, end, way)
            if path.scale.end(path.tame(g)) != 0 or not is_integrable(path.scale, path.tame(slope)):
                raise NoMethod
        g = slope
    at.because("the integral is expanded by parts")
    return at.tame(total) + at.remainder(frequency**-steps, little=True)
