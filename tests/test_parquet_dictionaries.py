"""Strings that repeat are written as dictionaries, and an ordered one keeps its order."""

import random

import pytest
import rmr
from tables import pa, parts_of, pq, saved

duckdb = pytest.importorskip("duckdb")
pl = pytest.importorskip("polars")
pytest.importorskip("pandas")

PARQUET = {"output_format": "parquet"}
SIZES = ["small", "médium", "", "1:x", "large", "unused"]


def sizes(categories=SIZES, keys="int8"):
    places = pa.array([4, None, 0, 3, 1, 2] * 5, keys)
    column = pa.DictionaryArray.from_arrays(places, categories, ordered=True)
    return pa.table({"id": range(30, 0, -1), "size": column})


def same(row):
    return [row]


def order_of(table):
    column = table.to_pandas()["size"].cat
    return [*column.categories] if column.ordered else None


@pytest.mark.parametrize("keys", ["int8", "int32"])
@pytest.mark.parametrize("options", [{}, {"partitions": 3}])
def test_an_ordered_dictionary_keeps_its_order(tmp_path, keys, options):
    table = sizes(keys=keys)
    input = rmr.parquet(saved(table, tmp_path / "in", row_group_size=4))
    copied = rmr.map(input, tmp_path / "a", **PARQUET, **options)
    for result, expected in [
        (copied, table),
        (rmr.map(copied, tmp_path / "b", **PARQUET, **options), table),
        (rmr.map(input, tmp_path / "c", mapper=same, **PARQUET, **options), table),
        (rmr.sort_by(input, tmp_path / "d", key="id", **PARQUET, **options), table.sort_by("id")),
    ]:
        for found in (parts_of(result), pa.table(result)):
            assert (found.schema, found.to_pylist()) == (table.schema, expected.to_pylist())
            assert (order_of(found), found.field("size").metadata or None) == (SIZES, None)


def test_orders_that_disagree_are_dropped(tmp_path):
    tables = [sizes(), sizes(SIZES[4::-1] + SIZES[5:])]
    files = [saved(table, tmp_path / f"in{n}") for n, table in enumerate(tables)]
    with pq.ParquetWriter(tmp_path / "both", tables[0].schema) as writer:
        for table in tables:
            writer.write_table(table)
    for n, input in enumerate(
        [rmr.parquet(files), [*map(rmr.parquet, files)], rmr.parquet(tmp_path / "both")]
    ):
        found = parts_of(rmr.map(input, tmp_path / f"out{n}", **PARQUET))
        assert (order_of(found), found.to_pylist()) == (None, pa.concat_tables(tables).to_pylist())


def test_a_new_value_has_no_place_in_the_order(tmp_path):
    input = rmr.parquet(saved(sizes(), tmp_path / "in"))
    found = parts_of(rmr.map(input, tmp_path / "out", mapper=lambda row: [{"size": "huge"}], **PARQUET))
    assert found.equals(pa.table({"size": ["huge"] * 30}))


def test_a_polars_enum_never_gets_another_order(tmp_path):
    frame = pl.DataFrame({"size": pl.Series(["large", None, "small"], dtype=pl.Enum(SIZES))})
    frame.write_parquet(tmp_path / "in")
    found = parts_of(rmr.map(rmr.parquet(tmp_path / "in"), tmp_path / "out", **PARQUET))
    assert order_of(found) in (SIZES, None)
    assert found.to_pylist() == frame.to_dicts()


@pytest.mark.parametrize("compression", [None, "gzip", "zstd"])
def test_every_reader_takes_strings_that_repeat(tmp_path, compression):
    draw, rows = random.Random(1), 70_001
    columns = {
        **{f"of{n}": [str(draw.randrange(n)) for _ in range(rows)] for n in (1, 2, 3, 256, 257, 3000)},
        "gaps": [draw.choice([None, "", "\0", "é" * 15 + "x", "é" * 16, "é" * 200]) for _ in range(rows)],
        "runs": [None if n // 1000 % 3 == 0 else f"run {n // 170}" for n in range(rows)],
        "outgrown": ["x" if n < 9000 else None if n % 7 == 0 else f"{n:040}" for n in range(rows)],
        "empty": [None] * rows,
        "late": [None] * (rows - 3) + ["b", "a", "b"],
    }
    table = pa.table(columns, pa.schema((name, pa.string()) for name in columns))
    table = table.cast(table.schema.set(1, pa.field("of2", pa.string(), nullable=False)))
    input, options = (
        rmr.parquet(saved(table, tmp_path / "in")),
        {"output_compression": compression, **PARQUET},
    )
    for result in (
        rmr.map(input, tmp_path / "a", workers=0, **options),
        rmr.sort_by(input, tmp_path / "b", key="of1", **options),
    ):
        [file] = map(str, result.files)
        assert pq.read_table(file).equals(table)
        assert pl.read_parquet(file).to_dict(as_series=False) == columns
        assert duckdb.read_parquet(file).fetchall() == [*zip(*columns.values(), strict=True)]
        assert pa.table(result).equals(table)
        stored = pq.ParquetFile(file)
        for number in range(stored.num_row_groups):
            for at, cells in enumerate(stored.read_row_group(number).to_pydict().values()):
                present = [cell for cell in cells if cell is not None]
                claims = stored.metadata.row_group(number).column(at).statistics
                assert claims.null_count == len(cells) - len(present)
                if present and table.column_names[at] != "gaps":
                    assert (claims.min, claims.max) == (min(present), max(present))
