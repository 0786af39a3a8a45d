"""Finds code that may change what a function captured.

Compiled code reads a copy, so CPython must never change the original while it redoes a record. The analysis
ignores order and branches: a variable may be anything that is ever assigned to it. What it knows of a value
is its `IS_SHARED` and `HOLDS_SHARED` bits.
"""

from __future__ import annotations

import collections
import itertools

from rmr._compile import nodes
from rmr._compile.nodes import CHANGING_METHODS, Node, Refusal
from rmr._compile.unit import HOLDS_SHARED, IS_SHARED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._compile.unit import Function, Unit

_ANY = IS_SHARED | HOLDS_SHARED
# In place of `HOLDS_SHARED`, for a table whose rows hold only strings and numbers.
_HOLDS_FLAT = 4
_MOST_ROWS = 100_000
_SCALARS = frozenset((str, int, float, bool, bytes, type(None)))
# These give a new container, with their arguments' items but never an argument itself.
_COPYING = frozenset(
    "list tuple set frozenset dict sorted reversed enumerate zip map filter iter collections.Counter "
    "collections.OrderedDict copy items keys values most_common union intersection difference".split()
)
# These give nothing that can change, or nothing of their arguments.
_CLOSED = ("len", "bool", "any", "all", "str", "repr", "format", "join", "translate", "count", "index")
_CLOSED_FAMILIES = ("bisect.bisect", "json.", "math.", "re.", "statistics.mean", ".isinstance")
_NUMERIC = ("len", "int", "float", "round", "abs")
# Given one argument, these give one of its items.
_PICKING = ("min", "max", "sum", "next")
# These may pass their arguments' items to a function among them.
_CALLING = ("map", "filter", "sorted", "sort", "min", "max", "json.dumps")
_CALLING_FAMILIES = ("functools.", "itertools.", "heapq.n", "bisect.")
# These may pass it the arguments themselves, too.
_FORWARDING = ("functools.", "itertools.")
# These may give what it returns.
_RELAYING = ("functools.", "itertools.", "collections.")
# Stands for the parameters of whichever function a call may turn out to reach.
_ANY_PARAMETER = object()


def check(unit: Unit) -> None:
    if any(unit.shares):
        try:
            _Analysis(unit, unit.shares).run()
        except Refusal:
            # Looking through the tables takes time, so it is done only when it may help.
            _Analysis(unit, [*map(_refined, unit.shares, map(unit.originals.get, itertools.count()))]).run()


def _refined(shares: int, table: Any) -> int:
    if shares & HOLDS_SHARED and type(table) in (dict, list, tuple) and len(table) <= _MOST_ROWS:
        if all(map(_is_flat, table.values() if type(table) is dict else table)):
            keys_are_flat = type(table) is not dict or all(map(_is_flat, table))
            return shares & IS_SHARED | _HOLDS_FLAT if keys_are_flat else shares
    return shares


def _is_flat(row: Any) -> bool:
    if type(row) not in (dict, list, tuple, set):
        return type(row) in _SCALARS
    return _SCALARS.issuperset(map(type, [*row, *row.values()] if type(row) is dict else row))


def _contents(value: int) -> int:
    """A new container with its items, at any depth."""
    return HOLDS_SHARED if value & ~IS_SHARED else 0


def _items(value: int) -> int:
    """Its items, or anything made of them."""
    return _ANY if value & ~IS_SHARED else 0


def _item(value: int) -> int:
    """Just one of its items."""
    return _ANY if value & HOLDS_SHARED else IS_SHARED if value & _HOLDS_FLAT else 0


def _holding(value: int) -> int:
    return HOLDS_SHARED if value else 0


def _itself_or_items(value: int) -> int:
    return _ANY if value else 0


