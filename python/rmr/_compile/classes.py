"""The classes whose instances compiled code makes: named tuples and dataclasses with plain methods."""

from __future__ import annotations

import collections
import sys
import types

from rmr._base.code import is_library_path
from rmr._compile import source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# What stands for the default of a field that has a factory.
FACTORY = object()
_COLLECTIONS = {collections.Counter: "counter", collections.OrderedDict: "ordered_dict"}
_TUPLE_METHODS = ("count", "index")
# The modules that write the methods of such classes.
_WRITERS = ("collections", "dataclasses", "reprlib", "typing")
# A user's own versions of these are not called by compiled code, which declines to print an instance.
_HARMLESS = ("__repr__", "__str__", "__annotate__", "__annotate_func__")


def describe(kind: Any) -> tuple[dict[str, Any], list[tuple[str, bool, types.FunctionType]]] | None:
    """The fields of `Class` in src/compile/ir.rs, and its methods, each with whether it is a property."""
    if kind in _COLLECTIONS:
        return {"name": kind.__name__, "fields": [], "form": _COLLECTIONS[kind]}, []

    if is_named_tuple(kind):
        form, fields = "named_tuple", [*kind._fields]
    elif _is_plain_dataclass(kind):
        form = "frozen_dataclass" if kind.__dataclass_params__.frozen else "dataclass"
        fields = [*kind.__dataclass_fields__]
    else:
        return None
    members = {name: member for base in kind.__mro__[::-1] for name, member in vars(base).items()}
    methods = []
    for name, member in members.items():
        function = member.fget if isinstance(member, property) else member
        if isinstance(function, types.FunctionType) and not _is_made(function) and name not in _HARMLESS:
            if name.startswith("__") or name in fields:
                return None
            methods.append((name, function is not member, function))
        elif name in _TUPLE_METHODS and name not in fields and member is not getattr(tuple, name):
            return None
    return {"name": kind.__name__, "fields": fields, "form": form}, methods


def is_named_tuple(kind: Any) -> bool:
    is_tuple = type(kind) is type and issubclass(kind, tuple)
    return is_tuple and hasattr(kind, "_field_defaults") and _is_made(kind.__new__)


def _is_made(function: Any) -> bool:
    """Whether the library wrote it. What that generates is from a string, as is a command's code."""
    code = getattr(function, "__code__", None)
    if code and code.co_filename == "<string>":
        return code.co_name == "<lambda>" or source.definition(function, {}) is None
    is_library = code and is_library_path(code.co_filename)
    return bool(is_library and function.__globals__.get("__name__") in _WRITERS)


def _is_plain_dataclass(kind: Any) -> bool:
    is_bare = type(kind) is type and kind.__bases__ == (object,)
    if not is_bare or "__dataclass_fields__" not in vars(kind):
        return False
    params = kind.__dataclass_params__
    return bool(params.init and params.eq) and all(map(_is_plain_field, kind.__dataclass_fields__.values()))


def _is_plain_field(field: Any) -> bool:
    is_stored = field._field_type.name == "_FIELD" and not hasattr(type(field.default), "__get__")
    return bool(is_stored and field.init and field.compare and field.hash is None and not field.kw_only)


def constructor(kind: Any) -> tuple[str, list[Any], list[Any]]:
    """Its signature, its defaults, and each field's factory or None."""
    if is_named_tuple(kind):
        names, defaults = kind._fields, [*(kind.__new__.__defaults__ or ())]
        factories = [None] * len(names)
    else:
        missing, fields = sys.modules["dataclasses"].MISSING, kind.__dataclass_fields__.values()
        names = [*kind.__dataclass_fields__]
        factories = [None if one.default_factory is missing else one.default_factory for one in fields]
        defaults = [one.default if one.default_factory is missing else FACTORY for one in fields]
        defaults = [default for default in defaults if default is not missing]
    required = len(names) - len(defaults)
    return ", ".join(name + "=" * (at >= required) for at, name in enumerate(names)), defaults, factories
