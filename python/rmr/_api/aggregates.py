"""`rmr.group_by`, and the columns of the rows that it gives."""

from __future__ import annotations

from rmr import _core
from rmr._api import reducers
from rmr._api.functions import check_functions, mapped
from rmr._base.errors import JobError, shown
from rmr._base.options import UNLIMITED, Options, with_options
from rmr._execute import driver
from rmr._execute.request import Callables, Request
from rmr._inputs.columns import Columns, distinct
from rmr._inputs.listing import as_list
from rmr._inputs.readers import label

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any, Literal

    from typing_extensions import Unpack

    from rmr._api.functions import BatchFormat, Column, Function
    from rmr._api.types import Input
    from rmr._base.keywords import Keywords, Path
    from rmr._base.tally import Tally
    from rmr._inputs.listing import Listing, One
    from rmr._results.result import Result

    Aggregate = Literal["count"] | tuple[Column, reducers.Name | reducers.Quantile | reducers.Top | Function]

_EXAMPLE = 'as in: aggregates={"orders": "count", "paid": ("price", "sum")}'


@with_options
def group_by(
    input: Input,
    output: Path | None = None,
    *,
    mapper: Function | None = None,
    key: Column | Sequence[Column],
    aggregates: Mapping[str, Aggregate],
    setup: Callable[[], object] | None = None,
    batch: int | None = None,
    batch_format: BatchFormat = "list",
    **options: Unpack[Keywords],
) -> Result[dict[str, Any]]:
    """Gives a dict for each group of rows, in key order: the columns of `key`, then the `aggregates`.

    The rows are the records, or the items of `mapper`. An aggregate is "count", or a column and a reducer:
    one that `rmr.mapreduce` has a name for, or a function of the column's values. As in SQL, cells of None
    are passed over. `setup`, `batch` and `batch_format` are as for `rmr.map`.

    >>> rows = rmr.records([{"town": "Ely", "age": 30}, {"town": "Ely", "age": 41}])
    >>> list(rmr.group_by(rows, key="town", aggregates={"people": "count", "usual": ("age", "median")}))
    [{'town': 'Ely', 'people': 2, 'usual': 35.5}]
    """
    checked, inputs, callables = Options(group_by, options), as_list(input), Callables()
    check_functions({"mapper": mapper, "setup": setup})
    keys, own = _key_columns(key), _aggregates(aggregates)
    # The columns of a file have names of text.
    names = [*(str(one) if checked.has_columns and isinstance(one, int) else one for one in keys), *own]
    for name in {name for name in names if names.count(name) > 1}:
        raise ValueError(
            f"the column {name!r} would appear twice; name it once in key, and give aggregates other names"
        )
    step = mapped(mapper, callables, batch, batch_format)
    planned = [
        (column, reducers.aggregate(reducer, callables, column=column)) for column, reducer in own.values()
    ]
    request = _GroupBy(inputs, step, callables, setup, keys, planned, names)
    return driver.run(request, output, checked)


def _is_column(thing: Any) -> bool:
    return isinstance(thing, str | bytes | int) and not isinstance(thing, bool)


def _key_columns(key: Any) -> list[Any]:
    columns = [*key] if isinstance(key, list | tuple) else [key]
    if not all(map(_is_column, columns)):
        advice = "; to group by what a function gives, add that as a column in mapper=" * callable(key)
        raise TypeError(f"key must be a column's name or index, or a list of columns, not {key!r}{advice}")
    return columns


def _aggregates(given: Any) -> dict[str, tuple[Any, Any]]:
    """Each with its column, which a count of rows lacks, and its reducer."""
    if not hasattr(given, "items") or not all(isinstance(name, str) for name in given):
        raise TypeError(f"aggregates must be a dict by the names of the new columns, {_EXAMPLE}")
    if not given:
        raise ValueError(f"group_by needs an aggregate, {_EXAMPLE}; for the keys alone, use rmr.distinct")
    own: dict[str, tuple[Any, Any]] = {}
    for name, one in given.items():
        if one is len or (isinstance(one, str) and one == "count"):
            own[name] = None, "count"
        elif isinstance(one, tuple | list) and len(one) == 2 and _is_column(one[0]) and one[1] is not None:
            own[name] = one[0], reducers.name_of(one[1])
            if not reducers.is_named(own[name][1]) and not reducers.is_maker(one[1]):
                check_functions({"aggregate function": one[1]})
        else:
            raise TypeError(
                f'the aggregate {name!r} must be "count" or (column, reducer), not {one!r}, {_EXAMPLE}'
            )
    return own


class _GroupBy(Request):
    def __init__(
        self,
        inputs: list[One],
        step: Any,
        callables: Callables,
        setup: Callable[[], object] | None,
        keys: list[Any],
        aggregates: list[tuple[Any, dict[str, Any]]],
        names: list[Any],
    ) -> None:
        kernel = _core.Kernel(
            "group_by",
            key=[*map(label, keys)],
            aggregates=[(None if column is None else label(column), own) for column, own in aggregates],
            names=[*map(label, names)],
        )
        steps = [step] * len(inputs)
        super().__init__(
            "group_by", kernel, inputs, steps, callables=callables, setup=setup, check=self._check
        )
        self._is_mapped, self._names = step != "whole", names
        # What each of the output's columns is made of, and how.
        self._sources = [*((column, None) for column in keys), *aggregates]
        # In the order of the engine's `Picks`.
        self._picked = [*dict.fromkeys(column for column, _ in self._sources if column is not None)]

    def columns_used(self, index: int) -> set[str] | None:
        return None if self._is_mapped else {*self._picked}

    def _check(self, tally: Tally) -> None:
        for at, column in enumerate(self._picked if tally.counters["map_output_records"] else ()):
            if ("column", str(at)) not in tally.seen:
                raise JobError(f"no record has the column {column!r}; check its name in aggregates=")

    def output_columns(self, listing: Listing, is_table: bool) -> list[Columns]:
        headers, count = int(not self._is_mapped), len(self.inputs)
        known = [listing.columns(index, headers) for index in range(count)]
        if not self._is_mapped and self._absent(known):
            # The first header need not be like the others.
            known = [listing.columns(index, UNLIMITED) for index in range(count)]
            for column in self._absent(known):
                present = shown([*dict.fromkeys(name for one in known for name in one.names or ())])
                raise JobError(f"there is no column {column!r}; choose among {present}")
        fields = [field for one in known for field in one.fields]
        typed = [
            self._types(name, column, aggregate, fields)
            for name, (column, aggregate) in zip(self._names, self._sources, strict=True)
            if isinstance(name, str)
        ]
        names = self._names if len(typed) == len(self._names) else None
        return [Columns(names, [field for own in typed for field in own], are_guessed=self._is_mapped)]

    def _absent(self, known: list[Columns]) -> list[Any]:
        are_known = all(one.names for one in known)
        return [
            column
            for column in self._picked
            if are_known and all(column not in (one.names or ()) for one in known)
        ]

    def _types(self, name: str, column: Any, aggregate: Any, fields: list[_core.Field]) -> list[_core.Field]:
        """Those that a column of the output gets if its values fit."""
        if aggregate and (aggregate["counts"] or aggregate["fold"] == "distinct"):
            return [*filter(None, [_core.Field.converted(name, "int")])]
        own = [field for field in fields if field.name == column and (name == column or not self._is_mapped)]
        if not aggregate or (name == column and aggregate["fold"] == "sum"):
            return distinct(field.placed(name, bool(aggregate)) for field in own)
        return distinct(filter(None, (field.folded(name, aggregate["fold"]) for field in own)))
