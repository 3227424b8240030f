"""The whole derivation: d and the constant, and what is said beside them."""

from collections.abc import Iterator

from derive.asymptotics.dimension import dimension
from derive.distance.subject import Subject
from derive.results import Dimension


def derived(subject: Subject, local: bool, order: int | None, symbolic: tuple[str, ...]) -> Iterator[Dimension]:
    """Ever fuller results, each of which is true as it stands."""
    return dimension(subject, local, symbolic)
