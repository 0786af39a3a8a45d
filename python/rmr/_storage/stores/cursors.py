"""Reads ranges of streams that can only be read from their start."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import IO

_MOST_OPEN = 256
_SKIP_BYTES = 1 << 20


class Cursors:
    """Keeps each stream where its last read ended, so that reading on from there costs nothing."""

    def __init__(self) -> None:
        self._idle: list[tuple[object, int, IO[bytes]]] = []
        self._lock = threading.Lock()

    def read(self, name: object, start: Callable[[], IO[bytes]], offset: int, length: int) -> bytes:
        """`start` opens the stream called `name`, whose `read` returns less than asked only at its end."""
        with self._lock:
            behind = [one for one in self._idle if one[0] == name and one[1] <= offset]
            if nearest := max(behind, key=lambda one: one[1], default=None):
                self._idle.remove(nearest)
        _, position, stream = nearest or (name, 0, start())
        while position < offset and (skipped := len(stream.read(min(offset - position, _SKIP_BYTES)))):
            position += skipped
        content = stream.read(length)
        if len(content) == length:
            with self._lock:
                self._idle = [*self._idle[1 - _MOST_OPEN :], (name, offset + length, stream)]
        return content
