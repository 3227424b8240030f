"""A law that sees one long sum η = Σ c_j(w) φ_j(x): regression on basis functions, interactions or correlated inputs.

If the φ_j are linearly independent, every change of the coefficients c_j moves η for some x. So the sum adds 1/γ for
each dimension of the family of coefficients that the prior reaches, which is the rank of ∂c/∂w.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import sympy as sp

from derive.algebra.domain import Point
from derive.asymptotics.constants import concluded
from derive.asymptotics.narration import EXCHANGE, exponent_step
from derive.asymptotics.vectors.conditions import of_sum
from derive.asymptotics.vectors.growth import QUADRATIC_MEAN, Growth, other_zeros, uniform_growth
from derive.asymptotics.vectors.jacobian import Coefficients
from derive.asymptotics.vectors.means import is_continuous, log_density_at
from derive.asymptotics.vectors.notation import fresh, plural
from derive.asymptotics.vectors.predictors import Predicted, Predictor
from derive.asymptotics.vectors.shapes import Shapes
from derive.asymptotics.vectors.standin import Derive, scalar_priors, scalar_truth, with_ancestors
from derive.distance.fields import scalar_outputs
from derive.distance.signs import Outputs, rewritten
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.steps import step
from derive.language.vectors import Total, component, spelled_out
from derive.model.elaboration import Elaborated
from derive.model.laws import VALUE, Atom
from derive.model.rows import declared_law, is_parameter, names_in
from derive.model.scalars import domain_of
from derive.results import Dimension
from numeric.evaluate import exact, values_at

_FEWEST_COMPONENTS = 17
"""Below this the methods for components are quick, and say more."""

_MOST_COMPONENTS = 3000
_SECONDS = 5.0


@dataclass(frozen=True, eq=False)
class LongSum:
    """`terms` gives the coefficient of each function of the inputs, and `outputs` hold `eta` for their sum."""

    eta: sp.Symbol
    terms: dict[sp.Expr, sp.Expr]
    outputs: Outputs
    scalars: tuple[sp.Symbol, ...]


def long_sum_of(model: Elaborated) -> LongSum | None:
    count = sum(math.prod(entry.shape) for entry in (*model.prior, *model.inputs))
    if not _FEWEST_COMPONENTS <= count <= _MOST_COMPONENTS or (outputs := scalar_outputs(model)) is None:
        return None
    outputs = rewritten(outputs, cache(lambda f: _in_free_variables(model, f)))
    formulas = sp.Tuple(*(f for y in outputs for f in y.law.formulas()))
    totals = dict.fromkeys(_moving(node) for node in sp.preorder_traversal(formulas) if node.is_Add)
    eta = fresh(model, "η")
    for total in (total for total in totals if len(total.free_symbols) > _FEWEST_COMPONENTS // 2):
        if (terms := _separated(model, total)) is not None:
            found = rewritten(outputs, cache(lambda f, total=total: _named(f, total, eta)))
            left = {name for y in found for name in names_in(y.law)} - {eta}
            if left.isdisjoint(total.free_symbols) and all(is_parameter(model, name) for name in left):
                return LongSum(eta, terms, found, tuple(sorted(left, key=str)))
    return None


def _in_free_variables(model: Elaborated, f: sp.Basic) -> sp.Basic:
    """In components, with the entries that are formulas in others written out."""
    f = spelled_out(f)
    laws = {name: declared_law(model, name) for name in f.free_symbols - {VALUE}}
    parts = {name: law.parts[0] for name, law in laws.items() if law and len(law.parts) == 1}
    values = {name: _in_free_variables(model, p.value) for name, p in parts.items() if isinstance(p, Atom)}
    return f.xreplace(values)


def _moving(total: sp.Add) -> sp.Expr:
    return sp.Add(*(term for term in total.args if not term.is_number and not term.has(VALUE)))


def _named(f: sp.Basic, total: sp.Expr, eta: sp.Symbol) -> sp.Basic:
    """With η wherever a sum holds a multiple of the total."""
    scale, first = sp.Add.make_args(total)[0].as_coeff_Mul()
    if f.is_Add and len(f.args) >= len(sp.Add.make_args(total)):
        ratio = f.as_coefficients_dict()[first] / scale
        if ratio != 0 and _moving(f) == ratio * total:
            return _named(f - _moving(f), total, eta) + ratio * eta
    args = tuple(_named(arg, total, eta) for arg in f.args)
    return f if args == f.args else f.func(*args)


def _separated(model: Elaborated, total: sp.Expr) -> dict[sp.Expr, sp.Expr] | None:
    """The coefficient of each function of the inputs. None if the parameters and the inputs cannot be parted."""

    def terms(f: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
        kinds = {is_parameter(model, name) for name in f.free_symbols}
        if False not in kinds:
            return [(f, sp.S.One)]
        if f.is_Add:
            return [pair for term in f.args for pair in terms(term)]
        if f.is_Mul:
            return [tuple(map(sp.prod, zip(*pairs, strict=True))) for pairs in product(*map(terms, f.args))]
        if True not in kinds:
            return [(sp.S.One, f)]
        if isinstance(f, sp.Piecewise) and len(f.args) == 2 and f.args[1].cond is sp.true:
            (inside, condition), (outside, _) = f.args
            if not any(is_parameter(model, name) for name in condition.free_symbols):
                return terms(outside) + terms((inside - outside) * sp.Piecewise((1, condition), (0, True)))
        raise Undecided("inseparable")

    found: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    try:
        for coefficient, shape in terms(total):
            scale, shape = shape.as_coeff_Mul()
            found[shape].append(scale * coefficient)
    except Undecided:
        return None
    return {shape: sp.Add(*parts) for shape, parts in found.items()} if len(found) > 1 else None


def through_sum(subject: Subject, found: LongSum, local: bool, derive: Derive) -> Dimension:
    model, averaged = subject.model, subject.truth is None
    shapes, coefficients = Shapes(model, found.terms), Coefficients(subject, list(found.terms.values()))
    shapes.check()
    growth = _growth(subject, found)
    assuming = growth.model.check_growth(growth.cost(), shapes.are_bounded, shapes.are_gaussian)
    rank, is_exact = coefficients.rank()
    why = other_zeros(growth.model, _SECONDS) if coefficients.have_atoms or not (averaged or local) else ""
    if coefficients.have_atoms:
        growth.check_on_atoms()
        if why:
            raise Undecided("the prior of the weights has atoms, and other weights may give the same law")
    if not averaged:
        growth.check_at(_true_predictors(subject, found, growth.model), derive)
        why = why or "the coefficients are not linear in the parameters" * (not (local or coefficients.are_simple))
    count, j = rank + len(found.scalars), fresh(model, "j")
    d, whole = count / growth.gamma, not (averaged and coefficients.have_atoms)
    gammas = [growth.gamma] * (count if whole else 0)
    c, phi = (component(fresh(model, letter), (j.name,)) for letter in "cφ")
    steps = (
        step(
            "{} = {}",
            found.eta,
            Total(c * phi, j, len(found.terms)),
            because=f"the law sees the inputs only through this sum of {plural(len(found.terms), 'function')} of them, "
            "whose coefficients hold the parameters. Ball arithmetic shows the functions to be linearly independent",
        ),
        step(
            "‹at one input,› Δ ‹grows like› |η − η*| ‹to the power› {}",
            growth.gamma,
            because="by the expansion of the law in η" + ", and alike in its other parameters" * bool(found.scalars),
            assuming=assuming + (QUADRATIC_MEAN,) * growth.is_smooth,
        ),
        step(
            "rank ∂c/∂w " + ("= {}" if is_exact else "≤ {}"),
            rank,
            because="the dimension of the family of coefficients near the true ones"
            + ", on average over the atoms of the prior" * (not whole),
        ),
        exponent_step(gammas, d)
        if gammas and is_exact
        else step("d " + ("= {}" if is_exact else "≤ {}"), d, because="each dimension adds 1/γ"),
    )
    result = Dimension("bound", d, sp.S.Zero, steps=steps, hypotheses=of_sum(growth.model))
    if not is_exact:
        return replace(result, reason="the coefficients seem to have a lower rank than could be proved")
    result = replace(result, gamma=tuple(gammas) if whole else None)
    if why and not averaged:
        return replace(
            result, reason=f"another zero of Δ could make d smaller: {why}. With --local, only w* itself counts"
        )
    because = "Laplace's method. There is no constant, since J was not written out"
    return concluded(replace(result, status="proved"), None, because, (EXCHANGE,) * averaged)


def _growth(subject: Subject, found: LongSum) -> Growth:
    scalars = scalar_priors(subject.model, found.scalars)
    if not all(is_continuous(v.law) and names_in(v.law) <= set(found.scalars) for v in scalars):
        raise Undecided("the prior of a parameter beside a long sum has atoms, or parameters of its own")
    # The whole line will do for η unless the law needs a positive one, as it may if every term is positive.
    for low in (-sp.oo, sp.S.Zero):
        model = Predicted(subject, (Predictor(found.eta, (), sp.S.Zero, (low, sp.oo)),), tuple(scalars), found.outputs)
        domain = domain_of(model.prior)
        if all(domain.nonnegative(margin) for margin in model.margins):
            break
    else:
        raise Undecided("the law was not shown to be defined for every value of a long sum")
    factors = [f for pair in found.terms.items() for f in pair] if low == 0 else []
    if not all(domain_of(with_ancestors(subject.model, f.free_symbols)).nonnegative(f) for f in factors):
        raise Undecided("the law needs a long sum to be positive, and its terms may not be")
    if (growth := uniform_growth(model)) is None:
        raise Undecided("the law does not change at one rate with a long sum and with its other parameters")
    return growth


def _true_predictors(subject: Subject, found: LongSum, model: Predicted) -> list[Point]:
    """η* and the true scalars, at sample inputs."""
    own = scalar_truth(subject, found.scalars)
    for variable in model.scalars:
        log_density_at(variable.law, own[variable.symbol], own)
    total = sp.Add(*(c.xreplace(scalar_truth(subject, c.free_symbols)) * shape for shape, c in found.terms.items()))
    if not total.free_symbols:
        return [own | {found.eta: total}]
    inputs = with_ancestors(subject.model, total.free_symbols)
    smooth = all(is_continuous(v.law) for v in inputs) and not total.has(sp.Piecewise, sp.Max, sp.Min, sp.sign)
    points = domain_of(inputs).samples(1 if smooth else 2 * len(found.terms), margin=0.1 if smooth else 0.001)
    return [own | {found.eta: exact(value)} for value in set(values_at(total, points, 30))]
