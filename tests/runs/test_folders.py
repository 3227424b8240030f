import errno
import hashlib
import json
import os
import shutil
from dataclasses import replace

import pytest
import sympy

from derive.api.sweeping import recheck, sweep
from derive.errors import InputError
from derive.runs.records import Case, Job, Number, Task
from derive.runs.running import Clock
from derive.runs.store import Store
from tests.runs.bowls import BOWL, ENDLESS, ONE, VERSION_1, assert_true, rows, stored, swept


def test_a_folder_of_version_1_opens_with_nothing_computed_again(tmp_path):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    report = sweep(tmp_path / "plan.toml", tmp_path / "run", ONE)
    assert (report.computed, report.reused) == (0, 4)
    assert [row["status"] for row in rows(tmp_path)] == ["done", "done", "done", "failed"]
    for row in rows(tmp_path)[:3]:
        assert_true(row)


def test_a_folder_of_version_1_is_rechecked_with_no_other_file(tmp_path):
    shutil.copytree(VERSION_1 / "run", tmp_path / "run")
    report = recheck(tmp_path / "run", ONE)
    assert (report.complete, report.computed) == (True, 3)
    assert recheck(tmp_path / "run", ONE).computed == 0


def test_a_result_records_what_made_it_under_the_documented_key(tmp_path):
    swept(tmp_path, "m = 10\nseed = 7\nconstants = { c = 3 }")
    (file,) = (tmp_path / "run" / "jobs").iterdir()
    result = json.loads(file.read_text())
    text = json.dumps(result["job"], sort_keys=True, separators=(",", ":"))
    assert file.stem == hashlib.sha256(text.encode()).hexdigest()[:32]
    assert (result["version"], result["job"]["options"]["seed"]) == (1, 7)
    assert result["job"]["model"][0] == ["constants", "c", "3"]
    assert result["versions"]["sympy"] == sympy.__version__
    assert str(tmp_path) not in file.read_text() + (tmp_path / "run" / "run.json").read_text()


def test_a_changed_model_is_never_served_a_stale_result(tmp_path):
    swept(tmp_path)
    for changed, c in ((BOWL.replace("c = 1", "c = 2"), 2), (BOWL.replace('"c*', '"5*c*'), 5)):
        assert swept(tmp_path, model=changed).computed == len(rows(tmp_path)) == 2
        for row in rows(tmp_path):
            assert_true(row, c)
    assert swept(tmp_path, model="# A comment.\n" + BOWL.replace("Quadratic", "Round")).computed == 0
    assert rows(tmp_path)[0]["title"] == "Round bowl"
    assert_true(rows(tmp_path)[0])


def test_a_longer_plan_computes_only_what_is_new(tmp_path):
    swept(tmp_path)
    before = stored(tmp_path)
    assert swept(tmp_path, "m = [10, 100, 1e6]").computed == 1
    assert before.items() <= stored(tmp_path).items()


def test_failures_and_timeouts_are_recorded_and_the_rest_go_on(tmp_path):
    text = f'm = 10\n{ENDLESS}time_limit = 0.2\n[[grid]]\nat = {{ w = ["oo", 1] }}'
    report = swept(tmp_path, text)
    late, bad, good = rows(tmp_path)
    assert (late["status"], late["reason"]) == ("timeout", "the time limit of 0.2 s was reached")
    assert (bad["status"], bad["lower"], report.complete) == ("failed", None, False)
    assert bad["reason"].startswith("at: ")
    assert_true(good)
    assert swept(tmp_path, text).computed == 0
    assert swept(tmp_path, text.replace("0.2", "0.3")).computed == 1
    assert swept(tmp_path, 'm = 10\nat = { w = ["oo", 1] }', means=replace(ONE, retry=True)).computed == 1


