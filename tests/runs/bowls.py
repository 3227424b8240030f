"""A model whose lower bound is a Gaussian integral, and ways to sweep it."""

import json
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import mpmath

from derive.api.sweeping import Means, sweep

VERSION_1 = Path(__file__).parent / "version1"
BOWL = (VERSION_1 / "bowl.toml").read_text()
ONE = Means(jobs=1)
ENDLESS = '[[grid]]\nmodels = "mean-and-scale"\nat = [{}]\nm = 10\ndigits = 9000\n'
"""A fourfold integral to 9,000 digits."""


def write_plan(folder, text="m = [10, 1e6]", model=BOWL):
    (folder / "bowl.toml").write_text(model, "utf-8")
    head = ["version = 1", 'models = ["bowl.toml"]', 'only = ["lower"]', "at = { w = 0.5 }", "digits = 15"]
    kept = [line for line in head if f"\n{line.split()[0]} =" not in "\n" + text.partition("[[grid]]")[0]]
    (folder / "plan.toml").write_text("\n".join([*kept, text]), "utf-8")


def swept(folder, text="m = [10, 1e6]", model=BOWL, means=ONE):
    write_plan(folder, text, model)
    return sweep(folder / "plan.toml", folder / "run", means)


def rows(folder):
    return json.loads((folder / "run" / "results.json").read_text("utf-8"))["rows"]


def assert_true(row, c=1):
    """By completing the square, -ln E exp(-a(w - w*)²) = ln(1 + 2a)/2 + a w*²/(1 + 2a) for a standard normal w."""
    with mpmath.workdps(row["options"]["digits"] + 30):
        a, star = (
            mpmath.mpf(x.numerator) / x.denominator
            for x in (Fraction(row["constants"].get("c", c)) * Fraction(row["m"]), Fraction(row["at"]["w"]))
        )
        truth = mpmath.log1p(2 * a) / 2 + a * star**2 / (1 + 2 * a)
        value, error = mpmath.mpf(row["lower"]["value"]), mpmath.mpf(row["lower"]["error"])
        assert abs(value - truth) <= error <= mpmath.mpf(10) ** -row["options"]["digits"] * max(1, truth)


def stored(folder):
    """Each result's file. One that is written again gets another inode or time, whatever it holds."""
    files = (folder / "run" / "jobs").glob("*.json")
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns, file.read_bytes()) for file in files}


def start(folder, *args, **options):
    # Python 3.11 can leave a cut-off .pyc behind under a limit on file size.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen([sys.executable, "-m", "derive", *args], cwd=folder, env=environment, **pipes, **options)


def finish(process):
    out, err = process.communicate(timeout=600)
    assert "Traceback" not in err, err
    return process.returncode, out, err
