"""The scores of a stand-in: whether they exist, and their rank by ball arithmetic, with no Fisher matrix."""

from collections import defaultdict
from functools import cache

import sympy as sp

from derive.algebra.branches import singular_switches
from derive.algebra.domain import Domain, Point
from derive.algebra.rank import generic_rank, independent
from derive.distance.features import separated
from derive.distance.fisher import fisher
from derive.distance.outcomes import Outcome, range_of, scenarios
from derive.distance.signs import Outputs
from derive.model.scalars import Scalars
from numeric.switches import branching, derivative

Column = tuple[sp.Symbol, sp.Expr]
"""The score of a parameter, times a factor."""


def _laws(model: Scalars) -> list[Outcome]:
    return scenarios(model)[0].outcomes()


def kinks(model: Scalars) -> list[sp.Expr] | None:
    """The switches in the parameters alone at which the law is only continuous. None if anything worse moves."""
    names, found = model.symbols, []
    for law in _laws(model):
        parts = [part for part in (law.density, law.lattice) if part]
        inside = model.domain + Domain(tuple(range_of(law.y, part) for part in parts[:1]))
        nodes = {n for f in law.weights() for n in sp.preorder_traversal(f) if any(s.has(*names) for s in branching(n))}
        poles = (s for f in law.weights() for s in singular_switches(f) if s.has(*names) and not inside.sign(s))
        moving = any(end.has(*names) for part in parts for end in (part.low, part.high))
        if moving or any(True for _ in poles) or not all(isinstance(n, sp.Abs | sp.Max | sp.Min) for n in nodes):
            return None
        found += [s for node in nodes for s in branching(node) if not s.has(law.y)]
    return found


def have_full_rank(model: Scalars, columns: list[Column], fixed: Point, varied: Domain) -> bool:
    return least_rank(model, columns, fixed, varied) == len(columns)


def least_rank(model: Scalars, columns: list[Column], fixed: Point, varied: Domain) -> int:
    """As functions of the outputs and of the `varied` parameters."""
    blocks = []
    for law in _laws(model):
        own = [(p, varied) for _, p in law.labels]
        own += [(p.weight, varied + Domain((range_of(law.y, p),))) for p in (law.lattice, law.density) if p]
        for p, domain in own:
            slopes = {name: derivative(p, name) for name, _ in columns}
            points = [fixed | each for each in domain.samples(2 * len(columns) + 12 if domain.ranges else 1)]
            blocks.append(([slopes[name] * factor for name, factor in columns], points))
    return len(independent(blocks, len(columns))) if columns else 0


def greatest_rank(outputs: Outputs, columns: list[Column], generic: Point) -> int:
    """For all values of the parameters in `generic`, by exact algebra on the formulas that fix the law.

    Between kinks, max and abs are linear. Each slope is a sum of functions of the other variables, and the scores
    have no greater rank than the coefficients of these.
    """

    def linear(kink: sp.Expr) -> sp.Expr:
        return sp.Add(*(sp.Dummy(real=True) * arg for arg in kink.args))

    rows: dict[tuple[sp.Expr, sp.Expr], list[sp.Expr]] = defaultdict(lambda: [sp.S.Zero] * len(columns))
    for f in {f for y in outputs for f in y.law.arguments or y.law.formulas()}:
        f = f.replace(lambda node: isinstance(node, sp.Abs | sp.Max | sp.Min), cache(linear))
        for k, (name, factor) in enumerate(columns):
            for shape, coefficient in separated(derivative(f, name) * factor, frozenset(generic), False).items():
                rows[f, shape][k] = coefficient
    return generic_rank(list(rows.values()), generic)


def are_independent(vectors: list[list[sp.Expr]]) -> bool:
    rows = [(row, [Point()]) for row in set(zip(*vectors, strict=True))]
    return len(independent(rows, len(vectors))) == len(vectors)


def trace(model: Scalars) -> sp.Expr:
    """Of the Fisher matrix. With finitely many outputs it is left as it comes."""
    laws = _laws(model)
    if all(law.is_finite for law in laws):
        return sp.Add(
            *(derivative(p, w) ** 2 / p for law in laws for _, p in law.labels if p != 0 for w in model.symbols)
        )
    described = [(scenarios(model)[0], laws)]
    return sp.Add(*(fisher(described, {w: sp.S.One}, {w: sp.S.One}, model.domain) for w in model.symbols))
