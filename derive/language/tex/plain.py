"""Formulas of the plain language, built as text with no more brackets than they need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from derive.errors import InputError
from derive.language import limits

SUM, NEGATIVE, PRODUCT, POWER, ATOM = range(5)


@dataclass(frozen=True)
class Plain:
    """`level` says how tightly the text holds together, and `names` are the variables on which its value depends."""

    text: str
    level: int = ATOM
    names: frozenset[str] = frozenset()
    indexed: frozenset[tuple[str, str]] = frozenset()
    """Undefined names such as x_k, each with a letter of its subscript."""
    notes: frozenset[str] = frozenset()
    """"order" if it holds O or o, and "whole x" if it holds an integral over x that has no limits."""

    def __post_init__(self) -> None:
        if len(self.text) > limits.FILE_BYTES:
            raise InputError(f"a formula is too large: the limit is {limits.FILE_BYTES:,} characters")

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"

    def without(self, name: str) -> "Plain":
        return replace(self, names=self.names - {name})

    def noting(self, note: str) -> "Plain":
        return replace(self, notes=self.notes | {note})

    @property
    def integer(self) -> int | None:
        digits = self.text.removeprefix("-")
        return int(self.text) if digits.isdigit() and len(digits) < 100 else None

    @property
    def is_name(self) -> bool:
        return self.text in self.names


ONE, ZERO, INFINITY = Plain("1"), Plain("0"), Plain("oo")


def variable(name: str) -> Plain:
    return Plain(name, names=frozenset({name}))


def built(text: str, level: int, parts: Iterable[Plain]) -> Plain:
    names, indexed, notes = set[str](), set[tuple[str, str]](), set[str]()
    for part in parts:
        names |= part.names
        indexed |= part.indexed
        notes |= part.notes
    return Plain(text, level, frozenset(names), frozenset(indexed), frozenset(notes))


def call(name: str, *arguments: Plain) -> Plain:
    return built(f"{name}({', '.join(argument.text for argument in arguments)})", ATOM, arguments)


def negative(value: Plain) -> Plain:
    return replace(value, text="-" + value.within(PRODUCT), level=NEGATIVE)


def total(terms: Sequence[tuple[str, Plain]]) -> Plain:
    """Terms, each after its sign."""
    (sign, first), *rest = terms
    first = negative(first) if sign == "-" else first
    text = first.text + "".join(f" {sign} {term.within(PRODUCT)}" for sign, term in rest)
    return built(text, SUM, (term for _, term in terms)) if rest else first


def product(factors: Sequence[tuple[str, Plain]]) -> Plain:
    """Factors, each after its sign: / or else a product's."""
    if not factors or factors[0][0] == "/":
        factors = [("*", ONE), *factors]
    (_, first), *rest = factors
    pieces = [first.within(NEGATIVE)]
    for sign, factor in rest:
        sign = sign or "*"
        text = factor.within(POWER if sign == "/" else PRODUCT)
        pieces.append(text[1:] if sign == "*" and text.startswith("1/") else sign + text)
    level = NEGATIVE if first.level == NEGATIVE else PRODUCT
    return built("".join(pieces), level, (factor for _, factor in factors)) if rest else first


def quotient(above: Plain, below: Plain) -> Plain:
    return product([("*", above), ("/", below)])


def power(base: Plain, exponent: Plain) -> Plain:
    return built(f"{base.within(ATOM)}^{exponent.within(ATOM)}", POWER, (base, exponent))


def shifted(value: Plain, step: int) -> Plain:
    """The value plus or minus 1."""
    if value.integer is not None:
        return Plain(str(value.integer + step), ATOM if value.integer + step >= 0 else NEGATIVE)
    return value if value.text.lstrip("-") == "oo" else total([("+", value), ("+" if step > 0 else "-", ONE)])
