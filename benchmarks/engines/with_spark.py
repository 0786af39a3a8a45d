"""PySpark's RDDs, on loopback."""

import atexit
import heapq
import os
import sys
from collections.abc import Callable
from importlib import import_module
from operator import add
from pathlib import Path
from typing import Any

from .. import functions
from ..jobs import PAGERANK_ROUNDS, MapReduce
from ..task import CORES, Run, Task
from .text_output import write_pairs
from .with_shell import require

LOOPBACK = "127.0.0.1"
SETTINGS = {
    "spark.driver.bindAddress": LOOPBACK,
    "spark.driver.host": LOOPBACK,
    "spark.driver.memory": "8g",
    "spark.executor.memory": "4g",
    "spark.master.rest.enabled": "false",
    "spark.python.worker.memory": "4g",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def _start(master: str, slots: int) -> Any:
    import pyspark

    require("java")
    home = Path(pyspark.__file__).parent
    scala = next(home.glob("jars/spark-core_*")).name.removeprefix("spark-core_").split("-")[0]
    os.environ.update(
        PYSPARK_PYTHON=sys.executable,
        SPARK_HOME=str(home),
        SPARK_LOCAL_DIRS=os.environ["TMPDIR"],
        SPARK_LOCAL_IP=LOOPBACK,
        SPARK_SCALA_VERSION=scala,
    )
    context = pyspark.SparkContext(master, "benchmark", conf=pyspark.SparkConf().setAll(SETTINGS.items()))
    atexit.register(context.stop)
    context.setLogLevel("ERROR")
    context.parallelize([functions.__name__] * slots, slots).foreach(import_module)
    return context


def local() -> Any:
    return _start(f"local[{CORES}]", CORES)


def cluster() -> Any:
    return _start("local-cluster[2,1,4096]", 2)


def _write_sorted(pairs: Any, task: Task) -> None:
    """Faster than `sortByKey`, which samples and shuffles again."""
    write_pairs(heapq.merge(*pairs.mapPartitions(sorted).glom().collect()), task)


def mapreduce(job: MapReduce, task: Task, start: Callable[[], Any] = local) -> Run:
    pairs, reducer = start().textFile(str(task.input)).flatMap(job.mapper), job.reducer
    if job.additive:
        return lambda: _write_sorted(pairs.reduceByKey(add, CORES), task)
    return lambda: _write_sorted(pairs.groupByKey(CORES).map(lambda kv: (kv[0], reducer(*kv))), task)


def join(task: Task) -> Run:
    """Spark is spared the sort that rmr's output has."""
    context = local()
    left, right = (context.textFile(str(side)).map(lambda line: line.split("\t", 1)) for side in task.inputs)

    def run() -> None:
        lines = left.join(right, CORES).map(lambda kv: f"{kv[0]}\t{kv[1][0]}\t{kv[1][1]}")
        lines.saveAsTextFile(str(task.output))

    return run


def pagerank(task: Task) -> Run:
    """Links are cached, and partitioned like the ranks so that the joins need no shuffle."""
    edges = local().textFile(str(task.input)).map(functions.edge)

    def run() -> None:
        links = edges.groupByKey(CORES).mapValues(list).cache()
        ranks = links.map(functions.first_rank, preservesPartitioning=True)
        for _ in range(PAGERANK_ROUNDS):
            shares = links.join(ranks, CORES).flatMap(functions.rank_shares)
            ranks = shares.reduceByKey(add, CORES).mapValues(functions.damp)
        _write_sorted(ranks, task)

    return run
