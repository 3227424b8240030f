"""Which of the paper's conditions a model meets, and so from which sides I_m ≈ d ln m follows.

From below, I_m ≥ F(m) by (9), and Fatou's lemma gives liminf F(m)/ln m ≥ d with no condition at all. From above, (7)
needs finitely many outputs or a bounded likelihood ratio, and then the limit must pass through the prior average.
Both (5) and (9) rest on that average, so neither says anything of I_m at one w*.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import sympy as sp

from derive.algebra.branches import branch_switches, on
from derive.algebra.domain import Domain
from derive.algebra.patience import attempt
from derive.asymptotics.exchange import exchange, has_finite_entropy
from derive.asymptotics.narration import EXCHANGE
from derive.distance.outcomes import scenarios
from derive.distance.ratio import bounded_ratio
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.vectors import starred
from derive.model.laws import Lattice
from derive.model.scalars import Scalars
from derive.results import Dimension, Hypothesis, Status
from numeric.effort import OutOfReach

NAMES = ("finitely many outputs", "bounded likelihood ratio", "exchange of limit and average")
LOWER_TERMS = "the terms after d ln m may be averaged over w* too"
_SECONDS = 3.0
_FAR = sp.S(10) ** 9

Finding = tuple[bool | None, str]


def hypotheses(model: Scalars, averaged: bool = True, homogeneous: bool = False) -> tuple[Hypothesis, ...]:
    """In the order of `NAMES`. A model is `homogeneous` if a symmetry makes every w* alike."""

    def average(model: Scalars) -> Finding:
        if not averaged or not model.uses_truth:
            return None, "nothing is averaged, since w* is fixed"
        return (True, "by symmetry, every w* gives the same integral") if homogeneous else exchange(model)

    def no_outputs(_: Scalars) -> Finding:
        return None, "a potential has no outputs"

    tests = (finite_outputs, bounded_ratio) if model.potential is None else (no_outputs, no_outputs)
    return tuple(Hypothesis(name, *_tried(test, model)) for name, test in zip(NAMES, (*tests, average), strict=True))


def _tried(test: Callable[[Scalars], Finding], model: Scalars) -> Finding:
    def found() -> Finding:
        try:
            return test(model)
        except (Undecided, OutOfReach) as why:
            return None, str(why)

    return attempt(found, _SECONDS) or (None, "the model is too intricate for this test")


def finite_outputs(model: Scalars) -> Finding:
    counts, exact = [], True
    for laws in zip(*(scenario.outcomes() for scenario in scenarios(model)), strict=True):
        name, values = laws[0].y.name, {label for law in laws for label, p in law.labels if p != 0}
        spans = []
        for scenario, law in zip(scenarios(model), laws, strict=True):
            if law.density:
                return False, f"{name} has a density"
            if part := law.lattice:
                domain = model.domain + scenario.domain
                low, high = domain.enclosure(part.low)[0], domain.enclosure(part.high)[1]
                if high - low == math.inf:
                    if _is_endless(part, law.y, domain):
                        return False, f"{name} takes infinitely many values"
                    return None, f"no bound on the values of {name} was found"
                spans.append((math.ceil(low), math.floor(high)))
                exact = (
                    exact and (part.high - part.low).is_Integer and not any(True for _ in branch_switches(part.weight))
                )
        low, high = min((a for a, _ in spans), default=1), max((b for _, b in spans), default=0)
        counts.append(high - low + 1 + sum(not (v.is_Integer and low <= v <= high) for v in values))
        exact = exact and len(set(spans)) < 2
    return True, f"K {'=' if exact else '≤'} {math.prod(counts)}"


def _is_endless(part: Lattice, y: sp.Symbol, domain: Domain) -> bool:
    """Whether the values have no end, and far out their mass is one formula that is not 0."""
    endless = {sp.oo, *(r.variable for r in domain.ranges if r.high == sp.oo)}
    tails = [(_FAR, sp.oo)] * (part.high in endless) + [(-sp.oo, -_FAR)] * (part.low == -sp.oo)
    masses = (on(domain.extended(y, *tail), part.weight) for tail in tails)
    return any(p != 0 and not any(s.has(y) for s in branch_switches(p)) for p in masses)


def sides(status: Status, found: tuple[Hypothesis, ...], finite_entropy: bool = False) -> tuple[str, ...]:
    """For a d that is averaged over the prior. An upper bound on d still bounds I_m from above."""
    finite, bounded, exchanged = (hypothesis.holds for hypothesis in found)
    upper = status in ("proved", "bound") and bool(finite_entropy or (exchanged and (finite or bounded)))
    return ("lower",) * (status == "proved") + ("upper",) * upper


def hypotheses_of(subject: Subject) -> tuple[Hypothesis, ...]:
    try:
        return hypotheses(subject.scalars, subject.truth is None, subject.symmetry is not None)
    except Undecided as why:
        return tuple(Hypothesis(name, None, str(why)) for name in NAMES)


def _is_averaged(subject: Subject) -> bool:
    stars = {starred(w.symbol).name for w in subject.model.prior}
    potential = subject.model.potential
    return subject.truth is None and (
        potential is None or any(v.name.partition("[")[0] in stars for v in potential.free_symbols)
    )


def with_hypotheses(result: Dimension, subject: Subject, found: tuple[Hypothesis, ...]) -> Dimension:
    """The result with the hypotheses that apply, its sides, and without the assumption that they discharge."""
    proved = result.sides
    if not proved and subject.truth is None and subject.model.potential is None:
        exchanged = bool(found[-1].holds)
        proved = sides(
            result.status, found, exchanged and bool(attempt(lambda: has_finite_entropy(subject.scalars), 1))
        )
    steps = result.steps
    if found[-1].holds:
        # Uniform integrability of F/ln m settles d, but not the constant.
        steps = tuple(
            replace(s, assuming=tuple(LOWER_TERMS if a == EXCHANGE else a for a in s.assuming)) for s in steps
        )
    outputs, averaged = subject.model.potential is None, _is_averaged(subject)
    found = tuple(h for h, applies in zip(found, (outputs, outputs, averaged), strict=True) if applies)
    return replace(result, hypotheses=found, sides=proved, steps=steps)
