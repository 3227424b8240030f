"""What a step claims, and of which points, given the assumptions and definitions above it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import sympy as sp

from derive.checker.conditions import NonNegative, Positive, Whole, all_of
from derive.checker.facts import Facts, in_order
from derive.checker.functions import CONSTANTS
from derive.checker.interpreter import Interpreter, Vocabulary
from derive.checker.reals import implied
from derive.checker.terms import Approach, Claim, Term
from derive.errors import InputError
from derive.language.claims import Assumption, Chain, Definition, Tendency, statement
from derive.language.syntax import Node


@dataclass(frozen=True)
class Context:
    assumptions: tuple[Node, ...] = ()
    definitions: dict[str, Definition] = field(default_factory=dict)
    tendency: Tendency | None = None
    vocabulary: Vocabulary | None = None

    def after(self, line: Assumption | Definition) -> "Context":
        if isinstance(line, Definition):
            return replace(self, definitions=self.definitions | {line.name: line})
        return replace(self, assumptions=self.assumptions + line.conditions, tendency=line.tendency or self.tendency)

    def interpreter(self) -> tuple[Interpreter, Facts]:
        """Reads the assumptions twice: first to learn which symbols are positive or whole, so SymPy may use that."""
        symbols = {name: sp.Symbol(name, real=True) for name in self._declared()}
        plain = self._facts(Interpreter(self.definitions, symbols, None, self.vocabulary))
        symbols |= {symbol.name: _flagged(symbol, plain.about({symbol})) for symbol in in_order(plain.symbols)}
        interpreter = Interpreter(self.definitions, symbols, None, self.vocabulary)
        interpreter.facts = self._facts(interpreter).with_flags(symbols.values())
        return interpreter, interpreter.facts

    def _facts(self, interpreter: Interpreter) -> Facts:
        ranges = self.vocabulary.ranges(interpreter) if self.vocabulary else []
        assumed = (node for node in self.assumptions if not is_trivial(node))
        return Facts([*ranges, *(all_of(*interpreter.condition(node)) for node in assumed)])

    def _declared(self) -> set[str]:
        """The names of constants that an assumption takes over, as `assume 0 < e < 1` does and `x > e` does not."""
        pending, found = list(self.assumptions), set()
        while pending:
            node = pending.pop()
            if node.signs[:1] in (("and",), ("or",)):
                pending += node.parts
            elif len(names := node.names() - {"oo"}) == 1 and any(part.kind == "name" for part in node.parts):
                found |= names & CONSTANTS.keys()
        return found

    def _as_declared(self, name: str, interpreter: Interpreter) -> str:
        """The model's θ for theta, and its w[0] for w_0."""
        if self.vocabulary and name not in self.definitions:
            with suppress(InputError):
                own = self.vocabulary.meaning(Node("name", name), interpreter)
                return own.value.name if own and own.value.is_Symbol else name
        return name

    def claim(self, left: Node, relation: str, right: Node, tendency: Tendency | None) -> tuple[Claim, Facts]:
        interpreter, facts = self.interpreter()
        approach = None
        if relation == "->":
            if tendency is None:
                raise InputError("`->` needs to know what tends where", "End the line with, say, `as x -> 0`")
            left = Node("call", "limit", (left, Node("name", tendency.variable), tendency.point.node))
            relation = "="
        elif tendency:
            name = self._as_declared(tendency.variable, interpreter)
            point, side = interpreter.place(tendency.point.node, name)
            approach = Approach(interpreter.variable(name).value, point.value, side)
        made = Claim(interpreter.term(left), relation, interpreter.term(right), approach)
        return made, facts.about(made.symbols)


def is_trivial(assumption: Node) -> bool:
    """`x real` says only that x is a variable."""
    return assumption.signs == ("==",) and assumption.parts[0] == assumption.parts[1] and not assumption.parts[0].parts


def _flagged(symbol: sp.Symbol, facts: Facts) -> sp.Symbol:
    flags = {"integer": True} if Whole(symbol) in facts.conditions else {}
    whole = sp.Symbol(symbol.name, real=True, **flags)
    facts = facts.replaced({symbol: whole})
    if implied(NonNegative(whole), facts):
        flags["positive" if implied(Positive(whole), facts) else "nonnegative"] = True
    return sp.Symbol(symbol.name, real=True, **flags)


def context_of(assumptions: Iterable[str]) -> Context:
    """Each is a condition, or a whole `assume` or `let` line."""
    context = Context()
    for text in assumptions:
        line = statement(text if text.split()[:1] in (["assume"], ["let"]) else f"assume {text}")
        assert isinstance(line, Assumption | Definition)
        context = context.after(line)
    return context


def claim(text: str, assumptions: Sequence[str] = ()) -> tuple[Claim, Facts]:
    """A single relation."""
    line = statement(text)
    if not isinstance(line, Chain) or line.first is None or len(line.links) != 1:
        raise InputError("expected two sides and one relation")
    context = context_of(assumptions).after(line.proviso)
    return context.claim(line.first.node, line.links[0][0], line.links[0][1].node, line.tendency or context.tendency)


def term(text: str, assumptions: Sequence[str] = ()) -> tuple[Term, Facts]:
    made, _ = claim(f"{text} = 0", assumptions)
    return made.left, context_of(assumptions).interpreter()[1]
