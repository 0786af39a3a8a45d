"""The tree of src/compile/ir.rs as plain data, and the refusal to make one."""

from __future__ import annotations

from collections import namedtuple

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# Methods and functions that change their first argument.
CHANGING_METHODS = frozenset(
    "append appendleft extend insert pop popleft popitem remove reverse sort clear setdefault update subtract "
    "add discard intersection_update difference_update".split()
)
CHANGING_FUNCTIONS = ("heapq.heap", "bisect.insort", ".set_slice")


class Site(namedtuple("Site", ["path", "line", "construct", "advice"])):
    """A place in a function's source, what stands there, and what might stand there instead."""

    __slots__ = ()

    def __str__(self) -> str:
        place = f" ({self.path}, line {self.line})" if self.path else ""
        return f"{self.construct}{place}" + (f"; {self.advice}" if self.advice else "")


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


def call(site: int, function: str | Node, *positional: Node) -> Node:
    function = Node("operation", function) if isinstance(function, str) else function
    return Node("call", site, function, {"positional": [*positional], "keywords": []})


def children(parts: Any) -> Iterator[Node]:
    """The outermost nodes among a node's parts."""
    for part in parts.values() if type(parts) is dict else parts:
        if isinstance(part, Node):
            yield part
        elif isinstance(part, list | tuple | dict):
            yield from children(part)


def walk(parts: Any) -> list[Node]:
    """All nodes among these parts, each before those inside it."""
    found = [*children(parts)]
    for node in found:
        found += children((node.parts, node.operands))
    return found
