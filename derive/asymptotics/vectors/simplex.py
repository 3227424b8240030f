"""A categorical law whose K probabilities have a Dirichlet prior.

Δ = 1 - Σ √(p p*). It grows like (p - p*)²/(8 p*) where p* > 0, and like p/2 where p* = 0.
"""

from collections import Counter
from dataclasses import replace

import sympy as sp

from derive.algebra.domain import Domain
from derive.algebra.forms import logarithm
from derive.asymptotics.constants import concluded
from derive.asymptotics.hypotheses import NAMES
from derive.asymptotics.narration import EXCHANGE, exponent_step
from derive.asymptotics.vectors.formula import lengths
from derive.asymptotics.vectors.notation import at_truth, fresh
from derive.distance.subject import Subject
from derive.language.steps import step
from derive.language.vectors import Total, component, starred
from derive.model.elaboration import Elaborated, Entry
from derive.model.laws import Atom, Dirichlet, Law
from derive.results import Dimension, Hypothesis


def simplex_of(model: Elaborated) -> Entry | None:
    """The entry, if the one output takes a different value with each of its components as the probability."""
    if len(model.outputs) != 1 or not isinstance(law := model.outputs[0].law, Law):
        return None
    labels = {part.value for part in law.parts if isinstance(part, Atom) and part.value.is_number}
    for entry in model.prior:
        if isinstance(entry.law, Dirichlet) and all(a.is_number for a in entry.law.weights):
            names = {component(entry.symbol, (i,)) for i in range(entry.shape[0])}
            if len(labels) == len(law.parts) == len(names) and {part.weight for part in law.parts} == names:
                return entry
    return None


def _log_gamma(a: sp.Expr) -> sp.Expr:
    return sp.loggamma(a, evaluate=False)


def categorical(subject: Subject, entry: Entry) -> Dimension:
    assert isinstance(entry.law, Dirichlet)
    weights, (size,), i = entry.law.weights, entry.shape, fresh(subject.model, "i")
    p, total = component(entry.symbol, (i.name,)), sp.Add(*weights)
    delta = 1 - Total(sp.sqrt(p * starred(p)), i, size)
    values = subject.truth[entry.line.name].flat() if subject.truth else [None] * size
    pairs = Counter(zip(weights, values, strict=True))
    empty = [a for a, x in zip(weights, values, strict=True) if x == 0]
    term = (p - starred(p)) ** 2 / (8 * starred(p))
    leading = Total(sp.Piecewise((term, starred(p) > 0), (p / 2, True)) if empty else term, i, size)
    smooth = sp.Rational(size - len(empty) - 1, 2)
    d, gammas = smooth + sp.Add(*empty), [sp.S.One] * len(empty) + [sp.S(2)] * (2 * smooth)
    growth = exponent_step(gammas, d)
    if empty:
        because = "each positive probability but one adds ½. One that is 0 has γ = 1, and adds its Dirichlet weight"
        growth = step("d(w*) = {}", d, because=because)
    steps = (
        step("Δ(w, w*) = {}", delta, because="the squared Hellinger distance 1 − Σ_y √(P P*)"),
        step("Δ ≈ {}", leading, because="the probabilities sum to 1, so that det J = 1/Π p* in all of them but one"),
        growth,
    )
    constant = sp.Add(*(n * _log_gamma(a) for (a, _), n in pairs.items())) - _log_gamma(total)
    for (a, x), n in pairs.items():
        if x == 0:
            constant -= n * (_log_gamma(a) + a * sp.log(2))
        elif x is None:
            constant -= n * (a - sp.S.Half) * (_digamma(a) - _digamma(total))
        else:
            constant -= n * (a - sp.S.Half) * logarithm(x, Domain())
    averaged = subject.truth is None
    covered = "the simplex has a finite dimension, so polynomially many Δ-balls cover it"
    findings = (
        (True, f"K = {size}"),
        (False, "P_w/P_w* is unbounded as a probability → 0"),
        (True, covered) if averaged else (None, "nothing is averaged, since w* is fixed"),
    )
    result = Dimension("proved", d, sp.S.Zero, tuple(gammas) if set(empty) <= {1} else None, steps=steps)
    result = replace(
        result,
        delta=at_truth(subject, delta),
        leading=at_truth(subject, leading),
        d_symbolic=None if empty else (lengths(entry)[0] - 1) / 2,
        hypotheses=tuple(Hypothesis(name, *found) for name, found in zip(NAMES, findings, strict=True)),
    )
    because = "Laplace's method at w*, the only zero of Δ" + ", averaged over w*" * averaged
    return concluded(result, constant - smooth * sp.log(8 * sp.pi), because, (EXCHANGE,) * averaged, averaged)


def _digamma(a: sp.Expr) -> sp.Expr:
    return sp.polygamma(0, a, evaluate=a < 12)
