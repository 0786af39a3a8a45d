"""The classes whose instances compiled code makes: named tuples and dataclasses that add only plain methods."""

from __future__ import annotations

import collections
import sys
import types

from rmr._compile import library, source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# What stands for the default of a field that has a factory.
FACTORY = object()
_COLLECTIONS = {collections.Counter: "counter", collections.OrderedDict: "ordered_dict"}
# A user's own versions of these are not called by compiled code, which declines to print an instance.
_HARMLESS = ("__repr__", "__str__", "__annotate__", "__annotate_func__")


def describe(kind: Any) -> tuple[dict[str, Any], list[tuple[str, bool, types.FunctionType]]] | None:
    """The fields of `Class` in src/compile/ir.rs, and its methods, each with whether it is a property."""
    if kind in _COLLECTIONS:
        return {"name": kind.__name__, "fields": [], "form": _COLLECTIONS[kind]}, []
    if type(kind) is not type:
        return None
    if issubclass(kind, tuple) and hasattr(kind, "_field_defaults") and _is_made(kind.__new__):
        form, fields = "named_tuple", [*kind._fields]
    elif "__dataclass_fields__" in vars(kind) and _is_plain_dataclass(kind):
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
    return {"name": kind.__name__, "fields": fields, "form": form}, methods


def _is_made(function: Any) -> bool:
    """Whether the library wrote it. What that generates is from a string, as is a command's code."""
    code = getattr(function, "__code__", None)
    if code and code.co_filename == "<string>":
        return code.co_name == "<lambda>" or source.definition(function, {}) is None
    return bool(code and library.is_library_path(code.co_filename))


def _is_plain_dataclass(kind: Any) -> bool:
    fields, params = kind.__dataclass_fields__.values(), kind.__dataclass_params__
    are_plain = all(
        one.init and one.compare and one.hash is None and one._field_type.name == "_FIELD" for one in fields
    )
    has_bases = any(
        "__dataclass_fields__" in vars(base) or base.__module__ != "builtins" for base in kind.__mro__[1:]
    )
    has_descriptors = any(hasattr(one.default, "__get__") for one in fields)
    return bool(
        are_plain
        and params.init
        and params.eq
        and not (has_bases or has_descriptors or any(one.kw_only for one in fields))
    )


def constructor(kind: Any) -> tuple[str, list[Any], list[Any]]:
    """Its signature, its defaults, and each field's factory or None."""
    if issubclass(kind, tuple):
        names, defaults = kind._fields, [*(kind.__new__.__defaults__ or ())]  # type: ignore[attr-defined]
        factories = [None] * len(names)
    else:
        missing, fields = sys.modules["dataclasses"].MISSING, kind.__dataclass_fields__.values()
        names, factories = (
            [*kind.__dataclass_fields__],
            [None if one.default_factory is missing else one.default_factory for one in fields],
        )
        defaults = [
            FACTORY if factory else one.default for one, factory in zip(fields, factories, strict=True)
        ]
        defaults = [default for default in defaults if default is not missing]
    required = len(names) - len(defaults)
    return ", ".join(name + "=" * (at >= required) for at, name in enumerate(names)), defaults, factories
