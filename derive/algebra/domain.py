"""An open region of the variables, the signs that can be proved on it, and points drawn from it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from derive.algebra.intervals import Interval, enclose, is_positive_on
from derive.algebra.patience import attempt
from numeric.arithmetic import Floats
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import roughly, values_at
from numeric.inert import nesting
from numeric.switches import factored, is_small

Point = dict[sp.Symbol, sp.Expr]
ROOM = sp.Rational(1, 1000)
"""A range is open, and is widened by this to hold an atom at its very end."""

_LEVEL = sp.Dummy(real=True)
_BOUNDS = dict.fromkeys((sp.sin, sp.cos, sp.erf, sp.tanh), (-1, 1)) | {sp.erfc: (0, 2)}
_ODD = (sp.sinh, sp.tanh, sp.atan, sp.asin, sp.asinh, sp.atanh, sp.erf, sp.sign)


@dataclass(frozen=True)
class Range:
    """low < variable < high, where the ends may depend on earlier variables.

    If the variable keeps to only parts of that, `parts` lists them as (low, high, step): step 0 is an interval.
    """

    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    parts: tuple[tuple[sp.Expr, sp.Expr, sp.Expr], ...] = ()

    def on_integers(self) -> "Range":
        """The integers from low to high, both included."""
        return Range(self.variable, self.low - ROOM, self.high + ROOM, ((self.low, self.high, sp.S.One),))

    def substituted(self, values: Point) -> "Range":
        parts = tuple(tuple(end.xreplace(values) for end in part) for part in self.parts)
        return Range(self.variable.xreplace(values), self.low.xreplace(values), self.high.xreplace(values), parts)


@dataclass(frozen=True)
class Domain:
    """The ranges in order, and `facts`: functions known to be positive."""

    ranges: tuple[Range, ...] = ()
    facts: frozenset[sp.Expr] = frozenset()

    @property
    def variables(self) -> tuple[sp.Symbol, ...]:
        return tuple(r.variable for r in self.ranges)

    def gaps(self) -> list[sp.Expr]:
        """The distances to the finite ends of the ranges, which are all positive inside."""
        return finite(gap for r in self.ranges for gap in (r.variable - r.low, r.high - r.variable))

    def __add__(self, other: "Domain") -> "Domain":
        return Domain(self.ranges + other.ranges, self.facts | other.facts)

    def extended(self, variable: sp.Symbol, low: sp.Expr, high: sp.Expr) -> "Domain":
        return replace(self, ranges=(*self.ranges, Range(variable, low, high)))

    def given(self, *positive: sp.Expr) -> "Domain":
        return replace(self, facts=self.facts | {_scaled(fact) for fact in positive})

    def relevant(self, expression: sp.Basic) -> "Domain":
        """Only the ranges that the expression depends on."""
        needed, kept = set(expression.free_symbols), []
        for r in reversed(self.ranges):
            if r.variable in needed:
                kept.append(r)
                needed |= r.low.free_symbols | r.high.free_symbols
        return Domain(tuple(reversed(kept)), frozenset(f for f in self.facts if f.free_symbols <= needed))

    @cached_property
    def box(self) -> dict[sp.Symbol, Interval]:
        box: dict[sp.Symbol, Interval] = {}
        for r in self.ranges:
            box[r.variable] = enclose(r.low, box)[0], enclose(r.high, box)[1]
        return box

    def sign(self, expression: sp.Expr, *, strict: bool = True) -> int | None:
        """+1, -1 or 0 if that is the sign everywhere, and None if no proof is found. Without `strict`, zeros pass."""
        return _sign(expression, self.relevant(expression), strict)

    def enclosure(self, expression: sp.Expr) -> Interval:
        return enclose(expression, self.box)

    def nonnegative(self, expression: sp.Expr) -> bool:
        return self.sign(expression, strict=False) in (0, 1)

    def holds(self, point: Point) -> bool:
        gaps = (gap.xreplace(point) for r in self.ranges for gap in (r.variable - r.low, r.high - r.variable))
        return all(Domain().sign(gap) == 1 for gap in gaps)

    def floats(self, unit: Floats) -> dict[sp.Symbol, Floats]:
        """The points that correspond to the rows of `unit`, which lie in the unit cube."""
        values: dict[sp.Symbol, Floats] = {}
        for r, u in zip(self.ranges, unit.T, strict=True):
            parts = r.parts or ((r.low, r.high, sp.S.Zero),)
            which, inside = np.divmod(u * len(parts), 1)
            values[r.variable] = column = np.zeros(len(u))
            for k, part in enumerate(parts):
                low, high, step = (roughly(end, values) for end in part)
                column[which == k] = _spread(inside, low, high, step)[which == k]
        return values

    def exact(self, unit: Floats, digits: int = 3) -> Point:
        """The point for one row of the unit cube, in short fractions."""
        point: Point = {}
        for r, u in zip(self.ranges, unit, strict=True):
            parts = r.parts or ((r.low, r.high, sp.S.Zero),)
            which, inside = divmod(u * len(parts), 1)
            low, high, step = (end.xreplace(point) for end in parts[int(which)])
            bounded = low.is_finite and high.is_finite
            origin, scale = (low, high - low) if bounded else (next((e for e in (low, high) if e.is_finite), 0), 1)
            ends = [np.array([float((end - origin) / scale) if scale != 0 else 0.0]) for end in (low, high)]
            offset = _spread(np.array([inside]), ends[0], ends[1], np.zeros(1))[0]
            if step != 0:
                value = origin + step * round(offset * float(scale / step))
            elif bounded and offset > 0.5:
                value = high - scale * sp.Rational(f"{1 - offset:.{digits - 1}e}")
            else:
                value = origin + scale * sp.Rational(f"{offset:.{digits - 1}e}")
            point[r.variable] = sp.S(value)
        return point

    def samples(self, count: int, seed: int = 0, margin: float = 0.12) -> list[Point]:
        """Unremarkable points, the same in every run. There are fewer where the facts leave little room."""
        draws = count * (20 if self.facts else 1)
        generator = np.random.default_rng(seed)
        strata = generator.permuted(np.tile(np.arange(draws), (len(self.ranges), 1)), axis=1).T
        unit = margin + (1 - 2 * margin) * (strata + generator.random(strata.shape)) / draws
        if self.facts:
            values = self.floats(unit)
            known = [fact for fact in self.facts if fact.free_symbols <= set(values)]
            unit = unit[np.all([np.ones(draws), *(roughly(fact, values) > 0 for fact in known)], axis=0)]
        return [self.exact(row, digits=5) for row in unit[:count]]

    def witness(self, expression: sp.Expr, *, strict: bool) -> Point | None:
        """A point where the expression is negative or not real, or with `strict` where it is not positive."""
        domain = self.relevant(expression)
        if attempt(lambda: domain.sign(expression, strict=strict), 2.0) in ((1,) if strict else (0, 1)):
            return None
        return domain._search(expression, strict)

    def undefined_at(self, expression: sp.Expr) -> Point | None:
        """A point where the expression is not real."""
        return self.relevant(expression)._search(sp.Abs(expression, evaluate=False), strict=False, rounds=1)

    def _search(self, expression: sp.Expr, strict: bool, rounds: int = 13) -> Point | None:
        generator = np.random.default_rng(0)
        unit = generator.random((1500, len(self.ranges)))
        edges = np.abs(generator.integers(0, 2, unit.shape) - 10 ** (-9 * generator.random(unit.shape)))
        unit = np.vstack([0.1 + 0.8 * unit[:100], unit, np.where(generator.random(unit.shape) < 0.7, edges, unit)])
        for radius in 0.3 ** np.arange(1, rounds + 1):
            values = roughly(expression, self.floats(unit))
            suspects = np.flatnonzero(~(values > 0) if strict else ~(values >= 0))
            for row in unit[np.concatenate([suspects[:6], np.argsort(values)[:1]])]:
                # Doubles only suggest: they overflow, and 0/0 can be an accident of rounding.
                fine = self.exact(row, 15)
                if _violates(expression, fine, strict):
                    shorter = (self.exact(row, digits) for digits in (1, 2, 4))
                    return next((point for point in shorter if _violates(expression, point, strict)), fine)
            best = unit[np.argsort(values)[:4]]
            nearby = np.repeat(best, 50, axis=0) + radius * generator.uniform(-1, 1, (50 * len(best), unit.shape[1]))
            unit = np.clip(np.vstack([best, nearby]), 1e-9, 1 - 1e-9)
        return None


def finite(gaps: Iterable[sp.Expr]) -> list[sp.Expr]:
    """Without the distances to an infinite end. SymPy leaves ∞ - c/b as it is."""
    return [gap for gap in gaps if sp.oo not in sp.Add.make_args(gap)]


def _violates(expression: sp.Expr, point: Point, strict: bool) -> bool:
    (value,) = values_at(expression, [point], 30)
    if value != value:
        # Far out, NaN may only be an overflow. Where erf saturates it may be 0/0 much sooner.
        roots = (n for n in expression.atoms(sp.log, sp.Pow) if not (n.is_Pow and n.exp.is_integer))
        excused = expression.has(sp.erf, sp.erfc) and not any(values_at(n.args[0], [point], 30)[0] < 0 for n in roots)
        return all(abs(coordinate) < (3 if excused else 1e3) for coordinate in point.values())
    if value == 0:
        return strict and all(abs(coordinate) < 1e3 for coordinate in point.values())
    return bool(value < 0 and values_at(expression, [point], 200)[0] < value / 2)


def _spread(u: Floats, low: Floats, high: Floats, step: Floats) -> Floats:
    with np.errstate(all="ignore"):
        odds = u / (1 - u)
        free = np.where(np.isfinite(high), high - odds, (odds - 1 / odds) / 2)
        x = np.where(np.isfinite(low), np.where(np.isfinite(high), low + (high - low) * u, low + odds), free)
        origin = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, 0))
        return np.where(step != 0, origin + step * np.round((x - origin) / step), x)


def _scaled(function: sp.Expr) -> sp.Expr:
    """Without its positive numerical factor."""
    return function.as_content_primitive()[1]


def _product(signs: Iterable[int | None]) -> int | None:
    known = list(signs)
    return None if None in known else math.prod(sign for sign in known if sign is not None)


@lru_cache(maxsize=1 << 15)
def _sign(f: sp.Expr, domain: Domain, strict: bool) -> int | None:
    if f.has(sp.nan, sp.zoo, sp.I):
        return None
    if f.is_Number:
        return int(sp.sign(f))
    if not f.free_symbols:
        return _sign_of_number(f)
    for side in (1, -1):
        if _scaled(side * f) in domain.facts:
            return side
    if (sign := _by_structure(f, domain, strict)) is not None:
        return sign
    low, high = enclose(f, domain.box)
    if low > 0 or high < 0 or (not strict and (low == 0 or high == 0)):
        return 1 if low >= 0 else -1
    if f.is_Add and (sign := _by_extremes(f, domain, strict)):
        return sign
    if not f.is_Add and not f.is_Symbol and not f.is_Function:
        return None
    return _by_search(f, domain, strict)


def _by_extremes(f: sp.Expr, domain: Domain, strict: bool) -> int | None:
    """If f is linear in one bounded function, by its signs at that function's bounds. Only a wave reaches them."""
    if len(nodes := f.atoms(*_BOUNDS)) != 1:
        return None
    line = f.xreplace({(node := nodes.pop()): _LEVEL})
    if line.diff(_LEVEL).has(_LEVEL):
        return None
    signs = {domain.sign(factored(line.xreplace({_LEVEL: sp.S(k)})), strict=strict) for k in _BOUNDS[type(node)]}
    signs -= set() if isinstance(node, sp.sin | sp.cos) else {0}
    return signs.pop() if len(signs) == 1 else None


