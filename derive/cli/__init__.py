"""The `derive` command. SymPy is loaded only once a command runs, which keeps `--help` instant."""

import contextlib
import io
import os
import sys

_FIT_TO_FORK = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}


def main() -> None:
    if owns_process := _is_the_program():
        _restart_to_fork()
    from derive.cli.commands import app

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="derive")
    except SystemExit as end:
        if owns_process and isinstance(end.code, int):
            _leave(end.code)
        raise


def _is_the_program() -> bool:
    """Whether Python was started to run this command and nothing else, so that it may be restarted or cut short."""
    program = sys.modules["__main__"]
    name = program.__spec__.name if program.__spec__ else os.path.basename(getattr(program, "__file__", ""))
    return name in ("derive", "derive.__main__") and not sys.flags.inspect


def _restart_to_fork() -> None:
    """A forked worker has its parent's hash seed, which only a new interpreter can set."""
    if sys.platform == "linux" and not _FIT_TO_FORK.items() <= os.environ.items():
        with contextlib.suppress(OSError):
            os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | _FIT_TO_FORK)


def _leave(status: int) -> None:
    """Exit without taking SymPy apart object by object. If the output cannot be written, Python is left to say so."""
    from derive import worker

    worker.shut_down()
    with contextlib.suppress(OSError):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(status)
