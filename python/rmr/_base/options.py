"""The options that every job takes, checked before any work."""

from __future__ import annotations

import codecs
import os

from rmr import _core
from rmr._base import platform
from rmr._base.messages import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping
    from typing import Any, TypeVar

    Job = TypeVar("Job", bound=Callable[..., Any])

# Each option's default, and what `help()` says of it.
_OPTIONS: dict[str, tuple[Any, str]] = {
    "workers": (None, "Threads or processes; all usable cores by default. 0 runs on the calling thread."),
    "memory": (None, 'The budget, such as "2GB"; half of what is available by default.'),
    "partitions": (1, "How many part files to write."),
    "partition_by": (None, "A column or a list of them, to write in folders such as day=2024-05-01."),
    "part_size": (None, 'Start a new part file near this size, such as "256MB".'),
    "overwrite": (False, "Replace an earlier job's output."),
    "reuse": (
        False,
        'True, or a tag such as "v1": skip a job that is done, and resume one that was stopped.',
    ),
    "allow_pickle": (False, "Let reuse read values that needed pickle."),
    "limit": (None, "Read only this many records of each input."),
    "encoding": ("utf-8", "Of text input. None gives bytes."),
    "errors": ("strict", 'Or "replace", for bytes that do not decode.'),
    "output_format": ("text", 'Or "jsonl", "csv", "excel-csv", "parquet" or "rmr".'),
    "output_compression": (None, '"gzip" or "zstd".'),
    "schema": (None, "The columns of Parquet and Arrow, as a pyarrow.Schema."),
    "max_bad_records": (0, "How many bad records to skip. None skips any number."),
    "progress": (None, "Whether to show a bar; by default in a terminal or a notebook."),
    "tmp_dir": (None, "Where data spills."),
    "storage_options": (None, "Passed to fsspec for URLs."),
    "cluster": (None, "A Dask client, a Spark session or an executor to run on."),
    "compile": ("auto", '"never" keeps to CPython; "require" refuses a function that would be interpreted.'),
}
DEFAULTS = {name: default for name, (default, _) in _OPTIONS.items()}
_HELP = "".join(f"    {name}={default!r}\n        {text}\n" for name, (default, text) in _OPTIONS.items())
MAX_WORKERS = 1024
LEAST_MEMORY = 64 << 10
_LEAST_PART = 1 << 10
UNLIMITED = (1 << 63) - 1


class Options:
    def __init__(self, job: Any, keywords: Mapping[str, Any]) -> None:
        for name in keywords.keys() - DEFAULTS.keys():
            raise TypeError(_unknown_option(job, name))
        given = {**DEFAULTS, **keywords}
        workers, memory, bad = given["workers"], given["memory"], given["max_bad_records"]
        self.workers = _core.usable_cores() if workers is None else whole("workers", workers, 0, MAX_WORKERS)
        self.memory = None if memory is None else _bytes("memory", memory, LEAST_MEMORY)
        self.partitions = whole("partitions", given["partitions"], 1, _core.MAX_PARTITIONS)
        self.overwrite = flag("overwrite", given["overwrite"])
        self.encoding = codec(given["encoding"])
        self.errors = choice("errors", given["errors"], ("strict", "replace"))
        self.output_format = choice("output_format", given["output_format"], _core.OUTPUT_FORMATS)
        self.output_compression = choice(
            "output_compression", given["output_compression"], (None, *_core.COMPRESSIONS)
        )
        self.schema = [] if given["schema"] is None else _fields(given["schema"])
        self.max_bad_records = UNLIMITED if bad is None else whole("max_bad_records", bad, 0)
        self.progress = None if given["progress"] is None else flag("progress", given["progress"])
        self.tmp_dir = _core.temp_dir() if given["tmp_dir"] is None else given["tmp_dir"]
        self.tmp_dir = location("tmp_dir", self.tmp_dir)
        self.has_tmp_dir = given["tmp_dir"] is not None
        self.storage_options = _storage_options(given["storage_options"] or {})
        self.cluster = given["cluster"]
        self.compile = choice("compile", given["compile"], ("auto", "never", "require"))
        self.partition_by = _folder_columns(given["partition_by"])
        size = given["part_size"]
        self.part_size = None if size is None else _bytes("part_size", size, _LEAST_PART)
        self.limit = None if given["limit"] is None else whole("limit", given["limit"], 0)
        self.allow_pickle = flag("allow_pickle", given["allow_pickle"])
        self.reuse = _reuse(given["reuse"])
        if self.reuse and self.limit is not None:
            cause = (
                "a trial with `limit=` must not replace the whole result; remove `reuse=`, and name "
                "another output or none"
            )
            raise ValueError(Message(cause))
        # Whether the output's columns must be known before its first row.
        self.has_columns = self.output_format in ("parquet", "csv", "excel-csv")
        if self.partition_by and self.output_format == "text":
            cause = (
                '`partition_by=` needs columns, which text lacks; pass `output_format="parquet"`, "csv" or '
                '"jsonl"'
            )
            raise ValueError(Message(cause))
        if self.partition_by and self.partitions > 1:
            cause = (
                "`partition_by=` chooses the parts, so remove `partitions=`; `part_size=` cuts a large "
                "folder's"
            )
            raise ValueError(Message(cause))


