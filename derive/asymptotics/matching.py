"""Equations for the zeros of Δ, where the parts of a law can change places: terms of a sum, and boundaries."""

from collections.abc import Iterator

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.rank import independent, vanishes_at
from derive.asymptotics.breaks import Structure
from derive.asymptotics.faces import Face
from derive.asymptotics.invariants import Invariants, beside
from derive.asymptotics.regions import Region
from derive.asymptotics.superpositions import Term
from derive.asymptotics.zeros import Equation
from derive.distance.features import separated
from derive.errors import Undecided

Option = tuple[object, tuple[Equation, ...]]
"""What one part of the true law is taken for, which no other part can then be, and the equations that say so."""

_MOST_MATCHINGS = 400


def paired(there: Invariants, here: Invariants, truth: Point) -> tuple[Equation, ...]:
    return tuple(
        Equation(there[key].function, here[key].function.xreplace(truth), here[key].over)
        for key in there
        if key in here
    )


def of_terms(found: list[Term], truth: Point) -> list[list[Option]]:
    """For each term at w*, the terms at w that it could be."""
    zero = sp.S.Zero
    return [
        [
            (id(other), tuple(Equation(s.get(k, zero), true.get(k, zero).xreplace(truth)) for k in true | s))
            for other in found
            for s in other.spellings
        ]
        for true in (term.spellings[0] for term in found)
    ]


def of_faces(target: Structure, region: Region, home: Structure, own: Region, truth: Point) -> list[list[Option]]:
    """For each face at w*, the faces at w that it could lie in, either way round."""
    if home.faces and not target.faces and any(b.variable in target.scenario.domain.variables for b in target.breaks):
        raise Undecided("the boundaries differ in kind between parts of the prior")
    sides = {face: beside(target, face, region) for face in target.faces}
    found = []
    for face in home.faces:
        first, second = beside(home, face, own)
        if face.pins or _is_felt(face):
            options = [
                _same_surface(other, region, face, own, truth) + paired(a, first, truth) + paired(b, second, truth)
                for other, both in sides.items()
                for a, b in (both, both[::-1])
            ]
            found.append([(object(), equations) for equations in dict.fromkeys(options)])
    return found


def _is_felt(kink: Face) -> bool:
    """Whether the formulas on its two sides differ at w*."""
    point = {
        v: x + sp.Rational(1, 10**9 + k) * int(v in kink.inputs) for k, (v, x) in enumerate(kink.points[0].items())
    }
    pairs = (pair for a, b in zip(*kink.sides, strict=True) for pair in zip(a.weights(), b.weights(), strict=True))
    outputs = {law.y: sp.S.One for law in kink.sides[0]}
    return not all(vanishes_at(a - b, point | outputs) for a, b in pairs)


def _same_surface(other: Face, region: Region, face: Face, own: Region, truth: Point) -> tuple[Equation, ...]:
    """That the other switch vanishes on the face."""
    theirs, ours = separated(other.switch, region.free), separated(face.switch, own.free)
    shapes, zero = list(theirs | ours), sp.S.Zero
    separable = not any(shape.free_symbols & (region.free | own.free) for shape in shapes)
    # If the face obeys no other relation among the shapes, the two switches are proportional.
    if separable and len(independent([(shapes, face.points)], len(shapes))) == len(shapes) - 1:
        unit = min((s for s in ours if not vanishes_at(ours[s], own.point)), key=lambda s: sp.count_ops(ours[s]))
        ratios = {s: (ours.get(s, zero) / ours[unit]).xreplace(truth) for s in shapes if s != unit}
        return tuple(Equation(theirs.get(s, zero), theirs.get(unit, zero) * ratio) for s, ratio in ratios.items())
    return tuple(
        Equation(other.switch.xreplace({s.variable: s.position.xreplace(truth)}), zero, s.rest.domain)
        for s in face.sheets
        if len(face.sheets) == 1
    )


def matchings(parts: list[list[Option]], unknown: Domain, sample: Point) -> list[tuple[Equation, ...]]:
    """Every way of choosing one option for each part."""

    def is_false(equation: Equation) -> bool:
        gap = equation.left - equation.right
        return gap.free_symbols <= set(sample) and not gap.has(*unknown.variables) and not vanishes_at(gap, sample)

    def extended(rest: list[list[Option]], taken: frozenset[object]) -> Iterator[tuple[Equation, ...]]:
        if not rest:
            yield ()
            return
        for name, equations in rest[0]:
            if name not in taken:
                yield from (equations + more for more in extended(rest[1:], taken | {name}))

    possible = [[option for option in part if not any(map(is_false, option[1]))] for part in parts]
    found: dict[frozenset[Equation], tuple[Equation, ...]] = {}
    for count, equations in enumerate(extended(possible, frozenset())):
        if count > _MOST_MATCHINGS:
            raise Undecided("the parts of the law can change places in too many ways")
        found.setdefault(frozenset(equations), equations)
    return list(found.values())
