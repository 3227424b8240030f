"""From a syntax tree to SymPy expressions, arrays and laws, by calling constructors."""

import difflib
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from derive.errors import InputError
from derive.language import limits
from derive.language.numbers import CONSTANTS, FUNCTIONS, check_numbers, exact, power
from derive.language.syntax import Node
from derive.language.vectors import Array, Dot, Sealed, check_size, component, describe, dot, elementwise, gathered

_RELATIONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge, "==": sp.Eq, "!=": sp.Ne}
_REDUCTIONS = ("sum", "prod", "min", "max")
_MOST_FOLDED = 4
_MOST_OPEN = 64
_OTHERS = (*_REDUCTIONS, "where", "dot", "range")
_SPELT_OUT = dict.fromkeys(("step", "heaviside", "indicator", "piecewise"), "Write where(x > 0, 1, 0)") | {
    "relu": "Write max(x, 0)",
    "softplus": "Write log(1 + exp(x))",
    "logit": "Write log(p/(1 - p))",
    "norm": "Write sqrt(dot(v, v))",
}


class Random(ABC):
    """A law, as far as formulas need to know."""

    @abstractmethod
    def affine(self, shift: Any, scale: Any) -> "Random":
        """The law of shift + scale × this."""

    @abstractmethod
    def unless(self, condition: Boolean, other: Any) -> "Random":
        """This law, except that `other` holds where the condition does."""


def number(value: Any) -> sp.Expr:
    """A scalar. A condition counts as 1 where it holds and 0 where it does not."""
    if isinstance(value, sp.Expr):
        return value
    if isinstance(value, Boolean):
        return sp.Piecewise((1, value), (0, True))
    if isinstance(value, Random):
        raise InputError("a law cannot stand here", "A law may be shifted, scaled, or put in a Mixture")
    raise InputError(f"expected a number, not {describe(value.shape)}", "Pick a component, as in w[0], or use dot")


def _condition(value: Any) -> Boolean:
    if isinstance(value, Boolean) and not isinstance(value, sp.Expr):
        return value
    return sp.Ne(_unfolded(value), 0)


def _unfolded(value: Any) -> sp.Expr:
    """One side of a comparison. SymPy multiplies out the cases of each `where` in it, so many are written as signs."""
    side = number(value)
    choices = side.atoms(sp.Piecewise)
    return side.xreplace({each: _by_signs(each) for each in choices}) if len(choices) > _MOST_FOLDED else side


def _by_signs(choice: sp.Piecewise) -> sp.Expr:
    (first, test), (second, otherwise) = choice.args[0], choice.args[-1]
    if len(choice.args) != 2 or otherwise is not sp.true or getattr(test, "rel_op", "") not in ("<", "<=", ">", ">="):
        return choice
    gap = test.gts - test.lts
    if "=" in test.rel_op:
        first, second, gap = second, first, -gap
    return second + (first - second) * (sp.sign(gap) + sp.Abs(sp.sign(gap))) / 2


def integer(value: Any, what: str) -> int:
    if not (isinstance(value, sp.Expr) and value.is_Integer):
        raise InputError(f"{what} must be a whole number, or a constant that is one")
    return int(value)


def likely(word: str, known: Iterable[str]) -> str:
    """A hint that names the nearest known word, if one is near."""
    folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold()[:60], folded, n=1, cutoff=0.55)
    return f"Did you mean `{folded[close[0]]}`?" if close else ""


