"""Runs a row's contenders in turn, round after round, so that a change in the machine's speed hits all."""

import os
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

from .datasets import Store
from .process import RunFailedError, run_once
from .results import Results, Series
from .row import FLOOR, Row
from .task import Task, UnavailableError, files_under


def warm(inputs: tuple[Path, ...]) -> None:
    """Reads the inputs into the page cache, so that the first contender does not pay for the disk."""
    for folder in inputs:
        for path in files_under(folder):
            with path.open("rb") as file:
                while file.read(1 << 20):
                    pass


def run_contender(row: Row, name: str, inputs: tuple[Path, ...], series: Series, folder: Path) -> None:
    task = Task(inputs, folder / "output", folder / "scratch")
    task.scratch.mkdir()
    os.sync()
    try:
        series.samples.append(run_once(row.contenders[name], task))
    except UnavailableError as error:
        series.skipped = str(error)
    except RunFailedError as error:
        print(f"{row.name}: {name} failed:\n{str(error)[-3000:]}", file=sys.stderr)
        series.failed = str(error).splitlines()[-1][:100]
    else:
        if name != FLOOR:
            series.digests.add(row.comparison.digest(files_under(task.output)))


def run_row(
    row: Row, store: Store, scale: float, rounds: int, only: Collection[str] | None, outputs: Path
) -> Results:
    """`only` names the peers and references to run beside rmr; `None` is all."""
    inputs = tuple(store.get(name, scale * row.scale) for name in row.inputs)
    warm(inputs)
    names = [name for name in row.contenders if name == "rmr" or only is None or name in only]
    results = Results({name: Series() for name in names}, tuple(row.peers))
    for _ in range(rounds):
        for name, series in results.series.items():
            if not (series.skipped or series.failed):
                with tempfile.TemporaryDirectory(prefix="run-", dir=outputs) as folder:
                    run_contender(row, name, inputs, series, Path(folder))
    return results
