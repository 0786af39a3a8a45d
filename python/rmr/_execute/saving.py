"""Adds a manifest to an output, and its records with their types where the parts lose those."""

from __future__ import annotations

import copy
import os

from rmr import _core
from rmr._execute import threads
from rmr._execute.compiling import Compiled
from rmr._execute.job import Job
from rmr._execute.output_columns import OutputColumns
from rmr._execute.request import Request
from rmr._execute.state import State
from rmr._inputs.listing import Listing
from rmr._storage import manifest as manifests
from rmr._storage.output import MANIFEST, RECORDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._storage.manifest import Manifest

# On a cluster, one task joins each such file.
_RECORDS_BYTES = 1 << 30


def write(state: State, first: State, reuse: dict[str, str]) -> Manifest:
    """`state` wrote the parts. `first` made the records, and is the same unless the job took two steps."""
    assert state.output and state.format
    stored, holder = first.stored(), state
    store: dict[str, Any]
    if state.options.output_format != "rmr" and first.needs_store:
        holder = _save_records(state, first)
    if holder.options.output_format == "rmr":
        store = {
            "kind": "rmr",
            "marker": holder.job.marker.hex(),
            "pickled": ("saved pickle", "") in holder.tally.seen,
        }
    elif lines := state.format.lines:
        store = {"kind": "lines", "layout": lines[0], "bytes": lines[1]}
    if stored.names is not None:
        store = {"kind": "parquet", "columns": stored.names}
    described = []
    if store.get("pickled"):
        from rmr._base import classes

        described = [classes.describe(key, number) for key, number in first.classes.items()]
    manifest = {
        "written_by": _core.VERSION,
        "job": first.request.name,
        "records": first.records,
        # Parquet that was encoded from whole columns has no digest, so it differs from all else.
        "digest": os.urandom(8).hex() if store["kind"] == "parquet" else f"{holder.digest:x}",
        "parts": _files(state),
        "store": {**store, "files": [file for file in _files(holder) if file[0] not in holder.empty_parts]},
        "classes": described,
        "kept_types": _core.Field.encode(stored.kept_fields),
        "set_types": _core.Field.encode(stored.set_fields),
        "columns": stored.expected,
        "counters": [*first.tally.counters.items()],
        "bad_records": [
            (
                path,
                line,
                text.decode("latin-1") if isinstance(text, bytes) else text,
                isinstance(text, bytes),
                error,
            )
            for path, line, text, error in first.tally.bad_records()
        ],
        "reuse": [*reuse.items()],
    }
    state.output.write(MANIFEST, manifests.encode(manifest))
    return manifest


def _files(state: State) -> list[tuple[str, int]]:
    return [(state.part_name(part), size) for part, size in sorted(state.sizes.items())]


def _save_records(state: State, first: State) -> State:
    """Copies the stored records into the output, as a job with no map phase."""
    request, options = Request("map", None, [], []), copy.copy(state.options)
    request.part_prefix = RECORDS
    options.output_format, options.partition_by, options.part_size = "rmr", [], _RECORDS_BYTES
    options.has_columns = False
    listing, marker = Listing([], options, bytes(16), as_hadoop=False), os.urandom(16)
    listing.storage_options = first.storage_options | state.storage_options
    plan = _core.Plan(
        [],
        _core.Kernel("map"),
        format="rmr",
        compression=options.output_compression,
        partitions=1,
        part_bytes=_RECORDS_BYTES,
        digests=True,
        max_bad_records=0,
        row_type=None,
    )
    job = Job(plan, [], Compiled(request, options), None, marker, "none")
    saving = State(
        request,
        job,
        listing,
        options,
        state.scratch,
        state.output,
        OutputColumns(request, listing, options, False),
    )
    saving.format, saving.store = first.format, first.store
    with saving.progress:
        if options.cluster is None:
            threads.copy(saving)
        elif saving.store:
            from rmr._execute import phases
            from rmr._execute.cluster.executor import Cluster

            phases.copy(saving, Cluster(saving, state.scratch.make("saving")))
    return saving
