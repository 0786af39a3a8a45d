"""Lowers functions and their statements."""

from __future__ import annotations

import ast
import importlib
import sys
import types

from rmr._compile import library, nodes, scopes, source
from rmr._compile.calls import Calls
from rmr._compile.captures import Captures
from rmr._compile.context import PURE
from rmr._compile.nodes import Node, Refusal
from rmr._compile.scopes import CAUGHT, Frame, Scope, Static
from rmr._compile.unit import HOLDS_SHARED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._compile.nodes import Site
    from rmr._compile.unit import Unit

_ASYNC = 0x80 | 0x200


class Functions:
    """Lowers function objects, each once."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self.captures = Captures(unit, self.lower)

    def lower(
        self, function: types.FunctionType, bound: dict[int, Any], site: Site, is_own: bool = False
    ) -> Node:
        """The parameters that are `bound`, by position, are left out. One that `is_own` is not shared with others."""
        unit, code = self._unit, function.__code__
        key = (id(function), *((at, id(value)) for at, value in bound.items()), is_own)
        if key in unit.made and not is_own:
            return unit.made[key][1].copy()
        here = site._replace(path=code.co_filename, line=code.co_firstlineno)
        definition = None if code.co_flags & _ASYNC else source.definition(function, unit.texts)
        if definition is None:
            advice = "define it in a file or a notebook cell, and import it again after an edit"
            raise Refusal(
                here._replace(construct=f"the source of `{function.__name__}` cannot be found", advice=advice)
            )
        listed = scopes.parameters(definition.args)
        names = [name for _, name, _ in listed if name]
        statics = {names[at]: Static(value) for at, value in bound.items() if at < code.co_argcount}
        positional = names[: code.co_argcount][::-1]
        given = {
            **dict(zip(positional, (function.__defaults__ or ())[::-1], strict=False)),
            **(function.__kwdefaults__ or {}),
        }
        if len(statics) < len(bound) or {*given} != {name for _, name, default in listed if default}:
            raise Refusal(
                here._replace(construct=f"the parameters of `{function.__name__}`", advice="name each one")
            )
        lowering = Statements(unit, self.captures, function, unit.function(), Scope(None, Frame(None), True))
        unit.read(function, "", given)
        defaults = [
            lowering.constant(given[name], definition)
            for name in names
            if name in given and name not in statics
        ]
        if any(default.kind == "decline" for default in defaults):
            raise Refusal(here._replace(construct=f"a default of `{function.__name__}`", advice=PURE))
        shares = HOLDS_SHARED * any(one.kind == "constant" and unit.shares[one.parts[0]] for one in defaults)
        made = unit.constant(Node("function", lowering.function.number, defaults, False), shares, here)
        unit.made[key] = ((function, bound), made)
        lowering.define(definition, statics)
        return made.copy()


class Statements(Calls):
    # The names of the exceptions that are being handled, the innermost last.
    _handled: tuple[str | None, ...] = ()

    def define(self, node: ast.FunctionDef | ast.Lambda, statics: dict[str, Static]) -> None:
        body: list[ast.stmt] = (
            node.body
            if isinstance(node, ast.FunctionDef)
            else [ast.copy_location(ast.Return(node.body), node.body)]
        )
        own, function, scope = [*scopes.own_nodes(body)], self.function, self.scope
        listed = [one for one in scopes.parameters(node.args) if one[1] not in statics]
        function.signature = ", ".join(text for text, _, _ in listed)
        scope.names.update(statics)
        for name in filter(None, (name for _, name, _ in listed)):
            scope.declare(name)
            function.parameters.append(self.target(ast.Name(name)))
        scope.globals = {name for one in own if isinstance(one, ast.Global) for name in one.names}
        outer = scope.globals | {name for one in own if isinstance(one, ast.Nonlocal) for name in one.names}
        for name, binders in scopes.bindings(own).items():
            is_new = name not in scope.names and name not in outer
            if is_new and all(isinstance(one, ast.ExceptHandler) for one in binders):
                scope.names[name] = CAUGHT
            elif is_new and len(binders) == 1 and isinstance(binders[0], tuple):
                scope.names[name] = Static(self._imported(*binders[0]))
            elif name in statics or any(isinstance(one, tuple | ast.ExceptHandler) for one in binders):
                raise self.refuse(node, f"`{name}` has two meanings", "give each a name of its own")
            elif is_new:
                scope.declare(name)
        function.is_generator = any(isinstance(one, ast.Yield | ast.YieldFrom) for one in own)
        function.body = self._block(body)
        function.slots, function.encloses, function.is_lowered = scope.frame.slots, scope.frame.encloses, True

    def _imported(self, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> Any:
        is_from = isinstance(node, ast.ImportFrom)
        name = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
        # Importing any other module here would run it in a process that was not meant to.
        if name not in sys.modules and name.partition(".")[0] not in sys.stdlib_module_names:
            raise self.refuse(node, "", "import it at the top of the file")
        try:
            module = importlib.import_module(name)
            return (
                self.unit.read(module, alias.name, getattr(module, alias.name))
                if is_from
                else module
                if alias.asname
                else sys.modules[name.partition(".")[0]]
            )
        except (ImportError, AttributeError):
            raise self.refuse(node, "", "import it at the top of the file") from None

    def nested_function(self, node: ast.Lambda | ast.FunctionDef) -> Node:
        if getattr(node, "decorator_list", None) or getattr(node, "type_params", None):
            raise self.refuse(node, "a decorator on an inner function", "define it outside")
        defaults = [self.value(default) for _, _, default in scopes.parameters(node.args) if default]
        scope = Scope(self.scope, Frame(self.scope.frame), True)
        inner = Statements(self.unit, self.captures, self.outermost, self.unit.function(), scope)
        inner.define(node, {})
        self.meet(inner.function.obstacle)
        return Node("function", inner.function.number, defaults, True)

    def _block(self, body: list[ast.stmt]) -> list[Node]:
        lowered = []
        for node in body:
            lower = getattr(self, f"_{type(node).__name__.lower()}_statement", None)
            if lower:
                lowered += lower(node)
            elif not isinstance(node, ast.Pass | ast.Global | ast.Nonlocal | ast.Import | ast.ImportFrom):
                raise self.refuse(node, "", PURE)
        return lowered

    def _branch(self, body: list[ast.stmt]) -> list[Node]:
        with self.branch():
            return self._block(body)

    def _expr_statement(self, node: ast.Expr) -> list[Node]:
        value = node.value
        if isinstance(value, ast.Yield):
            return [Node("yield", self.site(node), self.optional(value.value, node))]
        if isinstance(value, ast.YieldFrom):
            item, site = self.scope.temporary(), self.site(node)
            return [Node("for", site, item, self.value(value.value), [Node("yield", site, item.copy())], [])]
        return [] if isinstance(value, ast.Constant) else [Node("evaluate", self.value(value))]

    def _assign_statement(self, node: ast.Assign) -> list[Node]:
        value, [first, *others] = self.value(node.value), node.targets
        if isinstance(first, ast.Subscript) and isinstance(first.slice, ast.Slice) and not others:
            return self._set_slice(first, first.slice, value)
        return [Node("assign", [*map(self.target, node.targets)], value)]

    def _set_slice(self, node: ast.Subscript, part: ast.Slice, value: Node) -> list[Node]:
        if part.step:
            raise self.refuse(node, "a slice with a step as a target", "build a new list")
        parts = [self.value(node.value), self.optional(part.lower, node), self.optional(part.upper, node)]
        return [Node("evaluate", nodes.call(self.site(node), ".set_slice", value, *parts))]

    def _annassign_statement(self, node: ast.AnnAssign) -> list[Node]:
        return [Node("assign", [self.target(node.target)], self.value(node.value))] if node.value else []

    def _augassign_statement(self, node: ast.AugAssign) -> list[Node]:
        if isinstance(node.op, ast.MatMult):
            raise self.refuse(node, "", PURE)
        return [
            Node(
                "update",
                self.site(node),
                self.target(node.target),
                type(node.op).__name__,
                self.value(node.value),
            )
        ]

    def _delete_statement(self, node: ast.Delete) -> list[Node]:
        lowered = []
        for one in node.targets:
            if isinstance(one, ast.Subscript) and isinstance(one.slice, ast.Slice):
                lowered += self._set_slice(one, one.slice, Node("tuple", []))
            elif isinstance(one, ast.Name | ast.Subscript):
                lowered.append(Node("delete", self.target(one)))
            else:
                raise self.refuse(node, "", PURE)
        return lowered

    def _functiondef_statement(self, node: ast.FunctionDef) -> list[Node]:
        return [
            Node(
                "assign",
                [self.target(ast.copy_location(ast.Name(node.name), node))],
                self.nested_function(node),
            )
        ]

    def _return_statement(self, node: ast.Return) -> list[Node]:
        returned = Node("return", self.optional(node.value, node))
        returned.site = self.site(node.value or node)
        return [returned]

    def _break_statement(self, _: ast.Break) -> list[Node]:
        return [Node("break")]

    def _continue_statement(self, _: ast.Continue) -> list[Node]:
        return [Node("continue")]

    def _if_statement(self, node: ast.If) -> list[Node]:
        return [Node("if", self.value(node.test), self._branch(node.body), self._branch(node.orelse))]

    def _while_statement(self, node: ast.While) -> list[Node]:
        self.unit.has_loops = True
        return [Node("while", self.value(node.test), self._block(node.body), self._branch(node.orelse))]

    def _for_statement(self, node: ast.For) -> list[Node]:
        over, site = self.value(node.iter), self.site(node.iter)
        return [
            Node(
                "for", site, self.target(node.target), over, self._block(node.body), self._branch(node.orelse)
            )
        ]

    def _assert_statement(self, node: ast.Assert) -> list[Node]:
        if sys.flags.optimize:
            return []
        condition = Node("not", self.value(node.test))
        with self.branch():
            message = [Node("evaluate", self.value(node.msg))] if node.msg else []
        return [
            Node(
                "if",
                condition,
                [*message, Node("raise", self.site(node), self.unit.exception(AssertionError))],
                [],
            )
        ]

    def _raise_statement(self, node: ast.Raise) -> list[Node]:
        raised, site = node.exc, self.site(node)
        if raised is None or (isinstance(raised, ast.Name) and self._handled[-1:] == (raised.id,)):
            return [Node("raise", site, None)]
        call = raised if isinstance(raised, ast.Call) else ast.Call(raised, [], [])
        [kind, *_] = self.classes(call.func) or [object]
        has_plain_cause = node.cause is None or ast.unparse(node.cause) in ("None", *self._handled)
        with self.branch():
            if not (_is_plain_exception(kind, len(call.args)) and has_plain_cause) or call.keywords:
                return [
                    Node("evaluate", self.value(raised)),
                    Node("evaluate", self.gap(node, "raise a plainer exception", has_effects=False)),
                ]
            arguments = Node("evaluate", Node("tuple", self.values(call.args)))
        return [arguments, Node("raise", site, self.unit.exception(kind))]

    def _caught(self, named: list[ast.expr], node: Any) -> list[int]:
        found = [self.classes(one) for one in named]
        kinds = tuple(kind for each in found for kind in each or [object])
        if not all(issubclass(kind, BaseException) for kind in kinds):
            raise self.refuse(node, "what this `except` catches", "name the classes there")
        return self.unit.handler(kinds)

    def _try_statement(self, node: ast.Try) -> list[Node]:
        body, handlers, outer = self._block(node.body), [], self._handled
        for handler in node.handlers:
            self._handled = (*outer, handler.name)
            caught = (
                self._caught([handler.type], handler) if handler.type else self.unit.handler((BaseException,))
            )
            handlers.append((caught, self._branch(handler.body)))
        self._handled = outer
        return [Node("try", body, handlers, self._block(node.orelse), self._block(node.finalbody))]

    def _with_statement(self, node: ast.With) -> list[Node]:
        [item, *others] = node.items
        call = item.context_expr
        kinds = (
            self.classes(call.func)
            if isinstance(call, ast.Call) and not (others or item.optional_vars)
            else None
        )
        if not (isinstance(call, ast.Call) and kinds and library.name_of(kinds[0]) == "contextlib.suppress"):
            raise self.refuse(node, "", "read files before the job, and capture what they hold")
        return [Node("try", self._block(node.body), [(self._caught(call.args, node), [])], [], [])]

    def _match_statement(self, node: ast.Match) -> list[Node]:
        from rmr._compile import matching

        subject = self.scope.temporary()
        lowered = [Node("assign", [subject], self.value(node.subject))]
        rest = lowered
        with self.branch():
            for case in node.cases:
                rest.append(Node("if", matching.test(self, case, subject), self._block(case.body), []))
                rest = rest[-1].parts[2]
        return lowered


def _is_plain_exception(kind: Any, arguments: int) -> bool:
    """Whether making one only stores its arguments."""
    if not issubclass(kind, Exception) or kind.__name__.endswith("Group"):
        return False
    makers = [
        vars(base)[name] for base in kind.__mro__ for name in ("__init__", "__new__") if name in vars(base)
    ]
    are_built_in = all(
        isinstance(maker, types.WrapperDescriptorType | types.BuiltinFunctionType) for maker in makers
    )
    is_picky = issubclass(kind, UnicodeError) or (arguments > 1 and issubclass(kind, OSError | SyntaxError))
    return are_built_in and not is_picky
