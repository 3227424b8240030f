"""The two ways to start a worker: a copy of the command's own process, and a new interpreter."""

import json
import os
import subprocess
import sys

import pytest

ARGS = ["dimension", "threshold", "--json"]
UNSEEDED = {name: value for name, value in os.environ.items() if name != "PYTHONHASHSEED"}


def traced(*command):
    done = subprocess.run([sys.executable, "-X", "importtime", *command], capture_output=True, text=True, env=UNSEEDED)
    assert done.returncode == 0
    return done.stdout, [line.rpartition("|")[2].strip() for line in done.stderr.splitlines()]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_the_command_forks_and_a_script_that_calls_it_is_left_alone(tmp_path):
    """The spawned worker is the forked one's independent route."""
    (tmp_path / "script.py").write_text(
        "import atexit, derive.cli\nprint('before', flush=True)\natexit.register(print, 'after')\nderive.cli.main()\n"
    )
    forked, imports = traced("-m", "derive", *ARGS)
    assert json.loads(forked)["d"] == "1"
    assert not {"rich", "scipy"} & set(imports)
    assert traced(str(tmp_path / "script.py"), *ARGS)[0] == f"before\n{forked}after\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_a_forked_worker_is_killed_on_time_and_replaced(tmp_path):
    (tmp_path / "jobs.py").write_text(
        "import os, sys\n"
        "def who():\n    yield os.getppid(), hash('seed'), 'marked' in vars(sys)\n"
        "def stuck():\n    yield 'so far'\n    9 ** 9 ** 9\n"
    )
    (tmp_path / "script.py").write_text(
        "import os, sys, jobs\nfrom derive import worker\nsys.marked = True\nworker.warm_up('jobs')\n"
        "assert worker.call(jobs.who).latest == (os.getpid(), hash('seed'), True)\n"
        "assert worker.call(jobs.stuck, seconds=1) == worker.Outcome('so far', timed_out=True)\n"
        "assert worker.call(jobs.who).latest == (os.getpid(), hash('seed'), False)\n"
    )
    subprocess.run([sys.executable, tmp_path / "script.py"], env=os.environ | {"PYTHONHASHSEED": "0"}, check=True)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_does_not_reach_a_worker_that_is_starting(tmp_path):
    """The worker interrupts itself, from the module that Python imports before any other."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal, sys\nif sys.argv[0] == '-c':\n    os.kill(os.getpid(), signal.SIGINT)\n"
    )
    (tmp_path / "jobs.py").write_text("def answer():\n    yield 6 * 7\n")
    (tmp_path / "script.py").write_text("import jobs, derive.worker\nprint(derive.worker.call(jobs.answer).latest)\n")
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, env=env)
    assert (done.stdout, done.stderr) == ("42\n", "")
