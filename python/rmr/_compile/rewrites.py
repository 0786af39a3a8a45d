"""Spares functions work: the list of a mapper's items, and the fields and columns that are never read."""

from __future__ import annotations

from rmr._compile import nodes
from rmr._compile.nodes import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rmr._compile.effects import Effects
    from rmr._compile.unit import Function, Unit


_ASSIGNING = ("assign", "update", "delete", "for", "named")


def emit_returned(body: list[Node], effects: Effects) -> None:
    """Makes each `return` of a list or a pair yield instead. One in a `try` stays: a yield is not undone."""
    for at, node in reversed([*enumerate(body)]):
        if node.kind == "return":
            body[at : at + 1] = _emitting(node.parts[0], node.site, effects)
        elif node.kind in ("if", "for", "while"):
            emit_returned(node.parts[-2], effects)
            emit_returned(node.parts[-1], effects)


def _emitting(value: Node, site: int, effects: Effects) -> list[Node]:
    kind, parts = value.kind, value.parts
    if kind == "choice":
        condition, *sides = parts[0]
        return [Node("if", condition, *(_emitting(side, site, effects) for side in sides))]
    is_display = kind == "list" and all(item.kind != "starred" for item in parts[0])
    if kind == "tuple":
        emitted = [Node("yield", site, value)]
    # An item is copied when it is yielded, so nothing may change it before the list would have been whole.
    elif is_display and effects.is_calm(parts[0][1:]):
        emitted = [Node("yield", site, item) for item in parts[0]]
    elif kind == "collect" and not parts[1] and effects.is_calm(parts[:1]):
        emitted = [Node("yield", site, parts[0]["item"])]
        for loop in parts[0]["loops"][::-1]:
            for condition in loop["conditions"][::-1]:
                emitted = [Node("if", condition, emitted, [])]
            emitted = [Node("for", loop["site"], loop["target"], loop["over"], emitted, [])]
    else:
        return [Node("return", value)]
    return [*emitted, Node("finish")]


def limit_splits(unit: Unit, function: Function) -> None:
    """Ends a `split` after the last piece that is used, as in `line.split()[2]`."""
    everything = nodes.walk(function.body)
    if function.encloses or unit.has_method("split"):
        return
    targets = nodes.walk(
        [node.parts[node.kind in ("update", "for")] for node in everything if node.kind in _ASSIGNING]
    )
    reads = [
        read
        for node in everything
        if not any(node is one for one in targets) and (read := _pieces_read(unit, node))
    ]
    for pieces, count in reads:
        _limit(unit, function, pieces, count)
    for variable, values in nodes.assigned(function.parameters, function.body).items():
        counts = [count for pieces, count in reads if pieces.variable == variable]
        if counts and len(counts) + len(values) == sum(node.variable == variable for node in everything):
            for value in filter(None, values):
                _limit(unit, function, value, max(counts))


def _pieces_read(unit: Unit, node: Node) -> tuple[Node, int] | None:
    """A list, and how many of its first items the node depends on."""
    if node.kind == "index":
        pieces, number = node.parts[1]
    elif node.kind == "compare" and node.parts[1].operation == "len" and len(node.parts[2]) == 1:
        [pieces, *_], [(_, number)] = node.parts[1].positional or [node], node.parts[2]
    else:
        return None
    last = unit.literal(number)
    return (pieces, last + 1) if isinstance(last, int) and 0 <= last < 1000 else None


def _limit(unit: Unit, function: Function, node: Node, count: int) -> None:
    given = node.positional
    is_plain = not node.keywords and len(given) < 2 and all(one.kind != "starred" for one in given)
    if node.kind == "method" and node.parts[2] == "split" and is_plain:
        given += [unit.scalar(value, function.place) for value in (None, count)[len(given) :]]


def columns_read(
    unit: Unit, function: Function | None, parameter: int = 0, depth: int = 0
) -> set[str] | None:
    """The names by which a parameter is indexed, if nothing else is done with it, here or in helpers."""
    if function is None or "*" in function.signature or parameter >= len(function.parameters) or depth > 8:
        return None
    row, names, reads = function.parameters[parameter].variable, set[str](), 0
    everything = nodes.walk(function.body)
    for node in everything:
        if node.kind == "function":
            everything += nodes.walk(unit.functions[node.parts[0]].body)
    for node in everything:
        if (name := _column(unit, node, row)) is not None:
            names.add(name)
            reads += 1
        elif node.kind == "call" and all(one.kind != "starred" for one in node.positional):
            for at in (at for at, one in enumerate(node.positional) if one.variable == row):
                inner = columns_read(unit, unit.function_of(node.parts[1]), at, depth + 1)
                if inner is None:
                    return None
                names |= inner
                reads += 1
    uses = sum(node.variable == row for node in everything)
    return names if reads == uses and not unit.gaps else None


def _column(unit: Unit, node: Node, row: object) -> str | None:
    """The name in `row["name"]` or `row.get("name")`."""
    if node.kind == "index":
        owner, key = node.parts[1]
    elif node.kind == "method" and node.parts[2] == "get" and node.positional:
        owner, key = node.parts[1], node.positional[0]
    else:
        return None
    name = unit.literal(key)
    return name if owner.variable == row and isinstance(name, str) else None
