"""A rule that asks whether x lies in a product of sets, each with its own inputs and parameters: a box, for one.

Let set k have the mass p_k, and let Δ_k be the mass on which it differs from the true one. Near the truth
Δ ≈ κ Σ_k Δ_k Π_(j≠k) p_j*. So if no true set is empty, d adds over the sets, and so does the constant, but for scale.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

import sympy as sp
from sympy.core.relational import Relational

from derive.algebra.branches import is_analytic
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import logarithm
from derive.asymptotics.constants import concluded
from derive.asymptotics.narration import EXCHANGE
from derive.asymptotics.vectors.boolean import function_of
from derive.asymptotics.vectors.conditions import of_box
from derive.asymptotics.vectors.means import mean
from derive.asymptotics.vectors.notation import is_short
from derive.asymptotics.vectors.standin import Derive, last, linked, scalar_priors, scalar_truth, stand_in
from derive.asymptotics.vectors.trees import unmoved
from derive.distance.fields import scalar_outputs
from derive.distance.outcomes import scenarios
from derive.distance.signs import Outputs, rewritten
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.steps import step
from derive.language.vectors import Dot, Sealed, split_name, starred, symbol
from derive.model.elaboration import Elaborated
from derive.model.laws import Law
from derive.model.rows import entry_of, is_parameter, names_in
from derive.model.scalars import MOST_COMPONENTS, Variable
from derive.model.sizes import axis
from derive.results import Dimension

_FEWEST_SETS = 3
_MOST_KINDS = 16
_INSIDE = sp.Dummy("s", real=True)


@dataclass(frozen=True, eq=False)
class Box:
    """The condition of each set, and the outputs in a sign that is positive if all of them hold."""

    sets: list[sp.Basic]
    outputs: Outputs


def _conditions(f: sp.Basic) -> list[sp.Basic] | None:
    """Those that must all hold for f to be true, or for a product of indicators to be 1."""
    if isinstance(f, Sealed):
        return _conditions(f.args[0])
    if isinstance(f, sp.And | sp.Mul):
        parts = list(map(_conditions, f.args))
        return None if None in parts else [condition for part in parts for condition in part or ()]
    if isinstance(f, sp.Piecewise):
        return _conditions(f.args[0].cond) if [branch.expr for branch in f.args] == [1, 0] else None
    if isinstance(f, Relational) and not isinstance(f, sp.Eq | sp.Ne):
        lows = f.lts.args if isinstance(f.lts, sp.Max) else [f.lts]
        highs = f.gts.args if isinstance(f.gts, sp.Min) else [f.gts]
        kind = sp.Lt if isinstance(f, sp.Lt | sp.Gt) else sp.Le
        return [kind(low, high, evaluate=False) for low in lows for high in highs]
    return [f] if isinstance(f, Relational | sp.Or) else None


def box_of(model: Elaborated) -> Box | None:
    found: dict[frozenset[sp.Basic], list[sp.Basic]] = {}

    def is_inside(f: sp.Basic) -> bool:
        conditions = _conditions(f) or []
        if len(groups := linked(conditions)) >= _FEWEST_SETS:
            found[frozenset(conditions)] = [sp.And(*group) for group in groups]
        return len(groups) >= _FEWEST_SETS

    @cache
    def visit(f: sp.Basic) -> sp.Basic:
        if is_inside(f):
            return (_INSIDE + 1) / 2 if isinstance(f, sp.Expr) else _INSIDE > 0
        if isinstance(f, Relational | sp.Or) and is_inside(sp.And(*map(sp.Not, sp.Or.make_args(f)))):
            return _INSIDE < 0
        if f.is_Mul and (scale := f.as_coeff_Mul()[0]) != 1:
            return scale * visit(f / scale)
        args = tuple(map(visit, f.args))
        return f if args == f.args else f.func(*args)

    outputs = scalar_outputs(model) or ()
    if any(f.has(Dot) for y in outputs for f in y.law.formulas()):
        return None
    outputs = rewritten(tuple(replace(y, law=Law(y.law.parts)) for y in outputs), visit)
    if len(found) != 1 or any(names_in(y.law) - {_INSIDE} for y in outputs):
        return None
    return Box(found.popitem()[1], outputs)


@dataclass(frozen=True, eq=False)
class _Kind:
    """One set as a model, its mass in the model's own names, and for each set like it, what those names stand for."""

    subject: Subject
    result: Dimension
    mass: sp.Expr
    places: list[Point]

    @property
    def true_mass(self) -> sp.Expr:
        return self.mass.xreplace(self.subject.point or self.subject.scalars.stars)

    def placed(self, f: sp.Expr) -> list[sp.Expr]:
        return [f.xreplace(names | {starred(a): starred(b) for a, b in names.items()}) for names in self.places]


