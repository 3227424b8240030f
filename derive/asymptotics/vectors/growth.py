"""How Δ at one input grows in the predictors, and whether other values of them give the same law."""

from dataclasses import dataclass

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.forms import is_zero
from derive.algebra.patience import attempt
from derive.asymptotics.vectors.predictors import MOST_WRITTEN, Predicted
from derive.asymptotics.vectors.scores import have_full_rank, kinks, trace
from derive.asymptotics.vectors.standin import Derive, last
from derive.errors import Undecided
from numeric.evaluate import values_at

QUADRATIC_MEAN = "√P is differentiable in η in quadratic mean, as it is for the usual regular models"
_MOST_EXPANDED = 8


@dataclass(frozen=True)
class Growth:
    """Of the stand-in's Δ, with one γ in all directions. `matrix` is its Fisher matrix, if that is written out."""

    model: Predicted
    gamma: sp.Expr
    leading: sp.Expr | None = None
    matrix: sp.Matrix | None = None

    @property
    def is_smooth(self) -> bool:
        return bool(self.gamma == 2)

    def cost(self) -> sp.Expr:
        """How large the leading term is, as a function of the predictors."""
        if self.is_smooth:
            return trace(self.model.flat) if self.matrix is None else self.matrix.trace()
        if self.leading is None:
            raise Undecided("the leading term of Δ in the predictors was not found")
        stars = self.model.flat.stars
        stepped = self.leading.xreplace({w: star + 1 for w, star in stars.items()})
        return stepped.xreplace({star: w for w, star in stars.items()})

    def check_at(self, points: list[Point], derive: Derive) -> None:
        """That the growth is the same at these very values of the predictors and the scalars."""
        model, flat = self.model, self.model.flat
        if self.is_smooth and not model.inputs:
            columns = [(w, sp.S.One) for w in flat.symbols]
            regular = all(size > 0 for margin in model.margins for size in values_at(margin, points, 10))
            regular = regular and all(have_full_rank(flat, columns, point, Domain()) for point in points)
        else:
            points = points if self.cost().has(*model.etas) else points[:1]
            results = (last(derive(model.at(point), True)) for point in points)
            wanted = (self.gamma,) * len(flat.symbols)
            regular = len(points) <= _MOST_EXPANDED and all(r.gamma == wanted for r in results)
        if not regular:
            raise Undecided("the Fisher information in the predictors was not shown to be regular at this w*")

    def check_on_atoms(self) -> None:
        """Atoms in the weights' prior give special values of η* a positive mass, so the scalars must count at all."""
        model, matrix = self.model, self.matrix
        if matrix is None or not self.is_smooth:
            regular = not self.cost().has(*model.etas)
        else:
            regular = not matrix.has(*model.etas) or model.flat.domain.sign(matrix.det()) == 1
        if model.scalars and not regular:
            raise Undecided("on an atom of the weights' prior, the other parameters may lose their effect")


def uniform_growth(model: Predicted) -> Growth | None:
    """None unless the stand-in has one form and one γ."""
    if len(model.predictors) > 1 or len(model.prior) > MOST_WRITTEN:
        columns, (point,) = [(w, sp.S.One) for w in model.flat.symbols], model.flat.domain.samples(1, seed=7)
        regular = kinks(model.flat) == [] and have_full_rank(model.flat, columns, point, Domain())
        return Growth(model, sp.S(2)) if regular else None
    charts = model.atlas.charts
    found = model.atlas.expansion(charts[0])
    whole = len(charts) == 1 and found.exact and found.loglog == 0 and len(found.gammas) == len(model.prior)
    if not whole or len(set(found.gammas)) > 1 or found.gammas[0].free_symbols:
        return None
    return Growth(model, found.gammas[0], found.leading, found.smooth.matrix)


def other_zeros(model: Predicted, seconds: float) -> str:
    """Why the stand-in may have zeros besides η*, or nothing if it has none."""
    atlas, flat = model.atlas, model.flat
    if (zeros := attempt(lambda: atlas.zeros(atlas.charts[0], atlas.charts[0]), seconds)) is None:
        return "the other values of the predictors that give the same law could not be solved for"
    # A negative scale, say, is no second zero. A predictor outside its range at these points may be inside at others.
    positive = [r.variable for r in flat.domain.ranges if r.variable not in model.etas and r.low == 0]
    for zero in zeros:
        if all(is_zero(value - flat.stars[name]) for name, value in zero.items()):
            continue
        for point in flat.domain.samples(3, seed=2):
            truth = {flat.stars[name]: value for name, value in point.items()}
            image = {name: value.xreplace(truth) for name, value in zero.items()}
            if image != point and not any(image[name].is_negative for name in positive):
                return "different values of the predictors may give one law"
    return ""
