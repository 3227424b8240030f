"""The proof as steps: the moves that lead to the deciding chart, its order, and what the other charts give."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction

import sympy as sp

from derive.asymptotics.singular.charts import Move, Product
from derive.asymptotics.singular.polyhedra import NO_ZERO, UNKNOWN, Order
from derive.asymptotics.singular.polynomials import Polynomial, rational
from derive.asymptotics.singular.reals import Witness
from derive.asymptotics.singular.search import Threshold
from derive.asymptotics.singular.sizes import Term, written
from derive.language.printing import display
from derive.language.steps import step
from derive.language.vectors import symbol
from derive.results import Step

_LONGEST, _MOST_MOVES, _MOST_VALUES = 400, 40, 8
_RULES = {
    "normal crossing": "the factors cross normally at a real point of the prior, so λ is that of a sum of monomials",
    "newton": "the Newton polyhedron is non-degenerate over the reals: on each face, the initial forms that vanish "
    "together do so with independent gradients",
    "newton bound": "K is at most the sum of its monomials, whose λ is read from the Newton polyhedron",
    "sum": "the sum rule: the values of λ add, and so do the multiplicities less 1",
    "product": "the product rule: the smaller λ counts, and the multiplicities add if the two are equal",
}


def number(x: Fraction | float) -> sp.Expr:
    return sp.Rational(x.numerator, x.denominator) if isinstance(x, Fraction) else sp.oo if math.isinf(x) else sp.S(x)


def comparison(terms: list[Term], reasons: list[str]) -> Step:
    because = "within constant factors near each zero, which change neither λ nor its multiplicity: " + "; ".join(
        reasons
    )
    if len(display(total := written(terms))) > 3 * _LONGEST:
        return step(f"Δ ≍ K, ‹ a sum of {len(terms)} powers of polynomials›", because=because)
    return step("Δ ≍ K = {}", total, because=because)


class Narrator:
    """New coordinates keep the names of those that they replace."""

    def __init__(self, symbols: tuple[sp.Symbol, ...]) -> None:
        names = {w.name for w in symbols}
        spare = next(name for name in ("theta", "xi", "zeta", *(f"theta{k}" for k in range(99))) if name not in names)
        self.symbols = (*symbols, symbol(spare))

    def formula(self, f: Polynomial) -> sp.Expr | None:
        return None if f.size[0] > 24 or len(repr(f)) > _LONGEST else f.expression(self.symbols)

    def total(self, terms: Iterable[Product]) -> sp.Expr | None:
        shown = [tuple((self.formula(f), number(power)) for f, power in term if power) for term in terms]
        if any(f is None for term in shown for f, _ in term) or len(display(total := written(shown))) > _LONGEST:
            return None
        return total

    def place(self, witness: Witness, atoms: dict[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        values = {
            w: rational(witness.point[i]) if i in witness.point else sp.S.Zero for i, w in enumerate(self.symbols)
        }
        near = {w: x if witness.exact or x.q < 10**9 else sp.Float(round(x, 30), 10) for w, x in values.items()}
        return {w: atoms.get(w, near[w]) for w in self.symbols[:-1]}

    def proof(self, found: Threshold) -> Iterator[Step]:
        if (attained := found.attained) is None:
            return
        chart, moves = attained.chart, [told for move in attained.chart.trail if (told := self._move(move))]
        yield from moves[:_MOST_MOVES]
        if len(moves) > _MOST_MOVES:
            yield step(f"‹{len(moves) - _MOST_MOVES} more moves›", because="of the same kinds")
        total, weight = self.total(chart.terms), self.total([chart.weight])
        if total is not None and weight is not None:
            because = "in this chart, without units and without what larger terms bound. The measure holds the prior"
            measure = ("", ()) if weight == 1 else (",  ‹with the measure ›{}", (weight,))
            yield step("K ≍ {}" + measure[0], total, *measure[1], because=because + " and the Jacobians")
        for k, part in enumerate(attained.parts):
            yield step(f"‹The {('first', 'second')[k]} part:›", because="the two parts share no variable")
            yield from self.proof(part)
        yield _order_step(attained.order, "≤" if attained.rule == "newton bound" else "=", _RULES[attained.rule])
        if (count := sum(found.tally.values()) + found.unresolved) > 1 and found.is_exact:
            values = sorted(found.tally)[:_MOST_VALUES]
            listed = "; ".join(f"{_named(order)} in {found.tally[order]}" for order in values)
            listed += "; and more in the rest" * (len(values) < len(found.tally))
            because = f"{count} charts cover every real zero, and none gives a larger integral. Of these, {listed}"
            yield _order_step(found.upper, "=", because)

    def _move(self, move: Move) -> Step | None:
        about = [self.formula(f) for f in move.about]
        images = [(self.symbols[i], self.formula(top), self.formula(bottom)) for i, top, bottom in move.images]
        if None in about or any(None in image for image in images):
            return step(f"‹A move of the kind: {move.kind}›", because="its polynomials are too long to show")
        chain = " = ".join(["{}"] * len(about)) + " = 0"
        changes = ",  ".join(["{} → {}"] * len(images))
        pairs = [side for old, top, bottom in images for side in (old, sp.Mul(top, sp.Pow(bottom, -1)))]
        if move.kind in ("zero", "nonzero"):
            return step(
                "‹Where ›{} " + ("=" if move.kind == "zero" else "≠") + " 0", *about, because="one of two cases"
            )
        if move.kind == "scaling":
            because = (
                "a scaling changes each factor by a constant only and takes every point there, where λ is no larger"
            )
            return step("‹Near ›" + chain, *about, because=because)
        if move.kind == "coordinate":
            because = (
                f"a change of coordinates whose Jacobian is never 0 here. It makes {display(about[1])} a coordinate"
            )
            return step(changes, *pairs, because=because)
        if move.kind == "blow-up":
            return step(changes, *pairs, because=f"a chart of the blow-up of {chain.format(*map(display, about))}")
        where = f",  ‹for each real root of ›{chain}" * bool(about)
        return step(changes + where, *pairs, *about, because="the origin is moved to the point") if pairs else None


def _named(order: Order) -> str:
    if order >= NO_ZERO:
        return "λ = ∞"
    return f"λ ≥ {order.threshold}" + f", if equal with a multiplicity up to {order.multiplicity}" * (
        UNKNOWN.loglog < order.loglog < 0
    )


def _order_step(order: Order, relation: str, because: str) -> Step:
    if relation != "=" or order >= NO_ZERO:
        return step(f"λ {relation} {{}}", number(order.threshold), because=because)
    return step("λ = {},  ‹multiplicity ›{}", number(order.threshold), sp.S(order.multiplicity), because=because)
