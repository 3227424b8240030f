"""Half-spaces through the origin, in any number N of dimensions.

With isotropic inputs Δ = κθ/π, where θ is the angle between w and w*. Under an isotropic prior θ has the density
c sin^(N-2) θ with c = Γ(N/2) / (√π Γ((N-1)/2)), so that ∫dw exp(-mΔ) ≈ c Γ(N - 1) (π/(κm))^(N-1).
"""

import sympy as sp

from derive.algebra.domain import Domain
from derive.algebra.forms import compact, logarithm
from derive.asymptotics.constants import concluded
from derive.asymptotics.narration import exponent_step, written_out
from derive.distance.subject import Subject
from derive.distance.symmetry import ANGLE, HalfSpaces
from derive.errors import Undecided
from derive.language.printing import display
from derive.language.steps import step
from derive.language.vectors import Dot, component, starred
from derive.model.laws import Sphere
from derive.results import Dimension

_MOST_COMPONENTS_SHOWN = 64


def perceptron(subject: Subject, model: HalfSpaces) -> Dimension:
    if subject.delta.closed is None:
        raise Undecided("the distance between the output's laws on the two sides of the boundary has no closed form")
    n, kappa = model.n, compact(subject.delta.closed * sp.pi / ANGLE, Domain())
    if kappa == 0:
        told = (step("Δ(w, w*) = 0", because="the output has the same law on both sides of the boundary"),)
        return concluded(
            Dimension("proved", sp.S.Zero, sp.S.Zero, (), kappa, kappa, steps=told), sp.S.Zero, "∫dw 1 = 1"
        )
    cosine = _cosine(subject, model)
    delta = kappa * sp.acos(cosine, evaluate=False) / sp.pi
    leading = kappa * sp.sqrt(2 - 2 * cosine) / sp.pi
    d, gammas = sp.S(n - 1), [sp.S.One] * (n - 1)
    across = (
        "" if kappa == 1 else f", and the laws on the two sides are a squared Hellinger distance {display(kappa)} apart"
    )
    scale = "" if isinstance(model.weights.law, Sphere) else "; the length of w plays no part"
    steps = (
        step(
            "Δ(w, w*) = {},  θ = {}",
            written_out(subject.delta.formula),
            sp.acos(cosine, evaluate=False),
            because="the inputs are isotropic, so w and w* put x on different sides with probability θ/π" + across,
        ),
        step(
            "Δ ≈ {}", leading, because="near w* the angle is the chord, the distance between the unit vectors" + scale
        ),
        exponent_step(gammas, d),
        step(
            "‹the angle has the density› {}",
            model.reduced.parameters[0].parts[0].weight,
            because="the prior is isotropic too, so nothing depends on w*, and θ = 0 is the only zero of Δ",
        ),
    )
    # Legendre's duplication formula makes c Γ(N - 1) = 2^(N-2) Γ(N/2)²/π.
    log_mass = (n - 2) * (sp.log(2) + sp.log(sp.pi)) + 2 * sp.loggamma(sp.Rational(n, 2), evaluate=False)
    result = Dimension("proved", d, sp.S.Zero, tuple(gammas), delta, leading, steps=steps)
    because = "Watson's lemma on the integral over θ. The sphere has N − 1 dimensions, where the paper writes N"
    return concluded(result, d * logarithm(kappa, Domain()) - log_mass, because)


def _cosine(subject: Subject, model: HalfSpaces) -> sp.Expr:
    w, law, n = model.weights.symbol, model.weights.law, model.n
    length = law.radius if isinstance(law, Sphere) else sp.sqrt(Dot(w, w, n))
    if subject.truth is not None:
        values = subject.truth[w.name].flat()
        if sum(value != 0 for value in values) <= _MOST_COMPONENTS_SHOWN:
            overlap = sp.Add(*(value * component(w, (i,)) for i, value in enumerate(values) if value != 0))
            return overlap / (length * sp.sqrt(sp.Add(*(value**2 for value in values))))
    star = starred(w)
    return Dot(w, star, n) / (length * length.xreplace({w: star}))
