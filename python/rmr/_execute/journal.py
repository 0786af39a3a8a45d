"""The driver's side of a journal, from which a job that was stopped goes on.

Its folder has a `header`, which says what job it is for, and one inner folder with the work and its entries:

- `map`: some spots of the input, and the runs or stretches that came of them;
- `mapped`: all of those, once the map phase is over, and how the keys are shared out;
- `reduce`: one share's segments;
- `class`: a class that values name by number.

Another job, or other input, gets a new inner folder. So a stray task of an earlier run can add nothing to it.
"""

from __future__ import annotations

import bisect
import contextlib
import errno
import hashlib
import os

from rmr._base import platform
from rmr._base.options import is_url
from rmr._base.tally import Tally
from rmr._execute.keeping import ENTRY, Keeping, pack, unpack
from rmr._storage import folders
from rmr._storage.leases import LocalLease, RemoteLease
from rmr._storage.shelf import Shelf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._base.options import Options

_HEADER, _WORK = "header", "work-"
_LARGEST_ENTRY = 1 << 40


def _place(output: str, options: Options, storage_options: dict[str, Any]) -> Shelf:
    """Beside a local output, where that can be, since `tmp_dir` is often emptied between two runs."""
    real = output if is_url(output) else os.path.realpath(output)
    name = hashlib.sha256(os.fsencode(real)).hexdigest()[:24]
    parent = real
    while not is_url(real) and not os.path.exists(parent := os.path.dirname(parent)):
        pass
    if (
        not is_url(real)
        and os.access(parent, os.W_OK)
        and not (os.path.isdir(real) and platform.is_mount(real))
    ):
        return Shelf(os.path.join(os.path.dirname(real), f".rmr-journal-{name}"), {})
    folder = options.tmp_dir
    if is_url(folder):
        from rmr._storage import urls

        folder = urls.admit(folder, storage_options)
    return Shelf(f"{folder.rstrip('/')}/_rmr-journal-{name}", storage_options)


class _Classes(dict[type, int]):
    """A job's table of classes, which notes each one before any value can name it."""

    journal: Journal

    def __setitem__(self, key: Any, number: int) -> None:
        from rmr._base import classes

        if self.get(key) != number:
            self.journal.write("class", classes.describe(key, number), [])
        super().__setitem__(key, number)


