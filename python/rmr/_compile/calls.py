"""Lowers calls."""

from __future__ import annotations

import ast
import types

from rmr import _core
from rmr._compile import captures, library, nodes
from rmr._compile.advice import PURE
from rmr._compile.expressions import Expressions
from rmr._compile.nodes import Node
from rmr._compile.scopes import Static

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The types that `types` in src/compile/ops/objects.rs tells of, and what the abstract ones stand for.
_TYPES = {
    **{
        name: [name]
        for name in "NoneType bool int float str bytes tuple list dict set frozenset collections.Counter "
        "collections.OrderedDict collections.defaultdict decimal.Decimal datetime.date datetime.time "
        "datetime.datetime datetime.timedelta".split()
    },
    "numbers.Number": ["int", "float", "decimal.Decimal"],
    "numbers.Real": ["int", "float"],
    "numbers.Integral": ["int"],
    "collections.abc.Mapping": ["dict"],
}
# Where a function of `re` takes its flags.
_FLAGS_AT = {
    "compile": 1,
    "search": 2,
    "match": 2,
    "fullmatch": 2,
    "findall": 2,
    "finditer": 2,
    "split": 3,
    "sub": 4,
    "subn": 4,
}


# These only walk their arguments.
_WALKING = ("list", "tuple", "enumerate", "len", "set", "sorted", "zip")


