"""The prior without its smooth positive factors. They change F by O(1), and could hide the most singular place."""

import math

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.integrals.draws import shape_of
from derive.model.laws import Continuous
from derive.model.scalars import Variable
from numeric.sampling.crossings.polynomials import NotAlgebraic
from numeric.sampling.crossings.region import Span

_STEEPEST = 10


def flattened(parameters: list[Variable], domain: Domain, truth: Point) -> tuple[tuple[Span, ...], sp.Expr]:
    """The ranges, and the factors of the density that have zeros or poles."""
    spans, density = [], sp.S.One
    for parameter in parameters:
        w, part = parameter.symbol, parameter.parts[0]
        if len(parameter.parts) > 1 or not isinstance(part, Continuous):
            raise NotAlgebraic(f"the prior of {w.name} is not one density")
        if not has_light_tails(w, part, domain):
            raise NotAlgebraic(f"the prior of {w.name} has a tail that may decide d")
        spans.append(Span(w, part.low, part.high, truth.get(w, sp.S.Zero)))
        density *= sp.Mul(*(f for f in sp.Mul.make_args(part.weight) if not is_unit(f, domain)))
    if any(power.exp.is_number and power.exp > _STEEPEST for power in density.atoms(sp.Pow)):
        raise NotAlgebraic("the prior is too thin near its zeros for all of it to be visited")
    return tuple(spans), density


def has_light_tails(x: sp.Symbol, part: Continuous, domain: Domain) -> bool:
    """Whether it falls faster than every power."""
    if part.low != -sp.oo and part.high != sp.oo:
        return True
    kernel = part.weight.as_independent(x, as_Add=False)[1]
    if isinstance(kernel, sp.exp) and kernel.free_symbols == {x} and _is_continuous(kernel.exp, domain):
        return True
    shape = shape_of(x, part)
    return shape is not None and shape[0] in ("normal", "gamma") and is_unit(shape[2], domain, bounded=True)


def is_unit(f: sp.Expr, domain: Domain, bounded: bool = False) -> bool:
    """Whether it keeps away from 0 and ∞. Unless it must be `bounded`, it may do either far out."""
    if f.is_number:
        return bool(f != 0)
    if isinstance(f, sp.exp) and not bounded:
        return _is_continuous(f.exp, domain)
    low, high = domain.enclosure(f)
    return bool(0 < low <= high < math.inf or -math.inf < low <= high < 0)


def _is_continuous(f: sp.Expr, domain: Domain) -> bool:
    """On the closure of the domain, and with no more than the growth of a polynomial."""
    if f.is_Symbol or f.is_number:
        return True
    if f.is_Pow and f.exp.is_number:
        return _is_continuous(f.base, domain) if f.exp > 0 else is_unit(f.base, domain, bounded=True)
    return isinstance(f, sp.Add | sp.Mul | sp.Abs) and all(_is_continuous(arg, domain) for arg in f.args)
