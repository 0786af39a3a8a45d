"""The wide table: every job, reader and output format, on many shapes of data, at several sizes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from .. import compare, functions
from ..datasets.numbers import DECIMALS
from ..engines import by_hand, with_rmr, with_shell
from ..engines.cold import cold
from ..jobs import Builtin, MapReduce, builtin
from ..row import Row
from ..targets import faster
from .common import (
    JOIN,
    PY_VISITS,
    PY_WORDCOUNT,
    SORT,
    SORT_LINES,
    WORDCOUNT,
    builtin_row,
    map_row,
    page_sizes_row,
    python_row,
)

UNITS = {"KB": 1e3, "MB": 1e6, "GB": 1e9}
USUAL_BYTES = 500e6
# Inputs whose text is not near that size at scale 1. A join goes by its left side, Parquet by its CSV twin.
BYTES = {
    "code": 618e6,
    "events": 155e6,
    "events-csv": 155e6,
    "events-jsonl": 360e6,
    "events-parquet": 155e6,
    "orders": 78e6,
    "small-files": 100e6,
}
DISTINCT = builtin("distinct")


class Shape(NamedTuple):
    name: str
    data: str
    job: Builtin
    comparison: compare.Comparison = compare.BYTES
    convert: str = ""
    """The command that the peers need in order to read the input."""
    command_line: bool = True


BUILTINS = [
    Shape("wordcount-text", "text", WORDCOUNT),
    *(
        Shape(f"wordcount-{kind}", f"words-{kind}", WORDCOUNT)
        for kind in ("distinct", "few", "long", "chinese")
    ),
    *(
        Shape(f"wordcount-{data}", data, WORDCOUNT)
        for data in ("code", "source-tree", "access-log", "system-logs")
    ),
    Shape("wordcount-lowercase", "words-mixed-case", builtin("wordcount", lowercase=True)),
    Shape("wordcount-pattern", "words-mixed-case", builtin("wordcount", pattern="[A-Za-z]+")),
    Shape("wordcount-ngram", "text", builtin("wordcount", ngram=2)),
    Shape("wordcount-stopwords", "text", builtin("wordcount", stopwords=tuple("etaoin")), command_line=False),
    Shape("sort-ints", "ints", SORT),
    *(
        Shape(f"sort-{kind}", f"ints-{kind}", SORT)
        for kind in ("sorted", "reversed", "equal", "repeated", "clustered", "heavy-tailed", "64-bit")
    ),
    Shape("sort-decimals", "decimals", builtin("sort", decimals=DECIMALS)),
    Shape("sort-floats", "floats", builtin("sort", decimals=None)),
    Shape("sort-reverse", "ints", builtin("sort", reverse=True)),
    Shape("sort-unique", "ints-clustered", builtin("sort", unique=True)),
    Shape("lines-random", "lines", SORT_LINES),
    *(Shape(f"lines-{kind}", f"lines-{kind}", SORT_LINES) for kind in ("short", "repeated", "prefixed")),
    *(Shape(f"lines-{data}", data, SORT_LINES) for data in ("code", "access-log", "system-logs")),
    Shape("lines-reverse", "lines", builtin("sort_lines", reverse=True)),
    Shape("lines-unique", "lines-short", builtin("sort_lines", unique=True)),
    Shape("lines-field", "events", builtin("sort_lines", field=3, sep="\t")),
    Shape("lines-field-blanks", "access-log", builtin("sort_lines", field=6)),
    Shape("lines-field-numeric", "events", builtin("sort_lines", field=4, sep="\t", numeric=True)),
    Shape("distinct-random", "lines", DISTINCT),
    Shape("distinct-repeated", "lines-repeated", DISTINCT),
    Shape("distinct-code", "code", DISTINCT),
    Shape("join", "orders,customers", JOIN, compare.UNORDERED, command_line=False),
    Shape(
        "sort-by-column",
        "events-parquet",
        builtin("sort_by", reader="parquet", key="time", output_format="parquet"),
        compare.RECORDS,
        command_line=False,
    ),
    Shape("read-small-files", "small-files", WORDCOUNT),
    Shape("read-gzip", "text-one-gz", WORDCOUNT),
    Shape("read-zstd", "text-zst", WORDCOUNT),
    Shape("read-bzip2", "text-bz2", WORDCOUNT, convert="bzip2 -dc"),
    Shape("read-xz", "text-xz", WORDCOUNT, convert="xz -dc -T0"),
    Shape("read-utf-16", "text-utf-16", WORDCOUNT, convert="iconv -f utf-16 -t utf-8"),
    Shape("read-gbk", "words-gbk", builtin("wordcount", encoding="gbk"), convert="iconv -f gbk -t utf-8"),
    *(
        Shape(f"write-{form}", "ints", builtin("sort", output_format=form), compare.RECORDS)
        for form in ("jsonl", "parquet")
    ),
    *(
        Shape(f"write-{codec}", "ints", builtin("sort", output_compression=codec), compare.DECOMPRESSED)
        for codec in ("gzip", "zstd")
    ),
]

PYTHON = [
    python_row("py-wordcount", "text", PY_WORDCOUNT),
    python_row("py-visits", "events", PY_VISITS),
    map_row("py-map"),
    Row(
        "py-sort-by",
        ["events"],
        partial(with_rmr.sort_by, functions.click_time),
        {"sorted": partial(by_hand.sort_by, functions.click_time)},
    ),
    *(page_sizes_row(f"read-{reader}", reader) for reader in ("csv", "jsonl", "parquet")),
    python_row("read-pairs", "events", MapReduce(functions.one_per_key, reader="pairs")),
    python_row("read-files", "small-files", MapReduce(functions.file_words, reader="files")),
]


def _api_row(shape: Shape) -> Row:
    row = replace(builtin_row(shape.name, shape.data, shape.job, faster(2)), comparison=shape.comparison)
    if not shape.convert:
        return row
    peers = {name: partial(with_shell.converted, shape.convert, peer) for name, peer in row.peers.items()}
    return replace(row, peers=peers)


def _cli_row(shape: Shape) -> Row:
    row = _api_row(shape)
    peers = {name: partial(cold, peer) for name, peer in row.peers.items()}
    return replace(row, rmr=partial(with_rmr.command_line, shape.job), peers=peers)


# Interface: the ending of its rows' names, and the rows.
INTERFACES = {
    "api": ("", [*map(_api_row, BUILTINS), *PYTHON]),
    "cli": (":cli", [_cli_row(shape) for shape in BUILTINS if shape.command_line]),
}


def _bytes(size: str) -> float:
    if not (parts := re.fullmatch(r"([1-9]\d*)([KMG]B)", size)):
        raise ValueError(f"{size!r} is not a size such as 1KB, 10MB or 5GB")
    return int(parts[1]) * UNITS[parts[2]]


def rows(sizes: Sequence[str], interfaces: Sequence[str]) -> Iterator[Row]:
    for interface in interfaces:
        if interface not in INTERFACES:
            raise ValueError(f"{interface!r} is not an interface: choose from {', '.join(INTERFACES)}")
        ending, unsized = INTERFACES[interface]
        for size in sizes:
            for row in unsized:
                scale = _bytes(size) / BYTES.get(row.inputs[0], USUAL_BYTES)
                yield replace(row, name=f"{row.name}@{size}{ending}", scale=scale)
