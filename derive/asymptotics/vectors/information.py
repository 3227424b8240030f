"""The Fisher matrix J = ⟨Xᵀ I(η) X⟩ of a model with one predictor, where it needs no N × N matrix.

I is the Fisher matrix in η and the other scalars. If it does not depend on η, only the inputs' means and variances
matter. If it does and the inputs are isotropic, J is a multiple of 1 across w*, and a small matrix along it.
"""

from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.calculus import integral
from derive.algebra.domain import Domain, Point
from derive.algebra.forms import compact, logarithm, shortest
from derive.asymptotics.vectors.means import is_gaussian, length_law, mean, row_moments
from derive.asymptotics.vectors.notation import fresh, is_short
from derive.asymptotics.vectors.predictors import Predicted
from derive.distance.fields import Field
from derive.language.steps import step
from derive.language.vectors import Dot, Total, component, starred
from derive.model.families import FAMILIES
from derive.model.laws import VALUE, Continuous, Law
from derive.model.rows import Row
from derive.model.scalars import MOST_COMPONENTS, Variable, domain_of
from derive.results import Step
from numeric.inert import Integral
from numeric.switches import factored

_GAUSSIAN = FAMILIES["normal"].law(sp.S.Zero, sp.S.One)


@dataclass(frozen=True)
class Information:
    """`log_det` is ln det J in the unstarred scalars, and in `length` = |w| if that is a variable."""

    leading: sp.Expr | None
    log_det: sp.Expr | None
    steps: tuple[Step, ...]
    length: sp.Symbol | None = None


def _change(w: sp.Symbol) -> sp.Expr:
    return w - starred(w)


def _weighted(w: Row, weights: list[sp.Expr], power: int) -> sp.Expr | None:
    """Σ weight × (w - w*)^power."""
    if w.is_whole and len(set(weights)) == 1:
        h, i = _change(w.names[0]), fresh(w.model, "i")
        return weights[0] * (Dot(h, h, w.n) if power == 2 else Total(_change(component(w.names[0], (i.name,))), i, w.n))
    if w.n > MOST_COMPONENTS:
        return sp.S.Zero if set(weights) == {0} else None
    return sp.Add(*(weight * _change(name) ** power for weight, name in zip(weights, w.components(), strict=True)))


def shift(model: Predicted) -> tuple[sp.Expr, sp.Expr] | None:
    """The mean and the variance of η - η* over the inputs."""
    (predictor,) = model.predictors
    means, variances = [predictor.offset.xreplace({b: _change(b) for b in predictor.offset.free_symbols})], []
    for scale, field in predictor.terms:
        found = row_moments(field.x)
        means.append(_weighted(field.w, [scale * mu for mu, _ in found], 1))
        variances.append(_weighted(field.w, [scale**2 * v for _, v in found], 2))
    return None if None in means + variances else (sp.Add(*means), sp.Add(*variances))


def mean_over_gaussian_shift(model: Predicted, f: sp.Expr) -> sp.Expr | None:
    """⟨f⟩ in closed form, if the inputs are Gaussian and f holds η and η* only as their difference."""
    if len(model.predictors) > 1 or not all(f.x.kinds and all(map(is_gaussian, f.x.kinds)) for f in model.fields):
        return None
    (eta,), moved = model.etas, shift(model)
    if moved is None:
        return None
    z, centre, spread = sp.Dummy("z", real=True), sp.Dummy("m", real=True), sp.Dummy("s", positive=True)
    scalars = domain_of(model.scalars)
    domain = scalars + Domain(tuple(r.substituted(model.flat.stars) for r in scalars.ranges))
    domain = domain.extended(centre, -sp.oo, sp.oo).extended(spread, sp.S.Zero, sp.oo)
    g = f.xreplace({eta: starred(eta) + z})
    g = g.xreplace({total: sp.expand_mul(total) for total in g.atoms(sp.Add) if total.has(starred(eta))})
    if g.has(starred(eta)):
        return None
    constant, rest = g.as_independent(z, as_Add=True)
    bell = FAMILIES["normal"].law(sp.S.Zero if moved[0] == 0 else centre, spread).parts[0].weight.xreplace({VALUE: z})
    found = integral(rest * bell, z, -sp.oo, sp.oo, domain)
    if found is None:
        return None
    found = shortest(found, _under_one_root(found, spread))
    return (constant + found).xreplace({centre: moved[0], spread: sp.sqrt(moved[1])})


