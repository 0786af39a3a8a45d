"""Files at URLs. Any thread may call any of this.

Every URL here is in the form that `urls.admit` gives, and `options` are the job's storage options.
"""

from __future__ import annotations

import contextlib
import errno
import importlib
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

from rmr._base.options import is_url
from rmr._storage import credentials, folders, store_options, urls
from rmr._storage.stores.base import Changed, Entry, Refused, Store
from rmr._storage.stores.requests import AT_ONCE, for_each, is_denial, persist, status_of

T = TypeVar("T")

# The drivers that need more than `Driver` does for them, and the class in `stores` that does it.
_MENDED = {"SFTPFileSystem": "Sftp", "FTPFileSystem": "Ftp", "WebHDFS": "WebHdfs"}
_CHANGED = "The file was replaced, or ended early, while the job ran; run it again once the file is complete"


class Remote:
    """One job's stores in one process. They keep what is worth keeping between requests."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        self._stores: dict[tuple[int, str, str], Store] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Remote, (self.options,)

    def at(self, url: str) -> Place:
        return Place(self, *urls.cut(url, self.options))

    def store(self, root: str, outer: str) -> Store:
        # A forked child needs connections of its own.
        key = os.getpid(), root, outer
        return self._stores.get(key) or self._stores.setdefault(key, self._open(root, outer))

    def _open(self, shown: str, outer: str) -> Store:
        kind, settings = urls.driver(shown), store_options.of(shown, self.options)
        root, query = credentials.reveal(shown, self.options)
        root, bases = urls.uncached(root), {base.__name__ for base in kind.__mro__}

        if outer and bases & {"ZipFileSystem", "TarFileSystem"}:
            from rmr._storage.stores.archives import Tar, Zip

            file = self.at(outer if is_url(outer) else _local_url(outer))
            return (Zip if "ZipFileSystem" in bases else Tar)(
                self.store(file.root, file.outer), file.path, settings
            )
        if "HTTPFileSystem" in bases:
            from rmr._storage.stores.web import Web

            return Web(kind(**settings), root, query)
        if bases & {"S3FileSystem", "AzureBlobFileSystem", "GCSFileSystem"}:
            return _object_store(kind, bases, root, query, settings)
        from rmr._storage.stores.driver import Driver

        for base in bases & _MENDED.keys():
            module = importlib.import_module(f"rmr._storage.stores.{_MENDED[base].lower()}")
            return cast("Store", getattr(module, _MENDED[base])(kind, root, query, settings))
        # fsspec itself follows any other chain, and takes each link's options under its protocol.
        for link in urls.links(outer) if outer else ():
            if is_url(link):
                settings[link.partition("://")[0]] = store_options.of(link, self.options)
                store, path, _ = urls.cut(link, self.options)
                link = path.join(credentials.reveal(store, self.options))
            query += f"::{link}"
        return Driver(kind, root, query, settings)


def _local_url(path: str) -> str:
    return "file://" + os.path.abspath(os.path.expanduser(path)).replace(os.sep, "/")


def _object_store(kind: Any, bases: set[str], root: str, query: str, settings: dict[str, Any]) -> Store:
    from fsspec.config import apply_config

    bucket = kind._strip_protocol(f"{root}/key").rpartition("/")[0]
    if not bucket or any(letter in bucket for letter in "*?["):
        raise Refused("The URL must start with the name of one bucket, which may have braces but no wildcard")
    settings = apply_config(kind, {**kind._get_kwargs_from_urls(f"{root}/key"), **settings})
    if "S3FileSystem" in bases:
        from rmr._storage.stores.s3 import S3

        # botocore's ten connections would have most requests wait.
        settings["config_kwargs"] = {
            "max_pool_connections": 2 * AT_ONCE,
            **(settings.get("config_kwargs") or {}),
        }
        return S3(kind(**settings), bucket, query)
    if "GCSFileSystem" in bases:
        from rmr._storage.stores.gcs import Gcs

        return Gcs(kind(**settings), bucket, query)
    from rmr._storage.stores.azure import Azure

    return Azure(kind(**settings), bucket, query)


class Place(NamedTuple):
    """A file or folder in a store. Whatever fails there becomes an `OSError` that is free of credentials."""

    remote: Remote
    root: str
    path: str
    outer: str

    @property
    def url(self) -> str:
        return self.root + (self.path or "/" * self.root.endswith(":/")) + (self.outer and f"::{self.outer}")

    def child(self, name: str) -> Place:
        return self._replace(path=f"{self.path}/{name}")

    def as_folder(self) -> Place:
        """Without the slashes that a user may end a folder's name with."""
        return self._replace(path=self.path.rstrip("/"))

    @contextlib.contextmanager
    def opened(self) -> Iterator[Any]:
        """The store, for requests that are not to be made again."""
        try:
            yield self.remote.store(self.root, self.outer)
            return
        except ImportError:
            raise
        except Changed:
            code, message = errno.ESTALE, _CHANGED
        except Refused as error:
            code, message = errno.EIO, str(error)
        except Exception as error:
            cause = credentials.scrub(f"{type(error).__name__}: {error}", self.remote.options)
            is_missing = isinstance(error, FileNotFoundError) or status_of(error) in (404, 410)
            code = errno.ENOENT if is_missing else errno.EACCES if is_denial(error) else errno.EIO
            message = f"The request failed ({cause}); check the URL and storage_options"
        try:
            raise OSError(code, message, self.url)
        except OSError as error:
            # Error trackers show even a suppressed context.
            error.__context__ = None
            raise

    @property
    def store(self) -> Store:
        return self.ask(lambda store: store)

    def ask(self, request: Callable[[Store], T]) -> T:
        with self.opened() as store:
            return persist(request, store)

    def describe(self) -> Entry | None:
        return self.ask(lambda store: store.describe(self.path))

    def file(self) -> Entry:
        if entry := self.ask(lambda store: store.file(self.path)):
            return entry
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.url)

    def entries(self, deep: bool = False) -> dict[str, Entry]:
        """What a folder holds now, if it exists. The names of folders end in a slash. No link is followed."""
        at_once = deep and self.store.is_flat
        try:
            found = self.ask(lambda store: store.list(self.path, at_once))
        except FileNotFoundError:
            return {}
        inner = [name for name, entry in found.items() if entry.is_folder and deep and not at_once]
        for name, below in zip(
            inner, for_each(lambda name: self.child(name[:-1]).entries(True), inner), strict=True
        ):
            found.update((name + rest, entry) for rest, entry in below.items())
        return found

    def read(self, version: str, offset: int, length: int) -> bytes:
        """Fewer bytes only at the end of the file."""

        def request(store: Store) -> bytes:
            if len(content := store.read(self.path, version, offset, length)) > length:
                raise Refused("The server does not send parts of a file; download it first")
            return content

        return self.ask(request) if length else b""

    def exact_size(self, entry: Entry) -> int:
        return self.ask(lambda store: store.exact_size(self.path, entry))

    def read_exactly(self, offset: int, length: int) -> bytes:
        if len(content := self.read("", offset, length)) < length:
            raise OSError(errno.ESTALE, _CHANGED, self.url)
        return content

    def put(self, content: bytes) -> None:
        self.ask(lambda store: store.put(self.path, content))

    def remove(self, version: str = "") -> None:
        self.ask(lambda store: store.remove(self.path, version))

    def remove_empty(self, names: set[str]) -> None:
        """Removes those of these folders that are empty, the deepest first. Each name starts with a slash."""

        def remove(name: str) -> None:
            self.ask(lambda store: store.remove_folder(self.path + name))

        for depth in sorted({name.count("/") for name in names}, reverse=True):
            for_each(remove, [name for name in names if name.count("/") == depth])

    def remove_tree(self) -> None:
        found, store = self.entries(deep=True), self.store
        # Not everyone who may write may also list uploads.
        with contextlib.suppress(OSError):
            self.ask(lambda store: store.abort_uploads(self.path))
        paths, step = tuple(self.child(name).path for name in found if name[-1] != "/"), store.removes_at_once
        batches = [paths[at : at + step] for at in range(0, len(paths), step)]
        for_each(lambda batch: self.ask(lambda store: store.remove_many(batch)), batches)
        self.remove_empty({f"/{name[:-1]}" for name in found if name[-1] == "/"} | {""})


class Scratch:
    """A job's working folder in a store. Nothing can lock it, so a killed job's is left behind."""

    def __init__(self, parent: str, options: dict[str, Any]) -> None:
        folder = Remote(options).at(urls.admit(parent, options)).as_folder()
        self._place, self._owner = folder.child(f"rmr-scratch-{folders.token()}"), os.getpid()
        self.path = self._place.url
        # A folder that cannot be written fails the job before any work.
        self._place.child("started").put(b"")

    def child(self, name: str) -> str:
        return self._place.child(name).url

    make = child

    def discard(self, name: str) -> None:
        # As with a local folder, a failure to tidy up is not the job's.
        with contextlib.suppress(OSError):
            self._place.child(name).remove_tree()

    def remove(self) -> None:
        # A forked child has a copy of this object, and must leave its parent's files alone.
        if self._owner == os.getpid():
            with contextlib.suppress(OSError):
                self._place.remove_tree()