def _sign_of_number(number: sp.Expr) -> int | None:
    try:
        precisions = (8, 14) if nesting(number) else (20, 60)
        coarse, fine = (values_at(number, [{}], digits, Budget(1e6))[0] for digits in precisions)
    except OutOfReach:
        return None
    if fine != 0 and abs(coarse - fine) < abs(fine) / 1e6:
        return 1 if fine > 0 else -1
    return 0 if sp.expand(number) == 0 else None


def _by_structure(f: sp.Expr, domain: Domain, strict: bool) -> int | None:
    def sign(g: sp.Expr, strictly: bool = strict) -> int | None:
        return domain.sign(g, strict=strictly)

    if f.is_Mul:
        return _product(map(sign, f.args))
    if f.is_Pow:
        base = sign(f.base)
        if f.exp.is_odd:
            return base
        if base == -1:
            return 1 if f.exp.is_even else None
        return 1 if base == 1 or not strict else None
    if isinstance(f, sp.exp | sp.cosh | sp.erfc):
        return 1
    if isinstance(f, sp.gamma | sp.factorial):
        return 1 if sign(f.args[0] + int(isinstance(f, sp.factorial)), True) == 1 else None
    if isinstance(f, sp.Abs):
        return 1 if sign(f.args[0]) or not strict else None
    if isinstance(f, (*_ODD, sp.log)):
        return sign(f.args[0] - int(isinstance(f, sp.log)))
    if isinstance(f, sp.Max | sp.Min):
        side = 1 if isinstance(f, sp.Max) else -1
        signs = [sign(arg) for arg in f.args]
        return side if side in signs else -side if all(s == -side or (s == 0 and not strict) for s in signs) else None
    if isinstance(f, sp.Piecewise):
        found = {sign(branch) for branch, _ in f.args} - (set() if strict else {0})
        return found.pop() if len(found) == 1 else None
    if not f.is_Add:
        return None
    signs = [sign(term, False) for term in f.args]
    if len(set(signs) - {0}) == 1 and signs[0] and (not strict or any(sign(term) for term in f.args)):
        return signs[0]
    constant, rest = f.as_coeff_Add()
    scale, core = rest.as_coeff_Mul()
    if isinstance(core, (sp.erf, sp.tanh)) and abs(constant) >= abs(scale):
        return int(sp.sign(constant))
    if isinstance(core, sp.exp) and constant * scale < 0:
        return _product([int(sp.sign(scale)), sign(core.args[0] - sp.log(-constant / scale))])
    for extremum in f.atoms(sp.Max, sp.Min):
        # Whichever argument is taken, the sign is the same.
        found = {sign(f.xreplace({extremum: arg})) for arg in extremum.args} - (set() if strict else {0})
        if len(found) == 1 and None not in found:
            return found.pop()
    return None


