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

from . import _core, _platform
from ._folders import LockedFolder, abandoned

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._inputs import Inputs

SUCCESS = "_SUCCESS"
_STAGING = ".rmr-staging"


def is_job_file(name: str) -> bool:
    """Whether rmr or Hadoop gives this name to a file in an output."""
    if name.startswith(".") and name.endswith(".crc"):
        name = name[1:-4]
    stem, _, suffix = name.partition(".")
    prefix, _, number = stem.rpartition("-")
    is_part = prefix in ("part", "part-r", "part-m") and len(number) == 5 and number.isdigit()
    return name == SUCCESS or (
        is_part and suffix in ("", "gz", "zst", "jsonl", "jsonl.gz", "jsonl.zst", "parquet")
    )


def exists_error(path: str, why: str) -> FileExistsError:
    return FileExistsError(errno.EEXIST, why, path)


def check_replaceable(path: str, names: list[str], foreign: list[str], overwrite: bool) -> None:
    """`names` are in the output now, and `foreign` are those among them that no job wrote."""
    if foreign:
        raise exists_error(
            path, f"The output holds {min(foreign)!r}, which no job wrote; move it or choose another output"
        )
    if names and not overwrite:
        raise exists_error(path, "The output exists; pass overwrite=True to replace it, or choose another")


def overlap_error(output: str, input: str) -> ValueError:
    return ValueError(f"the output {output} overlaps the input {input}; choose an output outside the input")


class Destination:
    """`folder` is where the parts are written before `commit`."""

    def __init__(self, path: str, overwrite: bool, inputs: Inputs) -> None:
        self.path = path
        self._real = os.path.realpath(path)
        self._overwrite = overwrite
        self._made: list[str] = []
        self._staging: LockedFolder | None = None
        parent, name = os.path.split(self._real)
        self._refuse_overlap(inputs)
        for folder in (parent, self._real):
            for dead in abandoned(folder, _STAGING):
                _recover(dead)
        self._check()
        self._in_place = os.path.isdir(self._real) and (
            os.path.ismount(self._real) or not os.access(parent, os.W_OK) or os.path.samefile(self._real, ".")
        )
        try:
            self._make_parents(parent)
            self._stage(self._real if self._in_place else parent, "" if self._in_place else name)
        except BaseException:
            self.close()
            raise

    def _refuse_overlap(self, inputs: Inputs) -> None:
        # Only an output that exists can hold a file that was named outright.
        named = map(os.path.realpath, inputs.named) if os.path.exists(self._real) else ()
        output = os.path.join(self._real, "")
        for real in (*inputs.walked, *named):
            input = os.path.join(real, "")
            if input.startswith(output) or output.startswith(input):
                raise overlap_error(self.path, real)

    def _check(self) -> None:
        if not os.path.lexists(self._real):
            return
        if not os.path.isdir(self._real):
            raise exists_error(
                self.path, "The output is an existing file; name a new directory for the part files"
            )
        with os.scandir(self._real) as listing:
            entries = [
                entry
                for entry in listing
                if not entry.name.startswith(_STAGING) and entry.name != "lost+found"
            ]
        names = [entry.name for entry in entries]
        own = [
            entry.name
            for entry in entries
            if entry.is_file(follow_symlinks=False) and is_job_file(entry.name)
        ]
        check_replaceable(
            self.path, names, [*{*names} - {*own}] if SUCCESS in own else names, self._overwrite
        )

    def _make_parents(self, folder: str) -> None:
        if not os.path.exists(folder):
            self._make_parents(os.path.dirname(folder))
            os.makedirs(folder, exist_ok=True)
            self._made.append(folder)

    def _stage(self, home: str, name: str) -> None:
        # A digest keeps the folder's name within the system's limit, however long the output's is.
        digest = int.from_bytes(os.fsencode(name), "big") % (2**89 - 1)
        try:
            self._staging = LockedFolder.take(os.path.join(home, f"{_STAGING}-{digest:x}"), create=True)
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}; choose another output", home) from None
        if self._staging is None:
            raise exists_error(
                self.path, "Another job is writing this output; wait for it, or choose another"
            )
        self._check()
        self.folder = self._staging.make("new")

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

    def commit(self) -> None:
        assert self._staging
        self.write(SUCCESS, b"")
        _platform.sync_directory(self.folder)
        self._check()
        if not self._in_place:
            try:
                self._rename(self._staging)
            except OSError as error:
                if error.errno in (errno.EEXIST, errno.ENOTEMPTY):
                    raise exists_error(
                        self.path, "The output appeared while the job ran; choose another"
                    ) from None
                raise
        else:
            os.rename(self.folder, self._staging.child("ready"))
            _move_in(self._staging)
        for folder in {self._real, *self._made}:
            _platform.sync_directory(os.path.dirname(folder))
        self._made.clear()

    def _rename(self, staging: LockedFolder) -> None:
        if os.path.isdir(self._real):
            # An output that was private stays private.
            os.chmod(self.folder, stat.S_IMODE(os.stat(self._real).st_mode))
            if _core.exchange(self.folder, self._real):
                return
            os.rename(self._real, os.path.join(staging.make("old"), os.path.basename(self._real)))
        os.rename(self.folder, self._real)

    def close(self) -> None:
        if self._staging:
            _recover(self._staging)
            self._staging = None
        for folder in reversed(self._made):
            try:
                os.rmdir(folder)
            except OSError:
                break


def _move_in(staging: LockedFolder) -> None:
    """Replaces the files of the directory that holds `staging`. If cut short, it can be run again."""
    output, ready, moving = os.path.dirname(staging.path), staging.child("ready"), staging.child("moving")
    if os.path.isdir(ready):
        for name in sorted(filter(is_job_file, os.listdir(output)), key=lambda name: name != SUCCESS):
            os.unlink(os.path.join(output, name))
        os.rename(ready, moving)
    if os.path.isdir(moving):
        for name in sorted(os.listdir(moving), key=lambda name: name == SUCCESS):
            if name == SUCCESS:
                _platform.sync_directory(output)
            os.rename(os.path.join(moving, name), os.path.join(output, name))
        _platform.sync_directory(output)
        os.rmdir(moving)


def _recover(staging: LockedFolder) -> None:
    """Finishes or undoes a commit that was cut short, and removes the folder."""
    try:
        _move_in(staging)
        old = staging.child("old")
        if os.path.isdir(old) and os.path.isdir(staging.child("new")):
            for name in os.listdir(old):
                output = os.path.join(os.path.dirname(staging.path), name)
                if not os.path.exists(os.path.join(output, SUCCESS)):
                    os.rename(os.path.join(old, name), output)
    except OSError:
        # It may hold the only copy of an output, so it stays for the next job to try again.
        staging.release()
    else:
        staging.remove()


def stamp(path: str) -> object:
    """Changes when the output is replaced or removed."""
    try:
        status = os.stat(os.path.join(path, SUCCESS))
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
