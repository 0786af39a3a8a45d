"""Where a finished job's records are kept, and how they are read back."""

from __future__ import annotations

import itertools
import weakref

from rmr import _core
from rmr._base.errors import Error, shown
from rmr._base.options import is_url
from rmr._host.host import Host
from rmr._storage import hive, local_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_ITERATION_SPLIT = 64 << 10
_SCAN_SPLIT = 256 << 10


class Stored:
    """`files` have their sizes. `classes` are those that the records' pickles name by number."""

    def __init__(
        self,
        format: _core.Format,
        files: list[tuple[str, int]],
        classes: dict[type, int],
        storage_options: dict[str, Any],
    ) -> None:
        self.format, self.files, self.classes, self.storage_options = format, files, classes, storage_options
        # The types that the columns had in the job's inputs, and those that the user set.
        self.kept_fields: list[_core.Field] = []
        self.set_fields: list[_core.Field] = []
        # The columns that the records would have had, in case there are none.
        self.expected: list[str] = []
        # The columns, if the files are the output's own Parquet.
        self.names: list[str] | None = None
        self.output: str | None = None
        # What stands for the records, if a manifest says.
        self.digest: str | None = None
        self._stamp: object = None
        self._remove: Callable[[], object] = lambda: None
        self._is_closed = False

    def own(self, scratch: Any) -> None:
        """The scratch folder goes at `close`, at collection, or at exit."""
        self._remove = weakref.finalize(self, scratch.remove)

    def bind(self, output: str) -> None:
        self.output = output
        self._stamp = self._current_stamp(output)

    def _current_stamp(self, output: str) -> object:
        if not is_url(output):
            return local_output.stamp(
                output, [name for name, _ in self.files if name.startswith(f"{output}/")]
            )
        from rmr._storage import remote_output

        return remote_output.stamp(output, self.storage_options)

    def close(self) -> None:
        self._is_closed = True
        self._remove()

    def check(self) -> None:
        if self._is_closed:
            raise ValueError("this Result is closed; read it before close(), or run the job again")
        if self.output and self._current_stamp(self.output) != self._stamp:
            raise self._replaced()

    def _replaced(self) -> Error:
        advice = "use the newer job's Result"
        return Error(f"the output {self.output} was replaced, changed or removed after this job; {advice}")

    def add_to(self, sources: _core.Sources, input: _core.Input) -> None:
        files = sources if self.names is None else _core.Sources()
        for name, size in self.files:
            if is_url(name):
                versions = self._stamp if isinstance(self._stamp, dict) else {}
                files.add_remote(input, name, name, size, versions.get(name, ""))
            elif files.add_listed(input, name) != size:
                raise self._replaced() if self.output else Error(f"{name} was changed; run the job again")
        if self.names is not None:
            footers = Host(self.storage_options, {}).reader().footers(files, None)
            folders = [hive.folders_below(self.output or "", name) for name, _ in self.files]
            footers.add_to(sources, input, hive.columns(footers, folders)[1])

    def sources(self) -> _core.Sources:
        self.check()
        sources = _core.Sources()
        self.add_to(sources, _core.Input(0, self.format, encoding="raw", replace=False, step="whole"))
        return sources

    def scan(self, threads: int, split_bytes: int = _SCAN_SPLIT, in_order: bool = False) -> _core.Scan:
        sources, host = self.sources(), Host(self.storage_options, self.classes)
        engine = host.reader(min(threads, sources.known_bytes // _SCAN_SPLIT))
        engine.plan(sources, (split_bytes, split_bytes), 1 if in_order else None)
        return _core.Scan(engine, host.codec)

    def identity(self) -> list[Any]:
        """What stands for the records. Unless a manifest says, they are read to find out."""
        self.check()
        digest = self.digest or f"{self.scan(_core.usable_cores()).digest():x}"
        return [digest, _core.Field.encode([*self.set_fields, *self.kept_fields]), self.expected]

    def arrow_stream(self) -> object:
        """The records are read twice, first to find their types."""
        threads = _core.usable_cores()
        if self.names is None:
            observed = self.scan(threads).engine.observe(self.kept_fields)
            row_type = observed.row_type(self.kept_fields, self.set_fields, self.expected, True)
        else:
            row_type = _core.RowType(self.kept_fields)
        return self.scan(threads, in_order=True).stream(row_type, self)

    @staticmethod
    def splits(scan: _core.Scan) -> Iterator[bytes]:
        while split := scan.engine.next_split(0):
            yield split[0]

    def read(self, split_bytes: int, read: Callable[[_core.Scan, bytes], Any]) -> Iterator[Any]:
        """What `read` makes of each split, in order."""
        scan = self.scan(0, split_bytes)
        try:
            for split in self.splits(scan):
                yield read(scan, split)
        except (OSError, Error):
            # If the files were closed or replaced under the reader, that is the better explanation.
            self.check()
            raise

    def __iter__(self) -> Iterator[Any]:
        self.check()
        return itertools.chain.from_iterable(self.read(_ITERATION_SPLIT, _core.Scan.records))

    def pairs(self, method: str) -> Iterator[tuple[Any, Any]]:
        """`method` is what a message says needs them."""
        for record in self:
            if not isinstance(record, tuple) or len(record) != 2:
                raise TypeError(
                    f"{method}() needs (key, value) pairs, not {shown(record)}; use head() or list(result)"
                )
            yield record

    def starts_plain(self) -> bool:
        """Whether the first records need no Python to be read, which the rest then seldom do."""
        return bool(next(self.read(_ITERATION_SPLIT, _core.Scan.is_plain), True))
