"""Formulas in a huge m, with their sums and integrals, as numbers that carry their error."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache

import mpmath
import numpy as np
import sympy as sp
from mpmath import mpf

from numeric.approximation import Approximation, Kind
from numeric.arithmetic import ARITHMETICS, Arithmetic, Double, Mpmath, Numbers
from numeric.effort import Budget, OutOfReach
from numeric.evaluate import frame_at
from numeric.inert import Integral, Sum, nesting
from numeric.stable import divergence, stabilised

_ZERO = sp.Dummy("zero", positive=True)
_SPARE_DIGITS = 3
_MOST_CERTIFIED_TERMS = 300_000
_MOST_DIGITS_IN_DOUBLES = 6
_MOST_PLAIN_BITS = 2000
_KINDS: tuple[Kind, ...] = ("enclosure", "estimate", "sampled")


def loggamma(x: sp.Expr) -> sp.Expr:
    """SymPy would write out the factorial of a whole number, however large."""
    return sp.loggamma(x, evaluate=False)


def digamma(x: sp.Expr) -> sp.Expr:
    return sp.polygamma(0, x, evaluate=False)


def unless_zero(weight: sp.Expr, f: sp.Expr) -> sp.Expr:
    """f, which is known to vanish with the weight though its formula is then 0 × ∞ or 0/0."""
    return sp.Piecewise((0, sp.Eq(weight, 0, evaluate=False)), (f, True), evaluate=False)


def marked(f: sp.Expr, marks: Iterable[sp.Expr]) -> sp.Expr:
    """f times a bump of infinite width about the zeros of each mark, where the quadrature will look for a peak."""
    return sp.Mul(f, *(sp.exp(-_ZERO * sp.Pow(mark, 2, evaluate=False)) for mark in marks), evaluate=False)


@lru_cache(maxsize=64)
def _gamma_series(p: int, q: int, bits: int) -> tuple[mpf, mpf]:
    """ln Γ and ψ at p/q, from the series of the incomplete gamma function at a limit beyond which nothing is left."""
    limit = int(0.7 * bits + p / q + math.sqrt(2 * bits * p / q)) + 40
    term = total = (mpmath.libmp.MPZ_ONE << bits + 200) * q // p
    slope = slopes = term * q // p
    k = 0
    while k < limit or term > total >> bits + 40:
        k += 1
        term = term * (limit * q) // (p + k * q)
        slope = (slope * limit + term) * q // (p + k * q)
        total, slopes = total + term, slopes + slope
    with mpmath.workprec(bits + 40):
        log = mpmath.log(limit)
        return log * p / q - limit + mpmath.log(mpmath.ldexp(total, -bits - 200)), log - mpf(slopes) / mpf(total)


class _Mpmath(Mpmath):
    """At thousands of digits, mpmath's own ln Γ and ψ of a small fraction spend minutes on Bernoulli numbers."""

    def apply(self, name: str, *args: Numbers) -> Numbers:
        *order, x = args
        wanted = name == "loggamma" or (name == "polygamma" and list(order[0]) == [0])
        if wanted and self.bits > _MOST_PLAIN_BITS and len(x) == 1 and 1e-9 < x[0] < self.bits:
            p, q = Fraction(mpmath.nstr(x[0], 50)).limit_denominator(10**18).as_integer_ratio()
            if mpmath.almosteq(x[0], mpf(p) / q, 8 * mpmath.eps):
                return np.array([+_gamma_series(p, q, self.bits - self.bits % -2048)[len(order)]], dtype=object)
        return super().apply(name, *args)


