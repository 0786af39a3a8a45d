"""Makes the reads that the engine expects to want, so that it seldom waits for a store."""

from __future__ import annotations

import itertools
import queue
import threading
import weakref
from concurrent.futures import Future

from rmr._storage.remote import Place, Remote

# A URL, a version, an offset and a length.
Read = tuple[str, str, int, int]
# As many as the engine asks for ahead of need.
_THREADS = 96


class Expected:
    """A read that is under way or done. Dropping this gives it up, so the engine decides how much is held."""

    def __init__(self, content: Future[bytes]) -> None:
        self.content = content

    def __del__(self) -> None:
        self.content.cancel()


def _serve(waiting: queue.SimpleQueue[tuple[Future[bytes], Place, Read] | None]) -> None:
    while turn := waiting.get():
        content, place, read = turn
        if content.set_running_or_notify_cancel():
            try:
                content.set_result(place.read(*read[1:]))
            except BaseException as error:
                content.set_exception(error)
        del turn, content
    waiting.put(None)


class Reads:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self._waiting: queue.SimpleQueue[tuple[Future[bytes], Place, Read] | None] = queue.SimpleQueue()
        self._count = itertools.count()
        weakref.finalize(self, self._waiting.put, None).atexit = False
        self._expected: weakref.WeakValueDictionary[Read, Expected] = weakref.WeakValueDictionary()

    def expect(self, read: Read) -> Expected | None:
        expected, place = self._expected.get(read), self.remote.at(read[0])
        if (not expected or expected.content.cancelled()) and place.store.reads_ahead:
            expected = self._expected[read] = Expected(Future())
            self._waiting.put((expected.content, place, read))
            # The standard pool's threads would keep the process from exiting while a server is silent.
            if next(self._count) < _THREADS:
                threading.Thread(target=_serve, args=(self._waiting,), name="rmr-read", daemon=True).start()
        return expected

    def read(self, read: Read) -> bytes:
        """Fewer bytes only at the end of a file whose version is given."""
        # One that still waits for a thread is made here at once.
        if (expected := self._expected.get(read)) and not expected.content.cancel():
            return expected.content.result()
        url, version, offset, length = read
        place = self.remote.at(url)
        return place.read(version, offset, length) if version else place.read_exactly(offset, length)
