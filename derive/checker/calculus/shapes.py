"""An integrand on a stretch as a sum of products, with every power and logarithm taken of a positive, simple factor."""

from collections import defaultdict
from dataclasses import dataclass, field

import sympy as sp

from derive.algebra.kernels import NoKernel, terms_of
from derive.checker.calculus.cases import nonzero, sign_if_known
from derive.checker.calculus.stretches import Stretch
from derive.checker.facts import Facts
from numeric.switches import factored, is_small


@dataclass
class Shape:
    """scale × x^power × (ln x)^logs × exp(exponent) × Π base^p × Π (ln base)^n × Π rest."""

    scale: sp.Expr = sp.S.One
    power: sp.Expr = sp.S.Zero
    logs: int = 0
    exponent: sp.Expr = sp.S.Zero
    bases: dict[sp.Expr, sp.Expr] = field(default_factory=lambda: defaultdict(lambda: sp.S.Zero))
    base_logs: dict[sp.Expr, int] = field(default_factory=lambda: defaultdict(int))
    rest: list[sp.Expr] = field(default_factory=list)

    def only(self, *parts: str) -> None:
        """Raises `NoKernel` if it has any other part."""
        empty = Shape()
        for part in ("power", "logs", "exponent", "bases", "base_logs", "rest"):
            if part not in parts and getattr(self, part) != getattr(empty, part):
                raise NoKernel

    def one_base(self) -> tuple[sp.Expr, sp.Expr, int]:
        """The base, its power, and the power of its logarithm."""
        if len(bases := {*self.bases, *self.base_logs}) != 1:
            raise NoKernel
        (base,) = bases
        return base, self.bases.get(base, sp.S.Zero), self.base_logs.get(base, 0)


def read(term: sp.Expr, x: sp.Symbol) -> Shape:
    shape = Shape()
    for factor in sp.Mul.make_args(term):
        base, power = factor.as_base_exp()
        if not factor.has(x):
            shape.scale *= factor
        elif isinstance(factor, sp.exp):
            shape.exponent += factor.exp
        elif base == x and not power.has(x):
            shape.power += power
        elif base.is_Add and not power.has(x):
            shape.bases[base] += power
        elif isinstance(base, sp.log) and power.is_Integer and power > 0 and base.args[0] == x:
            shape.logs += int(power)
        elif isinstance(base, sp.log) and power.is_Integer and power > 0:
            shape.base_logs[base.args[0]] += int(power)
        else:
            shape.rest.append(factor)
    terms = terms_of(shape.exponent, x)
    shape.scale *= sp.exp(terms.pop(sp.S.One, sp.S.Zero))
    shape.power = factored(shape.power + terms.pop(sp.log(x), sp.S.Zero))
    shape.exponent = sp.Add(*(factored(c) * part for part, c in terms.items()))
    shape.bases = {base: factored(power) for base, power in shape.bases.items() if factored(power) != 0}
    return shape


def coefficients(f: sp.Expr, x: sp.Symbol, degree: int) -> list[sp.Expr]:
    """Those of a polynomial, from the constant up."""
    terms = terms_of(f, x)
    found = [factored(terms.pop(x**k, sp.S.Zero)) for k in range(degree + 1)]
    if any(factored(c) != 0 for c in terms.values()):
        raise NoKernel
    return found


