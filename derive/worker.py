"""A process that does the work and can be killed.

Neither a signal nor a thread can stop a call into FLINT or GMP, so a time limit needs a process. The worker is a plain
subprocess that reads pickled calls from a pipe. Unlike `multiprocessing`, it starts from a notebook, from a script with
no `__main__` guard, and from a daemon. It is kept between calls, and it ends when its parent does.

A program that owns its process can `fork` the worker instead, and so import SymPy once for both.
"""

import atexit
import contextlib
import ctypes
import gc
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
from typing import IO, Any, Generic, NoReturn, TypeVar

from derive.errors import InputError

T = TypeVar("T")
_START = "import sys; sys.path[:] = sys.argv[2:]; from derive.worker import serve; serve(sys.argv[1])"
_PR_SET_PDEATHSIG = 1
DIED = "the worker process died, perhaps for want of memory"


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """The last thing that a job yielded, and why it stopped early if it did."""

    latest: T | None
    timed_out: bool = False
    fault: str = ""


class _Fork:
    """A copy of this process that serves as the worker, with as much of `Popen`'s interface as is needed."""

    def __init__(self) -> None:
        requests, replies = os.pipe(), os.pipe()
        self._status: int | None = None
        self.pid = os.fork()
        if not self.pid:
            try:
                os.close(requests[1])
                os.close(replies[0])
                _serve(os.fdopen(requests[0], "rb"), os.fdopen(replies[1], "wb"))
            finally:
                os._exit(1)
        os.close(requests[0])
        os.close(replies[1])
        self.stdin, self.stdout = os.fdopen(requests[1], "wb"), os.fdopen(replies[0], "rb")

    def poll(self) -> int | None:
        return self.wait(os.WNOHANG)

    def wait(self, options: int = 0) -> int | None:
        if self._status is None:
            try:
                ended, status = os.waitpid(self.pid, options)
            except ChildProcessError:
                # Where SIGCHLD is ignored, the system has reaped it.
                ended, status = self.pid, 0
            self._status = status if ended else None
        return self._status

    def kill(self) -> None:
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)


def _spawned(module: str) -> subprocess.Popen[bytes]:
    # A fixed hash seed makes SymPy's choices, and so the printed formulas, the same in every run.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _START, module, *map(os.path.abspath, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"},
    )


class _Worker:
    def __init__(self, start: Callable[[], subprocess.Popen[bytes] | _Fork]) -> None:
        self.replies: queue.Queue[bytes | OSError | None] = queue.Queue()
        self.owner, self.last_user = os.getpid(), 0
        started = threading.Event()
        threading.Thread(target=self._listen, args=(start, started), daemon=True).start()
        started.wait()
        if not hasattr(self, "process"):
            raise RuntimeError("the worker process could not be started") from self.replies.get()  # type: ignore[misc]

    def _listen(self, start: Callable[[], subprocess.Popen[bytes] | _Fork], started: threading.Event) -> None:
        if sys.platform != "win32":
            # The child inherits this, so that Ctrl-C cannot reach it before it has learnt to ignore that.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        # Linux ties a child to the thread that started it, so that must be this one, which lasts as long.
        try:
            self.process = start()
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
    """Import the module of the jobs, both here and in a worker. Call it from the main thread.

    Forking shares that work. It is safe only on Linux with no other thread, and needs the hash seed fixed already.
    """
    if not _may_fork():
        _release(_Worker(lambda: _spawned(module)))
    _load(module)
    if not _idle and _may_fork():
        # Without the memory to fork there may still be enough to spawn, which the first call will try.
        with contextlib.suppress(OSError):
            copy = _Fork()
            _release(_Worker(lambda: copy))


def _may_fork() -> bool:
    with contextlib.suppress(OSError):
        return sys.platform == "linux" and not sys.flags.hash_randomization and len(os.listdir("/proc/self/task")) == 1
    return False


def _load(module: str) -> None:
    """A third of SymPy's import is the collector walking objects that will never die."""
    gc.disable()
    try:
        import_module(module)
        gc.freeze()
    finally:
        gc.enable()


def _acquire(module: str) -> _Worker:
    with _lock:
        # A thread gets its own worker back, with the models that it has set up.
        _idle.sort(key=lambda worker: worker.last_user == threading.get_ident())
        while _idle:
            worker = _idle.pop()
            if worker.owner == os.getpid() and worker.process.poll() is None:
                return worker
    return _Worker(lambda: _spawned(module))


def _release(worker: _Worker) -> None:
    with _lock:
        worker.last_user = threading.get_ident()
        _idle.append(worker)


@atexit.register
def shut_down() -> None:
    with _lock:
        while _idle:
            _idle.pop().kill()


def call(
    job: Callable[..., Iterator[T]],
    *args: object,
    seconds: float | None = None,
    stop: Callable[[], bool] = lambda: False,
) -> Outcome[T]:
    """Run a generator of ever fuller results in the worker, for at most `seconds`, or until `stop` says so."""
    deadline = None if seconds is None else time.monotonic() + seconds
    request = pickle.dumps((_folder(), job, args))
    worker, latest, reusable = _acquire(job.__module__), None, False
    try:
        assert worker.process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            _send(worker.process.stdin, request)
        timed_out, fault = False, ""
        while True:
            if stop() or (deadline is not None and time.monotonic() >= deadline):
                timed_out = True
                break
            try:
                # Short waits, since Ctrl-C does not interrupt a lock on Windows.
                message = worker.replies.get(timeout=0.05)
            except queue.Empty:
                continue
            if not isinstance(message, bytes):
                fault = DIED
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


def _folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        return ""


def _send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8, "big") + message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(pipe.read(8), "big")
    message = pipe.read(size)
    return message if len(message) == size else b""


def serve(module: str) -> NoReturn:
    """A spawned worker's whole life."""
    _serve(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"), module)


def _serve(pipe: IO[bytes], replies: IO[bytes], module: str = __name__) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(2, 1)
    requests: queue.Queue[bytes] = queue.Queue()
    sys.setrecursionlimit(20_000)
    sys.set_int_max_str_digits(0)
    if not os.environ.get("DERIVE_DEBUG"):
        # The end of a short turn may land in a destructor, which is no news to the user.
        sys.unraisablehook = lambda _: None
    # Algebra makes millions of small objects and few cycles.
    gc.set_threshold(50_000, 20)
    threading.stack_size(128 << 20)
    threading.Thread(target=_work, args=(module, requests, replies), daemon=True).start()
    while request := _receive(pipe):
        requests.put(request)
    os._exit(0)


def _work(module: str, requests: "queue.Queue[bytes]", replies: IO[bytes]) -> None:
    try:
        _load(module)
        while True:
            _send(replies, _answer(requests.get(), replies))
    finally:
        os._exit(1)


def _answer(request: bytes, replies: IO[bytes]) -> bytes:
    try:
        job: Callable[..., Iterator[Any]]
        folder, job, args = pickle.loads(request)
        # The caller may have moved since the worker started, and a relative path must mean the same to both.
        with contextlib.suppress(OSError):
            os.chdir(folder)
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
