"""Compiled regular expressions, on patterns and subjects that are made at random."""

import random
import re

import pytest

from .tables import check, joined, rows

ATOMS = [*"aaabbcé, .A日", *r"\d \w \s \W \S \D [ab] [^a] [a-cé] [^\W\d] [\s,] \n [A-Z] \. k".split()]
PLACES = r"^ $ \b \B \A \Z \1 (?<=a) (?<!\w) (?<=é.)".split()
REPEATS = ["", "", "", "", *"* + ? *? +? ?? {2} {1,2} {0,2}? {2,} {0}".split()]
GROUPS = "( ( ( (?: (?: (?= (?! (?i: (?P<n>".split()


def part(chance, depth):
    kind = chance.random()
    if kind < 0.12:
        return chance.choice(PLACES)
    is_group = depth and kind < 0.4
    body = f"{chance.choice(GROUPS)}{branches(chance, depth - 1)})" if is_group else chance.choice(ATOMS)
    return body + chance.choice(REPEATS)


def branches(chance, depth):
    sizes = chance.choices([0, 1, 1, 1, 2, 2, 2, 3, 3], k=chance.choice([1, 1, 1, 2, 3]))
    return "|".join("".join(part(chance, depth) for _ in range(size)) for size in sizes)


def pools(seed):
    """A thread keeps only so many patterns, so each seed has its own few."""
    chance, patterns = random.Random(seed), []
    while len(patterns) < 150:
        pattern = chance.choice(["", "", "", "", "(?i)", "(?m)", "(?s)", "(?a)"]) + branches(chance, 2)
        try:
            patterns.append(re.compile(pattern).pattern)
        except re.error:
            continue
    return {
        "p": patterns,
        "s": joined([*"aaaabbbc,  \n1A_.é日É٣\x1c", "ab"], 9),
        "flat": [branches(chance, 0).replace(r"\1", "") for _ in range(100)],
        "long": joined([*"abc, \n1é", "aaaaaaaa", "ab, " * 3, "é" * 20], 9),
        "i": [0, 1, 2, 3],
        "new": ["", "-", "é", r"\1", r"<\g<0>>", r"\g<n>", r"\n\\"],
    }


TABLE = r"""
    (m := re.search(p, s)) and (m.span(), m.group(), m.groups(), m.groupdict("-"))
    (m := re.match(p, s)) and (m.end(), m.groups(0)), (m := re.fullmatch(p, s)) and m.groups()
    (m := re.compile(p).search(s, i)) and (m.start(), m[0], m.groups())
    m = re.search(p, s);; m.span(i // 3), m.group(i // 3, 0)
    re.findall(p, s), [(m.span(), m.groups()) for m in re.finditer(p, s)]
    re.findall(p.encode(), s.encode()), re.split(p.encode(), s.encode())
    [m.span() for m in re.finditer(flat, long)], re.findall(flat.encode(), long.encode())
    re.split(p, s), re.split(p, s, maxsplit=i)
    re.sub(p, new, s), re.compile(p).subn(new, s, i)
    re.sub(p, lambda m: m.group().upper() + "|", s), re.escape(s), re.findall(p, s, re.IGNORECASE)
"""


@pytest.mark.parametrize(("seed", "row"), list(enumerate(rows(TABLE))))
def test_agrees_with_cpython(seed, row):
    check(row, pools(seed), least=0.5, cases=500)
