"""The largest of a result's records."""

from __future__ import annotations

import contextlib
import heapq

from rmr import _core
from rmr._base.errors import shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._results.stored import Stored


def top(stored: Stored, n: int, method: str, are_printed: bool) -> list[tuple[Any, Any]]:
    """If the values `are_printed` by a command, those that are numbers rank as such, above other text."""
    if are_printed:
        return heapq.nlargest(
            n, stored.pairs(method), key=lambda pair: _Rank((pair[0], _printed_rank(pair[1])))
        )
    best = stored.scan(_core.usable_cores()).top(n, None)
    return heapq.nlargest(n, stored.pairs(method), key=_Rank) if best is None else best


def top_by(stored: Stored, n: int, key: Any) -> list[Any]:
    """`key` is a function, a column or a list of columns. Equal records stay in their order."""
    from rmr._host.conversions import cells

    columns = () if callable(key) else (*key,) if isinstance(key, list | tuple) else (key,)
    if not callable(key) and not (columns and all(isinstance(column, str | int) for column in columns)):
        raise TypeError(
            f"key must be a function, a column's name or index, or a list of columns, not {key!r}"
        )
    if isinstance(key, str | int):
        best = stored.scan(_core.usable_cores()).top(n, {"name" if isinstance(key, str) else "index": key})
        if best is not None:
            return best

    def rank(record: Any) -> list[Any]:
        parts = cells(record, columns, len(columns)).values() if columns else [key(record)]
        return [(False, 0) if _is_missing(part) else (True, part) for part in parts]

    return heapq.nlargest(n, stored, key=rank)


def printed_number(text: str | bytes) -> Any:
    """The number that the text is, or else the text."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return text


def _printed_rank(text: str | bytes) -> tuple[bool, Any]:
    number = printed_number(text)
    if number is not text and number == number:
        return True, number
    return False, text.encode() if isinstance(text, str) else text


class _Rank:
    """Orders pairs by value, with NaN lowest, and equal values by key, backwards."""

    __slots__ = ("key", "value")

    def __init__(self, pair: tuple[Any, Any]) -> None:
        self.key, self.value = pair

    def __lt__(self, other: _Rank) -> bool:
        missing = [_is_missing(self.value), _is_missing(other.value)]
        if missing[0] != missing[1]:
            return missing[0]
        try:
            if not missing[0] and self.value != other.value:
                return bool(self.value < other.value)
        except (TypeError, ValueError):
            raise TypeError(
                f"the values {shown(self.value)} and {shown(other.value)} have no order; pick a number from "
                "each with rmr.map first, or use rmr.sort_by(result, key=...)"
            ) from None
        try:
            return _core.sort_key(self.key) > _core.sort_key(other.key)
        except TypeError:  # The pairs of `rmr.map` can start with anything.
            return repr(self.key) > repr(other.key)


def _is_missing(value: Any) -> bool:
    # NumPy's scalars answer with a boolean of their own, but an array answers with an array.
    return value is None or (getattr(value, "ndim", 0) == 0 and bool(value != value))
