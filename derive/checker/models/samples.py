"""Points (w, w*) of a model with its vectors whole, and the values of formulas there."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from flint import fmpq, fmpz
from mpmath import mpf

from derive.algebra.domain import Domain, Point, Range
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.vectors import Array, Dot, Loop, Sealed, spelled_out, split_name, starred, symbol
from derive.model.elaboration import Entry
from derive.model.laws import VALUE, Dirichlet, Independent, Law, Sphere
from derive.model.scalars import Variable
from derive.model.truth import Truth
from numeric.effort import Budget
from numeric.evaluate import exact, values_at
from numeric.inert import nesting

Numbers = Any
"""A NumPy array of exact fractions, with no axes for a scalar."""

_DIGITS = 250
"""Of an irrational coordinate. A step of 1e-40 changes a cosine by 1e-80."""
DIGITS_BY_DEPTH = {0: 100, 1: 14, 2: 6}
"""Of a formula, by how deeply its integrals nest."""


def _fraction(x: sp.Expr) -> fmpq:
    x = x if x.is_Rational else exact(values_at(x, [{}], _DIGITS)[0])
    return fmpq(x.p, x.q)


def _rational(x: fmpq) -> sp.Rational:
    return sp.Rational(int(x.p), int(x.q))


def _array(values: Sequence[fmpq], shape: tuple[int, ...]) -> Numbers:
    return np.array(values, dtype=object).reshape(shape)


@dataclass(frozen=True, eq=False)
class Sample:
    """`values` has each entry of the prior under its name, and its true value under the starred name."""

    values: dict[str, Numbers]

    def part(self, name: sp.Symbol, axes: int) -> Numbers:
        """The number or vector of this name. A name with too few indices is that of the first block."""
        stem, index = split_name(name.name)
        whole = self.values.get(stem)
        if whole is None or (lacking := whole.ndim - axes - len(index)) < 0:
            return None
        index = (0,) * lacking + index
        return whole[index] if all(i < n for i, n in zip(index, whole.shape, strict=False)) else None

    def knows(self, formula: sp.Basic) -> bool:
        return all(split_name(name.name)[0] in self.values for name in written_out(formula).free_symbols)

    def number(self, name: sp.Symbol) -> sp.Rational:
        """A letter that is not the model's gets a value between 0.1 and 0.9, which differs from sample to sample."""
        if (found := self.part(name, 0)) is not None:
            return _rational(found)
        seed = str([whole.flat[0] for whole in self.values.values()])
        return sp.Rational(100 + zlib.crc32((name.name + seed).encode()) % 800, 1000)

    def _vector(self, formula: sp.Expr, n: int) -> Numbers:
        if formula.is_Add or formula.is_Mul:
            parts = [self._vector(part, n) for part in formula.args]
            return sum(parts) if formula.is_Add else math.prod(parts)
        if formula.is_Symbol and (found := self.part(formula, 1)) is not None and len(found) == n:
            return found
        return _array([_fraction(formula.xreplace(self.point(formula)))] * n, (n,))

    def point(self, formula: sp.Basic) -> Point:
        return {name: self.number(name) for name in formula.free_symbols}

    def inner(self, product: Dot) -> sp.Rational:
        u, v, n = product.args
        return _rational(np.dot(self._vector(u, int(n)), self._vector(v, int(n))))

    def truth(self) -> Truth:
        """w*, as the rest of the program takes it."""
        return {name.removesuffix("_star"): _entry(x) for name, x in self.values.items() if name.endswith("_star")}

    def swapped(self) -> "Sample":
        """With w at w*'s place too."""
        return Sample({name: self.values[name.removesuffix("_star")] for name in self.values})

    def named(self, formula: sp.Basic) -> dict[str, sp.Expr]:
        """The coordinates that a witness has to give, if they are few."""
        stems = {split_name(name.name)[0] for name in formula.free_symbols}
        found = {
            name + (str(list(index)) if index else ""): _rational(whole[index])
            for name, whole in self.values.items()
            if name in stems or not stems <= self.values.keys()
            for index in np.ndindex(whole.shape if whole.size <= 8 else (9,) + (1,) * (whole.ndim - 1))
            if whole.size <= 8
        }
        return found if len(found) <= 12 and all(x.q < 10**12 for x in found.values()) else {}


def _entry(whole: Numbers) -> Any:
    return Array(whole.shape, lambda index: _rational(whole[index])) if whole.ndim else _rational(whole[()])


@lru_cache(maxsize=64)
def written_out(formula: sp.Basic) -> sp.Basic:
    while loops := formula.atoms(Loop):
        formula = formula.xreplace({loop: loop.written_out() for loop in loops})
    return formula.replace(Sealed, lambda total: total)


def values(formula: sp.Expr, samples: Sequence[Sample]) -> list[mpf]:
    """NaN where it is undefined."""
    formula = written_out(formula)
    products = {product: sp.Dummy(real=True) for product in formula.atoms(Dot)}
    rest = formula.xreplace(products)
    points = [each.point(rest) | {x: each.inner(product) for product, x in products.items()} for each in samples]
    return at_points(rest, points)


