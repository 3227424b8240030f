"""Each model of the catalogue, against direct quadrature of the definition of Δ."""

from dataclasses import replace

import pytest
import sympy as sp

from derive.asymptotics.derivation import derived
from derive.distance.divergences import hellinger
from derive.distance.subject import Question, subject_of
from derive.errors import Undecided
from derive.language.vectors import spelled_out, starred
from derive.model.files import catalogue, read
from derive.model.scalars import scalars
from numeric.evaluate import values_at
from numeric.inert import nesting


def in_the_plane(name):
    """A model with a size N is taken at N = 2, where its inputs can be integrated over."""
    source = read(name)
    sized = [line.name for line in source.table("constants")] in (["N"], ["N", "eta"])
    return subject_of(Question(source.with_constants({"N": "2"} if sized else {}, "test")))


def true_points(flat, count):
    """Values of w* where the prior has a density, with the parameters that have one."""
    if not flat.uses_truth:
        return [dict.fromkeys(flat.symbols, sp.S.Zero)], flat.symbols
    spread = {r.variable: tuple(p for p in r.parts if p[0] != p[1] and not p[2]) for r in flat.domain.ranges}
    domain = replace(
        flat.domain, ranges=tuple(replace(r, parts=spread[r.variable] or r.parts) for r in flat.domain.ranges)
    )
    return domain.samples(count, seed=2), [r.variable for r in domain.ranges if spread[r.variable] or not r.parts]


@pytest.mark.slow
@pytest.mark.parametrize("name", catalogue())
def test_the_leading_term_is_the_limit_of_the_definition(name):
    subject = in_the_plane(name)
    try:
        flat = scalars(subject.model)
    except Undecided:
        flat = None
    if flat is None or len(flat.inputs) + any(y.is_continuous for y in flat.outputs) > 2:
        pytest.skip("its definition nests more than two integrals")
    result = next(r for r in derived(subject, False, None, ()) if r.d is not None)
    true_values = {starred(w): value.xreplace(flat.stars) for w, value in flat.solved.items()}
    leading = spelled_out(result.leading).xreplace(flat.solved | true_values)
    definition = hellinger(flat, None).definition
    deep = nesting(definition) > 1
    # Beside a logarithm the next term is smaller only by 1/ln(1/h).
    h, tolerance = (sp.S(10) ** -60, 0.02) if result.loglog else (sp.S(10) ** (-5 if deep else -10), 2e-3)
    stars, free = true_points(flat, 1 if deep else 2)
    rays = [{w: 1} for w in free if len(free) > 1] + [{w: sp.Rational(-3, 3 + i) for i, w in enumerate(free)}]
    points = [
        {flat.stars[w]: x for w, x in star.items()} | {w: x + h * ray.get(w, 0) for w, x in star.items()}
        for star in stars
        for ray in rays
    ]
    direct = values_at(definition, points, 40 if result.loglog else 4 if deep else 12)
    for found, truth in zip(values_at(leading, points, 30), direct, strict=True):
        # Where Δ is 0, the definition gives its rounding error.
        assert abs(found - truth) <= tolerance * truth + 1e-40 * float(h) ** 2


def test_titles_fit_on_a_line_beside_their_names():
    titles = [read(name).name for name in catalogue()]
    assert len(set(titles)) == len(titles) >= 32
    assert max(map(len, catalogue())) + 2 + max(map(len, titles)) <= 80
