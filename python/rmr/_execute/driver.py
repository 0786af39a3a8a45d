"""Runs a job from its inputs to its `Result`, on whichever executor suits it."""

from __future__ import annotations

import contextlib
import os
import time

from rmr._base.errors import JobError, Misfit, NeedsAnotherRun, NeedsWorkers
from rmr._base.explanation import Explanation
from rmr._base.messages import Message
from rmr._base.options import is_url, location
from rmr._base.tally import Tally
from rmr._base.termination import Termination
from rmr._execute import threads
from rmr._execute.call import Call, is_printed
from rmr._execute.compiling import Compiled
from rmr._execute.finishing import commit, result_of
from rmr._execute.planning import list_inputs, plan_job
from rmr._execute.request import Request, Staged, folder_kernel
from rmr._execute.state import State
from rmr._inputs.listing import Listing
from rmr._results.result import Result
from rmr._storage import folders
from rmr._storage.local_output import LocalOutput
from rmr._storage.output import Standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rmr._base.options import Options
    from rmr._execute.executor import Executor
    from rmr._execute.journal import Journal
    from rmr._results.stored import Stored
    from rmr._storage.output import ForEach, Output


def run(request: Request, output: Any, options: Options) -> Result[Any]:
    started = time.perf_counter()
    if output is None or is_printed(output):
        for name in ("partition_by", "part_size", "reuse"):
            if getattr(options, name):
                raise ValueError(Message(f"`{name}=` is about an output's files; name an output directory"))
    compiled, decision = Compiled(request, options), None
    if options.reuse:
        from rmr._execute.reuse.decision import Decision

        decision = Decision(request, compiled, output, options)
        if (finished := decision.finished()) is not None:
            return finished
    request.stage()
    with Termination(folders.remove_scratch):
        call = Call(output, options, decision)
        try:
            state, stored = _run_steps(request, compiled, call)
        finally:
            if call.journal:
                call.journal.close(is_done=call.manifest is not None)
    return result_of(call, state, stored, time.perf_counter() - started)


def _run_steps(request: Request, compiled: Compiled, call: Call) -> tuple[State, Stored]:
    """Returns the state of the step that wrote the output, and the records."""
    options = call.options
    if not options.partition_by or request.name == "map":
        return _run_step(request, compiled, call, writes=True)
    # Any other job has an order of its own, so its finished records are sorted into the folders.
    call.first, stored = _run_step(request, compiled, call, writes=False)
    records: Result[Any] = Result("", stored, 0, [], Tally(), {}, Explanation())
    filed = Request(
        "map", folder_kernel(options), [Staged(records, lambda: records)], ["whole"], keeps_rows=True
    )
    filed.part_prefix, call.in_types = request.part_prefix, True
    state, written = _run_step(filed, Compiled(filed, options), call, writes=True)
    if call.manifest:
        stored.close()
        return state, written
    assert written.output
    stored.storage_options |= written.storage_options
    stored.bind(written.output)
    written.close()
    return state, stored


def _run_step(request: Request, compiled: Compiled, call: Call, writes: bool) -> tuple[State, Stored]:
    journal = None if call.first else call.journal
    while True:
        try:
            return _attempt(request, compiled, call, journal, writes)
        except NeedsAnotherRun:
            if not call.in_types:
                raise
            call.in_types = False
        except NeedsWorkers:
            call.on_threads = False
            continue
        except OSError as error:
            if not (journal and journal.is_damaged(error)):
                raise
            journal.restart(call.in_types)
            if not all(getattr(one, "is_repeatable", True) for one in request.inputs):
                journal.close(is_done=True)
                raise
        if journal:
            journal.restart(call.in_types)


def _attempt(
    request: Request, compiled: Compiled, call: Call, journal: Journal | None, writes: bool
) -> tuple[State, Stored]:
    """Unless it `writes`, the output must only be free for the job."""
    options, marker = call.options, journal.marker if journal else os.urandom(16)
    listing, on_threads, reads_arrays = list_inputs(request, compiled, call, marker)
    with contextlib.ExitStack() as outputs, contextlib.ExitStack() as tidying:

        def open_output() -> Output | None:
            outputs.close()
            if output := _open_output(call, listing):
                outputs.callback(output.close)
            return output if writes else None

        output, scratch = open_output(), open_scratch(options, listing.storage_options)
        tidying.callback(scratch.remove)
        state = plan_job(request, compiled, call, listing, scratch, output, journal)
        with state.progress:
            try:
                commits = _execute(state, on_threads, reads_arrays, open_output)
            except Misfit as error:
                raise (NeedsAnotherRun() if state.columns.row_type else JobError(*error.args)) from None
            for folder in request.scratch_folders:
                scratch.discard(folder)
            state.check()
            state.place += "" if call.on_threads else ", after threads had left too much to CPython"
            stored = commit(state, call, commits)
        if state.needs_store and not call.manifest:
            stored.own(scratch)
            tidying.pop_all()
    return state, stored


def _open_output(call: Call, listing: Listing) -> Output | None:
    output, options = call.output, call.options
    if output is None:
        return None
    if is_printed(output):
        if options.output_format in ("parquet", "rmr"):
            name = "Parquet" if options.output_format == "parquet" else "rmr's own format"
            raise ValueError(f"{name} cannot go to stdout; name an output directory")
        return output if isinstance(output, Standard) else Standard(keeps_records=True)
    path, overwrite = (
        location("output", output),
        call.decision.may_replace() if call.decision else options.overwrite,
    )
    if not is_url(path):
        return LocalOutput(path, overwrite, listing.named, listing.walked, options.tmp_dir)
    from rmr._storage.remote_output import RemoteOutput

    spool = None if is_url(options.tmp_dir) else options.tmp_dir
    return RemoteOutput(path, overwrite, listing.urls, listing.storage_options, spool)


def open_scratch(options: Options, storage_options: dict[str, Any]) -> Any:
    if not is_url(options.tmp_dir):
        return folders.scratch(options.tmp_dir)
    if options.cluster is None:
        raise ValueError(Message("`tmp_dir` can be a URL only with cluster=; name a local directory"))
    from rmr._storage import remote

    return remote.Scratch(options.tmp_dir, storage_options)


def _execute(
    state: State, on_threads: bool, reads_arrays: bool, open_output: Callable[[], Output | None]
) -> ForEach | None:
    """Returns the executor's way to make the commit's requests, if it has one."""
    journal, is_alone = state.journal, state.options.workers == 0
    if state.options.cluster is None and (
        (on_threads and not is_alone and not journal.mapped) if journal else on_threads or is_alone
    ):
        if threads.run(state, on_threads, reads_arrays):
            return None
        # It may have begun to write its parts.
        state.output = open_output()
        state.scratch.discard("work")
        state.place += ", then in worker processes"
    from rmr._execute import phases

    executor: Executor
    if state.options.cluster is None and is_alone:
        from rmr._execute.in_process import InProcess

        executor, state.place = InProcess(state, state.scratch.make("work")), "on the calling thread"
    elif state.options.cluster is None:
        from rmr._execute.workers.executor import Workers

        executor = Workers(state, state.scratch.make("work"))
    else:
        from rmr._execute.cluster.executor import Cluster

        executor = Cluster(state, state.scratch.make("work"))
    phases.run(state, executor)
    return executor.commits
