"""What `derive verify` measures at singular points, and how often its errors cover the known values.

    python benchmarks/crossings.py [SEEDS [WORD ...]]

Each row whose name holds one of the words is run with so many seeds, 3 by default. The values shown are those of the
first seed. Times are of the processor, for the whole verdict without the derivation. The exit status is 1 if a verdict
or a check says that a known value is wrong.
"""

import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp
from singular import Case, cases, linear, reduced_rank, tanh

import derive
from derive.api.model import source_of
from derive.distance.subject import Question, subject_of
from derive.integrals.evaluator import Evaluator
from derive.results import Dimension, Verification
from derive.verification.verdict import verify
from numeric.precision import Policy


def rows() -> Iterator[Case]:
    cube = dict.fromkeys("abc", "Uniform(-1, 1)")
    yield Case("Whitney umbrella", derive.Model(prior=cube, distance={"delta": "(a^2 - b^2*c)^2"}), {}, ("1/2", 2))
    output = {"y": "Mixture([1 - a, a], [Normal(b, 1), Normal(c, 1)])"}
    mixture = derive.Model(prior=cube | {"a": "Uniform(0, 1)"}, output=output)
    yield Case("Two Gaussians, truth one", mixture, {"a": "1/2", "b": "0", "c": "0"}, ("3/4", 1))
    yield from map(tanh, (2, 3))
    yield Case("Deep linear 1-2-2-1", linear(1, 2, 2, 1), dict.fromkeys("ABC", "0"), ("1/2", 1))
    for h in (1, 2):
        yield replace(reduced_rank(2, h, 2, 0), row=f"Reduced rank 2-{h}-2, truth 0")
    classes = (case for case in cases() if case.row == "latent classes" and not case.local)
    for rank, case in enumerate(classes, 1):
        yield replace(case, row=f"Two latent classes, truth of rank {rank}")


def verdict(case: Case, seed: int) -> tuple[float, Verification]:
    start, (d, multiplicity) = time.process_time(), case.expected
    known = Dimension("proved", d=sp.Rational(d), loglog=sp.S(1 - multiplicity))
    evaluator = Evaluator(subject_of(Question(source_of(case.model), tuple(case.at.items()))))
    *_, result = verify(evaluator, known.d, "", Policy(4, "arb", 2.0, owed=False, seed=seed), known)
    return time.process_time() - start, result


def main(seeds: int, words: list[str]) -> bool:
    print("| Model | d | Measured | `loglog` | Measured | Both confirmed | Median s | Most s |")
    print("| --- | --: | --: | --: | --: | --: | --: | --: |")
    is_wrong = False
    for case in (case for case in rows() if any(word in case.row for word in words or [""])):
        seconds, results = zip(*(verdict(case, seed) for seed in range(seeds)), strict=True)
        outcomes = [[check.holds for check in result.checks[:2]] for result in results]
        is_wrong |= any(False in outcome for outcome in outcomes)
        d, b = [*(check.measured for check in results[0].checks), None, None][:2]
        print(
            f"| {case.row} | {case.expected[0]} | {d} | {1 - case.expected[1]} | {b} | "
            f"{outcomes.count([True, True])} of {seeds} | {statistics.median(seconds):.0f} | {max(seconds):.0f} |",
            flush=True,
        )
        for result in results:
            print(result.verdict, result.sides, *(check.measured for check in result.checks), file=sys.stderr)
    return is_wrong


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 3, sys.argv[2:]))
