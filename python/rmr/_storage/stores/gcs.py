"""Google Cloud Storage's JSON interface, through gcsfs's session."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import quote

from rmr._storage.stores.base import FOLDER, Changed, Entry, Pieces
from rmr._storage.stores.bodies import TIMEOUT, Body
from rmr._storage.stores.cursors import Cursors
from rmr._storage.stores.driver import Streamed
from rmr._storage.stores.objects import ObjectStore
from rmr._storage.stores.requests import status_of

# Ends the version of an object that is stored compressed. Google ignores ranges of those.
_ENCODED = " encoded"


def _entry(item: dict[str, Any]) -> Entry:
    is_encoded = item.get("contentEncoding") == "gzip"
    version = item.get("generation", "") + _ENCODED * is_encoded
    return Entry(int(item.get("size", 0)), version, in_order=is_encoded, has_exact_size=not is_encoded)


class Gcs(ObjectStore):
    version_parameter = "generation"

    def __init__(self, system: Any, bucket: str, query: str) -> None:
        super().__init__(system, bucket, query)
        self._cursors = Cursors()

    def _call(self, method: str, template: str, *names: str, **query: Any) -> Any:
        try:
            return self.system.call(method, template, *names, **query)
        except FileExistsError:
            # That is gcsfs's word for any condition that fails.
            raise Changed from None

    def file(self, path: str) -> Entry | None:
        with contextlib.suppress(FileNotFoundError):
            names = self.bucket, self.key(path)
            return _entry(self._call("GET", "b/{}/o/{}", *names, generation=self.pinned, json_out=True))
        return None

    def scan(self, prefix: str, deep: bool, page: int) -> Iterator[tuple[str, Entry]]:
        query = {"prefix": prefix or None, "delimiter": None if deep else "/", "maxResults": page}
        while True:
            answer = self._call("GET", "b/{}/o", self.bucket, json_out=True, **query)
            yield from ((name, FOLDER) for name in answer.get("prefixes", ()))
            yield from ((item["name"], _entry(item)) for item in answer.get("items", ()))
            if not answer.get("nextPageToken"):
                return
            query["pageToken"] = answer["nextPageToken"]

    def read(self, path: str, version: str, offset: int, length: int) -> bytes:
        system, generation = self.system, version.removesuffix(_ENCODED) or None
        url = f"{system._location}/download/storage/v1/b/{self.bucket}/o/{quote(self.key(path), '')}"
        query = {"alt": "media", "generation": self.pinned, "ifGenerationMatch": generation}

        def check(headers: Any) -> None:
            if generation and headers.get("x-goog-generation", generation) != generation:
                raise Changed

        async def request() -> Any:
            session, headers = await system._set_session(), system._get_headers({"Accept-Encoding": "gzip"})
            settings = {"auto_decompress": False, "timeout": TIMEOUT, "raise_for_status": True}
            return await session.get(url, params=system._get_params(query), headers=headers, **settings)

        def start() -> IO[bytes]:
            try:
                body = Body(system.loop, request)
            except Exception as error:
                raise Changed if status_of(error) == 412 else error from None
            check(body.response.headers)
            return body.decoded(path)

        if version.endswith(_ENCODED):
            return self._cursors.read((path, version), start, offset, length)
        headers, content = self._call(
            "GET", url, headers={"Range": f"bytes={offset}-{offset + length - 1}"}, **query
        )
        check(headers)
        return bytes(content)

    def publish(self, path: str, content: IO[bytes], size: int) -> None:
        if not (body := content.read()).endswith(b"\r"):
            self.system.pipe_file(f"{self.bucket}/{self.key(path)}", body)
            return
        # gcsfs would put a bare LF and a MIME boundary next, and a server may take the CR for part of those.
        url = f"{self.system._location}/upload/storage/v1/b/{self.bucket}/o"
        headers = {"Content-Type": "application/octet-stream"}
        self._call("POST", url, uploadType="media", name=self.key(path), data=body, headers=headers)

    def begin(self, path: str) -> Pieces:
        return Streamed(self.system.open(f"{self.bucket}/{self.key(path)}", "wb", block_size=8 << 20))

    def move(self, source: str, target: str, size: int) -> None:
        names, answer = (self.bucket, self.key(source), self.bucket, self.key(target)), dict[str, Any]()
        while not answer.get("done"):
            query = {"ifGenerationMatch": "0", "rewriteToken": answer.get("rewriteToken")}
            answer = self._call(
                "POST", "b/{}/o/{}/rewriteTo/b/{}/o/{}", *names, json={}, json_out=True, **query
            )

    def remove(self, path: str, version: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            generation = version.removesuffix(_ENCODED) or None
            self._call("DELETE", "b/{}/o/{}", self.bucket, self.key(path), ifGenerationMatch=generation)
