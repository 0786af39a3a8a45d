"""Pairs from NumPy arrays."""

from __future__ import annotations

from . import _core
from ._errors import require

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

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice) -> Arrays:
        return Arrays(self.keys[rows], self.values[rows])

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        for part in self._slices():
            yield from zip(_objects(part.keys), _objects(part.values), strict=True)

    def __repr__(self) -> str:
        return f"<rmr.arrays of {len(self)} pairs: {self.keys.dtype}, {self.values.dtype}>"

    @property
    def row_bytes(self) -> int:
        return max(self.keys.itemsize + self.values.itemsize, 1)

    @property
    def is_native(self) -> bool:
        """Whether the engine can read both arrays without making objects."""
        return _is_native(self.keys) and _is_native(self.values)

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
    return kind in "US" or (kind in _WIDEST and array.itemsize <= 8)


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


def arrays(keys: ArrayLike, values: ArrayLike) -> Arrays:
    """Pairs from two arrays of one length, as an input or as what a mapper returns.

    Integers, floats, booleans, strings and datetimes are read with no Python call for each element. With a
    named reducer and no mapper, the job runs on threads and the arrays are not copied. Other arrays work
    an element at a time; the rows of a two-dimensional `values` are arrays.

    >>> rmr.mapreduce(rmr.arrays([2, 1, 2], [0.5, 1.0, 2.0]), reducer="sum").to_dict()
    {1: 1.0, 2: 2.5}
    """
    numpy = require("numpy", "notebook", "rmr.arrays")
    both = [numpy.asanyarray(array) for array in (keys, values)]
    if both[0].ndim != 1 or both[1].ndim == 0 or len(both[0]) != len(both[1]):
        shapes = " and ".join(str(array.shape) for array in both)
        raise ValueError(
            f"rmr.arrays needs one-dimensional keys and as many values, but the shapes are {shapes}"
        )
    return Arrays(*both)
