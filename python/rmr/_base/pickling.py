"""Pickles jobs, values and exceptions, so that classes from a notebook keep their identity.

cloudpickle copies such a class into every pickle that needs it. Here it travels once, with the job, and
values name it by a number from the job's table of classes.
"""

from __future__ import annotations

import contextlib
import datetime
import enum
import functools
import io
import marshal
import os
import pickle
import sys
import types
import weakref

import cloudpickle

from rmr._base import randomness, user_modules
from rmr._base.code import codes_in
from rmr._base.errors import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

# Whoever needs a class holds its table, so these need not keep it alive.
_CLASSES: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()
_NUMBERS: weakref.WeakKeyDictionary[type, int] = weakref.WeakKeyDictionary()
CACHED: Any = type(functools.cache(int))
_DISPATCHER: Any = functools.singledispatch(repr)
_STANDARD = {datetime.date, datetime.timedelta, int, str}


def known_class(number: int) -> type:
    try:
        return _CLASSES[number]
    except KeyError:
        raise Error("a value's class is not defined here; define or import it before rmr.load") from None


def class_by_number(number: int) -> type | None:
    return _CLASSES.get(number)


def adopt(cls: type, number: int, table: dict[Any, int]) -> None:
    """Lets the table read values that an earlier process stored with this number for the class."""
    if (own := _NUMBERS.setdefault(cls, number)) != number:
        # As a key, the pair gives the class a second number wherever the table is sent.
        table[cls, number] = number
    table[cls] = own
    _CLASSES[number] = _CLASSES[own] = cls


def _enrol(cls: type, table: dict[type, int]) -> None:
    table[cls] = _NUMBERS.setdefault(cls, int.from_bytes(os.urandom(7), "big"))
    _CLASSES[table[cls]] = cls


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def is_local(thing: Any) -> bool:
    """Whether no other process can import it by its name."""
    found = sys.modules.get(thing.__module__) if thing.__module__ != "__main__" else None
    for name in getattr(thing, "__qualname__", "<").split("."):
        found = getattr(found, name, None)
    return found is not thing


def is_dispatcher(thing: Any) -> bool:
    return type(thing) is types.FunctionType and thing.__code__ is _DISPATCHER.__code__


def _dispatcher() -> Any:
    return functools.singledispatch(repr)


def _fill_dispatcher(dispatcher: Any, registry: dict[type, Any]) -> None:
    """A step of its own, since what is registered may call the dispatcher."""
    functools.update_wrapper(dispatcher, registry[object], updated=())
    for cls, function in registry.items():
        dispatcher.register(cls, function)


def _keeping_slots(cls: type, reduced: Any) -> Any:
    """cloudpickle copies a class without its slots, and the original cannot load that copy's instances."""
    if reduced is not NotImplemented and "__slots__" in vars(cls) and not issubclass(cls, enum.Enum | tuple):
        _, _, _, namespace, *_ = reduced[1]
        namespace["__slots__"] = vars(cls)["__slots__"]
    return reduced


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, table: dict[type, int], adopts: bool, by_number: bool, file: Any = None) -> None:
        self.file = file or io.BytesIO()
        super().__init__(self.file, pickle.HIGHEST_PROTOCOL)
        self.table, self.adopts, self.by_number = table, adopts, by_number

    def is_copied(self, thing: Any) -> bool:
        """Whether a class or a function goes by value although it could go by name."""
        return False

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, types.CodeType):
            # cloudpickle drops the file name, without which a traceback cannot show the user's lines.
            return marshal.loads, (marshal.dumps(thing),)
        if isinstance(thing, CACHED) and (is_local(thing) or self.is_copied(thing)):
            # By itself it would go by a name that no worker can import.
            return _cached, (thing.__wrapped__, thing.cache_parameters())
        if is_dispatcher(thing) and (is_local(thing) or self.is_copied(thing)):
            # Its cache holds weak references.
            return _dispatcher, (), dict(thing.registry), None, None, _fill_dispatcher
        if type(thing) is functools.singledispatchmethod:
            return functools.singledispatchmethod, (thing.func,), {"dispatcher": thing.dispatcher}
        if type(thing) is functools.cached_property:
            # Before Python 3.12 it holds a lock.
            return functools.cached_property, (thing.func,), {"attrname": thing.attrname}
        if type(thing) is types.FunctionType and self.is_copied(thing):
            return self._dynamic_function_reduce(thing)
        if not isinstance(thing, type):
            return super().reducer_override(thing)
        if self.is_copied(thing):
            return _keeping_slots(thing, cloudpickle.cloudpickle._dynamic_class_reduce(thing))
        if not (self.by_number and thing in self.table):
            by_value = _keeping_slots(thing, super().reducer_override(thing))
            # A record's class from the user's module joins the job, so that what its methods use is sent.
            is_wanted = by_value is not NotImplemented or (
                self.by_number and user_modules.named(thing.__module__)
            )
            if not (is_wanted and self.adopts) or thing.__module__ == "builtins":
                return by_value
            _enrol(thing, self.table)
            if not self.by_number:
                return by_value
        return known_class, (self.table[thing],)


