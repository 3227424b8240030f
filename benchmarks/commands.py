"""Wall time and peak memory of the commands, beside a peer in the same run.

    python benchmarks/commands.py

The peer of `derive run`, and of a refusal, is a Python that only imports SymPy, NumPy and mpmath. The peer of
`derive --help` is a Python that does nothing. The exit status is 1 if a target is missed.
"""

import os
import statistics
import subprocess
import sys
import time

REPEATS = 5
DERIVE = [sys.executable, "-P", "-m", "derive"]
IMPORTS = [sys.executable, "-c", "import sympy, numpy, mpmath"]
NOTHING = [sys.executable, "-c", "pass"]
MODELS = ("gaussian-mean", "bernoulli", "threshold", "perceptron")
CASES = [*((["run", model], IMPORTS, 5.0) for model in MODELS), (["--help"], NOTHING, 0.3)]
CASES.append((["dimension", "perceptron", "--set", "N=9^9^9"], IMPORTS, 2.0))


def measured(command):
    """Seconds, and the megabytes of the largest process."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != (2 if "N=9^9^9" in command else 0):
        sys.exit(f"{' '.join(command)} ended with status {child.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main():
    print("| Command | Seconds | Target | Time ÷ peer | MB | Memory ÷ peer |\n| --- | --: | --: | --: | --: | --: |")
    missed = False
    for args, peer, target in CASES:
        rounds = [(*measured([*DERIVE, *args]), *measured(peer)) for _ in range(REPEATS)]
        seconds, memory, peer_seconds, peer_memory = map(statistics.median, zip(*rounds, strict=True))
        missed |= seconds >= target
        cells = f"{seconds:.2f} | {target} | {seconds / peer_seconds:.1f} | {memory:.0f} | {memory / peer_memory:.1f}"
        print(f"| `derive {' '.join(args)}` | {cells} |", flush=True)
    return missed


if __name__ == "__main__":
    sys.exit(main())
