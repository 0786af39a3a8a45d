"""Private working folders. Each is locked while in use, so a later job can tell and remove a dead one."""

from __future__ import annotations

import errno
import os
import stat

from . import _core, _platform

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_SCRATCH = "rmr-scratch-"


def token() -> str:
    return os.urandom(8).hex()


class LockedFolder:
    def __init__(self, path: str, lock: int) -> None:
        self.path = path
        self._lock: int | None = lock
        self._owner = os.getpid()

    @classmethod
    def take(cls, path: str, create: bool) -> LockedFolder | None:
        """None if the folder is another's or in use, or is missing and not to be created."""
        lock_path = os.path.join(path, "lock")
        while True:
            try:
                if create:
                    os.mkdir(path, 0o700)
            except FileExistsError:
                pass
            try:
                status = os.lstat(path)
                if not (stat.S_ISDIR(status.st_mode) and _platform.is_own(status)):
                    return None
                lock = os.open(lock_path, os.O_RDWR | os.O_CREAT, 0o600)
            except FileNotFoundError:
                if create:
                    continue
                return None
            if not _platform.try_lock(lock):
                os.close(lock)
                return None
            # Its last holder may have removed the folder since it was opened.
            if os.fstat(lock).st_nlink:
                return cls(path, lock)
            os.close(lock)

    def child(self, name: str) -> str:
        return os.path.join(self.path, name)

    def make(self, name: str) -> str:
        os.mkdir(self.child(name))
        return self.child(name)

    def discard(self, name: str) -> None:
        _core.remove_tree(self.child(name))

    def release(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            os.close(lock)

    def remove(self) -> None:
        # A forked child has a copy of this object, and must leave its parent's files alone.
        if self._lock is not None and self._owner == os.getpid():
            # Renamed first, so that a thread still writing by name can add nothing more to it.
            doomed = f"{self.path}-{token()}"
            try:
                os.rename(self.path, doomed)
            except OSError:
                self.release()
                doomed = self.path
            _core.remove_tree(doomed)
        self.release()


def abandoned(parent: str, mark: str) -> Iterator[LockedFolder]:
    """The folders in `parent` whose names start with `mark` and whose jobs have died, now locked."""
    try:
        names = os.listdir(parent)
    except OSError:
        return
    for name in names:
        if name.startswith(mark):
            try:
                folder = LockedFolder.take(os.path.join(parent, name), create=False)
            except OSError:
                continue
            if folder:
                yield folder


def scratch(parent: str) -> LockedFolder:
    """A new folder for one job's spills, made after sweeping away those of dead jobs."""
    for dead in abandoned(parent, _SCRATCH):
        dead.remove()
    try:
        os.makedirs(parent, exist_ok=True)
        # A sweep may take a folder between its creation and its locking.
        for _ in range(8):
            if folder := LockedFolder.take(os.path.join(parent, _SCRATCH + token()), create=True):
                return folder
        raise OSError(errno.EACCES, "Files made there belong to another user")
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror}; choose another tmp_dir", parent) from None
