"""Exponentials, steps and high powers that fade between an end of a range and the first node of a Gauss rule.

The rule's own end need not show such a layer: tanh(ax) - tanh(bx) vanishes both at x = 0 and beyond the layer.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1

from numeric.arithmetic import Floats, Mask
from numeric.stable import sigmoid, softplus

_STEPS = (sigmoid, softplus, sp.tanh, sp.erf, sp.erfc, sp.cosh, sp.sinh)
_JUMP, _GONE = 2.5, 100


@lru_cache(maxsize=256)
def fades(function: sp.Expr, variable: sp.Symbol) -> list[sp.Expr]:
    """Those of an inner integral are its own concern."""
    nodes = sp.ordered(function.atoms(sp.exp, expm1, sp.Pow, *_STEPS))
    steep = (f for f in nodes if not (f.is_Pow and f.exp.is_Rational and abs(f.exp) <= 64))
    return [f for f in steep if f.has(variable) and f.free_symbols <= function.free_symbols]


def argument_of(fade: sp.Expr, floats: Callable[[sp.Expr], Floats]) -> Floats:
    """For a power, that of the same exponential."""
    found: Floats = floats(fade.exp) * np.log(np.abs(floats(fade.base))) if fade.is_Pow else floats(fade.args[0])
    return found


def is_hidden(fade: sp.Expr, at_end: Floats, at_node: Floats) -> Mask:
    """From its argument at those two places."""
    if isinstance(fade, _STEPS):
        at_end, at_node = -at_end * np.sign(at_node), -np.abs(at_node)
    found: Mask = (at_end - at_node > _JUMP) & (at_end > -_GONE) & (at_node < -_JUMP)
    return found
