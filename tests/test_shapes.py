"""The built-in jobs on inputs large and awkward enough to reach every path of the sort and the merge.

Each seed draws its own keywords, splits, workers and budget. RMR_TEST_SEEDS asks for more seeds.
"""

import os
import random
import subprocess
import sys
from decimal import Decimal

import oracles
import pytest
import rmr
from oracles import as_file, assert_cut_evenly, assert_same
from support import read_parts, write_files

FIRST, _, LAST = os.environ.get("RMR_TEST_SEEDS", "0-2").partition("-")
SEEDS = range(int(FIRST), int(LAST) + 1)
COUNT = 20_000
EDGES = [sign * 2**bits + step for sign in (1, -1) for bits in (0, 8, 32, 53, 62) for step in (-1, 0, 1)]
EDGES += [10**digits + step for digits in range(19) for step in (-1, 0)] + [2**63 - 1, -(2**63)]


def spelled(draw, number):
    return draw.choice(["%d", "%d.0", "%d.00", "%de0", "%+d", "%03d", " %d\t", "%d.", "%d0e-1"]) % number


# Each makes the item at a place in the input.
NUMBERS = {
    "random": lambda draw, at: draw.randrange(10**9),
    "sorted": lambda draw, at: at * 3 - 1000,
    "reversed": lambda draw, at: 10**12 - at,
    "equal": lambda draw, at: 7,
    "few": lambda draw, at: draw.choice([-1, 0, 0, 0, 0, 0, 5]),
    "clustered": lambda draw, at: draw.choice([-(2**60), 0, 2**40, 2**62]) + draw.randrange(300),
    "heavy-tailed": lambda draw, at: int(draw.paretovariate(0.3)) % 2**63,
    "one-outlier": lambda draw, at: -(2**63) if at == 777 else draw.randrange(5000),
    "full-range": lambda draw, at: draw.randrange(-(2**63), 2**63) >> draw.choice([0, 0, 17, 40]),
    "edges": lambda draw, at: draw.choice(EDGES),
    "ties": lambda draw, at: spelled(draw, draw.randrange(-20, 20)),
    "rare-ties": lambda draw, at: spelled(draw, at % 50) if draw.random() < 0.0003 else at % 50,
    "rare-decimals": lambda draw, at: draw.uniform(0, 9999) if at % 7001 == 7000 else draw.randrange(9999),
    "rare-big": lambda draw, at: (
        draw.choice([2**63, -(2**63) - 1]) if at % 6007 == 6000 else draw.choice(EDGES)
    ),
    "prices": lambda draw, at: f"{draw.randrange(-3000, 3000) / 100:.2f}",
    "fixed-point": lambda draw, at: f"{Decimal(draw.randrange(-(10**18), 10**18) >> at % 60).scaleb(-9):f}",
    "places-by-stretch": lambda draw, at: f"{draw.randrange(-40, 40) / 4:.{at // 4000 * 4}f}",
    "nearly-prices": lambda draw, at: (
        draw.choice(["-0.00", "+1.50", "01.50", ".50", "1.5"])
        if at % 3001 == 3000
        else f"{at % 300 / 100:.2f}"
    ),
    "floats": lambda draw, at: draw.choice([0.0, 1e16, 1e-4, round(draw.uniform(-9, 9), at % 18)]) + 0.0,
    "wide-floats": lambda draw, at: draw.uniform(-1, 1) * 10.0 ** draw.randrange(-40, 45),
    "nearly-floats": lambda draw, at: (
        draw.choice(["-0.0", "1e5", "0.00001", "2.50", "5", "1e-300"]) if at % 5003 == 5000 else at % 999 / 8
    ),
    "big": lambda draw, at: draw.randrange(-(10**70), 10**70) // 10 ** draw.randrange(70),
    "exponents": lambda draw, at: f"{draw.uniform(-9, 9):.{draw.randrange(4)}f}e{draw.randrange(-300, 300)}",
    "long-fractions": lambda draw, at: f"0.{'3' * 2100}{draw.randrange(99)}" if at % 40 == 0 else at % 2,
}


def letters(draw, alphabet, longest):
    return "".join(draw.choices(alphabet, k=draw.randrange(longest + 1)))


LINES = {
    "random": lambda draw, at: f"{draw.getrandbits(64):x} {draw.getrandbits(12):x},{at}",
    "sorted": lambda draw, at: f"{at:08} {at // 100:04},x",
    "reversed": lambda draw, at: f"{10**6 - at} {10**6 - at // 3},x",
    "equal": lambda draw, at: "the same,line",
    "repeats": lambda draw, at: f"line {int(draw.paretovariate(0.2)) % 9000},{at // 15_000}",
    "empty": lambda draw, at: "" if at % 1000 else "a",
    "equal-fields": lambda draw, at: f"k {draw.choice('aaaaaab')} {draw.random()},{at % 2},{at}",
    "urls": lambda draw, at: f"https://example.org/wiki/{draw.choice('ab') * 19}/{draw.randrange(9000)} x,y",
    "long-prefix": lambda draw, at: "p" * (1500 if at % 12 == 0 else 3) + letters(draw, "ab ,", 9),
    "prefixes": lambda draw, at: "a" * draw.randrange(70) + draw.choice(["", "\0", "\0\0", " a", ",a"]),
    "controls": lambda draw, at: letters(draw, "\0\0\0\1\t\x0b\x0c\x7f ,", 18),
    "unicode": lambda draw, at: letters(draw, "aAΣσİß中\uffff😀\xa0\u2028 ,", 9),
    "lengths": lambda draw, at: (
        f"{'w' * (at % 33)}{draw.randrange(9)} {'x' * (9000 if at % 999 == 0 else 1)}"
    ),
}


