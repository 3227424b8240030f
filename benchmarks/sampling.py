"""Time, memory and error of the bounds on large models, and how the time grows with N.

    python benchmarks/sampling.py

Each case runs in a process of its own, and its time is processor time from reading the model to the last value. The
exit status is 1 if a tenfold N costs over ten times as much, or if a case takes over 1 GB. All but the
perceptron are sampled, as with --sample.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import sympy as sp

from derive.distance.subject import Question, subject_of
from derive.integrals.evaluator import Evaluator
from derive.model.source import Line, Source
from numeric.precision import Policy

Tables = dict[str, dict[str, str]]
MOST_GROWTH, MOST_MEGABYTES = 10, 1000


def field_model(n: int, prior: str, output: str) -> Tables:
    return {"prior": {"w": prior}, "inputs": {"x": f"Normal(0, 1, size={n})"}, "output": {"y": output}}


def committee(n: int, h: int = 101) -> Tables:
    return {
        "prior": {"w": f"Sphere({n // h}, size={h})"},
        "inputs": {"x": f"Normal(0, 1, size=({h}, {n // h}))"},
        "output": {"y": f"sign(sum(sign(dot(w[k], x[k])) for k in range({h})))"},
    }


def perceptron(n: int) -> Tables:
    return field_model(n, f"Sphere({n})", "sign(dot(w, x))")


def logistic(n: int) -> Tables:
    return field_model(n, f"Normal(0, 1/sqrt({n}), size={n})", "Bernoulli(sigmoid(dot(w, x)))")


def means(n: int) -> Tables:
    return {"prior": {"w": f"Normal(0, 1, size={n})"}, "output": {"y": "Normal(w, 1)"}}


CASES = {
    "Perceptron, 30 digits": (perceptron, (1000, 10_000)),
    "Tree committee, h = 101": (committee, (1010, 10_100)),
    "Logistic regression": (logistic, (20, 200)),
    "Gaussian means": (means, (5, 20)),
}


def measured(tables: Tables, m: int, sample: bool) -> tuple[float, float, str]:
    """Seconds, megabytes and the lower bound."""
    from scipy import stats  # noqa: F401  (its import is no part of the growth with N)

    start = time.process_time()
    lines = (Line(table, name, text, name) for table, entries in tables.items() for name, text in entries.items())
    evaluator = Evaluator(subject_of(Question(Source(tuple(lines), "model"))))
    number = evaluator.best("lower", sp.S(m), Policy(30, sample=sample)).number
    shown = str(number) if number.kind == "sampled" else number.supported(12)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000, shown


def main() -> bool:
    missed = False
    print(
        "| Model | N | `lower` at m = 10 N | Seconds | MB | Time ÷ that above |\n| --- | --: | --: | --: | --: | --: |"
    )
    for name, (model, sizes) in CASES.items():
        before = 0.0
        for n in sizes:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, megabytes, value = pool.submit(measured, model(n), 10 * n, model is not perceptron).result()
            growth = f"{seconds / before:.1f}" if before else ""
            print(f"| {name} | {n:,} | {value} | {seconds:.2f} | {megabytes:.0f} | {growth} |", flush=True)
            missed |= megabytes > MOST_MEGABYTES or 0 < MOST_GROWTH * before < seconds
            before = seconds
    return missed


if __name__ == "__main__":
    sys.exit(main())
