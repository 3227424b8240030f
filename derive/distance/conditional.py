"""A model whose discrete inputs have too many combinations to list, with its distances at one value of those."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from derive.algebra.domain import Domain, Point
from derive.distance.outcomes import TooManyScenarios, scenarios
from derive.model.rows import names_in
from derive.model.scalars import Scalars, Variable


@dataclass(frozen=True, eq=False)
class Conditional(Scalars):
    """The inputs that are `given` count among the parameters, and are their own true values."""

    given: tuple[Variable, ...] = ()

    @cached_property
    def stars(self) -> Point:
        return Scalars(self.parameters, (), ()).stars | {x.symbol: x.symbol for x in self.given}

    @cached_property
    def pair_domain(self) -> Domain:
        own = self.domain.ranges[: -len(self.given)]
        return self.domain + Domain(tuple(r.substituted(self.stars) for r in own))


@lru_cache(maxsize=16)
def conditional(model: Scalars) -> Conditional | None:
    """None if the combinations can be listed."""
    try:
        scenarios(model)
    except TooManyScenarios:
        given: list[Variable] = []
        for x in model.inputs:
            if len(x.parts) > 1 and names_in(x.law) <= {earlier.symbol for earlier in given}:
                given.append(x)
        if not given or type(model) is not Scalars:
            raise
        rest = tuple(x for x in model.inputs if x not in given)
        return Conditional((*model.parameters, *given), rest, model.outputs, None, model.solved, tuple(given))
    return None
