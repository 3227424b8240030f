"""The same model with fewer parameters, where the outputs see several of them only in combination.

Δ is constant along the rest, so the bounds are those of the combinations under the law that the prior gives them.
Normal parameters merge into any linear forms. Others merge in pairs, by a sum or a product of powers.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import combinations

import sympy as sp

from derive.algebra.domain import Point
from derive.integrals.convolution import NoClosedForm, Pieces, of_product, of_sum, raised, scaled
from derive.model.families import FAMILIES
from derive.model.laws import VALUE, Continuous, Law
from derive.model.scalars import Scalars, Variable
from numeric.offset import cancelled
from numeric.switches import is_small

Setting = tuple[Scalars, Point | None]
_MOST_MERGED_IN_PAIRS = 6


def without_ridges(model: Scalars, truth: Point | None) -> Setting:
    """The model and w* as they are, if nothing merges."""
    if not model.uses_truth and not sp.S(model.potential).has(sp.Add):
        # A monomial has its own reduction, for any number of factors.
        return model, truth
    setting = _by_linear_forms(model, truth) or (model, truth)
    while 1 < len(setting[0].parameters) <= _MOST_MERGED_IN_PAIRS and (fewer := _by_pair(*setting)):
        setting = fewer
    return setting


def _formulas(model: Scalars) -> sp.Tuple:
    if model.potential is not None:
        return sp.Tuple(model.potential.xreplace({star: sp.Dummy(real=True) for star in model.stars.values()}))
    return sp.Tuple(*(f for y in model.outputs for f in (*y.law.formulas(), *y.law.arguments)))


def _independent(model: Scalars) -> list[Variable]:
    """The continuous parameters that no other variable's law holds, and whose own law holds no other."""
    held = {v.symbol: sp.Tuple(*v.law.formulas()).free_symbols - {VALUE} for v in model.parameters + model.inputs}
    tied = set().union(*held.values())
    return [p for p in model.parameters if p.is_continuous and not held[p.symbol] and p.symbol not in tied]


def _changed(model: Scalars, truth: Point | None, old: Point, new: dict[Variable, sp.Expr]) -> Setting:
    """`old` gives the parameters that go in the new ones, and `new` the reverse. New ones take over old symbols."""
    change = old | {model.stars[w]: f.xreplace(model.stars) for w, f in old.items()}

    @cache
    def rewrite(f: sp.Expr) -> sp.Expr:
        return cancelled(f.xreplace(change))

    # The ranges of a law's arguments were checked when it was read.
    outputs = (Variable(y.symbol, replace(y.law, requirements=(), own=()).rewritten(rewrite)) for y in model.outputs)
    parameters = (*new, *(p for p in model.parameters if p.symbol not in old))
    potential = None if model.potential is None else rewrite(model.potential)
    if truth is not None:
        moved = {p.symbol: f.xreplace(truth) for p, f in new.items()}
        truth = {w: value for w, value in truth.items() if w not in old} | moved
    return Scalars(parameters, model.inputs, tuple(outputs), potential), truth


def _grouped(f: sp.Expr, symbols: list[sp.Symbol]) -> Iterator[list[sp.Expr]]:
    """The terms of a sum that hold these symbols, without their other factors, in groups that share those."""
    groups = defaultdict(list)
    for term in sp.Add.make_args(sp.expand_mul(f, deep=False) if is_small(f, 200) else f):
        outside, own = term.as_independent(*symbols, as_Add=False)
        shared = sp.Mul(*(factor for factor in sp.Mul.make_args(outside) if factor.free_symbols))
        if own.has(*symbols):
            groups[shared].append(outside / shared * own)
    yield from groups.values()


def _linear_forms(f: sp.Basic, symbols: list[sp.Symbol]) -> Iterator[sp.Expr]:
    """Forms with constant coefficients, through which alone f depends on the symbols."""
    if f in symbols:
        yield f
    elif f.is_Add:
        for terms in _grouped(f, symbols):
            cores = [term.as_independent(*symbols, as_Add=False)[1] for term in terms]
            yield sp.Add(*(term for term, core in zip(terms, cores, strict=True) if core in symbols))
            yield from (form for core in cores if core not in symbols for form in _linear_forms(core, symbols))
    elif f.has(*symbols):
        yield from (form for arg in f.args for form in _linear_forms(arg, symbols))


