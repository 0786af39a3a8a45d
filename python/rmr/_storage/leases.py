"""Gives one run at a time a folder that outlasts it."""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
import time

from rmr._storage import folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rmr._storage.shelf import Shelf

_LEASE = "lease-"


class LocalLease(folders.LockedFolder):
    @classmethod
    def take(cls, folder: Shelf) -> LocalLease | None:
        """None if another run has it."""
        os.makedirs(os.path.dirname(folder.path), exist_ok=True)
        # Other hosts watch the mark only of a folder that has something to tidy.
        return cls.claim(folder.path, lambda _: None)  # type: ignore[return-value]

    def end(self, removes: bool) -> None:
        if removes:
            super().remove()
        self.remove()

    def remove(self) -> None:
        """Only lets go, whether that is asked for or follows from a failure."""
        if "lock" in self._locks and self._owner == os.getpid():
            with contextlib.suppress(OSError):
                os.unlink(self._mark)
        self._release()

    __del__ = remove


class RemoteLease:
    """A store has no locks. So a run writes its lease every second, and one that stands still is a dead
    run's.
    """

    def __init__(self, folder: Shelf) -> None:
        self._folder, self._name, self._is_over = folder, _LEASE + folders.token(), threading.Event()
        folder.write(self._name, b"")
        self._heart = threading.Thread(target=self._beat, name="rmr-lease", daemon=True)
        self._heart.start()

    @classmethod
    def take(cls, folder: Shelf) -> RemoteLease | None:
        lease, is_free = cls(folder), False
        try:
            others, deadline = lease._others(), time.monotonic() + folders.DEAD_SECONDS
            while others and time.monotonic() < deadline:
                time.sleep(folders.BEAT_SECONDS / 2)
                if lease._others() != others:
                    return None
            for name in others:
                folder.remove(name)
            is_free = True
            return lease
        finally:
            if not is_free:
                lease.end(removes=False)

    def _others(self) -> dict[str, int]:
        found = self._folder.sizes().items()
        return {name: size for name, size in found if name.startswith(_LEASE) and name != self._name}

    def _beat(self) -> None:
        for count in itertools.count(1):
            if self._is_over.wait(folders.BEAT_SECONDS):
                return
            with contextlib.suppress(OSError):
                self._folder.write(self._name, bytes(count % 1000))

    def end(self, removes: bool) -> None:
        self._is_over.set()
        self._heart.join()
        with contextlib.suppress(OSError):
            for name in self._folder.sizes() if removes else [self._name]:
                self._folder.remove(name)
