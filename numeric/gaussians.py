"""Integrals of a Gaussian over the whole line, in closed form. Its centre and width may depend on other variables."""

from itertools import combinations

import sympy as sp

from numeric.switches import derivative


def over_line(function: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    """If it is exp(-Σ c (p x + r)²) times factors free of x. Lagrange's identity keeps the result from cancelling."""
    constant, bumps = function.as_independent(x, as_Add=False)
    if not all(isinstance(bump, sp.exp) for bump in sp.Mul.make_args(bumps)):
        return None
    rest, exponent = sp.Add(*(bump.exp for bump in sp.Mul.make_args(bumps))).as_independent(x, as_Add=True)
    squares = []
    for term in sp.Add.make_args(exponent):
        c, square = (-term).as_independent(x, as_Add=False)
        line, power = square.as_base_exp()
        if power != 2 or (p := derivative(line, x)).has(x):
            return None
        squares.append((c, p, line.xreplace({x: sp.S.Zero})))
    bend = sp.Add(*(c * p**2 for c, p, _ in squares))
    least = sp.Add(*(c * d * (p * s - q * r) ** 2 for (c, p, r), (d, q, s) in combinations(squares, 2)))
    return constant * sp.sqrt(sp.pi / bend) * sp.exp(rest - least / bend)
