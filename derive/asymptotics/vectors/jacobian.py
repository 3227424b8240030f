"""The dimension of the family of a long sum's coefficients c(w), as w ranges over the prior."""

from functools import cached_property
from itertools import product

import numpy as np
import sympy as sp
from flint import fmpq, fmpq_mat

from derive.algebra.branches import branch_switches
from derive.algebra.domain import Point
from derive.algebra.rank import independent
from derive.asymptotics.vectors.means import (
    is_continuous,
    is_positive_between,
    log_density_at,
    on_atom,
    spread_mass,
    support,
)
from derive.asymptotics.vectors.standin import scalar_priors, scalar_truth, with_ancestors
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.vectors import component, split_name
from derive.model.laws import Atom, Dirichlet, Sphere
from derive.model.rows import entry_of, names_in
from derive.model.scalars import domain_of

Gradient = dict[sp.Symbol, sp.Expr]
_MOST_IN_A_MASK = 4


class Coefficients:
    def __init__(self, subject: Subject, functions: list[sp.Expr]) -> None:
        self.subject, self.functions, model = subject, [f for f in functions if f.free_symbols], subject.model
        if list(branch_switches(sp.Tuple(*self.functions))):
            raise Undecided("a coefficient of a long sum changes its form with the parameters")
        self.names = sorted({name for f in self.functions for name in f.free_symbols}, key=str)
        self.constrained = {name for name in self.names if isinstance(entry_of(model, name).law, Sphere | Dirichlet)}
        self.variables = scalar_priors(model, (name for name in self.names if name not in self.constrained))
        self.have_atoms = not all(is_continuous(v.law) for v in self.variables)

    @cached_property
    def _gradients(self) -> list[Gradient]:
        return [{name: f.diff(name) for name in f.free_symbols} for f in self.functions]

    @property
    def are_simple(self) -> bool:
        """Whether the coefficients have the same rank at every zero of Δ, or a least one at w*."""
        return all(slope.is_number for row in self._gradients for slope in row.values())

    def rank(self) -> tuple[sp.Expr, bool]:
        """At w*, or on average, and whether that is exact. If not, it is an upper bound."""
        if self.have_atoms and not self.are_simple:
            return self._rank_with_masks(), True
        if self.constrained and not self.are_simple:
            raise Undecided("a sphere or a simplex enters the coefficients of a long sum, and not linearly")
        normals = self._normals()
        rows = [*self._gradients, *normals]
        columns = {name: k for k, name in enumerate(dict.fromkeys(name for row in rows for name in row))}
        # Slow to import, and seldom needed.
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import structural_rank

        point = self._point(list(columns))
        least = _rank([[row.get(name, sp.S.Zero).xreplace(point) for name in columns] for row in rows])
        places = np.array([(i, columns[name]) for i, row in enumerate(rows) for name in row], dtype=np.int32).T
        most = int(structural_rank(csr_array((np.ones(places.shape[1]), tuple(places)))))
        most = least if all(slope.is_number for row in rows for slope in row.values()) else most
        if self.subject.truth is not None and (least < most or not self._is_inside(least == len(columns))):
            raise Undecided("the coefficients of a long sum may lose rank at this w*, or meet an edge of the prior")
        if self.have_atoms:
            return self._off_atoms(least == len(columns) and not normals), True
        return sp.S(most - len(normals)), least == most

    def _off_atoms(self, determined: bool) -> sp.Expr:
        """How many parameters are not on an atom of their prior."""
        if not determined or any(names_in(v.law) for v in self.variables):
            raise Undecided("the prior has atoms, and the parameters of a long sum are redundant or not independent")
        point = scalar_truth(self.subject, self.names)
        return sp.Add(
            *(int(not on_atom(v.law, point[v.symbol])) if point else spread_mass(v.law) for v in self.variables)
        )

    def _normals(self) -> list[Gradient]:
        """To each sphere and simplex."""
        rows = {(entry_of(self.subject.model, name), split_name(name.name)[1][:-1]) for name in self.constrained}
        normals = []
        for entry, index in rows:
            names = [component(entry.symbol, (*index, i)) for i in range(entry.shape[-1])]
            normals.append({name: name if isinstance(entry.law, Sphere) else sp.S.One for name in names})
        return normals

    def _point(self, names: list[sp.Symbol]) -> Point:
        if self.subject.truth is not None:
            return scalar_truth(self.subject, names)
        # Only the direction of a point on a sphere matters.
        point = {name: sp.Rational(1 + k * 7919 % 1009, 1013) for k, name in enumerate(names)}
        free = (v.symbol for v in self.variables)
        return point if self.are_simple else domain_of(with_ancestors(self.subject.model, free)).samples(1, seed=7)[0]

    def _is_inside(self, determined: bool) -> bool:
        """Whether the prior is positive about w*. An edge does no harm if the coefficients determine the parameters."""
        point = scalar_truth(self.subject, self.names)
        pairs = {(v.law, point[v.symbol]) for v in self.variables}
        logs = {log_density_at(law, x, point) for law, x in pairs if not on_atom(law, x)}
        simplex = (name for name in self.constrained if isinstance(entry_of(self.subject.model, name).law, Dirichlet))
        mild = None not in logs and all(
            is_positive_between(law, *support(law)) for law in {v.law for v in self.variables}
        )
        return (determined or mild) and all(point[name] != 0 for name in simplex)

    def _rank_with_masks(self) -> sp.Expr:
        """Each coefficient must have a few parameters to itself, as g[j] w[j] has. It counts unless atoms fix it."""
        variables, sizes = {v.symbol: v for v in self.variables}, [len(f.free_symbols) for f in self.functions]
        if self.constrained or sum(sizes) > len(self.names) or max(sizes) > _MOST_IN_A_MASK:
            raise Undecided("the coefficients of a long sum share parameters, and the prior has atoms")
        if any(
            names_in(v.law) or not (v.is_continuous or all(isinstance(p, Atom) for p in v.parts))
            for v in self.variables
        ):
            raise Undecided("the parameters of a long sum must be independent, each with a density or a few atoms")
        if self.subject.truth is not None:
            raise Undecided("with atoms in the coefficients of a long sum, d is derived only on average")
        total = sp.S.Zero
        for f in self.functions:
            discrete = [variables[name] for name in f.free_symbols if not variables[name].is_continuous]
            for atoms in product(*([p for p in v.parts if isinstance(p, Atom)] for v in discrete)):
                left = sp.expand(f.xreplace({v.symbol: p.value for v, p in zip(discrete, atoms, strict=True)}))
                if left.free_symbols and not left.is_polynomial():
                    raise Undecided("a coefficient of a long sum is not a polynomial, and the prior has atoms")
                total += sp.Mul(*(p.weight for p in atoms)) if left.free_symbols else 0
        return total


def _rank(rows: list[list[sp.Expr]]) -> int:
    """Exact for rational entries, and otherwise a lower bound."""
    if all(x.is_Rational for row in rows for x in row):
        return int(fmpq_mat([[fmpq(x.p, x.q) for x in row] for row in rows]).rank())
    # Scaling a row changes no rank, and often makes it rational.
    scaled = [[x / next((y for y in row if y != 0), 1) if x != 0 else x for x in row] for row in rows]
    if all(x.is_Rational for row in scaled for x in row):
        return _rank(scaled)
    return len(independent([(row, [Point()]) for row in rows], len(rows[0])))