class Calls(Expressions):
    def _call(self, node: ast.Call) -> Node:
        function = node.func
        if isinstance(function, ast.Attribute):
            owner = self.resolve(function.value)
            callee = self.attribute(owner, function) if isinstance(owner, Static) else None
            if isinstance(owner, Static) and callee is None and library.only_reports(owner.value):
                return self._report(owner.value, node)
            if callee is None:
                lower = self.searched if function.attr == "get" else self.settled
                return self._method(lower(owner, function.value), function.attr, node)
        else:
            callee = self.resolve(function)
        if isinstance(callee, Static):
            return self._known(callee.value, node)
        return Node("call", self.site(node), callee, self._arguments(node))

    def _report(self, reporter: Any, node: ast.Call) -> Node:
        """Its arguments are evaluated, but nothing is done to them."""
        operands = [Node("evaluate", one) for one in nodes.children(self._arguments(node))]
        return self.unknown(reporter, node, operands)

    def _arguments(self, node: ast.Call, skipped: Any = (), operation: str = "") -> dict[str, Any]:
        lower = self.value
        if operation in _WALKING:
            lower = self.viewed
        elif operation.startswith("re."):
            lower = self._flags
        return {
            "positional": [lower(one) for at, one in enumerate(node.args) if at not in skipped],
            "keywords": [(one.arg, lower(one.value)) for one in node.keywords],
        }

    def _flags(self, node: ast.expr) -> Node:
        """To the functions of `re`, and to nothing else, a flag is just its number."""
        if isinstance(node, ast.IfExp):
            return self.choice(node, self._flags)
        resolved = self.resolve(node)
        if isinstance(resolved, Static) and library.is_flags(resolved.value):
            resolved = Static(int(resolved.value))
        return self.settled(resolved, node)

    def _fits(self, name: str, is_method: bool, node: ast.Call) -> bool:
        count = sum(not isinstance(one, ast.Starred) for one in node.args)
        return _core.accepts(name, is_method, count, [one.arg for one in node.keywords if one.arg])

    def _method(self, owner: Node, name: str, node: ast.Call) -> Node:
        arguments = self._arguments(node)
        if self.has_member(name, node) or self._fits(name, True, node):
            return Node("method", self.site(node), owner, name, arguments)
        return self.gap(node, PURE, [owner, *nodes.children(arguments)])

    def _known(self, callee: Any, node: ast.Call) -> Node:
        name, site = library.name_of(callee), self.site(node)
        if bound := library.bound_method(callee):
            if not isinstance(bound[0], _core.Context):
                return self._method(self.constant(bound[0], node.func), bound[1], node)
            name = f"rmr.context.{bound[1]}"
        if name == "str" and len(node.args) == 1 and not node.keywords and self.is_handled(node.args[0]):
            return nodes.call(site, ".exception_text")
        if name == "isinstance" and len(node.args) == 2 and not node.keywords:
            if tested := self.is_instance(lambda: self.value(node.args[0]), node.args[1], site):
                return tested
        if name == "typing.cast" and len(node.args) == 2 and self._peek(node.args[0]) is not None:
            if not node.keywords and not isinstance(node.args[1], ast.Starred):
                return self.value(node.args[1])
        if library.is_known(name):
            arguments = self._arguments(node, operation=name)
            if not self._fits(name, False, node):
                return self.gap(node, "leave out its rarer arguments", [*nodes.children(arguments)])
            self._prepare(name, callee, node)
            return Node("call", site, Node("operation", name), arguments)
        if library.only_reports(callee):
            return self._report(callee, node)
        if library.name_of(type(callee)) == "typing._TypedDictMeta":
            return self._known(dict, node)
        if remade := self._made_of_items(callee, node):
            return remade
        if specialised := self._specialised(callee, node):
            return specialised
        made = self.captures.value(callee, self.place(node))
        if made is None:
            return self.unknown(callee, node, [*nodes.children(self._arguments(node))])
        self.use(made)
        return Node("call", site, made, self._arguments(node))

    def _made_of_items(self, callee: Any, node: ast.Call) -> Node | None:
        """A named tuple's `_make` is a call of its class, unless that would fill in defaults."""
        is_make = isinstance(callee, types.MethodType) and callee.__name__ == "_make"
        if not is_make or len(node.args) != 1 or node.keywords or isinstance(node.args[0], ast.Starred):
            return None
        kind, is_original = callee.__self__, not library.is_followed(callee.__func__)
        if not is_original or self.captures.class_number(kind) is None or kind.__new__.__defaults__:
            return None
        return nodes.call(
            self.site(node), self.constant(kind, node), Node("starred", self.value(node.args[0]))
        )

    def _specialised(self, callee: Any, node: ast.Call) -> Node | None:
        """A helper that is passed an object such as `self` is lowered again, with that parameter bound."""
        if not (isinstance(callee, types.FunctionType) and library.is_followed(callee)):
            return None
        bound = {}
        for at, one in enumerate(node.args[: callee.__code__.co_argcount]):
            if isinstance(one, ast.Starred):
                break
            if isinstance(one, ast.Name) and isinstance(known := self.name(one), Static):
                # As a value, a callable object would be only its `__call__`.
                is_callable_object = callable(known.value) and library.is_followed_instance(known.value)
                if is_callable_object or self.captures.value(known.value, self.place(one)) is None:
                    bound[at] = known.value
        if not bound:
            return None
        made = self.captures.lower(callee, bound, self.place(node))
        self.use(made)
        return Node("call", self.site(node), made, self._arguments(node, bound))

    def _prepare(self, name: str, callee: Any, node: ast.Call) -> None:
        """What some operations need known beforehand."""
        if name.startswith("collections."):
            # This numbers its class, if it needs that.
            self.captures.value(callee, self.place(node))
        self.unit.has_loops |= name == "range" or name.startswith("itertools.")
        flags_at = _FLAGS_AT.get(name.removeprefix("re.")) if name.startswith("re.") else None
        if flags_at and node.args:
            given = [*node.args[flags_at:], *(one.value for one in node.keywords if one.arg == "flags")]
            pattern, *flags = map(self._peek, [node.args[0], *given])
            if type(pattern) in (str, bytes) and all(map(library.is_flags, flags)):
                captures.check_pattern(pattern, sum(flags), self.place(node))

    def _peek(self, node: ast.expr) -> Any:
        """Its value, if that is known and finding it has no effect."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
            left, right = self._peek(node.left), self._peek(node.right)
            return left | right if library.is_flags(left) and library.is_flags(right) else None
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        is_outer_name = isinstance(root, ast.Name) and not isinstance(self.scope.find(root.id), Node)
        resolved = self.resolve(node) if is_outer_name or isinstance(root, ast.Constant) else None
        return resolved.value if isinstance(resolved, Static) else None

    def classes(self, node: ast.expr) -> list[Any] | None:
        """The classes that an `except` or an `isinstance` names."""
        if isinstance(node, ast.Call) and [*map(ast.unparse, node.args)] == ["None"]:
            return [type(None)] if self._peek(node.func) is type else None
        if isinstance(node, ast.Tuple):
            found = [*map(self.classes, node.elts)]
            return None if None in found else [kind for kinds in found for kind in kinds or []]
        known = self._peek(node)
        if isinstance(known, types.UnionType):
            known = known.__args__
        kinds = [*known] if type(known) is tuple else [known]
        return kinds if all(issubclass(type(kind), type) for kind in kinds) else None

    def _alternatives(self, node: ast.expr) -> list[Any] | None:
        """The same, but that `isinstance` also takes `int | None`."""
        if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr)):
            return self.classes(node)
        left = None if isinstance(node.left, ast.Tuple) else self._alternatives(node.left)
        is_none = isinstance(node.right, ast.Constant) and node.right.value is None
        right = type(None) if is_none else self._peek(node.right)
        return [*left, right] if left and type(right) is type else None

    def is_instance(self, subject: Callable[[], Node], classes: ast.expr, site: int) -> Node | None:
        """The subject is lowered only if compiled code knows all of the classes."""
        wanted: list[str | int] = []
        for kind in self._alternatives(classes) or [object]:
            name = library.name_of(kind)
            number = None if name else self.captures.class_number(kind)
            if number is not None and not kind.__subclasses__():
                wanted.append(number)
            elif name in _TYPES:
                wanted += _TYPES[name]
            else:
                return None
        return nodes.call(site, ".isinstance", subject(), self.constant(tuple(wanted), classes))
