"""A law that sees its fields through predictors η = w·x + b, as a scalar model with each η for a parameter."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import mpmath
import sympy as sp

from derive.algebra.domain import Point
from derive.algebra.rank import vanishes
from derive.asymptotics.atlas import Atlas
from derive.asymptotics.vectors.means import is_continuous, is_gaussian, row_moments, support
from derive.asymptotics.vectors.notation import fresh, is_short
from derive.asymptotics.vectors.standin import scalar_priors, stand_in
from derive.distance.fields import Field, Fields, overlap
from derive.distance.signs import Outputs, rewritten
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.steps import step
from derive.language.vectors import component
from derive.model.families import FAMILIES
from derive.model.laws import VALUE, Law
from derive.model.rows import Row, law_of, names_in
from derive.model.scalars import Scalars, Variable
from derive.results import Step
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import values_at
from numeric.inert import nesting
from numeric.switches import derivative

Interval = tuple[sp.Expr, sp.Expr]
_MOST_PREDICTORS = 16
_MOST_LOOSE = 2
MOST_WRITTEN = 4
"""A stand-in with no more parameters, and one predictor, is expanded. Others are only tested for their rank."""

FINITE = "J is finite. How the information in η grows was tested against the tails of the inputs only at sample points"


@dataclass(frozen=True)
class Predictor:
    """η = Σ scale × field + `offset`, which is 0 or a multiple of one scalar parameter.

    One that is not made of fields has no terms, and its range is the `span`.
    """

    symbol: sp.Symbol
    terms: tuple[tuple[sp.Expr, Field], ...]
    offset: sp.Expr
    span: Interval | None = None

    @property
    def bias(self) -> sp.Symbol | None:
        return next(iter(self.offset.free_symbols), None)

    @property
    def formula(self) -> sp.Expr:
        return sp.Add(*(scale * field.formula for scale, field in self.terms)) + self.offset


@dataclass(frozen=True, eq=False)
class Predicted:
    """`outputs` are in the predictors, the other `scalars` and the other `inputs`, such as an exposure.

    `idle` predictors were set to 0 by a symmetry.
    """

    subject: Subject
    predictors: tuple[Predictor, ...]
    scalars: tuple[Variable, ...]
    outputs: Outputs
    inputs: tuple[Variable, ...] = ()
    idle: tuple[Predictor, ...] = ()

    @property
    def fields(self) -> list[Field]:
        return [field for predictor in self.predictors for _, field in predictor.terms]

    @property
    def etas(self) -> list[sp.Symbol]:
        return [predictor.symbol for predictor in self.predictors]

    @cached_property
    def biases(self) -> list[Variable]:
        return scalar_priors(self.subject.model, (p.bias for p in self.predictors if p.bias is not None))

    @cached_property
    def prior(self) -> list[Variable]:
        """Of the stand-in. Any positive density on the range of each predictor will do."""
        return [
            *(Variable(p.symbol, _law_on(*p.span or _range(self.subject, p))) for p in self.predictors),
            *self.scalars,
        ]

    @property
    def margins(self) -> list[sp.Expr]:
        """What must be positive for the law to be defined."""
        return [r.margin for y in self.outputs for r in y.law.requirements if r.margin.free_symbols]

    def at(self, point: Point | None) -> Subject:
        truth = point and {name.name: value for name, value in point.items()}
        return stand_in(self.subject, self.prior, self.inputs, self.outputs, truth or None)

    @cached_property
    def _stand_in(self) -> Subject:
        return self.at(None)

    @cached_property
    def atlas(self) -> Atlas:
        return Atlas(self._stand_in)

    @property
    def flat(self) -> Scalars:
        return self._stand_in.scalars

    def step(self) -> Step:
        shown = [(p.symbol, p.formula - sum(q.formula for q in self.idle)) for p in self.predictors[:3]]
        template = ",  ".join(["{} = {}"] * len(shown)) + "‹, and so on›" * (len(self.predictors) > 3)
        because = "the law sees the weights and the inputs only through " + ("these" if self.predictors[1:] else "this")
        if self.idle:
            because += ", since adding the same to every inner product leaves it as it is"
        if not all(is_short(formula) for _, formula in shown):
            return step("{} ‹is an inner product of weights and inputs›", self.etas[0], because=because)
        return step(template, *(f for pair in shown for f in pair), because=because)

    def without_shift(self) -> "Predicted | None":
        """The same with the last predictor at 0, if adding one function of x to them all changes nothing."""
        shapes = {(tuple(field.x for _, field in p.terms), p.bias is None) for p in self.predictors}
        if len(self.predictors) < 2 or len(shapes) > 1 or any(field.w.radius is not None for field in self.fields):
            return None
        (point,) = self.flat.domain.samples(1, seed=11)
        for formula in (f for y in self.outputs for f in y.law.arguments or y.law.formulas()):
            slope = sp.Add(*(derivative(formula, eta) for eta in self.etas))
            if not vanishes(slope, dict.fromkeys(slope.free_symbols, sp.Rational(3, 7)) | point):
                return None
        outputs = rewritten(self.outputs, lambda f: f.xreplace({self.etas[-1]: sp.S.Zero}))
        return replace(self, predictors=self.predictors[:-1], outputs=outputs, idle=self.predictors[-1:])

    def check_tails(self, information: sp.Expr) -> tuple[str, ...]:
        """That ⟨information × |x|²⟩ is finite, as far as can be told, and what is then assumed."""
        rows = [field.x for field in self.fields]
        for x in rows:
            row_moments(x)
        unbounded = [law for x in rows for law in x.kinds if sp.oo in map(abs, support(law))]
        return self.check_growth(information, not unbounded, all(map(is_gaussian, unbounded)))

    def check_growth(self, information: sp.Expr, inputs_are_bounded: bool, tails_are_gaussian: bool) -> tuple[str, ...]:
        if not information.has(*self.etas):
            return ()
        self._check_ends(information)
        # A difference of two probabilities cancels hundreds of digits so far out.
        domain, digits = self.flat.domain, 4 if nesting(information) else 500
        for eta in (r for r in domain.ranges if r.variable in self.etas and not inputs_are_bounded):
            for end in (end for end in (eta.low, eta.high) if end.is_infinite):
                far = [domain.samples(1)[0] | {eta.variable: sp.sign(end) * 10**k} for k in (1, 2, 3)]
                try:
                    sizes = [mpmath.log(1 + size) for size in values_at(information, far, digits, Budget(3e6))]
                except OutOfReach:
                    sizes = [mpmath.nan] * 3
                bounded, exponential = sizes[2] <= max(sizes[:2]) + 0.01, sizes[2] <= 15 * max(sizes[1], 1)
                if not (bounded or (exponential and tails_are_gaussian)):
                    raise Undecided(
                        "the Fisher information grows with w·x, and the tails of the inputs may make its mean infinite"
                    )
        return (FINITE,)

    def _check_ends(self, information: sp.Expr) -> None:
        """Inputs that bring η to a finite end shrink η - η* in step, which makes up for a double pole and no more."""
        domain = self.flat.domain
        for eta in (r for r in domain.ranges if r.variable in self.etas):
            for end, side in ((end, side) for end, side in ((eta.low, 1), (eta.high, -1)) if end.is_finite):
                near = [domain.samples(1)[0] | {eta.variable: end + side * sp.S(10) ** -k} for k in (4, 8)]
                try:
                    coarse, fine = values_at(information * (eta.variable - end) ** 2, near, 4, Budget(3e6))
                except OutOfReach:
                    coarse = fine = mpmath.nan
                if not fine <= 1.01 * coarse:
                    raise Undecided("the Fisher information may have a pole at an end of the range of w·x")


def predicted(subject: Subject, seen: Fields) -> Predicted:
    if any(overlap([field.x], seen.loose) for field in seen.fields.values()) or len(seen.loose) > _MOST_LOOSE:
        raise Undecided(f"the input {seen.loose[0].name} is used apart from an inner product with the weights")
    if len(seen.fields) > _MOST_PREDICTORS:
        raise Undecided(f"the law is a smooth function of more than {_MOST_PREDICTORS} inner products")
    model, groups = subject.model, _companions(seen)
    groups = [group for group in groups if not seen.fields.keys().isdisjoint(group)]
    predictors, values = [], Point()
    for k, group in enumerate(groups):
        first = next(node for node in seen.fields if node in group)
        side = sp.sign(group[first])
        terms = tuple((side * group[node], field) for node, field in seen.fields.items() if node in group)
        offsets = [side * scale * node for node, scale in group.items() if node not in seen.fields]
        if len(offsets) > 1 or overlap([field.x for _, field in terms]):
            raise Undecided("a sum holds two biases, or two weights for one input")
        eta = component(fresh(model, "η"), (k,) if len(groups) > 1 else ())
        predictors.append(Predictor(eta, terms, sp.Add(*offsets)))
        values |= dict.fromkeys(group, sp.S.Zero) | {first: eta / terms[0][0]}
    scalars = scalar_priors(model, (name for name in seen.scalars if name not in values))
    names = {variable.symbol for variable in scalars}
    for variable in scalar_priors(model, seen.scalars):
        if not is_continuous(variable.law) or (variable.symbol in names and not names_in(variable.law) <= names):
            raise Undecided(
                f"the prior of {variable.symbol.name} has atoms, or parameters that the output does not use"
            )
    for field in seen.fields.values():
        if field.w.laws is None and field.w.radius is None:
            raise Undecided(f"the weights {field.w.entry.line.name} must each have a law, or lie on a whole sphere")
    inputs = scalar_priors(model, seen.loose)
    if inputs and (predictors[1:] or len(scalars) >= MOST_WRITTEN or any(names_in(v.law) for v in inputs)):
        raise Undecided(f"the input {seen.loose[0].name} is used apart from an inner product with the weights")
    outputs = rewritten(seen.outputs, lambda f: f.xreplace(values))
    return Predicted(subject, tuple(predictors), tuple(scalars), outputs, tuple(inputs))


def _companions(seen: Fields) -> list[dict[sp.Expr, sp.Expr]]:
    """Fields and scalars that occur only as terms of the same sums, in the same ratio. Each has its coefficient."""
    places: dict[sp.Expr, dict[sp.Basic, sp.Expr]] = defaultdict(dict)
    names, done = {*seen.fields, *seen.scalars}, set[sp.Basic]()

    def visit(f: sp.Basic) -> None:
        if f in names:
            places[f][f] = sp.S.One
        elif f not in done:
            done.add(f)
            for term in f.args:
                node = next((g for g in sp.Mul.make_args(term) if g in names), None) if f.is_Add else None
                if node is not None and (term / node).is_number:
                    places[node][f] = places[node].get(f, 0) + term / node
                else:
                    visit(term)

    for y in seen.outputs:
        for formula in y.law.formulas():
            visit(formula)
    groups: dict[frozenset[tuple[sp.Basic, sp.Expr]], dict[sp.Expr, sp.Expr]] = defaultdict(dict)
    for node in (*seen.fields, *seen.scalars):
        plainest = min(places[node], key=lambda total: (total.has(VALUE), sp.default_sort_key(total)), default=None)
        scale = places[node].get(plainest, sp.S.One)
        groups[frozenset((total, c / scale) for total, c in places[node].items())][node] = scale
    return list(groups.values())


def _range(subject: Subject, predictor: Predictor) -> Interval:
    ranges = [(scale, _range_of_field(field)) for scale, field in predictor.terms]
    if predictor.bias is not None and (law := law_of(subject.model, predictor.bias)):
        ranges.append((predictor.offset / predictor.bias, support(law)))
    ends = [_times((scale, scale), interval) for scale, interval in ranges]
    return sp.Add(*(low for low, _ in ends)), sp.Add(*(high for _, high in ends))


def _range_of_field(field: Field) -> Interval:
    if field.w.laws is None or field.x.laws is None:
        reach = _longest(field.w) * _longest(field.x)
        return -reach, reach
    pairs = [(w, x, 1) for w, x in zip(field.w.laws, field.x.laws, strict=True)]
    if len(field.w.kinds) == len(field.x.kinds) == 1:
        pairs = [(*pairs[0][:2], field.n)]
    ends = [[n * end for end in _times(support(w), support(x))] for w, x, n in pairs]
    return sp.Add(*(low for low, _ in ends)), sp.Add(*(high for _, high in ends))


def _longest(row: Row) -> sp.Expr:
    if row.laws is None:
        return sp.oo if row.radius is None else row.radius
    return sp.sqrt(sp.Add(*(n * sp.Max(*map(abs, support(law))) ** 2 for law, n in row.kinds.items())))


def _times(a: Interval, b: Interval) -> Interval:
    corners = [sp.S.Zero if 0 in (x, y) else x * y for x in a for y in b]
    return sp.Min(*corners), sp.Max(*corners)


def _law_on(low: sp.Expr, high: sp.Expr) -> Law:
    if low.is_finite and high.is_finite:
        return FAMILIES["uniform"].law(low, high)
    if low.is_infinite and high.is_infinite:
        return FAMILIES["normal"].law(sp.S.Zero, sp.S.One)
    law = FAMILIES["exponential"].law(sp.S.One).affine(*((low, sp.S.One) if low.is_finite else (high, -sp.S.One)))
    assert isinstance(law, Law)
    return law
