"""What a claim is made of. Integrals, sums, limits and O() are inert here: SymPy never evaluates them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp
from flint import arb

from derive.checker.conditions import (
    AllOf,
    AnyOf,
    Comparison,
    Condition,
    Exists,
    NonNegative,
    NonZero,
    Not,
    Positive,
    Whole,
    Zero,
    needs_of,
)
from derive.language.printing import Language, ordered_terms

Point = Mapping[sp.Symbol, Any]
"""Symbols with their values, as exact rationals or balls."""
LOOKS_FALSE = "it looks false, but that is not proved"


class _Real(sp.Expr):  # type: ignore[misc]
    """A real quantity of which SymPy may assume nothing else."""

    is_commutative = is_real = True
    is_number = False

    def _eval_evalf(self, prec: int) -> None:
        return None


class Operator(_Real):
    """Binds `variable` in `body`, which is defined where `needs` holds."""

    is_operator = True

    def __new__(cls, body: Any, variable: sp.Symbol, *rest: Any) -> Any:
        body, *others = (sp.Integer(arg) if isinstance(arg, int) else arg for arg in (body, *rest))
        given = others and isinstance(others[-1], Condition)
        return super().__new__(cls, body, variable, *others, *([] if given else [needs_of(body)]))

    @property
    def body(self) -> sp.Expr:
        return self.args[0]

    @property
    def variable(self) -> sp.Symbol:
        return self.args[1]

    @property
    def needs(self) -> Condition:
        needs: Condition = self.args[-1]
        return needs

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        inside: set[sp.Symbol] = (self.body.free_symbols | self.needs.free_symbols) - {self.variable}
        return inside.union(*(arg.free_symbols for arg in self.args[2:-1]))

    def _xreplace(self, rule: Mapping[Any, Any]) -> tuple[Any, bool]:
        if self in rule:
            return rule[self], True
        variable, inner = self.variable, {old: new for old, new in rule.items() if old != self.variable}
        if any(self.has(old) and variable in getattr(new, "free_symbols", ()) and not old.has(variable)
               for old, new in inner.items() if isinstance(old, sp.Basic)):  # fmt: skip
            variable = inner[self.variable] = sp.Dummy(variable.name, **variable.assumptions0)
        outside = (arg.xreplace(rule) for arg in self.args[2:-1])
        new = type(self)(self.body.xreplace(inner), variable, *outside, self.needs.xreplace(inner))
        return new, new != self

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> Any:
        return self.xreplace({old: new})

    def _eval_derivative(self, symbol: sp.Symbol) -> Any:
        inner = sp.Dummy(symbol.name, real=True)
        return Derivative(self.xreplace({symbol: inner}), inner, symbol) if symbol in self.free_symbols else sp.S.Zero


class Ranged(Operator):
    """Its variable runs from `low` to `high`."""

    @property
    def low(self) -> sp.Expr:
        return self.args[2]

    @property
    def high(self) -> sp.Expr:
        return self.args[3]


class Integral(Ranged):
    pass


class Sum(Ranged):
    pass


class Product(Ranged):
    pass


class Limit(Operator):
    """`side` is 1 from above, -1 from below and 0 from both. At ∞ it is -1, and at -∞ it is 1."""

    @property
    def point(self) -> sp.Expr:
        return self.args[2]

    @property
    def side(self) -> int:
        return int(self.args[3])


class Derivative(Operator):
    @property
    def at(self) -> sp.Expr:
        return self.args[2]


class Remainder(_Real):
    """Some function of the size of `scale`. The second argument tells occurrences apart, so that none cancel."""

    def __new__(cls, scale: sp.Expr, mark: sp.Expr | None = None) -> Any:
        return super().__new__(cls, scale, sp.Integer(sp.Dummy().dummy_index) if mark is None else mark)

    @property
    def scale(self) -> sp.Expr:
        return self.args[0]


class BigO(Remainder):
    pass


class LittleO(Remainder):
    pass


class Pinned(_Real):
    """A constant that SymPy's rough evaluation misjudges, and that is hidden from it."""


class Term(NamedTuple):
    """`needs` is gathered before SymPy simplifies, so x/x is 1 and needs x ≠ 0."""

    value: sp.Expr
    needs: Condition


