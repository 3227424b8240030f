"""A short turn for a SymPy call that may never return."""

import ctypes
import threading
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class _TimeUp(BaseException):
    """Not an Exception, which SymPy would catch."""


def attempt(call: Callable[[], T], seconds: float) -> T | None:
    """The call's result, or None if it fails or takes too long. The worker's own limit covers calls stuck in C."""
    thread, lock, running = ctypes.c_ulong(threading.get_ident()), threading.Lock(), True

    def interrupt() -> None:
        with lock:
            if running:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_TimeUp))

    timer = threading.Timer(seconds, interrupt)
    timer.daemon = True
    try:
        try:
            timer.start()
            return call()
        finally:
            with lock:
                running = False
            timer.cancel()
            # An interruption that was sent must land here and not later, and a loop is sure to look for one.
            # Withdrawing it would leave Python 3.11 looking for ever: slower, and stuck under a debugger.
            for _ in range(3):
                time.sleep(0)
    except (_TimeUp, Exception):
        return None
