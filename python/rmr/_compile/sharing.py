"""Keeps a compiled function from reading a copy of what one of the job's interpreted functions may change."""

from __future__ import annotations

import dis
import functools
import types

from rmr._compile import library, source
from rmr._compile.nodes import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._compile.nodes import Site
    from rmr._compile.unit import Unit

# Past this many items a container is taken to hold no functions.
_MOST_ITEMS = 1000


def changeable(interpreted: list[Any]) -> set[Any]:
    """The `id` of each object that they reach and could change. A global comes as its namespace's, with its name."""
    return _search(interpreted)[1]


def texts(callables: list[Any]) -> dict[str, str]:
    """The sources of the functions that they reach, for a process that may not have the files or the cells."""
    found: dict[str, str] = {}
    for thing in _search(callables)[0]:
        if (
            isinstance(thing, types.FunctionType)
            and library.is_followed(thing)
            and thing.__code__.co_filename not in found
        ):
            source.definition(thing, found)
    return found


def _search(interpreted: list[Any]) -> tuple[list[Any], set[Any]]:
    found: set[Any] = set()
    seen, waiting = set[int](), [*interpreted]
    for thing in waiting:
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if isinstance(thing, types.FunctionType):
            waiting += _reached(thing, found) if library.is_followed(thing) else []
        elif isinstance(thing, list | tuple | dict | set):
            found.update([] if isinstance(thing, tuple) else [id(thing)])
            waiting += (
                (thing.values() if isinstance(thing, dict) else thing) if len(thing) <= _MOST_ITEMS else []
            )
        elif isinstance(thing, types.MethodType | types.BuiltinMethodType | staticmethod | classmethod):
            waiting += [getattr(thing, "__self__", None), getattr(thing, "__func__", None)]
        elif isinstance(thing, functools.partial):
            waiting += [thing.func, thing.args, thing.keywords]
        elif library.is_users(thing) or type(thing).__name__.endswith("Namespace"):
            found.add(id(thing))
            waiting += [
                *getattr(thing, "__dict__", {}).values(),
                *([] if isinstance(thing, type) else [type(thing)]),
            ]
    return waiting, found


def _reached(function: types.FunctionType, found: set[Any]) -> list[Any]:
    codes, names = [function.__code__], function.__globals__
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    # Decoding instructions is slow, and few functions assign to a variable that is not their own.
    stores = {dis.opmap["STORE_GLOBAL"], dis.opmap["STORE_DEREF"]}
    steps = [step for code in codes if stores & {*code.co_code[::2]} for step in dis.get_instructions(code)]
    stored = {step.argval for step in steps if step.opcode in stores}
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    found.update((id(cells[name]), "") if name in cells else (id(names), name) for name in stored)
    held = [cell.cell_contents for cell in cells.values() if cell != types.CellType()]
    used = [names[name] for code in codes for name in code.co_names if name in names]
    return [*held, *used, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


def check(unit: Unit, found: set[Any], site: Site) -> None:
    for number, (_, values) in unit.reads.items():
        for name, value in values.items():
            is_data = id(value) in unit.contents
            if (
                (number, name) in found
                or (is_data and id(value) in found)
                or (number in found and not callable(value))
            ):
                construct = f"it reads {f'`{name}`' if name else 'a variable'}, which an interpreted function may change"
                raise Refusal(site._replace(construct=construct, advice="have that function compile too"))
