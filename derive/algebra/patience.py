"""A short turn for a SymPy call that may never return."""

import ctypes
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from derive.errors import Undecided

T = TypeVar("T")
UNINTERRUPTED = threading.RLock()
"""No turn ends while this is held. It is for code with destructors, which would swallow the interruption."""


def attempt(call: Callable[[], T], seconds: float) -> T | None:
    """The call's result, or None if it fails or takes too long. The worker's own limit covers calls stuck in C."""
    try:
        return in_time(call, seconds)
    except Exception:
        return None


def in_time(call: Callable[[], T], seconds: float) -> T:
    """The call's result. Raises `Undecided` if it takes too long."""

    class _TimeUp(BaseException):
        """Not an Exception, which SymPy would catch. Each turn has its own, so that an inner one lets it pass."""

    thread, lock, finished = ctypes.c_ulong(threading.get_ident()), threading.Lock(), threading.Event()
    end = time.process_time() + seconds

    def interrupt() -> None:
        # Processor time, so that a busy machine gives the same answers as a quiet one.
        due = end
        while not finished.wait(max(due - time.process_time(), 0) + 0.01):
            with UNINTERRUPTED, lock:
                if time.process_time() >= due and not finished.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_TimeUp))
                    # A destructor may swallow it, so it is sent again.
                    due = time.process_time() + 0.5

    timer = threading.Thread(target=interrupt, daemon=True)
    try:
        try:
            # Until a new thread runs, Python 3.11 gives it its parent's identity, and so the parent's interruption.
            with UNINTERRUPTED:
                timer.start()
            return call()
        finally:
            with lock:
                finished.set()
            # An interruption that was sent must land here and not later, and a loop is sure to look for one.
            # Withdrawing it would leave Python 3.11 looking for ever: slower, and stuck under a debugger.
            for _ in range(3):
                time.sleep(0)
    except _TimeUp:
        raise Undecided("it takes too long to find") from None
    finally:
        finished.set()
