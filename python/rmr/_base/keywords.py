"""The options of every job, as a type. Only a type checker, or a program that names `rmr.Options`, loads
this.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

Path = str | os.PathLike[str]


class Keywords(TypedDict, total=False):
    """The options that every job takes. `help(rmr.map)` says what each one means."""

    workers: int | None
    memory: int | str | None
    partitions: int
    partition_by: str | Sequence[str] | None
    part_size: int | str | None
    overwrite: bool
    reuse: bool | str
    allow_pickle: bool
    limit: int | None
    encoding: str | None
    errors: Literal["strict", "replace"]
    output_format: Literal["text", "jsonl", "csv", "excel-csv", "parquet", "rmr"]
    output_compression: Literal["gzip", "zstd"] | None
    schema: Any
    max_bad_records: int | None
    progress: bool | None
    tmp_dir: Path | None
    storage_options: Mapping[str, Any] | None
    cluster: Any
    compile: Literal["auto", "never", "require"]
