"""A cluster's worker process, which outlives jobs and may run several tasks at once on threads.

Schedulers have no common way to talk to a running task, so that goes through the job's shared folder:

- `running` exists until the job ends. A task that finds it gone stops, and takes back what it wrote.
- `job` and `shares` are read once by each process, so a task's own arguments stay small.
- `value-N` is a large value from a user's module, read only by a process whose own import makes another.
- `attempts` has a file for each running task, whose size is its progress in percent. One that stays behind
  is an attempt that died.
"""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import os
import pickle
import socket
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from rmr import _core
from rmr._base.errors import JobError
from rmr._base.failures import Failure
from rmr._base.options import default_memory
from rmr._base.surroundings import Surroundings
from rmr._execute.cluster.files import Files
from rmr._execute.cluster.prints import Prints
from rmr._execute.cluster.ticket import Ticket, check_reach
from rmr._execute.tasks import Session
from rmr._storage import folders

_MOST_DEFAULT_MEMORY = 1 << 30
# If the driver is killed, nothing else tells a process to let go of the job.
_IDLE_SECONDS = 3600
# An interrupt is repeated, since one that lands in a finalizer or under a bare `except` is lost.
_INTERRUPT_SECONDS = 0.5


def this_process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


class _Cancelled(BaseException):
    """Not an `Exception`, which would make a bad record of it."""


_lock = threading.Lock()
_joined: dict[str, _Member] = {}


def execute(request: bytes) -> bytes:
    """Returns a task's outcome, prints and notices, pickled. With no task, it only joins the job."""
    ticket, name, task, arguments = pickle.loads(request)
    prints = Prints()
    try:
        with _lock:
            member = _joined[ticket.shared] = _joined.get(ticket.shared) or _Member(ticket)
        # In the driver's own process, prints already go where they should.
        with contextlib.nullcontext() if ticket.driver == this_process() else prints.captured():
            outcome = task and member.attempt(name, task, arguments, prints)
    except _Cancelled:
        removed = JobError(
            f"{ticket.shared} was removed while the job ran; choose a tmp_dir that is left alone"
        )
        outcome = Failure(removed, pickle.dumps)
    except Exception as error:
        outcome = Failure(error, pickle.dumps)
    return pickle.dumps((outcome, prints.texts(), prints.notices))


class _Member:
    """One job in this process."""

    def __init__(self, ticket: Ticket) -> None:
        self._ticket, self._files = ticket, Files(ticket.storage_options)
        check_reach(ticket, self._files)
        self._session: Session | None = None
        self._shares: _core.Shares | None = None
        self._loading = threading.Lock()
        # The sessions that are running tasks, and their files in `attempts`, by thread.
        self._running: dict[int, tuple[Session, str]] = {}
        self._running_lock = threading.Lock()
        self._is_over = False
        threading.Thread(target=self._watch, name="rmr-watch", daemon=True).start()

    def _load(self) -> Session:
        with self._loading:
            if self._session is None:
                read, shared = self._files.read_start, self._ticket.shared
                surroundings = Surroundings(read(f"{shared}/job"), lambda n: read(f"{shared}/value-{n}"))
                memory = min(default_memory() // _core.usable_cores(), _MOST_DEFAULT_MEMORY)
                session = Session(surroundings, self._ticket.storage_options, memory)
                session.load(self._poll)
                session.host.worker.find_number = _NodeNumber(session.job.marker).get
                session.ends_when_idle = True
                self._session = session
            return self._session.twin()

    def _share_at(self, number: int) -> bytes:
        with self._loading:
            if self._shares is None:
                self._shares = _core.Shares(
                    *pickle.loads(self._files.read_start(f"{self._ticket.shared}/shares"))
                )
        return self._shares[number]

    def attempt(self, name: str, task: Callable[..., Any], arguments: tuple[Any, ...], prints: Prints) -> Any:
        self._check_running()
        session, thread = self._load(), threading.get_ident()
        session.share_at, session.check_running, session.host.poll = (
            self._share_at,
            self._check_running,
            self._poll,
        )
        created = _record_created(session)
        report = f"{self._ticket.shared}/attempts/{name}-{folders.token()}"
        label = name
        if session.surroundings.has_generators:
            # A retry draws afresh, in case a draw was fatal.
            attempts = self._files.sizes(f"{self._ticket.shared}/attempts")
            label += f" {sum(attempt.rpartition('-')[0] == name for attempt in attempts)}"
        self._files.write(report, b"")
        try:
            # An interrupt comes only while the thread is listed, so none lands in what restores the process.
            with session.surroundings.entered(label.encode(), prints.tell, self._poll):
                try:
                    with self._running_lock:
                        self._running[thread] = session, report
                    outcome = session.execute(task, arguments)
                finally:
                    with self._running_lock:
                        self._running.pop(thread, None)
            self._check_running()
            return outcome
        except _Cancelled:
            # Unlike a directory, a store takes new files under a prefix that the driver has just emptied.
            scratch = self._ticket.shared.rpartition("/")[0] + "/"
            for url in created:
                if url.startswith(scratch):
                    self._files.remove(url)
            raise
        finally:
            self._files.remove(report)

    def _poll(self) -> None:
        if self._is_over:
            raise _Cancelled

    def _check_running(self) -> None:
        try:
            self._files.size(f"{self._ticket.shared}/running")
        except FileNotFoundError:
            raise _Cancelled from None

    def _watch(self) -> None:
        busy_at = time.monotonic()
        while time.monotonic() - busy_at < _IDLE_SECONDS:
            time.sleep(self._ticket.poll_seconds)
            busy_at = time.monotonic() if self._running else busy_at
            try:
                self._check_running()
                if self._ticket.shows_progress:
                    self._report()
            except _Cancelled:
                self._interrupt()
                break
            except Exception:
                # If the store stays out of reach, the tasks will say so.
                continue
        with _lock:
            del _joined[self._ticket.shared]

    def _report(self) -> None:
        # The lock keeps a task from removing its file just before it is written again.
        with self._running_lock:
            for session, report in self._running.values():
                done, total = engine.progress if (engine := session.running) else (0, 0)
                if done and total:
                    self._files.write(report, bytes(min(100 * done // total, 100)))

    def _interrupt(self) -> None:
        """Does to each task's thread what Ctrl-C does to a main thread: a split may take a function hours."""
        while True:
            with self._running_lock:
                self._is_over = True
                if not self._running:
                    return
                for thread in self._running:
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(thread), ctypes.py_object(_Cancelled)
                    )
            time.sleep(_INTERRUPT_SECONDS)


class _NodeNumber:
    """The least number that no other process on this machine holds for the job."""

    def __init__(self, marker: bytes) -> None:
        self._prefix = os.path.join(_core.temp_dir(), f"rmr-worker-{marker.hex()}")
        self._number: int | None = None
        self._lock = threading.Lock()

    def get(self) -> int:
        with self._lock:
            for number in itertools.count() if self._number is None else ():
                if folder := folders.LockedFolder.claim(f"{self._prefix}-{number}"):
                    weakref.finalize(self, folder.remove)
                    self._number = number
                    break
        return self._number or 0


def _record_created(session: Session) -> list[str]:
    created, original = [], session.host.create

    def create(url: str) -> Any:
        created.append(url)
        return original(url)

    session.host.create = create  # type: ignore[method-assign]
    return created
