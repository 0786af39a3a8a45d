"""What rmr asks of any store.

A path is empty for the store's root, and has a slash before each name. Names are never parsed.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import IO, Any, NamedTuple

_COUNTED_BYTES = 4 << 20


class Entry(NamedTuple):
    # None if only `describe` can tell what this is, as for a link.
    size: int | None
    # Changes whenever the file does. Only its store knows what it means.
    version: str = ""
    is_folder: bool = False
    # Whether reaching a byte takes reading all before it.
    in_order: bool = False
    # If not, the file is also `in_order`, and ends where a read comes back short.
    has_exact_size: bool = True


FOLDER = Entry(0, is_folder=True)
UNKNOWN = Entry(None)


def by_folder(entries: Iterable[tuple[str, Entry]]) -> dict[str, dict[str, Entry]]:
    """The listing of each folder that these paths imply."""
    folders: dict[str, dict[str, Entry]] = {"": {}}
    for path, entry in entries:
        if entry.is_folder:
            folders.setdefault(path, {})
        while path:
            path, _, name = path.rpartition("/")
            folders.setdefault(path, {})[name + "/" * entry.is_folder] = entry
            entry = FOLDER
    return folders


class Changed(Exception):
    """A file is not the version that a request named, or exists where none was to."""


class Refused(Exception):
    """Something that rmr will not do. The message says why, and what to do."""


class Pieces:
    """A file that is sent a piece at a time, and appears only at `complete`."""

    # With 1, pieces arrive in order.
    at_once = 1

    def size_of(self, number: int) -> int:
        return 8 << 20

    def send(self, number: int, piece: IO[bytes], size: int) -> None:
        """`number` counts from 0."""
        raise NotImplementedError

    def complete(self) -> None:
        raise NotImplementedError

    def abort(self) -> None:
        """Takes back what was sent."""


class Store:
    # An object store lists a prefix at once, and has no folders to make or renaming.
    is_flat = False
    # Whether reads of different files gain from being made at once.
    reads_ahead = True
    # How many paths are worth passing to `remove_many`.
    removes_at_once = 1

    def identity(self, path: str) -> tuple[Any, str]:
        """The store and the path, in a form that is the same however a URL spells them."""
        return self, path

    def describe(self, path: str) -> Entry | None:
        """None only if the store says that there is nothing. Links are followed."""
        raise NotImplementedError

    def file(self, path: str) -> Entry | None:
        """As `describe`, but it need not look for a folder."""
        return self.describe(path)

    def list(self, path: str, deep: bool) -> dict[str, Entry]:
        """By relative name, which ends in a slash for a folder. Only a flat store is asked for all depths."""
        raise NotImplementedError

    def real(self, path: str) -> str:
        """The same for all paths that lead to one folder."""
        return path

    def read(self, path: str, version: str, offset: int, length: int) -> bytes:
        """Fewer bytes only at the end. With no `version`, those of whichever is there."""
        raise NotImplementedError

    def exact_size(self, path: str, entry: Entry) -> int:
        """This may take reading the whole file."""
        if entry.has_exact_size:
            return entry.size or 0
        size = 0
        while (count := len(self.read(path, entry.version, size, _COUNTED_BYTES))) == _COUNTED_BYTES:
            size += count
        return size + count

    def put(self, path: str, content: bytes) -> None:
        """Writes a small file, which others may see half written unless the store is flat."""
        raise _read_only()

    def publish(self, path: str, content: IO[bytes], size: int) -> None:
        """Writes a file of up to one piece, which appears whole or not at all."""
        raise _read_only()

    def begin(self, path: str) -> Pieces:
        raise _read_only()

    def move(self, source: str, target: str, size: int) -> None:
        """A flat store keeps the source. One that can tell raises `Changed` if the target exists."""
        raise _read_only()

    def remove(self, path: str, version: str) -> None:
        """A store that can tell raises `Changed` if `version` is given and the file is another."""
        raise _read_only()

    def remove_many(self, paths: tuple[str, ...]) -> None:
        for path in paths:
            self.remove(path, "")

    def remove_folder(self, path: str) -> None:
        """Removes a folder if it is empty, or else does nothing."""

    def abort_uploads(self, path: str) -> None:
        """Drops unfinished uploads below a folder, which no listing shows."""


def _read_only() -> Refused:
    return Refused("This kind of store cannot be written; choose another")
