"""Finishes the named reducers for the values that the engine cannot fold. Each is given how many were
emitted.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any


def total(values: Sequence[Any], _: int) -> Any:
    """Adds in input order, which keeps rounding the same however the job was split."""
    items = iter(values)
    result = _widened(next(items))
    if (decimal := sys.modules.get("decimal")) and isinstance(result, decimal.Decimal):
        # Python's `sum` starts from zero, which rounds even a lone term.
        result = 0 + result
    for value in items:
        if type(result) is list:
            result += value
        elif _kind(result) == "i":
            result = _add_integers(result, _widened(value))
        else:
            result = result + value
    return result


def _kind(value: Any) -> str:
    """NumPy's letter for the type of an array, a Series or their like."""
    return getattr(getattr(value, "dtype", None), "kind", "")


def _is_polars(value: Any) -> bool:
    return "polars" in sys.modules and isinstance(
        value, sys.modules["polars"].Series | sys.modules["polars"].DataFrame
    )


def _widened(array: Any) -> Any:
    """In their own types, small integers would wrap, booleans stop at True, and half floats at 65,504."""
    if _is_polars(array):
        polars = sys.modules["polars"]
        narrow = ["Boolean", "Int8", "Int16", "Int32", "UInt8", "UInt16", "UInt32"]
        casts = {getattr(polars, name): polars.Int64 for name in narrow}
        return array.cast(casts if hasattr(array, "columns") else casts.get(array.dtype, array.dtype))
    if hasattr(array, "iloc") and array.ndim == 2:
        return array.apply(_widened)
    kind = _kind(array)
    if kind == "u" and array.dtype.itemsize == 8 and (array >= 2**63).any():
        return array.astype(object)
    if kind in ("b", "i", "u"):
        # pandas has types of its own for columns with gaps.
        return array.astype("Int64" if hasattr(array.dtype, "na_value") else "int64")
    return array.astype("float64") if kind == "f" and array.dtype.itemsize == 2 else array


def _add_integers(one: Any, other: Any) -> Any:
    added = one + other
    has_wrapped = _kind(added) == "i" and (((one ^ added) & (other ^ added)) < 0).any()
    return one.astype(object) + other if has_wrapped else added


def mean(values: Sequence[Any], count: int) -> Any:
    return total(values, count) / count


def least(values: Sequence[Any], _: object) -> Any:
    return _extreme(min, values)


def most(values: Sequence[Any], _: object) -> Any:
    return _extreme(max, values)


def _extreme(pick: Callable[[Any], Any], values: Sequence[Any]) -> Any:
    try:
        return pick(values)
    except TypeError:
        if any(value is None for value in values):
            raise TypeError("None is among the values, and has no order; emit no pair for it") from None
        raise


def between(share: float | None, values: Sequence[Any], count: int) -> Any:
    """A quantile, from the two values around it. With no `share`, the median."""
    low, high = values
    place = (count - 1) * (0.5 if share is None else share)
    if share is None and not hasattr(low, "isoformat"):
        return (low + high) / 2
    exact = next((type(one) for one in values if type(one).__name__ == "Decimal"), None)
    return low + (high - low) * (exact(repr(share)) * (count - 1) - int(place) if exact else place % 1)


def in_column(
    column: Any, fold: Callable[[Sequence[Any], int], Any], values: Sequence[Any], count: int
) -> Any:
    try:
        return fold(values, count)
    except TypeError as error:
        raise TypeError(f"the values of the column {column!r} do not go together: {error}") from error
