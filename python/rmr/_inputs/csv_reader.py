"""`rmr.csv`: its options, and the conversions of its cells."""

from __future__ import annotations

import sys

from rmr import _core
from rmr._base.options import flag, whole
from rmr._inputs.readers import JOB_DEFAULT, Reader, label

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping, Sequence
    from typing import Any

    from rmr._inputs.readers import Enrol, Paths


class _DefaultText(str):
    """An option that the user did not choose, and that a file may therefore call into doubt."""


class _DefaultCount(int):
    """The same, for a number."""


_COMMA, _QUOTE, _NO_LINES = _DefaultText(","), _DefaultText('"'), _DefaultCount(0)


class CsvReader(Reader):
    def __init__(
        self, path: Paths, encoding: Any, errors: Any, types: dict[Any, Any], **dialect: Any
    ) -> None:
        super().__init__("csv", _core.Format("csv", types=[], **dialect), path, encoding, errors)
        self._types, self._dialect = types, dialect

    def format(self, enrol: Enrol) -> _core.Format:
        types = []
        for column, given in self._types.items():
            conversion, convert = _conversion(given)
            types.append(
                {"label": label(column), "conversion": conversion, "callable": enrol(convert, not conversion)}
            )
        return _core.Format("csv", types=types, **self._dialect)

    def field(self, name: str, places: int | None) -> _core.Field | None:
        """The column's likely type. `places` are those of its first cells, if they are decimals."""
        conversion, _ = _conversion(self._types.get(name, str))
        return _core.Field.converted(name, conversion, places) if conversion else None


def csv(
    path: Paths,
    delimiter: str = _COMMA,
    header: bool = True,
    skip: int = _NO_LINES,
    types: Mapping[Any, Callable[..., Any]] | None = None,
    *,
    quote: str | None = _QUOTE,
    escape: str | None = None,
    comment: str | None = None,
    null_values: Collection[str] = (),
    names: Sequence[str] | None = None,
    encoding: str | None = JOB_DEFAULT,
    errors: str = JOB_DEFAULT,
) -> Reader:
    """Rows as dicts of `str`, or as lists if there is no `header` and there are no `names`.

    `skip` passes over lines at the top of each file. Blank rows are dropped, as are lines that start with
    `comment`. `types` converts columns, by name or else by index, and makes their empty cells None, as
    `null_values` do any cell. `int`, `float`, `bool`, `str`, `Decimal`, `date` and `datetime` are read in
    Rust. A space after the `delimiter`, as in ", ", drops the spaces that follow each one.

    Names and cells otherwise keep their spaces and case. Times are in ISO 8601, and `bool` reads true, false,
    yes, no, 1 and 0. A `comment` has up to 8 bytes.

    Rows of bare delimiters are counted as "CSV.Blank rows". A repeat of a header of two columns or more is
    dropped, and counted as "CSV.Repeated headers". A totals row is an ordinary row.

    A row is bad if two stray quotes seem to enclose other rows: pass `quote=None` if quotes are plain text,
    or `quote='"'` if a cell does hold such lines. Two around very little text pass for one quoted cell.

    The first 20 rows of each file are checked for another delimiter, spaces before quotes, a repeated name
    and a title. Pass `delimiter=","` or `skip=0` if the file is right after all. A title with as many filled
    cells as the table has columns can pass for the header.
    """
    skips_spaces = isinstance(delimiter, str) and delimiter[1:] == " " and delimiter[0] != " "
    delimiter = delimiter[0] if skips_spaces else delimiter
    signs = {"delimiter": delimiter, "quote": quote, "escape": None if escape == quote else escape}
    for name, sign in signs.items():
        is_one = isinstance(sign, str) and len(sign) == 1 and (sign.isascii() or name == "delimiter")
        if (sign is not None or name == "delimiter") and not (
            is_one and sign not in ("\r", "\n") and [*signs.values()].count(sign) == 1
        ):
            kind = "character" if name == "delimiter" else "ASCII character or None"
            raise ValueError(
                f"{name} must be one {kind}, no line break, and unlike the other signs, not {sign!r}"
            )
    if comment is not None and not (isinstance(comment, str) and 0 < len(comment.encode()) <= 8):
        raise ValueError(f'comment must be what such a line starts with, such as "#", not {comment!r}')
    for column, convert in (types or {}).items():
        if not isinstance(column, str | bytes | int):
            raise TypeError(f"the keys of types must be names of columns, or their indexes, not {column!r}")
        if not callable(convert):
            raise TypeError(f"types[{column!r}] must be a function such as int or float, not {convert!r}")
    names = None if names is None else _strings("names", names)
    if names is not None and len({*names}) < max(len(names), 1):
        raise ValueError(f"names must be one for each column, all different, not {names!r}")
    return CsvReader(
        path,
        encoding,
        errors,
        dict(types or {}),
        delimiter=None if delimiter is _COMMA else delimiter,
        skips_spaces=skips_spaces,
        quoting="default" if quote is _QUOTE else "never" if quote is None else {"with": ord(quote)},
        escape=None if signs["escape"] is None else ord(signs["escape"]),
        comment=comment,
        has_header=flag("header", header) and names is None,
        skip=None if skip is _NO_LINES else whole("skip", skip, 0),
        names=names,
        null_values=_strings("null_values", null_values),
    )


def _strings(name: str, given: Any) -> list[str]:
    if isinstance(given, str) or not hasattr(given, "__iter__"):
        raise TypeError(f"{name} must be a list of strings, such as [{given!r}]")
    strings = list(given)
    if not all(isinstance(one, str) for one in strings):
        raise TypeError(f"{name} must be a list of strings, not {strings!r}")
    return strings


def _conversion(given: Any) -> tuple[str | None, Callable[[str], Any]]:
    """The engine's name for a type, if it has one, and the function for the cells that the engine leaves."""
    known: list[tuple[Any, str | None, Any]] = [
        (str, "str", str),
        (int, "int", int),
        (float, "float", float),
        (bool, "bool", _truth),
    ]
    if decimal := sys.modules.get("decimal"):
        known.append((decimal.Decimal, "decimal", _decimal))
    if datetime := sys.modules.get("datetime"):
        for kind, name in [(datetime.date, "date"), (datetime.datetime, "datetime"), (datetime.time, None)]:
            known += [(spelling, name, _Iso(kind)) for spelling in (kind, kind.fromisoformat)]
    return next(((name, convert) for kind, name, convert in known if given == kind), (None, given))


class _Iso:
    """Stands in for a type of date or time. Like the types of numbers, it allows spaces around a cell."""

    def __init__(self, kind: Any) -> None:
        self._kind = kind

    def __call__(self, cell: str) -> Any:
        return self._kind.fromisoformat(cell.strip())


def _decimal(cell: str) -> Any:
    """Stands in for `Decimal`, which makes a NaN of any text if the caller's context does not trap that."""
    import decimal

    try:
        return decimal.Decimal(cell, decimal.Context(traps=[decimal.InvalidOperation]))
    except decimal.InvalidOperation:
        raise ValueError("expected a number such as -1234.50") from None


def _truth(cell: str) -> bool:
    """Stands in for `bool`, to which "False" is true."""
    word = cell.strip().lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError("expected true, false, yes, no, 1 or 0")
    return word in ("true", "yes", "1")
