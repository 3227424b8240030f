"""Where jobs run. `Local` uses this machine's cores, and `cluster.Dask` has the same interface."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Protocol

from derive.runs.records import Result, Task

Work = Callable[[Task, Callable[[], bool]], Result | None]
"""Does a task, or gives None soon after its second argument says to stop. It can be pickled."""
Deliver = Callable[[Task, Result], None]


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many jobs it can run at once, just now."""

    def run(self, work: Work, tasks: Sequence[Task], deliver: Deliver, stop: threading.Event) -> None:
        """Deliver each result as it comes, from any thread. Return when all have come, or soon after `stop` is set."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Local:
    """A thread for each slot. The threads only wait, since `work` computes in a process of its own."""

    def __init__(self, slots: int) -> None:
        self.slots = slots

    def run(self, work: Work, tasks: Sequence[Task], deliver: Deliver, stop: threading.Event) -> None:
        # Setting up a model often costs more than all its values, so a thread keeps to one case while it can.
        unclaimed = deque(deque(group) for _, group in groupby(tasks, lambda task: task.case))
        claimed: list[deque[Task]] = []
        lock = threading.Lock()

        def lane() -> None:
            own: deque[Task] = deque()
            try:
                while not stop.is_set():
                    with lock:
                        if not own:
                            claimed[:] = filter(None, claimed)
                            if unclaimed:
                                claimed.append(unclaimed.popleft())
                                own = claimed[-1]
                            elif not (own := max(claimed, key=len, default=own)):
                                return
                        task = own.popleft()
                    if result := work(task, stop.is_set):
                        deliver(task, result)
            except BaseException:
                stop.set()
                raise

        with ThreadPoolExecutor(self.slots) as pool:
            for future in [pool.submit(lane) for _ in range(min(self.slots, len(tasks)))]:
                future.result()
