"""Rotational symmetry: outputs that see only the signs of fields w_k·x_k on disjoint isotropic inputs.

Each unit then disagrees with its teacher with probability θ_k/π, independently, so the model depends on angles alone.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import sympy as sp

from derive.distance.fields import Field, fields_of, overlap
from derive.distance.signs import Outputs, in_signs, rewritten
from derive.errors import Undecided
from derive.language.vectors import component, symbol
from derive.model.elaboration import Elaborated
from derive.model.families import FAMILIES
from derive.model.laws import Atom, Law
from derive.model.scalars import Scalars, Variable, angle_law

ANGLE = symbol("θ")
MOST_ANGLES = 3


@dataclass(frozen=True, eq=False)
class Tree:
    """The outputs in a sign for each unit, and the unit's field. The perceptron is the tree with one unit."""

    outputs: Outputs
    units: dict[sp.Symbol, Field]

    @cached_property
    def angles(self) -> dict[sp.Symbol, sp.Symbol]:
        return {s: component(ANGLE, (k,) if len(self.units) > 1 else ()) for k, s in enumerate(self.units)}

    def _with_signs(self, signs: dict[sp.Symbol, sp.Expr], inputs: list[Variable]) -> Scalars:
        if len(self.units) > MOST_ANGLES:
            raise Undecided(
                f"the bounds of this tree are integrals over {len(self.units)} angles, and quadrature reaches "
                f"{MOST_ANGLES}. Try it with fewer units"
            )
        angles = tuple(Variable(self.angles[s], angle_law(unit.n)) for s, unit in self.units.items())
        return Scalars(angles, tuple(inputs), rewritten(self.outputs, lambda f: f.xreplace(signs)))

    def _with_sides(self, positive: sp.Basic, *inputs: Variable) -> Scalars:
        """For one unit: one of two laws, by its side."""
        ((s, unit),) = self.units.items()
        plus, minus = (rewritten(self.outputs, lambda f, v=v: f.xreplace({s: sp.S(v)})) for v in (1, -1))  # type: ignore[misc]
        laws = ((a.symbol, b.law.unless(positive, a.law)) for a, b in zip(plus, minus, strict=True))
        outputs = tuple(Variable(y, law) for y, law in laws if isinstance(law, Law))
        return Scalars((Variable(ANGLE, angle_law(unit.n)),), inputs, outputs)

    @cached_property
    def reduced(self) -> Scalars:
        """The same model in the angles between w and w*, where the truth is θ = 0."""
        if len(self.units) == 1:
            # The direction φ of x in the plane is uniform, and w·x has the sign of sin(φ - θ).
            phi = Variable(sp.Dummy("φ", real=True), FAMILIES["uniform"].law(-sp.pi, sp.pi))
            return self._with_sides(sp.Or(phi.symbol > ANGLE, phi.symbol < ANGLE - sp.pi), phi)
        # The teacher's side of x is a fair coin, and x lies at a uniform angle φ from the teacher's boundary.
        coin = Law((Atom(sp.S.Half, sp.S.One), Atom(sp.S.Half, sp.S.NegativeOne)))
        signs, inputs = {}, []
        for s, angle in list(self.angles.items())[: MOST_ANGLES + 1]:
            side, distance = sp.Dummy("side", real=True), sp.Dummy("φ", real=True)
            signs[s] = side * sp.sign(distance - angle)
            inputs += [Variable(side, coin), Variable(distance, FAMILIES["uniform"].law(sp.S.Zero, sp.pi))]
        return self._with_signs(signs, inputs)

    @cached_property
    def planar(self) -> Scalars:
        """One unit in the plane of w and w*, with its Gaussian input: the definition that checks `reduced`."""
        u, v = (Variable(sp.Dummy(name, real=True), FAMILIES["normal"].law(sp.S.Zero, sp.S.One)) for name in "uv")
        return self._with_sides(u.symbol * sp.sin(ANGLE) + v.symbol * sp.cos(ANGLE) > 0, u, v)


@lru_cache(maxsize=16)
def tree_of(model: Elaborated) -> Tree | None:
    """The model as a tree with an isotropic prior, if it is one."""
    seen = fields_of(model)
    if seen is None or seen.scalars or seen.loose or overlap([field.x for field in seen.fields.values()]):
        return None
    if not all(field.w.is_isotropic and field.x.is_isotropic for field in seen.fields.values()):
        return None
    signs = in_signs(seen.outputs, seen.fields)
    if signs is None or not signs[1] or not all(switch in seen.fields for switch in signs[1].values()):
        return None
    return Tree(signs[0], {s: seen.fields[switch] for s, switch in signs[1].items()})
