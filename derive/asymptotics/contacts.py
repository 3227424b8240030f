"""At w*, a probability, a rate or a scale q reaches 0 at one value v₀ of an input or an output, and only there.

Let q ≈ η + c r^k at the distance r from v₀, where η(w*) = 0, and let those values add K r^p dr to the Fisher
information about η. The approximation Δ ≈ J η²/8 holds down to r^k ≈ η. So

    p = -1:  Δ ≈ K η² ln(1/η) / (8k),        p < -1:  γ = 2 + (p + 1)/k.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp

from derive.algebra.calculus import leading_term, one_sided
from derive.algebra.domain import Domain
from derive.algebra.rank import vanishes_at
from derive.asymptotics.breaks import Structure
from derive.asymptotics.powers import Power
from derive.asymptotics.regions import Region
from derive.distance.fisher import local_fisher
from derive.errors import Undecided
from derive.model.laws import Continuous
from numeric.switches import derivative, irreducible, solutions

_R = sp.Dummy("r", positive=True)


@dataclass(frozen=True)
class Contact:
    """At variable = place. The information at one value of the variable goes like r^-steepness."""

    variable: sp.Symbol
    place: sp.Expr
    quantity: sp.Expr
    steepness: sp.Expr
    power: Power


def contacts(structure: Structure, region: Region) -> Iterator[Contact]:
    """For one output, which has either one input or none."""
    scenario, (law, *others) = structure.scenario, structure.laws
    if region.centre is None or others or structure.breaks or structure.faces or len(scenario.inputs) > 1:
        return
    v, part = scenario.inputs[0] if scenario.inputs else (law.y, law.density)
    if not isinstance(part, Continuous) or part.low.free_symbols or part.high.free_symbols:
        return
    margins = [region.rewrite(r.margin) for r in scenario.outputs[0].law.requirements]
    for q in irreducible([*margins, *law.weights()]):
        if not q.has(v) or not q.has(*region.free) or q.free_symbols - region.free - {v}:
            continue
        roots = (root for root in solutions(q.xreplace(region.point), v) or () if root.is_real)
        for place in dict.fromkeys(root for root in roots if part.low <= root <= part.high):
            for side in (side for side, end in ((-1, part.low), (1, part.high)) if end != place):
                if found := _contact(structure, region, q, (v, part), place, side):
                    yield found


def _contact(
    structure: Structure, region: Region, q: sp.Expr, own: tuple[sp.Symbol, Continuous], place: sp.Expr, side: int
) -> Contact | None:
    (v, part), (law,), point = own, structure.laws, region.point
    eta = q.xreplace({v: place})
    w = next((w for w in region.continuous if not vanishes_at(derivative(eta, w), point)), None)
    if w is None:
        return None

    def beside(f: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        near = f.xreplace(point).xreplace({v: place + side * _R})
        return leading_term(one_sided(near, _R, Domain(), {}), _R, Domain(), {})

    if v == law.y:
        local, density = derivative(part.weight, w) ** 2 / part.weight, sp.S.One
    else:
        local = local_fisher(law, {w: sp.S.One}, {w: sp.S.One}, region.domain + structure.scenario.domain)
        density = part.weight
    if local.has(sp.Integral, sp.Sum):
        return None
    (size, p), (_, own_power), (_, k) = beside(density * local), beside(local), beside(q)
    if p > -1:
        return None
    if k != 1 and derivative(q, v).has(*region.free):
        raise Undecided("a probability touches 0 at w*, and the shape in which it does changes with the parameters")
    cost = structure.scenario.weight * size / (8 * k * derivative(eta, w).xreplace(point) ** 2)
    power = Power((eta,), sp.S(2), cost, logarithmic=True) if p == -1 else Power((eta,), 2 + (p + 1) / k, None)
    return Contact(v, place, q, -own_power, power)
