"""Mappers that take batches, and `setup` with its state and its clean-up."""

import json
import os
from datetime import date
from decimal import Decimal

import clusters
import numpy
import pandas
import polars
import pyarrow
import pyarrow.compute
import pyarrow.parquet
import pytest
import rmr
from support import write_files


@pytest.fixture
def numbers(tmp_path):
    return write_files(
        tmp_path / "in",
        {f"{file:02}": "".join(f"{file * 10 + n}\n" for n in range(10)) for file in range(30)},
    )


def test_items_come_in_input_order(numbers, replay):
    result = rmr.map(
        numbers, mapper=lambda lines: [(int(line), len(lines)) for line in lines], batch=16, **replay
    )
    assert [number for number, _ in result] == [*range(300)]
    assert max(size for _, size in result) == 16 and result.counters["map_input_records"] == 300


@pytest.mark.parametrize("source", ["files", "list", "iterator", "frame"])
def test_batches_are_usually_full(source, tmp_path):
    texts = [f"{n:0200}" for n in range(20_000)]
    write_files(tmp_path, {f"in/{n:03}": "\n".join(texts[n * 50 : n * 50 + 50]) for n in range(400)})
    inputs = {
        "files": tmp_path / "in",
        "list": rmr.records(texts),
        "iterator": rmr.records(iter(texts)),
        "frame": pyarrow.table({"t": texts}),
    }
    sizes = list(rmr.map(inputs[source], mapper=len, batch=128, workers=2))
    assert sum(sizes) == len(texts) and sizes.count(128) > 0.85 * len(sizes)


def test_every_job_with_a_mapper_takes_batches(numbers, replay):
    pairs = rmr.mapreduce(
        numbers, mapper=lambda lines: [(int(line) % 2, 1) for line in lines], reducer=sum, batch=7, **replay
    )
    assert pairs.to_dict() == {0: 150, 1: 150}
    rows = rmr.group_by(
        numbers,
        mapper=lambda lines: pandas.DataFrame({"odd": [int(line) % 2 for line in lines]}),
        key="odd",
        aggregates={"n": "count"},
        batch=100,
        **{**replay, "workers": 0},
    )
    assert list(rows) == [{"odd": 0, "n": 150}, {"odd": 1, "n": 150}]


@pytest.mark.parametrize(
    "mapper, expected",
    [
        (lambda batch: None, []),
        (lambda batch: (n * 2 for n in batch), [0, 2, 4]),
        (lambda batch: numpy.array(batch) / 2, [0.0, 0.5, 1.0]),
        (lambda batch: pandas.Series(batch), [0, 1, 2]),
        (lambda batch: pyarrow.array(batch), [0, 1, 2]),
        (lambda batch: polars.DataFrame({"n": batch}), [{"n": n} for n in range(3)]),
        (lambda batch: pyarrow.record_batch({"n": batch}), [{"n": n} for n in range(3)]),
        (lambda batch: pandas.DataFrame({"n": batch}, index=batch[::-1]), [{"n": n} for n in range(3)]),
    ],
)
def test_what_a_batch_may_return(mapper, expected):
    assert repr(list(rmr.map(rmr.records(range(3)), mapper=mapper, batch=9, workers=0))) == repr(expected)


def test_arrays_and_two_columns_are_pairs():
    for mapper in (
        lambda batch: rmr.arrays(numpy.array(batch) % 2, numpy.array(batch)),
        lambda batch: pyarrow.table({"odd": [n % 2 for n in batch], "n": batch}),
    ):
        assert rmr.mapreduce(
            rmr.records(range(10)), mapper=mapper, reducer=sum, batch=4, workers=0
        ).to_dict() == {0: 20, 1: 25}
    vectors = rmr.map(rmr.records(range(3)), mapper=lambda batch: numpy.eye(3)[batch], batch=2, workers=0)
    assert numpy.array_equal(list(vectors), numpy.eye(3))


@pytest.mark.parametrize("source", ["parquet", "frame"])
@pytest.mark.parametrize("workers", [0, 2])
def test_arrow_batches_have_the_inputs_types(source, workers, tmp_path):
    table = pyarrow.table(
        {
            "n": pyarrow.array(range(50), "int16"),
            "p": pyarrow.array([None] * 49 + [Decimal("1.50")], pyarrow.decimal128(5, 2)),
            "tags": [["a"], []] * 25,
            "at": pyarrow.array(range(50), pyarrow.timestamp("ns", "Europe/Paris")),
        }
    )
    pyarrow.parquet.write_table(table, tmp_path / "in")

    def odd(batch):
        assert isinstance(batch, pyarrow.RecordBatch) and batch.schema == table.schema and len(batch) <= 8
        return batch.filter(pyarrow.compute.equal(pyarrow.compute.bit_wise_and(batch["n"], 1), 1))

    input = table if source == "frame" else rmr.parquet(tmp_path / "in")
    result = rmr.map(input, mapper=odd, batch=8, batch_format="arrow", workers=workers)
    assert pyarrow.table(result) == table.take([*range(1, 50, 2)])


def test_arrow_batches_of_text(tmp_path):
    write_files(
        tmp_path,
        {"csv": "a,b,c\n1,2024-05-01,x\n,,y\n", "jsonl": '{"a": 1}\n{"b": [2]}\n', "lines": "x\ny\n"},
    )

    def rows(input):
        return list(
            rmr.map(input, mapper=lambda batch: batch.to_pylist(), batch=5, batch_format="arrow", workers=0)
        )

    typed = rmr.csv(tmp_path / "csv", types={"a": int, "b": date, "c": str.upper})
    assert rows(typed) == [{"a": 1, "b": date(2024, 5, 1), "c": "X"}, {"a": None, "b": None, "c": "Y"}]
    assert rows(rmr.jsonl(tmp_path / "jsonl")) == [{"a": 1, "b": None}, {"a": None, "b": [2]}]
    assert rows(tmp_path / "lines") == [{"value": "x"}, {"value": "y"}]


