"""A threshold or a sliding window under a prior on many points. The data leave a run of neighbouring points.

A function of the run is the sum of its mixed differences over the pairs of points that the run holds, as in `Gaps`.
"""

import math
from dataclasses import dataclass
from functools import partial

import mpmath
import numpy as np
import sympy as sp

from derive.integrals.information.charted import atoms_of, log_scale_of, require_whole
from derive.integrals.information.mesh import Pass, converged
from derive.integrals.information.route import RULED_OUT, Route, minus_infinity
from derive.integrals.information.thresholds import PLACE, seen_below
from derive.model.laws import Atom, Continuous, Lattice, Law
from derive.model.scalars import Scalars, Variable
from numeric.approximation import Approximation
from numeric.arithmetic import Numbers
from numeric.effort import OutOfReach
from numeric.formulas import Aim, combination


@dataclass
class Runs(Route):
    """`seen` is F, in the prior's variable."""

    seen: sp.Expr
    prior: Variable

    def _pass(self, quantity: str, m: int, aim: Aim, nats: float) -> mpmath.mpf:
        """I_m, or m times the others."""
        scale = log_scale_of([self.seen, *self.prior.law.formulas()])
        work = Pass(aim, nats, aim.numbers(2 * nats + 40 + 2 * scale + 2 * math.log(m)))
        with (numbers := work.numbers).scope():
            masses, seen = atoms_of(work, self.prior, [self.seen])
            require_whole(work, masses.sum(keepdims=True))
            if not numbers.finite(seen).all():
                raise OutOfReach("the threshold has no value at a point of the prior")
            order, zero, size = np.argsort(seen, kind="stable"), numbers.constant(0), work.number(sp.S(m))
            seen, below = seen[order], np.append(zero, np.cumsum(masses[order]))
            plain, once, twice = (np.append(zero, np.cumsum(np.diff(seen) * below[1:-1] ** k)) for k in range(3))
            work.spend(0, 20 * len(seen))

            def of_runs(length: int) -> Numbers:
                """For every run of so many points: its mass times the logarithm, or times the Gibbs error within it."""
                first, last = below[:-length], below[length:]
                if quantity != "gibbs":
                    return np.asarray((first - last) * numbers.apply("log", last - first))
                a, b, c = (x[length - 1 :] - x[: len(first)] for x in (plain, once, twice))
                return np.asarray(2 * size * ((first + last) * b - c - first * last * a) / (last - first))

            total, shorter, short = zero, np.tile(zero, len(seen) + 2), np.tile(zero, len(seen) + 1)
            for length in range(1, len(seen) + 1):
                parted = numbers.centres(seen[length - 1 :] - seen[: len(seen) - length + 1])
                parted = np.minimum(parted, 1 - numbers.rational(1, 2 ** (numbers.bits - 10)))
                log = numbers.centres(numbers.apply("log1p", -parted) * (size - int(quantity == "gain")))
                if numbers.floats(log).max() < -nats - 10 - math.log(m):
                    break
                chance = numbers.apply("exp", np.maximum(log, numbers.constant(-1e5)))
                chance = -chance * parted * size if quantity == "gain" else chance
                own = of_runs(length)
                total = total + (chance * (own - short[:-1] - short[1:] + shorter[1:-1])).sum()
                shorter, short = short, own
                work.spend(100, 30 * len(own))
            return numbers.to_mpf(total[0])

    def tempered(self, m: int, power: sp.Rational, aim: Aim) -> Approximation:
        if power < 0:
            raise minus_infinity(RULED_OUT)
        return converged(partial(self._pass, "information", m, aim), aim)

    def gain(self, m: int, aim: Aim) -> Approximation:
        return combination((sp.Rational(1, m), converged(partial(self._pass, "gain", m, aim), aim)))

    def gibbs(self, m: int, aim: Aim) -> Approximation:
        return combination((sp.Rational(1, m), converged(partial(self._pass, "gibbs", m, aim), aim)))


def runs(model: Scalars) -> Runs | None:
    if len(model.parameters) != 1 or any(isinstance(part, Continuous) for part in model.parameters[0].parts):
        return None
    (prior,), ends = model.parameters, list[sp.Expr]()
    for part in prior.parts:
        if isinstance(part, Lattice):
            ends += [part.shift + part.scale * end for end in (part.low, part.high)]
        elif isinstance(part, Atom):
            ends.append(part.value)
    if len(set(ends)) < 2:
        return None
    # The structure is looked for as if the parameter could take every value between its points.
    between = Variable(prior.symbol, Law((Continuous(sp.S.One, min(ends), max(ends)),)))
    seen = seen_below(Scalars((between,), model.inputs, model.outputs))
    return None if seen is None else Runs(seen.xreplace({PLACE: prior.symbol}), prior)
