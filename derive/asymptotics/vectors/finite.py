"""Models in which only finitely many laws can be told apart, so that F is bounded and d = 0."""

from dataclasses import replace

import sympy as sp

from derive.asymptotics.constants import concluded
from derive.asymptotics.hypotheses import NAMES
from derive.asymptotics.vectors.means import is_finite_prior
from derive.distance.fields import Fields
from derive.distance.subject import Subject
from derive.language.steps import step
from derive.model.rows import law_of
from derive.results import Dimension, Hypothesis


def finitely_many(subject: Subject, seen: Fields, only_signs: bool) -> Dimension | None:
    """`only_signs` says that the law sees no more of the fields than the signs of their switches."""
    fields, scalars = seen.fields.values(), [law_of(subject.model, name) for name in seen.scalars]
    finite_scalars = all(law and is_finite_prior([law]) for law in scalars)
    if finite_scalars and all(field.w.kinds and is_finite_prior(field.w.kinds) for field in fields):
        because = "the prior has finitely many atoms"
    elif (
        only_signs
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
    return concluded(result, None, "the integral tends to that mass, which was not computed")
