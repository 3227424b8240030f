"""Finite models: seeded random families, and a few that are built to show something."""

import random
from collections.abc import Callable
from fractions import Fraction
from itertools import product

from flint import fmpq

from derive.verification.paper.finite import Case, FiniteModel, Law, Table


def _law(*weights: int | str) -> Law:
    exact = [fmpq(*Fraction(weight).as_integer_ratio()) for weight in weights]
    return tuple(weight / sum(exact) for weight in exact)


def _chance(of_one: str) -> Law:
    return _law(str(1 - Fraction(of_one)), of_one)


def _positive(rng: random.Random, size: int) -> Law:
    """Cubes spread the odds over three decades, and inequalities are tightest at lopsided ones."""
    return _law(*(rng.randint(1, 10) ** 3 for _ in range(size)))


def _partly_zero(rng: random.Random, size: int) -> Law:
    kept = rng.randrange(size)
    return _law(*(rng.randint(1, 10) ** 3 * (y == kept or rng.random() < 0.5) for y in range(size)))


def _deterministic(rng: random.Random, size: int) -> Law:
    label = rng.randrange(size)
    return _law(*(int(y == label) for y in range(size)))


_LAWS: dict[str, Callable[[random.Random, int], Law]] = {
    "positive": _positive,
    "deterministic": _deterministic,
    "partly zero": _partly_zero,
    "label noise": _deterministic,
    "many labels": _deterministic,
}
FAMILIES = ("positive", "deterministic", "partly zero", "label noise")
"""Those that a general statement is tested on."""


def drawn(family: str, seed: int) -> Case:
    """Two to four rules, up to three inputs, two or three outputs, and up to three examples.

    With `many labels` there are four to six rules and outputs, and one input.
    """
    rng = random.Random(f"{family} {seed}")
    rules, outputs = rng.randint(2, 4), 2 if family == "label noise" else rng.randint(2, 3)
    if family == "many labels":
        rules, outputs = rng.randint(4, 6), rng.randint(4, 6)
    inputs = rng.randint(1, 6 // outputs)

    def table(law: Callable[[random.Random, int], Law]) -> Table:
        return tuple(tuple(law(rng, outputs) for _ in range(inputs)) for _ in range(rules))

    model = FiniteModel(family, _positive(rng, rules), _positive(rng, inputs), table(_LAWS[family]))
    if family == "label noise":
        model = flipped(model, f"{rng.randint(1, 49)}/100")
    tempering, smoothing = fmpq(rng.randint(1, 60), 20), fmpq(rng.randint(1, 10), 10) ** rng.randint(1, 6)
    # A bound is tightest for a Q near P.
    share, noise = rng.choice((fmpq(1), smoothing)), table(rng.choice((_positive, _partly_zero)))
    q = tuple(
        tuple(tuple(a + share * (b - a) for a, b in zip(*pair, strict=True)) for pair in zip(*rule, strict=True))
        for rule in zip(model.laws, noise, strict=True)
    )
    return Case(model, rng.randint(1, 3), tempering, smoothing, q)


def flipped(model: FiniteModel, rate: str) -> FiniteModel:
    """A deterministic binary model under label noise."""
    noisy = {_law(1, 0): _chance(rate), _law(0, 1): _chance(rate)[::-1]}
    laws = tuple(tuple(noisy[law] for law in rule) for rule in model.laws)
    return FiniteModel(f"{model.name}, flipped at the rate {rate}", model.prior, model.inputs, laws, model.laws)


def coins(first: str, second: str, prior: str = "1/2") -> FiniteModel:
    """`prior` is the mass of the second."""
    name = f"a coin with P(1) = {first}, or {second} with chance {prior}"
    return FiniteModel(name, _chance(prior), _law(1), ((_chance(first),), (_chance(second),)))


def rare_dissent(name: str, prior: str, chance: str) -> FiniteModel:
    """Two deterministic rules. The second has this prior mass, and differs only on an input that has this chance."""
    no, yes = _law(1, 0), _law(0, 1)
    return FiniteModel(name, _chance(prior), _chance(chance), ((no, no), (no, yes)))


def all_but_one(size: int) -> FiniteModel:
    laws = tuple((_law(*(int(y != w) for y in range(size))),) for w in range(size))
    return FiniteModel(f"w uniform on {size} values, and y uniform on the others", _law(*[1] * size), _law(1), laws)


def revealing(size: int) -> FiniteModel:
    laws = tuple((_law(*(int(y == w) for y in range(size))),) for w in range(size))
    return FiniteModel(f"w uniform on {size} values, and y = w", _law(*[1] * size), _law(1), laws)


def bit_table(*inputs: str) -> FiniteModel:
    laws = tuple(tuple(_law(1 - bit, bit) for bit in bits) for bits in product((0, 1), repeat=len(inputs)))
    name = f"a table of fair bits, read with probabilities {', '.join(inputs)}"
    return FiniteModel(name, _law(*[1] * len(laws)), _law(*inputs), laws)
