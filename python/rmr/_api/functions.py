"""The jobs on typed records. Those that call Python functions do so in worker processes."""

from __future__ import annotations

from rmr import _core
from rmr._api import reducers, signatures
from rmr._base.errors import require
from rmr._base.messages import Message
from rmr._base.options import Options, choice, flag, whole, with_options
from rmr._execute import driver
from rmr._execute.request import Callables, Request, folder_kernel
from rmr._inputs.listing import as_list
from rmr._inputs.readers import Reader, label

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any, Literal, TypeVar, overload

    from typing_extensions import Unpack

    from rmr._api.types import Input
    from rmr._base.keywords import Keywords, Path
    from rmr._base.tally import Tally
    from rmr._core import Values
    from rmr._inputs.listing import One
    from rmr._results.result import Result

    Function = Callable[[Any], Any]
    Reducer = Callable[[Any, Values[Any]], Any] | Function | reducers.Name | reducers.Quantile
    Column = str | int
    Key = Function | Column | Sequence[Column]
    BatchFormat = Literal["list", "arrow"]
    Item = TypeVar("Item")


@with_options
def mapreduce(
    input: Input,
    output: Path | None = None,
    *,
    mapper: Function | None = None,
    reducer: Reducer,
    combiner: Reducer | None = None,
    sort_values: bool | Function = False,
    partitioner: Callable[[Any, int], int] | None = None,
    setup: Callable[[], object] | None = None,
    batch: int | None = None,
    batch_format: BatchFormat = "list",
    **options: Unpack[Keywords],
) -> Result[tuple[Any, Any]]:
    """Maps records to `(key, value)` pairs, groups them by key, and reduces each group, in key order.

    `mapper(record)` returns a pair, an iterable of pairs, or None. `reducer(key, values)` returns the key's
    value, or yields pairs. It may also be "sum", "count", "min", "max", "mean", "first", "last", "list",
    "set", "count_distinct", "median", "stdev", `rmr.quantile(q)` or `rmr.top(k)`, which are faster because
    they combine early. `sort_values`, True or a key function, sorts each group; otherwise values come in
    input order. `setup`, `batch` and `batch_format` are as for `rmr.map`.

    >>> lines = rmr.records(["a b", "b"])
    >>> rmr.mapreduce(lines, mapper=lambda line: [(word, 1) for word in line.split()], reducer=sum).to_dict()
    {'a': 1, 'b': 2}
    """
    checked = Options(mapreduce, options)
    reducer, combiner = reducers.name_of(reducer), reducers.name_of(combiner)
    sort_key = sort_values if callable(sort_values) else None
    sorts_values = sort_key is not None or flag("sort_values", sort_values)
    if combiner is not None and reducers.is_named(reducer):
        raise ValueError(f"the reducer {reducer!r} already combines early; remove combiner=")
    if combiner is not None and sorts_values:
        raise ValueError(
            "a combiner would merge values before sort_values could sort them; remove one of the two"
        )
    if reducer is None:
        raise TypeError('mapreduce needs a reducer, such as "sum" or "list"; to only map, use rmr.map')
    roles = (("reducer", reducer), ("combiner", combiner))
    own = {role: one for role, one in roles if not reducers.is_named(one) and not reducers.is_maker(one)}
    check_functions(
        {
            "mapper": mapper,
            **own,
            "partitioner": partitioner,
            "sort_values function": sort_key,
            "setup": setup,
        }
    )
    callables, inputs = Callables(), as_list(input)
    step = mapped(mapper, callables, batch, batch_format)
    kernel = _core.Kernel(
        "group",
        aggregate=reducers.aggregate(reducer, callables, combiner, sorts_values),
        partitioner=callables.function("partitioner", partitioner),
        order={"sorted": callables.function("sort_values", sort_key)} if sorts_values else "input",
    )
    request = Request(
        "mapreduce", kernel, inputs, [step] * len(inputs), callables=callables, setup=setup, folds=True
    )
    return driver.run(request, output, checked)


if TYPE_CHECKING:

    @overload
    def map(
        input: Input,
        output: Path | None = None,
        *,
        mapper: Callable[[Any], list[Item] | Iterator[Item]],
        setup: Callable[[], object] | None = None,
        batch: int | None = None,
        batch_format: BatchFormat = "list",
        **options: Unpack[Keywords],
    ) -> Result[Item]: ...

    @overload
    def map(
        input: Input,
        output: Path | None = None,
        *,
        mapper: Function | None = None,
        setup: Callable[[], object] | None = None,
        batch: int | None = None,
        batch_format: BatchFormat = "list",
        **options: Unpack[Keywords],
    ) -> Result[Any]: ...


