"""Pairs from NumPy arrays."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from rmr import _core
from rmr._base.errors import require
from rmr._base.options import whole

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from numpy.typing import ArrayLike, NDArray

    # NumPy's letter for the kind, a flat native array, and a string's width or a time's unit.
    Column = tuple[str, NDArray[Any], int]

# Arrays are converted this many bytes at a time, so that a strided or mapped one is never copied whole.
_SLICE_BYTES = 4 << 20
_WIDEST = {"i": "i8", "u": "u8", "f": "f8", "b": "u1"}


class Arrays:
    def __init__(self, keys: NDArray[Any], values: NDArray[Any]) -> None:
        self.keys, self.values = keys, values
        self._is_native: bool | None = None

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice) -> Arrays:
        return Arrays(self.keys[rows], self.values[rows])

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        for part in self._slices():
            yield from zip(_objects(part.keys), _objects(part.values), strict=True)

    def head(self, n: int = 10) -> list[tuple[Any, Any]]:
        """The first `n` pairs."""
        return [*self[: whole("n", n, 0)]]

    def __repr__(self) -> str:
        return f"<rmr.arrays of {len(self)} pairs: {self.keys.dtype}, {self.values.dtype}>"

    @property
    def row_bytes(self) -> int:
        return max(self.keys.itemsize + self.values.itemsize, 1)

    @property
    def is_native(self) -> bool:
        """Whether the engine can read both arrays without making objects."""
        if self._is_native is None:
            self._is_native = _is_native(self.keys) and _is_native(self.values)
        return self._is_native

    def _slices(self) -> Iterator[Arrays]:
        step = max(_SLICE_BYTES // self.row_bytes, 1)
        return (self[start : start + step] for start in range(0, len(self), step))

    def _native_slices(self) -> Iterator[tuple[int, Column, Column]] | None:
        """Called by the engine."""
        if not self.is_native:
            return None
        return ((len(part), _column(part.keys), _column(part.values)) for part in self._slices())


def _is_native(array: NDArray[Any]) -> bool:
    import numpy

    kind = array.dtype.kind
    if array.ndim > 1 or isinstance(array, numpy.ma.MaskedArray):
        return False
    if kind == "M":
        return numpy.datetime_data(array.dtype) in [(unit, 1) for unit in _core.INSTANT_UNITS]
    if kind == "U":
        return not _has_surrogates(array)
    return kind == "S" or (kind in _WIDEST and array.itemsize <= 8)


def _has_surrogates(strings: NDArray[Any]) -> bool:
    """The engine's strings are UTF-8, which has no form for the surrogates in undecodable file names."""
    step = max(_SLICE_BYTES // max(strings.itemsize, 1), 1)
    slices = (_column(strings[start : start + step])[1] for start in range(0, len(strings), step))
    return any(points.max(initial=0) >= 0xD800 and (points >> 11 == 0xD800 >> 11).any() for points in slices)


def _column(array: NDArray[Any]) -> Column:
    import numpy

    kind = array.dtype.kind
    flat = numpy.require(array, _WIDEST.get(kind) or array.dtype.newbyteorder("="), ["C", "A", "E"])
    if kind == "M":
        return kind, flat.view("i8"), _core.INSTANT_UNITS.index(numpy.datetime_data(array.dtype)[0])
    if kind in "US":
        point = numpy.dtype("u4" if kind == "U" else "u1")
        return kind, flat.view(point), flat.itemsize // point.itemsize
    return kind, flat, 0


def _objects(array: NDArray[Any]) -> Any:
    # `tolist` would turn times in nanoseconds into integers, and rows into lists.
    return array if array.dtype.kind in "Mm" or array.ndim > 1 else array.tolist()


def exact_array(cells: Sequence[Any]) -> NDArray[Any]:
    """An array of objects, unless one NumPy type holds every cell as it is. NumPy would coerce them."""
    import numpy

    types = set(map(type, cells))
    if types == {int}:
        least, most = min(cells), max(cells)
        for dtype in (numpy.int64, numpy.uint64):
            if numpy.iinfo(dtype).min <= least and most <= numpy.iinfo(dtype).max:
                return numpy.array(cells, dtype)
    are_numpy = all(kind is numpy.ndarray or issubclass(kind, numpy.generic) for kind in types)
    if types in ({float}, {bool}) or (are_numpy and len({(cell.dtype, cell.shape) for cell in cells}) <= 1):
        return numpy.array(cells)
    return numpy.fromiter(cells, object, len(cells))


def _is_buffer(column: Any) -> bool:
    return isinstance(column, memoryview | bytearray) or hasattr(column, "typecode")


def _as_array(column: Any) -> NDArray[Any]:
    numpy = require("numpy", "notebook", "rmr.arrays")
    if (
        isinstance(column, Sequence)
        and not isinstance(column, str | bytes | range)
        and not _is_buffer(column)
    ):
        return exact_array(column)
    # Asked by NumPy, Polars pads each string to the longest. Asked itself, it gives objects.
    array: NDArray[Any] = column.to_numpy() if hasattr(column, "to_list") else numpy.asanyarray(column)
    to_list = getattr(column, "to_pylist", None) or getattr(column, "to_list", None)
    if to_list is None or isinstance(getattr(column, "dtype", None), numpy.dtype):
        return array
    # A data frame's column with gaps: NumPy has rounded its integers to floats, or holds `pandas.NA`.
    if array.dtype.kind == "O" or (array.dtype.kind == "f" and numpy.isnan(array).any()):
        gap = getattr(sys.modules.get("pandas"), "NA", None)
        return exact_array([None if cell is gap else cell for cell in to_list()])
    return array


def arrays(keys: ArrayLike, values: ArrayLike) -> Arrays:
    """Pairs from two arrays of one length, as an input or as what a mapper returns.

    Integers, floats, booleans, strings and datetimes are read with no Python call for each element. With a
    named reducer and no mapper, the job runs on threads and the arrays are not copied. Other arrays work
    an element at a time; the rows of a two-dimensional `values` are arrays. Lists and the columns of data
    frames are taken too, with None for their gaps.

    Functions see Python's own numbers and strings, and NumPy's times. A masked cell is None; NaN and NaT stay
    as they are.

    >>> rmr.mapreduce(rmr.arrays([2, 1, 2], [0.5, 1.0, 2.0]), reducer="sum").to_dict()
    {1: 1.0, 2: 2.5}
    """
    both = [_as_array(keys), _as_array(values)]
    if both[0].ndim != 1 or both[1].ndim == 0 or len(both[0]) != len(both[1]):
        shapes = " and ".join(str(array.shape) for array in both)
        raise ValueError(
            f"rmr.arrays needs one-dimensional keys and as many values, but the shapes are {shapes}"
        )
    return Arrays(*both)
