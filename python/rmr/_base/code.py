"""Tells whose code a function is, and what code lies inside it."""

from __future__ import annotations

import functools
import os
import types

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
