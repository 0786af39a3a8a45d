"""What looking at the user's code takes, for workers and for the compiler alike."""

from __future__ import annotations

import _thread
import contextlib
import functools
import os
import types
import warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_FILTERS = _thread.allocate_lock()
STANDARD_LIBRARY = (os.path.dirname(os.__file__) + os.sep, "<frozen ")
OWN = os.path.dirname(os.path.dirname(__file__)) + os.sep


@functools.cache
def is_library_path(path: str) -> bool:
    """rmr itself counts as a library."""
    folders = path.split(os.sep)
    return (
        path.startswith((*STANDARD_LIBRARY, OWN)) or "site-packages" in folders or "dist-packages" in folders
    )


def codes_in(code: types.CodeType) -> list[types.CodeType]:
    codes = [code]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return codes


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """For parsing again what has had its warnings. Two threads at once would leave the filters changed."""
    with _FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
