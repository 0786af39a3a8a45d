"""Runs a job's `setup` in one worker, and the code after its `yield` when the worker is done."""

from __future__ import annotations

import contextlib
import types

from rmr import _core
from rmr._base.errors import JobError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator
    from typing import Any

    from rmr._execute.job import Job
    from rmr._host.host import Host


class Setup:
    def __init__(self) -> None:
        self.is_up = False
        # Whether it proved to yield, and the generator while that waits.
        self.yields = False
        self._rest: Generator[Any, None, Any] | None = None

    def begin(self, job: Job, host: Host) -> None:
        def start() -> None:
            assert job.setup
            made = job.setup()
            if isinstance(made, types.GeneratorType):
                self.yields, self._rest = True, made
                made = next(made, None)
            host.worker.state = made

        if not self.is_up:
            if job.setup:
                _call(start, host, "setup")
            self.is_up = True
            job.compiled.after_setup(job.callables)

    def end(self, host: Host) -> None:
        """Does nothing unless `setup` is waiting at its `yield`."""
        rest, self._rest = self._rest, None
        if rest is None:
            return

        def finish() -> None:
            for _ in rest:
                rest.close()
                raise TypeError("it yielded a second time; yield the state once")

        try:
            _call(finish, host, "setup, after its yield,")
        finally:
            self.is_up, host.worker.state = False, None

    @contextlib.contextmanager
    def ended(self, host: Host) -> Iterator[None]:
        """Ends it after the block. If that fails, its failure is the one that counts."""
        try:
            yield
        except BaseException:
            with contextlib.suppress(JobError):
                self.end(host)
            raise
        self.end(host)


def _call(call: Callable[[], None], host: Host, name: str) -> None:
    try:
        host.tally.count(_core.counted(call, host.worker))
    except (Exception, SystemExit) as error:
        raise JobError(f"{name} raised {type(error).__name__}: {error}") from error