def at_points(formula: sp.Expr, points: Sequence[Point]) -> list[mpf]:
    if (digits := DIGITS_BY_DEPTH.get(nesting(formula))) is None:
        raise Undecided("its integrals nest too deeply")
    return values_at(formula, points, digits, Budget(2e7))


def agree(a: mpf, b: mpf, digits: int) -> bool:
    with mpmath.workdps(2 * digits):
        return bool(abs(a - b) <= mpf(10) ** -digits * max(abs(a), abs(b), mpf(1) / 100))


def holds(condition: sp.Basic, sample: Sample) -> bool:
    return condition is sp.true or values(sp.Piecewise((1, condition), (0, True)), [sample])[0] == 1


@lru_cache(maxsize=256)
def _range(law: Law) -> Range:
    return Variable(VALUE, law).range(Domain())


def _ranges(entry: Entry, sample: Sample, star: bool) -> list[Range]:
    """Of each component, given the entries before it."""
    assert isinstance(entry.law, Law | Independent)
    laws = [entry.law] if isinstance(entry.law, Law) else entry.law.laws.flat()

    def placed(formula: sp.Basic) -> sp.Basic:
        names = (formula := spelled_out(formula)).free_symbols - {VALUE}
        return formula.xreplace({w: sample.number(starred(w) if star else w) for w in names})

    found = {law: _range(law.rewritten(placed)) for law in set(laws)}
    return [found[law] for law in laws]


def _on_sphere(rows: Numbers, radius: sp.Expr) -> Numbers:
    unit = fmpz(10) ** _DIGITS
    squares = np.asarray((rows * rows).sum(axis=-1), dtype=object)
    scales = [_fraction(radius) * unit / (square * unit**2).floor().isqrt() for square in squares.flat]
    return rows * _array(scales, (*squares.shape, 1))


def _drawn(entry: Entry, earlier: Sample, star: bool, generator: np.random.Generator, margin: float) -> Numbers:
    size, law = math.prod(entry.shape), entry.law
    if isinstance(law, Sphere | Dirichlet):
        signs = generator.choice((-1, 1) if isinstance(law, Sphere) else (1,), size)
        rows = _array([fmpq(int(k)) for k in signs * generator.integers(5, 40, size)], entry.shape)
        return _on_sphere(rows, law.radius) if isinstance(law, Sphere) else rows / rows.sum()
    units = margin + (1 - 2 * margin) * generator.integers(0, 200, size) / 199
    return _array(list(map(_value, _ranges(entry, earlier, star), units)), entry.shape)


@lru_cache(maxsize=4096)
def _value(own: Range, unit: float) -> fmpq:
    return _fraction(Domain((own,)).exact(np.array([unit]))[VALUE])


def samples(subject: Subject) -> Iterator[Sample]:
    """Unremarkable ones, the same in every run. Later ones come closer to the ends of the prior."""
    generator, given = np.random.default_rng(3), {}
    for name, value in (subject.truth or {}).items():
        flat, shape = (value.flat(), value.shape) if isinstance(value, Array) else ([value], ())
        known = {x: _fraction(x) for x in set(flat)}
        given[starred(symbol(name)).name] = _array([known[x] for x in flat], shape)
    for k in count():
        found = Sample(dict(given))
        for star in (False,) if given else (True, False):
            for entry in subject.model.prior:
                drawn = _drawn(entry, found, star, generator, 0.12 if k < 12 else 0.01)
                found.values[entry.line.name + "_star" * star] = drawn
        yield found


def moved(subject: Subject, origin: Sample, direction: dict[str, Numbers], step: fmpq) -> Sample:
    """With w a step from w*, as far as the prior has room: a coordinate at its edge turns round, and an atom stays."""
    found = Sample(dict(origin.values))
    for entry in subject.model.prior:
        name, law = entry.line.name, entry.law
        star, change = origin.values[f"{name}_star"], direction[name] * step
        if isinstance(law, Sphere):
            found.values[name] = _on_sphere(star + change, law.radius)
        elif isinstance(law, Dirichlet):
            found.values[name] = (shares := np.abs(star + change)) / shares.sum()
        else:
            choices = zip(_ranges(entry, found, False), star.flat, np.asarray(change, dtype=object).flat, strict=True)
            inside = [next((y for y in (x + h, x - h) if _has_room(own, y)), x) for own, x, h in choices]
            found.values[name] = _array(inside, entry.shape)
    return found


@lru_cache(maxsize=256)
def _intervals(own: Range) -> list[tuple[fmpq | None, ...]]:
    parts = own.parts or ((own.low, own.high, 0),)
    return [tuple(None if end.is_infinite else _fraction(end) for end in ends) for *ends, step in parts if step == 0]


def _has_room(own: Range, x: fmpq) -> bool:
    return any((low is None or low < x) and (high is None or x < high) for low, high in _intervals(own))


def direction(subject: Subject, components: Sequence[int]) -> dict[str, Numbers]:
    """From a number for each component of the prior, in order."""
    rest = map(fmpq, map(int, components))
    return {e.line.name: _array([next(rest) for _ in range(math.prod(e.shape))], e.shape) for e in subject.model.prior}


def size_of(subject: Subject) -> int:
    return sum(math.prod(entry.shape) for entry in subject.model.prior)
