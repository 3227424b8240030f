"""Cases of the parameters. Work that meets a sign it cannot know stops, and is run again for each answer."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import sympy as sp

from derive.checker.balls import ball, holds
from derive.checker.conditions import Condition, NonNegative, NonZero, Not, Positive, Whole, Zero, all_of
from derive.checker.facts import Facts
from derive.checker.identities import vanishes
from derive.checker.points import probes, samples
from derive.checker.signs import shown, sign_of
from derive.checker.terms import written
from derive.errors import Undecided

T = TypeVar("T")
Point = dict[sp.Symbol, sp.Expr]

_MOST_CASES = 80
_SECONDS = 1.0
_MOST_FACTORED = 150
_RELATIONS = {-1: sp.Lt, 0: sp.Eq, 1: sp.Gt}


class Fork(Exception):
    """The answer depends on the sign of `switch`, or else on whether it is even, odd or neither."""

    def __init__(self, switch: sp.Expr, on_parity: bool = False) -> None:
        self.switch, self.on_parity = switch, on_parity


def tidy(f: sp.Expr) -> sp.Expr:
    """Factored, unless that would be slow."""
    if f.is_Atom or sp.count_ops(f) > _MOST_FACTORED:
        return f
    # Polynomials in 2^a or exp(a/1000) would get huge degrees, so whatever is not a sum or product is held whole.
    held: dict[sp.Expr, sp.Symbol] = {}

    def hidden(g: sp.Expr) -> sp.Expr:
        if g.is_Atom:
            return g
        if g.is_Add or g.is_Mul or (g.is_Pow and g.exp.is_Rational and abs(g.exp.p) <= 12 and g.exp.q == 1):
            return g.func(*map(hidden, g.args))
        return held.setdefault(g, sp.Symbol(f"#{len(held)}"))

    return sp.factor(hidden(f)).xreplace({name: g for g, name in held.items()})


@dataclass
class Case:
    """The points of `facts`, once `values` are put in for the parameters that an equation fixes."""

    facts: Facts
    parameters: frozenset[sp.Symbol]
    values: Point = field(default_factory=dict)
    signs: dict[sp.Expr, int] = field(default_factory=dict)
    parities: dict[sp.Expr, int | None] = field(default_factory=dict)
    _known: dict[sp.Expr, int | None] = field(default_factory=dict)

    @property
    def thin(self) -> bool:
        """Whether it holds no open set of the real parameters."""
        fixed = [f for f, sign in self.signs.items() if sign == 0]
        fixed += [f for f, parity in self.parities.items() if parity is not None]
        return any(not symbol.is_integer for f in fixed for symbol in f.free_symbols)

    @cached_property
    def points(self) -> list[Point]:
        """Values of the parameters that are still free. There may be none, as a case may be empty."""
        free = sorted(self.parameters - set(self.values), key=sp.default_sort_key)
        return samples(self.facts, free, 8) if free else [{}]

    @cached_property
    def _tests(self) -> list[Point]:
        """With each parameter at 0 too, where a sign often changes. A proof that is bound to fail is slow to."""
        edges = (point | {symbol: sp.S.Zero} for point in self.points[:1] for symbol in point)
        return [*self.points, *(edge for edge in edges if holds(all_of(*self.facts.conditions), edge))]

    @property
    def _patience(self) -> float:
        """A case in which no point was found is probably empty."""
        return _SECONDS if self.points else _SECONDS / 4

    def examples(self) -> list[Point]:
        """Values of the free parameters, the simplest first."""
        free = self.parameters - set(self.values)
        found = [*probes(self.facts, free, 24), *self.points] if free else self.points
        heights = {tuple(point.items()): sum(_height(value) for value in point.values()) for point in found}
        ordered = sorted(heights, key=heights.__getitem__)
        return [dict(point) for k, point in enumerate(ordered) if k == 0 or heights[point] < 10**4]

    def completed(self, point: Point) -> Point:
        return point | {symbol: value.xreplace(point) for symbol, value in self.values.items()}

    def condition(self) -> sp.Basic:
        """What sets it apart from the other cases."""
        parts = [relation(f, _RELATIONS[sign]) for f, sign in self.signs.items()]
        for f, parity in self.parities.items():
            half = f if parity is None else (f - parity) / 2
            parts.append((sp.Ne if parity is None else sp.Eq)(sp.floor(half), half))
        return sp.And(*parts)

    def __str__(self) -> str:
        parts = [written(relation(f, _RELATIONS[sign])).replace("==", "=") for f, sign in self.signs.items()]
        words = {None: "not whole", 0: "even", 1: "odd"}
        return " and ".join(parts + [f"{written(f)} is {words[parity]}" for f, parity in self.parities.items()])

    def sign(self, f: sp.Expr) -> int:
        """Raises `Fork` if it is not the same throughout the case."""
        if (sign := self.known_sign(f)) is not None:
            return sign
        if not f.free_symbols:
            raise Undecided(f"it is not known whether {written(f)} is 0")
        factors = [(g.base, g.exp) if g.is_Pow else (g, sp.S.One) for g in sp.Mul.make_args(tidy(f))]
        if len(factors) == 1 and not (factors[0][1].is_Integer and factors[0][1] != 1):
            turn, switch = _switch(sp.Pow(*factors[0]))
            if (sign := self.known_sign(switch)) is None:
                raise Fork(switch)
            return turn * sign
        sign = 1
        for base, power in factors:
            sign *= self.sign(base) ** abs(int(power)) if power.is_Integer else self.sign(base**power)
            if not sign:
                break
        return sign

    def known_sign(self, f: sp.Expr) -> int | None:
        if f.is_Rational:
            return int(f.p > 0) - int(f.p < 0)
        if f in self.signs:
            return self.signs[f]
        if f not in self._known:
            values = [ball(f, point) for point in (self._tests if f.free_symbols else [{}])]
            above, below = any(v > 0 for v in values), any(v < 0 for v in values)
            if not f.free_symbols and (above or below):
                self._known[f] = 1 if above else -1
            elif not above and not below and vanishes(f, self.facts):
                self._known[f] = 0
            else:
                self._known[f] = (
                    None if above + below + any(v == 0 for v in values) > 1 else sign_of(f, self.facts, self._patience)
                )
        return self._known[f]

    def parity(self, f: sp.Expr) -> int | None:
        """0 or 1, and None if it is not whole."""
        if f.is_Rational:
            return int(f.p % 2) if f.q == 1 else None
        if f.is_even or f.is_odd:
            return int(bool(f.is_odd))
        if f in self.parities:
            return self.parities[f]
        if f.free_symbols:
            raise Fork(f, on_parity=True)
        if holds(Whole(f), {}) is False:
            return None
        raise Undecided(f"it is not known whether {written(f)} is whole")

    def at(self, point: Point) -> "Case":
        """The case of one point."""
        return Case(Facts(), self.parameters, self.completed(point))

    def branches(self, fork: Fork) -> Iterator["Case"]:
        f = fork.switch
        if fork.on_parity:
            for parity, needs in (None, Not(Whole(f))), (0, Whole(f / 2)), (1, Whole((f + 1) / 2)):
                if parity is not None or not f.is_integer:
                    facts = self.facts.also(needs)
                    yield Case(facts, self.parameters, self.values, self.signs, self.parities | {f: parity})
            return
        options = (1, Positive(f), NonNegative(-f)), (-1, Positive(-f), NonNegative(f)), (0, Zero(f), NonZero(f))
        for sign, needs, opposite in options:
            if not any(holds(needs, point) for point in self._tests) and shown(opposite, self.facts, self._patience):
                continue
            case = Case(self.facts.also(needs), self.parameters, self.values, self.signs | {f: sign}, self.parities)
            if (branch := case if sign else self._solved(f, case)) is not None:
                yield branch

    def _solved(self, f: sp.Expr, case: "Case") -> "Case | None":
        """`case`, where f = 0, with one parameter fewer if possible. None if it is then seen to be empty."""
        for symbol in sorted(f.free_symbols, key=lambda s: (bool(s.is_integer), sp.default_sort_key(s))):
            if not f.is_polynomial(symbol):
                continue
            slope = sp.expand(f.diff(symbol))
            if slope.has(symbol) or not self.known_sign(slope):
                continue
            root = {symbol: tidy(-f.xreplace({symbol: sp.S.Zero}) / slope)}
            conditions: list[Condition] = [c.xreplace(root) for c in self.facts.conditions]
            conditions += [Whole(root[symbol])] * bool(symbol.is_integer)
            conditions += [Positive(root[symbol])] * bool(symbol.is_positive)
            if any(not c.free_symbols and holds(c, {}) is False for c in conditions):
                return None
            values = {s: value.xreplace(root) for s, value in self.values.items()} | root
            facts = Facts(tuple(c for c in conditions if c.free_symbols))
            return Case(facts, self.parameters, values, case.signs, case.parities)
        return case


def in_each_case(work: Callable[[Case], T], whole: Case) -> Iterator[tuple[Case, T | Undecided]]:
    """Cases that cover `whole`, each with its result."""
    cases = [whole]
    for case in cases:
        try:
            yield case, work(case)
        except Undecided as failure:
            yield case, failure
        except Fork as fork:
            if len(cases) > _MOST_CASES or len(case.signs) > 8:
                yield case, Undecided("it falls into too many cases of the parameters")
            else:
                cases += case.branches(fork)


def whole_case(facts: Facts, parameters: Iterable[sp.Symbol]) -> Case:
    symbols = frozenset({*parameters, *facts.symbols})
    values, rest = facts.with_flags(symbols).solved
    return Case(rest, symbols, dict(values))


def _height(value: sp.Expr) -> int:
    """Least for 1, 2 and 1/2. A counterexample at 0 looks like a quibble."""
    return 4 if value == 0 else int(abs(value.p) + value.q + (value.p < 0)) if value.is_Rational else 100


def relation(f: sp.Expr, kind: type) -> sp.Basic:
    """f compared with 0, as a person writes it: a < b, and not a - b < 0."""
    right = -sp.Add(*(g for g in sp.Add.make_args(f) if g.could_extract_minus_sign() or g.is_number))
    return kind(f + right, right, evaluate=False)


def _switch(f: sp.Expr) -> tuple[int, sp.Expr]:
    """f has the sign of the product of the two. Logarithms go, so that f = 0 can be solved."""
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(f)]
    if all(c.is_Integer and abs(c) < 9 and (isinstance(g, sp.log) or g == 1) for c, g in terms):
        f = sp.Add(*(side * sp.Mul(*(sp.exp(g) ** abs(c) for c, g in terms if c * side > 0)) for side in (1, -1)))
    f = f.as_content_primitive()[1]
    return (-1, -f) if f.as_independent(*f.free_symbols, as_Add=True)[1].could_extract_minus_sign() else (1, f)
