"""Each mishap is brought about, on a command that the test starts."""

import json
import os
import re
import shlex
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.runs.bowls import ENDLESS, assert_true, finish, rows, start, stored, write_plan
from tests.runs.processes import children, is_alive, wait_for, wait_until_busy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads the process table from /proc")
SWEEP = ("sweep", "plan.toml", "-o", "run", "--json")
MANY = 150


@contextmanager
def sweeping(folder, *args):
    with start(folder, *SWEEP, *args, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def assert_resumes(folder, total, *args):
    before = stored(folder)
    assert 0 < len(before) < total
    status, out, _ = finish(start(folder, *SWEEP, *args))
    assert (status, json.loads(out)["reused"], json.loads(out)["computed"]) == (0, len(before), total - len(before))
    assert before.items() <= stored(folder).items()
    assert len(rows(folder)) == len(stored(folder)) == total
    for row in rows(folder):
        assert_true(row)
    assert {file.name for file in (folder / "run").glob(".*")} == {".lock"}


@pytest.mark.slow
def test_kill_9(tmp_path):
    write_plan(tmp_path, f"m = {{ from = 1, to = {MANY}, step = 1 }}")
    with sweeping(tmp_path, "--jobs", "1") as process:
        wait_for(lambda: len(stored(tmp_path)) >= 3)
        workers = children(process.pid)
        process.kill()
    assert workers
    wait_for(lambda: not any(map(is_alive, workers)))
    assert_resumes(tmp_path, MANY, "--jobs", "1")


@pytest.mark.slow
def test_ctrl_c_with_two_workers(tmp_path):
    write_plan(tmp_path, f"m = {{ from = 1, to = {MANY}, step = 1 }}")
    with sweeping(tmp_path, "--jobs", "2") as process:
        wait_for(lambda: len(stored(tmp_path)) >= 3)
        # As a terminal does, to the command's own group, where a worker may still be starting.
        os.killpg(process.pid, signal.SIGINT)
        status, out, err = finish(process)
    assert (status, json.loads(out)["stopped"]) == (130, "interrupted")
    assert f"0/{MANY} jobs" in err
    assert {row["status"] for row in rows(tmp_path)} == {"done", "pending"}
    assert_resumes(tmp_path, MANY, "--jobs", "2")


@pytest.mark.slow
def test_a_disk_that_takes_no_more(tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1400, 1400))

    write_plan(tmp_path, 'm = [1e90, 1e99]\ndigits = [10, 350]\nonly = ["lower", "slope"]')
    status, _, err = finish(start(tmp_path, *SWEEP, "--jobs", "1", preexec_fn=limit))
    assert status == 3
    assert "run cannot be written to (File too large), and 1 that had just finished could not be stored" in err
    assert_resumes(tmp_path, 4, "--jobs", "1")


@pytest.mark.slow
def test_a_job_whose_process_dies_twice_is_recorded(tmp_path):
    write_plan(tmp_path, f"m = 10\n[[grid]]\n{ENDLESS}[[grid]]\nm = 20")
    with sweeping(tmp_path, "--jobs", "1") as process:
        wait_for(lambda: stored(tmp_path))
        for _ in range(2):
            (pid,) = wait_for(lambda: children(process.pid))
            wait_until_busy(pid)
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda pid=pid: not is_alive(pid))
        status, _, err = finish(process)
    assert (status, [row["status"] for row in rows(tmp_path)]) == (3, ["done", "failed", "done"])
    assert "failed: mean-and-scale, m = 10, 9000 digits: the worker process died" in err


@pytest.mark.slow
def test_the_manuals_example(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "sweeps.md").read_text("utf-8")
    (tmp_path / "plan.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    commands = re.findall(r"^\$ derive (.*)\n([^$`]*)", page, re.MULTILINE)
    assert len(commands) == 2
    for command, shown in commands:
        assert finish(start(tmp_path, *shlex.split(command), "--jobs", "1"))[:2] == (0, shown)
