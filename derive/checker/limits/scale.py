"""Leading terms of formulas as t → ∞, in a scale of functions that is built as the formula needs it.

The scale is a list b₁, b₂, … of functions that tend to ∞, each outgrowing every power of those before it, such as
ln t, t, exp(t). The logarithm of each is a formula in the earlier ones. A formula is *tame* if it is written in the b's
by sums, products, constant powers, and functions whose arguments tend to points where they are analytic; `functions.py`
makes it so. A tame formula has a series in its fastest b whose coefficients are exact tame formulas in the slower ones,
and the first coefficient that is not 0 is expanded in turn, as in Gruntz's algorithm for limits.

What has no expansion but stays bounded is a *wanderer*, a symbol that may stand in any coefficient: the phase of a
sine, a fractional part, the factor hidden in O() or o(). A sign is known only if it is the same all over the closed
range of the wanderers, so every estimate is uniform in them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import Literal

import sympy as sp

from derive.checker.balls import ball
from derive.checker.conditions import Condition, NonNegative, Positive
from derive.checker.identities import vanishes
from derive.checker.limits.cases import Case, tidy
from derive.checker.limits.streams import Stream, Term, composed, product, scaled, total
from derive.checker.signs import sign_of
from derive.errors import Undecided

Kind = Literal["bounded", "small", "phase", "fraction", "unit", "measured"]
"""Any bounded function; one that tends to 0; one that occurs only in sines and cosines; in [0, 1]; in [-1, 1]; and a
constant that is known by an enclosure."""

_RANGES = {"unit": (-1, 1), "fraction": (0, 1)}
_MOST_ZEROS = 36
_MOST_PEELED = 10
_LONGEST_SCALE = 14
_Z = sp.Dummy("z")


class Unreal(Exception):
    """The formula has no real value for large t."""


@dataclass(frozen=True)
class Lead:
    """The formula is Π b^power × (coefficient + o(1)). The fastest b comes first."""

    coefficient: sp.Expr
    powers: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()

    @property
    def monomial(self) -> sp.Expr:
        return sp.Mul(*(b**power for b, power in self.powers))

    @property
    def term(self) -> sp.Expr:
        return self.coefficient * self.monomial


class Scale:
    def __init__(self, case: Case, whole: bool = False) -> None:
        self.case = case
        self.t = sp.Dummy("t", positive=True, integer=whole or None)
        self.basis = [self.t]
        self.wanderers: dict[sp.Symbol, Kind] = {}
        self.meanings: dict[sp.Symbol, sp.Expr] = {}
        self.ranges: dict[sp.Symbol, tuple[sp.Expr | int, sp.Expr | int]] = {}
        self.sweeps: dict[sp.Symbol, sp.Expr] = {}
        """The phases and fractional parts that follow a smooth function on its way to ±∞, with that function."""
        self._logarithms: dict[sp.Symbol, sp.Expr] = {}
        self._named: dict[object, sp.Symbol] = {}
        self._streams: dict[tuple[sp.Expr, sp.Symbol], Stream] = {}
        self._leads: dict[tuple[sp.Expr, bool], Lead | None] = {}
        self._zeros: dict[sp.Expr, bool] = {}
        self._signs: dict[sp.Expr, int | None] = {}

    def wanderer(self, kind: Kind, name: object, meaning: sp.Expr | None = None) -> sp.Symbol:
        """The same name gives the same symbol."""
        if (kind, name) not in self._named:
            symbol = self._named[kind, name] = sp.Dummy(kind, real=True)
            self.wanderers[symbol] = kind
            if kind in _RANGES:
                self.ranges[symbol] = _RANGES[kind]
            if meaning is not None:
                self.meanings[symbol] = self.plain(meaning)
        return self._named[kind, name]

    def plain(self, f: sp.Expr) -> sp.Expr:
        """In terms of t."""
        return f.xreplace(self.meanings)

    def fastest(self, f: sp.Expr) -> sp.Symbol | None:
        symbols = f.free_symbols
        return next((b for b in reversed(self.basis) if b in symbols), None)

    def wanders(self, f: sp.Expr) -> bool:
        return not f.free_symbols.isdisjoint(self.wanderers)

    def is_constant(self, f: sp.Expr) -> bool:
        return self.fastest(f) is None and not self.wanders(f)

    def settled(self, f: sp.Expr) -> sp.Expr:
        """Without the wanderers that tend to 0."""
        return f.xreplace({w: sp.S.Zero for w, kind in self.wanderers.items() if kind == "small"})

    # Leading terms and signs

    def lead(self, f: sp.Expr, firm: bool = False) -> Lead | None:
        """None if f = 0. Unless it is `firm`, the coefficient may be 0 for some parameters."""
        if (f, firm) not in self._leads:
            self._leads[f, firm] = self._lead(f, firm)
        return self._leads[f, firm]

    def _lead(self, f: sp.Expr, firm: bool) -> Lead | None:
        if (b := self.fastest(f)) is None:
            if self.is_zero(f) or (firm and self.steady_sign(tidy(f)) == 0):
                return None
            return Lead(tidy(f))
        for k, (e, c) in enumerate(self.series(f, b).after()):
            if (inner := self.lead(c, firm)) is not None:
                return Lead(inner.coefficient, ((b, -e), *inner.powers) if e != 0 else inner.powers)
            if k == 2 and self.is_zero(f):
                return None
            if k >= _MOST_ZEROS or (k >= 8 and sp.count_ops(c) > 300):
                if firm:
                    raise Undecided("every term found in an expansion is 0, but the whole is not shown to be 0")
                return Lead(sp.S.Zero, ((b, -e),))
        return None

    def direction(self, lead: Lead | None) -> int:
        """1 if the monomial tends to ∞, 0 if it is 1, and -1 if it tends to 0."""
        if lead is None:
            return -1
        return next((side for _, power in lead.powers if (side := self.order(power))), 0)

    def sign(self, f: sp.Expr) -> int | None:
        """For large t. None if the leading coefficient wanders to 0 or beyond."""
        lead = self.lead(f, firm=True)
        return 0 if lead is None else self.steady_sign(lead.coefficient)

    def sure_sign(self, f: sp.Expr) -> int:
        if (sign := self.sign(f)) is None:
            raise Undecided("the sign of an oscillating or unspecified part is not known")
        return sign

    def end(self, f: sp.Expr) -> sp.Expr:
        """±∞, or L such that f = L + o(1). L may hold wanderers."""
        lead = self.lead(f)
        if self.direction(lead) > 0:
            lead = self.lead(f, firm=True)
        if lead is None or (side := self.direction(lead)) < 0:
            return sp.S.Zero
        return self.sure_sign(f) * sp.oo if side else self.settled(lead.coefficient)

    def steady_sign(self, c: sp.Expr) -> int | None:
        """The sign of a coefficient that holds no b, if no wanderer can change it or bring it to 0."""
        if not self.wanders(c):
            return self.case.sign(c)
        if c not in self._signs:
            self._signs[c] = self._steady_sign(c)
        return self._signs[c]

    def _steady_sign(self, c: sp.Expr) -> int | None:
        fixed, moving = sp.factor_terms(c).as_independent(*self.wanderers, as_Add=False)
        if (sign := self.case.sign(fixed)) == 0:
            return 0
        if (rest := self.settled(moving)) != moving:
            return sign * (self.steady_sign(rest) or 0) or None
        boxed, conditions = self.boxed(moving)
        if any(self.wanderers.get(w) == "bounded" and _is_linear(boxed, w) for w in boxed.free_symbols):
            return None
        found = sign_of(boxed, self.case.facts.also(*conditions))
        return None if found is None else sign * found

    def boxed(self, c: sp.Expr) -> tuple[sp.Expr, list[Condition]]:
        """c with a symbol for each wave, and the closed ranges of the symbols."""
        phases = [w for w, kind in self.wanderers.items() if kind == "phase"]
        c = c.xreplace({g: self.wanderer("unit", g) for g in c.atoms(sp.sin, sp.cos) if g.has(*phases)})
        held = [(w - low, high - w) for w, (low, high) in self.ranges.items() if c.has(w)]
        return c, [NonNegative(gap) for gaps in held for gap in gaps]

    def order(self, gap: sp.Expr) -> int:
        """The sign of an exponent, or of a difference of two."""
        if (sign := self.steady_sign(gap if gap.is_Rational else sp.expand_mul(gap))) is None:
            raise Undecided("the order of two exponents depends on an oscillating or unspecified part")
        return sign

    def is_zero(self, f: sp.Expr) -> bool:
        """Whether it is shown to be 0, with the b's and the wanderers as independent variables."""
        if f.is_Rational or f.is_Symbol:
            return bool(f == 0)
        if f not in self._zeros:
            point = dict(self.case.points[0]) if self.case.points else {}
            point |= {b: sp.Integer(1009 + 100 * k) for k, b in enumerate(self.basis)}
            point |= {w: sp.Rational(3, 11 + 2 * k) for k, w in enumerate(self.wanderers)}
            if f.free_symbols <= set(point) and abs(ball(f, point)) > 0:
                self._zeros[f] = False
            else:
                large = [Positive(b - 1000) for b in self.basis if f.has(b)]
                self._zeros[f] = tidy(f) == 0 or vanishes(f, self.case.facts.also(*large)) is not None
        return self._zeros[f]

    # Series in one b

    def series(self, f: sp.Expr, b: sp.Symbol) -> Stream:
        """In powers of 1/b, where f holds nothing faster."""
        if (f, b) not in self._streams:
            self._streams[f, b] = self._series(f, b)
        return self._streams[f, b]

    def _series(self, f: sp.Expr, b: sp.Symbol) -> Stream:
        if not f.has(b):
            return Stream([(sp.S.Zero, f)] if f != 0 else [])
        if f.is_Add:
            slow, fast = f.as_independent(b, as_Add=True)
            return total([self.series(g, b) for g in (slow, *sp.Add.make_args(fast))], self.order)
        if f.is_Mul or f.as_base_exp()[0] == b:
            slow, fast = f.as_independent(b, as_Add=False)
            factors = sp.Mul.make_args(fast)
            shift = -sp.expand_mul(sp.Add(*(g.as_base_exp()[1] for g in factors if g.as_base_exp()[0] == b)))
            if shift.has(*self.basis):
                raise Undecided("an exponent could not be brought into the scale")
            rest = [self.series(g, b) for g in factors if g.as_base_exp()[0] != b] or [self.series(sp.S.One, b)]
            return scaled(reduce(partial(product, sign=self.order), rest).after(), shift, slow)
        if f.is_Pow and f.exp.is_Integer and f.exp > 1:
            half = self.series(sp.Pow(f.base, f.exp // 2), b)
            square = product(half, half, self.order)
            return product(square, self.series(f.base, b), self.order) if f.exp % 2 else square
        if f.is_Pow and self.fastest(f.exp) is None:
            return Stream(self._power(f.base, f.exp, b))
        if isinstance(f, sp.Abs):
            return self.series(self.sure_sign(f.args[0]) * f.args[0], b)
        if isinstance(f, _ANALYTIC) and all(self.is_constant(order) for order in f.args[:-1]):
            return Stream(self._taylor(f, b))
        raise Undecided(f"no expansion of {type(f).__name__} is known")

    def _power(self, base: sp.Expr, power: sp.Expr, b: sp.Symbol) -> Iterator[Term]:
        sign = self.sure_sign(base)
        if sign == 0 and self.order(power) > 0:
            return
        if sign == 0 or (sign < 0 and not power.is_integer):
            raise Undecided("a power has no real value")
        terms = self.series(base, b)
        k, (e, c) = next((k, term) for k, term in enumerate(terms.after()) if self.sure_sign(term[1]))
        c = tidy(c)
        first = c**power if power.is_integer else self._root(c, power)

        def coefficient(n: int) -> sp.Expr:
            return sp.expand_mul(sp.Mul(*((power - j) / (j + 1) for j in range(n)))) * first / c**n

        rest = composed(coefficient, scaled(terms.after(k + 1), -e, sp.S.One), self.order)
        yield from scaled(rest.after(), sp.expand_mul(e * power), sp.S.One).after()

    def _root(self, c: sp.Expr, power: sp.Expr) -> sp.Expr:
        """c^power for c > 0, factor by factor as far as their signs are known, so that equal roots look alike."""
        taken, left = sp.S.One, sp.S.One
        for factor in sp.Mul.make_args(c):
            base, count = (factor.base, factor.exp) if factor.is_Pow else (factor, sp.S.One)
            sign = 1 if base in self.basis else self.case.known_sign(base) if self.is_constant(base) else None
            if sign == 1 or (sign == -1 and count.is_Integer):
                taken, left = taken * (sign * base) ** (count * power), left * sp.Integer(sign) ** count
            else:
                left *= factor
        return taken * left**power

    def _taylor(self, f: sp.Expr, b: sp.Symbol) -> Iterator[Term]:
        terms, centre, used = self.series(f.args[-1], b), sp.S.Zero, 0
        for e, c in terms.after():
            if (side := self.order(e)) > 0:
                break
            used += 1
            if side == 0:
                centre = tidy(c)
                break
            if self.sign(c) != 0:
                raise Undecided(f"the argument of {type(f).__name__} is unbounded")
        shape = f.func(*f.args[:-1], _Z)

        def coefficient(n: int) -> sp.Expr:
            value = _derivative(shape, n).xreplace({_Z: centre}) / sp.factorial(n)
            if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I):
                raise Undecided(f"{type(f).__name__} is not analytic where it is needed")
            return value

        yield from composed(coefficient, Stream(terms.after(used)), self.order).after()

    # Logarithms and exponentials, which make the scale grow

    def log(self, f: sp.Expr) -> sp.Expr:
        if self.sure_sign(f) <= 0:
            raise Unreal
        lead = self.lead(f, firm=True)
        assert lead is not None
        for b, _ in lead.powers:
            if b not in self._logarithms:
                self._logarithms[b] = self._extended(0, sp.log(self.plain(b)))
        rest = sp.powsimp(f / lead.monomial, combine="exp") if lead.powers else f
        return sp.Add(*(power * self._logarithms[b] for b, power in lead.powers), sp.log(rest))

    def exp(self, f: sp.Expr) -> sp.Expr:
        if (peeled := self.peeled(f)) is not None:
            parts, rest = peeled
            return sp.Mul(*(self._exp(part.monomial, part.coefficient) for part in parts), sp.exp(rest))
        chunk = self._chunk(f)
        sign = self.sure_sign(chunk)
        return self._exp(sign * chunk, sp.Integer(sign)) * self.exp(f - chunk)

    def peeled(self, f: sp.Expr) -> tuple[list[Lead], sp.Expr] | None:
        """The unbounded terms of f and the bounded rest. None if there are too many."""
        parts: list[Lead] = []
        while (lead := self.lead(f)) is not None and self.direction(lead) > 0:
            if len(parts) == _MOST_PEELED or lead.coefficient == 0:
                return None
            parts.append(lead)
            f -= lead.term
        return parts, f

    def _chunk(self, f: sp.Expr) -> sp.Expr:
        """The first term of an unbounded f in the b that makes it so, with its whole coefficient."""
        if (b := self.fastest(f)) is None or self.sure_sign(f) == 0:
            raise Undecided("an exponent could not be brought into the scale")
        e, c = next(term for term in self.series(f, b).after() if self.sure_sign(term[1]))
        return c * b**-e if self.order(e) else self._chunk(c)

    def _exp(self, large: sp.Expr, factor: sp.Expr) -> sp.Expr:
        """exp(factor × large), where `large` tends to +∞ and `factor` holds no b."""
        place = len(self.basis)
        for b in reversed(self.basis[1:]):
            ratio = self.lead(large / self._logarithms[b], firm=True)
            assert ratio is not None
            if (side := self.direction(ratio)) > 0:
                break
            if side == 0:
                rest = large - ratio.coefficient * self._logarithms[b]
                return b ** (factor * ratio.coefficient) * self.exp(factor * rest)
            place = self.basis.index(b)
        b = self._extended(place, sp.exp(self.plain(large)))
        self._logarithms[b] = large
        return b**factor

    def _extended(self, place: int, meaning: sp.Expr) -> sp.Symbol:
        if len(self.basis) == _LONGEST_SCALE:
            raise Undecided("it holds too many different rates of growth")
        b = sp.Dummy("b", positive=True)
        self.basis.insert(place, b)
        self.meanings[b] = meaning
        return b


_ANALYTIC = (
    *(sp.exp, sp.log, sp.sin, sp.cos, sp.atan, sp.asin, sp.acos, sp.erf, sp.erfc, sp.LambertW),
    *(sp.gamma, sp.loggamma, sp.polygamma, sp.besseli, sp.besselj, sp.besselk),
)


@cache
def _derivative(shape: sp.Expr, n: int) -> sp.Expr:
    return sp.expand_mul(_derivative(shape, n - 1).diff(_Z)) if n else shape


def _is_linear(f: sp.Expr, symbol: sp.Symbol) -> bool:
    return bool(f.is_polynomial(symbol)) and not f.diff(symbol).has(symbol)
