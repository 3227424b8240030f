"""Which steps are about a model's quantities in the ways that this package judges, and their verdicts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.checker import quantities
from derive.checker.conditions import TRUE
from derive.checker.meaning import Context, is_trivial
from derive.checker.models import definitions, growth
from derive.checker.models.formulas import Formulas, shapes_of
from derive.checker.models.pointwise import Statement
from derive.checker.models.told import PAGE_ONLY, QUOTED, derivation, statements
from derive.checker.terms import Term
from derive.checker.vocabulary import DeltaCheck, ModelVocabulary, spelt
from derive.errors import InputError, Undecided
from derive.language.claims import Definition, Tendency
from derive.language.syntax import Node
from derive.language.tex.models import PARTS
from derive.language.vectors import split_place
from derive.results import Judgement
from numeric.effort import OutOfReach
from numeric.inert import nesting

_LETTERS = {letter.name: letter for letter in (growth.LOGLOG, *growth.CONSTANTS.values())}
_QUANTITIES = ("Delta", "D", "D_Q", "D_P", "J", "gamma")


def _within(node: Node, context: Context, seen: frozenset[str] = frozenset()) -> Iterator[Node]:
    """Its parts, and those of the definitions that it uses."""
    yield node
    if node.text in context.definitions and node.text not in seen:
        yield from _within(context.definitions[node.text].body, context, seen | {node.text})
    for part in node.parts:
        yield from _within(part, context, seen)


def _growing(left: Node, context: Context) -> str:
    """F or I_m, if this is the model's."""
    is_free_energy = (left.kind, left.text, left.parts) == ("call", "F", (Node("name", "m"),))
    name = left.text if is_free_energy or left == Node("name", "I_m") else ""
    return name if isinstance(context.vocabulary, ModelVocabulary) and _is_free(name, context) else ""


def _is_free(name: str, context: Context) -> bool:
    assert isinstance(context.vocabulary, ModelVocabulary)
    return name not in context.definitions and spelt(name) not in context.vocabulary.declared


def introduced(left: Node, right: Node, context: Context) -> list[Definition]:
    """The letters that an expansion names: c and k in F(m) = d ln m + k ln ln m + c + o(1)."""
    quantity, found = _growing(left, context), []
    if not quantity or right.kind != "chain" or right.signs[0] not in "+-" or right.parts[-1].text not in ("o", "O"):
        return []
    loglog = Node("call", "log", (Node("call", "log", (Node("name", "m"),)),))
    for sign, term in zip(("+", *right.signs), right.parts, strict=True):
        is_loglog = term.signs == ("*",) and term.parts[1] == loglog
        letter, meaning = (term.parts[0], growth.LOGLOG) if is_loglog else (term, growth.CONSTANTS[quantity])
        is_new = letter.kind == "name" and letter.text not in ("d", "m", "e", "pi") and _is_free(letter.text, context)
        found += [Definition(letter.text, None, Node("name", meaning.name))] * (sign == "+" and is_new)
    return found


def can_read(definition: Definition, context: Context) -> bool:
    """Whether its body has a meaning with the model's vectors whole."""
    if not isinstance(context.vocabulary, ModelVocabulary):
        return False
    try:
        Formulas(context.vocabulary.subject.model, context.definitions).term(definition.body)
    except InputError:
        return False
    return True


class _Numbers(Formulas):
    def variable(self, name: str) -> Term:
        own = (_LETTERS | {"m": growth.M, "d": growth.D}).get(name)
        return super().variable(name) if own is None or name in self.bound else Term(own, TRUE)


