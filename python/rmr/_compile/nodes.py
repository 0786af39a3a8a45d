"""The tree of src/compile/ir.rs as plain data, and the refusal to make one."""

from __future__ import annotations

from collections import namedtuple

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# Methods and functions that change their first argument.
CHANGING_METHODS = frozenset(
    "append appendleft extend insert pop popleft popitem remove reverse sort clear setdefault update "
    "subtract add discard intersection_update difference_update".split()
)
_CHANGING_FUNCTIONS = ("heapq.heap", "bisect.insort", ".set_slice")


def is_changing(name: str) -> bool:
    """Whether a method or an operation changes an argument. An operation may be a method, as `set.add` is."""
    is_method = name.rpartition(".")[2] in CHANGING_METHODS and name != "operator.add"
    return is_method or name.startswith(_CHANGING_FUNCTIONS)


class Site(namedtuple("Site", ["path", "line", "construct", "advice"])):
    """A place in a function's source, what stands there, and what might stand there instead."""

    __slots__ = ()

    def __str__(self) -> str:
        place = f" ({self.path}, line {self.line})" if self.path else ""
        return f"{self.construct}{place}" + (f"; {self.advice}" if self.advice else "")

    def refusal(self, construct: str, advice: str) -> Refusal:
        """The construct follows the words "because of"."""
        return Refusal(self._replace(construct=construct, advice=advice))


class Refusal(Exception):
    """The function must be interpreted, for what is at this site."""

    def __init__(self, site: Site) -> None:
        self.site = site


class Node(dict[str, "Any"]):
    """One variant of one of the tree's enums. Its attributes are notes for the analyses, and are not sent."""

    # For a variable, what tells it from all others.
    variable: object = None
    # For a `return`, its site.
    site = 0
    # For a decline, what CPython will evaluate in its place.
    operands: list[Node] | tuple[()] = ()

    def __init__(self, kind: str, *parts: Any) -> None:
        self.kind, self.parts = kind, [*parts]
        self[kind] = self.parts if len(parts) > 1 else parts[0] if parts else None

    def become(self, other: Node) -> None:
        self.clear()
        self.update(other)
        self.__dict__ = other.__dict__

    def copy(self) -> Node:
        twin = Node(self.kind, *self.parts)
        twin.variable, twin.operands = self.variable, self.operands
        return twin

    @property
    def operation(self) -> str:
        """For a call of an operation its name, and else nothing."""
        return (
            str(self.parts[1].parts[0]) if self.kind == "call" and self.parts[1].kind == "operation" else ""
        )

    @property
    def called_name(self) -> str:
        """The same, or for a call of a method the method's name."""
        return str(self.parts[2]) if self.kind == "method" else self.operation

    @property
    def positional(self) -> list[Node]:
        return self.parts[-1]["positional"] if self.kind in ("call", "method") else []

    @property
    def keywords(self) -> list[tuple[str | None, Node]]:
        return self.parts[-1]["keywords"] if self.kind in ("call", "method") else []


def call(site: int, function: str | Node, *positional: Node) -> Node:
    function = Node("operation", function) if isinstance(function, str) else function
    return Node("call", site, function, {"positional": [*positional], "keywords": []})


def children(parts: Any) -> Iterator[Node]:
    """The outermost nodes among a node's parts."""
    found: list[Node] = []
    _gather(parts, found)
    return iter(found)


def _gather(parts: Any, found: list[Node]) -> None:
    for part in parts.values() if type(parts) is dict else parts:
        kind = type(part)
        if kind is Node:
            found.append(part)
        elif kind is list or kind is tuple or kind is dict:
            _gather(part, found)


def walk(parts: Any) -> list[Node]:
    """All nodes among these parts, each before those inside it."""
    found = [*children(parts)]
    for node in found:
        if node.kind not in ("variable", "constant", "operation"):
            _gather(node.operands or node.parts, found)
    return found


def bound(node: Node) -> list[object]:
    """The variables that a statement or a comprehension assigns to."""
    if node.kind in ("collect", "generator"):
        targets = [loop["target"] for loop in node.parts[0]["loops"]]
    elif node.kind in ("assign", "named"):
        targets = [*children(node.parts[:1])]
    elif node.kind == "for":
        targets = [node.parts[1]]
    else:
        return []
    for target in targets:
        if target.kind == "unpack":
            targets += target.parts[1]
    return [target.variable for target in targets if target.kind == "variable"]


def assigned(parameters: list[Node], body: list[Node]) -> dict[object, list[Node | None]]:
    """For each variable of a function, what is assigned to it. None stands for what is not known."""
    values: dict[object, list[Node | None]] = {parameter.variable: [None] for parameter in parameters}
    for node in walk(body):
        is_direct = node.kind == "assign" and [target.kind for target in node.parts[0]] == ["variable"]
        for variable in bound(node):
            values.setdefault(variable, []).append(node.parts[1] if is_direct else None)
    return values
