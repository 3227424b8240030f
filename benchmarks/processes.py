"""A command and its peer, each timed as a fresh process."""

import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

DERIVE = [sys.executable, "-P", "-m", "derive"]
IMPORTS = [sys.executable, "-c", "import sympy, numpy, mpmath"]


class Cost(NamedTuple):
    """Memory is that of the largest process."""

    seconds: float
    megabytes: float


def measured(command: list[str], status: int = 0) -> Cost:
    """Any other exit status ends the benchmark, so that a quick failure cannot pass for a quick answer."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, ended, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(ended)
    if child.returncode != status:
        sys.exit(f"{' '.join(command)} ended with status {child.returncode}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def compared(command: list[str], peer: list[str], repeats: int, status: int = 0) -> tuple[Cost, Cost]:
    """The median cost of each. They take turns, so that a change in the machine's load falls on both."""
    rounds = [(*measured(command, status), *measured(peer)) for _ in range(repeats)]
    medians = [statistics.median(column) for column in zip(*rounds, strict=True)]
    return Cost(*medians[:2]), Cost(*medians[2:])
