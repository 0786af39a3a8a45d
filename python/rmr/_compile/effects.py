"""Tells which code is calm: it changes nothing that other code can see, so it may run in another order."""

from __future__ import annotations

import functools

from rmr._compile import nodes
from rmr._compile.nodes import CHANGING_METHODS, Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container
    from typing import Any

    from rmr._compile.unit import Function, Unit

_FRESH_KINDS = ("list", "dict", "collect", "constant", "text", "binary")
_FRESH_METHODS = ("split", "lower", "strip", "replace", "join")
_FRESH_OPERATIONS = (
    "list dict set sorted collections.Counter collections.defaultdict collections.deque".split()
)


class Effects:
    """`functions` are those that one of the job's callables is made of."""

    def __init__(self, unit: Unit, functions: list[Function]) -> None:
        self._unit, self._functions = unit, functions
        self._calm: dict[Function, bool] = {}

    def is_calm(self, parts: Any) -> bool:
        everything = nodes.walk(parts)
        if not self._are_calm(everything, ()):
            return False
        return not (any(node.kind == "variable" for node in everything) and self._has_deferred_effects)

    @functools.cached_property
    def _has_deferred_effects(self) -> bool:
        """Whether a variable may hold a function or an iterator that changes something when it is used."""
        unit = self._unit
        for function in self._functions:
            everything = nodes.walk(function.body)
            callees = {id(node.parts[1]) for node in everything if node.kind == "call"}
            for node in everything:
                if node.kind == "generator":
                    deferred = nodes.walk(node.parts)
                elif node.kind in ("constant", "function", "attribute", "operation"):
                    own = unit.function_of(node)
                    runs_at_once = id(node) in callees and not (own and own.is_generator)
                    deferred = [] if runs_at_once else [node]
                else:
                    continue
                # A `:=` changes a variable, and no object.
                if not self._are_calm([one for one in deferred if one.kind != "named"], ()):
                    return True
        return False

    def _are_calm(self, everything: list[Node], own: Container[object]) -> bool:
        """The objects in the variables that are their `own` may change."""
        return all(self._is_calm_node(node, own) for node in everything)

    def _is_calm_node(self, node: Node, own: Container[object]) -> bool:
        unit, parts = self._unit, node.parts
        match node.kind:
            case "named":
                return False
            case "method":
                changes_another = parts[2] in CHANGING_METHODS and parts[1].variable not in own
                return not (changes_another or unit.has_method(parts[2]))
            case "call":
                return bool(node.operation or unit.function_of(parts[1]))
            case "operation":
                return parts[0] != "next" and not nodes.is_changing(parts[0])
            case "attribute":
                members = unit.members.get(parts[2], [])
                return parts[2] not in CHANGING_METHODS and self._are_calm(members, ())
            case "function":
                return self._is_calm_function(unit.functions[parts[0]])
            case "constant":
                made = unit.constants[parts[0]]
                return made.kind == "data" or self._are_calm(nodes.walk([made]), ())
        return True

    def _is_calm_function(self, function: Function) -> bool:
        if function not in self._calm:
            # A call of itself adds nothing.
            self._calm[function] = True
            self._calm[function] = self._keeps_to_itself(function)
        return self._calm[function]

    def _keeps_to_itself(self, function: Function) -> bool:
        everything, assigned = nodes.walk(function.body), nodes.assigned(function.parameters, function.body)
        own = {variable for variable, values in assigned.items() if all(map(_is_fresh, values))}
        if function.is_generator:
            # It may have yielded any of its containers, so only counters and the like stay its own.
            own = {one for one in own if all(value and value.kind == "constant" for value in assigned[one])}
        targets = nodes.walk([node.parts[0] for node in everything if node.kind in ("assign", "delete")])
        changed = [node.parts[1] for node in everything if node.kind == "update"]
        changed += [node for node in targets if node.kind in ("index", "field")]
        owners = [node if node.kind == "variable" else next(nodes.children(node.parts)) for node in changed]
        assigns_outside = any(node.kind == "variable" and node.parts[0] for node in [*targets, *owners])
        changes_only_own = all(owner.variable in own for owner in owners)
        return changes_only_own and not assigns_outside and self._are_calm(everything, own)


def _is_fresh(node: Node | None) -> bool:
    """Whether it is an object that nothing else has, or one that cannot change."""
    if node is None:
        return False
    if node.kind == "method":
        return node.parts[2] in _FRESH_METHODS
    return node.kind in _FRESH_KINDS or node.operation in _FRESH_OPERATIONS
