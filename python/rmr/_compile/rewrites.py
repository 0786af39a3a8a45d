"""Spares a mapper work: the list of its items, and the columns that it never reads."""

from __future__ import annotations

from rmr import _core
from rmr._compile import nodes
from rmr._compile.nodes import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rmr._compile.order import Order
    from rmr._compile.unit import Function, Unit


def emit_returned(body: list[Node], order: Order) -> None:
    """Makes each `return` of a list or a pair yield instead. One in a `try` is left, as a yield cannot be undone."""
    for at, node in reversed([*enumerate(body)]):
        if node.kind == "return":
            body[at : at + 1] = _emitting(node.parts[0], node.site, order)
        elif node.kind in ("if", "for", "while"):
            emit_returned(node.parts[-2], order)
            emit_returned(node.parts[-1], order)


def _emitting(value: Node, site: int, order: Order) -> list[Node]:
    kind, parts = value.kind, value.parts
    if kind == "choice":
        condition, *sides = parts[0]
        return [Node("if", condition, *(_emitting(side, site, order) for side in sides))]
    # An item is copied when it is yielded, so nothing may change it before the list would have been whole.
    if kind == "tuple" or (
        kind == "list" and all(item.kind != "starred" for item in parts[0]) and order.is_calm(parts[0][1:])
    ):
        emitted = [Node("yield", site, item) for item in ([value] if kind == "tuple" else parts[0])]
    elif kind == "collect" and not parts[1] and order.is_calm(parts[:1]):
        emitted = [Node("yield", site, parts[0]["item"])]
        for loop in parts[0]["loops"][::-1]:
            for condition in loop["conditions"][::-1]:
                emitted = [Node("if", condition, emitted, [])]
            emitted = [Node("for", loop["site"], loop["target"], loop["over"], emitted, [])]
    else:
        return [Node("return", value)]
    return [*emitted, Node("finish")]


def columns_read(
    unit: Unit, function: Function | None, parameter: int = 0, depth: int = 0
) -> set[str] | None:
    """The names by which a parameter is indexed, if nothing else is done with it, here or in helpers."""
    if function is None or "*" in function.signature or parameter >= len(function.parameters) or depth > 8:
        return None
    row, names, reads = function.parameters[parameter].variable, set[str](), 0
    everything = [*function.body]
    for node in everything:
        everything += nodes.children(
            (node.parts, node.operands, unit.functions[node.parts[0]].body if node.kind == "function" else ())
        )
    for node in everything:
        given = node.parts[-1]["positional"] if node.kind in ("call", "method") else []
        is_get = node.kind == "method" and node.parts[2] == "get" and given
        owner, key = (
            node.parts[1] if node.kind == "index" else (node.parts[1], given[0]) if is_get else (node, node)
        )
        if owner is not node and owner.variable == row and isinstance(name := _value(unit, key), str):
            names.add(name)
            reads += 1
        elif node.kind == "call" and all(one.kind != "starred" for one in given):
            for at in (at for at, one in enumerate(given) if one.variable == row):
                inner = columns_read(unit, unit.function_of(node.parts[1]), at, depth + 1)
                names, reads = names | (inner or set()), reads + (inner is not None)
    return names if reads == sum(node.variable == row for node in everything) and not unit.gaps else None


def _value(unit: Unit, node: Node) -> object:
    made = unit.constants[node.parts[0]] if node.kind == "constant" else node
    return (
        _core.Codec(bytes, bytes).decode(made.parts[0])
        if made.kind == "data" and not unit.shares[node.parts[0]]
        else None
    )
