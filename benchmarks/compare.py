"""Ways to digest an output folder, strictest first. Outputs agree when their digests are equal."""

import hashlib
import heapq
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote

from .datasets.tables import as_integers


class Comparison(NamedTuple):
    text: str
    digest: Callable[[list[Path]], str]


def _hash(chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def _chunks(parts: list[Path], opener: Callable[[Path], BinaryIO]) -> Iterator[bytes]:
    for part in parts:
        with opener(part) as file:
            while chunk := file.read(1 << 20):
                yield chunk


def _bytes(parts: list[Path]) -> str:
    return _hash(_chunks(parts, lambda part: part.open("rb")))


def _decompressed(parts: list[Path]) -> str:
    import pyarrow

    return _hash(_chunks(parts, lambda part: pyarrow.input_stream(str(part), compression="detect")))


def _hash_table(table: Any) -> str:
    import pyarrow.csv

    text = io.BytesIO()
    pyarrow.csv.write_csv(table, text)
    return _hash([text.getvalue()])


def _records(parts: list[Path], convert: Callable[[Any], Any] = lambda table: table) -> str:
    import pyarrow.json
    import pyarrow.parquet

    def is_parquet(part: Path) -> bool:
        with part.open("rb") as file:
            return file.read(4) == b"PAR1"

    read = pyarrow.parquet.read_table if is_parquet(parts[0]) else pyarrow.json.read_json
    return _hash_table(convert(pyarrow.concat_tables(map(read, parts))))


def _folders(parts: list[Path]) -> str:
    import pyarrow.parquet

    def read(part: Path) -> Any:
        name, value = unquote(part.parent.name).split("=")
        table = pyarrow.parquet.ParquetFile(part).read()
        table = table.select([column for column in table.column_names if column != name])
        return table.append_column(name, pyarrow.repeat(value, len(table)))

    return _hash_table(pyarrow.concat_tables(map(read, parts)).sort_by("id"))


def _merged(parts: list[Path]) -> str:
    with ExitStack() as stack:
        files = [stack.enter_context(part.open("rb")) for part in parts]
        return _hash(line.removesuffix(b"\n").removesuffix(b"\t") + b"\n" for line in heapq.merge(*files))


def _unordered(parts: list[Path]) -> str:
    total = 0
    for part in parts:
        with part.open("rb") as file:
            total += sum(map(hash, file))
    return str(total)


BYTES = Comparison("bytes", _bytes)
DECOMPRESSED = Comparison("bytes once decompressed", _decompressed)
RECORDS = Comparison("column names and records, in order", _records)
FOLDERS = Comparison("records, each with its folder", _folders)
AS_INTEGERS = Comparison(
    "records, with dates and decimals as integers", partial(_records, convert=as_integers)
)
# Hadoop Streaming ends a line that has no value with a tab; a shell pipeline does not.
MERGED = Comparison("bytes once the sorted parts are merged and a closing tab is dropped", _merged)
UNORDERED = Comparison("lines, in any order", _unordered)
