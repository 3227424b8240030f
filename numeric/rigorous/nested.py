"""∫ρ exp(-E) and ∫ρ E exp(-E) for a potential that holds integrals, and is never negative.

On a cell, each inner integral is replaced by a Taylor polynomial with a proved error. A cell that cannot be dropped
gets a polynomial with twice the digits, until the error is lost even in m times the potential. The rest is as for a
closed form.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp
from flint import acb, arb, arb_series, ctx

from numeric.effort import Budget, OutOfReach
from numeric.problem import Axis
from numeric.rigorous.branches import T, X, exchanged, has_kinks, plain, resolved, separated
from numeric.rigorous.families import Family, Member, Scheme, family, meetings, scheme
from numeric.rigorous.formula import constant, formula, holding, series_length, sign_on
from numeric.rigorous.intervals import INFINITY, ONE, ZERO, Interval, between, plus
from numeric.rigorous.partition import integrals
from numeric.rigorous.pieces import Piece
from numeric.rigorous.sides import charts, cuts_of, halves, kinks_and_valleys
from numeric.rigorous.tails import mass_bound
from numeric.stable import divergence, root_gap
from numeric.switches import Switches

_FIRST_BITS = 14
_LONGEST = 48
"""Terms of a polynomial."""


def nested_sums(potential: sp.Expr, axis: Axis, marks: Switches, m: sp.Expr, bits: int, budget: Budget) -> list[arb]:
    if potential.has(sp.Sum):
        raise OutOfReach("the potential holds a sum that has no closed form")
    nodes = {node: sp.Dummy(real=True) for node in sorted(potential.atoms(sp.Integral), key=sp.default_sort_key)}
    outer, inner = potential.xreplace(nodes), [_taken_apart(node) for node in nodes]
    marks = (*marks, *(mark for each, f in inner for mark in meetings(f, each, ())))
    places = [(plain(place), plain(mass)) for place, mass in axis.atoms]
    if axis.density != 0:
        for place, stretch in charts(cuts_of(axis, kinks_and_valleys(outer, axis, marks))):
            places.append((place, plain(axis.density).xreplace({axis.variable: place}) * stretch))
    needed, pieces = bits + max(math.ceil(1.45 * float(constant(m).high.log())), 0), []
    for place, density in places:
        at = {axis.variable: exchanged(place)}
        families = tuple(family(f, each, (), at, sp.Tuple(f, _cover(f))) for each, f in inner)
        shape = _Shape(plain(outer).xreplace({axis.variable: place}), tuple(nodes.values()), families, needed, budget)
        pieces.append(_Rough(shape, Piece(sp.S.Zero, density, m, ZERO, blur=INFINITY), _FIRST_BITS))
    return integrals(pieces, [ZERO, ZERO], bits)


def _taken_apart(node: sp.Integral) -> tuple[Axis, sp.Expr]:
    ((y, low, high),) = node.limits
    kinds = (root_gap, divergence)
    f = node.function.replace(lambda g: isinstance(g, kinds), lambda g: g.func(*map(_on_one_line, g.args)))
    return Axis(y, low, high, sp.S.One), f


def _on_one_line(p: sp.Expr) -> sp.Expr:
    """A chance like 1 - 1/(1 + exp(-u)) or (1 - erf u)/2, written so that it can be seen to be positive."""
    p = p.replace(sp.erf, lambda u: sp.erf(u, evaluate=False))
    if p.is_Add and len(steps := p.atoms(sp.erf)) == 1:
        (step,) = steps
        forms = (1 - sp.erfc(step.args[0], evaluate=False), sp.erfc(-step.args[0], evaluate=False) - 1)
        return min((p, *(p.xreplace({step: form}) for form in forms)), key=lambda form: form.is_Add)
    return sp.together(p) if p.is_Add and 1 in p.args else p


def _cover(f: sp.Expr) -> sp.Expr:
    """A function that is at least as large in size, and in which nothing cancels."""
    if f.is_Add or f.is_Mul:
        return f.func(*map(_cover, f.args))
    if isinstance(f, root_gap):
        return _cover(f.args[0]) + _cover(f.args[1])
    if isinstance(f, divergence):
        p, q = f.args
        return p**2 / q + q
    return f if f.is_positive else sp.Abs(f, evaluate=False)


@dataclass(frozen=True)
class _Inner(Member):
    """`cover` is at least as large as the integrand."""

    cover: sp.Expr = sp.S.Zero

    def bounds(self, cell: Interval, tight: bool) -> tuple[arb, arb]:
        mass, _ = super().bounds(cell, tight=False)
        if tight and cell.low.is_zero():
            self.budget.spend(30 * self.length)
            cover = resolved(self.cover, lambda switch: sign_on(switch, cell))
            mass = min(mass, sum((mass_bound(term, cell) for term in _terms(cover)), ZERO).upper())
        return mass, ZERO


@lru_cache(maxsize=256)
def _terms(cover: sp.Expr) -> list[sp.Expr]:
    return [separated(term) for term in sp.Add.make_args(sp.expand_mul(cover, deep=False))]


@dataclass(frozen=True)
class _Shape:
    """The potential in x and in a symbol for each inner integral. `needed` bits of it give the energy in full."""

    outer: sp.Expr
    symbols: tuple[sp.Symbol, ...]
    families: tuple[Family, ...]
    needed: int
    budget: Budget

    def modelled(self, cell: Interval, bits: int) -> tuple[sp.Expr, arb] | None:
        """A closed form and its error on the cell."""
        models = {}
        for symbol, inner in zip(self.symbols, self.families, strict=True):
            if (model := self._polynomial(inner, cell, bits)) is None:
                return None
            models[symbol] = model
        ranges = {s: plus(formula(p).tight_range(cell), between(-error, error)) for s, (p, error) in models.items()}
        total, outer = ZERO, self.outer
        if len(models) > 1:
            # Several integrals may be added, with constant factors.
            rates = [outer.diff(symbol) for symbol in models]
            if not all(rate.is_number for rate in rates):
                raise OutOfReach("the potential holds a product of integrals")
            total = sum(constant(rate).size * error for rate, (_, error) in zip(rates, models.values(), strict=True))
        else:
            ((symbol, values),) = ranges.items()
            # SymPy takes t to be positive.
            shift = _rational((values.size + 1).upper()) if values.size.is_finite() else sp.S.Zero
            with holding(plus(values, constant(shift))):
                as_t = {symbol: T - shift}
                outer = resolved(outer, lambda switch: formula(switch.xreplace(as_t)).range(cell).sign)
                if has_kinks(outer):
                    return None
                total = formula(outer.diff(symbol).xreplace(as_t)).range(cell).size * models[symbol][1]
        return (outer.xreplace({s: p for s, (p, _) in models.items()}), total) if total.is_finite() else None

    def _polynomial(self, inner: Family, cell: Interval, bits: int) -> tuple[sp.Expr, arb] | None:
        if not inner.is_ordered(cell):
            return None
        nodes: list[tuple[Member, arb, arb]] = []
        members = (
            _Inner(sp.S.Zero, pair[0] * stretch, sp.S.One, ZERO, cell, self.budget, nodes, pair[1] * stretch)
            for pair, stretch in inner.sides
        )
        found = scheme(members, cell, ONE, bits + 6, 100 + 6 * bits)
        return _taylor(found, cell, bits, self.budget) if found else None


def _taylor(found: Scheme, cell: Interval, bits: int, budget: Budget) -> tuple[sp.Expr, arb] | None:
    """Each node has its own disc for Cauchy's bound, since those that are singular soonest weigh least."""
    centre = cell.ball.mid()
    radius, tolerance = max((cell.high - centre).upper(), (centre - cell.low).upper()), arb(2) ** -(bits + 8)
    lengths, error, total = [], found.errors[0], arb_series([], prec=_LONGEST)
    for member, x, weight in found.nodes:
        best = None
        for ratio in _ratios(radius):
            budget.spend(member.length)
            values = member.on_box(x, acb(centre + ratio * radius * arb(0, 1), ratio * radius * arb(0, 1)))
            if values is None or not (size := (weight * values[0]).abs_upper() * ratio / (ratio - 1)).is_finite():
                break
            terms = max(math.ceil(float((size / tolerance + 1).log() / ratio.log())), 0)
            if best and terms > best[0]:
                break
            best = terms, size / ratio**terms
        if best is None or best[0] > _LONGEST:
            return None
        lengths.append(best[0])
        error += best[1]
    coefficients = [ZERO] * max(lengths, default=0)
    for (member, x, weight), length in zip(found.nodes, lengths, strict=True):
        if length:
            budget.spend((1 + length * ctx.prec / 1200) * member.length)
            with series_length(length), holding(arb_series([centre, radius], prec=length)):
                total = member.at(x)[0] * weight + arb_series([], prec=length)
            for k, coefficient in enumerate(total.coeffs()):
                coefficients[k] += coefficient
    rounded = [(c + tolerance * arb(0, 1)).mid() for c in coefficients]
    error += sum(abs(c - r) for c, r in zip(coefficients, rounded, strict=True))
    if not error.is_finite():
        return None
    u = sp.Mul(1 / _rational(radius), X - _rational(centre), evaluate=False)
    return sp.Add(
        *(_rational(c) * sp.Pow(u, k, evaluate=False) if k else _rational(c) for k, c in enumerate(rounded))
    ), error.upper()


