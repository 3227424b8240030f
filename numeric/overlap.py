"""A Hellinger distance ½∫(√p - √q)² far from w*, as ∫p - ∫√(pq), where p is the true law.

That cancels near w*. Far away it still converges when q alone has its mass out of reach. The plain formula then has no
value, or passes over that mass and gives half of p's.
"""

from functools import lru_cache

import numpy as np
import sympy as sp

from numeric.arithmetic import Numbers
from numeric.frames import Frame
from numeric.humps import is_mixture
from numeric.logscale import in_logarithm
from numeric.stable import root_gap, surprisal


def with_overlap(frame: Frame, formula: sp.Expr, offsets: tuple[sp.Symbol, ...]) -> Numbers:
    """The formula at every point, by the overlap wherever it is such a distance and is in doubt."""
    values, delta = frame.values(formula), formula.args[0] if isinstance(formula, surprisal) else formula
    if (integrals := _mass_and_overlap(delta, offsets)) is None:
        return values
    arithmetic, (mass, overlap) = frame.arithmetic, integrals
    plain = arithmetic.floats(frame.values(delta))
    if (plain < 1e-6).all():
        return values
    # The rest of the mass is in atoms that the two laws share, so it is the same at every point.
    first = frame.take(np.arange(1))
    first.nats = np.array([3.0])
    if not len(at := np.flatnonzero(~(np.abs(plain / arithmetic.floats(first.values(mass)) - 0.5) > 0.05))):
        return values
    part, values = frame.take(at), values.copy()
    # At a singular end, √(pq) may die out only half as fast as p.
    part.nats, part.depth, part.levels = part.nats + 6, 2 * frame.depth, frame.levels
    atoms = 1 - (part if mass.free_symbols else part.take(np.argmax(part.nats, keepdims=True))).values(mass)
    # What is only the error of that integral would swamp the logarithm of a small overlap.
    affinity = np.where(arithmetic.log_abs(atoms) < -part.nats, arithmetic.constant(0), atoms) + part.values(overlap)
    far = 1 - affinity if delta is formula else -arithmetic.apply("log", affinity)
    values[at] = np.where(arithmetic.floats(affinity) > 0.99, values[at], far)
    return values


@lru_cache(maxsize=64)
def _mass_and_overlap(delta: sp.Expr, offsets: tuple[sp.Symbol, ...]) -> tuple[sp.Expr, sp.Expr] | None:
    if not (isinstance(delta, sp.Integral) and isinstance(delta.function, root_gap) and len(delta.limits) == 1):
        return None
    if is_mixture(delta.function, delta.variables[0]):
        # Nothing would look after the humps of these two integrals.
        return None
    gap, *limits = in_logarithm(delta.function, *delta.limits[0])
    p, q = sorted(gap.args, key=lambda law: law.has(*offsets))
    if p.has(*offsets) or sp.Tuple(*limits).has(*offsets):
        return None
    return delta.func(p, limits), delta.func(sp.Mul(*_roots(p), *_roots(q), evaluate=False), limits)


def _roots(law: sp.Expr) -> list[sp.Expr]:
    """Factors of its square root. The ball of a very small exponential holds 0, and so has no root."""
    factors = sp.Mul.make_args(law)
    steep = [f for f in factors if isinstance(f, sp.exp) or (f.is_Pow and not f.exp.is_Integer)]
    rest = sp.Mul(*(f for f in factors if f not in steep))
    return [sp.Pow(rest, sp.S.Half, evaluate=False), *(f.base ** (f.exp / 2) for f in steep)]
