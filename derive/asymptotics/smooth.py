"""The smooth directions: Δ ≈ hᵀJh/8, where the rank of the Fisher matrix J is that of the scores."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, cycle, product

import numpy as np
import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.finiteness import is_finite, rough_values
from derive.algebra.rank import generic_rank, independent
from derive.asymptotics.breaks import Structure
from derive.asymptotics.faces import choices
from derive.asymptotics.regions import Region
from derive.distance.features import features
from derive.distance.fisher import Direction, along, fisher
from derive.distance.outcomes import Outcome, range_of
from derive.errors import Undecided
from numeric.inert import nesting

MOST_DIRECTIONS_WRITTEN = 8


@dataclass(frozen=True)
class Smooth:
    """The rank lies between `rank` and `at_most`. `matrix` is J, unless it is too large to write out.

    The directions `chosen` have independent scores.
    """

    rank: int
    at_most: int
    matrix: sp.Matrix | None = None
    assuming: tuple[str, ...] = ()
    chosen: tuple[int, ...] = ()


def smooth_part(structures: list[Structure], region: Region, directions: list[Direction]) -> Smooth:
    count = len(directions)
    blocks = [block for s in structures for law in s.laws for block in _scores(s, law, region, directions)]
    chosen = independent(blocks, count) if count else []
    at_most = count if len(chosen) == count else _rank_of_features(structures, region, directions, len(chosen))
    if not chosen:
        return Smooth(0, at_most)
    laws = [(s.scenario, s.laws) for s in structures]
    pairs = list(combinations_with_replacement(range(count), 2))
    written = count <= MOST_DIRECTIONS_WRITTEN
    at = None if region.centre is None else region.point
    entries = {
        (i, j): fisher(laws, directions[i], directions[j], region.domain, at) for i, j in pairs if written or i == j
    }
    _check_finite([entries[i, i] for i in range(count)], region, any(s.scenario.inputs for s in structures))
    matrix = sp.Matrix(count, count, lambda i, j: entries[min(i, j), max(i, j)]) if written else None
    sampled = region.centre is None and any(nesting(entries[i, i]) for i in range(count))
    assuming = ("J is finite throughout; it is at the points that were tried",) if sampled else ()
    return Smooth(len(chosen), at_most, matrix, assuming, tuple(chosen))


def _scores(
    structure: Structure, law: Outcome, region: Region, directions: list[Direction]
) -> list[tuple[list[sp.Expr], list[Point]]]:
    """The derivatives of each probability, with points of the support at which to take them."""
    count, inputs = 2 * len(directions) + 12, structure.scenario.domain
    blocks = [([along(p, u) for u in directions], inputs) for _, p in law.labels]
    for part in (law.lattice, law.density):
        if part is not None:
            own = range_of(law.y, part).substituted(region.point)
            blocks.append(([along(part.weight, u) for u in directions], inputs + Domain((own,))))
    found = []
    for functions, domain in blocks:
        points = [region.point | point for point in domain.samples(count if domain.ranges else 1, margin=0.02)]
        # The piece between two breaks may be too short for a sample to meet.
        for moving in structure.breaks:
            if moving.variable in points[0]:
                near = zip(_steps(len(directions)), points * 2, strict=False)
                candidates = [p | {moving.variable: moving.position.xreplace(p) + step} for step, p in near]
                points += [p for p in candidates if domain.holds(p)]
        for face in structure.faces:
            x = next(x for x in inputs.variables if face.switch.has(x))
            across = zip(_steps(len(directions)), cycle(face.points), cycle(points))
            points = points + [other | p | {x: p[x] + step} for step, p, other in across]
        found.append((functions, structure.scenario.possible(points)))
    return found


def _steps(count: int) -> list[sp.Expr]:
    return [side * sp.Rational(k, 10**12) for side in (-1, 1) for k in range(1, count + 1)]


def _rank_of_features(structures: list[Structure], region: Region, directions: list[Direction], least: int) -> int:
    """The model depends on w only through its features, so the scores span no more than their gradients do."""
    best = len(directions)
    generic = region.domain.samples(1, seed=11)[0]
    for formulas in _descriptions(structures, region):
        for expand in (False, True):
            rows = [[along(eta, u) for u in directions] for eta in features(formulas, region.free, expand)]
            try:
                best = min(best, generic_rank(rows, generic))
            except Undecided:
                continue
            if best <= least:
                return best
    return best


def _descriptions(structures: list[Structure], region: Region) -> list[list[sp.Expr]]:
    """Lists of formulas, each of which fixes the whole model."""
    plain, by_argument = [], []
    for structure in structures:
        domain = region.domain + structure.scenario.domain
        for output, law in zip(structure.scenario.outputs, structure.laws, strict=True):
            formulas, part = law.formulas(), law.lattice
            if part and not law.density and (count := part.high - part.low + 1).is_Integer and count <= 12:
                formulas = [
                    *(p for _, p in law.labels),
                    *(part.weight.xreplace({law.y: part.low + k}) for k in range(count)),
                ]
            arguments = [region.rewrite(f) for f in output.law.arguments] or formulas
            plain += _between_branches(formulas, law.y, domain)
            by_argument += _between_branches(arguments, law.y, domain)
    return [by_argument, plain]


def _between_branches(formulas: list[sp.Expr], y: sp.Symbol, domain: Domain) -> list[sp.Expr]:
    """The scores are taken between the boundaries in x, so where those lie plays no part."""
    try:
        return [f.xreplace(chosen) for _, chosen in choices(sp.Tuple(*formulas), (y,), domain) for f in formulas]
    except Undecided:
        return formulas


def probes(region: Region, count: int) -> list[Point]:
    """Where a quantity is tried for being finite: at w*, or inside and close to the ends of each bounded range."""
    if region.centre is not None:
        return [region.point]
    domain, size = region.domain, len(region.domain.ranges)
    bounded = np.array([r.low.is_finite is not False and r.high.is_finite is not False for r in domain.ranges])
    ends = product((0.002, 0.998), repeat=size) if size <= 3 else ([end] * size for end in (0.002, 0.998))
    corners = [domain.exact(np.where(bounded, end, 0.45)) for end in ends] if bounded.any() else []
    inside = [p for p in corners if all(Domain().sign(fact.xreplace(p)) == 1 for fact in domain.facts)]
    return [region.point, *domain.samples(count, margin=0.01), *inside]


def _check_finite(entries: list[sp.Expr], region: Region, has_inputs: bool) -> None:
    """Without inputs, extreme parameters are far likelier to defeat the quadrature than to make J infinite."""
    points = probes(region, 4) if has_inputs or region.centre is not None else [region.point, *region.domain.samples(4)]
    points += region.domain.samples(1, margin=0.01) * (region.centre is not None)
    tried = [entry for entry in entries if nesting(entry) or region.centre is not None]
    if not all(is_finite(entry, points) for entry in tried):
        raise Undecided("the Fisher information is infinite or could not be computed, so Δ may grow faster than h²")
    values = [rough_values(entry, points) for entry in tried if region.centre is not None and nesting(entry) < 2]
    floor = max((abs(here) for here, _ in values), default=0) / 10**6
    if not all(abs(here - beside) <= abs(here) / 100 + floor for here, beside in values):
        raise Undecided("the Fisher information is not continuous at this w*")
