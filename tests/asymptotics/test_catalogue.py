"""Each model of the catalogue, against direct quadrature of the definition of Δ."""

import math
from dataclasses import replace
from itertools import pairwise, product

import pytest
import sympy as sp
from numpy.polynomial.hermite_e import hermegauss

from derive.asymptotics.derivation import derived
from derive.distance.divergences import hellinger
from derive.distance.subject import Question, subject_of
from derive.language.vectors import spelled_out, starred
from derive.model.files import catalogue, read
from derive.model.rows import gaussian_variance
from derive.model.scalars import scalars
from numeric.evaluate import values_at
from numeric.inert import Integral, nesting


def in_the_plane(name):
    """A model with a size N is taken with two inputs for each unit, so that they can be integrated over."""
    source = read(name)
    constants = {line.name: line.text for line in source.table("constants")}
    sizes = {"N": str(2 * int(constants.get("h", 1)))} if "N" in constants else {}
    return subject_of(Question(source.with_constants(sizes, "test")))


def over_arcs(flat, point):
    """The definition for a rule that is constant along rays in each plane of Gaussian inputs, as a tree is.

    The circle of each plane is cut where x is across w or w*, and the midpoint rule on these arcs is exact.
    """
    ((rule,),) = (y.law.parts for y in flat.outputs)
    inputs = [x.symbol for x in flat.inputs]
    planes = []
    for w, x, y in zip(flat.symbols, inputs[::2], inputs[1::2], strict=True):
        cuts = sorted((float(point[a]) + k * math.pi / 2) % (2 * math.pi) for a in (w, flat.stars[w]) for k in (1, 3))
        arcs = [(a, b) for a, b in pairwise([*cuts, cuts[0] + 2 * math.pi]) if a < b]
        planes.append(
            [((b - a) / (2 * math.pi), {x: math.cos((a + b) / 2), y: math.sin((a + b) / 2)}) for a, b in arcs]
        )
    student, teacher = (f.xreplace(point).evalf() for f in (rule.value, rule.value.xreplace(flat.stars)))
    total = 0.0
    for cell in product(*planes):
        x = {name: sp.Float(value) for _, middle in cell for name, value in middle.items()}
        total += math.prod(mass for mass, _ in cell) * (student.xreplace(x) != teacher.xreplace(x))
    return total


def by_hermite(flat, definition, point):
    """The definition's integral over y, averaged over standard Gaussian inputs by the Gauss-Hermite rule."""
    assert all(gaussian_variance(x.law) == 1 for x in flat.inputs)
    (inner,) = (node for node in definition.atoms(Integral) if nesting(node) == 1)
    nodes, weights = hermegauss(4)
    cells = list(product(range(4), repeat=len(flat.inputs)))
    inputs = [{x.symbol: sp.Rational(nodes[i]) for x, i in zip(flat.inputs, cell, strict=True)} for cell in cells]
    values = values_at(inner, [point | x for x in inputs], 8)
    masses = (math.prod(weights[i] / weights.sum() for i in cell) for cell in cells)
    return sum(mass * float(value) for mass, value in zip(masses, values, strict=True))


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
    flat = scalars(subject.model)
    result = next(r for r in derived(subject, False, None, ()) if r.d is not None and r.leading is not None)
    true_values = {starred(w): value.xreplace(flat.stars) for w, value in flat.solved.items()}
    leading = spelled_out(result.leading).xreplace(flat.solved | true_values)
    definition = None if len(flat.inputs) > 2 else hellinger(flat, None).definition
    deep = definition is None or nesting(definition) > 1
    # Beside a logarithm the next term is smaller only by 1/ln(1/h).
    h, tolerance = (sp.S(10) ** -60, 0.02) if result.loglog else (sp.S(10) ** (-5 if deep else -10), 2e-3)
    stars, free = true_points(flat, 1 if deep else 2)
    rays = [{w: 1} for w in free if len(free) > 1] + [{w: sp.Rational(-3, 3 + i) for i, w in enumerate(free)}]
    points = [
        {flat.stars[w]: x for w, x in star.items()} | {w: x + h * ray.get(w, 0) for w, x in star.items()}
        for star in stars
        for ray in rays
    ]
    if definition is None:
        direct = [over_arcs(flat, point) for point in points]
    elif nesting(definition) > 2:
        direct = [by_hermite(flat, definition, point) for point in points]
    else:
        direct = values_at(definition, points, 40 if result.loglog else 4 if deep else 12)
    if leading.has(sp.cos):
        # As cos(a - a*), an overlap on a circle is exactly 1 along a ray that leaves it alone.
        leading = leading.replace(lambda f: f.is_Add and f.has(sp.cos) and not f.has(sp.Pow), sp.trigsimp)
        predicted = [values_at(leading.xreplace(point), [{}], 30)[0] for point in points]
    else:
        predicted = values_at(leading, points, 30)
    for found, truth in zip(predicted, direct, strict=True):
        # Where Δ is 0, the definition gives its rounding error.
        assert abs(found - truth) <= tolerance * truth + 1e-40 * float(h) ** 2


def test_titles_fit_on_a_line_beside_their_names():
    titles = [read(name).name for name in catalogue()]
    assert len(set(titles)) == len(titles) >= 32
    assert max(map(len, catalogue())) + 2 + max(map(len, titles)) <= 80
