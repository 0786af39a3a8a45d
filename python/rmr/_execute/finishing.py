"""Commits a job's output, and makes its `Result`."""

from __future__ import annotations

import os

from rmr._base.options import is_url
from rmr._execute.call import Call
from rmr._execute.state import State
from rmr._results.result import Result
from rmr._storage.output import Standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._results.stored import Stored
    from rmr._storage.output import ForEach


def commit(state: State, call: Call, for_each: ForEach | None) -> Stored:
    plan, output, stored = state.job.plan, state.output, state.stored()
    if state.request.name == "map":
        state.tally.counters["reduce_output_records"] = 0
    row_type = state.row_type or (state.columns.found([]) if state.has_columns else None)
    if isinstance(output, Standard) and not state.records:
        output.write("", plan.empty_part(row_type))
    if output is None or isinstance(output, Standard):
        return stored
    state.progress.begin("commit")
    wanted = 0 if state.options.partition_by else 1 if state.options.part_size else plan.partitions
    missing = {
        ("", number) for number in range(wanted * state.request.writes_empty_parts)
    } - state.sizes.keys()
    empty, filled = plan.empty_part(row_type) if missing else b"", sorted(state.sizes.items())
    for part in missing:
        output.write(state.part_name(part), empty)
        state.sizes[part] = len(empty)
        state.empty_parts.add(state.part_name(part))
    first = call.first or state
    first.tally.counters["bytes_written"] = sum(state.sizes.values())
    if call.decision or call.options.output_format == "rmr":
        return _commit_saved(state, first, call, for_each)
    output.commit(for_each)
    if not state.needs_store:
        stored.files = [(f"{output.path}/{state.part_name(part)}", size) for part, size in filled]
    stored.bind(output.path)
    return stored


def _commit_saved(state: State, first: State, call: Call, for_each: ForEach | None) -> Stored:
    """The records are then read from the output, as a later process would read them."""
    from rmr._execute import saving
    from rmr._results import saved

    assert state.output
    manifest = saving.write(state, first, call.decision.fingerprint.digests if call.decision else {})
    state.output.commit(for_each)
    call.manifest = manifest
    if call.decision:
        call.decision.seal(manifest)
    stored = saved.stored(
        state.output.path, {**manifest, "classes": []}, state.storage_options, allows_pickle=True
    )
    stored.classes = dict(first.classes) if saved.needs_pickle(manifest) else {}
    return stored


def result_of(call: Call, last: State, stored: Stored, total_seconds: float) -> Result[Any]:
    state = call.first or last
    parent = stored.output and stored.output + ("/" if is_url(stored.output) else os.sep)
    files = [parent + last.part_name(part) for part in sorted(last.sizes)] if parent else []
    writing = {"write": sum(last.progress.seconds.values())} if call.first else {}
    seconds = {**state.progress.seconds, **writing, "total": total_seconds}
    explanation = state.job.compiled.explanation(state.request, state.tally)
    explanation.place, explanation.columns = state.place, state.listing.narrowed
    if call.decision and call.manifest:
        explanation.reuse = "\n".join(filter(None, [call.decision.why, call.went_on]))
        call.decision.warn_of_pickles(call.manifest)
    return Result(state.request.name, stored, state.records, files, state.tally, seconds, explanation)
