"""`rmr.join`, and the columns of the rows that it merges."""

from __future__ import annotations

import functools
import os

from rmr import _core
from rmr._api.functions import keyed, stored
from rmr._base.errors import JobError
from rmr._base.options import UNLIMITED, Options, choice, flag, with_options
from rmr._base.tally import Tally
from rmr._execute import driver
from rmr._execute.request import Callables, Request, Staged
from rmr._inputs.columns import Columns, distinct
from rmr._inputs.csv_reader import CsvReader
from rmr._inputs.listing import as_list
from rmr._inputs.readers import Frame, ParquetReader
from rmr._results.result import Result
from rmr._storage.output import Standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from typing_extensions import Unpack

    from rmr._api.functions import Key
    from rmr._api.types import Input
    from rmr._base.keywords import Keywords, Path
    from rmr._inputs.listing import Listing, One
    from rmr._storage.output import Output


@with_options
def join(
    left: Input,
    right: Input,
    output: Path | None = None,
    *,
    on: Key | tuple[Key | None, Key | None] | None = None,
    how: Literal["inner", "left", "right", "outer", "semi", "anti"] = "inner",
    merge: bool = False,
    **options: Unpack[Keywords],
) -> Result:
    """Joins two inputs of any size by key, giving `(key, (left_value, right_value))` in key order.

    The inputs are pairs, or records keyed by `on`: a column, a list of columns or a function, or a tuple
    with one of those for each side. A missing side is None. None and NaN keys match nothing.

    With `merge`, each match is one flat dict. A join column with one name appears once, any other name that
    both sides have gets `_right`, and a missing side's columns are None.

    `how="semi"` gives the left records that have a match, and "anti" those that have none, each once and as
    it is.

    >>> list(rmr.join(rmr.records([("a", 1), ("b", 2)]), rmr.records([("a", "x")]), how="left"))
    [('a', (1, 'x')), ('b', (2, None))]
    """
    checked, sides = Options(join, options), [as_list(left), as_list(right)]
    choice("how", how, ("inner", "left", "right", "outer", "semi", "anti"))
    if isinstance(on, tuple) and len(on) != 2:
        raise ValueError("a tuple in on= has one key for each side; for several columns, pass a list")
    keys = on if isinstance(on, tuple) else (on, on)
    callables = Callables()
    left_step, right_step = ("whole" if key is None else keyed("on", key, callables) for key in keys)
    is_filter = how in ("semi", "anti")
    if is_filter and keys[0] is None:
        # A pair is kept whole, with its own spelling of the key.
        left_step = keyed("on", 0, callables)
    steps = [left_step] * len(sides[0]) + [right_step] * len(sides[1])
    keeps = (how in ("left", "outer"), how in ("right", "outer"))
    pairing = {"left": {"is_matched": how == "semi"}} if is_filter else {"pairs": keeps}
    fields = {"left_inputs": len(sides[0]), "pairing": pairing}
    if flag("merge", merge) and is_filter:
        raise ValueError(f"how={how!r} gives the left records as they are; remove merge=True")
    if is_filter:
        request: Request = _Filter(sides, keys[1], steps, callables, fields)
    elif merge:
        if any(key is None for key in keys):
            raise ValueError("merge=True joins rows; name the column that they share with on=")
        request = _Merge(sides, keys, steps, callables, fields, options)
    else:
        kernel = _core.Kernel("join", merged=None, **fields)
        request = Request(
            "join", kernel, sides[0] + sides[1], steps, callables=callables, check=_check_key_kinds
        )
    return driver.run(request, output, checked)


class _Filter(Request):
    """Gives records of the left side, and takes only keys of the right."""

    def __init__(
        self,
        sides: list[list[One]],
        right_key: Any,
        steps: list[Any],
        callables: Callables,
        fields: dict[str, Any],
    ) -> None:
        kernel, inputs = _core.Kernel("join", merged=None, **fields), sides[0] + sides[1]
        super().__init__(
            "join", kernel, inputs, steps, callables=callables, keeps_rows=True, check=_check_key_kinds
        )
        self._count, self._right_key = len(sides[0]), right_key

    def columns_used(self, index: int) -> set[str] | None:
        key = self._right_key
        return (
            None
            if index < self._count or callable(key)
            else {*(key if isinstance(key, list | tuple) else [key])}
        )

    def output_columns(self, listing: Listing, is_table: bool) -> list[Columns]:
        return super().output_columns(listing, is_table)[: self._count]

    def planned_inputs(self, listing: Listing, names: list[str] | None) -> list[_core.Input]:
        return super().planned_inputs(listing, names)[: self._count] + listing.inputs[self._count :]


