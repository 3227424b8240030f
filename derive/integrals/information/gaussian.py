"""Models in which parameters and outputs are jointly Gaussian, with no inputs or with isotropic Gaussian ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from derive.algebra.domain import Domain
from derive.distance.fields import fields_of, scalar_outputs
from derive.integrals.information.families import Family
from derive.integrals.information.identities import constant, has_branches, score
from derive.integrals.information.route import DIVERGES, Product, Route, minus_infinity
from derive.model.elaboration import Elaborated
from derive.model.laws import VALUE, Continuous, Law
from derive.model.rows import Row, is_parameter, names_in
from derive.model.scalars import Scalars, Variable
from numeric.approximation import Approximation
from numeric.arithmetic import Floats
from numeric.effort import OutOfReach
from numeric.formulas import Aim
from numeric.switches import factored
from numeric.wishart import mean_trace


@dataclass
class Gaussian(Route):
    """`coefficients` are those of D(t) = det(1 + tK), where K is the prior's covariance times the Fisher matrix."""

    coefficients: Sequence[sp.Expr]

    def _excess(self, t: sp.Expr) -> sp.Expr:
        return sp.Add(*(c * t**k for k, c in enumerate(self.coefficients) if k))

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        t = sp.Dummy(real=True)
        if power < 0:
            # D has only real roots, so none lies between λm and 0 just if all its derivatives are positive at λm.
            slopes = ((1 + self._excess(t)).diff(t, k) for k in range(len(self.coefficients) - 1))
            if any(Domain().sign(slope.xreplace({t: power * m})) != 1 for slope in slopes):
                raise minus_infinity(DIVERGES)
        n, excess = aim.held(m), self._excess(t)
        total = log1p(excess) + power * (1 - power) * n * excess.diff(t) / (1 + excess)
        return aim.value(total.xreplace({t: power * n}) / 2)

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        before, after = (log1p(self._excess(aim.held(m) + extra)) for extra in (0, sp.S.Half))
        return aim.value(-expm1((before - after) / 2))


def normal(law: Law, *varying: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """The mean and the variance of a Gaussian law whose variance depends on the `varying` symbols at most."""
    part = law.parts[0]
    if len(law.parts) > 1 or not isinstance(part, Continuous) or (part.low, part.high) != (-sp.oo, sp.oo):
        return None
    if has_branches(part.weight, VALUE):
        return None
    slope = score(part.weight, VALUE)
    precision = factored(-slope.diff(VALUE))
    if precision.free_symbols - set(varying):
        return None
    return sp.expand(factored(slope.xreplace({VALUE: 0}) / precision)), 1 / precision


def gaussian(model: Scalars) -> Route | None:
    """If every parameter and output is Gaussian about a linear function of the parameters."""
    matrices = []
    for variables in (model.parameters, model.outputs):
        matrix = sp.zeros(len(model.symbols))
        for variable in variables:
            if (found := normal(variable.law)) is None or has_branches(found[0], *model.symbols):
                return None
            residual = found[0] - variable.symbol
            slopes = sp.Matrix([residual.diff(w) for w in model.symbols])
            if slopes.free_symbols:
                return None
            matrix += slopes * slopes.T / found[1]
        matrices.append(matrix)
    precision, fisher = matrices
    coefficients = (-precision.LUsolve(fisher)).charpoly(sp.Dummy()).all_coeffs()
    return Gaussian(coefficients[: 1 + max(k for k, c in enumerate(coefficients) if c != 0)])


class CommonScale(Product):
    """A precision τ, and a Gaussian model whose variances are all in proportion to 1/τ: the normal-gamma prior.

    What the rest adds to I_m and to the affinity is the same for every τ. That does not hold of a tempered posterior.
    """

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power != 1:
            raise OutOfReach("tempering ties the scale to the means")
        return super().tempered(m, power, aim)


def common_scale(model: Scalars) -> tuple[Scalars, Family, Route] | None:
    """The scale as a model of its own, its family, and the Gaussian model at one value of it."""
    scale, *means = model.parameters
    if model.inputs or not means:
        return None
    alone, t = Scalars((scale,), (), ()), scale.symbol
    found = [normal(variable.law, t) for variable in (*means, *model.outputs)]
    if any(each is None or each[0].has(t) for each in found):
        return None
    first, *others = (each[1] for each in found if each)
    if not first.has(t) or any(constant(other / first, alone.domain) is None for other in others):
        return None
    (point,) = alone.domain.samples(1)

    def fixed(variables: Sequence[Variable]) -> tuple[Variable, ...]:
        return tuple(Variable(v.symbol, v.law.rewritten(lambda f: f.xreplace(point))) for v in variables)

    rest = gaussian(Scalars(fixed(means), (), fixed(model.outputs)))
    return None if rest is None else (alone, Family("gamma", sp.Rational(len(model.outputs), 2), 1 / first), rest)


@dataclass
class Regression(Route):
    """y = w·x + noise in n dimensions. `ratio` is the variance of one term w_i x_i over that of the noise."""

    n: int
    ratio: sp.Expr
    spare = 40

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        """The Gaussian formula, summed over the eigenvalues of XᵀX."""
        if power < 0:
            raise minus_infinity(DIVERGES)
        return mean_trace(min(m, self.n), max(m, self.n), power * self.ratio, (1 - power) / 2, aim)

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        raise OutOfReach("the Gibbs error of a regression has no closed form")

    def gibbs_draws(self, m: int, count: int, generator: np.random.Generator) -> Floats:
        """1 − (1 + ½xᵀ(1/s + XᵀX)⁻¹x)^−½, with x along the first axis and X made bidiagonal by rotations."""
        s, size = float(self.ratio), float(m)
        carried = np.zeros(count)
        for i in reversed(range(min(m, self.n))):
            beside = generator.chisquare(self.n - 1 - i, count) if i < self.n - 1 else 0
            carried = generator.chisquare(size - i, count) / (1 + beside / (1 / s + carried))
        errors: Floats = -np.expm1(-np.log1p(generator.chisquare(self.n, count) / (2 / s + 2 * carried)) / 2)
        return errors


def _common_variance(w: Row) -> sp.Expr | None:
    """Of independent Gaussian weights. Their means only shift the outputs by what is known."""
    found = [None if names_in(law) else normal(law) for law in w.kinds]
    variances = {each and each[1] for each in found}
    return variances.pop() if len(variances) == 1 else None


def regression(model: Elaborated) -> Regression | None:
    seen = fields_of(model)
    outputs = seen.outputs if seen else scalar_outputs(model) or ()
    if len(outputs) != 1 or (found := normal(outputs[0].law)) is None:
        return None
    if seen and len(seen.fields) == 1:
        ((node, field),) = seen.fields.items()
        w, x = field.w, field.x
    elif not seen and len(names := sorted(names_in(outputs[0].law), key=lambda v: is_parameter(model, v))) == 2:
        node, (x, w) = names[0] * names[1], (Row(model, (name,), 1) for name in names)
        if [is_parameter(model, name) for name in names] != [False, True]:
            return None
    else:
        return None
    scale = sp.cancel(found[0].as_independent(*found[0].free_symbols, as_Add=True)[1] / node)
    if scale.free_symbols or (spread := _common_variance(w)) is None or x.variance is None:
        return None
    return Regression(w.n, scale**2 * spread * x.variance / found[1])
