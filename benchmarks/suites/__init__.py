"""The rows, by suite."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from ..row import Row
from . import (
    cluster,
    core,
    inputs,
    lambdas,
    latency,
    memory,
    notebook,
    pipelines,
    python,
    shapes,
    streaming,
    tables,
)

FIXED = {
    "core": core.ROWS,
    "latency": latency.ROWS,
    "python": python.ROWS,
    "memory": memory.ROWS,
    "inputs": inputs.ROWS,
    "tables": tables.ROWS,
    "notebook": notebook.ROWS,
    "pipelines": pipelines.ROWS,
    "streaming": streaming.ROWS,
    "cluster": cluster.ROWS,
}
NAMES = (*FIXED, "lambdas", "shapes")


def _matches(name: str, pattern: str) -> bool:
    """A pattern may stop at the suite, or before a row's size or interface."""
    return any(fnmatchcase(name, pattern + rest) for rest in ("", "/*", "@*", ":*"))


def select(patterns: Sequence[str], sizes: Sequence[str], interfaces: Sequence[str], pypy: str) -> list[Row]:
    suites = {**FIXED, "lambdas": lambdas.rows(pypy), "shapes": shapes.rows(sizes, interfaces)}
    every = [replace(row, name=f"{suite}/{row.name}") for suite, rows in suites.items() for row in rows]
    chosen: dict[str, Row] = {}
    for pattern in patterns:
        found = {row.name: row for row in every if _matches(row.name, pattern)}
        if not found:
            raise ValueError(f"no suite or row matches {pattern!r}; --list '*' prints them all")
        chosen |= found
    return list(chosen.values())
