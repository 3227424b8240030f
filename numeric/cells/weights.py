"""The weight exp(-mU) that the cells sum."""

import math
from dataclasses import dataclass

import numpy as np
import sympy as sp

from numeric.arithmetic import Floats


@dataclass(frozen=True)
class Weight:
    """Where U levels off at 1, a narrow valley lies in a plateau of height exp(-m). That can be `taken_off`."""

    m: sp.Expr
    log_m: float
    taken_off: bool = False

    @property
    def plateau(self) -> tuple[sp.Expr, sp.Expr]:
        """What is taken off exp(-E), and off E exp(-E)."""
        height = sp.exp(-self.m) if self.taken_off else sp.S.Zero
        return height, self.m * height

    @property
    def rough_m(self) -> float:
        """No larger than doubles can use."""
        return math.exp(min(self.log_m, 300))

    def level(self, nats: float) -> sp.Expr:
        """The U at which the weight has fallen to exp(-nats)."""
        fall = sp.Rational(nats)
        return -sp.log(sp.exp(-fall) + self.plateau[0]) / self.m if self.taken_off else fall / self.m

    def logs(self, u: Floats) -> Floats:
        logs: Floats = -self.rough_m * u
        return logs + np.log(-np.expm1(np.minimum(-self.rough_m - logs, 0))) if self.taken_off else logs
