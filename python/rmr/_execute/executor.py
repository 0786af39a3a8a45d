"""What the phases need of worker processes or a cluster."""

from __future__ import annotations

import abc

from rmr import _core
from rmr._base.failures import Failure
from rmr._execute.job import Allowance
from rmr._host.host import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from rmr._base.tally import Tally
    from rmr._execute.job import PartName, Segments
    from rmr._execute.state import State
    from rmr._storage.output import ForEach

    # A task's number, and what `Session.execute` returned for it.
    Outcome = tuple[int, tuple[Any, Tally] | Failure]
    # The arguments of `Shares`.
    Sharing = tuple[list[bytes], int, bytes, int]

# Several shares for each slot even out slow groups, at the cost of one more read of each run's index.
_SHARES_PER_SLOT = 6


def share_count(slots: int) -> int:
    return max(slots, 1) * _SHARES_PER_SLOT


class Executor(abc.ABC):
    """Somewhere to run tasks. It retries those whose process dies, and counts them in `failed_tasks`."""

    slots: int
    failed_tasks = 0
    # Set where the output's commit is too large for the driver to make by itself.
    commits: ForEach | None = None

    @abc.abstractmethod
    def run(
        self, task: Callable[..., Any], arguments: Iterable[tuple[Any, ...]], count: int
    ) -> Iterator[Outcome]:
        """Runs `task(session, *each)` for each of `count` tuples, which are made only as they are needed."""

    @abc.abstractmethod
    def map_input(self, store: str | None) -> Iterator[Outcome]:
        """Runs `map_task` over all of the input. Task numbers, then positions, must rise in input order."""

    def share_count(self, run_bytes: int) -> int:
        return share_count(self.slots)

    def share_out(self, arguments: Sharing, run_bytes: int) -> _core.Shares | range:
        """Each reduce task's share of the keys."""
        return _core.Shares(*arguments)

    def show_written(self, state: State, done: int, total: int) -> None:
        state.progress.show(done, total)

    def end_setups(self) -> Iterator[Outcome]:
        """Runs the code after the `yield` of `setup`, wherever that still waits."""
        return iter(())

    def dismiss(self) -> None:  # noqa: B027 (only local workers have anything to do)
        """Says that no more tasks will come."""

    @abc.abstractmethod
    def join_segments(self, segments: Segments) -> dict[PartName, int]:
        """Writes each part file from its segments, and returns the parts' sizes."""

    @abc.abstractmethod
    def close(self, succeeded: bool) -> None:
        """Stops all tasks."""


def results(
    outcomes: Iterator[Outcome], tally: Tally, are_numbered: bool = True
) -> Iterator[tuple[int, Any]]:
    """Unless the tasks `are_numbered`, their own positions are in input order."""
    for number, outcome in outcomes:
        if isinstance(outcome, Failure):
            raise outcome.exception()
        tally.absorb(outcome[1], number if are_numbered else None)
        yield number, outcome[0]


def join_here(state: State, segments: Segments, scratch: str, threads: int) -> dict[PartName, int]:
    """As `Executor.join_segments`, in this process."""
    files: dict[str, list[tuple[str, int]]] = {}
    assert state.output
    for part, each in sorted(segments.items()):
        # On standard output, all parts are one file.
        files.setdefault(state.output.locate(state.part_name(part)), []).extend(each)
    host, allowance = Host(state.storage_options, {}), Allowance(state.options.memory, None)
    engine = state.job.engine(host, scratch, min(threads, len(files) or 1), allowance)
    sizes = engine.concatenate([(each, name) for name, each in files.items()])
    return dict(zip(sorted(segments), sizes, strict=False))
