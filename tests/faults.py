"""Runs jobs in processes of their own, where they can be signalled, killed and given limits."""

import contextlib
import functools
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

PRELUDE = "import os, signal, sys, time, rmr\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
# The promises are one second and two. This much more is allowed for a loaded machine.
PATIENCE = 10


@contextlib.contextmanager
def started(script, folder, *, prefix=(), **environment):
    """A Python process in `folder`, whose stdout and stderr are one text pipe."""
    command = [*prefix, sys.executable, "-u", "-c", PRELUDE + textwrap.dedent(script)]
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, **environment},
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def run(script, folder, **options):
    """The lines that a script prints. It must succeed."""
    with started(script, folder, **options) as process:
        printed, _ = process.communicate(timeout=150)
    assert process.returncode == 0, printed
    return printed.splitlines()


@functools.cache
def _can_mount(command):
    return subprocess.run(["sh", "-c", command], capture_output=True).returncode == 0


def own_mounts():
    """A prefix for `started` that lets the script mount things, unseen by the rest of the machine."""
    if not _can_mount("unshare -rm mount -t tmpfs none /mnt"):
        pytest.skip("mounting is not allowed here")
    return ["unshare", "-rm"]


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def is_running(process):
    """Takes a `psutil.Process`. A zombie that a container's first process never collects is dead."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def names(folder):
    return sorted(os.listdir(folder))


def contents(folder):
    """The files directly in a folder, or None if there is no folder."""
    if not os.path.isdir(folder):
        return None
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def first_time(flag):
    """True for one caller only, in whichever process."""
    try:
        os.mkdir(flag)
    except FileExistsError:
        return False
    return True
