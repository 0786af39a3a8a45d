"""`partition_by` and `part_size`: which files an output has, and what other programs read in them."""

import gzip
import json
import os
import random
import resource
import uuid
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow
import pyarrow.dataset
import pyarrow.parquet
import pytest
import rmr
from faults import run
from support import read_parts, write_files

AWKWARD = [
    "007",
    "",
    "..",
    "../../x",
    "/abs",
    "a/b",
    "a=b",
    "50%",
    "%2F",
    "a b+c",
    "é",
    "x.",
    "\n",
    "\\",
    "*?",
    "NULL",
]
AWKWARD += ["__HIVE_DEFAULT_PARTITION__", None]


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def rows_of(count=400):
    rng = random.Random(2)
    return [
        {"id": n, "day": date(2024, 5, rng.randrange(1, 4)), "shop": rng.choice("ab"), "v": n / 2}
        for n in range(count)
    ]


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
@pytest.mark.parametrize("mapper", [None, lambda row: {**row}], ids=["plain", "mapped"])
def test_each_folder_has_its_rows_in_order(format, mapper, replay, tmp_path):
    rows, out = rows_of(), tmp_path / "out"
    table = pyarrow.Table.from_pylist(rows)
    result = rmr.map(table, out, mapper=mapper, partition_by=["day", "shop"], output_format=format, **replay)
    parts = [f"day=2024-05-0{day}/shop={shop}/part-m-00000.{format}" for day in "123" for shop in "ab"]
    assert tree(out) == ["_SUCCESS", *parts] and result.files == [f"{out}/{part}" for part in parts]
    expected = sorted(rows, key=lambda row: (row["day"], row["shop"]))
    assert list(result) == expected and len(result) == len(rows)
    assert result.counters["bytes_written"] == sum(map(os.path.getsize, result.files))
    back = list(rmr.map(getattr(rmr, format)(out)))
    assert [[*row] for row in back] == [[*row] for row in expected]
    assert [[*map(str, row.values())] for row in back] == [[*map(str, row.values())] for row in expected]
    theirs = duckdb.sql(f"SELECT id, day, shop, v FROM '{out}/**/*.{format}' ORDER BY id")
    assert theirs.to_arrow_table().to_pylist() == rows


def test_other_jobs_keep_their_order_in_each_folder(replay, tmp_path):
    rows = rows_of()
    result = rmr.sort_by(
        rmr.records(rows),
        tmp_path / "out",
        key="v",
        reverse=True,
        partition_by="shop",
        output_format="parquet",
        **replay,
    )
    assert list(result) == rows[::-1] and result.counters["map_input_records"] == len(rows)
    for shop, path in zip("ab", result.files, strict=True):
        assert path.endswith(f"shop={shop}/part-r-00000.parquet")
        written = pyarrow.parquet.ParquetFile(path).read()
        assert written.column_names == ["id", "day", "v"]
        assert written["id"].to_pylist() == [row["id"] for row in rows[::-1] if row["shop"] == shop]


def test_pairs_have_a_key_and_a_value(tmp_path):
    rmr.wordcount(rmr.records(["a b a"]), tmp_path / "out", partition_by="value", output_format="jsonl")
    assert json.loads((tmp_path / "out/value=2/part-r-00000.jsonl").read_text()) == {"key": "a", "value": 2}


@pytest.mark.parametrize("name", ["k", "_hidden", "../a/b=c"])
def test_no_value_leaves_the_output_and_each_reads_back(name, tmp_path):
    rows, out = [{"id": n, name: value} for n, value in enumerate(AWKWARD)], tmp_path / "deep/out"
    rmr.map(rmr.records(rows), out, partition_by=name, output_format="parquet")
    assert all(part.startswith("deep/out/") and part.count("/") <= 3 for part in tree(tmp_path))
    assert len(tree(out)) == len(rows) + 1
    assert by_id(rmr.map(rmr.parquet(out))) == rows
    if name == "k":
        # PyArrow decodes a name before it looks for Hive's null in it.
        usual = [row for row in rows if row["k"] != "__HIVE_DEFAULT_PARTITION__"]
        ids = [row["id"] for row in usual]
        table = pyarrow.dataset.dataset(out, partitioning="hive").to_table()
        assert [row for row in by_id(table.to_pylist()) if row["id"] in ids] == usual
        assert duckdb.sql(f"FROM '{out}/*/*.parquet' ORDER BY id").to_arrow_table().to_pylist() == rows


