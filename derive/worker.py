"""A process that does the work and can be killed.

Neither a signal nor a thread can stop a call into FLINT or GMP, so a time limit needs a process. The worker is a plain
subprocess that reads pickled calls from a pipe. Unlike `multiprocessing`, it starts from a notebook, from a script with
no `__main__` guard, and from a daemon. It is kept between calls, and it ends when its parent does.
"""

import atexit
import contextlib
import ctypes
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import IO, Any, Generic, TypeVar

from derive.errors import InputError

T = TypeVar("T")
_START = "import sys; sys.path[:] = sys.argv[2:]; from derive.worker import serve; serve(sys.argv[1])"
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """The last thing that a job yielded, and why it stopped early if it did."""

    latest: T | None
    timed_out: bool = False
    fault: str = ""


class _Worker:
    def __init__(self, module: str = __name__) -> None:
        self.module = module
        self.replies: queue.Queue[bytes | OSError | None] = queue.Queue()
        self.owner = os.getpid()
        started = threading.Event()
        threading.Thread(target=self._listen, args=(started,), daemon=True).start()
        started.wait()
        if not hasattr(self, "process"):
            raise RuntimeError("the worker process could not be started") from self.replies.get()  # type: ignore[misc]

    def _listen(self, started: threading.Event) -> None:
        # Linux ties a child to the thread that started it, so that must be this one, which lasts as long.
        # A fixed hash seed makes SymPy's choices, and so the printed formulas, the same in every run.
        environment = os.environ | {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, self.module, *map(os.path.abspath, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
            )
        except OSError as failure:
            self.replies.put(failure)
            return
        finally:
            started.set()
        assert self.process.stdout is not None
        with self.process.stdout as pipe:
            while message := _receive(pipe):
                self.replies.put(message)
        self.replies.put(None)

    def kill(self) -> None:
        if self.owner == os.getpid():
            self.process.kill()
            self.process.wait()
            with contextlib.suppress(OSError):
                assert self.process.stdin is not None
                self.process.stdin.close()


_idle: list[_Worker] = []
_lock = threading.Lock()


def warm_up(module: str) -> None:
    """Start a worker now, so that it imports the module of its jobs while the caller does."""
    _release(_Worker(module))


def _acquire() -> _Worker:
    with _lock:
        while _idle:
            worker = _idle.pop()
            if worker.owner == os.getpid() and worker.process.poll() is None:
                return worker
    return _Worker()


def _release(worker: _Worker) -> None:
    with _lock:
        _idle.append(worker)


@atexit.register
def shut_down() -> None:
    with _lock:
        while _idle:
            _idle.pop().kill()


def call(job: Callable[..., Iterator[T]], *args: object, seconds: float | None = None) -> Outcome[T]:
    """Run a generator of ever fuller results in the worker, for at most `seconds`."""
    deadline = None if seconds is None else time.monotonic() + seconds
    request = pickle.dumps((job, args))
    worker, latest, reusable = _acquire(), None, False
    try:
        assert worker.process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            _send(worker.process.stdin, request)
        timed_out, fault = False, ""
        while True:
            if deadline is not None and time.monotonic() >= deadline:
                timed_out = True
                break
            try:
                # Short waits, since Ctrl-C does not interrupt a lock on Windows.
                message = worker.replies.get(timeout=0.05)
            except queue.Empty:
                continue
            if not isinstance(message, bytes):
                fault = "the worker process died, perhaps for want of memory"
                break
            if message[:1] == b"Y":
                latest = message
                continue
            reusable = True
            if message[:1] == b"E":
                raise pickle.loads(message[1:])
            if message[:1] == b"F":
                fault = message[1:].decode()
            break
    finally:
        _release(worker) if reusable else worker.kill()
    return Outcome(pickle.loads(latest[1:]) if latest else None, timed_out, fault)


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8, "big") + message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(pipe.read(8), "big")
    message = pipe.read(size)
    return message if len(message) == size else b""


def serve(module: str) -> None:
    """The worker's whole life."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: queue.Queue[bytes] = queue.Queue()
    sys.setrecursionlimit(20_000)
    sys.set_int_max_str_digits(0)
    threading.stack_size(128 << 20)
    threading.Thread(target=_work, args=(module, requests, replies), daemon=True).start()
    while request := _receive(sys.stdin.buffer):
        requests.put(request)
    os._exit(0)


def _work(module: str, requests: "queue.Queue[bytes]", replies: IO[bytes]) -> None:
    try:
        import_module(module)
        while True:
            _send(replies, _answer(requests.get(), replies))
    finally:
        os._exit(1)


def _answer(request: bytes, replies: IO[bytes]) -> bytes:
    try:
        job: Callable[..., Iterator[Any]]
        job, args = pickle.loads(request)
        for result in job(*args):
            _send(replies, b"Y" + pickle.dumps(result))
    except InputError as error:
        return b"E" + pickle.dumps(error)
    except MemoryError:
        return b"Fthere is not enough memory"
    except Exception as fault:
        if os.environ.get("DERIVE_DEBUG"):
            traceback.print_exc()
        what = f"{type(fault).__name__}: {str(fault).strip()[:200]}"
        return f"Fderive met a fault of its own ({what}), which DERIVE_DEBUG=1 would trace".encode()
    return b"D"
