"""Keeps a compiled function from reading a copy of what code that is left to CPython may change."""

from __future__ import annotations

import collections
import functools
import sys
import types

from rmr._base.code import codes_in
from rmr._compile import library, source
from rmr._compile.unit import HOLDS_SHARED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._compile.nodes import Site
    from rmr._compile.unit import Unit

# Past this many items a container is taken to hold no functions.
_MOST_ITEMS = 1000
_SEQUENCES = (list, tuple, set, collections.deque)
_METHODS = (types.MethodType, staticmethod, classmethod)


class Reach:
    """All that some objects lead to. Looking runs none of their code."""

    def __init__(self, roots: list[Any]) -> None:
        self.functions: list[types.FunctionType] = []
        # The `id` of each object that could be changed. A variable comes as its owner's, with its name.
        self.changeable: set[int | tuple[int, str]] = set()
        seen, waiting = set[int](), [*roots]
        for thing in waiting:
            if id(thing) not in seen:
                seen.add(id(thing))
                waiting += self._inside(thing)

    def _inside(self, thing: Any) -> list[Any]:
        kind = type(thing)
        if kind is types.FunctionType:
            return self._reached(thing)
        if kind in _METHODS or kind is types.BuiltinMethodType:
            return [getattr(thing, "__self__", None), getattr(thing, "__func__", None)]
        if kind is functools.partial:
            return [thing.func, thing.args, thing.keywords]
        if kind is property:
            return [thing.fget, thing.fset]
        if kind is functools._lru_cache_wrapper:
            return [thing.__wrapped__]
        inside = []
        for base in (dict, *_SEQUENCES):
            if issubclass(kind, base):
                self.changeable.update([] if base is tuple else [id(thing)])
                inside = _items(thing, base) if base.__len__(thing) <= _MOST_ITEMS else []
        if library.is_users(thing) or library.is_followed_instance(thing) or library.is_namespace(thing):
            self.changeable.add(id(thing))
            inside += library.attributes(thing).values()
            inside += thing.__bases__ if issubclass(kind, type) else [kind]
        return inside

    def _reached(self, function: types.FunctionType) -> list[Any]:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        held = [cell.cell_contents for cell in cells.values() if cell != types.CellType()]
        if not library.is_followed(function):
            # It may be a library's decorator around one of the user's.
            return held
        self.functions.append(function)
        codes, namespace = codes_in(function.__code__), function.__globals__
        names = {name for code in codes for name in code.co_names}
        for name in _stored(codes):
            self.changeable.add((id(cells[name]), "") if name in cells else (id(namespace), name))
        if names & {"globals", "exec"}:
            held.append(namespace)
        held += [namespace[name] for name in names if name in namespace]
        # It may import these itself.
        held += [sys.modules[name] for name in names - namespace.keys() if name in sys.modules]
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        return [*held, *defaults, *vars(function).values()]


def _items(container: Any, base: Any) -> list[Any]:
    return [*(dict.values(container) if base is dict else base.__iter__(container))]


def _stored(codes: list[types.CodeType]) -> set[str]:
    """The globals and cells that they assign to."""
    import dis

    stores = {dis.opmap[f"{verb}_{place}"] for verb in ("STORE", "DELETE") for place in ("GLOBAL", "DEREF")}
    # Decoding instructions is slow, and few functions have any of these.
    storing = [code for code in codes if not stores.isdisjoint(code.co_code[::2])]
    return {step.argval for code in storing for step in dis.get_instructions(code) if step.opcode in stores}


def texts(callables: list[Any]) -> dict[str, str]:
    """The sources that they reach, for a process that may not have the files or the cells."""
    found: dict[str, str] = {}
    for function in Reach(callables).functions:
        if function.__code__.co_filename not in found:
            source.definition(function, found)
    return found


def check(unit: Unit, interpreted: list[Any], site: Site) -> None:
    """Refuses a unit that has read what those functions, or the callees in its own gaps, may change."""
    changeable = Reach([*interpreted, *unit.left_to_cpython]).changeable
    name = changeable and (_changeable_variable(unit, changeable) or _changeable_table(unit, changeable))
    if name:
        construct = f"its use of {name}, which an interpreted function may change"
        raise site.refusal(construct, "have that function compile too")


def _changeable_variable(unit: Unit, changeable: set[Any]) -> str | None:
    for owner, values in unit.reads.values():
        homes = [*map(id, _homes(owner))]
        is_open = not changeable.isdisjoint(homes)
        for name, value in values.items():
            is_assigned = any((home, name) in changeable for home in homes)
            is_table = id(value) in unit.contents and id(value) in changeable
            is_code = callable(value) or type(value) in (types.ModuleType, property)
            if is_assigned or is_table or (is_open and not is_code):
                return f"`{name}`" if name else "a captured variable"
    return None


def _homes(owner: Any) -> list[Any]:
    """The objects through which what was read from an owner can be assigned to."""
    if type(owner) is dict:
        return [owner, sys.modules.get(owner.get("__name__", ""), owner)]
    if isinstance(owner, types.ModuleType):
        return [owner, vars(owner)]
    return [*owner.__mro__] if isinstance(owner, type) else [owner, *type(owner).__mro__]


def _changeable_table(unit: Unit, changeable: set[Any]) -> str | None:
    """One may have been reached with no name of its own: as a default, or inside another."""
    nested = [thing for thing, made in unit.made.values() if unit.shares[made.parts[0]] & HOLDS_SHARED]
    seen = {*unit.contents, *map(id, nested)}
    for thing in nested:
        base = next((base for base in (dict, list, tuple) if isinstance(thing, base)), None)
        for item in _items(thing, base) if base else ():
            if isinstance(item, dict | list | tuple | set) and id(item) not in seen:
                seen.add(id(item))
                nested.append(item)
    return None if changeable.isdisjoint(seen) else "a captured table"
