"""What the lowering of one function's statements and expressions shares: where it is, and how it gives up."""

from __future__ import annotations

import ast
import builtins
import collections
import contextlib
import types

from rmr import _core
from rmr._base.code import codes_in
from rmr._compile import advice, library, nodes
from rmr._compile.advice import PURE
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


class Context:
    """`outermost` is the user's function object, whose cells and globals the names outside all scopes are."""

    def __init__(
        self, unit: Unit, captures: Captures, outermost: types.FunctionType, function: Function, scope: Scope
    ) -> None:
        self.unit, self.captures, self.outermost = unit, captures, outermost
        self.function, self.scope = function, scope
        # How many branches and handlers the code that is being lowered is in.
        self.branches = 0
        # The names of the exceptions that are being handled, the innermost last.
        self.handled: tuple[str | None, ...] = ()
        self._frame = scope.frame

    def place(self, node: Any, construct: str = "", rewrite: str = "") -> Site:
        """The construct is by default the node's own text, which is found only if it is shown."""
        return Site(self.outermost.__code__.co_filename, node.lineno, construct or _Text(node), rewrite)

    def site(self, node: Any) -> int:
        return self.unit.site(self.place(node))

    def refuse(self, node: Any, construct: str, rewrite: str) -> Refusal:
        return Refusal(self.place(node, construct, rewrite))

    @contextlib.contextmanager
    def branch(self) -> Iterator[None]:
        self.branches += 1
        yield
        self.branches -= 1

    def gap(self, node: Any, rewrite: str, operands: Sequence[Node] = (), has_effects: bool = True) -> Node:
        """What is left to CPython. In a branch, only the records that take the branch are."""
        site = self.place(node, rewrite=rewrite)
        self.unit.gaps.append(site)
        self.unit.effects += [site] * has_effects
        self.meet(site)
        decline = Node("decline", self.unit.site(site))
        decline.operands = [*operands]
        return decline

    def is_handled(self, node: ast.expr) -> bool:
        """Whether it names the exception that is being handled whenever it is evaluated."""
        is_innermost = isinstance(node, ast.Name) and self.handled[-1:] == (node.id,)
        return (
            is_innermost and self.scope.frame is self._frame and self.scope.find(ast.unparse(node)) is CAUGHT
        )

    def meet(self, obstacle: Site | None) -> None:
        if not self.branches:
            self.function.obstacle = self.function.obstacle or obstacle

    def constant(self, value: Any, node: Any) -> Node:
        """A known object as a value."""
        if value is CAUGHT.value:
            return self.gap(node, "use only `str` of it, and its class's `__name__`", has_effects=False)
        if (made := self.captures.value(value, self.place(node))) is None:
            return self.unknown(value, node)
        self.use(made)
        return made

    def use(self, made: Node) -> None:
        """A function that cannot be compiled stops those that use it."""
        self.meet(self.unit.obstacle_in(made))

    def unknown(self, value: Any, node: Any, operands: Sequence[Node] = ()) -> Node:
        """A gap for a library's object. The user's own could change anything, so it stops the function."""
        is_method = isinstance(value, types.MethodType | types.BuiltinMethodType)
        owner = value.__self__ if is_method else value
        if type(owner) is collections.defaultdict:
            construct = f"the defaultdict {_Text(node)}, which a read may change"
            raise self.refuse(node, construct, "capture a plain dict, and read it with `.get`")
        if isinstance(owner, list | tuple | dict | set | frozenset):
            raise self.refuse(node, "", "capture plain lists, dicts and sets that hold only plain data")
        rewrite = advice.on_object(owner if isinstance(value, types.MethodType) else value)
        is_exception = isinstance(value, type) and issubclass(value, Exception)
        if (library.is_users(owner) and not is_exception) or library.name_of(value) in library.UNBOUNDED:
            raise self.refuse(node, "", rewrite)
        self.unit.left_to_cpython.append(value)
        return self.gap(node, rewrite, operands)

    def _mangled(self, name: str, node: Any) -> str:
        """Inside a class, `__name` stands for another name, which the code object has."""
        if not name.startswith("__") or name.endswith("__"):
            return name
        codes = codes_in(self.outermost.__code__)
        names = {one for code in codes for one in (*code.co_names, *code.co_varnames, *code.co_freevars)}
        found = [one for one in names if one.endswith(name)]
        is_local = isinstance(node, ast.Name) and self.scope.find(name)
        if len(found) != 1 or (is_local and found != [name]):
            raise self.refuse(node, "", "use a name that starts with one underscore at most")
        return found[0]

    def _static(self, value: Any, node: Any) -> Static:
        if library.is_proxy(value):
            raise self.refuse(node, f"the proxy {_Text(node)}", "read what it holds before the job")
        return Static(value)

    def name(self, node: ast.Name) -> Node | Static:
        name, function = self._mangled(node.id, node), self.outermost
        if found := self.scope.find(name):
            return found
        free = function.__code__.co_freevars
        known = getattr(function, "__builtins__", vars(builtins))
        if name in free and not self.scope.is_global(name):
            cell = (function.__closure__ or ())[free.index(name)]
            with contextlib.suppress(ValueError):
                return self._static(self.unit.read(cell, "", cell.cell_contents), node)
        elif name in function.__globals__:
            return self._static(self.unit.read(function.__globals__, name, function.__globals__[name]), node)
        elif name in known:
            # It is noted as a global, since a new one would hide it.
            return Static(self.unit.read(function.__globals__, name, known[name]))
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
        if not _has_fixed_attributes(thing):
            return None
        value = self.captures.attribute(thing, self._mangled(name, node))
        if type(value) is property and isinstance(value.fget, types.FunctionType):
            return nodes.call(self.site(node), self.constant(types.MethodType(value.fget, thing), node))
        return self.unknown(thing, node) if value is MISSING else self._static(value, node)


def _has_fixed_attributes(thing: Any) -> bool:
    """Whether they are looked up once, as the function is lowered."""
    kind = type(thing)
    if issubclass(kind, tuple | list | dict | str):
        return library.is_enum(kind)
    if issubclass(kind, types.ModuleType | type | _core.Context):
        return True
    return library.is_followed_instance(thing) or library.is_namespace(thing) or library.is_enum(kind)


class _Text:
    """A node's source, in short."""

    def __init__(self, node: Any) -> None:
        self._node = node

    def __str__(self) -> str:
        text = ast.unparse(self._node).partition("\n")[0]
        return f"`{text}`" if len(text) <= 60 else f"`{text[:57]}...`"
