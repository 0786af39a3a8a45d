"""Fixed costs, and how jobs scale with the number of workers."""

from functools import partial

from .. import compare
from ..engines import with_rmr
from ..row import Row
from ..targets import Target, serial_share, under_milliseconds, within
from ..task import Setup
from . import tables
from .common import MAIN_BUILTINS, MAIN_PYTHON, PY_WORDCOUNT, WORDCOUNT


def _workers(name: str, data: list[str], setup: Setup, many: int, few: int, *targets: Target) -> Row:
    references = {f"rmr-{few}": partial(setup, workers=few)}
    comparison = compare.RECORDS if data[0].startswith("shop") else compare.BYTES
    return Row(
        f"{many}-workers-{name}", data, partial(setup, workers=many), {}, targets, references, comparison
    )


JOBS = [
    *((name, [data], partial(with_rmr.builtin, job)) for name, (data, job) in MAIN_BUILTINS.items()),
    *((name, [data], partial(with_rmr.mapreduce, job)) for name, (data, job) in MAIN_PYTHON.items()),
    *((row.name, [*row.inputs], row.rmr) for row in tables.ROWS if row.name in ("group-csv", "join")),
]

ROWS = [
    Row("import", [], with_rmr.bare_import, targets=[under_milliseconds(30)]),
    Row("four-lines", ["four-lines"], partial(with_rmr.builtin, WORDCOUNT), targets=[under_milliseconds(10)]),
    Row(
        "py-four-lines",
        ["four-lines"],
        partial(with_rmr.mapreduce, PY_WORDCOUNT),
        targets=[under_milliseconds(8)],
    ),
    *(_workers(*job, 2, 1, serial_share("rmr-1")) for job in JOBS),
    *(_workers(*job, 64, 2, within(1.3, "cpu", "rmr-2"), within(2, "memory", "rmr-2")) for job in JOBS),
]
