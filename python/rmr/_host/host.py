"""What the engine asks of Python while it runs. Its threads may call any of this."""

from __future__ import annotations

import codecs
import collections
import sys

from rmr import _core
from rmr._base import progress
from rmr._base.errors import JobError, input_error
from rmr._base.messages import Message
from rmr._base.options import UNLIMITED
from rmr._base.tally import Tally
from rmr._host.arrays import Arrays

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from rmr._base.pickling import ValuePickler
    from rmr._base.progress import Progress
    from rmr._storage.read_ahead import Reads

    InMemory = Iterator[Any] | Arrays | _core.Frame

_LARGEST_PULL = 256 << 10

# A lone surrogate is never valid UTF-8, so the engine finds the line and treats it as any undecodable one.
codecs.register_error("rmr-mark", lambda error: ("\udcff", error.end))


class _Pickles:
    """Loads pickle only when a value needs it, which a built-in job's never do."""

    def __init__(self, classes: dict[type, int], adopts: bool) -> None:
        self._classes, self._adopts = classes, adopts
        self._pickler: ValuePickler | None = None

    @property
    def is_used(self) -> bool:
        return self._pickler is not None

    def dumps(self, value: Any) -> bytes:
        if self._pickler is None:
            from rmr._base.pickling import ValuePickler

            self._pickler = ValuePickler(self._classes, self._adopts)
        return self._pickler.dumps(value)

    def name(self, kind: type) -> bytes:
        """The pickle of a class. One of the standard library's needs no pickler."""
        return (
            f"ccollections\n{kind.__name__}\n.".encode()
            if getattr(collections, kind.__name__, None) is kind
            else self.dumps(kind)
        )

    def loads(self, pickled: bytes) -> Any:
        import pickle

        return pickle.loads(pickled)


class Worker:
    """What `rmr.context` tells functions of their worker."""

    def __init__(self) -> None:
        self.state: Any = None
        self.find_number: Callable[[], int] = lambda: 0

    @property
    def number(self) -> int:
        return self.find_number()


class Host:
    def __init__(
        self, storage_options: dict[str, Any], classes: dict[type, int], adopts: bool = False
    ) -> None:
        self.storage_options = storage_options
        self.classes = classes
        self.pickles = _Pickles(classes, adopts)
        self.codec = _core.Codec(self.pickles.dumps, self.pickles.loads)
        self.tally = Tally()
        self.worker = Worker()
        self.progress: Progress | None = None
        # The job's functions, by their numbers in the plan.
        self.callables: list[Callable[..., Any]] = []
        # Applied to each of those, where they must take something of the caller's along to other threads.
        self.adapt: Callable[[Callable[..., Any]], Callable[..., Any]] = lambda function: function
        self.poll: Callable[[], None] = lambda: None
        # Runs a function on the thread that called the job, to which an iterator may be bound.
        self.on_calling_thread: Callable[[Callable[[], bytes]], bytes] = lambda call: call()
        self._in_memory: dict[int, Any] = {}
        self._frames: dict[int, Iterator[bytes]] = {}
        self._remote: list[Reads] = []

    def hold(self, in_memory: dict[int, InMemory], marker: bytes, batch: tuple[int, int] | None) -> None:
        """`batch` is as for `Pull` in src/typed/frames.rs."""
        for index, one in in_memory.items():
            self._in_memory[index] = one
            self._frames[index] = _frames(self.codec, one, marker, batch)

    def next_frames(self, input: int) -> bytes:
        return self.on_calling_thread(lambda: next(self._frames[input], b""))

    def arrays(self, input: int, start: int, stop: int) -> Iterable[Any]:
        return self._in_memory[input][start:stop]._native_slices() or ()

    def frame(self, input: int) -> Any:
        return self._in_memory[input]

    def _reads(self) -> Reads:
        if not self._remote:
            from rmr._storage.read_ahead import Reads
            from rmr._storage.remote import Remote

            # Of several threads that get here at once, all use what the first has made.
            self._remote.append(Reads(Remote(self.storage_options)))
        return self._remote[0]

    def read_at(self, url: str, version: str, offset: int, length: int) -> bytes:
        return self._reads().read((url, version, offset, length))

    def expect(self, url: str, version: str, offset: int, length: int) -> object:
        return self._reads().expect((url, version, offset, length))

    def create(self, url: str) -> Any:
        from rmr._storage.upload import Upload

        return Upload(self._reads().remote.at(url))

    def code_page(self, codec: str) -> bytes:
        from rmr._host.code_pages import table

        return table(codecs.lookup(codec).name)

    def decoder(self, path: str, codec: str, replace: bool) -> Callable[[bytes, bool], bytes]:
        decode = codecs.getincrementaldecoder(codec)("replace" if replace else "rmr-mark").decode

        def to_utf8(encoded: bytes, is_last: bool) -> bytes:
            try:
                return decode(encoded, is_last).encode(errors="surrogatepass")
            except UnicodeError as error:
                # A few faults, such as UTF-16 with no mark, go past the error handler.
                orders = f'"{codec}-le" or "{codec}-be"' if codec in ("utf-16", "utf-32") else "another"
                cause = Message(
                    "the file cannot be read as {} ({}); for `encoding=` try {}", codec, error, orders
                )
                raise input_error(path, None, cause) from None

        return to_utf8

    def plain(self, tokens: bytes) -> bytes:
        from rmr._host.conversions import plain

        try:
            return self.codec.encode_plain(plain(self.codec.decode(tokens)))
        except (TypeError, RecursionError) as error:
            raise JobError(f"a value has no form as text: {error}") from error

    def cell(self, pickled: bytes) -> bytes:
        from rmr._host.cells import cell

        try:
            return self.codec.encode_plain(cell(self.codec.load(pickled)))
        except (TypeError, RecursionError) as error:
            raise JobError(f"a value has no form in Parquet or Arrow: {error}") from error

    def reader(self, threads: int = 0, memory: int | None = None) -> _core.Engine:
        """An engine with no job, to look at files with."""
        return _core.Engine(None, self, threads=threads, memory=memory or UNLIMITED)

    def log(self, lines: str) -> None:
        progress.write(sys.stderr, lines)

    def status(self, text: str) -> None:
        if self.progress:
            self.progress.status = text


def _frames(
    codec: _core.Codec, records: InMemory, marker: bytes, batch: tuple[int, int] | None
) -> Iterator[bytes]:
    if not batch and isinstance(records, Arrays) and (slices := records._native_slices()) is not None:
        yield from (codec.array_frames(columns, marker) for columns in slices)
        return
    # The first pulls are small, so that a few slow records start at once and reach every worker.
    is_frame, size = isinstance(records, _core.Frame), 1
    source: Any = records if isinstance(records, _core.Frame) else iter(records)
    while (
        frames := source.frames(marker, size, batch)
        if is_frame
        else codec.frames(source, marker, size, batch)
    ):
        yield frames
        size = min(2 * size + 64, _LARGEST_PULL)
