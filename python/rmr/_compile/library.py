"""Recognises the standard library's objects by what they are, never by the name that they go by."""

from __future__ import annotations

import functools
import sys
import types

from rmr import _core
from rmr._base.code import OWN, STANDARD_LIBRARY, is_library_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BOUND_IN_C = (types.BuiltinFunctionType, types.MethodWrapperType)
_UNBOUND_IN_C = (types.MethodDescriptorType, types.WrapperDescriptorType)
_STORED = (types.GetSetDescriptorType, types.MemberDescriptorType)
_COMPARISONS = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")
# These can reach any variable, so nothing that a function reads is then sure to stay as it is.
UNBOUNDED = frozenset(
    "eval exec globals locals vars setattr delattr super __import__ importlib.import_module".split()
)


def is_followed(function: types.FunctionType) -> bool:
    """Whether its source is lowered. That of rmr's named reducers is, too."""
    path = function.__code__.co_filename
    return path.startswith(OWN) or not is_library_path(path)


def is_users(thing: Any) -> bool:
    """Whether a module, a class or an instance may run the user's code."""
    kind = type(thing)
    if issubclass(kind, types.ModuleType):
        return _is_users_module(vars(thing))
    name = (thing if issubclass(kind, type) else kind).__module__
    return name not in sys.modules or is_users(sys.modules[name])


def _is_users_module(namespace: dict[str, Any]) -> bool:
    # A library's launcher may run the user's code under its own name.
    if namespace.get("__name__") == "__main__":
        return True
    paths = [namespace["__file__"]] if namespace.get("__file__") else namespace.get("__path__")
    if paths:
        return not any(is_library_path(path) or path.startswith(OWN) for path in paths)
    is_standard = namespace.get("__name__") in sys.stdlib_module_names
    return not is_standard and getattr(namespace.get("__spec__"), "origin", None) not in (
        "built-in",
        "frozen",
    )


def is_followed_instance(thing: Any) -> bool:
    """Whether its methods are lowered, as those of rmr's own objects are."""
    is_own = type(thing).__module__.startswith("rmr.")
    return (is_own or is_users(thing)) and not issubclass(type(thing), type)


def is_proxy(thing: Any) -> bool:
    """Whether even `isinstance` would run its code."""
    members = (
        vars(base).get(name) for base in type(thing).__mro__ for name in ("__getattribute__", "__class__")
    )
    return any(type(member) in (types.FunctionType, property) for member in members)


def is_namespace(thing: Any) -> bool:
    """Whether it is one of the library's bags of attributes."""
    return type(thing) is types.SimpleNamespace or is_instance(thing, "argparse", "Namespace")


def is_enum(kind: type) -> bool:
    enum = sys.modules.get("enum")
    return bool(enum and issubclass(kind, enum.Enum))


def attributes(thing: Any) -> dict[str, Any]:
    """What its `__dict__` and its slots hold, found without running any code of its own."""
    if issubclass(type(thing), type):
        return dict(vars(thing))
    found: dict[str, Any] = {}
    for base in type(thing).__mro__:
        for name, member in vars(base).items():
            is_dict = name == "__dict__" and isinstance(member, _STORED)
            if is_dict or (type(member) is types.MemberDescriptorType and "__slots__" in vars(base)):
                try:
                    value = member.__get__(thing)
                except AttributeError:
                    continue
                found.update(value if is_dict else {name: value})
    return found


def name_of(thing: Any) -> str:
    """Its name in the table of operations, if it is a function or a class of the standard library's."""
    if type(thing) is functools._lru_cache_wrapper:
        return name_of(thing.__wrapped__) if thing.__module__ == "urllib.parse" else ""
    if isinstance(thing, types.FunctionType):
        path, module, name = (
            thing.__code__.co_filename,
            thing.__globals__.get("__name__"),
            thing.__code__.co_name,
        )
        is_standard = path.startswith(STANDARD_LIBRARY) and name == thing.__qualname__
        return _qualified(module, name) if is_standard else ""
    if isinstance(thing, type):
        is_there = getattr(sys.modules.get(thing.__module__), thing.__qualname__, None) is thing
        is_own = (is_there or thing is type(None)) and not is_users(thing)
        return _qualified(thing.__module__, thing.__qualname__) if is_own else ""
    if isinstance(thing, _UNBOUND_IN_C):
        return _member(thing.__objclass__, thing.__name__)
    if not isinstance(thing, types.BuiltinFunctionType):
        return ""
    owner = thing.__self__
    if isinstance(owner, types.ModuleType):
        return _qualified(thing.__module__, thing.__name__)
    return "str.maketrans" if thing is str.maketrans else _member(owner, thing.__name__)


def _member(owner: Any, name: str) -> str:
    return f"{own}.{name}" if isinstance(owner, type) and (own := name_of(owner)) else ""


def _qualified(module: Any, name: str) -> str:
    module = str(module).lstrip("_")
    if module.partition(".")[0] not in sys.stdlib_module_names:
        return ""
    return name if module == "builtins" else f"{module}.{name}"


def bound_method(thing: Any) -> tuple[Any, str] | None:
    """The object and the name of a method that is written in C, such as `PATTERN.match`."""
    if isinstance(thing, _BOUND_IN_C) and not isinstance(thing.__self__, type | types.ModuleType | None):
        return thing.__self__, thing.__name__
    return None


def is_known(name: str) -> bool:
    return bool(name) and _core.accepts(name, False, 0, [])


def is_instance(thing: Any, module: str, name: str) -> bool:
    """Exactly. Whoever has an instance has imported its module."""
    return type(thing) is getattr(sys.modules.get(module), name, None)


def is_flags(thing: Any) -> bool:
    return type(thing) is int or is_instance(thing, "re", "RegexFlag")


def is_calendar_names(thing: Any) -> bool:
    """Whether it is `calendar.day_name` or one of its kin, which are indexed and walked as lists are."""
    return is_instance(thing, "calendar", "_localized_day") or is_instance(
        thing, "calendar", "_localized_month"
    )


def as_compared(thing: Any) -> Any:
    """For a member of an enum that compares as an `int` or a `str` does, that. Else the thing itself."""
    kind = type(thing)
    if is_enum(kind):
        for base, plain in ((int, int.__int__), (str, str.__str__)):
            if issubclass(kind, base) and all(
                getattr(kind, name) is getattr(base, name) for name in _COMPARISONS
            ):
                return plain(thing)
    return thing


def only_reports(function: Any) -> bool:
    """Whether it is `print` or a logger's method, or the logger, none of which changes its arguments."""
    name = name_of(function) or name_of(type(function))
    return name in ("print", "warnings.warn") or name.startswith("logging.")
