"""`rmr map` and `rmr mapreduce`: their flags, and the functions and readers that those name."""

from __future__ import annotations

import importlib
import os
import sys
import types

from rmr._api.functions import map as map_job
from rmr._api.functions import mapreduce
from rmr._api.loading import load
from rmr._inputs.csv_reader import csv
from rmr._inputs.readers import jsonl, pairs, parquet

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FUNCTION = {"metavar": "FUNCTION"}
_READERS = {"csv": csv, "jsonl": jsonl, "parquet": parquet, "pairs": pairs, "rmr": load}
_TYPES = {
    **{name: f"builtins:{name}" for name in ("str", "int", "float", "bool")},
    **{"decimal": "decimal:Decimal", "date": "datetime:date", "datetime": "datetime:datetime"},
}
_MAP: dict[str, dict[str, Any]] = {
    "mapper": {**_FUNCTION, "help": "file.py:name, module:name, or the text of a lambda"},
    "setup": {**_FUNCTION, "help": "runs once in each worker"},
    "batch": {"metavar": "N", "type": int, "help": "give the mapper N records at a time"},
    "batch-format": {"choices": ["list", "arrow"]},
    "compile": {"choices": ["auto", "never", "require"]},
    "input-format": {"choices": ["lines", *_READERS], "help": "what a record is (default: lines)"},
    "delimiter": {
        "type": lambda text: text.replace("\\t", "\t"),
        "help": "of CSV, or between a pair's halves",
    },
    "types": {"metavar": "A=int,B=date", "help": f"of the columns of CSV: {', '.join(_TYPES)}"},
    "explain": {"action": "store_true", "help": "say which functions were compiled, and why others were not"},
}
_REDUCE: dict[str, dict[str, Any]] = {
    "reducer": {**_FUNCTION, "required": True, "help": "or a name such as sum, or quantile(0.95) or top(10)"},
    "combiner": _FUNCTION,
    "partitioner": _FUNCTION,
    "sort-values": {
        **_FUNCTION,
        "nargs": "?",
        "const": True,
        "help": "sort each key's values, by this if given",
    },
}
# By its name: each job, its summary, and its flags.
COMMANDS: dict[str, tuple[Any, str, dict[str, dict[str, Any]]]] = {
    "map": (map_job, "apply a Python function to each record, or convert files", _MAP),
    "mapreduce": (mapreduce, "map records to pairs, and reduce each key's values", _MAP | _REDUCE),
}


def prepare(paths: list[Any], options: dict[str, Any]) -> Any:
    """Returns the job's input, and turns `options` into its keywords."""
    for role in ("mapper", "setup", "reducer", "combiner", "partitioner", "sort_values"):
        if isinstance(options.get(role), str):
            options[role] = _function(f"--{role.replace('_', '-')}", options[role])
    format, keywords = options.pop("input_format", "lines"), {}
    if "types" in options:
        keywords["types"] = dict(map(_column_type, options.pop("types").split(",")))
    if "delimiter" in options:
        keywords["sep" if format == "pairs" else "delimiter"] = options.pop("delimiter")
    if format != "csv" and keywords.keys() - {"sep"}:
        raise ValueError(f"--{min(keywords.keys() - {'sep'})} is for CSV; pass --input-format csv")
    if format == "rmr":
        given = {
            "allow_pickle": options.get("allow_pickle", False),
            "storage_options": options.get("storage_options"),
        }
        return [load(path, **given) for path in paths]
    return paths if format == "lines" else _READERS[format](paths, **keywords)  # type: ignore[operator]


def _column_type(text: str) -> tuple[str, Any]:
    column, _, name = text.rpartition("=")
    if not column or name.lower() not in _TYPES:
        raise ValueError(f"--types takes COLUMN=TYPE, with one of {', '.join(_TYPES)}, not {text!r}")
    return column, _function("--types", _TYPES[name.lower()])


def _function(flag: str, text: str) -> Any:
    text = text.strip()
    if flag in ("--reducer", "--combiner") and text.isidentifier():
        return text
    is_made = text.removeprefix("rmr.").startswith(("quantile(", "top("))
    place, _, name = text.rpartition(":")
    is_lambda = text.startswith(("lambda ", "lambda:"))
    if not (is_lambda or is_made or (place and all(part.isidentifier() for part in name.split(".")))):
        raise ValueError(f"{flag} must be file.py:name, module:name or a lambda, not {text!r}")
    try:
        if is_lambda or is_made:
            return _evaluated(flag, text if is_lambda else "rmr." + text.removeprefix("rmr."))
        found: Any = _file(place) if place.endswith(".py") else _module(place)
        for part in name.split("."):
            found = getattr(found, part)
    except Exception as error:
        raise ValueError(f"{flag} {text} cannot be loaded: {type(error).__name__}: {error}") from error
    return found


def _evaluated(flag: str, text: str) -> Any:
    """It may use rmr and the standard library without importing them."""
    name = f"<{flag}>"
    import linecache

    # The compiler and tracebacks find its source here.
    linecache.cache[name] = (len(text), None, f"{text}\n".splitlines(True), name)
    import ast

    used = {node.id for node in ast.walk(ast.parse(text, name)) if isinstance(node, ast.Name)}
    codes = [compile(text, name, "eval")]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
    # Arguments are among the first, and attributes among the second.
    modules = used & {word for code in codes for word in code.co_names} & {"rmr", *sys.stdlib_module_names}
    return eval(codes[0], {"__name__": "__main__", **{one: importlib.import_module(one) for one in modules}})


def _module(name: str) -> types.ModuleType:
    """As for `python -m`, the working directory is searched too."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return importlib.import_module(name)


def _file(path: str) -> types.ModuleType:
    """As for a script, its folder is searched first."""
    import importlib.util

    folder, file = os.path.split(os.path.abspath(path))
    os.stat(path)
    if folder not in sys.path:
        sys.path.insert(0, folder)
    name, real = file.removesuffix(".py"), os.path.join(folder, file)
    found = importlib.util.find_spec(name) if name.isidentifier() and name != "__main__" else None
    if found and found.origin == real:
        return importlib.import_module(name)
    # Workers could not import it by its name, so they are sent its functions whole.
    import cloudpickle

    name = f"rmr_script_{os.fsencode(real).hex()[-40:]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, real)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
        cloudpickle.register_pickle_by_value(sys.modules[name])
    return sys.modules[name]
