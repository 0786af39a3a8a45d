"""The executor for `workers=0` in a job that can be resumed: its tasks run one by one, on this thread."""

from __future__ import annotations

import contextlib

from rmr._base.errors import JobError
from rmr._base.tally import Tally
from rmr._execute import splits, tasks
from rmr._execute.executor import Executor, join_here
from rmr._execute.job import Allowance
from rmr._host.host import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from rmr._execute.executor import Outcome
    from rmr._execute.job import PartName, Segments
    from rmr._execute.state import State


class InProcess(Executor):
    slots = 1

    def __init__(self, state: State, shared: str) -> None:
        self._state, self._shared = state, shared
        allowance = Allowance(state.options.memory, state.listing.sources.expected_bytes)
        host = Host(state.storage_options, state.classes, adopts=True)
        self._session = tasks.Session.here(state.job, shared, allowance, host)

    def map_input(self, store: str | None) -> Iterator[Outcome]:
        state, session = self._state, self._session
        state.listing.open_in_memory()
        session.host.hold(state.listing.in_memory, state.job.marker, state.batch)
        sizes = splits.for_functions(state.listing.sources.known_bytes, 1)
        return self.run(tasks.map_task, [(state.listing.sources, sizes, store)], 1)

    def run(
        self, task: Callable[..., Any], arguments: Iterable[tuple[Any, ...]], count: int
    ) -> Iterator[Outcome]:
        session = self._session
        session.host.poll = lambda: (
            self._state.progress.show(*session.running.progress) if session.running else None
        )
        for number, each in enumerate(arguments):
            session.host.tally = Tally()
            yield number, (task(session, *each), session.host.tally)

    def end_setups(self) -> Iterator[Outcome]:
        return self.run(tasks.end_task, [()], 1)

    def join_segments(self, segments: Segments) -> dict[PartName, int]:
        return join_here(self._state, segments, self._shared, 0)

    def close(self, succeeded: bool) -> None:
        self._session.host.poll = lambda: None
        with contextlib.suppress(JobError):
            self._session.end_setup()
