"""Makes constants of the objects that functions capture."""

from __future__ import annotations

import collections
import functools
import sys
import types

from rmr import _core
from rmr._compile import library, nodes
from rmr._compile.nodes import Node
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
_MAKERS: dict[type, str] = {
    set: "set",
    frozenset: "frozenset",
    collections.Counter: "collections.Counter",
    collections.OrderedDict: "collections.OrderedDict",
}
# A larger table must be plain data, which is copied far more quickly.
_MOST_ITEMS = 20_000
_DEEPEST = 40


class LateClass(Exception):
    """A class has a member that was looked for before the class was met, so the lowering must start again."""

    def __init__(self, kind: type) -> None:
        self.kind = kind


class Captures:
    def __init__(self, unit: Unit, lower: Lower) -> None:
        self._unit, self.lower, self._depth = unit, lower, 0

    def value(self, thing: Any, site: Site) -> Node | None:
        """The constant or the operation that it is. None if compiled code has no such object."""
        if type(thing) in (int, str, bool, bytes, type(None)):
            key: Any = (type(thing), thing)
        elif library.is_proxy(thing):
            return None
        elif library.is_known(name := library.name_of(thing)):
            if thing in (collections.Counter, collections.OrderedDict):
                self.class_number(thing)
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
            self._unit.originals.setdefault(made.parts[0], thing)
        return self._unit.made[key][1].copy()

    def _made(self, thing: Any, site: Site) -> Node | None:
        unit = self._unit

        if (encoded := _core.Codec.encode_data(thing)) is not None:
            shares = IS_SHARED * isinstance(thing, _MUTABLE) | HOLDS_SHARED * encoded[1]
            unit.contents.update({id(thing): encoded[0]} if shares else {})
            return unit.constant(Node("data", encoded[0]), shares, site)
        if isinstance(thing, types.FunctionType):
            return self.lower(thing, {}, site) if library.is_followed(thing) else None
        if isinstance(thing, types.MethodType):
            function = thing.__func__
            if isinstance(function, types.FunctionType) and library.is_followed(function):
                return self.lower(function, {0: thing.__self__}, site)
            return None
        is_instance = library.is_followed_instance(thing)
        if is_instance and (method := self.attribute(thing, "__call__")) is not MISSING:
            return self.value(method, site) if isinstance(method, types.MethodType) else None
        parts = self._parts(thing, site)
        if parts is None:
            return None
        items = []
        for part in parts[0]:
            if (item := self.value(part, site)) is None:
                return None
            items.append(item)
        holds_shared = any(item.kind == "constant" and unit.shares[item.parts[0]] for item in items)
        shares = IS_SHARED * isinstance(thing, _MUTABLE) | HOLDS_SHARED * holds_shared
        return unit.constant(parts[1](*items), shares, site)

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
            self.class_number(kind)
            plain = self._unit.contents[id(thing)] = dict(thing)
            return [plain], functools.partial(calling, _MAKERS[kind])
        if library.is_instance(thing, "re", "Pattern"):
            check_pattern(thing.pattern, thing.flags, site)
            return [thing.pattern, int(thing.flags)], functools.partial(calling, ".pattern")
        if kind is range and max(map(abs, (thing.start, thing.stop, thing.step))) < 2**62:
            return [thing.start, thing.stop, thing.step], functools.partial(calling, "range")
        if library.is_instance(thing, "datetime", "timezone") and len(thing.__getinitargs__()) == 1:
            return [thing.utcoffset(None)], functools.partial(calling, "datetime.timezone")
        is_bare_tuple = isinstance(thing, tuple) and not library.attributes(thing)
        if is_bare_tuple and (number := self.class_number(kind)) is not None:
            fields = self._unit.contents[id(thing)] = [*thing]
            return fields, lambda *fields: Node("instance", number, [*fields])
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
        if isinstance(thing, type) and (number := self.class_number(thing)) is not None:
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

        function = self._unit.function(site)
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

    def class_number(self, kind: type) -> int | None:
        """The number of a class whose instances compiled code can make."""
        from rmr._compile import classes

        unit = self._unit
        if kind not in unit.classes:
            if (described := classes.describe(kind)) is None:
                return None
            data, methods = described
            names = [*data["fields"], *(name for name, _, _ in methods)]
            if not unit.members.keys().isdisjoint(names):
                raise LateClass(kind)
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
        unit.members.setdefault(name, [])
        for kind, data in zip(unit.classes, unit.class_data, strict=True):
            for at, (own, is_property, _) in enumerate(data["methods"]):
                if own == name:
                    found.append(self.lower(unit.methods[kind, name], {}, site))
                    data["methods"][at] = (own, is_property, found[-1].parts[0])
        unit.members[name] = found
        return found if found or any(name in data["fields"] for data in unit.class_data) else None

    def attribute(self, owner: Any, name: str) -> Any:
        """Its value, or the getter of a property, where that runs no code. Else `MISSING`."""
        value = _attribute(owner, name)
        return MISSING if value is MISSING else self._unit.read(owner, name, value)


def _attribute(owner: Any, name: str) -> Any:
    if library.is_proxy(owner):
        return MISSING
    if isinstance(owner, types.ModuleType):
        return vars(owner).get(name, MISSING)

    kind = owner if isinstance(owner, type) else type(owner)
    on_class = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)
    if library.is_enum(kind):
        if owner is kind and name in (members := vars(kind).get("_member_map_", {})):
            return members[name]
        if (
            owner is not kind
            and name in ("name", "value")
            and on_class is vars(sys.modules["enum"].Enum)[name]
        ):
            return vars(owner)[f"_{name}_"]
    if isinstance(on_class, property):
        return on_class if owner is not kind and type(on_class) is property else MISSING
    is_slot = type(on_class) is types.MemberDescriptorType
    if owner is not kind and (is_slot or not hasattr(type(on_class), "__set__")):
        stored = library.attributes(owner)
        if is_slot or name in stored:
            return stored.get(name, MISSING)
    is_bound_in_c = type(on_class).__module__ in ("builtins", "_collections", "collections")
    wraps_property = type(on_class) is classmethod and isinstance(on_class.__func__, property)
    is_plain = not hasattr(type(on_class), "__get__") or (is_bound_in_c and not wraps_property)
    return getattr(owner, name, MISSING) if is_plain and on_class is not MISSING else MISSING


def check_pattern(pattern: str | bytes, flags: int, site: Site) -> None:
    from rmr._compile import patterns

    if isinstance(unfit := patterns.translate(pattern, int(flags)), str):
        raise site.refusal(f"a regular expression with {unfit}", "write it without that")
