"""What the phases need of worker processes or a cluster."""

from __future__ import annotations

import abc

from rmr import _core
from rmr._base.failures import Failure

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

# Several shares for each slot even out slow groups, at the cost of one more read of each run's index.
_SHARES_PER_SLOT = 6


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

    def share_out(self, outlines: list[bytes], run_bytes: int, together: bytes) -> _core.Shares | range:
        """Each reduce task's share of the keys."""
        return _core.Shares(outlines, self.slots * _SHARES_PER_SLOT, together)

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


def results(outcomes: Iterator[Outcome], tally: Tally) -> Iterator[tuple[int, Any]]:
    for number, outcome in outcomes:
        if isinstance(outcome, Failure):
            raise outcome.exception()
        tally.absorb(outcome[1], number)
        yield number, outcome[0]
