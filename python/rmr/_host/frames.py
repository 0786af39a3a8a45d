"""Data frames that come into a job: as its input, or from a mapper that takes batches."""

from __future__ import annotations

import sys

from rmr import _core
from rmr._base.errors import require

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_frame(thing: object) -> bool:
    """A `Result` and a pandas `Series` can give Arrow too, but iterate as what they hold."""
    is_series = hasattr(thing, "iloc") and getattr(thing, "ndim", 2) == 1
    return hasattr(thing, "__arrow_c_stream__") and not is_series and not hasattr(thing, "bad_records")


def opened(frame: Any) -> _core.Frame:
    _refuse_objects(frame)
    try:
        return _core.Frame(frame)
    except (TypeError, ValueError, NotImplementedError) as error:
        advice = 'give each column one type, or pass its rows, as in rmr.records(frame.to_dict("records"))'
        raise TypeError(f"the data frame has no form in Arrow ({error}); {advice}") from error


def _refuse_objects(frame: Any) -> None:
    """Polars gives Arrow the addresses of Python objects, as bytes that nothing marks."""
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(frame, polars.DataFrame | polars.Series):
        return
    is_column = isinstance(frame, polars.Series)
    for name, kind in [(frame.name, frame.dtype)] if is_column else frame.schema.items():
        if kind == polars.Object:
            records = "series.to_list()" if is_column else "frame.iter_rows(named=True)"
            raise TypeError(
                f"the column {name!r} holds Python objects, which have no form in Arrow; "
                f"drop or convert it, or pass rmr.records({records})"
            )


def record_batch(stream: Any) -> Any:
    pyarrow = require("pyarrow", "notebook", 'batch_format="arrow"')
    return pyarrow.RecordBatchReader.from_stream(stream).read_next_batch()


def batch_items(returned: Any) -> Any:
    """An array stands for its rows here, where from a mapper of one record it is one item."""
    if is_frame(returned):
        return opened(returned)
    if hasattr(returned, "to_pylist"):
        return returned.to_pylist()
    if hasattr(returned, "__array__") and getattr(returned, "ndim", 0) > 0:
        # As a list, NumPy's times in nanoseconds would be plain integers.
        is_plain = returned.ndim == 1 and getattr(returned.dtype, "kind", "") not in ("m", "M")
        return returned.tolist() if is_plain else [*returned]
    return returned
