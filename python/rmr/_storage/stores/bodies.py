"""The body of an HTTP response as a file, for the stores that use aiohttp."""

from __future__ import annotations

import contextlib
import gzip
import io
from collections.abc import Awaitable, Callable
from typing import IO, Any, cast

import aiohttp
from fsspec.asyn import sync

from rmr._storage.stores.base import Refused

# A long download is fine, and a silent server is not.
TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=60)


class Body(io.RawIOBase):
    """The bytes as they were sent. aiohttp raises if fewer come than the server announced."""

    response: Any = None

    def __init__(self, loop: Any, request: Callable[[], Awaitable[Any]]) -> None:
        self._loop, self.response = loop, sync(loop, request)

    @property
    def encoding(self) -> str:
        return str(self.response.headers.get("Content-Encoding", "")).lower().replace("identity", "")

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        return bytes(sync(self._loop, self.response.read))

    def readinto(self, buffer: Any) -> int:
        content = sync(self._loop, self.response.content.read, len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def close(self) -> None:
        if self.response is not None and not self.closed:
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self.response.release)
        super().close()

    def decoded(self, name: str) -> IO[bytes]:
        """The file called `name`. Servers call a `.gz` file encoded too, but that is the engine's to undo."""
        if self.encoding not in ("", "gzip", "x-gzip"):
            raise Refused(f"The server sends the file encoded as {self.encoding}; download it first")
        sent = io.BufferedReader(self, 256 << 10)
        is_plain = not self.encoding or name.lower().endswith((".gz", ".tgz"))
        return sent if is_plain else cast("IO[bytes]", gzip.GzipFile(fileobj=sent))
