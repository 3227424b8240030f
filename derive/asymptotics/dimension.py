"""The symbolic half, from a model to its `Dimension`."""

import math
from collections.abc import Iterator
from dataclasses import replace

from derive.asymptotics.atlas import Atlas
from derive.asymptotics.averaged import averaged
from derive.asymptotics.narration import distance_steps
from derive.asymptotics.pointwise import pointwise
from derive.asymptotics.vectors.formula import in_sizes
from derive.asymptotics.vectors.routes import whole
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.model.scalars import MOST_COMPONENTS
from derive.results import Dimension
from numeric.effort import OutOfReach

_FEW_PARAMETERS = 3
_STRENGTH = ("undecided", "estimated", "bound", "proved")


def dimension(subject: Subject, local: bool = False, symbolic: tuple[str, ...] = ()) -> Iterator[Dimension]:
    """Ever fuller results, each of which is true as it stands."""
    return (in_sizes(result, subject.model, symbolic) for result in _results(subject, local))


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
    model, delta = subject.scalars, subject.delta
    yield (start := Dimension("undecided", delta=delta.closed, steps=tuple(distance_steps(model, delta))))
    derive = averaged if subject.point is None and model.uses_truth else pointwise
    yield from derive(Atlas(subject), start, local)
