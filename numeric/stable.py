"""Functions and rewritings that keep relative accuracy where the plain formula cancels."""

from functools import lru_cache

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

_MOST_BITS_OF_FACTOR = 400
_HIGHEST_PLAIN_POWER = 20


class sigmoid(sp.Function):  # type: ignore[misc]
    """1/(1 + exp(-z))."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * sigmoid(-self.args[0])


class softplus(sp.Function):  # type: ignore[misc]
    """ln(1 + exp(z))."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sigmoid(self.args[0])


def softplus_parts(z: sp.Expr) -> sp.Expr:
    """In terms that do not overflow."""
    size = sp.Abs(z, evaluate=False)
    return sp.Add((z + size) / 2, log1p(sp.exp(-size, evaluate=False), evaluate=False), evaluate=False)


class surprisal(sp.Function):  # type: ignore[misc]
    """-ln(1 - Δ), and +∞ from Δ = 1 on."""


class precisely(sp.Function):  # type: ignore[misc]
    """Its argument, to be computed in multiple precision even where all else is in doubles."""


class cancelling(sp.Function):  # type: ignore[misc]
    """Its argument, marked as a difference of numbers near 1 whose true value is never negative."""


class root_gap(sp.Function):  # type: ignore[misc]
    """(√p - √q)²/2, which sums to the squared Hellinger distance."""

    @classmethod
    def eval(cls, p: sp.Expr, q: sp.Expr) -> sp.Expr | None:
        return sp.S.Zero if p == q else None


class divergence(sp.Function):  # type: ignore[misc]
    """p ln(p/q) - p + q, with 0 ln 0 = 0. It is never negative, and sums to the relative entropy."""

    @classmethod
    def eval(cls, p: sp.Expr, q: sp.Expr) -> sp.Expr | None:
        if q == 0 and p.is_positive:
            return sp.oo
        return sp.S.Zero if p == q else q if p == 0 else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        p, q = self.args
        return sp.log(p / q) if argindex == 1 else 1 - p / q


@lru_cache(maxsize=1024)
def stabilised(expression: sp.Expr) -> sp.Expr:
    """The same function, with 1 - exp, 1 ± erf, 1 ± tanh, 1 - sigmoid and some differences kept from cancelling."""
    if not expression.args:
        return expression
    args = [stabilised(arg) for arg in expression.args]
    if any(new is not old for new, old in zip(args, expression.args, strict=True)):
        keep = {"evaluate": False} if isinstance(expression, sp.Piecewise | sp.Max | sp.Min | sp.Abs) else {}
        expression = expression.func(*args, **keep)
    if expression.is_Pow and expression.exp in (-1, -sp.S.Half) and isinstance(tail := expression.base - 1, sp.exp):
        return sigmoid(-tail.exp) ** -expression.exp
    if expression.is_Add and len(expression.args) == 2:
        constant, rest = expression.as_coeff_Add()
        factor, function = rest.as_coeff_Mul()
        if constant != 0 and abs(constant) == abs(factor):
            return constant * _one_plus(factor / constant, function)
        (k, first), (other, second) = (term.as_coeff_Mul() for term in expression.args)
        if k == -other and type(first) is type(second) and isinstance(first, sigmoid | sp.erf):
            return k * _difference(first, second)
    if expression.is_Add and len(expression.args) == 3:
        return _as_square(expression)
    return expression


