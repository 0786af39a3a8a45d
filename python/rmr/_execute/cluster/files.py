"""Small operations on files that the driver and the nodes share, by path or by URL."""

from __future__ import annotations

import contextlib
import errno
import os
from typing import Any

from rmr._base.options import is_url
from rmr._storage.remote import Remote
from rmr._storage.upload import Upload


class Files:
    def __init__(self, storage_options: dict[str, Any]) -> None:
        self.remote = Remote(storage_options)

    def create(self, name: str) -> Upload | _LocalFile:
        return Upload(self.remote.at(name)) if is_url(name) else _LocalFile(name)

    def write(self, name: str, content: bytes) -> None:
        if is_url(name):
            return self.remote.at(name).put(content)
        _LocalFile(name).write(content)

    def read(self, name: str, offset: int, length: int) -> bytes:
        """Exactly these bytes."""
        if is_url(name):
            return self.remote.at(name).read_exactly(offset, length)
        with open(name, "rb") as file:
            file.seek(offset)
            if len(content := file.read(length)) < length:
                raise OSError(errno.EIO, "The file was cut short while the job ran; run it again", name)
        return content

    def read_start(self, name: str, most: int | None = None) -> bytes:
        if is_url(name):
            place = self.remote.at(name)
            size, version = (entry := place.file()).size or 0, entry.version
            return place.read(version, 0, size if most is None else min(size, most))
        size = self.size(name)
        return self.read(name, 0, size if most is None else min(size, most))

    def size(self, name: str) -> int:
        return self.remote.at(name).file().size or 0 if is_url(name) else os.stat(name).st_size

    def sizes(self, folder: str) -> dict[str, int]:
        """Of the files in a folder that others are changing."""
        if is_url(folder):
            return {name: entry.size or 0 for name, entry in self.remote.at(folder).entries().items()}
        sizes = {}
        for name in os.listdir(folder):
            with contextlib.suppress(FileNotFoundError):
                sizes[name] = self.size(f"{folder}/{name}")
        return sizes

    def remove(self, name: str) -> None:
        if is_url(name):
            return self.remote.at(name).remove()
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name)


class _LocalFile:
    def __init__(self, name: str) -> None:
        self._name = name
        open(name, "wb").close()

    def write(self, content: bytes) -> None:
        with open(self._name, "ab") as file:
            file.write(content)

    def finish(self) -> None:
        pass
