"""What an engine is given and what it hands back. Every measured process imports this, so it stays light."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

# PyPy cannot ask which cores it may use, so the process that starts it says.
CORES = int(os.environ.get("BENCHMARK_CORES") or len(os.sched_getaffinity(0)))
MB = 10**6


class Task(NamedTuple):
    """The folders of one run. `output` does not exist yet; `scratch` is empty."""

    inputs: tuple[Path, ...]
    output: Path
    scratch: Path

    @property
    def input(self) -> Path:
        return self.inputs[0]

    def part(self, suffix: str = "") -> Path:
        """The file that a peer with a single output writes."""
        self.output.mkdir(exist_ok=True)
        return self.output / f"part-00000{suffix}"


class Timed(NamedTuple):
    """Returned by a run that keeps its own time."""

    seconds: float
    note: str = ""


class Columns(NamedTuple):
    """Returned by a run whose result stays in memory. It is saved for comparison after the clock stops."""

    keys: Any
    values: Any


class UnavailableError(Exception):
    """This machine lacks an engine or an input."""


Run = Callable[[], object]
"""The timed part."""

Setup = Callable[[Task], Run]
"""Imports and starts an engine, untimed. It is pickled into a fresh process."""


def files_under(folder: Path) -> list[Path]:
    """The data files of an input or output, in order."""
    return sorted(path for path in folder.rglob("[!_.]*") if path.is_file())
