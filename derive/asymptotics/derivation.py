"""The whole derivation: d and the constant, and what is said beside them."""

from collections.abc import Iterator

from derive.asymptotics.dimension import dimension
from derive.asymptotics.hypotheses import hypotheses_of, with_hypotheses
from derive.asymptotics.series_steps import with_series
from derive.distance.subject import Subject
from derive.results import Dimension, Hypothesis


def derived(subject: Subject, local: bool, order: int | None, symbolic: tuple[str, ...]) -> Iterator[Dimension]:
    """Ever fuller results, each of which is true as it stands."""
    found: tuple[Hypothesis, ...] = ()
    for result in dimension(subject, local, symbolic):
        found = result.hypotheses or found
        if not found:
            yield result
            if result.d is None and not result.reason:
                continue
            found = hypotheses_of(subject)
        yield (result := with_hypotheses(result, subject, found))
    if order is not None and result.series is None:
        yield with_series(result, subject, order)
