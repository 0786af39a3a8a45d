"""MapReduce for Python with a Rust core.

>>> import rmr
>>> rmr.wordcount(rmr.records(["to be or", "not to be"])).top(2)
[('be', 2), ('to', 2)]

Every job takes `(input, output=None, *, ...)`, runs when called, and returns a `Result`. All take these
options too: `workers`, `memory`, `partitions`, `overwrite`, `encoding`, `errors`, `output_format`,
`output_compression`, `max_bad_records`, `progress`, `tmp_dir`, `storage_options` and `cluster`.
"""

from collections.abc import Sequence as _Sequence

from . import _core
from ._arrays import arrays
from ._builtin import distinct, sort, sort_lines, wordcount
from ._core import Values
from ._errors import Error, InputError, JobError
from ._functions import join, map, mapreduce, sort_by
from ._readers import csv, files, jsonl, pairs, parquet, records
from ._reducers import top
from ._result import Result
from ._streaming import streaming
from ._tally import BadRecord

__version__ = _core.VERSION
__all__ = [
    "BadRecord",
    "Error",
    "InputError",
    "JobError",
    "Result",
    "Values",
    "arrays",
    "context",
    "csv",
    "distinct",
    "files",
    "join",
    "jsonl",
    "map",
    "mapreduce",
    "pairs",
    "parquet",
    "records",
    "sort",
    "sort_by",
    "sort_lines",
    "streaming",
    "top",
    "wordcount",
]

context = _core.Context()
_Sequence.register(Values)
