"""What the lowering of one function's statements and expressions shares: where it is, and how it gives up."""

from __future__ import annotations

import ast
import builtins
import contextlib
import types

from rmr import _core
from rmr._compile import library, nodes
from rmr._compile.captures import MISSING
from rmr._compile.nodes import Node, Refusal, Site
from rmr._compile.scopes import CAUGHT, Static

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from rmr._compile.captures import Captures
    from rmr._compile.scopes import Scope
    from rmr._compile.unit import Function, Unit

PURE = "keep to plain data and to the built-in functions that compile"


class Context:
    """`outermost` is the user's function object, whose cells and globals the names outside all scopes are."""

    def __init__(
        self, unit: Unit, captures: Captures, outermost: types.FunctionType, function: Function, scope: Scope
    ) -> None:
        self.unit, self.captures, self.outermost = unit, captures, outermost
        self.function, self.scope = function, scope
        # How many branches and handlers the code that is being lowered is in.
        self.branches = 0

    def place(self, node: Any, construct: str = "", advice: str = "") -> Site:
        """The construct is by default the node's own text, which is found only if it is shown."""
        return Site(self.outermost.__code__.co_filename, node.lineno, construct or _Text(node), advice)

    def site(self, node: Any) -> int:
        return self.unit.site(self.place(node))

    def refuse(self, node: Any, construct: str, advice: str) -> Refusal:
        return Refusal(self.place(node, construct, advice))

    @contextlib.contextmanager
    def branch(self) -> Iterator[None]:
        self.branches += 1
        yield
        self.branches -= 1

    def gap(self, node: Any, advice: str, operands: Sequence[Node] = (), has_effects: bool = True) -> Node:
        """What is left to CPython. In a branch, only the records that take the branch are."""
        site = self.place(node, advice=advice)
        self.unit.gaps.append(site)
        self.unit.has_effects |= has_effects
        self.meet(site)
        decline = Node("decline", self.unit.site(site))
        decline.operands = [*operands]
        return decline

    def meet(self, obstacle: Site | None) -> None:
        if not self.branches:
            self.function.obstacle = self.function.obstacle or obstacle

    def constant(self, value: Any, node: Any) -> Node:
        """A known object as a value."""
        if value is CAUGHT.value:
            return self.gap(node, "leave the exception itself unused", has_effects=False)
        if (made := self.captures.value(value, self.place(node))) is None:
            return self.unknown(value, node)
        self.use(made)
        return made

    def use(self, made: Node) -> None:
        """A function that cannot be compiled stops those that use it."""
        self.meet(self.unit.obstacle_in(made))

    def unknown(self, value: Any, node: Any, operands: Sequence[Node] = ()) -> Node:
        """A gap for a library's object. The user's own could change anything, so it stops the whole function."""
        owner = (
            getattr(value, "__self__", value)
            if isinstance(value, types.MethodType | types.BuiltinMethodType)
            else value
        )
        is_data = isinstance(owner, list | tuple | dict | set | frozenset)
        if is_data and type(owner).__name__ == "defaultdict":
            raise self.refuse(
                node, f"{_Text(node)} is a defaultdict, which a read may change", "use dict.get"
            )
        if (
            library.is_users(owner)
            and not isinstance(value, types.FunctionType)
            or is_data
            or library.name_of(value) in library.UNBOUNDED
        ):
            raise self.refuse(node, "", "use functions, plain data, named tuples and dataclasses")
        return self.gap(node, PURE, operands)

    def name(self, node: ast.Name) -> Node | Static:
        name, function = node.id, self.outermost
        if name.startswith("__") and not name.endswith("__"):
            raise self.refuse(node, "", "use a name that starts with one underscore at most")
        if found := self.scope.find(name):
            return found
        if name in function.__code__.co_freevars:
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(name)]
            with contextlib.suppress(ValueError):
                return Static(self.unit.read(cell, "", cell.cell_contents))
        elif name in function.__globals__:
            return Static(self.unit.read(function.__globals__, name, function.__globals__[name]))
        elif name in (known := getattr(function, "__builtins__", vars(builtins))):
            return Static(known[name])
        return self.gap(node, "define it before the job")

    def attribute(self, owner: Static, node: ast.Attribute) -> Node | Static | None:
        """None if the owner is a value, whose attributes are found as the function runs."""
        thing, name = owner.value, node.attr
        if isinstance(thing, _core.Context) and name != "count":
            operation = f"rmr.context.{name}"
            return (
                nodes.call(self.site(node), operation)
                if library.is_known(operation)
                else self.gap(node, PURE)
            )
        is_namespace = type(thing).__name__ in ("SimpleNamespace", "Namespace") or isinstance(
            thing, _core.Context
        )
        is_open = (
            isinstance(thing, types.ModuleType | type)
            or is_namespace
            or library.is_users(thing)
            or type(thing).__module__.startswith("rmr.")
        )
        if not is_open or isinstance(thing, tuple | list | dict | str):
            return None
        if name.startswith("__") and not name.endswith("__"):
            raise self.refuse(node, "", "use a name that starts with one underscore at most")
        value = self.captures.attribute(thing, name)
        if isinstance(value, property) and isinstance(value.fget, types.FunctionType):
            return nodes.call(self.site(node), self.constant(types.MethodType(value.fget, thing), node))
        return self.unknown(thing, node) if value is MISSING else Static(value)


class _Text:
    """A node's source, in short."""

    def __init__(self, node: Any) -> None:
        self._node = node

    def __str__(self) -> str:
        text = ast.unparse(self._node).partition("\n")[0]
        return f"`{text}`" if len(text) <= 60 else f"`{text[:57]}...`"
