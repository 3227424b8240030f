"""Processor time of `derive dimension` on singular models, and whether each published value is proved.

    python benchmarks/singular.py [WORD ...]

Only rows whose name holds one of the words are run. Each derivation runs in this process, after the imports, and its
time includes the constant and the paper's conditions. The exit status is 1 if a result contradicts its row, or if a
case in two variables is unproved or takes 2 s.
"""

import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import derive
from derive.api.model import source_of
from derive.asymptotics.derivation import derived
from derive.distance.subject import Question, subject_of

PLANE_TARGET = 2.0
PLANE = "two variables"
SQUARE = {"a": "Uniform(-1, 1)", "b": "Uniform(-1, 1)"}
POTENTIALS = {
    "a^2*b^4": ("1/4", 1),
    "a^2*b^2": ("1/2", 2),
    "(a^2 - b^3)^2": ("5/12", 1),
    "a^2*b^2*(a + b)^2": ("1/3", 1),
    "((b^2 - a^3)^2 - 4*a^5*b - a^7)^2": ("5/24", 1),
    "((2*a^2 - 1)^2 - (3*b^2 - 1)^3)^2": ("5/12", 1),
    "((a^2 + b^2)^3 - 4*a^2*b^2)^2": ("1/4", 2),
    "(((a^2 - 2*b^2)^2 - 3*b^6)^2 - b^15)^2": ("1/8", 2),
}


@dataclass(frozen=True)
class Case:
    row: str
    model: derive.Model
    at: dict[str, str]
    expected: tuple[Fraction | str, int]
    local: bool = False


def tanh(h: int) -> Case:
    k, law = math.isqrt(h), f"Uniform(-1, 1, size={h})"
    output = {"y": f"Normal(sum(a[i]*tanh(b[i]*x) for i in range({h})), 1)"}
    model = derive.Model(prior={"a": law, "b": law}, inputs={"x": "Uniform(-1, 1)"}, output=output)
    return Case(f"tanh, H = {h}", model, {"a": "0", "b": "0"}, (Fraction(h + k * k + k, 4 * k + 2), 1 + (k * k == h)))


def linear(*widths: int) -> derive.Model:
    names = "ABC"[: len(widths) - 1]
    prior = {name: f"Uniform(-2, 2, size=({widths[k + 1]}, {widths[k]}))" for k, name in enumerate(names)}
    output = {"y": f"Normal({' @ '.join(reversed(names))} @ x, 1)"}
    return derive.Model(prior=prior, inputs={"x": f"Normal(0, 1, size={widths[0]})"}, output=output)


def reduced_rank(m: int, h: int, n: int, r: int) -> Case:
    odd = (m + n + h + r) % 2
    expected = Fraction(2 * (h + r) * (m + n) - (m - n) ** 2 - (h + r) ** 2 + odd, 8), 1 + odd
    if m + h < n + r or n + h < m + r or m + n < h + r:
        expected = Fraction(m * n if m + n < h + r else h * (min(m, n) - r) + max(m, n) * r, 2), 1
    at = {
        name: str([[int(i == j < r) for j in range(b)] for i in range(a)]) for name, a, b in (("A", h, m), ("B", n, h))
    }
    return Case(f"reduced rank, largest size {max(m, h, n, 2)}", linear(m, h, n), at, expected)


def cases() -> Iterator[Case]:
    for delta, expected in POTENTIALS.items():
        yield Case(PLANE, derive.Model(prior=SQUARE, distance={"delta": delta}), {}, expected)
    yield from map(tanh, range(1, 6))
    for size in (*product((1, 2), repeat=3), (3, 2, 3), (3, 3, 3)):
        yield from (reduced_rank(*size, r) for r in range(min(size) + 1))
    for widths, expected in (((1, 1, 1, 1), ("1/2", 3)), ((1, 2, 2, 1), ("1/2", 1)), ((2, 2, 2, 2), ("3/2", 3))):
        yield Case("deep linear", linear(*widths), dict.fromkeys("ABC", "0"), expected)
    table = ", ".join(f"t*a[{i}]*b[{j}] + (1 - t)*c[{i}]*d[{j}]" for i in range(3) for j in range(3))
    prior = {"t": "Uniform(0, 1)"} | dict.fromkeys("abcd", "Dirichlet([1, 1, 1])")
    model = derive.Model(prior=prior, output={"y": f"Categorical([{table}])"})
    equal = {"t": "1/2"} | dict.fromkeys("abcd", "1/3")
    yield Case("latent classes", model, equal, ("5/2", 1))
    yield Case("latent classes", model, equal | {"a": "[1/2,1/3,1/6]", "b": "[1/5,1/5,3/5]"}, ("7/2", 1))
    yield Case("latent classes", model, equal, ("3", 2), local=True)


def main(words: list[str]) -> bool:
    rows: dict[str, list[tuple[float, str]]] = {}
    for case in (case for case in cases() if any(word in case.row for word in words or [""])):
        start = time.process_time()
        *_, result = derived(subject_of(Question(source_of(case.model), tuple(case.at.items()))), case.local, None, ())
        seconds, d = time.process_time() - start, Fraction(case.expected[0])
        if result.status == "proved":
            outcome = "proved" if (result.d, 1 - result.loglog) == (d, case.expected[1]) else "WRONG"
        elif result.status == "bound":
            least = result.d_at_least or 0
            outcome = f"{least} ≤ d ≤ {result.d}" if least <= d <= result.d else "WRONG"
        else:
            outcome = result.status
        print(f"{case.row:32} {seconds:6.2f} s  {outcome}", file=sys.stderr, flush=True)
        rows.setdefault(case.row, []).append((seconds, outcome))
    print("| Row | Cases | Proved | Slowest, s | Otherwise |\n| --- | --: | --: | --: | --- |")
    for row, found in rows.items():
        others = [outcome for _, outcome in found if outcome != "proved"]
        print(f"| {row} | {len(found)} | {len(found) - len(others)} | {max(found)[0]:.1f} | {'; '.join(others)} |")
    missed = any(seconds >= PLANE_TARGET or outcome != "proved" for seconds, outcome in rows.get(PLANE, []))
    return missed or any(outcome == "WRONG" for found in rows.values() for _, outcome in found)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
