"""Any law that sees Gaussian inputs through one field w·x, from a small model in the input's component along w*.

The field is r z + θ u, where z and u are independent Gaussians, r is the component of w along w* and θ the length of
the rest. Since √Δ is a metric, Δ is within constant factors of the sum of two distances: that of the small model, in
which θ = 0, and that of a shift of the field by θ. So each of the N − 1 directions across w* adds what a shift adds.
"""

from dataclasses import replace

import sympy as sp

from derive.algebra.domain import Point
from derive.asymptotics.constants import concluded
from derive.asymptotics.narration import EXCHANGE
from derive.asymptotics.tameness import has_tame_prior
from derive.asymptotics.vectors.formula import tally
from derive.asymptotics.vectors.means import (
    is_continuous,
    is_gaussian,
    is_positive_between,
    row_log_density,
    row_moments,
)
from derive.asymptotics.vectors.notation import fresh, plural
from derive.asymptotics.vectors.standin import Derive, count_of, scalar_priors, scalar_truth, stand_in
from derive.distance.fields import Fields, overlap
from derive.distance.signs import rewritten
from derive.distance.subject import Subject
from derive.errors import Undecided
from derive.language.steps import step
from derive.model.families import FAMILIES
from derive.model.laws import VALUE, Atom, Law
from derive.model.rows import Row, names_in
from derive.model.scalars import Variable
from derive.results import Dimension, Step
from numeric.switches import derivative

_STANDARD = FAMILIES["normal"].law(sp.S.Zero, sp.S.One)
_TAILS = "the leading terms of Δ are finite for every mean and variance of the field, as they are for those tried"


def _either(a: int, b: int) -> Law:
    return Law((Atom(sp.S.Half, sp.S(a)), Atom(sp.S.Half, sp.S(b))))


def is_one_gaussian_field(seen: Fields) -> bool:
    field, *others = seen.fields.values()
    w, x = field.w, field.x
    gaussian = x.kinds and all(is_gaussian(law) and not names_in(law) for law in x.kinds)
    spread = w.radius is not None or (w.kinds and all(map(is_continuous, w.kinds)))
    return bool(not others and gaussian and spread and not overlap([x], seen.loose))


def _outgrows_gaussian(seen: Fields) -> bool:
    """Whether an exponent is not piecewise linear in the field, or has another input in its slope."""
    eta = sp.Dummy(real=True)
    formulas = sp.Tuple(*(f for y in seen.outputs for f in y.law.arguments or y.law.formulas()))
    formulas = formulas.xreplace(dict.fromkeys(seen.fields, eta))
    exponents = [f.args[-1] for f in formulas.atoms(sp.exp, sp.Pow, sp.cosh, sp.sinh, sp.gamma) if not f.has(VALUE)]
    return any(derivative(derivative(f, eta), v) != 0 for f in exponents for v in (eta, *seen.loose))


