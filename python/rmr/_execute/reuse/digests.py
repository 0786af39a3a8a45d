"""Digests of functions and values, with all that they reach, which are the same in any process.

They leave out where code stands in its file. Libraries are not entered: they are noted, and their versions
count.
"""

from __future__ import annotations

import collections
import contextlib
import dis
import functools
import hashlib
import importlib.util
import itertools
import os
import sys
import types

from rmr import _core
from rmr._base.code import codes_in, is_library_path
from rmr._compile import library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_CODE = (
    "argcount posonlyargcount kwonlyargcount flags code names varnames freevars cellvars exceptiontable"
).split()
# What Python notes in a class about its source, or adds to it as it is used.
_INCIDENTAL = frozenset(
    """__dict__ __weakref__ __module__ __doc__ __firstlineno__ __slotnames__ __dataclass_fields__
    __dataclass_params__ __annotations__ __annotate_func__ __annotations_cache__ _abc_impl _value2member_map_
    _hashable_values_""".split()
)
_ENVIRONMENT = frozenset(("environ", "environb", "getenv", "getenvb"))
_ANY_NAME = frozenset(("getattr", "vars", "__dict__", "globals", "eval", "exec"))
_DISPATCHER = getattr(functools.singledispatch(repr), "__code__", None)


class Digester:
    def __init__(self) -> None:
        self._codec = _core.Codec(self._of_object, bytes, is_canonical=True)
        # By `id`, each object with its digest. Until that is known, its place among them stands for it.
        self._seen: dict[int, tuple[Any, bytes]] = {}
        self._names: set[str] = set()
        self._modules: dict[str, types.ModuleType] = {}
        self.classes: list[type] = []
        self.packages: set[str] = set()
        # The digest of each of the user's globals, by its name, to say which one changed.
        self.globals: dict[str, bytes] = {}
        # The environment variables that are read, or None if any may be.
        self.variables: set[str] | None = set()

    def digest(self, thing: Any) -> bytes:
        return hashlib.sha256(self._codec.encode(thing)).digest()

    def digest_all(self, things: Any) -> bytes:
        """For items too many to encode at once."""
        total, rest = hashlib.sha256(), iter(things)
        while some := [*itertools.islice(rest, 1024)]:
            total.update(self._codec.encode(some))
        return total.digest()

    def modules(self) -> bytes:
        """Of the variables in the user's modules that any code so far may ask for by name."""
        found: dict[tuple[str, str], bytes] = {}
        while waiting := [
            (module, name)
            for module in self._modules.values()
            for name in sorted(vars(module))
            if (module.__name__, name) not in found
            and (name in self._names or (self._names & _ANY_NAME and not name.startswith("__")))
        ]:
            for module, name in waiting:
                found[module.__name__, name] = self.globals[f"{module.__name__}.{name}"] = self.digest(
                    vars(module)[name]
                )
        return self.digest(sorted(found.items()))

    def _of_object(self, thing: Any) -> bytes:
        """The codec calls this for all that is not plain data."""
        if id(thing) not in self._seen:
            self._seen[id(thing)] = thing, b"%d" % len(self._seen)
            self._seen[id(thing)] = thing, self.digest(self._parts(thing))
        return self._seen[id(thing)][1]

    def _parts(self, thing: Any) -> Any:
        kind = type(thing)
        if kind in (list, tuple, set, frozenset, dict):
            # It is too deep for the codec, or holds itself.
            items = [*map(self.digest, thing.items() if kind is dict else thing)]
            return kind.__name__, sorted(items) if kind in (set, frozenset) else items
        if kind is types.CodeType:
            return [getattr(thing, f"co_{name}", None) for name in _CODE], thing.co_consts
        if kind is types.FunctionType:
            return self._function(thing)
        if issubclass(kind, types.ModuleType):
            return self._module(thing)
        if issubclass(kind, type):
            return self._class(thing)
        if thing is os.environ or thing is getattr(os, "environb", None):
            return "the environment"
        if kind in (types.MethodType, types.BuiltinMethodType):
            return self._method(thing)
        if kind in (staticmethod, classmethod, functools._lru_cache_wrapper):
            return kind, thing.__wrapped__
        if kind is property:
            return thing.fget, thing.fset, thing.fdel
        if kind is functools.cached_property:
            return kind, thing.func
        if kind is types.MappingProxyType:
            return dict(thing)
        if kind in (bytearray, memoryview) or kind.__name__ == "PickleBuffer":
            return hashlib.sha256(memoryview(thing).tobytes("A")).digest()
        if kind.__name__ == "Result" and kind.__module__ == "rmr":
            return thing._stored().identity()
        return kind, library.attributes(thing) if library.is_users(thing) else None, self._reduced(thing)

    def _reduced(self, thing: Any) -> Any:
        """What a pickle would hold. Only a tag lets a function have what none can, such as a lock or a
        connection.
        """
        if isinstance(thing, set | frozenset):
            return frozenset(thing)
        if isinstance(thing, collections.Counter):
            return dict(thing)
        try:
            reduce = (
                sys.modules["copyreg"].dispatch_table.get(type(thing)) if "copyreg" in sys.modules else None
            )
            reduced = reduce(thing) if reduce else thing.__reduce_ex__(5)
        except Exception:
            return None
        if isinstance(reduced, str):
            return reduced
        return reduced[:3], [self.digest_all(items or ()) for items in reduced[3:5]]

    def _note(self, module: object) -> None:
        package = str(module).partition(".")[0]
        if package not in sys.stdlib_module_names and package != "rmr":
            self.packages.add(package)

    def _module(self, module: types.ModuleType) -> str:
        if library.is_users(module):
            self._modules[module.__name__] = module
        else:
            self._note(module.__name__)
        return module.__name__

    def _class(self, cls: type) -> Any:
        if not library.is_users(cls):
            self._note(cls.__module__)
            # One that a library made for the user, as `make_dataclass` does, cannot be told by its name.
            if (
                getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls
                or not cls.__flags__ & 1 << 9
            ):
                return cls.__module__, cls.__qualname__
        self.classes.append(cls)
        members = {name: member for name, member in vars(cls).items() if name not in _INCIDENTAL}
        annotations = {name: str(kind) for name, kind in vars(cls).get("__annotations__", {}).items()}
        return cls.__qualname__, type(cls), cls.__bases__, sorted(members.items()), annotations

    def _method(self, method: Any) -> Any:
        owner, name = method.__self__, getattr(method, "__name__", "")
        # A library's own object, as behind `random.random`, has a state that differs in each process.
        if getattr(sys.modules.get(type(owner).__module__), name, None) is method and not library.is_users(
            owner
        ):
            return type(owner), name
        return owner, getattr(method, "__func__", name)

    def _function(self, function: Any) -> Any:
        code, cells = function.__code__, []
        if code is _DISPATCHER:
            return dict(function.registry)
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):
                cells.append(cell.cell_contents)
        held = cells, function.__defaults__, function.__kwdefaults__
        if is_library_path(code.co_filename):
            self._note(module := function.__globals__.get("__name__"))
            # A library's decorator or factory makes functions that differ only in what they hold.
            return (
                module,
                code.co_name,
                function.__qualname__,
                held if cells or "<" in function.__qualname__ else None,
            )
        steps = [step for inner in codes_in(code) for step in dis.get_instructions(inner)]
        self._names |= {step.argval for step in steps if type(step.argval) is str}
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        if names & {"globals", "eval", "exec"}:
            names |= {name for name in function.__globals__ if not name.startswith("_")}
        reached = {
            name: self.digest(function.__globals__[name])
            for name in sorted(names & function.__globals__.keys())
        }
        self.globals |= reached
        self._note_variables(function, steps, cells)
        return code, held, vars(function), reached, [*self._imports(function, steps)]

    def _note_variables(self, function: Any, steps: list[dis.Instruction], cells: list[Any]) -> None:
        """Only a name that is written where the environment is read tells that no other variable is."""
        readers = {id(getattr(os, name, None) or os) for name in _ENVIRONMENT} - {id(os)}
        if readers & {*map(id, [*cells, *(function.__defaults__ or ())])}:
            self.variables = None
        for at, step in enumerate(steps):
            is_named = (
                step.opname.startswith(("LOAD_", "IMPORT_"))
                and type(step.argval) is str
                and step.opname != "LOAD_CONST"
            )
            if is_named and (
                step.argval in _ENVIRONMENT or id(function.__globals__.get(step.argval)) in readers
            ):
                rest = [
                    one for one in steps[at + 1 : at + 6] if one.argval != "get" and one.opname != "PUSH_NULL"
                ]
                name = rest[0].argval if rest and rest[0].opname == "LOAD_CONST" else None
                is_whole = all(
                    one.opname.startswith(("LOAD_CONST", "LOAD_SMALL", "CALL", "PRECALL", "BINARY_SUB"))
                    or one.argrepr == "[]"
                    for one in rest[1:2]
                )
                self.variables = (
                    {*self.variables, name}
                    if self.variables is not None and type(name) is str and is_whole and "%" not in name
                    else None
                )

    def _imports(self, function: Any, steps: list[dis.Instruction]) -> Iterator[Any]:
        for at, step in enumerate(steps):
            if step.opname != "IMPORT_NAME":
                continue
            level, names = steps[at - 2].argval, steps[at - 1].argval or ()
            package = step.argval.partition(".")[0]
            with contextlib.suppress(ImportError, ValueError, TypeError):
                spec = (
                    None if level or package in sys.stdlib_module_names else importlib.util.find_spec(package)
                )
                paths = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
                if not level and (not paths or any(map(is_library_path, paths))):
                    self._note(package)
                    continue
                # The function would import the user's module anyway.
                yield __import__(step.argval, function.__globals__, {}, names, level)
