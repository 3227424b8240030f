"""The ways in which a variable can tend to its point, each written in terms of one t → ∞."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple, TypeVar

import sympy as sp

from derive.checker.conditions import (
    SIGNS,
    AllOf,
    AnyOf,
    Comparison,
    Condition,
    Not,
    Positive,
    Whole,
    branches,
    conjuncts,
)
from derive.checker.facts import Facts
from derive.checker.limits.cases import Case, tidy
from derive.checker.limits.functions import ELEMENTARY, Residues, power
from derive.checker.limits.scale import Lead, Scale, Unreal
from derive.checker.limits.special import SPECIAL
from derive.checker.signs import shown
from derive.checker.terms import Approach, BigO, LittleO, Operator, Remainder, Shown, Undefined, written
from derive.errors import Undecided

T = TypeVar("T")
_RULES = ELEMENTARY | SPECIAL
_LARGEST_MODULUS = 24
_FAR = 1000
DEEPEST = 2
"""Expansions of integrals and sums are made longer this often, if the claim needs that."""


class Route(NamedTuple):
    """From one side, through all real values if `modulus` is 0, and otherwise through one class of the integers."""

    side: int
    modulus: int = 0
    residue: int = 0


def routes(approach: Approach, needs: Condition) -> list[Route]:
    """A variable is whole if it is declared so, or if the formula needs that, as (-1)^n and a sum up to n do."""
    x = approach.variable
    if not approach.point.is_infinite:
        if x.is_integer:
            raise Undecided(f"{written(x)} is whole, so it cannot tend to {written(approach.point)}")
        return [Route(side) for side in ((approach.side,) if approach.side else (1, -1))]
    counts = [c.args[0] for c in conjuncts(needs) if isinstance(c, Whole) and c.has(x)]
    return [Route(approach.side, int(bool(x.is_integer) or any(count.is_polynomial(x) for count in counts)))]


def along(
    work: "Callable[[Path], T]", approach: Approach, needs: Condition, case: Case
) -> "list[tuple[Path, T | Undecided]]":
    """Paths that together cover the approach, each with its result."""
    waiting = [(route, 0) for route in routes(approach, needs)]
    done: list[tuple[Path, T | Undecided]] = []
    while waiting:
        route, depth = waiting.pop(0)
        path = Path(approach, route, case, depth)
        try:
            done.append((path, work(path)))
        except Undecided as failure:
            if path.cut_short and depth < DEEPEST:
                waiting.insert(0, (route, depth + 1))
            else:
                done.append((path, failure))
        except Unreal:
            done.append((path, Undecided("a part of it has no real value")))
        except Residues as split:
            side, modulus, residue = path.route
            if (finer := modulus * split.modulus) > _LARGEST_MODULUS:
                done.append((path, Undecided("it oscillates with too long a period")))
            else:
                waiting += [(Route(side, finer, residue + k * modulus), depth) for k in range(split.modulus)]
    return done


@lru_cache(maxsize=64)
def _positive(variable: sp.Symbol, whole: bool) -> sp.Symbol:
    return sp.Dummy(variable.name, positive=True, integer=whole or None)


class Path:
    """Makes formulas tame along one route, in one case of the parameters."""

    def __init__(self, approach: Approach, route: Route, case: Case, depth: int = 0) -> None:
        self.variable, self.point = approach.variable, approach.point.xreplace(case.values)
        self.route, self.case, self.depth = route, case, depth
        self.cut_short = False
        """Whether a greater depth would give more terms."""
        self.scale = Scale(case, whole=route.modulus > 0)
        self.arguments: dict[str, None] = {}
        """For the values of the operators that were met."""
        t, (side, modulus, residue) = self.scale.t, route
        self.place = -side * (modulus or 1) * t + residue if self.point.is_infinite else self.point + side / t
        self._tame: dict[sp.Expr, sp.Expr] = {self.variable: self.place}
        self.fault = ""
        """Why an operator that was met has no value."""
        self.diverging: dict[Operator, Shown] = {}
        self._failures: dict[Operator, Undecided] = {}

    def __str__(self) -> str:
        side, modulus, residue = self.route
        name = written(self.variable)
        if not self.point.is_infinite:
            return f"as {name} -> {written(self.point)}{'+' if side > 0 else '-'}"
        return f"for {('even', 'odd')[residue]} {name}" if modulus == 2 else f"for {name} = {residue} mod {modulus}"

    def tame(self, f: sp.Expr) -> sp.Expr:
        if f not in self._tame:
            self._tame[f] = self._tamed(f)
        return self._tame[f]

    def _tamed(self, f: sp.Expr) -> sp.Expr:
        scale = self.scale
        if isinstance(f, Remainder):
            return scale.wanderer("bounded" if isinstance(f, BigO) else "small", f) * self.tame(f.scale)
        if isinstance(f, Operator):
            return self._operator(f)
        if isinstance(f, sp.Piecewise):
            for value, taken in branches(f):
                if (holds := self.eventually(taken)) is None:
                    raise Undecided(f"it is not known whether {written(taken)} holds in the end")
                if holds:
                    return self.tame(value)
            raise Unreal
        if f.is_Symbol or (scale.is_constant(f) and not f.has(self.variable, Remainder, Operator, sp.Piecewise)):
            f = f.xreplace(self.case.values)
            if f.has(sp.nan, sp.zoo, sp.I):
                raise Unreal
            if f.has(sp.oo, -sp.oo):
                raise Undecided("a part of it is infinite")
            return f
        args = [self.tame(arg) for arg in f.args]
        if f.is_Add or f.is_Mul:
            return f.func(*args)
        if f.is_Pow:
            return power(scale, *args)
        if (rule := _RULES.get(type(f).__name__)) is None:
            raise Undecided(f"no expansion of {type(f).__name__} is known")
        return rule(scale, *args)

    def _operator(self, operator: Operator) -> sp.Expr:
        # Its methods follow paths of their own.
        from derive.checker.limits.ranged import expanded

        if operator not in self._failures:
            try:
                return expanded(self, operator)
            except Undecided as failure:
                self._failures[operator] = failure
        raise self._failures[operator]

    def near(self) -> tuple[sp.Symbol, Facts]:
        """A stand-in for the variable, and facts about it that hold from some point on."""
        x, (side, modulus, _) = self.variable, self.route
        if self.point is sp.oo or (self.point == 0 and side > 0):
            x = _positive(x, modulus > 0)
        if self.point.is_infinite:
            return x, self.case.facts.also(Positive(-side * x - _FAR), *[Whole(x)] * (modulus > 0))
        step = side * (x - self.point)
        return x, self.case.facts.also(Positive(step), Positive(sp.Rational(1, _FAR) - step))

    def eventually(self, condition: Condition) -> bool | None:
        """Whether it holds from some point on, or fails from some point on. None if neither is shown."""
        if isinstance(condition, AllOf | AnyOf):
            decisive, unknown = isinstance(condition, AnyOf), False
            for part in condition.args:
                if (found := self.eventually(part)) is decisive:
                    return decisive
                unknown |= found is None
            return None if unknown else not decisive
        if isinstance(condition, Not):
            return None if (found := self.eventually(condition.args[0])) is None else not found
        try:
            u = self.tame(condition.args[0])
            if isinstance(condition, Whole):
                return self._is_whole(u)
            if not isinstance(condition, Comparison):
                return True
            if self.scale.is_constant(u) and not u.is_number and shown(type(condition)(u), self.case.facts, 0.5):
                return True
            if (sign := self.scale.sign(u)) is not None:
                return sign in SIGNS[type(condition)]
        except (Unreal, Undefined) as fault:
            self.fault = str(fault) or self.fault
            return False
        except Undecided:
            pass
        return True if self.holds_near(condition) else None

    def holds_near(self, condition: Condition) -> str | None:
        """An argument that needs no expansion."""
        if condition.has(Remainder, Operator):
            return None
        x, facts = self.near()
        return shown(condition.xreplace(self.case.values | {self.variable: x}), facts, 1.0)

    def _is_whole(self, u: sp.Expr) -> bool | None:
        scale = self.scale
        if scale.is_constant(u):
            return bool(u.is_integer or shown(Whole(u), self.case.facts)) or self.case.parity(u) is not None
        if u.is_integer:
            return True
        if scale.t.is_integer and u.is_polynomial(scale.t):
            *slopes, constant = sp.Poly(u, scale.t).all_coeffs()
            if all(c.is_Rational or c.is_integer for c in slopes) and scale.is_constant(constant):
                if fractions := [c.q for c in slopes if not c.is_integer]:
                    raise Residues(int(fractions[0]))
                return self._is_whole(constant)
        end = scale.end(u)
        return False if not end.is_infinite and not scale.wanders(end) and scale.sign(u - end) else None

    # Back to the user's variable

    def terms(self, f: sp.Expr) -> Iterator[Lead]:
        """The terms of a tame formula, largest first. A coefficient may be 0 for some parameters."""
        while (lead := self.scale.lead(f)) is not None and lead.coefficient != 0:
            yield lead
            f -= lead.term

    def plain(self, f: sp.Expr, exact: bool = True) -> sp.Expr:
        """A tame formula in terms of the variable. Unless it is `exact`, the residue is dropped."""
        (side, modulus, residue), t = self.route, self.scale.t
        f, step = self.scale.plain(f), sp.Dummy(real=True)
        if self.point.is_infinite:
            f = f.xreplace({t: (positive := sp.Dummy(positive=True)) / (modulus or 1)})
            return f.xreplace({positive: side * (residue * exact - self.variable)})
        f = f.xreplace({t: 1 / (positive := sp.Dummy(positive=True))})
        return f.xreplace({positive: side * step}).xreplace({step: self.variable - self.point})

    def text(self, lead: Lead | None) -> str:
        """One term. A part that is known only by its size makes it an O() or an o()."""
        if lead is None:
            return "0"
        scale = self.scale
        fast = any(scale.basis.index(b) > scale.basis.index(scale.t) for b, _ in lead.powers)
        c, size = scale.settled(lead.coefficient), self.plain(lead.monomial, exact=fast)
        size = size.xreplace(
            {w: (LittleO if kind == "small" else BigO)(sp.S.One) for w, kind in scale.wanderers.items()}
        )
        size = size.xreplace({g: _as_power(g) for g in size.atoms(sp.exp)})
        if c == 0 or scale.wanders(scale.plain(c)):
            return f"{'o' if c == 0 else 'O'}({written(-size if size.could_extract_minus_sign() else size)})"
        return written(sp.Mul(*map(self.plain, self._upright(tidy(c))), size))

    def _upright(self, c: sp.Expr) -> Iterator[sp.Expr]:
        """Its factors, with 1 - p for p - 1 where that is negative."""
        for factor in sp.Mul.make_args(c):
            base, count = factor.as_base_exp()
            turns = (
                base.is_Add and count.is_Integer and self.scale.is_constant(base) and self.case.known_sign(base) == -1
            )
            yield from ((-base) ** count, sp.Integer(-1) ** count) if turns else (factor,)


def _as_power(g: sp.exp) -> sp.Expr:
    """n^n for exp(n ln n)."""
    logs = [factor for factor in sp.Mul.make_args(g.exp) if isinstance(factor, sp.log)]
    return logs[0].args[0] ** (g.exp / logs[0]) if len(logs) == 1 else g
