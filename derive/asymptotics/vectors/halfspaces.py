"""Laws that see the signs of w·x + b, with any prior, for inputs that have a positive density about the boundaries.

Moving a boundary by δ changes the law on a slab of thickness |δw·x + δb|/|w|. Its mean over the boundary is a norm on
the hyperplanes near the true one, so γ = 1, and d is the dimension of the family of hyperplanes that the prior reaches.
"""

from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.branches import branch_switches
from derive.asymptotics.constants import concluded
from derive.asymptotics.narration import EXCHANGE, exponent_step
from derive.asymptotics.tameness import has_tame_prior
from derive.asymptotics.vectors.boolean import function_of
from derive.asymptotics.vectors.formula import tally
from derive.asymptotics.vectors.means import (
    is_continuous,
    is_positive_between,
    log_density_at,
    row_log_density,
    row_moments,
    support,
)
from derive.asymptotics.vectors.notation import plural
from derive.asymptotics.vectors.offsets import Unit, with_offset
from derive.asymptotics.vectors.scores import are_independent
from derive.asymptotics.vectors.standin import Derive, last, scalar_priors, scalar_truth, stand_in
from derive.asymptotics.vectors.trees import unmoved
from derive.distance.fields import Fields, overlap
from derive.distance.signs import Outputs, counted, rewritten
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.steps import step
from derive.model.families import FAMILIES
from derive.model.laws import VALUE
from derive.model.rows import Row, names_in
from derive.model.scalars import Variable, domain_of
from derive.results import Dimension, Step

_NEAR = sp.Rational(1, 10**6)
_OTHER_ZEROS = "the prior and the law are as regular at the other zeros of Δ, which have the same boundaries, as at w*"


@dataclass(frozen=True, eq=False)
class Arrangement:
    """The outputs in a sign for each unit, and the unit's switch: its field plus an offset."""

    subject: Subject
    seen: Fields
    outputs: Outputs
    switches: dict[sp.Symbol, sp.Expr]

    @property
    def noise(self) -> list[Variable]:
        """The scalar parameters that the law holds outside the signs."""
        held = {name for y in self.outputs for name in names_in(y.law)}
        return scalar_priors(self.subject.model, (name for name in self.seen.scalars if name in held))

    def unit(self, s: sp.Symbol) -> Unit:
        node = next(term for term in sp.Add.make_args(self.switches[s]) if term in self.seen.fields)
        offset = self.switches[s] - node
        biases = scalar_priors(self.subject.model, offset.free_symbols & set(self.seen.scalars))
        if offset.free_symbols and not (
            len(offset.free_symbols) == len(biases) == 1 and offset.diff(biases[0].symbol).is_number
        ):
            raise Undecided("the offset of a boundary is neither a constant nor linear in one parameter")
        return Unit(self.seen.fields[node], offset, biases[0] if biases else None)


