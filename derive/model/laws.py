"""Probability laws as data: densities on intervals, masses on lattices, and atoms."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import sympy as sp
from sympy.logic.boolalg import Boolean

from derive.errors import InputError
from derive.language.meaning import Random, number
from derive.language.vectors import Array, Index, elementwise

VALUE = sp.Dummy("value", real=True)
"""The variable that every density and mass function is written in."""

Rewrite = Callable[[sp.Expr], sp.Expr]


@dataclass(frozen=True)
class _Formulas:
    def formulas(self) -> tuple[sp.Expr, ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    def rewritten(self, rewrite: Rewrite) -> Self:
        return type(self)(*map(rewrite, self.formulas()))


@dataclass(frozen=True)
class Continuous(_Formulas):
    """The density `weight` on (low, high)."""

    weight: sp.Expr
    low: sp.Expr
    high: sp.Expr


@dataclass(frozen=True)
class Lattice(_Formulas):
    """The mass weight(k) at shift + scale × k, for each integer k from low to high."""

    weight: sp.Expr
    low: sp.Expr
    high: sp.Expr
    shift: sp.Expr = sp.S.Zero
    scale: sp.Expr = sp.S.One


@dataclass(frozen=True)
class Atom(_Formulas):
    weight: sp.Expr
    value: sp.Expr


Part = Continuous | Lattice | Atom


@dataclass(frozen=True)
class Requirement:
    """`margin` must be positive, or without `strict` at least 0. `subject` is the quantity that `rule` speaks of."""

    margin: sp.Expr
    strict: bool
    subject: sp.Expr
    rule: str
    hint: str = ""

    def rewritten(self, rewrite: Rewrite) -> "Requirement":
        return replace(self, margin=rewrite(self.margin), subject=rewrite(self.subject))


@dataclass(frozen=True)
class Law(Random):
    """The law of one number.

    `own` are the user's own formulas, which must be checked. `arguments`, where known, are functions that the law
    determines: two laws of one form are equal only if these are.
    """

    parts: tuple[Part, ...]
    requirements: tuple[Requirement, ...] = ()
    own: tuple[Continuous | Lattice, ...] = ()
    arguments: tuple[sp.Expr, ...] = ()
    family: str = ""

    @classmethod
    def rule(cls, value: sp.Expr) -> "Law":
        return cls((Atom(sp.S.One, value),))

    def formulas(self) -> tuple[sp.Expr, ...]:
        return tuple(formula for part in self.parts for formula in part.formulas())

    def rewritten(self, rewrite: Rewrite) -> "Law":
        return Law(
            tuple(part.rewritten(rewrite) for part in self.parts),
            tuple(requirement.rewritten(rewrite) for requirement in self.requirements),
            tuple(part.rewritten(rewrite) for part in self.own),
            tuple(map(rewrite, self.arguments)),
            self.family,
        )

    def affine(self, shift: Any, scale: Any) -> Random:
        if isinstance(shift, Array) or isinstance(scale, Array):
            return Independent(elementwise(self.affine, shift, scale))
        shift, scale = number(shift), number(scale)
        if scale == 0:
            return Law.rule(shift)
        parts = tuple(_moved(part, shift, scale) for part in self.parts)
        if not (shift.free_symbols or scale.free_symbols):
            return replace(self, parts=parts)
        moved = replace(self, parts=parts, arguments=(), family="")
        if scale.free_symbols and any(isinstance(part, Continuous) for part in parts):
            rule = "the factor of a continuous law must not be 0"
            hint = "Write a point mass with where or Mixture, as in where(s == 1, Normal(0, 1), 0)"
            moved = replace(moved, requirements=(*self.requirements, Requirement(scale**2, True, scale, rule, hint)))
        if self.family == "Normal":
            mean, variance = self.arguments
            return replace(moved, arguments=(shift + scale * mean, scale**2 * variance), family=self.family)
        return moved

    def unless(self, condition: Boolean, other: Any) -> Random:
        first, second = as_law(other), self

        def choose(a: sp.Expr, b: sp.Expr) -> sp.Expr:
            return sp.Piecewise((a, condition), (b, True))

        chosen = mixture([choose(sp.S.One, sp.S.Zero), choose(sp.S.Zero, sp.S.One)], [first, second])
        requirements = [replace(r, margin=choose(r.margin, sp.S.One)) for r in first.requirements]
        requirements += [replace(r, margin=choose(sp.S.One, r.margin)) for r in second.requirements]
        return replace(chosen, requirements=tuple(requirements))


def as_law(value: Any) -> Law:
    """A scalar law, or a formula as the law of a deterministic rule."""
    if isinstance(value, Random) and not isinstance(value, Law):
        raise InputError("the law of a vector cannot stand here")
    return value if isinstance(value, Law) else Law.rule(number(value))


def mixture(weights: list[sp.Expr], laws: list[Law]) -> Law:
    parts = (
        replace(part, weight=weight * part.weight)
        for weight, law in zip(weights, laws, strict=True)
        for part in law.parts
    )
    return Law(
        tuple(part for part in parts if part.weight != 0),
        tuple(requirement for law in laws for requirement in law.requirements),
        tuple(part for law in laws for part in law.own),
    )


def _moved(part: Part, shift: sp.Expr, scale: sp.Expr) -> Part:
    if isinstance(part, Atom):
        return Atom(part.weight, shift + scale * part.value)
    if isinstance(part, Lattice):
        return replace(part, shift=shift + scale * part.shift, scale=scale * part.scale)

    def image(end: sp.Expr, side: int) -> sp.Expr:
        return side * end if end in (sp.oo, -sp.oo) else shift + scale * end

    ends = ((part.low, part.high), (part.high, part.low))
    low, high = (sp.Piecewise((image(kept, 1), scale > 0), (image(swapped, -1), True)) for kept, swapped in ends)
    return Continuous(part.weight.xreplace({VALUE: (VALUE - shift) / scale}) / sp.Abs(scale), low, high)


class Vector(Random):
    """The law of a vector or a matrix."""

    shape: Index

    def unless(self, condition: Boolean, other: Any) -> Random:
        raise InputError("where cannot choose between laws of vectors", "Put where inside the law's arguments")


class Independent(Vector):
    """Independent components. `common` is their one law, if they are known to share it."""

    def __init__(self, laws: Array, common: Law | None = None) -> None:
        self.laws, self.common, self.shape = laws, common, laws.shape

    @classmethod
    def repeated(cls, law: Law, shape: Index) -> "Independent":
        return cls(Array(shape, lambda _: law), law)

    def affine(self, shift: Any, scale: Any) -> Random:
        if self.common and isinstance(moved := self.common.affine(shift, scale), Law):
            return Independent.repeated(moved, self.shape)
        return Independent(elementwise(Law.affine, self.laws, shift, scale))


class Sphere(Vector):
    """Uniform on a sphere, independently for each row."""

    def __init__(self, shape: Index, radius: sp.Expr = sp.S.One) -> None:
        self.shape, self.radius = shape, radius

    def affine(self, shift: Any, scale: Any) -> Random:
        if shift != 0 or not (isinstance(scale, sp.Expr) and scale.is_number and scale != 0):
            raise InputError("a Sphere can only be scaled by a constant", "Shift or scale the vector where it is used")
        return Sphere(self.shape, abs(scale) * self.radius)


class Dirichlet(Vector):
    def __init__(self, weights: list[sp.Expr]) -> None:
        self.weights, self.shape = weights, (len(weights),)

    def affine(self, shift: Any, scale: Any) -> Random:
        if (shift, scale) != (0, 1):
            raise InputError("a Dirichlet law cannot be shifted or scaled", "Do that where the vector is used")
        return self