class Journal:
    """`key` stands for the job. `known` are the classes that its functions reach."""

    def __init__(
        self, output: str, key: str, known: list[type], options: Options, storage_options: dict[str, Any]
    ) -> None:
        self._shelf, self._key, self._known = _place(output, options, storage_options), key, known
        self._storage_options = storage_options
        self._lease = (RemoteLease if is_url(self._shelf.path) else LocalLease).take(self._shelf)
        header = unpack(self._shelf.read(_HEADER, _LARGEST_ENTRY)) if self._lease else None
        self.has_another_jobs = header is not None and header["key"] != key
        self._header: dict[str, Any] = (
            header if header and header["key"] == key else self._fresh(is_hopeful=True)
        )
        self._work: Shelf | None = None
        self._is_old = False
        self._forget()

    def _fresh(self, is_hopeful: bool) -> dict[str, Any]:
        return {
            "key": self._key,
            "marker": os.urandom(16),
            "is_hopeful": is_hopeful,
            "work": None,
            "inputs": None,
        }

    def _forget(self) -> None:
        # The runs or stretches of earlier runs, their files, and what those runs counted.
        self.made: list[Any] = []
        self.files: list[str] = []
        self.tally = Tally()
        self.covered: list[tuple[int, int]] = []
        # Once the map phase is over: a name for its outcome, and the count of shares.
        self.mapped: tuple[str, int] | None = None
        self.reduced: dict[int, tuple[Any, Tally]] = {}

    @property
    def is_held(self) -> bool:
        """If not, another run has it."""
        return self._lease is not None

    @property
    def path(self) -> str:
        return self._shelf.path

    @property
    def marker(self) -> bytes:
        return bytes(self._header["marker"])

    @property
    def is_hopeful(self) -> bool:
        """As `in_types`, in the driver."""
        return bool(self._header["is_hopeful"])

    def restart(self, is_hopeful: bool) -> None:
        self._header = self._fresh(is_hopeful)

    def is_damaged(self, error: OSError) -> bool:
        """Whether the error is from reading what an earlier run left."""
        is_inside = not is_url(self.path) and str(error.filename).startswith(self.path)
        return is_inside and self._is_old and error.errno in (errno.EIO, errno.ENOENT)

    def begin(self, inputs: bytes, given: dict[type, int]) -> dict[type, int]:
        """Reads what earlier runs did. `inputs` stands for the bytes that spots are places in.

        Returns the job's table of classes, which has those that are `given`.
        """
        header, classes, digest = self._header, dict(given), hashlib.sha256(inputs).digest()
        self._is_old = bool(header["work"]) and self._read(
            self._shelf.inner(header["work"]), classes, digest == header["inputs"]
        )
        if not self._is_old:
            self._forget()
            header["work"], header["inputs"] = _WORK + folders.token(), digest
            self._shelf.write(_HEADER, pack(header))
        for name in self._shelf.sizes():
            if name.startswith(_WORK) and name != header["work"] + "/":
                self._shelf.remove(name)
        self._work = self._shelf.inner(header["work"])
        self._work.make()
        self.keeping = Keeping(self._work.path, self._is_old)
        table = _Classes()
        table.journal = self
        for key, number in classes.items():
            table[key] = number
        return table

    def _read(self, work: Shelf, classes: dict[type, int], has_same_inputs: bool) -> bool:
        """Says whether there is anything to go on from, and then removes all that is of no use."""
        self._forget()
        sizes = work.sizes()
        entries: dict[str, list[Any]] = {}
        for name in sorted(name for name in sizes if name.startswith(ENTRY)):
            kind, content, files = unpack(work.read(name, _LARGEST_ENTRY)) or ("", None, {})
            if all(file in sizes and size in (None, sizes[file]) for file, size in files.items()):
                entries.setdefault(kind, []).append((content, [name, *files]))
        used = self._read_phases(entries, has_same_inputs)
        if used and (described := entries.get("class")):
            from rmr._base.classes import restore

            if not restore((one for one, _ in described), self._known, classes):
                return False
        for name in sizes.keys() - {*used} if used else ():
            if not name.startswith(f"{ENTRY}class"):
                work.remove(name)
        self.files = [name for name in used if not name.startswith(ENTRY)]
        return bool(used)

    def _read_phases(self, entries: dict[str, list[Any]], has_same_inputs: bool) -> list[str]:
        """Returns the files that it needs."""
        for (self.mapped, self.made, self.tally), used in entries.get("mapped", ()):
            for (mapped, number, outcome), files in entries.get("reduce", ()):
                if mapped == self.mapped and number not in self.reduced:
                    self.reduced[number] = outcome
                    used += files
            return [*used]
        used = []
        # A task that ran twice has covered some spots twice.
        for (covered, made, tally), files in entries.get("map", ()) if has_same_inputs else ():
            if not any(map(self._overlaps, covered)):
                for spots in covered:
                    bisect.insort(self.covered, spots)
                self.made += made
                self.tally.absorb(tally, None)
                used += files
        return used

    def _overlaps(self, spots: tuple[int, int]) -> bool:
        after = bisect.bisect_left(self.covered, (spots[1],))
        return after > 0 and self.covered[after - 1][1] > spots[0]

    def done(self) -> list[tuple[int, int]]:
        """The spots that are covered, with neighbours joined."""
        joined: list[tuple[int, int]] = []
        for start, end in self.covered:
            joined.append((joined.pop()[0] if joined and joined[-1][1] == start else start, end))
        return joined

    def write(self, kind: str, content: Any, files: list[str]) -> None:
        self.keeping.write(self._storage_options, kind, content, files)

    def end_map(self, made: list[Any], files: list[str], tally: Tally, shares: int) -> None:
        """`made` and `tally` are those of the whole job. `files` are this run's."""
        self.mapped, self.made = (folders.token(), shares), made
        self.write("mapped", (self.mapped, made, tally), self.files + files)

    def progress(self) -> str:
        """What it went on from, in words."""
        if self.mapped:
            shares = f", and {len(self.reduced):,} shares of the reduce" if self.reduced else ""
            return f"went on from an earlier run, which had finished the map phase{shares}"
        count = self.tally.counters["map_input_records"]
        return f"went on from an earlier run, which had mapped {count:,} records" if self.covered else ""

    def close(self, is_done: bool) -> None:
        """It stays if it has work that a later run can use."""
        if self._lease:
            try:
                work = self._work.sizes() if self._work and not is_done else ()
                is_empty = not any(name.startswith(f"{ENTRY}map") for name in work)
                removes = is_done or (is_empty and bool(self._work or not self._shelf.read(_HEADER, 1)))
            except OSError:
                removes = False
            self._lease.end(removes)
            self._lease = None


def remove_finished(output: str, key: str, options: Options, storage_options: dict[str, Any]) -> None:
    """The job may have been killed just after its commit. Another job's journal stays."""
    with contextlib.suppress(OSError):
        if _place(output, options, storage_options).sizes():
            journal = Journal(output, key, [], options, storage_options)
            journal.close(is_done=not journal.has_another_jobs)
