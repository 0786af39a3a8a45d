"""One run in a fresh process: reads a pickled setup and task from stdin, writes JSON to the file named."""

import json
import os
import pickle
import re
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from .task import Columns, Setup, Task, Timed, UnavailableError, files_under


def cpu_seconds() -> float:
    """Of this process and its descendants, living or waited for."""
    reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = reaped.ru_utime + reaped.ru_stime
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total + time.process_time()


def largest_process() -> int:
    """The kernel's exact peak, in bytes, for this process or any one that it waited for."""
    # Not this process's own ru_maxrss, which starts from its parent's peak.
    (own,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * max(int(own), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)


def sync(output: Path) -> None:
    for part in files_under(output):
        with part.open("rb") as file:
            os.fsync(file.fileno())


def save(columns: Columns, task: Task) -> None:
    import numpy

    with task.part().open("wb") as file:
        for column in columns:
            numpy.asarray(column).tofile(file)


def measure(setup: Setup, task: Task) -> dict[str, object]:
    run = setup(task)
    cpu = cpu_seconds()
    started = time.perf_counter()
    outcome = run()
    returned = time.perf_counter()
    sync(task.output)
    syncing = time.perf_counter() - returned
    seconds, note = outcome if isinstance(outcome, Timed) else (returned - started, "")
    cpu, memory = cpu_seconds() - cpu, largest_process()
    if isinstance(outcome, Columns):
        save(outcome, task)
    return {"seconds": seconds + syncing, "cpu": cpu, "memory": memory, "note": note}


def main() -> None:
    try:
        report = measure(*pickle.load(sys.stdin.buffer))
    except ModuleNotFoundError as error:
        report = {"skipped": f"{error.name} is not installed"}
    except UnavailableError as error:
        report = {"skipped": str(error)}
    Path(sys.argv[1]).write_text(json.dumps(report))


if __name__ == "__main__":
    main()
