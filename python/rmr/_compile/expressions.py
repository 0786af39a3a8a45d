"""Lowers expressions, but for calls."""

from __future__ import annotations

import abc
import ast
import collections
import contextlib
import functools
import types

from rmr import _core
from rmr._compile import advice, library, nodes, scopes, source
from rmr._compile.advice import PURE
from rmr._compile.context import Context
from rmr._compile.nodes import Node
from rmr._compile.scopes import Frame, Scope, Static

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_UNARY = {ast.USub: "operator.neg", ast.UAdd: "operator.pos", ast.Invert: "operator.invert"}
_BY_VALUE = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_SCALARS = (int, float, str, bool, type(None))
_ATTRIBUTES = frozenset(_core.attribute_names())


class Expressions(Context, abc.ABC):
    @abc.abstractmethod
    def _call(self, node: ast.Call) -> Node: ...

    @abc.abstractmethod
    def nested_function(self, node: ast.Lambda | ast.FunctionDef) -> Node: ...

    def resolve(self, node: ast.expr) -> Node | Static:
        """An object that is known already stays one, so that a call or an attribute can look at it."""
        if isinstance(node, ast.Name):
            return self.name(node)
        if isinstance(node, ast.Constant):
            return Static(node.value)
        if isinstance(node, ast.Attribute):
            if node.attr == "__name__" and self._is_handled_class(node.value):
                return nodes.call(self.site(node), ".exception_name")
            owner = self.resolve(node.value)
            found = self.attribute(owner, node) if isinstance(owner, Static) else None
            return found or self._member(self.settled(owner, node.value), node)
        lower = getattr(self, f"_{type(node).__name__.lower()}", None)
        if lower is None:
            raise self.refuse(node, "", advice.on_syntax(node))
        lowered: Node | Static = lower(node)
        return lowered

    def _is_handled_class(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Attribute):
            return node.attr == "__class__" and self.is_handled(node.value)
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and len(node.args) == 1):
            return False
        return self.is_handled(node.args[0]) and getattr(self.name(node.func), "value", None) is type

    def settled(self, resolved: Node | Static, node: ast.expr) -> Node:
        return self.constant(resolved.value, node) if isinstance(resolved, Static) else resolved

    def value(self, node: ast.expr) -> Node:
        return self.settled(self.resolve(node), node)

    def viewed(self, node: ast.expr) -> Node:
        """The value of something that is only indexed or walked."""
        return self._view(self.resolve(node), node)

    def _view(self, resolved: Node | Static, node: ast.expr) -> Node:
        if isinstance(resolved, Static) and library.is_calendar_names(resolved.value):
            resolved = Static(list(resolved.value))
        return self.settled(resolved, node)

    def searched(self, resolved: Node | Static, node: ast.expr) -> Node:
        """The value of something that is only the object of `in` or of `.get`."""
        if isinstance(resolved, Static) and type(resolved.value) is collections.defaultdict:
            return self._plain_dict(resolved.value, node, is_indexed=False)
        return self._view(resolved, node)

    def values(self, items: list[ast.expr]) -> list[Node]:
        return [*map(self.value, items)]

    def optional(self, node: ast.expr | None, parent: Any) -> Node:
        return self.value(node) if node else self.constant(None, parent)

    def has_member(self, name: str, node: Any) -> bool:
        """Whether one of the job's classes has it."""
        methods = self.captures.member(name, self.place(node))
        for method in methods or []:
            self.use(method)
        return methods is not None

    def _member(self, owner: Node, node: ast.Attribute) -> Node:
        name = node.attr
        if name == "__name__" and owner.operation == "type":
            return nodes.call(self.site(node), ".type_name", *owner.positional)
        if self.has_member(name, node) or name in _ATTRIBUTES or _core.accepts(name, True, 0, []):
            return Node("attribute", self.site(node), owner, name)
        return owner if owner.kind == "decline" else self.gap(node, PURE, [owner])

    def _starred(self, node: ast.Starred) -> Node:
        return Node("starred", self.value(node.value))

    def _tuple(self, node: ast.Tuple) -> Node | Static:
        items = [*map(self.resolve, node.elts)]
        if all(isinstance(item, Static) for item in items) and all(
            isinstance(one, ast.Constant) for one in node.elts
        ):
            return Static(ast.literal_eval(node))
        return Node("tuple", [*map(self.settled, items, node.elts)])

    def _list(self, node: ast.List) -> Node:
        return Node("list", self.values(node.elts))

    def _set(self, node: ast.Set) -> Node:
        return nodes.call(self.site(node), "set", Node("tuple", self.values(node.elts)))

    def _dict(self, node: ast.Dict) -> Node:
        pairs = zip(node.keys, node.values, strict=True)
        return Node("dict", [(key and self.value(key), self.value(value)) for key, value in pairs])

    def _joinedstr(self, node: ast.JoinedStr) -> Node:
        return Node("text", self.values(node.values))

    def _formattedvalue(self, node: ast.FormattedValue) -> Node:
        site = self.site(node.value)
        if self.is_handled(node.value) and node.conversion in (-1, ord("s")) and not node.format_spec:
            return nodes.call(site, ".exception_text")
        value = self.value(node.value)
        if node.conversion == ord("a"):
            return self.gap(node.value, "use !r", [value], has_effects=False)
        if node.conversion > 0:
            value = nodes.call(site, "repr" if node.conversion == ord("r") else "str", value)
        if not isinstance(spec := node.format_spec, ast.JoinedStr):
            return value
        is_literal = len(spec.values) == 1 and isinstance(spec.values[0], ast.Constant)
        return nodes.call(site, "format", value, self.value(spec.values[0] if is_literal else spec))

    def _binop(self, node: ast.BinOp) -> Node | Static:
        sides = [self.resolve(node.left), self.resolve(node.right)]
        known = [side.value for side in sides if isinstance(side, Static)]
        if isinstance(node.op, ast.BitOr) and len(known) == 2 and all(map(library.is_flags, known)):
            return Static(known[0] | known[1])
        values = [*map(self.settled, sides, (node.left, node.right))]
        if isinstance(node.op, ast.MatMult):
            return self.gap(node, PURE, values)
        return Node("binary", self.site(node), type(node.op).__name__, values)

    def _unaryop(self, node: ast.UnaryOp) -> Node | Static:
        operand = node.operand
        if isinstance(node.op, ast.Not):
            return Node("not", self.value(operand))
        if (
            isinstance(node.op, ast.USub)
            and isinstance(operand, ast.Constant)
            and isinstance(operand.value, int | float)
        ):
            return Static(-operand.value)
        return nodes.call(self.site(node), _UNARY[type(node.op)], self.value(operand))

    def _boolop(self, node: ast.BoolOp) -> Node:
        first = self.value(node.values[0])
        with self.branch():
            rest = self.values(node.values[1:])
        kind = "and" if isinstance(node.op, ast.And) else "or"
        # From the right, so that each is tested once.
        return functools.reduce(lambda later, earlier: Node(kind, [earlier, later]), [first, *rest][::-1])

    def _compare(self, node: ast.Compare) -> Node:
        by_value = all(isinstance(operator, _BY_VALUE) for operator in node.ops)
        lower = self.compared if by_value else self.value
        *middle, last = node.comparators
        first, rest = lower(node.left), [*map(lower, middle)]
        rest.append(self._members(last) if isinstance(node.ops[-1], ast.In | ast.NotIn) else lower(last))
        names = [type(operator).__name__ for operator in node.ops]
        return Node("compare", self.site(node), first, [*zip(names, rest, strict=True)])

    def compared(self, node: ast.expr) -> Node:
        """The value of one side of a comparison, where a member of an `IntEnum` is as good as its number."""
        resolved = self.resolve(node)
        if isinstance(resolved, Static):
            resolved = Static(library.as_compared(resolved.value))
        return self.settled(resolved, node)

    def _members(self, node: ast.expr) -> Node:
        """What stands after `in`."""
        if isinstance(node, ast.List | ast.Set) and all(isinstance(one, ast.Constant) for one in node.elts):
            # Nothing can change these, so they are made once.
            members = ast.literal_eval(node)
            return self.constant(tuple(members) if isinstance(node, ast.List) else frozenset(members), node)
        return self.searched(self.resolve(node), node)

    def _ifexp(self, node: ast.IfExp) -> Node:
        return self.choice(node, self.value)

    def choice(self, node: ast.IfExp, lower: Callable[[ast.expr], Node]) -> Node:
        condition = self.value(node.test)
        with self.branch():
            return Node("choice", [condition, lower(node.body), lower(node.orelse)])

    def _subscript(self, node: ast.Subscript) -> Node:
        owner, key, site = self.resolve(node.value), node.slice, self.site(node)
        if isinstance(key, ast.Slice):
            bounds = (self.optional(one, node) for one in (key.lower, key.upper, key.step))
            return Node("slice", site, [self._view(owner, node.value), *bounds])
        if isinstance(owner, Static) and type(owner.value) is collections.defaultdict:
            return self._defaulted(owner.value, node)
        base, index = self._view(owner, node.value), self.resolve(key)
        if isinstance(index, Static) and type(part := index.value) is slice:
            bounds = (self.constant(one, key) for one in (part.start, part.stop, part.step))
            return Node("slice", site, [base, *bounds])
        return Node("index", site, [base, self.settled(index, key)])

    def _defaulted(self, table: Any, node: ast.Subscript) -> Node:
        default = self._default_of(table.default_factory)
        if default is None:
            return self.unknown(table, node.value)
        plain = self._plain_dict(table, node.value, is_indexed=True)
        arguments = {
            "positional": [self.value(node.slice), self.constant(default.value, node)],
            "keywords": [],
        }
        return Node("method", self.site(node), plain, "get", arguments)

    def _default_of(self, factory: Any) -> Static | None:
        """What a defaultdict's factory gives, if that is known without calling the user's code."""
        if any(factory is kind for kind in (int, float, str, bool)):
            return Static(factory())
        if isinstance(factory, types.FunctionType) and not factory.__code__.co_argcount:
            definition = source.definition(factory, self.unit.texts)
            if isinstance(definition, ast.Lambda):
                with contextlib.suppress(ValueError, TypeError):
                    value = ast.literal_eval(definition.body)
                    return Static(value) if type(value) in _SCALARS else None
        return None

    def _plain_dict(self, table: Any, node: ast.expr, is_indexed: bool) -> Node:
        """A defaultdict is either indexed or searched, so the keys that indexing adds cannot be seen."""
        if self.unit.is_indexed.setdefault(id(table), is_indexed) != is_indexed:
            return self.unknown(table, node)
        if id(table) not in self.unit.contents:
            self.unit.contents[id(table)] = dict(table)
        return self.constant(self.unit.contents[id(table)], node)

    def _slice(self, node: ast.Slice) -> Node:
        return self.gap(node, PURE, [self.optional(one, node) for one in (node.lower, node.upper, node.step)])

    def _namedexpr(self, node: ast.NamedExpr) -> Node:
        return Node("named", self.target(node.target), self.value(node.value))

    def _lambda(self, node: ast.Lambda) -> Node:
        return self.nested_function(node)

    def _listcomp(self, node: ast.ListComp) -> Node:
        return self._comprehension(node, node.elt, "list")

    def _setcomp(self, node: ast.SetComp) -> Node:
        return nodes.call(self.site(node), "set", self._comprehension(node, node.elt, ""))

    def _dictcomp(self, node: ast.DictComp) -> Node:
        return self._comprehension(
            node, ast.copy_location(ast.Tuple([node.key, node.value], ast.Load()), node), "dict"
        )

    def _generatorexp(self, node: ast.GeneratorExp) -> Node:
        return self._comprehension(node, node.elt, "")

    def _comprehension(self, node: Any, item: ast.expr, collection: str) -> Node:
        """It has a frame of its own if it is a generator, or if something in it may keep its variables."""
        first, outer, branches = self.viewed(node.generators[0].iter), self.scope, self.branches
        inside = [item, *node.generators[0].ifs, *node.generators[1:]]
        keeps = any(isinstance(one, ast.Lambda | ast.GeneratorExp) for one in scopes.own_nodes(inside))
        has_frame = keeps or not collection
        self.scope = Scope(
            outer,
            Frame(outer.frame) if has_frame else outer.frame,
        )
        for name in scopes.bindings([*scopes.own_nodes([loop.target for loop in node.generators])]):
            self.scope.declare(name)
        loops: list[dict[str, Any]] = []
        for loop in node.generators:
            if loop.is_async:
                raise self.refuse(node, "", PURE)
            over = self.viewed(loop.iter) if loops else first
            loops.append(
                {
                    "site": self.site(loop.iter),
                    "target": self.target(loop.target),
                    "over": over,
                    "conditions": self.values(loop.ifs),
                }
            )
        comprehension, slots = {"loops": loops, "item": self.value(item)}, self.scope.frame.slots
        self.scope, self.branches = outer, branches
        if not has_frame:
            return Node("collect", comprehension, collection == "dict")
        generator = Node("generator", comprehension, slots)
        return nodes.call(self.site(node), collection, generator) if collection else generator

    def target(self, node: ast.expr) -> Node:
        if isinstance(node, ast.Name):
            if isinstance(found := self.scope.find(node.id), Node):
                return found
            raise self.refuse(
                node,
                f"an assignment to the outer variable `{node.id}`",
                "return or yield the value, or count it with rmr.context.count",
            )
        if isinstance(node, ast.Tuple | ast.List):
            star = next((at for at, one in enumerate(node.elts) if isinstance(one, ast.Starred)), None)
            targets = [self.target(one.value if isinstance(one, ast.Starred) else one) for one in node.elts]
            return Node("unpack", self.site(node), targets, star)
        if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
            return Node("index", self.site(node), [self.value(node.value), self.value(node.slice)])
        if isinstance(node, ast.Attribute) and isinstance(owner := self.resolve(node.value), Node):
            if owner.kind != "decline" and self.has_member(node.attr, node):
                return Node("field", self.site(node), owner, node.attr)
        raise self.refuse(node, f"an assignment to {self.place(node).construct}", "return or yield the value")
