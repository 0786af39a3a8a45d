"""Compiled format specifications and templates."""

from decimal import Decimal

import pytest

from .support import FLOATS, INTS, TEXTS
from .tables import check, joined, mutated, rows


def made_of(*parts):
    return lambda chance: "".join(chance.choice(part.split("|")) for part in parts)


def any_float(chance):
    plain = round(chance.uniform(-10, 10), chance.randint(0, 5)) * 10.0 ** chance.randint(-7, 18)
    return chance.choice(FLOATS) if chance.random() < 0.3 else plain


ALIGN, SIGN, WIDTH, PLACES = (
    "|||||<|>|^|=|*^|é>|0=|0<",
    "|||+|-| ",
    "|||1|7|7|12|08|08|003",
    "||.0|.1|.2|.3|.17",
)
FIELDS = "{0} {1!r} {a} {0[0]} {1:>4} {a[k]} {{ }} é {b} {0!s:{a[k]}} {1.real}"
POOLS = {
    "n": [*INTS, 10**30, True],
    "x": any_float,
    "s": TEXTS,
    "d": [Decimal(text) for text in "0 0.00 1.005 -2.5 1234567.891 1e3 0e2 1e-9 -0.004 999.995".split()],
    "v": [1, -2.5, "é", None, True, (1,), [1, "a"], {"k": 3}, b"a", Decimal("1.50")],
    "whole": made_of(ALIGN, SIGN, "||#", WIDTH, "||||,|_", "||d|d|x|X|o|b|f|.1e|%"),
    "real": made_of(ALIGN, SIGN, WIDTH, "|||,|_", PLACES, "||f|F|e|E|g|G|%"),
    "fixed": made_of(ALIGN, SIGN, WIDTH, "||,", "|f|.0f|.2f|.5f|.1%"),
    "textual": made_of(ALIGN, WIDTH, PLACES, "|s"),
    "wild": joined([*"<>^=+- #0019,_.sdxfeg%nzcé\0"], 5),
    "percent": made_of("|é%%", "%", "|||-|+| |0|-0|+0| +", "||1|9", "||||.|.0|.3", "s|r|d|i|f|e|g|G|x|X|o"),
    "fields": lambda chance: mutated(chance, "".join(chance.choices(FIELDS.split(), k=2)), "{}![].:0r"),
}
TABLE = r"""
    format(n, whole)
    format(x, real)
    format(d, fixed)
    format(s, textual)
    [format(one, wild) for one in [(n, x, d, s)[len(wild) % 4]]]
    format(v), f"{v} {v!s:>9} {x!r} {x:.2f} {n:05d} {s!r:^{n % 20}}"
    str(x), repr(x), str(n), str(d), hex(n), oct(n), bin(n)
    percent % n
    percent % x
    percent % (v,)
    "%s and %5s" % (v, s), "%(a)s %(b)06.2f" % {"a": v, "b": x}
    "%s" % v
    "%(k)s" % v
    fields.format(s, v, a={"k": 3})
    "{} {:{}} {!r}".format(v, x, real, s), "{k}".format_map({"k": v})
"""


@pytest.mark.parametrize("row", rows(TABLE))
def test_agrees_with_cpython(row):
    check(row, POOLS)
