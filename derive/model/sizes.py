"""The shapes of a model's entries as formulas in some of its constants, if it keeps its form as those change.

It does if sizes that must match are the same formula, and every index into an axis of changing length is the
variable of a loop over just that length, which is used for nothing else.
"""

from collections.abc import Iterator
from typing import Any

import sympy as sp

from derive.errors import InputError, Undecided
from derive.language.meaning import Interpreter
from derive.language.printing import display
from derive.language.syntax import Node, parse
from derive.language.vectors import Array, symbol
from derive.model.elaboration import Elaborated
from derive.model.entries import LAW_NAMES

Shape = tuple[sp.Expr, ...]


def axis(name: str, k: int) -> sp.Symbol:
    """The length of axis k of an entry."""
    return sp.Symbol(f"{name}:{k}")


class Sizes:
    """`axes` gives each `axis` as a formula. `in_laws` are the named constants that are also used as numbers."""

    def __init__(self, model: Elaborated, names: tuple[str, ...]) -> None:
        self.values = {symbol(name): model.constants[name] for name in names}
        if any(isinstance(value, Array) for value in self.values.values()):
            raise Undecided("a constant that is a list cannot be a symbol")
        self._constants: dict[str, Any] = {}
        self._shapes: dict[str, Shape] = {}
        self._loops: dict[str, sp.Expr] = {}
        self._used: set[sp.Symbol] = set()
        trees = {line.name: parse(line.text) for line in model.source.lines}
        for name, value in model.constants.items():
            if isinstance(value, Array):
                self._shapes[name] = self._shape(trees[name])
                self._constants[name] = value
            else:
                self._constants[name] = symbol(name) if name in names else self._number(trees[name])
        self.axes: dict[sp.Symbol, sp.Expr] = {}
        self.last_axes: list[sp.Symbol] = []
        for entry in (*model.prior, *model.inputs, *model.outputs):
            name = entry.line.name
            shape = self._shapes[name] = self._shape(trees[name])
            if tuple(length.xreplace(self.values) for length in shape) != entry.shape:
                raise Undecided(f"the size of {name} could not be followed")
            self.axes |= {axis(name, k): length for k, length in enumerate(shape)}
            self.last_axes += [axis(name, len(shape) - 1)] * bool(shape)
        self.in_laws = [name for name in names if symbol(name) in self._used]

    def _number(self, node: Node) -> sp.Expr:
        try:
            value = Interpreter(self._constants).value(node)
        except InputError:
            value = None
        if not isinstance(value, sp.Expr):
            raise Undecided("a size or a constant is not a plain formula in the other constants")
        return value

    def _matched(self, a: sp.Expr, b: sp.Expr) -> sp.Expr:
        if sp.cancel(a - b) != 0:
            raise Undecided(f"the sizes {display(a)} and {display(b)} must match, and do only at some values")
        return a

    def _broadcast(self, shapes: list[Shape]) -> Shape:
        longest = max(shapes, key=len, default=())
        for shape in shapes:
            for a, b in zip(reversed(longest), reversed(shape), strict=False):
                self._matched(a, b)
        return longest

    def _shape(self, node: Node) -> Shape:
        if node.kind == "name":
            if node.text in self._loops and self._loops[node.text].free_symbols:
                raise Undecided(f"`{node.text}` is used as a number, so the terms of its loop may differ")
            if node.text not in self._loops and isinstance(value := self._constants.get(node.text), sp.Expr):
                self._used |= value.free_symbols
            return () if node.text in self._loops else self._shapes.get(node.text, ())
        if node.kind in ("index", "loop", "call"):
            return {"index": self._index, "loop": self._loop, "call": self._call}[node.kind](node)
        shapes = [self._shape(part) for part in node.parts]
        if node.kind == "list":
            return (sp.S(len(shapes)), *self._broadcast(shapes))
        if node.kind == "chain" and "@" in node.signs:
            shape = shapes[0]
            for sign, other in zip(node.signs, shapes[1:], strict=True):
                shape = self._contracted(shape, other) if sign == "@" else self._broadcast([shape, other])
            return shape
        return self._broadcast(shapes)

    def _contracted(self, a: Shape, b: Shape) -> Shape:
        if not (a and b):
            raise Undecided("a product of vectors could not be followed")
        self._matched(a[-1], b[0])
        return a[:-1] + b[1:]

    def _index(self, node: Node) -> Shape:
        target, *places = node.parts
        shape = self._shape(target)
        for place, length in zip(places, shape, strict=False):
            if place.kind == "name" and place.text in self._loops:
                if length.free_symbols or self._loops[place.text].free_symbols:
                    self._matched(self._loops[place.text], length)
            elif length.free_symbols or any(self._changing(place)):
                raise Undecided("some components of a vector are picked out from the others")
        return shape[len(places) :]

    def _changing(self, node: Node) -> Iterator[sp.Symbol]:
        for name in node.names():
            value = self._loops.get(name, self._constants.get(name))
            yield from value.free_symbols if isinstance(value, sp.Expr) else ()

    def _loop(self, node: Node) -> Shape:
        body, over = node.parts
        outer = self._loops, self._shapes
        length, *row = self._shape(over)
        if over.kind == "call" and over.text.lower() == "range":
            self._loops = self._loops | {node.text: length}
        else:
            self._shapes = self._shapes | {node.text: tuple(row)}
        inner = self._shape(body)
        self._loops, self._shapes = outer
        return (length * inner[0], *inner[1:]) if node.signs else (length, *inner)

    def _call(self, node: Node) -> Shape:
        name = node.text.lower()
        if name == "range":
            ends = [self._number(part) for part in node.parts]
            if not any(end.free_symbols for end in ends):
                return (sp.S(len(range(*ends))),)
            if ends[:-1] not in ([], [0]):
                raise Undecided("a range of changing length does not start at 0")
            return (ends[-1],)
        size = next((p.parts[0] for p in node.parts if p.kind == "keyword" and p.text.lower() == "size"), None)
        args = [p.parts[0] if p.kind == "keyword" else p for p in node.parts if p.parts[:1] != (size,)]
        rows = () if size is None else tuple(map(self._number, size.parts if size.kind == "list" else [size]))
        if name == "sphere":
            return (*rows, self._number(args[0]))
        shapes = [self._shape(arg) for arg in args]
        if name == "dot":
            return self._contracted(*shapes)
        if name in ("sum", "prod", "min", "max") and len(shapes) == 1:
            return shapes[0][1:]
        if name in ("categorical", "mixture"):
            return rows
        return self._broadcast([rows, *shapes] if name in LAW_NAMES else shapes)
