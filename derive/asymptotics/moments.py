"""What the edges of a corner do to ∫dt exp(-Δ): the mean of Π g^power over the cone g > 0, under exp(-Δ)."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import sympy as sp

from derive.algebra.calculus import integral
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact
from derive.algebra.rank import vanishes, vanishes_at
from derive.asymptotics.corners import Edge, are_independent, is_linear
from derive.asymptotics.expansion import Expansion
from derive.asymptotics.regions import Singular
from derive.asymptotics.volumes import Block
from derive.distance.fisher import along
from numeric.evaluate import values_at
from numeric.inert import Integral, nesting


@dataclass(frozen=True)
class Cone:
    """The edges whose size is set by one block, with their slopes along its axes."""

    block: Block
    edges: tuple[Edge, ...]
    slopes: sp.Matrix


def cones(found: Expansion, edges: list[Edge]) -> list[Cone]:
    """On the set Δ ≤ 1/m, an edge g is as large as the widest direction in which it changes lets it be."""
    point, generic = found.region.point, found.region.domain.samples(1, seed=11)[0] if edges else {}
    left, result = list(edges), []
    for block in reversed(found.blocks):
        own = [edge for edge in left if not all(vanishes(slope, generic) for slope in block.slopes(edge.g))]
        rows = [[compact(slope.xreplace(point), Domain()) for slope in block.slopes(edge.g)] for edge in own]
        # Flat walls in a single block are the same cone at every scale, however many they are.
        if not are_independent(rows) and not (len(found.blocks) == 1 and all(is_linear(edge.g) for edge in own)):
            raise Singular("an edge of the prior runs along a direction in which Δ is wide, and bends away from it")
        result += [Cone(block, tuple(own), sp.Matrix(rows))] if own else []
        left = [edge for edge in left if edge not in own]
    if left:
        raise Singular("w* lies on the edge of the prior, and the parameters are redundant")
    return result


def check_transversal(found: Expansion, edges: list[Edge]) -> None:
    """That the zeros of Δ lead from w* into the corner. Its edges then have no effect on d."""
    smooth, rows = found.smooth, [[along(edge.g, axis) for axis in found.free.values()] for edge in edges]
    if smooth.matrix is not None or not smooth.rank:
        rows += [list(smooth.matrix.row(k)) for k in smooth.chosen if smooth.matrix is not None]
        numbers = np.array([[float(values_at(f, [found.region.point], 12)[0]) for f in row] for row in rows])
        lengths = np.linalg.norm(numbers, axis=1, keepdims=True)
        if (lengths > 1e-20).all() and np.linalg.matrix_rank(numbers / lengths, tol=1e-8) == len(rows):
            return
    raise Singular("the parameters are redundant, and the zeros of Δ only touch the edge of the prior at w*")


def moment(cone: Cone, point: Point) -> sp.Expr | None:
    powers = [edge.power for edge in cone.edges]
    if powers == [0]:
        # The leading terms of Δ are even.
        return sp.S.Half
    if not are_independent(cone.slopes.tolist()):
        return None
    return _of_powers(cone, powers, point) if cone.block.powers else _gaussian(cone, powers, point)


def _of_powers(cone: Cone, powers: list[sp.Expr], point: Point) -> sp.Expr | None:
    """Where Δ = Σ C |η|^γ, and each edge is a multiple of one η."""
    block, terms = cone.block, cone.block.powers
    if len(terms) != len(block.axes) or any(term.coefficient is None for term in terms):
        return None
    gamma = block.gamma.xreplace(point)
    multiples = cone.slopes * sp.Matrix([block.slopes(term.pinned[0]) for term in terms]).xreplace(point).inv()
    total = sp.S.One
    for row, p in zip(multiples.tolist(), powers, strict=True):
        (k, *others) = (k for k, multiple in enumerate(row) if not vanishes_at(multiple, {}))
        if others or (coefficient := terms[k].coefficient) is None:
            return None
        width = abs(row[k]) * coefficient.xreplace(point) ** (-1 / gamma)
        total *= width**p * sp.gamma((p + 1) / gamma) / (2 * sp.gamma(1 / gamma))
    return total


def _gaussian(cone: Cone, powers: list[sp.Expr], point: Point) -> sp.Expr | None:
    if cone.block.matrix is None:
        return None
    matrix = cone.block.matrix.xreplace(point)
    whole = {node: sp.Dummy(real=True) for node in matrix.atoms(sp.Integral, sp.Sum)}
    if len(whole) > 6:
        return None
    covariance = 4 * cone.slopes * matrix.xreplace(whole).LUsolve(cone.slopes.T)
    covariance = covariance.applyfunc(sp.cancel).xreplace({dummy: node for node, dummy in whole.items()})
    total = sp.Mul(*(covariance[j, j] ** (p / 2) for j, p in enumerate(powers)))
    for part in covariance.connected_components():
        pairs = combinations(part, 2)
        correlations = [covariance[i, j] / sp.sqrt(covariance[i, i] * covariance[j, j]) for i, j in pairs]
        if (share := _orthant([powers[j] for j in part], correlations)) is None:
            return None
        total *= share
    return total


def _orthant(powers: list[sp.Expr], correlations: list[sp.Expr]) -> sp.Expr | None:
    """⟨Π X^power; all X > 0⟩ for standard normal X."""
    count, half = len(powers), sp.Add(*powers) / 2
    if count == 1:
        return 2**half * sp.gamma(half + sp.S.Half) / (2 * sp.sqrt(sp.pi))
    if count <= 3 and not any(powers):
        return (1 + 2 * sp.Add(*map(sp.asin, correlations)) / sp.pi) / 2**count
    if count > 2:
        return None
    (rho,), s = correlations, sp.Dummy("s", positive=True)
    f = s ** powers[1] * (1 - 2 * rho * s + s**2) ** (-half - 1)
    closed = None if nesting(rho) else integral(f, s, sp.S.Zero, sp.oo, Domain())
    scale = 2**half * sp.gamma(half + 1) * (1 - rho**2) ** (half + sp.S.Half) / (2 * sp.pi)
    return scale * (Integral(f, (s, 0, sp.oo)) if closed is None else closed)
