"""Definitions: G(z) = ..., c := ... and a_n = ..., as `let` lines."""

from dataclasses import dataclass

from derive.language.tex import plain
from derive.language.tex.expressions import expression
from derive.language.tex.items import Item, Items, relations, split
from derive.language.tex.names import Cursor, bracket_at, increment, lone_name, read_name, starts_name
from derive.language.tex.plain import Plain
from derive.language.tex.scope import Definition, Scope
from derive.language.tex.tokens import Unreadable
from derive.language.tex.vocabulary import INDICES


@dataclass(frozen=True)
class Head:
    """What is defined. `index` is the letter of a subscript that may count, and `family` the name without it."""

    name: str
    stem: str
    family: str
    parameters: tuple[str, ...]
    index: str

    @property
    def is_standard(self) -> bool:
        """Whether it has a meaning already, so that an equation is a claim about it."""
        return (self.name, len(self.parameters)) in (("Gamma", 1), ("zeta", 1), ("B", 2), ("O", 1), ("o", 1))


def head(items: Items, scope: Scope) -> Head | None:
    """The name and parameters that these items spell, if they are no more than that."""
    if not items or not starts_name(items[0]):
        return None
    cursor = Cursor(items, items[0])
    try:
        name = read_name(cursor, scope)
        text, parameters = name.text(scope), list[str]()
    except Unreadable:
        return None
    if bracket := bracket_at(cursor):
        cursor.take()
        parameters = [lone_name(run, scope) or "" for run in split(bracket.parts[0], "sign", ",", ";")]
    distinct = len({*parameters, "", "pi", "e", text}) == len(parameters) + len({"", "pi", "e", text})
    if name.above or not cursor.done or not distinct or (name.primes and (parameters or scope.is_defined(name.stem))):
        return None
    sequence, label = scope.sequences.get(name.family), name.label(scope) or ""
    if sequence and (label in INDICES or label.isdigit()):
        text = sequence.name
    return Head(text, name.stem, name.family, tuple(parameters), label if label in INDICES else "")


def notice_increment(items: Items, scope: Scope) -> None:
    """Make ΔI one name from here on, if these items start to define it."""
    sides, signs = split(items, "relation"), relations(items)
    if len(sides[0]) < 2 or not signs or not (name := increment(*sides[0][:2])) or not head(sides[0][1:], scope):
        return
    letter, second = (item.text for item in sides[0][:2])
    is_factor = letter in scope.assumed or letter in scope.used or (scope.is_defined(letter) and not second.isupper())
    if signs[0].text == ":=" or (signs[0].text in ("=", r"\equiv") and not is_factor):
        scope.increments.add(name)


def define(found: Head, body: Items | Plain, near: Item, scope: Scope, *, partial: bool = False) -> tuple[str, Plain]:
    """Record the definition. Gives its `let` line, and the side that stands for it."""
    with scope.binding(*found.parameters, *filter(None, [found.index])):
        value = body if isinstance(body, Plain) else expression(body, near, scope)
    if "order" in value.notes:
        raise near.refusal(f"`{found.name}` is not defined, and O( ) or o( ) cannot define it", "Use `% derive: let`")
    if found.name in value.names:
        raise near.refusal(f"`{found.name}` is defined in terms of itself")
    for name in sorted(value.names | set(found.parameters)):
        if f"whole {name}" in value.notes:
            raise near.refusal(f"the integral over `{name}` needs both of its limits", r"Write `\int_a^b`")
    for sequence, letter in sorted(value.indexed):
        if letter in (*found.parameters, found.index) and letter in INDICES:
            raise near.refusal(f"`{sequence}` seems to depend on `{letter}`, but is not defined")
    indexed = found.index in value.names and found.index not in found.parameters
    parameters = (found.index,) * indexed + found.parameters
    scope.define(Definition(found.name, parameters, value.names - set(parameters), indexed, partial), found.family)
    scope.unsettled.pop(found.family + "_", None)
    scope.used |= value.names - set(parameters)
    left = plain.call(found.name, *map(plain.variable, parameters)).text if parameters else found.name
    return f"let {left} = {value.text}", Plain(left, names=value.names | set(parameters))
