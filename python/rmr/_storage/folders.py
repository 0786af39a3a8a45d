"""Private working folders. Each is locked while in use, so a later job can tell and remove a dead one.

A folder has two locks. Its user holds `lock`. Whoever tries for that first takes `gate`, which a sweep
keeps until it is done. So a job can tell a sweep, which is worth waiting for, from a rival, which is not.

On some network mounts a lock counts only on its own host. So a folder also holds a mark that names its user's
host, and no other host sweeps it. A folder that another host may want too has that mark touched while in use.
"""

from __future__ import annotations

import _thread
import errno
import os
import stat
import time
import weakref

from rmr import _core
from rmr._base import platform
from rmr._base.messages import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Tidy = Callable[["LockedFolder"], None]

# The underscore keeps it from being read, should `tmp_dir` lie in an input.
_SCRATCH = "_rmr-scratch-"
_SWEEP_SECONDS = 10
_HOST = "host-"
# A mark that stands still for this long is a dead job's.
BEAT_SECONDS, DEAD_SECONDS = 1.0, 10.0


def token() -> str:
    return os.urandom(8).hex()


def is_marked(name: str, mark: str) -> bool:
    """Whether this is `mark` and then digits, as in a working folder's name and not in one of the user's."""
    digits = name.removeprefix(mark)
    return digits != name and len(digits) >= 16 and not digits.strip("0123456789abcdef")


class LockedFolder:
    def __init__(self, path: str, tidy: Tidy | None) -> None:
        """`tidy` rescues what must outlast the folder. If it fails, the folder stays for a later sweep."""
        self.path = path
        self._tidy = tidy
        self._locks: dict[str, int] = {}
        self._owner = os.getpid()
        self._is_made = False
        self._mark = self.child(_HOST + os.fsencode(platform.host_name()).hex()[:200])
        # Held for as long as the mark is to be touched.
        self._beating: _thread.LockType | None = None
        self._doomed = f"{path[: path.rindex('-')]}-{token()}"

    @classmethod
    def claim(cls, path: str, tidy: Tidy | None = None) -> LockedFolder | None:
        """Makes the folder, or takes over a dead one. None if it is in use or another user's."""
        folder, deadline = cls(path, tidy), time.monotonic() + _SWEEP_SECONDS + DEAD_SECONDS
        try:
            while time.monotonic() < deadline:
                if (is_free := folder._try_claim()) is not None:
                    return folder if is_free else None
                time.sleep(0.001)
            return None
        except BaseException:
            folder._release()
            folder.remove_if_abandoned()
            raise

    def _try_claim(self) -> bool | None:
        """None if it is too early to tell."""
        try:
            os.mkdir(self.path, 0o700)
            self._is_made = True
        except FileExistsError:
            self._is_made = False
        try:
            if not self._is_own():
                return False
            if self._lock("gate"):
                is_free = self._lock("lock") and self._outlast_other_hosts()
                self._unlock("gate")
                return is_free
        except FileNotFoundError:
            self._release()
        return None

    def _is_own(self) -> bool:
        status = os.lstat(self.path)
        if not stat.S_ISDIR(status.st_mode):
            return False
        return self._is_made or platform.is_own(status) or _is_ours_there(status, os.path.dirname(self.path))

    def _other_marks(self) -> dict[str, int]:
        """Those of other hosts, and when each was touched."""
        marks = {}
        for path in map(self.child, os.listdir(self.path)):
            if path.startswith(self.child(_HOST)) and path != self._mark:
                # NFS asks its server for the time only when the file is opened.
                with open(path, "rb") as mark:
                    marks[path] = os.fstat(mark.fileno()).st_mtime_ns
        return marks

    def _put_mark(self) -> bool:
        """Lets go of the folder if another host has it. Of two that come at once, one sees the other."""
        has_it = False
        try:
            if not self._other_marks():
                os.close(os.open(self._mark, os.O_WRONLY | os.O_CREAT, 0o600))
                if not (has_it := not self._other_marks()):
                    os.unlink(self._mark)
        finally:
            if not has_it:
                self._unlock("lock")
        return has_it

    def _outlast_other_hosts(self) -> bool | None:
        """Whether this host has the folder now. It waits to see whether another host's job is alive."""
        if self._put_mark():
            # Only an output's folder has something to tidy, and a name that another job can want.
            if self._tidy:
                self._beating = _keep_touching(self._mark)
            return True
        marks, deadline = self._other_marks(), time.monotonic() + DEAD_SECONDS
        while marks and time.monotonic() < deadline:
            time.sleep(BEAT_SECONDS / 10)
            if (now := self._other_marks()) != marks:
                return False if now.keys() == marks.keys() else None
        for mark in marks:
            os.unlink(mark)
        return None

    def _lock(self, name: str) -> bool:
        """Raises FileNotFoundError if its last holder has removed the folder meanwhile."""
        self._locks[name] = os.open(self.child(name), os.O_RDWR | os.O_CREAT, 0o600)
        if not platform.try_lock(self._locks[name]):
            self._unlock(name)
            return False
        if not self._is_current(name):
            raise FileNotFoundError
        return True

    def _is_current(self, name: str) -> bool:
        """Whether the file that was locked still has this name."""
        try:
            return os.path.samestat(os.fstat(self._locks[name]), os.stat(self.child(name)))
        except FileNotFoundError:
            return False

    def _unlock(self, name: str) -> None:
        os.close(self._locks.pop(name))

    def _release(self) -> None:
        if beating := self._beating:
            self._beating = None
            beating.release()
        for name in [*self._locks]:
            self._unlock(name)

    def child(self, name: str) -> str:
        return os.path.join(self.path, name)

    def make(self, name: str) -> str:
        os.mkdir(self.child(name))
        return self.child(name)

    def discard(self, name: str) -> None:
        _core.remove_tree(self.child(name))

    def remove_if_abandoned(self) -> None:
        try:
            is_abandoned = self._is_own() and self._lock("gate") and self._lock("lock") and self._put_mark()
        except OSError:
            is_abandoned = False
        except BaseException:
            self._release()
            raise
        if is_abandoned:
            self.remove()
        self._release()

    def remove(self) -> None:
        """If cut short, it can be run again."""
        # A forked child has a copy of this object, and must leave its parent's files alone.
        if "lock" in self._locks and self._owner == os.getpid():
            try:
                if self._is_current("lock"):
                    if self._tidy:
                        self._tidy(self)
                    self._move_aside()
            except OSError:
                pass
            # A passing sweep may put a lock file back, and NFS keeps a name for one that is open.
            if not _core.remove_tree(self._doomed):
                self._release()
                _core.remove_tree(self._doomed)
        self._release()

    # Ctrl-C can come before the folder has a keeper, or while its keeper is removing it.
    __del__ = remove

    def _move_aside(self) -> None:
        """A thread or process that is still writing by name can then add nothing more."""
        try:
            os.rename(self.path, self._doomed)
        except OSError:
            # Windows renames no folder that holds an open file, and a full disk may have no room for a name.
            self._release()
            _core.remove_tree(self.path)


