"""Runs a job's phases in this process, so that runs need not leave memory."""

from __future__ import annotations

import functools
import time

from rmr._execute import splits
from rmr._execute.executor import share_count
from rmr._execute.job import Allowance
from rmr._execute.setup import Setup
from rmr._host.host import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rmr import _core
    from rmr._execute.state import State

# A reduce that will end within this time is left to end.
_LAST_SECONDS = 2.0


def run(state: State, on_threads: bool, reads_arrays: bool) -> bool:
    """Unless it is `on_threads`, the job calls functions, and all of it runs on the calling thread.

    Says whether it finished. A job with a journal that proves long leaves its reduce to tasks, which can be
    kept.
    """
    sources, workers = state.listing.sources, state.options.workers
    may_be_slow = state.job.compiled.has_loops
    threads = (
        splits.threads(
            None if state.request.runs_commands or may_be_slow else sources.expected_bytes, workers
        )
        if on_threads
        else 0
    )
    state.place = f"on {threads} thread{'' if threads == 1 else 's'}" if threads else "on the calling thread"
    hands_over, setup = on_threads and state.job.compiled.suits_threads, Setup()
    with (
        _Here(state, sources, threads, copies=False, hands_over=hands_over) as (engine, host),
        setup.ended(host),
    ):
        state.listing.open_in_memory()
        host.hold(state.listing.in_memory, state.job.marker, state.batch)
        state.format = engine.format
        setup.begin(state.job, host)
        state.progress.begin("map")
        sizes = (splits.for_functions if may_be_slow else splits.for_engine)(sources.known_bytes, workers)
        engine.plan(sources, (splits.SPLIT_BYTES or splits.ARRAY_SPLIT,) * 2 if reads_arrays else sizes)
        journal, keeper, started = state.journal, None, time.monotonic()
        if journal:
            from rmr._execute.keeping import Keeper

            keeper = Keeper(journal.keeping, host, is_task=False)
        stretches = engine.map(state.new_prefix("store-mapped-"), None, keeper)
        state.tally.collect(engine)
        state.check()
        is_long = bool(
            journal and keeper and (journal.covered or keeper.is_used or state.request.runs_commands)
        )
        if state.job.plan.shuffles:
            state.progress.begin("reduce")
            if keeper:
                host.poll = _Deadline(state, engine, started + keeper.interval)
            if (is_long or not _write(state, engine, state.needs_store, state.writes_parts)) and keeper:
                runs = engine.export(prefix := state.new_prefix(""), as_one=False)
                state.tally.collect(engine)
                files = keeper.files + [f"{prefix}{number}" for number in range(len(runs))]
                state.end_map(keeper.made + runs, files, share_count(workers))
                return False
        elif keeper and is_long:
            stretches = state.end_map(
                keeper.made + stretches, keeper.files + [one[1] for one in stretches], 0
            )
        if not state.job.plan.shuffles and (segments := state.record_stretches(stretches)) and state.output:
            state.progress.begin("write")
            parts = state.in_parts(segments)
            joined = [(each, state.output.locate(state.part_name(part))) for part, each in parts.items()]
            state.sizes = dict(zip(parts, engine.concatenate(joined), strict=True))
    if state.must_copy:
        copy(state)
    return True


class _Deadline:
    """Shows a reduce's progress, and postpones one that would go on for long after `deadline`."""

    def __init__(self, state: State, engine: _core.Engine, deadline: float) -> None:
        self._state, self._engine, self._started, self._deadline = state, engine, time.monotonic(), deadline

    def __call__(self) -> None:
        (done, total), now = self._engine.progress, time.monotonic()
        self._state.progress.show(done, total)
        if (
            now > self._deadline
            and total > 1
            and (now - self._started) * (total - done) > _LAST_SECONDS * done
        ):
            self._engine.postpone()


def copy(state: State) -> None:
    """Writes the stored records as the output's parts."""
    sources = state.begin_copy()
    threads = splits.threads(sources.expected_bytes, state.options.workers) if state.options.workers else 0
    sizes = splits.for_engine(sources.known_bytes, threads)
    if state.has_columns:
        with _Here(state, sources, threads, copies=True) as (engine, _):
            engine.plan(sources, sizes)
            state.row_type = state.columns.found([engine.observe(state.columns.tried()).packed()])
    with _Here(state, sources, threads, copies=True) as (engine, _):
        engine.plan(sources, sizes, 1)
        _write(state, engine, stores=False, writes_parts=True)


def _write(state: State, engine: _core.Engine, stores: bool, writes_parts: bool) -> bool:
    """False if it was postponed."""
    store = state.scratch.child("store-") if stores else None
    parts = (state.output.locate(""), state.request.part_prefix) if state.output and writes_parts else None
    written = engine.write(store, parts, row_type=state.row_type)
    state.record(written or [], store)
    state.sizes = {name: size for name, *_, size, _ in written or () if parts}
    return written is not None


class _Here:
    """An engine whose progress is shown, and whose counts are the job's."""

    def __init__(
        self, state: State, sources: _core.Sources, threads: int, copies: bool, hands_over: bool = False
    ) -> None:
        self._state, self._host = state, Host(state.storage_options, state.classes, adopts=True)
        self._host.progress, self._host.tally = state.progress, state.tally
        if threads and state.job.callables:
            import contextvars

            self._host.adapt = lambda function: functools.partial(
                _in_context, contextvars.copy_context(), function
            )
        scratch = state.scratch.path if copies else state.scratch.make("work")
        allowance = Allowance(state.options.memory, sources.expected_bytes)
        self._engine = state.job.engine(self._host, scratch, threads, allowance, copies, hands_over)

    def __enter__(self) -> tuple[_core.Engine, Host]:
        self._host.poll = lambda: self._state.progress.show(*self._engine.progress)
        self._host.on_calling_thread = self._engine.on_calling_thread
        return self._engine, self._host

    def __exit__(self, failure: object, *_: object) -> None:
        # The engine holds the host, so the host must not hold the engine.
        self._host.poll, self._host.on_calling_thread = lambda: None, lambda call: call()
        if failure is None:
            self._state.tally.collect(self._engine)


def _in_context(context: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """The caller's `decimal` context and NumPy's error state are context variables, which threads do not
    share.
    """
    return context.copy().run(function, *arguments)
