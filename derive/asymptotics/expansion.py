"""Δ near one of its zeros, and what that zero adds to ∫dw exp(-mΔ)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import sympy as sp

from derive.algebra.domain import Point
from derive.algebra.forms import compact, is_zero, raised
from derive.algebra.rank import vanishes, vanishes_at
from derive.asymptotics.background import check_background
from derive.asymptotics.breaks import Break, Structure
from derive.asymptotics.contacts import Contact, contacts
from derive.asymptotics.faces import Face
from derive.asymptotics.powers import Power, of_break, of_face
from derive.asymptotics.regions import Region, Singular
from derive.asymptotics.smooth import Smooth, smooth_part
from derive.asymptotics.tails import Tail, tails
from derive.asymptotics.volumes import Block, log_volume
from derive.distance.fisher import Direction, along
from numeric.switches import factored


@dataclass
class Expansion:
    """∫dw exp(-mΔ) ≈ (prior density) × exp(log_volume) / (m^d (ln m)^loglog), near an isolated zero.

    The `blocks` run from the sharpest to the widest. Δ does not grow along the `free` directions, beyond the rank of
    the scores in them. `leading` is in w and w*. If `exact` is false, only d ≤ `d` is known.
    """

    region: Region
    blocks: list[Block]
    free: dict[sp.Symbol, Point]
    leading: sp.Expr | None
    breaks: list[Break] = field(default_factory=list)
    faces: list[Face] = field(default_factory=list)
    tails: list[Tail] = field(default_factory=list)
    contacts: list[Contact] = field(default_factory=list)
    smooth: Smooth = field(default_factory=lambda: Smooth(0, 0))

    @property
    def gammas(self) -> list[sp.Expr]:
        return [block.gamma for block in self.blocks for _ in block.axes]

    @property
    def loglog(self) -> sp.Expr:
        return sp.Rational(sum(len(block.axes) for block in self.blocks if block.logarithmic), 2)

    @property
    def flat(self) -> int:
        return len(self.free) - self.smooth.rank

    @property
    def redundant(self) -> tuple[sp.Symbol, ...]:
        """Parameters that leave the zeros isolated when they are held fixed."""
        return tuple(w for k, w in enumerate(self.free) if k not in self.smooth.chosen)

    @property
    def exact(self) -> bool:
        return self.smooth.rank == self.smooth.at_most

    @property
    def d(self) -> sp.Expr:
        return sp.Add(*(1 / gamma for gamma in self.gammas)) + sp.Rational(self.smooth.at_most - self.smooth.rank, 2)

    @cached_property
    def log_volume(self) -> sp.Expr | None:
        """In w alone, which stands for the zero. With flat directions, that of a section across them."""
        parts = [log_volume(block, self.region) for block in self.blocks]
        return None if None in parts else sp.Add(*parts)


def expansion(structures: list[Structure], region: Region) -> Expansion:
    breaks = [moving for structure in structures for moving in structure.breaks]
    powers = [of_break(moving, region) for moving in breaks if moving.gamma and moving.position.has(*region.continuous)]
    powers += [of_face(face, s.scenario, region) for s in structures for face in s.faces if face.pins]
    heavy = [tail for structure in structures for tail in tails(structure, region)]
    touching = [contact for structure in structures for contact in contacts(structure, region)]
    result = pinned_part([*powers, *(tail.power for tail in heavy), *(c.power for c in touching)], region)
    result.tails, result.contacts = heavy, touching
    for block in result.blocks:
        for structure in structures:
            check_background(block, structure, heavy, touching, region)
    result.breaks, result.faces = breaks, [face for structure in structures for face in structure.faces]
    axes: list[Direction] = list(result.free.values())
    result.smooth = smooth = smooth_part(structures, region, axes)
    if region.centre is not None and smooth.rank < smooth.at_most:
        raise Singular("the Fisher matrix loses rank at this w*, which makes it a singular point")
    if smooth.rank:
        chosen = list(smooth.chosen)
        matrix = None if smooth.matrix is None else smooth.matrix.extract(chosen, chosen)
        result.blocks.append(Block(sp.S(2), tuple(axes[i] for i in chosen), matrix=matrix))
        result.leading = _plus(result.leading, _quadratic(smooth.matrix, list(result.free), region.stars))
    return result


def _plus(a: sp.Expr | None, b: sp.Expr | None) -> sp.Expr | None:
    return None if a is None or b is None else a + b


def _quadratic(fisher: sp.Matrix | None, w: list[sp.Symbol], stars: Point) -> sp.Expr | None:
    if fisher is None:
        return None
    h, matrix = [v - stars[v] for v in w], fisher.xreplace(stars)
    pairs = ((i, j) for j in range(len(h)) for i in range(j + 1))
    return sp.Add(*(sp.Mul(sp.Rational(2 - (i == j), 8), matrix[i, j], h[i], h[j]) for i, j in pairs))


def pinned_part(powers: list[Power], region: Region) -> Expansion:
    """The terms that pin coordinates, sharpest first. Each direction that is left free has its own coordinate."""
    directions: dict[sp.Symbol, Point] = {w: {w: sp.S.One} for w in region.continuous}
    result = Expansion(region, [], directions, sp.S.Zero)
    generic = region.domain.samples(1, seed=11)[0]

    def order(power: Power) -> tuple[sp.Expr, bool]:
        return power.gamma.xreplace(region.point), not power.logarithmic

    def gradient(eta: sp.Expr, among: dict[sp.Symbol, Point]) -> Point:
        slopes = {w: factored(along(eta, u)) for w, u in among.items()}
        return {w: slope for w, slope in slopes.items() if not vanishes(slope, generic)}

    for _, group in groupby(sorted(powers, key=order), key=order):
        start, axes = dict(directions), list[Point]()
        kept = _merged(list(group), lambda eta, start=start: gradient(eta, start), region)  # type: ignore[misc]
        for power in kept:
            for eta in power.pinned:
                if slopes := gradient(eta, directions):
                    axes.append(_eliminate(slopes, directions, region))
            result.leading = _plus(result.leading, power.leading(region))
        if kept:
            result.blocks.append(Block(kept[0].gamma, tuple(axes), tuple(kept), logarithmic=kept[0].logarithmic))
    return result


def _merged(group: list[Power], gradient: Callable[[sp.Expr], Point], region: Region) -> list[Power]:
    """Without terms that sharper ones have pinned already, and with those that move in step made one."""
    kept: list[Power] = []
    for power in group:
        slopes = [gradient(eta) for eta in power.pinned]
        if not any(slopes):
            continue
        for i, other in enumerate(kept):
            if power.coefficient is not None and other.coefficient is not None:
                first, second = gradient(other.pinned[0]), slopes[0]
                if first.keys() == second.keys():
                    ratio, *ratios = (factored(second[w] / first[w]) for w in first)
                    if all(is_zero(ratio - each) for each in ratios):
                        total = other.coefficient + power.coefficient * raised(ratio, power.gamma, region.domain)
                        kept[i] = Power(other.pinned, other.gamma, compact(total, region.domain), other.logarithmic)
                        break
        else:
            kept.append(power)
    return kept


def _eliminate(slopes: Point, directions: dict[sp.Symbol, Point], region: Region) -> Point:
    """Spend one direction on a pinned function, and turn the others along its level set. Returns the one spent."""
    usable = [w for w, slope in slopes.items() if not vanishes_at(slope, region.point)]
    if not usable:
        raise Singular("a break point stands still at this w*, which makes it a singular point")
    spent = min(usable, key=lambda w: sp.count_ops(slopes[w]) + len(slopes[w].free_symbols))
    axis = directions.pop(spent)
    for w, slope in slopes.items():
        if w != spent:
            ratio, u = factored(slope / slopes[spent]), directions[w]
            directions[w] = {v: factored(u.get(v, sp.S.Zero) - ratio * axis.get(v, sp.S.Zero)) for v in u | axis}
    return axis