def _is_ours_there(status: os.stat_result, folder: str) -> bool:
    """Whether this has the owner that our new files in the folder get. A mount may make that another."""
    probe = os.path.join(folder, f".rmr-probe-{token()}")
    try:
        os.close(os.open(probe, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    except OSError:
        return False
    try:
        return os.lstat(probe).st_uid == status.st_uid
    finally:
        os.unlink(probe)


def _keep_touching(path: str) -> _thread.LockType:
    """Until the lock that it returns is released."""

    def beat() -> None:
        while not going.acquire(timeout=BEAT_SECONDS):
            try:
                os.utime(path)
            except OSError:
                continue

    going = _thread.allocate_lock()
    going.acquire()
    _thread.start_new_thread(beat, ())
    return going


def sweep(parent: str, mark: str, tidy: Tidy | None = None) -> None:
    """Removes the folders in `parent` that bear `mark` and whose jobs have died."""
    try:
        names = os.listdir(parent)
    except OSError:
        return
    for name in names:
        if name.startswith(mark) and is_marked(name, mark):
            LockedFolder(os.path.join(parent, name), tidy).remove_if_abandoned()


_in_use: weakref.WeakSet[LockedFolder] = weakref.WeakSet()


def remove_scratch() -> None:
    """For a process that is about to end without its exit handlers."""
    for folder in [*_in_use]:
        folder.remove()


def scratch(parent: str) -> LockedFolder:
    """A new folder for one job's spills, made after sweeping away those of dead jobs."""
    sweep(parent, _SCRATCH)
    try:
        os.makedirs(parent, exist_ok=True)
        if folder := LockedFolder.claim(os.path.join(parent, _SCRATCH + token())):
            _in_use.add(folder)
            return folder
        raise OSError(errno.EACCES, "Files made there belong to another user")
    except OSError as error:
        raise OSError(error.errno, Message("{}; choose another `tmp_dir`", error.strerror), parent) from None
