"""The executor for one machine: worker processes that live as long as the job.

Each process is served by a thread, which hands it tasks and replaces it if it dies.
"""

from __future__ import annotations

import sys
import threading
import time

from rmr._base.errors import JobError
from rmr._base.options import default_memory
from rmr._execute import splits, tasks
from rmr._execute.executor import Executor, join_here
from rmr._execute.job import Allowance
from rmr._execute.workers.mailbox import Mailbox, Stopped
from rmr._execute.workers.process import Died, Process
from rmr._execute.workers.split_log import SplitLog
from rmr._host.host import Host
from rmr._storage import folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from rmr._execute.executor import Outcome
    from rmr._execute.job import PartName, Segments
    from rmr._execute.state import State
    from rmr._execute.workers.split_log import Split

TRIES = 3
# How long a finished worker may take over its exit handlers.
_EXIT_SECONDS = 2.0


class Workers(Executor):
    def __init__(self, state: State, shared: str) -> None:
        self._state, self._shared, self.slots = state, shared, state.options.workers
        self._mailbox = Mailbox(state.progress.write)
        self._processes: dict[int, Process] = {}
        self._lock = threading.Lock()
        self._dismissed_at = 0.0
        self._payload: Any = None
        self._has_setup = state.job.setup is not None
        self._memory, expected = (
            state.options.memory or default_memory(),
            state.listing.sources.expected_bytes,
        )
        self._allowance = Allowance(self._memory, expected and expected // self.slots, self.slots)
        self._host = Host(state.storage_options, state.classes)
        self._host.on_calling_thread = self._mailbox.ask
        self._planner = state.job.engine(self._host, shared, 0, Allowance(self._memory, expected))

    def map_input(self, store: str | None) -> Iterator[Outcome]:
        state = self._state
        sizes = splits.for_functions(state.listing.sources.known_bytes, self.slots)
        busy = self._planner.plan(state.listing.sources, sizes, self.slots)
        # Interpreters start while the job is pickled.
        for slot in busy:
            self._process(slot)
        self._payload = state.parcel(
            self._host, self._shared, self._allowance, state.storage_options, maps=True
        )
        mapped, total = [0] * self.slots, state.listing.sources.stored_bytes or 0

        def serve(slot: int) -> None:
            last = 0

            def take() -> Split | None:
                nonlocal last
                mapped[slot] += last
                split = self._planner.next_split(slot)
                last = split[1] if split else 0
                return split

            is_last = False
            while not is_last:
                log = SplitLog(take, f"{self._shared}/{folders.token()}-splits")
                try:
                    self._attempt(slot, 0, (tasks.map_task, (None, sizes, store)), log)
                finally:
                    log.close()
                is_last = log.is_last

        return self._serve(serve, busy, lambda: state.progress.show(sum(mapped), total))

    def run(
        self, task: Callable[..., Any], arguments: Iterable[tuple[Any, ...]], count: int
    ) -> Iterator[Outcome]:
        state, numbered = self._state, enumerate(arguments)
        if self._payload is None:
            self._payload = state.parcel(
                self._host, self._shared, self._allowance, state.storage_options, maps=False
            )

        def take() -> tuple[int, tuple[Any, ...]] | None:
            with self._lock:
                return next(numbered, None)

        def serve(slot: int) -> None:
            for number, each in iter(take, None):
                self._attempt(slot, number, (task, each), None)

        warm_first = sorted(range(self.slots), key=lambda slot: slot not in self._processes)
        return self._serve(serve, warm_first[:count], lambda: None)

    def end_setups(self) -> Iterator[Outcome]:
        def serve(slot: int) -> None:
            request = (b"end", tasks.end_task, ())
            try:
                self._mailbox.post((slot, self._process(slot).call(self._payload, request, lambda: None)))
            except Died as death:
                raise JobError(f"a worker died with {death} before its setup had cleaned up") from None

        return self._serve(serve, [*self._processes], lambda: None)

    def _process(self, slot: int) -> Process:
        with self._lock:
            if self._mailbox.is_stopped:
                raise Stopped
            if slot not in self._processes:
                self._processes[slot] = Process(
                    self._mailbox.print, self._mailbox.tell, slot, self.failed_tasks
                )
            return self._processes[slot]

    def _attempt(self, slot: int, number: int, request: Any, log: SplitLog | None) -> None:
        deaths: list[int] = []
        label = f"{request[0].__name__} {slot if log else number}".encode()
        while True:
            process = self._process(slot)
            try:
                outcome = process.call(self._payload, (label, *request), log.next if log else lambda: None)
                return self._mailbox.post((number, outcome))
            except Died as death:
                with self._lock:
                    if self._mailbox.is_stopped:
                        raise Stopped from None
                    self.failed_tasks += 1
                    del self._processes[slot]
                process.is_silent(0.2)
                process.close()
                # A long map task stands for many short ones, each with its own tries.
                deaths.append(log.position if log else 0)
                if sum(position >= deaths[-1] for position in deaths) >= TRIES:
                    raise _keeps_dying(death, log) from None
                if log:
                    log.rewind()

    def _serve(
        self, serve: Callable[[int], None], slots: Iterable[int], tick: Callable[[], None]
    ) -> Iterator[Outcome]:
        def watch() -> None:
            tick()
            with self._lock:
                processes = [*self._processes.values()]
            for process in processes:
                process.notice_death()

        return self._mailbox.serve(serve, slots, watch)

    def join_segments(self, segments: Segments) -> dict[PartName, int]:
        self.dismiss()
        return join_here(self._state, segments, self._shared, self.slots)

    def dismiss(self) -> None:
        self._dismissed_at = self._dismissed_at or time.monotonic()
        for process in self._processes.values():
            process.dismiss()

    def close(self, succeeded: bool) -> None:
        with self._lock:
            self._mailbox.is_stopped = True
        self._planner.cancel()
        processes = [*self._processes.values()]
        try:
            # After Ctrl-C, nothing is waited for.
            if succeeded or (self._has_setup and isinstance(sys.exc_info()[1], Exception)):
                self.dismiss()
                for process in processes:
                    while (
                        not process.is_silent(0.05) and time.monotonic() < self._dismissed_at + _EXIT_SECONDS
                    ):
                        self._mailbox.show_prints()
        finally:
            for process in processes:
                process.kill()
            deadline = time.monotonic() + 0.3
            self._mailbox.join(deadline)
            for process in processes:
                process.is_silent(max(deadline - time.monotonic(), 0))
                process.close()
            self._mailbox.show_prints()


def _keeps_dying(death: Died, log: SplitLog | None) -> JobError:
    names = log.names if log else []
    files = (
        names[0] if len(names) == 1 else f"one of the files from {names[0]} to {names[-1]}" if names else ""
    )
    doing = "reducing" if log is None else f"mapping {files}" if names else "starting"
    advice = (
        "the system may be out of memory, so lower memory= or workers="
        if death.was_killed
        else "pass workers=0 to debug it"
    )
    error = JobError(f"a worker died {TRIES} times while {doing}, last with {death}; {advice}")
    error.path = names[0] if len(names) == 1 else None
    return error
