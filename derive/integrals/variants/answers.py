"""Each variant by its name.

hellinger_factor       c(m) of (7)
hellinger_remainder    3c/m, which is minus the o(1) in the exponent of (7)
upper_ratio            F(m G(b)), if P_w/P_w* ≥ b throughout
upper_q                (6) for the user's Q
free_annealed          the left side of (4)
free_high_temperature  its right side
log_volume             ln V_ε(w*) at ε = 1/m
volume_exponent        d ln V/d ln ε there
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

import mpmath
import sympy as sp

from derive.distance.outcomes import TooManyScenarios
from derive.errors import Undecided
from derive.integrals.found import ZERO, Found, NotApplicable
from derive.integrals.problems import TooManyDimensions
from derive.integrals.quantities import Quantities
from derive.integrals.sampled.bounds import log_of_size
from derive.integrals.sampled.free_energies import Effort
from derive.integrals.sampled.volumes import sampled_volume
from derive.integrals.variants import boltzmann
from derive.integrals.variants.hellinger import hellinger_factor, lower_enclosed, ratio_factor
from derive.integrals.variants.own_law import OwnLaw
from derive.integrals.variants.potentials import Potential
from derive.integrals.variants.volumes import Volumes
from derive.results import HELLINGER_TERMS
from numeric.approximation import Approximation
from numeric.effort import OutOfReach
from numeric.evaluate import exact, values_at
from numeric.free_energy import Infinite
from numeric.precision import Policy
from numeric.rigorous.energy import ball, enclosed

_VOLUMES = ("log_volume", "volume_exponent")
_WHY_INFINITE = {
    "upper_q": "it is +∞, since Q rules out outputs that P_w* gives",
    "free_annealed": "it is +∞, since almost every w rules out all that w* gives",
    "free_high_temperature": "it is +∞, since almost every w rules out outputs that w* gives",
    **dict.fromkeys(_VOLUMES, "the volume is 0, since Δ > ε almost everywhere"),
}


class Variants:
    def __init__(self, quantities: Quantities, q: tuple[tuple[str, str], ...], q_place: str) -> None:
        self.quantities, self.subject = quantities, quantities.subject
        self._own = OwnLaw(self.subject, q, q_place) if q else None

    def enclosure(self, quantity: str, m: sp.Expr, policy: Policy) -> Found:
        """Raises `Undecided` or `OutOfReach`, with the reason, if there is none."""
        digits = policy.digits
        with self._applying(quantity):
            if quantity in HELLINGER_TERMS:
                term = hellinger_factor(self.subject.scalars, m) * (1 if quantity == "hellinger_factor" else 3 / m)
                number = enclosed(lambda _: ball(term), digits, m)
            elif quantity == "upper_ratio":
                number = lower_enclosed(self.quantities, m * ratio_factor(self.subject.scalars)[0], digits)
            elif quantity in _VOLUMES:
                number = self._volumes.enclosure(quantity == "volume_exponent", m, digits) if self._volumes else ZERO
            else:
                number = self._potential(quantity, m).energy.enclosure(m, digits)
            return Found(number, self._note(quantity))

    def improving(self, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        """Ever better values. Raises `Undecided` or `OutOfReach` if there is none."""
        # Where an enclosure can be had it is also the quickest route, and it finds a peak wherever that lies.
        if quantity in HELLINGER_TERMS or (
            policy.arithmetic == "arb" and quantity != "upper_ratio" and not policy.sample
        ):
            with suppress(OutOfReach, TooManyDimensions, TooManyScenarios):
                if (found := self.enclosure(quantity, m, policy)).number.reaches(policy.digits):
                    yield found
                    return
        with self._applying(quantity):
            for found in self._estimates(quantity, m, policy):
                yield found.noted(self._note(quantity))

    def _estimates(self, quantity: str, m: sp.Expr, policy: Policy) -> Iterator[Found]:
        if quantity == "upper_ratio":
            (factor,) = values_at(ratio_factor(self.subject.scalars)[0], [{}], policy.digits + 20)
            return self.quantities.improving("lower", m * exact(factor), policy)
        if quantity not in _VOLUMES:
            return map(Found, self._potential(quantity, m).improving(m, policy))
        return map(Found, self._volume(quantity == "volume_exponent", m, policy))

    def _volume(self, exponent: bool, m: sp.Expr, policy: Policy) -> Iterator[Approximation]:
        whys = []
        if self.quantities.dimension == 0 or not policy.sample:
            try:
                yield from self._volumes.improving(exponent, m, policy) if self._volumes else [ZERO]
                return
            except Infinite:
                raise
            except OutOfReach as why:
                whys.append(str(why))
        effort = Effort(policy.seed, policy.effort)
        try:
            yield sampled_volume(self.quantities.sampled.lower, exponent, log_of_size(m), effort)
        except OutOfReach as why:
            raise OutOfReach("; ".join([*whys, str(why)])) from None

    @contextmanager
    def _applying(self, quantity: str) -> Iterator[None]:
        if quantity not in _VOLUMES and self.subject.model.potential is not None:
            raise NotApplicable("it needs the law of the outputs, and this model gives only a potential")
        try:
            yield
        except Infinite as why:
            raise NotApplicable(_WHY_INFINITE.get(quantity, str(why))) from None

    def _note(self, quantity: str) -> str:
        if quantity == "upper_ratio":
            factor, inequality = ratio_factor(self.subject.scalars)
            return f"with b from {inequality}, so that G(b) ≈ {mpmath.nstr(values_at(factor, [{}], 15)[0], 10)}"
        if quantity in _VOLUMES:
            alike = self.subject.truth or self.subject.symmetry or self.quantities.dimension == 0
            return "at ε = 1/m" + ", averaged over w*" * (not alike and self.subject.scalars.uses_truth)
        return self._own.description if self._own and quantity == "upper_q" else ""

    def _potential(self, quantity: str, m: sp.Expr) -> Potential:
        if quantity != "upper_q":
            return self._annealed if quantity == "free_annealed" else self._high_temperature
        if self._own is None:
            raise Undecided("it needs a law Q")
        return self._own.potential(m)

    @cached_property
    def _annealed(self) -> Potential:
        return boltzmann.annealed(self.subject)

    @cached_property
    def _high_temperature(self) -> Potential:
        return boltzmann.high_temperature(self.subject)

    @cached_property
    def _volumes(self) -> Volumes | None:
        """None if Δ = 0 throughout."""
        if self.quantities.dimension is None:
            raise OutOfReach("the volume has too many dimensions for quadrature")
        return None if self.quantities.dimension == 0 else Volumes(self.subject, self.quantities.lower)
