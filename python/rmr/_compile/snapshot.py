"""Functions as they were when the job was called, for CPython to redo records with in that process."""

from __future__ import annotations

import collections
import functools
import types

from rmr import _core
from rmr._compile import library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._compile.unit import Unit


class Snapshot:
    """It is made from what the lowering read. Only the thread that called the job uses it."""

    def __init__(self, unit: Unit) -> None:
        self._reads, self._contents, self._classes = unit.reads, unit.contents, unit.classes
        self._copies: dict[int, tuple[Any, Any]] = {}

    def of(self, thing: Any) -> Any:
        if id(thing) not in self._copies:
            self._copies[id(thing)] = (thing, thing)
            self._copies[id(thing)] = (thing, self._copied(thing))
        return self._copies[id(thing)][1]

    def _read(self, owner: Any) -> dict[str, Any]:
        return self._reads.get(id(owner), (None, {}))[1]

    def _copied(self, thing: Any) -> Any:
        if id(thing) in self._contents:
            return self._container(thing, self._contents[id(thing)])
        if isinstance(thing, types.FunctionType):
            return self._function(thing) if id(thing) in self._reads else thing
        if isinstance(thing, types.MethodType):
            return types.MethodType(self.of(thing.__func__), self.of(thing.__self__))
        if type(thing) is functools.partial:
            keywords = {name: self.of(value) for name, value in thing.keywords.items()}
            return functools.partial(self.of(thing.func), *map(self.of, thing.args), **keywords)
        if bound := library.bound_method(thing):
            return getattr(self.of(bound[0]), bound[1])
        if type(thing) is functools._lru_cache_wrapper and id(thing.__wrapped__) in self._reads:
            return functools.lru_cache(**thing.cache_parameters())(self.of(thing.__wrapped__))
        if id(thing) not in self._reads or not (library.is_users(thing) or library.is_namespace(thing)):
            return thing
        kind = thing if isinstance(thing, type) else type(thing)
        # These are used for more than their attributes.
        if kind in self._classes or library.is_enum(kind) or issubclass(kind, BaseException):
            return thing
        return self._stand_in(thing)

    def _stand_in(self, thing: Any) -> Any:
        """For a module, a class or an instance. Making a true copy would run the user's code."""
        members = {
            "__class__": type(thing),
            "__getattr__": lambda _, name: getattr(thing, name),
            "__repr__": lambda _: repr(thing),
            "__str__": lambda _: str(thing),
            "__bool__": lambda _: bool(thing),
            "__reduce_ex__": lambda _, protocol: thing.__reduce_ex__(protocol),
        }
        kind = type(type(thing).__name__, (), members)
        twin = kind()
        self._copies[id(thing)] = (thing, twin)
        for name, value in self._read(thing).items():
            is_computed = isinstance(value, property)
            setattr(
                kind, name, property(self.of(value.fget)) if is_computed else staticmethod(self.of(value))
            )
        return twin

    def _container(self, thing: Any, held: Any) -> Any:
        if isinstance(held, bytes):
            return _core.Codec(bytes, bytes).decode(held)
        if isinstance(thing, collections.defaultdict):
            return collections.defaultdict(thing.default_factory, self.of(held))
        if isinstance(held, dict):
            return type(thing)(self.of(held))
        items = [*map(self.of, held)]
        if type(thing) in self._classes:
            return type(thing)(*items)
        return (
            dict(zip(items[::2], items[1::2], strict=True)) if isinstance(thing, dict) else type(thing)(items)
        )

    def _function(self, function: types.FunctionType) -> types.FunctionType:
        cells, names = function.__closure__ or (), dict(function.__globals__)
        copies = tuple(types.CellType() if id(cell) in self._reads else cell for cell in cells)
        twin = types.FunctionType(function.__code__, names, function.__name__, None, copies)
        self._copies[id(function)] = (function, twin)
        names.update({name: self.of(value) for name, value in self._read(function.__globals__).items()})
        for cell, own in zip(cells, copies, strict=True):
            if own is not cell:
                own.cell_contents = self.of(self._read(cell)[""])
        code, defaults = (
            function.__code__,
            {name: self.of(value) for name, value in self._read(function)[""].items()},
        )
        twin.__defaults__ = tuple(
            defaults.pop(name) for name in code.co_varnames[: code.co_argcount] if name in defaults
        )
        twin.__kwdefaults__, twin.__qualname__ = defaults, function.__qualname__
        return twin
