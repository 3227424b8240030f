"""The executor for a Dask cluster. Its workers need derive, but none of the user's files."""

import contextlib
import logging
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import Any

from derive.errors import InputError
from derive.runs.executors import Deliver, Work
from derive.runs.records import Result, Task
from derive.runs.running import Halted, result_of

_LOST = "the connection to the scheduler was lost"
_SECONDS_TO_CONNECT = 15
_LEAST_QUEUED = 256
"""Enough to keep a cluster busy and let an adaptive one grow, without sending it the whole plan at once."""


class Dask:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            hint = 'Install it with pip install "hellinger-derive[dask]"'
            raise InputError("a cluster needs Dask, which is not installed", hint, "--scheduler") from None
        if not os.environ.get("DERIVE_DEBUG"):
            # Dask logs a traceback for a lost connection, which is reported here in a sentence.
            logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        example = "Give the address that `dask scheduler` prints, as in tcp://HOST:8786"
        if not address.strip():
            raise InputError("the address is empty", example, "--scheduler")
        try:
            self._client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as why:
            raise InputError(f"no scheduler answers there: {str(why)[:200]}", example, "--scheduler") from None
        self.slots: int = sum(self._client.nthreads().values())

    def close(self) -> None:
        """The scheduler then cancels what is left."""
        with contextlib.suppress(OSError):
            self._client.close(timeout=5)

    def run(self, work: Work, tasks: Sequence[Task], deliver: Deliver, stop: threading.Event) -> None:
        waiting, counted = deque(enumerate(tasks)), time.monotonic()
        running: dict[Any, tuple[int, Task]] = {}
        ended: queue.Queue[Any] = queue.Queue()
        while not stop.is_set():
            if self._client.status != "running":
                raise Halted(_LOST)
            if time.monotonic() > counted + 2:
                with contextlib.suppress(OSError, RuntimeError):
                    self.slots, counted = sum(self._client.nthreads().values()), time.monotonic()
            while waiting and len(running) < max(_LEAST_QUEUED, 4 * self.slots):
                number, task = waiting.popleft()
                future = self._client.submit(_on_worker, _Parcel(work, task), pure=False, priority=-number)
                running[future] = number, task
                future.add_done_callback(ended.put)
            if not running:
                return
            with contextlib.suppress(queue.Empty):
                future = ended.get(timeout=0.1)
                number, task = running.pop(future)
                if not _collected(future, task, deliver):
                    waiting.appendleft((number, task))
        for future, (_, task) in running.items():
            if future.status == "finished":
                _collected(future, task, deliver)


class _Parcel:
    """Opaque, since Dask would take a dataclass apart in search of futures."""

    def __init__(self, work: Work, task: Task) -> None:
        self.work, self.task = work, task


def _collected(future: Any, task: Task, deliver: Deliver) -> bool:
    """False if its worker was closing, and gave it up."""
    from distributed import KilledWorker

    try:
        result = future.result()
    except KilledWorker:
        result = result_of(task, "failed", "every Dask worker that ran it died, perhaps for want of memory")
    except (CancelledError, OSError):
        raise Halted(_LOST) from None
    except Exception as why:
        # No fault of the job's, so it must not be recorded as one.
        cause = f"the cluster failed ({type(why).__name__}: {str(why)[:200]})"
        raise Halted(f"{cause}. Its scheduler and workers need this release of derive") from None
    if result:
        deliver(task, result)
    future.release()
    return bool(result)


def _on_worker(parcel: _Parcel) -> Result | None:
    from distributed import get_worker

    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    # Dask cannot interrupt a thread. It only marks the task, once its client has gone.
    return parcel.work(parcel.task, lambda: state.state == "cancelled" or worker.status.name in ("closing", "closed"))