def _by_search(f: sp.Expr, domain: Domain, strict: bool) -> int | None:
    if not f.free_symbols <= set(domain.variables) or f.has(sp.Integral, sp.Sum, sp.oo):
        return None
    plain = Domain(tuple(Range(r.variable, r.low, r.high) for r in domain.ranges))
    try:
        values = roughly(f, plain.floats(np.random.default_rng(1).random((48, len(domain.ranges)))))
    except OutOfReach:
        return None
    if (parts := factored(f)) != f and not parts.is_Add and (sign := _by_structure(parts, domain, strict)) is not None:
        return sign
    if parts == 0:
        return 0
    scale = 1e-12 * np.nanmax(np.abs(values), initial=0)
    if (values > scale).any() == (values < -scale).any():
        return None
    guess = 1 if (values > scale).any() else -1
    proved = any(proof(guess * f, plain, strict) for proof in (_on_orthant, _no_root, _by_discriminant))
    return guess if proved or is_positive_on(guess * f, domain.box) else None


def _by_discriminant(f: sp.Expr, domain: Domain, strict: bool) -> bool:
    """For a parabola in some variable that opens upwards: it has no real root."""
    for v in domain.variables:
        if f.is_polynomial(v) and is_small(f, 40) and (b := f.diff(v)).has(v) and not (a := b.diff(v) / 2).has(v):
            b, c = (g.xreplace({v: sp.S.Zero}) for g in (b, f))
            if domain.sign(a) == 1 and domain.sign(sp.expand(4 * a * c - b**2), strict=strict) in (1, int(strict)):
                return True
    return False


