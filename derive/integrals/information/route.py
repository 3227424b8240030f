"""What every exact method offers, and how methods are put together."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import mpmath
import sympy as sp
from mpmath import mpf

from derive.integrals.found import NotApplicable
from numeric.approximation import Approximation
from numeric.effort import OutOfReach, OverBudget
from numeric.formulas import Aim, between, combination, monotone

ZERO = Approximation(mpf(0), mpf(0), "enclosure")
RULED_OUT = "the data can rule out rules of positive prior mass"
DIVERGES = "the integral over the prior in (8) diverges for some data"


def minus_infinity(reason: str) -> NotApplicable:
    return NotApplicable(f"J_m(λ) is −∞ at this λ, since {reason}")


class Route(ABC):
    """One method for one model. It raises `OutOfReach` for what it cannot do."""

    spare: float = math.inf
    """The extra digits of I_m that it can afford, for the sake of a difference."""

    gibbs_share = sp.S.Half
    """The limit of mε_m over that of mΔI_m."""

    @property
    def final_slope(self) -> sp.Expr:
        """The limit of mΔI_m, for a method whose work grows with m."""
        return sp.S.Half

    @property
    def settles(self) -> bool:
        """Whether values at a smaller m are worth trying for one at a huge m."""
        return True

    @property
    def edge_powers(self) -> list[sp.Expr]:
        """The a < 1 of all the terms in m^−a, where they are known."""
        return []

    @property
    def scales(self) -> list[sp.Expr]:
        """Formulas that hold every number that decides from which m on the growth is regular."""
        held = (x if isinstance(x, list) else [x] for x in vars(self).values())
        return [sp.S(x) for each in held for x in each if isinstance(x, sp.Expr | int)]

    @abstractmethod
    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        """J_m(λ) of (8), for λ = `power` other than 0."""

    @abstractmethod
    def gibbs(self, m: int, aim: Aim) -> Approximation: ...

    def gain(self, m: int, aim: Aim) -> Approximation:
        """I_m − I_{m−1}. If that cancels too much, it lies between two longer secants, since I_m is concave."""
        cancelled = math.ceil(math.log10(m))
        aim = aim.finer(1 + (cancelled if self.spare == math.inf else int(min(cancelled, aim.digits, self.spare))))
        step = 1 if self.spare == math.inf else max(1, m // 10 ** (aim.digits // 2))

        def information(size: int) -> Approximation:
            return self.tempered(size, sp.S.One, aim) if size else ZERO

        here, rate = information(m), sp.Rational(1, step)
        before = combination((rate, here), (-rate, information(m - step)))
        return before if step == 1 else between(combination((rate, information(m + step)), (-rate, here)), before)


class Uninformative(Route):
    """The outputs do not depend on the parameters."""

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        return ZERO

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        return ZERO


@dataclass
class FirstOf(Route):
    """The first of several methods that can answer. Each is looked for only when those before it have failed."""

    finders: Sequence[Callable[[], Route | None]]

    @cached_property
    def _found(self) -> dict[int, Route | None]:
        return {}

    def _routes(self) -> Iterator[Route]:
        for i, finder in enumerate(self.finders):
            if i not in self._found:
                self._found[i] = finder()
            if (route := self._found[i]) is not None:
                yield route

    def _first(self, ask: Callable[[Route], Approximation]) -> Approximation:
        failure = OutOfReach("the model has no sufficient statistic or other structure that is known here")
        for route in self._routes():
            try:
                return ask(route)
            except OverBudget:
                raise
            except OutOfReach as why:
                failure = why
        raise failure

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        return self._first(lambda route: route.tempered(m, power, aim))

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        return self._first(lambda route: route.gibbs(m, aim))

    def gain(self, m: int, aim: Aim) -> Approximation:
        return self._first(lambda route: route.gain(m, aim))


@dataclass
class Product(Route):
    """Copies of models with independent parameters: informations add. With inputs `apart`, affinities multiply."""

    factors: list[tuple[int, Route]]
    apart: bool

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        return combination(*((n, route.tempered(m, power, self._finer(aim))) for n, route in self.factors))

    def gain(self, m: int, aim: Aim) -> Approximation:
        return combination(*((n, route.gain(m, self._finer(aim))) for n, route in self.factors))

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        if not self.apart:
            raise OutOfReach("the blocks share an input, which ties their errors together")
        errors = ((n, route.gibbs(m, self._finer(aim))) for n, route in self.factors)
        log = combination(*((n, monotone(lambda x: mpmath.log1p(-x), error)) for n, error in errors))
        return monotone(lambda x: -mpmath.expm1(x), log)

    def _finer(self, aim: Aim) -> Aim:
        return aim.finer(int(math.log10(sum(n for n, _ in self.factors))))
