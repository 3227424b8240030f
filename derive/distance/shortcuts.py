"""Two kinds of average over the inputs that need no integral in each input: Gaussian linear forms, and boxes."""

from collections.abc import Callable, Mapping
from itertools import product

import sympy as sp
from sympy.core.relational import Relational

from derive.algebra.branches import extremum
from derive.algebra.calculus import integral
from derive.algebra.domain import Domain
from derive.algebra.forms import compact
from derive.model.laws import Continuous, Lattice

Inputs = Mapping[sp.Symbol, Continuous | Lattice]
FIELD, SPREAD = sp.Dummy("u", real=True), sp.Dummy("variance", positive=True)
FIELD_LAW = Continuous(sp.exp(-(FIELD**2) / 2) / sp.sqrt(2 * sp.pi), -sp.oo, sp.oo)
_MOST_BOXES = 4


def projected(f: sp.Expr, inputs: Inputs) -> tuple[sp.Expr, sp.Expr] | None:
    """If f sees Gaussian inputs through one linear form: f in its standardised `FIELD`, and the variance `SPREAD`."""
    xs = [(x, part) for x, part in inputs.items() if f.has(x)]
    if len(xs) < 2 or any((p.low, p.high) != (-sp.oo, sp.oo) or p.weight.free_symbols != {x} for x, p in xs):
        return None
    scores = {x: sp.cancel(part.weight.diff(x) / part.weight) for x, part in xs}
    sums = (n for n in sp.preorder_traversal(f) if n.is_Add and all(n.has(x) for x in scores))
    line = next((n for n in sums if n.is_polynomial(*scores) and not any(n.diff(x).has(*scores) for x in scores)), None)
    if line is None or any(score.diff(x).has(x) for x, score in scores.items()):
        return None
    centre = line.xreplace({x: sp.expand(x - score / score.diff(x)) for x, score in scores.items()})
    g = f.xreplace({line: centre + sp.sqrt(SPREAD) * FIELD})
    variance = sp.Add(*(-(line.diff(x) ** 2) / score.diff(x) for x, score in scores.items()))
    return None if g.has(*scores) else (g, variance)


def over_boxes(f: sp.Expr, inputs: Inputs, domain: Domain) -> sp.Expr | None:
    """⟨f⟩, if f only asks whether independent inputs lie in a few boxes. It is then multilinear in their indicators."""
    tests = {test for node in f.atoms(sp.Piecewise) for _, test in node.args if test.has(*inputs)}
    boxes = {test: frozenset(_bounds(test, inputs)) for test in tests}
    distinct = sorted(set(boxes.values()), key=lambda box: sorted(map(str, box)))
    independent = all(
        isinstance(p, Continuous) and sp.Tuple(*p.formulas()).free_symbols <= {x} for x, p in inputs.items()
    )
    if not (independent and 0 < len(distinct) <= _MOST_BOXES) or frozenset() in distinct:
        return None
    table = {}
    for inside in product((0, 1), repeat=len(distinct)):
        truth = {
            t: sp.S(bool(inside[distinct.index(box)]) != isinstance(t, sp.Or | sp.Not)) for t, box in boxes.items()
        }
        table[inside] = f.xreplace(truth)
    if any(value.has(*inputs) for value in table.values()):
        return None
    total = sp.S.Zero
    for chosen in table:
        below = (inside for inside in table if all(map(int.__le__, inside, chosen)))
        weight = compact(sp.Add(*((-1) ** (sum(chosen) - sum(inside)) * table[inside] for inside in below)), domain)
        if weight != 0:
            bounds = [bound for box, used in zip(distinct, chosen, strict=True) if used for bound in box]
            masses = [_mass(x, part, [b[1:] for b in bounds if b[0] == x], domain) for x, part in inputs.items()]
            if None in masses:
                return None
            total += weight * sp.Mul(*masses)
    return total


def _bounds(test: sp.Basic, inputs: Inputs) -> list[tuple[sp.Symbol, int, sp.Expr]]:
    """(x, side, end), for each side × (x - end) > 0 that makes up a box. An `or` stands for the box that it denies."""
    if isinstance(test, sp.Not):
        return _bounds(test.args[0], inputs) if isinstance(test.args[0], sp.And) else []
    found = []
    for relation in test.args if isinstance(test, sp.And | sp.Or) else [test]:
        if not isinstance(relation, Relational) or relation.rel_op in ("==", "!="):
            return []
        gap = (relation.gts - relation.lts) * (-1 if isinstance(test, sp.Or) else 1)
        x, *others = [x for x in inputs if gap.has(x)] or [None]
        if x is None or others or not (slope := gap.diff(x)).is_number:
            return []
        found.append((x, int(sp.sign(slope)), sp.expand_mul(x - gap / slope)))
    return found


def _mass(x: sp.Symbol, part: Continuous | Lattice, ends: list[tuple[int, sp.Expr]], domain: Domain) -> sp.Expr | None:
    if not ends:
        return sp.S.One
    below = _distribution(x, part)
    low = extremum(sp.Max, [part.low, *(end for side, end in ends if side > 0)], domain.sign)
    high = extremum(sp.Min, [part.high, *(end for side, end in ends if side < 0)], domain.sign)
    if below is None:
        return None
    if high == sp.oo or low == -sp.oo or domain.nonnegative(high - low):
        return below(high) - below(low)
    return (
        below(sp.Max(low, high, evaluate=False)) - below(low)
        if part.weight.has(x)
        else part.weight * sp.Max(0, high - low)
    )


def _distribution(x: sp.Symbol, part: Continuous | Lattice) -> Callable[[sp.Expr], sp.Expr] | None:
    """P(x < t), for a uniform law or one on the whole line, where one formula serves for every t that is asked."""
    t = sp.Dummy(real=True)
    if part.weight.has(x) and (part.low, part.high) != (-sp.oo, sp.oo):
        return None
    found = integral(part.weight, x, part.low, t, Domain().extended(t, part.low, part.high))
    if found is None:
        return None
    return lambda end: sp.S.One if end == sp.oo else sp.S.Zero if end == -sp.oo else found.xreplace({t: end})
