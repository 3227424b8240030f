"""The choice of a method for an integral, a sum or a product."""

from collections.abc import Callable, Iterator

import sympy as sp

from derive.checker.calculus.cases import NeedsSign, holds_always
from derive.checker.calculus.inner import INFINITE
from derive.checker.calculus.integrals import pieces_of
from derive.checker.calculus.sums import run_of, term_of
from derive.checker.conditions import TRUE, Positive, Zero
from derive.checker.limits.paths import DEEPEST, Path
from derive.checker.limits.ranged.laplace import by_laplace, by_parts
from derive.checker.limits.ranged.primitives import by_primitive
from derive.checker.limits.ranged.setting import NoMethod, Setting, closed_within
from derive.checker.limits.ranged.taylor import by_maclaurin, by_taylor
from derive.checker.limits.scale import Unreal
from derive.checker.operators import value_of
from derive.checker.terms import Integral, Operator, Product, Ranged, Sum, written
from derive.errors import Undecided

Method = Callable[[Setting, Ranged], sp.Expr]

_GLANCE, _LOOK = 0.5, 4.0
"""Seconds for a closed form, before and after the other methods."""
_MOST_SIGNS, _MOST_PIECES, _MOST_TERMS = 4, 6, 6


def expanded(path: Path, operator: Operator) -> sp.Expr:
    """A tame formula. Raises `Undefined` if it is shown to have no value, and otherwise `Undecided`."""
    at = Setting(path)
    placed = operator.xreplace(path.case.values | {path.variable: at.x})
    if not isinstance(placed, Ranged):
        found = value_of(placed, at.facts)
        at.because(found.reason)
        return at.tame(found.value)
    for seconds in (_LOOK if path.depth == DEEPEST else _GLANCE, None, _LOOK):
        closed = closed_within(placed, at.facts, seconds) if seconds else None
        if closed is not None and closed.value in INFINITE:
            path.diverging[operator] = closed
            raise Undecided(closed.reason)
        arguments = dict(path.arguments)
        try:
            if closed is not None:
                at.because(closed.reason)
                return at.tame(closed.value)
            if seconds is None:
                return _without_closed_form(Setting(path), placed)
        except (Undecided, Unreal):
            path.arguments = arguments
    raise Undecided(f"no closed form or expansion of {written(placed)} was found")


def _without_closed_form(at: Setting, operator: Ranged) -> sp.Expr:
    if at.x not in operator.free_symbols and (number := at.measured(operator)) is not None:
        return number
    for _ in range(_MOST_SIGNS):
        try:
            value = (_integral if isinstance(operator, Integral) else _terms)(at, operator)
        except NeedsSign as missing:
            sign = at.scale.sure_sign(at.tame(missing.switch))
            at.facts = at.facts.also(Positive(sign * missing.switch) if sign else Zero(missing.switch))
        else:
            at.path.cut_short = True
            return value
    raise NoMethod


def _integral(at: Setting, operator: Ranged) -> sp.Expr:
    assert isinstance(operator, Integral)
    way, pieces = pieces_of(operator, at.facts)
    if len(pieces) > _MOST_PIECES:
        raise NoMethod
    return way * sp.Add(*(_linearly(at, Integral(f, on.x, *on.ends, TRUE)) for on, f in pieces))


def _terms(at: Setting, operator: Ranged) -> sp.Expr:
    on = run_of(operator, at.facts)
    if on.is_empty():
        return sp.Integer(isinstance(operator, Product))
    f = term_of(operator, on)
    if isinstance(operator, Sum):
        return _linearly(at, Sum(f, on.k, on.low, on.high, TRUE))
    if not holds_always(Positive(f), on.inside):
        raise NoMethod
    return at.scale.exp(_linearly(at, Sum(sp.log(f), on.k, on.low, on.high, TRUE)))


