"""Makes the reads that the engine expects to want, so that it seldom waits for a store."""

from __future__ import annotations

import weakref
from concurrent.futures import Future, ThreadPoolExecutor

from rmr._storage.remote import Remote
from rmr._storage.stores.requests import AT_ONCE

# A URL, a version, an offset and a length.
Read = tuple[str, str, int, int]


class Expected:
    """A read that is under way. Dropping this gives it up, so the engine decides how much is held."""

    def __init__(self, content: Future[bytes]) -> None:
        self.content: Future[bytes] | None = content

    def __del__(self) -> None:
        if self.content:
            self.content.cancel()


class Reads:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self._pool = ThreadPoolExecutor(AT_ONCE, "rmr-read")
        self._expected: weakref.WeakValueDictionary[Read, Expected] = weakref.WeakValueDictionary()

    def expect(self, read: Read) -> Expected | None:
        expected, place = self._expected.get(read), self.remote.at(read[0])
        if not (expected and expected.content) and place.store.reads_ahead:
            expected = self._expected[read] = Expected(self._pool.submit(place.read, *read[1:]))
        return expected

    def read(self, read: Read) -> bytes:
        """Fewer bytes only at the end of a file whose version is given."""
        if expected := self._expected.get(read):
            content, expected.content = expected.content, None
            # One that still waits for a thread is made here at once.
            if content and not content.cancel():
                return content.result()
        url, version, offset, length = read
        place = self.remote.at(url)
        return place.read(version, offset, length) if version else place.read_exactly(offset, length)
