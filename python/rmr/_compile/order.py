"""Lets code walk a set where the order cannot show. Compiled sets are not in CPython's order, so all else declines."""

from __future__ import annotations

from rmr._compile import nodes
from rmr._compile.nodes import CHANGING_FUNCTIONS, CHANGING_METHODS, Node, Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._compile.unit import Function, Unit

# Each of these declines by itself where order would still show, as in a tie or a sum of floats.
_BLIND = {"sorted": 0, "min": 0, "max": 0, "sum": 0, "any": 0, "all": 0, "set": 0, "frozenset": 0}
_BLIND |= {"heapq.nlargest": 1, "heapq.nsmallest": 1}
_SEEING = (
    "list",
    "tuple",
    "enumerate",
    "iter",
    "zip",
    "map",
    "filter",
    "dict.fromkeys",
    "collections.Counter",
)
_FRESH = (
    "list",
    "dict",
    "set",
    "sorted",
    "collections.Counter",
    "collections.defaultdict",
    "collections.deque",
)


class Order:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._calm: dict[Function, bool] = {}

    def is_calm(self, parts: Any, own: Any = ()) -> bool:
        """Whether evaluating these changes nothing, but for the variables that are their `own`."""
        for node in nodes.walk(parts):
            name = node.parts[2] if node.kind == "method" else node.operation
            if node.kind == "named" or name == "next" or name.startswith(CHANGING_FUNCTIONS):
                return False
            if node.kind == "method" and name in CHANGING_METHODS and node.parts[1].variable not in own:
                return False
            if node.kind == "method" and any(name == method for _, method in self._unit.methods):
                return False
            if node.kind == "call" and not name and not self._unit.function_of(node.parts[1]):
                return False
            if node.kind in ("constant", "function") and (function := self._unit.function_of(node)):
                if not self._is_calm_function(function):
                    return False
            if (
                node.kind in ("attribute", "operation")
                and node.parts[-1].rpartition(".")[2] in CHANGING_METHODS
            ):
                return False
        return True

    def _is_calm_function(self, function: Function) -> bool:
        if function not in self._calm:
            self._calm[function] = True
            everything = nodes.walk(function.body)
            own = {
                variable
                for variable, values in _assigned(function).items()
                if all(map(self._is_fresh, values))
            }
            changed = [node.parts[1] for node in everything if node.kind == "update"]
            assigned = nodes.walk([node.parts[0] for node in everything if node.kind in ("assign", "delete")])
            changed += [node for node in assigned if node.kind in ("index", "field")]
            owners = [
                node if node.kind == "variable" else next(nodes.children(node.parts)) for node in changed
            ]
            is_outer = any(node.kind == "variable" and node.parts[0] for node in [*assigned, *owners])
            self._calm[function] = (
                not is_outer
                and all(one.variable in own for one in owners)
                and self.is_calm(function.body, own)
            )
        return self._calm[function]

    def _is_fresh(self, node: Node | None) -> bool:
        """Whether it is an object that nothing else has, or one that cannot change."""
        if node is None:
            return False
        is_split = node.kind == "method" and node.parts[2] in ("split", "lower", "strip", "replace", "join")
        return (
            is_split
            or node.kind in ("list", "dict", "collect", "constant", "text", "binary")
            or node.operation in _FRESH
        )

    def mark(self, function: Function, keys_are_grouped: bool) -> None:
        """If `keys_are_grouped`, what the function yields goes to a shuffle."""
        everything = nodes.walk(function.body)
        sets = {
            variable
            for variable, values in _assigned(function).items()
            if all(one and self._is_set(one, ()) for one in values)
        }
        for node in everything:
            given = node.parts[-1]["positional"] if node.kind in ("call", "method") else []
            at = _BLIND.get(node.operation, len(given))
            if node.operation in ("min", "max") and len(given) > 1:
                continue
            if at < len(given) and self.is_calm([node.parts[2]["keywords"], given[at + 1 :]]):
                self._blind(given[at], may_hold_set=node.operation not in ("set", "frozenset"))
            elif (
                node.operation == "len"
                and given
                and (given[0].kind == "collect" or given[0].operation == "list")
            ):
                self._blind(given[0], may_hold_set=False)
            elif node.kind == "for" and self._is_blind_loop(node, everything, keys_are_grouped):
                _unorder(node.parts[2])
        for node in nodes.walk(function.body):
            for site, over in _walked(node):
                if self._is_set(over, sets):
                    place = self._unit.sites[site]
                    raise Refusal(
                        place._replace(
                            construct=f"the order of a set shows in {place.construct}",
                            advice="sort it first, or use dict.fromkeys",
                        )
                    )

    def _blind(self, items: Node, may_hold_set: bool) -> None:
        """The items go to something that does not mind their order."""
        if items.kind in ("generator", "collect"):
            comprehension = items.parts[0]
            if self.is_calm([comprehension]) and items.parts[1] is not True:
                for loop in comprehension["loops"]:
                    _unorder(loop["over"])
        elif items.operation in ("list", "tuple", "map", "filter") and (
            given := items.parts[2]["positional"]
        ):
            if (
                len(given) == 1 + (items.operation in ("map", "filter"))
                and all(one.kind in ("operation", "function", "constant") for one in given[:-1])
                and self.is_calm(given[:-1])
            ):
                self._blind(given[-1], may_hold_set=True)
        elif may_hold_set:
            _unorder(items)

    def _is_set(self, node: Node, sets: Any) -> bool:
        if node.kind == "constant":
            made = self._unit.constants[node.parts[0]]
            # The tags of tokens for sets, and a count of more than one.
            return made.kind == "data" and made.parts[0][0] in (19, 20) and made.parts[0][1] > 1
        if node.kind == "binary":
            return self._is_set(node.parts[2][0], sets)
        return node.operation in ("set", "frozenset") or (node.kind == "variable" and node.variable in sets)

    def _is_blind_loop(self, loop: Node, everything: list[Node], keys_are_grouped: bool) -> bool:
        """Whether its rounds share nothing but counts, and pairs that the shuffle puts in the same order."""
        inside = nodes.walk(loop.parts[1:2] + loop.parts[3:4])
        own = {node.variable for one in [loop, *inside] for node in _bound(one)}
        counts = [node.parts[1].variable for node in inside if node.kind == "update"]
        uses = [node.variable for node in inside if node.kind == "variable"]
        is_private = sum(node.variable in own for node in everything) == sum(one in own for one in uses)
        if not is_private or any(node.kind == "function" for node in everything):
            return False
        if sum(one in counts for one in uses) > len(counts) or not self._is_plain(
            loop.parts[3], {loop.parts[1].variable, *(one.variable for one in _bound(loop))}, own
        ):
            return False
        pairs = [node.parts[1] for node in inside if node.kind == "yield"]
        if not pairs:
            return True
        if not (
            keys_are_grouped and len(pairs) == 1 and pairs[0].kind == "tuple" and len(pairs[0].parts[0]) == 2
        ):
            return False
        key, value = pairs[0].parts[0]
        is_distinct = loop.parts[1].variable and any(
            part.variable == loop.parts[1].variable
            for part in (key.parts[0] if key.kind == "tuple" else [key])
        )
        return bool(is_distinct) or not any(node.variable in own for node in nodes.walk([value]))

    def _is_plain(self, body: list[Node], assigned: set[object], own: set[object]) -> bool:
        """Whether the statements are of harmless kinds, and read their `own` variables only after assigning them."""
        assigned = {*assigned}
        for node in body:
            kind, parts = node.kind, node.parts
            values = [parts[0]] if kind == "if" else [parts[2]] if kind == "for" else parts[-1:]
            inner = {one.variable for each in nodes.walk(values) for one in _bound(each)}
            if not self.is_calm(values) or any(
                one.variable in own - assigned - inner for one in nodes.walk(values)
            ):
                return False
            if kind == "update":
                amount = self._unit.constants[parts[3].parts[0]] if parts[3].kind == "constant" else parts[3]
                is_count = parts[2] in ("Add", "Sub") and amount.kind == "data" and amount.parts[0][0] == 3
                if not (is_count and parts[1].kind == "variable"):
                    return False
            elif kind not in ("if", "for", "assign", "yield", "continue", "evaluate"):
                return False
            if kind == "assign" and any(
                one.kind not in ("variable", "unpack") for one in nodes.walk(parts[0])
            ):
                return False
            bound = {one.variable for one in _bound(node)}
            blocks = parts[1:] if kind == "if" else parts[3:] if kind == "for" else []
            if not all(self._is_plain(block, assigned | bound, own) for block in blocks):
                return False
            assigned |= bound if kind == "assign" else set()
        return True


