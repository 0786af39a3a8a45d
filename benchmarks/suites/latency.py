"""Fixed costs, and how jobs scale with the number of workers."""

from functools import partial

from ..engines import with_rmr
from ..row import Row
from ..targets import Target, faster, serial_share, under_milliseconds, within
from ..task import Setup
from .common import MAIN_BUILTINS, MAIN_PYTHON, PY_WORDCOUNT, WORDCOUNT

NEAR = 1.25


def _workers(name: str, data: str, setup: Setup, many: int, few: int, *targets: Target) -> Row:
    references = {f"rmr-{few}": partial(setup, workers=few)}
    return Row(f"{many}-workers-{name}", [data], partial(setup, workers=many), {}, targets, references)


BUILTINS = [(name, data, partial(with_rmr.builtin, job)) for name, (data, job) in MAIN_BUILTINS.items()]
PYTHON = [(name, data, partial(with_rmr.mapreduce, job)) for name, (data, job) in MAIN_PYTHON.items()]

ROWS = [
    Row("import", [], with_rmr.bare_import, targets=[under_milliseconds(30)]),
    Row("four-lines", ["four-lines"], partial(with_rmr.builtin, WORDCOUNT), targets=[under_milliseconds(10)]),
    Row(
        "py-four-lines",
        ["four-lines"],
        partial(with_rmr.mapreduce, PY_WORDCOUNT),
        targets=[under_milliseconds(8)],
    ),
    *(_workers(*job, 2, 1, faster(1.7, "rmr-1"), serial_share("rmr-1")) for job in BUILTINS),
    *(_workers(*job, 2, 1, serial_share("rmr-1")) for job in PYTHON),
    *(
        _workers(*job, 64, 2, within(NEAR, "cpu", "rmr-2"), within(NEAR, "memory", "rmr-2"))
        for job in BUILTINS
    ),
]
