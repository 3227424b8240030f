"""Signs that depend on the parameters alone. Where one is needed and not known, each possibility is worked through."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TypeVar

import sympy as sp

from derive.algebra.kernels import NoKernel
from derive.checker.balls import ball
from derive.checker.conditions import (
    Comparison,
    Condition,
    NonNegative,
    NonZero,
    Positive,
    Whole,
    Zero,
    conjuncts,
    needs_of,
)
from derive.checker.facts import Facts
from derive.checker.identities import vanishes
from derive.checker.signs import shown, sign_of
from derive.checker.terms import Operator, Shown, Undefined, written
from derive.errors import Undecided
from numeric.switches import factored

_MOST_SPLITS, _SECONDS = 3, 1.0
R = TypeVar("R")
E = TypeVar("E", bound=sp.Expr)
T = TypeVar("T", bound=Operator)


class NeedsSign(Undecided):
    """The work can go on once the sign of this function of the parameters is known."""

    def __init__(self, switch: sp.Expr) -> None:
        super().__init__(f"it depends on the sign of {written(switch)}, which the assumptions do not fix")
        self.switch = switch


def holds_always(condition: Condition, facts: Facts) -> bool:
    return shown(condition, facts, _SECONDS) is not None


@lru_cache(maxsize=1 << 12)
def sign_if_known(e: sp.Expr, facts: Facts) -> int | None:
    if e.is_Rational or e in (sp.oo, -sp.oo):
        return int(sp.sign(e))
    if not e.free_symbols and abs(value := ball(e)) > 0:
        return 1 if value > 0 else -1
    return sign_of(e, facts, _SECONDS)


def known_sign(e: sp.Expr, facts: Facts) -> int:
    if (sign := sign_if_known(e, facts)) is None:
        raise NeedsSign(e)
    return sign


def nonnegative(e: sp.Expr, facts: Facts) -> bool:
    if e.is_Rational or e in (sp.oo, -sp.oo):
        return bool(e >= 0)
    return holds_always(NonNegative(e), facts)


def nonzero(e: sp.Expr, facts: Facts) -> bool:
    """Raises `NeedsSign` if it may or may not be."""
    return (bool(e.free_symbols) and holds_always(NonZero(e), facts)) or known_sign(e, facts) != 0


def whole(e: sp.Expr, facts: Facts) -> bool:
    return bool(e.is_Integer) or (not e.is_Rational and holds_always(Whole(e), facts))


def defined(e: sp.Expr, facts: Facts) -> bool:
    return not e.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I, sp.AccumBounds) and holds_always(needs_of(e), facts)


def equal(a: sp.Expr, b: sp.Expr, facts: Facts) -> bool:
    if a == b or a.has(sp.oo, -sp.oo, sp.nan, sp.zoo) or b.has(sp.oo, -sp.oo, sp.nan, sp.zoo):
        return bool(a == b)
    return factored(a - b) == 0 or vanishes(a - b, facts) is not None


def require(condition: Condition, facts: Facts, *bound: sp.Symbol) -> None:
    """Raises `NeedsSign` if the sign of a function of the parameters may settle it, and otherwise `Undecided`."""
    for part in conjuncts(condition):
        if not holds_always(part, facts):
            for test in part.atomic():
                if isinstance(test, Comparison) and not test.has(*bound):
                    known_sign(test.expression, facts)
            raise Undecided(f"it was not shown that {written(part)}")


def first_of(ways: Iterable[Callable[[], R]]) -> R:
    """The first result. If there is none, raises the first `NeedsSign`, or else `NoKernel`."""
    doubts = []
    for way in ways:
        try:
            return way()
        except NeedsSign as doubt:
            doubts.append(doubt)
        except (NoKernel, Undecided):
            pass
    raise doubts[0] if doubts else NoKernel


def by_cases(work: Callable[[T, Facts], Shown], op: T, facts: Facts, splits: int = _MOST_SPLITS) -> Shown:
    try:
        return work(op, facts)
    except NeedsSign as missing:
        switch = _simplest_switch(missing.switch, facts)
        if not (splits and switch.free_symbols and switch.free_symbols <= op.free_symbols and defined(switch, facts)):
            raise Undecided(str(missing)) from None
    found: list[tuple[sp.Basic, Shown]] = []
    faults: list[Undefined] = []
    for condition, test in ((Positive(switch), switch > 0), (Positive(-switch), switch < 0), (Zero(switch), None)):
        if holds_always(condition.negated(), facts):
            continue
        root = _root(switch, facts) if test is None else {}
        here = facts.replaced(root) if root else facts.also(condition)
        try:
            value = by_cases(work, op.xreplace(root), here, splits - 1)
        except Undefined as fault:
            faults.append(fault)
            continue
        earlier = [each.value.xreplace(root) for _, each in found]
        if not any(len(found) == 1 and defined(e, here) and equal(e, value.value, here) for e in earlier):
            found.append((sp.Eq(switch, 0) if test is None else test, value))
        else:
            found[0] = (found[0][0] | (sp.Eq(switch, 0) if test is None else test), found[0][1])
    if faults and not found:
        raise faults[0]
    if faults or not found:
        raise Undecided(f"whether it has a value depends on the sign of {written(switch)}")
    value = sp.Piecewise(*((each.value, test) for test, each in found[:-1]), (found[-1][1].value, True))
    return Shown(value, f"{found[0][1].reason}, and likewise for each sign of {written(switch)}")


def in_each_case(work: Callable[[E, Facts], str | None], e: E, facts: Facts, splits: int = _MOST_SPLITS) -> str | None:
    """The fullest of the arguments, if there is one for each sign that the work asks for."""
    try:
        return work(e, facts)
    except NeedsSign as missing:
        switch = _simplest_switch(missing.switch, facts)
    except (Undecided, Undefined):
        return None
    if not (splits and switch.free_symbols and switch.free_symbols <= e.free_symbols and defined(switch, facts)):
        return None
    reasons = []
    for condition in (Positive(switch), Positive(-switch), Zero(switch)):
        if not holds_always(condition.negated(), facts):
            root = _root(switch, facts) if isinstance(condition, Zero) else {}
            here = facts.replaced(root) if root else facts.also(condition)
            if (reason := in_each_case(work, e.xreplace(root), here, splits - 1)) is None:
                return None
            reasons.append(reason)
    return max(reasons, key=len, default=None)


def _simplest_switch(e: sp.Expr, facts: Facts) -> sp.Expr:
    """One factor whose sign is not known."""
    bases = (f.base if f.is_Pow and f.exp.is_Integer else f for f in sp.Mul.make_args(factored(e)))
    return next((base for base in bases if sign_if_known(base, facts) is None), e)


def _root(switch: sp.Expr, facts: Facts) -> dict[sp.Symbol, sp.Expr]:
    """switch = 0 solved for one parameter, if it is linear in one and the solution is of that parameter's kind."""
    for symbol in sorted(switch.free_symbols, key=sp.default_sort_key):
        if switch.is_polynomial(symbol) and (slope := switch.diff(symbol)).is_Rational and slope != 0:
            value = sp.expand(symbol - switch / slope)
            if not symbol.is_integer or whole(value, facts):
                return {symbol: value}
    return {}


def with_whole_flags(facts: Facts) -> tuple[dict[sp.Symbol, sp.Expr], Facts]:
    """A flagged symbol for each that the facts alone say is an integer, and the facts about those."""
    plain = (c.args[0] for c in facts.conditions if isinstance(c, Whole) and c.args[0].is_Symbol)
    flagged = {n: sp.Dummy(n.name, integer=True) for n in plain if not n.is_integer}
    return flagged, facts.replaced(flagged) if flagged else facts
