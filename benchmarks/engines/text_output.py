"""Writes pairs from Python peers in rmr's text form."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from ..task import Task


def write_pairs(pairs: Iterable[tuple[Any, Any]], task: Task) -> None:
    """Keys are all scalars, or all tuples of two."""
    rest = iter(pairs)
    first = next(rest)
    pairs = chain([first], rest)
    with task.part().open("w", encoding="utf-8") as file:
        if isinstance(first[0], tuple):
            file.writelines(f"{major}\t{minor}\t{value}\n" for (major, minor), value in pairs)
        else:
            file.writelines(f"{key}\t{value}\n" for key, value in pairs)