def _kinds(subject: Subject, box: Box, local: bool, derive: Derive) -> list[_Kind]:
    model = subject.model
    places: dict[tuple[sp.Basic, tuple[Variable, ...], tuple[sp.Expr, ...]], list[Point]] = defaultdict(list)
    for condition in box.sets:
        variables = scalar_priors(model, sorted(condition.free_symbols, key=str))
        if not all(names_in(v.law) <= condition.free_symbols for v in variables):
            raise Undecided("the sides of the box depend on each other through their priors or their inputs")
        stems = {v.symbol: symbol(split_name(v.symbol.name)[0]) for v in variables}
        stems = stems if len(set(stems.values())) == len(stems) else {name: name for name in stems}
        own = tuple(Variable(stems[v.symbol], v.law.rewritten(lambda f, to=stems: f.xreplace(to))) for v in variables)  # type: ignore[misc]
        values = scalar_truth(subject, (name for name in stems if is_parameter(model, name)))
        places[condition.xreplace(stems), own, tuple(values.values())].append({b: a for a, b in stems.items()})
    if len(places) > _MOST_KINDS:
        raise Undecided(f"the box has more than {_MOST_KINDS} different kinds of side")
    kinds = []
    for (condition, own, true), names in places.items():
        prior, inputs = ([v for v in own if is_parameter(model, v.symbol) == side] for side in (True, False))
        if not (prior and inputs):
            raise Undecided("a condition of the box has no parameter, or no input")
        indicator = sp.Piecewise((1, condition), (0, True))
        truth = {v.symbol.name: value for v, value in zip(prior, true, strict=False)} or None
        one = stand_in(subject, prior, inputs, (Variable(box.outputs[0].symbol, Law.rule(indicator)),), truth)
        result = last(derive(one, local))
        if result.status != "proved":
            raise Undecided(f"for one side of the box, {result.reason}")
        kinds.append(_Kind(one, result, _mass(one), names))
    return kinds


def _mass(one: Subject) -> sp.Expr:
    flat = one.scalars
    parts = [s.average(s.outcomes()[0].probability(sp.S.One), flat.domain) for s in scenarios(flat)]
    if None in parts:
        raise Undecided("the mass of the inputs in a side of the box has no closed form")
    mass = sp.Add(*parts)
    # An analytic mass that is positive somewhere is positive almost everywhere.
    anywhere = flat.domain_is_convex and is_analytic(mass, flat.domain)
    if flat.domain.sign(mass.xreplace(one.point or (flat.domain.samples(1)[0] if anywhere else {}))) != 1:
        raise Undecided("a side of the true box may be empty, and then the others have no effect")
    return mass


def in_box(subject: Subject, box: Box, local: bool, derive: Derive) -> Dimension:
    function = function_of(box.outputs, [_INSIDE])
    if not function.units:
        return unmoved()
    kappa, kinds, averaged = function.influence(0), _kinds(subject, box, local, derive), subject.truth is None
    results = [kind.result for kind in kinds for _ in kind.places]
    d, loglog = sp.Add(*(r.d for r in results)), sp.Add(*(r.loglog for r in results))
    gamma = None if any(r.gamma is None for r in results) else tuple(g for r in results for g in r.gamma or ())
    delta, leading = _formulas(kinds, kappa) if len(results) <= MOST_COMPONENTS else (None, None)
    first, others = kinds[0], f". There are {len(kinds)} kinds of set, and the others go likewise" * (len(kinds) > 1)
    steps = (
        step("‹For one set:›", because=f"the rule asks whether x lies in a product of {len(results)} sets{others}"),
        *(s for s in first.result.steps if not s.statement.startswith(("F(m)", "I_m"))),
        step("p = {}", first.mass, because="the mass of the inputs in the set, which is positive at w*"),
        *[step("‹For the box:›  Δ ≈ {}", leading, because="a change of one set shows inside all the others")]
        * is_short(leading),
        step(
            "d = {}", d, because="near w*, Δ is Σ Δ_k Π p_j* over the sets k and the others j, so their directions add"
        ),
    )
    entries = {entry_of(subject.model, name) for names in first.places for name in names.values()}
    alike = len(kinds) == 1 and all(entry.shape == (len(results),) for entry in entries)
    sizes = axis(next(iter(entries)).line.name, 0) * first.result.d if alike else None
    hypotheses = of_box(subject, box.outputs, _INSIDE, [kind.subject for kind in kinds])
    result = Dimension("proved", d, loglog, gamma, delta, leading, steps=steps, d_symbolic=sizes, hypotheses=hypotheses)
    if any(r.constant is None for r in results):
        return concluded(result, None, "Laplace's method. One set has no closed constant", (EXCHANGE,) * averaged)
    constant = d * logarithm(kappa, Domain())
    for kind in kinds:
        flat = kind.subject.scalars
        log = mean(logarithm(kind.mass.xreplace(kind.subject.point or {}), flat.domain), flat.parameters)
        constant += len(kind.places) * (kind.result.constant + (d - kind.result.d) * log)
    because = "the integral is the product of those of the sets, in each of which m is scaled by the others' masses"
    return concluded(result, constant, because, (EXCHANGE,) * averaged)


def _formulas(kinds: list[_Kind], kappa: sp.Expr) -> tuple[sp.Expr | None, sp.Expr | None]:
    """Δ and its leading term. Two sets that differ on a mass Δ_k have the mass (p + p* − Δ_k)/2 in common."""

    def joined(join: type, formulas: list[sp.Expr]) -> sp.Expr:
        return join(*(f for kind, formula in zip(kinds, formulas, strict=True) for f in kind.placed(formula)))

    delta = leading = None
    true = joined(sp.Mul, [kind.true_mass for kind in kinds])
    if all(kind.result.delta is not None for kind in kinds) and not kappa.has(sp.Integral, sp.Sum):
        common = joined(sp.Mul, [(kind.mass + kind.true_mass - kind.result.delta) / 2 for kind in kinds])
        delta = kappa * (joined(sp.Mul, [kind.mass for kind in kinds]) + true - 2 * common)
    if all(kind.result.leading is not None for kind in kinds):
        leading = kappa * true * joined(sp.Add, [kind.result.leading / kind.true_mass for kind in kinds])
    return delta, leading
