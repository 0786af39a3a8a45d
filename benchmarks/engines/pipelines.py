"""rmr's steps of a pipeline: reused, reopened, and fed from an earlier step's output."""

from collections.abc import Callable
from typing import Any

from ..task import Run, Task

COLUMNS = {"user": str, "time": int, "page": str, "size": int}


def skip(task: Task) -> Run:
    """A job that has already run."""
    import rmr

    def run(is_reused: bool = True) -> None:
        assert rmr.wordcount(task.input, task.output, reuse=True).reused == is_reused

    run(is_reused=False)
    return run


def load(task: Task) -> Run:
    import rmr

    rmr.map(task.inputs, task.scratch / "saved", output_format="rmr").close()
    return lambda: len(rmr.load(task.scratch / "saved"))


def feed(format: str, job: Callable[[Any, Any, Task], object], task: Task) -> Run:
    """Times `job` on the input's rows, which an untimed step has written in `format`."""
    import rmr

    rows = task.scratch / "rows"
    rmr.map(rmr.parquet(task.input), rows, output_format=format).close()
    read = {"rmr": rmr.load, "parquet": rmr.parquet, "csv": lambda path: rmr.csv(path, types=COLUMNS)}[format]
    return lambda: job(rmr, read(rows), task)


def page_sizes(rmr: Any, rows: Any, task: Task) -> object:
    return rmr.mapreduce(rows, task.output, mapper=lambda row: (row["page"], row["size"]), reducer="sum")


def large(rmr: Any, rows: Any, task: Task) -> object:
    return rmr.map(
        rows, task.output, mapper=lambda row: [row] * (row["size"] % 50 == 0), output_format="jsonl"
    )


def by_page(rmr: Any, rows: Any, task: Task) -> object:
    aggregates = {"bytes": ("size", "sum"), "last": ("time", "max")}
    return rmr.group_by(rows, task.output, key="page", aggregates=aggregates, output_format="jsonl")


def by_time(rmr: Any, rows: Any, task: Task) -> object:
    return rmr.sort_by(rows, task.output, key="time", output_format="jsonl")
