"""One side of a claim as a formula like the derivation's own: in the model's names, and with its vectors whole.

The product of two vectors is their inner product, and the absolute value of one is its length.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import sympy as sp

from derive.checker import terms
from derive.checker.conditions import TRUE, all_of
from derive.checker.interpreter import Interpreter
from derive.checker.terms import Term
from derive.checker.vocabulary import spelt
from derive.errors import InputError
from derive.language import limits
from derive.language.claims import Definition
from derive.language.syntax import Node
from derive.language.vectors import Dot, Index, Place, Product, Total, component, spelled_out, split_place, symbol
from derive.model.elaboration import Elaborated
from numeric import inert

Mean = sp.Function("mean", real=True)
"""An average over the inputs."""


def shapes_of(model: Elaborated) -> dict[str, Index]:
    return {entry.line.name + star: entry.shape for entry in model.prior for star in ("", "_star")}


class Formulas(Interpreter):
    """`known` are formulas of the derivation, whose letters a claim may use. In a `part`, they say what is a vector."""

    def __init__(
        self, model: Elaborated, definitions: Mapping[str, Definition], known: Iterable[sp.Basic] = (), part: str = ""
    ) -> None:
        super().__init__(definitions, {})
        whole = sp.Tuple(*known)
        self._shapes = shapes_of(model)
        self._constants = {spelt(name): x for name, x in model.constants.items() if isinstance(x, sp.Expr)}
        stems = {split_place(name.name)[0] for name in whole.free_symbols} | self._shapes.keys()
        self._stems = {spelt(stem): stem for stem in sorted(stems, key=self._shapes.__contains__)}
        # On a page, the derivation's η1 is η_1.
        self._stems |= {spelt(re.sub(r"(?<=^\D)(?=\d)", "_", stem)): stem for stem in stems - self._shapes.keys()}
        self._lengths = {name: int(each.args[2]) for each in whole.atoms(Dot) for name in each.free_symbols}
        self._in_part = part in ("block", "set")

    def formula(self, node: Node) -> sp.Basic:
        if (node.kind, node.text) == ("call", "matrix"):
            if len({(row.kind, len(row.parts)) for row in node.parts}) != 1 or node.parts[0].kind != "list":
                raise InputError("the rows of the matrix differ in length")
            return sp.ImmutableMatrix([list(map(self.formula, row.parts)) for row in node.parts])
        if self._length(value := self.term(node).value):
            raise InputError("a vector stands where a number is needed", "Write its length, or an inner product")
        return _for_quadrature(value)

    def test(self, node: Node) -> sp.Basic:
        return _for_quadrature(self._boolean(node))

    def variable(self, name: str) -> Term:
        if name in self.bound:
            return self.bound[name]
        if (own := self._own(name)) is None:
            return Term(self._constants.get(spelt(name), symbol(name)), TRUE)
        return Term(own, TRUE)

    def _own(self, name: str) -> sp.Symbol | None:
        """w_star[0, 1] from w_0_1_star."""
        words = spelt(name).split("_")
        digits = [at for at, word in enumerate(words) if word.isdigit()]
        for kept in range(len(digits), -1, -1):
            stem = self._stems.get("_".join(word for at, word in enumerate(words) if at not in digits[kept:]))
            if stem is not None:
                return self._component(symbol(stem), tuple(int(words[at]) for at in digits[kept:]))
        return None

    def _component(self, whole: sp.Symbol, index: Place) -> sp.Symbol:
        stem, place = split_place((found := component(whole, index)).name)
        shape = self._shapes.get(stem)
        if shape is not None and not self._in_part:
            numbered = [(i, n) for i, n in zip(place, shape, strict=False) if isinstance(i, int)]
            if len(place) > len(shape) or any(i >= n for i, n in numbered):
                raise InputError(f"the model has no component `{found.name}`", "Indices start at 0")
        return found

    def _index(self, node: Node) -> Term:
        whole, *index = (self.term(part).value for part in node.parts)
        if not whole.is_Symbol or not all(i.is_Symbol or (i.is_Integer and i >= 0) for i in index):
            raise InputError("only a vector has components, and its indices are whole numbers")
        return Term(self._component(whole, tuple(i.name if i.is_Symbol else int(i) for i in index)), TRUE)

    def _length(self, value: sp.Basic) -> int:
        """Its number of components, or 0 for a number."""
        if value.is_Symbol and (self._in_part or split_place(value.name)[0] not in self._shapes):
            return self._lengths.get(value, 0)
        if value.is_Symbol:
            stem, index = split_place(value.name)
            if len(shape := self._shapes.get(stem, ())[len(index) :]) > 1:
                raise InputError(f"`{value.name}` is a matrix", "Write its rows or its entries")
            return shape[0] if shape and not value.is_Dummy else 0
        return 0 if isinstance(value, Dot) else max(map(self._length, value.args), default=0)

    def _dot(self, u: sp.Expr, v: sp.Expr) -> sp.Expr:
        if (n := self._length(u)) != self._length(v) or not n:
            raise InputError("an inner product needs two vectors of one size")
        product = Dot(u, v, n)
        # A bound variable has no value of its own at a sample.
        return spelled_out(product) if product.atoms(sp.Dummy) else product

    def _chain(self, node: Node) -> Term:
        if node.signs[0] not in ("*", "/"):
            return super()._chain(node)
        factors, waiting = [], None
        terms = [self.term(part) for part in node.parts]
        for sign, (value, _) in zip(("*", *node.signs), terms, strict=True):
            if sign not in ("*", "/") or (sign == "/" and self._length(value)):
                raise InputError("vectors are only added, scaled, and multiplied as inner products")
            if not self._length(value):
                factors.append(value if sign == "*" else 1 / value)
            elif waiting is None:
                waiting = value
            else:
                factors.append(self._dot(waiting, value))
                waiting = None
        return Term(sp.Mul(*factors, 1 if waiting is None else waiting), all_of(*(term.needs for term in terms)))

    def _call(self, node: Node) -> Term:
        name, parts = node.text, node.parts
        if name == "mean" and len(parts) == 1:
            return Term(Mean(self.term(parts[0]).value), TRUE)
        if name == "dot" and len(parts) == 2:
            return Term(self._dot(*(self.term(part).value for part in parts)), TRUE)
        if name == "abs" and len(parts) == 1 and self._length(inside := self.term(parts[0]).value):
            return Term(sp.sqrt(self._dot(inside, inside)), TRUE)
        return super()._call(node)

    def _ranged(self, kind: type[terms.Operator], parts: tuple[Node, ...]) -> Term:
        """The letter of a finite sum or product may be an index."""
        if kind is terms.Integral or len(parts) != 2 or parts[1].kind != "list" or len(parts[1].parts) != 3:
            return super()._ranged(kind, parts)
        letter, *ends = parts[1].parts
        low, high = (self.term(end).value for end in ends)
        if not (low.is_Integer and high.is_Integer and high - low <= limits.LENGTH):
            return super()._ranged(kind, parts)

        def body(k: sp.Expr) -> sp.Expr:
            with self._binding({letter.text: Term(k, TRUE)}):
                return self.term(parts[0]).value

        loop = Total if kind is terms.Sum else Product
        if low == 0 and letter.text not in self._shapes and letter.text not in self.bound:
            # It stays whole, as in the derivation, unless an index is a formula such as k + 1.
            with suppress(InputError):
                return Term(loop(body(symbol(letter.text)), symbol(letter.text), high + 1), TRUE)
        return Term(loop.join(*(body(sp.Integer(k)) for k in range(low, high + 1))), TRUE)


def _for_quadrature(e: sp.Basic) -> sp.Basic:
    """With the integrals and sums of `numeric`."""
    if not e.has(terms.Operator, terms.Pinned, terms.Remainder):
        return e
    if isinstance(e, terms.Integral | terms.Sum):
        kind = inert.Integral if isinstance(e, terms.Integral) else inert.Sum
        return kind(_for_quadrature(e.body), (e.variable, _for_quadrature(e.low), _for_quadrature(e.high)))
    if isinstance(e, terms.Operator | terms.Remainder):
        raise InputError("limits, derivatives and O() are read only in a model's scalar coordinates")
    return _for_quadrature(e.args[0]) if isinstance(e, terms.Pinned) else e.func(*map(_for_quadrature, e.args))
