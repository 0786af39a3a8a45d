"""What is known of an input's columns before its rows are read: from footers, folders' names and headers."""

from __future__ import annotations

from rmr import _core
from rmr._base.errors import input_error
from rmr._storage import hive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class Columns:
    """The rows' `names`, if known, and the types that they came with. A name may have several."""

    def __init__(self, names: list[str] | None, fields: list[_core.Field], are_guessed: bool = False) -> None:
        self.names, self.fields = names, fields
        # Whether each column has one known type.
        self.is_exact = bool(names) and not are_guessed and names == [field.name for field in fields]


def distinct(fields: Iterable[_core.Field]) -> list[_core.Field]:
    """In the order in which their names first appear."""
    by_name: dict[str, list[_core.Field]] = {}
    for field in fields:
        same = by_name.setdefault(field.name, [])
        same += [] if field in same else [field]
    return [field for same in by_name.values() for field in same]


def of_parquet(
    footers: _core.Footers, files: list[str], folders: list[list[str]], wanted: list[str] | None
) -> tuple[Columns, hive.Cells]:
    """`folders` are those below the input's path, for each file. Also returns the cells that they give."""
    typed: dict[str, list[_core.Field]] = {}
    for field in footers.fields:
        typed.setdefault(field.name, []).append(field)
    fields, cells = hive.columns(footers, folders)
    for field in fields:
        typed[field.name] = distinct([*typed.get(field.name, []), field])
    orders = ([field.name for field in table] for table in footers.recorded)
    names = (
        next((order for order in orders if {*order} == typed.keys()), [*typed]) if wanted is None else wanted
    )
    for name in names:
        if name not in typed and any(footers.rows):
            raise input_error(files[0], None, f"columns= names {name!r}, but the columns are {[*typed]}")
    columns = Columns(names, [field for name in names for field in typed.get(name, ())])
    return columns, cells
