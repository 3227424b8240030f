"""Rotational symmetry: a rule that sees only the sign of w·x, with isotropic w and x, depends on one angle."""

from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from derive.algebra.branches import resolved
from derive.algebra.domain import Domain
from derive.language.meaning import Random
from derive.language.vectors import Dot, symbol
from derive.model.elaboration import Elaborated, Entry
from derive.model.families import FAMILIES
from derive.model.laws import VALUE, Continuous, Independent, Law, Sphere
from derive.model.scalars import Scalars, Variable, angle_law

ANGLE = symbol("θ")


@dataclass(frozen=True)
class HalfSpaces:
    """`reduced` is the same model in the angle θ between w and w*, where the truth is θ = 0.

    `planar` is the model in the plane of w and w*, with its Gaussian input: the definition that checks the other.
    """

    weights: Entry
    n: int
    reduced: Scalars
    planar: Scalars


def _is_isotropic(law: Random) -> bool:
    if isinstance(law, Sphere):
        return len(law.shape) == 1
    if not isinstance(law, Independent) or len(law.shape) != 1:
        return False
    common, *others = [law.common] if law.common else set(law.laws.flat())
    if others or len(common.parts) != 1 or not isinstance(part := common.parts[0], Continuous):
        return False
    # Among product laws, only the centred Gaussian is isotropic.
    precision = sp.cancel(-part.weight.diff(VALUE) / (VALUE * part.weight))
    return (part.low, part.high) == (-sp.oo, sp.oo) and not precision.free_symbols


@lru_cache(maxsize=16)
def half_spaces(model: Elaborated) -> HalfSpaces | None:
    if len(model.prior) != 1 or len(model.inputs) != 1 or not all(isinstance(y.law, Law) for y in model.outputs):
        return None
    (w,), (x,) = model.prior, model.inputs
    if w.shape != x.shape or not (_is_isotropic(w.law) and _is_isotropic(x.law)) or w.shape == (1,):
        return None
    field, sides = Dot(*sorted((w.symbol, x.symbol), key=str), w.shape[0]), []
    for side in (1, -1):

        def sign(switch: sp.Expr, side: int = side) -> int | None:
            scale = switch / field
            return None if scale.free_symbols else Domain().sign(side * scale)

        sides.append([y.law.rewritten(lambda f: resolved(f, sign)) for y in model.outputs if isinstance(y.law, Law)])
    if any(f.free_symbols - {VALUE} for laws in sides for law in laws for f in law.formulas()):
        return None

    def with_field(positive: sp.Basic, *inputs: Variable) -> Scalars:
        laws = (minus.unless(positive, plus) for plus, minus in zip(*sides, strict=True))
        outputs = tuple(
            Variable(y.symbol, law) for y, law in zip(model.outputs, laws, strict=True) if isinstance(law, Law)
        )
        return Scalars((Variable(ANGLE, angle_law(w.shape[0])),), inputs, outputs)

    # The direction φ of x in the plane is uniform, and w·x has the sign of sin(φ - θ).
    phi, u, v = (sp.Dummy(name, real=True) for name in ("φ", "u", "v"))
    gaussian = FAMILIES["normal"].law(sp.S.Zero, sp.S.One)
    reduced = with_field(sp.Or(phi > ANGLE, phi < ANGLE - sp.pi), Variable(phi, FAMILIES["uniform"].law(-sp.pi, sp.pi)))
    planar = with_field(u * sp.sin(ANGLE) + v * sp.cos(ANGLE) > 0, Variable(u, gaussian), Variable(v, gaussian))
    return HalfSpaces(w, w.shape[0], reduced, planar)