class Approach(NamedTuple):
    """`side` as for `Limit`."""

    variable: sp.Symbol
    point: sp.Expr
    side: int


@dataclass(frozen=True)
class Claim:
    left: Term
    relation: str
    right: Term
    approach: Approach | None = None

    @property
    def symbols(self) -> set[sp.Symbol]:
        parts = (*self.left, *self.right, *(self.approach[:2] if self.approach else ()))
        return {symbol for part in parts for symbol in part.free_symbols}


class Shown(NamedTuple):
    """A value, with the argument that proves it."""

    value: sp.Expr
    reason: str


class Enclosure(NamedTuple):
    ball: arb
    rigorous: bool


class Undefined(Exception):
    """Proved to have no value. The message is the argument."""


def has_infinity(item: sp.Basic) -> bool:
    """Other than as an end of an operator."""
    return not isinstance(item, Operator) and (item in (sp.oo, -sp.oo) or any(map(has_infinity, item.args)))


def written(item: sp.Basic) -> str:
    """An expression or a condition in the language of derivations."""
    return str(_Derivations().doprint(item))


def balanced(difference: sp.Expr) -> tuple[sp.Expr, sp.Expr, bool]:
    """Two sides with this difference and no leading minus, a number second; and whether they were swapped for that."""
    terms = ordered_terms(difference)
    below = -sp.Add(*(term for term in terms if term.could_extract_minus_sign()))
    above = difference + below
    if len(difference.free_symbols) == 1 and (constant := difference.as_coeff_Add()[0]) and not (above and below):
        above, below = (above - constant, -constant) if above else (constant, below + constant)
    return (below, above, True) if above.is_number and not below.is_number else (above, below, False)


class _Derivations(Language):
    def _print_Ranged(self, expr: Ranged) -> str:
        name = {Integral: "integrate", Sum: "summation", Product: "product"}[type(expr)]
        return f"{name}({self._print(expr.body)}, {self._call('', *expr.args[1:4])})"

    _print_Integral = _print_Sum = _print_Product = _print_Ranged

    def _print_Limit(self, expr: Limit) -> str:
        side = "" if expr.point.is_infinite else ("", "+", "-")[expr.side]
        return f"{self._call('limit', *expr.args[:3])[:-1]}{side})"

    def _print_Derivative(self, expr: Derivative) -> str:
        slope = self._call("diff", expr.body, expr.variable)
        place, name = self._print(expr.at), self._print(expr.variable)
        return slope if place == name else f"subs({slope}, {name}, {place})"

    def _print_Remainder(self, expr: Remainder) -> str:
        return self._call("O" if isinstance(expr, BigO) else "o", expr.scale)

    def _print_Pinned(self, expr: Pinned) -> str:
        return self._print(expr.args[0]) if expr.args[0].is_Function else self._call("", *expr.args)

    def _print_EulerGamma(self, _: sp.Expr) -> str:
        return "euler_gamma"

    def _print_loggamma(self, expr: sp.Expr) -> str:
        return self._call("loggamma", *expr.args)

    def _print_LambertW(self, expr: sp.Expr) -> str:
        return self._call("lambertw", *expr.args)

    def _print_Comparison(self, condition: Comparison) -> str:
        left, right, swapped = balanced(condition.expression)
        signs = {Positive: "> <", NonNegative: ">= <=", Zero: "= =", NonZero: "!= !="}[type(condition)]
        return f"{self._print(left)} {signs.split()[swapped]} {self._print(right)}"

    def _print_Zero(self, item: sp.Basic) -> str:
        return self._print_Comparison(item) if isinstance(item, Zero) else "0"

    def _print_Whole(self, condition: Whole) -> str:
        return f"{self._print(condition.args[0])} integer"

    def _print_Exists(self, condition: Exists) -> str:
        return f"{self._print(condition.args[0])} exists"

    def _print_Not(self, expr: Not) -> str:
        return f"not ({self._print(expr.args[0])})"

    def _print_AllOf(self, condition: AllOf) -> str:
        parts = (f"({self._print(c)})" if isinstance(c, AnyOf) else self._print(c) for c in condition.args)
        return " and ".join(parts) or "0 = 0"

    def _print_AnyOf(self, condition: AnyOf) -> str:
        return " or ".join(map(self._print, condition.args)) or "0 = 1"
