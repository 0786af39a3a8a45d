"""Tells the user's own modules from libraries, and finds those that a function imports."""

from __future__ import annotations

import contextlib
import dis
import sys
import types
from importlib.machinery import PathFinder, SourceFileLoader

import cloudpickle

from rmr._base.code import codes_in, is_library_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any


def named(name: Any) -> types.ModuleType | None:
    """The user's module of this name, if the process has imported one. A script is not a module."""
    module = sys.modules.get(name) if isinstance(name, str) and name != "__main__" else None
    if module is None or not issubclass(type(module), types.ModuleType):
        return None
    if not (_is_users(module) and _is_users(sys.modules.get(name.partition(".")[0], module))):
        return None
    by_value = cloudpickle.list_registry_pickle_by_value()
    if module.__name__ != name or any(f"{name}.".startswith(f"{each}.") for each in by_value):
        return None
    return module


def _is_users(module: types.ModuleType) -> bool:
    namespace = getattr(module, "__dict__", {})
    if file := namespace.get("__file__"):
        return file.endswith((".py", ".pyc")) and not is_library_path(file)
    if "__path__" in namespace:
        return not any(is_library_path(folder) for folder in namespace["__path__"])
    return namespace.get("__spec__") is None


@contextlib.contextmanager
def imports_within(context: Callable[[], contextlib.AbstractContextManager[None]]) -> Iterator[None]:
    """Runs the top level of each of the user's modules that is imported from now on in a `context`."""

    class Loader(SourceFileLoader):
        def exec_module(self, module: types.ModuleType) -> None:
            with context():
                super().exec_module(module)

    class Finder:
        @staticmethod
        def find_spec(*arguments: Any, **keywords: Any) -> Any:
            spec = PathFinder.find_spec(*arguments, **keywords)
            if spec and type(spec.loader) is SourceFileLoader and not is_library_path(spec.loader.path):
                spec.loader = Loader(spec.name, spec.loader.path)
            return spec

    finders: list[Any] = sys.meta_path
    finders.insert(finders.index(PathFinder) if PathFinder in finders else len(finders), Finder)
    try:
        yield
    finally:
        finders.remove(Finder)


def of_globals(function: types.FunctionType) -> types.ModuleType | None:
    """The user's module whose globals these are. A decorator may have given `__module__` another's name."""
    module = named(function.__globals__.get("__name__"))
    return module if module and vars(module) is function.__globals__ else None


def is_written_by_user(function: types.FunctionType) -> bool:
    return not is_library_path(function.__code__.co_filename)


def names_in(function: types.FunctionType) -> set[str]:
    """With its strings, since `getattr` and `import_module` take names that way."""
    codes = codes_in(function.__code__)
    return {name for code in codes for name in (*code.co_names, *code.co_consts) if isinstance(name, str)}


def operands(function: types.FunctionType, *operations: str) -> list[str]:
    steps = (step for code in codes_in(function.__code__) for step in dis.get_instructions(code))
    return [*dict.fromkeys(step.argval for step in steps if step.opname in operations)]


def imported_by(function: types.FunctionType) -> Iterator[types.ModuleType]:
    names = names_in(function)
    if not names & {"import_module", "__import__", "modules"}:
        names = set(operands(function, "IMPORT_NAME"))
    # An import may be relative to any package around the function.
    packages = (function.__globals__.get("__package__") or "").split(".")
    for name in sorted(names):
        for depth in range(len(packages) + 1):
            if module := named(".".join([*packages[:depth], name]).strip(".")):
                yield module
