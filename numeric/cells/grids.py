"""What a function's table on a grid says about the gaps between its points."""

from functools import lru_cache, reduce

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1

from numeric.arithmetic import Floats, Mask
from numeric.stable import sigmoid


def chebyshev_shares(count: int) -> Floats:
    """Of a side. The first and the last lie all but on its ends."""
    shares: Floats = np.clip((1 - np.cos(np.linspace(0, np.pi, count))) / 2, 1e-9, 1 - 1e-9)
    return shares


def sides(table: Floats, j: int) -> tuple[Floats, Floats]:
    """The rises to each point's two neighbours along axis j. Past an end there is none."""
    at = np.arange(table.shape[j])
    return table.take(at - 1, axis=j, mode="clip") - table, table.take(at + 1, axis=j, mode="clip") - table


def steps(table: Floats, j: int) -> Floats:
    larger: Floats = np.maximum(*map(np.abs, sides(table, j)))
    return larger


def is_least(table: Floats, j: int) -> Mask:
    least: Mask = np.minimum(*sides(table, j)) >= 0
    return least


def dips(table: Floats, *axes: int) -> Floats:
    """By how much it may fall below each point, where a valley runs between points along these axes or any."""
    return reduce(np.add, (steps(table, j) * is_least(table, j) for j in axes or range(table.ndim)))


def near(table: Floats, low: float, high: float) -> Mask:
    """The points from which it may reach this range within a step."""
    step = sum(steps(table, j) for j in range(table.ndim))
    is_near: Mask = (table + step >= low) & (table - step <= high)
    return is_near


def may_vanish(table: Floats) -> Mask:
    """The points beside which it may come far nearer to 0. On a face, the grid has seen how near it comes."""
    found, size = np.zeros(table.shape, dtype=bool), np.abs(table)
    for j in range(table.ndim):
        is_inner = np.minimum(*sides(size, j)) > 0
        found |= (steps(np.sign(table), j) > 1) | (is_inner & (steps(size, j) > size / 2))
    return found


@lru_cache(maxsize=64)
def arguments_of(expression: sp.Basic) -> list[tuple[sp.Expr, bool]]:
    """Of its exponentials and its steps, and whether each is a step's. They go on changing where those level off."""
    nodes = sp.ordered(expression.atoms(sp.exp, expm1, sigmoid, sp.tanh, sp.erf, sp.erfc))
    return [(node.args[0], not isinstance(node, sp.exp | expm1)) for node in nodes if node.free_symbols]


def exponents_of(expression: sp.Basic) -> list[sp.Expr]:
    return [f for f, is_step in arguments_of(expression) if not is_step]


@lru_cache(maxsize=64)
def joint_exponents(product: sp.Expr) -> list[sp.Expr]:
    """With those of its own factors added up."""
    own = [factor for factor in sp.Mul.make_args(product) if isinstance(factor, sp.exp)]
    rest = sp.Tuple(*(factor.exp if factor in own else factor for factor in sp.Mul.make_args(product)))
    return [sp.Add(*(factor.exp for factor in own)), *exponents_of(rest)]


@lru_cache(maxsize=256)
def parabola_of(function: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, ...]:
    """Its first two derivatives, if it is quadratic in x."""
    if not (function.is_polynomial(x) and sp.degree(function, x) == 2):
        return ()
    return function.diff(x), function.diff(x, 2)


@lru_cache(maxsize=64)
def phases_of(expression: sp.Basic) -> list[sp.Expr]:
    return [node.args[0] for node in sp.ordered(expression.atoms(sp.sin, sp.cos, sp.tan)) if node.free_symbols]


@lru_cache(maxsize=64)
def poles_of(expression: sp.Basic) -> list[sp.Expr]:
    """The functions at whose zeros it is infinite."""
    nodes = sp.ordered(expression.atoms(sp.Pow, sp.log))
    return [node.args[0] for node in nodes if node.free_symbols and (not node.is_Pow or node.exp.is_negative)]
