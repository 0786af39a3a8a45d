"""Lets one job at a time commit a remote output, with no lock that a killed job could keep for ever.

Each job has a hidden folder in the output, with up to two marks:

- `started` is written once. It is the job's right to commit, and any job that commits removes the others'.
- `committing` is written before the job looks for rivals, so of two that commit at once, one sees the other.
  It is written again every second, so a mark that stands still is a dead job's. It also tells a later job
  that parts with no `_SUCCESS` are those of a commit that was cut short.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
import time

from rmr._storage import folders
from rmr._storage.output import exists_error
from rmr._storage.remote import Place
from rmr._storage.stores.base import Entry
from rmr._storage.stores.requests import for_each

STAGING = "_rmr-staging-"
_STARTED, _COMMITTING = "started", "committing"


class Claim:
    def __init__(self, output: Place) -> None:
        self._output, self._name = output, STAGING + folders.token()
        self.folder = output.child(self._name)
        # The other jobs' folders, and the marks in each, as last seen.
        self._rivals: dict[str, dict[str, Entry]] = {}
        self._is_over = threading.Event()
        self._heart = threading.Thread(target=self._beat, name="rmr-commit", daemon=True)

    def survey(self) -> dict[str, Entry]:
        """Looks for other jobs, and returns the output's listing."""
        found = self._output.entries()
        hidden = {name for name in found if name.startswith(STAGING) and name.endswith("/")}
        names = [name[:-1] for name in hidden if name[:-1] != self._name]
        self._rivals = dict(
            zip(names, for_each(lambda name: self._output.child(name).entries(), names), strict=True)
        )
        return found

    @property
    def saw_commit(self) -> bool:
        """Whether another job is committing, or stopped while it was."""
        return any(_COMMITTING in marks for marks in self._rivals.values())

    def _committers(self) -> dict[str, Entry]:
        return {
            name: marks[_COMMITTING]
            for name, marks in self._rivals.items()
            if {_STARTED, _COMMITTING} <= {*marks}
        }

    def start(self) -> None:
        """Fails if another job is committing. It waits to see whether that one is alive."""
        self.folder.child(_STARTED).put(b"")
        self.survey()
        marks, deadline = self._committers(), time.monotonic() + folders.DEAD_SECONDS
        while marks and time.monotonic() < deadline:
            time.sleep(folders.BEAT_SECONDS / 2)
            self.survey()
            if self._committers() != marks:
                raise self._lost()
        self._depose([*marks])

    def take(self) -> None:
        """Returns once no other job can change the output."""
        self.folder.child(_COMMITTING).put(b"")
        self._heart.start()
        deadline = time.monotonic() + folders.DEAD_SECONDS
        while True:
            self.survey()
            # This comes second, since a rival that has finished meanwhile has left no mark.
            self.check()
            if not (committers := self._committers()):
                return self._depose([*self._rivals])
            # Of two that see each other, the one with the lower name waits for the other to give way.
            if min(committers) < self._name or time.monotonic() > deadline:
                raise self._lost()
            time.sleep(folders.BEAT_SECONDS / 10)

    def _depose(self, names: list[str]) -> None:
        for_each(lambda name: self._output.child(name).child(_STARTED).remove(), names)

    def stopped_committers(self) -> list[Place]:
        return [self._output.child(name) for name, marks in self._rivals.items() if _COMMITTING in marks]

    def rivals(self) -> list[Place]:
        return [*map(self._output.child, self._rivals)]

    def _beat(self) -> None:
        # The size changes, since some stores tell times only to the second or the minute.
        for count in itertools.count(1):
            if self._is_over.wait(folders.BEAT_SECONDS):
                return
            with contextlib.suppress(OSError):
                self.folder.child(_COMMITTING).put(bytes(count % 1000))

    def check(self) -> None:
        if not is_held(self.folder):
            raise self._lost()

    def _lost(self) -> FileExistsError:
        return exists_error(
            self._output.url, "Another job wrote this output meanwhile, or is finishing it; choose another"
        )

    def give_up(self) -> None:
        self._is_over.set()
        if self._heart.is_alive():
            self._heart.join()
        self.folder.child(_STARTED).remove()


def is_held(folder: Place) -> bool:
    """Whether the job with this hidden folder may still commit."""
    with contextlib.suppress(FileNotFoundError):
        return bool(folder.child(_STARTED).file())
    return False
