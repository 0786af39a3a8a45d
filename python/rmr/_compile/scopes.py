"""Which variable each name in a function stands for."""

from __future__ import annotations

import ast

from rmr._compile.nodes import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


class Static:
    """An object that is known while the function is lowered, such as a module or `self`."""

    def __init__(self, value: Any) -> None:
        self.value = value


# What a name is bound to by `except ... as name`.
CAUGHT = Static(object())


class Frame:
    def __init__(self, parent: Frame | None) -> None:
        self.parent, self.slots, self.encloses = parent, 0, False
        if parent:
            parent.encloses = True


class Scope:
    """A list comprehension has a scope of its own, in its function's frame."""

    def __init__(self, parent: Scope | None, frame: Frame) -> None:
        self.parent, self.frame = parent, frame
        self.names: dict[str, int | Static] = {}
        self.globals: set[str] = set()

    def declare(self, name: str) -> None:
        if name not in self.names:
            self.names[name] = self.frame.slots
            self.frame.slots += 1

    def find(self, name: str) -> Node | Static | None:
        """None for a name from outside the outermost function."""
        scope: Scope | None = self
        frame, depth = self.frame, 0
        while scope and name not in scope.globals:
            frame, depth = scope.frame, depth + (scope.frame is not frame)
            if name in scope.names:
                slot = scope.names[name]
                if isinstance(slot, Static):
                    return slot
                variable = Node("variable", depth, slot)
                variable.variable = (frame, slot)
                return variable
            scope = scope.parent
        return None

    def is_global(self, name: str) -> bool:
        """Whether a `global` statement here, or in a function around this, names it."""
        return name in self.globals or bool(self.parent and self.parent.is_global(name))

    def temporary(self) -> Node:
        name = f".{self.frame.slots}"
        self.declare(name)
        variable = self.find(name)
        assert isinstance(variable, Node)
        return variable


def own_nodes(body: list[Any]) -> Iterator[Any]:
    """The nodes that belong to a function itself, with those of its comprehensions but for their targets."""
    waiting = body[::-1]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            waiting += [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        elif isinstance(node, ast.comprehension):
            waiting += [node.iter, *node.ifs]
        elif not isinstance(node, ast.Name | ast.Constant):
            waiting += [*ast.iter_child_nodes(node)][::-1]


def bindings(nodes: list[Any]) -> dict[str, list[Any]]:
    """For each name, the nodes that bind it. An import's come with their statement."""
    bound: dict[str, list[Any]] = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                bound.setdefault(alias.asname or alias.name.partition(".")[0], []).append((node, alias))
        elif isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                bound.setdefault(node.id, []).append(node)
        elif (
            isinstance(node, ast.FunctionDef | ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name
        ):
            bound.setdefault(node.name, []).append(node)
    return bound


def parameters(arguments: ast.arguments) -> list[tuple[str, str, ast.expr | None]]:
    """Each one's mark, name and default. A `/` or a bare `*` has no name."""
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults]
    listed: list[tuple[str, str, ast.expr | None]] = [
        ("", one.arg, default) for one, default in zip(positional, defaults, strict=True)
    ]
    if arguments.posonlyargs:
        listed.insert(len(arguments.posonlyargs), ("/", "", None))
    if arguments.vararg or arguments.kwonlyargs:
        listed.append(("*", arguments.vararg.arg if arguments.vararg else "", None))
    listed += [
        ("", one.arg, default)
        for one, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    ]
    if arguments.kwarg:
        listed.append(("**", arguments.kwarg.arg, None))
    return listed