class _Analysis:
    def __init__(self, unit: Unit, shares: list[int]) -> None:
        self._unit, self._shares = unit, shares
        # What each variable may be, and each function's result.
        self._may_be: dict[object, int] = collections.defaultdict(int)
        # Once a shared object is put in a container, any container may hold one.
        self._stored = 0
        self._function: Function | None = None
        # Where a change is reported that has no site of its own.
        self._place = unit.constant_sites[0]

    def run(self) -> None:
        unit, before = self._unit, -1
        while before != (now := sum(self._may_be.values()) + self._stored):
            before = now
            # Defaults and partials pass arguments too.
            for constant, self._place in zip(unit.constants, unit.constant_sites, strict=True):
                if constant.kind != "data":
                    self._of(constant)
            for function in unit.functions:
                self._visit(function)

    def _visit(self, function: Function) -> None:
        self._function, self._place = function, function.place
        given = 0 if function.is_entry else self._may_be[_ANY_PARAMETER]
        for parameter in function.parameters:
            self._may_be[parameter.variable] |= given | _holding(given)
        self._all(function.body)

    def _change(self, value: int, site: int) -> None:
        if value & IS_SHARED:
            place = self._unit.sites[site] if site else self._place
            raise place.refusal(
                f"{place.construct}, which may change what the function captured",
                "change a copy, or count with rmr.context.count",
            )

    def _all(self, parts: Any) -> int:
        value = 0
        for node in nodes.children(parts):
            value |= self._of(node)
        return value

    def _of(self, node: Node) -> int:
        parts = node.parts
        match node.kind:
            case "constant":
                return int(self._shares[parts[0]])
            case "variable":
                return self._may_be[node.variable] | self._stored
            case "call" | "method":
                return self._called(node)
            case "attribute":
                return self._attribute(self._of(parts[1]), parts[2], parts[0])
            case "index":
                owner, key = parts[1]
                self._of(key)
                return _item(self._of(owner))
            case "collect" | "generator":
                for loop in parts[0]["loops"]:
                    self._assign(loop["target"], _item(self._of(loop["over"])))
                    self._all(loop["conditions"])
                return _holding(self._of(parts[0]["item"]))
            case "tuple" | "list" | "dict" | "instance":
                return _holding(self._all(parts))
            case "starred":
                return _items(self._all(parts))
            case "and" | "or" | "choice":
                return self._all(parts)
            case "binary" | "slice":
                return _contents(self._all(parts))
            case "assign" | "named":
                value = self._of(parts[1])
                for target in nodes.children(parts[:1]):
                    self._assign(target, value)
                return value
        self._follow(node)
        return 0

    def _follow(self, node: Node) -> None:
        """The effects of a node whose own value shares nothing."""
        parts = node.parts
        match node.kind:
            case "for":
                self._assign(parts[1], _item(self._of(parts[2])))
                self._all(parts[3:])
            case "delete":
                self._assign(parts[0], 0)
            case "update":
                self._update(*parts)
            case "return":
                self._may_be[self._function] |= self._of(parts[0])
            case "yield":
                self._may_be[self._function] |= _holding(self._of(parts[1]))
            case "function":
                optional = self._unit.functions[parts[0]].optional_parameters()
                for parameter, default in zip(optional, parts[1], strict=True):
                    self._may_be[parameter.variable] |= self._of(default)
            case "operation" if nodes.is_changing(parts[0]):
                # As a value, it may be called with anything.
                self._change(self._may_be[_ANY_PARAMETER], 0)
            case "compare":
                self._compare(*parts)
            case "decline":
                self._change(_itself_or_items(self._all(node.operands) & ~self._stored), parts[0])
            case _:
                self._all(parts)

    def _assign(self, target: Node, value: int) -> None:
        if target.kind == "variable":
            self._may_be[target.variable] |= value
        elif target.kind == "unpack":
            for one in target.parts[1]:
                self._assign(one, _items(value) if target.parts[2] is not None else _item(value))
        else:
            owner, *key = nodes.children(target.parts)
            self._change(self._of(owner), target.parts[0])
            self._stored |= _holding(value | self._all(key))

    def _compare(self, site: int, first: Node, rest: list[tuple[str, Node]]) -> None:
        """A list that two captured tables hold is copied twice, which only `is` can tell."""
        left = self._of(first)
        for operator, side in rest:
            right = self._of(side)
            if operator in ("Is", "IsNot") and left & right & IS_SHARED:
                place = self._unit.sites[site]
                raise place.refusal(f"{place.construct}, on two captured objects", "compare with `==`")
            left = right

    def _update(self, site: int, target: Node, operator: str, operand: Node) -> None:
        old = _items(self._of(target.parts[1])) if target.kind == "field" else self._of(target)
        # No container can be updated with a number, but for a list that is repeated.
        is_number = type(self._unit.literal(operand)) in (int, float) or operand.operation in _NUMERIC
        is_arithmetic = is_number and operator != "Mult"
        if not is_arithmetic:
            self._change(old, site)
        added = _contents(self._of(operand))
        self._stored |= added
        self._assign(target, added)

    def _attribute(self, owner: int, name: str | None, site: int) -> int:
        """With no name, it may be any."""
        if name is None or name in CHANGING_METHODS:
            self._change(owner, site)
        is_own = name is None or self._unit.has_method(name)
        return self._call_any(owner) if is_own else _items(owner)

    def _results(self) -> int:
        """What a call of any function at all may give."""
        return _ANY if any(self._may_be[function] for function in self._unit.functions) else 0

    def _call_any(self, given: int) -> int:
        self._may_be[_ANY_PARAMETER] |= given | _items(given)
        return self._results() | _itself_or_items(given)

    def _called(self, node: Node) -> int:
        unit, site, callee = self._unit, node.parts[0], node.parts[1]
        owner = 0 if callee.kind == "operation" else self._of(callee)
        positional = [*map(self._of, node.positional)]
        given = keywords = self._all(node.keywords)
        for value in positional:
            given |= value
        name, is_method = node.called_name, node.kind == "method"
        function = None if is_method else unit.function_of(callee)
        if function and (passed := function.bind(node)) is not None:
            for parameter, argument in passed:
                self._may_be[parameter.variable] |= self._of(argument)
            return self._may_be[function]
        if not name or (is_method and unit.has_method(name)):
            if name in CHANGING_METHODS:
                self._change(owner, site)
            self._stored |= _holding(given)
            return self._call_any(given | (owner if is_method else _items(owner)))
        if name == "getattr" and len(positional) == 2:
            attribute = unit.literal(node.positional[1])
            return self._attribute(positional[0], attribute if isinstance(attribute, str) else None, site)
        if nodes.is_changing(name):
            # `.set_slice` takes the new items first.
            changed = owner if is_method else positional[name == ".set_slice"] if positional else given
            self._change(changed, site)
            takes_items = name in ("extend", "update", "subtract")
            self._stored |= _contents(given) if takes_items else _holding(given)
        if name in _CALLING or name.startswith(_CALLING_FAMILIES):
            forwarded = given if name.startswith(_FORWARDING) else 0
            self._may_be[_ANY_PARAMETER] |= _items(given | owner) | forwarded
        return self._outcome(node, owner, given, keywords)

    def _outcome(self, call: Node, owner: int, given: int, keywords: int) -> int:
        """What an operation gives. `given` stands for all of its arguments, `keywords` among them."""
        name = call.called_name
        if name in _CLOSED or name.startswith(_CLOSED_FAMILIES):
            return 0
        if name in _COPYING:
            mapped = self._results() if name == "map" else 0
            return _contents(given | owner) | _holding(keywords | mapped)
        if name == "get":
            return _item(owner) | given
        if call.kind == "method":
            return _items(owner | given) | given
        if name in _PICKING and len(call.positional) == 1 and not call.keywords:
            return _items(given)
        return _itself_or_items(given) | (self._results() if name.startswith(_RELAYING) else 0)