def halves(rows):
    for row in rows:
        rmr.context.count("seen")
        yield 10 // row.pop("n")


def test_a_bad_record_in_a_batch_is_named_or_skipped(tmp_path, replay):
    values = [1, 2, 5, 0, 1, 2, 0, 5] * 5
    write_files(
        tmp_path,
        {"in": "".join(json.dumps({"n": n}) + "\n" for n in values) + "{\n", "one": '{"n": 1}\n\n{"n": 0}\n'},
    )
    with pytest.raises(rmr.JobError, match="one, line 3: the mapper raised ZeroDivisionError") as raised:
        rmr.map(rmr.jsonl(tmp_path / "one"), mapper=halves, batch=4, **replay)
    assert raised.value.record == '{"n": 0}' and isinstance(raised.value.__cause__, ZeroDivisionError)
    with pytest.warns(UserWarning, match="skipped 11"):
        result = rmr.map(rmr.jsonl(tmp_path / "in"), mapper=halves, batch=5, max_bad_records=11, **replay)
    assert list(result) == [10 // n for n in values if n]
    assert sorted(bad.line for bad in result.bad_records) == [
        at + 1 for at, n in enumerate([*values, 0]) if not n
    ]
    assert (result.counters["seen"], result.counters["map_output_records"]) == (40, 30)


@pytest.mark.parametrize("max_bad_records", [0, None])
def test_a_batch_that_fails_only_whole_fails_the_job(max_bad_records):
    def model(batch):
        if len(batch) > 1:
            raise MemoryError("out of GPU memory")

    with pytest.raises(rmr.JobError, match="batch of 4 records .* lower batch=.*out of GPU memory") as raised:
        rmr.map(rmr.records(range(8)), mapper=model, batch=4, max_bad_records=max_bad_records)
    assert isinstance(raised.value.__cause__, MemoryError)


@pytest.mark.parametrize(
    "arguments, error, words",
    [
        ({"batch": 0}, ValueError, "1 or more"),
        ({"batch": True}, TypeError, "an integer"),
        ({"batch_format": "arrow"}, ValueError, "pass batch="),
        ({"batch": 2, "batch_format": "pandas"}, ValueError, "'list', 'arrow'"),
        ({"batch": 2, "compile": "require"}, ValueError, "`batch=`"),
    ],
)
def test_mistakes_are_refused(arguments, error, words):
    with pytest.raises(error, match=words):
        rmr.map(rmr.records([1]), mapper=lambda batch: batch, **arguments)


@pytest.fixture(params=["in-process", "workers", "threads", "processes"])
def place(request, tmp_path_factory):
    if request.param in ("in-process", "workers"):
        yield {"workers": 2 * (request.param == "workers")}
    else:
        with getattr(clusters, request.param)(None) as pool:
            yield {"cluster": pool, "tmp_dir": tmp_path_factory.mktemp("shared")}


def test_what_setup_returns_is_the_state(numbers, place):
    result = rmr.mapreduce(
        numbers,
        mapper=lambda line: (rmr.context.worker, rmr.context.state["number"] == rmr.context.worker),
        reducer=lambda worker, agreements: all(agreements) and "number" in rmr.context.state,
        setup=lambda: {"number": rmr.context.worker},
        **place,
    ).to_dict()
    assert 0 in result and result.keys() <= {0, 1} and all(result.values())
    assert (rmr.context.state, rmr.context.worker) == (None, None)


def logging_setup(folder, fails=False):
    def setup():
        name = os.path.join(folder, os.urandom(8).hex())
        with open(name, "w") as file:
            yield file
            rmr.context.count("cleaned")
        os.rename(name, f"{name}.done")
        if fails:
            raise OSError("could not flush")

    return setup


def test_the_code_after_a_yield_runs_when_the_worker_is_done(numbers, place, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    result = rmr.map(
        numbers, mapper=lambda line: print(line, file=rmr.context.state), setup=logging_setup(logs), **place
    )
    assert {path.suffix for path in logs.iterdir()} == {".done"}
    assert sorted(int(line) for path in logs.iterdir() for line in path.read_text().split()) == [*range(300)]
    assert result.counters["cleaned"] == len(os.listdir(logs))


def test_a_failed_clean_up_fails_the_job(numbers, place, tmp_path):
    with pytest.raises(rmr.JobError, match="after its yield, raised OSError: could not flush"):
        rmr.map(numbers, tmp_path / "out", mapper=str, setup=logging_setup(tmp_path, fails=True), **place)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("workers", [0, 2])
def test_a_failed_job_cleans_up_too(numbers, workers, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    with pytest.raises(rmr.JobError, match="ZeroDivisionError"):
        rmr.map(
            numbers,
            mapper=lambda line: 1 // (int(line) - 200),
            setup=logging_setup(logs, fails=True),
            workers=workers,
        )
    assert {path.suffix for path in logs.iterdir()} == {".done"}


def test_a_second_yield_is_an_error():
    with pytest.raises(rmr.JobError, match="yield the state once"):
        rmr.map(rmr.records([1]), mapper=str, setup=lambda: (state for state in "ab"), workers=0)
