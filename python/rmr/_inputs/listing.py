"""Turns a job's `input` into the engine's sources."""

from __future__ import annotations

import errno
import itertools
import os

from rmr import _core
from rmr._base.messages import Message
from rmr._base.options import UNLIMITED, is_url, location
from rmr._host.arrays import Arrays
from rmr._host.frames import is_frame
from rmr._host.host import Host
from rmr._inputs import columns
from rmr._inputs.columns import Columns
from rmr._inputs.csv_reader import CsvReader
from rmr._inputs.readers import JOB_DEFAULT, Frame, ParquetReader, Reader, Records, lines, records
from rmr._results.result import Result
from rmr._storage import globs, hive
from rmr._storage.output import Standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._base.options import Options
    from rmr._host.host import InMemory
    from rmr._inputs.readers import Enrol
    from rmr._storage.remote_listing import File

    One = Reader | Records | Arrays | Result

# How many footers or headers are asked of a store at once.
_REQUESTS = 32


def as_list(input: Any) -> list[One]:
    """Each of a job's inputs, with a plain path made a reader of lines."""
    inputs = list(input) if isinstance(input, list | tuple) else [input]
    if not inputs or any(isinstance(one, Reader) and not one.paths for one in inputs):
        raise FileNotFoundError(errno.ENOENT, "The list of inputs is empty; check the pattern that made it")

    def described(one: Any) -> One:
        if isinstance(one, Reader | Records | Arrays | Result):
            return one
        if isinstance(one, str | bytes | os.PathLike | Standard):
            return lines(one)  # type: ignore[arg-type]
        if is_frame(one):
            return records(one)
        kind = f"a list of {type(one).__name__}" if one is not input else type(one).__name__
        raise TypeError(
            f"input must be paths, readers, data frames or results, not {kind}; wrap Python objects in "
            "rmr.records(...), or two arrays in rmr.arrays(keys, values)"
        )

    return [*map(described, inputs)]


def _urls(paths: list[Any]) -> list[str]:
    names = (os.fsdecode(path) for path in paths if isinstance(path, str | bytes | os.PathLike))
    return [name for name in names if is_url(name) and not name.startswith("file://")]


