"""The executor for one machine: worker processes that live as long as the job.

Each process is served by a thread. Those threads only post events; the calling thread handles them, so it
alone prints, draws progress, pulls from the user's iterators and raises.
"""

from __future__ import annotations

import os
import pickle
import queue
import sys
import threading
import time

from . import _folders, _tasks
from ._distributed import Executor
from ._errors import JobError
from ._host import Host
from ._options import default_memory
from ._process import Died, Process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from ._distributed import Outcome, Segments
    from ._driver import Run

    # A packed split, its bytes as stored, and the name of its file.
    Split = tuple[bytes, int, str]

TRIES = 3
# A map task ends after this much input, which bounds the work that a worker's death undoes.
_TASK_BYTES = 512 << 20
_POLL_SECONDS = 0.04
# How long a finished worker may take over its exit handlers.
_EXIT_SECONDS = 2.0
# Lines that may wait to be printed before the workers that print are held up.
_PRINTS_AHEAD = 64


class _Stopped(Exception):
    """The job is over, so a serving thread has nothing more to do."""


class _Feed:
    """One map task's splits, kept in a file so that a retry gets the same ones again."""

    def __init__(self, take: Callable[[], Split | None], path: str) -> None:
        self._take, self._path = take, path
        self._file = open(path, "w+b")
        self._kept = self._bytes = 0
        self.is_last = False
        self.position, self.name = 0, ""

    def rewind(self) -> None:
        self._file.seek(0)
        self.position = 0

    def next(self) -> bytes | None:
        if self.position < self._kept:
            split = pickle.load(self._file)
        elif self._bytes < _TASK_BYTES and not self.is_last and (split := self._take()):
            try:
                pickle.dump(split, self._file, pickle.HIGHEST_PROTOCOL)
                self._file.flush()
            except OSError as error:
                advice = "free some space there, or choose another tmp_dir"
                raise OSError(
                    error.errno, f"{error.strerror}; {advice}", os.path.dirname(self._path)
                ) from None
            self._kept += 1
            self._bytes += max(split[1], len(split[0]))
        else:
            self.is_last = self._bytes < _TASK_BYTES
            return None
        self.position += 1
        packed: bytes
        packed, _, self.name = split
        return packed

    def close(self) -> None:
        try:
            self._file.close()
            os.unlink(self._path)
        except OSError:
            pass


