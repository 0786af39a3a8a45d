"""Finds code that may change what a function captured.

Compiled code reads a copy, so CPython must never change the original while it redoes a record. The analysis ignores
order and branches: a variable may be anything that is ever assigned to it.
"""

from __future__ import annotations

import collections

from rmr._compile import nodes
from rmr._compile.nodes import CHANGING_FUNCTIONS, CHANGING_METHODS, Node, Refusal
from rmr._compile.unit import HOLDS_SHARED, IS_SHARED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._compile.unit import Function, Unit

_ANY = IS_SHARED | HOLDS_SHARED
# These give a new container, with their arguments' items but never an argument itself.
_COPYING = frozenset(
    "list tuple set frozenset dict sorted reversed enumerate zip map filter iter collections.Counter "
    "collections.OrderedDict copy items keys values most_common union intersection difference".split()
)
# These give nothing that can change, or nothing of their arguments.
_CLOSED = ("len", "bool", "any", "all", "str", "repr", "format", "join", "translate", "count", "index")
_CLOSED_FAMILIES = ("bisect.bisect", "json.", "math.", "re.", "statistics.mean", ".isinstance")


def check(unit: Unit) -> None:
    if any(unit.shares):
        analysis, before = _Analysis(unit), None
        while before != (before := analysis.state()):
            for function in unit.functions:
                analysis.visit(function)


def _items(value: int) -> int:
    return _ANY if value & HOLDS_SHARED else 0


def _holding(value: int) -> int:
    return HOLDS_SHARED if value else 0


