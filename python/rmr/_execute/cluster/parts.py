"""Tasks that join the reduce tasks' segments into part files.

Every attempt writes the same bytes to the same place, so two at once do no harm.
"""

from __future__ import annotations

import errno
import io
import os
import zlib
from collections.abc import Iterator
from typing import Any

from rmr._base.options import is_url
from rmr._execute.cluster.files import Files
from rmr._execute.tasks import Session
from rmr._storage import store_options

# A file, and the offset and length of some of its bytes.
Extent = tuple[str, int, int]
# A part file, an offset in it, and what goes there.
Fill = tuple[str, int, list[Extent]]

# Nodes that write one file must not share a page or a stripe of it.
_ALIGNMENT = 1 << 20
_LEAST_TASK = 16 << 20
_READ_BYTES = 8 << 20
# S3 takes 10,000 pieces of 5 MB to 5 GB, and a smaller last one.
_LEAST_PIECE, _USUAL_PIECE = 5 << 20, 2 << 30


def plan_fills(parts: dict[str, list[tuple[str, int]]], slots: int, cuts_parts: bool) -> list[list[Fill]]:
    """About one list for each slot. `parts` has each file's segments and their sizes."""
    total = sum(size for segments in parts.values() for _, size in segments)
    share = -(-max(total // slots, _LEAST_TASK) // _ALIGNMENT) * _ALIGNMENT
    tasks: list[list[Fill]] = []
    room = 0
    for part, segments in parts.items():
        rest, offset = [(name, 0, size) for name, size in reversed(segments) if size], 0
        while True:
            if room <= 0:
                tasks.append([])
                room = share
            extents = _take(rest, -(-room // _ALIGNMENT) * _ALIGNMENT if cuts_parts else total)
            tasks[-1].append((part, offset, extents))
            # Even a tiny part costs a request or a sync.
            offset, room = offset + _length(extents), room - max(_length(extents), _ALIGNMENT)
            if not rest:
                break
    return tasks


def _length(extents: list[Extent]) -> int:
    return sum(length for _, _, length in extents)


def _take(stack: list[Extent], wanted: int) -> list[Extent]:
    """Removes up to `wanted` bytes from extents that are listed last first."""
    taken = []
    while stack and wanted:
        name, offset, length = stack.pop()
        if length > wanted:
            stack.append((name, offset + wanted, length - wanted))
        taken.append((name, offset, min(length, wanted)))
        wanted -= taken[-1][2]
    return taken


def _chunks(files: Files, name: str, start: int, end: int) -> Iterator[bytes]:
    return (files.read(name, at, min(_READ_BYTES, end - at)) for at in range(start, end, _READ_BYTES))


def read(files: Files, extents: list[Extent]) -> Iterator[bytes]:
    """Whoever copies the start of a segment checks all of it. Stores have their own checks."""
    for name, start, length in extents:
        if start or is_url(name):
            yield from _chunks(files, name, start, start + length)
            continue
        checksum = 0
        for chunk in _chunks(files, name, 0, length):
            checksum = zlib.crc32(chunk, checksum)
            yield chunk
        for chunk in _chunks(files, name, length, files.size(name)):
            checksum = zlib.crc32(chunk, checksum)
        if checksum.to_bytes(4, "little") != files.read(f"{name}.crc", 0, 4):
            raise OSError(errno.EIO, "A scratch file is damaged; check tmp_dir's disk, and run again", name)


def fill_task(session: Session, fills: list[Fill]) -> None:
    """Writes into files that the driver has created on a shared file system."""
    files = Files(session.host.storage_options)
    for part, offset, extents in fills:
        try:
            with open(part, "r+b") as file:
                # A later job for the same output has a file of the same name.
                session.check_running()
                file.seek(offset)
                file.writelines(read(files, extents))
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            error.filename = error.filename or part
            raise


def upload_task(session: Session, fills: list[Fill]) -> None:
    """Writes whole parts to a store, where a file appears only once it is finished."""
    files = Files(session.host.storage_options)
    for part, _, extents in fills:
        if _length(extents) >= _LEAST_PIECE and _share_s3(files, part, session.shared):
            _copy_within_s3(session, files, part, extents)
            continue
        file = files.create(part)
        for chunk in read(files, extents):
            file.write(chunk)
        session.check_running()
        file.finish()


def _share_s3(files: Files, *urls: str) -> bool:
    """Whether both are in S3 with the same credentials, so that one client can copy between them."""
    one, other = (store_options.of(url, files.remote.options) for url in urls)
    return one == other and all(
        url.startswith(("s3://", "s3a://")) and "@" not in url.split("/")[2] for url in urls
    )


def s3_pieces(extents: list[Extent]) -> list[list[Extent]]:
    """S3 copies a piece that is one extent. Extents too small for that are gathered, to be uploaded."""
    rest, pieces = extents[::-1], []
    while rest:
        length = rest[-1][2]
        pieces.append(_take(rest, _USUAL_PIECE if length > 2 * _USUAL_PIECE else max(length, _LEAST_PIECE)))
    return pieces


def _copy_within_s3(session: Session, files: Files, part: str, extents: list[Extent]) -> None:
    pieces, place = s3_pieces(extents), files.remote.at(part)

    def add(upload: Any, number: int) -> None:
        name, offset, length = pieces[number][0]
        if length < _LEAST_PIECE:
            content = b"".join(read(files, pieces[number]))
            upload.send(number, io.BytesIO(content), len(content))
            return
        with (source := files.remote.at(name)).opened() as store:
            upload.copy(number, store.origin(source.path), offset, length)

    with place.opened() as store:
        store.assemble(place.path, len(pieces), add, session.check_running)
