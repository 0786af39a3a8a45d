"""Reading a `Result`: `top`, `to_dict`, NumPy, pandas and Arrow."""

import datetime
import math
import os
import pickle
import random
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import pytest
import rmr


def result_of(records):
    return rmr.map(rmr.records(records), mapper=lambda record: [record], workers=0)


@pytest.mark.parametrize("kind", [int, float, Decimal, str])
@pytest.mark.parametrize("n", [0, 1, 7, 1000])
def test_top_is_largest_first_with_ties_by_key(kind, n):
    rng = random.Random(n)
    pairs = [(f"k{rng.randrange(500)}", kind(rng.randrange(-5, 5))) for _ in range(300)]
    assert result_of(pairs).top(n) == sorted(sorted(pairs), key=lambda pair: pair[1], reverse=True)[:n]


def test_top_over_many_splits():
    rng = random.Random(0)
    pairs = [((rng.randrange(10**6), "x"), 2**60 + rng.randrange(50)) for _ in range(80_000)]
    assert result_of(pairs).top(25) == sorted(pairs, key=lambda pair: (-pair[1], pair[0]))[:25]


@pytest.mark.parametrize("gap", [math.nan, None, Decimal("NaN")], ids=repr)
def test_top_puts_missing_values_last(gap):
    pairs = [("b", gap), (None, 1), ("c", -math.inf), ("a", gap), (2, 1.0), ("d", 2**53 + 1), ("a", 2.0**53)]
    assert [key for key, _ in result_of(pairs).top()] == ["d", "a", None, 2, "c", "a", "b"]


def test_top_of_pairs_whose_keys_have_no_order():
    assert result_of([({2}, 1), ({1}, 1), ({3}, 2)]).top() == [({3}, 2), ({1}, 1), ({2}, 1)]


def test_top_of_numpy_scalars():
    np = pytest.importorskip("numpy")
    pairs = list(enumerate(np.array([np.nan, 1, np.nan, 3], "f4")))
    assert [key for key, _ in result_of(pairs).top(3)] == [3, 1, 0]


def test_methods_for_pairs_refuse_other_records():
    for method in ("top", "to_dict"):
        with pytest.raises(TypeError, match=rf"{method}\(\) needs \(key, value\) pairs, not 'ab'"):
            getattr(result_of(["ab"]), method)()
    with pytest.raises(TypeError, match="have no order"):
        result_of([(1, "a"), (2, 5)]).top()
    with pytest.raises(ValueError, match="the key 1.0 repeats"):
        result_of([(1, 1), (2, 2), (1.0, 3)]).to_dict()
    with pytest.raises(ValueError, match="0 or more"):
        result_of([]).head(-1)


def test_iterators_are_independent():
    result = result_of(range(5))
    assert list(zip(result, result, strict=True)) == [(n, n) for n in range(5)]
    assert (result.head(2), result.head(0), len(result)) == ([0, 1], [], 5)


@pytest.mark.parametrize("read", [list, rmr.Result.head, rmr.Result.top, rmr.Result.to_dict])
def test_a_closed_result_says_so(read):
    with result_of([(1, 2)]) as result:
        pass
    with pytest.raises(ValueError, match="closed"):
        read(result)


def test_a_result_cannot_be_pickled():
    with pytest.raises(TypeError, match="to_dict"):
        pickle.dumps(result_of([]))


def test_report_groups_counters_as_hadoop_does():
    def mapper(_):
        rmr.context.count("Quality.short", 2)
        rmr.context.count("seen")

    report = rmr.map(rmr.records([1, 2]), mapper=mapper, workers=0).report()
    assert report.index("Quality") < report.index("User") < report.index("Bytes Read")
    assert report.startswith("Counters: 16\n")
    for lines in ("\tQuality\n\t\tshort=4", "\tUser\n\t\tseen=2", "Framework\n\t\tMap input records=2\n"):
        assert lines in report


COLUMNS = [
    ([1, -(2**63)], "int64"),
    ([0, 2**64 - 1], "uint64"),
    ([1, 0.5], "float64"),
    ([True, False], "bool"),
    ([2**53 + 1, 0.5], "object"),
    ([2**70, 1], "object"),
    ([True, 2], "object"),
    ([2**53 + 1, None], "object"),
    (["a", "a\0"], "object"),
    (["a", "a\udc80"], "object"),
    ([(1, 2), (3, 4)], "object"),
    ([[1], [2, 3]], "object"),
    ([Decimal("0.1"), Decimal(2)], "object"),
    ([datetime.date.min, datetime.date.max], "object"),
]


@pytest.mark.parametrize(("cells", "dtype"), COLUMNS, ids=str)
def test_to_numpy_and_to_pandas_lose_nothing(cells, dtype):
    pandas = pytest.importorskip("pandas")
    result = result_of(list(enumerate(cells)))
    keys, values = result.to_numpy()
    assert (keys.dtype, keys.tolist(), values.dtype, values.tolist()) == ("int64", [0, 1], dtype, cells)
    frame = result.to_pandas()
    assert list(frame) == ["key", "value"]
    assert [None if cell is pandas.NA else cell for cell in frame["value"].tolist()] == cells


