"""Derivatives of real expressions by the rules of calculus, and the places where those rules may fail."""

import sympy as sp

from derive.checker.conditions import (
    Comparison,
    Condition,
    NonZero,
    Not,
    Positive,
    Whole,
    all_of,
    any_of,
    branches,
    from_boolean,
    needs_of,
)
from derive.checker.terms import Operator, Remainder
from derive.errors import Undecided

KINKS = (sp.Abs, sp.sign, sp.Min, sp.Max, sp.Piecewise)
STEPS = (sp.floor, sp.ceiling)


def derivative(expression: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Valid where `smooth` holds. SymPy's own rules treat |u| as complex unless they can see that u is real."""
    if x not in expression.free_symbols or isinstance(expression, (sp.sign, *STEPS)):
        return sp.S.Zero
    args = expression.args
    if expression.is_Symbol or isinstance(expression, Operator):
        return expression._eval_derivative(x)
    if expression.is_Add:
        return sp.Add(*(derivative(arg, x) for arg in args))
    if expression.is_Mul:
        return sp.Add(*(sp.Mul(*args[:i], derivative(arg, x), *args[i + 1 :]) for i, arg in enumerate(args)))
    if expression.is_Pow:
        base, exponent = args
        along_exponent = expression * sp.log(base) * derivative(exponent, x) if exponent.has(x) else 0
        return exponent * base ** (exponent - 1) * derivative(base, x) + along_exponent
    if isinstance(expression, sp.Abs):
        return sp.sign(args[0]) * derivative(args[0], x)
    if isinstance(expression, sp.Piecewise):
        return sp.Piecewise(*((derivative(value, x), test) for value, test in args))
    if isinstance(expression, sp.Min | sp.Max):
        first, rest = args[0], expression.func(*args[1:])
        taken = first < rest if isinstance(expression, sp.Min) else first > rest
        return sp.Piecewise((derivative(first, x), taken), (derivative(rest, x), True))
    if isinstance(expression, Remainder):
        raise Undecided("O() and o() say nothing of a derivative")
    return sp.Add(*(_partial(expression, i) * derivative(arg, x) for i, arg in enumerate(args) if arg.has(x)))


def _partial(call: sp.Expr, position: int) -> sp.Expr:
    if isinstance(call, sp.harmonic) and len(call.args) == 1:
        return sp.polygamma(1, call.args[0] + 1)
    try:
        found = call.fdiff(position + 1)
    except (sp.core.function.ArgumentIndexError, AttributeError):
        found = None
    if found is None or found.has(sp.Derivative, sp.Subs):
        raise Undecided(f"the derivative of {type(call).__name__} has no closed form here")
    return found


def smooth(expression: sp.Expr, x: sp.Symbol) -> Condition:
    """Enough for the expression to be analytic in x: it is defined, and off its kinks, jumps and branch points."""
    return all_of(needs_of(expression), *_off_kinks(expression, x))


def _off_kinks(expression: sp.Expr, x: sp.Symbol) -> list[Condition]:
    if x not in expression.free_symbols or isinstance(expression, Operator):
        return []
    args = expression.args
    if isinstance(expression, sp.Piecewise):
        edges = [c for _, test in args for c in from_boolean(test).atomic() if isinstance(c, Comparison) and c.has(x)]
        inside = [any_of(taken.negated(), all_of(*_off_kinks(value, x))) for value, taken in branches(expression)]
        return [*(NonZero(edge.expression) for edge in edges), *inside]
    found = [condition for arg in args for condition in _off_kinks(arg, x)]
    if isinstance(expression, sp.Abs | sp.sign):
        found.append(NonZero(args[0]))
    elif isinstance(expression, sp.Min | sp.Max):
        found += [NonZero(a - b) for i, a in enumerate(args) for b in args[:i] if (a - b).has(x)]
    elif isinstance(expression, STEPS):
        found.append(Not(Whole(args[0])))
    elif expression.is_Pow and expression.exp.has(x):
        found.append(Positive(expression.base))
    elif expression.is_Pow and not expression.exp.is_integer:
        found.append(NonZero(expression.base))
    elif isinstance(expression, sp.asin | sp.acos | sp.acosh):
        found.append(NonZero(1 - args[0] ** 2))
    elif isinstance(expression, sp.LambertW):
        found.append(Positive(args[0] + sp.exp(-1)))
    return found
