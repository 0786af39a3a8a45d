"""`rmr.group_by` against plain Python, `statistics`, NumPy, pandas and DuckDB."""

import collections
import dataclasses
import enum
import json
import random
import statistics
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import numpy
import pandas
import pyarrow
import pyarrow.parquet
import pytest
import rmr
from support import read_parts, write_files

ORACLES = {
    "count": len,
    "sum": sum,
    "min": min,
    "max": max,
    "mean": lambda values: sum(values) / len(values),
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "list": list,
    "set": set,
    "count_distinct": lambda values: len(set(values)),
    "median": statistics.median,
    "stdev": lambda values: float(statistics.stdev(values)) if len(values) > 1 else None,
}
Row = collections.namedtuple("Row", ["town", "size"])


@dataclasses.dataclass
class Thing:
    town: str
    size: int


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


def orders(count=600, seed=1):
    rng = random.Random(seed)

    def some(value):
        return None if rng.random() < 0.15 else value

    return [
        {
            "town": f"town {int(rng.paretovariate(0.7)) % 40:02}",
            "tier": rng.randrange(3),
            "size": some(rng.randrange(-5, 30)),
            "weight": some(rng.randrange(1000) / 8),
            "price": some(Decimal(rng.randrange(10_000)).scaleb(-2)),
            "day": some(date(2024, 1, 1) + timedelta(rng.randrange(90))),
            "note": some("long enough to leave its slot " * rng.randrange(2) + str(rng.randrange(9))),
        }
        for _ in range(count)
    ]


def grouped(rows, keys, aggregates):
    groups = collections.defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)

    def value(own, aggregate):
        if aggregate == "count":
            return len(own)
        column, reducer = aggregate
        values = [row[column] for row in own if row.get(column) is not None]
        if not values:
            return 0 if reducer in ("count", "count_distinct") else None
        return ORACLES.get(reducer, reducer)(values)

    return [
        {**dict(zip(keys, key, strict=True)), **{name: value(own, one) for name, one in aggregates.items()}}
        for key, own in sorted(groups.items())
    ]


def approximately(rows):
    """Python 3.10's `stdev` is not rounded exactly."""
    return [
        {
            name: pytest.approx(cell, rel=1e-14) if "stdev" in name and cell else cell
            for name, cell in row.items()
        }
        for row in rows
    ]


EVERYTHING = {
    "rows": "count",
    **{f"{column}_{name}": (column, name) for column in ("size", "weight", "price") for name in ORACLES},
    **{
        f"{column}_{name}": (column, name)
        for column in ("day", "note")
        for name in ("count", "min", "max", "first", "last", "count_distinct")
    },
}


@pytest.mark.parametrize("keys", [["town"], ["tier", "town"], []], ids=str)
@pytest.mark.parametrize("source", ["records", "parquet"])
def test_every_named_reducer(keys, source, replay, tmp_path):
    rows = orders()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "in", row_group_size=100)
    input = rmr.records(rows) if source == "records" else rmr.parquet(tmp_path / "in")
    result = rmr.group_by(input, key=keys, aggregates=EVERYTHING, **replay)
    assert list(result) == approximately(grouped(rows, keys, EVERYTHING))
    assert [*result.head(1)[0]] == [*keys, *EVERYTHING]
    assert result.counters["map_output_records"] == len(rows)
    assert result.counters["reduce_input_groups"] == len(result)


def test_a_mapper_and_functions(replay):
    lines = [json.dumps({"town": row["town"], "size": row["size"]}) for row in orders()]
    aggregates = {
        "spread": ("size", lambda values: max(values) - min(values)),
        "odd": ("size", lambda values: (value for value in values if value % 2)),
        "best": ("size", rmr.top(2)),
        "total": ("size", sum),
    }
    result = rmr.group_by(
        rmr.records(lines), mapper=lambda line: json.loads(line), key="town", aggregates=aggregates, **replay
    )
    aggregates["best"] = ("size", lambda values: sorted(values, reverse=True)[:2])
    aggregates["odd"] = ("size", lambda values: [value for value in values if value % 2])
    assert list(result) == grouped([*map(json.loads, lines)], ["town"], aggregates)


