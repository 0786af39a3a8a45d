"""Other inputs in another layout, encoding or format."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from .lines import EVENT_FIELDS
from .recipe import FILE, Order, Recipe


def _pieces(path: Path, count: int) -> Iterator[bytes]:
    """Up to `count` runs of whole lines, of nearly equal size."""
    size = path.stat().st_size
    with path.open("rb") as file:
        for index in range(1, count + 1):
            if (missing := size * index // count - file.tell()) > 0:
                yield file.read(missing - 1) + file.readline()


def small_files(source: str, count: int) -> Recipe:
    def make(order: Order) -> None:
        for index, piece in enumerate(_pieces(order.source(source), order.count(count))):
            (order.folder / f"{index:07}.txt").write_bytes(piece)

    return make


def archives(source: str, count: int, suffix: str, compress: Callable[[bytes], bytes]) -> Recipe:
    def make(order: Order) -> None:
        for index, piece in enumerate(_pieces(order.source(source), count)):
            (order.folder / f"{index:03}.txt{suffix}").write_bytes(compress(piece))

    return make


def zstd(data: bytes) -> bytes:
    import pyarrow

    return pyarrow.Codec("zstd", 3).compress(data, asbytes=True)


def encoded(source: str, encoding: str) -> Recipe:
    def make(order: Order) -> None:
        with (
            order.source(source).open(encoding="utf-8") as lines,
            (order.folder / FILE).open("w", encoding=encoding) as file,
        ):
            file.writelines(lines)

    return make


def events_csv(order: Order) -> None:
    with order.source("events").open() as lines, (order.folder / "data.csv").open("w") as file:
        file.write(",".join(EVENT_FIELDS) + "\n")
        file.writelines(line.replace("\t", ",") for line in lines)


def events_jsonl(order: Order) -> None:
    with order.source("events").open() as lines, (order.folder / "data.jsonl").open("w") as file:
        for user, time, page, size in map(str.split, lines):
            record = dict(zip(EVENT_FIELDS, (user, int(time), page, int(size)), strict=True))
            file.write(json.dumps(record) + "\n")


def events_parquet(order: Order) -> None:
    from pyarrow import csv, parquet

    layout = csv.ReadOptions(column_names=EVENT_FIELDS), csv.ParseOptions(delimiter="\t")
    table = csv.read_csv(order.source("events"), *layout)
    parquet.write_table(table, order.folder / "data.parquet", row_group_size=1 << 17)
