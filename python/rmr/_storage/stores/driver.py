"""Any store that fsspec has a driver for. With no conditional reads, a file is looked at after each read."""

from __future__ import annotations

import contextlib
import datetime
import json
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from typing import IO, Any

import fsspec
from fsspec.asyn import AsyncFileSystem
from fsspec.implementations.arrow import ArrowFSWrapper

from rmr._storage.folders import token
from rmr._storage.stores.base import FOLDER, UNKNOWN, Changed, Entry, Pieces, Refused, Store
from rmr._storage.stores.requests import AT_ONCE

# What the drivers call the things that change with a file's content.
_VERSION_FIELDS = (
    *("ETag", "etag", "generation", "sha", "blob_id", "fileId", "ino"),
    *("mtime", "modificationTime", "modify", "LastModified", "last_modified"),
)
# Stands for the path while fsspec parses a URL, so that it never sees a real name.
_PLACEHOLDER = "rmr-path"
_COPY_BYTES = 1 << 20


def _version(described: dict[str, Any]) -> dict[str, Any]:
    names = [name for name in _VERSION_FIELDS if name in described] or ["created"]
    fields = {name: described.get(name) for name in ("size", *names)}
    return {
        name: str(value.timestamp() if isinstance(value, datetime.datetime) else value)
        for name, value in fields.items()
    }


def _entry(described: dict[str, Any]) -> Entry:
    if described["type"] == "directory":
        return FOLDER
    is_file = described["type"] == "file" and described.get("size") is not None
    return Entry(described["size"], json.dumps(_version(described))) if is_file else UNKNOWN


class _Connections:
    """Most drivers hold one connection, which threads cannot share. These outlast a job, as fsspec's do."""

    def __init__(self, most: int) -> None:
        self.idle: list[tuple[Any, str]] = []
        self.turns = threading.Semaphore(most)


_connections: dict[tuple[object, ...], _Connections] = {}


