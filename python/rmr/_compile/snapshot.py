"""Functions as they were when the job was called, for CPython to redo records with in the caller's process."""

from __future__ import annotations

import collections
import copy
import functools
import types

from rmr import _core
from rmr._compile import library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rmr._compile.unit import Unit


class Snapshot:
    """It is made from what the lowering read, and only once a function is called."""

    def __init__(self, unit: Unit) -> None:
        self._reads, self._contents = unit.reads, unit.contents
        self._copies: dict[int, tuple[Any, Any]] = {}

    def lazily(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: self.of(function)(*arguments)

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
        is_copied = id(thing) in self._reads and hasattr(thing, "__dict__") and not isinstance(thing, type)
        if (
            not is_copied
            or (isinstance(thing, types.ModuleType) and not library.is_users(thing))
            or hasattr(type(thing), "_member_map_")
        ):
            return thing
        twin = types.ModuleType(thing.__name__) if isinstance(thing, types.ModuleType) else copy.copy(thing)
        self._copies[id(thing)] = (thing, twin)
        if twin is not thing:
            vars(twin).update(
                vars(thing) | {name: self.of(value) for name, value in self._read(thing).items()}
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
