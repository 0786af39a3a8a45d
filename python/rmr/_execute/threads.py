"""Runs a job's phases in this process, so that runs need not leave memory."""

from __future__ import annotations

import functools

from rmr._execute import splits
from rmr._execute.job import Allowance
from rmr._execute.setup import Setup
from rmr._host.host import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rmr import _core
    from rmr._execute.state import State


def run(state: State, on_threads: bool, reads_arrays: bool) -> None:
    """Unless it is `on_threads`, the job calls functions, and all of it runs on the calling thread."""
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
        segments = state.record_stretches(engine.map(state.scratch.child("store-mapped-")))
        state.tally.collect(engine)
        state.check()
        if state.job.plan.shuffles:
            state.progress.begin("reduce")
            _write(state, engine, state.needs_store, state.writes_parts)
        elif segments and state.output:
            state.progress.begin("write")
            parts = state.in_parts(segments)
            files = [(each, state.output.locate(state.part_name(part))) for part, each in parts.items()]
            state.sizes = dict(zip(parts, engine.concatenate(files), strict=True))
    if state.must_copy:
        copy(state)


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


def _write(state: State, engine: _core.Engine, stores: bool, writes_parts: bool) -> None:
    store = state.scratch.child("store-") if stores else None
    parts = (state.output.locate(""), state.request.part_prefix) if state.output and writes_parts else None
    written = engine.write(store, parts, row_type=state.row_type)
    state.record(written, store)
    state.sizes = {name: size for name, *_, size in written if parts}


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
