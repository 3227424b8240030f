import json
import os
import re
import signal
import subprocess
import sys
import time
import tomllib
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest

from derive.model.files import catalogue

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "derive"]
ENDLESS = ["bounds", "gaussian-mean", "--m", "10", "--digits", "9000"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads the process table from /proc")


def derive(*args, cwd=None, **environment):
    done = subprocess.run(
        [*COMMAND, *args], capture_output=True, encoding="utf-8", cwd=cwd, env=os.environ | environment
    )
    assert "Traceback" not in done.stderr
    return done


def test_the_main_job_on_a_new_file(tmp_path):
    (tmp_path / "m.toml").write_text(
        'name = "\\u001b[2J[red]x"\n[prior]\nr = "Uniform(1, 2)"\n[output]\ny = "Pareto(r, 2)"\n'
    )
    done = derive("run", "m.toml", cwd=tmp_path, COLUMNS="80")
    assert done.returncode == 0
    assert all(
        words in done.stdout for words in ("y ~ Pareto(r, 2)", "γ = 1", "d = 1  (proved)", "1e100", "confirmed: both")
    )
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert "\x1b" not in done.stdout
    assert "[red]x" in done.stdout


def test_json_has_the_fixed_keys_and_only_strings_for_numbers():
    done = derive("run", "perceptron", "--set", "N=4", "--json")
    found = json.loads(done.stdout, parse_float=pytest.fail, parse_int=pytest.fail)
    assert {"status", "d", "loglog", "gamma", "delta", "leading", "constant", "constant_value"} < set(
        found["dimension"]
    )
    assert (found["dimension"]["d"], found["dimension"]["delta"]) == ("3", "acos(dot(w, w_star))/pi")
    assert set(found["dimension"]["steps"][0]) == {"statement", "latex", "reason", "assuming"}
    assert [row["m"] for row in found["bounds"]["rows"]][::3] == ["10", "1e6", "1e100"]
    assert set(found["verify"]["measured"]) == {"value", "error", "kind"}
    assert (found["verify"]["verdict"], found["verify"]["sides"], done.returncode) == (
        "confirmed",
        ["lower", "upper"],
        0,
    )


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["verify", "perceptron", "--claim-d", "N-1"], 0),
        (["verify", "perceptron", "--claim-d", "N"], 1),
        (["dimension", "bernoulli", "--at", "w=2"], 2),
        (["dimension", "bernoulli", "--time-limit", "0"], 2),
        (["dimension", "bernoulli", "--order", "0"], 2),
        (["dimension", "bernoulli", "--order", "101"], 2),
        (["dimension", "bernoulli", "--order", "2.5"], 2),
        (["dimension", "two-coins", "--order", "2"], 3),
        (["bounds", "bernoulli"], 2),
        (["models", "nothing"], 2),
        (["bounds", "perceptron", "--m", "10", "--only", "gibbs", "--effort", "0.05"], 3),
        (["run", "bernoulli", "--time-limit", "0.01"], 3),
    ],
)
def test_exit_status(args, status):
    assert derive(*args).returncode == status


def test_the_page_has_the_series_and_the_papers_conditions():
    """Δ = 1 − (1 + |h|/2) exp(−|h|/2), and the likelihood ratio is least, exp(−2), at the two ends of the prior."""
    done = derive("dimension", "laplace-location", "--order", "4", COLUMNS="100")
    assert done.returncode == 0
    assert "Δ = h²/8 − |h|³/24 + h⁴/128 + O(h⁵),  h = w − w*" in done.stdout
    assert "yes  bounded likelihood ratio: P_w/P_w* ≥ 0.135" in done.stdout
    assert "from both sides" in done.stdout


def test_a_long_formula_breaks_between_its_terms():
    """Δ = 1 − exp(−h²/8)."""
    page = derive("dimension", "gaussian-mean", "--order", "12", COLUMNS="50").stdout
    assert (
        "Δ = h²/8 − h⁴/128 + h⁶/3072 − h⁸/98304\n     + h¹⁰/3932160 − h¹²/188743680 + O(h¹³),\n     h = w − w*\n"
        in page
    )


def test_json_has_the_series_and_the_papers_conditions():
    """Δ = 1 − exp(−w²/8). A Gaussian has infinitely many outputs and an unbounded ratio."""
    found = json.loads(derive("dimension", "gaussian-mean", "--at", "w=0", "--order", "4", "--json").stdout)
    assert found["series"] == "w^2/8 - w^4/128"
    assert [hypothesis["holds"] for hypothesis in found["hypotheses"]] == [False, False]
    assert found["sides"] == []


