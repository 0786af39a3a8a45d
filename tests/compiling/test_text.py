"""Compiled operations on strings and bytes."""

import pytest

from .support import BYTES, TEXTS
from .tables import check, joined, lists, rows

PIECES = [*"aab,  \n\r\tAé日😀ßǅ1_-'\x1c\x85\xa0\u2028", "ab", "\r\n", "é" * 70]
POOLS = {
    "s": lambda chance: chance.choice(TEXTS) if chance.random() < 0.4 else joined(PIECES, 8)(chance),
    "t": [*PIECES, "", "aa", " a", "é,"],
    "b": [*BYTES, b"a,b,,a", b"A b\r\nc\x0b", b"\xf0\x9f\x98", b"a\xc3"],
    "c": [b"a", b",", b" ", b"\xff", b"a,", b""],
    "i": [0, 1, 2, 3, 5, -1, -2, -4, 9, 80, -80],
    "j": [None, 0, 1, 2, 4, -1, -2, -3, 100, -100, 2**63 - 1, -(2**63)],
    "u": lambda chance: chr(chance.choice([chance.randrange(0x600), chance.randrange(0x1E00, 0x2200)])),
    "words": lists(PIECES),
    "codec": ["utf-8", "UTF8", "ascii", "latin-1"],
    "errors": ["strict", "ignore", "replace"],
    "form": ["NFC", "NFD", "NFKC", "NFKD"],
}
TABLE = r"""
    s.strip(), s.lstrip(), s.rstrip(), s.strip(t), s.lstrip(t), s.rstrip(t)
    b.strip(), b.lstrip(c), b.rstrip(c), b.lower(), b.upper(), b.isalpha(), b.isalnum(), b.isdigit(), b.hex()
    s.startswith(t), s.endswith(t), s.startswith((t, t2), j), s.endswith(t, j, j2), s.startswith(t, j, j2)
    s.removeprefix(t), s.removesuffix(t), t in s
    s.find(t), s.rfind(t), s.find(t, j), s.find(t, j, j2), s.rfind(t, j, j2)
    s.index(t, j)
    s.rindex(t)
    s.count(t), s.count(t, j, j2)
    s.replace(t, t2), s.replace(t, t2, i)
    b.find(c, j), b.count(c), b.replace(c, c2), c in b, b.startswith(c), c.join([b, b2]), b + c
    t.join(words), t.join(s)
    s.ljust(i), s.rjust(i, "é"), s.center(i, "*"), s.zfill(i)
    s.center(i, t)
    html.escape(s + "<&>"), html.escape(s, quote=False)
    s.split(), s.split(None, i), s.rsplit(), s.rsplit(None, i)
    s.split(t), s.split(t, i), s.rsplit(t), s.rsplit(t, maxsplit=i), s.partition(t), s.rpartition(t)
    b.split(), b.split(c, i), b.rsplit(None, i), b.partition(c), b.splitlines()
    s.splitlines(), s.splitlines(True)
    s.lower(), s.upper(), s.casefold(), s.title(), s.capitalize(), string.capwords(s)
    (u + u2).lower(), (u + u2).upper(), (u + u2).casefold(), (u + u2).title(), (u + u2).capitalize(), repr(u)
    s.encode("ascii", "ignore").decode().swapcase(), s.encode("ascii", "ignore").decode().isidentifier()
    [(x.isalpha(), x.isalnum(), x.isdigit(), x.isdecimal(), x.isnumeric(), x.isspace()) for x in (s, u)]
    [(x.isprintable(), x.isascii(), x.islower(), x.isupper(), x.istitle()) for x in (s, u + u2)]
    s[i]
    b[i], b[j:j2]
    len(s), s[j:j2], s[j:j2:i], s[::-1], list(reversed(s)), s * i, s + t, s < s2, s == t
    s.encode(codec, errors), bytes(s, codec)
    b.decode(codec, errors), str(b, codec)
    int.from_bytes(b, "big"), int.from_bytes(b, byteorder="little")
    ord(u), chr(ord(u) + i), unicodedata.category(u), unicodedata.combining(u)
    unicodedata.normalize(form, s), unicodedata.normalize(form, u)
    s.translate(str.maketrans("aé", "日b", t)), s.translate(str.maketrans({"a": t, 98: None, "é": 65}))
    s.translate({97: t} if t else t)
    repr(s), repr(b), str(b), str([s, (b,), {s: None}])
"""


@pytest.mark.parametrize("row", rows(TABLE))
def test_agrees_with_cpython(row):
    check(row, POOLS)