class Driver(Store):
    at_once = AT_ONCE

    def __init__(self, kind: Any, root: str, rest: str, settings: dict[str, Any]) -> None:
        """A file's URL is `root`, its path and `rest`. `kind` is the driver's class."""
        self._url, self._settings = f"{root}/{_PLACEHOLDER}{rest}", settings
        self._is_shareable = issubclass(kind, AsyncFileSystem)
        self.is_flat = self._is_shareable and kind._find is not AsyncFileSystem._find
        # What lies in another file may be another file by the next job.
        shared = {} if "::" in rest else _connections
        key = (os.getpid(), kind, self._url, repr(settings))
        self._connections = shared.setdefault(key, _Connections(self.at_once))
        self._made: set[str] = set()

    def connect(self) -> tuple[Any, str]:
        """A file system, and the placeholder's path in it."""
        own = {} if self._is_shareable else {"skip_instance_cache": True}
        system, template = fsspec.core.url_to_fs(self._url, **{**self._settings, **own})
        return system, template

    def _take(self) -> tuple[Any, str]:
        with contextlib.suppress(IndexError):
            return self._connections.idle.pop()
        return self.connect()

    @contextlib.contextmanager
    def using(self, *paths: str) -> Iterator[tuple[Any, ...]]:
        """A file system, and its names for these paths. One that fails is not used again."""
        with self._connections.turns:
            system, template = connection = self._take()
            system.invalidate_cache()
            try:
                yield system, *(_name(template, path) for path in paths)
            except (FileNotFoundError, Changed):
                self._connections.idle.append(connection)
                raise
            except Exception:
                # The others have most likely been cut off too.
                self._connections.idle.clear()
                raise
            self._connections.idle.append(connection)

    def identity(self, path: str) -> tuple[Any, str]:
        with self.using(path) as (system, name):
            return (type(system), getattr(system, "host", None)), f"/{name.strip('/')}".rstrip("/")

    def describe(self, path: str) -> Entry | None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), self.using(path) as (system, name):
            if (entry := _entry(system.info(name))) is UNKNOWN:
                raise Refused(
                    "The store does not tell what this is, or how large; name the file that it stands for"
                )
            return entry
        return None

    def list(self, path: str, deep: bool) -> dict[str, Entry]:
        with self.using(path) as (system, folder):
            listed = system.find(folder, detail=True).values() if deep else system.ls(folder, detail=True)
        prefix, found = f"{folder.strip('/')}/".lstrip("/"), {}
        for described in listed:
            name = described["name"].lstrip("/")
            entry = (
                UNKNOWN if described.get("islink") else FOLDER if name.endswith("/") else _entry(described)
            )
            if f"{name.rstrip('/')}/" != prefix:
                name = name.removeprefix(prefix) if deep else name.rstrip("/").rpartition("/")[2]
                found[name.rstrip("/") + "/" * entry.is_folder] = entry
        return found

    def fetch(self, system: Any, name: str, offset: int, length: int) -> bytes:
        # Arrow's wrapper, and so HDFS, would open a file that cannot seek when the range starts at 0.
        given = {"seekable": True} if isinstance(system, ArrowFSWrapper) else {}
        if type(system).cat_file is fsspec.AbstractFileSystem.cat_file and not self._is_shareable:
            # A file object reads a block further than it is asked to.
            return bytes(system.cat_file(name, offset, offset + length, block_size=64 << 10))
        return bytes(system.cat_file(name, start=offset, end=offset + length, **given))

    def read(self, path: str, version: str, offset: int, length: int) -> bytes:
        with self.using(path) as (system, name):
            content = self.fetch(system, name, offset, length)
            system.invalidate_cache()
            if not version or _version(system.info(name)) == json.loads(version):
                return content
        # Some drivers describe a file in other words than they list it.
        folder, _, last = path.rpartition("/")
        if self.list(folder, False).get(last, UNKNOWN).version != version:
            raise Changed
        return content

    def _make_parent(self, path: str) -> None:
        # On an object store this would make a bucket of a misspelt name.
        if self.is_flat or (folder := path.rpartition("/")[0]) in self._made:
            return
        with self.using(folder) as (system, name):
            # Another thread may make any one of the folders on the way just after the driver has looked.
            for _ in range(name.count("/")):
                with contextlib.suppress(Exception):
                    system.makedirs(name, exist_ok=True)
                    break
                system.invalidate_cache()
            else:
                system.makedirs(name, exist_ok=True)
        self._made.add(folder)

    def put(self, path: str, content: bytes) -> None:
        self._make_parent(path)
        with self.using(path) as (system, name):
            system.pipe_file(name, content)

    def create(self, system: Any, name: str) -> Any:
        return system.open(name, "wb")

    def publish(self, path: str, content: IO[bytes], size: int) -> None:
        draft = self._draft(path)
        with self.using(draft) as (system, name), self.create(system, name) as file:
            shutil.copyfileobj(content, file, _COPY_BYTES)
        self._adopt(draft, path, size)

    def begin(self, path: str) -> Pieces:
        draft = self._draft(path)
        # It takes no turn, or uploads could hold them all while their threads wait to read.
        system, template = self._take()

        def adopt(size: int) -> None:
            self._connections.idle.append((system, template))
            self._adopt(draft, path, size)

        return Streamed(self.create(system, _name(template, draft)), adopt)

    def _draft(self, path: str) -> str:
        """Where a file is written until it is whole."""
        self._make_parent(path)
        return path if self.is_flat else f"{path.rpartition('/')[0]}/.rmr-upload-{token()}"

    def _adopt(self, draft: str, path: str, size: int) -> None:
        if draft != path:
            self.move(draft, path, size)
        if (self.describe(path) or UNKNOWN).size != size:
            raise Refused(
                "The store did not keep all of the file; check its free space, and run the job again"
            )

    def move(self, source: str, target: str, size: int) -> None:
        self._make_parent(target)
        with self.using(source, target) as (system, old, new):
            # The usual `mv` takes a name with brackets for a pattern.
            if self.is_flat or type(system).mv is fsspec.AbstractFileSystem.mv:
                system.cp_file(old, new)
            else:
                return self.rename(system, old, new)
        if not self.is_flat:
            self.remove(source, "")

    def rename(self, system: Any, old: str, new: str) -> None:
        system.mv(old, new)

    def remove(self, path: str, version: str) -> None:
        try:
            with self.using(path) as (system, name):
                system.rm_file(name)
        except Exception as error:
            # Not every driver has a word of its own for a file that is gone.
            if not isinstance(error, FileNotFoundError) and self.describe(path):
                raise

    def remove_folder(self, path: str) -> None:
        self._made.discard(path)
        with contextlib.suppress(FileNotFoundError), self.using(path) as (system, name):
            # Some drivers' `rmdir` removes whatever the folder holds, and some have none.
            if not self.is_flat and not system.ls(name):
                (system.rm_file if type(system).rmdir is fsspec.AbstractFileSystem.rmdir else system.rmdir)(
                    name
                )


def _name(template: str, path: str) -> str:
    before, _, after = template.rpartition(_PLACEHOLDER)
    return before + path[1:] + after if path else before.rstrip("/") + after or before


class Streamed(Pieces):
    """Pieces that go to one of fsspec's files. `then` gets its size once it is closed."""

    def __init__(self, file: Any, then: Callable[[int], None] = lambda size: None) -> None:
        self._file, self._then, self._size = file, then, 0

    def send(self, number: int, piece: IO[bytes], size: int) -> None:
        shutil.copyfileobj(piece, self._file, _COPY_BYTES)
        self._size += size

    def complete(self) -> None:
        self._file.close()
        self._then(self._size)

    def abort(self) -> None:
        if isinstance(self._file, fsspec.spec.AbstractBufferedFile):
            # Such a file publishes what it holds when it is closed or dropped.
            self._file.closed = True
            self._file.discard()
        else:
            self._file.close()