@dataclass(frozen=True)
class Aim:
    """How a formula is to be evaluated, and the numbers in it that are kept from SymPy."""

    digits: int
    arithmetic: str = "arb"
    certify: bool = False
    budget: Budget = field(default_factory=Budget)
    _held: dict[sp.Expr, sp.Symbol] = field(default_factory=dict)

    @property
    def nats(self) -> float:
        return (self.digits + _SPARE_DIGITS) * math.log(10)

    def finer(self, digits: int) -> "Aim":
        return replace(self, digits=self.digits + digits)

    def held(self, number: int | sp.Expr) -> sp.Symbol:
        """A symbol for a positive number, so that no power or factorial of it is worked out exactly."""
        return self._held.setdefault(sp.S(number), sp.Symbol(f"held {len(self._held)}", positive=True))

    def value(self, formula: sp.Expr, scale: float = 1.0, lost: int = 2, guard: float = 0.0) -> Approximation:
        """An integral is good relative to its own size or to `scale`. Up to m^`lost` may cancel, m being any constant.

        An integrand that cancels more than that asks for `guard` nats besides.
        In Arb, a formula with finite sums at most gives an enclosure. Its branches must compare whole numbers.
        """
        formula = stabilised(formula)
        constants = {s: x for x, s in self._held.items() if s in formula.free_symbols}
        rationals = sp.Tuple(formula, *constants.values()).atoms(sp.Rational)
        size = max((math.log(max(abs(r.p), r.q)) for r in rationals), default=0.0)
        constants[_ZERO] = sp.S.Zero
        if not formula.has(sp.Integral) and all(s.limits[-1][2] != sp.oo for s in formula.atoms(sp.Sum)):
            return self._closed(formula, constants, self.nats + lost * size + 40)
        if (
            nesting(formula) > 2
            and self.digits <= _MOST_DIGITS_IN_DOUBLES
            and size < 10
            and self.arithmetic == "arb"
            and not guard
        ):
            found = self._integrated(formula, constants, Double(), self.nats - 4, size + 2 * self.nats, scale)
            if found is not None:
                return found
        for boost in (1, 3, 9):
            depth = size + boost * (1.2 * self.nats + 15)
            numbers = self.numbers(depth + (lost - 1) * size + guard + 20)
            if (found := self._integrated(formula, constants, numbers, self.nats, depth, scale)) is not None:
                return found
        raise OutOfReach("an integral does not converge")

    def numbers(self, nats: float) -> Arithmetic:
        return (_Mpmath if self.arithmetic == "mpmath" else ARITHMETICS[self.arithmetic])(math.ceil(nats / math.log(2)))

    def _closed(self, formula: sp.Expr, constants: dict[sp.Symbol, sp.Expr], nats: float) -> Approximation:
        rigorous = self.arithmetic == "arb" and not formula.has(divergence, sp.Max, sp.Min, sp.sign)
        before = None
        for working in (nats, nats + 30, 2 * nats + 100, 4 * nats + 1000):
            numbers = self.numbers(working)
            with numbers.scope():
                (ball,) = frame_at(numbers, [constants], working, working, self.budget).values(formula)
                value = numbers.to_mpf(ball)
                radius = numbers.to_mpf(ball.rad()) if rigorous else mpmath.inf
            with mpmath.workprec(numbers.bits):
                if not rigorous and before is not None:
                    radius = abs(value - before)
                wanted, before = mpmath.exp(-self.nats), value
                if radius <= wanted * abs(value) or (working > 2 * nats and radius <= wanted):
                    return Approximation(value, max(radius, wanted * abs(value)), _KINDS[not rigorous])
        raise OutOfReach("a formula cancels too many digits")

    def _integrated(
        self,
        formula: sp.Expr,
        constants: dict[sp.Symbol, sp.Expr],
        numbers: Arithmetic,
        nats: float,
        depth: float,
        scale: float,
    ) -> Approximation | None:
        with numbers.scope():
            frame = frame_at(numbers, [constants], nats, depth, self.budget)
            terms = {term: numbers.to_mpf(frame.values(term)[0]) for term in sp.Add.make_args(formula)}
        with mpmath.workprec(numbers.bits):
            value = mpmath.fsum(terms.values())
            size = max(scale, abs(value), mpmath.fsum(abs(x) for term, x in terms.items() if nesting(term)))
            # Each level of nesting has its own error, and an integrand may change sign.
            return Approximation(value, 10 * mpmath.exp(-nats) * size) if mpmath.isfinite(value) else None

    def summed(
        self, f: Callable[[sp.Expr], sp.Expr], last: int | None, peaks: Iterable[sp.Expr] = (), head: int = 1
    ) -> sp.Expr:
        """Σ f(k) from 0 to `last` or to ∞, for an f as smooth as a binomial law beyond `head` terms from either end.

        A smooth window hands the middle of a long sum to an integral. By Poisson's formula they agree to exp(-π²σ²).
        """
        k, nats = sp.Symbol("count k", positive=True), self.nats + 5
        sigma = math.ceil(math.sqrt(nats) / 2)
        half = math.ceil(sigma * math.sqrt(nats))
        end = head + 2 * half
        if last is not None and last <= max(8 * end, _MOST_CERTIFIED_TERMS * self.certify):
            index = sp.Symbol("index k", real=True)
            return Sum(f(index), (index, 0, last))

        def window(x: sp.Expr) -> sp.Expr:
            return sp.erfc((head + half - x) / sigma, evaluate=False) / 2

        index, peaks = sp.Symbol("index k", real=True), list(peaks)
        near = sp.erfc((index - head - half) / sigma, evaluate=False) / 2
        total = Sum(f(index) * near, (index, 0, end))
        if last is None:
            return total + Integral(marked(f(k) * window(k), [k - peak for peak in peaks]), (k, head, sp.oo))
        top = self.held(last)
        total += Sum(f(top - index) * near, (index, 0, end))
        return total + Integral(
            marked(f(k) * window(k) * window(top - k), [k - peak for peak in peaks]), (k, head, top - head)
        )


