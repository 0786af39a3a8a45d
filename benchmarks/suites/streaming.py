"""Hadoop Streaming jobs: commands as mapper and reducer."""

import shlex
import sys
from functools import partial
from pathlib import Path

from .. import compare
from ..engines import with_mrjob, with_rmr, with_shell
from ..row import Row
from ..targets import faster


def _script(name: str) -> str:
    return shlex.join([sys.executable, str(Path(__file__).resolve().parents[1] / "scripts" / name)])


def _row(name: str, data: str, mapper: str, reducer: str) -> Row:
    rmr, pipeline, mrjob = (
        partial(engine.streaming, mapper, reducer) for engine in (with_rmr, with_shell, with_mrjob)
    )
    targets = [faster(1.5, "pipeline"), faster(5, "mrjob")]
    return Row(name, [data], rmr, {"pipeline": pipeline, "mrjob": mrjob}, targets, comparison=compare.MERGED)


ROWS = [
    _row("cat", "lines", "cat", "cat"),
    _row("wordcount", "text-small", _script("mapper.py"), _script("reducer.py")),
]
