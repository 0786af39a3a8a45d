"""Finds a function's syntax tree.

One is accepted only if it compiles to the function's own code, which settles edited files and several lambdas
on a line.
"""

from __future__ import annotations
import __future__

import ast
import functools
import os
import sys
import types

from rmr._base.code import codes_in, without_warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Definition = ast.FunctionDef | ast.Lambda

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_MEANING = (
    "co_code co_names co_varnames co_freevars co_cellvars co_argcount co_posonlyargcount co_kwonlyargcount "
    "co_flags co_exceptiontable"
).split()


def definition(function: types.FunctionType, texts: dict[str, str]) -> Definition | None:
    """`texts` has sources that this process may not find by itself, and gains the one that is used."""
    code = function.__code__
    for text in _texts(function, texts):
        with without_warnings():
            found = _find(text, code, code.co_firstlineno)
        if found:
            texts[code.co_filename] = text
            return found
    return None


def _texts(function: types.FunctionType, texts: dict[str, str]) -> Iterator[str]:
    code = function.__code__
    name = code.co_filename
    if name in texts:
        yield texts[name]
    # Importing `linecache` takes longer than all the rest, and until then it can have no cells.
    if "linecache" not in sys.modules and os.path.isfile(name):
        yield _read(name)
    if name == "<string>" and sys.argv[:1] == ["-c"]:
        command = sys.orig_argv[-len(sys.argv)]
        # It may have been joined to its option.
        yield from (command, command.partition("c")[2])
        import textwrap

        # Newer versions of Python take a common margin off the command.
        yield textwrap.dedent(command)
    import linecache

    yield "".join(linecache.getlines(name, function.__globals__))
    if hasattr(linecache, "_getlines_from_code"):
        yield "".join(linecache._getlines_from_code(code))
    # The file may have been edited and imported again since it was last read.
    linecache.checkcache(name)
    yield "".join(linecache.getlines(name, function.__globals__))


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8") as file:
            return file.read()
    except (OSError, ValueError):
        return ""


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """Its statements, and imports of the names that it imports."""
    try:
        statements = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError):
        return [], []
    names, waiting = set[str](), list[ast.AST](statements)
    for node in waiting:
        if isinstance(node, ast.Import | ast.ImportFrom):
            names.update((alias.asname or alias.name).partition(".")[0] for alias in node.names)
        elif not isinstance(node, _SCOPES):
            waiting += [one for one in ast.iter_child_nodes(node) if not isinstance(one, ast.expr)]
    return statements, ast.parse("".join(f"import {name}\n" for name in names - {"*"})).body


def _first_line(node: Any) -> int:
    return int(min(one.lineno for one in [node, *getattr(node, "decorator_list", [])]))


@functools.lru_cache(maxsize=256)
def _find(text: str, code: types.CodeType, line: int) -> Definition | None:
    statements, imports = _parsed(text)
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    wanted = _meaning(code)
    for statement in statements:
        if not _first_line(statement) <= line <= (statement.end_lineno or 0):
            continue
        candidates = [
            node
            for node in _around(statement, line)
            if isinstance(node, ast.FunctionDef | ast.Lambda)
            and (_first_line(node), getattr(node, "name", "<lambda>")) == (line, code.co_name)
        ]
        for node in candidates:
            own, first = (statement, line) if len(candidates) == 1 else _moved(statement, node, len(text))
            # A method's call compiles differently on a name that a file imports, but not in a notebook's
            # cell.
            if any(
                _meaning(_code([*before, own], first, code.co_name, flags)) == wanted
                for before in (imports, [])
            ):
                return node
    return None


def _moved(statement: ast.stmt, node: Definition, lines: int) -> tuple[ast.stmt, int]:
    """Only a line leads back from code to its tree, so one of several lambdas is moved down in a copy."""
    import copy

    copies: dict[int, Any] = {}
    statement = copy.deepcopy(statement, copies)
    twin = copies[id(node)]
    # Its defaults are not part of its code, and may be lambdas too.
    arguments, twin.args = twin.args, None
    ast.increment_lineno(twin, lines)
    twin.args = arguments
    return statement, twin.lineno


def _code(statements: list[ast.stmt], line: int, name: str, flags: int) -> types.CodeType | None:
    """The outermost of this name that starts on the line."""
    try:
        whole = compile(ast.Module(statements, []), "", "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return None
    return next((own for own in codes_in(whole) if (own.co_firstlineno, own.co_name) == (line, name)), None)


def _around(statement: ast.stmt, line: int) -> list[ast.AST]:
    """The nodes that may lie on a line."""
    nodes: list[Any] = [statement]
    for node in nodes:
        nodes += [
            child
            for child in ast.iter_child_nodes(node)
            if not isinstance(child, ast.stmt) or _first_line(child) <= line <= (child.end_lineno or 0)
        ]
    return nodes


def _meaning(thing: Any) -> Any:
    """Equal for two pieces of code that do the same, wherever they stand. `1` and `1.0` differ."""
    if isinstance(thing, types.CodeType):
        return [getattr(thing, name, None) for name in _MEANING], _meaning(thing.co_consts)
    if isinstance(thing, tuple):
        return [*map(_meaning, thing)]
    if isinstance(thing, frozenset):
        return sorted(map(repr, thing))
    return type(thing), thing if isinstance(thing, int) else repr(thing)
