"""The steps of a job that run in another process.

A task reads only its arguments and files that never change, and writes only under names of its own. So it
can be retried, or run twice at once, and the driver uses whichever result it gets first.
"""

from __future__ import annotations

import contextlib
import copy
import os
import threading

from rmr import _core
from rmr._base.errors import JobError
from rmr._base.failures import Failure
from rmr._base.options import is_url
from rmr._base.surroundings import Surroundings
from rmr._base.tally import PICKLED, Tally
from rmr._execute.job import Allowance
from rmr._execute.setup import Setup
from rmr._host.host import Host
from rmr._storage import folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from rmr._execute.job import Job, Part, Stretch

    # A run's place in the input, its outline, and its bytes.
    Exported = tuple[tuple[int, int], bytes, int]
    # The runs or the stored records that a reduce task reads, or its number for `Session.share_at`.
    Share = bytes | int


_COPY_SPLITS = (1 << 20,) * 2


class StoredShare(bytes):
    """Stored records, and not runs."""


class Session:
    """A job, loaded once in a process that runs its tasks."""

    def __init__(
        self,
        surroundings: Surroundings,
        storage_options: dict[str, Any] | None = None,
        default_memory: int | None = None,
    ) -> None:
        """The last two stand in for what the driver left out."""
        self.surroundings, self._storage_options, self._default_memory = (
            surroundings,
            storage_options,
            default_memory,
        )
        self._host: Host | None = None
        self._setup = _SharedSetup()
        # Set where nothing will say that the last task has run: a `setup` that yields then ends when none is
        # running.
        self.ends_when_idle = False
        self.running: _core.Engine | None = None
        # Asks the driver for a packed split, where there is a driver to ask.
        self.next_split: Callable[[], bytes | None] | None = None
        # Set where tasks are given their shares by number.
        self.share_at: Callable[[int], bytes]
        # Raises if the job has ended, where a task can outlive its job.
        self.check_running: Callable[[], None] = lambda: None

    @classmethod
    def here(cls, job: Job, shared: str, allowance: Allowance, host: Host) -> Session:
        """For tasks in the driver's own process, to which nothing need be sent."""
        surroundings: Any = None
        session = cls(surroundings)
        session.job, session.shared, session.allowance, session._host = job, shared, allowance, host
        return session

    def twin(self) -> Session:
        """A session for another thread, with the same functions, which are set up only once."""
        classes = self.host.classes
        twin = copy.copy(self)
        twin._host = Host(self.host.storage_options, classes)
        twin._host.worker = self.host.worker
        return twin

    def execute(self, task: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, Tally] | Failure:
        """Never raises, so that no executor takes a function's exception for a dead worker and retries it."""
        try:
            host = self.load()
            host.tally = Tally()
            return task(self, *arguments), host.tally
        except BaseException as error:
            return Failure(error, (self._host or Host({}, {})).pickles.dumps)

    def load(self, poll: Callable[[], None] | None = None) -> Host:
        """`poll` is for `Surroundings.load`."""
        if self._host is None:
            try:
                loaded, classes = self.surroundings.load(poll)
            except Exception as error:
                advice = "a module that the functions use must be importable there; or pass workers=0"
                raise JobError(
                    f"a worker could not load the job ({type(error).__name__}: {error}); {advice}"
                ) from error
            self.job: Job = loaded[0]
            # Where tasks leave files for each other.
            self.shared: str = loaded[1]
            sent: Allowance = loaded[2]
            self.allowance = Allowance(sent.memory or self._default_memory, sent.expected_bytes, sent.share)
            self._host = Host(self._storage_options or loaded[3], classes)
        return self._host

    @property
    def host(self) -> Host:
        return self.load()

    def new_prefix(self, folder: str | None = None) -> str:
        return f"{folder or self.shared}/{folders.token()}-"

    def kept_prefix(self, folder: str | None = None) -> str:
        """For files that a later run may need."""
        return self.new_prefix(self.job.keeping.folder if self.job.keeping else folder)

    @contextlib.contextmanager
    def engine(self, share: Share | None = None, maps: bool = False) -> Iterator[_core.Engine]:
        copies, roles = isinstance(share, StoredShare), self.job.compiled.roles.values()
        calls = maps or (share is not None and not copies and bool({*roles} - {"mapper", "key"}))
        with contextlib.ExitStack() as stack:
            if calls or not self._setup.own.yields:
                stack.enter_context(self._setup.used(self))
            if is_url(self.shared):
                local = folders.scratch(_core.temp_dir())
                stack.callback(local.remove)
                scratch = local.path
            else:
                os.mkdir(scratch := self.new_prefix() + "spills")
                stack.callback(_core.remove_tree, scratch)
            engine = self.job.engine(self.host, scratch, 0, self.allowance, copies)
            self.running = engine
            stack.callback(setattr, self, "running", None)
            if share is not None:
                packed = share if isinstance(share, bytes) else self.share_at(share)
                engine.plan(packed, _COPY_SPLITS) if copies else engine.open(packed)
            yield engine
            self.host.tally.collect(engine)
            self.job.compiled.report(self.host.tally)
            self.host.tally.seen.update([PICKLED] if self.host.pickles.is_used else [])

    def end_setup(self) -> None:
        self._setup.own.end(self.host)


