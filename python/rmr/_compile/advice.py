"""What to write in place of something that is not compiled."""

from __future__ import annotations

import ast

from rmr._compile import library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PURE = "keep to plain data and to the built-in functions that compile"
_COUNT = "count with rmr.context.count, or do it only in the branch for a rare record"
_BEFORE = "read it before the job, and capture the result"
_DIGEST = "use zlib.crc32 or hashlib, which give the same in every process"
# By an object's name, or else by its module's.
_FOR_LIBRARY = {
    **dict.fromkeys(("print", "logging", "warnings"), _COUNT),
    **dict.fromkeys(("io.open", "os", "time.time", "datetime.datetime.now", "datetime.date.today"), _BEFORE),
    **dict.fromkeys(("hash", "id"), _DIGEST),
    **dict.fromkeys(("random", "uuid"), "derive it from the record, as zlib.crc32 of a key does"),
    **dict.fromkeys(library.UNBOUNDED, "name the variable or the function itself"),
    "copy": "use the container's own copy method, or a comprehension",
    "functools.cmp_to_key": "give a key function that returns a tuple",
    "super": "call the method on the base class by name",
    "hasattr": "test with isinstance",
    "object": "use None as the mark",
}
_FOR_SYNTAX: dict[type, str] = {
    **dict.fromkeys((ast.Yield, ast.YieldFrom), "yield only as a statement"),
    ast.ClassDef: "define the class outside the function",
    ast.With: "read files before the job, and capture what they hold",
}


def on_syntax(node: ast.AST) -> str:
    return _FOR_SYNTAX.get(type(node), PURE)


def on_object(thing: Any) -> str:
    kind = thing if isinstance(thing, type) else type(thing)
    if library.is_instance(thing, "re", "RegexFlag"):
        return "give it straight to a function of `re`, or compile the pattern before the job"
    if library.is_enum(kind):
        return "use a member's `.value` or `.name`, or a dict"
    if library.is_users(kind):
        return "use functions, plain data, and named tuples or dataclasses with no special methods"
    name = library.name_of(thing) or library.name_of(kind)
    return _FOR_LIBRARY.get(name) or _FOR_LIBRARY.get(name.partition(".")[0], PURE)
