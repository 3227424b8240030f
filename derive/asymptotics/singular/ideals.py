"""From a model to K: a sum of products of powers of polynomials, within constant factors of Δ.

For independent outputs, Δ is within constant factors of the sum of theirs, and so it is for the values of a discrete
input. A lower bound on Δ may look at a compact set of inputs alone. An upper bound needs their moments.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

import sympy as sp

from derive.algebra.domain import Domain, Point
from derive.algebra.forms import logarithm
from derive.asymptotics.singular.kernels import generators, has_moments, is_bounded
from derive.asymptotics.singular.mixtures import moments
from derive.asymptotics.singular.sizes import Sizes, Term, raised, unpacked
from derive.distance.outcomes import Scenario, scenarios
from derive.errors import Undecided
from derive.language.printing import display
from derive.model.laws import VALUE, Atom, Continuous, Law
from derive.model.scalars import Scalars, Variable
from numeric.stable import sigmoid

_LINE, _RAY, _CHANCE = (-math.inf, math.inf), (0, math.inf), (0, 1)
_RANGES = {
    **dict.fromkeys(("Normal", "Laplace", "Cauchy", "Logistic", "LogNormal"), (_LINE, _RAY)),
    **dict.fromkeys(("Gamma", "Beta", "Weibull"), (_RAY, _RAY)),
    **dict.fromkeys(("Exponential", "Poisson", "StudentT"), (_RAY,)),
    **dict.fromkeys(("Bernoulli", "Geometric"), (_CHANCE,)),
    "Binomial": (None, _CHANCE),
}
"""Where the Fisher information in a law's arguments is finite and positive. That of a location is constant."""

_GENTLE = (sigmoid, sp.tanh, sp.erf, sp.atan, sp.asinh)


@dataclass
class Ideal:
    """Always Δ ≥ cK on compact sets. Δ ≤ CK holds near w*, and with `everywhere` near every zero."""

    sizes: Sizes
    terms: list[Term] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    everywhere: bool = True

    def say(self, reason: str) -> None:
        if reason and reason not in self.reasons:
            self.reasons.append(reason)


def ideal_of(model: Scalars, truth: Point | None, domain: Domain) -> Ideal:
    ideal = Ideal(Sizes(domain))
    if model.potential is not None:
        ideal.terms = ideal.sizes.of(model.potential.xreplace({model.stars[w]: x for w, x in (truth or {}).items()}))
        ideal.say("factors that are never 0 are left out, and so are the coefficients of terms that are never negative")
        return ideal
    assert truth is not None
    for scenario in scenarios(model):
        if any(f.free_symbols & truth.keys() for _, part in scenario.inputs for f in part.formulas()):
            raise Undecided("the law of an input depends on the parameters")
        for output in scenario.outputs:
            if any(f.free_symbols & truth.keys() for f in output.law.formulas()):
                _Output(ideal, scenario, truth).add(output)
    return ideal


