"""A Dask cluster whose workers share nothing but a store."""

import contextlib
import os
import signal
import subprocess
import sys
from collections import Counter

import pytest
import rmr
from s3 import s3_server  # noqa: F401
from stores import on, started, store  # noqa: F401

# ruff: noqa: F811

# The machine's disk becomes read-only, and the temporary folders become the worker's own.
_APART = (
    'mount -t tmpfs none "$TMPDIR" && mount -t tmpfs none /var/tmp && mount -o remount,bind,ro / && exec "$@"'
)


@contextlib.contextmanager
def workers_apart(count, folder):
    """Gives a client, and its workers' processes."""
    distributed = pytest.importorskip("distributed")
    quiet = {
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(distributed.LocalCluster(n_workers=0, host="127.0.0.1", **quiet))
        client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        worker += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"]
        worker += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command, environment = (
            ["unshare", "-rm", "sh", "-c", _APART, "sh", *worker],
            {**os.environ, "TMPDIR": str(folder)},
        )
        processes = [stack.enter_context(subprocess.Popen(command, env=environment)) for _ in range(count)]
        for process in processes:
            stack.callback(process.kill)
        client.wait_for_workers(count, timeout=60)
        yield client, processes


@on("seaweedfs", "azurite")
@pytest.mark.parametrize("phase", ["map", "reduce"])
def test_a_job_outlives_a_worker(store, tmp_path, phase):
    text = "".join(f"{number * 7919 % 50_021} common\n" for number in range(200_000))
    store.write({"in/a": text, "in/b": text})
    (tmp_path / "the driver's").touch()
    with workers_apart(3, tmp_path) as (client, processes):
        assert not any(client.run(os.path.exists, str(tmp_path / "the driver's")).values())
        victim = processes[0].pid

        def die_in(current):
            if current == phase and os.getpid() == victim:
                os.kill(victim, signal.SIGKILL)

        with rmr.mapreduce(
            f"{store.url}/in",
            f"{store.url}/out",
            mapper=lambda line: die_in("map") or [(word, 1) for word in line.split()],
            reducer=lambda word, ones: die_in("reduce") or sum(ones),
            cluster=client,
            tmp_dir=f"{store.url}/tmp",
            storage_options=store.options,
        ) as result:
            assert processes[0].wait(10) == -signal.SIGKILL and result.counters["failed_tasks"] == 1
    counts = sorted(Counter((text * 2).split()).items())
    expected = "".join(f"{word}\t{count}\n" for word, count in counts).encode()
    found = store.read("out/")
    assert [*found] == ["_SUCCESS", "part-r-00000"] and hash(found["part-r-00000"]) == hash(expected)
    # SeaweedFS goes on listing the emptied folder itself.
    assert store.read("tmp/").keys() <= {""}
