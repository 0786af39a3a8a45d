"""Inputs other than plain lines. A reader only describes its input; a job or a loop does the reading."""

from __future__ import annotations

import itertools
import os

from rmr import _core
from rmr._base.options import choice, codec, whole
from rmr._host.frames import is_frame, opened

TYPE_CHECKING = False
if TYPE_CHECKING:
    import re
    from collections.abc import Callable, Iterable, Iterator, Sequence
    from typing import Any

    from rmr._base.keywords import Path

    Paths = Path | Sequence[Path]
    # Gives a callable its number in the job's plan, and is told whether it is the user's own.
    Enrol = Callable[[Callable[..., Any], bool], int]


class _JobDefault:
    def __repr__(self) -> str:
        return "<the job's>"


JOB_DEFAULT: Any = _JobDefault()
# What PyArrow, Polars and pandas call the bytes of a table.
_SIZES = ("nbytes", "estimated_size", "memory_usage")


class Viewable:
    """An input that can be looked at."""

    # The records of an input, up to a limit. `looking` sets it, since that needs all kinds of input.
    _look: Callable[[Any, int | None], Iterator[Any]]

    def __iter__(self) -> Iterator[Any]:
        return Viewable._look(self, None)

    def head(self, n: int = 10) -> list[Any]:
        """The first `n` records. It reads little more, and leaves them for a job."""
        return [*Viewable._look(self, whole("n", n, 0))]

    def _repr_html_(self) -> str:
        from rmr._results.views.display import input_html

        return input_html(repr(self).strip("<>"), self.head)


class Reader(Viewable):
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

    def __repr__(self) -> str:
        return f"<rmr.{self.name} input>"


class ParquetReader(Reader):
    """Its format is whole only once the files' columns are known."""

    def __init__(self, path: Paths, columns: list[str] | None) -> None:
        super().__init__("parquet", _core.Format("parquet", columns=[]), path)
        self.columns = columns


class Records(Viewable):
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

    def __iter__(self) -> Iterator[Any]:
        return self.take()

    def head(self, n: int = 10) -> list[Any]:
        count, iterator = whole("n", n, 0), self.take()
        first = [*itertools.islice(iterator, count)]
        # An object such as a queue's reader makes a new iterator each time, and yet is used up.
        if not self.is_repeatable:
            self._iterable = itertools.chain(first, iterator)
        return first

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
        return opened(self._iterable)

    def use(self) -> None:
        self._iterable = None if self._is_stream else self._iterable

    def __iter__(self) -> Iterator[Any]:
        return Viewable.__iter__(self)

    def head(self, n: int = 10) -> list[Any]:
        stream: Any = self._iterable
        if not self._is_stream or stream is None:
            return Viewable.head(self, n)
        if not hasattr(stream, "from_batches"):
            raise ValueError("looking would use up this stream of batches; pass a table or a PyArrow reader")
        batches: list[Any] = []
        while sum(map(len, batches)) < whole("n", n, 0) and (batch := next(stream, None)) is not None:
            batches.append(batch)
        self._iterable = stream.from_batches(stream.schema, itertools.chain(batches, stream))
        return Viewable.head(Frame(stream.from_batches(stream.schema, batches)), n)


def lines(path: Paths) -> Reader:
    return Reader("lines", _core.Format("lines"), path)


def jsonl(path: Paths, *, encoding: str | None = JOB_DEFAULT, errors: str = JOB_DEFAULT) -> Reader:
    """One parsed JSON value for each line that is not blank."""
    return Reader("jsonl", _core.Format("json_lines"), path, encoding, errors)


def text(
    path: Paths,
    sep: str | None = None,
    start: str | re.Pattern[str] | None = None,
    *,
    encoding: str | None = JOB_DEFAULT,
    errors: str = JOB_DEFAULT,
) -> Reader:
    """Records of several lines, each one string in which every line ending is a line feed.

    They are cut at `sep`, such as "\\n\\n" for paragraphs, or else before each line that starts with a match
    of the regular expression `start`, such as ">" for FASTA. With neither, each line is a record.

    Records of only blank lines are dropped. Blank lines at the ends of others are dropped with `sep`, and
    kept with `start`. One large file is read in parallel.
    """
    if sep is not None and start is not None:
        raise ValueError("pass sep= or start=, and not both")
    if sep is None and start is None:
        return Reader("lines", _core.Format("lines"), path, encoding, errors)
    if not isinstance(sep, str | None):
        raise TypeError(f'sep must be a string, such as "\\n\\n", not {sep!r}')
    cut = sep and sep.replace("\r\n", "\n").replace("\r", "\n")
    format = _core.Format("passages", sep=cut, start=None if start is None else _pattern(start))
    return Reader("text", format, path, encoding, errors)


def _pattern(start: Any) -> str:
    pattern, flags = getattr(start, "pattern", start), getattr(start, "flags", 0)
    if not isinstance(pattern, str) or not pattern:
        raise TypeError(f'start must be a regular expression, such as ">" or r"\\d{{4}}-", not {start!r}')
    # Those of `re.IGNORECASE` and `re.VERBOSE`, in which a comment runs to the end of its line.
    return "(?i)" * bool(flags & 2) + (f"(?x){pattern}\n" if flags & 64 else pattern)


def parquet(path: Paths, columns: Sequence[str] | None = None) -> Reader:
    """Rows as dicts. Only `columns` are read, if given. A folder such as `year=2024` is a column too.

    A UTC timestamp has `datetime.timezone.utc`, and one in a named zone a `ZoneInfo`. Nanoseconds give
    pandas' types if it is installed. A map is a list of pairs. A value that Python cannot hold, such as a
    date after 9999, is an error only when it is asked for. Page checksums are verified.

    A column may have another type in each file. A name in `columns` that no file has is an error, unless
    there are no rows.

    In a glob, folders count from the first that has a wildcard. Their column is `int` if all its values are
    plain integers, and otherwise `str`. `%` escapes are decoded, `__HIVE_DEFAULT_PARTITION__` is None, and a
    file's own column wins over a folder's.
    """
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
    """`(key, rest)` for each line that is not empty, cut at the first `sep`. Without one, `rest` is empty.

    It knows no quotes. A file is refused if its first 4 KB have no `sep`, and most lines there have another
    common separator.
    """
    return Reader("pairs", _core.Format("pairs", separator=separator(sep)), path, encoding, errors)


def separator(sep: str | bytes) -> bytes:
    if not isinstance(sep, str | bytes) or not sep:
        raise ValueError(f"sep must be a string that is not empty, not {sep!r}")
    return sep.encode() if isinstance(sep, str) else sep


def label(column: str | bytes | int) -> dict[str, Any]:
    """A column's name or index, for the plan."""
    return {"name" if isinstance(column, str) else "bytes" if isinstance(column, bytes) else "index": column}


def records(iterable: Iterable[Any]) -> Records:
    """Python objects, taken from `iterable` on the calling thread as the job needs them.

    A data frame gives its rows as dicts, and a single column its values.

    pandas' columns must each be of one type, its index is a column only if it has a name, and its periods and
    intervals come in their stored forms. Collect a Polars `LazyFrame` first. For a column of the type
    `Object`, pass `frame.iter_rows(named=True)`. A reader of batches serves one job, like an iterator.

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
