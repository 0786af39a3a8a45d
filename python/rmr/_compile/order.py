"""Lets code walk a set where the order cannot show.

Compiled sets are not in CPython's order, so every other walk declines.
"""

from __future__ import annotations

from rmr._compile import nodes
from rmr._compile.nodes import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

    from rmr._compile.effects import Effects
    from rmr._compile.unit import Function, Unit

_MAKING_SETS = ("set", "frozenset")
# Where each takes its items. It declines by itself where order would still show, as in a sum of floats.
_BLIND = dict.fromkeys(("sorted", "min", "max", "sum", "any", "all", *_MAKING_SETS), 0)
_BLIND |= {"heapq.nlargest": 1, "heapq.nsmallest": 1}
_SEEING = "list tuple enumerate iter zip map filter dict.fromkeys collections.Counter join".split()
_MAY_BE_SETS = ("variable", "constant", "binary", "index", "method", "attribute", "choice", "or")
_PLAIN_STATEMENTS = ("if", "for", "assign", "update", "yield", "continue", "evaluate")


class Order:
    def __init__(self, unit: Unit, effects: Effects) -> None:
        self._unit, self._is_calm = unit, effects.is_calm

    def mark(self, function: Function, keys_are_grouped: bool) -> None:
        """If `keys_are_grouped`, what the function yields goes to a shuffle."""
        everything = nodes.walk(function.body)
        sets = {
            variable
            for variable, values in nodes.assigned(function.parameters, function.body).items()
            if all(value and self._is_set(value, ()) for value in values)
        }
        for node in everything:
            if node.kind == "call":
                self._mark_call(node)
            elif node.kind == "for" and _may_be_set(node.parts[2]):
                if self._is_blind_loop(node, everything, keys_are_grouped):
                    _unorder(node.parts[2])
        for node in everything:
            for site, over in _walked(node):
                if self._is_set(over, sets):
                    place = self._unit.sites[site]
                    construct = f"the order of a set, which shows in {place.construct}"
                    raise place.refusal(construct, "sort it first, or use dict.fromkeys")

    def _mark_call(self, call: Node) -> None:
        name, given = call.operation, call.positional
        if name == "len" and given:
            if given[0].kind == "collect" or given[0].operation == "list":
                self._blind(given[0], may_be_set=False)
            return
        at = _BLIND.get(name, len(given))
        compares_arguments = name in ("min", "max") and len(given) > 1
        if at < len(given) and not compares_arguments and self._is_calm([call.keywords, given[at + 1 :]]):
            self._blind(given[at], may_be_set=name not in _MAKING_SETS)

    def _blind(self, items: Node, may_be_set: bool) -> None:
        """The items go to something that does not mind their order."""
        name, given = items.operation, items.positional
        if items.kind in ("generator", "collect"):
            is_dict = items.kind == "collect" and items.parts[1]
            if not is_dict and self._is_calm(items.parts[:1]):
                for loop in items.parts[0]["loops"]:
                    _unorder(loop["over"])
        elif name in ("list", "tuple") and len(given) == 1:
            self._blind(given[0], may_be_set=True)
        elif name in ("map", "filter") and len(given) == 2:
            if given[0].kind in ("operation", "function", "constant") and self._is_calm(given[:1]):
                self._blind(given[1], may_be_set=True)
        elif may_be_set:
            _unorder(items)

    def _is_set(self, node: Node, sets: Container[object]) -> bool:
        """Whether it is sure to be one, and is likely to have several members."""
        if node.kind == "constant":
            value = self._unit.original(node)
            return type(value) in (set, frozenset) and len(value) > 1
        if node.kind == "binary":
            return self._is_set(node.parts[2][0], sets)
        return node.operation in _MAKING_SETS or (node.kind == "variable" and node.variable in sets)

    def _is_blind_loop(self, loop: Node, everything: list[Node], keys_are_grouped: bool) -> bool:
        """Whether its rounds share nothing but counts, and pairs that the shuffle puts in the same order."""
        target, body = loop.parts[1], loop.parts[3]
        inside = nodes.walk([target, body])
        own = {variable for node in [loop, *inside] for variable in nodes.bound(node)}
        counts = [node.parts[1].variable for node in inside if node.kind == "update"]
        is_private = _uses(everything, own) == _uses(inside, own)
        reads_counts = _uses(inside, counts) > len(counts)
        has_closures = any(node.kind == "function" for node in everything)
        if not is_private or reads_counts or has_closures:
            return False
        if not self._is_plain(body, {*nodes.bound(loop)}, own):
            return False
        pairs = [node.parts[1] for node in inside if node.kind == "yield"]
        if not pairs:
            return True
        is_one_pair = len(pairs) == 1 and pairs[0].kind == "tuple" and len(pairs[0].parts[0]) == 2
        if not (keys_are_grouped and is_one_pair):
            return False
        key, value = pairs[0].parts[0]
        key_parts = key.parts[0] if key.kind == "tuple" else [key]
        is_rebound = any(target.variable in nodes.bound(node) for node in inside)
        keys_differ = target.kind == "variable" and not is_rebound and _uses(key_parts, [target.variable]) > 0
        values_are_alike = not _uses(nodes.walk([value]), own)
        return keys_differ or values_are_alike

    def _is_plain(self, body: list[Node], assigned: set[object], own: set[object]) -> bool:
        """Whether the statements are harmless, and read their `own` variables only after assigning them."""
        assigned = {*assigned}
        for node in body:
            kind, parts = node.kind, node.parts
            if not self._is_harmless(node):
                return False
            values = [parts[0]] if kind == "if" else [parts[2]] if kind == "for" else parts[-1:]
            read = nodes.walk(values)
            unassigned = own - assigned - {variable for one in read for variable in nodes.bound(one)}
            if _uses(read, unassigned) or not self._is_calm(values):
                return False
            bound = {*nodes.bound(node)}
            if kind == "if":
                if not all(self._is_plain(block, assigned, own) for block in parts[1:]):
                    return False
            elif kind == "for":
                if parts[4] or not self._is_plain(parts[3], assigned | bound, own):
                    return False
            else:
                assigned |= bound
        return True

    def _is_harmless(self, statement: Node) -> bool:
        """Whether, its operands apart, it does no more than set variables and count."""
        kind, parts = statement.kind, statement.parts
        if kind == "update":
            is_step = parts[2] in ("Add", "Sub") and type(self._unit.literal(parts[3])) is int
            return is_step and parts[1].kind == "variable"
        if kind == "assign":
            return all(node.kind in ("variable", "unpack") for node in nodes.walk(parts[0]))
        return kind in _PLAIN_STATEMENTS


def _uses(among: list[Node], variables: Container[object]) -> int:
    return sum(node.kind == "variable" and node.variable in variables for node in among)


def _may_be_set(items: Node) -> bool:
    """Or a list of the members of one."""
    if items.kind == "call":
        return items.operation in ("", "list", "tuple", *_MAKING_SETS)
    return items.kind in _MAY_BE_SETS


def _unorder(items: Node) -> None:
    if items.operation in ("list", "tuple"):
        if len(items.positional) == 1:
            _unorder(items.positional[0])
    elif _may_be_set(items):
        items.become(nodes.call(0, ".unordered", items.copy()))


def _walked(node: Node) -> list[tuple[int, Node]]:
    """What a node takes items from in order, each with its site."""
    if node.kind == "for":
        return [(node.parts[0], node.parts[2])]
    if node.kind in ("collect", "generator"):
        return [(loop["site"], loop["over"]) for loop in node.parts[0]["loops"]]
    if node.called_name not in _SEEING:
        return []
    walked = node.positional[:1] if node.operation == "dict.fromkeys" else node.positional
    return [(node.parts[0], one) for one in walked]
