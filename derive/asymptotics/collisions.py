"""On the edge of a corner, things that are apart inside it can meet. Its expansion then does not reach w*."""

from itertools import combinations

import sympy as sp

from derive.algebra.branches import branch_switches, singular_switches
from derive.algebra.domain import Point
from derive.algebra.forms import is_zero
from derive.algebra.rank import vanishes_at
from derive.asymptotics.breaks import Break, Structure
from derive.asymptotics.regions import Region, Singular
from derive.language.printing import display
from numeric.effort import Budget
from numeric.evaluate import values_at
from numeric.switches import derivative, irreducible


def check_continuous(delta: sp.Expr, region: Region, zero: Point) -> None:
    """That Δ tends to 0 from inside the corner."""
    for inside in region.domain.samples(1):
        closer = {w: zero[w] + (x - zero[w]) / 10**12 for w, x in inside.items()}
        far, near = values_at(delta, [zero | inside, zero | closer], 3, Budget(2e7), ceiling=50)
        if near < far / 2 or near < 1e-20:
            return
    raise Singular("Δ could not be shown to tend to 0 as w approaches w*")


def check_separate(structure: Structure, region: Region) -> None:
    formulas = [f for law in structure.laws for f in law.formulas()]
    if any(f.xreplace(region.point).has(sp.nan, sp.zoo) for f in formulas):
        raise Singular("a piece of the law shrinks to nothing at w*")
    for moving in structure.breaks:
        _check_break(moving, structure, region)
    for face, other in combinations(structure.faces, 2):
        if face.switch not in (other.switch, -other.switch) and all(vanishes_at(other.switch, p) for p in face.points):
            raise Singular(f"the boundary {display(face.switch)} = 0 meets another at w*")
    for face in structure.faces:
        if all(vanishes_at(derivative(face.switch, x), face.points[0]) for x in face.inputs):
            raise Singular(f"the boundary {display(face.switch)} = 0 folds onto itself at w*")


def _check_break(moving: Break, structure: Structure, region: Region) -> None:
    """A kink or a jump may meet something that stays in place, since only the stretch that it sweeps counts."""
    v, point = moving.variable, region.point | structure.scenario.domain.samples(1, seed=3)[0]
    own = [part for x, part in structure.scenario.inputs if x == v]
    own += [law.density for law in structure.laws if law.y == v and law.density]
    formulas = [f for law in structure.laws for f in law.formulas()] + [part.weight for part in own]
    switches = [s for f in formulas for s in (*branch_switches(f), *singular_switches(f))]
    switches += [v - end for part in own for end in (part.low, part.high) if end.is_finite is not False]
    switches += [v - other.position for other in structure.breaks if other.variable == v]
    plain = moving.cusp is None and moving.gamma in (None, 1)
    for switch in (s for s in irreducible(switches) if s.has(v)):
        gap = switch.xreplace({v: moving.position})
        if (not plain or switch.has(*region.free)) and vanishes_at(gap, point) and not is_zero(gap):
            raise Singular(f"the break point {display(v)} = {display(moving.position)} meets another at w*")
