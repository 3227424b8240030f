"""Formulas as a first chart. Irrational algebraic numbers become polynomials in one constant θ."""

from collections.abc import Iterable
from fractions import Fraction

import sympy as sp
from flint import fmpq, fmpq_mat

from derive.algebra.domain import Point
from derive.algebra.patience import attempt
from derive.asymptotics.singular.charts import Chart, Product, Wall, centred, product, wall
from derive.asymptotics.singular.polynomials import Polynomial, Raw, Ring
from derive.asymptotics.singular.priors import Cell
from derive.asymptotics.singular.sizes import Term
from derive.errors import Undecided
from derive.language.printing import display

_MOST_MONOMIALS, _HIGHEST_POWER, _LARGEST_FIELD = 20_000, 2000, 16
_ROUNDING = 10**30


def _roots(f: sp.Expr) -> set[sp.Expr]:
    return {p for p in f.atoms(sp.Pow) if p.base.is_Rational and p.base > 0 and p.exp.is_Rational}


class Translation:
    """θ is a sum of the roots in the formulas, told from its conjugates by two walls."""

    def __init__(self, symbols: tuple[sp.Symbol, ...], formulas: Iterable[sp.Expr]) -> None:
        self.ring = ring = Ring(len(symbols))
        self.symbols, self.known = symbols, dict(zip(symbols, ring.generators, strict=False))
        self.modulus: Polynomial | None = None
        self.isolation: list[Wall] = []
        self.theta: sp.Expr | None = None
        if roots := sorted({root for f in formulas for root in _roots(f)}, key=sp.default_sort_key):
            if sp.prod(root.exp.q for root in roots) > _LARGEST_FIELD:
                raise Undecided("the model holds too many irrational numbers")
            t = sp.Dummy()
            self.known[t] = theta = ring.generators[ring.theta]
            minimal, weights, values = sp.primitive_element(roots, t, ex=True)
            self.theta = sp.Add(*(k * root for k, root in zip(weights, roots, strict=True)))
            for root, coefficients in zip(roots, values, strict=True):
                self.known[root] = self.raw(sp.Poly(coefficients, t).as_expr())
            self.modulus = ring.of(self.raw(minimal))
            near = min(
                sp.Poly(minimal, t).intervals(eps=sp.Rational(1, 10**6)), key=lambda i: abs(i[0][0] - self.theta)
            )
            low, high = map(self.raw, near[0])
            if not near[0][0] < self.theta < near[0][1]:
                raise Undecided("an irrational number could not be told from its conjugates")
            self.isolation = [wall(1, [ring.of(theta - low)]), wall(1, [ring.of(high - theta)])]

    def raw(self, f: sp.Expr) -> Raw:
        if f in self.known:
            return self.known[f]
        if f.is_Rational:
            return self.ring.context.constant(fmpq(f.p, f.q))
        if f.is_Add:
            return sum(map(self.raw, f.args[1:]), self.raw(f.args[0]))
        is_power = f.is_Pow and f.exp.is_Integer and 0 < f.exp <= _HIGHEST_POWER
        if not (f.is_Mul or is_power):
            raise Undecided(f"{display(f)[:60]} is no polynomial whose coefficients are rationals or their roots")
        total = self.ring.one.raw
        for factor in [self.raw(f.base)] * int(f.exp) if is_power else map(self.raw, f.args):
            if len(total := total * factor) > _MOST_MONOMIALS:
                raise Undecided("the polynomials are too long")
        return total

    def of(self, f: sp.Expr) -> Polynomial:
        return self.ring.of(self.raw(f), self.modulus)

    def terms(self, terms: Iterable[Term], atoms: Point) -> list[Product]:
        """Without those that are 0."""
        exact = [
            [(self.of(g), times * Fraction(k.p, k.q)) for f, k in term for g, times in self._factors(f.xreplace(atoms))]
            for term in terms
        ]
        return [product(term) for term in exact if not any(f.is_zero for f, _ in term)]

    def _factors(self, f: sp.Expr) -> list[tuple[sp.Expr, int]]:
        """Over Q(θ) in two variables, where a repeated factor that FLINT cannot see would never be resolved."""
        if self.theta is None or len(f.free_symbols) != 2 or self.of(f).is_zero:
            return [(f, 1)]
        found = attempt(lambda: sp.factor_list(f, *sorted(f.free_symbols, key=str), extension=self.theta)[1], 1.0)
        return found if found and all(_roots(g) <= self.known.keys() for g, _ in found) else [(f, 1)]

    def chart(self, terms: list[Term], cell: Cell, centre: Point | None, margin: int) -> Chart:
        """A wall at a transcendental place is moved to a rational one: outwards for the margin 1, inwards for -1."""
        (weight,) = self.terms([cell.weight], {})
        walls = [wall(1, map(self.of, sp.fraction(sp.together(_rounded(f, margin))))) for f in cell.walls]
        chart = Chart(
            self.ring,
            frozenset(self._sparser(self.terms(terms, dict(cell.atoms)))),
            frozenset(pair for pair in weight if pair[1]),
            frozenset(walls + self.isolation),
            modulus=self.modulus,
        )
        if centre is None:
            return chart
        return centred(chart, {i: self.raw(centre[w]) for i, w in enumerate(self.symbols)})

    def _sparser(self, terms: list[Product]) -> list[Product]:
        """With the squares of polynomials replaced by those of an echelon basis of their span, if that is shorter."""
        squares = [term for term in terms if all(power % 2 == 0 for _, power in term)]
        roots = []
        for term in squares:
            raw = self.ring.one.raw
            for f, power in term:
                raw *= f.raw ** int(power / 2)
            roots.append(raw.to_dict())
        monomials = sorted({m for root in roots for m in root}, key=lambda m: (-sum(m), m))
        if self.modulus or len(roots) < 2 or len(monomials) > 2000:
            return terms
        echelon, rank = fmpq_mat([[root.get(m, 0) for m in monomials] for root in roots]).rref()
        rows = [{m: c for m, c in zip(monomials, row, strict=True) if c} for row in echelon.tolist()[:rank]]
        basis = [self.ring.of(self.ring.context.from_dict(row), self.modulus) for row in rows]
        new = [product([(f, Fraction(2))]) for f in basis if not f.is_zero]
        before, after = (sum(f.size[0] for term in each for f, _ in term) for each in (squares, new))
        return [term for term in terms if term not in squares] + new if after < before else terms


def is_transcendental(f: sp.Expr) -> bool:
    """Whether the constant term of a wall is neither rational nor made of roots of rationals."""
    shift = f.as_independent(*f.free_symbols, as_Add=True)[0]
    return not shift.xreplace(dict.fromkeys(_roots(shift), sp.S.One)).is_Rational


def _rounded(f: sp.Expr, margin: int) -> sp.Expr:
    if not is_transcendental(f):
        return f
    shift, rest = f.as_independent(*f.free_symbols, as_Add=True)
    return rest + sp.Rational(int((shift * _ROUNDING).evalf(80)) + 2 * margin, _ROUNDING)