def monomials(f: sp.Expr, x: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """f = Σ c x^k for a positive x, as {k: c}."""
    found: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term, c in terms_of(f, x).items():
        shape = read(term, x)
        shape.only("power")
        found[shape.power] += c * shape.scale
    return {k: factored(c) for k, c in found.items() if factored(c) != 0}


def require_positive(facts: Facts, *parts: sp.Expr) -> None:
    if any(sign_if_known(factored(part), facts) != 1 for part in parts):
        raise NoKernel


def spread(f: sp.Expr, on: Stretch) -> sp.Expr:
    """The same function, for an f that is analytic on the stretch."""
    x = on.x
    if not f.has(x) or f == x:
        return f
    if isinstance(f, sp.sinh | sp.cosh | sp.tanh):
        return spread(f.rewrite(sp.exp, deep=False), on)
    if isinstance(f, sp.tan | sp.cot):
        return spread(sp.sin(f.args[0]) / sp.cos(f.args[0]) if f.func == sp.tan else 1 / sp.tan(f.args[0]), on)
    if isinstance(f, sp.erfc):
        return 1 - sp.erf(spread(f.args[0], on))
    if isinstance(f, sp.exp):
        return _exponential(spread(f.exp, on), on)
    if isinstance(f, sp.log):
        scale, parts = _factors(spread(f.args[0], on), on)
        logs = (power * (base.exp if isinstance(base, sp.exp) else sp.log(base)) for base, power in parts)
        return sp.log(scale) + sp.Add(*logs)
    if f.is_Pow and f.exp.has(x):
        return _exponential(spread(f.exp, on) * spread(sp.log(f.base), on), on)
    if f.is_Pow and not (f.exp.is_Integer and f.exp > 0):
        scale, parts = _factors(spread(f.base, on), on)
        raised = (sp.exp(b.exp * p * f.exp) if isinstance(b, sp.exp) else b ** (p * f.exp) for b, p in parts)
        return scale**f.exp * sp.Mul(*raised)
    return f.func(*(spread(arg, on) for arg in f.args))


def _exponential(exponent: sp.Expr, on: Stretch) -> sp.Expr:
    """With its constant apart, and each exp(c ln u) as u^c."""
    outside, kept = sp.S.One, sp.S.Zero
    for term, c in terms_of(exponent, on.x).items():
        if isinstance(term, sp.log):
            outside *= term.args[0] ** factored(c)
        elif term == 1:
            outside *= sp.exp(factored(c))
        else:
            kept += factored(c) * term
    return outside * sp.exp(kept)


def _factors(f: sp.Expr, on: Stretch) -> tuple[sp.Expr, list[tuple[sp.Expr, sp.Expr]]]:
    """f = scale × Π base^power with positive bases, for an f that is spread and has no zero."""
    scale, parts = sp.S.One, []
    for factor in sp.Mul.make_args(f):
        base, power = (factor.base, factor.exp) if factor.is_Pow else (factor, sp.S.One)
        if not factor.has(on.x):
            scale *= factor
        elif base.is_Add and (simpler := _as_product(base, on)) != base and not simpler.is_Add:
            inner, more = _factors_as_given(simpler, on)
            scale *= inner**power
            parts += [(b, p * power) for b, p in more]
        else:
            inner, more = _factors_as_given(factor, on)
            scale *= inner
            parts += more
    return scale, parts


def _factors_as_given(f: sp.Expr, on: Stretch) -> tuple[sp.Expr, list[tuple[sp.Expr, sp.Expr]]]:
    scale, rest = f.as_independent(on.x, as_Add=False)
    parts = []
    for factor in sp.Mul.make_args(rest) if rest != 1 else ():
        base, power = (factor.base, factor.exp) if factor.is_Pow else (factor, sp.S.One)
        sign = on.sign(base)
        scale *= sp.Integer(sign) ** power
        parts.append((sign * base, power))
    return scale, parts


def _as_product(total: sp.Expr, on: Stretch) -> sp.Expr:
    """A sum of two powers of x as c x^j (1 + b x^k), and any other sum factored."""
    x = on.x
    if not is_small(total, 200):
        raise NoKernel
    if sign_if_known(on.low, on.facts) in (0, 1):
        top, bottom = sp.fraction(sp.together(total))
        try:
            terms = monomials(top, x)
        except NoKernel:
            terms = {}
        if len(terms) == 2 and all(sign_if_known(c, on.facts) for c in terms.values()):
            (j, a), (k, b) = terms.items()
            if sign_if_known(k - j, on.facts) == -1:
                (j, a), (k, b) = (k, b), (j, a)
            below = _as_product(bottom, on) if bottom.is_Add and bottom.has(x) else bottom
            return sp.Mul(a, x**j, 1 + factored(b / a) * x ** factored(k - j), 1 / below, evaluate=False)
    product = factored(total)
    if not all(nonzero(f, on.facts) for f in sp.Mul.make_args(product) if not f.has(x)):
        raise NoKernel
    return product