def _on_orthant(f: sp.Expr, domain: Domain, strict: bool) -> bool:
    """Map the region onto positive variables. A fraction whose coefficients are all positive is then positive."""
    if len(domain.ranges) > 8 or sp.count_ops(f) > 150:
        return False
    for r in reversed(domain.ranges):
        t = sp.Dummy(positive=True)
        if r.low != -sp.oo:
            f = f.xreplace({r.variable: r.low + t if r.high == sp.oo else (r.low + r.high * t) / (1 + t)})
        elif r.high != sp.oo:
            f = f.xreplace({r.variable: r.high - t})
    if not is_small(f, 600):
        return False
    top, bottom = (sp.expand(part) for part in sp.together(f).as_numer_denom())
    if bottom.is_negative:
        top, bottom = -top, -bottom
    return bool(bottom.is_positive and (top.is_positive if strict else top.is_nonnegative))


def _no_root(f: sp.Expr, domain: Domain, strict: bool) -> bool:
    """For a polynomial in one variable that is positive somewhere: Sturm's count of its roots."""
    if len(domain.ranges) != 1 or not f.is_polynomial() or sp.count_ops(f) > 150:
        return False
    (r,) = domain.ranges
    if max((p.exp for p in f.atoms(sp.Pow) if p.exp.is_Rational), default=1) > 100:
        return False
    polynomial = sp.Poly(f, r.variable)
    if not (polynomial.domain.is_QQ or polynomial.domain.is_ZZ) or not (r.low.is_Number and r.high.is_Number):
        return False
    ends = [end if end.is_finite else None for end in (r.low, r.high)]
    return all(
        part.count_roots(*ends) == sum(end is not None and part.eval(end) == 0 for end in ends)
        for part, multiplicity in polynomial.sqf_list()[1]
        if strict or multiplicity % 2
    )
