"""Gives a loop the records of a reader, from the engine's own readers."""

from __future__ import annotations

import os

from rmr import _core
from rmr._base.options import UNLIMITED, Options
from rmr._host.host import Host
from rmr._inputs.listing import Listing
from rmr._inputs.readers import Viewable
from rmr._results.stored import Stored

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

# Those of a table, and of the first read from a file.
_SPLIT_BYTES = 64 << 10, 16 << 10


def install() -> None:
    Viewable._look = _records


def _records(reader: Any, limit: int | None) -> Iterator[Any]:
    marker, conversions = os.urandom(16), list["Callable[..., Any]"]()
    listing = Listing([reader], Options(None, {}), marker, as_hadoop=False)

    def enrol(function: Callable[..., Any], is_busy: bool) -> int:
        conversions.append(function)
        return len(conversions) - 1

    # With a limit, files are read one after another and never scanned ahead.
    listing.add("whole", enrol, in_place=False, limit=UNLIMITED if limit is None else limit)
    for pipe in listing.sources.pipes() if limit else ():
        raise ValueError(f"looking at the pipe {pipe} would use up its records; save some as a file")
    host = Host(listing.storage_options, {})
    host.callables = conversions
    listing.open_in_memory()
    host.hold(listing.in_memory, marker, None)
    scan = _core.Scan(host.reader(), host.codec)
    scan.engine.plan(listing.sources, _SPLIT_BYTES)
    for split in Stored.splits(scan):
        records: list[Any] = []
        try:
            scan.look(split, host, records)
        except Exception:
            yield from records
            raise
        yield from records