def _bits(*numbers: Approximation) -> int:
    return int(max(number.value.bc for number in numbers)) + 80


def combination(*terms: tuple[int | sp.Rational, Approximation]) -> Approximation:
    """Σ coefficient × number. Sampled errors are added as they are, which is safe whatever their correlation."""
    with mpmath.workprec(_bits(*(number for _, number in terms))):
        scaled = [(mpf(int(sp.S(c).p)) / int(sp.S(c).q), number) for c, number in terms]
        error = mpmath.fsum(abs(c) * (x.error + 8 * mpmath.eps * abs(x.value)) for c, x in scaled)
        kind = max((number.kind for _, number in terms), key=_KINDS.index)
        return Approximation(mpmath.fsum(c * x.value for c, x in scaled), error, kind)


def between(low: Approximation, high: Approximation) -> Approximation:
    """A number that is known to lie between two others."""
    with mpmath.workprec(_bits(low, high)):
        ends = [x.value + side * x.error for x in (low, high) for side in (-1, 1)]
        first, last = min(ends), max(ends)
        error = (last - first) / 2 + 8 * mpmath.eps * max(map(abs, ends))
        return Approximation((first + last) / 2, error, max(low.kind, high.kind, key=_KINDS.index))


def monotone(f: Callable[[mpf], mpf], number: Approximation) -> Approximation:
    """f of the number, for an f that is monotone and is computed to a few roundings."""
    with mpmath.workprec(_bits(number)):
        ends = [f(number.value + side * number.error) for side in (-1, 1)]
        return between(*(Approximation(end, 2**20 * mpmath.eps * abs(end), number.kind) for end in ends))


def widened(number: Approximation, bound: Approximation) -> Approximation:
    """With a remainder whose size is at most `bound`."""
    with mpmath.workprec(_bits(number, bound)):
        error = (number.error + abs(bound.value) + bound.error) * (1 + mpf(2) ** -40)
        return Approximation(number.value, error, max(number.kind, bound.kind, key=_KINDS.index))
