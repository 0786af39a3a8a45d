"""`limit=`, and readers that are looked at."""

import gzip
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
import pyarrow
import pyarrow.parquet
import pytest
import rmr
from support import write_files

NUMBERS = range(300)
ROWS = [{"n": n, "text": f"a\n{n}"} for n in NUMBERS]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Each kind of input, with all of its records."""
    folder = tmp_path_factory.mktemp("inputs")
    thirds = [NUMBERS[:100], NUMBERS[100:101], NUMBERS[101:]]
    for at, some in enumerate(thirds):
        lines = "".join(f"{n}\r\n" for n in some)
        files = {
            f"lines/{at}": "\ufeff" + lines,
            f"gzip/{at}.gz": gzip.compress(lines.encode()),
            f"csv/{at}": "n,text\n" + "".join(f'{n},"a\n{n}"\n\n' for n in some),
            f"jsonl/{at}": "".join(json.dumps(ROWS[n]) + "\n\n" for n in some),
            f"text/{at}": "".join(f"a\n{n}\n\n\n" for n in some),
            f"parquet/{at}": "",
        }
        write_files(folder, files)
        pyarrow.parquet.write_table(
            pyarrow.Table.from_pylist([ROWS[n] for n in some]), folder / f"parquet/{at}"
        )
    texts = [*map(str, NUMBERS)]
    return {
        "lines": (rmr.text(folder / "lines"), texts),
        "gzip": (rmr.text(folder / "gzip/*"), texts),
        "csv": (rmr.csv(folder / "csv", types={"n": int}), ROWS),
        "converted": (rmr.csv(folder / "csv", types={"n": lambda text: int(text)}), ROWS),
        "jsonl": (rmr.jsonl(folder / "jsonl"), ROWS),
        "text": (rmr.text(folder / "text", sep="\n\n"), [row["text"] for row in ROWS]),
        "parquet": (rmr.parquet(folder / "parquet"), ROWS),
        "frame": (rmr.records(pyarrow.Table.from_pylist(ROWS)), ROWS),
        "records": (rmr.records(ROWS), ROWS),
        "arrays": (rmr.arrays(numpy.arange(300), numpy.arange(300)), [(n, n) for n in NUMBERS]),
        "files": (
            rmr.files(folder / "gzip"),
            [(f"{folder}/gzip/{at}.gz", "".join(f"{n}\r\n" for n in some)) for at, some in enumerate(thirds)],
        ),
        "result": (rmr.map(rmr.records(ROWS), tmp_dir=folder), ROWS),
        "text result": (rmr.sort(folder / "lines", rank=False, tmp_dir=folder), [*NUMBERS]),
        "saved": (rmr.map(rmr.records(ROWS), folder / "saved", output_format="rmr", partitions=3), ROWS),
    }


def test_only_the_first_records_are_read(inputs, replay):
    for at, (name, (reader, records)) in enumerate(inputs.items()):
        for limit in (0, 101) if at % 2 else (2, 100, 999):
            result = rmr.map(reader, limit=limit, **replay)
            assert list(result) == records[:limit], name
            assert result.counters["map_input_records"] == len(records[:limit])


def test_each_input_has_its_own_limit(inputs, tmp_path):
    readers, expected = (
        [reader for reader, _ in inputs.values()],
        [one for _, own in inputs.values() for one in own[:2]],
    )
    assert list(rmr.map(readers, mapper=lambda record: [record], limit=2)) == expected
    with ThreadPoolExecutor(2) as pool:
        assert list(rmr.map(readers, limit=2, cluster=pool, tmp_dir=tmp_path)) == expected


def test_every_kind_of_job_takes_a_limit(inputs, tmp_path):
    lines, rows = inputs["lines"][0], inputs["jsonl"][0]
    assert list(rmr.wordcount(lines, limit=2)) == [("0", 1), ("1", 1)]
    assert list(rmr.sort_lines(inputs["text"][0], limit=2)) == ["0", "1", "a", "a"]
    assert list(rmr.sort_lines(rmr.map(lines), limit=3, reverse=True)) == ["2", "1", "0"]
    assert list(rmr.streaming(lines, mapper="cat", limit=2)) == [("0", ""), ("1", "")]
    assert len(rmr.join(rows, inputs["parquet"][0], on="n", merge=True, limit=7)) == 7
    assert rmr.mapreduce(inputs["arrays"][0], reducer="sum", limit=2).to_dict() == {0: 0, 1: 1}
    both = rmr.sort_by(
        [rows, rows], tmp_path / "out", key="n", limit=3, partition_by="n", output_format="jsonl"
    )
    assert len(list(rmr.jsonl(both.files))) == 6
    with pytest.raises(ValueError, match="trial"):
        rmr.map(lines, tmp_path / "out", limit=1, reuse=True)


@pytest.mark.parametrize("reader", [rmr.text, lambda path: rmr.csv(path, header=False)])
def test_a_terabyte_is_not_read(reader, tmp_path):
    write_files(tmp_path, {"huge": "a,b\n" * 500_000})
    os.truncate(tmp_path / "huge", 1 << 40)
    result = rmr.map(reader(tmp_path / "huge"), mapper=lambda record: len(record), limit=1000)
    assert len(result) == 1000 and result.counters["bytes_read"] < 1 << 20
    assert len(reader(tmp_path / "huge").head()) == 10 and next(iter(reader(tmp_path / "huge")))


def test_what_lies_past_the_limit_is_left_alone(tmp_path):
    write_files(tmp_path, {"in/a": b"1\n2\n\xff\n", "in/b.gz": "no archive"})
    assert list(rmr.map(tmp_path / "in", limit=2)) == rmr.text(tmp_path / "in").head(2) == ["1", "2"]
    endless = iter(range(10**18))
    assert list(rmr.map(rmr.records(endless), limit=3)) == [0, 1, 2] and next(endless) == 3


def test_readers_iterate_and_have_a_head(inputs):
    for name, (reader, records) in inputs.items():
        assert (reader.head(2), reader.head(0), list(reader), list(reader)) == (
            records[:2],
            [],
            records,
            records,
        ), name
    assert "<th" in (view := inputs["csv"][0]._repr_html_()) and "and more" in view


def test_a_loop_gets_the_records_before_a_bad_one(tmp_path):
    write_files(tmp_path, {"in": "n\n1\n2\n<b>x\n"})
    reader, seen = rmr.csv(tmp_path / "in", types={"n": int}), []
    with pytest.raises(rmr.InputError) as raised:
        for row in reader:
            seen.append(row["n"])
    assert (seen, raised.value.line) == ([1, 2], 4)
    assert "line 4" in reader._repr_html_() and "<b>x" not in reader._repr_html_()


def test_looking_uses_nothing_up(tmp_path):
    for source in (iter(ROWS), (row for row in ROWS), pyarrow.Table.from_pylist(ROWS).to_reader(7)):
        reader = rmr.records(source)
        assert reader.head(9) == ROWS[:9] and reader._repr_html_() and reader.head(400) == ROWS
        assert list(rmr.map(reader)) == ROWS
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["a\nb\n"], daemon=True).start()
    with pytest.raises(ValueError, match="use up"):
        rmr.text(pipe).head()
    assert "use up" in rmr.text(pipe)._repr_html_() and list(rmr.text(pipe)) == ["a", "b"]
