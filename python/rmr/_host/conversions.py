"""Conversions of the less common types, which the binding leaves to Python."""

from __future__ import annotations

import collections
import datetime
import decimal
import enum
import itertools
import math
from collections.abc import Mapping

from rmr import _core
from rmr._base.errors import JobError, UnfitKey, UnfitRecord, shown
from rmr._host import natives
from rmr._host.arrays import Arrays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_MOST_DRAINED = 100_000_000


def column(record: Any, label: Any) -> Any:
    if isinstance(record, str | bytes):
        raise _no_column(record, label)
    if isinstance(label, str):
        record = natives.fields_of(record) or record
    try:
        return record[label]
    except KeyError:
        raise _no_column(record, label) from None


def _no_column(record: Any, label: Any) -> UnfitRecord:
    if isinstance(record, str | bytes):
        return UnfitRecord(
            "a line has no columns; read the file with rmr.csv or rmr.pairs, or pass a function"
        )
    return UnfitRecord(f"there is no column {label!r}; choose among {shown(list(record))}")


def cells(record: Any, labels: tuple[Any, ...], required: int) -> dict[Any, Any]:
    """Those of these columns that the record has, which must include the first `required`."""
    row = record if isinstance(record, Mapping) else natives.fields_of(record)
    if isinstance(record, tuple | list):
        halves = zip(("key", "value"), record if len(record) == 2 else (), strict=False)
        places = range(-len(record), len(record))
        row = {**dict(halves), **(row or {}), **{label: record[label] for label in labels if label in places}}
    elif row is None:
        row = {"value": record}
    for label in labels[:required] if isinstance(record, Mapping) else labels:
        if label in row:
            continue
        if isinstance(record, Mapping | str | bytes) or natives.fields_of(record):
            raise _no_column(natives.fields_of(record) or record, label)
        raise UnfitRecord(f"{shown(record)} has no column {label!r}; emit dicts, named tuples or dataclasses")
    return {label: row[label] for label in labels if label in row}


def row(record: Any) -> dict[str, Any]:
    """A record that is to be merged with another."""
    fields = dict(record) if isinstance(record, Mapping) else natives.fields_of(record)
    if fields is None or not all(type(name) is str for name in fields):
        raise JobError(
            f"merge=True joins rows whose columns have names, not {shown(record)}; map them to dicts first"
        )
    return fields


def drained(iterator: Any) -> list[Any] | None:
    """The items of one of Python's own iterators, such as `map`, unless it is known to be endless."""
    kind = type(iterator)
    if kind.__module__ not in ("builtins", "itertools") or kind.__name__ in (
        "count",
        "cycle",
        "repeat",
        "generator",
    ):
        return None
    if kind is itertools.groupby:
        # Each group ends when the next is taken.
        iterator = ((key, [*group]) for key, group in iterator)
    items = [*itertools.islice(iterator, _MOST_DRAINED + 1)]
    if len(items) > _MOST_DRAINED:
        raise TypeError(
            f"the iterator {shown(iterator)} has over {_MOST_DRAINED:,} items; yield them in turn"
        )
    return items


def instant(unit: int, ticks: int) -> Any:
    import numpy

    return numpy.int64(ticks).view(f"M8[{_core.INSTANT_UNITS[unit]}]")


def items_of(result: Any) -> Iterable[Any]:
    """What a mapper's result stands for, where that is no list, tuple, string, dict or iterator."""
    if isinstance(result, Arrays):
        return result
    if isinstance(result, set | frozenset):
        return iter(natives.sorted_set(result))
    is_one = isinstance(result, str | bytes | bytearray | memoryview | Mapping | type)
    is_array = hasattr(result, "__array__") or hasattr(result, "typecode")
    return iter((result,) if is_one or is_array or not hasattr(result, "__iter__") else result)


def instance(kind: Any, content: Any) -> Any:
    """What compiled code stored as a class and a tuple or a dict. As with pickle, no `__init__` is called."""
    if issubclass(kind, dict):
        return kind(content)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, content)
    made = object.__new__(kind)
    for name, value in zip(kind.__dataclass_fields__, content, strict=True):
        object.__setattr__(made, name, value)
    return made


def addend(value: Any) -> Any:
    """A value to be summed. NumPy's scalars become Python's, whose sums are exact."""
    if value is None or isinstance(value, str | bytes | tuple):
        advice = (
            "convert it with int() or float(), or with types= in rmr.csv"
            if isinstance(value, str | bytes)
            else "emit numbers or arrays"
        )
        raise TypeError(f"the value {shown(value)} cannot be summed; {advice}")
    value = natives.exact(value)
    if isinstance(value, decimal.Decimal):
        return decimal.Decimal(value)
    return int(value) if isinstance(value, bool) else value


def key_parts(key: Any, must_hash: bool = True) -> tuple[str, Any]:
    """The form in which the binding writes a key that is no plain scalar or container."""
    if isinstance(key, datetime.date | datetime.time | datetime.timedelta):
        return natives.time_parts(key)
    if natives.is_numpy(key, "datetime64") or natives.is_numpy(key, "timedelta64"):
        return natives.numpy_time_parts(key)
    plain = natives.scalar(key)
    if isinstance(plain, str):
        return "str", plain.encode(errors="surrogatepass")
    if isinstance(plain, bytes | float | bool):
        return "plain", plain
    if isinstance(plain, int | decimal.Decimal):
        return _number_parts(decimal.Decimal(plain))
    if (parts := _compared_by(key, must_hash)) is not None:
        return "object", parts
    advices: dict[type, str] = {
        list: "tuple(key)",
        set: "frozenset(key)",
        dict: "tuple(key.items())",
        bytearray: "bytes(key)",
    }
    advice = advices.get(type(key), "str(key) or a tuple of its fields")
    raise UnfitKey(
        f"{shown(key)} cannot be a key; use {advice}. Keys to group or sort by are None, numbers, str, "
        "bytes, dates, times, enums, UUIDs, IP addresses, paths, and tuples, frozen sets and frozen "
        "dataclasses of these"
    )


