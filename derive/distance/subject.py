"""A checked model with its true parameter, in the coordinates that both halves work in."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import sympy as sp

from derive.algebra.domain import Point
from derive.distance.divergences import Distance, hellinger
from derive.distance.symmetry import Tree, tree_of
from derive.errors import Undecided
from derive.model.checks import checked
from derive.model.elaboration import Elaborated
from derive.model.scalars import Scalars, scalars
from derive.model.source import Source
from derive.model.truth import Truth, coordinates, read_truth


@dataclass(frozen=True)
class Question:
    """A model and the text of w*, which is empty for an average over the prior. `place` is where w* was given."""

    source: Source
    at: tuple[tuple[str, str], ...] = ()
    place: str = "at"


@dataclass(frozen=True, eq=False)
class Subject:
    model: Elaborated
    truth: Truth | None

    @cached_property
    def symmetry(self) -> Tree | None:
        found = tree_of(self.model)
        for unit in found.units.values() if found else ():
            if self.truth and all(x == 0 for x in unit.w.values(self.truth)):
                raise Undecided("w* = 0 has no direction")
        return found

    @cached_property
    def scalars(self) -> Scalars:
        return self.symmetry.reduced if self.symmetry else scalars(self.model)

    @cached_property
    def point(self) -> Point | None:
        """w* in the scalar coordinates. None if results are averaged over it, or do not depend on it."""
        if self.symmetry:
            return dict.fromkeys(self.symmetry.angles.values(), sp.S.Zero)
        return coordinates(self.model, self.scalars, self.truth) if self.truth else None

    @property
    def delta(self) -> Distance:
        return hellinger(self.scalars, self.point)


@lru_cache(maxsize=16)
def subject_of(question: Question) -> Subject:
    model = checked(question.source)
    return Subject(model, read_truth(model, dict(question.at), question.place))