def _ratios(radius: arb) -> list[arb]:
    """Of a disc's radius to the cell's."""
    return sorted(
        [
            arb(1.5),
            arb(3),
            arb(6),
            *((arb(size) / radius).mid() for size in (2**-8, 2**-5, 2**-3) if size > 10 * radius),
        ]
    )


def _rational(x: arb) -> sp.Rational:
    mantissa, exponent = x.man_exp()
    return int(mantissa) * sp.S(2) ** int(exponent)


@dataclass(frozen=True)
class _Rough:
    """A cell's `piece` is too blurred to integrate. The next one is to have so many `bits`."""

    shape: _Shape
    piece: Piece
    bits: int
    is_smooth = False

    def on(self, cell: Interval) -> "_Rough":
        return replace(self, piece=self.piece.on(cell))

    def bounds(self, cell: Interval, tight: bool) -> tuple[arb, arb]:
        return self.piece.bounds(cell, tight)

    def values(self, x: arb) -> tuple[arb, arb]:
        return ZERO, ZERO

    def integrals(self, cell: Interval, tolerances: Sequence[arb], bits: int) -> None:
        return None

    def parts(self, cell: Interval, bits: int) -> Sequence[tuple["_Rough | Piece", Interval]]:
        needed = self.shape.needed
        if self.piece.blur.is_finite():
            low, high = self.piece.energies(cell, tight=True)
            # The present model may yet show that most of the cell is negligible.
            if high > 4 * bits + 8 * self.piece.blur and high > 2 * low:
                return [(self, part) for _, part in self.piece.parts(cell, bits)]
        wanted = needed if self.bits > 0.7 * needed or self.piece.blur < 1 else self.bits
        if (found := self.shape.modelled(cell, wanted)) is None:
            return [(self, part) for part in halves(cell)]
        piece = replace(self.piece, potential=found[0], blur=(constant(self.piece.m).high * found[1]).upper())
        return [(piece if wanted == needed else _Rough(self.shape, piece, 2 * wanted), cell)]