def _unorder(items: Node) -> None:
    if (
        items.kind in ("variable", "constant", "binary", "index", "method", "attribute", "choice", "or")
        or items.operation in ("set", "frozenset")
        or (items.kind == "call" and not items.operation)
    ):
        items.become(nodes.call(0, ".unordered", items.copy()))
    elif items.operation in ("list", "tuple") and len(given := items.parts[2]["positional"]) == 1:
        _unorder(given[0])


def _bound(node: Node) -> list[Node]:
    """The variables that a statement or a comprehension assigns to."""
    if node.kind in ("collect", "generator"):
        targets = [loop["target"] for loop in node.parts[0]["loops"]]
    else:
        targets = (
            node.parts[:1]
            if node.kind in ("assign", "named")
            else node.parts[1:2]
            if node.kind == "for"
            else []
        )
    return [one for one in nodes.walk(targets) if one.kind == "variable"]


def _assigned(function: Function) -> dict[object, list[Node | None]]:
    """For each variable, what is assigned to it. None stands for what is not known."""
    values: dict[object, list[Node | None]] = {
        parameter.variable: [None] for parameter in function.parameters
    }
    for node in nodes.walk(function.body):
        is_direct = node.kind == "assign" and len(node.parts[0]) == 1 and node.parts[0][0].kind == "variable"
        for variable in _bound(node):
            values.setdefault(variable.variable, []).append(node.parts[1] if is_direct else None)
    return values


def _walked(node: Node) -> list[tuple[int, Node]]:
    """What a node takes items from in order, each with its site."""
    if node.kind == "for":
        return [(node.parts[0], node.parts[2])]
    if node.kind in ("collect", "generator"):
        return [(loop["site"], loop["over"]) for loop in node.parts[0]["loops"]]
    is_seeing = node.operation in _SEEING or (node.kind == "method" and node.parts[2] == "join")
    return [(node.parts[0], one) for one in node.parts[-1]["positional"]] if is_seeing else []
