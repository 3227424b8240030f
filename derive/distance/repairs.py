"""Laws Q for the upper bound (6), where Q = P makes it infinite."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import sympy as sp

from derive.algebra.branches import branch_switches, cases
from derive.algebra.domain import Domain, Point
from derive.distance.divergences import Distance, relative_entropy
from derive.distance.outcomes import Outcome, scenarios
from derive.errors import Undecided
from derive.model.laws import Continuous, Lattice
from derive.model.scalars import Scalars

SLACK = sp.Dummy("slack", positive=True)
"""How far Q is from P: the δ or the r of the description."""

_RANGE = Domain().extended(SLACK, sp.S.Zero, sp.S.One)
_ANY_WIDTH = Domain().extended(SLACK, sp.S.Zero, sp.oo)


@dataclass(frozen=True)
class Repaired:
    """D_Q as a function of `SLACK`, which `description` calls `letter`. The paper's own Q is `canonical`."""

    distance: Distance
    description: str
    letter: str
    canonical: bool = False


def repairs(model: Scalars, truth: Point | None) -> Iterator[Repaired]:
    """Choices of Q, the better first."""
    outcomes = [outcome for scenario in scenarios(model) for outcome in scenario.outcomes()]
    if all(outcome.is_finite for outcome in outcomes):
        labels = labels_that_occur(model)

        def smoothed(true: list[Outcome], other: list[Outcome]) -> tuple[list[Outcome], list[Outcome]]:
            p, q = (_joint(laws, labels) for laws in (true, other))
            return [p], [q.rewritten(lambda mass: (1 - SLACK) * mass + SLACK / len(labels))]

        distance = relative_entropy(model, truth, smoothed, _RANGE)
        yield Repaired(distance, f"Q = (1 − δ) P + δ/{len(labels)}", "δ", canonical=True)
        return
    if (wider := widened(model, truth)) is not None:
        yield Repaired(wider, "Q is P widened: each moving end of its support is pushed out by r", "r")
    labels_of = {o.y: {label for other in outcomes if other.y == o.y for label, _ in other.labels} for o in outcomes}
    distance = relative_entropy(model, truth, lambda p, q: (p, [_padded(law, labels_of[law.y]) for law in q]), _RANGE)
    yield Repaired(
        distance, "Q = (1 − δ) P + δ R for each output, where R is uniform on labels and Cauchy on the line", "δ"
    )


def widened(model: Scalars, truth: Point | None) -> Distance | None:
    """D_Q with each moving end of an output's support pushed out by `SLACK`, if there is such an end."""
    moving, outcomes = set(model.symbols), (law for scenario in scenarios(model) for law in scenario.outcomes())
    if not any(o.density and not o.labels and sp.Tuple(o.density.low, o.density.high).has(*moving) for o in outcomes):
        return None
    return relative_entropy(model, truth, lambda p, q: (p, [_widened(law, moving) for law in q]), _ANY_WIDTH)


@lru_cache(maxsize=16)
def label_count(model: Scalars) -> int | None:
    """K, the number of joint values that the outputs can take, if that is finite."""
    outcomes = [outcome for scenario in scenarios(model) for outcome in scenario.outcomes()]
    if all(outcome.is_finite for outcome in outcomes):
        return len(labels_that_occur(model))
    parts = [outcome.lattice for outcome in outcomes if outcome.lattice and not (outcome.labels or outcome.density)]
    count = sp.Mul(*(part.high - part.low + 1 for part in parts))
    return int(count) if len(parts) == len(outcomes) == len(model.outputs) and count.is_Integer else None


@lru_cache(maxsize=16)
def is_deterministic(model: Scalars) -> bool:
    outcomes = [outcome for scenario in scenarios(model) for outcome in scenario.outcomes()]
    masses = (value for outcome in outcomes for mass in outcome.weights() for _, value in cases(mass, Domain()))
    return all(outcome.is_finite for outcome in outcomes) and all(value in (0, 1) for value in masses)


def _joint(laws: list[Outcome], labels: list[tuple[sp.Expr, ...]]) -> Outcome:
    masses = (sp.Mul(*(law.probability(each) for law, each in zip(laws, label, strict=True))) for label in labels)
    return Outcome(laws[0].y, tuple((sp.S(k), mass) for k, mass in enumerate(masses)))


def labels_that_occur(model: Scalars) -> list[tuple[sp.Expr, ...]]:
    found: dict[tuple[sp.Expr, ...], None] = {}
    for scenario in scenarios(model):
        tables = [outcome.labels for outcome in scenario.outcomes()]
        if sp.prod(map(len, tables)) > 256:
            raise Undecided("the outputs have more than 256 combinations of labels")
        for combination in product(*tables):
            label, masses = zip(*combination, strict=True)
            mass = sp.Mul(*masses)
            if (
                label not in found
                and mass != 0
                and (not list(branch_switches(mass)) or scenario.average(mass, model.domain) != 0)
            ):
                found[label] = None
    return list(found)


def _widened(law: Outcome, moving: set[sp.Symbol]) -> Outcome:
    """The affine image of the law whose moving ends lie further out."""
    if (part := law.density) is None or law.labels:
        return law
    below, above = (SLACK if end.free_symbols & moving else 0 for end in (part.low, part.high))
    if part.low == -sp.oo or part.high == sp.oo:
        weight = part.weight.xreplace({law.y: law.y + below - above})
    else:
        ratio = (part.high - part.low) / (part.high - part.low + below + above)
        weight = ratio * part.weight.xreplace({law.y: part.low + ratio * (law.y - part.low + below)})
    return replace(law, density=Continuous(weight, part.low - below, part.high + above))


def _padded(law: Outcome, labels: set[sp.Expr]) -> Outcome:
    """Mixed with a fixed law that is positive wherever this one can be. A lattice is left as it is."""
    shares = len(labels) + bool(law.density)
    if isinstance(law.lattice, Lattice):
        return law
    masses = tuple(
        (k, (1 - SLACK) * law.probability(k) + SLACK / shares) for k in sorted(labels, key=sp.default_sort_key)
    )
    density = (1 - SLACK) * law.whole_density() + SLACK / (shares * sp.pi * (1 + law.y**2))
    return Outcome(law.y, masses, None, law.density and Continuous(density, -sp.oo, sp.oo))