@dataclass(frozen=True)
class ModelClaim:
    left: Node
    relation: str
    right: Node
    tendency: Tendency | None
    context: Context
    vocabulary: ModelVocabulary
    seconds: float

    @cached_property
    def _nodes(self) -> list[Node]:
        return [node for side in (self.left, self.right) for node in _within(side, self.context)]

    def _calls(self, name: str) -> bool:
        return _is_free(name, self.context) and any((node.kind, node.text) == ("call", name) for node in self._nodes)

    @cached_property
    def _kind(self) -> str:
        """The method that judges it, or nothing."""
        names = {node.text for node in self._nodes if node.kind == "name"}
        if (self.right.kind, self.right.text) == ("call", QUOTED) and _is_free(QUOTED, self.context):
            return QUOTED
        if _growing(self.left, self.context):
            if self._calls("average"):
                return "free energy" if self.left.text == "F" and self.relation == "=" else ""
            return "expansion" if self._calls("o") or self._calls("O") else ""
        if self.left.text == "Delta" and any(node.text == "total" for node in self._nodes) and self._is_general:
            return "distance" if self.relation == "=" else ""
        if self._is_pointwise:
            return "pointwise"
        if self.relation not in ("~", "->") and not self.tendency:
            has_d = "d" in names and _is_free("d", self.context)
            if names & _LETTERS.keys() or (has_d and not quantities.is_proved(self.vocabulary.subject)):
                return "numbers"
        return ""

    @property
    def _is_general(self) -> bool:
        return self.left.kind == "name" or self.left.parts == (Node("name", "w"), Node("name", "w_star"))

    @cached_property
    def _parameters(self) -> list[str]:
        return [spelt(entry.line.name) for entry in self.vocabulary.subject.model.prior]

    @property
    def _is_pointwise(self) -> bool:
        """Whether it gives Δ, J or c(w*) as a formula, with the parameters left as they are."""
        left, context, model = self.left, self.context, self.vocabulary.subject.model
        quantity, _, part = left.text.partition("_")
        if (
            quantity not in ("Delta", "J", "c")
            or part not in ("", *PARTS)
            or spelt(left.text) in self.vocabulary.declared
        ):
            return False
        if (defined := context.definitions.get(left.text)) and defined.body.text not in _LETTERS:
            return False
        stars = [Node("name", "w_star")] + [Node("name", f"{self._parameters[0]}_star")] * (len(model.prior) == 1)
        if not (self._is_general if quantity == "Delta" else len(left.parts) == 1 and left.parts[0] in stars):
            return False
        stems = {"_".join(w for w in spelt(name).split("_") if not w.isdigit()) for name in context.definitions}
        others = (node for node in _within(self.right, context) if node.kind in ("name", "call"))
        if stems & {spelt(name) for name in shapes_of(model)} or any(
            _is_free(node.text, context)
            and node.text in (*_QUANTITIES, "d", "o", "O")
            and node.text + node.kind != "gammacall"
            for node in others
        ):
            return False
        return (
            not self.tendency if self.relation == "=" else (self.relation, quantity) == ("~", "Delta") and self._is_near
        )

    @property
    def _is_near(self) -> bool:
        """Whether all the parameters tend to their true values."""
        if (tendency := self.tendency) is None:
            return False
        variable, point, truth = spelt(tendency.variable), tendency.point.node, self.vocabulary.subject.truth
        if variable != "_and_".join(self._parameters) and (variable != "w" or "w" in self.vocabulary.declared):
            return False
        if point.kind == "name" and spelt(point.text) == f"{variable}_star":
            return True
        true = list((truth or {}).values())
        return point.kind != "side" and true == [self._formulas().term(point).value]

    def _formulas(self) -> Formulas:
        subject, part = self.vocabulary.subject, self.left.text.partition("_")[2]
        known = [each.formula for _, each in statements(derivation(subject)) if each and each.part == part]
        return Formulas(subject.model, self.context.definitions, known, part)

    @property
    def applies(self) -> bool:
        return bool(self._kind)

    @property
    def goes_first(self) -> bool:
        """Whether the general methods, which can prove, would misread it or take too long."""
        if self._kind != "pointwise":
            return self.applies
        subject = self.vocabulary.subject
        if self.left.text not in ("Delta", "J") or self._calls("matrix") or self._calls("mean"):
            return True
        if self._is_closed_distance:
            return False
        try:
            formula = self._formulas().formula(self.right)
            if any(entry.shape for entry in subject.model.prior) and not subject.symmetry:
                return self.relation == "~" or self._is_as_told(formula)
            scalars = subject.scalars
        except InputError:
            return False
        except Undecided:
            return True
        own = {split_place(w.name)[0] for w in (*scalars.symbols, *scalars.stars.values())}
        if self.relation == "~" and (len(scalars.symbols) > 1 or subject.symmetry or not scalars.uses_truth):
            return True
        is_closed = self.left.text == "J" or not (nesting(subject.delta.formula) or nesting(formula))
        is_plain = all(split_place(name.name)[0] in own for name in formula.free_symbols)
        return not (is_closed and is_plain) and self._is_as_told(formula)

    @property
    def _is_closed_distance(self) -> bool:
        """Then the derivation, which may be slow, is not needed."""
        subject = self.vocabulary.subject
        if (self.left.text, self.relation) != ("Delta", "=") or any(entry.shape for entry in subject.model.prior):
            return False
        try:
            formula = Formulas(subject.model, self.context.definitions).formula(self.right)
            is_closed = not (nesting(formula) or nesting(subject.delta.formula))
        except (InputError, Undecided):
            return False
        return is_closed and {name.name for name in formula.free_symbols} <= shapes_of(subject.model).keys()

    def _is_as_told(self, formula: sp.Basic) -> bool:
        """Whether it is in no other letters than the model's and the derivation's."""
        subject = self.vocabulary.subject
        told = (name for _, each in statements(derivation(subject)) if each for name in each.formula.free_symbols)
        known = {split_place(name.name)[0] for name in told} | shapes_of(subject.model).keys()
        return all(split_place(name.name)[0] in known for name in formula.free_symbols)

    def verdict(self) -> Judgement:
        subject = self.vocabulary.subject
        try:
            if self._kind == "distance":
                return definitions.distance(subject, self.right)
            if self._kind == "free energy":
                return definitions.free_energy(subject, self.right)
            if self._kind == "pointwise":
                return self.statement.verdict()
            if self._kind == QUOTED:
                return self._quoted()
            numbers = _Numbers(subject.model, self.context.definitions)
            if self._kind == "numbers":
                return growth.of_numbers(
                    subject, numbers.formula(self.left), self.relation, numbers.formula(self.right), self.seconds
                )
            if self.tendency and (self.tendency.variable, self.tendency.point.text) != ("m", "oo"):
                raise InputError(f"the model's {self.left.text} is expanded only as m -> oo")
            right = numbers.term(self.right).value
            return growth.of_expansion(subject, self.left.text, self.relation, right, self.seconds)
        except (Undecided, OutOfReach) as why:
            return Judgement("undecided", str(why))

    def _quoted(self) -> Judgement:
        subject = self.vocabulary.subject
        known = [formula for step in derivation(subject).steps for formula in step.formulas]

        def judged(part: str) -> Judgement:
            formula = Formulas(subject.model, self.context.definitions, known, part).formula(self.left)
            return Statement(subject, QUOTED, "", "=", formula, sp.true).verdict()

        try:
            return judged("")
        except (InputError, Undecided):
            return judged("block")

    @cached_property
    def statement(self) -> Statement:
        formulas, (quantity, _, part) = self._formulas(), self.left.text.partition("_")
        condition = sp.And(*(formulas.test(node) for node in self.context.assumptions if not is_trivial(node)))
        formula = formulas.formula(self.right)
        return Statement(self.vocabulary.subject, quantity, part, self.relation, formula, condition, self.seconds)

    @property
    def _stated(self) -> str:
        """The model's quantity that it gives a formula for, if it is one that the derivation's own code supplies."""
        left, context = self.left, self.context
        left = context.definitions[left.text].body if left.text in context.definitions else left
        name = (left.parts[0] if left.kind == "index" else left).text
        others = (node for node in _within(self.right, context) if node.kind + node.text != "callgamma")
        if not _is_free(name, context) or any(node.text in (*_QUANTITIES, "o", "O", "total") for node in others):
            return ""
        is_stated = name == "Delta_infty" or (self.relation == "=" and spelt(name) in ("Delta", "J", "gamma", "d"))
        return spelt(name) * is_stated

    def qualified(self, found: Judgement, check_delta: DeltaCheck | None, in_general: bool) -> Judgement:
        """With what a match is worth, where the model's side comes from the code that would have written the page."""
        if found.verdict not in ("proved", "supported") or PAGE_ONLY in found.reason:
            return found
        if (name := self._stated) != "Delta" and not (name and in_general):
            return found
        if name == "Delta" and self.vocabulary.subject.model.potential is not None:
            return found
        checked = check_delta(self.vocabulary.subject, self.seconds) if check_delta and name == "Delta" else None
        if checked is None or checked[0] is None:
            return replace(found, reason=f"{found.reason}; {PAGE_ONLY}'s {name}")
        words = checked[1][0].lower() + checked[1][1:].removesuffix(".").replace("Δ", "Delta")
        if not checked[0]:
            return replace(found, verdict="undecided", reason=f"{found.reason}; but {words}")
        return replace(found, reason=f"{found.reason}; {words}")

    @property
    def may_be_proved(self) -> bool:
        """Whether the general methods deserve a turn after this package has supported it."""
        if (self._kind, self.left.text, self.relation) == ("pointwise", "Delta", "=") and self._calls("dot"):
            # They know the inner product of a perceptron by its angle.
            return self.vocabulary.subject.symmetry is not None
        is_plain = not any(entry.shape for entry in self.vocabulary.subject.model.prior) and self.left.text == "Delta"
        is_single = self.relation == "=" or len(self._parameters) == 1
        return self._kind == "pointwise" and is_plain and is_single and not self.statement.is_as_derived
