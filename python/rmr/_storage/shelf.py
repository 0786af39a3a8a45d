"""Small files in one folder, at a path or a URL."""

from __future__ import annotations

import contextlib
import os

from rmr import _core
from rmr._base import platform
from rmr._base.options import is_url

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Shelf:
    def __init__(self, path: str, storage_options: dict[str, Any]) -> None:
        """A URL must be as `urls.admit` gives it."""
        self.path, self._options, self._place = path, storage_options, None
        if is_url(path):
            from rmr._storage.remote import Remote

            self._place = Remote(storage_options).at(path).as_folder()
            self.path = self._place.url

    def inner(self, name: str) -> Shelf:
        return Shelf(f"{self.path}/{name}", self._options)

    def sizes(self) -> dict[str, int]:
        """Of what it holds, if it exists. The name of a folder ends in a slash."""
        if self._place:
            return {name: entry.size or 0 for name, entry in self._place.entries().items()}
        try:
            with os.scandir(self.path) as listing:
                return {one.name + "/" * one.is_dir(): one.stat().st_size for one in listing}
        except FileNotFoundError:
            return {}

    def read(self, name: str, most: int) -> bytes | None:
        """Up to so many bytes, or None if there is no such file."""
        try:
            if self._place:
                entry = self._place.child(name).file()
                return self._place.child(name).read(entry.version, 0, min(entry.size or 0, most))
            with open(f"{self.path}/{name}", "rb") as file:
                return file.read(min(os.fstat(file.fileno()).st_size, most))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, content: bytes) -> None:
        if self._place:
            return self._place.child(name).put(content)
        try:
            with open(f"{self.path}/{name}", "wb") as file:
                file.write(content)
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}; free some space there", self.path) from None

    def sync(self, names: list[str]) -> None:
        """Makes these files outlast a power cut, as a store's do anyway."""
        if not self._place:
            for name in names:
                with open(f"{self.path}/{name}", "ab") as file:
                    os.fsync(file.fileno())
            platform.sync_directory(self.path)

    def make(self) -> None:
        if not self._place:
            os.makedirs(self.path, 0o700, exist_ok=True)

    def remove(self, name: str) -> None:
        """A file, or a folder as `sizes` names it. It may fail, and say nothing."""
        with contextlib.suppress(OSError):
            if self._place:
                place = self._place.child(name.rstrip("/"))
                place.remove_tree() if name.endswith("/") else place.remove()
            else:
                (_core.remove_tree if name.endswith("/") else os.unlink)(f"{self.path}/{name}")
