"""Turns a regular expression into the tree that src/compile/regex runs, through Python's own parser."""

from __future__ import annotations

import functools
import importlib
import re
import sys

from rmr._base.code import without_warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PARSER: Any = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
_FLAGS = int(re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE | re.ASCII | re.UNICODE)
# These match ASCII letters when case is ignored.
_FOLDING_TO_ASCII = (0x130, 0x131, 0x17F, 0x212A)


class _Unfit(Exception):
    pass


@functools.lru_cache(maxsize=1024, typed=True)
def translate(pattern: str | bytes, flags: int) -> dict[str, Any] | str:
    """The fields of `Syntax`, or else what the pattern has that is not compiled."""
    try:
        with without_warnings():
            parsed = _PARSER.parse(pattern, flags)
        flags = int(parsed.state.flags) | (re.ASCII if isinstance(pattern, bytes) else 0)
        parts = _Translation().parts(parsed, flags, repeats=False, forbids="")
    except _Unfit as unfit:
        return str(unfit)
    except (re.error, ValueError, OverflowError, RecursionError):
        return "a mistake"
    return {"parts": parts, "groups": parsed.state.groups - 1, "names": [*parsed.state.groupdict.items()]}


class _Translation:
    def __init__(self) -> None:
        # The groups that have surely matched by now, and will not again.
        self._settled: set[int] = set()
        self._choices = 0

    def parts(self, items: Any, flags: int, repeats: bool, forbids: str) -> list[Any]:
        """`forbids` says why a group may not stand here, if it may not."""
        if flags & ~_FLAGS:
            raise _Unfit("the flag LOCALE or DEBUG")
        return [
            part for code, value in items for part in self._part(str(code), value, flags, repeats, forbids)
        ]

    def _optional(self, items: Any, flags: int, repeats: bool, forbids: str) -> list[Any]:
        self._choices += 1
        parts = self.parts(items, flags, repeats, forbids)
        self._choices -= 1
        return parts

    def _part(self, code: str, value: Any, flags: int, repeats: bool, forbids: str) -> list[Any]:
        # What such a group keeps from a round that failed differs between versions of Python.
        in_choice = forbids or ("a group that only some rounds of a repeat match" if repeats else "")
        if code in ("LITERAL", "NOT_LITERAL", "IN", "ANY"):
            return [{"one": _members(code, value, flags)}]
        if code == "AT":
            return [{"at": _position(str(value), flags)}]
        if code == "BRANCH":
            return [{"either": [self._optional(branch, flags, repeats, in_choice) for branch in value[1]]}]
        if code == "SUBPATTERN":
            number, added, removed, inner = value
            if added & (re.ASCII | re.UNICODE) or (number and forbids):
                raise _Unfit(forbids or "a change of ASCII in a part")
            parts = self.parts(inner, (flags | added) & ~removed, repeats, forbids)
            self._settled.update([] if self._choices else [number])
            return [{"group": (number, parts)}] if number else parts
        if code in ("MAX_REPEAT", "MIN_REPEAT"):
            least, most, inner = value
            if most > 1 and not inner.getwidth()[0]:
                raise _Unfit("a repeat of what may be empty")
            if code == "MIN_REPEAT" and most > 1:
                in_choice = in_choice or "a group in a lazy repeat"
            parts = self._optional(inner, flags, repeats or most > 1, in_choice)
            return [
                {"repeat": (least, None if most == _PARSER.MAXREPEAT else most, code == "MAX_REPEAT", parts)}
            ]
        if code in ("ASSERT", "ASSERT_NOT"):
            direction, inner = value
            if direction < 0 and len({*inner.getwidth()}) > 1:
                raise _Unfit("a mistake")
            parts = self._optional(inner, flags, repeats, "a group in a look-around")
            return [{"look": (inner.getwidth()[0] if direction < 0 else 0, code == "ASSERT", parts)}]
        if code == "GROUPREF" and value in self._settled and not flags & re.IGNORECASE:
            return [{"again": value}]
        raise _Unfit(
            "such a back-reference" if code == "GROUPREF" else "a conditional, atomic or possessive part"
        )


def _position(name: str, flags: int) -> Any:
    if name.endswith("BOUNDARY"):
        return {"word_edge": (name == "AT_BOUNDARY", bool(flags & re.ASCII))}
    lines = ("line_start", "line_end") if flags & re.MULTILINE else ("start", "last_line_end")
    return {
        "AT_BEGINNING": lines[0],
        "AT_END": lines[1],
        "AT_BEGINNING_STRING": "start",
        "AT_END_STRING": "end",
    }[name]


def _members(code: str, value: Any, flags: int) -> dict[str, Any]:
    newline = [] if flags & re.DOTALL else [("LITERAL", 10)]
    listed: Any = value if code == "IN" else newline if code == "ANY" else [("LITERAL", value)]
    items = [(str(kind), one) for kind, one in listed]
    ranges: list[Any] = [
        (one, one) if kind == "LITERAL" else one for kind, one in items if kind in ("LITERAL", "RANGE")
    ]
    categories = [str(one) for kind, one in items if kind == "CATEGORY"]
    ignores_case = bool(flags & re.IGNORECASE) and code != "ANY"
    if ignores_case and any(first <= one <= last for first, last in ranges for one in _FOLDING_TO_ASCII):
        raise _Unfit("IGNORECASE on a letter whose other case is ASCII")
    return {
        "ranges": ranges,
        "categories": [(name.rpartition("_")[2].lower(), "_NOT_" not in name) for name in categories],
        "is_negated": code in ("NOT_LITERAL", "ANY") or any(kind == "NEGATE" for kind, _ in items),
        "ignores_case": ignores_case,
        "is_ascii": bool(flags & re.ASCII),
    }
