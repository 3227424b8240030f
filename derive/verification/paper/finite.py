"""The paper's quantities on a finite model, each from its definition, by summing over every data set.

Probabilities are exact and logarithms are balls, so a violation is never rounding. Nothing is shared with the numeric
half, and no quantity here is computed through an identity that the audit tests.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import combinations_with_replacement, product

from flint import arb, fmpq

from derive.checker.balls import Value
from derive.verification.paper.relations import Names, meanings

Law = tuple[fmpq, ...]
Table = tuple[tuple[Law, ...], ...]
"""A number for each rule w, input x and output y."""
Examples = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class FiniteModel:
    """`noise_free` holds the rules before their labels were flipped, if they were."""

    name: str
    prior: Law
    inputs: Law
    laws: Table
    noise_free: Table | None = None


@dataclass(frozen=True)
class Case:
    """A model, and a value for everything else that a claim quantifies over. Rules are numbered from 1."""

    model: FiniteModel
    m: int
    tempering: fmpq = field(default_factory=lambda: fmpq(1, 2))
    smoothing: fmpq = field(default_factory=lambda: fmpq(1, 10))
    q: Table | None = None


def _log(x: Value) -> arb:
    return arb.neg_inf() if x == 0 else arb(x).log()


def _mean(weights: Iterable[Value], value: Callable[[int], Value]) -> Value:
    """Σ weight_i value(i). A value of weight 0 is never computed, so 0 × ∞ is 0."""
    return sum((weight * value(i) for i, weight in enumerate(weights) if weight != 0), fmpq(0))


def _relative_entropy(p: Iterable[Value], q: Iterable[Value]) -> Value:
    pairs = [(a, b) for a, b in zip(p, q, strict=True) if a != 0]
    return sum((-a * _log(b / a) for a, b in pairs), fmpq(0))


def _power(base: Value, exponent: fmpq) -> Value:
    if exponent == 0:
        return fmpq(1)
    if base == 0:
        return fmpq(0) if exponent > 0 else arb.pos_inf()
    return base ** int(exponent) if exponent.q == 1 else arb(base) ** exponent


class Enumerated:
    """Every public method is a name that a relation may use."""

    def __init__(self, case: Case) -> None:
        self._case, self._p, self._q = case, case.model.laws, case.q or case.model.laws
        self._prior, self._inputs = case.model.prior, case.model.inputs
        self._outputs = range(len(self._p[0][0]))
        self._posteriors = cache(self._all_posteriors)
        self._distance = cache(self._hellinger)

    @cached_property
    def names(self) -> Names:
        def remembered(function: Callable[..., Value]) -> Callable[..., Value]:
            known = cache(function)
            return lambda *args: (known if all(isinstance(arg, fmpq) for arg in args) else function)(*args)

        return {name: remembered(getattr(self, method)) for name, method in NAMES.items()}

    def _data(self, m: Value) -> Iterator[tuple[fmpq, Examples]]:
        """Each multiset of m examples, with its number of orders times the probability of its inputs."""
        kinds = [
            (x, y)
            for x, y in product(range(len(self._inputs)), self._outputs)
            if self._inputs[x] != 0 and any(rule[x][y] != 0 for rule in self._p)
        ]
        for examples in combinations_with_replacement(kinds, int(m)):
            orders = math.factorial(int(m)) // math.prod(map(math.factorial, Counter(examples).values()))
            yield math.prod((self._inputs[x] for x, _ in examples), start=fmpq(orders)), examples

    def _likelihoods(self, table: Table, examples: Examples) -> list[fmpq]:
        return [math.prod((rule[x][y] for x, y in examples), start=fmpq(1)) for rule in table]

    def _all_posteriors(self, m: Value) -> list[tuple[fmpq, Examples, list[fmpq]]]:
        """Each data set that can occur, with its probability and its posterior."""
        found = []
        for weight, examples in self._data(m):
            joint = [a * b for a, b in zip(self._prior, self._likelihoods(self._p, examples), strict=True)]
            if (evidence := sum(joint)) != 0:
                found.append((weight * evidence, examples, [x / evidence for x in joint]))
        return found

    def _over_data(self, m: Value, value: Callable[[Examples, list[fmpq]], Value]) -> Value:
        """The mean of a function of the data and of their posterior, which is the law of w* given them."""
        return sum((chance * value(data, posterior) for chance, data, posterior in self._posteriors(m)), fmpq(0))

    def _log_ratio(self, m: Value, own: Table, mixed: Table, power: fmpq) -> Value:
        """−⟨ln ∫dw (mixed(w)/own(w*))^power⟩, for likelihoods made from the two tables."""

        def given(examples: Examples, posterior: list[fmpq]) -> Value:
            above, below = (self._likelihoods(table, examples) for table in (mixed, own))
            total = _log(_mean(self._prior, lambda w: _power(above[w], power)))
            return _mean(posterior, lambda w: power * _log(below[w]) - total)

        return self._over_data(m, given)

    def _free_energy(self, weight: Callable[[int, int], Value]) -> Value:
        return _mean(self._prior, lambda star: -_log(_mean(self._prior, lambda w: weight(star, w))))

    def _mixture(self, weights: list[fmpq], table: Table, x: int) -> list[fmpq]:
        return [sum(weight * rule[x][y] for weight, rule in zip(weights, table, strict=True)) for y in self._outputs]

    def _entropic_error(self, m: Value, predicted: Callable[[list[fmpq], int], list[fmpq]]) -> Value:
        def at(posterior: list[fmpq], x: int) -> Value:
            prediction = predicted(posterior, x)
            return _mean(posterior, lambda star: _relative_entropy(self._p[star][x], prediction))

        return self._over_data(m - 1, lambda _, posterior: _mean(self._inputs, lambda x: at(posterior, x)))

    def _between_draws(self, m: Value, distance: Callable[[int, int], Value]) -> Value:
        return self._over_data(m, lambda _, p: _mean(p, lambda star: _mean(p, lambda w: distance(star, w))))

    def _hellinger(self, star: int, w: int) -> Value:
        def at(x: int) -> Value:
            pairs = zip(self._p[star][x], self._p[w][x], strict=True)
            return sum((a + b - 2 * arb(a * b).sqrt() for a, b in pairs if a != b), fmpq(0)) / 2

        return _mean(self._inputs, at)

    def _divergence(self, table: Table, star: int, w: int) -> Value:
        return _mean(self._inputs, lambda x: _relative_entropy(self._p[star][x], table[w][x]))

    def _disagreement(self, star: int, w: int) -> Value:
        rules = self._case.model.noise_free or self._p
        return _mean(self._inputs, lambda x: int(rules[star][x] != rules[w][x]))

    def _each_law(self, change: Callable[[Law], Iterable[fmpq]]) -> Table:
        return tuple(tuple(tuple(change(law)) for law in rule) for rule in self._p)

    def m(self) -> Value:
        """The number of examples, drawn with the model."""
        return fmpq(self._case.m)

    def λ(self) -> Value:
        """A positive power, drawn with the model."""
        return self._case.tempering

    def δ(self) -> Value:
        """A share in (0, 1], drawn with the model."""
        return self._case.smoothing

    def η(self) -> Value:
        """The rate at which labels are flipped, in a model with label noise."""
        return min(self._p[0][0])

    def labels(self) -> Value:
        """The number of outputs."""
        return fmpq(len(self._outputs))

    def rules(self) -> Value:
        """The number of rules, which are numbered from 1."""
        return fmpq(len(self._prior))

    def prior(self, w: Value) -> Value:
        """The prior mass of a rule."""
        return self._prior[int(w) - 1]

    def least_ratio(self) -> Value:
        """The least P_w(y|x)/P_w*(y|x)."""
        laws = (zip(a, b, strict=True) for star, w in product(self._p, repeat=2) for a, b in zip(star, w, strict=True))
        return min(b / a for pairs in laws for a, b in pairs if a != 0)

    def information(self, m: Value) -> Value:
        """I_m of (3)."""
        return self._log_ratio(m, self._p, self._p, fmpq(1))

    def information_at(self, *inputs: Value) -> Value:
        """I_m at these inputs, with no average over them."""
        total = fmpq(0)
        for labels in product(self._outputs, repeat=len(inputs)):
            likelihoods = self._likelihoods(self._p, tuple(zip((int(x) - 1 for x in inputs), labels, strict=True)))
            joint = [a * b for a, b in zip(self._prior, likelihoods, strict=True)]
            total += _relative_entropy(joint, [a * sum(joint) for a in self._prior])
        return total

    def gain(self, m: Value) -> Value:
        """ΔI_m, which is (1) for the prediction (2), averaged over the prior."""
        return self._entropic_error(m, lambda posterior, x: self._mixture(posterior, self._p, x))

    def rival(self, m: Value) -> Value:
        """The error (1) of another prediction, which moves the share δ of (2) from P to a random Q."""

        def predicted(posterior: list[fmpq], x: int) -> list[fmpq]:
            own, other = (self._mixture(posterior, table, x) for table in (self._p, self._q))
            return [a + self.δ() * (b - a) for a, b in zip(own, other, strict=True)]

        return self._entropic_error(m, predicted)

    def by_errors(self, m: Value) -> Value:
        """The Boltzmann form of I_m with exp(−βE) = P/max P. Under label noise, E counts the errors."""
        factors = self._each_law(lambda law: (p / max(law) for p in law))
        return self._log_ratio(m, factors, factors, fmpq(1))

    def by_odds(self, m: Value) -> Value:
        """The Boltzmann form of I_m with exp(−βE) = P(y)/P(0). For a coin, βE = −(number of ones) logit(w)."""
        factors = self._each_law(lambda law: (p / law[0] for p in law))
        return self._log_ratio(m, factors, factors, fmpq(1))

    def _taught_by(self, m: Value, star: Value) -> list[tuple[fmpq, list[fmpq]]]:
        """The probability of each data set under one w*, and its likelihood under every rule."""
        each = ((weight, self._likelihoods(self._p, examples)) for weight, examples in self._data(m))
        return [(weight * own, likelihoods) for weight, likelihoods in each if (own := likelihoods[int(star) - 1]) != 0]

    def free_annealed(self, m: Value, star: Value) -> Value:
        """The left of (4), with βE = −ln likelihood."""
        return -_log(sum(chance * _mean(self._prior, each.__getitem__) for chance, each in self._taught_by(m, star)))

    def free_quenched(self, m: Value, star: Value) -> Value:
        """The middle of (4), with βE = −ln likelihood."""
        return sum(-chance * _log(_mean(self._prior, each.__getitem__)) for chance, each in self._taught_by(m, star))

    def free_high_temperature(self, m: Value, star: Value) -> Value:
        """The right of (4), with βE = −ln likelihood."""
        data = self._taught_by(m, star)
        return -_log(_mean(self._prior, lambda w: arb(sum(chance * _log(each[w]) for chance, each in data)).exp()))

    def energy(self, m: Value, star: Value) -> Value:
        """⟨βE(w*)⟩, with βE = −ln likelihood."""
        return sum(-chance * _log(each[int(star) - 1]) for chance, each in self._taught_by(m, star))

    def with_q(self, m: Value) -> Value:
        """The right of (5), for the model's Q."""
        return self._log_ratio(m, self._p, self._q, fmpq(1))

    def upper_q(self, m: Value) -> Value:
        """The right of (6). Q is drawn with a random model, and is otherwise P unless it is named."""
        return self._free_energy(lambda star, w: arb(-m * self._divergence(self._q, star, w)).exp())

    def divergence(self, star: Value, w: Value) -> Value:
        """D_Q for Q = P."""
        return self._divergence(self._p, int(star) - 1, int(w) - 1)

    def smoothed(self, star: Value, w: Value) -> Value:
        """D_Q for Q = (1 − δ)P + δ/K."""
        table = self._each_law(lambda law: ((1 - self.δ()) * p + self.δ() / len(law) for p in law))
        return self._divergence(table, int(star) - 1, int(w) - 1)

    def hellinger(self, star: Value, w: Value) -> Value:
        """The mean squared Hellinger distance."""
        return self._distance(int(star) - 1, int(w) - 1)

    def ratio(self, star: Value, w: Value) -> Value:
        """The least P_w/P_w* for one pair of rules."""
        laws = zip(self._p[int(star) - 1], self._p[int(w) - 1], strict=True)
        return min(b / a for own, other in laws for a, b in zip(own, other, strict=True) if a != 0)

    def disagreement(self, star: Value, w: Value) -> Value:
        """The chance that the noise-free labels of two deterministic rules differ."""
        return self._disagreement(int(star) - 1, int(w) - 1)

    def lower(self, m: Value) -> Value:
        """−∫dw* ln ∫dw exp(−mΔ), the last form in (9)."""
        return self._free_energy(lambda star, w: arb(-m * self._distance(star, w)).exp())

    def lower_at(self, m: Value, star: Value) -> Value:
        """−ln ∫dw exp(−mΔ), at one w*."""
        return -_log(_mean(self._prior, lambda w: arb(-m * self._distance(int(star) - 1, w)).exp()))

    def volume(self, radius: Value, star: Value) -> Value:
        """V_ε(w*) at ε = radius.

        A rule that the balls cannot place is left out.
        """
        return _mean(self._prior, lambda w: int(self._distance(int(star) - 1, w) <= radius))

    def annealed(self, m: Value) -> Value:
        """−∫dw* ln ∫dw (1 − Δ)^m, the third form in (9)."""
        return self._free_energy(lambda star, w: math.prod([1 - self._distance(star, w)] * int(m)))

    def tempered(self, m: Value, power: Value) -> Value:
        """J_m of (8) at λ = power, with 0⁰ = 1."""
        return self._log_ratio(m, self._p, self._p, power)

    def tempering_loss(self, m: Value, power: Value) -> Value:
        """The mean relative entropy from the posterior to the one with tempered likelihoods."""

        def given(examples: Examples, posterior: list[fmpq]) -> Value:
            weights = [
                a * _power(b, power) for a, b in zip(self._prior, self._likelihoods(self._p, examples), strict=True)
            ]
            return _relative_entropy(posterior, [weight / sum(weights) for weight in weights])

        return self._over_data(m, given)

    def gibbs(self, m: Value) -> Value:
        """ε_m of (12)."""
        return self._between_draws(m, self._distance)

    def root_variance(self, m: Value) -> Value:
        """⟨1 − Σ_y (posterior mean of √P_w(y))²⟩."""

        def at(posterior: list[fmpq], x: int) -> Value:
            columns = zip(*(rule[x] for rule in self._p), strict=True)
            return 1 - sum(sum(a * arb(p).sqrt() for a, p in zip(posterior, c, strict=True)) ** 2 for c in columns)

        return self._over_data(m, lambda _, posterior: _mean(self._inputs, lambda x: at(posterior, x)))

    def missed(self, m: Value) -> Value:
        """The chance that a draw from the posterior misses the noise-free label."""
        return self._between_draws(m, self._disagreement)


IN_THE_PAPER = {"information": "I", "lower": "F", "lower_at": "F_at", "tempered": "J", "hellinger": "Δ", "labels": "K"}
NAMES = {IN_THE_PAPER.get(name, name): name for name in vars(Enumerated) if name[0] != "_" and name != "names"}
"""The method behind each name."""
MEANINGS = meanings({name: getattr(Enumerated, method) for name, method in NAMES.items()})
