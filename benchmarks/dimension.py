"""Wall time of `derive dimension` on every model of the catalogue, beside a peer in the same run.

    python benchmarks/dimension.py [NAME ...]

The peer is a Python that only imports SymPy, NumPy and mpmath, which any derivation with SymPy must do first. Each
model's time goes to standard error, and the table to standard output. The exit status is 1 if a target is missed, or
if a model is not proved.
"""

import json
import statistics
import subprocess
import sys

from processes import DERIVE, IMPORTS, compared

REPEATS = 3
MEDIAN_TARGET, SLOWEST_TARGET = 2.0, 10.0


def catalogue() -> list[str]:
    listing = subprocess.run([*DERIVE, "models", "--json"], capture_output=True, check=True).stdout
    return [entry["name"] for entry in json.loads(listing)["models"]]


def main(names: list[str]) -> bool:
    seconds, ratios = {}, {}
    for name in names or catalogue():
        own, peer = compared([*DERIVE, "dimension", name], IMPORTS, REPEATS)
        seconds[name], ratios[name] = own.seconds, own.seconds / peer.seconds
        print(f"{name:28} {seconds[name]:5.2f} s {ratios[name]:5.1f} × peer", file=sys.stderr, flush=True)
    median, slowest = statistics.median(seconds.values()), max(seconds, key=seconds.__getitem__)
    print(f"| Of {len(seconds)} models | Seconds | Target | Time ÷ peer |\n| --- | --: | --: | --: |")
    print(f"| The median | {median:.2f} | {MEDIAN_TARGET} | {statistics.median(ratios.values()):.1f} |")
    print(f"| The slowest, `{slowest}` | {seconds[slowest]:.2f} | {SLOWEST_TARGET} | {ratios[slowest]:.1f} |")
    return median >= MEDIAN_TARGET or seconds[slowest] >= SLOWEST_TARGET


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
