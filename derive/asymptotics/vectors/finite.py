"""Models in which only finitely many laws can be told apart, so that F is bounded and d = 0."""

from dataclasses import replace

import sympy as sp

from derive.algebra.domain import Domain
from derive.asymptotics.constants import concluded
from derive.asymptotics.hypotheses import NAMES
from derive.asymptotics.vectors.boolean import function_of
from derive.asymptotics.vectors.means import COMPONENT, is_finite_prior, log_mass_of_atoms, row_entropy
from derive.asymptotics.vectors.notation import at_truth
from derive.distance.fields import Fields
from derive.distance.signs import Outputs
from derive.distance.subject import Subject
from derive.language.steps import step
from derive.model.laws import Atom
from derive.model.rows import law_of, names_in
from derive.model.scalars import Variable
from derive.results import Dimension, Hypothesis
from numeric.inert import nesting

Signs = tuple[Outputs, dict[sp.Symbol, sp.Expr]]


def finitely_many(subject: Subject, seen: Fields, signs: Signs | None) -> Dimension | None:
    """`signs` are given if the law sees no more of the fields than the signs of their switches."""
    fields, scalars = seen.fields.values(), [law_of(subject.model, name) for name in seen.scalars]
    finite_scalars = all(law and is_finite_prior([law]) for law in scalars)
    if finite_scalars and all(field.w.kinds and is_finite_prior(field.w.kinds) for field in fields):
        because = "the prior has finitely many atoms"
    elif (
        signs is not None
        and subject.truth is None
        and not (seen.scalars or seen.loose)
        and all(field.x.kinds and is_finite_prior(field.x.kinds) for field in fields)
    ):
        because = "the inputs take finitely many values, so the weights give only finitely many rules"
    else:
        return None
    told = step("Δ = 0 ‹on a set of positive prior mass›", because=because)
    bounded = "F and I_m are at most the logarithm of the number of laws"
    findings = [(None, "it is not needed, since the laws are finitely many")] * 2 + [(True, bounded)]
    hypotheses = tuple(Hypothesis(name, *found) for name, found in zip(NAMES, findings, strict=True))
    result = Dimension("proved", sp.S.Zero, sp.S.Zero, (), steps=(told,), d_symbolic=sp.S.Zero, hypotheses=hypotheses)
    if subject.truth is None:
        result = replace(result, sides=("lower", "upper"))
    if signs is not None and (found := _ising(subject, seen, signs, result)) is not None:
        return found
    return concluded(result, None, "the integral tends to that mass, which was not computed")


def _ising(subject: Subject, seen: Fields, signs: Signs, result: Dimension) -> Dimension | None:
    """A perceptron whose weights are each ±a. No two of these point the same way, so w* is the only zero of Δ."""
    (node, field), *others = seen.fields.items()
    w, (outputs, switches) = field.w, signs
    if others or seen.scalars or seen.loose or list(switches.values()) != [node] or not field.x.is_isotropic:
        return None
    sizes = ({abs(p.value) if isinstance(p, Atom) else 0 for p in Variable(COMPONENT, law).parts} for law in w.kinds)
    if any(len(own) > 1 or 0 in own for own in sizes) or any(map(names_in, w.kinds)):
        return None
    if not (function := function_of(outputs, list(switches))).units:
        return None
    delta = function.influence(0) * sp.acos(w.cosine, evaluate=False) / sp.pi
    told = step("Δ(w, w*) = {}", delta, because="the inputs are isotropic, so Δ is proportional to the angle")
    result = replace(result, delta=None if nesting(delta) else at_truth(subject, delta), steps=(told, *result.steps))
    constant = row_entropy(w, Domain()) if subject.truth is None else -log_mass_of_atoms(w, subject.truth, {})
    return concluded(result, constant, "the integral tends to the mass of w*, since no other atom points the same way")
