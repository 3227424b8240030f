"""From the syntax tree of a claim to terms, keeping track of where each is defined."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

import sympy as sp

from derive.checker.conditions import TRUE, Condition, Exists, NonZero, Whole, all_of, any_of, compared, power_needs
from derive.checker.facts import Facts
from derive.checker.functions import CONSTANTS, FUNCTIONS, INFINITIES, applied, pinned
from derive.checker.reals import implied
from derive.checker.slopes import derivative, smooth
from derive.checker.terms import BigO, Derivative, Integral, Limit, LittleO, Operator, Product, Remainder, Sum, Term
from derive.errors import InputError, Undecided
from derive.language import limits
from derive.language.claims import Definition
from derive.language.meaning import likely
from derive.language.numbers import check_numbers, exact, power
from derive.language.syntax import Node

_RANGED = {
    "integrate": Integral,
    "integral": Integral,
    "summation": Sum,
    "sum": Sum,
    "product": Product,
    "prod": Product,
}
_SPECIAL = (*_RANGED, "diff", "limit", "subs", "where", "O", "o")
_RELATIONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge, "==": sp.Eq, "!=": sp.Ne}
_MOST_STEPS = 200_000


class Vocabulary(Protocol):
    """Names that a model brings."""

    def meaning(self, node: Node, interpreter: "Interpreter") -> Term | None: ...

    def ranges(self, interpreter: "Interpreter") -> list[Condition]:
        """What holds of its variables."""

    def notes(self, *nodes: Node) -> list[str]:
        """What its names in these formulas stand for."""


class Interpreter:
    """A definition is expanded where it is used, so `let c = x^2` makes `diff(c, x)` equal to 2x."""

    def __init__(
        self,
        definitions: Mapping[str, Definition],
        symbols: Mapping[str, sp.Symbol],
        facts: Facts | None = None,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self.definitions, self.symbols, self.facts, self.vocabulary = definitions, symbols, facts, vocabulary
        self.bound = ChainMap[str, Term]()
        self._dummies: dict[tuple[object, ...], sp.Dummy] = {}
        self._expanding: list[str] = []
        self._steps = self._depth = 0

    def term(self, node: Node) -> Term:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise InputError("the formula is too large once its definitions are written out")
        free = node.text not in self.bound and node.text not in self.definitions
        if self.vocabulary and free and (found := self.vocabulary.meaning(node, self)) is not None:
            return found
        method: Callable[[Node], Term] = getattr(self, f"_{node.kind}", self._misplaced)
        try:
            return method(node)
        except Undecided as reason:
            raise InputError(str(reason)) from None
        except (TypeError, ValueError, ZeroDivisionError) as failure:
            if isinstance(failure, InputError):
                raise
            # SymPy's own refusals, such as comparing with a complex number.
            raise InputError(f"part of the formula is not a real number ({str(failure).strip()[:80]})") from None

    def condition(self, node: Node) -> tuple[Condition, Condition]:
        """The condition, and where its terms are defined."""
        if node.kind == "chain" and node.signs[0] in ("and", "or"):
            tests, needs = zip(*map(self.condition, node.parts), strict=True)
            return (all_of if node.signs[0] == "and" else any_of)(*tests), all_of(*needs)
        if node.kind == "unary" and node.text == "not":
            test, defined = self.condition(node.parts[0])
            return test.negated(), defined
        if node.kind == "call" and node.text == "integer" and len(node.parts) == 1:
            value, defined = self.term(node.parts[0])
            return all_of(Whole(value)), defined
        if node.kind != "chain" or node.signs[0] not in _RELATIONS:
            raise InputError("expected a condition, such as x > 0")
        sides = [self.term(part) for part in node.parts]
        links = zip(sides, node.signs, sides[1:], strict=False)
        return all_of(*(_compared(a.value, sign, b.value) for a, sign, b in links)), all_of(*(s.needs for s in sides))

    def variable(self, name: str) -> Term:
        """What the name stands for here, as a variable."""
        return self.bound.get(name) or Term(self.symbols.get(name) or sp.Symbol(name, real=True), TRUE)

    def place(self, node: Node, name: str) -> tuple[Term, int]:
        """A point that the named variable tends to, and the side that it comes from."""
        point = self.term(node.parts[0] if node.kind == "side" else node)
        if point.value.is_infinite:
            return point, -1 if point.value is sp.oo else 1
        if node.kind == "side":
            return point, 1 if node.text == "+" else -1
        outer = self.variable(name).value
        if self.facts is not None and outer.is_Symbol and outer not in point.value.free_symbols:
            for side, relation in ((1, ">="), (-1, "<=")):
                if implied(compared(outer, relation, point.value), self.facts.about({outer})):
                    return point, side
        return point, 0

    @contextmanager
    def _binding(self, names: Mapping[str, Term]) -> Iterator[None]:
        self.bound, self._depth = self.bound.new_child(dict(names)), self._depth + 1
        try:
            yield
        finally:
            self.bound, self._depth = self.bound.parents, self._depth - 1

    def _within(self, body: Node, name: Node, **flags: bool) -> tuple[Term, sp.Dummy]:
        """The body with the name bound to a variable, which is the same one in operators that are spelt alike."""
        if name.kind != "name":
            raise InputError("expected the name of a variable")
        key = (name.text, self._depth, *sorted(flags))
        variable = self._dummies.setdefault(key, sp.Dummy(name.text, real=True, **flags))
        with self._binding({name.text: Term(variable, TRUE)}):
            inside = self.term(body)
        if inside.value.has(Remainder) and not flags.keys() & {"finite"}:
            raise InputError("O() and o() cannot stand inside an integral, a sum or a derivative")
        return inside, variable

    def _misplaced(self, node: Node) -> Term:
        if node.kind == "keyword":
            raise InputError(f"unexpected `{node.text}=`", "Write a range as (k, 1, n)")
        if node.kind == "side":
            raise InputError(f"nothing follows a `{node.text}`")
        raise InputError("expected a number, not a list or a loop", "Write a sum as summation(f, (k, 1, n))")

    def _number(self, node: Node) -> Term:
        return Term(exact(node.text), TRUE)

    def _name(self, node: Node) -> Term:
        name = node.text
        if name not in self.bound:
            if name in self.definitions:
                return self._defined(self.definitions[name], None)
            if name not in self.symbols and (name in CONSTANTS or name in INFINITIES):
                return Term(CONSTANTS.get(name, sp.oo), TRUE)
        return self.variable(name)

    def _index(self, node: Node) -> Term:
        target, index = node.parts[0], [self.term(part).value for part in node.parts[1:]]
        if target.kind != "name" or not index or not all(i.is_Integer and i >= 0 for i in index):
            raise InputError("only a name can be indexed, and only by whole numbers, as in w[0]")
        return self.variable(f"{target.text}[{', '.join(map(str, index))}]")

    def _defined(self, definition: Definition, arguments: list[Term] | None) -> Term:
        name, parameters = definition.name, definition.parameters
        if parameters is None and arguments is not None:
            raise InputError(f"`{name}` is not a function", f"Write {name}*(...) for a product")
        if parameters is not None and len(parameters) != len(arguments or ()):
            raise InputError(f"`{name}` is defined as {name}({', '.join(parameters)})", "Give it those arguments")
        if name in self._expanding:
            raise InputError(f"`{name}` is defined in terms of itself")
        if len(self._expanding) > limits.NESTING:
            raise InputError(f"the definitions are nested too deeply: the limit is {limits.NESTING} levels")
        given = arguments or []
        self._expanding.append(name)
        self.bound = self.bound.new_child(dict(zip(parameters or (), given, strict=True)))
        try:
            value, needs = self.term(definition.body)
        finally:
            self.bound = self.bound.parents
            self._expanding.pop()
        return Term(value, all_of(needs, *(argument.needs for argument in given)))

    def _unary(self, node: Node) -> Term:
        if node.text == "not":
            return self._indicator(node)
        operand = self.term(node.parts[0])
        if node.text == "√":
            return applied("sqrt", [operand])
        return Term(-operand.value, operand.needs) if node.text == "-" else operand

    def _power(self, node: Node) -> Term:
        base, exponent = map(self.term, node.parts)
        if base.value is sp.E:
            return applied("exp", [exponent])
        needs = all_of(base.needs, exponent.needs, power_needs(base.value, exponent.value))
        return Term(pinned(power(base.value, exponent.value)), needs)

    def _chain(self, node: Node) -> Term:
        if node.signs[0] not in ("+", "-", "*", "/", "@"):
            return self._indicator(node)
        if "@" in node.signs:
            raise InputError("a claim is about numbers, so it cannot use @", "Write the components out")
        terms = [self.term(part) for part in node.parts]
        signed = list(zip(("+", *node.signs), (term.value for term in terms), strict=True))
        needs = all_of(*(term.needs for term in terms), *(NonZero(value) for sign, value in signed if sign == "/"))
        if node.signs[0] in "+-":
            total = sp.Add(*(-value if sign == "-" else value for sign, value in signed))
        else:
            total = sp.S.One
            for sign, value in signed:
                total = check_numbers(total / value if sign == "/" else total * value)
        return Term(pinned(check_numbers(total)), needs)

    def _indicator(self, node: Node) -> Term:
        return self._where(node, Node("number", "1"), Node("number", "0"))

    def _where(self, test: Node, first: Node, second: Node) -> Term:
        (taken, defined), a, b = self.condition(test), self.term(first), self.term(second)
        needs = all_of(defined, any_of(taken.negated(), a.needs), any_of(taken, b.needs))
        return Term(sp.Piecewise((a.value, self._boolean(test)), (b.value, True)), needs)

    def _boolean(self, node: Node) -> sp.Basic:
        if node.kind == "unary":
            return sp.Not(self._boolean(node.parts[0]))
        if node.kind == "call":
            value = self.term(node.parts[0]).value
            return sp.Eq(value, sp.floor(value))
        if node.signs[0] in ("and", "or"):
            return (sp.And if node.signs[0] == "and" else sp.Or)(*map(self._boolean, node.parts))
        sides = [self.term(part).value for part in node.parts]
        return sp.And(*(_RELATIONS[sign](a, b) for a, sign, b in zip(sides, node.signs, sides[1:], strict=False)))

    def _prime(self, node: Node) -> Term:
        if len(node.parts) != 1:
            raise InputError(f"{node.text}' needs one argument", "Write diff(f, x) to name the variable")
        name = Node("name", "x'")
        slope = Node("call", "diff", (Node("call", node.text, (name,)), name, Node("number", str(len(node.signs)))))
        return self._subs(slope, name, node.parts[0])

    def _call(self, node: Node) -> Term:
        name, parts = node.text, node.parts
        if name in self.definitions and name not in self.bound:
            return self._defined(self.definitions[name], [self.term(part) for part in parts])
        if (name := name if name in ("O", "E") or len(name) == 1 else name.lower()) in FUNCTIONS:
            return applied(name, [self.term(part) for part in parts])
        if name in _RANGED and len(parts) > 1:
            return self._ranged(_RANGED[name], parts)
        if name == "diff" and len(parts) > 1:
            return self._diff(parts[0], list(parts[1:]))
        if name in ("limit", "subs", "where") and len(parts) == 3:
            return {"limit": self._limit, "subs": self._subs, "where": self._where}[name](*parts)
        if name in ("O", "o") and len(parts) == 1:
            scale, needs = self.term(parts[0])
            return Term((BigO if name == "O" else LittleO)(scale), needs)
        if name in _SPECIAL:
            usage = {
                "diff": "f, x",
                "limit": "f, x, 0",
                "subs": "f, x, 1",
                "where": "x > 0, a, b",
                "O": "x^2",
                "o": "x",
            }
            raise InputError(f"{name} has the wrong arguments", f"Write {name}({usage.get(name, 'f, (x, 0, 1)')})")
        near = likely(name, [*FUNCTIONS, *_SPECIAL, *self.definitions]) if len(name) > 2 else ""
        hint = near or f"Define it with `let {node.text[:60]}(x) = ...`, or write {node.text[:60]}*(...) for a product"
        raise InputError(f"unknown function `{node.text[:60]}`", hint)

    def _ranged(self, kind: type[Operator], parts: tuple[Node, ...]) -> Term:
        span = parts[-1]
        if span.kind != "list" or len(span.parts) != 3:
            raise InputError("a range is written (x, low, high)", "For an antiderivative F of f, claim diff(F, x) = f")
        body = parts[0] if len(parts) == 2 else Node("call", _name_of(kind), parts[:-1])
        low, high = map(self.term, span.parts[1:])
        if kind is Integral:
            flags = {"positive": True} if low.value.is_extended_nonnegative and high.value.is_extended_positive else {}
        else:
            sign = "positive" if low.value.is_positive else "nonnegative" if low.value.is_nonnegative else "integer"
            flags = {"integer": True, sign: True}
        inside, variable = self._within(body, span.parts[0], **flags)
        operator = kind(inside.value, variable, low.value, high.value, inside.needs)
        whole = [Whole(end.value) for end in (low, high) if kind is not Integral and not end.value.is_infinite]
        needs = (low.needs, high.needs, *(c for c in whole if not c.args[0].is_integer), Exists(operator))
        return Term(operator, all_of(*needs))

    def _limit(self, body: Node, name: Node, target: Node) -> Term:
        point, side = self.place(target, name.text)
        flags = {"finite": True}
        if point.value is sp.oo or (point.value == 0 and side == 1):
            flags["positive"] = True
        if point.value.is_infinite and self.variable(name.text).value.is_integer:
            flags["integer"] = True
        inside, variable = self._within(body, name, **flags)
        operator = Limit(inside.value, variable, point.value, side, inside.needs)
        return Term(operator, all_of(point.needs, Exists(operator)))

    def _subs(self, body: Node, name: Node, value: Node) -> Term:
        if name.kind != "name":
            raise InputError("expected the name of a variable")
        with self._binding({name.text: (given := self.term(value))}):
            found = self.term(body)
        return Term(found.value, all_of(given.needs, found.needs))

    def _diff(self, body: Node, names: list[Node]) -> Term:
        *earlier, name = names
        if name.kind == "list" and len(name.parts) == 2:
            return self._diff(body, [*earlier, *name.parts])
        order = 1
        if name.kind == "number" and earlier:
            count, name = exact(name.text), earlier.pop()
            if not count.is_Integer or count > limits.ORDER:
                raise InputError(f"the order of a derivative must be a whole number up to {limits.ORDER}")
            order = int(count)
        (value, needs), x = self._within(Node("call", "diff", (body, *earlier)) if earlier else body, name)
        for _ in range(order):
            if value.has(Operator):
                inner = sp.Dummy(x.name, real=True)
                value = Derivative(value.xreplace({x: inner}), inner, x, needs.xreplace({x: inner}))
                needs = Exists(value)
            else:
                needs, value = all_of(needs, smooth(value, x)), derivative(value, x)
        at = self.variable(name.text)
        return Term(value.xreplace({x: at.value}), all_of(at.needs, needs.xreplace({x: at.value})))


def _name_of(kind: type[Operator]) -> str:
    return next(name for name, each in _RANGED.items() if each is kind)


def _compared(left: sp.Expr, sign: str, right: sp.Expr) -> Condition:
    if left.is_infinite or right.is_infinite:
        ends = [side if side.is_infinite else sp.S.Zero for side in (left, right)]
        return compared(ends[0], sign, ends[1])
    return compared(left, sign, right)
