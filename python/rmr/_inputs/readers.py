"""Inputs other than plain lines. A reader only describes its input; a job does the reading."""

from __future__ import annotations

import os
import sys

from rmr import _core
from rmr._base.options import choice, codec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence
    from typing import Any

    from rmr._base.options import Path

    Paths = Path | Sequence[Path]
    # Gives a callable its number in the job's plan, and is told whether it is the user's own.
    Enrol = Callable[[Callable[..., Any], bool], int]


class _JobDefault:
    def __repr__(self) -> str:
        return "<the job's>"


JOB_DEFAULT: Any = _JobDefault()
# What PyArrow, Polars and pandas call the bytes of a table.
_SIZES = ("nbytes", "estimated_size", "memory_usage")


class Reader:
    """Files, and how to make records of them. `name` is that of the function that made it."""

    def __init__(
        self,
        name: str,
        format: _core.Format,
        path: Paths,
        encoding: Any = JOB_DEFAULT,
        errors: Any = JOB_DEFAULT,
    ) -> None:
        self.name, self._format = name, format
        self.paths: list[Any] = list(path) if isinstance(path, list | tuple) else [path]
        self.encoding = encoding if encoding is JOB_DEFAULT else codec(encoding)
        self.errors = errors if errors is JOB_DEFAULT else choice("errors", errors, ("strict", "replace"))

    def format(self, enrol: Enrol) -> _core.Format:
        return self._format

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("a job reads this; to see its records, use rmr.map(reader).head()")

    def __repr__(self) -> str:
        return f"<rmr.{self.name} input>"


class ParquetReader(Reader):
    """Its format is whole only once the files' columns are known."""

    def __init__(self, path: Paths, columns: list[str] | None) -> None:
        super().__init__("parquet", _core.Format("parquet", columns=[]), path)
        self.columns = columns


class Records:
    def __init__(self, iterable: Iterable[Any]) -> None:
        self._iterable: Iterable[Any] | None = iterable
        self.is_repeatable = hasattr(iterable, "__len__") and not hasattr(iterable, "__next__")

    def take(self) -> Iterator[Any]:
        if self._iterable is None:
            raise ValueError(
                "an earlier job has used up this iterator; pass a list, or call rmr.records with a new one"
            )
        iterator = iter(self._iterable)
        if iterator is self._iterable:
            if getattr(iterator, "gi_frame", True) is None:
                raise ValueError("this generator is already used up; call rmr.records with a new one")
            self._iterable = None
        return iterator

    def __repr__(self) -> str:
        return "<rmr.records input>"


class Frame(Records):
    """Anything with `__arrow_c_stream__`. Each job opens a stream of its own."""

    def __init__(self, frame: Any) -> None:
        super().__init__(frame)
        self._is_stream = hasattr(frame, "__next__") or hasattr(frame, "read_next_batch")
        # Only a table that is in memory knows its size. A query would have to be run again.
        self.is_repeatable = hasattr(type(frame), "columns") and any(
            hasattr(type(frame), name) for name in _SIZES
        )

    def open(self) -> _core.Frame:
        if self._iterable is None:
            raise ValueError(
                "an earlier job has used up this stream of batches; pass a table, or a new stream"
            )
        _refuse_objects(self._iterable)
        try:
            return _core.Frame(self._iterable)
        except (TypeError, ValueError, NotImplementedError) as error:
            advice = (
                'give each column one type, or pass its rows, as in rmr.records(frame.to_dict("records"))'
            )
            raise TypeError(f"the data frame has no form in Arrow ({error}); {advice}") from error

    def use(self) -> None:
        self._iterable = None if self._is_stream else self._iterable


def _refuse_objects(frame: Any) -> None:
    """Polars gives Arrow the addresses of Python objects, as bytes that nothing marks."""
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(frame, polars.DataFrame | polars.Series):
        return
    is_column = isinstance(frame, polars.Series)
    for name, kind in [(frame.name, frame.dtype)] if is_column else frame.schema.items():
        if kind == polars.Object:
            records = "series.to_list()" if is_column else "frame.iter_rows(named=True)"
            raise TypeError(
                f"the column {name!r} holds Python objects, which have no form in Arrow; "
                f"drop or convert it, or pass rmr.records({records})"
            )


def lines(path: Paths) -> Reader:
    return Reader("lines", _core.Format("lines"), path)


def jsonl(path: Paths, *, encoding: str | None = JOB_DEFAULT, errors: str = JOB_DEFAULT) -> Reader:
    """One parsed JSON value for each line that is not blank."""
    return Reader("jsonl", _core.Format("json_lines"), path, encoding, errors)


def parquet(path: Paths, columns: Sequence[str] | None = None) -> Reader:
    """Rows as dicts. Only `columns` are read, if given. A folder such as `year=2024` is a column too."""
    if isinstance(columns, str):
        raise TypeError(f"columns must be a list of names, such as [{columns!r}]")
    names = None if columns is None else [*dict.fromkeys(columns)]
    if not all(isinstance(name, str) for name in names or ()):
        raise TypeError(f"columns must be a list of names, not {columns!r}")
    return ParquetReader(path, names)


def files(path: Paths, *, encoding: str | None = JOB_DEFAULT, errors: str = JOB_DEFAULT) -> Reader:
    """One `(path, text)` record for each file, which must fit in memory."""
    return Reader("files", _core.Format("whole"), path, encoding, errors)


def pairs(
    path: Paths, sep: str = "\t", *, encoding: str | None = JOB_DEFAULT, errors: str = JOB_DEFAULT
) -> Reader:
    """`(key, rest)` for each line that is not empty, cut at the first `sep`. Without one, `rest` is empty."""
    return Reader("pairs", _core.Format("pairs", separator=separator(sep)), path, encoding, errors)


def separator(sep: str | bytes) -> bytes:
    if not isinstance(sep, str | bytes) or not sep:
        raise ValueError(f"sep must be a string that is not empty, not {sep!r}")
    return sep.encode() if isinstance(sep, str) else sep


def label(column: str | bytes | int) -> dict[str, Any]:
    """A column's name or index, for the plan."""
    return {"name" if isinstance(column, str) else "bytes" if isinstance(column, bytes) else "index": column}


def is_frame(thing: object) -> bool:
    """A `Result` and a pandas `Series` can give Arrow too, but iterate as what they hold."""
    is_series = hasattr(thing, "iloc") and getattr(thing, "ndim", 2) == 1
    return hasattr(thing, "__arrow_c_stream__") and not is_series and not hasattr(thing, "bad_records")


def records(iterable: Iterable[Any]) -> Records:
    """Python objects, taken from `iterable` on the calling thread as the job needs them.

    A data frame gives its rows as dicts, and a single column its values.

    >>> list(rmr.map(rmr.records(range(3)), mapper=lambda n: n * n))
    [0, 1, 4]
    """
    if isinstance(iterable, str | bytes | os.PathLike):
        raise TypeError(
            "rmr.records takes a collection of records; pass a path to the job itself, or a list of lines"
        )
    if is_frame(iterable):
        return Frame(iterable)
    if hasattr(type(iterable), "collect") and not hasattr(iterable, "__iter__"):
        raise TypeError(f"a {type(iterable).__name__} has no records yet; pass what its collect() returns")
    if not hasattr(iterable, "__iter__") and not hasattr(iterable, "__getitem__"):
        raise TypeError(f"rmr.records takes an iterable, not {type(iterable).__name__}")
    return Records(iterable)
