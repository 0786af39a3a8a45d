"""The imports inside a function, which are done once, as it is lowered."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import sys

from rmr._base.code import is_library_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._compile.unit import Unit


def imported(unit: Unit, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> Any:
    """What the alias is bound to. Raises `ImportError` if finding that would run the user's code."""
    if isinstance(node, ast.Import):
        module = _module(alias.name)
        return module if alias.asname else sys.modules[alias.name.partition(".")[0]]
    name = "." * node.level + (node.module or "")
    module = _module(name)
    if alias.name in vars(module):
        return unit.read(module, alias.name, vars(module)[alias.name])
    return _module(f"{name}.{alias.name}")


def _module(name: str) -> Any:
    package = name.partition(".")[0]
    if name not in sys.modules and not (package in sys.stdlib_module_names and _is_unshadowed(package)):
        raise ImportError(name)
    return importlib.import_module(name)


def _is_unshadowed(package: str) -> bool:
    spec = importlib.util.find_spec(package)
    return bool(spec and (not spec.has_location or is_library_path(spec.origin or "")))


def come_first(body: list[Any], name: str, imports: list[ast.stmt]) -> bool:
    """Whether one of the imports is sure to have run before each use of the name."""
    for node in body:
        if node in imports:
            return True
        if isinstance(node, ast.Name) and node.id == name:
            return False
        for _, field in ast.iter_fields(node) if isinstance(node, ast.AST) else ():
            if not come_first(field if isinstance(field, list) else [field], name, imports):
                return False
    return True