class _Merge(Request):
    """Every row gets all columns of both sides, so those must be known before the first is written."""

    def __init__(
        self,
        sides: list[list[One]],
        keys: Any,
        steps: list[Any],
        callables: Callables,
        fields: dict[str, Any],
        keywords: Any,
    ) -> None:
        skipped = Tally()
        inputs = [
            one
            if _tells_columns(one)
            else Staged(one, functools.partial(stored, one, None, join, keywords, skipped))
            for side in sides
            for one in side
        ]
        super().__init__(
            "join", None, inputs, steps, callables=callables, check=_check_key_kinds, earlier=skipped
        )
        left, right = (
            [] if callable(key) else key if isinstance(key, list | tuple) else [key] for key in keys
        )
        self._alike = [name for name, other in zip(left, right, strict=False) if name == other]
        self._fields, self._count = fields, len(sides[0])

    def arguments(self) -> object:
        return "merged", self._fields

    def kernel(
        self, listing: Listing, scratch: Any, output: Output | None, partitions: int
    ) -> tuple[_core.Kernel, int]:
        known = [listing.columns(index, headers=UNLIMITED) for index in range(len(self.inputs))]
        self._known = known[: self._count], known[self._count :]
        names = [
            _names(one) if columns.names is None else columns.names
            for one, columns in zip(self.inputs, known, strict=True)
        ]
        left, right = self._sides = [
            [*dict.fromkeys(name for own in side for name in own)]
            for side in (names[: self._count], names[self._count :])
        ]
        self._shared = [name for name in self._alike if name in left and name in right]
        self._renamed, on_left, taken = {}, {*left}, {*left, *right}
        for name in right:
            new = name
            while name in on_left and name not in self._shared and new in taken:
                new += "_right"
            self._renamed[name] = new
            taken.add(new)
        self._names = [*left, *(new for name, new in self._renamed.items() if name not in self._shared)]
        merged = {"sides": self._sides, "shared": self._shared, "names": self._names}
        return _core.Kernel("join", merged=merged, **self._fields), partitions

    def output_columns(self, listing: Listing, is_table: bool) -> list[Columns]:
        keeps_left, keeps_right = self._fields["pairing"]["pairs"]
        left, right = ([field for one in side for field in one.fields] for side in self._known)
        fields = [field.placed(field.name, keeps_right) for field in left]
        for field in right:
            # A shared column takes the right's value only where the left is missing.
            if field.name not in self._shared or keeps_right:
                fields.append(
                    field.placed(
                        self._renamed.get(field.name, field.name), keeps_left or field.name in self._shared
                    )
                )
        are_exact = all(one.is_exact and one.fields == side[0].fields for side in self._known for one in side)
        return [Columns(self._names, distinct(fields), are_guessed=not are_exact)]

    def planned_inputs(self, listing: Listing, names: list[str] | None) -> list[_core.Input]:
        return [
            one.with_columns(self._sides[index >= self._count]) for index, one in enumerate(listing.inputs)
        ]


def _tells_columns(one: One) -> bool:
    """Whether its columns can be found without using its records up."""
    if isinstance(one, CsvReader):
        return not any(map(_is_pipe, one.paths))
    return isinstance(one, ParquetReader | Frame | Result)


def _is_pipe(path: Any) -> bool:
    return isinstance(path, Standard) or (
        os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    )


def _names(one: One) -> list[str]:
    if not isinstance(one, Result):
        raise ValueError(
            f"merge=True joins rows whose columns have names, which those of {one!r} lack; map them to "
            "dicts first"
        )
    names = one._stored().scan(_core.usable_cores()).names()
    if names is None:
        from rmr._host.conversions import row

        names = [*dict.fromkeys(name for record in one for name in row(record))]
    return names


def _check_key_kinds(tally: Tally) -> None:
    left, right = (
        {kind for subject, kind in tally.seen if subject == side} for side in ("left_key", "right_key")
    )
    if left and right and not left & right:
        raise JobError(
            f"the left keys are {' or '.join(sorted(left))} and the right keys are "
            f"{' or '.join(sorted(right))}, "
            'so nothing can match; convert one side, with on= or with rmr.csv(..., types={"id": int})'
        )
