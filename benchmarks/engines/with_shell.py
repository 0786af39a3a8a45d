"""GNU tools in pipelines."""

import os
import shlex
import shutil
import subprocess
from functools import partial
from pathlib import Path

from ..jobs import Builtin
from ..task import CORES, Run, Setup, Task, UnavailableError, files_under

AMPLE = "8G"
PIPELINES = {
    "wordcount": (
        r"""cat {files} | tr -s ' \t\f\r' '\n' | {sort} | uniq -c | awk 'NF == 2 {{ print $2 "\t" $1 }}'"""
    ),
    "sort": "{sort} -n {files} | nl -w1 -ba",
    "sort_lines": "{sort} {files}",
}


def require(program: str) -> None:
    if not shutil.which(program):
        raise UnavailableError(f"{program} is not installed")


def sort_command(buffer: str = AMPLE) -> str:
    return f"sort -S {buffer} --parallel={CORES}"


def _files(task: Task) -> str:
    return shlex.join(map(str, files_under(task.input)))


def _shell(pipeline: str, output: Path) -> Run:
    command = ["bash", "-o", "pipefail", "-c", f"{pipeline} > {shlex.quote(str(output))}"]
    return partial(subprocess.run, command, check=True, env={**os.environ, "LC_ALL": "C"})


def builtin(job: Builtin, task: Task, buffer: str = AMPLE) -> Run:
    """Only a job's default form."""
    return _shell(PIPELINES[job.name].format(files=_files(task), sort=sort_command(buffer)), task.part())


def streaming(mapper: str, reducer: str, task: Task) -> Run:
    return _shell(f"{mapper} < {_files(task)} | {sort_command()} | {reducer}", task.part())


def converted(command: str, setup: Setup, task: Task) -> Run:
    """Has `command` turn the input into plain UTF-8 first, on the clock, for a peer that cannot read it."""
    require(command.split()[0])
    plain = task.scratch / "converted"
    plain.mkdir()
    convert = _shell(f"{command} {_files(task)}", plain / "data.txt")
    run = setup(task._replace(inputs=(plain,)))
    return lambda: (convert(), run())
