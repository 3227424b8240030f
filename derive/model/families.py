"""The named laws. Each is a density and the range of its arguments, and nothing else: no Δ and no Fisher matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy as sp
from sympy import Abs, S, exp, oo, pi, sqrt

from derive.model.laws import VALUE, Atom, Continuous, Lattice, Law, Part, Requirement
from numeric.inert import gamma

y = VALUE


@dataclass(frozen=True)
class Family:
    """In `signature`, each argument is its name and its other names, joined by |, then the rule that it obeys."""

    name: str
    signature: str
    parts: Callable[..., Part | list[Part]]

    @property
    def names(self) -> list[list[str]]:
        return [argument.partition(":")[0].split("|") for argument in self.signature.split()]

    def law(self, *args: sp.Expr) -> Law:
        requirements: list[Requirement] = []
        for position, (argument, value) in enumerate(zip(self.signature.split(), args, strict=True)):
            what, rule = f"the argument `{self.names[position][0]}` of {self.name}", argument.partition(":")[2]
            if rule in ("positive", "nonnegative"):
                wording = "be positive" if rule == "positive" else "not be negative"
                requirements.append(Requirement(value, rule == "positive", value, f"{what} must {wording}"))
            elif rule in ("probability", "chance"):
                text = f"{what} is a probability, and must stay in the range from 0 to 1"
                requirements += [
                    Requirement(value, rule == "chance", value, text),
                    Requirement(1 - value, False, value, text),
                ]
            elif rule == "above":
                text = f"the width high - low of {self.name} must be positive"
                requirements.append(Requirement(value - args[0], True, value - args[0], text))
            elif rule == "between":
                text = f"{what} must stay in the range from low to high"
                requirements += [Requirement(gap, False, value, text) for gap in (value - args[0], args[1] - value)]
        if any(r.margin.is_number and (r.margin.is_negative or (r.strict and r.margin == 0)) for r in requirements):
            # The checks refuse it with its place; its density may not even be defined.
            return replace(Law.rule(S.Zero), requirements=tuple(requirements))
        parts = self.parts(*args)
        arguments = (args[0], args[1] ** 2) if self.name == "Normal" else args
        return Law(tuple(parts) if isinstance(parts, list) else (parts,), tuple(requirements), (), arguments, self.name)


def _triangular(a: sp.Expr, b: sp.Expr, c: sp.Expr) -> Part:
    rising, falling = 2 * (y - a) / ((b - a) * (c - a)), 2 * (b - y) / ((b - a) * (b - c))
    return Continuous(falling if c == a else rising if c == b else sp.Piecewise((rising, y < c), (falling, True)), a, b)


def _student(df: sp.Expr) -> Part:
    return Continuous(
        gamma((df + 1) / 2) / (gamma(df / 2) * sqrt(df * pi)) * (1 + y**2 / df) ** (-(df + 1) / 2), -oo, oo
    )


def _bell(z: sp.Expr, std: sp.Expr) -> sp.Expr:
    return exp(-(z**2) / (2 * std**2)) / (sqrt(2 * pi) * std)


_FAMILIES = (
    Family(
        "Normal", "mean|mu|loc std|sigma|scale|sd:positive", lambda mean, std: Continuous(_bell(y - mean, std), -oo, oo)
    ),
    Family("Uniform", "low|left|a high|right|b:above", lambda a, b: Continuous(1 / (b - a), a, b)),
    Family("Exponential", "rate|lambda:positive", lambda rate: Continuous(rate * exp(-rate * y), S.Zero, oo)),
    Family(
        "Gamma",
        "shape|k:positive scale|theta:positive",
        lambda k, s: Continuous(y ** (k - 1) * exp(-y / s) / (gamma(k) * s**k), S.Zero, oo),
    ),
    Family(
        "Beta",
        "a|alpha:positive b|beta:positive",
        lambda a, b: Continuous(
            y ** (a - 1) * (1 - y) ** (b - 1) * gamma(a + b) / (gamma(a) * gamma(b)), S.Zero, S.One
        ),
    ),
    Family("Laplace", "loc|mu scale|b:positive", lambda mu, b: Continuous(exp(-Abs(y - mu) / b) / (2 * b), -oo, oo)),
    Family(
        "Cauchy", "loc|x0 scale|gamma:positive", lambda mu, s: Continuous(s / (pi * (s**2 + (y - mu) ** 2)), -oo, oo)
    ),
    Family(
        "Logistic",
        "loc|mu scale|s:positive",
        lambda mu, s: Continuous(exp((mu - y) / s) / (s * (1 + exp((mu - y) / s)) ** 2), -oo, oo),
    ),
    Family("StudentT", "df|nu:positive", _student),
    Family(
        "LogNormal",
        "mean|mu std|sigma:positive",
        lambda mean, std: Continuous(_bell(sp.log(y) - mean, std) / y, S.Zero, oo),
    ),
    Family(
        "Weibull",
        "scale|alpha:positive shape|beta:positive",
        lambda s, k: Continuous(k * y ** (k - 1) * exp(-(y**k) / s**k) / s**k, S.Zero, oo),
    ),
    Family(
        "Pareto", "minimum|xm:positive index|alpha:positive", lambda m, a: Continuous(a * m**a * y ** (-a - 1), m, oo)
    ),
    Family("Triangular", "low|a high|b:above mode|c:between", _triangular),
    Family("Bernoulli", "p:probability", lambda p: [Atom(1 - p, S.Zero), Atom(p, S.One)]),
    Family(
        "Binomial",
        "n:nonnegative p:probability",
        lambda n, p: Lattice(sp.binomial(n, y) * p**y * (1 - p) ** (n - y), S.Zero, n),
    ),
    Family("Poisson", "rate|lambda|lamda:nonnegative", lambda r: Lattice(r**y * exp(-r) / sp.factorial(y), S.Zero, oo)),
    Family("Geometric", "p:chance", lambda p: Lattice(p * (1 - p) ** (y - 1), S.One, oo)),
)
FAMILIES = {family.name.lower(): family for family in _FAMILIES}
