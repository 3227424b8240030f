"""The paper's conditions for a large model, each from a stand-in that shares what the condition is about."""

from dataclasses import replace

import sympy as sp

from derive.algebra.patience import attempt
from derive.asymptotics.exchange import exchange
from derive.asymptotics.hypotheses import NAMES, hypotheses, hypotheses_of
from derive.asymptotics.vectors.halfspaces import Arrangement
from derive.asymptotics.vectors.means import support
from derive.asymptotics.vectors.notation import fresh
from derive.asymptotics.vectors.predictors import Predicted
from derive.asymptotics.vectors.standin import scalar_priors
from derive.distance.fields import Fields
from derive.distance.signs import Outputs, counted, rewritten
from derive.distance.subject import Subject
from derive.model.families import FAMILIES
from derive.model.laws import Atom, Law
from derive.model.rows import Row, names_in
from derive.model.scalars import Scalars, Variable
from derive.results import Hypothesis

_MOST_SHRUNK = 12
_MOST_LAWS = 6
_SECONDS = 3.0
_HOW_FAR = "it depends on how far apart η and η* can be"
_INTRICATE = "the model is too intricate for this test"


def of_predicted(model: Predicted, seen: Fields) -> tuple[Hypothesis, ...]:
    """The stand-in has just the laws that the model has, but it lets η go to an end of its range while η* stays."""
    subject = model.subject
    finite, bounded, exchanged = hypotheses(model.flat, averaged=False)
    laws = [law for field in model.fields for law in field.w.kinds]
    free = all(support(law)[0] < 0 < support(law)[1] for law in laws)
    if bounded.holds is False and not free and any(eta.name in bounded.reason for eta in model.etas):
        bounded = replace(bounded, holds=None, reason=_HOW_FAR)
    return finite, bounded, exchanged if subject.truth else _exchange(subject, seen)


def of_one_field(subject: Subject, seen: Fields) -> tuple[Hypothesis, ...]:
    """With Gaussian inputs, the field and its true value can be any two numbers."""
    eta = Variable(fresh(subject.model, "η"), FAMILIES["normal"].law(sp.S.Zero, sp.S.One))
    prior, inputs = (tuple(scalar_priors(subject.model, names)) for names in (seen.scalars, seen.loose))
    outputs = rewritten(seen.outputs, lambda f: f.xreplace(dict.fromkeys(seen.fields, eta.symbol)))
    finite, bounded, exchanged = hypotheses(Scalars((eta, *prior), inputs, outputs), averaged=False)
    return finite, bounded, exchanged if subject.truth else _exchange(subject, seen)


def of_sum(model: Predicted) -> tuple[Hypothesis, ...]:
    finite, bounded, exchanged = hypotheses(model.flat, averaged=False)
    if bounded.holds is False and model.etas[0].name in bounded.reason:
        bounded = replace(bounded, holds=None, reason=_HOW_FAR)
    return finite, bounded, exchanged if model.subject.truth else replace(exchanged, reason=_INTRICATE)


def of_box(subject: Subject, outputs: Outputs, inside: sp.Symbol, sides: list[Subject]) -> tuple[Hypothesis, ...]:
    """Δ is at most the sum of the distances of the sides, so the exchange holds if it does for each."""
    finite, bounded, exchanged = hypotheses(_one_of(counted(outputs, [inside]).table.laws, []), averaged=False)
    if subject.truth:
        return finite, bounded, exchanged
    found = [hypotheses_of(side)[-1] for side in sides]
    if all(each.holds for each in found):
        return finite, bounded, replace(found[0], reason=f"for each side, {found[0].reason}")
    return finite, bounded, replace(exchanged, reason=_INTRICATE)


def of_arrangement(model: Arrangement, homogeneous: bool) -> tuple[Hypothesis, ...]:
    """Every pattern of signs occurs beside every other, for some w, w* and x."""
    subject, laws = model.subject, counted(model.outputs, list(model.switches)).table.laws
    finite, bounded, exchanged = hypotheses(_one_of(laws, model.noise), subject.truth is None, homogeneous=True)
    if len(laws) > _MOST_LAWS:
        labels = [
            {p.value for law in laws for p in law[k].law.parts if isinstance(p, Atom)} for k in range(len(laws[0]))
        ]
        atomic = all(isinstance(p, Atom) for law in laws for y in law for p in y.law.parts)
        if finite.holds:
            finite = (
                replace(finite, reason=f"K = {sp.prod(map(len, labels))}")
                if atomic
                else replace(finite, reason="each law has finitely many values")
            )
        if bounded.holds:
            bounded = replace(bounded, holds=None, reason=_INTRICATE)
    if homogeneous or subject.truth:
        return finite, bounded, exchanged
    if not model.noise:
        reason = "half-spaces have a finite VC dimension, so polynomially many Δ-balls cover the prior"
        return finite, bounded, Hypothesis(NAMES[2], True, reason)
    return finite, bounded, _exchange(subject, model.seen)


def _one_of(laws: tuple[Outputs, ...], parameters: list[Variable]) -> Scalars:
    """A model with one more parameter, which picks one of these laws, or of a few of them."""
    laws = laws if len(laws) <= _MOST_LAWS else (*laws[:2], laws[-1])
    pick, outputs = sp.Dummy("w", real=True), list(laws[0])
    for k, other in enumerate(laws[1:], 1):
        chosen = (a.law.unless(pick > k, b.law) for a, b in zip(outputs, other, strict=True))
        outputs = [replace(y, law=law) for y, law in zip(outputs, chosen, strict=True) if isinstance(law, Law)]
    choice = Variable(sp.Symbol("law", real=True), FAMILIES["uniform"].law(sp.S.Zero, sp.S(len(laws))))
    return Scalars((*parameters, choice), (), rewritten(tuple(outputs), lambda f: f.xreplace({pick: choice.symbol})))


def _exchange(subject: Subject, seen: Fields) -> Hypothesis:
    """That is about the kinds of function and of tail, so one component for each law in a vector will do."""
    prior, inputs = (scalar_priors(subject.model, names) for names in (seen.scalars, seen.loose))

    def shrunk(row: Row, among: list[Variable]) -> sp.Expr:
        kinds = list(row.kinds) if row.radius is None else [FAMILIES["uniform"].law(-row.radius, row.radius)]
        own = [
            Variable(sp.Symbol(f"{row.names[0].name} {len(among) + k}".replace("[", "("), real=True), law)
            for k, law in enumerate(kinds)
        ]
        among += own
        return sp.Add(*(variable.symbol for variable in own))

    fields = {node: shrunk(field.w, prior) * shrunk(field.x, inputs) for node, field in seen.fields.items()}
    held = {name for variable in (*prior, *inputs) for name in names_in(variable.law)}
    if len(prior) > _MOST_SHRUNK or not held <= {*seen.scalars, *seen.loose} or 0 in fields.values():
        return Hypothesis(NAMES[2], None, _INTRICATE)
    small = Scalars(tuple(prior), tuple(inputs), rewritten(seen.outputs, lambda f: f.xreplace(fields)))
    return Hypothesis(NAMES[2], *attempt(lambda: exchange(small), _SECONDS) or (None, _INTRICATE))
