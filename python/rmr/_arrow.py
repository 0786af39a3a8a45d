"""A job's records as Arrow batches of one schema, in bounded memory.

Pairs have the columns `key` and `value`, dicts their own fields, and any other record is a `value`.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from . import _core
from ._errors import require
from ._host import Host
from ._options import is_url

pa = require("pyarrow", "parquet", "Arrow data")

from ._arrow_types import Shape, array  # noqa: E402

if TYPE_CHECKING:
    from ._stored import Stored

# Names and sizes.
Files = list[tuple[str, int]]

_TEXT_BLOCK = 4 << 20
# The engine makes columns of a whole file at once.
_LARGEST_AS_COLUMNS = 64 << 20


class Columns:
    """Records that needed no Python objects: one array, or two for pairs."""

    def __init__(self, *arrays: Any) -> None:
        self.arrays = arrays

    def _join(self, columns: list[list[Any]]) -> list[Any]:
        return columns[0] if len(columns) == 1 else [*zip(*columns, strict=True)]

    def records(self) -> list[Any]:
        return self._join([one.to_pylist() for one in self.arrays])

    def extremes(self) -> list[Any]:
        """Two records that call for the same types as all of them do."""
        import pyarrow.compute as pc

        return self._join(
            [
                [*pc.min_max(one).as_py().values()] if one.type == pa.int64() else [one[0].as_py()] * 2
                for one in self.arrays
            ]
        )


class Converter:
    """`schema` holds every chunk that `see` was given."""

    def __init__(self, stored: Stored) -> None:
        self._stored, self._shape = stored, Shape("value")

    def see(self, chunk: list[Any] | Columns) -> None:
        self._shape.see(chunk.extremes() if isinstance(chunk, Columns) else chunk)

    def see_all(self) -> None:
        for chunk in self.chunks(self._stored.files):
            self.see(chunk)

    def _has_fields(self) -> bool:
        shape = self._shape
        is_record = [*shape.examples] == [dict] or shape.lengths == {2}
        return is_record and bool(shape.fields) and not shape.has_none

    def schema(self) -> Any:
        if not self._shape.examples and not self._shape.has_none:
            return pa.schema([("key", pa.null()), ("value", pa.null())])
        whole = self._shape.arrow_type()
        if not self._has_fields():
            return pa.schema([("value", whole)])
        names = ["key", "value"] if self._shape.lengths else [field.name for field in whole]
        return pa.schema([field.with_name(name) for field, name in zip(whole, names, strict=True)])

    def batch(self, chunk: list[Any] | Columns, schema: Any) -> Any:
        if isinstance(chunk, Columns):
            if [one.type for one in chunk.arrays] == schema.types:
                return pa.record_batch([*chunk.arrays], schema=schema)
            chunk = chunk.records()
        whole = array(chunk, self._shape.arrow_type())
        return pa.record_batch(whole.flatten() if self._has_fields() else [whole], schema=schema)

    def chunks(self, files: Files) -> Iterator[list[Any] | Columns]:
        """The records in some of the store's files, by the quickest way that gives them exactly."""
        is_text = len(self._stored.layout) != len(_core.typed_layout(bytes(16)))
        for file in files:
            one = copy.copy(self._stored)
            one.files = [file]
            batches = filter(None, one.batches())
            if not (first := next(batches, None)):
                continue
            if is_text:
                yield from (_parse(block, first[0]) for block in _blocks(one))
            elif columns := _numeric_columns(one, first[0]):
                yield columns
            else:
                yield first
                yield from batches


def _numeric_columns(stored: Stored, first: Any) -> Columns | None:
    is_numeric = type(first) is tuple and len(first) == 2 and {*map(type, first)} <= {int, float}
    if not is_numeric or stored.files[0][1] > _LARGEST_AS_COLUMNS or not _has_numpy():
        return None
    columns = [column for column, _ in stored.engine(_core.usable_cores())[0].columns()]
    return None if any(column is None for column in columns) else Columns(*map(pa.array, columns))


def _has_numpy() -> bool:
    import importlib.util

    return importlib.util.find_spec("numpy") is not None


def _blocks(stored: Stored) -> Iterator[bytes]:
    """A built-in job's text, in runs of whole lines that lack the last line end."""
    [(name, size)], held = stored.files, bytearray()
    for offset in range(0, size, _TEXT_BLOCK):
        length = min(_TEXT_BLOCK, size - offset)
        if is_url(name):
            read = Host(stored.storage_options, {}).read_at(name, offset, length)
        else:
            with open(name, "rb") as file:
                file.seek(offset)
                read = file.read(length)
        lines, found, rest = read.rpartition(b"\n")
        if found:
            yield bytes(held) + lines
            held.clear()
        held += rest
    stored.check()


def _parse(block: bytes, like: Any) -> list[Any] | Columns:
    """Lines, as records of the same form as `like`."""
    import pyarrow.compute as pc

    lines = pc.split_pattern(pa.array([block], pa.binary()), "\n").flatten()
    if isinstance(like, tuple):
        halves = pc.split_pattern(lines, "\t", max_splits=1, reverse=True)
        texts = [pc.list_element(halves, place) for place in (0, 1)]
    else:
        texts, like = [lines], [like]
    pairs = [*zip(texts, like, strict=True)]
    texts = [text if isinstance(one, bytes) else text.cast(pa.string()) for text, one in pairs]
    if isinstance(like[-1], str | bytes):
        return Columns(*texts)
    *keys, numbers = texts
    keys = [key if isinstance(like[0], str | bytes) else key.cast(pa.int64()) for key in keys]
    try:
        return Columns(*keys, numbers.cast(pa.int64()))
    except pa.ArrowInvalid:
        from ._rare import number

        exact = [*map(number, numbers.to_pylist())]
        return [*zip(keys[0].to_pylist(), exact, strict=True)] if keys else exact


def reader(stored: Stored) -> Any:
    """A `pyarrow.RecordBatchReader`. The records are read twice, first to find their types."""
    converter = Converter(stored)
    converter.see_all()
    schema = converter.schema()
    batches = (converter.batch(chunk, schema) for chunk in converter.chunks(stored.files))
    return pa.RecordBatchReader.from_batches(schema, batches)
