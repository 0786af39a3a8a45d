"""The executor for `cluster=`: a few large tasks, run by the user's own scheduler.

See `node` for the other end, and docs/clusters.md for the arithmetic.
"""

from __future__ import annotations

import contextlib
import functools
import math
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any

import cloudpickle

from rmr import _core
from rmr._base.errors import JobError
from rmr._base.options import is_url
from rmr._base.tally import Tally
from rmr._execute import splits, tasks
from rmr._execute.cluster import input, parts
from rmr._execute.cluster.files import Files
from rmr._execute.cluster.node import this_process
from rmr._execute.cluster.schedulers import Call, Replies, adapt
from rmr._execute.cluster.ticket import Ticket
from rmr._execute.executor import Executor, results
from rmr._execute.job import Allowance
from rmr._host.host import Host
from rmr._storage import credentials
from rmr._storage.output import Standard
from rmr._storage.stores.requests import for_each

if TYPE_CHECKING:
    from rmr._execute.executor import Outcome, Sharing
    from rmr._execute.job import PartName, Segments
    from rmr._execute.state import State

# Every reduce task reads from every map task's run. Task counts aim to keep those reads this large.
_FETCH_BYTES = 16 << 20
# The driver holds an outline of each map task's run, so this bounds its memory.
_MOST_TASKS = 2048
_LEAST_TASK_BYTES = 64 << 10
# A function may be slow, so even a tiny input is shared among this many slots.
_FEW_TASKS = 16
_CHECKED_INPUTS = 8
# An object store renames by copying, and one client sends too few requests at once for a large output.
_COMMITTED_BY_NODES = 1 << 30

# What a node evaluates for each call. As source text, it runs under any Python, with any rmr or none, and
# it unpickles the request only where both match the driver's. Elsewhere it says what the node has.
_ENTRY = """(
    load("rmr._execute.cluster.node").execute(request)
    if (found := (
        "%d.%d" % load("sys").version_info[:2],
        load("importlib.util").find_spec("rmr") and getattr(load("rmr"), "__version__", None),
    )) == wanted
    else (load("socket").gethostname(), *found)
)"""


