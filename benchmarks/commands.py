"""Wall time and peak memory of the commands, beside a peer in the same run.

    python benchmarks/commands.py

The peer of `derive run`, and of a refusal, is a Python that only imports SymPy, NumPy and mpmath. The peer of
`derive --help` is a Python that does nothing. The exit status is 1 if a target is missed.
"""

import sys

from processes import DERIVE, IMPORTS, compared

REPEATS = 5
NOTHING = [sys.executable, "-c", "pass"]
MODELS = ("gaussian-mean", "bernoulli", "threshold", "perceptron")
CASES = [
    *((["run", model], 0, IMPORTS, 5.0) for model in MODELS),
    (["--help"], 0, NOTHING, 0.3),
    (["dimension", "perceptron", "--set", "N=9^9^9"], 2, IMPORTS, 2.0),
]


def main() -> bool:
    print("| Command | Seconds | Target | Time ÷ peer | MB | Memory ÷ peer |\n| --- | --: | --: | --: | --: | --: |")
    missed = False
    for args, status, peer_command, target in CASES:
        own, peer = compared([*DERIVE, *args], peer_command, REPEATS, status)
        missed |= own.seconds >= target
        times = f"{own.seconds:.2f} | {target} | {own.seconds / peer.seconds:.1f}"
        memory = f"{own.megabytes:.0f} | {own.megabytes / peer.megabytes:.1f}"
        print(f"| `derive {' '.join(args)}` | {times} | {memory} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
