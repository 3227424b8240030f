"""Vectors and matrices that stay whole: a vector of 10,000 components is one symbol until a component is asked for."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, cast

import sympy as sp

from derive.errors import InputError
from derive.language import limits

Index = tuple[int, ...]
Place = tuple[int | str, ...]
"""An index that may hold the letter of a loop, as in w[k]."""


class Dot(sp.Function):  # type: ignore[misc]
    """Dot(u, v, n): the inner product of two whole vectors of n components, or of sums of such vectors."""

    is_real = True

    def spelled_out(self) -> sp.Expr:
        u, v, n = self.args
        names = self.free_symbols
        places = ({name: component(name, (i,)) for name in names} for i in range(n))
        return sp.Add(*(u.xreplace(place) * v.xreplace(place) for place in places))


class Sealed(sp.Function):  # type: ignore[misc]
    """A sum over hundreds of units, which SymPy would otherwise search for its sign and parity at every turn."""

    is_real = True


class Loop(sp.Function):  # type: ignore[misc]
    """Loop(body, k, n): the body for k in range(n), joined. Its names may hold the letter, as w[k] does."""

    is_real = True
    word: str
    join: type

    def written_out(self) -> sp.Expr:
        body, k, n = self.args
        return self.join(*(body.xreplace({k: sp.S(i)} | reindexed(body, k.name, i)) for i in range(n)))


class Total(Loop):
    word, join = "sum", sp.Add


class Product(Loop):
    word, join = "prod", sp.Mul


def symbol(name: str) -> sp.Symbol:
    return sp.Symbol(name, real=True)


def component(whole: sp.Symbol, index: Place) -> sp.Symbol:
    """w[0] from w, and A[0, 1] from A or from its row A[0]."""
    if not index:
        return whole
    stem = whole.name[:-1] + ", " if whole.name.endswith("]") else whole.name + "["
    return symbol(stem + ", ".join(map(str, index)) + "]")


def split_name(name: str) -> tuple[str, Index]:
    """("A", (0, 1)) from "A[0, 1]"."""
    stem, place = split_place(name)
    index = tuple(i for i in place if isinstance(i, int))
    return (stem, index) if index == place else (name, ())


def split_place(name: str) -> tuple[str, Place]:
    """("A", ("k", 1)) from "A[k, 1]"."""
    stem, _, rest = name.partition("[")
    return stem, tuple(int(i) if i.isdigit() else i for i in rest[:-1].split(", ")) if rest else ()


def reindexed(expression: sp.Basic, letter: str, value: int | str) -> dict[sp.Symbol, sp.Symbol]:
    """What to put for each name that has this letter as an index."""
    places = {name: split_place(name.name) for name in expression.free_symbols}
    return {
        name: component(symbol(stem), tuple(value if i == letter else i for i in index))
        for name, (stem, index) in places.items()
        if letter in index
    }


def starred(parameter: sp.Symbol) -> sp.Symbol:
    """The true value: w_star from w, and w_star[0] from w[0]."""
    stem, index = split_place(parameter.name)
    return component(symbol(stem + "_star"), index)


def dot(u: sp.Symbol, v: sp.Symbol, n: int) -> sp.Expr:
    return Dot(*sorted((u, v), key=lambda vector: vector.name), n)


def spelled_out(expression: sp.Basic) -> sp.Basic:
    """With every loop and every inner product written in components."""
    while loops := expression.atoms(Loop):
        expression = expression.xreplace({loop: loop.written_out() for loop in loops})
    expression = expression.replace(Sealed, lambda total: total) if expression.has(Sealed) else expression
    return expression.xreplace({product: product.spelled_out() for product in expression.atoms(Dot)})


def gathered(total: sp.Expr, shapes: Mapping[str, Index]) -> sp.Expr:
    """A sum with each complete u[0]*v[0] + u[1]*v[1] + ... replaced by the inner product that it spells."""
    groups: dict[tuple[sp.Expr, sp.Symbol, sp.Symbol, int], list[sp.Expr]] = defaultdict(list)
    for term in sp.Add.make_args(total):
        factors = [f for f in sp.Mul.make_args(term) if f.is_Symbol and f.name.endswith("]")]
        if len(factors) != 2:
            continue
        (u, i), (v, j) = sorted((split_place(factor.name) for factor in factors), key=str)
        if i[-1] == j[-1] and u in shapes and v in shapes and shapes[u][-1] == shapes[v][-1]:
            rows = component(symbol(u), i[:-1]), component(symbol(v), j[:-1])
            groups[term / sp.Mul(*factors), *rows, shapes[u][-1]].append(term)
    for (scale, u, v, n), terms in groups.items():
        if len(terms) == n:
            total = total - sp.Add(*terms) + scale * dot(u, v, n)
    return total


@dataclass(frozen=True)
class Array:
    """Elements are made on demand. A declared vector or matrix also has the symbol of its `whole`."""

    shape: Index
    element: Callable[[Index], Any]
    whole: sp.Symbol | None = None

    @classmethod
    def declared(cls, whole: sp.Symbol, shape: Index) -> "Array":
        return cls(shape, lambda index: component(whole, index), whole)

    @classmethod
    def of(cls, items: list[Any]) -> "Array":
        shapes = {item.shape if isinstance(item, Array) else () for item in items}
        if len(shapes) > 1:
            raise InputError("the rows of this list differ in length")
        inner = shapes.pop() if shapes else ()
        return cls((len(items), *inner), lambda i: items[i[0]].element(i[1:]) if inner else items[i[0]])

    def generic(self, letters: Place) -> Any:
        """The element at an index of letters. None unless one rule makes every element, as it does not for a list."""
        try:
            return self.element(cast(Index, letters))
        except TypeError:
            return None

    def indices(self) -> Iterator[Index]:
        return product(*map(range, self.shape))

    def items(self) -> list[Any]:
        return [self.at((i,)) for i in range(self.shape[0])]

    def flat(self) -> list[Any]:
        return [self.element(index) for index in self.indices()]

    def at(self, index: Index) -> Any:
        """An element, or a row."""
        if len(index) > len(self.shape):
            raise InputError(f"too many indices for {describe(self.shape)}")
        for i, n in zip(index, self.shape, strict=False):
            if not -n <= i < n:
                raise InputError(f"index {i} is out of range for {describe(self.shape)}", "Indices start at 0")
        index = tuple(i % n for i, n in zip(index, self.shape, strict=False))
        if len(index) == len(self.shape):
            return self.element(index)
        whole = component(self.whole, index) if self.whole is not None else None
        return Array(self.shape[len(index) :], lambda rest: self.element(index + rest), whole)


def describe(shape: Index) -> str:
    if len(shape) == 1:
        return f"a vector of {shape[0]}"
    return f"a {' × '.join(map(str, shape))} matrix" if shape else "a number"


def check_size(shape: Index) -> Index:
    if math.prod(shape) > limits.LENGTH:
        raise InputError(f"the size is too large: the limit is {limits.LENGTH:,} components")
    return shape


def elementwise(function: Callable[..., Any], *args: Any) -> Any:
    """Apply to matching components. A number goes with every component, and a vector with every row."""
    shapes = [arg.shape for arg in args if isinstance(arg, Array)]
    if not shapes:
        return function(*args)
    shape = max(shapes, key=len)
    for other in shapes:
        if other != shape[len(shape) - len(other) :]:
            raise InputError(f"the sizes do not match: {describe(shape)} and {describe(other)}")

    def element(index: Index) -> Any:
        return function(*(a.element(index[len(shape) - len(a.shape) :]) if isinstance(a, Array) else a for a in args))

    return Array(shape, element)
