"""Reopens an output that has a manifest."""

from __future__ import annotations

import os
import time

from rmr import _core
from rmr._base.errors import input_error
from rmr._base.explanation import Explanation
from rmr._base.messages import Message
from rmr._base.options import is_url
from rmr._base.tally import BadRecord, Tally
from rmr._results.result import Result
from rmr._results.stored import Stored
from rmr._storage import manifest as manifests
from rmr._storage.output import MANIFEST, SUCCESS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from rmr._storage.manifest import Manifest


def needs_pickle(manifest: Manifest) -> bool:
    return bool(manifest["store"].get("pickled"))


def stored(
    path: str,
    manifest: Manifest,
    storage_options: dict[str, Any],
    allows_pickle: bool,
    known: Iterable[type] = (),
) -> Stored:
    """`known` are as for `classes.restore`."""
    store = manifest["store"]
    table: dict[type, int] = {}
    try:
        if store["kind"] == "rmr":
            marker = bytes.fromhex(store["marker"])
            format = _core.Format("saved", marker=[*marker], allows_pickle=allows_pickle, columns=None)
        elif store["kind"] == "parquet":
            format = _core.Format("parquet", columns=store["columns"])
        else:
            format = _core.Format.of_lines(store["layout"], store["bytes"])
        opened = Stored(
            format, [(f"{path}/{name}", size) for name, size in store["files"]], table, storage_options
        )
        opened.kept_fields, opened.set_fields = (
            _core.Field.decode(manifest[name]) for name in ("kept_types", "set_types")
        )
        if allows_pickle and manifest["classes"]:
            from rmr._base import classes

            classes.restore(manifest["classes"], known, table)
    except (TypeError, ValueError) as error:
        raise manifests.damaged(f"{path}/{MANIFEST}") from error
    opened.names = store["columns"] if store["kind"] == "parquet" else None
    opened.expected, opened.digest = manifest["columns"], manifest["digest"]
    opened.bind(path)
    return opened


def check(path: str, files: list[Any], storage_options: dict[str, Any]) -> None:
    """Fails unless the output is complete, and has these files with their sizes."""
    if is_url(path):
        from rmr._storage.remote import Remote

        found = {
            name: entry.size for name, entry in Remote(storage_options).at(path).entries(deep=True).items()
        }
    else:
        paths = {name: f"{path}/{name}" for name in (SUCCESS, *dict(files))}
        found = {name: os.path.getsize(own) for name, own in paths.items() if os.path.isfile(own)}
    for name, size in [(SUCCESS, 0), *files]:
        if found.get(name) != size:
            state = "is missing" if name not in found else f"has {found[name]:,} bytes in place of {size:,}"
            cause = "the file {}, so the output is incomplete; restore it from a copy, or run its job again"
            raise input_error(f"{path}/{name}", None, Message(cause, state))


def result(manifest: Manifest, opened: Stored, started: float, how: str) -> Result[Any]:
    """`started` is by `perf_counter`, and `how` is what `explain()` says."""
    tally, explanation, path = Tally(), Explanation(), opened.output or ""
    tally.count(manifest["counters"])
    explanation.reuse = how
    files = [path + ("/" if is_url(path) else os.sep) + name for name, _ in manifest["parts"]]
    seconds = {"total": time.perf_counter() - started}
    made: Result[Any] = Result(
        manifest["job"], opened, max(manifest["records"], 0), files, tally, seconds, explanation
    )
    made.bad_records = [
        BadRecord(file, line, text.encode("latin-1", "replace") if is_bytes else text, error)
        for file, line, text, is_bytes, error in manifest["bad_records"]
    ]
    return made