class Listing:
    """A job's inputs, for its plan, and their sources."""

    def __init__(
        self, given: list[One], options: Options, marker: bytes, as_hadoop: bool, output: Any = None
    ) -> None:
        """Records in memory are sent as frames with this `marker`. `as_hadoop`, no pattern matches `_a`.

        The `output` counts among the stores that the storage options are for.
        """
        self._given, self._options, self.marker, self._as_hadoop = given, options, marker, as_hadoop
        self._limits: dict[int, int] = {}
        self.inputs: list[_core.Input] = []
        self.sources = _core.Sources()
        self.in_memory: dict[int, InMemory] = {}
        self._columns: dict[int, Columns] = {}
        self.classes: dict[type, int] = {}
        for one in given:
            if isinstance(one, Result):
                self.classes.update(one._stored().classes)
        self.storage_options: dict[str, Any] = {}
        # For each URL that the user gave: how it is shown, what it names, and the files in that.
        self._found: dict[str, tuple[str, list[File], list[File]]] = {}
        self._list_urls(output)
        # What the user named, and the real paths of the directories and links that were walked.
        self.named: list[str] = []
        self.walked: list[str] = []
        self.urls: list[str] = []
        # For each input of which fewer columns are read than were asked for, their names.
        self.narrowed: dict[int, list[str]] = {}

    def _list_urls(self, output: Any) -> None:
        """Lists them all at once, since each takes a few requests."""
        paths = [path for one in self._given if isinstance(one, Reader) for path in one.paths]
        inputs, results = _urls(paths), [one._stored() for one in self._given if isinstance(one, Result)]
        named = inputs + _urls([output, self._options.tmp_dir])
        earlier = [(_urls([one.output, *dict(one.files)]), one.storage_options) for one in results]
        if not named and not any(files for files, _ in earlier):
            return
        from rmr._storage import remote, remote_listing, store_options, urls
        from rmr._storage.stores.requests import for_each

        self.storage_options = store_options.for_job(self._options.storage_options, named, earlier)
        self._tree = remote_listing.Tree(remote.Remote(self.storage_options))
        shown = {url: urls.admit(url, self.storage_options) for url in inputs}

        def find(url: str) -> None:
            matches = self._tree.expand(shown[url])
            visible = {*self._visible([match.place.url for match in matches], shown[url])}
            matches = [match for match in matches if match.place.url in visible]
            self._found[url] = shown[url], matches, self._tree.files(matches)

        for_each(find, shown)

    def add(
        self, step: Any, enrol: Enrol, in_place: bool, used: set[str] | None = None, limit: int | None = None
    ) -> None:
        """Lists the next input. Arrays and frames are sent to the job, unless it reads them `in_place`.

        Of Parquet and of rmr's own format, only the columns that are `used` are read.
        """
        index, options = len(self.inputs), self._options
        one = self._given[index]

        def input_of(
            format: _core.Format, encoding: str | None = None, errors: str = options.errors
        ) -> _core.Input:
            known = {None: "raw", "utf-8": "utf8", "unchecked": "unchecked"}.get(encoding)
            self.inputs.append(
                _core.Input(
                    index,
                    format,
                    encoding=known or {"codec": encoding},
                    replace=errors == "replace",
                    step=step,
                )
            )
            return self.inputs[index]

        if isinstance(one, ParquetReader):
            self._add_parquet(input_of(one.format(enrol)), index, one, step, used)
        elif isinstance(one, Reader):
            encoding = options.encoding if one.encoding is JOB_DEFAULT else one.encoding
            input = input_of(
                one.format(enrol), encoding, options.errors if one.errors is JOB_DEFAULT else one.errors
            )
            for path in one.paths:
                self._add_files(self.sources, input, path)
        elif isinstance(one, Result):
            stored = one._stored()
            narrowed = (
                stored.format.narrowed(sorted(used))
                if used and all(type(name) is str for name in used)
                else None
            )
            stored.add_to(self.sources, input_of(narrowed or stored.format))
            self._columns[index] = Columns(stored.names, [*stored.set_fields, *stored.kept_fields])
            # Replacing a result's output ends the result, wherever its records are kept.
            for name in [*(name for name, _ in stored.files), *filter(None, [stored.output])]:
                (self.urls if is_url(name) else self.named).append(name)
        elif isinstance(one, Arrays) and in_place:
            self.sources.add(input_of(_core.Format("arrays")), None, len(one) * one.row_bytes, len(one))
        elif isinstance(one, Frame):
            frame = self.in_memory[index] = one.open()
            fields = frame.fields
            names = None if fields is None else [field.name for field in fields]
            self._columns[index] = Columns(names, fields or [])
            if in_place and one.is_repeatable and (held := frame.hold()):
                self.sources.add(input_of(_core.Format("frame")), None, held[1], held[0])
            else:
                self.sources.add(input_of(_core.Format.frames(self.marker)), None, None)
        else:
            self.sources.add(input_of(_core.Format.frames(self.marker)), None, None)
        if limit is not None:
            self._limits[index] = limit
            self.sources.limit(index, limit)

    def files(self, reader: Reader) -> _core.Sources:
        """Lists a reader's files, and no more."""
        sources, blank = (
            _core.Sources(),
            _core.Input(0, _core.Format("lines"), encoding="raw", replace=False, step="whole"),
        )
        for path in reader.paths:
            self._add_files(sources, blank, path)
        return sources

    def columns(self, index: int, headers: int = 0) -> Columns:
        """What is known of an input's columns. To learn those of CSV, it reads up to so many `headers`."""
        one, unknown = self._given[index], Columns(None, [])
        if not (headers and isinstance(one, CsvReader)):
            return self._columns.get(index, unknown)
        sources = self.sources.of_input(index)
        if sources.pipes():
            return unknown
        found = self._reader(sources, headers).csv_columns(sources, headers)
        if None in found:
            return unknown
        places: dict[str, int | None] = {}
        for name, own_places in (column for own in found for column in own or ()):
            places.setdefault(name, own_places)
        return Columns([*places], [*filter(None, map(one.field, places, places.values()))])

    def _reader(self, sources: _core.Sources, most: int = UNLIMITED) -> _core.Engine:
        names = sources.names()[:most]
        threads = min(len(names), _REQUESTS if any(map(is_url, names)) else self._options.workers)
        return Host(self.storage_options, {}).reader(threads if threads > 1 else 0, self._options.memory)

    def are_native(self) -> bool:
        """Whether the engine can make all records, or nearly all, without Python."""
        return all(
            one._stored().starts_plain()
            if isinstance(one, Result)
            else isinstance(one, Frame) or (isinstance(one, Reader) and one.name != "files")
            for one in self._given
        )

    def are_repeatable(self) -> bool:
        """Whether the same records can be read a second time."""
        objects = [one for one in self._given if isinstance(one, Records | Arrays)]
        return not self.sources.pipes() and all(
            isinstance(one, Arrays) or one.is_repeatable for one in objects
        )

    def open_in_memory(self) -> None:
        """Takes the iterators, which is left until nothing else can refuse the job."""
        for index, one in enumerate(self._given):
            if isinstance(one, Frame):
                one.use()
            elif isinstance(one, Records | Arrays):
                limit = self._limits.get(index)
                self.in_memory[index] = (
                    itertools.islice(one.take(), limit) if isinstance(one, Records) else one[:limit]
                )

    def adopt_classes(self, codec: _core.Codec) -> None:
        """Shows the codec each iterator's first record, whose classes the others are likely to share."""
        for index, iterator in self.in_memory.items():
            if not isinstance(iterator, Arrays | _core.Frame):
                first = list(itertools.islice(iterator, 1))
                codec.frames(iter(first), bytes(16), 1)
                self.in_memory[index] = itertools.chain(first, iterator)

    def _add_parquet(
        self, blank: _core.Input, index: int, reader: ParquetReader, step: Any, used: set[str] | None
    ) -> None:
        from rmr._storage import tables

        found, folders = _core.Sources(), list[list[str]]()
        for path in reader.paths:
            matches = self._add_files(found, blank, path, is_table=True)
            names, base = (
                found.names(len(folders)),
                "-" if isinstance(path, Standard) else location("input", path),
            )
            # The user's own URL may hold credentials.
            base = self._found[base][0] if base in self._found else base
            if globs.is_pattern(base) and matches != [base]:
                base = globs.fixed_part(base)
            elif matches == names:
                base = names[0] if names else base
            if [base] != names:
                tables.refuse_logged(base, names, self._names_in)
            folders += [hive.folders_below(base, name) for name in names]
        # Footers cost a request each in a store, so they are read once, for the columns that are likely.
        likely = [name for name in reader.columns or used if name in used] if used else reader.columns
        footers = self._reader(found).footers(found, likely)
        self._columns[index], cells = columns.of_parquet(footers, found.names(), folders, reader.columns)
        names = self._columns[index].names or []
        # With a column that is not there, the error is to list all that are.
        is_sound = used is not None and (isinstance(step, dict) and "map" in step or used <= {*names})
        if used and is_sound and 0 < len(kept := [name for name in names if name in used]) < len(names):
            self.narrowed[index] = names = kept
            _, cells = columns.of_parquet(footers, found.names(), folders, kept)
        elif used and not used >= {*names}:
            footers = self._reader(found).footers(found, reader.columns)
            self._columns[index], cells = columns.of_parquet(footers, found.names(), folders, reader.columns)
        format = _core.Format("parquet", columns=names)
        self.inputs[index] = _core.Input(index, format, encoding="raw", replace=False, step=step)
        footers.add_to(self.sources, self.inputs[index], cells)

    def _names_in(self, folder: str) -> list[str]:
        if not is_url(folder):
            return os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []
        return self._tree.names_in(folder)

    def _add_files(
        self, sources: _core.Sources, input: _core.Input, path: Any, is_table: bool = False
    ) -> list[str]:
        """Returns the files and directories that the path names. A table is read from its end."""
        if isinstance(path, Standard):
            sources.add(input, "-", None)
            return []
        name = location("input", path)
        if is_url(name):
            _, named, files = self._found[name]
            for place, entry in files:
                size, is_exact = entry.size or 0, entry.has_exact_size
                if is_table and not is_exact:
                    size, is_exact = place.exact_size(entry), True
                sources.add_remote(
                    input, place.url, place.path, size, entry.version, entry.in_order, is_exact
                )
            self.urls += (matches := [match.place.url for match in named])
            return matches
        matches = self._visible(globs.expand(name), name)
        if not matches:
            cause = (
                "No file or directory matches the input; check the path<, or wrap text and other objects "
                "in rmr.records([...])|>"
            )
            raise FileNotFoundError(errno.ENOENT, Message(cause), os.fsdecode(path))
        self.named += matches
        self.walked += sources.add_local(input, matches, self._options.workers)
        return matches

    def _visible(self, matches: list[str], pattern: str) -> list[str]:
        if not self._as_hadoop or os.path.basename(pattern).startswith("_"):
            return matches
        return [match for match in matches if not os.path.basename(match).startswith("_") or match == pattern]
