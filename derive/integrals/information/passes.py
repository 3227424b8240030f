"""A sufficient statistic whose quantities come from whole passes over the prior's panels, until two agree."""

from abc import abstractmethod
from functools import partial

import mpmath
import sympy as sp

from derive.integrals.information.mesh import converged
from derive.integrals.information.statistic import Statistic
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.formulas import Aim, combination


class InPasses(Statistic):
    @abstractmethod
    def _pass(self, m: int, aim: Aim, gibbs: bool, nats: float) -> mpmath.mpf:
        """I_m, or mε_m."""

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power != 1:
            raise OutOfReach("what is negligible in the posterior need not be so in a tempered one")
        return converged(partial(self._pass, m, aim, False), aim)

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        return combination((sp.Rational(1, m), converged(partial(self._pass, m, aim, True), aim)))