class _Analysis:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        # What each variable may be. So too each function's result, and under None what unknown callees are given.
        self._may_be: dict[object, int] = collections.defaultdict(int)
        # Once a shared object is put in a container, any container may hold one.
        self._stored = 0

    def state(self) -> int:
        return sum(self._may_be.values()) + self._stored

    def visit(self, function: Function) -> None:
        self._function = function
        for parameter in function.parameters:
            self._may_be[parameter.variable] |= self._may_be[None] | _holding(self._may_be[None])
        self._all(function.body)

    def _all(self, parts: Any) -> int:
        value = 0
        for node in nodes.children(parts):
            value |= self._of(node)
        return value

    def _change(self, value: int, site: int) -> None:
        if value & IS_SHARED:
            place = self._unit.sites[site]
            raise Refusal(
                place._replace(
                    construct=f"{place.construct} may change what the function captured",
                    advice="change a copy, or count with rmr.context.count",
                )
            )

    def _assign(self, target: Node, value: int) -> None:
        if target.kind == "variable":
            self._may_be[target.variable] |= value
        elif target.kind == "unpack":
            for one in target.parts[1]:
                self._assign(one, _items(value))
        else:
            owner, *key = nodes.children(target.parts)
            self._change(self._of(owner), target.parts[0])
            self._stored |= _holding(value | self._all(key))

    def _of(self, node: Node) -> int:
        kind, parts = node.kind, node.parts
        if kind == "constant":
            if self._unit.function_of(node):
                self._function_value(self._unit.constants[parts[0]])
            return self._unit.shares[parts[0]]
        if kind == "variable":
            return self._may_be[node.variable] | self._stored
        if kind == "function":
            return self._function_value(node)
        if kind in ("call", "method"):
            return self._called(node)
        if kind in ("collect", "generator"):
            for loop in parts[0]["loops"]:
                self._assign(loop["target"], _items(self._of(loop["over"])))
                self._all(loop["conditions"])
            return _holding(self._of(parts[0]["item"]))
        if kind in ("index", "attribute"):
            owner, *key = nodes.children(parts)
            self._all(key)
            self._change(
                self._of(owner) if kind == "attribute" and parts[2] in CHANGING_METHODS else 0, parts[0]
            )
            return _items(self._of(owner))
        if kind == "decline":
            self._change(_items(_holding(self._all(node.operands) & ~self._stored)), parts[0])
            return 0
        return (
            self._statement(node)
            if kind in ("assign", "named", "update", "delete", "for", "return", "yield")
            else self._combined(node)
        )

    def _combined(self, node: Node) -> int:
        value = self._all(node.parts)
        if node.kind == "operation" and node.parts[0].rpartition(".")[2] in CHANGING_METHODS:
            # It may be called with anything.
            self._change(self._may_be[None], 0)
        if node.kind in ("tuple", "list", "dict", "instance"):
            return _holding(value)
        if node.kind == "starred":
            return _items(value)
        return (
            value
            if node.kind in ("and", "or", "choice")
            else value & HOLDS_SHARED
            if node.kind in ("binary", "slice")
            else 0
        )

    def _statement(self, node: Node) -> int:
        kind, parts = node.kind, node.parts
        if kind == "for":
            self._assign(parts[1], _items(self._of(parts[2])))
            return self._all(parts[3:]) & 0
        if kind == "delete":
            self._assign(parts[0], 0)
            return 0
        value = self._of(parts[-1])
        if kind in ("return", "yield"):
            self._may_be[self._function] |= _holding(value) if kind == "yield" else value
        elif kind == "update":
            is_scalar = parts[3].kind == "constant" and self._unit.constants[parts[3].parts[0]].parts[0][
                :1
            ] in (b"\3", b"\4")
            target = parts[1]
            old = self._of(target) if target.kind != "field" else _items(self._of(target.parts[1]))
            self._change(0 if is_scalar else old, parts[0])
            self._stored |= value & HOLDS_SHARED
            self._assign(target, value & HOLDS_SHARED)
        else:
            for target in nodes.children(parts[:1]):
                self._assign(target, value)
        return value

    def _function_value(self, node: Node) -> int:
        function = self._unit.functions[node.parts[0]]
        optional = [text.endswith("=") for text in function.signature.split(", ") if text.strip("/*")]
        parameters = [
            one for one, is_optional in zip(function.parameters, optional, strict=False) if is_optional
        ]
        for parameter, default in zip(parameters, node.parts[1], strict=False):
            self._may_be[parameter.variable] |= self._of(default)
        return 0

    def _results(self) -> int:
        """What a call of any function at all may give."""
        return _ANY if any(self._may_be[function] for function in self._unit.functions) else 0

    def _called(self, node: Node) -> int:
        site, callee, *_, arguments = node.parts
        first = 0 if callee.kind == "operation" else self._of(callee)
        positional = [self._of(one) for one in arguments["positional"]]
        given = self._all(arguments["keywords"])
        for value in positional:
            given |= value
        name = node.parts[2] if node.kind == "method" else node.operation
        function = self._unit.function_of(callee) if node.kind == "call" else None
        if (
            function
            and not arguments["keywords"]
            and "*" not in function.signature
            and all(one.kind != "starred" for one in arguments["positional"])
        ):
            for parameter, value in zip(function.parameters, positional, strict=False):
                self._may_be[parameter.variable] |= value
            return self._may_be[function]
        is_own_method = node.kind == "method" and any(name == own for _, own in self._unit.methods)
        if not name or is_own_method:
            self._may_be[None] |= given | _items(given | first) | (first if is_own_method else 0)
            self._stored |= _holding(given)
            return self._results() | _items(_holding(given | first))
        if name.rpartition(".")[2] in CHANGING_METHODS or name.startswith(CHANGING_FUNCTIONS):
            changed = (
                first if node.kind == "method" else positional[name == ".set_slice"] if positional else given
            )
            self._change(changed, site)
            self._stored |= (
                given & HOLDS_SHARED if name in ("extend", "update", "subtract") else _holding(given)
            )
        # An operation may pass its arguments' items to a function among them, and give what that returns.
        takes_function = any(
            one.kind in ("function", "operation") or self._unit.function_of(one) or one.kind == "variable"
            for one in nodes.children(arguments)
        )
        self._may_be[None] |= (
            (_items(given | first) | (given if name.startswith(("functools.", "itertools.")) else 0))
            if takes_function
            else 0
        )
        if name in _CLOSED or name.startswith(_CLOSED_FAMILIES):
            return 0
        if name in _COPYING:
            return (given | first) & HOLDS_SHARED | _holding(
                self._all(arguments["keywords"]) | (self._results() if name == "map" else 0)
            )
        is_lookup = (
            node.kind == "method"
            or name in ("min", "max", "sum", "next")
            and len(positional) == 1
            and not arguments["keywords"]
        )
        if is_lookup:
            return _items(first | given) | (given if node.kind == "method" else 0)
        return _items(_holding(given)) | (
            self._results() if name.startswith(("functools.", "itertools.", "collections.")) else 0
        )
