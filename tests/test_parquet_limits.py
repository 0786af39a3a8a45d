"""Parquet that is corrupt, deep, wide or heavy. Each job has its own process, whose memory is watched."""

import functools
import os
import random
import re
import sys

import pytest
import rmr
from faults import run
from tables import any_table, flat_table, pa, pq, saved, strict

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# Set this for a longer run.
SCALE = int(os.environ.get("RMR_TEST_SCALE", "1"))
MB = 1 << 20

PEAK = """
def status(name):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) << 10 for line in lines if line.startswith(name))
"""

DAMAGE = """
import random, resource
draw, whole, outcomes = random.Random({seed}), open("whole", "rb").read(), set()
footer = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + (1 << 30),) * 2)
for attempt in range({attempts}):
    content = bytearray(whole)
    for _ in range(draw.choice([1, 1, 2, 5])):
        at = min(draw.randrange(draw.choice([0, footer]), len(whole)), len(content) - 1)
        new = [b"\\0", b"\\xff", draw.randbytes(1), bytes([content[at] ^ 1 << draw.randrange(8)])]
        new = draw.choice([*new, b"\\xfe\\xff\\xff\\xff\\x07", b"\\xff\\xff\\xff\\x7f"])
        content[at : at + len(new)] = new
    if attempt % 2:
        # One small number becomes a huge one, and all else still parses.
        content = bytearray(whole)
        at = draw.choice([at for at in range(len(whole) - 9) if whole[at - 1] in b"\\x15\\x16\\x25"])
        content[at : at + 1] = draw.choice([b"\\xfe\\xff\\xff\\xff\\x07", b"\\x80\\x80\\x80\\x80\\x01"])
        content[-8:-4] = (len(content) - 8 - footer - 4 * (at < footer)).to_bytes(4, "little")
    elif attempt % 20 == 0:
        del content[draw.randrange(len(content)) : draw.choice([footer, None])]
    with open("damaged", "wb") as file:
        file.write(content)
    try:
        rmr.map(rmr.parquet("damaged"), **draw.choice([{{}}, OUTPUT]), workers=0).close()
        outcomes.add("read")
    except rmr.InputError as error:
        outcomes.add("refused" if "damaged" in str(error) else str(error))
    except rmr.JobError as error:
        # A value may now be one that its own type cannot hold.
        outcomes.add("refused" if "the column" in str(error) else str(error))
print(sorted(outcomes), status("VmHWM") < 200 << 20)
"""
OUTPUT = "OUTPUT = dict(output='out', output_format='parquet', overwrite=True)\n"


@pytest.mark.parametrize("seed", range(6 * SCALE))
def test_a_damaged_file_is_an_error_or_a_result(tmp_path, seed):
    table, options = any_table(seed, columns=3) if seed else flat_table(5), {"use_dictionary": seed % 3 != 1}
    if seed % 6 == 4:
        encodings = {"int64": "DELTA_BINARY_PACKED", "string": "DELTA_BYTE_ARRAY"}
        encodings |= {"binary": "DELTA_LENGTH_BYTE_ARRAY", "double": "BYTE_STREAM_SPLIT"}
        table = flat_table(flat=[*map(pa.type_for_alias, encodings)]).rename_columns(["id", *encodings])
        options["column_encoding"] = encodings
    saved(
        table,
        tmp_path / "whole",
        compression=["none", "none", "snappy", "zstd", "none", "lz4", "gzip", "brotli"][seed % 8],
        data_page_version=["1.0", "2.0"][seed % 2],
        store_schema=seed % 4 == 3,
        **options,
    )
    script = PEAK + OUTPUT + DAMAGE.format(seed=seed, attempts=120 if SCALE == 1 else 1000)
    assert run(script, tmp_path) == ["['read', 'refused'] True"]


LIMITED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + (1 << 30),) * 2)
for name in os.listdir("in"):
    try:
        rmr.map(rmr.parquet("in/" + name), workers=0)
    except rmr.InputError as error:
        print("is wrong" in str(error))
