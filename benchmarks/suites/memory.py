"""Jobs many times the size of their memory budget."""

from functools import partial

from ..engines import with_duckdb, with_rmr, with_shell
from ..jobs import Builtin, MapReduce
from ..row import Row
from ..targets import Target, faster, under_megabytes, within
from ..task import CORES, Setup
from .common import MAIN_BUILTINS, MAIN_PYTHON

BUDGET, OVERHEAD, PER_WORKER = 64, 64, 48  # MB


def _row(name: str, data: str, setup: Setup, peers: dict[str, Setup], *targets: Target) -> Row:
    bounded, slowdown = partial(setup, memory=f"{BUDGET}MB"), within(2, "seconds", "rmr-in-memory")
    return Row(name, [data], bounded, peers, [*targets, slowdown], {"rmr-in-memory": setup})


def _builtin(name: str, data: str, job: Builtin) -> Row:
    peers = {
        "duckdb": partial(with_duckdb.limited, job, BUDGET),
        "coreutils": partial(with_shell.builtin, job, buffer=f"{BUDGET}M"),
    }
    return _row(
        name, data, partial(with_rmr.builtin, job), peers, faster(2), under_megabytes(BUDGET + OVERHEAD)
    )


def _python(name: str, data: str, job: MapReduce) -> Row:
    limit = under_megabytes(BUDGET + OVERHEAD + PER_WORKER * CORES)
    return _row(name, data, partial(with_rmr.mapreduce, job), {}, limit)


ROWS = [
    *(_builtin(name, *job) for name, job in MAIN_BUILTINS.items()),
    *(_python(name, *job) for name, job in MAIN_PYTHON.items()),
]
