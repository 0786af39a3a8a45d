"""Azure Blob Storage, through the client that adlfs sets up."""

from __future__ import annotations

import contextlib
import errno
import io
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import IO, Any

from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError
from fsspec.asyn import sync

from rmr._storage.folders import token
from rmr._storage.stores.base import FOLDER, Changed, Entry, Pieces
from rmr._storage.stores.objects import ObjectStore


def _entry(blob: Any) -> Entry:
    # An account with a hierarchical namespace lists its folders as blobs.
    marks = {name.lower(): value for name, value in (blob.metadata or {}).items()}
    return FOLDER if marks.get("hdi_isfolder") == "true" else Entry(blob.size, blob.etag.strip('"'))


def _if_match(version: str) -> dict[str, Any]:
    return {"etag": f'"{version}"', "match_condition": MatchConditions.IfNotModified} if version else {}


class Azure(ObjectStore):
    version_parameter = "versionid"

    def identity(self, path: str) -> tuple[Any, str]:
        return (self.system.service_client.account_name, self.bucket), path

    def _wait(self, start: Callable[[], Awaitable[Any]]) -> Any:
        async def run() -> Any:
            return await start()

        try:
            return sync(self.system.loop, run)
        except HttpResponseError as error:
            if error.status_code == 404:
                raise FileNotFoundError(errno.ENOENT, str(error.reason)) from None
            if error.status_code in (412, 416) or getattr(error, "error_code", None) == "BlobAlreadyExists":
                raise Changed from None
            raise

    def _blob(self, path: str) -> Any:
        return self.system.service_client.get_blob_client(self.bucket, self.key(path))

    def call(self, path: str, method: str, *arguments: Any, **named: Any) -> Any:
        return self._wait(lambda: getattr(self._blob(path), method)(*arguments, **named))

    def file(self, path: str) -> Entry | None:
        with contextlib.suppress(FileNotFoundError):
            return _entry(self.call(path, "get_blob_properties", version_id=self.pinned))
        return None

    def scan(self, prefix: str, deep: bool, page: int) -> Iterator[tuple[str, Entry]]:
        container = self.system.service_client.get_container_client(self.bucket)
        listing = container.list_blobs if deep else container.walk_blobs
        pages = listing(prefix or None, include=["metadata"], results_per_page=page).by_page()

        async def next_page() -> list[Any] | None:
            blobs = await anext(pages, None)
            return None if blobs is None else [blob async for blob in blobs]

        while (blobs := self._wait(next_page)) is not None:
            for blob in blobs:
                entry = FOLDER if blob.name.endswith("/") else _entry(blob)
                yield blob.name.removesuffix("/") + "/" if entry.is_folder else blob.name, entry

    def read(self, path: str, version: str, offset: int, length: int) -> bytes:
        async def get() -> Any:
            request = {"version_id": self.pinned, "decompress": False, **_if_match(version)}
            return await (await self._blob(path).download_blob(offset, length, **request)).readall()

        return bytes(self._wait(get))

    def publish(self, path: str, content: IO[bytes], size: int) -> None:
        self.call(path, "upload_blob", content.read(), overwrite=True)

    def begin(self, path: str) -> Pieces:
        return _Blocks(self, path)

    def move(self, source: str, target: str, size: int) -> None:
        is_new = {"match_condition": MatchConditions.IfMissing}
        status = self.call(target, "start_copy_from_url", self._blob(source).url, **is_new)["copy_status"]
        # The target has its full size from the start, so only the status tells when it is whole.
        while status == "pending":
            time.sleep(0.2)
            status = self.call(target, "get_blob_properties").copy.status
        if status != "success":
            raise OSError(errno.EIO, f"the copy's status is {status}")

    def remove(self, path: str, version: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.call(path, "delete_blob", **_if_match(version))

    def remove_folder(self, path: str) -> None:
        if (entry := self.file(path)) and entry.is_folder and not self.list(path, False):
            self.remove(path, "")


class _KeptOpen(io.BufferedReader):
    """aiohttp closes what it has sent, which Azure's library may have to send again."""

    def __init__(self, piece: Any) -> None:
        super().__init__(piece)

    def close(self) -> None:
        pass


class _Blocks(Pieces):
    """Azure itself drops blocks that are never committed."""

    at_once = 4

    def __init__(self, store: Azure, path: str) -> None:
        # Two attempts at one task may be sending blocks to the same blob.
        self._store, self._path, self._attempt = store, path, token()
        self._names: list[str] = []

    def size_of(self, number: int) -> int:
        """Doubling after each 10,000, the 50,000 blocks of a blob hold 2.4 TB."""
        return super().size_of(number) << number // 10_000

    def send(self, number: int, piece: IO[bytes], size: int) -> None:
        name = f"{self._attempt}{number:08}"
        self._store.call(self._path, "stage_block", name, _KeptOpen(piece), length=size)
        self._names.append(name)

    def complete(self) -> None:
        self._store.call(self._path, "commit_block_list", sorted({*self._names}))
