"""Δ and the constant for one half-space w·x + b > 0 on isotropic inputs.

With Gaussian inputs the hyperplane is its direction and its distance t from the origin, in standard deviations. Near
the truth Δ ≈ κ φ(t*) ⟨|θ z + t - t*|⟩ over a standard Gaussian z, where φ is the Gaussian density.
"""

from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.domain import Domain
from derive.algebra.forms import logarithm
from derive.asymptotics.vectors.means import (
    COMPONENT,
    density,
    entropy,
    length_law,
    log_area,
    log_density_at,
    mean,
    support,
)
from derive.asymptotics.vectors.notation import at_truth, fresh
from derive.asymptotics.vectors.perceptron import log_mass
from derive.asymptotics.vectors.standin import scalar_truth
from derive.distance.fields import Field
from derive.distance.subject import Subject
from derive.distance.symmetry import ANGLE
from derive.language.steps import step
from derive.language.vectors import starred
from derive.model.rows import gaussian_variance, names_in
from derive.model.scalars import Variable
from derive.results import Dimension
from numeric.inert import Integral

_MOST_FACTORS = 32
Found = tuple[Dimension, sp.Expr | None, str]
"""The result with Δ and its leading term, and then the constant or the reason why there is none."""


@dataclass(frozen=True)
class Unit:
    """Its switch is the field plus `offset`, which is a constant or is linear in the parameter `bias`."""

    field: Field
    offset: sp.Expr
    bias: Variable | None

    @property
    def freedom(self) -> int:
        """The dimension of the family of its hyperplanes."""
        moves_away = self.bias is not None or (self.offset != 0 and self.field.w.radius is None)
        return self.field.n - 1 + moves_away


def with_offset(subject: Subject, unit: Unit, kappa: sp.Expr, result: Dimension) -> Found:
    x = unit.field.x
    if unit.offset == 0 and x.is_isotropic:
        return _through_origin(subject, unit, kappa, result)
    if x.variance is None:
        return result, None, "the inputs are not Gaussian and isotropic"
    w, names = unit.field.w, subject.model
    t, a, star = fresh(names, "t"), fresh(names, "a"), {s: starred(s) for s in unit.offset.free_symbols}
    distance, true = (
        f / sp.sqrt(x.variance * w.inner(s, s)) for f, s in ((unit.offset, False), (unit.offset.xreplace(star), True))
    )
    exponent = (t**2 + starred(t) ** 2 - 2 * t * starred(t) * sp.cos(a)) / (2 * sp.sin(a) ** 2)
    exact = (
        sp.Abs(sp.erf(t / sp.sqrt(2)) - sp.erf(starred(t) / sp.sqrt(2))) / 2
        + Integral(sp.exp(-exponent), (a, 0, ANGLE)) / sp.pi
    )
    gap = t - starred(t) if unit.freedom == w.n else sp.S.Zero
    height, slab = kappa * sp.exp(-(starred(t) ** 2) / 2) / sp.sqrt(2 * sp.pi), _folded_mean(ANGLE, gap)
    steps = (
        step(
            "Δ(w, w*) = {},  θ = {},  {} = {}",
            kappa * exact,
            sp.acos(w.cosine, evaluate=False),
            t,
            distance,
            because="the two fields are Gaussian with correlation cos θ, and this is Plackett's formula for the chance "
            "that their signs differ" + ", times the distance between the laws on the two sides" * (kappa != 1),
        ),
        step("Δ ≈ {}", height * slab, because="the inputs' density at the boundary, times the slab's mean thickness"),
    )
    # Parallel boundaries would make the formula 0/0.
    leading = height * (slab if gap == 0 else sp.Piecewise((slab, w.cosine < 1), (abs(gap), True)))
    values = {ANGLE: sp.sqrt(2 - 2 * w.cosine), t: distance, starred(t): true}
    result = replace(result, leading=at_truth(subject, leading.xreplace(values)), steps=(*result.steps, *steps))
    found = _law_of_distance(subject, unit, at_truth(subject, true))
    if found is None:
        return result, None, "the law of the hyperplane under this prior has no form that could be averaged"
    (surprise, squared), n, d = found, w.n, unit.freedom
    scale = d * (logarithm(kappa, Domain()) - squared / 2)
    if d < n:
        return result, scale - log_mass(n), ""
    s = fresh(names, "s")
    # In units of the mean slab at s = 0, the integrand is at most 1.
    slab = _folded_mean(sp.S.One, s) * sp.sqrt(sp.pi / 2)
    volume = (
        sp.log(2 * Integral(sp.expand_mul(slab) ** -n, (s, 0, sp.oo)))
        + n * sp.log(sp.pi)
        + sp.loggamma(n, evaluate=False)
    )
    return result, scale + surprise - volume - log_area(n - 1, sp.S.One) + log_area(n, sp.S.One), ""


