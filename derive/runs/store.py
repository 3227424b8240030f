"""The run folder. Each file appears whole or not at all, so the process may be killed at any moment."""

import contextlib
import errno
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from derive.errors import InputError
from derive.results import QUANTITIES
from derive.runs.records import Job, Manifest, Result, decoded, encoded

_MANIFEST, _RESULTS, _LOCK, _RESERVE, _PARTIAL = "run.json", "jobs", ".lock", ".reserve", ".derive-partial"
EXPORTS = ("results.csv", "results.json", "results.tex")
_RESERVE_BYTES = 1 << 21
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class Store:
    """`full` is the error that made it use its reserve, after which no more work should start."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.full: OSError | None = None
        self.damaged: set[str] = set()

    def manifest(self) -> Manifest:
        path = self.folder / _MANIFEST
        try:
            manifest = decoded(Manifest, path.read_bytes(), str(path))
        except (FileNotFoundError, NotADirectoryError):
            hint = "Give the folder that `derive sweep` wrote with -o"
            raise InputError("this is not a run folder", hint, str(self.folder)) from None
        except InputError:
            raise
        except (OSError, ValueError) as why:
            hint = "Run `derive sweep` again to restore it"
            raise InputError(f"the file cannot be read: {getattr(why, 'strerror', why)}", hint, str(path)) from None
        asked = {q for grid in manifest.grids for options in grid.options for q in options.quantities}
        if unknown := sorted(asked - set(QUANTITIES)):
            raise InputError(f"this release has no quantity `{unknown[0][:40]}`", "Upgrade derive", str(path))
        return manifest

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """For writing, by this process alone."""
        try:
            self._refuse_if_foreign()
            (self.folder / _RESULTS).mkdir(parents=True, exist_ok=True)
            lock = (self.folder / _LOCK).open("ab")
        except OSError as failure:
            if failure.errno in _NO_ROOM:
                raise
            raise InputError(f"the folder cannot be written to: {failure.strerror}", place=str(self.folder)) from None
        with lock:
            if not _locked(lock.fileno()):
                raise InputError("another derive is writing to this folder", "Wait for it to end", str(self.folder))
            for leftover in self.folder.glob(f".*{_PARTIAL}"):
                leftover.unlink()
            try:
                yield
            finally:
                self._give_up_reserve()

    def _refuse_if_foreign(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError("this is a file, not a folder", place=str(self.folder))
        with contextlib.suppress(FileNotFoundError):
            try:
                decoded(Manifest, (self.folder / _MANIFEST).read_bytes(), str(self.folder / _MANIFEST))
            except InputError:
                raise
            except ValueError:
                pass
            else:
                return
        taken = [name for name in (_MANIFEST, *EXPORTS) if (self.folder / name).exists()]
        if taken and not all((self.folder / name).exists() for name in (_LOCK, _RESULTS)):
            cause = f"this is not a run folder, and its {taken[0]} would be overwritten"
            raise InputError(cause, "Choose a new folder", str(self.folder))

    def adopt(self, manifest: Manifest) -> None:
        """Make this the folder's plan. Results of earlier plans stay, under their own keys, but their exports go."""
        path, data = self.folder / _MANIFEST, encoded(manifest)
        if not path.exists() or path.read_bytes() != data:
            self.drop_exports()
            self.write(_MANIFEST, data)

    def drop_exports(self) -> None:
        for name in EXPORTS:
            (self.folder / name).unlink(missing_ok=True)

    def reserve(self) -> None:
        """Set room aside for the results that are under way if the disk fills."""
        with contextlib.suppress(OSError):
            # Random, so that a file system that compresses must still find room for it.
            (self.folder / _RESERVE).write_bytes(os.urandom(_RESERVE_BYTES))

    def _give_up_reserve(self) -> None:
        with contextlib.suppress(OSError):
            (self.folder / _RESERVE).unlink()

    def get(self, job: Job) -> Result | None:
        """None if it is missing or damaged."""
        path = self.folder / _RESULTS / f"{job.key}.json"
        try:
            result = decoded(Result, path.read_bytes(), str(path))
            if result.job == job:
                return result
        except FileNotFoundError:
            return None
        except InputError:
            raise
        except ValueError:
            pass
        self.damaged.add(job.key)
        return None

    def put(self, result: Result) -> None:
        name, data = f"{_RESULTS}/{result.job.key}.json", encoded(result)
        try:
            self.write(name, data)
        except OSError as failure:
            if failure.errno not in _NO_ROOM:
                raise
            self.full = failure
            self._give_up_reserve()
            self.write(name, data)

    def write(self, name: str, data: bytes) -> None:
        path, partial = self.folder / name, self.folder / f".{uuid.uuid4().hex}{_PARTIAL}"
        try:
            with partial.open("xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
        # The new name must outlast a power cut too. Not every system can sync a folder.
        with contextlib.suppress(OSError):
            descriptor = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _locked(descriptor: int) -> bool:
    """The system drops this lock with the process. Where there are no locks, two runs only repeat each other's work."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as failure:
            return not isinstance(failure, BlockingIOError)
    return True
