"""The symbolic half, from a model to its `Dimension`."""

from collections.abc import Iterator
from dataclasses import replace

from derive.asymptotics.atlas import Atlas
from derive.asymptotics.averaged import averaged
from derive.asymptotics.narration import distance_steps
from derive.asymptotics.pointwise import pointwise
from derive.asymptotics.vectors.formula import in_sizes
from derive.asymptotics.vectors.trees import tree
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.results import Dimension
from numeric.effort import OutOfReach


def dimension(subject: Subject, local: bool = False, symbolic: tuple[str, ...] = ()) -> Iterator[Dimension]:
    """Ever fuller results, each of which is true as it stands."""
    result = Dimension("undecided")
    try:
        if subject.symmetry:
            yield in_sizes(tree(subject, subject.symmetry, local), subject.model, symbolic)
            return
        model, delta = subject.scalars, subject.delta
        yield (result := replace(result, delta=delta.closed, steps=tuple(distance_steps(model, delta))))
        derive = averaged if subject.point is None and model.uses_truth else pointwise
        for result in derive(Atlas(subject), result, local):  # noqa: B020
            yield in_sizes(result, subject.model, symbolic)
    except (Undecided, OutOfReach) as why:
        yield in_sizes(result, subject.model, symbolic) if result.status == "proved" else replace(result, reason=str(why))
