"""The expansion of a formula about a point, from its leaves up.

Every step h from the point has degree 1, and a series collects the terms of each degree, so that one variable and many
are treated alike. ln |h| counts as degree 0. No coefficient is taken to be non-zero before numbers have said so, which
is where SymPy's `series` goes wrong. Where a branch depends on a sign that is not known, `Fork` asks for both cases.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache, reduce
from operator import add, mul

import sympy as sp

from derive.algebra.branches import branch_switches, resolved
from derive.algebra.domain import Domain
from derive.algebra.forms import logarithm, raised, shortest
from derive.algebra.power_series import Polynomial, Ring, Series
from derive.algebra.rank import vanishes_at
from derive.errors import Undecided
from derive.language.printing import display
from numeric.inert import nesting
from numeric.stable import cancelling, root_gap
from numeric.switches import branching, factored

ZERO = Fraction(0)
_MOST_SHIFTED = 12
_BY_DERIVATIVE = (sp.erf, sp.erfc, sp.atan, sp.asin, sp.acos, sp.asinh, sp.acosh, sp.atanh)
_BY_TAYLOR = (sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh)


class Fork(Exception):
    """The expansion depends on the sign of a step, of a function of the point, or of a switch through the point."""

    def __init__(self, switch: sp.Expr) -> None:
        self.switch = switch


class polygamma(sp.polygamma):  # type: ignore[misc]
    """Left as it is written. SymPy would bring in ζ, which the model language lacks."""

    @classmethod
    def eval(cls, n: sp.Expr, z: sp.Expr) -> None:
        return None


@dataclass(frozen=True)
class Expander:
    """Each variable in `moves` is (point, step). A step of known sign is ± a positive symbol.

    `domain` holds the steps and the point's own symbols, `signs` the switches that were forked on, and `bound` the
    variables of the integrals around the formula.
    """

    ring: Ring
    moves: Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr]]
    domain: Domain
    signs: Mapping[sp.Expr, int]
    reach: int
    bound: frozenset[sp.Symbol] = frozenset()
    _known: dict[sp.Expr, Series] = field(default_factory=dict, init=False)

    @property
    def steps(self) -> set[sp.Symbol]:
        return {h for _, step in self.moves.values() for h in step.free_symbols}

    def series(self, f: sp.Expr) -> Series:
        if f not in self._known:
            self._known[f] = self._series(f)
        return self._known[f]

    def constant(self, f: sp.Expr) -> Series:
        return Series.of({ZERO: self.ring.of(f)}, math.inf)

    def value(self, f: sp.Expr) -> sp.Expr:
        """At the point itself, for a formula without branches."""
        return f.xreplace({w: point for w, (point, _) in self.moves.items()})

    def vanishes(self, f: sp.Expr) -> bool:
        return bool(f == 0) if f.is_Number or nesting(f) else _vanishes(f, self.domain.relevant(f))

    def sign(self, switch: sp.Expr) -> int:
        """Near the point."""
        if not (s := self._trimmed(self.series(switch))).terms:
            return 0
        c, moved = self.ring.formula(s.terms[min(s.terms)]), switch.free_symbols & set(self.moves)
        if s.lowest and len(moved) > 1 and not self.domain.sign(c):
            return self._forked(switch)
        sign = 1
        for factor in [c] if self.domain.sign(c) else sp.Mul.make_args(factored(c)):
            base, power = factor.as_base_exp()
            if (own := self.domain.sign(factor) or (1 if power.is_even else None)) is None:
                if factor.free_symbols & self.bound:
                    raise Undecided("the points where Δ's integrand changes its form keep no fixed order")
                if not factor.free_symbols:
                    raise Undecided(f"the sign of {display(factor)} chooses a branch, and is not known")
                raise Fork(base)
            sign *= own
        return sign

    def _forked(self, switch: sp.Expr) -> int:
        """The sign of a switch in several steps. It is known if the switch is a multiple of one that was forked on."""
        if switch.is_nonnegative:
            return 1
        if switch.is_Mul:
            return math.prod(map(self.sign, switch.args))
        if switch.is_Pow:
            return 1 if not switch.exp.is_odd else self.sign(switch.base)
        for known, side in self.signs.items():
            ratio = sp.S.One if switch == known else self.value(factored(switch / known))
            if not ratio.has(sp.nan, sp.zoo) and (sign := self.domain.sign(ratio)):
                return sign * side
        if switch.free_symbols & self.bound:
            raise Undecided("a break point moves in several directions, among which the inputs choose")
        raise Fork(switch)

    def integral(self, node: sp.Integral | sp.Sum) -> Series:
        raise Undecided("the formula holds an integral")

    def _series(self, f: sp.Expr) -> Series:
        if f in self.moves:
            return Series.of(dict(zip((ZERO, Fraction(1)), map(self.ring.of, self.moves[f]), strict=True)), self.reach)
        if isinstance(f, sp.Integral | sp.Sum):
            return self.integral(f)
        if isinstance(f, cancelling):
            return self.series(f.args[0])
        if isinstance(f, root_gap):
            gap = self._sum([self._power(p, sp.S.Half).scaled(side) for p, side in zip(f.args, (1, -1), strict=True)])
            return (gap * gap).cut(self.reach).scaled(self.ring.of(sp.S.Half))
        if isinstance(f, sp.Piecewise) or branching(f):
            return self.series(resolved(f, self.sign))
        if not (f.has(*self.moves, root_gap, cancelling) or nesting(f) or any(True for _ in branch_switches(f))):
            return self.constant(f)
        if f.is_Add:
            return self._sum([self.series(g) for g in f.args])
        if f.is_Mul:
            return reduce(mul, map(self.series, f.args)).cut(self.reach)
        return self._power(*f.args) if f.is_Pow else self._function(f)

    def _sum(self, parts: list[Series]) -> Series:
        """With its constant as one generator, so that y − w* is never multiplied out."""
        total = reduce(add, parts)
        if ZERO not in total.terms or (c := self.ring.formula(total.terms[ZERO])).has(*self.steps):
            return total
        if self.vanishes(c):
            return total.without_constant()
        fractions = any(p.base.is_Add and p.exp.is_negative for p in c.atoms(sp.Pow))
        return total.without_constant() + self.constant(factored(c) if fractions else shortest(c, factored(c)))

    def _trimmed(self, s: Series) -> Series:
        """So that its first term is not an unsimplified zero."""
        first = next((e for e, p in s.terms.items() if not self.vanishes(self.ring.formula(p))), math.inf)
        return Series({e: p for e, p in s.terms.items() if e >= first}, s.reach)

    def _relative(self, s: Series) -> tuple[Fraction, sp.Expr, Series]:
        """(v, c, r) with s = c t^v (1 + r), for a trimmed s."""
        (v, lead), *_ = s.terms.items()
        rest = s.scaled(1, -v).without_constant().cut(self.reach)
        c = factored(c) if (c := self.ring.formula(lead)).has(*self.steps) else c
        if len(c.free_symbols & self.steps) < 2:
            return v, c, rest.mapped(lambda _, p: self.ring.divided(p, lead))
        # The ring knows no relation among its generators, and so could miss a common factor such as h₁ + h₂.
        return v, c, rest.mapped(lambda _, p: self._multiplied_out(factored(self.ring.formula(p) / c)))

    def _multiplied_out(self, f: sp.Expr) -> Polynomial:
        """So that no sum of steps becomes a generator, unless it divides."""
        if f.has(*self.steps) and (f.is_Add or f.is_Mul):
            return reduce(add if f.is_Add else mul, map(self._multiplied_out, f.args))
        return (
            self._multiplied_out(f.base) ** int(f.exp)
            if f.is_Pow and f.exp.is_Integer and f.exp > 0
            else self.ring.of(f)
        )

    def _sided(self, f: sp.Expr, c: sp.Expr) -> None:
        """Roots and logarithms of a vanishing f need to know the side."""
        for h in c.free_symbols & self.steps if len(f.free_symbols & set(self.moves)) == 1 else ():
            if not h.is_positive:
                raise Fork(h)
        if c.has(*self.steps) and self.sign(f) < 0:
            raise Undecided("√P is singular at a point that moves with w, in a way that is not covered")

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Series:
        s, one = self.series(base), self.ring.of(sp.S.One)
        if exponent.is_Integer and 0 < exponent <= 8:
            return reduce(mul, [s] * int(exponent))
        if not (s := self._trimmed(s)).terms:
            if not (exponent.is_Rational and exponent > 0):
                raise Undecided("a formula in Δ is singular at w*")
            return Series({}, s.reach * Fraction(exponent.p, exponent.q))
        v, c, rest = self._relative(s)
        if v and not exponent.is_Rational:
            raise Undecided(f"it holds the power {display(exponent)} of w − w*, which is not a fixed fraction")
        if not exponent.is_integer:
            self._sided(base, c)
        at, change = self._centred(exponent)
        lead = c**at if at.is_integer else self._root(c, at)
        unit = rest.binomial(one, self.ring.of(at))
        if change.terms:
            unit *= (change * self._logarithm(base)).cut(self.reach).exponential(one)
        return unit.scaled(self.ring.of(lead), v * Fraction(at.p, at.q) if v else ZERO).cut(self.reach)

    def _root(self, c: sp.Expr, power: sp.Expr) -> sp.Expr:
        """Of a positive c, with the steps in factors of their own. A sum of several steps keeps its sign."""
        if len(c.free_symbols & self.steps) < 2:
            return raised(c, power, self.domain)
        scale, shape = c.as_independent(*self.steps, as_Add=False)
        sign = self.domain.sign(scale)
        return raised(scale, power, self.domain) * (sign * shape) ** power if sign else c**power

    def _logarithm(self, f: sp.Expr) -> Series:
        if not (s := self._trimmed(self.series(f))).terms:
            raise Undecided("a formula in Δ is singular at w*")
        _, c, rest = self._relative(s)
        self._sided(f, c)
        slope = rest.scaled_derivative() * rest.binomial(self.ring.of(sp.S.One), -1)
        logs = sp.Add.make_args(logarithm(c, self.domain)) if c.has(*self.steps) else [sp.log(c)]
        return reduce(add, map(self.constant, logs), slope.scaled_integral())

    def _centred(self, f: sp.Expr) -> tuple[sp.Expr, Series]:
        """f as its value at the point, and a change that tends to 0."""
        s = self.series(f)
        s = self._trimmed(s) if s.lowest < 0 else s
        c = self.ring.formula(s.terms[ZERO]) if ZERO in s.terms else sp.S.Zero
        if s.lowest < 0 or c.has(*self.steps):
            raise Undecided("the argument of a function in Δ has no limit at w*")
        return c, s.without_constant().cut(self.reach)

    def _plunges(self, u: sp.Expr) -> bool:
        """Whether exp(u) is below every power of the step, as exp(−1/h) and exp(−ln² h) are."""
        s = self.series(u)
        if s.lowest > 0 or not (s := self._trimmed(s) if s.lowest < 0 else s).terms:
            return False
        if s.lowest < 0:
            return self.sign(u) < 0
        c = self.ring.formula(s.terms[min(s.terms)])
        logs = [g for g in c.atoms(sp.log) if g.args[0] in self.steps]
        return len(logs) == 1 and self.domain.sign(sp.expand_mul(c).coeff(logs[0], 2)) == -1 and not c.has(logs[0] ** 3)

    def _function(self, f: sp.Expr) -> Series:
        u, one = f.args[-1], self.ring.of(sp.S.One)
        if isinstance(f, sp.factorial | sp.binomial):
            return self.series(f.rewrite(sp.gamma))
        if isinstance(f, sp.log):
            return self._logarithm(u)
        if isinstance(f, sp.exp) and self._plunges(u):
            return Series({})
        c, change = self._centred(u)
        if isinstance(f, sp.exp):
            return change.exponential(one).scaled(self.ring.of(sp.exp(c)))
        if isinstance(f, _BY_DERIVATIVE):
            slope = self.series(f.fdiff()) * change.scaled_derivative() if change.terms else change
            if slope.lowest <= 0 or any(
                self.ring.formula(p).has(*map(sp.log, self.steps)) for p in change.terms.values()
            ):
                raise Undecided("a formula in Δ is singular at w*")
            return self.constant(f.func(c)) + slope.scaled_integral()
        count = math.floor(self.reach / change.lowest) if change.terms else 0
        if isinstance(f, sp.gamma | sp.loggamma):
            logs = _composed([self.ring.of(_psi(k, c)) for k in range(count)], change)
            if isinstance(f, sp.loggamma):
                return self.constant(sp.loggamma(c)) + logs
            return logs.exponential(one).scaled(self.ring.of(sp.gamma(c)))
        if not isinstance(f, _BY_TAYLOR):
            raise Undecided(f"the function {f.func.__name__} is not expanded")
        z = sp.Dummy(real=True)
        derivatives, g = [], f.func(z)
        for _ in range(count):
            g = sp.expand_mul(g.diff(z))
            derivatives.append(sum(self.ring.of(term.xreplace({z: c})) for term in sp.Add.make_args(g)))
        return self.constant(f.func(c)) + _composed(derivatives, change)


@lru_cache(maxsize=4096)
def _vanishes(f: sp.Expr, domain: Domain) -> bool:
    points = domain.samples(2 if f.free_symbols else 1, seed=13)
    return bool(points) and all(vanishes_at(f, point) for point in points)


def _psi(k: int, c: sp.Expr) -> sp.Expr:
    if c.is_integer and c.is_nonpositive:
        raise Undecided("a formula in Δ is singular at w*")
    if k and c.is_Rational and 1 < c < _MOST_SHIFTED:
        # From one value for c and c + 1, so that like terms can be gathered.
        return _psi(k, c - 1) + (-1) ** k * math.factorial(k) / (c - 1) ** (k + 1)
    plain = sp.polygamma(k, c)
    return polygamma(k, c) if plain.has(sp.zeta, sp.Catalan, sp.I) else plain


def _composed(derivatives: list[Polynomial], change: Series) -> Series:
    """Σ derivatives[k − 1] change^k / k!, from k = 1."""
    total, power = Series({}, change.reach), change
    for k, derivative in enumerate(derivatives, 1):
        total += power.scaled(derivative / math.factorial(k))
        power = (power * change).cut(change.reach)
    return total