class Along:
    def __init__(self, subject: Subject, seen: Fields, local: bool, derive: Derive) -> None:
        self.subject, self.seen, self.local, self.derive = subject, seen, local, derive
        ((self.node, self.field),) = seen.fields.items()
        self.r, self.z, self.shift, self.u = (fresh(subject.model, letter) for letter in "rzθu")
        self.scalars, self.loose = (scalar_priors(subject.model, names) for names in (seen.scalars, seen.loose))
        for table in (self.scalars, self.loose):
            if not all(names_in(v.law) <= {other.symbol for other in table} for v in table):
                raise Undecided("a parameter or an input beside the inner product depends on one that the law omits")

        if _outgrows_gaussian(seen):
            raise Undecided("the law may grow with w·x faster than the inputs' tails fall, for some w* if not for all")

    def _small(
        self, values: Point, prior: list[Variable], inputs: list[Variable], truth: Point | None, local: bool
    ) -> Dimension:
        if not prior:
            return Dimension("proved", sp.S.Zero, sp.S.Zero, ())
        outputs = rewritten(self.seen.outputs, lambda f: f.xreplace(values))
        named = truth and {name.name: value for name, value in truth.items()}
        return count_of(self.derive(stand_in(self.subject, prior, [*inputs, *self.loose], outputs, named), local))

    def _averaged(self) -> tuple[Dimension, Dimension]:
        """The small model, and what a shift adds.

        The field takes every value whatever w* is, so one law for z and any range of r will do. A shift that acts on
        half of the examples is told apart from all else by the other half.
        """
        free = [Variable(self.r, FAMILIES["uniform"].law(sp.S.One, sp.S(2)))] * (self.field.w.radius is None)
        field, prior, z = self.z * self.r ** len(free), [*free, *self.scalars], Variable(self.z, _STANDARD)
        small = self._small({self.node: field}, prior, [z], None, True)
        shift = Variable(self.shift, FAMILIES["uniform"].law(sp.S.Zero, sp.S.One))
        if not self.scalars:
            return small, self._small({self.node: self.z + self.shift}, [shift], [z], None, True)
        inputs = [Variable(self.u, _either(0, 1)), z]
        both = self._small({self.node: field + self.shift * self.u}, [*prior, shift], inputs, None, True)
        assert both.d is not None and both.loglog is not None
        d = both.d - small.d
        gamma = None if both.gamma is None else () if d == 0 else (1 / d,)
        return small, Dimension("proved", d, both.loglog - small.loglog, gamma)

    def _at_truth(self) -> tuple[Dimension, Dimension]:
        """Here z is the true field, and r* = 1. Every zero of Δ has θ = 0, and a shift acts alike at all of them."""
        truth, w = self.subject.truth, self.field.w
        assert truth is not None
        point = scalar_truth(self.subject, self.seen.scalars)
        pairs = zip(w.values(truth), row_moments(self.field.x), strict=True)
        centre, variance = map(sum, zip(*((a * mu, a**2 * v) for a, (mu, v) in pairs), strict=True))
        if variance == 0:
            raise Undecided("w* = 0 has no direction, and may be a singular point")
        if row_log_density(w, truth, point) is None:
            raise Undecided("w* lies on an edge of the prior, which may reach fewer laws near the true one")
        if not (self.local or all(is_positive_between(law, -sp.oo, sp.oo) for law in w.kinds)):
            raise Undecided("another zero of Δ may lie on an edge of the prior. With --local, only w* itself counts")
        z = [Variable(self.z, FAMILIES["normal"].law(centre, sp.sqrt(variance)))]
        if w.radius is not None and (self.local or not self.scalars):
            small = self._small({self.node: self.z}, self.scalars, z, point, self.local)
        else:
            prior = [Variable(self.r, _STANDARD if w.radius is None else _either(-1, 1)), *self.scalars]
            small = self._small({self.node: self.r * self.z}, prior, z, point | {self.r: sp.S.One}, self.local)
        shift = [Variable(self.shift, _STANDARD)]
        return small, self._small(point | {self.node: self.z + self.shift}, shift, z, {self.shift: sp.S.Zero}, True)

    def result(self) -> Dimension:
        w, averaged = self.field.w, self.subject.truth is None
        small, shift = self._averaged() if averaged else self._at_truth()
        assert shift.d is not None and shift.loglog is not None
        if shift.d == 0 and not (averaged or self.local or w.radius):
            raise Undecided("the true law does not depend on the field, so that Δ has zeros in every direction of w")
        isolated = w.radius is not None or len(small.gamma or ()) > len(self.scalars)
        if not (averaged or self.local or isolated or has_tame_prior(self.subject.model)):
            raise Undecided(
                "the prior may have a pole or a heavy tail along the zeros of Δ. With --local, only w* counts"
            )
        across, each = w.n - 1, shift.d
        d, loglog = small.d + across * each, small.loglog + across * shift.loglog
        gamma = None if shift.gamma is None or small.gamma is None else shift.gamma * across + small.gamma
        sizes = tally([(w, -1)]) if not any(Row(w.model, (v.symbol,), 1).entry.shape for v in self.scalars) else None
        result = Dimension("proved", d, loglog, gamma, steps=self._steps(small, each, d))
        result = replace(result, d_symbolic=None if sizes is None else sizes * each + small.d)
        because = "Laplace's method. There is no constant, since the two distances give Δ only up to a factor"
        return concluded(result, None, because, (EXCHANGE,) * averaged)

    def _steps(self, small: Dimension, each: sp.Expr, d: sp.Expr) -> tuple[Step, ...]:
        names = ", ".join(s.name for s in (*[self.r] * (self.field.w.radius is None), *self.seen.scalars))
        return (
            step(
                "{} = {}",
                self.field.formula,
                self.r * self.z + self.shift * self.u,
                because=f"the inputs are Gaussian, so the true field {self.z} is independent of the component {self.u} "
                f"across it. Here {self.r} is the part of w along w*, and {self.shift} the length of the rest",
            ),
            step(
                "‹with› {} = 0 ‹the model has› d = {}",
                self.shift,
                small.d,
                because=f"it is a model in {names}, with the input {self.z}" if names else "nothing else can change",
            ),
            step(
                "‹a shift of the field adds› {}",
                each,
                because=f"that is 1/γ for the law with {self.z} + {self.shift} in place of the field",
                assuming=(_TAILS,),
            ),
            step(
                "d = {}",
                d,
                because="√Δ is a metric, so Δ is within constant factors of the sum of these two distances. A shift "
                f"counts once for each of the {plural(self.field.n - 1, 'direction')} across w*",
            ),
        )