class Workers(Executor):
    def __init__(self, state: Run, shared: str) -> None:
        self._state, self._shared, self.slots = state, shared, state.options.workers
        self._events: queue.SimpleQueue[Callable[[], Outcome | None]] = queue.SimpleQueue()
        self._print_room = threading.Semaphore(_PRINTS_AHEAD)
        self._processes: dict[int, Process] = {}
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._is_stopped = False
        self._dismissed_at = 0.0
        state.job.memory = state.job.memory or default_memory()
        self._host = Host(state.job.storage_options, state.classes)
        self._host.on_calling_thread = self._on_calling_thread
        self._planner = state.job.engine(self._host, shared, threads=0)

    def map_input(self) -> Iterator[Outcome]:
        state = self._state
        split_bytes = state.job.split_bytes(self.slots, calls_python=True)
        busy = self._planner.plan(state.inputs.sources, split_bytes, self.slots)
        # Interpreters start while the job is pickled.
        for slot in busy:
            self._process(slot)
        self._payload = state.payload(self._host, self._shared, share=self.slots)
        mapped, total = [0] * self.slots, state.inputs.sources.stored_bytes or 0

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
                feed = _Feed(take, f"{self._shared}/{_folders.token()}-splits")
                try:
                    self._attempt(slot, 0, (_tasks.map_task, (None, 0)), feed)
                finally:
                    feed.close()
                is_last = feed.is_last

        return self._serve(serve, busy, lambda: state.progress.show(sum(mapped), total))

    def run(
        self, task: Callable[..., Any], arguments: Iterable[tuple[Any, ...]], count: int
    ) -> Iterator[Outcome]:
        numbered = enumerate(arguments)

        def take() -> tuple[int, tuple[Any, ...]] | None:
            with self._lock:
                return next(numbered, None)

        def serve(slot: int) -> None:
            for number, each in iter(take, None):
                self._attempt(slot, number, (task, each), None)

        warm_first = sorted(range(self.slots), key=lambda slot: slot not in self._processes)
        return self._serve(serve, warm_first[:count], lambda: None)

    def _process(self, slot: int) -> Process:
        with self._lock:
            if self._is_stopped:
                raise _Stopped
            if slot not in self._processes:
                self._processes[slot] = Process(self._printed)
            return self._processes[slot]

    def _attempt(self, slot: int, number: int, request: Any, feed: _Feed | None) -> None:
        deaths: list[int] = []
        while True:
            process = self._process(slot)
            try:
                outcome = process.call(self._payload, request, feed.next if feed else lambda: None)
                return self._events.put(lambda: (number, outcome))  # noqa: B023
            except Died as death:
                with self._lock:
                    if self._is_stopped:
                        raise _Stopped from None
                    self.failed_tasks += 1
                    del self._processes[slot]
                process.is_silent(0.2)
                process.close()
                # A long map task stands for many short ones, each with its own tries.
                deaths.append(feed.position if feed else 0)
                if sum(position >= deaths[-1] for position in deaths) >= TRIES:
                    raise _keeps_dying(str(death), feed) from None
                if feed:
                    feed.rewind()

    def _serve(
        self, serve: Callable[[int], None], slots: Iterable[int], tick: Callable[[], None]
    ) -> Iterator[Outcome]:
        running = set(slots)

        def guarded(slot: int) -> None:
            try:
                serve(slot)
            except BaseException as error:
                self._events.put(_raiser(error))
            self._events.put(lambda: running.remove(slot))

        self._threads = [threading.Thread(target=guarded, args=(slot,), daemon=True) for slot in running]
        for thread in self._threads:
            thread.start()
        polled = time.monotonic()
        while running:
            try:
                event = self._events.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                pass
            else:
                if outcome := event():
                    yield outcome
            if time.monotonic() - polled >= _POLL_SECONDS:
                polled = time.monotonic()
                tick()
                for process in [*self._processes.values()]:
                    process.notice_death()

    def _on_calling_thread(self, call: Callable[[], bytes]) -> bytes:
        answer: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._events.put(lambda: answer.put(call()))
        while not self._is_stopped:
            try:
                return answer.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
        raise _Stopped

    def _printed(self, stream: str, text: str) -> None:
        def show() -> None:
            self._print_room.release()
            if getattr(sys, stream):
                self._state.progress.write(getattr(sys, stream), text)

        while not (self._is_stopped or self._print_room.acquire(timeout=_POLL_SECONDS)):
            continue
        self._events.put(_Print(show))

    def join_segments(self, segments: Segments) -> None:
        self._dismiss()
        job, folder = self._state.job, self._state.destination.folder
        engine = job.engine(
            Host(job.storage_options, {}), self._shared, threads=min(self.slots, len(segments) or 1)
        )
        engine.concatenate(
            [(each, f"{folder}/{self._state.part_name(part)}") for part, each in segments.items()]
        )

    def _dismiss(self) -> None:
        self._dismissed_at = self._dismissed_at or time.monotonic()
        for process in self._processes.values():
            process.dismiss()

    def close(self, succeeded: bool) -> None:
        with self._lock:
            self._is_stopped = True
        self._planner.cancel()
        processes = [*self._processes.values()]
        try:
            if succeeded:
                self._dismiss()
                for process in processes:
                    while (
                        not process.is_silent(0.05) and time.monotonic() < self._dismissed_at + _EXIT_SECONDS
                    ):
                        self._show_prints()
        finally:
            for process in processes:
                process.kill()
            deadline = time.monotonic() + 0.3
            for thread in self._threads:
                thread.join(max(deadline - time.monotonic(), 0))
            for process in processes:
                process.is_silent(max(deadline - time.monotonic(), 0))
                process.close()
            # The planner holds the host, so the host must not hold this.
            del self._host.on_calling_thread
            self._show_prints()

    def _show_prints(self) -> None:
        while not self._events.empty():
            if isinstance(event := self._events.get(), _Print):
                event()


class _Print:
    """The one kind of event that is still handled after a failure."""

    def __init__(self, show: Callable[[], None]) -> None:
        self._show = show

    def __call__(self) -> None:
        self._show()


def _raiser(error: BaseException) -> Callable[[], None]:
    def throw() -> None:
        raise error

    return throw


def _keeps_dying(how: str, feed: _Feed | None) -> JobError:
    doing = "reducing" if feed is None else f"mapping {feed.name}" if feed.name else "starting"
    advice = (
        "the system may be out of memory, so lower memory= or workers="
        if "KILL" in how
        else "pass workers=0 to debug it"
    )
    error = JobError(f"a worker died {TRIES} times while {doing}, last with {how}; {advice}")
    error.path = feed.name if feed else None
    return error
