"""Against a real Dask scheduler and worker, which the tests start on 127.0.0.1."""

import json
import sys

import pytest

from derive.api.sweeping import Means, recheck
from derive.errors import InputError
from tests.runs.bowls import ENDLESS, assert_true, finish, rows, start, stored, swept, write_plan
from tests.runs.processes import children, is_alive, wait_for


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=True, **local) as started:
        yield started


@pytest.mark.slow
def test_a_plan_runs_on_a_cluster_and_resumes_without_it(tmp_path, cluster):
    there = Means(scheduler=cluster.scheduler_address)
    text = f'm = [10, 1e6]\n{ENDLESS}time_limit = 0.2\n[[grid]]\nat = {{ w = ["oo", 1] }}'
    assert swept(tmp_path, text, means=there).computed == 5
    assert [row["status"] for row in rows(tmp_path)] == ["timeout", "failed", "failed", "done", "done"]
    for row in rows(tmp_path)[3:]:
        assert_true(row)
    assert swept(tmp_path, text).computed == 0
    swept(tmp_path, "m = [10, 1e6]\nat = { w = 1 }")
    assert recheck(tmp_path / "run", there).complete


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process table from /proc")
def test_killing_the_command_frees_the_cluster_and_losing_the_cluster_blames_no_job(tmp_path, cluster):
    write_plan(tmp_path, f"m = 10\n[[grid]]\n{ENDLESS}")
    with start(tmp_path, "sweep", "plan.toml", "-o", "run", "--scheduler", cluster.scheduler_address) as process:
        try:
            wait_for(lambda: stored(tmp_path))
            (pid,) = wait_for(lambda: children(cluster.workers[0].pid))
        finally:
            process.kill()
    wait_for(lambda: not is_alive(pid))
    report = swept(tmp_path, "m = [10, 20]", means=Means(scheduler=cluster.scheduler_address))
    assert (report.complete, report.reused, report.computed) == (True, 1, 1)

    write_plan(tmp_path, f"m = 30\n[[grid]]\n{ENDLESS}")
    with start(tmp_path, "sweep", "plan.toml", "-o", "run", "--json", "--scheduler", cluster.scheduler_address) as run:
        try:
            wait_for(lambda: len(stored(tmp_path)) == 3)
            cluster.close()
            status, out, err = finish(run)
        finally:
            run.kill()
    assert (status, [row["status"] for row in json.loads(out)["rows"]]) == (3, ["done", "pending"])
    assert "the connection to the scheduler was lost" in err


def test_without_dask_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\[dask\]"):
        swept(tmp_path, means=Means(scheduler="unused"))
    assert not (tmp_path / "run").exists()