def _linearly(at: Setting, operator: Ranged) -> sp.Expr:
    """Whole, or else term by term. The range is in order, and the body is defined and smooth within it."""
    try:
        return _one_term(at, operator)
    except NeedsSign:
        raise
    except Undecided:
        if not 1 < len(terms := sp.Add.make_args(sp.expand_mul(operator.body, deep=False))) <= _MOST_TERMS:
            raise
    return sp.Add(*(_one_term(at, type(operator)(term, *operator.args[1:])) for term in terms))


def _one_term(at: Setting, operator: Ranged) -> sp.Expr:
    factor, operator = _apart(operator)
    for method, more, moved in _plans(operator, at.x):
        try:
            return method(at, moved) * at.tame(factor * more)
        except NeedsSign:
            raise
        except (Undecided, Unreal):
            continue
    raise NoMethod


def _plans(operator: Ranged, x: sp.Symbol) -> Iterator[tuple[Method, sp.Expr, Ranged]]:
    """A method, a factor, and what the method is to expand."""
    if not operator.body.has(x):
        yield by_primitive if _has_moving_end(operator, x) else by_taylor, sp.S.One, operator
    elif isinstance(operator, Sum):
        if not _has_moving_end(operator, x):
            yield by_taylor, sp.S.One, operator
        yield by_maclaurin, sp.S.One, operator
    else:
        changes = [_apart(moved) for moved in _shifted_and_scaled(operator, x)]
        for factor, moved in changes:
            if not moved.body.has(x):
                yield from ((method, factor, moved) for method, *_ in _plans(moved, x))
        factor, fixed = _apart(_with_fixed_ends(operator, x))
        yield from ((method, factor, fixed) for method in (by_laplace, by_parts, by_taylor))
        yield from ((by_taylor, factor, moved) for factor, moved in changes if not _has_moving_end(moved, x))


def _has_moving_end(operator: Ranged, x: sp.Symbol) -> bool:
    return bool(operator.low.has(x) or operator.high.has(x))


def _apart(operator: Ranged) -> tuple[sp.Expr, Ranged]:
    """The factors of the body that do not vary over the range, and the rest."""
    y, outside, inside = operator.variable, sp.S.One, sp.S.One
    for factor in sp.Mul.make_args(operator.body):
        if isinstance(factor, sp.exp):
            fixed, varying = (sp.exp(part) for part in factor.exp.as_independent(y, as_Add=True))
        else:
            fixed, varying = factor.as_independent(y, as_Add=False)
        outside, inside = outside * fixed, inside * varying
    return outside, type(operator)(inside, *operator.args[1:])


def _shifted_and_scaled(operator: Ranged, x: sp.Symbol) -> Iterator[Ranged]:
    """The integral with y + a(x), or a(x) y^p, as a variable, for each such part of the integrand."""
    y, u = operator.variable, sp.Dummy(operator.variable.name, real=True)
    for node in sp.ordered(operator.body.atoms(sp.Add, sp.Mul)):
        fixed, varying = node.as_independent(y, as_Add=node.is_Add)
        fixed, (base, power) = fixed.as_independent(x, as_Add=node.is_Add)[1], varying.as_base_exp()
        if node.is_Add and fixed.has(x) and varying in (y, -y):
            shift, scale = fixed * varying / y, sp.S.One
        elif node.is_Mul and fixed.has(x) and fixed.is_positive and base == y and power.is_Rational:
            shift, scale = sp.S.Zero, fixed ** (1 / power)
        else:
            continue
        ends = (end if end in INFINITE else scale * end + shift for end in (operator.low, operator.high))
        yield Integral(operator.body.xreplace({y: (u - shift) / scale}) / scale, u, *ends, TRUE)


def _with_fixed_ends(operator: Ranged, x: sp.Symbol) -> Ranged:
    low, high, u = operator.low, operator.high, sp.Dummy(operator.variable.name, positive=True)
    if not _has_moving_end(operator, x):
        return operator
    if low in INFINITE or high in INFINITE:
        place, slope, top = low + u if high in INFINITE else high - u, sp.S.One, sp.oo
    else:
        place, slope, top = low + (high - low) * u, high - low, sp.S.One
    moved: Ranged = Integral(slope * operator.body.xreplace({operator.variable: place}), u, 0, top, TRUE)
    return moved
