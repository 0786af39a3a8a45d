"""Compiles those of a job's functions that can be."""

from __future__ import annotations

import types

from rmr._base.explanation import Verdict
from rmr._compile import library, nodes, rewrites, writes
from rmr._compile.advice import PURE
from rmr._compile.captures import LateClass
from rmr._compile.effects import Effects
from rmr._compile.nodes import Refusal, Site
from rmr._compile.order import Order
from rmr._compile.statements import Functions
from rmr._compile.unit import Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rmr import _core

_BATCHES = "that suits a model or NumPy; plain Python is quicker a record at a time"


class Compilation:
    """`roles` has the role of each callable that is to be compiled, by its number. If `keys_are_grouped`, a
    mapper's items go to a shuffle. `texts` are as for `source.definition`.
    """

    def __init__(
        self,
        callables: list[Callable[..., Any]],
        roles: dict[int, str],
        keys_are_grouped: bool,
        texts: dict[str, str],
        takes_batches: bool,
    ) -> None:
        self._callables, self._roles, self._keys_are_grouped = callables, roles, keys_are_grouped
        self.refusals = {
            number: _place(callables[number])._replace(construct="`batch=`", advice=_BATCHES)
            for number, role in roles.items()
            if takes_batches and role == "mapper"
        }
        self.program: _core.Program | None = None
        # For each mapper that reads only some columns of its records, their names.
        self.columns: dict[int, set[str] | None] = {}
        self._gaps: dict[int, list[Site]] = {}
        self._early_classes: list[type] = []
        # The functions share one unit, so a refusal starts it again without that function.
        while not self._attempt(Unit(texts)):
            pass

    def _attempt(self, unit: Unit) -> bool:
        self.unit, self.program, self.columns = unit, None, {}
        functions = Functions(unit)
        entries: list[int | None] = [None] * len(self._callables)
        # For each function, the first of the constants that it added.
        firsts = {}
        numbers = sorted(self._roles.keys() - self.refusals.keys())
        if not numbers:
            return True
        try:
            for number in numbers:
                firsts[number] = len(unit.constants)
                entries[number] = self._add(functions, number)
            self.program = unit.program(entries)
        except LateClass as late:
            self._early_classes.append(late.kind)
            return False
        except Exception as error:
            # Whatever went wrong, CPython can still run the function.
            self.refusals[number] = _reason(error, _place(self._callables[number]))
            return False
        for constant in self.program.unfit_constants[:1]:
            site = unit.constant_sites[constant]
            number = max(number for number, first in firsts.items() if first <= constant)
            self.refusals[number] = site._replace(construct=f"a rare value in {site.construct}", advice=PURE)
            return False
        return True

    def _add(self, functions: Functions, number: int) -> int:
        """Lowers and checks one callable, and gives the number of its constant."""
        unit, callable = self.unit, self._callables[number]
        site, first_function, first_gap = _place(callable), len(unit.functions), len(unit.gaps)
        for kind in self._early_classes:
            functions.captures.class_number(kind)
        made = _lowered(functions, callable, site)
        if obstacle := unit.obstacle_in(made):
            raise Refusal(obstacle)
        own = unit.function_of(made)
        mapper = own if own and own.is_entry and self._roles[number] == "mapper" else None
        effects = Effects(unit, unit.functions)
        if mapper and not mapper.is_generator:
            rewrites.emit_returned(mapper.body, effects)
        order = Order(unit, effects)
        for function in unit.functions[first_function:]:
            order.mark(function, function is mapper and self._keys_are_grouped)
            rewrites.limit_splits(unit, function)
        writes.check(unit)
        if self.refusals or unit.left_to_cpython:
            from rmr._compile import sharing

            sharing.check(unit, [self._callables[other] for other in self.refusals], site)
        self._gaps[number], self.columns[number] = unit.gaps[first_gap:], rewrites.columns_read(unit, own)
        return int((made if made.kind == "constant" else unit.constant(made, 0, site)).parts[0])

    def verdicts(self) -> dict[int, Verdict]:
        return {
            number: Verdict(str(self.refusals[number]), [])
            if number in self.refusals
            else Verdict(None, [*map(str, self._gaps[number])])
            for number in self._roles
        }

    def cause(self, site: int) -> str:
        return str(self.unit.sites[site]._replace(advice=""))


def _lowered(functions: Functions, callable: Any, site: Site) -> nodes.Node:
    method: Any = callable
    bound = {}
    if library.is_followed_instance(callable):
        method = functions.captures.attribute(callable, "__call__")
    if isinstance(method, types.MethodType):
        method, bound = method.__func__, {0: method.__self__}
    if isinstance(method, types.FunctionType) and library.is_followed(method):
        return functions.lower(method, bound, site, is_entry=True)
    if made := functions.captures.value(callable, site):
        return made
    raise site.refusal(site.construct, "call it from a function of your own that compiles")


def _reason(error: Exception, site: Site) -> Site:
    if isinstance(error, Refusal):
        return error.site
    if isinstance(error, RecursionError):
        return site._replace(construct="code that is nested so deeply")
    return site._replace(construct=f"a fault in rmr's compiler, {error!r}", advice="please report it")


def _place(callable: Any) -> Site:
    """Asks nothing of an object of the user's, which may answer with code of its own."""
    function = callable.__func__ if type(callable) is types.MethodType else callable
    if type(function) is types.FunctionType:
        code = function.__code__
        return Site(code.co_filename, code.co_firstlineno, f"`{function.__qualname__}`", "")
    is_named = isinstance(callable, type | types.BuiltinFunctionType | types.MethodDescriptorType)
    return Site("", 0, f"`{(callable if is_named else type(callable)).__qualname__}`", "")
