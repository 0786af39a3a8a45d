"""Runs a job from its inputs to its `Result`, on whichever executor suits it."""

from __future__ import annotations

import os
import time

from rmr import _core
from rmr._base.errors import JobError, Misfit, NeedsAnotherRun, NeedsWorkers
from rmr._base.messages import Message
from rmr._base.options import is_url, location
from rmr._base.termination import Termination
from rmr._execute import threads
from rmr._execute.compiling import Compiled
from rmr._execute.job import Job
from rmr._execute.output_columns import OutputColumns
from rmr._execute.request import Request, folder_kernel
from rmr._execute.state import State
from rmr._host.arrays import Arrays
from rmr._inputs.listing import Listing
from rmr._inputs.readers import Frame, ParquetReader
from rmr._results.result import Result
from rmr._storage import folders
from rmr._storage.local_output import LocalOutput
from rmr._storage.output import Standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._base.options import Options
    from rmr._execute.executor import Executor
    from rmr._results.stored import Stored
    from rmr._storage.output import ForEach, Output


class _Shortcuts:
    """What an attempt may count on. Each can fail, but only in a job that can run again."""

    # That no sum of decimals rounds, and that values fit the columns which were foreseen.
    in_types = True
    # That compiled functions leave little to CPython.
    on_threads = True


def run(request: Request, output: Any, options: Options) -> Result[Any]:
    for name in ("partition_by", "part_size") if output is None or _is_printed(output) else ():
        if getattr(options, name):
            raise ValueError(Message(f"`{name}=` arranges files; name an output directory"))
    if not options.partition_by or request.name == "map":
        return _run(request, output, options)
    # Any other job has an order of its own, so its finished records are sorted into the folders.
    result = _run(request, _Checked(output), options)
    filed = Request("map", folder_kernel(options), [result], ["whole"], keeps_rows=True)
    filed.part_prefix = request.part_prefix
    with _run(filed, output, options) as written:
        result._take_output(written)
    return result


class _Checked:
    """An output that must be free for the job, which does not write it yet."""

    def __init__(self, output: Any) -> None:
        self.output = output


def _is_printed(output: Any) -> bool:
    return isinstance(output, Standard) or (isinstance(output, str) and output == "-")


def _run(request: Request, output: Any, options: Options) -> Result[Any]:
    started, shortcuts = time.perf_counter(), _Shortcuts()
    compiled = Compiled(request, options)
    with Termination(folders.remove_scratch):
        while True:
            try:
                state, stored = _attempt(request, compiled, output, options, shortcuts)
                break
            except NeedsAnotherRun:
                if not shortcuts.in_types:
                    raise
                shortcuts.in_types = False
            except NeedsWorkers:
                shortcuts.on_threads = False
    state.place += "" if shortcuts.on_threads else ", after threads had left too much to CPython"
    return _result(state, stored, time.perf_counter() - started)


def _attempt(
    request: Request, compiled: Compiled, given_output: Any, options: Options, shortcuts: _Shortcuts
) -> tuple[State, Stored]:
    marker, callables, is_hopeful = os.urandom(16), request.callables, shortcuts.in_types
    is_compiled = (
        shortcuts.on_threads
        and compiled.suits_threads
        and not _is_printed(given_output)
        and all(getattr(one, "is_repeatable", True) for one in request.inputs)
    )
    may_use_threads = (
        options.cluster is None and request.setup is None and (is_compiled or not callables.are_busy)
    )
    reads_arrays = (
        may_use_threads
        and not callables.are_busy
        and request.folds
        and all(isinstance(one, Arrays) and one.is_native for one in request.inputs)
    )
    are_tables = all(isinstance(one, Frame | ParquetReader) for one in request.inputs)
    named = given_output.output if isinstance(given_output, _Checked) else given_output
    listing = Listing(request.inputs, options, marker, request.runs_commands, named)
    for index, step in enumerate(request.steps or ["whole"] * len(request.inputs)):
        is_mapped = isinstance(step, dict) and "map" in step
        used = compiled.columns(step["map"]["callable"]) if is_mapped else request.columns_used(index)
        listing.add(step, callables.enrol, reads_arrays or (may_use_threads and are_tables), used)
    # A reader may have brought functions of its own.
    on_threads = (
        may_use_threads
        and not callables.has_conversions
        and (
            listing.are_repeatable()
            if is_compiled
            else request.steps is None or reads_arrays or listing.are_native()
        )
    )
    output, scratch = _open_output(given_output, options, listing), None
    try:
        scratch = open_scratch(options, listing.storage_options)
        kernel, partitions = request.kernel(listing, scratch, output, options.partitions)
        can_repeat = (
            request.steps is not None and not isinstance(output, Standard) and listing.are_repeatable()
        )
        # With no shuffle, only the count of all records tells where one part ends.
        is_direct = options.output_format == "parquet" and (request.name != "map" or partitions == 1)
        columns = OutputColumns(
            request, listing, options, is_hopeful and can_repeat and is_direct and bool(output)
        )
        plan = _core.Plan(
            request.planned_inputs(listing, columns.names),
            kernel,
            format=options.output_format,
            compression=options.output_compression,
            partitions=partitions,
            part_bytes=options.part_size,
            max_bad_records=options.max_bad_records,
            row_type=columns.row_type,
        )
        early_sums = "none" if not is_hopeful else "all" if can_repeat else "all_but_decimals"
        job = Job(plan, callables.numbered, compiled, request.setup, marker, early_sums)
        state = State(request, job, listing, options, scratch, output, columns)
        with state.progress:
            try:
                commits = _execute(state, on_threads, reads_arrays)
            except Misfit as error:
                raise (NeedsAnotherRun() if columns.row_type else JobError(*error.args)) from None
            for folder in request.scratch_folders:
                scratch.discard(folder)
            state.check()
            stored = _commit(state, commits)
        if state.needs_store:
            stored.own(scratch)
            scratch = None
    finally:
        if scratch:
            scratch.remove()
        if output:
            output.close()
    return state, stored


