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


def see(shape: Shape, chunk: list[Any] | Columns) -> None:
    shape.see(chunk.extremes() if isinstance(chunk, Columns) else chunk)


def find_shape(stored: Stored) -> Shape:
    """Reads all the records. Shapes pickle, and `absorb` adds one to another."""
    shape = Shape()
    for chunk in chunks(stored):
        see(shape, chunk)
    return shape


def _has_fields(shape: Shape) -> bool:
    is_record = [*shape.examples] == [dict] or shape.lengths == {2}
    return is_record and bool(shape.fields) and not shape.has_none


def schema_of(shape: Shape) -> Any:
    if not shape.examples and not shape.has_none:
        return pa.schema([("key", pa.null()), ("value", pa.null())])
    whole = shape.arrow_type()
    if not _has_fields(shape):
        return pa.schema([("value", whole)])
    names = ["key", "value"] if shape.lengths else [field.name for field in whole]
    return pa.schema([field.with_name(name) for field, name in zip(whole, names, strict=True)])


def batch(chunk: list[Any] | Columns, shape: Shape, schema: Any) -> Any:
    if isinstance(chunk, Columns):
        if [one.type for one in chunk.arrays] == schema.types:
            return pa.record_batch([*chunk.arrays], schema=schema)
        chunk = chunk.records()
    whole = array(chunk, shape.arrow_type())
    return pa.record_batch(whole.flatten() if _has_fields(shape) else [whole], schema=schema)


def portion(stored: Stored, files: list[tuple[str, int]]) -> Stored:
    some = copy.copy(stored)
    some.files = files
    return some


def chunks(stored: Stored) -> Iterator[list[Any] | Columns]:
    """The records, by the quickest way that gives them exactly."""
    # Only typed frames have a marker in their layout.
    is_text = len(stored.layout) != len(_core.typed_layout(bytes(16)))
    for file in stored.files:
        one = portion(stored, [file])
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
    shape = find_shape(stored)
    schema = schema_of(shape)
    return pa.RecordBatchReader.from_batches(schema, (batch(one, shape, schema) for one in chunks(stored)))
