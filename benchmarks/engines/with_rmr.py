"""rmr, through its Python interface and its command line."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from .. import functions
from ..jobs import PAGERANK_ROUNDS, Builtin, MapReduce
from ..task import CORES, Columns, Run, Task, Timed
from .arrays import load

TIME_IMPORT = "from time import perf_counter as now; start = now(); import rmr; print(now() - start)"


def _call(name: str, reader: str, options: Mapping[str, Any], task: Task) -> Run:
    import rmr

    job, read = getattr(rmr, name), str if reader == "lines" else getattr(rmr, reader)
    return lambda: job(*map(read, task.inputs), task.output, **options)


def _command(*arguments: object) -> Run:
    import_module("rmr")
    return partial(subprocess.run, [sys.executable, "-m", "rmr", *map(str, arguments)], check=True)


def builtin(job: Builtin, task: Task, **options: object) -> Run:
    return _call(job.name, job.reader, {**job.options, **options}, task)


def mapreduce(job: MapReduce, task: Task, **options: object) -> Run:
    return _call("mapreduce", job.reader, {"mapper": job.mapper, "reducer": job.reducer, **options}, task)


def map_only(mapper: Callable[[str], object], task: Task, **options: object) -> Run:
    return _call("map", "lines", {"mapper": mapper, **options}, task)


def sort_by(key: Callable[[str], object], task: Task) -> Run:
    return _call("sort_by", "lines", {"key": key}, task)


def on_cluster(job: MapReduce, start: Callable[[], object], task: Task) -> Run:
    import rmr

    cluster, sample = start(), task.scratch / "warm-up.txt"
    sample.write_text("warm up\n" * 100)
    rmr.mapreduce(sample, mapper=functions.words, reducer=sum, cluster=cluster, tmp_dir=task.scratch).close()
    return mapreduce(job, task, cluster=cluster, tmp_dir=task.scratch)


def command_line(job: Builtin, task: Task) -> Run:
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in job.options.items()
    ]
    return _command(job.name.replace("_", "-"), task.input, task.output, *flags)


def streaming(mapper: str, reducer: str, task: Task) -> Run:
    files = ("-input", task.input, "-output", task.output)
    return _command("streaming", *files, "-mapper", mapper, "-reducer", reducer, "-numReduceTasks", CORES)


def bare_import(task: Task) -> Run:
    """Timed in an interpreter of its own, because this one has loaded modules that rmr may need."""
    import_module("rmr")
    return lambda: Timed(float(subprocess.check_output([sys.executable, "-c", TIME_IMPORT])))


def _summer(task: Task) -> Callable[[], Any]:
    import rmr

    keys, values = load(task)
    return lambda: rmr.mapreduce(rmr.arrays(keys, values), reducer="sum")


def sum_arrays(task: Task) -> Run:
    add = _summer(task)
    return lambda: Columns(*add().to_numpy())


def top(count: int, task: Task) -> Run:
    result = _summer(task)()
    return lambda: Columns(*zip(*result.top(count), strict=True))


def to_numpy(task: Task) -> Run:
    result = _summer(task)()
    return lambda: Columns(*result.to_numpy())


def pagerank(task: Task) -> Run:
    import rmr

    def run() -> None:
        links = rmr.mapreduce(task.input, mapper=functions.edge, reducer=list)
        ranks = rmr.map(links, mapper=functions.first_rank)
        for output in [None] * (PAGERANK_ROUNDS - 1) + [task.output]:
            nodes = rmr.join(links, ranks)
            ranks = rmr.mapreduce(nodes, output, mapper=functions.rank_shares, reducer=functions.next_rank)

    return run
