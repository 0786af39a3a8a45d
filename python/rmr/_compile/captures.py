"""Makes constants of the objects that functions capture."""

from __future__ import annotations

import collections
import functools
import re
import sys
import types

from rmr import _core
from rmr._compile import library, nodes
from rmr._compile.nodes import Node, Refusal
from rmr._compile.unit import HOLDS_SHARED, IS_SHARED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rmr._compile.nodes import Site
    from rmr._compile.unit import Unit

    # Lowers a function, some of whose parameters, by position, are bound to objects.
    Lower = Callable[[types.FunctionType, dict[int, Any], Site], Node]

MISSING = object()
_MUTABLE = (list, dict, set)
_MAKERS = {
    set: "set",
    frozenset: "frozenset",
    collections.Counter: "collections.Counter",
    collections.OrderedDict: "collections.OrderedDict",
}
# A larger table must be plain data, which is copied far more quickly.
_MOST_ITEMS = 20_000
_DEEPEST = 40


class Captures:
    def __init__(self, unit: Unit, lower: Lower) -> None:
        self._unit, self.lower, self._depth = unit, lower, 0

    def value(self, thing: Any, site: Site) -> Node | None:
        """The constant or the operation that it is. None if compiled code has no such object."""
        if type(thing) in (int, str, bool, bytes, type(None)):
            key: Any = (type(thing), thing)
        elif library.is_known(name := library.name_of(thing)):
            return Node("operation", name)
        else:
            key = id(thing)
        if key not in self._unit.made:
            self._depth += 1
            made = self._made(thing, site) if self._depth < _DEEPEST else None
            self._depth -= 1
            if made is None:
                return None
            self._unit.made[key] = (thing, made)
        return self._unit.made[key][1].copy()

    def _made(self, thing: Any, site: Site) -> Node | None:
        unit = self._unit
        if isinstance(thing, re.RegexFlag):
            return self.value(int(thing), site)
        if (encoded := _core.Codec.encode_data(thing)) is not None:
            shares = IS_SHARED * isinstance(thing, _MUTABLE) | HOLDS_SHARED * encoded[1]
            unit.contents.update({id(thing): encoded[0]} if shares else {})
            return unit.constant(Node("data", encoded[0]), shares, site)
        if isinstance(thing, types.FunctionType):
            return self.lower(thing, {}, site) if library.is_followed(thing) else None
        if isinstance(thing, types.MethodType) and isinstance(thing.__func__, types.FunctionType):
            return (
                self.lower(thing.__func__, {0: thing.__self__}, site)
                if library.is_followed(thing.__func__)
                else None
            )
        if (
            library.is_users(thing)
            and not isinstance(thing, type)
            and (method := self.attribute(thing, "__call__")) is not MISSING
        ):
            return self.value(method, site) if isinstance(method, types.MethodType) else None
        parts = self._parts(thing, site)
        if parts is None:
            return None
        items = [self.value(item, site) for item in parts[0]]
        if None in items:
            return None
        is_shared = any(item and item.kind == "constant" and unit.shares[item.parts[0]] for item in items)
        return unit.constant(
            parts[1](*items), IS_SHARED * isinstance(thing, _MUTABLE) | HOLDS_SHARED * is_shared, site
        )

    def _parts(self, thing: Any, site: Site) -> tuple[list[Any], Callable[..., Node]] | None:
        """What an object is made of, and how to make it again of those."""
        kind, calling = type(thing), functools.partial(nodes.call, 0)
        if kind in (list, tuple, set, frozenset) and len(thing) <= _MOST_ITEMS:
            items = self._unit.contents[id(thing)] = [*thing]
            sequence = "tuple" if kind is tuple else "list"
            made = functools.partial(calling, _MAKERS[kind]) if kind in _MAKERS else lambda node: node
            return items, lambda *items: made(Node(sequence, [*items]))
        if kind is dict and len(thing) <= _MOST_ITEMS:
            items = self._unit.contents[id(thing)] = [part for pair in thing.items() for part in pair]
            return items, lambda *items: Node("dict", [*zip(items[::2], items[1::2], strict=True)])
        if kind in (collections.Counter, collections.OrderedDict):
            self.class_number(kind, site)
            plain = self._unit.contents[id(thing)] = dict(thing)
            return [plain], functools.partial(calling, _MAKERS[kind])
        if kind is re.Pattern:
            check_pattern(thing.pattern, thing.flags, site)
            return [thing.pattern, int(thing.flags)], functools.partial(calling, ".pattern")
        if kind is range and max(map(abs, (thing.start, thing.stop, thing.step))) < 2**62:
            return [thing.start, thing.stop, thing.step], functools.partial(calling, "range")
        if library.is_instance(thing, "datetime", "timezone") and len(thing.__getinitargs__()) == 1:
            return [thing.utcoffset(None)], functools.partial(calling, "datetime.timezone")
        if isinstance(thing, tuple) and (number := self.class_number(kind, site)) is not None:
            return [*thing], lambda *fields: Node("instance", number, [*fields])
        return self._callable_parts(thing, site)

    def _callable_parts(self, thing: Any, site: Site) -> tuple[list[Any], Callable[..., Node]] | None:
        kind, calling = type(thing), functools.partial(nodes.call, 0)
        if kind is functools.partial:
            names, count = [*thing.keywords], 1 + len(thing.args)

            def partial(*parts: Node) -> Node:
                arguments = {
                    "positional": [*parts[:count]],
                    "keywords": [*zip(names, parts[count:], strict=True)],
                }
                return Node("call", 0, Node("operation", "functools.partial"), arguments)

            return [thing.func, *thing.args, *thing.keywords.values()], partial
        if library.name_of(kind) in ("operator.itemgetter", "operator.attrgetter"):
            return [*thing.__reduce__()[1]], functools.partial(calling, library.name_of(kind))
        if kind is functools._lru_cache_wrapper:
            inner = self.value(thing.__wrapped__, site)
            function = inner and self._unit.function_of(inner)
            # One that calls itself may need its cache to finish at all.
            if function and function.is_lowered:
                return [thing.__wrapped__], functools.partial(
                    calling, "functools.partial", Node("operation", ".cached")
                )
        if isinstance(thing, type) and (number := self.class_number(thing, site)) is not None:
            return self._constructor(thing, number, site)
        if bound := library.bound_method(thing):
            owner, name = bound
            if _core.accepts(name, True, 0, []) and name not in nodes.CHANGING_METHODS:
                return [owner], lambda owner: Node("attribute", 0, owner, name)
        return None

    def _constructor(
        self, kind: Any, number: int, site: Site
    ) -> tuple[list[Any], Callable[..., Node]] | None:
        """A function that makes an instance of the fields that it is given."""
        from rmr._compile import classes

        function = self._unit.function()
        function.signature, defaults, factories = classes.constructor(kind)
        function.slots, function.is_lowered = len(factories), True
        function.parameters = [Node("variable", 0, slot) for slot in range(function.slots)]
        fields = []
        for slot, factory in enumerate(factories):
            function.parameters[slot].variable = (function, slot)
            given = function.parameters[slot]
            if factory:
                # A mark that no caller has stands for a field that was left out.
                mark, made = Node("operation", ".unordered"), self.value(factory, site)
                if made is None:
                    return None
                is_left_out = Node("compare", 0, given.copy(), [("Is", mark)])
                given = Node("choice", [is_left_out, nodes.call(0, made), given])
            fields.append(given.copy())
        function.body = [Node("return", Node("instance", number, fields))]

        def make(*given: Node) -> Node:
            rest = iter(given)
            values = [
                Node("operation", ".unordered") if one is classes.FACTORY else next(rest) for one in defaults
            ]
            return Node("function", function.number, values, False)

        return [one for one in defaults if one is not classes.FACTORY], make

    def class_number(self, kind: type, site: Site) -> int | None:
        """The number of a class whose instances compiled code can make."""
        from rmr._compile import classes

        unit = self._unit
        if kind not in unit.classes:
            if (described := classes.describe(kind)) is None:
                return None
            data, methods = described
            unit.classes.append(kind)
            unit.class_data.append(data)
            data["methods"] = [(name, is_property, None) for name, is_property, _ in methods]
            unit.methods.update({(kind, name): method for name, _, method in methods})
        return unit.classes.index(kind)

    def member(self, name: str, site: Site) -> list[Node] | None:
        """The methods and properties of this name in the job's classes, which are lowered only when they are
        used. None if no class has such a field either.
        """
        unit, found = self._unit, []
        for kind, data in zip(unit.classes, unit.class_data, strict=True):
            for at, (own, is_property, _) in enumerate(data["methods"]):
                if own == name:
                    found.append(self.lower(unit.methods[kind, name], {}, site))
                    data["methods"][at] = (own, is_property, found[-1].parts[0])
        return found if found or any(name in data["fields"] for data in unit.class_data) else None

    def attribute(self, owner: Any, name: str) -> Any:
        """Its value, or the getter of a property, where that runs no code. Else `MISSING`."""
        kind = owner if isinstance(owner, type) else type(owner)
        on_class = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)
        enum = sys.modules.get("enum")
        if isinstance(owner, types.ModuleType):
            value = vars(owner).get(name, MISSING)
        elif enum and isinstance(owner, enum.Enum | enum.EnumMeta):
            is_plain = name in (owner.__members__ if isinstance(owner, enum.EnumMeta) else ("name", "value"))
            value = getattr(owner, name) if is_plain else MISSING
        elif isinstance(type(owner).__getattribute__, types.FunctionType):
            value = MISSING
        elif isinstance(on_class, property):
            value = MISSING if owner is kind else on_class
        elif (
            owner is not kind and name in getattr(owner, "__dict__", {}) and not hasattr(on_class, "__set__")
        ):
            value = vars(owner)[name]
        else:
            is_plain = not hasattr(type(on_class), "__get__") or (
                type(on_class).__module__ in ("builtins", "_collections", "collections")
            )
            value = getattr(owner, name, MISSING) if is_plain and on_class is not MISSING else MISSING
        return self._unit.read(owner, name, value) if value is not MISSING else value


def check_pattern(pattern: str | bytes, flags: int, site: Site) -> None:
    from rmr._compile import patterns

    if isinstance(unfit := patterns.translate(pattern, int(flags)), str):
        raise Refusal(
            site._replace(construct=f"a regular expression with {unfit}", advice="write it without that")
        )
