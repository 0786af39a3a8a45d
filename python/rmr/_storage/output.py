"""What the driver needs of any output, and the rules that all of them share."""

from __future__ import annotations

import errno
import os
import sys

from rmr import _core
from rmr._base import progress
from rmr._base.messages import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # Makes a request for each item.
    ForEach = Callable[[Callable[[Any], None], list[Any]], object]

SUCCESS = "_SUCCESS"
MANIFEST = "_rmr-manifest.json"
# The stem of the files in which `reuse` keeps records with their types, beside parts that lose those.
RECORDS = "_rmr-records-"


class Output:
    """`path` is the output as the user knows it, and `folder` holds its parts until `commit`."""

    path: str
    folder: str

    def locate(self, name: str) -> str:
        """Where the engine is to write the part of this name, or parts whose names start so."""
        return f"{self.folder}/{name}"

    def write(self, name: str, content: bytes) -> None:
        """Writes a small part whole."""
        raise NotImplementedError

    def commit(self, for_each: ForEach | None) -> None:
        """Puts all parts in place, or none. `for_each` may make its requests from many machines."""

    def close(self) -> None:
        """Removes what was not committed."""


class Standard(Output):
    """Standard input or output, which is written `-`. Parts follow each other, with no commit."""

    path = folder = "-"

    def __init__(self, keeps_records: bool = False) -> None:
        self.keeps_records = keeps_records

    def locate(self, name: str) -> str:
        progress.write(sys.stdout, "")
        return "-"

    def write(self, name: str, content: bytes) -> None:
        while content:
            content = content[os.write(1, content) :]


def is_job_file(name: str) -> bool:
    """Whether rmr or Hadoop gives this name to a file in an output. It may be in folders such as `day=1/`."""
    *folders, name = name.split("/")
    if not all(map(is_job_folder, folders)) or (folders and name.lstrip(".").startswith("_")):
        return False
    if name.startswith(".") and name.endswith(".crc"):
        name = name[1:-4]
    stem, dot, suffix = name.partition(".")
    prefix, _, number = stem.rpartition("-")
    is_part = prefix in ("part", "part-r", "part-m", RECORDS[:-1]) and len(number) == 5 and number.isdigit()
    return name in (SUCCESS, MANIFEST) or (is_part and dot + suffix in _core.SUFFIXES)


def is_job_folder(name: str) -> bool:
    return "=" in name[1:] and not name.startswith(".")


def exists_error(path: str, why: str) -> FileExistsError:
    return FileExistsError(errno.EEXIST, why, path)


def check_replaceable(path: str, names: list[str], foreign: list[str], overwrite: bool) -> None:
    """`names` are in the output now, and `foreign` are those among them that no job wrote."""
    if foreign:
        raise exists_error(
            path, f"The output holds {min(foreign)!r}, which no job wrote; move it or choose another output"
        )
    if names and not overwrite:
        raise exists_error(
            path, Message("The output exists; pass `overwrite=True` to replace it, or choose another")
        )


def overlap_error(output: str, input: str) -> ValueError:
    return ValueError(f"the output {output} overlaps the input {input}; choose an output outside the input")
