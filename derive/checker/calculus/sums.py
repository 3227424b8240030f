"""Sums and products in closed form. A range whose high end is below its low end is empty."""

from collections.abc import Callable, Iterator
from functools import partial

import sympy as sp
from sympy.concrete.gosper import gosper_term

from derive.algebra.kernels import NoKernel, terms_of
from derive.algebra.patience import attempt
from derive.checker.calculus.antiderivatives import added
from derive.checker.calculus.cases import NeedsSign, defined, first_of, holds_always, require, sign_if_known, whole
from derive.checker.calculus.ends import at_infinity, tail
from derive.checker.calculus.hypergeometric import convolution, geometric, hypergeometric, rising
from derive.checker.calculus.inner import INFINITE, ends_of, opened
from derive.checker.calculus.integrals import linear_in_waves
from derive.checker.calculus.kernels import Found
from derive.checker.calculus.runs import INDEX, Run
from derive.checker.calculus.series import SERIES, shifts_apart, split_logarithms, split_powers
from derive.checker.calculus.shapes import coefficients
from derive.checker.conditions import all_of, needs_of
from derive.checker.facts import Facts
from derive.checker.identities import vanishes
from derive.checker.terms import Ranged, Shown, Sum, Undefined, written
from derive.errors import Undecided
from numeric.switches import factored

_FEW, _MANY, _SECONDS = 24, 2000, 1.0
_LAST = sp.Dummy("n", integer=True, positive=True)


def run_of(operator: Ranged, facts: Facts) -> Run:
    low, high = ends_of(operator, facts)
    for end in (low, high):
        if end.is_Rational and not end.is_Integer:
            raise Undefined(f"its end {written(end)} is not a whole number")
        if end not in INFINITE and not whole(end, facts):
            raise Undecided(f"the end {written(end)} is not assumed to be an integer")
    return Run(operator.variable, low, high, facts)


def term_of(operator: Ranged, on: Run) -> sp.Expr:
    """Free of operators, and shown to be defined on a run that is not empty."""
    f, needs = opened(operator.body, operator.needs, on.inside)
    if not holds_always(needs, on.inside):
        for end in (on.low, on.high):
            if end not in INFINITE and holds_always(all_of(needs.xreplace({on.k: end})).negated(), on.facts):
                raise Undefined(f"the term for {on.k.name} = {written(end)} has no value")
        require(needs, on.inside, on.k)
    return f


def repeated(operator: Ranged, facts: Facts) -> Shown:
    """A sum or a product."""
    on = run_of(operator, facts)
    if on.is_empty():
        return Shown(sp.Integer(not isinstance(operator, Sum)), "the range is empty")
    if on.count.is_Integer and on.count <= _FEW:
        return _written_out(operator, on)
    try:
        pieces = [part for run, f in on.pieces(term_of(operator, on)) for part in run.from_zero(f)]
        parts = [(_sum if isinstance(operator, Sum) else _product)(f, run) for run, f in pieces]
    except NeedsSign:
        raise
    except (NoKernel, Undecided):
        short = on.count.is_Integer and on.count <= _MANY
        if short and (found := attempt(lambda: _written_out(operator, on), _SECONDS)):
            return found
        raise Undecided(f"no closed form of {written(operator)} was found") from None
    values, reason = [value for value, _ in parts], " and ".join(dict.fromkeys(name for _, name in parts))
    if isinstance(operator, Sum):
        return Shown(value := added(values, reason), f"the sum is {written(value)}, by {reason}")
    if len(values) > 1 and set(values) & set(INFINITE):
        raise Undecided(f"a part of {written(operator)} is infinite")
    return Shown(value := sp.Mul(*values), f"the product is {written(value)}, by {reason}")


def _written_out(operator: Ranged, on: Run) -> Shown:
    terms = []
    for j in range(on.count):
        place = {on.k: on.low + j}
        needs = all_of(operator.needs.xreplace(place))
        if holds_always(needs.negated(), on.facts):
            raise Undefined(f"the term for {on.k.name} = {written(on.low + j)} has no value")
        term, needs = opened(operator.body.xreplace(place), needs, on.facts)
        require(needs, on.facts)
        terms.append(term)
    return Shown((sp.Add if isinstance(operator, Sum) else sp.Mul)(*terms), "the terms are written out")


def _sum(f: sp.Expr, on: Run) -> Found:
    if f == 0:
        return f, "its terms being 0"
    if on.count.is_Integer and on.count <= _FEW:
        return sp.Add(*(f.xreplace({INDEX: sp.Integer(j)}) for j in range(on.count))), "writing out the terms"
    f = split_logarithms(split_powers(f, on), on)
    try:
        return first_of(partial(way, f, on) for way in (_classical, _termwise, _telescoped))
    except NoKernel:
        return first_of(partial(way, f, on) for way in ((_of_partial_sums, _divergent) if on.count == sp.oo else ()))


def _classical(f: sp.Expr, on: Run) -> Found:
    def by(kernel: Callable[[sp.Expr, Run], Found], g: sp.Expr) -> Found:
        scale, core = g.as_independent(INDEX, as_Add=False)
        value, name = kernel(core, on)
        require(needs_of(value), on.facts)
        return scale * value, name

    forms = dict.fromkeys((f, factored(f)))
    return first_of(partial(by, kernel, g) for g in forms for kernel in (convolution, *SERIES, hypergeometric))


