"""A local output directory, which appears whole or not at all.

Parts are written in `new`, inside a locked, hidden sibling of the output. The sibling's name follows from
the output's, so two jobs cannot write one output. Committing renames `new` to the output. An old output is
exchanged with it in one step where the system can; elsewhere it is first moved to `old`, from where the
next job restores it if this one is killed between the two renames.

A directory that cannot be renamed holds the hidden folder itself, and gets its files one by one,
`_SUCCESS` last.
"""

from __future__ import annotations

import errno
import os
import stat

from rmr import _core
from rmr._base import platform
from rmr._base.messages import Message
from rmr._base.options import is_url
from rmr._storage.folders import LockedFolder, is_marked, sweep
from rmr._storage.output import (
    SUCCESS,
    Output,
    check_replaceable,
    exists_error,
    is_job_file,
    is_job_folder,
    overlap_error,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from rmr._storage.output import ForEach

_STAGING = ".rmr-staging-"
# A prime with no pattern in its bits, so that similar names do not collide.
_DIGEST_MODULUS = 10**28 + 331


class LocalOutput(Output):
    def __init__(self, path: str, overwrite: bool, named: list[str], walked: list[str], tmp_dir: str) -> None:
        """`named` are the inputs as the user gave them, and `walked` the real paths of their folders and
        links.
        """
        self.path = path
        self._real = os.path.realpath(path)
        self._overwrite = overwrite
        self._made: list[str] = []
        self._staging: LockedFolder | None = None
        parent, name = os.path.split(self._real)
        self._refuse_overlap(named, walked)
        if not is_url(tmp_dir) and _is_within(os.path.realpath(tmp_dir), self._real):
            raise ValueError(
                Message("`tmp_dir` {} is inside the output {}; choose one outside it", tmp_dir, path)
            )
        tidy(self._real)
        self._in_place = os.path.isdir(self._real) and (
            platform.is_mount(self._real)
            or not os.access(parent, os.W_OK)
            or os.path.samefile(self._real, ".")
        )
        self._check()
        try:
            self._make_parents(parent)
            self._staging = self._claim(self._real, "") if self._in_place else self._claim(parent, name)
            # Its last holder may have died since the sweep.
            _settle(self._staging)
            self._check()
            self.folder = self._staging.make("new")
        except BaseException:
            self.close()
            raise

    def _refuse_overlap(self, named: list[str], walked: list[str]) -> None:
        # Only an output that exists can hold a file that was named outright.
        exists = os.path.exists(self._real)
        reals = [*walked, *map(os.path.realpath, named if exists else ())]
        for real in reals:
            if _is_within(real, self._real) or _is_within(self._real, real):
                raise overlap_error(self.path, real)
        # A bind mount, or a disk that ignores letter case, gives one directory two real paths.
        for real in {*walked, *map(os.path.dirname, reals)} if exists else ():
            if os.path.isdir(real) and os.path.samefile(real, self._real):
                raise overlap_error(self.path, real)

    def _check(self) -> None:
        if not os.path.lexists(self._real):
            return
        if not os.path.isdir(self._real):
            raise exists_error(
                self.path, "The output is an existing file; name a new directory for the part files"
            )
        entries = dict(_entries(self._real))
        working = {name for name in entries if is_marked(name, _STAGING)}
        if working and not self._in_place:
            raise self._in_use(os.path.join(self._real, min(working)))
        # What a commit in place leaves alone need not stop it.
        names = entries.keys() - working - ({"lost+found"} if self._in_place else set())
        own = {name for name in names if entries[name] and is_job_file(name)}
        check_replaceable(self.path, [*names], [*(names - own if SUCCESS in own else names)], self._overwrite)

    def _in_use(self, staging: str) -> FileExistsError:
        return exists_error(
            self.path, f"Another job is writing this output, in {staging}; wait for it, or choose another"
        )

    def _make_parents(self, folder: str) -> None:
        if not os.path.exists(folder):
            self._make_parents(os.path.dirname(folder))
            os.makedirs(folder, exist_ok=True)
            self._made.append(folder)

    def _claim(self, home: str, name: str) -> LockedFolder:
        # A digest keeps the folder's name within the system's limit, however long the output's is.
        digest = int.from_bytes(os.fsencode(name), "big") % _DIGEST_MODULUS
        path = os.path.join(home, f"{_STAGING}{digest:024x}")
        try:
            staging = LockedFolder.claim(path, _settle)
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}; choose another output", home) from None
        if staging is None:
            raise self._in_use(path)
        return staging

    def write(self, name: str, content: bytes) -> None:
        try:
            with open(os.path.join(self.folder, name), "wb") as file:
                if content:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:
            raise OSError(
                error.errno, f"{error.strerror}; free some space, or choose another output", self.path
            ) from None

    def commit(self, for_each: ForEach | None) -> None:
        assert self._staging
        self.write(SUCCESS, b"")
        _sync_tree(self.folder)
        self._check()
        if self._in_place:
            self._commit_in_place(self._staging)
        else:
            try:
                self._rename(self._staging)
            except OSError as error:
                if error.errno in (errno.EEXIST, errno.ENOTEMPTY):
                    raise exists_error(
                        self.path, "The output appeared while the job ran; choose another"
                    ) from None
                if error.errno != errno.EXDEV:
                    raise
                # A directory that came with a container's image cannot be renamed, which shows only now.
                inner = self._claim(self._real, "")
                try:
                    self._commit_in_place(inner)
                finally:
                    inner.remove()
        for folder in {self._real, *self._made}:
            platform.sync_directory(os.path.dirname(folder))
        self._made.clear()

    def _commit_in_place(self, staging: LockedFolder) -> None:
        os.rename(self.folder, staging.child("ready"))
        _move_in(staging)

    def _rename(self, staging: LockedFolder) -> None:
        if os.path.isdir(self._real):
            # An output that was private stays private.
            os.chmod(self.folder, stat.S_IMODE(os.stat(self._real).st_mode))
            if not self._overwrite:
                # Fails if anything has come since the check.
                os.rmdir(self._real)
            elif _core.exchange(self.folder, self._real):
                return self._keep_foreign(self.folder)
            else:
                os.rename(self._real, os.path.join(staging.make("old"), os.path.basename(self._real)))
        os.rename(self.folder, self._real)
        self._keep_foreign(os.path.join(staging.child("old"), os.path.basename(self._real)))

    def _keep_foreign(self, old: str) -> None:
        """Another program may have added a file to the old output since the last check."""
        for name, _ in [*_entries(old)] if os.path.isdir(old) else ():
            if not is_job_file(name):
                _move(old, self._real, name)

    def close(self) -> None:
        if self._staging:
            self._staging.remove()
            self._staging = None
        for folder in reversed(self._made):
            try:
                os.rmdir(folder)
            except OSError:
                break