class Interpreter:
    """Gives meaning to formulas in the declared `names`. A subclass adds laws by overriding `special`."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self.names = ChainMap[str, Any]({}, dict(names))
        self._shapes = {name: value.shape for name, value in names.items() if isinstance(value, Array)}
        self._repeats = 1
        self._steps = 0

    def special(self, node: Node) -> Any:
        """The value of a call to something other than a function."""
        raise self.unknown_call(node.text, ())

    def unknown_call(self, name: str, more: Iterable[str]) -> InputError:
        if name in self.names or name in CONSTANTS:
            return InputError(f"`{name}` is not a function", f"Write {name}*(...) for a product")
        hint = _SPELT_OUT.get(name.casefold()) or likely(name, [*FUNCTIONS, *_OTHERS, *more])
        return InputError(f"unknown function or law `{name[:60]}`", hint)

    def unknown_name(self, name: str) -> InputError:
        declared = f"The names declared are {', '.join(sorted(self.names)[:12])}" if self.names else ""
        return InputError(f"unknown name `{name[:60]}`", likely(name, self.names) or declared)

    def value(self, node: Node) -> Any:
        method: Callable[[Node], Any] = getattr(self, f"_{node.kind}")
        try:
            return method(node)
        except (TypeError, ValueError, ZeroDivisionError) as failure:
            if isinstance(failure, InputError):
                raise
            # SymPy's own refusals, such as comparing with a complex number.
            raise InputError(f"part of the formula is not a real number ({str(failure).strip()[:80]})") from None

    def _number(self, node: Node) -> sp.Expr:
        return exact(node.text)

    def _name(self, node: Node) -> Any:
        if node.text in self.names:
            return self.names[node.text]
        if node.text in CONSTANTS:
            return CONSTANTS[node.text]
        raise self.unknown_name(node.text)

    def _keyword(self, node: Node) -> Any:
        raise InputError(f"unexpected `{node.text}=`", "Only a law takes named arguments. Write == to compare")

    def _list(self, node: Node) -> Array:
        items = Array.of([self.value(part) for part in node.parts])
        check_size(items.shape)
        return items

    def _index(self, node: Node) -> Any:
        target, *index = map(self.value, node.parts)
        if not isinstance(target, Array):
            raise InputError("only a vector or a matrix can be indexed", "Declare it with size=n")
        return target.at(tuple(integer(i, "an index") for i in index))

    def _loop(self, node: Node) -> Array:
        body, over = node.parts
        values = self.value(over)
        if not isinstance(values, Array):
            raise InputError("a loop runs over range(n) or over a vector")
        outer, self._repeats = self._repeats, self._repeats * max(1, values.shape[0])
        self._spend(values.shape[0])
        self.names, items = self.names.new_child(), list[Any]()
        for i in range(values.shape[0]):
            self.names[node.text] = values.at((i,))
            item = self.value(body)
            items += item.items() if node.signs else [item]
        self.names, self._repeats = self.names.parents, outer
        return Array.of(items)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._repeats > limits.LENGTH or self._steps > 2 * limits.LENGTH:
            raise InputError(f"the loops are too large: the limit is {limits.LENGTH:,} steps in all")

    def _unary(self, node: Node) -> Any:
        operand = self.value(node.parts[0])
        if node.text == "not":
            return elementwise(lambda a: sp.Not(_condition(a)), operand)
        if node.text == "√":
            return elementwise(lambda a: sp.sqrt(number(a)), operand)
        return self._product([sp.S.NegativeOne if node.text == "-" else sp.S.One, operand])

    def _power(self, node: Node) -> Any:
        return elementwise(lambda a, b: power(number(a), number(b)), *map(self.value, node.parts))

    def _chain(self, node: Node) -> Any:
        first, *rest = map(self.value, node.parts)
        pairs = list(zip(node.signs, rest, strict=True))
        if node.signs[0] in ("and", "or"):
            join = sp.And if node.signs[0] == "and" else sp.Or
            return elementwise(lambda *terms: join(*map(_condition, terms)), first, *rest)
        if node.signs[0] in _RELATIONS:

            def compare(*sides: Any) -> Boolean:
                links = zip(node.signs, sides, sides[1:], strict=False)
                return sp.And(*(_RELATIONS[sign](_unfolded(a), _unfolded(b)) for sign, a, b in links))

            return elementwise(compare, first, *rest)
        if node.signs[0] in "+-":
            return self._sum([first, *(self._product([sp.S.NegativeOne, v]) if s == "-" else v for s, v in pairs)])
        for sign, value in pairs:
            if sign == "@":
                first = self._matrix_product(first, value)
            else:
                first = self._product([first, elementwise(_reciprocal, value) if sign == "/" else value])
        return first

    def _sum(self, terms: list[Any]) -> Any:
        law, rest = _one_law(terms)
        total = elementwise(lambda *a: _sealed(check_numbers(gathered(sp.Add(*map(number, a)), self._shapes))), *rest)
        return total if law is None else law.affine(total, sp.S.One)

    def _product(self, factors: list[Any]) -> Any:
        def multiply(*args: Any) -> sp.Expr:
            numbers = [number(arg) for arg in args]
            coefficients = (factor.as_coeff_Mul()[0] for factor in numbers)
            reduce(lambda a, b: check_numbers(a * b), coefficients, sp.S.One)
            return check_numbers(sp.Mul(*numbers))

        law, rest = _one_law(factors)
        total = elementwise(multiply, *rest)
        return total if law is None else law.affine(sp.S.Zero, total)

    def _matrix_product(self, a: Any, b: Any) -> Any:
        if not (isinstance(a, Array) and isinstance(b, Array)) or max(len(a.shape), len(b.shape)) > 2:
            raise InputError("dot and @ take vectors or matrices", "Write * for a product of numbers")
        if a.shape[-1] != b.shape[0]:
            raise InputError(f"the sizes do not match: {describe(a.shape)} and {describe(b.shape)}")
        if (len(a.shape), len(b.shape)) == (2, 1) and a.whole is not None and b.whole is not None:
            return Array(a.shape[:1], lambda row: dot(component(a.whole, row), b.whole, b.shape[0]))
        if len(a.shape) == 2:
            return Array.of([self._matrix_product(row, b) for row in a.items()])
        if len(b.shape) == 1 and a.whole is not None and b.whole is not None:
            return dot(a.whole, b.whole, a.shape[0])
        self._spend(b.shape[0] * b.shape[-1] ** (len(b.shape) - 1))
        total = self._sum([self._product([a.at((i,)), b.at((i,))]) for i in range(b.shape[0])])
        return Array.of(total.items()) if isinstance(total, Array) else total

    def _call(self, node: Node) -> Any:
        name = node.text
        if name not in FUNCTIONS and name not in _OTHERS:
            # Gamma and Binomial are laws, but Exp and Abs can only be the functions.
            if name.lower() in ("gamma", "binomial") or name.lower() not in (*FUNCTIONS, *_OTHERS):
                return self.special(node)
            name = name.lower()
        args = [self.value(part) for part in node.parts]
        least, most = FUNCTIONS[name][1:] if name in FUNCTIONS else _ARITIES.get(name, (1, limits.LENGTH))
        if not least <= len(args) <= most:
            wanted = f"{least} argument{'s' * (least > 1)}" + (" or more" if most > least else "")
            raise InputError(f"{name} takes {wanted}, not {len(args)}")
        if name in FUNCTIONS:
            return elementwise(lambda *a: FUNCTIONS[name][0](*map(number, a)), *args)
        if name == "where":
            return _where(*args)
        if name == "dot":
            return self._matrix_product(*args)
        if name == "range":
            return _range([integer(arg, "a range") for arg in args])
        if len(args) == 1 and isinstance(args[0], Array):
            args = args[0].items()
        elif name in ("sum", "prod") or len(args) == 1:
            raise InputError(f"{name} takes a vector or a loop", f"Write {name}(... for i in range(n))")
        if name in ("sum", "prod"):
            return self._sum(args) if name == "sum" else self._product(args)
        return elementwise(lambda *a: (sp.Min if name == "min" else sp.Max)(*map(number, a)), *args)


_ARITIES = {"where": (3, 3), "dot": (2, 2), "range": (1, 3)}


def _sealed(total: sp.Expr) -> sp.Expr:
    return Sealed(total) if total.is_Add and len(total.args) > _MOST_OPEN and total.has(Dot) else total


def _reciprocal(value: Any) -> sp.Expr:
    if number(value) == 0:
        raise InputError("division by zero")
    return 1 / number(value)


def _one_law(operands: list[Any]) -> tuple[Random | None, list[Any]]:
    laws = [operand for operand in operands if isinstance(operand, Random)]
    if len(laws) > 1:
        raise InputError("two laws cannot be added or multiplied", "Use Mixture, or give the result as a Density")
    return laws[0] if laws else None, [operand for operand in operands if not isinstance(operand, Random)]


def _where(condition: Any, a: Any, b: Any) -> Any:
    if isinstance(b, Random):
        return b.unless(_condition(condition), a)
    if isinstance(a, Random):
        return a.unless(sp.Not(_condition(condition)), b)
    return elementwise(lambda c, x, y: sp.Piecewise((number(x), _condition(c)), (number(y), True)), condition, a, b)


def _range(bounds: list[int]) -> Array:
    if len(bounds) == 3 and bounds[2] == 0:
        raise InputError("a range cannot have step 0")
    values = range(*bounds)
    if values[limits.LENGTH :]:
        raise InputError(f"the range is too large: the limit is {limits.LENGTH:,}")
    return Array((len(values),), lambda index: sp.Integer(values[index[0]]))
