"""The exact Δ of a tree. Unit k flips with probability θ_k/π, so Δ = Σ_S g_S Pr(just the units in S flip)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import sympy as sp

from derive.asymptotics.vectors.boolean import Function
from derive.language.vectors import Product, Total

MOST_UNITS_WRITTEN = 6
_MOST_STEPS = 4

OverUnits = Callable[[type[Product], Callable[[sp.Expr], sp.Expr]], sp.Expr]
"""The product over the units of a function of the angle."""


@dataclass(frozen=True)
class Form:
    """`build` takes the way to multiply over the units, and their angles."""

    build: Callable[[OverUnits, list[sp.Expr]], sp.Expr]
    reason: str


def closed_form(function: Function, i: sp.Symbol, j: sp.Symbol) -> Form | None:
    """`i` and `j` are spare letters."""
    h, cells, symmetric = len(function.units), function.cells, len(function.classes) == 1
    if symmetric and function.is_parity(0):
        kappa = function.distance(cells[0], cells[1])
        return Form(
            lambda over, _: kappa * (1 - over(Product, lambda angle: 1 - 2 * angle / sp.pi)) / 2,
            "the law changes just when an odd number of units flip",
        )
    if symmetric and function.steps in ([1], [h]):
        weight = function.distance(cells[0], cells[h]) / 2 ** (h - 1)
        return Form(
            lambda over, _: weight * (1 - over(Product, lambda angle: 1 - angle / sp.pi)),
            "one pattern of signs differs from all the others, so the law changes if either machine alone shows it",
        )
    if h <= MOST_UNITS_WRITTEN:
        reason = "the mean, over the sets of units that may flip, of the distance that their flipping makes"
        return Form(lambda _, angles: _polynomial(function, angles), reason)
    if symmetric and len(function.steps) <= _MOST_STEPS:
        reason = "the same without its 2^h terms: a step in the sum of the signs is a finite sum of sines of it"
        return Form(lambda over, _: _sine_series(function, over, i, j), reason)
    return None


def _polynomial(function: Function, angles: list[sp.Expr]) -> sp.Expr:
    """The coefficient of each product of angles is an alternating sum of the g_S."""
    h = len(angles)
    sets = [chosen for size in range(h + 1) for chosen in combinations(range(h), size)]
    laws = set(function.cells.ravel())
    kappa = function.distance(*laws) if len(laws) == 2 else sp.S.One
    g = {chosen: function.flipped(chosen, counting=len(laws) == 2) for chosen in sets}
    groups: dict[sp.Expr, list[sp.Expr]] = {}
    for chosen in sets:
        signed = ((-1) ** (len(chosen) - len(part)) * g[part] for part in sets if set(part) <= set(chosen))
        groups.setdefault(sp.Add(*signed) / sp.pi ** len(chosen), []).append(sp.Mul(*(angles[k] for k in chosen)))
    return kappa * sp.Add(*(weight * sp.Add(*terms) for weight, terms in groups.items()))


def _sine_series(function: Function, over: OverUnits, i: sp.Symbol, j: sp.Symbol) -> sp.Expr:
    """For odd |t| < 2M, sign(t) is the mean of sin(ut)/sin(u) over u = π(i + ½)/M, and a mean of sines factorises."""
    h, cells, steps, distance = len(function.units), function.cells, function.steps, function.distance
    tau = {c: 2 * c - 1 - h for c in steps}
    size = (h + max(map(abs, tau.values())) + 1) // 2
    u, v = (sp.pi * (2 * letter + 1) / (2 * size) for letter in (i, j))
    kernel = constant = sp.S.Zero
    for a in steps:
        for b in steps:
            mixed = sp.Add(*((-1) ** (s + t) * distance(cells[a - s], cells[b - t]) for s in (0, 1) for t in (0, 1)))
            between = sp.Rational(sum(math.comb(h, c) for c in range(min(a, b), max(a, b))), 2**h)
            kernel += mixed * sp.cos(sp.factor(u * tau[a] - v * tau[b])) / 4
            constant -= mixed * (1 - 2 * between) / 4
    sines = sp.sin(u) * sp.sin(v)
    moment = over(Product, lambda angle: sp.cos(sp.pi * (i - j) / size) - 2 * angle * sines / sp.pi)
    scale, kernel = kernel.as_independent(i, j, as_Add=False)
    return constant + scale * Total(Total(kernel * moment / sines, j, size), i, size) / size**2
