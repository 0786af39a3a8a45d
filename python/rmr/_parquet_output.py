"""Writes a job's stored records as Parquet part files that share one schema."""

from __future__ import annotations

import io
import os
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ._arrow import Converter, Files
from ._options import default_memory, is_url

if TYPE_CHECKING:
    from ._driver import Run
    from ._stored import Stored

_GROUP_BYTES = 32 << 20


class _Widened(Exception):
    """A record needs more than the schema with which earlier ones were written."""


def write_parts(state: Run, stored: Stored) -> int:
    """Returns the bytes written."""
    parts: list[Files] = [[] for _ in range(state.job.partitions)]
    for number, name, size, _ in state.store:
        parts[number].append((name, size))
    converter = Converter(stored)

    def write_all() -> int:
        schema = converter.schema()
        return sum(_write_part(state, number, converter, files, schema) for number, files in enumerate(parts))

    # The first records nearly always show the types, which saves reading the rest twice.
    converter.see(next(converter.chunks(stored.files), []))
    try:
        return write_all()
    except _Widened:
        converter.see_all()
    return write_all()


def _write_part(state: Run, number: int, converter: Converter, files: Files, schema: Any) -> int:
    name = f"{state.destination.folder}/{state.part_name(number)}"
    group_bytes = min(max((state.options.memory or default_memory()) // 4, 1 << 20), _GROUP_BYTES)
    compression = state.options.output_compression or "snappy"
    with _RemotePart(name, state.job.storage_options) if is_url(name) else open(name, "wb") as file:
        with pq.ParquetWriter(file, schema, compression=compression, write_page_checksum=True) as writer:
            held, size = [], 0
            for chunk in converter.chunks(files):
                converter.see(chunk)
                if converter.schema() != schema:
                    raise _Widened
                held.append(converter.batch(chunk, schema))
                size += held[-1].nbytes
                if size >= group_bytes:
                    writer.write_table(pa.Table.from_batches(held))
                    held, size = [], 0
            if held:
                writer.write_table(pa.Table.from_batches(held))
        if isinstance(file, _RemotePart):
            file.upload.finish()
        else:
            file.flush()
            os.fsync(file.fileno())
        return file.tell()


class _RemotePart(io.RawIOBase):
    def __init__(self, url: str, options: dict[str, Any]) -> None:
        from . import _remote

        self.upload, self._size = _remote.create(url, options), 0

    def write(self, content: Any) -> int:
        self.upload.write(content)
        self._size += len(content)
        return len(content)

    def tell(self) -> int:
        return self._size
