"""Arrays, results, joins and chained jobs."""

from functools import partial

from .. import compare
from ..engines import arrays, with_rmr, with_spark
from ..row import Row
from ..targets import faster
from .common import JOIN

SUM_PEERS = {"pandas": arrays.pandas_sum, "polars": arrays.polars_sum}
SUM_TARGETS = [faster(2, "pandas"), faster(1.5, "polars")]
TOP_PEERS = {"pandas": partial(arrays.pandas_top, 10), "polars": partial(arrays.polars_top, 10)}

ROWS = [
    Row("arrays-few-keys", ["pairs-few-keys"], with_rmr.sum_arrays, SUM_PEERS, SUM_TARGETS),
    Row("arrays-many-keys", ["pairs-many-keys"], with_rmr.sum_arrays, SUM_PEERS, SUM_TARGETS),
    Row("top", ["pairs-distinct"], partial(with_rmr.top, 10), TOP_PEERS, [faster(1)]),
    Row("to-numpy", ["pairs-distinct"], with_rmr.to_numpy, references={"numpy-copy": arrays.numpy_copy}),
    Row(
        "join",
        ["orders", "customers"],
        partial(with_rmr.builtin, JOIN),
        {"pyspark": with_spark.join},
        [faster(4)],
        comparison=compare.UNORDERED,
    ),
    Row("pagerank", ["edges"], with_rmr.pagerank, {"pyspark": with_spark.pagerank}, [faster(4)]),
]
