"""The reducers `count_distinct`, `median`, `stdev` and `rmr.quantile`, against `statistics` and NumPy."""

import math
import random
import statistics
from datetime import date, datetime, timedelta
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy
import pandas
import pytest
import rmr

DRAWS = {
    "few": lambda rng: rng.randrange(4),
    "integers": lambda rng: rng.randrange(-(10**9), 10**9),
    "floats": lambda rng: rng.gauss(0, 1) * 10 ** rng.randrange(-12, 12),
    "far from zero": lambda rng: 1e9 + rng.random(),
    "mixed": lambda rng: rng.choice([rng.randrange(9), rng.randrange(18) / 2, rng.random() < 0.5]),
    "prices": lambda rng: Decimal(rng.randrange(-999, 999)).scaleb(-2),
    "decimals": lambda rng: Decimal(rng.randrange(999)).scaleb(-rng.randrange(4)),
    "huge": lambda rng: rng.randrange(2**70),
}


def groups_of(kind):
    rng = random.Random(kind)
    sizes = [1, 2, 3, 4, 25, 26, 90, 4000]
    pairs = [(key, DRAWS[kind](rng)) for key, size in enumerate(sizes) for _ in range(size)]
    rng.shuffle(pairs)
    return pairs, [[value for own, value in pairs if own == key] for key in range(len(sizes))]


def reduced(pairs, reducer, **options):
    return [value for _, value in rmr.mapreduce(rmr.records(pairs), reducer=reducer, **options)]


def one(values, reducer, **options):
    return reduced([(0, value) for value in values], reducer, **options)[0]


def exact_stdev(values):
    """Rounded once, from far more digits than a float has."""
    variance = statistics.variance(map(Fraction, values))
    with localcontext() as context:
        context.prec = 80
        return float((Decimal(variance.numerator) / variance.denominator).sqrt())


@pytest.mark.parametrize("kind", DRAWS)
def test_each_is_exact(kind, replay):
    pairs, groups = groups_of(kind)
    assert reduced(pairs, "count_distinct", **replay) == [len({*values}) for values in groups]
    assert reduced(pairs, "median", **replay) == [*map(statistics.median, groups)]
    assert reduced(pairs, "stdev", **replay) == [None, *map(exact_stdev, groups[1:])]


@pytest.mark.parametrize("kind", ["few", "integers", "floats"])
@pytest.mark.parametrize("memory", [None, "64KB"])
def test_quantiles_are_numpys(kind, memory):
    pairs, groups = groups_of(kind)
    for share in (0, 0.001, 0.1, 1 / 3, 0.5, 0.95, 1):
        assert reduced(pairs, rmr.quantile(share), memory=memory) == [
            numpy.quantile(values, share) for values in groups
        ]


@pytest.mark.parametrize("reducer", ["count_distinct", "median", "stdev", rmr.quantile(0.3)], ids=str)
@pytest.mark.parametrize("dtype", ["int64", "float32", "bool"])
def test_arrays_and_numpy_scalars_give_the_same(reducer, dtype):
    rng = numpy.random.default_rng(3)
    keys, values = rng.integers(0, 5, 3000), rng.integers(0, 50, 3000).astype(dtype)
    expected = reduced([*zip(keys.tolist(), values.tolist(), strict=True)], reducer)
    assert [value for _, value in rmr.mapreduce(rmr.arrays(keys, values), reducer=reducer)] == expected
    assert reduced([*zip(keys.tolist(), values, strict=True)], reducer) == expected


@pytest.mark.parametrize(
    "values, reducer, expected",
    [
        ([3], "median", 3.0),
        ([2**60 + 1], "median", 2**60 + 1),
        ([1e308, 1.5e308], "median", 1.25e308),
        ([1, math.inf, math.inf], rmr.quantile(0.75), math.inf),
        ([1, math.nan, 3], "median", math.nan),
        ([1, math.inf], "stdev", math.nan),
        ([5, 5.0, Decimal(5)], "stdev", 0.0),
        ([1e300, -1e300], "stdev", 1.4142135623730952e300),
        ([1e-300, 3e-300], "stdev", exact_stdev([1e-300, 3e-300])),
        ([Decimal("1.00"), Decimal("3.00")], "median", Decimal("2.00")),
        ([Decimal("1.00"), Decimal("1.01")], "median", Decimal("1.005")),
        ([Decimal("1.0"), Decimal("2.0")], rmr.quantile(0.95), Decimal("1.95")),
        ([Decimal("1e30"), Decimal("3e30")], rmr.quantile(0.25), Decimal("1.5e30")),
        ([Decimal("1" * 25), 1], rmr.quantile(0.1), Decimal("111111111111111111111112.0")),
        ([timedelta(1), timedelta(2)], "median", timedelta(1.5)),
        ([datetime(2024, 1, 2), datetime(2024, 1, 1)], rmr.quantile(0.25), datetime(2024, 1, 1, 6)),
        ([date(2024, 1, 1), date(2024, 1, 9), date(2024, 1, 4)], "median", date(2024, 1, 4)),
        ([pandas.Timestamp(10), pandas.Timestamp(20)], "median", pandas.Timestamp(15)),
        ([1, 1.0, True, "1", None, [1], (1,), {"a": 1}, {"a": 1}, math.nan, math.nan], "count_distinct", 7),
    ],
    ids=str,
)
def test_awkward_values(values, reducer, expected):
    assert repr(one(values, reducer)) == repr(expected)


def test_they_combine_early():
    pairs = [(n % 2, n % 7) for n in range(20_000)]
    for reducer in ("count_distinct", "median", "stdev"):
        assert rmr.mapreduce(rmr.records(pairs), reducer=reducer).counters["combine_output_records"] < 1000


@pytest.mark.parametrize(
    "value, reducer",
    [(None, "median"), ([1], "median"), ("1", "stdev"), (date(2024, 1, 1), "stdev")],
    ids=str,
)
def test_what_is_no_number_is_refused(value, reducer):
    with pytest.raises(rmr.JobError, match="is no number"):
        one([1, value], reducer)


@pytest.mark.parametrize("share, error", [(95, ValueError), (math.nan, ValueError), ("0.5", TypeError)])
def test_a_share_is_from_0_to_1(share, error):
    with pytest.raises(error, match="from 0 to 1"):
        rmr.quantile(share)