class ValuePickler:
    """One that `adopts` adds new classes to the table, so only the table's keeper may use it."""

    def __init__(self, table: dict[type, int], adopts: bool) -> None:
        self._table, self._adopts = table, adopts
        self._idle: list[_Pickler] = []
        self._standard = set(_STANDARD)

    def dumps(self, value: Any) -> bytes:
        if type(value) in self._standard or (type(value) is datetime.datetime and value.tzinfo is None):
            return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        if type(value) is getattr(sys.modules.get("decimal"), "Decimal", None):
            self._standard.add(type(value))
        try:
            pickler = self._idle.pop()
        except IndexError:
            pickler = _Pickler(self._table, self._adopts, by_number=True)
        pickle.Pickler.dump(pickler, value)
        pickled = pickler.file.getvalue()
        pickler.file.seek(0)
        pickler.file.truncate()
        pickler.clear_memo()
        self._idle.append(pickler)
        return pickled


class JobPickler(_Pickler):
    """Adds the classes that it copies to `table`, and notes what else the job needs."""

    def __init__(self, table: dict[type, int], file: Any) -> None:
        super().__init__(table, adopts=True, by_number=False, file=file)
        self.generators: list[Any] = []
        # Every name in the functions that it copies, and of the modules that they hold.
        self.names: set[str] = set()
        # The user's modules that loading or running the job imports, and those whose globals it copies.
        self.imported: dict[str, types.ModuleType] = {}
        self.lenders: dict[str, types.ModuleType] = {}
        self._generator_kinds = randomness.kinds()
        self._cells: dict[int, tuple[types.CellType, types.CellType]] = {}

    def dump_job(self, job: Any, then: Callable[[], None] = lambda: None) -> None:
        self.dump((job, [*self.table]))
        then()
        self.dump(dict(self.table))
        then()
        self.dump(self.generators)

    def globals_of(self, function: types.FunctionType, stand_in: Any, reached: dict[str, Any]) -> Any:
        """What a copied function is to have as globals, which `reached` will fill."""
        if module := user_modules.of_globals(function):
            self.lenders[module.__name__] = module
        return stand_in

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, self._generator_kinds):
            if type(thing).__name__ == "SystemRandom":
                return type(thing), ()
            for name, generator in randomness.global_generators().items():
                if thing is generator:
                    self.names.add("random")
                    return randomness.global_generator, (name,)
            self.generators.append(thing)
        if thing is os.environ:
            return getattr, (os, "environ")
        reduced = super().reducer_override(thing)
        if isinstance(thing, types.ModuleType):
            self.names.update(thing.__name__.split("."))
            self._note(thing.__name__)
        elif reduced is NotImplemented:
            if isinstance(thing, (type, types.FunctionType, CACHED)):
                self._note(thing.__module__)
        elif type(thing) is types.FunctionType and not is_dispatcher(thing):
            return self._copy(thing, *reduced)
        return reduced

    def _note(self, name: str) -> None:
        if module := user_modules.named(name):
            self.imported[name] = module

    def _copy(self, function: types.FunctionType, make: Any, arguments: Any, state: Any, *rest: Any) -> Any:
        if user_modules.is_written_by_user(function):
            self.names |= user_modules.names_in(function)
            self.imported.update({module.__name__: module for module in user_modules.imported_by(function)})
        code, stand_in, name, defaults, _ = arguments
        # cloudpickle gives each function cells of its own, so one would not see what another assigns.
        cells = function.__closure__ and tuple(
            self._cells.setdefault(id(cell), (cell, types.CellType()))[1] for cell in function.__closure__
        )
        namespace = self.globals_of(function, stand_in, state[1]["__globals__"])
        return make, (code, namespace, name, defaults, cells), state, *rest


class Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, resolve: Callable[[Any], Any] = repr) -> None:
        super().__init__(io.BytesIO(pickled))
        self._resolve = resolve

    def persistent_load(self, reference: Any) -> Any:
        return self._resolve(reference)

    def load_job(self) -> tuple[Any, dict[type, int], list[Any]]:
        """With its classes and its random generators."""
        (job, _), table, generators = self.load(), self.load(), self.load()
        _CLASSES.update({number: key[0] if type(key) is tuple else key for key, number in table.items()})
        return job, table, generators


def refusal(functions: dict[str, Any], error: Exception) -> TypeError:
    """For a job that cannot be pickled."""
    culprits = (
        f"the {role} {path}" for role, function in functions.items() for path in _culprits(function, set())
    )
    return TypeError(
        f"{next(culprits, 'the job holds something')}, which cannot be sent to worker processes "
        f"({error}); create it inside the function or in setup=, or pass workers=0"
    )


def _can_pickle(thing: Any) -> bool:
    try:
        _Pickler({}, adopts=False, by_number=False).dump(thing)
    except Exception:
        return False
    return True


def _culprits(thing: Any, seen: set[int]) -> Iterator[str]:
    """Describes how `thing` reaches something that cannot be pickled."""
    if id(thing) in seen:
        return
    seen.add(id(thing))
    for name, held in _held(thing):
        if not _can_pickle(held) and id(held) not in seen:
            deeper = next(_culprits(held, seen), None)
            yield f"uses {name!r}, " + (f"which {deeper}" if deeper else f"a {type(held).__name__}")


def _held(thing: Any) -> Iterator[tuple[str, Any]]:
    code = getattr(thing, "__code__", None)
    if hasattr(thing, "__func__"):
        yield "self", thing.__self__
    elif code:
        for name, cell in zip(code.co_freevars, thing.__closure__ or (), strict=True):
            # A variable that is not yet assigned has an empty cell.
            with contextlib.suppress(ValueError):
                yield name, cell.cell_contents
        yield from zip(
            code.co_varnames[: code.co_argcount][::-1], (thing.__defaults__ or ())[::-1], strict=False
        )
        yield from (thing.__kwdefaults__ or {}).items()
        for inner in codes_in(code):
            yield from (
                (name, thing.__globals__[name]) for name in inner.co_names if name in thing.__globals__
            )
    elif hasattr(thing, "func") and hasattr(thing, "keywords"):
        yield from (("func", thing.func), *thing.keywords.items(), *(("args", held) for held in thing.args))
    elif isinstance(thing, dict):
        yield from thing.items()
    elif isinstance(thing, type):
        yield from (item for item in vars(thing).items() if item[0] not in ("__dict__", "__weakref__"))
    else:
        yield from getattr(thing, "__dict__", {}).items()
        if not _can_pickle(type(thing)):
            yield from _held(type(thing))
