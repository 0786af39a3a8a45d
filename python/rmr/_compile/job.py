"""Compiles those of a job's functions that can be."""

from __future__ import annotations

import types

from rmr._base.explanation import Verdict
from rmr._compile import library, nodes, rewrites, sharing, writes
from rmr._compile.context import PURE
from rmr._compile.nodes import Refusal, Site
from rmr._compile.order import Order
from rmr._compile.statements import Functions
from rmr._compile.unit import Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rmr import _core


class Compilation:
    """`roles` has the role of each callable that is to be compiled, by its number. If `keys_are_grouped`, a mapper's
    items go to a shuffle. `texts` are as for `source.definition`.
    """

    def __init__(
        self,
        callables: list[Callable[..., Any]],
        roles: dict[int, str],
        keys_are_grouped: bool,
        texts: dict[str, str],
    ) -> None:
        self._callables, self._roles, self._keys_are_grouped = callables, roles, keys_are_grouped
        self.refusals: dict[int, Site] = {}
        self.program: _core.Program | None = None
        # For each mapper that reads only some columns of its records, their names.
        self.columns: dict[int, set[str] | None] = {}
        self._gaps: dict[int, list[Site]] = {}
        # The functions share one unit, so a refusal starts it again without that function.
        while not self._attempt(Unit(texts)):
            pass

    def _attempt(self, unit: Unit) -> bool:
        self.unit, functions = unit, Functions(unit)
        entries: list[int | None] = [None] * len(self._callables)
        interpreted = [one for number, one in enumerate(self._callables) if number in self.refusals]
        changeable, self.columns = sharing.changeable(interpreted), {}
        firsts = {}
        for number in sorted(self._roles.keys() - self.refusals.keys()):
            firsts[number], gaps = len(unit.constants), len(unit.gaps)
            try:
                entries[number] = self._entry(functions, self._callables[number], self._roles[number])
                sharing.check(unit, changeable, _place(self._callables[number]))
            except Refusal as refusal:
                self.refusals[number] = refusal.site
                return False
            except RecursionError:
                self.refusals[number] = _place(self._callables[number])._replace(
                    construct="code that is nested so deeply"
                )
                return False
            self._gaps[number] = unit.gaps[gaps:]
            self.columns[number] = rewrites.columns_read(
                unit, unit.function_of(nodes.Node("constant", entries[number]))
            )
        self.program = unit.program(entries) if firsts else None
        for constant in self.program.unfit_constants[:1] if self.program else []:
            site = unit.constant_sites[constant]
            number = max(number for number, first in firsts.items() if first <= constant)
            self.refusals[number] = site._replace(construct=f"a rare value in {site.construct}", advice=PURE)
            return False
        return True

    def _entry(self, functions: Functions, callable: Any, role: str) -> int:
        unit, site, first = self.unit, _place(callable), len(self.unit.functions)
        method = callable
        if library.is_users(callable) and not isinstance(callable, type):
            method = functions.captures.attribute(callable, "__call__")
        inner, bound = (
            (method.__func__, {0: method.__self__}) if isinstance(method, types.MethodType) else (method, {})
        )
        if isinstance(inner, types.FunctionType) and library.is_followed(inner):
            made = functions.lower(inner, bound, site, is_own=True)
            own = unit.function_of(made)
        else:
            made, own = functions.captures.value(callable, site) or nodes.Node("decline", 0), None
            if made.kind == "decline":
                raise Refusal(site._replace(advice="call it from a function of your own that compiles"))
        if obstacle := unit.obstacle_in(made):
            raise Refusal(obstacle)
        order = Order(unit)
        if own and role == "mapper" and not own.is_generator:
            rewrites.emit_returned(own.body, order)
        for function in unit.functions[first:]:
            order.mark(function, function is own and role == "mapper" and self._keys_are_grouped)
        writes.check(unit)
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


def _place(callable: Any) -> Site:
    code = getattr(callable, "__code__", None)
    name = f"`{getattr(callable, '__qualname__', type(callable).__qualname__)}`"
    return (
        Site(code.co_filename, code.co_firstlineno, name, "")
        if isinstance(code, types.CodeType)
        else Site("", 0, name, "")
    )
