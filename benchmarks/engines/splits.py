"""Cuts an input into pieces for the hand-written peers. A piece is a call that returns its records."""

import csv
import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ..task import CORES, files_under

Split = Callable[[], Iterable[Any]]


def _lines(path: Path, start: int, end: int) -> list[str]:
    """Those that begin in the range."""
    with path.open("rb") as file:
        if start:
            file.seek(start - 1)
            file.readline()
        block = file.read(max(0, end - file.tell()))
        if block and not block.endswith(b"\n"):
            block += file.readline()
    return block.decode().splitlines()


def _csv(path: Path, start: int, end: int) -> Iterable[dict[str, str]]:
    """Takes the short cut of assuming that no field holds a line break."""
    rows = csv.reader(_lines(path, start, end))
    names = next(csv.reader(_lines(path, 0, 1)) if start else rows)
    # Faster than `csv.DictReader`. PyPy 3.9 has no `strict`.
    return (dict(zip(names, row)) for row in rows)  # noqa: B905


def _jsonl(path: Path, start: int, end: int) -> Iterable[Any]:
    return map(json.loads, _lines(path, start, end))


def _pairs(path: Path, start: int, end: int) -> Iterable[list[str]]:
    return (line.split("\t", 1) for line in _lines(path, start, end))


def _row_group(path: Path, index: int) -> list[dict[str, Any]]:
    import pyarrow.parquet

    return pyarrow.parquet.ParquetFile(path).read_row_group(index, use_threads=False).to_pylist()


def _whole_files(paths: list[Path]) -> Iterable[tuple[str, str]]:
    return ((str(path), path.read_text("utf-8")) for path in paths)


def _by_row_group(paths: list[Path], size: int) -> list[Split]:
    import pyarrow.parquet

    counts = {path: pyarrow.parquet.read_metadata(path).num_row_groups for path in paths}
    return [partial(_row_group, path, index) for path, count in counts.items() for index in range(count)]


def _by_file(paths: list[Path], size: int) -> list[Split]:
    count = 2 * CORES
    return [partial(_whole_files, paths[first::count]) for first in range(count)]


def _by_bytes(read: Callable[[Path, int, int], Iterable[Any]], paths: list[Path], size: int) -> list[Split]:
    lengths = {path: path.stat().st_size for path in paths}
    size = min(size, sum(lengths.values()) // CORES + 1)
    return [
        partial(read, path, start, min(start + size, length))
        for path, length in lengths.items()
        for start in range(0, length, size)
    ]


READERS = {
    "lines": partial(_by_bytes, _lines),
    "csv": partial(_by_bytes, _csv),
    "jsonl": partial(_by_bytes, _jsonl),
    "pairs": partial(_by_bytes, _pairs),
    "parquet": _by_row_group,
    "files": _by_file,
}


def splitter(reader: str, folder: Path, mebibytes: int) -> Callable[[], list[Split]]:
    """Does the imports now and leaves the listing and cutting for the timed part."""
    if reader == "parquet":
        import pyarrow.parquet  # noqa: F401
    return lambda: READERS[reader](files_under(folder), mebibytes << 20)
