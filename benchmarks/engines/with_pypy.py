"""The hand-written pools under PyPy, which runs this module as a script and keeps its own time."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from ..lambdas import JOBS
from ..task import CORES, Run, Task, Timed, UnavailableError
from . import by_hand


def pool(program: str, form: str, job: str, task: Task) -> Run:
    """`form` names a setup in `by_hand`, and `job` one of the lambdas."""
    if not shutil.which(program):
        raise UnavailableError(f"{program} was not found; name one with --pypy")
    command = [program, "-m", __name__, form, job, task.input, task.output, task.scratch]
    environment = {**os.environ, "BENCHMARK_CORES": str(CORES)}
    return lambda: Timed(float(subprocess.check_output(command, env=environment)))


def main() -> None:
    form, job, *folders = sys.argv[1:]
    source, output, scratch = map(Path, folders)
    run = getattr(by_hand, form)(JOBS[job][1], Task((source,), output, scratch))
    started = time.perf_counter()
    run()
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main()
