"""A parameter on a lattice with many points. Each has positive mass, so none may be passed over as special."""

import sympy as sp

from derive.algebra.domain import Domain
from derive.algebra.forms import compact
from derive.asymptotics.breaks import Structure
from derive.asymptotics.expansion import Expansion
from derive.asymptotics.regions import Split
from derive.asymptotics.volumes import Block
from derive.distance.fisher import score
from derive.distance.outcomes import range_of
from derive.errors import Undecided
from numeric.inert import nesting
from numeric.switches import factored


def check_alike(found: Expansion, structures: list[Structure]) -> None:
    """That Δ grows in the same way at every point of the lattice. Raises `Split` if some must be set apart."""
    region = found.region
    if not found.exact:
        raise Split(region.counted[0])
    sample = {w: region.point[w] for w in region.continuous}
    for block in found.blocks:
        for size in _sizes(block, found, structures):
            if size.has(*region.counted) and not region.domain.sign(size):
                # An analytic function of the other parameters that is not 0 at one point is almost nowhere 0.
                size = factored(compact(size.xreplace(sample), region.domain))
                if not region.domain.sign(size):
                    raise Split(size)


def _sizes(block: Block, found: Expansion, structures: list[Structure]) -> list[sp.Expr]:
    """Functions that do not vanish if the block keeps its rank."""
    region = found.region
    if not block.powers:
        if block.matrix is not None and not block.matrix.has(*region.counted):
            return []
        matrix = _scores(block, structures) if block.matrix is None or any(map(nesting, block.matrix)) else block.matrix
        return [matrix.det(method="berkowitz")]
    slopes = sp.Matrix([block.slopes(eta) for power in block.powers for eta in power.pinned])
    sizes = [(slopes if slopes.is_square else slopes.T * slopes).det(method="berkowitz")]
    for power in block.powers:
        if power.coefficient is None and not power.shifts:
            raise Undecided("the cost of moving a boundary is not known at every value of the discrete parameter")
        weights = [shift.weight for shift in power.shifts] if power.coefficient is None else [power.coefficient]
        sizes += weights
    return sizes


def _scores(block: Block, structures: list[Structure]) -> sp.Matrix:
    """At as many points of the support as there are axes."""
    rows = []
    for structure in structures:
        for law in structure.laws:
            part, domain = law.density or law.lattice, structure.scenario.domain
            if part is not None and not part.low.free_symbols and not part.high.free_symbols:
                domain, p = domain + Domain((range_of(law.y, part),)), part.weight
            elif law.labels:
                p = law.labels[0][1]
            else:
                continue
            scores = [score(p, axis) for axis in block.axes]
            rows += [[f.xreplace(point) for f in scores] for point in domain.samples(len(scores)) if any(scores)]
    if len(rows) < len(block.axes):
        raise Undecided("the rank of the Fisher matrix is not known at every value of the discrete parameter")
    return sp.Matrix(rows[: len(block.axes)])