@pytest.mark.parametrize("dtype", ["M8[D]", "M8[s]", "M8[ns]", "m8[ms]", "f4", "u1"])
def test_numpy_scalars_come_back_as_an_array(dtype):
    np = pytest.importorskip("numpy")
    array = np.array([3, 1], dtype)
    for column in result_of(list(zip(array, array, strict=True))).to_numpy():
        assert column.dtype.kind == array.dtype.kind and np.array_equal(column, array)


def test_numbers_need_no_object_for_each_pair():
    np, _ = pytest.importorskip("numpy"), pytest.importorskip("pandas")
    numbers = np.arange(300_000)
    result = rmr.mapreduce(rmr.arrays(numbers, numbers / 2), reducer="sum")
    result_of([(1, 2)]).to_pandas()
    tracemalloc.start()
    try:
        best, (keys, values), frame = result.top(1), result.to_numpy(), result.to_pandas()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1 << 20
    assert best == [(299_999, 149_999.5)] and np.array_equal(keys, numbers)
    assert np.array_equal(values, numbers / 2) and np.array_equal(frame["value"], values)


def test_records_that_are_not_pairs():
    pytest.importorskip("pandas")
    frame = result_of([{"a": "x", "n": 1}, {"n": 2, "b": 0.5}]).to_pandas()
    assert list(frame) == ["a", "n", "b"] and frame["n"].tolist() == [1, 2]
    assert frame.isna().values.tolist() == [[False, False, True], [True, False, False]]
    assert rmr.distinct(rmr.records(["b", "a"])).to_pandas().to_dict("list") == {"value": ["a", "b"]}
    with pytest.raises(TypeError, match=r"to_numpy\(\) needs"):
        result_of([1]).to_numpy()


def test_an_empty_result_has_empty_columns():
    pytest.importorskip("pandas")
    assert [column.shape for column in result_of([]).to_numpy()] == [(0,), (0,)]
    assert result_of([]).to_pandas().to_dict("list") == {"key": [], "value": []}


@pytest.mark.parametrize("has_output", [False, True])
def test_polars_and_duckdb_take_a_result(has_output, tmp_path):
    pyarrow, polars, duckdb = (pytest.importorskip(name) for name in ("pyarrow", "polars", "duckdb"))
    counts = rmr.wordcount(rmr.records(["b 中 b"]), tmp_path / "out" if has_output else None)
    assert polars.DataFrame(counts).to_dict(as_series=False) == {"key": ["b", "中"], "value": [2, 1]}
    assert pyarrow.table(counts).to_pydict() == counts.to_pandas().to_dict("list")
    query = "select a.key, a.value + b.value from counts a join counts b using (key) order by 1"
    assert duckdb.sql(query).fetchall() == [("b", 4), ("中", 2)]


@pytest.mark.parametrize(
    "records", [[], ["a"], [1.5], [{"a": 1, "b": "x"}], [(1, 2, 3)], [[1, 2]], [(("a", 1), [2])]], ids=str
)
def test_arrow_and_pandas_name_the_same_columns(records):
    pyarrow, _ = pytest.importorskip("pyarrow"), pytest.importorskip("pandas")
    result = result_of(records)
    assert pyarrow.table(result).column_names == list(result.to_pandas())


def test_a_result_needs_no_optional_package():
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["numpy", "pandas", "pyarrow", "matplotlib"]))
        import rmr
        assert not {"rmr._results.views", "tqdm"} & set(sys.modules)
        result = rmr.wordcount(rmr.records(["a"]))
        assert repr(result) and result._repr_html_() and result.top() and result.__arrow_c_stream__()
        for method in (result.to_numpy, result.to_pandas, result.plot):
            try:
                method()
            except ImportError as error:
                print(error)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    for package in ("numpy", "pandas", "matplotlib"):
        assert f"pip install {package}" in printed


@pytest.mark.parametrize("edit", ["longer", "same size", "removed"])
def test_a_result_notices_that_a_part_was_edited(tmp_path, edit):
    result = rmr.wordcount(rmr.records(["a b"]), tmp_path / "out")
    part = tmp_path / "out/part-r-00000"
    if edit == "removed":
        part.unlink()
    else:
        part.write_text("a\t7\nb\t1\n" + "c\t1\n" * (edit == "longer"))
        os.utime(part, (0, 0))
    for read in (list, lambda result: result.top(1), rmr.wordcount):
        with pytest.raises(rmr.Error, match="changed or removed"):
            read(result)


@pytest.mark.parametrize("key", ["n", "name", "price", ["n", "name"], lambda row: -row["at"] % 7])
def test_the_largest_records_by_a_key(key):
    rows = [
        {
            "at": at,
            "n": at * 7 % 11 or None,
            "name": f"x{at % 13}",
            "price": Decimal(at % 17) / 4,
            "pad": "." * 99,
        }
        for at in range(6000)
    ]

    def rank(row):
        cells = (
            [key(row)] if callable(key) else [row[one] for one in ([key] if isinstance(key, str) else key)]
        )
        return [(cell is not None, cell or 0) for cell in cells]

    result = rmr.map(rmr.records(rows))
    for n in (0, 5, 900, 7000):
        assert result.top(n, key=key) == sorted(rows, key=rank, reverse=True)[:n]


def test_a_key_for_top_that_cannot_work():
    result = rmr.map(rmr.records([{"a": 1}, {"a": "x"}]))
    for key, words in [("b", "no column 'b'"), ("a", "not supported between"), (1.5, "must be a function")]:
        with pytest.raises(TypeError, match=words):
            result.top(key=key)