@pytest.mark.parametrize(
    "values, kind",
    [
        (["007", "1"], "string"),
        (["1", "2"], pyarrow.dictionary("int32", "string")),
        ([-1, 2], "int8"),
        ([2**64 - 1], "uint64"),
        ([1.0, 1e-7, -0.5], "float64"),
        ([0.5, 0.25], "float32"),
        ([True, False], "bool"),
        ([Decimal("1.50"), Decimal("-0.01")], pyarrow.decimal128(9, 2)),
        ([date(2024, 2, 29)], "date32"),
        ([datetime(2024, 1, 1), datetime(2024, 1, 1, 1, 2, 3, 4000)], pyarrow.timestamp("ms")),
        ([datetime(2024, 7, 1, tzinfo=timezone.utc)], pyarrow.timestamp("us", "Europe/Paris")),
        ([1, 10**18 + 5], pyarrow.timestamp("ns")),
        ([1, 10**18], pyarrow.timestamp("ns", "Asia/Tokyo")),
        ([uuid.UUID(int=5).bytes], pyarrow.uuid()),
    ],
    ids=str,
)
def test_a_folders_column_keeps_its_type(values, kind, tmp_path):
    table = pyarrow.table({"k": pyarrow.array([*values, None], kind), "id": range(len(values) + 1)})
    result = rmr.map(table, tmp_path / "out", partition_by="k", output_format="parquet")
    for read in (result, rmr.map(rmr.parquet(tmp_path / "out"))):
        back = pyarrow.table(read).sort_by("id")
        assert back.schema == table.schema and back.to_pylist() == table.to_pylist()


def test_a_folder_that_another_program_added_is_read_too(tmp_path):
    rmr.map(rmr.records([{"k": 1, "id": 1}]), tmp_path / "out", partition_by="k", output_format="parquet")
    os.mkdir(tmp_path / "out/k=x")
    pyarrow.parquet.write_table(pyarrow.table({"id": [2]}), tmp_path / "out/k=x/more.parquet")
    assert list(rmr.map(rmr.parquet(tmp_path / "out"))) == [{"k": "1", "id": 1}, {"k": "x", "id": 2}]


@pytest.mark.parametrize("in_place", [False, True])
def test_overwrite_replaces_every_folder_and_nothing_else(in_place, tmp_path, monkeypatch):
    (out := tmp_path / "out").mkdir()
    monkeypatch.chdir(out if in_place else tmp_path)

    def write(keys, **options):
        rows = rmr.records([{"a": key, "b": 1, "c": 2} for key in keys])
        return rmr.map(rows, out, output_format="jsonl", **{"partition_by": ["a", "b"], **options})

    first = write("xy")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write("z")
    write("yz", overwrite=True)
    assert sorted(os.listdir(out)) == ["_SUCCESS", "a=y", "a=z"]
    with pytest.raises(rmr.Error, match="was replaced"):
        list(first)
    for foreign in ("a=y/b=1/notes.txt", "a=y/mine/part-m-00000.jsonl", "a=y/_SUCCESS"):
        before = tree(write_files(out, {foreign: "mine"}))
        with pytest.raises(FileExistsError, match="which no job wrote"):
            write("q", overwrite=True)
        assert tree(out) == before
        os.remove(out / foreign)
        if "mine/" in foreign:
            os.rmdir(out / "a=y/mine")
    write("q", overwrite=True, partition_by=None)
    assert sorted(os.listdir(out)) == ["_SUCCESS", "part-m-00000.jsonl"]


def test_a_job_of_two_steps_cannot_replace_its_input(tmp_path):
    rmr.map(rmr.records([{"a": 1, "b": 2}]), tmp_path / "out", partition_by="a", output_format="jsonl")
    with pytest.raises(ValueError, match="overlaps"):
        rmr.sort_by(
            rmr.jsonl(tmp_path / "out"),
            tmp_path / "out",
            key="a",
            partition_by="a",
            output_format="jsonl",
            overwrite=True,
        )


def test_many_folders_need_few_open_files(tmp_path):
    script = f"""
import resource
resource.setrlimit({resource.RLIMIT_NOFILE}, (48, 48))
rows = rmr.records([{{"k": n % 600, "n": n}} for n in range(3000)])
print(len(rmr.map(rows, "out", partition_by="k", output_format="parquet", memory="1MB").files))
print(sum(row["n"] % 600 == row["k"] for row in rmr.map(rmr.parquet("out"))))
"""
    assert run(script, tmp_path) == ["600", "3000"]


def test_no_rows_give_no_folders(tmp_path):
    result = rmr.map(rmr.records([]), tmp_path / "out", partition_by="k", output_format="parquet")
    assert (tree(tmp_path / "out"), result.files, list(result)) == (["_SUCCESS"], [], [])


@pytest.mark.parametrize(
    "row, options, error, words",
    [
        ({"k": 1, "v": 1}, {"output_format": "text"}, ValueError, "needs columns"),
        ({"k": 1, "v": 1}, {"partitions": 2}, ValueError, "remove partitions="),
        ({"k": 1, "v": 1}, {"output": None}, ValueError, "name an output directory"),
        ({"k": 1, "v": 1}, {"output": "-"}, ValueError, "name an output directory"),
        ({"k": 1, "v": 1}, {"partition_by": [len]}, TypeError, "a column's name"),
        ({"k": 1, "v": 1}, {"part_size": "big"}, ValueError, "is not a size"),
        ({"key": 1, "v": 1}, {}, rmr.JobError, "no column 'k'"),
        ({"k": 1}, {}, rmr.JobError, "names every column"),
        ({"k": [1], "v": 1}, {}, rmr.JobError, "column 'k' cannot name a folder"),
        ({"k": "x" * 300, "v": 1}, {}, rmr.JobError, "over 255 bytes"),
        ({"k": timedelta(1), "v": 1}, {}, rmr.JobError, "could not be read back"),
    ],
)
def test_what_cannot_work_is_refused(row, options, error, words, tmp_path):
    with pytest.raises(error, match=words):
        rmr.map(
            rmr.records([row]),
            **{"output": tmp_path / "out", "partition_by": "k", "output_format": "parquet", **options},
        )
    assert not os.listdir(tmp_path)


