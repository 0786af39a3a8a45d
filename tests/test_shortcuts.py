"""Quick ways that only large or regular inputs take. Each gives what the usual way does."""

import collections
import decimal
import enum
import random
from datetime import date, datetime, timedelta, timezone

import numpy
import pyarrow
import pytest
import rmr

MANY = [{"workers": 2}, {"workers": 16, "partitions": 3}, {"workers": 4, "memory": "6MB"}]


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    rng, path = random.Random(0), tmp_path_factory.mktemp("words") / "in"
    ranks = [int(rng.paretovariate(0.25)) for _ in range(300_000)]
    each = [f"{rank}{'x' * (rank % 7) ** 3}" if rank % 5 == 0 else f"w{rank % 10**12}" for rank in ranks]
    path.write_text("".join(" ".join(each[at : at + 9]) + "\n" for at in range(0, len(each), 9)))
    return path, collections.Counter(each)


@pytest.mark.parametrize("options", MANY, ids=str)
def test_threads_count_together(words, options):
    path, expected = words
    assert rmr.wordcount(path, **options).to_dict() == expected
    for amount in (1, -3, 2**61):
        sums = rmr.mapreduce(
            path, mapper=lambda line, n=amount: [(word, n) for word in line.split()], reducer="sum", **options
        )
        assert sums.to_dict() == {word: count * amount for word, count in expected.items()}


class Colour(str, enum.Enum):
    RED = "red"


@pytest.mark.parametrize("first", [(Colour.RED, 1), ("red", decimal.Decimal("4e31"))], ids=repr)
def test_sums_whose_order_shows_are_not_pooled(first, tmp_path):
    (tmp_path / "in").write_text("first\n" + "red\n" * 200_000)
    result = rmr.mapreduce(
        tmp_path / "in", mapper=lambda line: first if line == "first" else (line, 7), reducer="sum", workers=4
    )
    assert repr(list(result)) == repr([(first[0], sum([first[1]] + [7] * 200_000))])


CODECS = "gbk gb18030 big5 shift_jis cp932 euc_jp euc_kr cp949 johab latin-1 cp1252 koi8-r cp500".split()


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("end", [b"", b"\xa4", b"\x81\xff\x80 \x81\x30\x81\x30\n\xa4\xd4\n"])
def test_a_large_file_decodes_as_python_does(codec, end, tmp_path):
    pairs = (bytes([first, second]) for first in range(256) for second in range(33, 256, 7))
    sound = [pair for pair in pairs if pair.decode(codec, "replace").isprintable()]
    line = b"".join(pair for pair in sound if "\ufffd" not in pair.decode(codec, "replace"))
    line += ("plain text " * 9 + "\n").encode(codec)
    (tmp_path / "in").write_bytes(encoded := line * (2_200_000 // len(line)) + end)
    expected = encoded.decode(codec, "replace").replace("\r", "\n").removesuffix("\n").split("\n")
    assert list(rmr.map(tmp_path / "in", encoding=codec, errors="replace")) == expected


@pytest.mark.parametrize("reducer", ["sum", "last"])
@pytest.mark.parametrize("spread", [[50], [50, 30_000, 50], [10**7]], ids=str)
def test_scattered_integer_keys(spread, reducer):
    rng = numpy.random.default_rng(0)
    keys = numpy.concatenate([(rng.integers(0, most, 70_000) - 20) * 10**11 for most in spread])
    values, expected = rng.integers(-(2**62), 2**62, len(keys)), {}
    for key, value in zip(keys.tolist(), values.tolist(), strict=True):
        expected[key] = value + (expected.get(key, 0) if reducer == "sum" else 0)
    result = rmr.mapreduce(rmr.arrays(keys, values), reducer=reducer, workers=1)
    assert list(result) == sorted(expected.items())


def test_columns_of_numbers_fold_as_their_rows_do():
    rng, start = random.Random(0), datetime(2024, 1, 1)
    makers = {
        "int": lambda n: n * 2**52,
        "float": lambda n: n / 7,
        "price": lambda n: decimal.Decimal(n).scaleb(-2),
        "day": lambda n: date(2024, 1, 1) + timedelta(n),
        "naive": lambda n: start + timedelta(n / 3),
        "utc": lambda n: start.replace(tzinfo=timezone.utc) + timedelta(n / 3),
    }
    rows = [
        {"key": rng.randrange(40)}
        | {
            name: make(rng.randint(-999, 999)) if rng.random() < 0.8 else None
            for name, make in makers.items()
        }
        for _ in range(3000)
    ]
    aggregates = {
        f"{reducer} {name}": (name, reducer)
        for name in makers
        for reducer in ["min", "max", "first", "last", "list", "count", "median"]
        + ["sum", "mean", "stdev"] * (name in ("int", "float", "price"))
    }
    by_columns, by_rows = (
        repr(list(rmr.group_by(input, key="key", aggregates=aggregates)))
        for input in (pyarrow.Table.from_pylist(rows).slice(13), rmr.records(rows[13:]))
    )
    assert by_columns == by_rows


@pytest.mark.parametrize("key", [lambda n: n * n * 999, lambda n: "k" * (n % 200) + str(n), lambda n: (n,)])
def test_top_passes_over_no_winner(key):
    rng = random.Random(0)
    values = [
        rng.choice([rng.randrange(-9, 9), 2 ** rng.randrange(66), rng.random() * 2**60]) for _ in range(5000)
    ]
    result = rmr.mapreduce(rmr.records([*zip(map(key, range(5000)), values, strict=True)]), reducer="max")
    for count in (1, 10, 400):
        assert result.top(count) == sorted(result, key=lambda pair: -pair[1])[:count]
