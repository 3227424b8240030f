"""The names that a model brings to a derivation: its parameters and constants, Δ, D_Q, J, γ and d."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import sympy as sp

from derive.asymptotics.vectors.wide import MEAN_ANGLE
from derive.checker import quantities
from derive.checker.conditions import TRUE, Condition, NonNegative, Whole, all_of, needs_of
from derive.checker.interpreter import Interpreter
from derive.checker.terms import Operator, Term, written
from derive.distance.subject import Question, Subject, subject_of
from derive.distance.symmetry import ANGLE
from derive.errors import InputError, Undecided
from derive.language.syntax import Node, normalise
from derive.language.tex.vocabulary import GREEK_CHARACTERS
from derive.model.laws import Sphere
from derive.model.source import Source

DeltaCheck = Callable[[Subject, float], tuple[bool | None, str] | None]
"""Whether the model's Δ agrees with quadrature of its definition, with a sentence, if so many seconds tell."""

_QUANTITIES = {"Delta": "Delta", "D": "D_Q", "D_Q": "D_Q", "D_P": "D_Q", "J": "J", "d": "d", "gamma": "gamma"}
_QUANTITIES["Delta_infty"] = "Delta_infty"
_FUNCTIONS = ("Delta", "D_Q", "J")


def spelt(name: str) -> str:
    """θ_star as theta_star and w_star[0] as w_0_star, so that either spelling finds a name."""
    if indexed := re.fullmatch(r"(.+?)((?:_(?:tilde|hat|bar|check|cal|bold|star))*)\[([\d, ]+)\]", name):
        name = "_".join([indexed[1], *indexed[3].split(", ")]) + indexed[2]
    return re.sub(r"^.(?![^\W_])", lambda letter: GREEK_CHARACTERS.get(letter[0], letter[0]), name)


def _parts(node: Node) -> Iterator[Node]:
    yield node
    for part in node.parts:
        yield from _parts(part)


@lru_cache(maxsize=16)
def _coordinates(subject: Subject) -> dict[str, sp.Expr]:
    """Each parameter and its true value, by name. One that the others fix is a formula in them."""
    try:
        model = subject.scalars
    except Undecided:
        return {}
    found = {spelt(w.name): value for w, value in (*((w, w) for w in model.symbols), *model.solved.items())}
    if subject.point is None:
        found |= {f"{name}_star": v.xreplace(model.stars) for name, v in found.items()}
    elif not subject.symmetry:
        found |= {f"{name}_star": v.xreplace(subject.point) for name, v in found.items()}
    return found


def renamed(source: Source, names: Mapping[str, str]) -> Source:
    """The same model with other names. A function or a keyword argument keeps its own."""
    for name in names.keys() - {line.name for line in source.lines}:
        raise InputError(f"the model has no name `{name[:40]}`")
    names = {**names, **{f"{old}_star": f"{new}_star" for old, new in names.items()}}
    lines = (
        replace(line, name=names.get(line.name, line.name), text=in_names(line.text, names)) for line in source.lines
    )
    return replace(source, lines=tuple(lines))


def in_names(formula: str, names: Mapping[str, str]) -> str:
    word = r"(?<![\w.])[^\W\d]\w*(?!\w|\s*(?:\(|=(?!=)))"
    return re.sub(word, lambda found: names.get(found[0], found[0]), normalise(formula)) if names else formula


