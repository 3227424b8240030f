"""Δ near one of its zeros, and what that zero adds to ∫dw exp(-mΔ)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby

import mpmath
import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact, is_zero, logarithm, raised, shortest
from derive.algebra.rank import independent, vanishes, vanishes_at
from derive.asymptotics.breaks import Break, Structure
from derive.asymptotics.regions import Region
from derive.asymptotics.smooth import Smooth, smooth_part
from derive.distance.features import separated
from derive.distance.fisher import along
from derive.errors import Undecided
from derive.language.printing import display
from derive.language.vectors import starred
from numeric.evaluate import values_at
from numeric.switches import factored


class Singular(Undecided):
    """At this very point something degenerates that does not nearby."""


@dataclass(frozen=True)
class Power:
    """A term of Δ of order `gamma` in the changes of the `pinned` functions of w.

    With one function η it is coefficient × |η - η*|^gamma. With several there is no coefficient, only the `term`.
    """

    pinned: tuple[sp.Expr, ...]
    gamma: sp.Expr
    coefficient: sp.Expr | None
    logarithmic: bool = False
    term: sp.Expr | None = None


@dataclass
class Expansion:
    """∫dw exp(-mΔ) ≈ (prior density) × exp(log_volume) / (m^d (ln m)^loglog), near an isolated zero.

    `leading` is in w and w*. `log_volume` is in w alone, which there stands for the zero. If `exact` is false, only
    d ≤ `d` is known.
    """

    gammas: list[sp.Expr] = field(default_factory=list)
    loglog: sp.Expr = sp.S.Zero
    leading: sp.Expr | None = sp.S.Zero
    log_volume: sp.Expr | None = sp.S.Zero
    breaks: list[Break] = field(default_factory=list)
    smooth: Smooth = field(default_factory=lambda: Smooth(0, 0))
    flat: int = 0

    @property
    def exact(self) -> bool:
        return self.smooth.rank == self.smooth.at_most

    @property
    def d(self) -> sp.Expr:
        return sp.Add(*(1 / gamma for gamma in self.gammas)) + sp.Rational(self.smooth.at_most - self.smooth.rank, 2)

    def add(self, leading: sp.Expr | None, log_volume: sp.Expr | None) -> None:
        self.leading = None if leading is None or self.leading is None else self.leading + leading
        self.log_volume = None if log_volume is None or self.log_volume is None else self.log_volume + log_volume


def expansion(structures: list[Structure], region: Region) -> Expansion:
    breaks = [moving for structure in structures for moving in structure.breaks]
    powers = [_power(moving, region) for moving in breaks if moving.gamma is not None]
    result, directions = pinned_part(powers, region)
    result.breaks = breaks
    result.smooth = smooth = smooth_part(structures, region, list(directions.values()))
    if region.centre is not None and smooth.rank < smooth.at_most:
        raise Singular("the Fisher matrix loses rank at this w*, which makes it a singular point")
    result.gammas += [sp.S(2)] * smooth.rank
    result.flat = len(directions) - smooth.rank
    if smooth.rank and smooth.matrix is None:
        result.add(None, None)
    elif smooth.matrix is not None:
        h, matrix = [w - starred(w) for w in directions], smooth.matrix.xreplace(stars_of(region))
        form = sp.Add(
            *(
                sp.Mul(sp.Rational(2 - (i == j), 8), matrix[i, j], h[i], h[j])
                for j in range(len(h))
                for i in range(j + 1)
            )
        )
        volume = None
        if not result.flat:
            volume = (
                len(h) * sp.log(8 * sp.pi) - logarithm(_determinant(smooth.matrix, region.domain), region.domain)
            ) / 2
        result.add(form, volume)
    if result.flat and result.gammas:
        result.log_volume = None
    return result


def stars_of(region: Region) -> Point:
    return {w: starred(w) for w in region.free}


def _determinant(matrix: sp.Matrix, domain: Domain) -> sp.Expr:
    whole = {node: sp.Dummy() for node in matrix.atoms(sp.Integral, sp.Sum)}
    found = matrix.xreplace(whole).det(method="berkowitz")
    return shortest(factored(found), compact(found, domain)).xreplace({dummy: node for node, dummy in whole.items()})


def _power(moving: Break, region: Region) -> Power:
    assert moving.gamma is not None
    gamma, stars, domain = moving.gamma, stars_of(region), region.domain
    if gamma.free_symbols:
        if region.centre is None:
            raise Undecided(f"γ = {display(gamma)} varies with w*. Give one w* with --at")
        gamma = gamma.xreplace(region.point)
    parts = {
        shape: eta
        for shape, eta in separated(moving.position, region.free).items()
        if shape.free_symbols or eta.free_symbols
    }
    if any(shape.free_symbols & region.free for shape in parts):
        raise Undecided(
            f"the break point {display(moving.position)} is not a sum of functions of w times functions of x"
        )
    parts = {shape: eta for shape, eta in parts.items() if eta.free_symbols}
    inputs = moving.rest.domain
    points = [region.point | x for x in inputs.samples(len(parts) + 12 if inputs.ranges else 1, margin=0.02)]
    # Only inputs at which the break is felt can tell its directions apart.
    felt = [point for point in points if not vanishes_at(moving.coefficient, point)]
    if not felt:
        raise Singular(
            f"the {moving.kind} at {display(moving.variable)} = {display(moving.position)} is not felt at this w*"
        )
    if len(independent([(list(parts), felt)], len(parts))) < len(parts):
        raise Undecided(f"the directions in which {display(moving.position)} moves could not be told apart")
    if len(parts) > 1:
        change = sp.Add(*(shape * (eta - eta.xreplace(stars)) for shape, eta in parts.items()))
        local = moving.coefficient.xreplace(stars) * _size(change, gamma, moving.logarithmic)
        return Power(
            tuple(parts.values()), gamma, None, moving.logarithmic, moving.rest.average_by_quadrature(local, domain)
        )
    ((shape, eta),) = parts.items()
    local = moving.coefficient * raised(shape, gamma, domain + inputs)
    mean = moving.rest.average(local, domain)
    mean = moving.rest.average_by_quadrature(local, domain) if mean is None else compact(mean, domain)
    if not mpmath.isfinite(values_at(mean, [region.point], 3)[0]):
        raise Undecided(
            f"the weight of the {moving.kind} at {display(moving.position)}, averaged over the inputs, is infinite"
        )
    return Power((eta,), gamma, mean, moving.logarithmic)


def _size(change: sp.Expr, gamma: sp.Expr, logarithmic: bool) -> sp.Expr:
    size = sp.Abs(change, evaluate=False)
    return (change if gamma.is_even else size) ** gamma * (sp.log(1 / size) if logarithmic else 1)


def pinned_part(powers: list[Power], region: Region) -> tuple[Expansion, dict[sp.Symbol, Point]]:
    """The terms that pin coordinates, sharpest first, and the directions left free, each by its own coordinate."""
    result = Expansion()
    directions: dict[sp.Symbol, Point] = {w: {w: sp.S.One} for w in region.domain.variables}
    generic = region.domain.samples(1, seed=11)[0]

    def order(power: Power) -> tuple[sp.Expr, bool]:
        return power.gamma, not power.logarithmic

    def gradient(eta: sp.Expr, among: dict[sp.Symbol, Point]) -> Point:
        slopes = {w: factored(along(eta, u)) for w, u in among.items()}
        return {w: slope for w, slope in slopes.items() if not vanishes(slope, generic)}

    for (gamma, plain), group in groupby(sorted(powers, key=order), key=order):
        start = dict(directions)
        for power in _merged(list(group), lambda eta, start=start: gradient(eta, start), region):  # type: ignore[misc]
            pivots = []
            for eta in power.pinned:
                if slopes := gradient(eta, directions):
                    pivots.append(_eliminate(slopes, directions, region))
            result.gammas += [gamma] * len(pivots)
            result.loglog += 0 if plain else sp.Rational(len(pivots), 2)
            if power.coefficient is None:
                result.add(power.term, None)
                continue
            term = _leading(power, region)
            if not pivots:
                result.add(term, None)
                continue
            width = sp.log(2 * sp.gamma(1 + 1 / gamma)) + (0 if plain else sp.log(2) / 2)
            result.add(
                term, width - logarithm(power.coefficient, region.domain) / gamma - logarithm(pivots[0], region.domain)
            )
    return result, directions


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


def _eliminate(slopes: Point, directions: dict[sp.Symbol, Point], region: Region) -> sp.Expr:
    """Spend one direction on a pinned function, and turn the others along its level set. Returns the pivot."""
    usable = [w for w, slope in slopes.items() if not vanishes_at(slope, region.point)]
    if not usable:
        raise Singular("a break point stands still at this w*, which makes it a singular point")
    spent = min(usable, key=lambda w: sp.count_ops(slopes[w]) + len(slopes[w].free_symbols))
    axis = directions.pop(spent)
    for w, slope in slopes.items():
        if w != spent:
            ratio, u = factored(slope / slopes[spent]), directions[w]
            directions[w] = {v: factored(u.get(v, 0) - ratio * axis.get(v, 0)) for v in u | axis}
    return slopes[spent]


def _leading(power: Power, region: Region) -> sp.Expr:
    assert power.coefficient is not None
    (eta,), stars = power.pinned, stars_of(region)
    coefficient, change = power.coefficient, eta - eta.xreplace(stars)
    if len(eta.free_symbols) == 1 and eta.free_symbols <= region.free:
        # With several parameters the curvature of a level set counts too, so the change is left exact.
        (w,) = eta.free_symbols
        coefficient, change = (
            compact(coefficient * raised(eta.diff(w), power.gamma, region.domain), region.domain),
            w - stars[w],
        )
    return coefficient.xreplace(stars) * _size(change, power.gamma, power.logarithmic)
