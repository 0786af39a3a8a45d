"""Lowers functions and their statements."""

from __future__ import annotations

import ast
import sys
import types

from rmr._compile import advice, library, nodes, scopes, source
from rmr._compile.advice import PURE
from rmr._compile.calls import Calls
from rmr._compile.captures import Captures
from rmr._compile.nodes import Node
from rmr._compile.scopes import CAUGHT, Frame, Scope, Static
from rmr._compile.unit import HOLDS_SHARED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._compile.nodes import Site
    from rmr._compile.unit import Unit

# The flags of a coroutine and of an asynchronous generator.
_ASYNC = 0x80 | 0x200


class Functions:
    """Lowers function objects, each once."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self.captures = Captures(unit, self.lower)

    def lower(
        self, function: types.FunctionType, bound: dict[int, Any], site: Site, is_entry: bool = False
    ) -> Node:
        """The parameters that are `bound`, by position, are left out. No other code shares an entry."""
        unit, code, label = self._unit, function.__code__, f"`{function.__name__}`"
        key = (id(function), *((at, id(value)) for at, value in bound.items()), is_entry)
        if key in unit.made and not is_entry:
            return unit.made[key][1].copy()
        here = site._replace(path=code.co_filename, line=code.co_firstlineno)
        if code.co_flags & _ASYNC:
            raise here.refusal(f"the `async` function {label}", "use a plain `def`")
        definition = source.definition(function, unit.texts)
        if definition is None:
            rewrite = "define it in a file or a notebook cell, and import it again after an edit"
            raise here.refusal(f"{label}, whose source cannot be found", rewrite)
        listed = scopes.parameters(definition.args)
        names = [name for _, name, _ in listed if name]
        statics = {names[at]: Static(value) for at, value in bound.items() if at < code.co_argcount}
        given = unit.read(function, "", _defaults(function))
        optional = [name for name in names if name in given]
        if len(statics) < len(bound):
            raise here.refusal(f"the parameters of {label}", "give `self` a parameter of its own")
        lowering = Statements(unit, self.captures, function, unit.function(here), Scope(None, Frame(None)))
        lowering.function.is_entry = is_entry
        defaults = [
            lowering.default(given[name], name, definition) for name in optional if name not in statics
        ]
        shares = HOLDS_SHARED * any(one.kind == "constant" and unit.shares[one.parts[0]] for one in defaults)
        made = unit.constant(Node("function", lowering.function.number, defaults, False), shares, here)
        unit.made[key] = ((function, bound), made)
        lowering.define(definition, statics, optional)
        return made.copy()


def _defaults(function: types.FunctionType) -> dict[str, Any]:
    code = function.__code__
    names, values = code.co_varnames[: code.co_argcount], function.__defaults__ or ()
    return dict(zip(names[::-1], values[::-1], strict=False)) | (function.__kwdefaults__ or {})


class Statements(Calls):
    def default(self, value: Any, name: str, definition: ast.FunctionDef | ast.Lambda) -> Node:
        made = self.captures.value(value, self.place(definition, f"the default of `{name}`"))
        if made is None:
            raise self.refuse(definition, f"the default of `{name}`", advice.on_object(value))
        self.use(made)
        return made

    def define(
        self, node: ast.FunctionDef | ast.Lambda, statics: dict[str, Static], optional: list[str]
    ) -> None:
        body: list[ast.stmt] = (
            node.body
            if isinstance(node, ast.FunctionDef)
            else [ast.copy_location(ast.Return(node.body), node.body)]
        )
        own, function, scope = [*scopes.own_nodes(body)], self.function, self.scope
        listed = [one for one in scopes.parameters(node.args) if one[1] not in statics]
        function.signature = ", ".join(mark + name + "=" * (name in optional) for mark, name, _ in listed)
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
            elif is_new and all(isinstance(one, tuple) for one in binders):
                scope.names[name] = Static(self._imported(name, binders, body))
            elif name in statics or any(isinstance(one, tuple | ast.ExceptHandler) for one in binders):
                raise self.refuse(node, f"the two meanings of `{name}`", "give each a name of its own")
            elif is_new:
                scope.declare(name)
        function.is_generator = any(isinstance(one, ast.Yield | ast.YieldFrom) for one in own)
        function.body = self._block(body)
        function.slots, function.encloses, function.is_lowered = scope.frame.slots, scope.frame.encloses, True

    def _imported(self, name: str, binders: list[Any], body: list[ast.stmt]) -> Any:
        from rmr._compile import imports

        statements = [statement for statement, _ in binders]
        refusal = self.refuse(statements[0], "", "import it at the top of the file")
        try:
            first, *others = [imports.imported(self.unit, *binder) for binder in binders]
        except ImportError:
            raise refusal from None
        if any(other is not first for other in others) or not imports.come_first(body, name, statements):
            raise refusal
        return first

    def nested_function(self, node: ast.Lambda | ast.FunctionDef) -> Node:
        if getattr(node, "decorator_list", None) or getattr(node, "type_params", None):
            raise self.refuse(node, "a decorator on an inner function", "define it outside")
        defaults = {name: self.value(default) for _, name, default in scopes.parameters(node.args) if default}
        scope = Scope(self.scope, Frame(self.scope.frame))
        inner = Statements(
            self.unit, self.captures, self.outermost, self.unit.function(self.place(node)), scope
        )
        inner.define(node, {}, [*defaults])
        self.meet(inner.function.obstacle)
        return Node("function", inner.function.number, [*defaults.values()], True)

    def _block(self, body: list[ast.stmt]) -> list[Node]:
        lowered, fallback = [], _fallback(body)
        for node in body[: len(body) - len(fallback)]:
            lower = getattr(self, f"_{type(node).__name__.lower()}_statement", None)
            if lower:
                lowered += lower(node)
            elif not isinstance(node, ast.Pass | ast.Global | ast.Nonlocal | ast.Import | ast.ImportFrom):
                raise self.refuse(node, "", advice.on_syntax(node))
        return lowered + self._branch(fallback) if fallback else lowered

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
            if isinstance(one, ast.Tuple | ast.List):
                lowered += self._delete_statement(ast.copy_location(ast.Delete(one.elts), node))
            elif isinstance(one, ast.Subscript) and isinstance(one.slice, ast.Slice):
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
        test = self.resolve(node.test)
        # What a switch such as `DEBUG` leaves out need not compile.
        if isinstance(test, Static) and type(test.value) in (bool, int, type(None)):
            return self._block(node.body if test.value else node.orelse)
        return [Node("if", self.settled(test, node.test), self._branch(node.body), self._branch(node.orelse))]

    def _while_statement(self, node: ast.While) -> list[Node]:
        self.unit.has_loops = True
        return [Node("while", self.value(node.test), self._block(node.body), self._branch(node.orelse))]

    def _for_statement(self, node: ast.For) -> list[Node]:
        over, site = self.viewed(node.iter), self.site(node.iter)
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
            arguments = Node("tuple", [self.value(node.msg)] if node.msg else [])
        raised = Node("raise", self.site(node), (self.unit.exception(AssertionError), arguments))
        return [Node("if", condition, [raised], [])]

    def _raise_statement(self, node: ast.Raise) -> list[Node]:
        raised, site = node.exc, self.site(node)
        if raised is None or (isinstance(raised, ast.Name) and self.handled[-1:] == (raised.id,)):
            return [Node("raise", site, None)]
        call = raised if isinstance(raised, ast.Call) else ast.Call(raised, [], [])
        [kind, *_] = self.classes(call.func) or [object]
        has_plain_cause = node.cause is None or ast.unparse(node.cause) in ("None", *self.handled)
        with self.branch():
            if not (_is_plain_exception(kind) and has_plain_cause) or call.keywords:
                return [
                    Node("evaluate", self.value(raised)),
                    Node("evaluate", self.gap(node, "raise a plainer exception", has_effects=False)),
                ]
            return [Node("raise", site, (self.unit.exception(kind), Node("tuple", self.values(call.args))))]

    def _caught(self, named: list[ast.expr], node: Any) -> list[int]:
        found = [self.classes(one) for one in named]
        kinds = tuple(kind for each in found for kind in each or [object])
        if not all(issubclass(kind, BaseException) for kind in kinds):
            raise self.refuse(node, "what this `except` catches", "name the classes there")
        return self.unit.handler(kinds)

    def _try_statement(self, node: ast.Try) -> list[Node]:
        body, handlers, outer = self._block(node.body), [], self.handled
        for handler in node.handlers:
            self.handled = (*outer, handler.name)
            caught = (
                self._caught([handler.type], handler) if handler.type else self.unit.handler((BaseException,))
            )
            handlers.append((caught, self._branch(handler.body)))
        self.handled = outer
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
            raise self.refuse(node, "", advice.on_syntax(node))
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


def _fallback(body: list[ast.stmt]) -> list[ast.stmt]:
    """The calls that end a block, as in a warning that nothing matched, if usual records have left before."""
    start = len(body) - 1 if body and _gives_nothing(body[-1]) else len(body)
    while start and isinstance(last := body[start - 1], ast.Expr) and isinstance(last.value, ast.Call):
        start -= 1
    if not any(isinstance(node, ast.Expr) for node in body[start:]):
        return []
    returns = [node for node in scopes.own_nodes(body[:start]) if isinstance(node, ast.Return)]
    return [] if all(map(_gives_nothing, returns)) else body[start:]


def _gives_nothing(node: ast.stmt) -> bool:
    return isinstance(node, ast.Return) and (
        not node.value or ast.unparse(node.value) in ("None", "[]", "()")
    )


def _is_plain_exception(kind: Any) -> bool:
    """Whether making one only stores its arguments, and its text is the usual one or a `KeyError`'s."""
    if not issubclass(kind, Exception) or kind.__name__.endswith("Group"):
        return False
    makers = [
        vars(base)[name] for base in kind.__mro__ for name in ("__init__", "__new__") if name in vars(base)
    ]
    are_built_in = all(
        isinstance(maker, types.WrapperDescriptorType | types.BuiltinFunctionType) for maker in makers
    )
    return are_built_in and (kind is KeyError or kind.__str__ is BaseException.__str__)
