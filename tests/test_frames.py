"""Data frames as input, and results as Arrow streams."""

import datetime as dt
import gc
from decimal import Decimal

import pytest
import rmr
from faults import run
from tables import any_table, assert_same, by_id, flat_table, pa, parts_of, saved, strict

duckdb = pytest.importorskip("duckdb")
pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

ROWS = [
    {"id": n, "name": f"é{n}", "day": dt.date(2024, 1, 1 + n), "price": Decimal(f"{n}.50")} for n in range(20)
]
TABLE = pa.Table.from_pylist(ROWS)
FRAMES = {
    "table": lambda: TABLE,
    "batch": lambda: TABLE.to_batches()[0],
    "reader": lambda: TABLE.to_reader(max_chunksize=3),
    "pandas": lambda: pd.DataFrame(ROWS),
    "polars": lambda: pl.DataFrame(ROWS),
    "duckdb": lambda: duckdb.from_arrow(TABLE),
    "wrapped": lambda: rmr.records(TABLE),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_gives_dicts(tmp_path, kind):
    make = FRAMES[kind]
    assert [*rmr.map(make())] == [*rmr.map(make(), mapper=lambda row: [row], workers=2)] == ROWS
    result = rmr.sort_by(make(), tmp_path, key="price", reverse=True, output_format="parquet")
    assert parts_of(result).to_pylist() == ROWS[::-1]


def test_every_flat_type_comes_back(replay):
    table = flat_table(12)
    assert_same(pa.table(rmr.sort_by(table, key="id", **replay)), by_id(table))


@pytest.mark.parametrize("seed", range(300, 320))
def test_slices_of_generated_tables(tmp_path, seed):
    whole = any_table(seed)
    table = pa.concat_tables([whole.slice(3, 11), whole.slice(0, 0), whole.slice(17)])
    assert strict([*rmr.map(table)]) == strict(table.to_pylist())
    assert_same(pa.table(rmr.map(table, mapper=lambda row: [row], workers=0)), table)
    assert_same(parts_of(rmr.map(table, tmp_path, output_format="parquet")), table)


def test_a_batch_larger_than_a_slice():
    rows = [{"id": n, "list": [str(n)] * (n % 3), "pair": {"a": n} if n % 7 else None} for n in range(70_000)]
    assert [*rmr.map(pa.Table.from_pylist(rows).slice(5))] == rows[5:]


MEMBERS = [pa.array([1, 2, None, 4]), pa.array(["a", "b", "c", None])]
CHOICES = pa.array([0, 1, 0, 1], pa.int8())
ONLY_IN_ARROW = {
    "sparse union": pa.UnionArray.from_sparse(CHOICES, MEMBERS),
    "dense union": pa.UnionArray.from_dense(CHOICES, pa.array([0, 0, 1, 2], pa.int32()), MEMBERS),
    "runs": pa.RunEndEncodedArray.from_arrays([2, 3, 4], ["a", None, "b"]),
    "list view": pa.ListViewArray.from_arrays([2, 0, 1, 0], [1, 3, 2, 0], [1, 2, 3]),
    "interval": pa.array([(1, 2, 3), None, (0, 0, 1), (4, 5, 6)], pa.month_day_nano_interval()),
    "empty struct": pa.array([{}, None, {}, {}], pa.struct([])),
    "hundreds": pa.array([100, None, 200, 300], pa.decimal128(3, -2)),
    "null in a dictionary": pa.DictionaryArray.from_arrays([0, 1, None, 0], ["a", None]),
    "empty dictionary": pa.array([None] * 4, pa.dictionary(pa.int8(), pa.string())),
    "dictionary of lists": pa.DictionaryArray.from_arrays([0, 1, None, 0], [[1], []]),
    "null fixed list": pa.array([[1, 2], None, [3, None], [5, 6]], pa.list_(pa.int8(), 2)),
    "no bytes": pa.array([b"", None, b"", b""], pa.binary(0)),
}


@pytest.mark.parametrize("kind", ONLY_IN_ARROW)
def test_layouts_that_only_arrow_has(kind):
    for start in (0, 1):
        column = ONLY_IN_ARROW[kind].slice(start)
        assert [*rmr.map(pa.table({"a": column}))] == [{"a": cell} for cell in column.to_pylist()]
        assert [*rmr.map(pa.chunked_array([column]))] == column.to_pylist()


@pytest.mark.parametrize("kind", [kind for kind in ONLY_IN_ARROW if kind.split()[-1] != "union"])
def test_both_ways_of_writing_such_layouts_agree(tmp_path, kind):
    table, options = pa.table({"a": ONLY_IN_ARROW[kind]}), {"output_format": "parquet", "workers": 0}
    direct = rmr.map(table, tmp_path / "a", **options)
    general = rmr.map(table, tmp_path / "b", mapper=lambda row: [row], **options)
    assert_same(pa.table(rmr.map(rmr.parquet(direct.files))), pa.table(rmr.map(rmr.parquet(general.files))))
    assert [*direct] == [*general] == table.to_pylist()
    assert_same(pa.table(direct), pa.table(general))


def test_polars_columns_of_nothing_but_nulls():
    rows = [{"a": None, "b": [None], "c": {"d": None}}] * 2
    assert [*rmr.map(pl.DataFrame(rows))] == rows
    assert [*rmr.map(pl.Series([None]))] == [None]


def test_polars_categories_stay_categories(tmp_path):
    frame = pl.DataFrame({"a": pl.Series(["b", None, "b"], dtype=pl.Categorical)})
    back = pl.read_parquet(rmr.map(frame, tmp_path, output_format="parquet").files)
    assert (back.schema, back.to_dicts()) == (frame.schema, frame.to_dicts())


def test_a_single_column_gives_its_values():
    for column in (pa.chunked_array([[1, None], [3]]), pl.Series([1, None, 3])):
        assert [*rmr.map(column)] == [1, None, 3]
    assert [*rmr.map(rmr.records(pd.Series([1, "a"])))] == [1, "a"]


def test_only_a_named_index_is_a_column():
    frame = pd.DataFrame({"a": [1, 2]}, index=[7, 3])
    assert [*rmr.map(frame)] == [{"a": 1}, {"a": 2}]
    assert [*rmr.map(frame.rename_axis("at"))] == [{"a": 1, "at": 7}, {"a": 2, "at": 3}]


def test_a_stream_is_used_once_and_its_failure_is_an_input_error():
    def batches():
        yield from TABLE.to_batches()
        raise KeyError("the source broke")

    with pytest.raises(rmr.InputError, match="the source broke"):
        rmr.map(pa.RecordBatchReader.from_batches(TABLE.schema, batches()))
    once = rmr.records(TABLE.to_reader())
    assert len(rmr.map(once)) == len(ROWS)
    with pytest.raises(ValueError, match="used up"):
        rmr.map(once)


def test_a_repeated_name_is_refused():
    with pytest.raises(rmr.InputError, match="'a' repeats"):
        rmr.map(pa.table([[1], [2]], names=["a", "a"]))


@pytest.mark.parametrize("output_format", ["parquet", "jsonl", None])
def test_every_engine_reads_a_result(tmp_path, output_format):
    options = {"output": tmp_path, "output_format": output_format} if output_format else {}
    result = rmr.map(TABLE, **options)
    assert_same(pa.table(result), TABLE)
    assert pl.DataFrame(result).to_dicts() == ROWS
    assert duckdb.from_arrow(result).fetchall() == [tuple(row.values()) for row in ROWS]
    reader = pa.RecordBatchReader.from_stream(result)
    del result
    gc.collect()
    assert_same(reader.read_all(), TABLE)


WITHOUT_PYARROW = """
import sys
sys.modules["pyarrow"] = sys.modules["pandas"] = None
import polars
frame = polars.read_parquet("in")
first = rmr.map(frame, "a", output_format="parquet")
second = rmr.map(rmr.parquet("a"), "b", mapper=lambda row: [row], output_format="parquet", workers=0)
print(polars.DataFrame(first).equals(frame), polars.read_parquet(second.files).equals(frame))
rmr.map(rmr.parquet("nanoseconds"), "c", output_format="parquet")
try:
    list(rmr.map(rmr.parquet("c")))
except rmr.InputError as error:
    print("pip install pandas" in str(error))
"""


def test_nothing_needs_pyarrow(tmp_path):
    saved(TABLE, tmp_path / "in")
    saved(pa.table({"at": pa.array([1], pa.timestamp("ns"))}), tmp_path / "nanoseconds")
    assert run(WITHOUT_PYARROW, tmp_path) == ["True True", "True"]


def test_polars_objects_are_refused_by_name():
    frame = pl.DataFrame({"id": [1], "thing": pl.Series([{1, 2}], dtype=pl.Object)})
    with pytest.raises(TypeError, match=r"'thing' holds Python objects.*frame.iter_rows\(named=True\)"):
        rmr.map(frame)
    with pytest.raises(TypeError, match=r"'thing' holds Python objects.*series.to_list\(\)"):
        rmr.map(frame["thing"])
    assert [*rmr.map(rmr.records(frame.iter_rows(named=True)))] == [{"id": 1, "thing": {1, 2}}]
    assert [*rmr.map(rmr.records(frame["thing"].to_list()))] == [{1, 2}]
