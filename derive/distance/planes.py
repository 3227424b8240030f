"""Rotational symmetry for any use of a field w·x, with an isotropic prior and isotropic Gaussian inputs.

Only the plane of w and w* matters. With its first axis along w*, the field is p u + q v, where u and v are Gaussian
and (p, q) are the parts of w along w* and across it. So a vector of any length becomes two numbers, or one angle.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.distance.fields import Fields, fields_of, overlap
from derive.distance.signs import rewritten
from derive.language.vectors import starred, symbol
from derive.model.elaboration import Elaborated, Entry
from derive.model.families import FAMILIES
from derive.model.laws import VALUE, Continuous, Independent, Law
from derive.model.rows import Row, entry_of, names_in, value_of
from derive.model.scalars import MOST_COMPONENTS, Coordinates, Scalars, Variable, angle_law, domain_of
from derive.model.truth import Truth

_FEWEST_WEIGHTS = 3


@dataclass(frozen=True, eq=False)
class Planes(Scalars):
    """w* lies on the first axis of each plane, so it does not follow the prior of these coordinates.

    `across` are the coordinates that are 0 at w*, and `along` gives the others their law at w* and their vector.
    """

    across: tuple[sp.Symbol, ...] = ()
    along: dict[sp.Symbol, tuple[Law, Row]] = field(default_factory=dict)

    @cached_property
    def stars(self) -> Point:
        return {w: sp.S.Zero if w in self.across else starred(w) for w in self.symbols}

    @cached_property
    def pair_domain(self) -> Domain:
        return self.domain + domain_of(true_parameters(self, list(self.parameters)))

    def point(self, truth: Truth) -> Point:
        lengths = {p: sp.sqrt(sp.Add(*(x**2 for x in row.values(truth)))) for p, (_, row) in self.along.items()}
        fixed = dict.fromkeys(self.across, sp.S.Zero) | lengths
        return {w: fixed[w] if w in fixed else value_of(w, truth) for w in self.symbols}


def true_parameters(model: Scalars, parameters: list[Variable]) -> list[Variable]:
    """The starred variables, with the laws that results are averaged over."""
    along = model.along if isinstance(model, Planes) else {}
    laws = ((model.stars[p.symbol], along[p.symbol][0] if p.symbol in along else p.law) for p in parameters)
    return [Variable(star, law.rewritten(lambda f: f.xreplace(model.stars))) for star, law in laws if star.is_Symbol]


@lru_cache(maxsize=16)
def planes_of(model: Elaborated) -> Planes | None:
    """The model in the planes of its fields, if they have disjoint inputs and nothing else sees their vectors."""
    seen = fields_of(model)
    if seen is None or (others := _other_entries(model, seen)) is None:
        return None
    known, fields = Coordinates(), dict[sp.Expr, sp.Expr]()
    across, along, inputs = list[sp.Symbol](), dict[sp.Symbol, tuple[Law, Row]](), []
    for node, unit in seen.fields.items():
        w, name = unit.w, unit.w.names[0].name.replace("[", "(").replace("]", ")")
        if w.radius is not None:
            angle = symbol(f"angle of {name}")
            known.declare(angle, angle_law(w.n))
            p, q = w.radius * sp.cos(angle), w.radius * sp.sin(angle)
            across.append(angle)
        else:
            p, q = symbol(f"{name} along"), symbol(f"{name} across")
            known.declare(p, FAMILIES["normal"].law(sp.S.Zero, sp.sqrt(w.variance)))
            known.declare(q, _length(w.n - 1, w.variance))
            across.append(q)
            along[p] = _length(w.n, w.variance), w
        u, v = sp.Dummy("u", real=True), sp.Dummy("v", real=True)
        fields[node] = sp.sqrt(unit.x.variance) * (p * u + q * v)
        inputs += [u, v]
    for entry in (entry for entry in model.prior if entry in others):
        known.add(entry)
    parameters = tuple(known.variables)
    for entry in (entry for entry in model.inputs if entry in others):
        known.add(entry)
    for x in inputs:
        known.declare(x, FAMILIES["normal"].law(sp.S.Zero, sp.S.One))
    outputs = rewritten(seen.outputs, lambda f: known.rewrite(f.xreplace(fields)))
    return Planes(parameters, tuple(known.variables[len(parameters) :]), outputs, None, {}, tuple(across), along)


def _other_entries(model: Elaborated, seen: Fields) -> list[Entry] | None:
    """Those beside the fields' vectors, if the symmetry holds."""
    units = seen.fields.values()
    if overlap([unit.x for unit in units]) or max(unit.n for unit in units) < _FEWEST_WEIGHTS:
        return None
    if not all(u.n > 1 and u.x.variance is not None and (u.w.radius or u.w.variance) is not None for u in units):
        return None
    own = {entry_of(model, name).line for unit in units for name in (*unit.w.names, *unit.x.names)}
    others = [entry for entry in (*model.prior, *model.inputs) if entry.line not in own]
    if any(not isinstance(e.law, Law | Independent) or sp.prod(e.shape) > MOST_COMPONENTS for e in others):
        return None
    laws = (law for e in others for law in (e.law.laws.flat() if isinstance(e.law, Independent) else [e.law]))
    used = {*seen.scalars, *seen.loose, *(name for law in laws if isinstance(law, Law) for name in names_in(law))}
    return None if any(entry_of(model, name).line in own for name in used) else others


def _length(n: int, variance: sp.Expr) -> Law:
    """That of a vector of n centred Gaussians."""
    half = sp.Rational(n, 2)
    scale = sp.gamma(half, evaluate=n < 40) * sp.Pow(2 * variance, half, evaluate=n < 40)
    return Law((Continuous(2 * VALUE ** (n - 1) * sp.exp(-(VALUE**2) / (2 * variance)) / scale, sp.S.Zero, sp.oo),))
