"""Descriptions of jobs, which each engine translates into its own terms."""

from __future__ import annotations  # PyPy 3.9 imports this module.

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

PAGERANK_ROUNDS = 10


class Builtin(NamedTuple):
    """A job with no Python function, named and configured as in rmr."""

    name: str
    options: Mapping[str, Any]
    reader: str = "lines"
    decimals: int | None = 0
    """Digits after the point in the numbers to sort, or None for any floats. Only peers are told."""

    @property
    def suffix(self) -> str:
        """Of a peer's output file."""
        return {"gzip": ".gz", "zstd": ".zst"}.get(self.options.get("output_compression"), "")


def builtin(name: str, *, reader: str = "lines", decimals: int | None = 0, **options: object) -> Builtin:
    return Builtin(name, options, reader, decimals)


class TableJob(NamedTuple):
    """Writes the orders as Parquet: joined to the customers, sorted, grouped, or as they are."""

    csv_price: type | None = None
    """For orders in CSV, the type that their prices are read as."""
    sort_by: tuple[str, ...] = ()
    join_on: str = ""
    group_by: tuple[str, ...] = ()
    aggregates: tuple[tuple[str, str], ...] = ()
    """Beside a count of each group's rows: columns, each with the name of a reducer."""
    partition_by: str = ""
    is_jsonl: bool = False


class MapReduce(NamedTuple):
    mapper: Callable[[Any], Iterable[tuple[Any, Any]]]
    reducer: Callable[..., Any] = sum
    reader: str = "lines"
    additive: bool = True
    """The reducer adds its values, so peers add as they map."""
