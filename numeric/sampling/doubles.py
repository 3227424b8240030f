"""Frames of doubles, and logarithms of formulas whose values would overflow them."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import sympy as sp

from numeric.arithmetic import Double, Floats, Indices
from numeric.effort import Budget
from numeric.frames import Frame

DOUBLE = Double()


def doubles(values: Mapping[sp.Symbol, Floats], size: int | None = None, budget: Budget | None = None) -> Frame:
    """Each variable has a value for each row, or one for all. Evaluate inside `np.errstate(all="ignore")`."""
    size = size or max(map(len, values.values()), default=1)
    return Frame(DOUBLE, values, np.full(size, 14.0), 60.0, budget or Budget())


def rows_of(frame: Frame, rows: Indices) -> Frame:
    return frame.child({}, rows, frame.nats[rows])


def logs(frame: Frame, f: sp.Expr) -> Floats:
    """ln |f| at every point, factor by factor."""
    return np.broadcast_to(log_of(frame, f), frame.size)


def log_of(frame: Frame, f: sp.Expr) -> Floats:
    """As `logs`, in whatever shape the variables broadcast to."""
    result: Floats
    if f.is_Mul:
        result = reduce(np.add, (log_of(frame, factor) for factor in f.args))
    elif isinstance(f, sp.exp):
        result = frame.value(f.exp)
    elif f.is_Pow:
        exponent = frame.value(f.exp)
        result = exponent * log_of(frame, f.base)
        result = result if f.exp.is_number else np.where(exponent == 0, 0, result)
    elif isinstance(f, sp.gamma | sp.factorial):
        result = DOUBLE.apply("loggamma", frame.value(f.args[0]) + isinstance(f, sp.factorial))
    elif isinstance(f, sp.binomial):
        n, k = map(frame.value, f.args)
        result = DOUBLE.apply("loggamma", n + 1) - DOUBLE.apply("loggamma", k + 1) - DOUBLE.apply("loggamma", n - k + 1)
    elif f.is_Rational and f != 0:
        result = np.array(
            [float(sp.log(abs(f), evaluate=False)) if max(abs(f.p), f.q) > 1e300 else np.log(abs(f.p / f.q))]
        )
    elif isinstance(f, sp.Piecewise):
        result = np.array([np.nan])
        for branch, condition in reversed(f.args):
            result = np.where(frame.value(condition), log_of(frame, branch), result)
    else:
        result = np.log(np.abs(frame.value(f)))
        if f.is_Add and len(f.args) == 2 and f.args[0] == 1 and isinstance(f.args[1], sp.exp):
            result = np.logaddexp(0, frame.value(f.args[1].exp))
        elif f.is_Add and f.has(sp.exp) and (lost := result < -700).any():
            # The terms of a mixture's density underflow together, far out.
            for term in f.args:
                lost = lost & (np.abs(frame.value(term)) < 1e-300)
            result = np.where(lost, reduce(np.logaddexp, (log_of(frame, term) for term in f.args)), result)
    return result
