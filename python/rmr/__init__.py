"""MapReduce for Python with a Rust core.

>>> import rmr
>>> rmr.wordcount(rmr.records(["to be or", "not to be"])).top(2)
[('be', 2), ('to', 2)]

Every job takes `(input, output=None, *, ...)`, runs when called, and returns a `Result`. `help()` on any
of them lists the options that they share.
"""

from collections.abc import Sequence as _Sequence

from rmr import _core
from rmr._api.aggregates import group_by
from rmr._api.builtin import distinct, sort, sort_lines, wordcount
from rmr._api.functions import map, mapreduce, sort_by
from rmr._api.joins import join
from rmr._api.loading import load
from rmr._api.reducers import quantile, top
from rmr._api.streaming import streaming
from rmr._base.errors import Error, InputError, JobError
from rmr._base.tally import BadRecord
from rmr._core import Values
from rmr._host.arrays import arrays
from rmr._inputs import looking as _looking
from rmr._inputs.csv_reader import csv
from rmr._inputs.readers import files, jsonl, pairs, parquet, records, text
from rmr._results.result import Result

__version__ = _core.VERSION
__all__ = [
    "BadRecord",
    "Error",
    "Input",
    "InputError",
    "JobError",
    "Options",
    "Result",
    "Values",
    "arrays",
    "context",
    "csv",
    "distinct",
    "files",
    "group_by",
    "join",
    "jsonl",
    "load",
    "map",
    "mapreduce",
    "pairs",
    "parquet",
    "quantile",
    "records",
    "sort",
    "sort_by",
    "sort_lines",
    "streaming",
    "text",
    "top",
    "wordcount",
]

context = _core.Context()
_Sequence.register(Values)
_looking.install()

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rmr._api.types import Input
    from rmr._base.keywords import Keywords as Options
else:

    def __getattr__(name: str) -> object:
        """These two need `typing`, which is slow to import."""
        if name not in ("Input", "Options"):
            raise AttributeError(f"module 'rmr' has no attribute {name!r}")
        from rmr._api.types import Input
        from rmr._base.keywords import Keywords

        return Input if name == "Input" else Keywords
