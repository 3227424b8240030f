"""The names that a model brings to a derivation: its parameters and constants, Δ, D_Q, J, γ and d."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

from derive.checker import quantities
from derive.checker.conditions import TRUE, Condition, all_of, needs_of
from derive.checker.interpreter import Interpreter
from derive.checker.terms import Operator, Term, written
from derive.distance.subject import Question, Subject, subject_of
from derive.distance.symmetry import ANGLE
from derive.errors import InputError, Undecided
from derive.language.syntax import Node
from derive.language.tex.vocabulary import GREEK_CHARACTERS
from derive.model.laws import Sphere
from derive.model.source import Source

_QUANTITIES = {"Delta": "Delta", "D": "D_Q", "D_Q": "D_Q", "D_P": "D_Q", "J": "J", "d": "d", "gamma": "gamma"}
_FUNCTIONS = ("Delta", "D_Q", "J")


def _spelt(name: str) -> str:
    """θ_star as theta_star and w_star[0] as w_0_star, so that either spelling finds a name."""
    if indexed := re.fullmatch(r"(.+?)(_star)?\[([\d, ]+)\]", name):
        name = "_".join([indexed[1], *indexed[3].split(", ")]) + (indexed[2] or "")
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
    found = {_spelt(w.name): value for w, value in (*((w, w) for w in model.symbols), *model.solved.items())}
    if subject.point is None:
        found |= {f"{name}_star": v.xreplace(model.stars) for name, v in found.items()}
    return found


@dataclass(frozen=True)
class ModelVocabulary:
    source: Source
    at: tuple[tuple[str, str], ...] = ()

    @property
    def _subject(self) -> Subject:
        return subject_of(Question(self.source, self.at))

    def ranges(self, interpreter: Interpreter) -> list[Condition]:
        try:
            return [self._placed(condition, interpreter) for condition in quantities.ranges(self._subject)]
        except Undecided:
            return []

    def notes(self, *nodes: Node) -> list[str]:
        found = []
        for name in dict.fromkeys(filter(None, (self._quantity(part) for node in nodes for part in _parts(node)))):
            try:
                value = quantities.distance(self._subject, name) if name in ("Delta", "D_Q") else None
                value = quantities.d(self._subject) if name == "d" else value
            except Undecided:
                continue
            if value is not None and len(text := written(value)) < 120 and not value.has(Operator):
                found.append(f"the model has {name} = {text}")
        known = _coordinates(self._subject)
        starred = {name for node in nodes for name in node.names() if name.endswith("_star")}
        foreign = sorted(name for name in starred if not any(_spelt(name) == own.partition("[")[0] for own in known))
        if found and foreign and not self._subject.symmetry:
            found.append(f"{foreign[0]} is not one of its names, which are {', '.join(known)[:100]}")
        return found

    def _quantity(self, node: Node) -> str | None:
        """A name that the model declares wins."""
        name = _QUANTITIES.get(_spelt(node.text))
        declared = _spelt(node.text) in {_spelt(line.name) for line in self.source.lines if line.table != "distance"}
        return None if declared or not (node.kind == "name" or (node.kind == "call" and name in _FUNCTIONS)) else name

    def meaning(self, node: Node, interpreter: Interpreter) -> Term | None:
        if (node.kind, node.text) == ("call", "dot") and (overlap := self._overlap(node)) is not None:
            return Term(self._placed(overlap, interpreter), TRUE)
        index: list[int] = []
        if node.kind == "index":
            node, values = node.parts[0], [interpreter.term(part).value for part in node.parts[1:]]
            if node.text in (*interpreter.definitions, *interpreter.bound) or not all(v.is_Integer for v in values):
                return None
            index = [int(value) for value in values]
        try:
            if name := self._quantity(node):
                return self._of_quantity(name, node, index, interpreter)
        except Undecided as reason:
            raise InputError(f"the model's {node.text} is not available: {reason}") from None
        return self._of_name(node.text, index, interpreter) if node.kind == "name" else None

    def _overlap(self, node: Node) -> sp.Expr | None:
        """w·w* by the angle between them, if w is the one parameter and lies on a sphere."""
        prior, tree = self._subject.model.prior, self._subject.symmetry
        if not tree or len(tree.units) != 1 or len(prior) != 1 or not isinstance(prior[0].law, Sphere):
            return None
        name = _spelt(prior[0].line.name)
        pair = sorted(_spelt(part.text) for part in node.parts if part.kind == "name") == [name, f"{name}_star"]
        return prior[0].law.radius ** 2 * sp.cos(ANGLE) if pair and len(node.parts) == 2 else None

    def _of_name(self, name: str, index: list[int], interpreter: Interpreter) -> Term | None:
        model, known = self._subject.model, _coordinates(self._subject)
        if (value := known.get(_spelt(name + (str(index) if index else "")))) is not None:
            return Term(self._placed(value, interpreter), TRUE)
        for constant, value in model.constants.items():
            if _spelt(constant) == _spelt(name) and not index and isinstance(value, sp.Expr):
                return Term(value, TRUE)
        if _spelt(name).removesuffix("_star") in {_spelt(entry.line.name) for entry in model.prior}:
            listed = ", ".join(name for name in known if "_star" not in name)[:100]
            hint = f"Its distance is written in {listed}" if listed else "Claims about its d and gamma can be checked"
            raise InputError(f"`{name}{index or ''}` is not one of the model's scalar coordinates", hint)
        return None

    def _placed(self, e: sp.Basic, interpreter: Interpreter, given: dict[sp.Symbol, sp.Expr] | None = None) -> sp.Basic:
        """In the claim's own variables, which an integral or a limit may have bound, or a `let` defined."""

        def variable(symbol: sp.Symbol) -> sp.Expr:
            for name in (symbol.name, _spelt(symbol.name), *interpreter.bound, *interpreter.definitions):
                if _spelt(name) == _spelt(symbol.name) and (
                    name in interpreter.bound or name in interpreter.definitions
                ):
                    return interpreter.term(Node("name", name)).value
            return interpreter.variable(symbol.name).value

        return e.xreplace({symbol: variable(symbol) for symbol in e.free_symbols} | (given or {}))

    def _of_quantity(self, name: str, node: Node, index: list[int], interpreter: Interpreter) -> Term:
        subject = self._subject
        if name == "J":
            value = quantities.fisher_entry(subject, index)
        elif name == "gamma":
            value = quantities.gamma(subject, index)
        elif index:
            raise InputError(f"the model's {node.text} is a number, with no components")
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
