"""Relations between numbers, in the checker's language, with further names that a model gives meaning to.

One relation is added: `x ≈ 0.625` says that x rounds to those digits, wherever within its error it lies.
`x ≈ 0.625 ± 0.002`, which is for sampled and rough values, says that the two intervals meet.
"""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import mpmath
import sympy as sp
from flint import arb, ctx, fmpq

from derive.checker.balls import Value, Values, decimal
from derive.checker.conditions import TRUE, Condition
from derive.checker.interpreter import Interpreter
from derive.checker.meaning import context_of
from derive.checker.terms import Integral, Point, Sum, Term
from derive.errors import InputError, Undecided
from derive.language.claims import Chain, statement
from derive.language.syntax import Node
from numeric import inert
from numeric.approximation import Approximation
from numeric.evaluate import evaluate

Names = Mapping[str, Callable[..., Value]]
BITS = 256
_DIGITS, _INTEGRAL_DIGITS = 13, 26
_NARROW, _NOTHING = 1e-8, 1e-30
"""Sides that overlap count as equal only if their errors are this small, beside their size or outright."""
_WIDEST = 3
"""Meeting an interval counts only for a value whose error is at most this many times as wide."""


class Outcome(NamedTuple):
    """`holds` is None if the errors are too wide to tell."""

    holds: bool | None
    sides: tuple[Value, ...]
    digits: int = _DIGITS

    def __str__(self) -> str:
        *first, last = (_written(side, self.digits) for side in self.sides)
        return f"the sides are {', '.join(first)} and {last}" if first else f"the value is {last}"


def _written(value: Value, digits: int) -> str:
    rough = isinstance(value, arb) and value.is_finite() and value.rad() > 1e-5 * abs(value.mid()) > _NOTHING
    return f"{decimal(value.mid(), 6)} ± {decimal(value.rad(), 2)}" if rough else decimal(value, digits)


def meanings(names: Names) -> dict[str, str]:
    """A line on each name, from its function's parameters and the first paragraph of its docstring."""

    def line(name: str, function: Callable[..., Value]) -> str:
        given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
        arguments = ", ".join("w*" if p.name == "star" else p.name + "…" * (p.kind is p.VAR_POSITIONAL) for p in given)
        text = " ".join((function.__doc__ or "").partition("\n\n")[0].split())
        return f"{name}({arguments}): {text}" if given else f"{name}: {text}"

    return {name: line(name, function) for name, function in names.items()}


def ball_of(number: Approximation) -> arb:
    middle, radius = (fmpq(*map(int, mpmath.libmp.to_rational(x._mpf_))) for x in (number.value, number.error))
    return arb(middle) + arb(0, arb(radius).upper())


@dataclass(frozen=True)
class _Vocabulary:
    names: Collection[str]

    def meaning(self, node: Node, interpreter: Interpreter) -> Term | None:
        if node.kind not in ("name", "call") or node.text not in self.names:
            return None
        return Term(sp.Function(node.text, real=True)(*(interpreter.term(part).value for part in node.parts)), TRUE)

    def ranges(self, interpreter: Interpreter) -> list[Condition]:
        return []

    def notes(self, *nodes: Node) -> list[str]:
        return []


class _Values(Values):
    def __init__(self, names: Names, point: Point) -> None:
        super().__init__(point)
        self.names = names

    def other(self, expression: sp.Expr) -> Value:
        if isinstance(expression, Sum):
            indices = range(int(self.of(expression.low)), int(self.of(expression.high)) + 1)
            points = ({**self.point, expression.variable: index} for index in indices)
            return sum((_Values(self.names, point).of(expression.body) for point in points), fmpq(0))
        if isinstance(expression, Integral):
            span = (expression.variable, expression.low, expression.high)
            return ball_of(evaluate(inert.Integral(expression.body, span), _INTEGRAL_DIGITS))
        if (function := self.names.get(type(expression).__name__)) is None:
            raise Undecided(f"`{expression}` has no value here")
        return function(*map(self.of, expression.args))


class Relation:
    """A chain such as `a <= b = c`, read once to be decided on many models."""

    def __init__(self, text: str, definitions: tuple[str, ...], names: Collection[str]) -> None:
        exact, _, self._decimal = text.partition("≈")
        chain = statement(f"{exact} = 0" if self._decimal else exact)
        if not isinstance(chain, Chain) or chain.first is None or not chain.links:
            raise InputError(f"`{text}` is not a relation")
        links = () if self._decimal else chain.links
        interpreter = Interpreter(context_of(definitions).definitions, {}, vocabulary=_Vocabulary(names))
        self._signs = [sign for sign, _ in links]
        self._sides = [interpreter.term(side.node).value for side in (chain.first, *(side for _, side in links))]
        if unknown := sorted(symbol.name for side in self._sides for symbol in side.free_symbols):
            raise InputError(f"`{unknown[0]}` has no value in `{text}`")

    def decided(self, names: Names) -> Outcome:
        with ctx.workprec(BITS):
            sides = tuple(map(_Values(names, {}).of, self._sides))
            if self._decimal:
                return Outcome(_agrees(arb(sides[0]), self._decimal), sides, max(_DIGITS, len(self._decimal)))
            links = [_compared(a, sign, b) for sign, (a, b) in zip(self._signs, pairwise(sides), strict=True)]
        return Outcome(False if False in links else None if None in links else True, sides)


def _agrees(value: arb, text: str) -> bool | None:
    digits, _, given = (part.strip() for part in text.partition("±"))
    half_unit = Fraction(10) ** int(Decimal(digits).as_tuple().exponent) / 2
    centre, tolerance = (fmpq(*Fraction(x).as_integer_ratio()) for x in (digits, given or half_unit))
    if abs(value - centre) > tolerance:
        return False
    close = value.is_finite() and value.rad() <= _WIDEST * tolerance if given else abs(value - centre) <= tolerance
    return True if close else None


def _compared(left: Value, sign: str, right: Value) -> bool | None:
    allowed = {"<": (-1,), "<=": (-1, 0), "=": (0,), ">=": (0, 1), ">": (1,), "!=": (-1, 1)}[sign]
    if left < right or left > right or left == right:
        return (int(left > right) - int(left < right)) in allowed
    gap = arb(left - right)
    if 0 in allowed and gap.is_finite() and gap.rad() <= _NARROW * abs(arb(left).mid()) + _NOTHING:
        return True
    return None
