"""The jobs and line-ups that several suites use."""

from functools import partial

from .. import functions
from ..engines import by_hand, with_duckdb, with_polars, with_rmr
from ..jobs import Builtin, MapReduce, builtin
from ..row import FLOOR, Row
from ..targets import Target
from ..task import Setup

WORDCOUNT, SORT, SORT_LINES = builtin("wordcount"), builtin("sort"), builtin("sort_lines")
JOIN = builtin("join", reader="pairs")
PY_WORDCOUNT = MapReduce(functions.words)
PY_VISITS = MapReduce(functions.clicks, functions.visits, additive=False)

# Row name: input and job.
MAIN_BUILTINS = {
    "wordcount-text": ("text", WORDCOUNT),
    "wordcount-code": ("code", WORDCOUNT),
    "sort-ints": ("ints", SORT),
    "sort-lines": ("lines", SORT_LINES),
}
MAIN_PYTHON = {"py-wordcount": ("text-small", PY_WORDCOUNT), "py-visits": ("events", PY_VISITS)}


def builtin_row(name: str, data: str, job: Builtin, *targets: Target, **more_peers: Setup) -> Row:
    """Against DuckDB and Polars. `data` names the inputs, with commas between them."""
    peers = {"duckdb": partial(with_duckdb.builtin, job), "polars": partial(with_polars.builtin, job)}
    return Row(name, data.split(","), partial(with_rmr.builtin, job), peers | more_peers, targets)


def python_row(name: str, data: str, job: MapReduce, *targets: Target, **more_peers: Setup) -> Row:
    """Against hand-written multiprocessing, with the floor beside them."""
    peers = {"pooled": partial(by_hand.pooled, job), "sharded": partial(by_hand.sharded, job)}
    floor = {FLOOR: partial(by_hand.floor, job)}
    return Row(name, [data], partial(with_rmr.mapreduce, job), peers | more_peers, targets, floor)


def page_sizes_row(name: str, reader: str, *targets: Target) -> Row:
    return python_row(name, f"events-{reader}", MapReduce(functions.page_sizes, reader=reader), *targets)


def map_row(name: str) -> Row:
    rmr, pooled = (partial(engine.map_only, functions.large_requests) for engine in (with_rmr, by_hand))
    return Row(name, ["events"], rmr, {"pooled": pooled})
