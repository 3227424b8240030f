"""∫dt exp(-Δ) for the leading terms of Δ, over directions in which they all have one exponent."""

from dataclasses import dataclass

import sympy as sp

from derive.algebra.calculus import integral
from derive.algebra.domain import Domain
from derive.algebra.forms import compact, logarithm, shortest
from derive.algebra.rank import vanishes_at
from derive.asymptotics.powers import Power
from derive.asymptotics.regions import Region
from derive.distance.fisher import Direction, along
from numeric.inert import Integral, nesting
from numeric.switches import factored, is_small

_DEEPEST = 2


class log_determinant(sp.Function):  # type: ignore[misc]
    """Of a square matrix too large to expand, whose entries are the arguments, row by row."""

    is_real = True


@dataclass(frozen=True)
class Block:
    """Along the `axes`, Δ is the sum of the `powers`, or else tᵀJt/8 with the Fisher `matrix`, if that is known."""

    gamma: sp.Expr
    axes: tuple[Direction, ...]
    powers: tuple[Power, ...] = ()
    matrix: sp.Matrix | None = None
    logarithmic: bool = False

    def slopes(self, f: sp.Expr) -> list[sp.Expr]:
        return [factored(along(f, axis)) for axis in self.axes]


def log_volume(block: Block, region: Region) -> sp.Expr | None:
    """In w, which stands for the zero of Δ."""
    if not block.powers:
        if block.matrix is None:
            return None
        matrix = block.matrix if region.centre is None else block.matrix.xreplace(region.point)
        return (len(block.axes) * sp.log(8 * sp.pi) - _log_determinant(matrix, region.domain)) / 2
    parts = [_of_powers(part, region) for part in _uncoupled(block, region)]
    # Where Δ ≈ 1/m, the logarithm in t² ln(1/|t|) is ½ ln m.
    return None if None in parts else sp.Add(*parts) + block.logarithmic * len(block.axes) * sp.log(2) / 2


def _log_determinant(matrix: sp.Matrix, domain: Domain) -> sp.Expr:
    if len(parts := matrix.connected_components()) > 1:
        return sp.Add(*(_log_determinant(matrix.extract(part, part), domain) for part in parts))
    whole = {node: sp.Dummy() for node in matrix.atoms(sp.Integral, sp.Sum)}
    plain = matrix.xreplace(whole)
    if matrix.rows > 2 and (len(whole) > 3 or sp.count_ops(plain) > 400):
        return log_determinant(*matrix)
    found = plain.det(method="berkowitz")
    found = shortest(factored(found), compact(found, domain)) if is_small(found, 300) else found
    if found.is_Add and (whole or not is_small(found, 60)):
        return sp.log(found.xreplace({dummy: node for node, dummy in whole.items()}), evaluate=False)
    return logarithm(found.xreplace({dummy: node for node, dummy in whole.items()}), domain)


def _uncoupled(block: Block, region: Region) -> list[Block]:
    """Blocks over which the integral factorises."""
    if all(power.coefficient is not None for power in block.powers) and len(block.powers) == len(block.axes):
        # The axes were chosen in turn, so each leaves the earlier functions alone and the Jacobian is triangular.
        return [Block(block.gamma, (axis,), (power,)) for axis, power in zip(block.axes, block.powers, strict=True)]
    groups: list[tuple[set[int], list[Power]]] = []
    for power in block.powers:
        slopes = [block.slopes(eta) for eta in power.pinned]
        own, powers = {i for row in slopes for i, slope in enumerate(row) if slope != 0}, [power]
        for other in [group for group in groups if group[0] & own]:
            groups.remove(other)
            own, powers = own | other[0], powers + other[1]
        groups.append((own, powers))
    return [Block(block.gamma, tuple(block.axes[i] for i in sorted(own)), tuple(powers)) for own, powers in groups]


def _of_powers(block: Block, region: Region) -> sp.Expr | None:
    """In k directions, with Δ = N(t) homogeneous:  2 Γ(k/γ)/γ × ∫ds N(1, s)^(-k/γ)  over the other k - 1 slopes s."""
    gamma, k, domain, (first, *others) = block.gamma, len(block.axes), region.domain, block.powers
    if k == 1 and not others and first.coefficient is not None:
        width = sp.log(2 * sp.gamma(1 + 1 / gamma))
        return (
            width - logarithm(first.coefficient, domain) / gamma - logarithm(block.slopes(first.pinned[0])[0], domain)
        )
    if k - 1 > _DEEPEST:
        return None
    slopes, direction = [sp.Dummy("s", real=True) for _ in range(k - 1)], dict[sp.Symbol, sp.Expr]()
    for slope, axis in zip((sp.S.One, *slopes), block.axes, strict=True):
        direction |= {w: direction.get(w, sp.S.Zero) + slope * u for w, u in axis.items()}
    wide = domain
    for slope in slopes:
        wide = wide.extended(slope, -sp.oo, sp.oo)
    terms = [power.towards(direction, wide) for power in block.powers]
    if None in terms or k - 1 + nesting(size := sp.Add(*terms)) > _DEEPEST:
        return None
    if not nesting(size) and vanishes_at(size, region.point | dict.fromkeys(slopes, sp.Rational(3, 7))):
        return None
    total = size ** (-k / gamma)
    total = total if region.centre is None else total.xreplace(region.point)
    for slope in slopes:
        closed = integral(total, slope, -sp.oo, sp.oo, domain) if k == 2 and not nesting(total) else None
        total = Integral(total, (slope, -sp.oo, sp.oo)) if closed is None else closed
    return sp.log(2 * sp.gamma(k / gamma) / gamma) + (
        sp.log(total, evaluate=False) if nesting(total) else logarithm(total, domain)
    )
