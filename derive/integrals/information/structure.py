"""From a model to the exact methods that its structure allows. Independent parts are treated one by one."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial

import sympy as sp

from derive.distance.symmetry import tree_of
from derive.errors import Undecided
from derive.integrals.information.conjugate import categorical, conjugate
from derive.integrals.information.endpoints import endpoint
from derive.integrals.information.fading import Fading
from derive.integrals.information.families import family_of
from derive.integrals.information.finite import finite
from derive.integrals.information.folding import folded
from derive.integrals.information.gaussian import CommonScale, Regression, common_scale, gaussian, regression
from derive.integrals.information.intervals import on_panels
from derive.integrals.information.noise import flip_rate
from derive.integrals.information.route import FirstOf, Product, Route, Uninformative
from derive.integrals.information.runs import runs
from derive.integrals.information.settling import Settling
from derive.integrals.information.slopes import slopes
from derive.integrals.information.statistic import statistic
from derive.integrals.information.tabulated import tabulated
from derive.integrals.information.thresholds import EvenGaps, thresholds
from derive.model.blocks import Blocks, blocks_of
from derive.model.elaboration import Elaborated
from derive.model.laws import Independent, Sphere
from derive.model.rows import names_in
from derive.model.scalars import Scalars, Variable, scalars

_MOST_KINDS = 64
_MOST_POWERS = 6


def _first_of(*finders: Callable[[], Route | None]) -> Route:
    def patient(finder: Callable[[], Route | None]) -> Route | None:
        try:
            route = finder()
        except Undecided:
            return None
        if route is None or route.spare == math.inf or isinstance(route, Regression) or not route.settles:
            return route
        powers = route.edge_powers
        return Fading(route) if 0 < len(powers) <= _MOST_POWERS and min(powers) < sp.S.Half else Settling(route)

    return FirstOf([partial(patient, finder) for finder in finders])


@lru_cache(maxsize=16)
def route_of(model: Elaborated) -> Route:
    whole = (categorical, regression, _circle, _blocks)
    return _first_of(*(partial(finder, model) for finder in whole), lambda: _in_parts(scalars(model)))


def perceptron_size(model: Elaborated) -> int | None:
    """N, if the model is the spherical perceptron without noise."""
    tree = tree_of(model)
    sizes = [unit.n for unit in tree.units.values()] if tree else []
    return sizes[0] if len(sizes) == 1 and sizes[0] > 1 and flip_rate(model) == 0 else None


def _circle(model: Elaborated) -> Route | None:
    """An example tells two directions apart with chance θ/π, so the whole circle has length 2."""
    return EvenGaps(sp.S(2), circle=True) if perceptron_size(model) == 2 else None


def independent_blocks(model: Elaborated) -> Blocks | None:
    """Vectors of any length, whose components are models of their own."""
    blocks = blocks_of(model, None, _MOST_KINDS)
    if blocks is None or any(entry in model.prior for entry in blocks.shared):
        return None
    for entry in blocks.own:
        law = entry.law
        laws = ([law.common] if law.common else law.laws.flat()) if isinstance(law, Independent) else []
        # A sphere that the blocks share out ties them together, and so does a variable in their laws.
        if (isinstance(law, Sphere) and entry.shape == blocks.shape) or any(map(names_in, laws)):
            return None
    return blocks


def _blocks(model: Elaborated) -> Route | None:
    if (blocks := independent_blocks(model)) is None:
        return None
    return Product([(len(kind.places), route_of(kind.model)) for kind in blocks.kinds], apart=not blocks.shared)


def _ancestry(variables: Iterable[Variable], names: set[sp.Symbol]) -> tuple[Variable, ...]:
    """Those that are named, and those that their laws hold."""
    needed, kept = set(names), list[Variable]()
    for variable in reversed(tuple(variables)):
        if variable.symbol in needed:
            kept.insert(0, variable)
            needed |= names_in(variable.law)
    return tuple(kept)


def essential(model: Scalars, outputs: Iterable[Variable] | None = None) -> Scalars:
    """Only the outputs that depend on a parameter, and the variables behind them."""
    kept = tuple(y for y in (model.outputs if outputs is None else outputs) if names_in(y.law) & set(model.symbols))
    names = {name for y in kept for name in names_in(y.law)}
    return Scalars(_ancestry(model.parameters, names), _ancestry(model.inputs, names), kept)


def _in_parts(model: Scalars) -> Route:
    groups: list[list[Variable]] = []
    for y in essential(model).outputs:
        own = set(essential(model, [y]).symbols)
        tied = [group for group in groups if own & set(essential(model, group).symbols)]
        groups = [group for group in groups if group not in tied] + [[*(z for group in tied for z in group), y]]
    parts = [essential(model, group) for group in groups]
    if len(parts) < 2:
        return _of_part(parts[0]) if parts else Uninformative()
    uses = Counter(x.symbol for part in parts for x in part.inputs)
    return Product([(1, _of_part(part)) for part in parts], apart=max(uses.values(), default=1) == 1)


def _with_common_scale(model: Scalars) -> Route | None:
    if (found := common_scale(model)) is None:
        return None
    scale, family, rest = found
    own = _first_of(*(partial(finder, scale, family) for finder in (conjugate, tabulated, statistic)))
    return CommonScale([(1, own), (1, rest)], apart=True)


def _of_sizes(model: Scalars) -> Route | None:
    """Only the methods that need a map that is one to one."""
    if (sizes := folded(model)) is None:
        return None
    if (route := thresholds(sizes)) is not None:
        return _first_of(partial(on_panels, route), lambda: route)
    if sizes.inputs or (family := family_of(sizes)) is None:
        return None
    finders = (conjugate, endpoint, statistic) if family.kind == "endpoint" else (conjugate,)
    return _first_of(*(partial(finder, sizes, family) for finder in finders))


def _of_part(model: Scalars) -> Route:
    family = cache(lambda: None if model.inputs else family_of(model))
    gaps = cache(partial(thresholds, model))
    return _first_of(
        lambda: conjugate(model, family()),
        partial(gaussian, model),
        partial(_with_common_scale, model),
        partial(slopes, model),
        lambda: on_panels(gaps()),
        gaps,
        partial(finite, model),
        partial(runs, model),
        partial(_of_sizes, model),
        lambda: tabulated(model, family()),
        lambda: endpoint(model, family()),
        lambda: statistic(model, family()),
    )
