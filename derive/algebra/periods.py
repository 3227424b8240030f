"""Steps that repeat, written out one by one over a bounded range: floor(L), and the sign of sin L or cos L."""

import math

import sympy as sp
from sympy.core.relational import Relational

from derive.algebra.domain import Domain

_MOST_STEPS = 24


def unrolled(expression: sp.Basic, domain: Domain) -> sp.Basic:
    if not expression.has(sp.floor, sp.ceiling, sp.sin, sp.cos):
        return expression
    expression = expression.func(*(unrolled(arg, domain) for arg in expression.args))
    if isinstance(expression, sp.floor | sp.ceiling):
        side = 1 if isinstance(expression, sp.floor) else -1
        inner = side * expression.args[0]
        if counts := _counts(inner, domain):
            steps = ((side * k, inner < k + 1) for k in counts[:-1])
            return sp.Piecewise(*steps, (side * counts[-1], True))
    if isinstance(expression, sp.sign) and (above := _positive(expression.args[0], domain)) is not None:
        return sp.Piecewise((1, above), (-1, True))
    if isinstance(expression, Relational) and expression.rel_op in ("<", "<=", ">", ">="):
        return found if (found := _positive(expression.gts - expression.lts, domain)) is not None else expression
    return expression


def _counts(f: sp.Expr, domain: Domain) -> list[int]:
    """The values of floor(f), if they are few."""
    low, high = domain.enclosure(f)
    return list(range(math.floor(low), math.floor(high) + 1)) if high - low < _MOST_STEPS else []


def _positive(f: sp.Expr, domain: Domain) -> sp.Basic | None:
    """Where c + s sin L > 0, as stretches of L, for numbers c and s."""
    constant, rest = f.as_independent(*f.free_symbols, as_Add=True)
    scale, wave = rest.as_independent(*f.free_symbols, as_Add=False)
    if not isinstance(wave, sp.sin | sp.cos) or domain.sign(scale**2 - constant**2) != 1:
        return None
    # As a cosine with a positive scale, it is positive within `half` of each whole turn.
    quarters = 2 * (domain.sign(scale) == -1) - isinstance(wave, sp.sin)
    phase = wave.args[0] + quarters * sp.pi / 2
    half = sp.acos(-constant / abs(scale))
    turns = _counts(phase / (2 * sp.pi) + sp.S.Half, domain)
    arcs = (sp.And(phase - 2 * sp.pi * k + half > 0, 2 * sp.pi * k + half - phase > 0) for k in turns)
    return sp.Or(*arcs) if turns else None