def test_functions_are_compiled():
    result = rmr.group_by(
        rmr.records(["a 1", "b 2", "a 5"]),
        mapper=lambda line: {"town": line[0], "size": int(line[2:])},
        key="town",
        aggregates={"spread": ("size", lambda values: max(values) - min(values))},
        compile="require",
    )
    assert list(result) == [{"town": "a", "spread": 4}, {"town": "b", "spread": 0}]
    assert "thread" in result.explain()


@pytest.mark.parametrize(
    "mapper, key, column",
    [
        (lambda n: Row(f"t{n % 3}", n), "town", "size"),
        (lambda n: Thing(f"t{n % 3}", n), "town", "size"),
        (lambda n: collections.OrderedDict(town=f"t{n % 3}", size=n), "town", "size"),
        (lambda n: (f"t{n % 3}", None, n), 0, -1),
        (lambda n: (f"t{n % 3}", n), "key", "value"),
    ],
)
def test_rows_of_any_kind(mapper, key, column, replay):
    expected = [{key: f"t{n}", "total": sum(range(n, 30, 3))} for n in range(3)]
    job = {"key": key, "aggregates": {"total": (column, "sum")}, **replay}
    assert list(rmr.group_by(rmr.records(range(30)), mapper=mapper, **job)) == expected
    assert list(rmr.group_by(rmr.records([*map(mapper, range(30))]), **job)) == expected


def test_keys_are_grouped_as_a_dict_groups_them(replay):
    keys = [1.0, 1, True, None, Colour.BLUE, Decimal("2.50"), 2.5, Colour.BLUE, None, (1, "a")]
    for columns in (["k"], ["k", "same"]):
        rows = rmr.records([{"k": key, "same": 0} for key in keys])
        result = rmr.group_by(rows, key=columns, aggregates={"n": "count"}, **replay)
        assert {repr(row["k"]): row["n"] for row in result} == {
            repr(key): n for key, n in collections.Counter(keys).items()
        }


def test_agrees_with_duckdb_and_pandas(tmp_path):
    table = pyarrow.Table.from_pylist(orders(20_000))
    aggregates = {
        "n": "count",
        "paid": ("price", "sum"),
        "since": ("day", "min"),
        "notes": ("note", "count_distinct"),
        "usual": ("size", "median"),
    }
    result = rmr.group_by(
        table, tmp_path / "out", key=["town", "tier"], aggregates=aggregates, output_format="parquet"
    )
    expected = duckdb.sql(
        'SELECT town, tier, count(*) n, sum(price) paid, min("day") since, count(DISTINCT note) notes, '
        'median(size) usual FROM "table" GROUP BY ALL ORDER BY town, tier'
    ).to_arrow_table()
    assert pyarrow.parquet.read_table(tmp_path / "out") == expected
    assert list(result) == expected.to_pylist()

    frame = table.select(["town", "weight"]).to_pandas()
    spread = {
        "sd": ("weight", "stdev"),
        "p": ("weight", rmr.quantile(0.9)),
        "q": ("weight", rmr.quantile(0.1)),
    }
    ours = rmr.group_by(frame, key="town", aggregates=spread).to_pandas()
    theirs = frame.groupby("town").weight.agg(
        sd="std", p=lambda own: own.quantile(0.9), q=lambda own: own.quantile(0.1)
    )
    pandas.testing.assert_frame_equal(ours, theirs.reset_index())


