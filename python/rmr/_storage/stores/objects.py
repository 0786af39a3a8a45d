"""What S3, Azure and Google Cloud Storage share: keys in a bucket, with folders only as their prefixes."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from typing import Any

from rmr._storage.stores.base import FOLDER, Entry, Store
from rmr._storage.stores.requests import is_denial


class ObjectStore(Store):
    is_flat = True
    # The name by which a URL's query picks an old version of an object.
    version_parameter: str

    def __init__(self, system: Any, bucket: str, query: str) -> None:
        """`system` is fsspec's. It signs the requests, which are made here because it parses keys."""
        self.system, self.bucket = system, bucket
        name, _, value = query.partition("=")
        self.pinned = value if name == f"?{self.version_parameter}" else None
        self._key_end = "" if self.pinned else query

    def key(self, path: str) -> str:
        return path[1:] + self._key_end

    def scan(self, prefix: str, deep: bool, page: int) -> Iterator[tuple[str, Entry]]:
        """The keys that start with `prefix`, from all pages. Those of folders end in a slash."""
        raise NotImplementedError

    def identity(self, path: str) -> tuple[Any, str]:
        return (type(self), self.bucket), path

    def describe(self, path: str) -> Entry | None:
        try:
            entry = self.file(path) if path else None
        except Exception as error:
            # Whoever may list only some prefixes is denied a key that does not exist.
            if is_denial(error) and self._is_folder(path):
                return FOLDER
            raise
        if entry and (entry.size or entry.is_folder):
            return entry
        try:
            # Some tools mark a folder with an empty object of the same name.
            return FOLDER if self._is_folder(path) else entry
        except Exception as error:
            if entry and is_denial(error):
                return entry
            raise

    def _is_folder(self, path: str) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return any(self.scan(f"{path}/"[1:], False, 100)) or not path
        return False

    def list(self, path: str, deep: bool) -> dict[str, Entry]:
        prefix = f"{path}/"[1:]
        found = {key[len(prefix) :]: entry for key, entry in self.scan(prefix, deep, 1000) if key != prefix}
        return {name: FOLDER if name.endswith("/") else entry for name, entry in found.items()}

    def put(self, path: str, content: bytes) -> None:
        self.publish(path, io.BytesIO(content), len(content))

    def remove_folder(self, path: str) -> None:
        self.remove(f"{path}/", "")
