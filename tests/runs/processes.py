"""Watching the processes that a test has started."""

import os
import time
from contextlib import suppress
from pathlib import Path


def wait_for(condition):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def _stat(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return ["Z", "0"]


def is_alive(pid):
    return _stat(pid)[0] != "Z"


def children(parent):
    pids = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return [pid for pid in pids if _stat(pid)[1] == str(parent) and is_alive(pid)]


def cpu_seconds(pid):
    return sum(map(int, _stat(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def wait_until_busy(pid):
    """Until a worker has used more CPU than it needs to start."""
    wait_for(lambda: cpu_seconds(pid) > 3)
