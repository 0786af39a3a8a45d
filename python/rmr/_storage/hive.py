"""The columns that the names of Hive's folders give, as `year=2024` does."""

from __future__ import annotations

import os

from rmr import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # For each file, the name and the tokens of each cell.
    Cells = list[list[tuple[str, bytes]]]

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def columns(footers: _core.Footers, folders: list[list[str]]) -> tuple[list[_core.Field], Cells]:
    """`folders` are those below the input's path, for each file. A column that every file has is left out."""
    texts = [*map(_hive_cells, folders)]
    in_every_file = {field.name for field in footers.fields} - {*footers.partial}
    fields, tokens = [], {}
    for name in dict.fromkeys(name for own in texts for name in own if name not in in_every_file):
        values = {own[name] for own in texts if own.get(name) is not None}
        recorded = [
            field.placed(name, True) for table in footers.recorded for field in table if field.name == name
        ]
        guess = _core.Field.converted(name, "int" if all(map(_is_integer, values)) else "str")
        # A type that rmr recorded holds if it suits every folder. Other programs may have added some.
        for field in filter(None, [*recorded, guess]):
            tokens[name] = {text: field.folder_cell(text, None) for text in values}
            if all(tokens[name].values()):
                fields.append(field)
                break
    none = _core.Codec.encode_plain(None)
    return fields, [[(name, tokens[name].get(own.get(name)) or none) for name in tokens] for own in texts]


def folders_below(base: str, file: str) -> list[str]:
    return file.replace(os.sep, "/").split("/")[base.replace(os.sep, "/").rstrip("/").count("/") + 1 : -1]


def _hive_cells(folders: list[str]) -> dict[str, Any]:
    cells = {}
    for name, found, value in (folder.partition("=") for folder in folders):
        if name and found:
            cells[_unescaped(name)] = None if value == _HIVE_NULL else _unescaped(value)
    return cells


def _unescaped(text: str) -> str:
    if "%" not in text:
        return text
    from urllib.parse import unquote_to_bytes

    try:
        return unquote_to_bytes(text).decode()
    except UnicodeError:
        return text


def _is_integer(text: Any) -> bool:
    """Only if it prints back unchanged, which a postal code such as 02134 does not."""
    digits = text.removeprefix("-")
    return len(digits) < 20 and digits.isdecimal() and str(int(text)) == text and abs(int(text)) < 2**63
