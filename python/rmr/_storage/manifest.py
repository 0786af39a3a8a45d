"""The file that says what a saved output holds. docs/format.md describes it."""

from __future__ import annotations

import json
import zlib

from rmr._base.errors import InputError, input_error
from rmr._storage.output import MANIFEST, is_job_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._storage.shelf import Shelf

    Manifest = dict[str, Any]

VERSION = 1
_LARGEST = 1 << 30
_FILES = [(str, int)]
# What each field must be: a type, a list of such, a list with one for each item, or a dict of such.
_FORM: Any = {
    "job": str,
    "records": int,
    "digest": str,
    "parts": _FILES,
    "store": {"kind": str, "files": _FILES},
    "classes": [{"number": str, "module": str, "name": str, "kind": str, "fields": list}],
    "kept_types": str,
    "set_types": str,
    "columns": [str],
    "counters": [(str, int)],
    "bad_records": [(str, int | None, str, bool, str)],
    "reuse": [(str, str)],
}
_STORES: Any = {
    "rmr": {"marker": str, "pickled": bool},
    "lines": {"layout": str, "bytes": bool},
    "parquet": {"columns": [str]},
}


def _checksum(content: bytes) -> bytes:
    return b"%08x" % zlib.crc32(content)


def _framed(content: bytes) -> bytes:
    return b'{"format": "rmr", "version": %d, "checksum": "%s", "content":\n%s\n}\n' % (
        VERSION,
        _checksum(content),
        content,
    )


def encode(manifest: Manifest) -> bytes:
    return _framed(json.dumps(manifest).encode())


def damaged(path: str) -> InputError:
    return input_error(path, None, "the output is damaged; restore it from a copy, or run its job again")


def read(output: Shelf) -> Manifest | None:
    """None if the output has none."""
    path = f"{output.path}/{MANIFEST}"
    if (text := output.read(MANIFEST, _LARGEST)) is None:
        return None
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError):
        raise damaged(path) from None
    if _fits(whole, {"version": int}) and whole["version"] > VERSION:
        cause = (
            f"the output has version {whole['version']} of rmr's format, and this rmr reads up to {VERSION}"
        )
        raise input_error(path, None, f"{cause}; upgrade rmr")
    if text != _framed(text.partition(b"\n")[2][:-3]) or not _fits(whole, {"content": _FORM}):
        raise damaged(path)
    manifest: Manifest = whole["content"]
    store = manifest["store"]
    names = [name for name, _ in manifest["parts"] + store["files"]]
    if not (
        store["kind"] in _STORES and _fits(store, _STORES[store["kind"]]) and all(map(is_job_file, names))
    ):
        raise damaged(path)
    return manifest


def _fits(value: Any, form: Any) -> bool:
    if isinstance(form, dict):
        return type(value) is dict and all(
            name in value and _fits(value[name], own) for name, own in form.items()
        )
    if isinstance(form, list):
        return type(value) is list and all(_fits(item, form[0]) for item in value)
    if isinstance(form, tuple):
        return type(value) is list and len(value) == len(form) and all(map(_fits, value, form))
    return isinstance(value, form) and (form is not int or abs(value) <= 1 << 63)
