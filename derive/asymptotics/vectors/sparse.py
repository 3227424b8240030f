"""One half-space whose weights have an atom at 0.

The weights that share the zeros of w* have a positive mass, and among them the model is a half-space in the k others.
"""

import sympy as sp

from derive.asymptotics.constants import concluded
from derive.asymptotics.narration import EXCHANGE
from derive.asymptotics.tameness import has_tame_prior
from derive.asymptotics.vectors.boolean import function_of
from derive.asymptotics.vectors.halfspaces import Arrangement
from derive.asymptotics.vectors.marginals import log_prior
from derive.asymptotics.vectors.means import (
    is_continuous,
    is_positive_between,
    row_moments,
    spread_mass,
)
from derive.asymptotics.vectors.trees import unmoved
from derive.errors import Undecided
from derive.language.steps import step
from derive.model.laws import Atom, Continuous
from derive.model.rows import names_in
from derive.results import Dimension


def is_sparse(model: Arrangement) -> bool:
    field, *others = model.seen.fields.values()
    parts = [part for law in field.w.kinds for part in law.parts if not isinstance(part, Continuous)]
    only_zeros = parts and all(isinstance(part, Atom) and part.value == 0 for part in parts)
    return bool(only_zeros and not (others or model.noise or model.seen.loose or any(map(names_in, field.w.kinds))))


def sparse_half_space(model: Arrangement, local: bool) -> Dimension:
    (s,), truth = model.switches, model.subject.truth
    unit = model.unit(s)
    w, x, biases = unit.field.w, unit.field.x, [unit.bias] if unit.bias else []
    if not (x.kinds and all(is_positive_between(law, -sp.oo, sp.oo) for law in x.kinds)):
        raise Undecided("the weights are sparse, and the inputs were not shown to have a positive density everywhere")
    if not all(is_continuous(b.law) for b in biases):
        raise Undecided("both the weights and the bias have atoms in their priors")
    row_moments(x)
    if not function_of(model.outputs, [s]).units:
        return unmoved()
    if truth is None:
        masses = [(spread_mass(law), n) for law, n in w.kinds.items()]
        count, empty = sp.Add(*(n * p for p, n in masses)), sp.Mul(*((1 - p) ** n for p, n in masses))
    elif log_prior(model.subject, [w], biases) is None:
        raise Undecided("w* lies on an edge of the prior, which may reach fewer boundaries near the true one")
    elif not (local or has_tame_prior(model.subject.model)):
        raise Undecided("the prior may have a pole or a heavy tail along the zeros of Δ. With --local, only w* counts")
    else:
        count = sp.S(sum(value != 0 for value in w.values(truth)))
        empty = sp.S(int(count == 0))
    d = count - (1 - empty if unit.offset == 0 else 0)
    because = (
        "weights with the same zeros as w* have a positive prior mass. In the k others the model is a half-space, "
        "with γ = 1"
        + ", whose length plays no part. With k = 0 there is no boundary, and d(w*) = 0"
        * (unit.offset == 0)
    )
    steps = [step("d(w*) = k" + " − 1" * (unit.offset == 0) + "‹, where› k ‹true weights are not› 0", because=because)]
    steps.append(step("d = {}", d, because="the mean over the prior" if truth is None else f"here k = {count}"))
    result = Dimension("proved", d, sp.S.Zero, None if truth is None else (sp.S.One,) * d, steps=tuple(steps))
    because = "Laplace's method. There is no constant, since the law of the boundary was not found"
    return concluded(result, None, because, (EXCHANGE,) * (truth is None))