def test_input_is_not_run(tmp_path):
    (tmp_path / "m.toml").write_text("[prior]\nw = \"Normal(0, 1)\"\n[output]\ny = \"Normal(w, open('made', 'w'))\"\n")
    # A module in the working folder must not be imported by the worker either.
    (tmp_path / "sympy.py").write_text("open('made', 'w')")
    done = subprocess.run(
        [sys.executable, "-P", *COMMAND[1:], "dimension", "m.toml", "--json"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 2
    assert json.loads(done.stdout)["error"]["place"] == "m.toml:4"
    assert not (tmp_path / "made").exists()


def test_a_terminal_that_cannot_show_greek():
    assert "d = 1/2" in derive("dimension", "bernoulli", PYTHONIOENCODING="ascii").stdout


def test_help_loads_no_mathematics():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    assert "dimension" in done.stdout
    assert not re.search("sympy|numpy|flint", done.stderr)


def test_the_version_is_that_of_the_project():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    done = subprocess.run([*COMMAND, "--version"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"derive {project['version']}\n")


def test_models_lists_and_prints():
    assert [entry["name"] for entry in json.loads(derive("models", "--json").stdout)["models"]] == list(catalogue())
    assert derive("models", "threshold").stdout == catalogue()["threshold"]


def living(session):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, _, own = stat.read_text().rpartition(")")[2].split()[:4]
        except OSError:
            continue
        found += [stat] * (int(own) == session and state != "Z")
    return found


def until(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


@pytest.mark.slow
@linux
@pytest.mark.parametrize(("sign", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15), (9, -9)])
def test_a_signal_leaves_no_process_behind(sign, status):
    def default_interrupt():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(
        [*COMMAND, *ENDLESS], start_new_session=True, stderr=subprocess.PIPE, preexec_fn=default_interrupt
    ) as child:
        assert until(lambda: len(living(child.pid)) == 2)
        time.sleep(3)
        child.send_signal(sign)
        assert child.wait(30) == status
        assert until(lambda: not living(child.pid))
        assert b"Traceback" not in child.stderr.read()


@pytest.mark.slow
@linux
def test_out_of_time_the_usual_form_is_printed():
    with subprocess.Popen(
        [*COMMAND, *ENDLESS, "--time-limit", "3", "--json"], start_new_session=True, stdout=subprocess.PIPE
    ) as child:
        (row,) = json.loads(child.stdout.read())["rows"]
        assert (child.wait(30), living(child.pid)) == (3, [])
    assert "time limit" in row["notes"]["upper"]


def test_the_readmes_page_is_what_the_command_prints():
    shown = re.search(r"\$ derive (.*?)\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    printed = derive(*shown[1].split(), COLUMNS="100").stdout
    assert all(line in printed for line in shown[2].splitlines() if line.strip() != "...")


# Those that the numeric half reaches in a few seconds.
CONFIRMED = """
    bernoulli bernoulli-beta cauchy-location dead-zone edge exponential finite-rules gaussian-mean hinge
    laplace-location logistic-regression mean-and-scale noisy-perceptron noisy-threshold own-density perceptron poisson
    quartic-potential shifted-exponential spike-and-slab student-location threshold two-coins uniform-endpoint
    uniform-location uniform-pareto
""".split()  # noqa: SIM905


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in catalogue() if name not in CONFIRMED])
def test_every_other_catalogue_model_is_proved(name):
    done = derive("dimension", name, "--json", "--time-limit", "600")
    assert (json.loads(done.stdout)["status"], done.returncode) == ("proved", 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIRMED)
def test_every_catalogue_model_is_confirmed(name):
    """The two halves are each other's independent route."""
    found = json.loads(derive("run", name, "--json").stdout)
    assert (found["dimension"]["status"], found["verify"]["verdict"]) == ("proved", "confirmed")
    last = found["bounds"]["rows"][-1]["lower"]
    if last["kind"] == "sampled":
        # A sampled table ends at m = 1e6, too soon for the expansion.
        done = derive("bounds", name, "--m", "1e100", "--only", "lower", "--sample", "--json")
        last = json.loads(done.stdout)["rows"][0]["lower"]
    predicted = Fraction(found["dimension"]["d"]) * Fraction(Decimal(10).ln()) * 100 + Fraction(
        found["dimension"]["constant_value"]
    )
    assert abs(Fraction(last["value"]) - predicted) <= Fraction(last["error"])
    for lower, upper in ((row["lower"], row["upper"]) for row in found["bounds"]["rows"] if row["upper"]):
        # With d = 0 both bounds tend to the same entropy, and meet within their errors.
        slack = float(lower["error"]) + float(upper["error"]) if found["dimension"]["d"] == "0" else 0
        assert float(lower["value"]) < float(upper["value"]) + slack


@pytest.mark.slow
def test_certify_exits_0_with_enclosures_and_3_without():
    """For the perceptron with N = 2, Δ is uniform, so that V = ε and lower = ln m - ln(1 - exp(-m))."""
    args = ["--m", "1e9", "--digits", "8", "--certify", "--json", "--only"]
    done = derive("bounds", "perceptron", "--set", "N=2", *args, "lower,log_volume,upper_hellinger")
    (row,) = json.loads(done.stdout)["rows"]
    kinds = {row[key]["kind"] for key in ("lower", "log_volume", "hellinger_factor", "hellinger_remainder")}
    assert (done.returncode, kinds) == (0, {"enclosure"})
    assert abs(Decimal(row["lower"]["value"]) - Decimal(10**9).ln()) <= Decimal(row["lower"]["error"])
    done = derive("bounds", "mean-and-scale", "--at", "μ=0,σ=1", *args, "lower")
    assert done.returncode == 3
    assert "not certified" in json.loads(done.stdout)["rows"][0]["notes"]["lower"]


def test_a_bad_q_is_bad_input():
    done = derive("bounds", "gaussian-mean", "--m", "10", "--q", "y=Normal(w, 0)")
    assert (done.returncode, "--q" in done.stderr, "positive" in done.stderr) == (2, True, True)
