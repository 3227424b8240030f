"""Conditions on real variables. Unlike SymPy's relations they never evaluate themselves, so none is decided wrongly."""

from collections.abc import Iterator

import sympy as sp

from derive.errors import Undecided


class Condition(sp.Basic):  # type: ignore[misc]
    def negated(self) -> "Condition":
        return Not(self)

    def atomic(self) -> Iterator["Condition"]:
        """The conditions that it joins by and, or and not."""
        if isinstance(self, AllOf | AnyOf | Not):
            for part in self.args:
                yield from part.atomic()
        else:
            yield self


class Comparison(Condition):
    """Of `expression` with zero."""

    @property
    def expression(self) -> sp.Expr:
        return self.args[0]


class Positive(Comparison):
    def negated(self) -> Condition:
        return NonNegative(-self.expression)


class NonNegative(Comparison):
    def negated(self) -> Condition:
        return Positive(-self.expression)


class Zero(Comparison):
    def negated(self) -> Condition:
        return NonZero(self.expression)


class NonZero(Comparison):
    def negated(self) -> Condition:
        return Zero(self.expression)


class Whole(Condition):
    """Its argument is an integer."""


class Exists(Condition):
    """Its argument, an integral, sum, product, limit or derivative, has a finite real value."""


class Not(Condition):
    def negated(self) -> Condition:
        inner: Condition = self.args[0]
        return inner


class AllOf(Condition):
    def negated(self) -> Condition:
        return any_of(*(part.negated() for part in self.args))


class AnyOf(Condition):
    def negated(self) -> Condition:
        return all_of(*(part.negated() for part in self.args))


TRUE, FALSE = AllOf(), AnyOf()
SIGNS: dict[type, tuple[int, ...]] = {Positive: (1,), NonNegative: (0, 1), Zero: (0,), NonZero: (-1, 1)}
"""The signs that each comparison allows."""


def _folded(condition: Condition) -> Condition:
    """TRUE or FALSE for a condition on a plain number."""
    if isinstance(condition, Comparison | Whole):
        value = condition.args[0]
        if isinstance(condition, Whole):
            return condition if not value.is_Rational else TRUE if value.is_Integer else FALSE
        if value.is_Rational or value in (sp.oo, -sp.oo, sp.pi, sp.E):
            return TRUE if int(sp.sign(value)) in SIGNS[type(condition)] else FALSE
    if isinstance(condition, Not) and (inner := _folded(condition.args[0])) in (TRUE, FALSE):
        return inner.negated()
    return condition


def _joined(kind: type[Condition], absorbing: Condition, conditions: tuple[Condition, ...]) -> Condition:
    parts: dict[Condition, None] = {}
    for condition in conditions:
        if isinstance(condition, AllOf | AnyOf) and condition.args:
            condition = (all_of if isinstance(condition, AllOf) else any_of)(*condition.args)
        condition = _folded(condition)
        parts |= dict.fromkeys(condition.args if isinstance(condition, kind) else (condition,))
    return absorbing if absorbing in parts else next(iter(parts)) if len(parts) == 1 else kind(*parts)


def all_of(*conditions: Condition) -> Condition:
    return _joined(AllOf, FALSE, conditions)


def any_of(*conditions: Condition) -> Condition:
    return _joined(AnyOf, TRUE, conditions)


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    flat = all_of(condition)
    return tuple(flat.args) if isinstance(flat, AllOf) else (flat,)


def compared(left: sp.Expr, relation: str, right: sp.Expr) -> Condition:
    kind = {"<": Positive, "<=": NonNegative, ">": Positive, ">=": NonNegative, "!=": NonZero}.get(relation, Zero)
    return kind(sp.S.Zero if left == right else right - left if relation[0] == "<" else left - right)


def from_boolean(test: sp.Basic) -> Condition:
    """The condition of a branch of a Piecewise."""
    if test.is_Relational:
        return compared(test.lhs, test.rel_op, test.rhs)
    if isinstance(test, sp.And | sp.Or):
        return (all_of if isinstance(test, sp.And) else any_of)(*map(from_boolean, test.args))
    if isinstance(test, sp.Not):
        return from_boolean(test.args[0]).negated()
    if isinstance(test, sp.ITE):
        return from_boolean(test.to_nnf(simplify=False))
    if test in (sp.true, sp.false):
        return TRUE if test else FALSE
    raise Undecided("a condition is not a comparison of real numbers")


def branches(choice: sp.Piecewise) -> list[tuple[sp.Expr, Condition]]:
    """Each value, with the condition under which it is the one taken."""
    found, earlier = [], TRUE
    for value, test in choice.args:
        found.append((value, all_of(earlier, from_boolean(test))))
        earlier = all_of(earlier, from_boolean(test).negated())
    return found


def power_needs(base: sp.Expr, exponent: sp.Expr) -> Condition:
    """0^0 is 1, and a negative base needs a whole exponent."""
    if base.is_Rational and base > 0:
        return TRUE
    if exponent.is_integer:
        return TRUE if exponent.is_nonnegative else any_of(NonZero(base), NonNegative(exponent))
    if exponent.is_Rational:
        return all_of(NonNegative(base) if exponent > 0 else Positive(base))
    return any_of(Positive(base), all_of(Zero(base), NonNegative(exponent)), all_of(NonZero(base), Whole(exponent)))


def _off_poles(x: sp.Expr) -> Condition:
    return all_of(Positive(x)) if x.is_integer else any_of(Positive(x), Not(Whole(x)))


def function_needs(function: type, args: tuple[sp.Expr, ...]) -> Condition:
    """Where a function is defined and real, given that its arguments are."""
    x = args[-1]
    match function.__name__:
        case "log" | "loggamma" | "besselk":
            return Positive(x)
        case "tan" | "sec":
            return NonZero(sp.cos(x))
        case "cot" | "csc":
            return NonZero(sp.sin(x))
        case "coth" | "csch":
            return NonZero(x)
        case "asin" | "acos":
            return all_of(NonNegative(1 - x), NonNegative(1 + x))
        case "atanh":
            return all_of(Positive(1 - x), Positive(1 + x))
        case "acosh":
            return NonNegative(x - 1)
        case "gamma":
            return _off_poles(x)
        case "polygamma":
            return all_of(Whole(args[0]), NonNegative(args[0]), _off_poles(x))
        case "factorial" | "harmonic":
            return _off_poles(args[0] + 1)
        case "binomial":
            return TRUE if x.is_integer else any_of(Whole(x), _off_poles(args[0] + 1))
        case "zeta":
            return all_of(NonZero(args[0] - 1), *map(Positive, args[1:]))
        case "LambertW":
            return NonNegative(args[0] + sp.exp(-1))
        case "besseli" | "besselj":
            return any_of(Whole(args[0]), Positive(x), all_of(Zero(x), Positive(args[0])))
    return TRUE


def needs_of(expression: sp.Expr) -> Condition:
    """Where the expression, as it stands, is defined and real."""
    if expression in (sp.I, sp.zoo, sp.nan):
        return FALSE
    if getattr(expression, "is_operator", False):
        return Exists(expression)
    if isinstance(expression, sp.Piecewise):
        return all_of(*(any_of(taken.negated(), needs_of(value)) for value, taken in branches(expression)))
    inner = [needs_of(arg) for arg in expression.args if isinstance(arg, sp.Expr)]
    if expression.is_Pow:
        return all_of(*inner, power_needs(*expression.args))
    return all_of(*inner, function_needs(type(expression), expression.args) if expression.is_Function else TRUE)
