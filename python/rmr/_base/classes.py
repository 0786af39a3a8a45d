"""Describes the classes that stored pickles name by number, so that a later process can find them."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import enum
import functools
import importlib

from rmr._base import pickling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_NAMED_TUPLE: Any = collections.namedtuple


def describe(key: Any, number: int) -> dict[str, Any]:
    """`key` is one of a table of classes. No code or default is kept, since those may hold secrets."""
    cls = key[0] if type(key) is tuple else key
    kind, fields = _form(cls)
    return {
        "number": f"{number:x}",
        "module": cls.__module__,
        "name": cls.__qualname__,
        "kind": kind,
        "fields": fields,
    }


def _form(cls: Any) -> tuple[str, list[Any]]:
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return "namedtuple", [*cls._fields]
    if dataclasses.is_dataclass(cls):
        flags = {"frozen ": vars(cls).get("__setattr__"), "slotted ": "__slots__" in vars(cls)}
        kind = "".join(word for word, is_set in flags.items() if is_set) + "dataclass"
        return kind, [field.name for field in dataclasses.fields(cls)]
    if issubclass(cls, enum.Enum) and all(type(one.value) in (int, str) for one in cls):
        bases = {"int ": int, "str ": str}
        kind = "".join(word for word, base in bases.items() if issubclass(cls, base))
        return kind + ("flag" if issubclass(cls, enum.Flag) else "enum"), [
            [one.name, one.value] for one in cls
        ]
    return "other", []


def restore(described: Iterable[dict[str, Any]], known: Iterable[type], table: dict[Any, int]) -> bool:
    """Adds each class to `table`: the one of its name, if that has the same fields, or else a plain one that
    does.

    Says whether none is left out. `known` are classes that may have no name to import them by.
    """
    by_name, are_all = {(cls.__module__, cls.__qualname__): cls for cls in known}, True
    for one in described:
        number, name = int(one["number"], 16), (one["module"], one["name"])
        cls = by_name.get(name) or _imported(*name)
        if cls is None or _form(cls) != (one["kind"], one["fields"]):
            cls = pickling.class_by_number(number) or _stand_in(one)
        if cls is not None:
            pickling.adopt(cls, number, table)
        are_all &= cls is not None
    return are_all


def _imported(module: str, name: str) -> type | None:
    with contextlib.suppress(ImportError, AttributeError):
        found: Any = functools.reduce(getattr, name.split("."), importlib.import_module(module))
        return found if isinstance(found, type) else None
    return None


def _stand_in(one: dict[str, Any]) -> type | None:
    (*words, kind), name, fields = one["kind"].split(" "), one["name"].rpartition(".")[2], one["fields"]
    cls: Any
    if kind == "namedtuple":
        cls = _NAMED_TUPLE(name, fields, rename=True)
    elif kind == "dataclass":
        cls = dataclasses.make_dataclass(name, fields, frozen="frozen" in words, slots="slotted" in words)
    elif kind in ("enum", "flag"):
        maker: Any = enum.Flag if kind == "flag" else enum.Enum
        cls = maker(name, dict(fields), type=int if "int" in words else str if "str" in words else None)
    else:
        return None
    # As keys, instances are grouped by their class's name.
    cls.__module__, cls.__qualname__ = one["module"], one["name"]
    return cls  # type: ignore[no-any-return]