def _under_one_root(f: sp.Expr, spread: sp.Symbol) -> sp.Expr:
    """2/√(4 + s²) for 1/(s √(1/4 + 1/s²))."""
    factors = sp.Mul.make_args(f)
    roots = [g for g in factors if g.is_Pow and (abs(g.exp) == sp.S.Half or (g.base == spread and g.exp.is_Integer))]
    inside = factored(sp.Mul(*(g.base ** (-2 * g.exp) for g in roots)))
    return sp.Mul(*(g for g in factors if g not in roots)) / sp.sqrt(inside)


def _determinant(matrix: sp.Matrix, domain: Domain) -> sp.Expr:
    whole = {node: sp.Dummy() for node in matrix.atoms(sp.Integral, sp.Sum)}
    found = matrix.xreplace(whole).det(method="berkowitz") if matrix.rows else sp.S.One
    found = shortest(found, factored(found)) if whole else shortest(factored(found), compact(found, domain))
    return found.xreplace({dummy: node for node, dummy in whole.items()})


def _quadratic(matrix: sp.Matrix, h: list[sp.Expr]) -> sp.Expr:
    return sp.Add(*((2 - (i == j)) * matrix[i, j] * h[i] * h[j] for j in range(len(h)) for i in range(j + 1)))


def information(
    model: Predicted, matrix: sp.Matrix, length: sp.Expr | None, point: Point, free: sp.Expr
) -> Information:
    """`length` is |w*| and `point` holds the true scalars, where w* is given. J is in the `free` weights alone."""
    (predictor,), (eta,) = model.predictors, model.etas
    matrix = matrix.xreplace({eta: predictor.offset} if length == 0 else {}).xreplace(point)
    scalars = [*model.biases, *model.scalars]
    stars = {v.symbol: starred(v.symbol) for v in scalars}
    lost = sum(field.n - (field.w.radius is not None) for field in model.fields) - free
    if not matrix.has(eta):
        found = _from_moments(model, matrix, stars, domain_of(scalars))
        return found if lost == 0 else _without(lost, found, model, matrix[0, 0], domain_of(scalars))
    (_, field), *others = predictor.terms
    if others or not field.x.is_isotropic or (field.x.variance is None and field.x.radius is None):
        return Information(None, None, ())
    found = _from_isotropy(model, field, matrix, length, point, stars)
    return found if lost == 0 else replace(found, log_det=None)


def _without(lost: sp.Expr, found: Information, model: Predicted, level: sp.Expr, domain: Domain) -> Information:
    """Without the weights that atoms hold fixed. Which they are does not matter if the inputs are centred and alike."""
    terms = model.predictors[0].terms
    (centre, variance), *others = {(mu, scale**2 * v) for scale, f in terms for mu, v in set(row_moments(f.x))}
    if others or centre != 0 or found.log_det is None:
        return replace(found, log_det=None)
    return replace(found, log_det=found.log_det - lost * logarithm(variance * level, domain))


def _from_moments(model: Predicted, matrix: sp.Matrix, stars: Point, domain: Domain) -> Information:
    (predictor,), moved, leading = model.predictors, shift(model), None
    if moved is not None:
        true = matrix.xreplace(stars)
        leading = (
            true[0, 0] * moved[1] / 8 + _quadratic(true, [moved[0], *(_change(v.symbol) for v in model.scalars)]) / 8
        )
    log_det, off_centre = sp.S.Zero, sp.S.Zero
    for scale, field in predictor.terms:
        found = row_moments(field.x)
        if field.w.radius is not None and set(found) != {(0, found[0][1])}:
            return Information(leading, None, ())
        counts = {pair: found.count(pair) - (field.w.radius is not None) for pair in set(found)}
        for (mu, v), n in counts.items():
            log_det += n * logarithm(scale**2 * v * matrix[0, 0], domain)
            off_centre += n * mu**2 / v
    whole, rest = _determinant(matrix, domain), _determinant(matrix[1:, 1:], domain)
    if predictor.bias is not None:
        return Information(leading, log_det + logarithm((predictor.offset / predictor.bias) ** 2 * whole, domain), ())
    # The mean of the inputs adds a term of rank one.
    return Information(
        leading, log_det + logarithm(compact(rest + off_centre * whole / matrix[0, 0], domain), domain), ()
    )


