"""One step of a derivation: a relation between two sides, under what the lines above it assume and define."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra.patience import attempt
from derive.checker.conditions import NonNegative
from derive.checker.domains import inhabited
from derive.checker.facts import Facts, in_order
from derive.checker.judgement import is_expansion, verdicts
from derive.checker.meaning import Context
from derive.checker.operators import outermost
from derive.checker.reals import implied
from derive.checker.terms import Approach, Claim, Product, Remainder, Sum, written
from derive.checker.vocabulary import DeltaCheck, ModelVocabulary
from derive.errors import InputError
from derive.language import tex
from derive.language.claims import Assumption, Side, Tendency, statement
from derive.language.syntax import Node
from derive.results import Judgement

if TYPE_CHECKING:
    from derive.checker.models.claims import ModelClaim

SECONDS_FOR_INTEGRALS = 10.0
_SECONDS_FOR_A_PROOF = 10.0
_SIGNS = {"<=": r"\le", ">=": r"\ge", "!=": r"\ne", "~": r"\sim", "->": r"\to"}


@dataclass(frozen=True)
class Step:
    """`proviso` is the text of a `for` clause, which is in the context already.

    In a paper, `mentioned` holds the conditions that its text has given earlier, and `inferred` the names that its
    equations have defined, each after its line. `integrals` is the processor time for measuring a model's F or I_m.
    `check_delta` comes from the verification, which is a layer above this one.
    """

    line: int
    left: Side
    relation: str
    right: Side
    context: Context
    tendency: Tendency | None = None
    proviso: str = ""
    mentioned: tuple[tuple[int, str], ...] = ()
    inferred: tuple[tuple[int, str], ...] = ()
    integrals: float = SECONDS_FOR_INTEGRALS
    check_delta: DeltaCheck | None = None

    def blank(self, reason: str) -> Judgement:
        """The step as it was read, with no verdict yet."""
        reading = f"{self.left.text} {self.relation} {self.right.text}"
        latex = (
            f"{tex.written(self.left.node)} {_SIGNS.get(self.relation, self.relation)} {tex.written(self.right.node)}"
        )
        if tendency := self.tendency:
            reading += f" as {tendency.variable} -> {tendency.point.text}"
            latex += rf" \quad ({tex.written(Node('name', tendency.variable))} \to {tex.written(tendency.point.node)})"
        reading += f" for {self.proviso}" if self.proviso else ""
        return Judgement("undecided", reason, line=self.line, reading=reading, latex=latex)

    def verdicts(self) -> Iterator[Judgement]:
        """Ever better ones. Raises `InputError` if the step has no meaning."""
        for found in self._verdicts():
            if found.verdict == "refuted" and self.mentioned:
                yield self._in_view_of_text(found)
                return
            yield found

    def _in_view_of_text(self, refuted: Judgement) -> Judgement:
        """Only the author knows how far a sentence such as "Let x > 0" reaches, so a witness has to meet it."""
        conditions = ", ".join(dict.fromkeys(fact for _, fact in self.mentioned))
        try:
            read = statement(f"assume {conditions}")
            assert isinstance(read, Assumption)
            *_, found = replace(self, context=self.context.after(read))._verdicts()
        except InputError:
            return refuted
        if found.verdict == "refuted":
            return found
        lines = sorted({line for line, _ in self.mentioned})
        place = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
        reason = f"it is {found.verdict} for {conditions}, as on {place}, and otherwise false: {refuted.reason}"
        return replace(self.blank(reason), suggestion=f"If that is meant here, add `% derive: assume {conditions}`")

    def _verdicts(self) -> Iterator[Judgement]:
        if not isinstance(vocabulary := self.context.vocabulary, ModelVocabulary):
            yield from self._in_general()
            return
        # It loads both halves, which a check without a model should not wait for.
        from derive.checker.models.claims import ModelClaim

        sides = self.left.node, self.relation, self.right.node
        claim = ModelClaim(*sides, self.tendency, self.context, vocabulary, self.integrals)
        for found, in_general in self._of_model(claim):
            yield claim.qualified(found, self.check_delta, in_general)

    def _of_model(self, claim: "ModelClaim") -> Iterator[tuple[Judgement, bool]]:
        """Each with whether the general methods gave it. They can prove, so they go first where they can read it."""
        if claim.goes_first:
            yield (found := self._placed(claim.verdict())), False
            if found.verdict in ("supported", "undecided") and claim.may_be_proved:
                other = attempt(lambda: list(self._in_general())[-1], _SECONDS_FOR_A_PROOF)
                if other and other.verdict in ("proved", "refuted"):
                    yield other, True
            return
        try:
            for found in self._in_general():
                yield found, True
        except InputError:
            if not claim.applies:
                raise
            yield self._placed(claim.verdict()), False
            return
        if found.verdict == "undecided" and claim.applies and (other := claim.verdict()).verdict != "undecided":
            yield self._placed(other), False

    def _placed(self, found: Judgement) -> Judgement:
        blank = self.blank("")
        used = {*self.left.node.names(), *self.right.node.names()}
        # The c of an expansion is no part of c(w*).
        inferred = [(line, name) for line, name in self.inferred if name in used or name != self.left.node.text]
        taken = ", ".join(f"{name} as defined on line {line}" for line, name in inferred if line != self.line)
        reason = f"taking {taken}; " * bool(taken) + found.reason
        return replace(found, reason=reason, line=self.line, reading=blank.reading, latex=blank.latex)

    def _in_general(self) -> Iterator[Judgement]:
        blank = self.blank("")
        claim, facts, taken = self._meaning()
        taken += [f"{name} as defined on line {line}" for line, name in self.inferred]
        notes = [f"taking {', '.join(taken)}"] if taken else []
        notes += self.context.vocabulary.notes(self.left.node, self.right.node) if self.context.vocabulary else []
        for found in verdicts(claim, facts):
            reason = "; ".join([*notes, found.reason])
            yield replace(found, reason=reason, line=self.line, reading=blank.reading, latex=blank.latex)

    def _meaning(self) -> tuple[Claim, Facts, list[str]]:
        """With what goes without saying, in words too."""
        context, sides = self.context, (self.left.node, self.relation, self.right.node)
        tendency, taken = self.tendency, []
        # `assume x -> 0` is for the steps that need it: the others are still claimed of every point.
        usual = None if tendency else context.tendency
        if usual and (self.relation == "->" or is_expansion(context.claim(*sides, None)[0])):
            tendency, taken = usual, [f"{usual.variable} -> {usual.point.text}"]
        claim, facts = context.claim(*sides, tendency)
        if ends := _ends_of_sums(claim):
            whole = Assumption(tuple(Node("call", "integer", (Node("name", end.name),)) for end in ends))
            claim, facts = context.after(whole).claim(*sides, tendency)
        taken += [f"{end.name} to be an integer" for end in ends]
        for operator in (op for side in (claim.left, claim.right) for op in outermost(side.value)):
            if isinstance(operator, Sum | Product) and not (operator.low.is_infinite or operator.high.is_infinite):
                forward = NonNegative(operator.high - operator.low + 1)
                if not implied(forward, facts.with_flags(claim.symbols)) and inhabited(facts.also(forward)):
                    facts = facts.also(forward)
                    taken.append(written(forward))
        if claim.approach is None and is_expansion(claim):
            claim = replace(claim, approach=(approach := _evident_approach(claim, facts)))
            taken.append(f"{approach.variable.name} -> {written(approach.point)}")
        return claim, facts, taken


def _ends_of_sums(claim: Claim) -> tuple[sp.Symbol, ...]:
    """The real symbols that a sum needs to be whole."""
    sums = (op for side in (claim.left, claim.right) for op in side.needs.atoms(Sum, Product))
    wanted = (end for op in sums for end in (op.low, op.high) if end.is_polynomial())
    ends = (e for e in wanted if all(c.is_Integer for c in e.as_coefficients_dict().values()))
    return in_order(symbol for end in ends for symbol in end.free_symbols & claim.symbols if not symbol.is_integer)


def _evident_approach(claim: Claim, facts: Facts) -> Approach:
    """Where the remainder is a power of x that is smaller than the terms before it at just one of 0 and ∞."""
    found = set[Approach | None]()
    for side in (claim.left.value, claim.right.value):
        for remainder in side.atoms(Remainder):
            x, order = remainder.scale.as_base_exp()
            terms = [term for term in sp.Add.make_args(side) if not term.has(Remainder)]
            powers = [term.as_independent(x)[1].as_coeff_exponent(x) for term in terms] if x.is_Symbol else []
            if not (x.is_Symbol and order.is_Rational and all(n.is_Rational and not c.has(x) for c, n in powers)):
                found.add(None)
            elif x.is_integer or (powers and all(n > order for _, n in powers)):
                found.add(Approach(x, sp.oo, -1))
            elif powers and all(n < order for _, n in powers):
                found.add(Approach(x, sp.S.Zero, int(implied(NonNegative(x), facts))))
            else:
                found.add(None)
    if len(found) != 1 or (approach := found.pop()) is None:
        what = "`~`" if claim.relation == "~" else "O() or o()"
        raise InputError(
            f"{what} needs to know what tends where", "End the line with, say, `as x -> 0` or `as m -> oo`"
        )
    return approach