def _compared_by(key: Any, must_hash: bool) -> tuple[Any, ...] | None:
    """The name of its kind, and then values that are equal and in order just when such keys are."""
    kind = type(key)
    name = f"{kind.__module__}.{kind.__qualname__}"
    if isinstance(key, enum.Enum):
        return name, key.value if isinstance(key, enum.Flag) else (
            kind._member_names_.index(key.name),
            key.name,
        )
    if natives.is_a(key, "uuid", "UUID"):
        return "uuid.UUID", key.bytes
    if natives.is_a(key, "pathlib", "PureWindowsPath"):
        return "pathlib.PureWindowsPath", *(part.lower() for part in key.parts)
    if natives.is_a(key, "pathlib", "PurePath"):
        return "pathlib.PurePosixPath", *key.parts
    if natives.is_named_by_text(key):
        # An interface is an address too, but its text also has its network.
        return (
            "ipaddress",
            key.version,
            getattr(key, "network_address", key).packed,
            str(key),
            hasattr(key, "hosts"),
        )
    # Only the methods that the decorator wrote are known to compare the fields, and they have no file.
    is_generated = getattr(getattr(kind.__eq__, "__code__", None), "co_filename", "") == "<string>"
    if (
        hasattr(kind, "__dataclass_fields__")
        and is_generated
        and (kind.__hash__ is not None or not must_hash)
    ):
        import dataclasses

        owner = next(base for base in kind.__mro__ if "__eq__" in vars(base))
        return name, *(getattr(key, field.name) for field in dataclasses.fields(owner) if field.compare)
    return None


def _not_finite(exact: decimal.Decimal) -> float:
    """`float` alone refuses a signalling NaN."""
    return math.nan if exact.is_nan() else float(exact)


def _number_parts(exact: decimal.Decimal) -> tuple[str, Any]:
    if not exact.is_finite():
        return "plain", _not_finite(exact)
    if abs(exact.adjusted()) > 10**9:
        raise TypeError(f"{shown(exact)} cannot be a key; its exponent is beyond a billion")
    below = float(exact)
    if decimal.Decimal.from_float(below) > exact:
        below = math.nextafter(below, -math.inf)
    is_wide = 2**53 <= abs(below) <= 2**64
    distance = math.floor(exact) - int(below) if is_wide else 0
    is_exact = exact == (int(below) + distance if is_wide else decimal.Decimal.from_float(below))
    return "number", (below + 0.0, distance, None if is_exact else str(exact))


def plain(value: Any, depth: int = 0) -> Any:
    """The built-in value that is written in this one's place. A `bytearray` is the text of a number."""
    if depth > _core.MAX_VALUE_DEPTH:
        raise JobError(
            f"a value is nested over {depth - 1} deep or holds itself, so it has no text form; flatten it"
        )
    if type(value).__name__ == "NAType":
        return None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta) or natives.is_numpy(value, "timedelta64"):
        return _duration(key_parts(value)[1])
    value = natives.scalar(value)
    if value is None or isinstance(value, str | bytes | float | bool):
        return value
    if isinstance(value, enum.Enum):
        return plain(value.value, depth + 1)
    if natives.is_named_by_text(value):
        return str(value)
    if (fields := natives.fields_of(value)) is not None:
        return natives.Fields({name: plain(item, depth + 1) for name, item in fields.items()})
    if isinstance(value, int | decimal.Decimal):
        exact = decimal.Decimal(value)
        return bytearray(str(exact).encode()) if exact.is_finite() else _not_finite(exact)
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, Mapping):
        return {_name(key, depth): plain(item, depth + 1) for key, item in value.items()}
    if natives.is_numpy(value, "datetime64"):
        return str(value)
    if natives.is_numpy(value, "ndarray") or hasattr(value, "typecode"):
        return plain(natives.listed(value), depth + 1)
    if isinstance(value, set | frozenset):
        value = natives.sorted_set(value)
    if isinstance(value, list | tuple | collections.deque):
        items = [*map(plain, value, [depth + 1] * len(value))]
        return tuple(items) if isinstance(value, tuple) else items
    raise JobError(
        f"the type {type(value).__name__} has no form as text or JSON: {shown(value)}; "
        "emit a str, tuple or dict "
        "in its place, or pass no output and iterate the Result"
    )


def _duration(nanoseconds: int | None) -> str:
    """ISO 8601, in seconds alone."""
    if nanoseconds is None:
        return "NaT"
    seconds, rest = divmod(abs(nanoseconds), 10**9)
    return f"{'-' * (nanoseconds < 0)}PT{seconds}{f'.{rest:09}'.rstrip('.0')}S"


def _name(key: Any, depth: int) -> Any:
    name = plain(key, depth + 1)
    return name.decode() if isinstance(name, bytearray) else name
