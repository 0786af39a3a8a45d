"""Lists a job's inputs, and makes its plan."""

from __future__ import annotations

from rmr import _core
from rmr._execute.call import Call, is_printed
from rmr._execute.compiling import Compiled
from rmr._execute.job import Job
from rmr._execute.output_columns import OutputColumns
from rmr._execute.request import Request
from rmr._execute.state import State
from rmr._host.arrays import Arrays
from rmr._inputs.listing import Listing
from rmr._inputs.readers import Frame, ParquetReader, Reader
from rmr._storage.output import Standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._execute.journal import Journal
    from rmr._storage.output import Output


def list_inputs(
    request: Request, compiled: Compiled, call: Call, marker: bytes
) -> tuple[Listing, bool, bool]:
    """Also says whether the job is to run on threads, and whether it reads arrays in place."""
    callables, options = request.callables, call.options
    is_compiled = (
        call.on_threads
        and compiled.suits_threads
        and not is_printed(call.output)
        and all(getattr(one, "is_repeatable", True) for one in request.inputs)
    )
    may_use_threads = (
        options.cluster is None and request.setup is None and (is_compiled or not callables.are_busy)
    )
    reads_arrays = (
        may_use_threads
        and not callables.are_busy
        and request.folds
        and all(isinstance(one, Arrays) and one.is_native for one in request.inputs)
    )
    are_tables = all(isinstance(one, Frame | ParquetReader) for one in request.inputs)
    listing = Listing(request.inputs, options, marker, request.runs_commands, call.output)
    for index, step in enumerate(request.steps or ["whole"] * len(request.inputs)):
        is_mapped = isinstance(step, dict) and "map" in step
        used = compiled.columns(step["map"]["callable"]) if is_mapped else request.columns_used(index)
        limit = None if index in request.staged else options.limit
        listing.add(step, callables.enrol, reads_arrays or (may_use_threads and are_tables), used, limit)
        if call.decision and isinstance(request.inputs[index], Reader) and index not in request.staged:
            call.decision.fingerprint.check(listing.sources.of_input(index).names())
    # A reader may have brought functions of its own.
    on_threads = (
        may_use_threads
        and not callables.has_conversions
        and (
            listing.are_repeatable()
            if is_compiled
            else request.steps is None or reads_arrays or listing.are_native()
        )
    )
    return listing, on_threads, reads_arrays


def plan_job(
    request: Request,
    compiled: Compiled,
    call: Call,
    listing: Listing,
    scratch: Any,
    output: Output | None,
    journal: Journal | None,
) -> State:
    options = call.options
    kernel, partitions = request.kernel(listing, scratch, output, options.partitions)
    can_repeat = request.steps is not None and not isinstance(output, Standard) and listing.are_repeatable()
    # With no shuffle, only the count of all records tells where one part ends.
    is_direct = options.output_format == "parquet" and (request.name != "map" or partitions == 1)
    columns = OutputColumns(
        request, listing, options, call.in_types and can_repeat and is_direct and bool(output)
    )
    plan = _core.Plan(
        request.planned_inputs(listing, columns.names),
        kernel,
        format=options.output_format,
        compression=options.output_compression,
        partitions=partitions,
        part_bytes=options.part_size,
        digests=bool(options.reuse) and request.steps is None,
        max_bad_records=options.max_bad_records,
        row_type=columns.row_type,
    )
    early_sums = "none" if not call.in_types else "all" if can_repeat else "all_but_decimals"
    classes = listing.classes
    if journal:
        classes = journal.begin(listing.sources.identity(), classes)
        listing.sources.resume(journal.done())
        call.went_on = journal.progress()
    job = Job(
        plan,
        request.callables.numbered,
        compiled,
        request.setup,
        listing.marker,
        early_sums,
        journal.keeping if journal else None,
    )
    state = State(request, job, listing, options, scratch, output, columns, journal)
    state.classes = classes
    return state
