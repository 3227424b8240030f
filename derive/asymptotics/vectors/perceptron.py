"""Half-spaces through the origin, in any number N of dimensions.

With isotropic inputs Δ = κθ/π, where θ is the angle between w and w*. Under an isotropic prior θ has the density
c sin^(N-2) θ with c = Γ(N/2) / (√π Γ((N-1)/2)), so that ∫dw exp(-mΔ) ≈ c Γ(N - 1) (π/(κm))^(N-1).
"""

import sympy as sp

from derive.algebra.domain import Domain
from derive.algebra.forms import logarithm
from derive.asymptotics.constants import concluded
from derive.asymptotics.narration import exponent_step, written_out
from derive.asymptotics.vectors.formula import tally
from derive.asymptotics.vectors.notation import at_truth
from derive.distance.subject import Subject
from derive.distance.symmetry import ANGLE
from derive.language.printing import display
from derive.language.steps import step
from derive.model.laws import VALUE
from derive.model.rows import Row
from derive.model.scalars import angle_law
from derive.results import Dimension


def log_mass(n: int) -> sp.Expr:
    """ln(c Γ(n - 1) π^(n-1)), where Legendre's duplication formula makes c Γ(n - 1) = 2^(n-2) Γ(n/2)²/π."""
    return (n - 2) * (sp.log(2) + sp.log(sp.pi)) + 2 * sp.loggamma(sp.Rational(n, 2), evaluate=False)


def perceptron(subject: Subject, w: Row, kappa: sp.Expr) -> Dimension:
    """`kappa` is the squared Hellinger distance between the output's laws on the two sides."""
    n, cosine = w.n, at_truth(subject, w.cosine)
    assert cosine is not None
    angle, kappa = sp.acos(cosine, evaluate=False), written_out(kappa)
    delta, leading = kappa * angle / sp.pi, kappa * sp.sqrt(2 - 2 * cosine) / sp.pi
    d, gammas = sp.S(n - 1), [sp.S.One] * (n - 1)
    across = (
        "" if kappa == 1 else f", and the laws on the two sides are a squared Hellinger distance {display(kappa)} apart"
    )
    scale = "" if w.radius is not None else "; the length of w plays no part"
    steps = (
        step(
            "Δ(w, w*) = {},  θ = {}",
            kappa * ANGLE / sp.pi,
            angle,
            because="the inputs are isotropic, so w and w* put x on different sides with probability θ/π" + across,
        ),
        step(
            "Δ ≈ {}", leading, because="near w* the angle is the chord, the distance between the unit vectors" + scale
        ),
        exponent_step(gammas, d),
        step(
            "‹the angle has the density› {}",
            angle_law(n).parts[0].weight.xreplace({VALUE: ANGLE}),
            because="the prior is isotropic too, so nothing depends on w*, and θ = 0 is the only zero of Δ",
        ),
    )
    closed = None if kappa.has(sp.Integral, sp.Sum) else delta
    result = Dimension("proved", d, sp.S.Zero, tuple(gammas), closed, leading, steps=steps, d_symbolic=tally([(w, -1)]))
    because = "Watson's lemma on the integral over θ. The sphere has N − 1 dimensions, where the paper writes N"
    return concluded(result, d * logarithm(kappa, Domain()) - log_mass(n), because)
