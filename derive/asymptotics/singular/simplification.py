"""A chart in its simplest form: without units, without what larger terms hide, and at the points that matter."""

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

from flint import fmpz_mat

from derive.asymptotics.singular.charts import Chart, Move, Product, Wall, product, wall
from derive.asymptotics.singular.polyhedra import rays
from derive.asymptotics.singular.polynomials import Polynomial


def simplified(chart: Chart) -> Chart | None:
    """None if it plainly has no points."""
    while (settled := _settled(chart)) is not None:
        chart = _reduced(settled)
        if not (shrinking := _shrinking(chart)):
            return chart
        move = Move("scaling", tuple(chart.ring.coordinates[i] for i in sorted(shrinking)))
        chart = replace(chart, zero=chart.zero | shrinking).after(move)
    return None


def _settled(chart: Chart) -> Chart | None:
    zero = chart.zero
    if any(u.on(zero).is_zero for u in chart.units):
        return None
    units = frozenset(f for u in chart.units for f in u.on(zero).factors)
    equations = set()
    for equation in (e for e in chart.equations if not e.on(zero).is_zero):
        if not (left := [f for f in equation.on(zero).factors if f not in units]):
            return None
        if len(left) == 1 and left[0].coordinate is not None:
            return _settled(replace(chart, zero=zero | {left[0].coordinate}))
        raw = chart.ring.one.raw
        for f in left:
            raw *= f.raw
        equations.add(chart.ring.of(raw))
    needed = frozenset(e for e in equations if not any(set(g.factors) < set(e.factors) for g in equations))
    chart = replace(chart, units=units, equations=needed)
    walls = {wall(sign, (f.on(zero) if chart.is_unit(f) else f for f in fs)) for sign, fs in chart.walls}
    if any(sign <= 0 and not factors for sign, factors in walls):
        return None
    return replace(chart, walls=frozenset(w for w in walls if w[1]), weight=_without_units(chart, chart.weight))


def _without_units(chart: Chart, term: Product) -> Product:
    return frozenset(pair for pair in term if not chart.is_unit(pair[0]))


def _divides(small: Product, large: dict[Polynomial, Fraction]) -> bool:
    return all(large.get(f, 0) >= power for f, power in small)


def _reduced(chart: Chart) -> Chart:
    """One change at a time, since two terms must not each be excused by the other."""
    terms = sorted({_without_units(chart, term) for term in chart.terms}, key=_length)
    changed = True
    while changed:
        changed = False
        for k in reversed(range(len(terms))):
            shorter = _shortened(terms[k], terms[:k] + terms[k + 1 :])
            if shorter != terms[k]:
                terms[k : k + 1] = [] if shorter is None else [_without_units(chart, shorter)]
                changed = True
    return replace(chart, terms=frozenset(terms))


def _length(term: Product) -> list[tuple[tuple[int, int, int], Fraction]]:
    return sorted(((f.size, power) for f, power in term), reverse=True)


def _shortened(term: Product, others: list[Product]) -> Product | None:
    """Without the monomials of a factor that another term bounds. None if nothing is left."""
    powers = dict(term)
    if any(_divides(other, powers) for other in others):
        return None
    for f, power in term:
        if f.coordinate is not None:
            continue
        rest = {g: p for g, p in term if g is not f}
        needs = []
        for other in others:
            short = [(g.coordinate, p - rest.get(g, 0)) for g, p in other if p > rest.get(g, 0)]
            if all(i in f.variables for i, _ in short):
                needs.append([(i, -(-p // power)) for i, p in short if i is not None])
        kept = [m for m in f.monomials if not any(all(m[i] >= k for i, k in need) for need in needs)]
        if len(kept) < len(f.monomials):
            return product([*rest.items(), (f.keeping(kept), power)]) if kept else None
    return term


def _shrinking(chart: Chart) -> frozenset[int]:
    """The coordinates that some scaling takes to 0, while it changes each factor by a constant only.

    It carries a point as near as we like to its limit, whose neighbourhoods therefore have the smaller order.
    """
    used = frozenset(i for f in chart.factors for i in f.variables)
    fixed = frozenset(i for f in (*chart.units, *chart.equations) for i in f.variables)
    if used <= chart.zero | fixed:
        return frozenset()
    # A wall that the origin is inside of need not scale, if the limit is sure to be inside it too.
    distant = {w for w in chart.walls if _is_inside(w, frozenset(range(chart.ring.size)))}
    while True:
        scaled = [*chart.factors, *(f for _, factors in chart.walls - distant for f in factors)]
        moving = _moving(scaled, sorted(used - fixed))
        if moving <= chart.zero:
            return frozenset()
        near = {
            w for w in distant if any(f.variables & moving for f in w[1]) and not _is_inside(w, moving | chart.zero)
        }
        if not near:
            return moving - chart.zero
        distant -= near


def _is_inside(edge: Wall, zero: frozenset[int]) -> bool:
    return wall(edge[0], (f.on(zero) for f in edge[1])) == (1, frozenset())


def _moving(polynomials: Iterable[Polynomial], free: list[int]) -> frozenset[int]:
    gaps = {tuple(m[i] - f.monomials[0][i] for i in free) for f in polynomials for m in f.monomials[1:]}
    echelon, _, rank = fmpz_mat([list(gap) for gap in gaps] or [[0] * len(free)]).rref()
    equations = [tuple(map(int, row)) for row in echelon.tolist()[:rank]]
    return frozenset(i for ray, _ in rays(len(free), (), equations) for i, w in zip(free, ray, strict=True) if w)
