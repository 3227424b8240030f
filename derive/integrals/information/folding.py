"""A variable that the outputs see only through its size, as in w² or |x|, is replaced by that size."""

from collections import defaultdict
from dataclasses import replace

import sympy as sp

from derive.algebra.branches import on
from derive.algebra.domain import Domain
from derive.model.laws import VALUE, Continuous, Law
from derive.model.rows import names_in
from derive.model.scalars import Scalars, Variable, domain_of


def _size(variable: Variable) -> Variable:
    weights: dict[tuple[sp.Expr, sp.Expr], sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for part in variable.law.parts:
        assert isinstance(part, Continuous)
        for side, low, high in ((1, part.low, part.high), (-1, -part.high, -part.low)):
            if high > 0:
                weights[sp.Max(low, 0), high] += part.weight.xreplace({VALUE: side * VALUE})
    parts = (Continuous(on(Domain().extended(VALUE, *ends), weight), *ends) for ends, weight in weights.items())
    return Variable(variable.symbol, Law(tuple(parts)))


def folded(model: Scalars) -> Scalars | None:
    """None if there is no such variable."""
    variables = (*model.parameters, *model.inputs)
    if any(names_in(v.law) for v in variables):
        return None
    formulas = sp.Tuple(*(f for y in model.outputs for f in y.law.formulas()))
    sizes = {
        v.symbol: _size(v)
        for v in variables
        if v.is_continuous
        and not domain_of([v]).nonnegative(v.symbol)
        and formulas.xreplace({v.symbol: -v.symbol}) == formulas
    }
    if not sizes:
        return None
    parameters, inputs = (tuple(sizes.get(v.symbol, v) for v in table) for table in (model.parameters, model.inputs))
    domain = domain_of((*parameters, *inputs))
    outputs = tuple(replace(y, law=y.law.rewritten(lambda f: on(domain, f))) for y in model.outputs)
    return Scalars(parameters, inputs, outputs)