def half_spaces(model: Arrangement, local: bool, derive: Derive) -> Dimension:
    subject, noise = model.subject, model.noise
    if model.seen.loose:
        raise Undecided(f"the input {model.seen.loose[0].name} is used apart from an inner product with the weights")
    units = {s: model.unit(s) for s in model.switches}
    _check_design(subject, list(units.values()), noise)
    values = scalar_truth(subject, (v.symbol for v in noise)) or domain_of(noise).samples(1, seed=7)[0]
    function = function_of(rewritten(model.outputs, lambda f: f.xreplace(values)), list(units))
    if noise and len(function.units) < len(units):
        raise Undecided("a unit has no influence at these values of the other parameters")
    if not function.units:
        return unmoved()
    felt = [units[s] for s in function.units]
    if subject.truth is not None:
        _check_truth(subject, felt)
    count = sum(unit.freedom for unit in felt)
    rows = [(unit.field.w, unit.freedom - unit.field.n) for unit in felt]
    gammas, d, steps = [sp.S.One] * count, sp.S(count), _boundary_steps(felt)
    if noise:
        rest = _noise_result(model, derive, local)
        assert rest.d is not None and rest.gamma is not None
        names = ", ".join(v.symbol.name for v in noise)
        because = "with the boundaries in place the signs are known, which leaves a model in these parameters alone"
        steps.append(step("‹the other parameters add› {}", rest.d, because=f"{because}: {names}"))
        gammas, d = [*gammas, *rest.gamma], d + rest.d
    sizes = tally(rows) if not any(Row(subject.model, (v.symbol,), 1).entry.shape for v in noise) else None
    result = Dimension("proved", d, sp.S.Zero, tuple(gammas), steps=tuple(steps))
    result = replace(result, d_symbolic=None if sizes is None else sizes + d - count)
    constant, why = None, "the zeros of Δ were not counted" if len(units) > 1 or noise else ""
    if not why:
        result, constant, why = with_offset(subject, felt[0], function.influence(0), result)
    result = replace(
        result, steps=(*result.steps, exponent_step(gammas, d) if len(set(gammas)) == 1 else _mixed_step(gammas, d))
    )
    because = "the zeros of Δ are the parameters that give the true boundaries, and Δ grows alike at all of them"
    because += f". There is no constant, since {why}" * bool(why)
    found = concluded(result, constant, because, (EXCHANGE,) * (subject.truth is None))
    if subject.truth is None or local or found.constant_value is not None:
        return found
    if has_tame_prior(subject.model):
        return concluded(result, None, because, (_OTHER_ZEROS,))
    reason = "the prior may have a pole or a heavy tail along the ray of zeros of Δ. With --local, only w* counts"
    return replace(result, status="bound", reason=reason)


def _mixed_step(gammas: list[sp.Expr], d: sp.Expr) -> Step:
    kinds = list(dict.fromkeys(gammas))
    template = "‹, and ›".join(["γ = {} ‹in› {}"] * len(kinds)) + " ‹of the directions›,  d(w*) = {}"
    formulas = (f for gamma in kinds for f in (gamma, sp.S(gammas.count(gamma))))
    return step(template, *formulas, d, because=exponent_step(gammas[:1], d).reason)


def _check_design(subject: Subject, units: list[Unit], noise: list[Variable]) -> None:
    rows, biases = [unit.field.x for unit in units], [unit.bias for unit in units if unit.bias]
    if overlap(list(set(rows))) or any(rows.count(x) > x.n for x in set(rows)):
        raise Undecided(
            "the units share some of their inputs, or outnumber them, so not every pattern of signs need occur"
        )
    if len({*biases, *noise}) < len(biases) + len(noise):
        raise Undecided("a bias is shared between units, or is also used outside its sign")
    for unit in units:
        w, x = unit.field.w, unit.field.x
        laws = [*w.kinds, *([unit.bias.law] if unit.bias else [])]
        if (w.laws is None and w.radius is None) or not all(map(is_continuous, laws)):
            raise Undecided("the prior of a boundary must have a density, on a sphere or for independent weights")
        reach = _NEAR if unit.offset == 0 else sp.oo
        inside = x.kinds and all(is_positive_between(law, -reach, reach) for law in x.kinds)
        alone = rows.count(x) == 1
        if not (inside or (unit.offset == 0 and x.radius is not None) or (alone and _cuts_inputs(subject, unit))):
            raise Undecided(
                f"the inputs {x.entry.line.name} were not shown to have a positive density "
                + ("about 0" if unit.offset == 0 else "everywhere")
                + ", so the boundary may miss them for some w*"
            )
        row_moments(x)


def _cuts_inputs(subject: Subject, unit: Unit) -> bool:
    """Whether the boundary passes through the box or the sphere that the inputs fill, at w* or for almost every w*."""
    w, x, truth = unit.field.w, unit.field.x, subject.truth
    if x.radius is None and not (x.kinds and all(is_positive_between(law, *support(law)) for law in x.kinds)):
        return False
    if truth is None:
        ends = [side * end for law in x.kinds for side, end in zip((-1, 1), support(law), strict=True)]
        room = (w.radius or 0) * (x.radius or sp.Min(*ends))
        offsets = (
            [unit.offset.xreplace({unit.bias.symbol: b}) for b in support(unit.bias.law)]
            if unit.bias
            else [unit.offset]
        )
        return bool(
            w.radius
            and room > 0
            and all(abs(offset) < room or (unit.bias and abs(offset) == room) for offset in offsets)
        )
    offset, values = unit.offset.xreplace(scalar_truth(subject, unit.offset.free_symbols)), w.values(truth)
    if x.laws is None:
        return bool(offset**2 < x.radius**2 * sum(a**2 for a in values))  # type: ignore[operator]
    box = {law: support(law) for law in x.kinds}
    spans = [sorted(a * end for end in box[law]) for a, law in zip(values, x.laws, strict=True) if a != 0]
    return bool(sum(low for low, _ in spans) < -offset < sum(high for _, high in spans))


