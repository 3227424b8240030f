"""Whether the limit m → ∞ of F/ln m passes through the average over w*, which is the paper's footnote 19.

Cut the prior into N sets of Δ-diameter at most ε. Those of mass below t hold at most tN of the prior, so that
P(V_ε(w*) < t) ≤ tN. If N is polynomial in 1/ε, then -ln V_ε(w*)/ln(1/ε) is uniformly integrable, whatever the prior,
and that is enough. There are two ways to such a cover.

- With finitely many outputs, and formulas that never oscillate without end (they are definable in an o-minimal
  structure), the √P_w are a bounded class of finite VC dimension. Its covering numbers are polynomial for any inputs.
- Let each density be a positive sum of terms A exp(B), with A and B subanalytic. By Łojasiewicz's inequality ln P has
  a gradient below r^-a, at a distance r from infinity and from where it is not analytic. The rest has probability
  O(r^δ), since integrals of subanalytic functions fall like powers. So Δ is Hölder in w, with a constant whose
  logarithm is integrable, and w has a logarithmic moment. A closed Δ at each x can stand in for the outputs' densities.
"""

import math

import sympy as sp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from derive.algebra.domain import Domain
from derive.algebra.forms import is_zero
from derive.distance.divergences import squared_hellinger
from derive.distance.outcomes import Outcome, Scenario, range_of, scenarios
from derive.model.laws import Continuous, Lattice, Part
from derive.model.scalars import Scalars

_SUBANALYTIC = (sp.Add, sp.Mul, sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min, sp.atan, sp.asin, sp.acos)
_LIPSCHITZ = (sp.tanh, sp.erf, sp.erfc, sp.sin, sp.cos, sp.atan, sp.asinh, sp.Abs, sp.Max, sp.Min)
_MONOTONE = (sp.exp, sp.log, sp.sinh, sp.cosh, sp.tanh, sp.asinh, sp.acosh, sp.atanh, sp.erf, sp.erfc)
_ENTIRE = (sp.exp, sp.sinh, sp.cosh, sp.tanh, sp.asinh, sp.erf, sp.erfc, sp.sin, sp.cos, sp.floor, sp.ceiling)
_GAMMAS = (sp.gamma, sp.loggamma, sp.factorial, sp.binomial)


def exchange(model: Scalars) -> tuple[bool | None, str]:
    if has_finite_entropy(model):
        return True, "the prior is discrete, and its entropy is finite and bounds both F and I_m"
    if model.potential is None and all(_has_finite_vc_dimension(s, model) for s in scenarios(model)):
        return True, "the laws form a class of finite VC dimension, so polynomially many Δ-balls cover it"
    if not all(_is_light(part, w.symbol, model.domain) for w in model.parameters for part in w.parts):
        return None, "no logarithmic moment of the prior was shown"
    if _is_hoelder(model):
        return True, "Δ is Hölder in w, and w and the Hölder constant have logarithmic moments"
    return None, "no polynomial bound on the number of Δ-balls that cover the prior was found"


def has_finite_entropy(model: Scalars) -> bool:
    """A summable hypergeometric term falls at least like a power."""

    def qualifies(part: Part, k: sp.Symbol) -> bool:
        if not isinstance(part, Lattice):
            return not isinstance(part, Continuous)
        return bool((part.high - part.low).is_Integer) or (
            sp.Tuple(*part.formulas()).free_symbols <= {k} and sp.hypersimp(part.weight, k) is not None
        )

    return all(qualifies(part, variable.symbol) for variable in model.parameters for part in variable.parts)


def _bounded(f: sp.Expr, domain: Domain, above: float = -math.inf) -> bool:
    low, high = domain.enclosure(f)
    return above < low and high < math.inf


def _inside(law: Outcome, domain: Domain) -> Domain:
    part = law.density or law.lattice
    return domain if part is None else domain + Domain((range_of(law.y, part),))


def _has_finite_vc_dimension(scenario: Scenario, model: Scalars) -> bool:
    domain = model.domain + scenario.domain
    return all(
        law.density is None
        and (law.lattice is None or _bounded(law.y, _inside(law, domain)))
        and all(_is_definable(node, _inside(law, domain)) for f in law.formulas() for node in sp.preorder_traversal(f))
        for law in scenario.outcomes()
    )


def _is_definable(node: sp.Basic, domain: Domain) -> bool:
    if node.is_Pow:
        return bool(node.exp.is_number) or _bounded(node.exp, domain) or domain.nonnegative(node.base)
    if not node.is_Function or not node.free_symbols or isinstance(node, (Boolean, sp.Piecewise, *_SUBANALYTIC)):
        return True
    if isinstance(node, (sp.sin, sp.cos, sp.tan, sp.floor, sp.ceiling, *_GAMMAS)):
        return all(_bounded(arg, domain) for arg in node.args)
    return isinstance(node, _MONOTONE)


