"""The same rules on Arb's arithmetic and on mpmath's, which is the peer.

    python benchmarks/arithmetics.py

Each time is the median of three values of m near the one shown, after a call that warms the worker.
"""

import statistics
import time

import derive

CASES = [
    ("gaussian-mean", {"w": "3/10"}, 10**12, 50),
    ("bernoulli", {"w": "3/10"}, 10**3, 200),
    ("perceptron", None, 10**100, 100),
    ("bernoulli", None, 10**3, 15),
    ("mean-and-scale", {"μ": 0, "σ": 1}, 10**6, 15),
]


def timed(model, at, m, digits, arithmetic):
    start = time.perf_counter()
    (row,) = derive.bounds(model, m, at=at, digits=digits, only="lower", arithmetic=arithmetic).rows
    return time.perf_counter() - start, row.lower


def main():
    print("| Model | w* | m | Digits | Arb, seconds | mpmath ÷ Arb |\n| --- | --- | --: | --: | --: | --: |")
    for model, at, m, digits in CASES:
        timed(model, at, m, 3, "arb")
        rounds = [[timed(model, at, m + k, digits, name) for name in ("arb", "mpmath")] for k in (1, 2, 3)]
        for (_, a), (_, b) in rounds:
            assert abs(a.value - b.value) <= a.error + b.error, "the two arithmetics disagree"
        fast, slow = (statistics.median(pair[i][0] for pair in rounds) for i in (0, 1))
        cells = f"{'fixed' if at else 'averaged'} | 1e{len(str(m)) - 1} | {digits} | {fast:.2f} | {slow / fast:.1f}"
        print(f"| {model} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