"""
HUGE = b"\xfe\xff\xff\xff\x07"


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_huge_count_of_strings_is_not_allocated(tmp_path, version):
    table = pa.table({"a": [["a" * (n % 9), None] for n in range(100)]})
    options = {"compression": "none", "use_dictionary": False, "data_page_version": version}
    (tmp_path / "in").mkdir()
    for encoding in ("DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"):
        whole = saved(table, tmp_path / encoding, column_encoding=encoding, **options).read_bytes()
        # Blocks of 128 in 4 parts, then the count.
        for at in (found.start() + 3 for found in re.finditer(b"\x80\x01\x04\x64", whole)):
            (tmp_path / f"in/{encoding}{at}").write_bytes(whole[:at] + HUGE + whole[at + 5 :])
    assert run(PEAK + LIMITED, tmp_path) == ["True"] * 3


def test_a_huge_width_is_not_allocated(tmp_path):
    path = saved(pa.table({"a": pa.nulls(30, pa.binary(3))}), tmp_path / "in/a", store_schema=False)
    whole = path.read_bytes()
    length = int.from_bytes(whole[-8:-4], "little") + 4
    wide = whole[:-8].replace(b"\x15\x0e\x15\x06", b"\x15\x0e\x15" + HUGE)
    path.write_bytes(wide + length.to_bytes(4, "little") + b"PAR1")
    assert run(PEAK + LIMITED, tmp_path) == ["True"]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def nested_footer(depth):
    """A file with no rows, whose one column is inside so many structs. No library writes thousands."""
    root, group, leaf = b"\x48\x01r\x15\x02\0", b"\x35\x02\x18\x01g\x15\x02\0", b"\x15\x02\x25\x02\x18\x01x\0"
    footer = b"\x15\x02\x19\xfc" + varint(depth + 2) + root + group * depth + leaf + b"\x16\0\x19\x0c\0"
    return b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1"


DEEP = """
for name in sorted(os.listdir("in"), key=int):
    try:
        print(len(rmr.map(rmr.parquet(["in/" + name] * 2), name, output_format="parquet", workers=2)))
    except rmr.InputError as error:
        print("nested" in str(error))
"""


def test_deep_nesting(tmp_path):
    value = functools.reduce(lambda inner, level: {"a": inner} if level % 2 else [inner], range(40), 1)
    saved(table := pa.table({"a": [value]}), tmp_path / "in/40")
    for depth in (99, 100, 200_000):
        (tmp_path / f"in/{depth}").write_bytes(nested_footer(depth))
    assert run(DEEP, tmp_path) == ["2", "0", "True", "True"]
    assert pq.read_table(tmp_path / "40").to_pylist() == table.to_pylist() * 2


def heavy(kind):
    """200 MB of values."""
    draw, rows = random.Random(1), 20_000
    ids = pa.array(draw.sample(range(rows), rows))
    if kind == "long rows":
        return pa.table({"id": ids, "text": [draw.randbytes(5000).hex() for _ in range(rows)]})
    texts = pa.DictionaryArray.from_arrays(
        [n % 10 for n in range(rows)], [str(n) * 10_000 for n in range(10)]
    )
    if kind == "dictionary in lists":
        texts = pa.ListArray.from_arrays(range(rows + 1), texts)
    return pa.table({"id": ids, "text": texts})


HEAVY = """
before, options = status("VmRSS"), dict(output_format="parquet", memory="64MB", workers=2)
print(len({job}))
print((status("VmHWM") - before) >> 20)
"""
JOBS = [
    "rmr.map(rmr.parquet('in'), 'a', **options)",
    "rmr.sort_by(rmr.parquet('in'), 'b', key='id', **options)",
    "rmr.map(rmr.parquet('in'), 'c', partitions=2, **options)",
]


@pytest.mark.parametrize("kind", ["long rows", "dictionary", "dictionary in lists"])
def test_memory_keeps_to_the_budget(tmp_path, kind):
    saved(
        table := heavy(kind), tmp_path / "in", store_schema=kind != "dictionary in lists", write_batch_size=64
    )
    found = [[*map(int, run(PEAK + HEAVY.format(job=job), tmp_path))] for job in JOBS]
    assert [rows for rows, _ in found] == [len(table)] * len(JOBS)
    assert max(megabytes for _, megabytes in found) < 96, found


def test_thousands_of_columns_need_no_decoder_each(tmp_path):
    numbers = pa.array(range(3300))
    table = pa.table({f"c{n}": numbers[n : n + 300] for n in range(3000)})
    saved(table, tmp_path / "in", compression="zstd")
    rows, megabytes = map(int, run(PEAK + HEAVY.format(job=JOBS[0]), tmp_path))
    assert (rows, megabytes < 150) == (300, True), megabytes
    assert pq.read_table(tmp_path / "a").equals(table)


def test_thousands_of_long_columns_are_not_all_decoded_at_once(tmp_path):
    numbers = pa.array(range(1 << 40, (1 << 40) + 9000))
    table = pa.table({f"c{n}": numbers[n : n + 6000] for n in range(3000)})
    saved(table, tmp_path / "in")
    rows, megabytes = map(int, run(PEAK + HEAVY.format(job=JOBS[0]), tmp_path))
    assert (rows, megabytes < 250) == (6000, True), megabytes
    assert pq.read_table(tmp_path / "a").equals(table)


def test_strips_of_columns_line_up(tmp_path, split_bytes):
    path = saved(any_table(1, rows=9, columns=300), tmp_path / "in", use_deprecated_int96_timestamps=True)
    names = random.Random(1).sample(pq.read_schema(path).names, 280)
    whole = strict([*rmr.map(rmr.parquet(path, names), memory="1GB")])
    split_bytes(1)
    assert strict([*rmr.map(rmr.parquet(path, names), memory="1MB", workers=2)]) == whole
