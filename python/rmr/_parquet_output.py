"""Writes a job's stored records as Parquet part files that share one schema."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from . import _arrow
from ._arrow_types import Shape
from ._options import default_memory, is_url

if TYPE_CHECKING:
    from ._driver import Run
    from ._stored import Stored

_GROUP_BYTES = 16 << 20


class _Widened(Exception):
    """A record needs more than the schema with which earlier ones were written."""


def write_parts(state: Run, stored: Stored) -> int:
    """Returns the bytes written."""
    options, folder = state.options, state.destination.folder
    parts = [_arrow.portion(stored, []) for _ in range(state.job.partitions)]
    for number, name, size, _ in state.store:
        parts[number].files.append((name, size))

    def write_all(shape: Shape) -> int:
        return sum(
            write_part(
                part, shape, f"{folder}/{state.part_name(number)}", options.output_compression, options.memory
            )
            for number, part in enumerate(parts)
        )

    # The first records nearly always show the types, which saves reading the rest twice.
    shape = Shape()
    _arrow.see(shape, next(_arrow.chunks(stored), []))
    with contextlib.suppress(_Widened):
        return write_all(shape)
    return write_all(_arrow.find_shape(stored))


def write_part(stored: Stored, shape: Shape, name: str, compression: str | None, memory: int | None) -> int:
    """Writes all of `stored` to a path or URL, and returns the file's size."""
    schema, compression = _arrow.schema_of(shape), compression or "snappy"
    group_bytes = min(max((memory or default_memory()) // 4, 1 << 20), _GROUP_BYTES)
    with _RemotePart(name, stored.storage_options) if is_url(name) else open(name, "wb") as file:
        with pq.ParquetWriter(file, schema, compression=compression, write_page_checksum=True) as writer:
            # Each row group is encoded while the next is gathered.
            with ThreadPoolExecutor(1) as encoder:
                encoding = None
                for group in _row_groups(stored, shape, group_bytes):
                    if encoding:
                        encoding.result()
                    encoding = encoder.submit(writer.write_table, group)
                if encoding:
                    encoding.result()
        if isinstance(file, _RemotePart):
            file.upload.finish()
        else:
            file.flush()
            os.fsync(file.fileno())
        return file.tell()


def _row_groups(stored: Stored, shape: Shape, group_bytes: int) -> Iterator[Any]:
    schema, held, size = _arrow.schema_of(shape), [], 0
    for chunk in _arrow.chunks(stored):
        _arrow.see(shape, chunk)
        if _arrow.schema_of(shape) != schema:
            raise _Widened
        held.append(_arrow.batch(chunk, shape, schema))
        size += held[-1].nbytes
        if size >= group_bytes:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


class _RemotePart(io.RawIOBase):
    def __init__(self, url: str, options: dict[str, Any]) -> None:
        from . import _remote

        self.upload, self._size = _remote.create(url, options), 0

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self.upload.write(content)
        self._size += len(content)
        return len(content)

    def tell(self) -> int:
        return self._size