class _SharedSetup:
    """The one setup of a process, whose threads may each run a task."""

    def __init__(self) -> None:
        self.own, self._lock, self._users = Setup(), threading.Lock(), 0

    @contextlib.contextmanager
    def used(self, session: Session) -> Iterator[None]:
        with self._lock:
            self.own.begin(session.job, session.host)
            self._users += 1
        with contextlib.ExitStack() as stack:
            try:
                yield
            finally:
                stack.enter_context(self._lock)
                self._users -= 1
                if session.ends_when_idle and not self._users:
                    stack.enter_context(self.own.ended(session.host))


def end_task(session: Session) -> None:
    session.end_setup()


def map_task(
    session: Session, pieces: bytes | _core.Sources | None, sizes: tuple[int, int], store: str | None
) -> list[Exported] | list[Stretch] | list[Any]:
    """Maps a list of pieces or, without one, the splits that the driver hands out.

    With a journal, it gives what it made and then the files of that.
    """
    with session.engine(maps=True) as engine:
        if pieces is not None:
            engine.plan(pieces, sizes)
        next_split = session.next_split if pieces is None else None
        if session.job.keeping:
            from rmr._execute.keeping import Keeper

            keeper = Keeper(session.job.keeping, session.host, is_task=True)
            engine.map(session.kept_prefix(), next_split, keeper)
            return [keeper.made, keeper.files]
        stretches = engine.map(session.new_prefix(store), next_split)
        return (
            engine.export(session.new_prefix(), as_one=pieces is not None)
            if session.job.plan.shuffles
            else stretches
        )


def count_task(session: Session, share: Share) -> int:
    with session.engine(share) as engine:
        return engine.count()


def observe_task(session: Session, share: StoredShare, kept: list[_core.Field]) -> bytes:
    with session.engine(share) as engine:
        return engine.observe(kept).packed()


def reduce_task(
    session: Session,
    share: Share,
    place: tuple[int, int] | None,
    store: str | None,
    writes_parts: bool,
    row_type: _core.RowType | None,
    entry: tuple[Any, int] | None = None,
) -> tuple[list[Part], str | None, str]:
    """Returns its segments of parts, and the prefixes of their names in the store and for the output.

    `entry` names the map phase and the share, if it is to be kept in the journal.
    """
    new_prefix = session.kept_prefix if entry else session.new_prefix
    store, segments = store and new_prefix(store), new_prefix()
    with session.engine(share) as engine:
        parts = engine.write(store, (segments, None) if writes_parts else None, place, row_type) or []
    if entry and session.job.keeping:
        forms = [(store, ""), (writes_parts and segments, session.job.plan.suffix)]
        files = [f"{prefix}{part[1]:05}{suffix}" for part in parts for prefix, suffix in forms if prefix]
        content = (*entry, ((parts, store, segments), session.host.tally))
        session.job.keeping.write(session.host.storage_options, "reduce", content, files)
    return parts, store, segments


def join_task(session: Session, segments: list[tuple[str, int]]) -> tuple[str, int]:
    """Makes one segment of a part's several, for a format whose files cannot just follow each other."""
    name = session.new_prefix() + "joined"
    with session.engine() as engine:
        return name, engine.concatenate([(segments, name)], is_durable=False)[0]
