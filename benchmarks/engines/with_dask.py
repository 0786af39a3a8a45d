"""Dask bags, on local processes or a loopback cluster."""

import atexit
from collections.abc import Callable
from operator import add, itemgetter
from typing import Any

from ..jobs import MapReduce
from ..task import Run, Task
from .text_output import write_pairs

ANY_LOOPBACK_PORT = "127.0.0.1:0"


def _warm() -> None:
    import dask.bag  # noqa: F401


def cluster() -> Any:
    from distributed import Client

    client = Client(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=0,
        host="127.0.0.1",
        dashboard_address=ANY_LOOPBACK_PORT,
        worker_dashboard_address=ANY_LOOPBACK_PORT,
    )
    atexit.register(client.close)
    client.run(_warm)
    return client


def mapreduce(job: MapReduce, task: Task, start: Callable[[], Any] | None = None) -> Run:
    import dask.bag

    scheduler, reducer = start() if start else "processes", job.reducer
    pairs = dask.bag.read_text(str(task.input / "*"), blocksize="16MiB").map(job.mapper).flatten()
    if job.additive:
        reduced = pairs.foldby(itemgetter(0), lambda total, pair: total + pair[1], 0, add, 0)
    else:
        # Every worker shares this machine's disk, so the faster shuffle serves on the cluster too.
        groups = pairs.groupby(itemgetter(0), shuffle="disk")
        reduced = groups.starmap(lambda key, group: (key, reducer(key, map(itemgetter(1), group))))
    return lambda: write_pairs(sorted(reduced.compute(scheduler=scheduler)), task)
