"""CSV output, as `csv`, pandas, DuckDB and `rmr.csv` read it back."""

import collections
import csv
import gzip
import io
import math
import random
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pandas
import pyarrow
import pytest
import rmr
from support import read_parts

PIECES = [
    "a",
    "b c",
    ",",
    '"',
    "\n",
    "\r\n",
    "\r",
    " ",
    ";",
    "\t",
    "é",
    "=",
    "\\",
    "#",
    "'",
    "|",
    "\ufeff",
    "0",
]
Point = collections.namedtuple("Point", ["x", "y"])


def written(records, folder, output_format="csv", **options):
    rmr.map(
        rmr.records([[record] for record in records]),
        folder,
        mapper=lambda one: one,
        output_format=output_format,
        **options,
    )
    return b"".join(read_parts(folder)).decode()


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("seed", range(4))
def test_any_text_reads_back(width, seed, tmp_path):
    rng, names = random.Random(seed), ["name", "a, b", "c"][:width]
    rows = [{name: "".join(rng.choices(PIECES, k=rng.randrange(4))) for name in names} for _ in range(300)]
    rows += [{name: name for name in names}, dict.fromkeys(names, "")]
    result = rmr.map(rmr.records(rows), tmp_path / "out", output_format="csv")
    [path] = result.files
    assert path.endswith("part-m-00000.csv") and list(result) == rows
    with open(path, newline="", encoding="utf-8") as file:
        assert list(csv.DictReader(file)) == rows
    assert list(rmr.map(rmr.csv(tmp_path / "out"))) == rows
    assert pandas.read_csv(path, dtype=str, keep_default_na=False).to_dict("records") == rows
    table = duckdb.read_csv(
        path,
        header=True,
        all_varchar=True,
        allow_quoted_nulls=False,
        delimiter=",",
        quotechar='"',
        escapechar='"',
    )
    assert table.to_arrow_table().to_pylist() == rows


@pytest.mark.parametrize(
    "records, text",
    [
        ([("a", 1), ("b", None)], "key,value\r\na,1\r\nb,\r\n"),
        (["a", None, 2], 'value\r\na\r\n""\r\n2\r\n'),
        ([{"a": 1}, {"b": 2, "a": 3}, {}], 'a,b\r\n1,\r\n3,2\r\n"",\r\n'),
        ([Point(1, 2.5), {"y": True, "x": ""}], 'x,y\r\n1,2.5\r\n"",True\r\n'),
        ([{"a": [1, "x"], "b": {"c": None}}], 'a,b\r\n"[1, ""x""]","{""c"": null}"\r\n'),
        (
            [
                {
                    "d": date(2024, 5, 1),
                    "t": datetime(2024, 5, 1, 2, 3),
                    "p": Decimal("1.50"),
                    "f": -math.inf,
                    "b": b"x",
                }
            ],
            "d,t,p,f,b\r\n2024-05-01,2024-05-01T02:03:00,1.50,-inf,x\r\n",
        ),
    ],
)
def test_the_columns_are_those_of_parquet(records, text, tmp_path):
    assert written(records, tmp_path / "out") == text


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_each_part_has_one_header(compression, replay, tmp_path):
    result = rmr.mapreduce(
        rmr.records(range(200)),
        tmp_path / "out",
        mapper=lambda n: (n * 2, n),
        reducer="sum",
        partitions=4,
        output_format="csv",
        output_compression=compression,
        **replay,
    )
    parts = [
        (gzip.decompress(part) if compression else part).decode() for part in read_parts(tmp_path / "out")
    ]
    assert parts == [
        "key,value\r\n" + "".join(f"{n * 2},{n}\r\n" for n in range(200) if n * 2 % 4 == part)
        for part in range(4)
    ]
    assert result.counters["bytes_written"] == sum(map(len, read_parts(tmp_path / "out")))


def test_built_in_jobs_and_standard_output(tmp_path, capfd):
    rmr.wordcount(rmr.records(["a,b a,b c"]), "-", output_format="csv")
    assert capfd.readouterr().out == 'key,value\r\n"a,b",2\r\nc,1\r\n'


def test_a_schema_orders_the_columns(tmp_path):
    schema = pyarrow.schema([("b", "int64"), ("z", "string"), ("a", "int64")])
    assert written([{"a": 1, "b": 2}], tmp_path / "out", schema=schema) == "b,z,a\r\n2,,1\r\n"


def test_no_text_becomes_a_formula_in_a_spreadsheet(tmp_path):
    risky = ["=A1", "+1", "-1", "@name", "\t=1", "\r=1", "  =1", "＝A1", b"=1", -math.inf]
    safe = [-1, -1.5, Decimal("-1.50"), -(10**30), "a=1", "é", "'a"]
    records = [{"=name": value, "b": 1} for value in risky + safe]
    text = written(records, tmp_path / "excel", "excel-csv")
    assert text.startswith("\ufeff")
    cells = [row[0] for row in csv.reader(io.StringIO(text[1:], newline=""))]
    shown = [value.decode() if isinstance(value, bytes) else str(value) for value in ["=name", *risky]]
    assert cells == [f"'{one}" for one in shown] + [*map(str, safe)]
    exact = csv.reader(io.StringIO(written(records, tmp_path / "exact"), newline=""))
    assert [row[0] for row in exact] == shown + [*map(str, safe)]


def test_bytes_that_are_no_text_are_refused(tmp_path):
    with pytest.raises(rmr.JobError, match="not UTF-8"):
        written([{"a": b"\xff"}], tmp_path / "out")
    assert not (tmp_path / "out").exists()
