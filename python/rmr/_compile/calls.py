"""Lowers calls."""

from __future__ import annotations

import ast
import collections
import re
import types

from rmr import _core
from rmr._compile import captures, library, nodes
from rmr._compile.context import PURE
from rmr._compile.expressions import Expressions
from rmr._compile.nodes import Node
from rmr._compile.scopes import Static

TYPE_CHECKING = False
if TYPE_CHECKING:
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


class Calls(Expressions):
    def _call(self, node: ast.Call) -> Node:
        function = node.func
        if isinstance(function, ast.Attribute):
            owner = self.resolve(function.value)
            callee = self.attribute(owner, function) if isinstance(owner, Static) else None
            if callee is None:
                return self._method(self.settled(owner, function.value), function.attr, node)
        else:
            callee = self.resolve(function)
        if isinstance(callee, Static):
            return self._known(callee.value, node)
        return Node("call", self.site(node), callee, self._arguments(node))

    def _arguments(self, node: ast.Call, skipped: Any = ()) -> dict[str, Any]:
        return {
            "positional": [self.value(one) for at, one in enumerate(node.args) if at not in skipped],
            "keywords": [(one.arg, self.value(one.value)) for one in node.keywords],
        }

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
        if name == "isinstance" and len(node.args) == 2 and (kinds := self._types(node.args[1])) is not None:
            return nodes.call(
                site, ".isinstance", self.value(node.args[0]), self.constant(tuple(kinds), node)
            )
        if library.is_known(name):
            arguments = self._arguments(node)
            if not self._fits(name, False, node):
                return self.gap(node, "leave out its rarer arguments", [*nodes.children(arguments)])
            self._prepare(name, callee, node)
            return Node("call", site, Node("operation", name), arguments)
        if isinstance(callee, types.MethodType) and callee.__name__ == "_make" and len(node.args) == 1:
            if (
                self.captures.class_number(callee.__self__, self.place(node)) is not None
                and not callee.__self__._field_defaults
            ):
                return nodes.call(
                    site, self.constant(callee.__self__, node), Node("starred", self.value(node.args[0]))
                )
        if specialised := self._specialised(callee, node):
            return specialised
        made = self.captures.value(callee, self.place(node))
        if made is None:
            return self.unknown(callee, node, [*nodes.children(self._arguments(node))])
        self.use(made)
        return Node("call", site, made, self._arguments(node))

    def _specialised(self, callee: Any, node: ast.Call) -> Node | None:
        """A helper that is passed an object such as `self` is lowered again, with that parameter bound."""
        if not (isinstance(callee, types.FunctionType) and library.is_followed(callee)):
            return None
        bound = {}
        for at, one in enumerate(node.args[: callee.__code__.co_argcount]):
            if isinstance(one, ast.Starred):
                break
            if isinstance(one, ast.Name) and isinstance(known := self.name(one), Static):
                if self.captures.value(known.value, self.place(one)) is None:
                    bound[at] = known.value
        if not bound:
            return None
        made = self.captures.lower(callee, bound, self.place(node))
        self.use(made)
        return Node("call", self.site(node), made, self._arguments(node, bound))

    def _prepare(self, name: str, callee: Any, node: ast.Call) -> None:
        """What some operations need known beforehand."""
        if callee in (collections.Counter, collections.OrderedDict):
            self.captures.class_number(callee, self.place(node))
        self.unit.has_loops |= name == "range" or name.startswith("itertools.")
        flags_at = _FLAGS_AT.get(name.removeprefix("re.")) if name.startswith("re.") else None
        if flags_at and node.args:
            given = [*node.args[flags_at:], *(one.value for one in node.keywords if one.arg == "flags")]
            known = [self._peek(one) for one in [node.args[0], *given]]
            if isinstance(known[0], str | bytes) and all(
                isinstance(one, int | re.RegexFlag) for one in known[1:]
            ):
                captures.check_pattern(known[0], sum(known[1:]), self.place(node))

    def _peek(self, node: ast.expr) -> Any:
        """Its value, if that is known and finding it has no effect."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
            left, right = self._peek(node.left), self._peek(node.right)
            return left | right if isinstance(left, int | type) and isinstance(right, int | type) else None
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        is_known = isinstance(root, ast.Constant) or (
            isinstance(root, ast.Name) and not isinstance(self.scope.find(root.id), Node)
        )
        resolved = self.resolve(node) if is_known else None
        return resolved.value if isinstance(resolved, Static) else None

    def classes(self, node: ast.expr) -> list[Any] | None:
        """The classes that an `except` or an `isinstance` names."""
        if (
            isinstance(node, ast.Call)
            and self._peek(node.func) is type
            and ast.unparse(node.args[0]) == "None"
        ):
            return [type(None)]
        found = [self.classes(one) for one in node.elts] if isinstance(node, ast.Tuple) else None
        if found is not None:
            return None if None in found else [kind for kinds in found for kind in kinds or []]
        known = self._peek(node)
        kinds = (
            [*known.__args__]
            if isinstance(known, types.UnionType)
            else [*known]
            if isinstance(known, tuple)
            else [known]
        )
        return kinds if all(isinstance(kind, type) for kind in kinds) else None

    def _types(self, node: ast.expr) -> list[str | int] | None:
        wanted: list[Any] = []
        for kind in self.classes(node) or [object]:
            number = None if library.name_of(kind) else self.captures.class_number(kind, self.place(node))
            is_final = number is not None and not kind.__subclasses__()
            wanted += [number] if is_final else _TYPES.get(library.name_of(kind), [None])
        return None if None in wanted else wanted
