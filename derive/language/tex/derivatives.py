"""Derivatives: d/dx, ∂²f/∂x∂y, ∂_x, dF/d ln m, and a prime on a bracket."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from derive.language.tex import plain
from derive.language.tex.calculus import check_sequences
from derive.language.tex.items import Item, Items, spelling
from derive.language.tex.names import Cursor, lone_name, read_name, starts_name
from derive.language.tex.plain import ONE, Plain

if TYPE_CHECKING:
    from derive.language.tex.expressions import Reader

_LOGARITHMIC = Plain("log")
"""In place of an order: the derivative is with respect to the variable's logarithm."""
_Steps = list[tuple[str, Plain]]


def _is_d(item: Item) -> bool:
    return item.matches("command", r"\partial") or (item.text == "d" and item.kind in ("letter", "word"))


def derivative(reader: Reader) -> Plain | None:
    """The derivative that comes next, if one does."""
    _join_slash(reader)
    item = reader.peek()
    if item.matches("command", r"\partial"):
        reader.take()
        below, above = reader.scripts()
        if not below or not (name := lone_name(below.parts[0], reader.scope) or _repeated(below.parts[0])):
            raise item.refusal(r"`\partial` needs its variable", r"Write `\partial_x` or `\frac{\partial}{\partial x}`")
        count = 1 if lone_name(below.parts[0], reader.scope) else len(below.parts[0])
        steps = [(reader.scope.letter(name), reader.inside(above) if above else ONE)] * count
        return _differentiated(reader, _operand(reader, item, steps), item, steps)
    if item.kind != "frac" or not all(part and _is_d(part[0]) for part in item.parts):
        return None
    if not (steps := _variables(reader, item.parts[1], item)):
        return None
    top = Cursor(item.parts[0][1:], item)
    order = reader.inside(above) if (above := top.script("^")) else ONE
    if item.parts[0][0].kind == "letter" and not top.done and not top.peek().starts_value:
        return None
    orders = [1 if each is _LOGARITHMIC else each.integer for _, each in steps]
    if order.text != (steps[0][1].text if None in orders else str(sum(filter(None, orders)))):
        raise item.refusal("the orders above and below in this derivative differ")
    reader.take()
    if top.done:
        return _differentiated(reader, _operand(reader, item, steps), item, steps)
    return reader.finished(_differentiated(reader, reader.read(top.items[top.at :], item), item, steps))


def _repeated(items: Items) -> str:
    """The letter of a subscript such as xx."""
    return items[0].text if all(item.matches("letter", items[0].text) for item in items) else ""


def _join_slash(reader: Reader) -> None:
    """Put df/dx in the form of a fraction."""
    if not _is_d(reader.peek()) or reader.peek(1).matches("script", "_"):
        return
    ahead = reader.items[reader.at : reader.at + 20]
    slash = next((at for at, item in enumerate(ahead) if item.kind == "sign"), 0)
    if not slash or ahead[slash].text != "/" or len(ahead) < slash + 3 or not _is_d(ahead[slash + 1]):
        return
    cursor = Cursor(ahead[slash + 1 :], ahead[0])
    while _is_d(cursor.peek()) and (starts_name(cursor.peek(1)) or cursor.peek(1).matches("function", "ln", "log")):
        cursor.take()
        cursor.accept("function", "ln", "log")
        read_name(cursor, reader.scope)
    if cursor.at:
        fraction = replace(ahead[0], kind="frac", text="", parts=(ahead[:slash], cursor.items[: cursor.at]))
        reader.items[reader.at : reader.at + slash + 1 + cursor.at] = [fraction]


def _variables(reader: Reader, items: Items, near: Item) -> _Steps:
    """Each variable of a denominator such as ∂x²∂y, with its order. Empty if it has another form."""
    cursor, steps = Cursor(items, near), _Steps()
    while not cursor.done:
        if not _is_d(cursor.take()):
            return []
        early, logarithmic = cursor.script("^"), cursor.accept("function", "ln", "log")
        is_product = items[0].kind == "letter" and "d" in spelling(items[1:])
        if cursor.peek().is_bracket and not is_product:
            raise near.refusal("a derivative is read only with respect to a single variable")
        if not starts_name(cursor.peek()):
            return []
        name = read_name(cursor, reader.scope)
        above = name.above or early
        if logarithmic and above:
            return []
        steps.append((name.text(reader.scope), _LOGARITHMIC if logarithmic else reader.inside(above) if above else ONE))
    return steps


def _operand(reader: Reader, item: Item, steps: _Steps) -> Plain:
    """The rest of the term, unless a bracket or a dot suggests that less is meant."""
    names = {name for name, _ in steps}
    with reader.scope.binding(*names):
        factors = reader.factors(until_bar=True)
    first = factors[0][2]
    for sign, value, start in factors[1:]:
        again = value.text.startswith("diff(")
        if value.names & names and (first.is_bracket or sign == "*" or again):
            raise start.refusal("it is unclear whether the derivative reaches this factor", "Use brackets")
    return plain.product([(sign, value) for sign, value, _ in factors])


def _differentiated(reader: Reader, value: Plain, item: Item, steps: _Steps) -> Plain:
    for name, order in steps:
        check_sequences(value, item, name)
        if reader.scope.is_defined(name) and name not in reader.scope.bound:
            raise item.refusal(f"`{name}` is defined, so a derivative with respect to it is not read")
        if value.names and name not in value.names and not reader.scope.model:
            hint = f"Define it as a function of {name} with `% derive: let`"
            raise item.refusal(f"`{value.text[:40]}` is differentiated, but `{name}` does not occur in it", hint)
        variable = plain.variable(name)
        value = plain.call("diff", value, variable, *([] if order.text == "1" or order is _LOGARITHMIC else [order]))
        if order is _LOGARITHMIC:
            value = plain.product([("*", variable), ("*", value)])
        elif order.integer is None:
            raise item.refusal("the order of a derivative must be a number")
    return value


def primed(reader: Reader, value: Plain) -> Plain:
    """A bracket's value, differentiated once for each prime that follows."""
    item, order = reader.peek(), 0
    while reader.accept("mark", "'"):
        order += 1
    if order and len(value.names) != 1:
        raise item.refusal("this prime does not say which variable", r"Write `\frac{d}{dx}`")
    return _differentiated(reader, value, item, [(min(value.names), Plain(str(order)))]) if order else value