def _termwise(f: sp.Expr, on: Run) -> Found:
    terms = terms_of(linear_in_waves(_in_exponentials(f), INDEX), INDEX)
    if list(terms) == [f]:
        raise NoKernel
    for term in terms:
        require(needs_of(term), on.inside, INDEX)
    parts = [(scale, _classical(term, on)) for term, scale in terms.items()]
    return sp.Add(*(c * value for c, (value, _) in parts)), " and ".join(dict.fromkeys(name for _, (_, name) in parts))


def _in_exponentials(f: sp.Expr) -> sp.Expr:
    return f.replace(lambda g: isinstance(g, sp.sinh | sp.cosh) and g.has(INDEX), lambda g: g.rewrite(sp.exp))


def _primitives(f: sp.Expr) -> Iterator[sp.Expr]:
    yield shifts_apart(f, INDEX)
    if (ratio := attempt(lambda: gosper_term(f, INDEX), _SECONDS)) is not None:
        yield factored(ratio * f)


def _telescoped(f: sp.Expr, on: Run) -> Found:
    """Each proposed T with T(j + 1) - T(j) = f is checked, and so is that T is defined."""
    for primitive in _primitives(f):
        following = primitive.xreplace({INDEX: INDEX + 1})
        if primitive == 0 or primitive.has(sp.nan, sp.zoo):
            continue
        reaches = defined(following, on.inside)
        steps = on if reaches else on._replace(high=on.high - 1)
        if not vanishes(following - primitive - f, steps.inside, _SECONDS):
            continue
        require(needs_of(primitive), on.inside, INDEX)
        if on.count == sp.oo:
            last = _limit(primitive.xreplace({INDEX: _LAST}), on.facts)
        else:
            last = (following if reaches else primitive + f).xreplace({INDEX: on.high})
        return last if last in INFINITE else last - primitive.xreplace({INDEX: sp.S.Zero}), "telescoping"
    raise NoKernel


def _limit(partial_value: sp.Expr, facts: Facts) -> sp.Expr:
    try:
        return at_infinity(partial_value, _LAST, facts)
    except Undefined:
        raise Undefined("its partial values have no limit") from None


def _of_partial_sums(f: sp.Expr, on: Run) -> Found:
    value, name = _of_parts(_sum, f, on)
    return _limit(value, on.facts), f"{name}, in the limit"


def _of_parts(work: Callable[[sp.Expr, Run], Found], f: sp.Expr, on: Run) -> Found:
    try:
        return work(f, on._replace(high=_LAST))
    except NeedsSign as doubt:
        if doubt.switch.has(_LAST):
            raise NoKernel from None
        raise


def _divergent(f: sp.Expr, on: Run) -> Found:
    f = f.xreplace({INDEX: _LAST})
    signs = [g for g in sp.Mul.make_args(f) if g.is_Pow and g.base.is_Rational and g.base < 0]
    if len(signs) == 1 and (signs[0].exp.diff(_LAST)).is_odd:
        size = f / signs[0] * (-signs[0].base) ** signs[0].exp
        if sign_if_known(at_infinity(size, _LAST, on.facts), on.facts):
            raise Undefined("the terms alternate in sign and do not tend to 0")
    elif sign := tail(f, _LAST, on.facts):
        return sign * sp.oo, "comparison with the harmonic series"
    raise NoKernel


def _product(f: sp.Expr, on: Run) -> Found:
    if on.count == sp.oo:
        return first_of(partial(way, f, on) for way in (_of_partial_products, _of_logarithms))
    return first_of(partial(way, f, on) for way in (_factorwise, _of_logarithms))


def _of_partial_products(f: sp.Expr, on: Run) -> Found:
    value, name = _of_parts(_product, f, on)
    return _limit(value, on.facts), f"{name}, in the limit"


def _of_logarithms(f: sp.Expr, on: Run) -> Found:
    if sign_if_known(f, on.inside) != 1:
        raise NoKernel
    value, name = _sum(sp.log(f), on)
    return sp.exp(sp.expand_mul(value.replace(sp.loggamma, lambda u: sp.log(sp.gamma(u, evaluate=False))))), name


def _factorwise(f: sp.Expr, on: Run) -> Found:
    value, n = sp.S.One, on.count
    if n.is_Integer and n > _MANY:
        raise NoKernel
    for factor in sp.Mul.make_args(factored(f)):
        base, power = factor.as_base_exp()
        if not factor.has(INDEX):
            value *= factor**n
        elif power.has(INDEX):
            scale, z = geometric(factor, on.facts)
            value *= scale**n * z ** (n * (n - 1) / 2)
        else:
            level, slope = coefficients(base, INDEX, 1)
            require(needs_of(factor), on.inside, INDEX)
            require(needs_of(1 / slope), on.facts)
            value *= (slope**n * rising(factored(level / slope), n, on.facts)) ** power
    if not defined(value, on.facts):
        raise NoKernel
    return value, "the recurrence of Γ"
