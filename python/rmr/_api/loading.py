"""`rmr.load`."""

from __future__ import annotations

import errno
import time

from rmr._base.messages import Message
from rmr._base.options import Options, is_url, location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from rmr._base.keywords import Path
    from rmr._results.result import Result


def load(
    path: Path, allow_pickle: bool = False, *, storage_options: Mapping[str, Any] | None = None
) -> Result[Any]:
    """Reopens an output that was written with `output_format="rmr"` or `reuse`. It reads no records yet.

    They keep their types, and the `Result` has the job's counters. Values that needed `pickle`, such as
    instances of your own classes, need `allow_pickle=True`. Pass that only for files that you trust.

    >>> _ = rmr.wordcount(rmr.records(["b a b"]), "counts", output_format="rmr")
    >>> rmr.load("counts").to_dict()
    {'a': 1, 'b': 2}
    """
    from rmr._results import saved
    from rmr._storage import manifest as manifests
    from rmr._storage.shelf import Shelf

    started, name = time.perf_counter(), location("path", path)
    options: dict[str, Any] = {}
    given = Options(load, {"allow_pickle": allow_pickle, "storage_options": storage_options})
    if is_url(name):
        from rmr._storage import store_options, urls

        options = store_options.for_job(given.storage_options, [name], [])
        name = urls.admit(name, options)
    output = Shelf(name, options)
    if (manifest := manifests.read(output)) is None:
        cause = (
            "No output in rmr's own format is there; name the directory that a job wrote with "
            '`output_format="rmr"`, or read other files with rmr.csv, rmr.jsonl, rmr.parquet or rmr.pairs'
        )
        raise FileNotFoundError(errno.ENOENT, Message(cause), output.path)
    if saved.needs_pickle(manifest) and not given.allow_pickle:
        cause = "{} holds pickles, which can run any code; if you trust its writer, pass `allow_pickle=True`"
        raise ValueError(Message(cause, output.path))
    saved.check(output.path, manifest["store"]["files"], options)
    opened = saved.stored(output.path, manifest, options, given.allow_pickle)
    return saved.result(manifest, opened, started, f"loaded from {output.path}")