def tidy(output: str) -> None:
    """Settles and removes what killed jobs have left in and beside this real path."""
    for folder in (os.path.dirname(output), output):
        sweep(folder, _STAGING, _settle)


def _entries(output: str, folder: str = "") -> Iterator[tuple[str, bool]]:
    """The names in an output, with whether each is a plain file. A job's folder stands for its files."""
    with os.scandir(os.path.join(output, folder)) as listing:
        entries = [*listing]
    for entry in entries:
        if is_job_folder(entry.name) and entry.is_dir(follow_symlinks=False) and os.listdir(entry.path):
            yield from _entries(output, f"{folder}{entry.name}/")
        else:
            yield folder + entry.name, entry.is_file(follow_symlinks=False)


def _move(source: str, target: str, name: str) -> None:
    os.makedirs(os.path.dirname(os.path.join(target, name)), exist_ok=True)
    os.rename(os.path.join(source, name), os.path.join(target, name))


def _job_folders(output: str) -> list[str]:
    """Inner ones come before those that hold them."""
    with os.scandir(output) as listing:
        inner = [one.path for one in listing if is_job_folder(one.name) and one.is_dir(follow_symlinks=False)]
    return [folder for path in inner for folder in (*_job_folders(path), path)]


def _sync_tree(output: str) -> None:
    for folder in (*_job_folders(output), output):
        platform.sync_directory(folder)


def _is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _move_in(staging: LockedFolder) -> None:
    """Replaces the files of the directory that holds `staging`. If cut short, it can be run again."""
    output, ready, moving = os.path.dirname(staging.path), staging.child("ready"), staging.child("moving")
    if os.path.isdir(ready):
        for name in sorted(filter(is_job_file, dict(_entries(output))), key=lambda name: name != SUCCESS):
            os.unlink(os.path.join(output, name))
        for folder in _job_folders(output):
            if not os.listdir(folder):
                os.rmdir(folder)
        os.rename(ready, moving)
    if os.path.isdir(moving):
        for name in sorted(filter(is_job_file, dict(_entries(moving))), key=lambda name: name == SUCCESS):
            if name == SUCCESS:
                _sync_tree(output)
            _move(moving, output, name)
        platform.sync_directory(output)
        for folder in (*_job_folders(moving), moving):
            os.rmdir(folder)


def _settle(staging: LockedFolder) -> None:
    """Finishes or undoes a commit that was cut short, and empties the folder."""
    _move_in(staging)
    old = staging.child("old")
    if os.path.isdir(old) and os.path.isdir(staging.child("new")):
        for name in os.listdir(old):
            output = os.path.join(os.path.dirname(staging.path), name)
            if not os.path.exists(os.path.join(output, SUCCESS)):
                os.rename(os.path.join(old, name), output)
    # `new` goes first: beside it, what is left of `old` would be taken for a whole output.
    staging.discard("new")
    staging.discard("old")


def stamp(path: str, parts: list[str]) -> object:
    """Changes when the output is replaced or removed, or one of these parts is edited."""
    try:
        return [
            (status.st_ino, status.st_mtime_ns)
            for status in map(os.stat, [os.path.join(path, SUCCESS), *parts])
        ]
    except OSError:
        return None
