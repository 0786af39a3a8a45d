"""Python jobs on warm clusters of two workers, on loopback."""

from functools import partial

from ..engines import with_dask, with_rmr, with_spark
from ..jobs import MapReduce
from ..row import Row
from ..targets import faster, within
from .common import MAIN_PYTHON

CLUSTERS = {"dask": with_dask.cluster, "spark": with_spark.cluster}


def _row(name: str, data: str, job: MapReduce, cluster: str) -> Row:
    return Row(
        f"{name}-on-{cluster}",
        [data],
        partial(with_rmr.on_cluster, job, CLUSTERS[cluster]),
        {
            "pyspark": partial(with_spark.mapreduce, job, start=with_spark.cluster),
            "dask": partial(with_dask.mapreduce, job, start=with_dask.cluster),
        },
        [faster(4), within(1.5, "seconds", "rmr-local")],
        {"rmr-local": partial(with_rmr.mapreduce, job, workers=2)},
    )


ROWS = [_row(name, *job, cluster) for name, job in MAIN_PYTHON.items() for cluster in CLUSTERS]
