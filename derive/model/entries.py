"""The law that one entry of a model follows."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from derive.errors import InputError
from derive.language.meaning import Interpreter, Random, integer, likely, number
from derive.language.syntax import Node
from derive.language.vectors import Array, Index, check_size, describe, elementwise
from derive.model.families import FAMILIES
from derive.model.labels import labels
from derive.model.laws import (
    VALUE,
    Atom,
    Continuous,
    Dirichlet,
    Independent,
    Lattice,
    Law,
    Requirement,
    Sphere,
    as_law,
    mixture,
)

_SIGNATURES = {
    "Categorical": "p",
    "Mixture": "weights laws",
    "Flip": "rule eta",
    "Density": "formula low high",
    "Mass": "formula low high",
    "Sphere": "n",
    "Dirichlet": "a|alpha",
}
LAW_NAMES = {name.lower(): name for name in [*(family.name for family in FAMILIES.values()), *_SIGNATURES]}
_MOST_WEIGHTS_CHECKED = 8
_OTHER_NAMES = {"gaussian": "Normal", "gauss": "Normal", "n": "Normal", "u": "Uniform", "t": "StudentT"}


class EntryReader(Interpreter):
    """Reads the formula of the entry `name`.

    `discrete` gives the values of names that have only a few, and `simplices` the components of each Dirichlet vector.
    """

    def __init__(
        self,
        names: Mapping[str, Any],
        name: str,
        discrete: Mapping[sp.Symbol, frozenset[sp.Expr]],
        simplices: Collection[frozenset[sp.Symbol]] = (),
    ) -> None:
        super().__init__(names)
        self.name, self.discrete, self.simplices = name, discrete, simplices

    def law(self, node: Node) -> Random:
        value = self.value(node)
        if isinstance(value, Array):
            return Independent(elementwise(as_law, value))
        return value if isinstance(value, Random) else as_law(value)

    def unknown_name(self, name: str) -> InputError:
        if name == self.name:
            return InputError(
                f"`{name}` cannot be used in its own law", "Only the formula of Density or Mass may use it"
            )
        if name.lower() in LAW_NAMES:
            return InputError(
                f"unknown name `{name}`", f"If you meant the law, give its arguments: {LAW_NAMES[name.lower()]}(...)"
            )
        return super().unknown_name(name)

    def special(self, node: Node) -> Any:
        key = node.text.lower()
        if key not in LAW_NAMES:
            if key in _OTHER_NAMES and node.text not in self.names:
                raise InputError(f"unknown law `{node.text}`", f"Did you mean `{_OTHER_NAMES[key]}`?")
            raise self.unknown_call(node.text, LAW_NAMES.values())
        title = LAW_NAMES[key]
        names = FAMILIES[key].names if key in FAMILIES else [n.split("|") for n in _SIGNATURES[title].split()]
        parts, size = _bound(title, names, node.parts)
        shape = self._shape(size) if size else ()
        if key == "sphere":
            return Sphere(check_size((*shape, _positive(self.value(parts[0]), "the dimension of a Sphere"))))
        if key == "dirichlet":
            return _dirichlet(self.value(parts[0]), shape)
        if key in FAMILIES:
            law = elementwise(lambda *args: FAMILIES[key].law(*map(number, args)), *map(self.value, parts))
        elif key in ("density", "mass"):
            law = self._own(Continuous if key == "density" else Lattice, *parts)
        elif key == "flip":
            law = elementwise(self._flip, *map(self.value, parts))
        else:
            weights = _vector(self.value(parts[0]), f"the weights of {title}")
            laws = self._components(parts[1]) if key == "mixture" else [Law.rule(sp.S(k)) for k in range(len(weights))]
            is_simplex = frozenset(weights) in self.simplices and len(set(weights)) == len(weights)
            law = _weighted(title, weights, laws, is_simplex)
        if isinstance(law, Array):
            return Independent(elementwise(lambda each, _: each, law, Array(shape or law.shape, lambda _: None)))
        return Independent.repeated(law, shape) if shape else law

    def _shape(self, node: Node) -> Index:
        size = self.value(node)
        lengths = size.items() if isinstance(size, Array) else [size]
        if len(lengths) not in (1, 2):
            raise InputError("a size is n, or (rows, columns)")
        return check_size(tuple(_positive(length, "a size") for length in lengths))

    def _components(self, node: Node) -> list[Law]:
        laws = self.value(node)
        if not isinstance(laws, Array) or len(laws.shape) != 1:
            raise InputError("Mixture takes a list of weights and a list of laws")
        return [as_law(item) for item in laws.items()]

    def _own(self, kind: type[Continuous] | type[Lattice], formula: Node, *limits: Node) -> Any:
        self.names = self.names.new_child({self.name: VALUE})
        weight = self.value(formula)
        self.names = self.names.parents

        def law(*args: Any) -> Law:
            part = kind(*map(number, args))
            width = part.high - part.low
            if width is sp.nan:
                raise InputError("the lower limit must be below the upper limit")
            rule = "the width high - low of the range must be positive"
            return Law((part,), (Requirement(width, kind is Continuous, width, rule),), (part,))

        return elementwise(law, weight, *map(self.value, limits))

    def _flip(self, rule: Any, eta: Any) -> Law:
        rule, eta = number(rule), number(eta)
        values = labels(rule, self.discrete)
        if values is not None and len(values) == 3 and isinstance(rule, sp.sign):
            values -= {sp.S.Zero}
        if values is None or len(values) != 2:
            raise InputError("Flip needs a rule that takes exactly two values", "Use sign(...) or a comparison")
        text = "the argument `eta` of Flip is a probability, and must stay in the range from 0 to 1"
        requirements = tuple(Requirement(margin, False, eta, text) for margin in (eta, 1 - eta))
        return replace(
            mixture([1 - eta, eta], [Law.rule(rule), Law.rule(sp.Add(*values) - rule)]), requirements=requirements
        )


def _bound(title: str, names: list[list[str]], parts: tuple[Node, ...]) -> tuple[list[Node], Node | None]:
    """The arguments in order, and the size."""
    usage = f"Write {title}({', '.join(aliases[0] for aliases in names)})"
    given = dict(enumerate(part for part in parts if part.kind != "keyword"))
    if len(given) > len(names):
        raise InputError(f"{title} takes {len(names)} argument{'s' * (len(names) > 1)}, not {len(given)}", usage)
    places = {alias: i for i, aliases in enumerate([*names, ["size"]]) for alias in aliases}
    for part in parts:
        if part.kind == "keyword":
            if part.text.lower() not in places:
                raise InputError(
                    f"{title} has no argument `{part.text}`", f"{likely(part.text, places)} {usage}".strip()
                )
            if places[part.text.lower()] in given:
                raise InputError(f"the argument `{part.text}` of {title} is given twice", usage)
            given[places[part.text.lower()]] = part.parts[0]
    for i, aliases in enumerate(names):
        if i not in given:
            raise InputError(f"{title} is missing its argument `{aliases[0]}`", usage)
    return [given[i] for i in range(len(names))], given.get(len(names))


def _positive(value: Any, what: str) -> int:
    if integer(value, what) < 1:
        raise InputError(f"{what} must be positive")
    return int(value)


def _vector(value: Any, what: str) -> list[sp.Expr]:
    shape = value.shape if isinstance(value, Array) else ()
    if len(shape) != 1 or not shape[0]:
        raise InputError(f"{what} must be a list of numbers, not {describe(shape)}", "Write [a, b, ...]")
    return [number(item) for item in value.items()]


def _dirichlet(weights: Any, shape: Index) -> Dirichlet:
    found = _vector(weights, "the argument of Dirichlet")
    if shape:
        raise InputError("Dirichlet takes no size", "Declare one entry for each row")
    if len(found) < 2:
        raise InputError("Dirichlet needs at least two weights")
    return Dirichlet(found)


def _weighted(title: str, weights: list[sp.Expr], laws: list[Law], is_simplex: bool) -> Law:
    if len(weights) != len(laws):
        raise InputError(f"{title} has {len(weights)} weights for {len(laws)} laws")
    total, law = sp.Add(*weights), mixture(weights, laws)
    requirements = [Requirement(w, False, w, f"a probability in {title} must not be negative") for w in weights]
    requirements.append(
        Requirement(
            -abs(sp.expand(total) - 1), False, total, f"the probabilities in {title} must sum to 1 (be normalised)"
        )
    )
    if is_simplex and len(weights) > _MOST_WEIGHTS_CHECKED:
        requirements = []
    atoms = all(isinstance(part, Atom) for part in law.parts) and title == "Categorical"
    return replace(law, requirements=(*requirements, *law.requirements), arguments=tuple(weights) if atoms else ())