def _by_linear_forms(model: Scalars, truth: Point | None) -> Setting | None:
    """A basis of the forms that is orthogonal in the prior's covariance has independent normal laws."""
    formulas = _formulas(model)
    normal = [p for p in _independent(model) if p.law.family == "Normal" and formulas.has(p.symbol)]
    symbols = [p.symbol for p in normal]
    if len(normal) < 2 or (model.potential is not None and model.uses_truth):
        return None
    rows = sp.Matrix([[form.diff(w) for w in symbols] for form in dict.fromkeys(_linear_forms(formulas, symbols))])
    # The rank of anything but fractions would need a test for zero.
    if not all(entry.is_Rational for entry in rows):
        return None
    rows, pivots = rows.rref()
    if not 0 < len(pivots) < len(normal):
        return None
    means, variances = (sp.Matrix([p.law.arguments[k] for p in normal]) for k in (0, 1))
    duals, new, old = list[tuple[sp.Matrix, sp.Matrix]](), {}, sp.zeros(len(normal), 1)
    for i, pivot in enumerate(pivots):
        form = rows[i, :].T
        for earlier, dual in duals:
            form -= earlier * form.dot(dual)
        variance = form.dot(spread := form.multiply_elementwise(variances))
        duals.append((form, spread / variance))
        law = FAMILIES["normal"].law(form.dot(means), sp.sqrt(variance))
        new[Variable(symbols[pivot], law)] = form.dot(sp.Matrix(symbols))
        old += symbols[pivot] * spread / variance
    return _changed(model, truth, dict(zip(symbols, old, strict=True)), new)


def _by_pair(model: Scalars, truth: Point | None) -> Setting | None:
    formulas = _formulas(model)
    free = [p for p in _independent(model) if formulas.has(p.symbol)]
    for first, second in combinations(free, 2):
        x, y = first.symbol, second.symbol
        for merged in dict.fromkeys(_combinations(formulas, x, y)):
            if (inverse := _inverse(merged, x)) is None or not _sees_only(model, merged, inverse, x, y):
                continue
            with suppress(NoClosedForm):
                law = Law(tuple(_law_of(merged, first, second)))
                fewer, point = _changed(model, truth, {x: inverse, y: y}, {Variable(x, law): merged})
                if all(value.is_finite for value in (point or {}).values()):
                    return fewer, point
    return None


def _combinations(formulas: sp.Tuple, x: sp.Symbol, y: sp.Symbol) -> Iterator[sp.Expr]:
    """The sums x^p + c y^q and the products x y^q that occur, up to a factor or a power."""
    for node in sp.preorder_traversal(formulas):
        if node.is_Add and node.has(x) and node.has(y):
            for terms in _grouped(node, [x, y]):
                own = [[term for term in terms if term.free_symbols == {w}] for w in (x, y)]
                if len(own[0]) == len(own[1]) == 1:
                    (a, p), (b, q) = own[0][0].as_coeff_exponent(x), own[1][0].as_coeff_exponent(y)
                    if a.is_number and b.is_number and p in (1, 2) and q.is_Integer and q:
                        yield x**p + b / a * y**q
        elif node.is_Mul:
            p, q = (node.as_powers_dict().get(w, 0) for w in (x, y))
            if p and q and (q / sp.S(p)).is_Integer:
                yield x * y ** (q / sp.S(p))
            elif p and q and (p / sp.S(q)).is_Integer:
                yield x ** (p / sp.S(q)) * y


def _inverse(merged: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    """An x at which the combination has the value that the symbol x now stands for."""
    rest, own = merged.as_independent(x, as_Add=merged.is_Add)
    power = own.as_base_exp()[1]
    return (x - rest if merged.is_Add else x / rest) ** (1 / power) if power in (1, 2) else None


def _sees_only(model: Scalars, merged: sp.Expr, inverse: sp.Expr, x: sp.Symbol, y: sp.Symbol) -> bool:
    """Whether y drops out, and the sign of x does not matter where the combination hides it."""
    fewer, _ = _changed(model, None, {x: inverse, y: y}, {})
    held = _formulas(model) if model.potential is None else model.potential
    left = _formulas(fewer) if fewer.potential is None else fewer.potential
    signs = (x, model.stars[x]) if merged.has(x**2) else ()
    return not left.has(y, model.stars[y], sp.I) and all(held.xreplace({w: -w}) == held for w in signs)


def _law_of(merged: sp.Expr, first: Variable, second: Variable) -> Pieces:
    laws = []
    for parameter in (first, second):
        own = merged.as_independent(parameter.symbol, as_Add=merged.is_Add)[1]
        c, power = own.as_coeff_exponent(parameter.symbol)
        laws.append(scaled(raised([p for p in parameter.law.parts if isinstance(p, Continuous)], power), c))
    pieces = of_sum(*laws) if merged.is_Add else of_product(*laws)
    # A difference such as erf − erf loses all its digits in a tail. These sums have simple zeros at worst.
    for node in (node for piece in pieces for node in piece.weight.atoms(sp.Add)):
        if not node.is_polynomial(VALUE) and node.diff(VALUE).as_coeff_exponent(VALUE)[0].has(VALUE):
            raise NoClosedForm
    return pieces
