"""The options that every job takes, checked before any work."""

from __future__ import annotations

import codecs
import os

from rmr import _core
from rmr._base import platform
from rmr._base.messages import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping
    from typing import Any, Literal, TypedDict

    Path = str | os.PathLike[str]

    class Keywords(TypedDict, total=False):
        workers: int | None
        memory: int | str | None
        partitions: int
        overwrite: bool
        encoding: str | None
        errors: Literal["strict", "replace"]
        output_format: Literal["text", "jsonl", "parquet"]
        output_compression: Literal["gzip", "zstd"] | None
        schema: Any
        max_bad_records: int | None
        progress: bool | None
        tmp_dir: Path | None
        storage_options: Mapping[str, Any] | None
        cluster: Any
        compile: Literal["auto", "never", "require"]


DEFAULTS: dict[str, Any] = {
    "workers": None,
    "memory": None,
    "partitions": 1,
    "overwrite": False,
    "encoding": "utf-8",
    "errors": "strict",
    "output_format": "text",
    "output_compression": None,
    "schema": None,
    "max_bad_records": 0,
    "progress": None,
    "tmp_dir": None,
    "storage_options": None,
    "cluster": None,
    "compile": "auto",
}
MAX_WORKERS = 1024
LEAST_MEMORY = 64 << 10
UNLIMITED = (1 << 63) - 1


class Options:
    def __init__(self, job: Any, keywords: Mapping[str, Any]) -> None:
        for name in keywords.keys() - DEFAULTS.keys():
            raise TypeError(_unknown_option(job, name))
        given = {**DEFAULTS, **keywords}
        workers, memory, bad = given["workers"], given["memory"], given["max_bad_records"]
        self.workers = _core.usable_cores() if workers is None else whole("workers", workers, 0, MAX_WORKERS)
        self.memory = None if memory is None else _bytes(memory)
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


def _bytes(memory: Any) -> int:
    advice = 'pass a number of bytes, or a size such as "512MB" or "2GB"'
    text = str(memory).strip().upper().removesuffix("B").removesuffix("I")
    power = "KMGT".find(text[-1:]) + 1 if text else 0
    try:
        size = int(float(text[:-1] if power else text) * 1024**power)
    except (ValueError, OverflowError):
        raise ValueError(Message("`memory={}` is not a size; {}", repr(memory), advice)) from None
    if size < LEAST_MEMORY:
        raise ValueError(Message("`memory={}` is less than 64 KB; {}", repr(memory), advice))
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
