"""What `reuse` costs and saves, and how fast rmr's own format reopens and feeds the next job."""

from functools import partial

from ..engines import pipelines, with_rmr
from ..row import Row
from ..targets import faster, under_milliseconds, within
from .common import MAIN_PYTHON


def _cost(name: str, compile: str) -> Row:
    data, job = MAIN_PYTHON[name]
    plain = partial(with_rmr.mapreduce, job, compile=compile)
    target = within(1.1, "seconds", "rmr-plain")
    return Row(
        f"reuse-{name}-{compile}", [data], partial(plain, reuse=True), {}, [target], {"rmr-plain": plain}
    )


def _feed(name: str) -> Row:
    rmr, text, parquet = (
        partial(pipelines.feed, format, getattr(pipelines, name)) for format in ("rmr", "csv", "parquet")
    )
    peers = {"from-csv": text, "from-parquet": parquet}
    return Row(f"feed-{name.replace('_', '-')}", ["events-parquet"], rmr, peers, [faster(1)])


ROWS = [
    *(_cost(name, compile) for name in MAIN_PYTHON for compile in ("auto", "never")),
    Row("skip", ["small-files"], pipelines.skip, targets=[under_milliseconds(500)], scale=0.2),
    Row("load", ["lines", "text"], pipelines.load, targets=[under_milliseconds(50)]),
    *map(_feed, ("page_sizes", "large", "by_page", "by_time")),
]