def _projection(x: Row, z: sp.Symbol) -> tuple[Law, sp.Expr, sp.Expr]:
    """The law of z, where the component of x along w* is scale × z; the scale; and the variance across w* given z."""
    if x.radius is None:
        assert x.variance is not None
        return _GAUSSIAN, sp.sqrt(x.variance), x.variance
    top, bottom = (sp.gamma(sp.Rational(k, 2), evaluate=x.n < 40) for k in (x.n, x.n - 1))
    weight = (1 - VALUE**2) ** sp.Rational(x.n - 3, 2) * top / (sp.sqrt(sp.pi) * bottom)
    return Law((Continuous(weight, -sp.S.One, sp.S.One),)), x.radius, x.radius**2 * (1 - z**2) / (x.n - 1)


def _from_isotropy(
    model: Predicted, field: Field, matrix: sp.Matrix, length: sp.Expr | None, point: Point, stars: Point
) -> Information:
    (predictor,), w, names = model.predictors, field.w, model.subject.model
    z, r, a = (fresh(names, letter) for letter in "zra")
    law, unit, across = _projection(field.x, z)
    unit, across = predictor.terms[0][0] * unit, predictor.terms[0][0] ** 2 * across
    length = length if length is not None else w.radius if w.radius is not None else r
    domain = domain_of([*model.biases, *model.scalars]).extended(r, sp.S.Zero, sp.oo)
    along = matrix.xreplace({predictor.symbol: unit * length * z + predictor.offset.xreplace(point)})
    # Each direction along w*: its row of I, the factor by which it moves that variable, and the change in it.
    radial = (w.inner(False, True) - w.inner(True, True)) / sp.sqrt(w.inner(True, True))
    directions = [(0, unit * z, radial)] * (w.radius is None)
    directions += [(0, predictor.offset / b.symbol, _change(b.symbol)) for b in model.biases]
    directions += [(i, sp.S.One, _change(v.symbol)) for i, v in enumerate(model.scalars, 1)]

    def averaged(f: sp.Expr) -> sp.Expr:
        return compact(mean(f, [Variable(z, law)], domain), domain)

    level = averaged(along[0, 0] * across)
    small = sp.Matrix([[averaged(along[i, j] * f * g) for j, g, _ in directions] for i, f, _ in directions])
    h = _change(w.names[0])
    squared = Dot(h, h, w.n) if w.is_whole else sp.Add(*(_change(name) ** 2 for name in w.names))
    sideways, changes = squared - radial**2 * int(w.radius is None), [change for *_, change in directions]
    true = stars | {r: sp.sqrt(w.inner(True, True))}
    leading = (level.xreplace(true) * sideways + _quadratic(small.xreplace(true), changes)) / 8
    letters = sp.Matrix(small.rows, small.rows, lambda i, j: component(fresh(names, "B"), (min(i, j), max(i, j))))
    shown = [(a, level), *((letters[i, j], small[i, j]) for j in range(small.rows) for i in range(j + 1))]
    because = (
        "the inputs are isotropic, so J is a times the identity across w*, and a small matrix B in the length of w and "
        f"the scalars. These are means of I over the input's component along w*{', where r = |w*|' * (length == r)}"
    )
    steps = (
        step("Δ ≈ {}", (a * sideways + _quadratic(letters, changes)) / 8, because=because),
        *(
            step("{} = {}", name, value.xreplace(stars), because="across w*" if name == a else "an entry of B")
            for name, value in shown
            if is_short(value)
        ),
    )
    log_det = (w.n - 1) * logarithm(level, domain) + logarithm(_determinant(small, domain), domain)
    if length == r and field.x.radius is None:
        # In this variable neither the Gaussian nor I is narrow, whatever r is, and that keeps the outer integral cheap.
        stretch = 1 + abs(unit) * r
        nodes = {
            n: Integral(n.function.xreplace({z: z / stretch}) / stretch, *n.limits) for n in log_det.atoms(Integral)
        }
        log_det = log_det.xreplace({node: moved for node, moved in nodes.items() if node.variables == [z]})
    return Information(leading, log_det, steps, r if length == r else None)


def mean_over_length(f: sp.Expr, r: sp.Symbol, w: Row, domain: Domain) -> sp.Expr | None:
    """Over r = |w| under the prior. Any prior will do for a term in r²."""
    squared = sp.Add(*(n * mean(VALUE**2, [Variable(VALUE, law)], domain) for law, n in w.kinds.items()))
    terms = [term.as_independent(r, as_Add=False) for term in sp.Add.make_args(sp.expand_mul(f, deep=False))]
    simple = sp.Add(*(scale * (squared if shape == r**2 else 1) for scale, shape in terms if shape in (1, r**2)))
    rest, law = sp.Add(*(scale * shape for scale, shape in terms if shape not in (1, r**2))), length_law(w)
    return simple if rest == 0 else None if law is None else simple + mean(rest, [Variable(r, law)], domain)
