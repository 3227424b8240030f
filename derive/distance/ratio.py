"""Whether P_w(y|x)/P_w*(y|x) ≥ b > 0 for all w, w*, x and y.

It is shown by bounding how far ln P can move with w. It is refuted by an outcome that only one of two laws allows, or
by a path on which the ratio tends to 0.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations, product

import mpmath
import numpy as np
import sympy as sp

from derive.algebra.branches import at, branch_switches, resolved
from derive.algebra.calculus import one_sided
from derive.algebra.domain import Domain, Point, Range
from derive.algebra.growth import log_growth, tends_to
from derive.distance.outcomes import Outcome, range_of, scenarios
from derive.errors import Undecided
from derive.language.printing import display
from derive.model.laws import Atom
from derive.model.scalars import Scalars, domain_of
from numeric.evaluate import roughly, values_at
from numeric.stable import stabilised

_MOST_CASES = 128
_MOST_PATHS = 12
_MOST_CORNERS = 24


@dataclass(frozen=True)
class _Likelihood:
    """The probability of one label, or a mass function or density `p` on a support that may move."""

    y: sp.Symbol
    p: sp.Expr
    own: Domain
    label: sp.Expr | None = None


def bounded_ratio(model: Scalars) -> tuple[bool | None, str]:
    return least_ratio(model)[1:]


def least_ratio(model: Scalars) -> tuple[sp.Expr | None, bool | None, str]:
    """A b that is proved, though a larger one may hold too. Also whether there is any, and why."""
    if b := _among_atoms(model):
        return b, True, f"P_w/P_w* ≥ {display(b)}"
    w, worst, bounds, open_ = frozenset(model.symbols), 0.0, [], []
    for scenario in scenarios(model):
        total = 0.0
        for law in scenario.outcomes():
            spreads = {f: _spread_of(f, w, model.domain + scenario.domain) for f in _likelihoods(law)}
            open_ += [(f, scenario.domain) for f, spread in spreads.items() if spread == math.inf]
            bounds += [(f, scenario.domain) for f in spreads]
            total += max(spreads.values())
        worst = max(worst, total)
    if not open_:
        b = _exact(worst, bounds, model) if len(model.outputs) == 1 else None
        b, text = _rounded_down(worst) if b is None else (b, display(b))
        return b, True, f"P_w/P_w* ≥ {text}"
    for refutation in (_impossible, _vanishing) if _fills_its_ranges(model) else ():
        for likelihood, inputs in open_[:4]:
            if reason := refutation(likelihood, inputs, model):
                return None, False, reason
    return None, None, "neither a bound nor a path on which the ratio vanishes was found"


def _among_atoms(model: Scalars) -> sp.Expr | None:
    """The least ratio itself, where w, x and y all have few values and the probabilities are numbers."""
    places = [[part.value for part in w.parts if isinstance(part, Atom)] for w in model.parameters]
    finite = all(isinstance(part, Atom) and part.value.is_number for w in model.parameters for part in w.parts)
    if not finite or math.prod(map(len, places)) > _MOST_PATHS:
        return None
    points, ratios = [dict(zip(model.symbols, each, strict=True)) for each in product(*places)], [sp.S.One]
    for scenario in scenarios(model):
        laws = scenario.outcomes()
        tables = [[[p.xreplace(point) for _, p in law.labels] for law in laws] for point in points]
        numbers = all(p.is_number and p.is_comparable for table in tables for row in table for p in row)
        if not (numbers and all(law.is_finite for law in laws)):
            return None
        for true, other in permutations(tables, 2):
            rows = zip(true, other, strict=True)
            ratios.append(sp.Mul(*(min(q / p for p, q in zip(*row, strict=True) if p > 0) for row in rows)))
    return min(ratios)


def _fills_its_ranges(model: Scalars) -> bool:
    """A witness is worthless where a density of w or x is 0."""
    variables = (*model.parameters, *model.inputs)
    branched = [part.weight for v in variables for part in v.parts if list(branch_switches(part.weight))]
    return not branched or all(domain_of(variables).sign(weight) == 1 for weight in branched)


def _likelihoods(law: Outcome) -> Iterator[_Likelihood]:
    for label, p in law.labels:
        yield _Likelihood(law.y, p, Domain(), label)
    for part in (law.lattice, law.density):
        if part:
            yield _Likelihood(law.y, part.weight, Domain((range_of(law.y, part),)))


def _spread_of(f: _Likelihood, w: frozenset[sp.Symbol], domain: Domain) -> float:
    moves = any((r.low.free_symbols | r.high.free_symbols) & w for r in f.own.ranges)
    return math.inf if moves else _spread(f.p, w, domain + f.own)


def _branches(f: sp.Expr, w: frozenset[sp.Symbol]) -> list[sp.Expr]:
    """The formula under each choice of signs for the conditions that w takes part in, possible or not."""
    done, pending = list[sp.Expr](), [f]
    for _ in range(2 * _MOST_CASES):
        if not pending:
            return done
        g = pending.pop()
        tests = (s for node in g.atoms(sp.Piecewise) for _, test in node.args for s in branch_switches(test))
        if (switch := next((s for s in tests if s.free_symbols & w), None)) is None:
            done.append(g)
        else:
            pending += [resolved(g, {switch: side, -switch: -side}.get) for side in (1, -1)]
    return [f]


def _spread(f: sp.Expr, w: frozenset[sp.Symbol], domain: Domain) -> float:
    """A bound on |ln f(w) - ln f(w*)|, all else being equal."""
    if not f.free_symbols & w:
        return 0.0
    # A tie has probability 0 only between continuous quantities.
    ties = any(r.parts for r in domain.relevant(f).ranges)
    lows, highs = zip(*map(domain.enclosure, [f] if ties else _branches(f, w)), strict=True)
    low, high = (min(lows), max(highs)) if max(highs) > 0 else (-max(highs), -min(lows))
    best = math.log(high) - math.log(low) if low > 0 else math.inf
    if f.is_Mul:
        return min(best, sum(_spread(g, w, domain) for g in f.args))
    if isinstance(f, sp.exp):
        return min(best, _swing(f.exp, w, domain))
    if f.is_Pow and not f.exp.free_symbols & w:
        return min(best, _size(f.exp, domain) * _spread(f.base, w, domain))
    if isinstance(f, sp.Piecewise) and not any(test.free_symbols & w for _, test in f.args):
        return min(best, max(_spread(g, w, domain) for g, _ in f.args))
    if f.is_Add and all(map(domain.nonnegative, f.args)):
        best = min(best, max(_spread(g, w, domain) for g in f.args))
        if len(f.args) == 2:
            for a, term in (f.args, f.args[::-1]):
                for square in (g for g in sp.Mul.make_args(term) if g.is_Pow and g.exp == 2):
                    # ln(a + c u²) has a slope of at most √(c/a) in u.
                    slope = math.sqrt(_size(term / square / a, domain)) * _swing(square.base, w, domain)
                    best = min(best, slope + max(_spread(g, w, domain) for g in (a, term / square)))
    return best


def _size(f: sp.Expr, domain: Domain) -> float:
    return max(1e-300, *map(abs, domain.enclosure(f)))


def _swing(f: sp.Expr, w: frozenset[sp.Symbol], domain: Domain) -> float:
    """A bound on |f(w) - f(w*)|, all else being equal."""
    if not f.free_symbols & w:
        return 1e-300
    low, high = domain.enclosure(f)
    if f.is_Add or isinstance(f, sp.Abs | sp.Max | sp.Min):
        return min(high - low, sum(_swing(g, w, domain) for g in f.args))
    if f.is_Pow and f.exp.is_Rational and 0 < f.exp < 1:
        return min(high - low, math.pow(_swing(f.base, w, domain), float(f.exp)))
    scale, rest = f.as_independent(*w, as_Add=False)
    return high - low if scale == 1 else min(high - low, _size(scale, domain) * _swing(rest, w, domain))


def _rounded_down(spread: float) -> tuple[sp.Expr, str]:
    """exp(-spread), and its text."""
    if spread > 9:
        power = math.ceil(spread * (1 + 1e-9))
        return sp.exp(-power), f"exp(−{power})"
    places = 2 - math.floor(-spread / math.log(10))
    units = math.floor(math.exp(-spread) * (1 - 1e-9) * 10**places)
    return sp.Rational(units, 10**places), f"{units / 10**places:.{places}f}"


def _exact(spread: float, likelihoods: list[tuple[_Likelihood, Domain]], model: Scalars) -> sp.Expr | None:
    """The simple fraction that the bound seems to be, if it can be proved too."""
    b = sp.Rational(Fraction(math.exp(-spread)).limit_denominator(1000))
    if b == 0 or abs(math.log(b) + spread) > 1e-9:
        return None
    for f, inputs in likelihoods:
        domain, branches = model.pair_domain + inputs + f.own, _branches(f.p, frozenset(model.symbols))
        if not all(domain.nonnegative(p - b * q.xreplace(model.stars)) for p in set(branches) for q in set(branches)):
            return None
    return b


def _outcome(f: _Likelihood) -> str:
    return f"some values of {f.y.name}" if f.label is None else f"{f.y.name} = {display(f.label)}"


def _impossible(f: _Likelihood, inputs: Domain, model: Scalars) -> str | None:
    """A point at random where P_w = 0 < P_w*. It stands for a set of positive measure."""
    domain = model.pair_domain + inputs + Domain(tuple(r.substituted(model.stars) for r in f.own.ranges))
    gaps = f.own.gaps()
    if not list(branch_switches(f.p)) and not any(gap.has(*model.symbols) for gap in gaps):
        return None
    p, true = sp.Piecewise((f.p, sp.And(*(gap > 0 for gap in gaps))), (0, True)), f.p.xreplace(model.stars)
    unit = np.random.default_rng(0).random((4000, len(domain.ranges)))
    values = domain.floats(unit)
    for row in unit[(roughly(p, values) == 0) & (roughly(true, values) > 1e-6)][:3]:
        point = domain.exact(row, 8)
        if at(point, p) == 0 and values_at(true, [point], 15)[0] > 0:
            return f"P_w can rule out {_outcome(f)} where P_w* does not"
    return None


def _ends(r: Range) -> Iterator[tuple[sp.Expr, int]]:
    """The ends that the variable can approach, each with the direction in which it leaves them."""
    for low, high, step in r.parts or ((r.low, r.high, 0),):
        yield from (
            (end, side) for end, side in ((high, -1), (low, 1)) if low != high and (not step or end.is_infinite)
        )


def _vanishing(f: _Likelihood, inputs: Domain, model: Scalars) -> str | None:
    """One variable or two run to ends of their ranges. The ratio may tend to 0 or ∞, as w and w* can change places."""
    if any(end.has(*model.symbols) for r in f.own.ranges for end in (r.low, r.high)):
        return None
    domain, t = (model.pair_domain + inputs + f.own), sp.Dummy("t", positive=True)
    held = set().union(*(end.free_symbols for r in domain.ranges for end in (r.low, r.high)))
    movable = [r for r in reversed(domain.ranges) if f.p.has(r.variable) and r.variable not in held]
    paths = [(r.variable, *end) for r in movable for end in _ends(r)]
    paths.sort(key=lambda path: not path[1].is_infinite)
    p = stabilised(f.p)
    corners = [pair for pair in permutations(paths[:_MOST_PATHS], 2) if pair[0][0] != pair[1][0]]
    points = domain.samples(3, seed=3)
    tries = [*product(points, ((path,) for path in paths[:_MOST_PATHS])), *product(points[:1], corners[:_MOST_CORNERS])]
    for point, moves in tries:
        path = point | {
            v: -side / t**k if end.is_infinite else end.xreplace(point) + side * t**k
            for k, (v, end, side) in enumerate(moves, 1)
        }
        if _diverges(p.xreplace(path), p.xreplace(model.stars).xreplace(path), t):
            return "P_w/P_w* is unbounded as " + " and ".join(f"{display(v)} → {display(end)}" for v, end, _ in moves)
    return None


def _diverges(p: sp.Expr, q: sp.Expr, t: sp.Symbol) -> bool:
    """Whether ln(p/q) → ±∞ as t → 0+. Numbers pick out the likely paths, and the algebra decides."""
    points: list[Point] = [{t: sp.Rational(1, 10**k)} for k in (3, 6, 12)]
    if (ratio := p / q).has(sp.nan, sp.zoo) or not ratio.has(t):
        return False
    far, near, nearest = (abs(mpmath.log(x)) if x > 0 else mpmath.nan for x in values_at(ratio, points, 15))
    if not nearest - near > 1.2 * (near - far) > 0.1:
        return False

    try:
        return tends_to(log_growth(one_sided(ratio, t, Domain(), {}), t), t) != 0
    except Undecided:
        return False