def _folded_mean(spread: sp.Expr, centre: sp.Expr) -> sp.Expr:
    """⟨|centre + spread × z|⟩."""
    ratio = centre / spread
    return spread * sp.sqrt(2 / sp.pi) * sp.exp(-(ratio**2) / 2) + centre * sp.erf(ratio / sp.sqrt(2))


def _law_of_distance(subject: Subject, unit: Unit, true: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """-ln(density of t) and t², at w* or on average. The direction must be uniform and independent of t."""
    w, bias, length, variance = unit.field.w, unit.bias, length_law(unit.field.w), unit.field.x.variance
    if length is None or variance is None or (bias and names_in(bias.law)):
        return None
    averaged = subject.truth is None
    if bias is None and w.radius is not None:
        return sp.S.Zero, true**2
    if bias is None:
        # t = offset/(σ r) has the density p(r) r/|t|.
        r, domain = COMPONENT, Domain().extended(COMPONENT, sp.S.Zero, sp.oo)
        found = (
            -logarithm(density(length) * r**2 * sp.sqrt(variance) / abs(unit.offset), domain),
            unit.offset**2 / (variance * r**2),
        )
        if not averaged:
            return tuple(f.xreplace({r: abs(unit.offset / true) / sp.sqrt(variance)}) for f in found)
        return tuple(mean(f, [Variable(r, length)]) for f in found) if w.n > 2 else None
    slope = abs(unit.offset.diff(bias.symbol))
    if w.radius is not None:
        stretch = logarithm(slope / (sp.sqrt(variance) * w.radius), Domain())
        if averaged:
            return entropy(bias.law, Domain()) + stretch, mean(sp.expand(unit.offset**2), [bias]) / (
                variance * w.radius**2
            )
        log = log_density_at(bias.law, scalar_truth(subject, [bias.symbol])[bias.symbol], {})
        return None if log is None else (stretch - log, true**2)
    spread, n = gaussian_variance(bias.law), sp.S(w.n)
    if spread is None or unit.offset.as_coeff_Add()[0] != 0 or (averaged and n <= 2):
        return None
    # A Gaussian over the length of a Gaussian vector follows Student's law, with the density (1 + t²/q)^(-(n+1)/2)/Z.
    q = slope**2 * spread / (variance * w.variance)
    gammas = sp.loggamma(n / 2, evaluate=False) - sp.loggamma((n + 1) / 2, evaluate=False)
    normaliser = logarithm(sp.pi * q, Domain()) / 2 + gammas
    if averaged:
        psi = sp.polygamma(0, (n + 1) / 2, evaluate=False) - sp.polygamma(0, n / 2, evaluate=False)
        return normaliser + (n + 1) / 2 * psi, q / (n - 2)
    return normaliser + (n + 1) / 2 * sp.log(1 + true**2 / q), true**2


def _through_origin(subject: Subject, unit: Unit, kappa: sp.Expr, result: Dimension) -> Found:
    w, angle = unit.field.w, sp.acos(unit.field.w.cosine, evaluate=False)
    because = "the inputs are isotropic, so w and w* put x on different sides with probability θ/π"
    told = step("Δ(w, w*) = {},  θ = {}", kappa * ANGLE / sp.pi, angle, because=because)
    delta, leading = (at_truth(subject, kappa * f / sp.pi) for f in (angle, sp.sqrt(2 - 2 * w.cosine)))
    result = replace(
        result, delta=None if kappa.has(sp.Integral, sp.Sum) else delta, leading=leading, steps=(*result.steps, told)
    )
    if subject.truth is None or w.laws is None:
        return (
            result,
            None,
            "the prior is not isotropic, so it would take an average over all directions. Give one w* with --at",
        )
    # The prior's density of directions is its integral along the ray through w*, here scaled to be 1 at w*.
    r, values = fresh(subject.model, "r"), w.values(subject.truth)
    logs = {pair: log_density_at(*pair, {}) for pair in set(zip(w.laws, values, strict=True))}
    if None in logs.values() or len(logs) > _MOST_FACTORS:
        return result, None, "w* lies on an edge of the prior, or has too many different components"
    pairs = list(zip(w.laws, values, strict=True))
    ratios = (
        (density(law).xreplace({COMPONENT: r * x}) / sp.exp(log)) ** pairs.count((law, x))
        for (law, x), log in logs.items()
    )
    ends = [[end / x for end in support(law)] for law, x in logs if x != 0]
    low, high = sp.Max(0, *(sp.Min(*pair) for pair in ends)), sp.Min(*(sp.Max(*pair) for pair in ends))
    ray = sp.log(Integral(r ** (w.n - 1) * sp.Mul(*ratios), (r, low, high))) + sp.Add(*(logs[pair] for pair in pairs))
    relative = ray + w.n * sp.log(sp.Add(*(x**2 for x in values))) / 2 + log_area(w.n, sp.S.One)
    return result, (w.n - 1) * logarithm(kappa, Domain()) - log_mass(w.n) - relative, ""
