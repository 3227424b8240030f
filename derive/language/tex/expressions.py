"""Sums, products and powers: one side of a relation, from items to the plain language.

Named functions are in `functions`, and the operators that bind a variable are in `calculus` and `derivatives`.
"""

import re

from derive.language.tex import calculus, conditions, derivatives, functions, models, plain
from derive.language.tex.items import APART, DEPTH, TOUCHING, Item, Items, spelling
from derive.language.tex.names import Cursor, lone_name, starts_name
from derive.language.tex.plain import Plain
from derive.language.tex.scope import Scope
from derive.language.tex.tokens import Unreadable

_FENCES = {"|": "abs", r"\lfloor": "floor", r"\lceil": "ceil"}
_SCIENTIFIC = re.compile(r"e[-+]?[0-9]")


def expression(items: Items, near: Item, scope: Scope) -> Plain:
    """The value of all these items. `near` gives the place if there are none."""
    return Reader([], near, scope).read(items, near)


class Reader(Cursor):
    def __init__(self, items: Items, near: Item, scope: Scope) -> None:
        super().__init__(items, near)
        self.scope = scope
        self.closed: list[tuple[str, Item]] = []
        """Variables bound by an operator that reached only to the end of its term, each with that operator."""
        self.earlier: frozenset[str] = frozenset()
        """The variables of the terms before the present one."""

    def read(self, items: Items, near: Item) -> Plain:
        inner = Reader(items, near, self.scope)
        value = inner.total()
        if not inner.done:
            raise inner.unexpected()
        return value

    def inside(self, item: Item, part: int = 0) -> Plain:
        return self.read(item.parts[part], item)

    def unexpected(self) -> Unreadable:
        item = self.peek()
        if item.kind == "bad":
            return item.refusal(item.text)
        if item.kind == "end":
            before = f" after `{self.items[-1].text}`" if self.items and self.items[-1].text else ""
            return item.refusal(f"something is missing{before}")
        if item.kind == "closing":
            return item.refusal(f"`{item.text}` closes nothing")
        if item.kind == "bar":
            return item.refusal("`|` has no partner", "A conditional probability is not read")
        if item.text == "...":
            return item.refusal("dots leave terms unsaid", r"Write a `\sum`, a `\prod` or an O( ) term")
        if item.text == "{,}":
            return item.refusal("a comma in a number may be a decimal point or may group digits", "Leave it out")
        shown = {"script": f"{item.text}{{{spelling(item.parts[0])[:20] if item.parts else ''}}}", "cell": "&"}
        shown["row"] = "\\\\"
        return item.refusal(f"unexpected `{shown.get(item.kind, item.text) or item.kind}`")

    def total(self) -> Plain:
        terms = list[tuple[str, Plain]]()
        while (sign := self.accept("sign", "+", "-")) or not terms:
            first, closed = self.peek(), list(self.closed)
            term = self.term()
            if sign and sign.text == "-":
                self._check_braces(first, term)
            for name, operator in closed:
                if name in term.names and name not in self.scope.bound:
                    cause = f"`{operator.text}` may or may not reach the later term that has `{name}` in it"
                    raise operator.refusal(cause, "Put brackets round what it acts on")
            self.earlier |= term.names
            terms.append((sign.text if sign else "+", term))
        return plain.total(terms)

    def term(self) -> Plain:
        return plain.product([(sign, value) for sign, value, _ in self.factors()])

    def factors(self, *, until_bar: bool = False) -> list[tuple[str, Plain, Item]]:
        """The rest of the term: each factor after "*", "/" or nothing, and with its first item."""
        found, sign = list[tuple[str, Plain, Item]](), ""
        while True:
            first = self.peek()
            found.append((sign, self._signed(), first))
            if self.peek().kind == "bar" and self.peek(1).kind == "script" and not until_bar:
                found = [("", calculus.at_bar(self, found), first)]
            if written := self.accept("sign", "*", "/"):
                sign = written.text
            elif not self.peek().starts_value:
                break
            elif found[-1][0] == "/" and self.peek().kind != "bad":
                hint = r"Use `\frac` or brackets, as in `a/(bc)` or `(a/b)c`"
                raise self.peek().refusal("`/` followed by a product is ambiguous: a/bc may be a/(bc) or (a/b)c", hint)
            else:
                sign = ""
        for how, value, first in found if len(found) > 1 else []:
            if how != "/":
                self._check_braces(first, value)
        return found

    @staticmethod
    def _check_braces(first: Item, value: Plain) -> None:
        if first.matches("group", "{") and value.level == plain.SUM:
            raise first.refusal("braces round a sum print nothing, so the page and the source differ", "Use ( )")

    def _signed(self) -> Plain:
        if sign := self.accept("sign", "+", "-"):
            return plain.negative(self.factor()) if sign.text == "-" else self.factor()
        return self.factor()

    def factor(self) -> Plain:
        self.scope.depth += 1
        try:
            if self.scope.depth > DEPTH:
                raise self.peek().refusal(f"the formula is nested too deeply: the limit is {DEPTH} levels")
            return self._factor()
        finally:
            self.scope.depth -= 1

    def _factor(self) -> Plain:
        item = self.peek()
        if (value := derivatives.derivative(self) or calculus.operator(self)) is not None:
            return value
        if (value := models.built(self)) is not None:
            return self.finished(value)
        if item.kind == "function":
            return functions.applied(self)
        if starts_name(item):
            return self.finished(functions.named(self))
        if item.kind == "digit" or (item.matches("sign", ".") and self.peek(1).kind == "digit"):
            return self.finished(self._number())
        if item.kind == "group":
            return self._group()
        if item.kind == "bold":
            return conditions.indicator(self)
        if item.kind not in ("frac", "binom", "root", "cases") and not item.matches("command", r"\infty"):
            raise self.unexpected()
        value, following = self._built(self.take()), self.peek()
        last = max((each for part in item.parts for each in part), key=lambda each: each.end, default=item)
        if last.kind == following.kind == "digit" and last.end == following.start:
            raise following.refusal("without braces, the argument before this digit is only one digit", "Use braces")
        return self.finished(value)

    def _built(self, item: Item) -> Plain:
        if item.kind == "frac":
            return plain.quotient(self.inside(item), self.inside(item, 1))
        if item.kind == "binom":
            return plain.call("binomial", self.inside(item), self.inside(item, 1))
        if item.kind == "cases":
            return conditions.cases(self, item)
        if item.kind == "command":
            return plain.INFINITY
        value, index = self.inside(item), self.inside(item, 1) if item.parts[1] else Plain("2")
        if index.text in ("2", "3"):
            return plain.call("sqrt" if index.text == "2" else "cbrt", value)
        if index.integer is not None and index.integer % 2:
            # An odd root of a negative number is real, and a fractional power of one is not.
            size = plain.power(plain.call("abs", value), plain.quotient(plain.ONE, index))
            return plain.product([("*", plain.call("sign", value)), ("*", size)])
        return plain.power(value, plain.quotient(plain.ONE, index))

    def _number(self) -> Plain:
        first, text = self.peek(), ""
        before = self.items[self.at - 1] if self.at else first
        while True:
            item = self.peek()
            if (item.kind == "digit" and (not text or item.space == TOUCHING or self._groups_digits())) or (
                item.matches("sign", ".") and "." not in text and self.peek(1).kind == "digit"
            ):
                text += self.take().text
            else:
                break
        ahead = [self.peek(at) for at in range(3)]
        if item.kind == "digit" and not any(each.matches("script", "^") for each in self.items[self.at : self.at + 4]):
            raise item.refusal("two numbers stand side by side", r"Join them, or write `\cdot`")
        if _SCIENTIFIC.match("".join(each.text if each.space == TOUCHING else " " for each in ahead)):
            hint = r"Write `\times 10^{-3}` for the first, or put spaces round the sign for the second"
            raise first.refusal(f"`{text[:20]}e` may start a power of ten, or be a multiple of e", hint)
        if item.kind == "frac" and all(spelling(part).isdigit() for part in item.parts) and ahead[1].kind != "script":
            raise first.refusal("a number before a fraction may be a mixed number or a product", r"Write + or `\cdot`")
        if before.kind == "letter" and before.end == first.start and not item.matches("script", "^"):
            raise first.refusal("a number straight after a letter may be a subscript", r"Write `_` or `\cdot`")
        return Plain("0" * text.startswith(".") + text)

    def _groups_digits(self) -> bool:
        """Whether a thin space and just three digits come next, as in 10\\,000."""
        ahead = [self.peek(at) for at in range(4)]
        joined = [each.kind == "digit" and each.space == TOUCHING for each in ahead[1:]]
        return ahead[0].space == APART and joined == [True, True, False] and ahead[3].kind != "script"

    def _group(self) -> Plain:
        item = self.take()
        if item.text + item.closing in ("(]", "[)"):
            raise item.refusal(f"`{item.text}` is closed by `{item.closing}`")
        value = self.inside(item)
        below = self.peek().matches("script", "_") or (self.peek().kind == "script" and self.peek(1).text == "_")
        if item.is_bracket and self.peek().kind == "script" and spelling([self.peek()]) in ("_+", "^+"):
            self.take()
            return self.finished(plain.call("max", value, plain.ZERO))
        if item.text == "." or (item.is_bracket and below):
            return calculus.evaluated(self, value, item)
        if item.text in ("[", r"\{") and lone_name(item.parts[0], self.scope):
            raise item.refusal("this bracket may mean a whole or a fractional part", r"Write `\lfloor x \rfloor`")
        if item.text in _FENCES:
            value = plain.call(_FENCES[item.text], value)
        acted_on = self.peek().kind in ("script", "mark") or self.peek().matches("sign", "!")
        if item.text == "{" and acted_on and value.level < plain.POWER and len(item.parts[0]) > 1:
            raise item.refusal("braces print nothing, so on the page this acts on the last symbol alone", "Use ( )")
        return self.finished(derivatives.primed(self, value))

    def finished(self, value: Plain) -> Plain:
        """The value with its power and its factorial."""
        if self.accept("sign", "!"):
            if self.peek().matches("sign", "!"):
                raise self.peek().refusal("a double factorial is not read", "Write it with factorials and powers of 2")
            value = plain.call("factorial", value)
        if self.peek().matches("script", "^") and self.items[self.at - 1].matches("script", "^"):
            raise self.peek().refusal("a second superscript is ambiguous", "Use brackets")
        if above := self.script("^"):
            value = self.raised(value, above)
        return value

    def raised(self, base: Plain, above: Item) -> Plain:
        items = above.parts[0]
        if re.fullmatch(r"\(\w\)", spelling(items)):
            cause = f"`^{{{spelling(items)}}}` may be a label, a derivative or a power"
            raise above.refusal(cause, "Leave out the brackets for a power, or use a subscript for a label")
        exponent = self.inside(above)
        if base.text == "e" and not base.names and not self.scope.is_declared("e"):
            return plain.call("exp", exponent)
        if exponent.text == "T" and not self.scope.is_declared("T") and starts_name(self.peek()):
            raise above.refusal("`^T` may be a transpose, and only real numbers are read", "Assume T if it is a power")
        if self.peek().matches("sign", "!"):
            raise self.peek().refusal("a factorial after a power is ambiguous", "Use brackets")
        return plain.power(base, exponent)