def _is_subanalytic(f: sp.Basic, domain: Domain) -> bool:
    """Algebraic, but for analytic functions of arguments that keep to a compact set."""
    if f.is_Atom or not f.free_symbols:
        return True
    if not all(_is_subanalytic(arg, domain) for arg in f.args):
        return False
    if f.is_Pow:
        return bool(f.exp.is_Rational) or (_bounded(f.base, domain, 0) and _bounded(f.exp, domain))
    if isinstance(f, (sp.log, sp.gamma, sp.loggamma, *_ENTIRE)):
        return _bounded(f.args[0], domain, -math.inf if isinstance(f, _ENTIRE) else 0)
    return isinstance(f, (*_SUBANALYTIC, sp.Piecewise, sp.Tuple, Boolean, Relational))


def _is_exponential(f: sp.Expr, domain: Domain) -> bool:
    """Whether it is a positive sum of terms A exp(B), piecewise and up to factors like 1/(1 + exp(B))."""
    if _is_subanalytic(f, domain):
        return True
    if isinstance(f, sp.Piecewise):
        return all(_is_exponential(g, domain) and _is_subanalytic(test, domain) for g, test in f.args)
    if isinstance(f, sp.exp):
        return _is_subanalytic(f.exp, domain)
    if f.is_Pow and f.exp.is_Rational:
        terms = [term.as_coeff_Mul() for term in sp.Add.make_args(f.base)]
        return all(c > 0 and (g == 1 or isinstance(g, sp.exp)) and _is_exponential(g, domain) for c, g in terms)
    signed = f.is_Mul or (f.is_Add and all(map(domain.nonnegative, f.args)))
    return signed and all(_is_exponential(arg, domain) for arg in f.args)


def _is_light(part: Part, v: sp.Symbol, domain: Domain) -> bool:
    """Whether the mass within r of infinity, or of any thin subanalytic set, is O(r^δ)."""
    if isinstance(part, Lattice):
        return bool((part.high - part.low).is_Integer)
    u = sp.Dummy(real=True)
    # A Gaussian in ln v is below every power of v.
    bells = (e for e in sp.Mul.make_args(part.weight) if isinstance(e, sp.exp) and part.weight.free_symbols == {v})
    curvatures = {e: e.exp.xreplace({sp.log(v): u}).diff(u, 2) for e in bells}
    weight = part.weight.xreplace({e: sp.S.One for e, c in curvatures.items() if c.is_number and c < 0})
    return _is_exponential(weight, domain) and all(_is_subanalytic(f, domain) for f in part.formulas()[1:])


def _is_gentle(f: sp.Expr, domain: Domain) -> bool:
    """Whether it is Hölder off a thin set, with a size and a constant that grow like powers."""
    if _is_subanalytic(f, domain):
        return True
    if isinstance(f, sp.Piecewise):
        return all(_is_gentle(g, domain) and _is_subanalytic(test, domain) for g, test in f.args)
    if f.is_Pow and f.exp.is_Rational:
        if isinstance(f.base - 1, sp.exp) and f.exp < 0:
            return _is_gentle((f.base - 1).exp, domain)
        return (f.exp > 0 or domain.enclosure(f.base)[0] > 0) and _is_gentle(f.base, domain)
    falling = isinstance(f, sp.exp) and domain.enclosure(f.exp)[1] < math.inf
    return (falling or isinstance(f, (sp.Add, sp.Mul, *_LIPSCHITZ))) and all(_is_gentle(g, domain) for g in f.args)


def _is_hoelder(model: Scalars) -> bool:
    if (potential := model.potential) is not None:
        diagonal = potential.xreplace({star: w for w, star in model.stars.items()})
        continuous = not potential.has(sp.Piecewise, sp.sign, sp.Heaviside, sp.floor, sp.ceiling)
        return continuous and is_zero(diagonal) and _is_gentle(potential, model.pair_domain)
    for scenario in scenarios(model):
        domain = model.pair_domain + scenario.domain
        if not all(_is_light(part, x, domain) for x, part in scenario.inputs):
            return False
        for star, law in zip(scenario.outcomes(model.stars), scenario.outcomes(), strict=True):
            if law.lattice or not all(_is_exponential(f, _inside(law, domain)) for f in law.weights()):
                closed = squared_hellinger(star, law, domain).closed
                if closed is None or not _has_gentle_affinity(closed, domain):
                    return False
            elif law.density and not _is_subanalytic(sp.Tuple(law.density.low, law.density.high), domain):
                return False
    return True


def _has_gentle_affinity(delta: sp.Expr, domain: Domain) -> bool:
    exponents = (f.exp for f in sp.Mul.make_args(1 - delta) if isinstance(f, sp.exp))
    scales = (f for f in sp.Mul.make_args(1 - delta) if not isinstance(f, sp.exp))
    return _is_gentle(delta, domain) or (
        all(_is_gentle(f, domain) for f in exponents) and all(_is_subanalytic(f, domain) for f in scales)
    )