def _check_truth(subject: Subject, units: list[Unit]) -> None:
    truth = subject.truth
    assert truth is not None
    for x in {unit.field.x for unit in units}:
        if not are_independent([unit.field.w.values(truth) for unit in units if unit.field.x == x]):
            raise Undecided(
                "w* = 0 has no direction" if len(units) == 1 else "the true weights are 0 or linearly dependent"
            )
    for unit in units:
        w, inside = unit.field.w, True
        if unit.bias is not None:
            (value,) = scalar_truth(subject, [unit.bias.symbol]).values()
            inside = log_density_at(unit.bias.law, value, {}) is not None
        # Where the scale is free and the prior holds 0 inside, a smaller multiple of w* lies inside too.
        laws = [*w.kinds, *([unit.bias.law] if unit.bias else [])]
        shrinks = unit.offset.as_coeff_Add()[0] == 0 and all(
            is_positive_between(law, *support(law)) and support(law)[0] < 0 < support(law)[1] for law in laws
        )
        on_edge = row_log_density(w, truth, {}) is None or not inside
        if on_edge and w.radius is None and not shrinks:
            raise Undecided("w* lies on an edge of the prior, which may reach fewer boundaries near the true one")


def _noise_result(model: Arrangement, derive: Derive, local: bool) -> Dimension:
    """Every pattern of signs has a positive probability, and which does not matter to d."""
    subject, names = model.subject, [variable.symbol for variable in model.noise]
    formulas = sp.Tuple(*(f for y in model.outputs for f in y.law.formulas()))
    if any(s.has(*names) and not s.has(VALUE) for s in branch_switches(formulas)):
        raise Undecided(
            "a parameter outside the inner products decides a branch, so the units' influence varies with it"
        )
    source = counted(model.outputs, list(model.switches))
    coins = [Variable(c, FAMILIES["binomial"].law(sp.S(len(units)), sp.S.Half)) for c, units in source.classes.items()]
    truth = {name.name: value for name, value in scalar_truth(subject, names).items()} or None
    found = last(derive(stand_in(subject, model.noise, coins, source.outputs, truth), local))
    if found.status != "proved" or found.gamma is None or not all(is_continuous(v.law) for v in model.noise):
        raise Undecided(
            f"the model in the other parameters alone has no single γ for each direction. {found.reason}".strip(" .")
        )
    return found


def _boundary_steps(units: list[Unit]) -> list[Step]:
    first = units[0]
    because = (
        "the law changes on a slab about the true boundary, where the inputs have a positive density. The slab's mass "
        "is a norm on the changes of the hyperplane"
    )
    if len(units) > 1:
        because += f". So it is for each of the {len(units)} units with influence, since all patterns of signs occur"
    families = {
        (False, False, False): "the length of w plays no part",
        (False, True, False): "the fixed offset lets the length of w move the boundary",
        (False, True, True): "the weights and the bias count, less their common scale",
        (True, False, False): "w lies on a sphere",
        (True, True, False): "w lies on a sphere, and the offset is fixed",
        (True, True, True): "w lies on a sphere, and the bias adds one dimension",
    }
    reasons = dict.fromkeys(families[u.field.w.radius is not None, u.offset != 0, u.bias is not None] for u in units)
    count = sum(unit.freedom for unit in units)
    return [
        step(
            "‹boundary: ›{} = 0" + "‹, and so on›" * (len(units) > 1),
            first.field.formula + first.offset,
            because=because,
        ),
        step(f"‹the prior reaches boundaries in {plural(count, 'dimension')}›", because="; ".join(reasons)),
    ]