def task_count(size: int, slots: int) -> int:
    """How many tasks are to share this many bytes: whole waves, so that no slot idles through the last."""
    waves = max(min(math.isqrt(size // _FETCH_BYTES), _MOST_TASKS) // slots, 1)
    if splits.SPLIT_BYTES:
        waves = 3
    return min(waves * slots, max(size // _LEAST_TASK_BYTES, _FEW_TASKS), _MOST_TASKS)


def _versions() -> tuple[str, str]:
    return f"{sys.version_info.major}.{sys.version_info.minor}", _core.VERSION


class Cluster(Executor):
    def __init__(self, state: State, shared: str) -> None:
        self._state, self._shared = state, shared
        self._scheduler = adapt(state.options.cluster, state.options.workers)
        self.slots = self._scheduler.slots
        if is_url(shared):
            # Uploads wait in each node's own temporary directory.
            state.storage_options.pop(credentials.SPOOL, None)
        self._files = Files(state.storage_options)
        self._stretches = state.listing.sources.stretches()
        names = [name for one in self._stretches if one.stored_bytes is not None for name in one.names()]
        output = state.output
        self._ticket = Ticket(
            shared,
            state.storage_options,
            this_process(),
            shared.rsplit("/", 2)[0] if state.options.has_tmp_dir else None,
            [*dict.fromkeys(names[:: len(names) // _CHECKED_INPUTS + 1] + names[-1:])],
            (output.path, output.folder) if output and not isinstance(output, Standard) else None,
            state.progress.is_shown,
            # However many nodes watch the shared folder, it gets a bounded number of requests a second.
            max(2.0, self.slots / 200) if is_url(shared) else max(0.1, self.slots / 1000),
        )
        # The bytes that the bar stands for in this phase.
        self._phase_bytes = 0
        self._host: Host | None = None

    def _start(self, maps: bool) -> Host:
        if self._host:
            return self._host
        state, shared, sources = self._state, self._shared, self._state.listing.sources
        if not is_url(shared):
            os.mkdir(f"{shared}/attempts")
        self._files.write(f"{shared}/running", b"")
        self._check_nodes()
        host, expected = Host(state.storage_options, state.classes), sources.expected_bytes
        # Each task sizes its buffers and blocks for its own part of the input.
        allowance = Allowance(state.options.memory, expected and expected // task_count(expected, self.slots))
        # Credentials travel only in tickets, so that none lie in `tmp_dir`.
        self._parcel = state.parcel(host, shared, allowance, storage_options={}, maps=maps)
        self._files.write(f"{shared}/job", self._parcel.pickled)
        for number in self._parcel.aside():
            self._files.write(f"{shared}/value-{number}", self._parcel.fetch(number))
        self._host = host
        return host

    def map_input(self, store: str | None) -> Iterator[Outcome]:
        host, sources = self._start(maps=True), self._state.listing.sources
        inputs = [each for stretch in self._stretches for each in self._divide(stretch, host)]
        self._phase_bytes = sum(stretch.stored_bytes or 0 for stretch in self._stretches)
        sizes = splits.for_engine(sources.known_bytes, self.slots)
        return self.run(input.map_task, ((each, sizes, store) for each in inputs), len(inputs))

    def _check_nodes(self) -> None:
        replies = self._scheduler.run_everywhere("rmr-check", self._call("check", None, ()))
        for reply in self._unless_given_up(replies, "checking the nodes"):
            if reply and (failure := self._outcome(reply[1])):
                raise failure.exception()

    def _divide(self, sources: _core.Sources, host: Host) -> list[Any]:
        if sources.expected_bytes is not None:
            reader = host.reader(
                splits.threads(sources.expected_bytes, _core.usable_cores()), self._state.options.memory
            )
            return reader.divide(sources, task_count(sources.expected_bytes, self.slots))
        if self._state.request.runs_commands:
            raise ValueError(
                f"a command on a cluster cannot read the pipe {sources.names()[0]}; save it as a file"
            )
        planner = self._state.job.engine(host, self._shared, 0, Allowance(self._state.options.memory, None))
        planner.plan(sources, splits.for_functions(0, self.slots))
        tasks_for = functools.partial(task_count, slots=self.slots)
        return input.spool(planner, self._files, self._shared, tasks_for)

    def share_count(self, run_bytes: int) -> int:
        return task_count(run_bytes, self.slots)

    def share_out(self, arguments: Sharing, run_bytes: int) -> range:
        """Nodes cut the keys for themselves, all alike: together, the shares grow as maps times reduces."""
        self._start(maps=False)
        self._files.write(f"{self._shared}/shares", pickle.dumps(arguments))
        self._phase_bytes = run_bytes
        return range(len(_core.Shares(*arguments)))

    def show_written(self, state: State, done: int, total: int) -> None:
        """`run` shows progress, with that of the running tasks."""

    def join_segments(self, segments: Segments) -> dict[PartName, int]:
        if self._state.is_parquet:
            several = [part for part, each in segments.items() if len(each) > 1]
            joined = self.run(tasks.join_task, ((segments[part],) for part in several), len(several))
            segments = segments | {several[number]: [one] for number, one in results(joined, Tally())}
        self._copy(segments)
        return {part: sum(size for _, size in each) for part, each in segments.items()}

    def _copy(self, segments: Segments) -> None:
        state, output = self._state, self._state.output
        assert output
        if isinstance(output, Standard):
            extents = [(name, 0, size) for _, each in sorted(segments.items()) for name, size in each]
            for chunk in parts.read(self._files, extents):
                output.write(output.locate(""), chunk)
            return
        folder = output.folder
        by_file = {f"{folder}/{state.part_name(part)}": each for part, each in segments.items()}
        if not is_url(folder):
            for part in by_file:
                os.makedirs(os.path.dirname(part), exist_ok=True)
                self._files.write(part, b"")
        fills = parts.plan_fills(by_file, self.slots, cuts_parts=not is_url(folder))
        task = parts.upload_task if is_url(folder) else parts.fill_task
        state.progress.begin("copy")
        self._phase_bytes = sum(size for each in segments.values() for _, size in each)
        list(results(self.run(task, ((each,) for each in fills), len(fills)), Tally()))
        if is_url(folder) and self._phase_bytes >= _COMMITTED_BY_NODES:
            if self._files.remote.at(folder).store.is_flat:
                self.commits = self._request_from_nodes

    def _request_from_nodes(self, request: Callable[[Any], None], items: list[Any]) -> None:
        calls: list[Call] = [
            functools.partial(for_each, request, items[first :: self.slots])
            for first in range(min(self.slots, len(items)))
        ]
        try:
            list(self._unless_given_up(self._scheduler.run("rmr-commit", calls), "moving the parts in"))
        finally:
            self._scheduler.stop(self._ticket.poll_seconds)

    def run(
        self, task: Callable[..., Any], arguments: Iterable[tuple[Any, ...]], count: int
    ) -> Iterator[Outcome]:
        self._start(maps=False)
        phase = task.__name__.removesuffix("_task")
        calls = [self._call(f"{phase}-{number}", task, each) for number, each in enumerate(arguments)]
        finished: set[str] = set()
        shown_at = time.monotonic()
        for reply in self._unless_given_up(
            self._scheduler.run(f"rmr-{phase}", calls), f"running a {phase} task"
        ):
            if reply:
                finished.add(f"{phase}-{reply[0]}")
                yield reply[0], self._outcome(reply[1])
            if self._ticket.shows_progress and time.monotonic() - shown_at >= self._ticket.poll_seconds:
                self._show(phase, finished, count)
                shown_at = time.monotonic()

    def _show(self, phase: str, finished: set[str], count: int) -> None:
        attempts = sorted(self._files.sizes(f"{self._shared}/attempts").items(), key=lambda each: each[1])
        percents = {name.rpartition("-")[0]: size for name, size in attempts if name.startswith(phase)}
        percents.update(dict.fromkeys(finished, 100))
        self._state.progress.show(
            self._phase_bytes * sum(percents.values()) // (100 * count), self._phase_bytes
        )

    def _call(self, name: str, task: Callable[..., Any] | None, arguments: tuple[Any, ...]) -> Call:
        request = cloudpickle.dumps((self._ticket, name, task, arguments))
        return functools.partial(
            eval, _ENTRY, {"load": import_module, "wanted": _versions(), "request": request}
        )

    def _outcome(self, reply: bytes | tuple[str, str, str | None]) -> Any:
        if not isinstance(reply, bytes):
            (node, python, version), wanted = reply, _versions()
            raise JobError(
                f"the node {node} has {f'rmr {version}' if version else 'no rmr'} on Python {python}, and "
                f"the driver has rmr {wanted[1]} on Python {wanted[0]}; install the same on every node"
            )
        outcome, prints, notices = pickle.loads(reply)
        for notice in notices:
            self._parcel.receive(notice)
        for stream, text in prints.items():
            if getattr(sys, stream):
                self._state.progress.write(getattr(sys, stream), text)
        return outcome

    def _unless_given_up(self, replies: Replies, doing: str) -> Replies:
        try:
            yield from replies
        except Exception as error:
            # Spark's message goes on with a Java stack.
            cause = " ".join(str(error).partition("\n\tat ")[0].split())[:500]
            raise JobError(
                f"the cluster gave up while {doing} ({type(error).__name__}: {cause}); if workers keep "
                "dying, see their logs, and lower memory= if they ran out of it"
            ) from error

    def close(self, succeeded: bool) -> None:
        if succeeded and self._host:
            self.failed_tasks = len(self._files.sizes(f"{self._shared}/attempts"))
        # A store or a cluster that is out of reach must not hide the error that ended the job.
        with contextlib.suppress(Exception):
            self._files.remove(f"{self._shared}/running")
        with contextlib.suppress(Exception):
            self._scheduler.stop(self._ticket.poll_seconds + 0.9)