def tamed(density: sp.Expr) -> sp.Expr:
    """To 60 digits, with its high powers in one exponential, if they and its constant would overflow doubles."""
    constant, rest = density.as_coeff_Mul()
    if not constant.is_Rational or abs(constant.p.bit_length() - constant.q.bit_length()) < _MOST_BITS_OF_FACTOR:
        return density
    level, exponent, others = sp.log(abs(constant), evaluate=False), sp.S.Zero, sp.sign(constant)
    for factor in sp.Mul.make_args(rest):
        base, n = factor.as_base_exp()
        if base == sp.E:
            exponent += n
        elif n.is_Rational and abs(n) > _HIGHEST_PLAIN_POWER:
            # SymPy would turn a plain logarithm back into the power.
            unit = base.xreplace(dict.fromkeys(base.free_symbols, sp.S.Zero)) or sp.S.One
            level, exponent = level + n * sp.log(abs(unit), evaluate=False), exponent + n * log1p(base / unit - 1)
            others *= sp.sign(unit) ** n
        else:
            others *= factor
    return others * sp.exp(exponent + sp.Rational(level.evalf(70)))


def without_unit(expression: sp.Expr) -> sp.Expr:
    """1 - (c + q)^p/c^p, the form of a Gaussian average, kept from cancelling where q is small."""
    factor, power = (1 - expression).as_independent(*expression.free_symbols, as_Add=False)
    if not (expression.is_Add and power.is_Pow and power.exp.is_Rational):
        return expression
    unit, rest = power.base.as_coeff_Add()
    if unit <= 0 or factor * unit**power.exp != 1:
        return expression
    return -expm1(power.exp * log1p(rest / unit, evaluate=False), evaluate=False)


@lru_cache(maxsize=1024)
def may_cancel(expression: sp.Basic) -> bool:
    """Whether it holds a difference that could vanish to a high order, other than in an exponent or a condition."""
    if isinstance(expression, sp.exp | sigmoid) or expression.is_Relational:
        return False
    if expression.is_Add:
        signs, cores = zip(*((c > 0, core) for c, core in (t.as_coeff_Mul() for t in expression.args)), strict=True)
        linear = all(core.is_Symbol or core.is_number for core in cores)
        if not linear and (len(set(signs)) > 1 or expression.has(sp.sin, sp.cos, sp.log)):
            return True
    return any(map(may_cancel, expression.args))


def _difference(first: sp.Expr, second: sp.Expr) -> sp.Expr:
    (a,), (b,) = first.args, second.args
    if isinstance(first, sigmoid):
        return -first * sigmoid(-b) * expm1(b - a, evaluate=False)
    right, left = (s * (sp.erfc(s * b, evaluate=False) - sp.erfc(s * a, evaluate=False)) for s in (1, -1))
    tails = (right, sp.Gt(a + b, 4, evaluate=False)), (left, sp.Lt(a + b, -4, evaluate=False))
    return sp.Piecewise(*tails, (first - second, True), evaluate=False)


def _as_square(terms: sp.Expr) -> sp.Expr:
    """exp(2a) + exp(2b) - 2 exp(a + b), as two Poisson laws with a log link give. Any other sum is left as it is."""
    (k, first), (other, second), (mixed, third) = sorted(
        (t.as_coeff_Mul() for t in terms.args), key=lambda t: abs(t[0])
    )
    if not (k == other == -mixed / 2 and all(isinstance(f, sp.exp) for f in (first, second, third))):
        return terms
    if sp.expand_mul(first.exp + second.exp - 2 * third.exp) != 0:
        return terms
    return k * (sp.exp(first.exp / 2) - sp.exp(second.exp / 2)) ** 2


def _one_plus(sign: sp.Expr, function: sp.Expr) -> sp.Expr:
    if isinstance(function, sp.erf):
        return sp.erfc(-sign * function.args[0], evaluate=False)
    if isinstance(function, sp.tanh):
        return 2 * sigmoid(2 * sign * function.args[0])
    if sign == -1 and function.is_Pow and function.exp == 2 and isinstance(function.base, sp.erf | sp.tanh):
        return _one_plus(sp.S.One, function.base) * _one_plus(sp.S.NegativeOne, function.base)
    if sign == -1 and isinstance(function, sigmoid):
        return sigmoid(-function.args[0])
    if sign == -1 and isinstance(function, sp.exp):
        return -expm1(function.exp, evaluate=False)
    return 1 + sign * function