@pytest.mark.parametrize("can_repeat", [True, False])
def test_columns_keep_their_types_however_they_are_written(can_repeat, tmp_path):
    table = pyarrow.table(
        {
            "k": pyarrow.array([1, 1, 2], "int8"),
            "small": pyarrow.array([100, 100, None], "int8"),
            "at": pyarrow.array([datetime(2024, 1, 1), None, None], pyarrow.timestamp("ms")),
        }
    )
    aggregates = {
        "least": ("small", "min"),
        "all": ("small", "sum"),
        "small": ("small", "sum"),
        "since": ("at", "min"),
    }
    input = table if can_repeat else table.to_reader()
    rmr.group_by(input, tmp_path / "out", key="k", aggregates=aggregates, output_format="parquet")
    written = pyarrow.parquet.read_table(tmp_path / "out")
    assert [*map(str, written.schema.types)] == ["int8", "int8", "int64", "int64", "timestamp[ms]"]
    assert written["small"].to_pylist() == [200, None]


def test_no_rows_give_the_columns_alone(tmp_path):
    rmr.group_by(rmr.records([]), tmp_path / "out", key="a", aggregates={"n": "count"}, output_format="csv")
    assert read_parts(tmp_path / "out") == [b"a,n\r\n"]


def test_json_may_lack_a_value_but_not_a_key(tmp_path, replay):
    write_files(tmp_path, {"in": '{"k": "a", "v": 1}\n{"k": "a"}\n{"v": 5}\n{"k": "b"}\n'})
    job = {"key": "k", "aggregates": {"n": "count", "v": ("v", "sum")}, **replay}
    with pytest.raises(rmr.JobError, match=r"line 3: there is no column 'k'; choose among \['v'\]"):
        rmr.group_by(rmr.jsonl(tmp_path / "in"), **job)
    with pytest.warns(UserWarning, match="skipped 1 bad record"):
        result = rmr.group_by(rmr.jsonl(tmp_path / "in"), max_bad_records=1, **job)
    assert list(result) == [{"k": "a", "n": 2, "v": 1}, {"k": "b", "n": 1, "v": None}]


