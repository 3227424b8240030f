"""A checked model with its true parameter, in the coordinates that both halves work in."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

import sympy as sp

from derive.algebra.domain import Point
from derive.distance.divergences import Distance, hellinger
from derive.distance.planes import Planes, planes_of
from derive.distance.symmetry import Tree, tree_of
from derive.errors import Undecided
from derive.model.checks import checked
from derive.model.elaboration import Elaborated
from derive.model.scalars import MOST_COMPONENTS, Scalars, scalars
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

    def in_planes(self) -> "Subject | None":
        """The same in the planes of its fields, if it has that symmetry and is not a tree."""
        return None if self.symmetry or planes_of(self.model) is None else _InPlanes(self.model, self.truth)

    def with_few_components(self) -> "Subject":
        """In planes, if its vectors are too long to be taken apart."""
        tables = self.model.prior, self.model.inputs
        if any(sum(math.prod(entry.shape) for entry in table) > MOST_COMPONENTS for table in tables):
            with suppress(Undecided):
                return self.in_planes() or self
        return self


class _InPlanes(Subject):
    @cached_property
    def scalars(self) -> Planes:
        planes = planes_of(self.model)
        assert planes
        return planes

    @cached_property
    def point(self) -> Point | None:
        return self.scalars.point(self.truth) if self.truth else None


@lru_cache(maxsize=16)
def subject_of(question: Question) -> Subject:
    model = checked(question.source)
    return Subject(model, read_truth(model, dict(question.at), question.place))
