"""The built-in jobs on their main inputs."""

from functools import partial

from ..engines import with_shell
from ..row import Row
from ..targets import faster, within
from ..task import Setup
from .common import MAIN_BUILTINS, SORT_LINES, builtin_row

RIVALS = ("duckdb", "polars")


def _row(name: str, times: float, **more_peers: Setup) -> Row:
    targets = faster(times, *RIVALS), within(1, "memory", *RIVALS)
    return builtin_row(name, *MAIN_BUILTINS[name], *targets, **more_peers)


ROWS = [
    _row("wordcount-text", 8),
    _row("wordcount-code", 6),
    _row("sort-ints", 3),
    # The one job in which GNU tools come near the others.
    _row("sort-lines", 3, coreutils=partial(with_shell.builtin, SORT_LINES)),
]
