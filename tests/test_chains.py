"""A `Result` as the input of the next job."""

import datetime
import gc
import subprocess
import sys
from collections import Counter, namedtuple
from decimal import Decimal

import pytest
import rmr
from support import write_files

OUTPUTS = {
    "none": None,
    "text": {},
    "parts": {"partitions": 3},
    "gzip": {"output_compression": "gzip"},
    "jsonl": {"output_format": "jsonl"},
}


def test_types_survive_a_chain(replay):
    Point = namedtuple("Point", "x y")
    values = [
        None,
        True,
        2**80,
        -0.0,
        "a\tb\n",
        b"\xff",
        Decimal("1.50"),
        datetime.date.max,
        Point(1, [2]),
        {3},
    ]
    result = rmr.records(list(enumerate(values)))
    for _ in range(2):
        result = rmr.mapreduce(result, reducer="first", **replay)
    assert repr(list(result)) == repr(list(enumerate(values)))
    assert type(result.to_dict()[8]) is Point


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("job", ["wordcount", "sort", "sort_lines", "distinct"])
def test_a_built_in_job_feeds_the_records_that_it_iterates(job, output, tmp_path, split_bytes):
    source = write_files(tmp_path, {"in": "10\n-2\n10\n1.50\n99999999999999999999\n"}) / "in"
    where = {} if output == "none" else {"output": tmp_path / "out", **OUTPUTS[output]}
    first = getattr(rmr, job)(source, **where)
    split_bytes(5)
    assert list(rmr.map(first, mapper=repr, workers=0)) == [repr(record) for record in first]
    assert len(list(first)) == len(first) >= 4


def test_a_large_result_is_read_in_splits(replay):
    words = [f"w{at % 997}" for at in range(3000)]
    counts = rmr.wordcount(rmr.records(words), partitions=2)
    histogram = rmr.mapreduce(counts, mapper=lambda pair: (pair[1], 1), reducer=sum, **replay)
    assert histogram.to_dict() == Counter(Counter(words).values())


def test_a_result_outlives_its_input():
    with rmr.map(rmr.records([1, 2]), mapper=lambda n: (n, n), workers=0) as first:
        second = rmr.mapreduce(first, reducer="list", workers=0)
    assert list(second) == [(1, [1]), (2, [2])]
    with pytest.raises(ValueError, match="closed"):
        rmr.mapreduce(first, reducer="list")


def test_a_result_needs_no_garbage_collection_to_free_its_files(scratch):
    gc.disable()
    try:
        for workers in (0, 2):
            result = rmr.mapreduce(
                rmr.records([(1, 2)]), reducer=lambda _, values: values[0], workers=workers
            )
            assert (result.top(1), result.head(1), bool(repr(result))) == ([(1, 2)], [(1, 2)], True)
            del result
            assert not [path for path in scratch.rglob("*") if path.is_file()]
    finally:
        gc.enable()


def test_an_iterator_keeps_its_result_alive():
    records = iter(rmr.map(rmr.records(range(50_000)), mapper=str, workers=0))
    gc.collect()
    assert list(records) == [str(number) for number in range(50_000)]


LOOP = """
import gc, os, psutil, rmr

def usage():
    gc.collect()
    process = psutil.Process()
    files = sum(len(folders) + len(names) for _, folders, names in os.walk(os.environ["TMPDIR"]))
    return files, process.num_fds(), len(process.children()), len(gc.get_objects()), process.memory_info().rss

base = rmr.mapreduce(rmr.records([(key, 0) for key in range(2000)]), reducer="sum", workers=0)
result, seen = base, []
for step in range(130):
    options = {"workers": 2 if step % 10 < 2 else 0}
    if step % 2:
        result = rmr.mapreduce(result, mapper=lambda kv: (kv[0], kv[1][0] + 1), reducer="sum", **options)
    else:
        result = rmr.join(result, base, **options)
    if step in (29, 129):
        seen.append(usage())
assert list(result) == [(key, 65) for key in range(2000)]
before, after = seen
assert before[:3] == after[:3], seen
assert after[3] - before[3] < 90 and after[4] - before[4] < 16 << 20, seen
"""


def test_a_hundred_chained_jobs_leak_nothing(scratch):
    pytest.importorskip("psutil")
    subprocess.run([sys.executable, "-c", LOOP], check=True)
    assert not [path for path in scratch.rglob("*") if path.is_file()]
