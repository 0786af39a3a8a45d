"""Ordinary Python functions, compiled: against pools in CPython and PyPy, SQL, and rmr's own interpreter."""

import os
from functools import partial

from ..engines import by_hand, lambdas_sql, with_pypy, with_rmr
from ..jobs import MapReduce
from ..lambdas import JOBS
from ..row import Row
from ..targets import Overall

SQL = {"duckdb": lambdas_sql.QUERIES, "duckdb-columns": lambdas_sql.BY_COLUMNS}
OVERALL = (
    Overall("the fastest pool", ("pooled", "sharded", "pypy-pooled", "pypy-sharded"), mean=10, worst=4),
    Overall("SQL", tuple(SQL), mean=2, worst=1),
    Overall('compile="never"', ("rmr-never",)),
)


def _row(name: str, pypy: str) -> Row:
    data, job = JOBS[name]
    if isinstance(job, MapReduce):
        rmr, forms = partial(with_rmr.mapreduce, job), {"pooled": "pooled", "sharded": "sharded"}
    else:
        rmr, forms = partial(with_rmr.map_only, job), {"pooled": "map_only"}
    peers = {peer: partial(getattr(by_hand, form), job) for peer, form in forms.items()}
    peers |= {f"pypy-{peer}": partial(with_pypy.pool, pypy, form, name) for peer, form in forms.items()}
    peers |= {peer: partial(lambdas_sql.answer, some[name]) for peer, some in SQL.items() if name in some}
    return Row(
        name, [data], rmr, peers, references={"rmr-never": partial(rmr, compile="never")}, overall=OVERALL
    )


def rows(pypy: str) -> list[Row]:
    # Each run starts in a folder of its own, where a relative path would not hold.
    return [_row(name, os.path.abspath(pypy) if os.sep in pypy else pypy) for name in JOBS]