@dataclass(frozen=True)
class _Output:
    ideal: Ideal
    scenario: Scenario
    truth: Point

    @property
    def domain(self) -> Domain:
        return self.ideal.sizes.domain + self.scenario.domain

    def add(self, output: Variable) -> None:
        law = with_arguments(output.law, self.domain)
        if law.family in _RANGES:
            self._by_arguments(law)
        elif all(isinstance(part, Atom) and part.value.is_number for part in output.parts):
            self._by_probabilities(output)
        elif _is_on_an_interval(law):
            self._by_density(output)
        else:
            self._by_moments(law)

    def _squares(self, f: sp.Expr) -> None:
        if f.free_symbols & self.truth.keys():
            found = generators(f, self.truth, self.scenario, self.ideal.sizes)
            self.ideal.terms += [term for g in found.functions for term in raised(self.ideal.sizes.of(g), sp.S(2))]
            self.ideal.sizes.fades |= found.fades
            self.ideal.say(found.because)

    def _first_power(self, p: sp.Expr) -> None:
        if not p.free_symbols <= self.truth.keys():
            raise Undecided("an outcome that is impossible at w* has a chance that depends on a continuous input")
        self.ideal.terms += self.ideal.sizes.of(p)
        self.ideal.say("an outcome that is impossible at w* adds its probability, and not the square of it")

    def _is_within(self, f: sp.Expr, low: float, high: float) -> bool:
        """Whether f at w* stays in a compact part of the open interval."""
        bottom, top = self.scenario.domain.enclosure(f.xreplace(self.truth))
        return low < bottom <= top < high

    def _by_arguments(self, law: Law) -> None:
        self.ideal.say(f"the Fisher information of {law.family} in its arguments is finite and positive")
        for f, span in zip(law.arguments, _RANGES[law.family], strict=True):
            if not f.free_symbols & self.truth.keys():
                if span not in (None, _LINE) and not self._is_within(f, *span):
                    raise Undecided(f"{display(f)[:60]} may reach the end of its range")
                continue
            true, link = f.xreplace(self.truth), unpacked(f)[2]
            if span is None:
                raise Undecided("the number of trials depends on the parameters")
            if law.family in ("Bernoulli", "Binomial", "Poisson") and true in span:
                self._first_power(f if true == 0 else 1 - f)
                continue
            # In log-odds, and in probits, the information is bounded.
            is_safe = span == _LINE or (law.family != "Geometric" and span == _CHANCE and isinstance(link, _GENTLE[:3]))
            is_safe |= law.family == "Poisson" and isinstance(f, sp.exp) and self._has_mean(f)
            if not (is_safe or self._is_within(f, *span)):
                raise Undecided(f"at w*, {display(f)[:60]} may reach the end of its range")
            if span == _CHANCE and not self._is_within(f, *span) and not _is_whole_link(f):
                raise Undecided(f"at w*, {display(f)[:60]} may reach 0 or 1")
            self._squares(self._inside_links(f))

    def _has_mean(self, f: sp.exp) -> bool:
        """Whether every power of it has one."""
        inputs = self.scenario.domain.variables
        if all(is_bounded(x, self.scenario) for x in inputs):
            return bool(f.exp.is_polynomial(*inputs))
        is_linear = f.exp.is_polynomial(*inputs) and sp.Poly(f.exp, *inputs).total_degree() <= 1
        return bool(is_linear) and has_moments(self.scenario, exponential=True)

    def _inside_links(self, f: sp.Expr) -> sp.Expr:
        link = unpacked(f)[2]
        if isinstance(link, _GENTLE) or (isinstance(link, sp.exp) and self._has_mean(link)):
            self.ideal.say("a link whose slope is never 0 changes nothing")
            return self._inside_links(link.args[0])
        return f

    def _by_probabilities(self, output: Variable) -> None:
        self.ideal.say("(√p − √p*)² is within constant factors of (p − p*)² where p* > 0")
        chances: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for part in output.parts:
            assert isinstance(part, Atom)
            chances[part.value] += part.weight
        for p in chances.values():
            if p.xreplace(self.truth) == 0:
                self._first_power(p)
            elif self._is_within(p, 0, math.inf):
                self._squares(p)
            else:
                raise Undecided(f"at w*, the probability {display(p)[:60]} may reach 0")

    def _by_density(self, output: Variable) -> None:
        """On a bounded support, the output is one more input."""
        parts = [part for part in output.parts if isinstance(part, Continuous)]
        low, high, density = parts[0].low, parts[0].high, sp.Add(*(part.weight for part in parts))
        uniform = Continuous(1 / (high - low), low, high)
        wider = replace(self, scenario=replace(self.scenario, inputs=(*self.scenario.inputs, (output.symbol, uniform))))
        if not wider._is_within(density, 0, math.inf):
            raise Undecided("the density of the output at w* may reach 0 or infinity")
        self.ideal.say("(√p − √p*)² is at most (p − p*)²/p*, and p* is bounded below")
        wider._squares(density)

    def _by_moments(self, law: Law) -> None:
        found = moments(law, self.truth, self.domain)
        if not all(is_bounded(s, self.scenario) for f in found.functions for s in f.free_symbols - self.truth.keys()):
            raise Undecided("the components of a mixture move with an unbounded input")
        if not all(self.scenario.domain.enclosure(f.xreplace(self.truth))[0] > 0 for f in found.margins):
            raise Undecided("a component has so much heavier a tail than P* that Δ is not quadratic in its weight")
        self.ideal.everywhere &= all(self.domain.enclosure(f)[0] > 0 for f in found.margins)
        self.ideal.sizes.fades |= bool(found.margins)
        self.ideal.say(
            "moments of the mixing measure, which bound the total variation from below and χ² from above. "
            "Later ones follow by a linear recurrence"
        )
        for f in found.functions:
            if self.scenario.inputs and not f.is_polynomial(*self.scenario.domain.variables):
                raise Undecided("the components of a mixture are no polynomials in the inputs")
            self._squares(f)


def _is_on_an_interval(law: Law) -> bool:
    """Whether its parts are densities on one bounded interval that does not move."""
    supports = {part.formulas()[1:] if isinstance(part, Continuous) else (sp.oo,) for part in law.parts}
    return len(supports) == 1 and all(end.is_number and end.is_finite for end in supports.pop())


def _is_whole_link(p: sp.Expr) -> bool:
    """Whether the chance stays strictly between 0 and 1 for every finite value of its link's argument."""
    shift, scale, link = unpacked(p)
    return all(0 <= shift + scale * end <= 1 for end in (0 if isinstance(link, sigmoid) else -1, 1))


def with_arguments(law: Law, domain: Domain) -> Law:
    """A Gaussian or a coin that was spelled out, under its name."""
    first = law.parts[0]
    if law.family or len(law.parts) > 2:
        return law
    if [part.value if isinstance(part, Atom) else None for part in law.parts] in ([0, 1], [1, 0]):
        return replace(law, family="Bernoulli", arguments=(first.weight,))
    if len(law.parts) == 1 and isinstance(first, Continuous) and (first.low, first.high) == (-sp.oo, sp.oo):
        slope = logarithm(first.weight, domain.extended(VALUE, -sp.oo, sp.oo)).diff(VALUE)
        if slope.is_polynomial(VALUE) and (curvature := slope.diff(VALUE)) != 0 and not curvature.has(VALUE):
            mean = sp.expand_mul(-slope.xreplace({VALUE: 0}) / curvature)
            return replace(law, family="Normal", arguments=(mean, -1 / curvature))
    return law
