"""The main loop of a worker process: see `process` for the other end."""

from __future__ import annotations

import contextlib
import gc
import io
import os
import pickle
import sys
import threading

from rmr import _core
from rmr._base import platform
from rmr._base.errors import JobError
from rmr._base.failures import Failure
from rmr._base.surroundings import Surroundings
from rmr._execute.tasks import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# Mappers make many short-lived tuples and few cycles, so frequent collections find nothing.
_GC_THRESHOLD = 50_000


def main(parent: int, reply_pipe: str) -> None:
    requests = open(os.dup(0), "rb")
    replies = open(platform.inherited_pipe(reply_pipe), "wb")
    _core.die_with(parent, replies.fileno())
    platform.keep_from_forks(requests.fileno(), replies.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)

    sending, pid = threading.RLock(), os.getpid()

    def send(message: Any) -> bool:
        """A function's own threads log too. Its forks have no pipe."""
        if os.getpid() != pid:
            return False
        pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with sending:
            replies.write(pickled)
            replies.flush()
        return True

    def ask(message: Any) -> Any:
        send(message)
        return pickle.load(requests)

    with contextlib.suppress(EOFError, BrokenPipeError):
        payload, sys.argv, slot, deaths = pickle.load(requests)
        surroundings = Surroundings(payload, ask)
        del payload
        session, request = Session(surroundings), pickle.load(requests)
        try:
            with _place_kept():
                session.load().worker.find_number = lambda: slot
        except BaseException as error:
            while True:
                ask(Failure(error, pickle.dumps))

        def branch(work: bytes) -> None:
            """Streams follow the work and not the worker, so a seeded job can be repeated."""
            # A lone worker draws just what a loop would. A retry draws afresh, in case a draw was fatal.
            if session.allowance.share > 1 or deaths:
                surroundings.branch(b"%d " % deaths + work)

        def next_split() -> bytes | None:
            split: bytes | None = ask(None)
            if split and surroundings.has_generators:
                branch(_position(split))
            return split

        session.next_split = next_split
        gc.freeze()
        gc.set_threshold(_GC_THRESHOLD)
        with surroundings.taken_over(send), _ending(session):
            while True:
                label, *task = request
                branch(label)
                outcome = session.execute(*task)
                surroundings.report_draws()
                # A function may have closed or replaced the stream.
                with contextlib.suppress(ValueError, AttributeError):
                    sys.stdout.flush()
                request = ask(outcome)


@contextlib.contextmanager
def _ending(session: Session) -> Iterator[None]:
    """A worker that is sent away because the job failed still cleans up after its `setup`."""
    try:
        yield
    finally:
        with contextlib.suppress(JobError):
            session.end_setup()


def _position(split: bytes) -> bytes:
    """The two varints that a packed split starts with. The rest varies with file times and random markers."""
    ends = (at for at, byte in enumerate(split) if byte < 0x80)
    next(ends)
    return split[: next(ends) + 1]


@contextlib.contextmanager
def _place_kept() -> Iterator[None]:
    """A module may set variables or change directory when imported, as it did in the caller long ago."""
    environment = dict(os.environ)
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            stack.callback(os.chdir, os.getcwd())
        yield
    if os.environ != environment:
        os.environ.clear()
        os.environ.update(environment)
