"""Sends a file to a store while it is being written. Its pieces wait on the local disk, not in memory."""

from __future__ import annotations

import collections
import contextlib
import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO

from rmr import _core
from rmr._storage import credentials
from rmr._storage.remote import Place
from rmr._storage.stores.base import Pieces, Store

_HELD_IN_MEMORY = 256 << 10
_FIRST_PIECE = 8 << 20
# Small files that are on their way take a slot for each so many bytes.
_SLOTS, _SLOT_BYTES = 32, 512 << 10


class Upload:
    """A file that appears only at `finish`."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._piece: IO[bytes] = io.BytesIO()
        self._size, self._room = 0, _FIRST_PIECE
        self._sender: _Sender | None = None

    def write(self, content: bytes) -> None:
        rest = memoryview(content)
        while rest:
            if self._size == self._room:
                self._send_full()
                continue
            taken, rest = rest[: self._room - self._size], rest[self._room - self._size :]
            self._size += len(taken)
            self._spool(taken)

    def _spool(self, content: memoryview) -> None:
        folder = self._place.remote.options.get(credentials.SPOOL)
        try:
            if isinstance(held := self._piece, io.BytesIO) and self._size > _HELD_IN_MEMORY:
                self._piece = tempfile.TemporaryFile(dir=(folder := folder or _core.temp_dir()))
                self._piece.write(held.getvalue())
            self._piece.write(content)
            self._piece.flush()
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}; an upload needs some room there", folder) from None

    def _send_full(self) -> None:
        if self._sender is None:
            self._sender = _Sender(self._place)
            self._abort = weakref.finalize(self, self._sender.abort)
            # The store may want larger pieces than it takes to tell that there will be several.
            self._room = max(self._sender.next_size, self._size)
            return
        self._sender.send(self._piece, self._size)
        self._piece, self._size, self._room = io.BytesIO(), 0, self._sender.next_size

    def finish(self) -> None:
        if self._sender:
            self._sender.send(self._piece, self._size)
            self._sender.complete()
            self._abort.detach()
        elif outbox := Outbox.of(self._place):
            outbox.post(self._publish, self._size)
        else:
            self._publish()

    def _publish(self) -> None:
        def request(store: Store) -> None:
            self._piece.seek(0)
            store.publish(self._place.path, self._piece, self._size)

        with self._piece:
            self._place.ask(request)


class _Sender:
    def __init__(self, place: Place) -> None:
        self._place, self._count, self._owner = place, 0, os.getpid()
        self._pieces: Pieces = place.ask(lambda store: store.begin(place.path))
        self._pool = ThreadPoolExecutor(self._pieces.at_once, "rmr-upload")
        self._sending: collections.deque[Future[None]] = collections.deque()

    @property
    def next_size(self) -> int:
        return self._pieces.size_of(self._count)

    def send(self, piece: IO[bytes], size: int) -> None:
        def request(number: int) -> None:
            with piece, place.opened():
                piece.seek(0)
                pieces.send(number, piece, size)

        place, pieces = self._place, self._pieces
        self._wait(pieces.at_once - 1)
        self._sending.append(self._pool.submit(request, self._count))
        self._count += 1

    def _wait(self, most_left: int) -> None:
        while len(self._sending) > most_left:
            self._sending.popleft().result()

    def complete(self) -> None:
        self._wait(0)
        self._pool.shutdown()
        with self._place.opened():
            self._pieces.complete()

    def abort(self) -> None:
        # Any thread may collect the upload, and a forked child has a copy of it.
        with contextlib.suppress(Exception):
            if self._owner == os.getpid():
                self._pool.shutdown(cancel_futures=True)
                self._pieces.abort()


class Outbox:
    """Lets the small files of a folder be sent while the next are written. Its owner must `wait` for them."""

    _open: dict[str, Outbox] = {}

    def __init__(self, folder: Place, explain: Callable[[], None]) -> None:
        """`explain` is called after a failure, and may raise a better error."""
        self._explain = explain
        self._prefix, self._owner = f"{folder.url}/", os.getpid()
        self._pool = ThreadPoolExecutor(_SLOTS, "rmr-upload")
        self._slots, self._taking = threading.Semaphore(_SLOTS), threading.Lock()
        self._failure: BaseException | None = None
        self._open[self._prefix] = self

    @classmethod
    def of(cls, file: Place) -> Outbox | None:
        boxes = (box for prefix, box in [*cls._open.items()] if file.url.startswith(prefix))
        return next((box for box in boxes if box._owner == os.getpid()), None)

    def post(self, send: Callable[[], None], size: int) -> None:
        def run() -> None:
            try:
                send()
            except BaseException as error:
                self._failure = self._failure or error
            finally:
                self._slots.release(slots)

        slots = min(size // _SLOT_BYTES + 1, _SLOTS)
        with self._taking:
            for _ in range(slots):
                self._slots.acquire()
        self._pool.submit(run)
        self._check()

    def _check(self) -> None:
        if self._failure:
            self._explain()
            raise self._failure

    def wait(self) -> None:
        self.close()
        self._check()

    def close(self) -> None:
        self._open.pop(self._prefix, None)
        self._pool.shutdown()