@with_options
def map(
    input: Input,
    output: Path | None = None,
    *,
    mapper: Function | None = None,
    setup: Callable[[], object] | None = None,
    batch: int | None = None,
    batch_format: BatchFormat = "list",
    **options: Unpack[Keywords],
) -> Result[Any]:
    """Applies `mapper` to each record on every core. Items come out in input order.

    The mapper returns None for no item, a list or other iterable for many, and anything else for one. With no
    mapper the records are kept as they are, which converts them to the output's format.

    With `batch`, the mapper gets up to that many records: a list, or for `batch_format="arrow"` a
    `pyarrow.RecordBatch`. It returns their items, or a data frame. `setup()` runs once in each worker, and
    what it returns or yields is `rmr.context.state`.

    >>> list(rmr.map(rmr.records(["a b", "", "c"]), mapper=str.split))
    ['a', 'b', 'c']
    """
    checked, callables, inputs = Options(map, options), Callables(), as_list(input)
    check_functions({"mapper": mapper, "setup": setup})
    steps = [mapped(mapper, callables, batch, batch_format)] * len(inputs)
    kernel = folder_kernel(checked) if checked.partition_by else _core.Kernel("map")
    request = Request(
        "map", kernel, inputs, steps, callables=callables, setup=setup, keeps_rows=mapper is None
    )
    return driver.run(request, output, checked)


def stored(
    one: One, mapper: Function | None, function: Any, keywords: Any, skipped: Tally, output: str | None = None
) -> Result:
    """Maps an input as the first step of the job `function`.

    Its bad records go to `skipped`, to be counted and reported once, with the job's own.
    """
    plain = {"partitions": 1, "output_format": "text", "output_compression": None}
    options, callables = (
        Options(function, {**keywords, **plain, "partition_by": None, "part_size": None, "reuse": False}),
        Callables(),
    )
    if not isinstance(one, Reader) and options.cluster is None:
        options.workers = 0

    def take_skipped(tally: Tally) -> None:
        count, tally.counters["bad_records"] = tally.counters["bad_records"], 0
        skipped.count([("bad_records", count), ("map_input_records", count)])
        skipped.bad += tally.bad
        tally.bad = []

    steps = [mapped(mapper, callables)]
    request = Request(
        "map",
        _core.Kernel("map"),
        [one],
        steps,
        callables=callables,
        keeps_rows=mapper is None,
        check=take_skipped,
    )
    return driver.run(request, output, options)


@with_options
def sort_by(
    input: Input,
    output: Path | None = None,
    *,
    key: Key,
    reverse: bool | Sequence[bool] = False,
    **options: Unpack[Keywords],
) -> Result:
    """Sorts any records, stably, by a function, a column, or a list of columns.

    A column is a dict's key or a tuple's index. `reverse` is one flag, or one for each column.

    >>> list(rmr.sort_by(rmr.records([("a", 1), ("c", 2), ("b", 2)]), key=[1, 0], reverse=[True, False]))
    [('b', 2), ('c', 2), ('a', 1)]
    """
    checked, inputs = Options(sort_by, options), as_list(input)
    flags = [flag("reverse", one) for one in (reverse if isinstance(reverse, list | tuple) else [reverse])]
    if len(flags) != 1 and not (isinstance(key, list | tuple) and len(key) == len(flags)):
        raise ValueError("reverse must be one flag, or a list with one flag for each column in key")
    return driver.run(sort_request("sort_by", inputs, key, flags, unique=False), output, checked)


def sort_request(name: str, inputs: list[One], key: Any, reverse: list[bool], unique: bool) -> Request:
    callables = Callables()
    step = "whole" if unique and key is None else keyed("key", key, callables)
    kernel = _core.Kernel("sort_by", reverse=reverse, unique=unique)
    return Request(name, kernel, inputs, [step] * len(inputs), callables=callables, keeps_rows=True)


def check_functions(functions: dict[str, Any]) -> None:
    for role, function in functions.items():
        if function is not None:
            signatures.check(role, function)


def mapped(
    mapper: Function | None, callables: Callables, batch: Any = None, batch_format: Any = "list"
) -> Any:
    """The step of a job that may have a mapper."""
    is_arrow = choice("batch_format", batch_format, ("list", "arrow")) == "arrow"
    if batch is None and is_arrow:
        raise ValueError(Message('`batch_format="arrow"` needs the size of a batch; pass `batch=10000`, say'))
    if batch is None:
        return "whole" if mapper is None else {"map": callables.function("mapper", mapper)}
    if mapper is None:
        raise ValueError(
            Message("`batch=` is how many records the mapper takes; pass `mapper=`, or remove it")
        )
    if is_arrow:
        require("pyarrow", "notebook", 'batch_format="arrow"')
    callables.batch = whole("batch", batch, 1)
    function = callables.function("mapper", mapper)
    return {"batch": {"function": function, "records": callables.batch, "is_arrow": is_arrow}}


def keyed(name: str, key: Any, callables: Callables) -> Any:
    if callable(key):
        signatures.check("key function", key)
        return {"key": callables.function("key", key)}
    columns = key if isinstance(key, list | tuple) else [key]
    if not columns or not all(isinstance(column, str | bytes | int) for column in columns):
        raise TypeError(
            f"{name} must be a function, a column's name or index, or a list of columns, not {key!r}"
        )
    return {"columns": [label(column) for column in columns]}
