"""Starts one run and watches the memory of its whole process tree."""

import json
import os
import pickle
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from .results import Sample
from .task import Setup, Task, UnavailableError

ROOT = Path(__file__).resolve().parent.parent
SAMPLE_SECONDS = 0.02
SAMPLES_PER_SEARCH = 5  # Finding descendants costs far more than reading their sizes.


class RunFailedError(Exception):
    """A contender crashed. The message is what it printed."""


def peak_memory(child: subprocess.Popen[bytes]) -> int:
    """The largest sampled sum of resident sizes. Returns once the child and all that it started are gone."""
    root = psutil.Process(child.pid)
    tree, peak, ticks = [root], 0, 0
    try:
        while child.poll() is None:
            if ticks % SAMPLES_PER_SEARCH == 0:
                tree = [root, *root.children(recursive=True)]
            total = 0
            for process in tree:
                with suppress(psutil.NoSuchProcess):
                    total += process.memory_info().rss
            peak, ticks = max(peak, total), ticks + 1
            time.sleep(SAMPLE_SECONDS)
    finally:
        for process in psutil.wait_procs(tree, timeout=3)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    return peak


def run_once(setup: Setup, task: Task) -> Sample:
    report, log = task.scratch.with_name("report.json"), task.scratch.with_name("log.txt")
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path, "TMPDIR": str(task.scratch)}
    command = [sys.executable, "-m", "benchmarks.child", str(report)]
    with log.open("wb") as printed:
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=printed, stderr=printed, env=environment, cwd=task.scratch
        )
    with child.stdin as request:
        pickle.dump((setup, task), request)
    sampled = peak_memory(child)
    if child.returncode:
        raise RunFailedError(log.read_text(errors="replace").strip() or f"exit status {child.returncode}")
    figures = json.loads(report.read_text())
    if "skipped" in figures:
        raise UnavailableError(figures["skipped"])
    sample = Sample(**figures)
    return sample._replace(memory=max(sample.memory, sampled))
