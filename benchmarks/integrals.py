"""The lower bound against an expert's own scripts, at equal true digits. Names after the command pick problems.

Times are CPU times in one process. A peer's value must agree with derive's to the digits asked for.
"""

import itertools
import resource
import statistics
import sys
import time

import mpmath
import peers
import sympy as sp

from derive.api.model import Model, source_of
from derive.distance.subject import Question, subject_of
from derive.integrals.evaluator import Evaluator
from numeric.laplace import chart
from numeric.precision import Policy

MONOMIAL = Model(prior={"a": "Uniform(-1, 1)", "b": "Uniform(-1, 1)"}, distance={"delta": "a^2*b^4"})
PROBLEMS = {
    "gaussian": ("gaussian-mean", {"w": "3/10"}, {}, peers.gaussian_mean),
    "bernoulli": ("bernoulli", {"w": "3/10"}, {}, peers.bernoulli),
    "perceptron": ("perceptron", {}, {"N": "100"}, peers.perceptron),
    "a²b⁴": (MONOMIAL, {}, {}, peers.monomial),
    "mean-and-scale": ("mean-and-scale", {"μ": "0", "σ": "1"}, {}, peers.mean_and_scale),
    "bernoulli-averaged": ("bernoulli", {}, {}, peers.bernoulli_averaged),
}
NESTED = ("mean-and-scale", "bernoulli-averaged")
RULES = ("gauss-legendre", "tanh-sinh")
PATIENCE = 12.0
"""Seconds after which a peer is stopped, unless that is under 1.5 times derive's. It is credited with that time."""

RUNS = itertools.count(1)


def ladder(count):
    """From 1e3 to 1e100, evenly in ln m."""
    return [int(10 ** (3 + 97 * k / (count - 1))) for k in range(count)]


def timed(work, most=30):
    """The least time of several runs, so that nodes are warm. A run of over four seconds is not repeated."""
    times = []
    while len(times) < 3 or (sum(times) < 0.3 and len(times) < most):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
        if times[-1] > 4:
            break
    return min(times), result


def evaluator_of(model, at, constants):
    source = source_of(model).with_constants(constants, "constants")
    return Evaluator(subject_of(Question(source, tuple(at.items()))))


def ours(evaluator, sizes, digits):
    """Every run has its own values of m, which differ beyond the digits asked for, so that none is remembered."""
    policy = Policy(digits)
    runs = 30 if len(sizes) <= 100 else 3
    nudged = [[sp.Integer(m) * (1 + sp.Rational(next(RUNS), 10**130)) for m in sizes] for _ in range(runs)]

    def work():
        return [evaluator.best("lower", m, policy).number for m in nudged.pop()]

    seconds, numbers = timed(work, runs)
    assert all(number.reaches(digits) for number in numbers)
    return seconds, [number.value for number in numbers]


def theirs(script, tools, sizes, values, patience):
    """The time of the fastest tool that has the digits, and whether one has. If none has, the least that one ran."""
    best, finished, shortest = patience, False, patience
    for tool in tools:

        def work(tool=tool, limit=best):
            tool.deadline = time.process_time() + max(limit, 4)
            with tool.scope():
                return [tool.result(script(tool, m)) for m in sizes]

        with tool.scope():
            for level in range(len(tool.rules)):
                tool.integral(lambda x, _: 1 / (x * x + 1e-3), [0, 1], level)
        try:
            seconds, found = timed(work)
        except (peers.TooSlow, SystemError):
            continue
        shortest = min(shortest, seconds)
        with mpmath.workdps(tool.digits + 10):
            if all(abs(a - b) <= 10.0**-tool.digits * max(1, abs(b)) for a, b in zip(found, values, strict=True)):
                best, finished = min(best, seconds), True
            else:
                print(f"{script.__name__} with {tool.rules or 'balls'} lacks the digits", file=sys.stderr)
    return (best if finished else shortest), finished


def against_peers(names):
    print("| Problem | m | Digits | derive, ms | `mpmath.quad` ÷ derive | `acb.integral` ÷ derive |")
    print("| --- | --: | --: | --: | --: | --: |")
    ratios, set_up = [], {}
    for name in names:
        model, at, constants, script = PROBLEMS[name]
        start = time.process_time()
        evaluator = evaluator_of(model, at, constants)
        evaluator.best("lower", sp.Integer(10**6), Policy(30))
        set_up[name] = time.process_time() - start
        cells = [(f"1e{k}", [10**k], digits) for digits in (30, 100) for k in (3, 12, 100)]
        # The peers would take most of an hour over a ladder of averages.
        cells += [("100 values", ladder(100), 30)] * (name != "bernoulli-averaged")
        for label, sizes, digits in cells:
            seconds, values = ours(evaluator, sizes, digits)
            rules = [(outer, RULES[0]) for outer in RULES] if name in NESTED else [(rule,) for rule in RULES]
            tools = [peers.Quad(digits, each) for each in rules], [peers.Balls(digits)]
            found = [theirs(script, each, sizes, values, max(PATIENCE, 1.5 * seconds)) for each in tools]
            ratios.append([peer / seconds for peer, _ in found])
            texts = [("" if done else "> ") + f"{peer / seconds:,.1f}" for peer, done in found]
            print(f"| {name} | {label} | {digits} | {1e3 * seconds:,.2f} | {' | '.join(texts)} |", flush=True)
    means = [f"**{statistics.geometric_mean(column):.1f}**" for column in zip(*ratios, strict=True)]
    print(f"| Geometric mean | | | | {' | '.join(means)} |")
    print("\nSet-up and a first value, seconds:", ", ".join(f"{name} {s:.2f}" for name, s in set_up.items()))


def whole_job(model, at, constants, count):
    """The time of a ladder at 30 digits from a new evaluator, set-up included."""
    chart.cache_clear()
    sizes, start = list(map(sp.Integer, ladder(count))), time.process_time()
    evaluator = evaluator_of(model, at, constants)
    for m in sizes:
        evaluator.best("lower", m, Policy(30))
    return time.process_time() - start


def scaling():
    """Means over jobs that take turns. The least of several times would favour a short job, which meets less noise."""
    ladders = {f"{count:,} values": (*PROBLEMS["bernoulli"][:3], count) for count in (100, 1000, 10**4)}
    sizes = {f"N = {n:,}": ("perceptron", {}, {"N": str(n)}, 100) for n in (100, 1000, 10**4)}
    print("| Job | Seconds | ÷ the job before |\n| --- | --: | --: |")
    for jobs in (ladders, sizes):
        whole_job(*next(iter(jobs.values())))
        rounds, before = [[whole_job(*job) for job in jobs.values()] for _ in range(3)], None
        for name, times in zip(jobs, zip(*rounds, strict=True), strict=True):
            seconds = statistics.mean(times)
            print(f"| {name} | {seconds:.2f} | {f'{seconds / before:.1f}' if before else ''} |", flush=True)
            before = seconds
    print(f"\nThe most memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB.\n")


if __name__ == "__main__":
    if not sys.argv[1:]:
        scaling()
    against_peers(sys.argv[1:] or list(PROBLEMS))
