"""The ways in which a relation is decided: the checker, the two halves, enumeration, and plain evaluation."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import sympy as sp
from flint import arb, fmpq

from derive.asymptotics.dimension import dimension
from derive.asymptotics.hypotheses import hypotheses_of
from derive.checker.balls import Value
from derive.checker.judgement import judge
from derive.distance.subject import Question, Subject, subject_of
from derive.errors import Undecided
from derive.integrals.evaluator import Choices, Evaluator
from derive.integrals.found import NotApplicable
from derive.integrals.growth import growth_of_lower, growth_of_upper
from derive.integrals.quantities import Quantities
from derive.language.printing import formula
from derive.model.files import catalogue, from_text
from derive.model.source import assignments
from derive.results import QUANTITIES, Dimension, Judgement
from derive.verification.paper import examples, finite
from derive.verification.paper.draws import FAMILIES, drawn
from derive.verification.paper.finite import Case, Enumerated, FiniteModel
from derive.verification.paper.records import Evidence, Method
from derive.verification.paper.relations import Names, Outcome, Relation, ball_of
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.free_energy import Infinite
from numeric.precision import Policy

_FEWEST_CASES = 10


def _by_name(*lines: str) -> dict[str, str]:
    return {re.split("[(:]", line)[0]: line for line in lines}


_DERIVED = _by_name(
    "bounded_ratio: 1 if P_w/P_w* is bounded, and 0 if not.",
    "constant: The limit of F(m) − d ln m.",
    "information_constant: The limit of I_m − d ln m.",
    "wide_d: d in the limit h → ∞.",
    "wide_γ: γ in the limit h → ∞.",
    "wide_Δ(θ): Δ in the limit h → ∞, at the mean angle θ.",
    "wide_crossover: The mean angle below which γ = 1 again.",
)
_COMPUTED = _by_name(
    "slope(m): dF/d ln m.",
    "upper(m): The right of (6), with Q = P, or with the best δ where that is infinite.",
    "upper_hellinger(m): The right of (7), which is F(m c) + 3c/m.",
    "hellinger_remainder(m): The term 3c/m in (7).",
    "upper_ratio(m): The upper bound for a bounded ratio.",
    "free_high_temperature(m): The right of (4), with βE = −ln likelihood.",
    "volume_exponent(m): d ln V_ε/d ln ε at ε = 1/m.",
    "gibbs_replica(m): The replica-symmetric ε at α = m/N.",
    "lower_growth: The growth of the lower bound in ln m, as `derive verify` measures it.",
    "upper_growth: The growth of the upper bound in ln m, as `derive verify` measures it.",
)


def decided(evidence: Evidence, definitions: tuple[str, ...]) -> Judgement:
    try:
        return evidence.method.judge(evidence.relation, definitions)
    except (Undecided, OutOfReach) as why:
        return Judgement("undecided", str(why))


def _numerically(outcome: Outcome) -> Judgement:
    if outcome.holds is None:
        return Judgement("undecided", f"{outcome}, which cannot tell")
    return Judgement("supported" if outcome.holds else "refuted", str(outcome))


@dataclass(frozen=True)
class Checker(Method):
    name = "checker"
    assume: str = ""

    @property
    def setting(self) -> str:
        return self.assume

    def judge(self, relation: str, definitions: tuple[str, ...]) -> Judgement:
        return judge(relation, [*definitions, *[self.assume] * bool(self.assume)])


@dataclass(frozen=True)
class Evaluation(Method):
    """A formula with no free symbol, which may use the names in `examples`."""

    name = "evaluation"
    meanings = examples.MEANINGS

    def judge(self, relation: str, definitions: tuple[str, ...]) -> Judgement:
        return _numerically(Relation(relation, definitions, examples.NAMES).decided(examples.NAMES))


@dataclass(frozen=True)
class Example:
    """A model from the catalogue, or else the `text` of a model file."""

    name: str
    constants: str = ""
    at: str = ""
    text: str = ""

    @property
    def subject(self) -> Subject:
        # Not `files.read`, for which a file in the current folder would win over the catalogue.
        source = from_text(self.text or catalogue()[self.name], self.name)
        source = source.with_constants(assignments(self.constants, self.name), self.name)
        return subject_of(Question(source, tuple(assignments(self.at, self.name).items())))

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.name, self.constants, self.at and f"at {self.at}")))


@lru_cache(maxsize=32)
def _derived(model: Example, sizes: tuple[str, ...]) -> Dimension:
    *_, result = dimension(model.subject, symbolic=sizes)
    if result.status != "proved":
        raise Undecided(f"the derivation is not complete: {result.reason}")
    return result


@dataclass(frozen=True)
class Symbolic(Method):
    """The derivation's results become definitions for the checker. d is a formula in the constants `sizes`.

    Δ takes the angles of the units, or else w and w*.
    """

    name = "symbolic half"
    meanings = _DERIVED
    model: Example
    sizes: tuple[str, ...] = ()
    assume: str = ""

    @property
    def setting(self) -> str:
        return ", ".join(filter(None, (str(self.model), self.assume)))

    def judge(self, relation: str, definitions: tuple[str, ...]) -> Judgement:
        used = dict.fromkeys(re.findall(r"\w+", relation))
        lines = [line for name in used if (line := self._definition(name))]
        method = Evaluation() if "≈" in relation else Checker(self.assume)
        found = method.judge(relation, (*definitions, *(f"let {line}" for line in lines)))
        return replace(found, reason=f"the derivation gives {' and '.join(lines)}; {found.reason}")

    def _definition(self, name: str) -> str | None:
        if name == "bounded_ratio":
            holds = hypotheses_of(self.model.subject)[1].holds
            return f"{name} = {formula(self._known(name, None if holds is None else sp.Integer(holds)))}"
        result = _derived(self.model, self.sizes)
        wide, exponents = result.wide_limit, set(result.gamma or ())
        found = {
            "d": result.d_symbolic if self.sizes else result.d,
            "γ": exponents.pop() if len(exponents) == 1 else None,
            "constant": result.constant,
            "information_constant": result.information_constant,
            "Δ": result.delta,
            **{f"wide_{key}": wide and getattr(wide, part) for key, part in _WIDE.items()},
        }
        if name not in found:
            return None
        value = self._known(name, found[name])
        if not name.endswith("Δ"):
            return f"{name} = {formula(value)}"
        if name == "Δ":
            angles = sorted(value.atoms(sp.acos), key=str)
            value = value.xreplace({angle: sp.Symbol(f"θ{k}") for k, angle in enumerate(angles, 1)})
        return f"{name}({', '.join(sorted(symbol.name for symbol in value.free_symbols))}) = {formula(value)}"

    def _known(self, name: str, value: sp.Expr | None) -> sp.Expr:
        if value is None:
            raise Undecided(f"the derivation does not give {name}")
        return value


_WIDE = {"d": "d", "γ": "gamma", "Δ": "delta", "crossover": "crossover"}


@lru_cache(maxsize=32)
def _evaluator(model: Example, q: str, tempering: sp.Expr) -> Evaluator:
    return Evaluator(model.subject, Choices(tempering, tuple(assignments(q, "q").items())))


@cache
def _quantity(method: "Numeric", quantity: str, m: fmpq, tempering: fmpq = fmpq(1, 2)) -> Value:  # noqa: B008
    size, power = (sp.Rational(int(x.p), int(x.q)) for x in (m, tempering))
    try:
        return ball_of(_evaluator(method.model, method.q, power).best(quantity, size, method.policy).number)
    except NotApplicable as why:
        if isinstance(why.__context__, Infinite):
            return arb.pos_inf()
        raise


@dataclass(frozen=True)
class Numeric(Method):
    """The quantities of `derive bounds` as functions of m, and the growths that `derive verify` measures."""

    name = "numeric half"
    meanings = finite.MEANINGS | _COMPUTED
    model: Example
    digits: int = 14
    q: str = ""

    @property
    def setting(self) -> str:
        return f"{self.model}, Q: {self.q}" if self.q else str(self.model)

    @property
    def policy(self) -> Policy:
        return Policy(self.digits)

    def judge(self, relation: str, definitions: tuple[str, ...]) -> Judgement:
        def growth(measure: Callable[[Quantities, Policy], Approximation]) -> Value:
            return ball_of(measure(_evaluator(self.model, self.q, sp.S.Half).quantities, self.policy))

        names: Names = {
            **{finite.IN_THE_PAPER.get(name, name): partial(_quantity, self, name) for name in QUANTITIES},
            "lower_growth": partial(growth, growth_of_lower),
            "upper_growth": partial(growth, growth_of_upper),
        }
        return _numerically(Relation(relation, definitions, names).decided(names))


@dataclass(frozen=True)
class Finite(Method):
    """Enumeration on one model."""

    name = "enumeration"
    meanings = finite.MEANINGS
    model: FiniteModel

    @property
    def setting(self) -> str:
        return self.model.name

    def judge(self, relation: str, definitions: tuple[str, ...]) -> Judgement:
        return _numerically(
            Relation(relation, definitions, finite.NAMES).decided(Enumerated(Case(self.model, 1)).names)
        )


@cache
def _drawn(family: str, seed: int) -> tuple[Case, Names]:
    case = drawn(family, seed)
    return case, Enumerated(case).names


@dataclass(frozen=True)
class Random(Method):
    """Enumeration on `count` seeded models of each family, or on those of them that meet the relation `given`."""

    name = "enumeration"
    meanings = finite.MEANINGS
    families: tuple[str, ...] = FAMILIES
    given: str = ""
    count: int = 100

    @property
    def setting(self) -> str:
        kinds = "" if self.families == FAMILIES else f" ({', '.join(self.families)})"
        return f"random finite models{kinds}{' with ' + self.given if self.given else ''}"

    def _cases(self, definitions: tuple[str, ...]) -> Iterator[tuple[Case, Names]]:
        given = Relation(self.given, definitions, finite.NAMES) if self.given else None
        for seed in range(self.count):
            for case, names in (_drawn(family, seed) for family in self.families):
                if given is None or given.decided(names).holds:
                    yield case, names

    def judge(self, relation: str, definitions: tuple[str, ...]) -> Judgement:
        tested, passed, doubt = Relation(relation, definitions, finite.NAMES), 0, ""
        for case, names in self._cases(definitions):
            outcome = tested.decided(names)
            if outcome.holds is False:
                return Judgement("refuted", f"{outcome} {_described(case)}")
            if outcome.holds is None:
                doubt = doubt or f"{outcome}, which cannot tell, {_described(case)}"
            passed += 1
        if doubt or passed < _FEWEST_CASES:
            return Judgement("undecided", doubt or f"only {passed} of the models meet the condition")
        return Judgement("supported", f"tested, not proved: none of {passed} models violates it")


def _described(case: Case) -> str:
    def listed(item: object) -> str:
        return f"[{', '.join(map(listed, item))}]" if isinstance(item, tuple) else str(item)

    model = case.model
    return (
        f"at m = {case.m}, λ = {case.tempering} and δ = {case.smoothing}, with the prior {listed(model.prior)}, "
        f"the inputs {listed(model.inputs)} and P(y | w, x) = {listed(model.laws)}"
    )
