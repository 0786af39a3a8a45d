"""Runs a job as tasks in other processes, which pass runs to each other as files.

The driver sees only each run's outline, from which it cuts the keys into shares for the reduce tasks.
"""

from __future__ import annotations

import itertools

from rmr._base.tally import Tally
from rmr._execute import tasks, threads
from rmr._execute.executor import results
from rmr._execute.job import Allowance
from rmr._host.host import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr import _core
    from rmr._execute.executor import Executor
    from rmr._execute.job import Segments
    from rmr._execute.state import State


def run(state: State, executor: Executor) -> None:
    succeeded = False
    try:
        _run_phases(state, executor)
        succeeded = True
    finally:
        executor.close(succeeded)
    state.tally.counters["failed_tasks"] += executor.failed_tasks


def _run_phases(state: State, executor: Executor) -> None:
    # This engine runs nothing; it knows what the job needs.
    needs = state.job.engine(Host({}, {}), "", 0, Allowance(state.options.memory, None))
    state.format = needs.format
    store = state.scratch.make("store") if state.needs_store else None
    state.progress.begin("map")
    mapped = _map(state, executor, store)
    if state.job.plan.shuffles:
        state.progress.begin("reduce")
        run_bytes = sum(size for _, _, size in mapped)
        shares = executor.share_out([outline for _, outline, _ in mapped], run_bytes, needs.together)
        segments = _write(state, executor, shares, run_bytes, needs.is_numbered, store, state.writes_parts)
    else:
        segments = state.record_stretches(mapped)
    if state.job.setup:
        list(results(executor.end_setups(), state.tally))
    _join(state, executor, segments)
    if state.must_copy:
        _copy(state, executor)


def _map(state: State, executor: Executor, store: str | None) -> list[Any]:
    """The runs or the stretches, in input order. Each starts with its position."""
    numbered: list[tuple[int, Any]] = []
    for number, made in results(executor.map_input(store), state.tally):
        numbered += [(number, one) for one in made]
        state.tally.check_bad_records(state.job.plan.max_bad_records)
    state.check()
    return [one for _, one in sorted(numbered, key=lambda each: (each[0], each[1][0]))]


def _copy(state: State, executor: Executor) -> None:
    # Only Python can write what was pickled, and the driver has one interpreter for all of its threads.
    if state.options.cluster is None and tasks.PICKLED not in state.tally.seen:
        executor.dismiss()
        return threads.copy(state)
    sources, plan = state.begin_copy(), state.job.plan
    divided = Host(state.storage_options, {}).reader().divide(sources, executor.slots)
    shares = [*map(tasks.StoredShare, divided)]
    if state.has_columns:
        kept = state.columns.tried()
        observed = executor.run(tasks.observe_task, ((share, kept) for share in shares), len(shares))
        state.row_type = state.columns.found([one for _, one in sorted(results(observed, Tally()))])
    is_numbered = plan.partitions > 1 and not plan.shuffles
    _join(state, executor, _write(state, executor, shares, sources.known_bytes, is_numbered, None, True))


def _join(state: State, executor: Executor, segments: Segments) -> None:
    segments = state.in_parts(segments)
    if segments and state.has_columns and not state.is_parquet:
        name, header = state.scratch.child("store-header"), state.job.plan.empty_part(state.row_type)
        allowance = Allowance(state.options.memory, None)
        state.job.engine(Host(state.storage_options, {}), "", 0, allowance, copies=True).write_segment(
            name, header
        )
        segments = {part: [(name, len(header)), *each] for part, each in segments.items()}
    if segments:
        state.sizes = executor.join_segments(segments)


def _write(
    state: State,
    executor: Executor,
    shares: _core.Shares | range | list[tasks.StoredShare],
    size: int,
    is_numbered: bool,
    store: str | None,
    writes_parts: bool,
) -> Segments:
    count = len(shares)
    places: list[tuple[int, int] | None] = [None] * count
    if is_numbered and count > 1:
        counted = dict(
            results(executor.run(tasks.count_task, ((shares[at],) for at in range(count)), count), Tally())
        )
        *before, total = itertools.accumulate((counted[at] for at in range(count)), initial=0)
        places = [(records, total) for records in before]
    arguments = ((shares[at], places[at], store, writes_parts, state.row_type) for at in range(count))
    written = {}
    for number, result in results(executor.run(tasks.reduce_task, arguments, count), state.tally):
        written[number] = result
        executor.show_written(state, size * len(written) // count, size)
    state.check()
    segments: Segments = {}
    for parts, stored_at, prefix in map(written.__getitem__, range(count)):
        state.record(parts, stored_at)
        for part, serial, _, _, part_bytes in parts if writes_parts else ():
            segments.setdefault(part, []).append((f"{prefix}{serial:05}{state.job.plan.suffix}", part_bytes))
    return segments