class Case:
    def __init__(self, name, seed, shapes, folder, split_bytes):
        self.draw = draw = random.Random(f"{name} {seed}")
        self.lines = [str(shapes[name](draw, at)).encode() for at in range(COUNT)]
        cuts = [0, *sorted(draw.choices(range(COUNT), k=draw.choice([0, 1, 6]))), COUNT]
        ending = draw.choice([b"\n", b"\n", b"\r\n"])
        files = {
            f"{number}.txt": as_file(self.lines[start:stop]).replace(b"\n", ending)
            for number, (start, stop) in enumerate(zip(cuts, cuts[1:], strict=False))
        }
        self.paths = write_files(folder / "in", files), folder / "out"
        split = draw.choice([None, 997, 30_000])
        split_bytes(split)
        self.options = {
            "workers": draw.choice([0, 1, 2, 5]),
            "memory": ["64KB", None, "1MB"][seed % 3],
            "partitions": draw.choice([1, 1, 3, 8]),
        }
        print(split, self.options)

    def flags(self, *names):
        return {name: self.draw.random() < 0.4 for name in names}

    def run(self, job, **keywords):
        print(keywords)
        self.result = job(*self.paths, **keywords, **self.options)
        parts = read_parts(self.paths[1])
        assert len(parts) == self.options["partitions"]
        counters = self.result.counters
        assert counters["map_input_records"] == COUNT
        assert counters["reduce_output_records"] == len(self.result) == b"".join(parts).count(b"\n")
        assert counters["bytes_written"] == sum(map(len, parts))
        assert counters["bytes_read"] == sum(path.stat().st_size for path in self.paths[0].iterdir())
        assert self.options["memory"] or counters["spilled_records"] == 0
        return parts


@pytest.fixture(params=SEEDS)
def case(request, tmp_path, split_bytes):
    return lambda name, shapes: Case(name, request.param, shapes, tmp_path, split_bytes)


@pytest.mark.parametrize("shape", NUMBERS)
def test_sort(case, shape):
    case = case(shape, NUMBERS)
    keywords = case.flags("rank", "reverse", "unique")
    assert_cut_evenly(case.run(rmr.sort, **keywords), oracles.sorted_numbers(case.lines, **keywords))
    assert case.result.counters["map_output_records"] == COUNT
    assert case.result.counters["reduce_input_groups"] == len(oracles.sorted_numbers(case.lines, unique=True))


@pytest.mark.parametrize("shape", ["equal", "full-range", "ties", "big", "long-fractions"])
def test_sort_lines_as_numbers(case, shape):
    case = case(shape, {shape: lambda draw, at: f"{at};{NUMBERS[shape](draw, at)};x"})
    keywords = {"field": 2, "sep": ";", "numeric": True, **case.flags("reverse", "unique")}
    assert_cut_evenly(case.run(rmr.sort_lines, **keywords), oracles.sorted_lines(case.lines, **keywords))


@pytest.mark.parametrize("shape", LINES)
def test_sort_lines(case, shape):
    case = case(shape, LINES)
    keywords = case.flags("reverse", "unique")
    assert_cut_evenly(case.run(rmr.sort_lines, **keywords), oracles.sorted_lines(case.lines, **keywords))
    assert case.result.counters["reduce_input_groups"] == len(set(case.lines))


@pytest.mark.parametrize("shape", LINES)
def test_sort_lines_by_field(case, shape):
    case = case(shape, LINES)
    keywords = {"field": case.draw.choice([1, 2]), "sep": case.draw.choice([None, ",", "a,"])}
    keywords.update(case.flags("reverse", "unique"))
    assert_cut_evenly(case.run(rmr.sort_lines, **keywords), oracles.sorted_lines(case.lines, **keywords))


@pytest.mark.parametrize("shape", LINES)
def test_wordcount(case, shape):
    case = case(shape, LINES)
    keywords = {"ngram": case.draw.choice([1, 1, 2]), "pattern": case.draw.choice([None, None, "[^, ]*"])}
    keywords.update(case.flags("lowercase"), stopwords=case.draw.choice([(), (), ("a", "X")]))
    counts = oracles.count_words(as_file(case.lines).decode(), **keywords)
    expected = oracles.counted_parts(counts, case.options["partitions"])
    for part, wanted in zip(case.run(rmr.wordcount, **keywords), expected, strict=True):
        assert_same(part.split(b"\n"), wanted.split(b"\n"))
    assert case.result.counters["map_output_records"] == sum(counts.values())
    assert case.result.counters["reduce_input_groups"] == len(counts)


def test_without_vector_instructions(tmp_path):
    cases = "(test_wordcount or test_sort) and (controls or unicode or lengths or full-range or edges)"
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            __file__,
            "-qk",
            cases,
            f"--basetemp={tmp_path}/t",
            "-pno:cacheprovider",
        ],
        env={**os.environ, "RMR_PORTABLE": "1", "RMR_TEST_SEEDS": "4-4"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