def _open_output(output: Any, options: Options, listing: Listing) -> Output | None:
    if output is None:
        return None
    if isinstance(output, _Checked):
        if opened := _open_output(output.output, options, listing):
            opened.close()
        return None
    if _is_printed(output):
        if options.output_format == "parquet":
            raise ValueError("Parquet cannot go to stdout; name an output directory")
        return output if isinstance(output, Standard) else Standard(keeps_records=True)
    path = location("output", output)
    if not is_url(path):
        return LocalOutput(path, options.overwrite, listing.named, listing.walked, options.tmp_dir)
    from rmr._storage.remote_output import RemoteOutput

    spool = None if is_url(options.tmp_dir) else options.tmp_dir
    return RemoteOutput(path, options.overwrite, listing.urls, listing.storage_options, spool)


def open_scratch(options: Options, storage_options: dict[str, Any]) -> Any:
    if not is_url(options.tmp_dir):
        return folders.scratch(options.tmp_dir)
    if options.cluster is None:
        raise ValueError(Message("`tmp_dir` can be a URL only with cluster=; name a local directory"))
    from rmr._storage import remote

    return remote.Scratch(options.tmp_dir, storage_options)


def _execute(state: State, on_threads: bool, reads_arrays: bool) -> ForEach | None:
    """Returns the executor's way to make the commit's requests, if it has one."""
    if state.options.cluster is None and (on_threads or state.options.workers == 0):
        threads.run(state, on_threads, reads_arrays)
        return None
    from rmr._execute import phases

    executor: Executor
    if state.options.cluster is None:
        from rmr._execute.workers.executor import Workers

        executor = Workers(state, state.scratch.make("work"))
    else:
        from rmr._execute.cluster.executor import Cluster

        executor = Cluster(state, state.scratch.make("work"))
    phases.run(state, executor)
    return executor.commits


def _commit(state: State, for_each: ForEach | None) -> Stored:
    plan, output, stored = state.job.plan, state.output, state.stored()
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
    state.tally.counters["bytes_written"] = sum(state.sizes.values())
    output.commit(for_each)
    if not state.needs_store:
        stored.files = [(f"{output.path}/{state.part_name(part)}", size) for part, size in filled]
    stored.bind(output.path)
    return stored


def _result(state: State, stored: Stored, total_seconds: float) -> Result[Any]:
    request = state.request
    if request.name == "map":
        state.tally.counters["reduce_output_records"] = 0
    parent = stored.output and stored.output + ("/" if is_url(stored.output) else os.sep)
    files = [parent + state.part_name(part) for part in sorted(state.sizes)] if parent else []
    seconds = {**state.progress.seconds, "total": total_seconds}
    explanation = state.job.compiled.explanation(request, state.tally)
    explanation.place, explanation.columns = state.place, state.listing.narrowed
    return Result(request.name, stored, state.records, files, state.tally, seconds, explanation)
