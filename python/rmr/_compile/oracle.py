"""What compiled code asks of this very Python: see `Oracle` in src/compile/machine.rs."""

from __future__ import annotations

import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# In the order of `Trait` in src/compile/unicode.rs.
TRAITS = [
    *(str.isalpha, str.isalnum, str.isdecimal, str.isdigit, str.isnumeric, str.isspace),
    *(str.islower, str.isupper, str.istitle, str.isprintable),
]
_DAY = 86_400
# Each level takes a few kilobytes of a thread's stack.
_DEEPEST = 150


def characters(first: int) -> list[dict[str, Any]]:
    import unicodedata

    def describe(letter: str) -> dict[str, Any]:
        cases = [letter.lower(), letter.upper(), letter.title(), letter.casefold()]
        decompositions = [unicodedata.normalize("NFD", letter), unicodedata.normalize("NFKD", letter)]
        category = unicodedata.category(letter)
        # Only marks and Hangul's letters ever join what comes before them, but for a few vowel signs.
        may_join = (
            category[0] == "M"
            or "\u1100" <= letter <= "\u11ff"
            or letter >= "\U00011000"
            and category == "Lo"
        )
        return {
            "traits": sum(test(letter) << bit for bit, test in enumerate(TRAITS)),
            "cases": cases if cases != [letter] * 4 else [],
            "category": category,
            "combining": unicodedata.combining(letter),
            "decompositions": decompositions if decompositions != [letter] * 2 else [],
            "composes": may_join or unicodedata.normalize("NFC", letter) != letter,
        }

    return [describe(chr(code)) for code in range(first, first + 256)]


def pattern(text: bytes, is_bytes: bool, flags: int) -> dict[str, Any] | None:
    from rmr._compile import patterns

    syntax = patterns.translate(text if is_bytes else text.decode(), flags)
    return None if isinstance(syntax, str) else syntax


def utc_offset(day: int) -> tuple[int, bool] | None:
    try:
        around = [time.localtime(day * _DAY + hours * 3600) for hours in range(-48, 73, 12)]
    except (OSError, OverflowError):
        return None
    found = {(moment.tm_gmtoff, moment.tm_isdst > 0) for moment in around}
    return found.pop() if len(found) == 1 else None


def habits() -> dict[str, Any]:
    """The fields of `Habits` in src/compile/ir.rs."""
    csv, depth, frame = sys.modules.get("_csv"), 0, sys._getframe()
    while frame.f_back:
        depth, frame = depth + 1, frame.f_back
    names = time.strftime("%a %A %b %B %p", (2001, 5, 2, 13, 0, 0, 2, 122, 0))
    return {
        "minor_version": sys.version_info.minor,
        "decimal": _decimal_context(),
        "is_english": names == "Wed Wednesday May May PM" and _has_english_locale(),
        "csv_field_limit": max(csv.field_size_limit(), 0) if csv else 128 << 10,
        # A call here may be two in Python, which must not run out first.
        "depth": max(min((sys.getrecursionlimit() - depth) // 3 - 20, _DEEPEST), 8),
    }


def _has_english_locale() -> bool:
    locale = sys.modules.get("_locale")
    return not locale or locale.setlocale(locale.LC_TIME).partition(".")[0] in ("C", "POSIX", "en_US")


def _decimal_context() -> tuple[int, str] | None:
    if "decimal" not in sys.modules:
        return 28, "ROUND_HALF_EVEN"
    decimal = sys.modules["decimal"]
    context = decimal.getcontext()
    traps = {signal for signal, is_set in context.traps.items() if is_set}
    is_plain = (
        traps == {decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow} and context.capitals
    )
    has_room = not context.clamp and min(context.Emax, -context.Emin) >= 999
    return (min(context.prec, 1000), context.rounding) if is_plain and has_room else None
