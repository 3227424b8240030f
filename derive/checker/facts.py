"""The set of points that a claim is about."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from derive.checker.conditions import TRUE, Condition, NonNegative, NonZero, Positive, Whole, Zero, all_of, conjuncts


def declared(symbol: sp.Symbol) -> list[Condition]:
    """What the symbol's own flags say."""
    found: list[Condition] = [Whole(symbol)] if symbol.is_integer else []
    for signed in (symbol, -symbol):
        if signed.is_nonnegative:
            found.append(Positive(signed) if signed.is_positive else NonNegative(signed))
    return found


def in_order(symbols: Iterable[sp.Symbol]) -> tuple[sp.Symbol, ...]:
    return tuple(sorted(set(symbols), key=sp.default_sort_key))


@dataclass(frozen=True, init=False)
class Facts:
    """The points at which all of `conditions` hold, and the flags of their symbols."""

    conditions: tuple[Condition, ...]

    def __init__(self, conditions: Iterable[Condition] = ()) -> None:
        object.__setattr__(self, "conditions", conjuncts(all_of(*conditions)))

    def also(self, *conditions: Condition) -> "Facts":
        return Facts((*self.conditions, *conditions))

    @cached_property
    def symbols(self) -> set[sp.Symbol]:
        return {symbol for condition in self.conditions for symbol in condition.free_symbols}

    def about(self, symbols: Iterable[sp.Symbol]) -> "Facts":
        """Without the conditions that have no bearing on these symbols, directly or through others."""
        linked, size = set(symbols), -1
        while size != len(linked):
            size = len(linked)
            for condition in self.conditions:
                if (own := condition.free_symbols) & linked:
                    linked |= own
        return Facts(c for c in self.conditions if c.free_symbols <= linked)

    def with_flags(self, symbols: Iterable[sp.Symbol] = ()) -> "Facts":
        """With the flags spelt out, so that they outlive a substitution."""
        return self.also(*(c for symbol in in_order({*self.symbols, *symbols}) for c in declared(symbol)))

    def replaced(self, values: dict[sp.Symbol, sp.Expr]) -> "Facts":
        return Facts(condition.xreplace(values) for condition in self.with_flags(values).conditions)

    @cached_property
    def solved(self) -> tuple[dict[sp.Symbol, sp.Expr], "Facts"]:
        """The symbols that linear equations fix, in terms of the others; and the facts about those others."""
        for condition in self.conditions:
            if isinstance(condition, Zero):
                for symbol in sorted(in_order(condition.free_symbols), key=lambda s: not s.is_integer)[::-1]:
                    if (root := _root(condition.expression, symbol)) is not None:
                        value, defined = root
                        others = Facts(c for c in self.conditions if c != condition).also(defined)
                        later, rest = others.replaced({symbol: value}).solved
                        return {symbol: value.xreplace(later), **later}, rest
        return {}, self


def _root(expression: sp.Expr, symbol: sp.Symbol) -> tuple[sp.Expr, Condition] | None:
    """With what else the equation says. It may be linear in the reciprocal, as 1/p + 1/q = 1 is."""
    rest, term = expression.as_independent(symbol, as_Add=True)
    slope, factor = term.as_independent(symbol, as_Add=False)
    if not ((slope.is_Rational or slope.is_Symbol) and slope.is_nonzero):
        return None
    if factor == 1 / symbol and rest.free_symbols:
        return -slope / rest, NonZero(rest)
    return (-rest / slope, TRUE) if factor == symbol else None