def test_a_retry_that_is_cut_short_loses_no_value(tmp_path):
    text = "m = 10\nsample = true\neffort = 0.2"
    first = swept(tmp_path, text).entries[0].result
    assert (first.status, first.values["lower"].kind) == ("short", "sampled")
    again = swept(tmp_path, text, means=replace(ONE, retry=True, time_limit=1e-9))
    assert (again.computed, again.entries[0].result) == (1, first)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda _: "[]",
        lambda text: text.replace('"value": "', '"value": "=1+'),
        lambda text: text.replace('"status": "done"', '"status": 3'),
        lambda text: text.replace('"m": "10"', '"m": "11"'),
    ],
)
def test_a_damaged_result_is_computed_again(tmp_path, damage):
    swept(tmp_path, "m = 10")
    (file,) = (tmp_path / "run" / "jobs").iterdir()
    file.write_text(damage(file.read_text()))
    report = swept(tmp_path, "m = 10")
    assert (report.computed, report.damaged) == (1, 1)
    assert_true(rows(tmp_path)[0])


@pytest.mark.parametrize("pattern", ["run.json", "jobs/*.json"])
def test_added_keys_are_passed_over_and_a_later_version_is_left_alone(tmp_path, pattern):
    swept(tmp_path, "m = 10")
    (file,) = (tmp_path / "run").glob(pattern)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"colour": "red"}))
    assert recheck(tmp_path / "run", ONE).complete
    file.write_text(later := json.dumps(json.loads(file.read_text()) | {"version": 2}))
    for command in (lambda: swept(tmp_path, "m = 10"), lambda: recheck(tmp_path / "run", ONE)):
        with pytest.raises(InputError, match="Upgrade derive"):
            command()
    assert file.read_text() == later


def test_other_peoples_files_are_not_overwritten(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "results.csv").write_text("mine")
    with pytest.raises(InputError, match=r"results\.csv would be overwritten"):
        swept(tmp_path)
    with pytest.raises(InputError, match="not a run folder"):
        recheck(tmp_path / "run", ONE)
    assert [file.read_text() for file in (tmp_path / "run").iterdir()] == ["mine"]


def test_a_folder_that_cannot_be_made_is_bad_input(tmp_path):
    swept(tmp_path)
    with pytest.raises(InputError, match="cannot be written to"):
        sweep(tmp_path / "plan.toml", tmp_path / "plan.toml" / "run", ONE)


@pytest.mark.skipif(os.name != "posix", reason="it needs flock")
def test_two_runs_cannot_share_a_folder(tmp_path):
    with Store(tmp_path / "run").opened(), pytest.raises(InputError, match="another derive"):
        swept(tmp_path)
    assert swept(tmp_path).complete


def test_the_reserve_saves_the_result_that_meets_a_full_disk(tmp_path, monkeypatch):
    """The disk is modelled as holding the reserve and 3,000 bytes more."""
    sync = os.fsync

    def bounded(descriptor):
        if sum(file.stat().st_size for file in (tmp_path / "run").rglob("*") if file.is_file()) > 2**21 + 3000:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    text = "m = { from = 1, to = 6, step = 1 }"
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", bounded)
        first = swept(tmp_path, text)
    assert first.stopped.endswith("(No space left on device)")
    assert 0 < first.computed == len(stored(tmp_path)) < 6
    assert swept(tmp_path, text).computed == 6 - first.computed


def test_a_number_too_long_for_int_is_read_back():
    number = Number("0." + "3" * 9000, "1.0e-9000", "estimate").approximation()
    assert number.supported(8000) == "0." + "3" * 7999


def test_the_time_left_follows_the_jobs_most_alike():
    quick, slow, unseen = (Task(Case(name, "", (), (), ()), Job((), (), "1", None), None) for name in "abc")
    clock = Clock()
    for task, count in ((quick, 10), (slow, 4), (unseen, 2)):
        clock.expect(task, count)
    assert clock.left(2) is None
    clock.learn(quick, 1)
    clock.learn(slow, 99)
    assert clock.left(2) == (10 * 1 + 4 * 99 + 2 * 50) / 2


def test_the_time_left_counts_what_is_spent_between_jobs():
    task, clock = Task(Case("a", "", (), (), ()), Job((), (), "1", None), None), Clock()
    clock.expect(task, 100)
    for count in range(1, 41):
        clock.tick(task, 1, elapsed=3 * count)
    assert clock.left(1) == 3 * 60
