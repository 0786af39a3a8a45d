"""Real schedulers on loopback, each with two workers of one slot."""

import contextlib
import multiprocessing
import os
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

# Workers start before any test's fixtures, and must never look for credentials beyond what a job passes.
_ENVIRONMENT = {"AWS_EC2_METADATA_DISABLED": "true"}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


@contextlib.contextmanager
def _environment(**variables):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {**_ENVIRONMENT, **variables}.items():
            patch.setenv(name, str(value))
        yield


@contextlib.contextmanager
def threads(folder):
    with ThreadPoolExecutor(2) as pool:
        yield pool


@contextlib.contextmanager
def processes(folder):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@contextlib.contextmanager
def dask(folder):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(folder),
        env={**_ENVIRONMENT, "TMPDIR": str(folder)},
    )
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@contextlib.contextmanager
def spark(folder):
    pyspark = pytest.importorskip("pyspark")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java 17 or later, and there is no `java` on PATH")
    from pyspark.sql import SparkSession

    home = Path(pyspark.__file__).parent
    scala = next(home.glob("jars/scala-library-*.jar")).name.removeprefix("scala-library-")
    # Spark puts its workers' folders in its home, so it gets one of links.
    for name in ("bin", "jars", "python"):
        os.symlink(home / name, folder / name)
    (folder / "RELEASE").touch()
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    with _environment(
        SPARK_HOME=folder,
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_LOCAL_HOSTNAME="127.0.0.1",
        SPARK_SCALA_VERSION=scala.rpartition(".")[0].rpartition(".")[0],
        PYSPARK_PYTHON=sys.executable,
        TMPDIR=folder,
    ):
        session = (
            SparkSession.builder.master("local-cluster[2,1,1024]")
            .config("spark.ui.enabled", "false")
            .config("spark.ui.showConsoleProgress", "false")
            .config("spark.driver.extraJavaOptions", quick_start)
            .config("spark.executor.extraJavaOptions", quick_start)
            .getOrCreate()
        )
    with session:
        yield session
