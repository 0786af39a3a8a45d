"""Runs a job as tasks in other processes, which pass runs to each other as files.

The driver sees only each run's outline, from which it cuts the keys into shares for the reduce tasks.
"""

from __future__ import annotations

import itertools

from rmr._base.tally import PICKLED, Tally
from rmr._execute import tasks, threads
from rmr._execute.executor import results
from rmr._execute.job import Allowance
from rmr._host.host import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rmr import _core
    from rmr._execute.executor import Executor
    from rmr._execute.job import Segments
    from rmr._execute.state import State


# A job that can be resumed has shares of at most about this size, unless they would be too many.
_KEPT_SHARE_BYTES, _MOST_KEPT_SHARES = 256 << 20, 2048


def run(state: State, executor: Executor) -> None:
    _closing(state, executor, _run_phases)


def copy(state: State, executor: Executor) -> None:
    """Only writes the stored records as parts."""
    _closing(state, executor, _copy)


def _closing(state: State, executor: Executor, work: Callable[[State, Executor], None]) -> None:
    succeeded = False
    try:
        work(state, executor)
        succeeded = True
    finally:
        executor.close(succeeded)
    state.tally.counters["failed_tasks"] += executor.failed_tasks


def _run_phases(state: State, executor: Executor) -> None:
    # This engine runs nothing; it knows what the job needs.
    needs = state.job.engine(Host({}, {}), "", 0, Allowance(state.options.memory, None))
    state.format = needs.format
    store = state.scratch.make("store") if state.needs_store else None
    journal, parts = state.journal, 1
    mapped = journal.made if journal and journal.mapped else _map(state, executor, store)
    if state.job.plan.shuffles:
        state.progress.begin("reduce")
        run_bytes = sum(size for _, _, size in mapped)
        count = executor.share_count(run_bytes)
        if journal and journal.mapped:
            count = max(journal.mapped[1], min(run_bytes // _KEPT_SHARE_BYTES, _MOST_KEPT_SHARES))
            # A part that is finished is then never done again.
            parts = (
                1
                if needs.is_numbered or state.job.plan.partitions > _MOST_KEPT_SHARES
                else state.job.plan.partitions
            )
        shares = executor.share_out(
            ([outline for _, outline, _ in mapped], count, needs.together, parts), run_bytes
        )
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
    state.progress.begin("map")
    numbered: list[tuple[int, Any]] = []
    files: list[str] = []
    for number, made in results(executor.map_input(store), state.tally, not state.journal):
        if state.journal:
            made, files = made[0], files + made[1]
        numbered += [(number, one) for one in made]
        state.tally.check_bad_records(state.job.plan.max_bad_records)
    state.check()
    if state.journal:
        run_bytes = sum(one[2] for one in state.journal.made) + sum(one[2] for _, one in numbered)
        return state.end_map([one for _, one in numbered], files, executor.share_count(run_bytes))
    return [one for _, one in sorted(numbered, key=lambda each: (each[0], each[1][0]))]


def _copy(state: State, executor: Executor) -> None:
    # Only Python can write what was pickled, and the driver has one interpreter for all of its threads.
    if state.options.cluster is None and PICKLED not in state.tally.seen:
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
    journal, written = None if isinstance(shares, list) else state.journal, {}
    for number, (result, tally) in journal.reduced.items() if journal else ():
        written[number] = result
        state.tally.absorb(tally, number)
    left = [at for at in range(count) if at not in written]
    arguments = (
        (shares[at], places[at], store, writes_parts, state.row_type, journal and (journal.mapped, at))
        for at in left
    )
    for number, result in results(executor.run(tasks.reduce_task, arguments, len(left)), state.tally):
        written[left[number]] = result
        executor.show_written(state, size * len(written) // count, size)
    state.check()
    segments: Segments = {}
    for parts, stored_at, prefix in map(written.__getitem__, range(count)):
        state.record(parts, stored_at)
        for part, serial, _, _, part_bytes, _ in parts if writes_parts else ():
            segments.setdefault(part, []).append((f"{prefix}{serial:05}{state.job.plan.suffix}", part_bytes))
    return segments
