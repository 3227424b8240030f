"""Exact numbers and the scalar functions of the language, with the guards that keep numbers to a sane size."""

import math
from collections.abc import Callable
from decimal import Decimal

import sympy as sp

from derive.errors import InputError
from derive.language import limits

_TOO_LARGE = f"a number is too large: the limit is {limits.NUMBER_DIGITS:,} digits"


def exact(text: str) -> sp.Rational:
    """A decimal as the fraction that it denotes."""
    mantissa, _, exponent = text.lower().partition("e")
    if len(exponent) > 12 or len(mantissa) + abs(int(exponent or 0)) > limits.NUMBER_DIGITS + 1:
        raise InputError(_TOO_LARGE)
    return sp.Rational(*Decimal(text).as_integer_ratio())


def _digits(number: sp.Rational) -> float:
    return math.log10(max(abs(int(number.p)), int(number.q)))


def check_numbers(expression: sp.Expr) -> sp.Expr:
    """The expression, unless its leading coefficient or its exponent has outgrown the limits."""
    coefficient, rest = expression.as_coeff_Add() if expression.is_Add else expression.as_coeff_Mul()
    if coefficient.is_Rational and _digits(coefficient) > limits.NUMBER_DIGITS:
        raise InputError(_TOO_LARGE)
    if rest.is_Pow and rest.exp.is_Rational and abs(rest.exp) > limits.EXPONENT:
        raise InputError(f"an exponent is too large: the limit is {limits.EXPONENT:,}")
    return expression


def _magnitude(number: sp.Expr) -> float:
    """|number| as a float, which may be infinite. Its parts have passed these guards, so this ends."""
    value = abs(number.evalf(15)) if not number.is_Rational else abs(number)
    return float(value) if value.is_Number and value.is_finite else 0.0


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if exponent.is_number and exponent.is_finite is not False and base not in (0, 1, -1):
        size = _magnitude(exponent)
        constant = base if base.is_number else base.as_coeff_Mul()[0]
        if constant.is_Rational:
            digits = _digits(constant)
        else:
            digits = _magnitude(sp.log(abs(constant), evaluate=False)) / math.log(10)
        if digits and size * digits > limits.NUMBER_DIGITS:
            raise InputError(_TOO_LARGE)
        if size > limits.EXPONENT:
            raise InputError(f"an exponent is too large: the limit is {limits.EXPONENT:,}")
    return check_numbers(base**exponent)


def _growing(function: Callable[..., sp.Expr], most: float) -> Callable[..., sp.Expr]:
    """The function, refused for constants so large that its value would pass the limit."""

    def guarded(*args: sp.Expr) -> sp.Expr:
        if all(arg.is_number for arg in args) and max(map(_magnitude, args)) > most:
            raise InputError(_TOO_LARGE)
        return function(*args)

    return guarded


def _exp(z: sp.Expr) -> sp.Expr:
    # SymPy turns exp(k*log(2)) into the integer 2^k.
    for term in sp.Add.make_args(z):
        coefficient, rest = term.as_independent(*term.free_symbols, as_Add=False)
        if (rest == 1 or isinstance(rest, sp.log)) and _magnitude(coefficient) > _LARGEST_LOG:
            raise InputError(_TOO_LARGE)
    return sp.exp(z)


def _binomial(n: sp.Expr, k: sp.Expr) -> sp.Expr:
    if k.is_number and _magnitude(k) > 25_000:
        raise InputError(_TOO_LARGE)
    return sp.binomial(n, k)


def _log(x: sp.Expr, base: sp.Expr | None = None) -> sp.Expr:
    return sp.log(x) if base is None else sp.log(x) / sp.log(base)


_LARGEST_LOG = limits.NUMBER_DIGITS * math.log(10)
_PLAIN = "sin cos tan asin acos atan tanh asinh acosh atanh erf erfc sign floor"

FUNCTIONS: dict[str, tuple[Callable[..., sp.Expr], int, int]] = {
    **{name: (getattr(sp, name), 1, 1) for name in _PLAIN.split()},
    **{f"arc{name}": (getattr(sp, f"a{name}"), 1, 1) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "exp": (_exp, 1, 1),
    "log": (_log, 1, 2),
    "ln": (sp.log, 1, 1),
    "sqrt": (sp.sqrt, 1, 1),
    "abs": (sp.Abs, 1, 1),
    "ceil": (sp.ceiling, 1, 1),
    "cot": (lambda x: sp.cos(x) / sp.sin(x), 1, 1),
    "sec": (lambda x: 1 / sp.cos(x), 1, 1),
    "csc": (lambda x: 1 / sp.sin(x), 1, 1),
    "sinh": (_growing(sp.sinh, _LARGEST_LOG), 1, 1),
    "cosh": (_growing(sp.cosh, _LARGEST_LOG), 1, 1),
    "coth": (lambda x: 1 / sp.tanh(x), 1, 1),
    "sech": (_growing(lambda x: 1 / sp.cosh(x), _LARGEST_LOG), 1, 1),
    "sigmoid": (lambda z: 1 / (1 + _exp(-z)), 1, 1),
    "gamma": (_growing(sp.gamma, 25_000), 1, 1),
    "factorial": (_growing(sp.factorial, 25_000), 1, 1),
    "binomial": (_binomial, 2, 2),
    "polygamma": (_growing(sp.polygamma, 1000), 2, 2),
}
"""Each with its least and greatest number of arguments."""

CONSTANTS: dict[str, sp.Expr] = {"pi": sp.pi, "π": sp.pi, "oo": sp.oo, "inf": sp.oo, "e": sp.E, "E": sp.E}
