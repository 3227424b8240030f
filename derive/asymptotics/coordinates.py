"""What a series of Δ is written in: the components of w − w*, the length and sum of a vector of them, or angles."""

import math
from dataclasses import dataclass, field

import sympy as sp

from derive.algebra.domain import Point
from derive.asymptotics.vectors.boolean import function_of
from derive.asymptotics.vectors.multilinear import closed_form
from derive.asymptotics.vectors.notation import fresh
from derive.asymptotics.vectors.standin import scalar_priors, scalar_truth
from derive.distance.divergences import hellinger
from derive.distance.subject import Subject
from derive.distance.symmetry import MOST_ANGLES, Tree
from derive.errors import Undecided
from derive.language.vectors import Dot, Loop, Product, Total, component, starred
from derive.model.elaboration import Entry
from derive.model.families import FAMILIES
from derive.model.scalars import Scalars, Variable
from numeric.inert import nesting

_MOST_TERMS = 5000


@dataclass(frozen=True)
class Coordinates:
    """Δ in the parameters of `model`, about `star`. `meanings` gives, in w and w*, those that stand for a vector.

    `closed` may be a form of the same Δ that is easier to expand.
    """

    model: Scalars
    star: Point
    delta: sp.Expr
    closed: sp.Expr | None = None
    meanings: Point = field(default_factory=dict)


def coordinates(subject: Subject, closed: sp.Expr | None, order: int) -> Coordinates:
    """`closed` is Δ with its vectors whole, if the derivation found it."""
    if closed is not None and subject.symmetry is None and (whole := _whole(subject, closed)) is not None:
        return whole
    count = len(subject.symmetry.angles) if subject.symmetry else sum(math.prod(w.shape) for w in subject.model.prior)
    if (terms := math.comb(count + order + 1, count)) > _MOST_TERMS:
        size = f"{terms:,}" if terms < 10**9 else "billions of"
        raise Undecided(f"in {count:,} variables it would take {size} terms. Try a lower order, or a smaller model")
    if subject.symmetry and count > MOST_ANGLES:
        return _angles(subject, subject.symmetry)
    model = subject.scalars
    star = subject.point or (model.stars if model.uses_truth else dict.fromkeys(model.symbols, sp.S.Zero))
    delta, general = subject.delta.formula, None
    if delta.has(sp.Sum) and subject.point and (general := hellinger(model, None).closed) is not None:
        # On an edge, such as a rate of 0, the sum can be closed only before w* is put in.
        general = general.xreplace({model.stars[w]: x for w, x in star.items()})
    return Coordinates(model, star, delta, general)


def _angles(subject: Subject, tree: Tree) -> Coordinates:
    """For a tree, from the exact Δ in the angle between each unit and its teacher."""
    function = function_of(tree.outputs, list(tree.units))
    angles = [tree.angles[unit] for unit in function.units]
    form = closed_form(function, fresh(subject.model, "i"), fresh(subject.model, "j")) if angles else None
    delta = None if form is None else form.build(lambda kind, body: kind.join(*map(body, angles)), angles)
    if delta is None or delta.has(Loop):
        raise Undecided(f"Δ is not written out as a polynomial in {len(angles)} angles. Try it with fewer units")
    model = Scalars(
        tuple(Variable(angle, FAMILIES["uniform"].law(sp.S.Zero, sp.pi)) for angle in angles), (), (), delta
    )
    return Coordinates(model, dict.fromkeys(angles, sp.S.Zero), delta)


def _whole(subject: Subject, delta: sp.Expr) -> Coordinates | None:
    """If Δ sees each vector only through the length of its change, and the sum of that."""
    delta = delta.xreplace({node: _as_exponential(node) for node in delta.atoms(Product)})
    variables, meanings, vectors = list[Variable](), Point(), [w for w in subject.model.prior if len(w.shape) == 1]
    for w in vectors:
        r, s = (fresh(subject.model, f"{letter}_{w.line.name}" if len(vectors) > 1 else letter) for letter in "ru")
        for node, (name, power) in _invariants(subject, w, delta, r, s).items():
            delta = delta.xreplace({node: name**power})
            meanings[name] = node ** sp.Rational(1, power)
        ranges = ((r, sp.S.Zero), (s, sp.S.NegativeOne))
        variables += [Variable(v, FAMILIES["uniform"].law(low, sp.S.One)) for v, low in ranges if v in meanings]
    plain = [w.symbol for w in subject.model.prior if not w.shape]
    if not meanings or nesting(delta) or not delta.free_symbols <= {*meanings, *plain, *map(starred, plain)}:
        return None
    model = Scalars((*variables, *scalar_priors(subject.model, plain)), (), (), delta)
    star = model.stars | scalar_truth(subject, plain) | dict.fromkeys(meanings, sp.S.Zero)
    return Coordinates(model, star, delta, meanings=meanings)


def _as_exponential(product: Loop) -> sp.Expr:
    body, k, n = product.args
    if not isinstance(body, sp.exp):
        return product
    scale, rest = body.exp.as_independent(*(v for v in body.free_symbols if v.name.endswith("]")), as_Add=False)
    return product if scale.has(k) else sp.exp(scale * Total(rest, k, n))


def _invariants(
    subject: Subject, w: Entry, delta: sp.Expr, length: sp.Symbol, total: sp.Symbol
) -> dict[sp.Expr, tuple[sp.Symbol, int]]:
    """The sums over w − w* that Δ holds, each as a power of one of the two variables."""
    true = set(subject.truth[w.line.name].flat()) if subject.truth else set()

    def change(v: sp.Symbol) -> sp.Expr:
        return v - (next(iter(true)) if len(true) == 1 else starred(v))

    (n,), h = w.shape, change(w.symbol)
    found = {Dot(h, h, n): (length, 2)}
    for k in {node.args[1] for node in delta.atoms(Total)}:
        h = change(component(w.symbol, (k.name,)))
        found |= {Total(h**2, k, n): (length, 2), Total(h, k, n): (total, 1)}
    return {node: power for node, power in found.items() if delta.has(node)}