@dataclass(frozen=True)
class ModelVocabulary:
    source: Source
    at: tuple[tuple[str, str], ...] = ()

    @property
    def subject(self) -> Subject:
        return subject_of(Question(self.source, self.at))

    @property
    def declared(self) -> set[str]:
        return {spelt(line.name) for line in self.source.lines if line.table != "distance"}

    def ranges(self, interpreter: Interpreter) -> list[Condition]:
        try:
            return [self._placed(condition, interpreter) for condition in quantities.ranges(self.subject)]
        except Undecided:
            return []

    def notes(self, *nodes: Node) -> list[str]:
        found = []
        for name in dict.fromkeys(filter(None, (self._quantity(part) for node in nodes for part in _parts(node)))):
            try:
                value = quantities.distance(self.subject, name) if name in ("Delta", "D_Q") else None
                value = quantities.d(self.subject) if name == "d" else value
            except Undecided:
                continue
            if value is not None and len(text := written(value)) < 120 and not value.has(Operator):
                found.append(f"the model has {name} = {text}")
        known = _coordinates(self.subject)
        starred = {name for node in nodes for name in node.names() if name.endswith("_star")}
        foreign = sorted(name for name in starred if not any(spelt(name) == own.partition("[")[0] for own in known))
        if found and foreign and not self.subject.symmetry:
            found.append(f"{foreign[0]} is not one of its names, which are {', '.join(known)[:100]}")
        return found

    def _quantity(self, node: Node) -> str | None:
        """A name that the model declares wins."""
        name = _QUANTITIES.get(spelt(node.text))
        declared = spelt(node.text) in self.declared
        return None if declared or not (node.kind == "name" or (node.kind == "call" and name in _FUNCTIONS)) else name

    def meaning(self, node: Node, interpreter: Interpreter) -> Term | None:
        if (node.kind, node.text) == ("call", "dot") and (overlap := self._overlap(node)) is not None:
            return Term(self._placed(overlap, interpreter), TRUE)
        index: list[int] = []
        if node.kind == "index":
            node, values = node.parts[0], [interpreter.term(part).value for part in node.parts[1:]]
            if node.text in (*interpreter.definitions, *interpreter.bound):
                return None
            if not all(v.is_Integer for v in values):
                return self._exponent(values[0]) if self._quantity(node) == "gamma" and len(values) == 1 else None
            index = [int(value) for value in values]
        try:
            if name := self._quantity(node):
                return self._of_quantity(name, node, index, interpreter)
        except Undecided as reason:
            raise InputError(f"the model's {node.text} is not available: {reason}") from None
        return self._of_name(node.text, index, interpreter) if node.kind == "name" else None

    def _exponent(self, k: sp.Expr) -> Term:
        """γ[k] for a k that is a variable."""
        try:
            exponents = quantities.exponents(self.subject)
        except Undecided as reason:
            raise InputError(f"the model's gamma is not available: {reason}") from None
        changes = [(a, k < at) for at, (a, b) in enumerate(pairwise(exponents), 1) if a != b]
        inside = all_of(Whole(k), NonNegative(k), NonNegative(len(exponents) - 1 - k))
        return Term(sp.Piecewise(*changes, (exponents[-1], True)), inside)

    def _overlap(self, node: Node) -> sp.Expr | None:
        """w·w* by the angle between them, if w is the one parameter and lies on a sphere."""
        prior, tree = self.subject.model.prior, self.subject.symmetry
        if not tree or len(tree.units) != 1 or len(prior) != 1 or not isinstance(prior[0].law, Sphere):
            return None
        name = spelt(prior[0].line.name)
        pair = sorted(spelt(part.text) for part in node.parts if part.kind == "name") == [name, f"{name}_star"]
        return prior[0].law.radius ** 2 * sp.cos(ANGLE) if pair and len(node.parts) == 2 else None

    def _of_name(self, name: str, index: list[int], interpreter: Interpreter) -> Term | None:
        model, known = self.subject.model, _coordinates(self.subject)
        if (value := known.get(spelt(name + (str(index) if index else "")))) is not None:
            return Term(self._placed(value, interpreter), TRUE)
        for constant, value in model.constants.items():
            if spelt(constant) == spelt(name) and not index and isinstance(value, sp.Expr):
                return Term(value, TRUE)
        if spelt(name).removesuffix("_star") in {spelt(entry.line.name) for entry in model.prior}:
            listed = ", ".join(name for name in known if "_star" not in name)[:100]
            hint = f"Its distance is written in {listed}" if listed else "Claims about its d and gamma can be checked"
            raise InputError(f"`{name}{index or ''}` is not one of the model's scalar coordinates", hint)
        return None

    def _placed(self, e: sp.Basic, interpreter: Interpreter, given: dict[sp.Symbol, sp.Expr] | None = None) -> sp.Basic:
        """In the claim's own variables, which an integral or a limit may have bound, or a `let` defined."""

        def variable(symbol: sp.Symbol) -> sp.Expr:
            for name in (symbol.name, spelt(symbol.name), *interpreter.bound, *interpreter.definitions):
                if spelt(name) == spelt(symbol.name) and (name in interpreter.bound or name in interpreter.definitions):
                    return interpreter.term(Node("name", name)).value
            return interpreter.variable(spelt(symbol.name) if symbol == MEAN_ANGLE else symbol.name).value

        return e.xreplace({symbol: variable(symbol) for symbol in e.free_symbols} | (given or {}))

    def _of_quantity(self, name: str, node: Node, index: list[int], interpreter: Interpreter) -> Term:
        subject = self.subject
        if name == "J":
            value = quantities.fisher_entry(subject, index)
        elif name == "gamma":
            value = quantities.gamma(subject, index)
        elif index:
            raise InputError(f"the model's {node.text} is a number, with no components")
        elif name == "Delta_infty":
            value = quantities.wide_distance(subject)
        else:
            value = quantities.d(subject) if name == "d" else quantities.distance(subject, name)
        given, arguments = {}, [interpreter.term(part) for part in node.parts]
        if node.kind == "call":
            model = subject.scalars
            places = [*model.symbols, *(model.stars.values() if name != "J" and subject.point is None else ())]
            if len(arguments) not in (len(places), len(model.symbols)):
                usage = ", ".join(place.name for place in places)
                raise InputError(f"the model's {node.text} is written {node.text}({usage[:100]})", "Or leave them out")
            given = {place: argument.value for place, argument in zip(places, arguments, strict=False)}
        needs = self._placed(needs_of(value), interpreter, given)
        return Term(self._placed(value, interpreter, given), all_of(needs, *(a.needs for a in arguments)))