def test_a_wrong_column_of_known_rows_fails_before_any_is_read(tmp_path):
    with pytest.raises(rmr.JobError, match=r"names 'dya', but the columns are \['day', 'n'\]"):
        rmr.group_by(
            rmr.records(1 // 0 for _ in "a"),
            tmp_path / "out",
            key="day",
            aggregates={"n": "count"},
            partition_by="dya",
            output_format="csv",
        )


SIZE = 32 << 10


@pytest.fixture(scope="module")
def large():
    rng = random.Random(4)
    return [{"id": n, "k": n % 2, "text": rng.randbytes(12).hex()} for n in range(12_000)]


def assert_near_size(files):
    sizes = [*map(os.path.getsize, files)]
    assert len(sizes) > 3 and all(SIZE * 0.6 < size < SIZE * 1.6 for size in sizes[:-1]), sizes
    assert [int(Path(file).name[7:12]) for file in files] == [*range(len(files))]


@pytest.mark.parametrize("format", ["text", "jsonl", "csv", "parquet"])
@pytest.mark.parametrize("job", ["map", "mapped", "sort_by", "sorted"])
def test_parts_end_near_a_size_and_stay_in_order(format, job, large, tmp_path):
    # A function that is not compiled takes the job to worker processes.
    arguments = {
        "map": {},
        "mapped": {"mapper": dict},
        "sort_by": {"key": "id"},
        "sorted": {"key": lambda row: row["id"]},
    }[job]
    call = rmr.map if job.startswith("map") else rmr.sort_by
    table, out = pyarrow.Table.from_pylist(large), tmp_path / "out"
    result = call(table, out, part_size="32KB", output_format=format, compile="never", **arguments)
    assert_near_size(result.files)
    assert list(result) == large
    reader = rmr.jsonl if format == "text" else getattr(rmr, format)
    assert [int(row["id"]) for file in result.files for row in rmr.map(reader(file))] == [*range(len(large))]


def test_built_in_jobs_concatenate_to_the_same_bytes(large, tmp_path):
    lines = rmr.records([row["text"] for row in large])
    for job in (rmr.sort_lines, rmr.wordcount):
        job(lines, tmp_path / "whole", overwrite=True)
        result = job(lines, tmp_path / "cut", part_size=SIZE, overwrite=True)
        assert_near_size(result.files)
        assert b"".join(read_parts(tmp_path / "cut")) == read_parts(tmp_path / "whole")[0]
        assert len(list(result)) == len(large)
    result = rmr.sort_lines(lines, tmp_path / "zipped", part_size=SIZE, output_compression="gzip")
    assert_near_size(result.files)
    assert gzip.decompress(b"".join(read_parts(tmp_path / "zipped"))).decode().split() == sorted(
        row["text"] for row in large
    )


@pytest.mark.parametrize("mapper", [None, dict])
def test_each_folder_numbers_its_own_parts(mapper, large, tmp_path):
    options = {"partition_by": "k", "part_size": SIZE, "output_format": "csv", "compile": "never"}
    result = rmr.map(rmr.records(large), tmp_path / "out", mapper=mapper, **options)
    for key in (0, 1):
        assert_near_size([file for file in result.files if f"/k={key}/" in file])
    assert [int(row["id"]) for row in rmr.map(rmr.csv(tmp_path / "out"))] == [
        *range(0, 12_000, 2),
        *range(1, 12_000, 2),
    ]


@pytest.mark.parametrize("options", [{}, {"workers": 3, "memory": "48MB"}, {"part_size": "2MB"}], ids=str)
def test_large_and_rare_folders_of_whole_columns(options, tmp_path):
    # A few folders, one of them rare; then too many to keep in columns; then a few again.
    shop = lambda n: f"s{n % 90}" if 150_000 <= n < 160_000 else None if n % 9973 == 0 else f"s{n % 3}"  # noqa: E731
    rows = [
        {"id": n, "shop": shop(n), "note": f"note {n % 50}" if n % 7 else None, "tags": [n % 5] * (n % 3)}
        for n in range(170_000)
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "in", row_group_size=40_000)
    source, out = rmr.parquet(tmp_path / "in"), tmp_path / "out"
    result = rmr.map(source, out, output_format="parquet", partition_by="shop", **options)
    assert len(result) == result.counters["map_output_records"] == len(rows)
    assert list(result) == sorted(rows, key=lambda row: (row["shop"] or "_") + "/")
    assert by_id(pyarrow.dataset.dataset(out, partitioning="hive").to_table().to_pylist()) == rows