def with_options(job: Job) -> Job:
    """Lists the options in a job's docstring."""
    if job.__doc__:
        # Python 3.13 takes the indent off docstrings.
        indent = "    " * ("\n    " in job.__doc__.rstrip() or job.__doc__.endswith(" "))
        listed = "".join(indent + line for line in f"Options of every job:\n\n{_HELP}".splitlines(True))
        job.__doc__ = f"{job.__doc__.rstrip()}\n\n{listed}"
    return job


def _folder_columns(given: Any) -> list[str]:
    names = [] if given is None else [*given] if isinstance(given, list | tuple) else [given]
    if not all(isinstance(name, str) and name for name in names):
        raise TypeError(f"partition_by must be a column's name or a list of names, not {given!r}")
    if len({*names}) < len(names):
        raise ValueError(Message("`partition_by=` names a column twice: {}", names))
    return names


def _reuse(given: Any) -> bool | str:
    if (isinstance(given, str) and given) or given in (True, False):
        return given if isinstance(given, str) else bool(given)
    raise TypeError(f'reuse must be True, False or a tag such as "v1", not {given!r}')


def default_memory() -> int:
    return max(platform.available_memory() // 2, 16 << 20)


def _unknown_option(job: Any, name: str) -> str:
    import difflib

    code = job.__code__
    known = [*code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount], *DEFAULTS]
    close = difflib.get_close_matches(name, known, 1)
    advice = f"did you mean {close[0]!r}?" if close else f"its options are {', '.join(known)}"
    return f"{job.__name__}() has no option {name!r}; {advice}"


def _fields(schema: Any) -> list[_core.Field]:
    if not hasattr(schema, "__arrow_c_schema__"):
        raise TypeError(f"schema must be a pyarrow.Schema, or else have __arrow_c_schema__, not {schema!r}")
    fields = _core.Field.of_schema(schema)
    if len({field.name for field in fields}) < max(len(fields), 1):
        raise ValueError(f"schema must have columns, all with different names, not {schema!r}")
    return fields


def _storage_options(given: Any) -> dict[str, Any]:
    if not hasattr(given, "keys"):
        # The value is not shown, since it may be a secret.
        raise TypeError(
            f'storage_options must be a dict, such as {{"anon": True}}, not {type(given).__name__}'
        )
    return dict(given)


def whole(name: str, value: Any, least: int, most: int = UNLIMITED) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not least <= value <= most:
        bounds = f"{least} or more" if most == UNLIMITED else f"from {least} to {most}"
        raise ValueError(Message(f"`{name}` must be {bounds}, not {{}}", value))
    return int(value)


def flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Any, allowed: Collection[str | None]) -> Any:
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def codec(name: Any) -> str | None:
    """The codec's own name, in which each spelling of UTF-8 is "utf-8"."""
    if name is None:
        return None
    if not isinstance(name, str):
        raise TypeError(f'encoding must be a Python codec name such as "gbk", or None, not {name!r}')
    try:
        "".encode(name)
    except LookupError:
        raise LookupError(
            f'unknown text encoding {name!r}; pass a Python codec name such as "gbk", or None'
        ) from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _bytes(name: str, given: Any, least: int) -> int:
    advice = 'pass a number of bytes, or a size such as "512MB" or "2GB"'
    text = str(given).strip().upper().removesuffix("B").removesuffix("I")
    power = "KMGT".find(text[-1:]) + 1 if text else 0
    try:
        size = int(float(text[:-1] if power else text) * 1024**power)
    except (ValueError, OverflowError):
        raise ValueError(Message(f"`{name}={{}}` is not a size; {{}}", repr(given), advice)) from None
    if size < least:
        raise ValueError(
            Message(f"`{name}={{}}` is less than {{}} KB; {{}}", repr(given), least >> 10, advice)
        )
    return min(size, UNLIMITED)


def is_url(name: str) -> bool:
    scheme, found, _ = name.partition("://")
    return bool(found) and len(scheme) > 1 and all(letter.isalnum() or letter in "+-.:_" for letter in scheme)


def location(name: str, path: Any) -> str:
    """A URL, or an absolute path that still means the same if a function changes directory."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"{name} must be a path or URL, not {type(path).__name__}")
    text = os.fsdecode(path).removeprefix("file://")
    if not text:
        raise ValueError(f'{name} is an empty path; pass "." for the current directory')
    if is_url(text):
        return text
    if not os.path.lexists(text):
        text = os.path.expanduser(text)
    if not os.path.isabs(text):
        text = os.path.join(os.getcwd(), text)
    # Collapsing ".." would step out of a link's name and not out of its target.
    return text if ".." in text else os.path.normpath(text)
