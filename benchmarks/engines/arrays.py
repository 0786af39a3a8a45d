"""NumPy, pandas and Polars on pairs that are already in memory."""

from typing import Any

from ..task import Columns, Run, Task


def load(task: Task) -> Columns:
    import numpy

    return Columns(*(numpy.load(task.input / f"{name}.npy") for name in Columns._fields))


def _sorted(task: Task) -> Columns:
    keys, values = load(task)
    order = keys.argsort()
    return Columns(keys[order], values[order])


def _series(columns: Columns) -> Any:
    import pandas

    return pandas.Series(columns.values, index=columns.keys, copy=False)


def _from_series(series: Any) -> Columns:
    return Columns(series.index.to_numpy(), series.to_numpy())


def _frame(columns: Columns) -> Any:
    import polars

    return polars.LazyFrame(columns._asdict())


def _from_frame(frame: Any) -> Columns:
    return Columns(*(column.to_numpy() for column in frame.collect()))


def pandas_sum(task: Task) -> Run:
    series = _series(load(task))
    return lambda: _from_series(series.groupby(series.index.to_numpy()).sum())


def polars_sum(task: Task) -> Run:
    frame = _frame(load(task))
    return lambda: _from_frame(frame.group_by("keys").sum().sort("keys"))


def pandas_top(count: int, task: Task) -> Run:
    series = _series(_sorted(task))
    return lambda: _from_series(series.nlargest(count))


def polars_top(count: int, task: Task) -> Run:
    frame = _frame(_sorted(task))
    return lambda: _from_frame(frame.sort("values", "keys", descending=[True, False]).head(count))


def numpy_copy(task: Task) -> Run:
    """The least that handing over two arrays can cost."""
    keys, values = _sorted(task)
    return lambda: Columns(keys.copy(), values.copy())
