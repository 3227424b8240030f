"""The replica-symmetric learning curve of the spherical perceptron: the limit N → ∞ of ε_m at α = m/N.

With Dt the standard normal measure and H its upper tail, the overlap q solves

    q/√(1 − q) = (α/π) ∫Dt exp(−q t²/2)/H(t√q),    and ε = arccos(q)/π.
"""

import mpmath
import sympy as sp
from mpmath import mpf

from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.evaluate import exact
from numeric.formulas import Aim, between
from numeric.inert import Integral

_T = sp.Symbol("field t", real=True)
_MOST_STEPS = 60


def _ratio(error: mpf, alpha: sp.Rational, aim: Aim) -> Approximation:
    """α over the α at which this ε solves the equation. It rises with ε."""
    angle = sp.pi * aim.held(exact(error))
    q = sp.cos(angle)
    tail = sp.erfc(_T * sp.sqrt(q / 2), evaluate=False) / 2
    mean = Integral(sp.exp(-(1 + q) * _T**2 / 2) / (sp.sqrt(2 * sp.pi) * tail), (_T, -sp.oo, sp.oo))
    return aim.value(aim.held(alpha) * sp.sqrt(2) * sp.sin(angle / 2) * mean / (sp.pi * q), lost=1)


def replica_error(alpha: sp.Rational, aim: Aim) -> Approximation:
    """By the secant method, and then a change of sign on either side of the root."""
    with mpmath.workdps(aim.digits + 30 + len(str(alpha.q))):
        size = mpf(int(alpha.p)) / int(alpha.q)

        def excess(error: mpf, digits: int) -> Approximation:
            ratio = _ratio(error, alpha, aim.finer(digits - aim.digits))
            return Approximation(1 - 1 / ratio.value, 2 * ratio.error / ratio.value**2)

        digits, wanted = 12, aim.digits + 3
        new = 1 / (2 + size / (1 + size) * (mpf(8) / 5 * size + 0.4) + 0.4 * size / (1 + size))
        old = new * (1 - min(size, 1) / 100)
        before = excess(old, digits).value
        for _ in range(_MOST_STEPS):
            here = excess(new, digits).value
            step = here * (new - old) / (here - before) if here != before else mpf(0)
            old, before, new = new, here, min(new - step, (new + 0.5) / 2)
            right = int(-mpmath.log10(abs(step / new))) if step else wanted
            if right >= wanted - 1 and digits > wanted:
                break
            digits = min(max(digits, 4 * right + 8), wanted + 5)
        ends = [new * (1 + side * mpf(10) ** -(wanted - 2)) for side in (-1, 1)]
        low, high = (excess(end, wanted + 2) for end in ends)
        if not low.value + low.error < 0 < high.value - high.error:
            raise OutOfReach("the replica equation could not be solved to these digits")
    return between(*(Approximation(end, mpf(0)) for end in ends))
