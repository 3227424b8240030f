"""The model's own Δ at sample points, by the cheapest route that does not pass through the formula on the page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp
from mpmath import mpf

from derive.algebra.domain import Point
from derive.algebra.patience import attempt
from derive.checker.models.samples import Sample, at_points, values
from derive.checker.models.told import derivation
from derive.distance.fields import Field, fields_of
from derive.distance.planes import Planes
from derive.distance.subject import Subject
from derive.language.vectors import starred
from derive.model.laws import Sphere
from derive.model.truth import coordinates
from numeric.evaluate import exact
from numeric.inert import nesting

_SECONDS = 3.0


@dataclass(frozen=True)
class Route:
    """`values` gives Δ at samples, by integrals that nest to this `depth`."""

    name: str
    depth: int
    values: Callable[[Sequence[Sample]], list[mpf]]


def angle(field: Field) -> sp.Expr:
    return sp.acos(field.w.cosine, evaluate=False)


def _in_coordinates(formula: sp.Expr, meanings: Point, name: str) -> Route:
    """`meanings` gives coordinates as formulas in w and w*."""

    def at(samples: Sequence[Sample]) -> list[mpf]:
        columns = {x: values(meaning, samples) for x, meaning in meanings.items()}
        own = ({x: exact(column[k]) for x, column in columns.items()} for k in range(len(samples)))
        return at_points(formula, [each.point(formula) | point for each, point in zip(samples, own, strict=True)])

    return Route(name, nesting(formula), at)


def _by_angles(subject: Subject) -> Route | None:
    if not (tree := subject.symmetry):
        return None
    angles = {tree.angles[sign]: angle(field) for sign, field in tree.units.items()}
    return _in_coordinates(subject.delta.formula, angles, "the model's Delta")


def _by_planes(subject: Subject) -> Route | None:
    if (reduced := subject.in_planes()) is None:
        return None
    planes, seen, meanings = reduced.scalars, fields_of(subject.model), {}
    assert isinstance(planes, Planes) and seen is not None
    along = iter(planes.along)
    for field, across in zip(seen.fields.values(), planes.across, strict=True):
        w = field.w
        if w.radius is not None:
            meanings[across] = angle(field)
            continue
        true, p = sp.sqrt(w.inner(True, True)), next(along)
        share = w.inner(False, True) / true
        meanings |= {p: share, across: sp.sqrt(w.inner(False, False) - share**2), starred(p): true}
    return _in_coordinates(reduced.delta.formula, meanings, "the model's Delta")


def _by_components(subject: Subject) -> Route | None:
    if subject.symmetry or subject.in_planes():
        return None
    formula, model = subject.delta.formula, subject.model

    def point(sample: Sample) -> Point:
        if not any(isinstance(entry.law, Sphere) for entry in model.prior):
            return sample.point(formula)
        true, here = (coordinates(model, subject.scalars, each.truth()) for each in (sample, sample.swapped()))
        return here | {starred(w): x for w, x in true.items()}

    return Route("the model's Delta", nesting(formula), lambda samples: at_points(formula, list(map(point, samples))))


@lru_cache(maxsize=16)
def by_definition(subject: Subject) -> Route | None:
    """None if it has too many variables."""
    found = attempt(lambda: _by_angles(subject) or _by_planes(subject) or _by_components(subject), _SECONDS)
    return found if found and found.depth <= 2 else None


def cheapest(subject: Subject, exact_forms: Sequence[sp.Expr]) -> Route | None:
    """`exact_forms` are the derivation's formulas for Δ, which may have done more of the integrals."""
    closed = [form for form in (derivation(subject).delta, *exact_forms) if form is not None]
    routes = [_of(form) for form in closed]
    if all(route.depth for route in routes) or subject.symmetry or not any(e.shape for e in subject.model.prior):
        routes = [*filter(None, [by_definition(subject)]), *routes]
    return min((route for route in routes if route.depth <= 2), key=lambda route: route.depth, default=None)


def _of(formula: sp.Expr) -> Route:
    return Route("the derivation's Delta", nesting(formula), lambda samples: values(formula, samples))
