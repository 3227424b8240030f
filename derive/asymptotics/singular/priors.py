"""The prior as cells. In each, the density is within constant factors of a product of powers of polynomials."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.asymptotics.singular.sizes import Sizes, Term
from derive.errors import Undecided
from derive.model.laws import Atom, Continuous, Part
from derive.model.scalars import Scalars
from numeric.evaluate import values_at

_MOST_CELLS = 64


@dataclass(frozen=True)
class Cell:
    """The `walls` are positive inside. The parameters in `atoms` have those values."""

    weight: Term
    walls: tuple[sp.Expr, ...]
    atoms: tuple[tuple[sp.Symbol, sp.Expr], ...]


def cells(model: Scalars, domain: Domain) -> list[Cell]:
    options = [[piece for part in w.parts for piece in _pieces(part)] for w in model.parameters]
    if math.prod(map(len, options)) > _MOST_CELLS:
        raise Undecided(f"the prior has more than {_MOST_CELLS} parts")
    found = []
    for choice in product(*options):
        atoms: Point = {}
        walls, density = list[sp.Expr](), sp.S.One
        for w, (part, conditions) in zip(model.symbols, choice, strict=True):
            density *= part.weight.xreplace(atoms)
            if isinstance(part, Atom):
                atoms[w] = part.value.xreplace(atoms)
            elif isinstance(part, Continuous):
                gaps = (w - part.low, part.high - w, *conditions)
                walls += [gap.xreplace(atoms) for gap in gaps if not gap.has(sp.oo, -sp.oo)]
            else:
                raise Undecided(f"the prior of {w.name} is on a long lattice")
        found += [Cell(term, tuple(walls), tuple(atoms.items())) for term in Sizes(domain).of(density, poles=True)]
    return found


def _pieces(part: Part) -> Iterator[tuple[Part, tuple[sp.Expr, ...]]]:
    """Each branch of a density, with the functions that are positive where it holds."""
    folded = sp.piecewise_fold(part.weight)
    if not (isinstance(part, Continuous) and isinstance(folded, sp.Piecewise)):
        yield part, ()
        return
    earlier: list[sp.Expr] = []
    for weight, condition in folded.args:
        if condition is not sp.true and not hasattr(condition, "gts"):
            raise Undecided("the density of the prior has a branch on several conditions at once")
        own = [] if condition is sp.true else [condition.gts - condition.lts]
        yield Continuous(weight, part.low, part.high), (*earlier, *own)
        earlier += [-gap for gap in own]


def unbounded(model: Scalars) -> list[sp.Symbol]:
    return [w for w, ends in model.domain.box.items() if not all(map(math.isfinite, ends))]


def has_light_tails(model: Scalars) -> bool:
    """Whether each unbounded density falls faster than every power, whatever the bounded parameters that it holds."""
    far = unbounded(model)
    for w in (w for w in model.parameters if w.symbol in far):
        ends = [end for f in w.law.arguments for end in model.domain.enclosure(f)]
        for part in (part for part in w.parts if isinstance(part, Continuous)):
            if any(f.free_symbols & (set(far) - {w.symbol}) for f in part.formulas()):
                return False
            others = part.weight.free_symbols - {w.symbol}
            if others and not (w.law.family in ("Normal", "Laplace", "Logistic") and all(map(math.isfinite, ends))):
                return False
            for point in model.domain.samples(3 if others else 1):
                for end in {part.low, part.high} & {sp.oo, -sp.oo}:
                    places = [point | {w.symbol: sp.sign(end) * 10**k} for k in (6, 12)]
                    near, further = values_at(part.weight, places, 30)
                    if not further <= near**3 < 1e-60:
                        return False
    return True
