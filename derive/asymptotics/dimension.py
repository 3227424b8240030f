"""The symbolic half, from a model to its `Dimension`."""

import math
from collections.abc import Iterator
from dataclasses import replace

from derive.algebra.patience import attempt
from derive.asymptotics.atlas import Atlas
from derive.asymptotics.averaged import averaged
from derive.asymptotics.narration import distance_steps
from derive.asymptotics.pointwise import pointwise
from derive.asymptotics.singular.generic import of_redundant_regression
from derive.asymptotics.singular.route import Singular
from derive.asymptotics.vectors.formula import in_sizes
from derive.asymptotics.vectors.routes import whole
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.model.scalars import MOST_COMPONENTS
from derive.results import Dimension
from numeric.effort import OutOfReach

_FEW_PARAMETERS = 3
_SECONDS_TO_CHOOSE, _SECONDS_FOR_RANK, _SECONDS_TO_RESOLVE = 2.0, 5.0, 30.0
_STRENGTH = ("undecided", "estimated", "bound", "proved")


def dimension(subject: Subject, local: bool = False, symbolic: tuple[str, ...] = ()) -> Iterator[Dimension]:
    """Ever fuller results, each of which is true as it stands."""
    return (in_sizes(result, subject.model, symbolic) for result in _by_either_route(subject, local))


def _by_either_route(subject: Subject, local: bool) -> Iterator[Dimension]:
    """Resolution goes first where the zeros are not isolated and regular. An expansion gives γ, and more constants."""
    singular = Singular(subject, local)
    if not singular.applies:
        yield from _results(subject, local)
        return
    ranks = None if subject.model.potential is not None else attempt(singular.ranks, _SECONDS_TO_CHOOSE)
    at_truth, generic, count = ranks or (0, 0, 0)
    best = None
    if count > max(at_truth, 1):
        for result in _stopping(singular.results(_SECONDS_TO_RESOLVE if at_truth < generic else _SECONDS_TO_CHOOSE)):
            if result.d is not None:
                yield (best := result)
        is_small = count <= _FEW_PARAMETERS and best is not None and best.constant_value is None
        if best is not None and at_truth < generic and (best.status == "proved" or not is_small):
            return
        if best is not None and best.status == "proved" and not is_small and not local:
            return
    last = best
    for result in _results(subject, local):
        if best is None or _improves(result, best):
            yield (last := result)
    if last is not None and last.status != "proved":
        for result in _stopping(singular.results(_SECONDS_TO_RESOLVE)):
            if result.d is None and last.d is None:
                both = f"{last.reason}. Resolution does not apply either: {result.reason}"
                yield replace(last, reason=both if subject.model.potential is None else result.reason)
            elif result.d is not None and (last.d is None or result.status == "proved" or result.d <= last.d):
                yield replace(result, delta=result.delta or last.delta)


def _improves(result: Dimension, best: Dimension) -> bool:
    if result.status != "proved" or best.status != "proved":
        return result.status == "proved"
    is_same = (result.d, result.loglog) == (best.d, best.loglog)
    return is_same and (result.constant_value is not None or best.constant_value is None)


def _results(subject: Subject, local: bool) -> Iterator[Dimension]:
    """With vectors whole where a method fits, and then by components if those may give more."""
    first = None
    for first in _stopping(whole(subject, local, _results)):
        if first.d is not None:
            yield first
    model = subject.model
    sizes = [sum(math.prod(entry.shape) for entry in table) for table in (model.prior, model.inputs, model.outputs)]
    if first is None:
        yield from _stopping(_by_components(subject, local))
    elif first.status == "proved" and (first.constant_value is not None or sizes[0] > _FEW_PARAMETERS):
        return
    elif max(sizes) > MOST_COMPONENTS:
        yield first
    else:
        # Its reason stands if time runs out.
        yield first
        for result in _stopping(_by_components(subject, local)):
            if first.d is None or _STRENGTH.index(result.status) >= _STRENGTH.index(first.status):
                yield replace(result, d_symbolic=first.d_symbolic if first.d == result.d else None)


def _stopping(results: Iterator[Dimension]) -> Iterator[Dimension]:
    """The results, the last with the reason if the work stopped short of d."""
    result = Dimension("undecided")
    try:
        for result in results:
            yield result
    except (Undecided, OutOfReach) as why:
        yield result if result.status == "proved" else replace(result, reason=str(why))


def _by_components(subject: Subject, local: bool) -> Iterator[Dimension]:
    model = subject.scalars
    if subject.point is None and (found := attempt(lambda: of_redundant_regression(model), _SECONDS_FOR_RANK)):
        yield found
        return
    delta = subject.delta
    yield (start := Dimension("undecided", delta=delta.closed, steps=tuple(distance_steps(model, delta))))
    derive = averaged if subject.point is None and model.uses_truth else pointwise
    yield from derive(Atlas(subject), start, local)