def test_a_skipped_record_leaves_no_cells(replay):
    def rows(n):
        yield {"k": n % 2, "a": n, "b": n}
        yield {"k": n % 2, "a": n, "b": 1 // (n % 5)}

    with pytest.warns(UserWarning):
        result = rmr.group_by(
            rmr.records(range(50)),
            mapper=rows,
            key="k",
            aggregates={"n": "count", "a": ("a", "sum"), "b": ("b", "list")},
            max_bad_records=None,
            **replay,
        )
    assert list(result) == grouped(
        [row for n in range(50) if n % 5 for row in rows(n)],
        ["k"],
        {"n": "count", "a": ("a", "sum"), "b": ("b", "list")},
    )


@pytest.mark.parametrize("reader", ["csv", "parquet", "frame", "jsonl", "mapper"])
@pytest.mark.parametrize("key, column", [("twon", "size"), ("town", "szie")])
def test_a_wrong_column_is_named(reader, key, column, tmp_path):
    table = pyarrow.table({"town": ["a"], "size": [1]})
    write_files(tmp_path, {"csv": "town,size\na,1\n", "jsonl": '{"town": "a", "size": 1}\n'})
    pyarrow.parquet.write_table(table, tmp_path / "parquet")
    input = getattr(rmr, reader)(tmp_path / reader) if hasattr(rmr, reader) else table
    mapper = (lambda row: {**row}) if reader == "mapper" else None
    with pytest.raises(
        rmr.JobError, match="column '(twon|szie)'; (choose among .'town', 'size'.|check its name)"
    ):
        rmr.group_by(input, tmp_path / "out", mapper=mapper, key=key, aggregates={"n": (column, "count")})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("reducer", ["sum", "mean", "median", "stdev", rmr.quantile(0.1)], ids=str)
def test_text_where_numbers_are_needed(reducer, tmp_path):
    write_files(tmp_path, {"in": "town,size\na,1\n"})
    with pytest.raises(
        rmr.JobError, match=r"line 2: in the column 'size', the value '1' .* types= in rmr.csv"
    ):
        rmr.group_by(rmr.csv(tmp_path / "in"), key="town", aggregates={"n": ("size", reducer)})


@pytest.mark.parametrize("reducer", ["min", "max", "median", "sum"])
def test_mixed_types_name_their_column(reducer, replay):
    rows = [{"k": 1, "when": value} for value in (3, timedelta(1), 4)]
    with pytest.raises(rmr.JobError, match="key 1: .*column 'when'"):
        rmr.group_by(rmr.records(rows), key="k", aggregates={"n": ("when", reducer)}, **replay)


@pytest.mark.parametrize(
    "arguments, error, words",
    [
        ({"key": len}, TypeError, "add that as a column in mapper="),
        ({"key": ["a", "a"]}, ValueError, "'a' would appear twice"),
        ({"aggregates": {"a": "count"}}, ValueError, "'a' would appear twice"),
        ({"aggregates": {}}, ValueError, "use rmr.distinct"),
        ({"aggregates": ["count"]}, TypeError, "must be a dict"),
        ({"aggregates": {"n": "sum"}}, TypeError, r"'n' must be \"count\" or \(column, reducer\)"),
        ({"aggregates": {"n": ("a", "avg")}}, ValueError, "no reducer named 'avg'"),
        ({"aggregates": {"n": ("a", rmr.quantile)}}, TypeError, "call it with a share"),
        ({"aggregates": {"n": ("a", lambda key, values: 0)}}, TypeError, "takes the values of its column"),
        ({"batch": 5}, ValueError, "pass mapper="),
    ],
)
def test_mistakes_are_refused_before_any_work(arguments, error, words):
    with pytest.raises(error, match=words):
        rmr.group_by("absent", **{"key": "a", "aggregates": {"n": "count"}, **arguments})


def test_many_columns_and_large_groups(replay):
    rows = [{"k": n % 2, **{f"c{at}": n * at % 1009 for at in range(12)}} for n in range(3000)]
    aggregates = {f"a{at}": (f"c{at}", ["median", "count_distinct", "list"][at % 3]) for at in range(12)}
    aggregates["p"] = ("c3", rmr.quantile(0.99))
    result = rmr.group_by(pyarrow.Table.from_pylist(rows), key="k", aggregates=aggregates, **replay)
    aggregates["p"] = ("c3", lambda values: numpy.quantile(values, 0.99))
    assert list(result) == grouped(rows, ["k"], aggregates)


@pytest.mark.parametrize("is_table", [False, True])
def test_extremes_of_times_and_decimals_keep_their_spelling(is_table, replay):
    rng = random.Random(5)
    zones = [timezone(timedelta(minutes=minutes)) for minutes in (0, 60, -1425, 1425, 7)]
    rows = [
        {
            "key": rng.choice(["a", "a longer key than fits a slot", None]),
            "moment": datetime(2024, 5, 1, rng.randrange(3), tzinfo=rng.choice(zones)),
            "price": rng.choice([Decimal(text) for text in ("1.5", "1.50", "-2", "-2.00", "1E+1", "10")]),
            "wait": timedelta(seconds=rng.randrange(-5, 5)),
            # A column with an integer of over 63 bits is not taken whole.
            "count": rng.choice([1, 2, None, 2**63 if number == 700 else 3]),
        }
        for number in range(1500)
    ]
    source = rmr.records(rows)
    if is_table:
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        columns["count"] = pyarrow.array(columns["count"], pyarrow.uint64())
        columns["moment"] = pyarrow.array(columns["moment"], pyarrow.timestamp("us", "+01:00"))
        source = pyarrow.table(columns)
        rows = list(rmr.map(source))
    pairs = [(column, name) for column in [*rows[0]][1:] for name in ("min", "max", "first", "last", "list")]
    result = rmr.group_by(source, key="key", aggregates={"_".join(pair): pair for pair in pairs}, **replay)
    assert len(result) == 3
    for group in result:
        for column, name in pairs:
            values = [row[column] for row in rows if row["key"] == group["key"] and row[column] is not None]
            assert repr(group[f"{column}_{name}"]) == repr(ORACLES[name](values))
