"""The driver's state while a job runs."""

from __future__ import annotations

from rmr import _core
from rmr._base.errors import JobError
from rmr._base.messages import Message
from rmr._base.options import default_memory
from rmr._base.progress import Progress
from rmr._base.tally import Tally
from rmr._host.host import Host
from rmr._results.stored import Stored
from rmr._storage import folders
from rmr._storage.output import Standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._base.options import Options
    from rmr._base.surroundings import Parcel
    from rmr._execute.job import Allowance, Job, Part, PartName, Segments, Stretch
    from rmr._execute.journal import Journal
    from rmr._execute.output_columns import OutputColumns
    from rmr._execute.request import Request
    from rmr._inputs.listing import Listing
    from rmr._storage.output import Output


class State:
    """One job's surroundings, and what an executor has made of it so far."""

    def __init__(
        self,
        request: Request,
        job: Job,
        listing: Listing,
        options: Options,
        scratch: Any,
        output: Output | None,
        columns: OutputColumns,
        journal: Journal | None = None,
    ) -> None:
        self.request, self.job, self.listing, self.options = request, job, listing, options
        self.scratch, self.output, self.columns = scratch, output, columns
        self.journal = journal
        # That of Parquet or CSV output, once it is known.
        self.row_type = columns.row_type
        self.storage_options = listing.storage_options
        self.progress = Progress(request.name, options.progress)
        self.classes = dict(listing.classes)
        # Where it runs, in words.
        self.place = (
            "on the cluster"
            if options.cluster is not None
            else f"in worker processes, up to {options.workers}"
        )
        self.tally = Tally()
        # A finished map phase has counted those of the earlier steps too.
        if not (journal and journal.mapped):
            self.tally.absorb(request.earlier, task=-1)
        if journal:
            self.tally.absorb(journal.tally, None)
        # The format of the records for the `Result`, and their files: each one's part, name, bytes and
        # records.
        self.format: _core.Format | None = None
        self.store: list[tuple[PartName, str, int, int]] = []
        self.records = self.digest = 0
        # The bytes of each part that has been written.
        self.sizes: dict[PartName, int] = {}
        self.empty_parts: set[str] = set()
        self.has_columns = output is not None and options.has_columns
        self.is_parquet = output is not None and options.output_format == "parquet"
        # A table whose columns follow from all of the records is written after them, from the store.
        self.writes_parts = output is not None and (not self.has_columns or self.row_type is not None)
        if isinstance(output, Standard):
            self.needs_store = output.keeps_records or not job.plan.shuffles or self.has_columns
        else:
            # A built-in job's plain text is its own store, and so is Parquet that holds the input's own rows.
            is_typed = bool(job.plan.suffix) or request.steps is not None
            self.needs_store = output is None or (is_typed and self.row_type is None)
            if output and options.output_format == "rmr":
                self.needs_store = not job.plan.shuffles

    @property
    def batch(self) -> tuple[int, int] | None:
        """As for `Host.hold`. A frame keeps to half of the limit on one record."""
        records = self.request.callables.batch
        return (
            None
            if records is None
            else (records, min(max(self.options.memory or default_memory(), 4 << 20) // 8, 64 << 20))
        )

    def part_name(self, part: PartName) -> str:
        return f"{part[0]}{self.request.part_prefix}{part[1]:05}{self.job.plan.suffix}"

    def in_parts(self, segments: Segments) -> Segments:
        """With `part_size`, the same segments in parts of about that size, numbered afresh in each folder."""
        limit = self.options.part_size
        if limit is None:
            return segments
        parts: Segments = {}
        counts: dict[str, int] = {}
        for (folder, _), each in sorted(segments.items()):
            size = 2 * limit
            for segment in each:
                if size + segment[1] // 2 > limit:
                    size, counts[folder] = 0, counts.get(folder, -1) + 1
                parts.setdefault((folder, counts[folder]), []).append(segment)
                size += segment[1]
        if max(counts.values(), default=0) >= _core.MOST_PARTS:
            raise JobError(Message("the output would have over 100,000 parts; raise `part_size=`"))
        return parts

    def new_prefix(self, name: str) -> str:
        """For the driver's own files of mapped or finished records."""
        return (
            f"{self.job.keeping.folder}/{folders.token()}-"
            if self.job.keeping
            else str(self.scratch.child(name))
        )

    def end_map(self, made: list[Any], files: list[str], shares: int) -> list[Any]:
        """Tells the journal that the map phase is over, and returns the runs or stretches of all of it."""
        assert self.journal
        made = sorted(self.journal.made + made, key=lambda one: one[0])
        if self.journal.covered:
            counters = self.tally.counters
            counters["bytes_read"] = self.listing.sources.stored_bytes or counters["bytes_read"]
        self.job.compiled.report(self.tally)
        self.journal.end_map(made, files, self.tally, shares)
        return made

    def check(self) -> None:
        self.tally.check_bad_records(self.job.plan.max_bad_records)
        self.request.check(self.tally)

    def parcel(
        self, host: Host, shared: str, allowance: Allowance, storage_options: dict[str, Any], maps: bool
    ) -> Parcel:
        """The job, pickled for a `Session`. If it `maps`, from now on `host` can feed the inputs that are in
        memory.
        """
        from rmr._base.surroundings import Parcel

        sent = (self.job, shared, allowance, storage_options)
        functions = {**self.request.callables.named, **({"setup": self.job.setup} if self.job.setup else {})}
        # A job that cannot be sent fails here, before it uses up an iterator.
        parcel, known = Parcel(sent, self.classes, functions), len(self.classes)
        if not maps:
            return parcel
        self.listing.open_in_memory()
        self.listing.adopt_classes(Host({}, self.classes, adopts=True).codec)
        host.hold(self.listing.in_memory, self.job.marker, self.batch)
        return parcel if len(self.classes) == known else Parcel(sent, self.classes, functions)

    def stored(self) -> Stored:
        assert self.format
        files = [(name, size) for _, name, size, _ in self.store]
        stored = Stored(self.format, files, self.classes, self.storage_options)
        stored.kept_fields = self.columns.kept_in_parquet() if self.is_parquet else self.columns.kept
        stored.set_fields, stored.expected = self.options.schema, self.columns.expected
        if self.columns.names:
            stored.names, stored.format = (
                self.columns.names,
                _core.Format("parquet", columns=self.columns.names),
            )
        return stored

    def record_stretches(self, stretches: list[Stretch]) -> Segments:
        """A job with no shuffle has one part, until its records are copied into several.

        Returns the stretches if they are Parquet already, and so segments of that part.
        """
        self.records = sum(records for *_, records in stretches)
        if self.row_type and stretches:
            return {("", 0): [(name, size) for _, name, size, _ in stretches]}
        self.store = [(("", 0), name, size, records) for _, name, size, records in stretches]
        return {}

    @property
    def must_copy(self) -> bool:
        """Whether the stored records have yet to be written as parts."""
        is_written = self.job.plan.shuffles and self.writes_parts
        return bool(self.store) and self.output is not None and not is_written

    def begin_copy(self) -> _core.Sources:
        """Returns the stored records. The copy counts them afresh."""
        self.progress.begin("write")
        sources, self.records, self.digest = self.stored().sources(), 0, 0
        self.tally.counters["reduce_output_records"] = 0
        if self.job.plan.shuffles:
            sources.assign([part for part, *_ in self.store])
        return sources

    def record(self, parts: list[Part], store: str | None) -> None:
        base, modulus = _core.DIGEST
        for part, serial, records, stored_bytes, _, digest in parts:
            self.records += records
            self.digest = (self.digest * pow(base, records, modulus) + digest) % modulus
            if store:
                self.store.append((part, f"{store}{serial:05}", stored_bytes, records))
