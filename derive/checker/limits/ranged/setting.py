"""What the methods share: the variable that tends to its point, constants without a formula, and ends of ranges."""

from contextlib import suppress
from functools import lru_cache

import sympy as sp

from derive.algebra.patience import in_time
from derive.checker.calculus import enclose
from derive.checker.calculus.cases import holds_always
from derive.checker.calculus.inner import INFINITE
from derive.checker.conditions import FALSE, Condition, NonZero, all_of
from derive.checker.facts import Facts
from derive.checker.limits.paths import Path, Route
from derive.checker.limits.scale import Scale
from derive.checker.operators import value_of
from derive.checker.points import rational
from derive.checker.slopes import smooth
from derive.checker.terms import Approach, Integral, Operator, Shown, Undefined
from derive.errors import Undecided

_SECONDS, _BITS = 1.5, 64


class NoMethod(Undecided):
    """The formula does not have the shape that the method is for."""


@lru_cache(maxsize=256)
def closed_within(operator: Operator, facts: Facts, seconds: float) -> Shown | None:
    try:
        return in_time(lambda: value_of(operator, facts), seconds)
    except Undecided:
        return None


class Setting:
    """`x` stands for the variable of the path, and `facts` hold from some point on."""

    def __init__(self, path: Path) -> None:
        self.path, self.scale, self.case, self.depth = path, path.scale, path.case, path.depth
        self.x, self.facts = path.near()

    def tame(self, f: sp.Expr) -> sp.Expr:
        return self.path.tame(f.xreplace({self.x: self.path.variable}))

    def end(self, f: sp.Expr) -> sp.Expr:
        """The limit of a formula in x."""
        if self.scale.wanders(end := self.scale.end(self.tame(f)) if f.has(self.x) else f):
            raise NoMethod
        return end

    def remainder(self, size: sp.Expr, little: bool = False) -> sp.Expr:
        """O(size), or o(size), of a formula in x."""
        return self.scale.wanderer("small" if little else "bounded", object()) * self.tame(size)

    def because(self, argument: str) -> None:
        self.path.arguments[argument] = None

    def small(self, h: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """x in terms of an h that tends to 0 from above, and h in terms of x."""
        point, side = self.path.point, self.path.route.side
        return (-side / h, -side / self.x) if point.is_infinite else (point + side * h, side * (self.x - point))

    def constant(self, operator: Operator) -> sp.Expr:
        """An operator that is known to converge: its formula, or else a narrow range, or else just some number."""
        if operator.body == 0 or _is_odd(operator):
            return sp.S.Zero
        with suppress(Undefined):
            if (found := closed_within(operator, self.case.facts, _SECONDS)) and not found.value.has(*INFINITE):
                return self.tame(found.value)
        return self.measured(operator) or self.scale.wanderer("bounded", operator, operator)

    def measured(self, operator: Operator) -> sp.Expr | None:
        if operator.free_symbols:
            return None
        try:
            value, rigorous = enclose(operator, _BITS)
        except Undecided:
            return None
        if not (rigorous and value.is_finite()):
            return None
        middle, radius = rational(value.mid().fmpq()), rational(value.rad().fmpq())
        meaning = sp.Float(middle, 8) if value.rel_accuracy_bits() > 30 else operator
        symbol = self.scale.wanderer("measured", operator, meaning)
        self.scale.ranges[symbol] = middle - radius, middle + radius
        return symbol

    def towards(self, y: sp.Symbol, end: sp.Expr, way: int) -> tuple[Path, sp.Expr]:
        """The path of y to the high end (way = 1) or the low one (-1), and |dy/dt| on it."""
        path = Path(Approach(y, end, -way), Route(-way), self.case)
        return path, sp.S.One if end in INFINITE else path.scale.t**-2

    def converges(self, f: sp.Expr, y: sp.Symbol, end: sp.Expr, way: int) -> bool:
        """Whether ∫|f| is shown to, at this end."""
        if self.holds_at(analytic(f, y), {y: end}):
            return True
        path, weight = self.towards(y, end, way)
        return is_integrable(path.scale, path.tame(f) * weight)

    def holds_at(self, condition: Condition, place: dict[sp.Symbol, sp.Expr], facts: Facts | None = None) -> bool:
        if any(value in INFINITE for value in place.values()):
            return False
        there = condition.xreplace(place)
        return not there.has(sp.nan, sp.zoo, sp.I, *INFINITE) and holds_always(there, facts or self.case.facts)


def _is_odd(operator: Operator) -> bool:
    y, f = operator.variable, operator.body
    return isinstance(operator, Integral) and operator.low == -operator.high and f.xreplace({y: -y}) == -f


def analytic(f: sp.Expr, *variables: sp.Symbol) -> Condition:
    """Enough for f to be analytic in the variables together."""
    if any(g.has(*variables) for g in f.atoms(sp.binomial, sp.beta, sp.polylog, sp.Ei, sp.Ci, Operator)):
        return FALSE
    branch_points = [NonZero(g.args[1]) for g in f.atoms(sp.besseli, sp.besselj) if not g.args[0].is_integer]
    return all_of(*(smooth(f, variable) for variable in variables), *branch_points)


def is_integrable(scale: Scale, f: sp.Expr) -> bool:
    """Whether a tame f is below a power of t that is integrable at ∞."""
    if (lead := scale.lead(f * scale.t)) is None:
        return True
    for b, power in lead.powers:
        if side := scale.order(power):
            return side < 0 and scale.basis.index(b) >= scale.basis.index(scale.t)
    return False
