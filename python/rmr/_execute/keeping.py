"""How a task adds its finished work to a job's journal, in whichever process it runs.

An entry is written after its files, and has a checksum. So it is whole or is passed over, and no one need
agree with the task: entries that overlap are sorted out when they are read.
"""

from __future__ import annotations

import os
import threading
import time
import zlib

from rmr._base.options import is_url
from rmr._base.tally import PICKLED, Tally
from rmr._storage import folders
from rmr._storage.shelf import Shelf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._host.host import Host

# Between a thread's checkpoints. On threads the first also takes the job out of memory, so it comes later.
SECONDS_IN_TASKS, SECONDS_ON_THREADS = 5.0, 8.0
ENTRY = "entry-"
# A power cut loses little of a job this young, so it does not wait for the disk.
_UNSYNCED_SECONDS = 4.0


def pack(content: Any) -> bytes:
    import pickle

    pickled = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
    return zlib.crc32(pickled).to_bytes(4, "little") + pickled


def unpack(packed: bytes | None) -> Any:
    """None unless it is whole."""
    import pickle

    if not packed or zlib.crc32(packed[4:]).to_bytes(4, "little") != packed[:4]:
        return None
    return pickle.loads(packed[4:])


class Keeping:
    """Where a job's tasks keep their work. `is_old` if an earlier run began it."""

    def __init__(self, folder: str, is_old: bool) -> None:
        self.folder = folder
        self._synced_from = 0.0 if is_old else time.time() + _UNSYNCED_SECONDS
        self.intervals = SECONDS_IN_TASKS, SECONDS_ON_THREADS

    def write(self, storage_options: dict[str, Any], kind: str, content: Any, files: list[str]) -> None:
        """Adds an entry, which needs these `files` in the folder."""
        shelf, name = Shelf(self.folder, storage_options), f"{ENTRY}{kind}-{folders.token()}"
        sizes: dict[str, int | None] = {os.path.basename(file): None for file in files}
        if not is_url(self.folder):
            sizes |= {f"{own}.crc": None for own in sizes if os.path.exists(f"{self.folder}/{own}.crc")}
            sizes = {own: os.path.getsize(f"{self.folder}/{own}") for own in sizes}
        if is_synced := time.time() >= self._synced_from:
            shelf.sync([*sizes])
        shelf.write(name, pack((kind, content, sizes)))
        if is_synced:
            shelf.sync([name])


class Keeper:
    """Takes the checkpoints of one map phase or task. `made` has their runs or stretches."""

    def __init__(self, keeping: Keeping, host: Host, is_task: bool) -> None:
        self._keeping, self._host, self._lock = keeping, host, threading.Lock()
        self.interval, self.keeps_all = keeping.intervals[not is_task], is_task
        self.made: list[Any] = []
        self.files: list[str] = []
        self.is_used = False

    def __call__(
        self, covered: list[tuple[int, int]], files: list[str], made: Any, counted: Any, bad: Any
    ) -> None:
        tally, (runs, stretches) = Tally(), made
        tally.count(counted[0])
        tally.seen, tally.bad = {*counted[1], *[PICKLED] * self._host.pickles.is_used}, bad
        self._keeping.write(self._host.storage_options, "map", (covered, runs + stretches, tally), files)
        # Only this process knows what the sites are.
        tally.redone_at = dict(counted[2])
        with self._lock:
            self._host.tally.absorb(tally, None)
            self.made += runs + stretches
            self.files += files
            self.is_used = True
