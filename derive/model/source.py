"""A model as it was written: names and formulas, each with the place it came from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from derive.errors import InputError
from derive.language.meaning import likely
from derive.language.syntax import is_name, normalise

TABLES = ("constants", "prior", "inputs", "output", "distance")


@dataclass(frozen=True)
class Line:
    table: str
    name: str
    text: str
    place: str


@dataclass(frozen=True)
class Source:
    """`place` names the whole: a file, or a call in Python."""

    lines: tuple[Line, ...]
    place: str
    name: str = ""
    description: str = ""

    def table(self, table: str) -> list[Line]:
        return [line for line in self.lines if line.table == table]

    def require_constants(self, names: Iterable[str], place: str) -> None:
        known = [line.name for line in self.table("constants")]
        for name in names:
            if name not in known:
                listed = f"Its constants are {', '.join(known)}" if known else "It has no [constants] table"
                raise InputError(f"the model has no constant `{name}`", likely(name, known) or listed, place)

    def with_constants(self, values: Mapping[str, str], place: str) -> "Source":
        """With other values for some of its constants."""
        self.require_constants(values, place)
        lines = (
            replace(line, text=values[line.name], place=place)
            if line.table == "constants" and line.name in values
            else line
            for line in self.lines
        )
        return replace(self, lines=tuple(lines))


def checked_name(text: str, place: str) -> str:
    name = normalise(text).strip()
    if not is_name(name):
        raise InputError(f"`{text[:40]}` cannot be a name", "Use letters, digits and _, and start with a letter", place)
    return name


def assignments(text: str, place: str) -> dict[str, str]:
    """`a=1,w=[1,0]` as names and formulas."""
    pieces, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character in ",;" and not depth:
            pieces.append("")
        else:
            pieces[-1] += character
    found: dict[str, str] = {}
    for piece in filter(str.strip, pieces):
        name, equals, value = piece.partition("=")
        if not equals:
            raise InputError(
                f"`{piece.strip()[:40]}` is not of the form NAME=VALUE", "Write a vector as w=[1,0,0]", place
            )
        name = checked_name(name, place)
        if name in found:
            raise InputError(f"`{name}` is given twice", place=place)
        found[name] = value
    return found
