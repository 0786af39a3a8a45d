"""The members of a zip or tar file that lies in any other store.

A member's version says where in the archive it is, so only the listing reads the archive's directory.
"""

from __future__ import annotations

import functools
import io
import json
import posixpath
import struct
import tarfile
import threading
import zipfile
from collections.abc import Iterator
from typing import IO, Any, cast

import fsspec

from rmr._storage.stores.base import FOLDER, UNKNOWN, Changed, Entry, Refused, Store, by_folder
from rmr._storage.stores.cursors import Cursors

_BUFFER_BYTES = 2 << 20
# A member's own header in a zip file. It ends with the lengths of the two fields that follow it.
_ZIP_HEADER = struct.Struct("<26xHH")
_MOST_LINKS = 40


class _Window(io.RawIOBase):
    """The bytes of one version of a file, up to `end`."""

    def __init__(self, store: Store, path: str, version: str, position: int, end: int) -> None:
        self._read = functools.partial(store.read, path, version)
        self._position, self._end = position, end

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max((0, self._position, self._end)[whence] + offset, 0)
        return self._position

    def readall(self) -> bytes:
        return self.read(max(self._end - self._position, 0)) or b""

    def readinto(self, buffer: Any) -> int:
        if (length := min(len(buffer), self._end - self._position)) <= 0:
            return 0
        if len(content := self._read(self._position, length)) != length:
            raise Changed
        buffer[:length] = content
        self._position += length
        return length


class _Archive(Store):
    def __init__(self, outer: Store, path: str, settings: dict[str, Any]) -> None:
        self._outer, self._path, self._settings = outer, path, settings
        self._cursors, self._lock = Cursors(), threading.Lock()
        self._folders: dict[str, dict[str, Entry]] | None = None

    def members(self, version: str, size: int) -> Iterator[tuple[str, Entry]]:
        raise NotImplementedError

    def read_member(self, where: list[Any], offset: int, length: int) -> bytes:
        raise NotImplementedError

    def window(self, version: str, start: int, end: int) -> IO[bytes]:
        window = _Window(self._outer, self._path, version, start, end)
        return io.BufferedReader(window, max(min(end - start, _BUFFER_BYTES), 1))

    def _index(self) -> dict[str, dict[str, Entry]]:
        with self._lock:
            if self._folders is None:
                self._folders = self._read_index()
            return self._folders

    def _read_index(self) -> dict[str, dict[str, Entry]]:
        whole = self._outer.describe(self._path)
        if whole is None or whole.is_folder:
            return {}
        members = self.members(whole.version, self._outer.exact_size(self._path, whole))
        # `tar` writes `./a`, which would pass for a hidden name.
        return by_folder(
            (posixpath.normpath(f"/{name.lstrip('/')}").rstrip("/"), one) for name, one in members
        )

    def describe(self, path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        entry = FOLDER if path in self._index() else self._index().get(folder, {}).get(name)
        if entry is UNKNOWN:
            raise Refused("The member is encrypted, sparse, or no file of this archive; unpack it first")
        return entry

    def list(self, path: str, deep: bool) -> dict[str, Entry]:
        return self._index().get(path, {})

    def read(self, path: str, version: str, offset: int, length: int) -> bytes:
        if not version and not (version := (self.describe(path) or UNKNOWN).version):
            raise Changed
        size, *where = json.loads(version)
        return self.read_member(where, offset, min(length, size - offset)) if offset < size else b""


class Zip(_Archive):
    def members(self, version: str, size: int) -> Iterator[tuple[str, Entry]]:
        window = cast("IO[bytes]", _Window(self._outer, self._path, version, 0, size))
        with zipfile.ZipFile(window) as archive:
            members = sorted(archive.infolist(), key=lambda member: member.header_offset)
            ends = [*(member.header_offset for member in members[1:]), archive.start_dir]
        for member, end in zip(members, ends, strict=False):
            fields = [member.file_size, member.compress_size, member.compress_type, member.CRC]
            where = json.dumps([member.file_size, version, member.header_offset, end, *fields])
            entry = Entry(member.file_size, where, in_order=member.compress_type != zipfile.ZIP_STORED)
            yield member.filename, FOLDER if member.is_dir() else UNKNOWN if member.flag_bits & 1 else entry

    def read_member(self, where: list[Any], offset: int, length: int) -> bytes:
        member = zipfile.ZipInfo()
        version, start, end, member.file_size, member.compress_size, member.compress_type, member.CRC = where

        def unpack() -> IO[bytes]:
            stored = self.window(version, start, end)
            stored.read(sum(_ZIP_HEADER.unpack(stored.read(_ZIP_HEADER.size))))
            return cast("IO[bytes]", zipfile.ZipExtFile(stored, "r", member))

        if member.compress_type == zipfile.ZIP_STORED and length < member.file_size:
            header = self._outer.read(self._path, version, start, _ZIP_HEADER.size)
            first = start + _ZIP_HEADER.size + sum(_ZIP_HEADER.unpack(header))
            return self._outer.read(self._path, version, first + offset, length)
        # Asking for a byte past the end checks the CRC, and lets the stream go.
        is_last = offset + length == member.file_size
        content = self._cursors.read((version, start), unpack, offset, length + is_last)
        if len(content) != length:
            raise Refused("The archive is truncated or corrupt; fetch it again")
        return content


class Tar(_Archive):
    def __init__(self, outer: Store, path: str, settings: dict[str, Any]) -> None:
        super().__init__(outer, path, settings)
        named = "gzip" if path.lower().endswith(".tgz") else fsspec.utils.infer_compression(path)
        self._compression = settings.get("compression") or named
        # Out of order, each member would be decompressed from the archive's start.
        self.reads_ahead = not self._compression

    def _unpacked(self, version: str, size: int) -> IO[bytes]:
        stored = self.window(version, 0, size)
        decompress = fsspec.compression.compr[self._compression]
        return cast("IO[bytes]", decompress(stored, mode="rb")) if self._compression else stored

    def members(self, version: str, size: int) -> Iterator[tuple[str, Entry]]:
        stream = self._unpacked(version, size)
        archive = tarfile.TarFile(fileobj=stream, tarinfo=_StrictHeader)
        members = {posixpath.normpath(member.name): member for member in archive}
        # The checksum is at the end.
        while self._compression and stream.read(_BUFFER_BYTES):
            pass
        for name, member in members.items():
            for _ in range(_MOST_LINKS):
                if member.issym() or member.islnk():
                    folder = posixpath.dirname(member.name) if member.issym() else ""
                    member = members.get(posixpath.normpath(posixpath.join(folder, member.linkname)), member)
            where = json.dumps([member.size, version, size, member.offset_data])
            if member.isreg() and not member.issparse():
                yield name, Entry(member.size, where, in_order=bool(self._compression))
            else:
                # A folder that a link leads to is read under its own name.
                yield name, FOLDER if member.isdir() else UNKNOWN

    def read_member(self, where: list[Any], offset: int, length: int) -> bytes:
        version, size, start = where
        if not self._compression:
            return self._outer.read(self._path, version, start + offset, length)
        content = self._cursors.read(version, lambda: self._unpacked(version, size), start + offset, length)
        if len(content) != length:
            raise Changed
        return content


class _StrictHeader(tarfile.TarInfo):
    """`tarfile` takes a damaged or missing header for the archive's end, which is a block of zeros."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise Refused(f"The archive is truncated or corrupt ({error}); fetch it again") from None
