"""The memory budget: peak resident memory, container limits, many spills, and records that do not fit."""

import gzip
import os
import sys

import pytest
import rmr
from faults import run
from rmr._base.platform import available_memory
from support import write_files

MB = 1 << 20
# Set this for a longer run: the limits stay the same however large the input is.
SCALE = int(os.environ.get("RMR_TEST_SCALE", "1"))
LINES = 1_000_000 * SCALE
# What a process may hold at memory="16MB", beyond what it held before the job. The input alone is 100 MB.
GROWTH = 48 * MB

MEASURED = """
import atexit, zlib

def peak():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))

def report_growth():
    before = peak()
    atexit.register(lambda: print(peak() - before))

def in_order(values):
    return all(one <= other for one, other in __import__("itertools").pairwise(values))

report_growth()
options = dict(memory="16MB", workers=2)
python = dict(memory="16MB", workers={workers}, setup=report_growth)
print({job} == {expected})
"""
# Each job, and what it must give.
BUILT_IN = {
    "distinct words": ("len(rmr.wordcount('lines', 'out', **options))", LINES),
    "distinct lines": ("len(rmr.distinct('lines', 'out', **options))", LINES),
    "equal lines": ("len(rmr.sort_lines('equal', 'out', **options))", LINES),
    "equal fields": ("len(rmr.sort_lines('lines', 'out', field=2, **options))", LINES),
    "equal numbers": ("len(rmr.sort(['zeros'] * 30, 'out', rank=False, **options))", 30 * LINES),
    "long shared prefix": ("len(rmr.sort_lines(['long'] * 3, **options))", LINES // 20 * 3),
    "iterating": ("sum(1 for _ in rmr.sort_lines('lines', **options))", LINES),
    "top": ("len(rmr.wordcount('lines', **options).top(3))", 3),
}
ONE_KEY = "list(rmr.mapreduce('lines', mapper=lambda line: (0, line), {}, **python))"
PYTHON = {
    "distinct keys": (
        "len(rmr.mapreduce('lines', 'out', mapper=lambda line: (line, 1), reducer=sum, **python))",
        LINES,
    ),
    "one key": (ONE_KEY.format("reducer=lambda _, lines: sum(map(len, lines))"), [(0, 99 * LINES)]),
    "sort_values": (
        ONE_KEY.format("sort_values=True, reducer=lambda _, lines: (len(lines), in_order(lines))"),
        [(0, (LINES, True))],
    ),
    "equal sort keys": (
        "len(rmr.sort_by('lines', key=len, memory='16MB', workers=python['workers']))",
        LINES,
    ),
    "aggregates of one group": (
        "[*rmr.group_by('lines', key=[], **python, "
        "mapper=lambda line: {'line': line, 'n': int(line.rstrip('x'))}, aggregates="
        "{'lines': ('line', 'count_distinct'), 'usual': ('n', 'median'), 'n': ('n', 'count_distinct')})]",
        [{"lines": LINES, "usual": (LINES - 1) / 2, "n": LINES}],
    ),
    "aggregates of many groups": (
        "len(rmr.group_by('lines', mapper=lambda line: {'line': line, 'n': 1}, key='line', aggregates="
        "{name: ('n', name) for name in ('sum', 'min', 'median', 'count_distinct')}, **python))",
        LINES,
    ),
    "folders": (
        "len(rmr.map('lines', 'out', mapper=lambda line: {'k': line[:2], 'line': line}, partition_by='k', "
        "output_format='jsonl', **python))",
        LINES,
    ),
    "map": ("len(rmr.map('lines', 'out', mapper=str, **python))", LINES),
}


@pytest.fixture(scope="module")
def large_inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    with open(folder / "lines", "w") as lines, open(folder / "equal", "w") as equal:
        lines.writelines(f"{number * 7919 % LINES:x<99}\n" for number in range(LINES))
        equal.writelines("x" * 99 + "\n" for _ in range(LINES))
    with open(folder / "long", "w") as long:
        long.writelines(f"{number * 7919 % LINES:x>1999}\n" for number in range(LINES // 20))
    yield write_files(folder, {"zeros": "0\n" * LINES})
    for path in folder.iterdir():
        path.unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("case", "workers"),
    [(case, 0) for case in BUILT_IN] + [(case, count) for case in PYTHON for count in (0, 2)],
)
def test_peak_memory(case, workers, large_inputs, tmp_path):
    for path in large_inputs.iterdir():
        (tmp_path / path.name).symlink_to(path)
    job, expected = {**BUILT_IN, **PYTHON}[case]
    printed = run(MEASURED.format(job=job, expected=expected, workers=workers), tmp_path)
    for part in tmp_path.glob("out/**/part-*"):
        part.unlink()
    printed.remove("True")
    print("growth in MB:", [int(growth) // MB for growth in printed])
    assert max(map(int, printed)) < GROWTH


@pytest.mark.skipif(os.name != "posix", reason="sets a POSIX limit")
@pytest.mark.parametrize(
    "job",
    [
        "rmr.sort_lines('in', **options)",
        "rmr.wordcount('in', **options)",
        "rmr.mapreduce('in', mapper=lambda line: (line, 1), reducer=lambda *_: 1, **options)",
    ],
)
def test_thousands_of_spills_with_few_descriptors(job, tmp_path):
    """Each thread's buffer is at most 16 KB, so 33 MB of distinct keys make two thousand spills or more."""
    write_files(tmp_path, {"in": "".join(f"{number * 7919 % 66_000:0499}\n" for number in range(66_000))})
    script = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
        options = dict(memory="64KB", workers=3)
        result = {job}
        keys = [int(record if isinstance(record, str) else record[0]) for record in result]
        print(keys == list(range(66_000)), result.counters["spilled_records"] >= 60_000)
    """
    assert run(script, tmp_path) == ["True True"]


@pytest.mark.parametrize("name", ["in.txt", "in.gz"])
@pytest.mark.parametrize(
    "job", [rmr.wordcount, rmr.sort_lines, lambda *paths, **options: rmr.map(*paths, mapper=len, **options)]
)
def test_a_line_too_large(job, name, tmp_path):
    text = b"a\nb\n" + b"x" * (5 * MB) + b"\nc\n"
    write_files(tmp_path, {name: gzip.compress(text, 1) if name == "in.gz" else text})
    with pytest.raises(rmr.InputError, match=f"{name}.*3.*memory=") as raised:
        job(tmp_path / name, memory="16MB")
    assert len(str(raised.value)) < 2000
    assert len(job(tmp_path / name, memory="32MB")) == 4


@pytest.mark.parametrize("workers", [0, 4])
def test_the_largest_line_does_not_depend_on_the_workers(workers, tmp_path):
    write_files(tmp_path, {"in": "x" * (3 * MB)})
    assert list(rmr.map(tmp_path / "in", mapper=len, memory="16MB", workers=workers)) == [3 * MB]


@pytest.mark.parametrize("workers", [0, 1])
def test_an_emitted_record_too_large(workers, tmp_path):
    write_files(tmp_path, {"in.txt": "1\n5000000\n"})
    mapper = lambda line: (0, "x" * int(line))  # noqa: E731
    with pytest.raises(rmr.JobError, match="in.txt.*2.*memory="):
        rmr.mapreduce(tmp_path / "in.txt", mapper=mapper, reducer="list", memory="16MB", workers=workers)


V2, V1 = "sys/fs/cgroup/", "sys/fs/cgroup/memory/"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("", {}, 1024_000),
        ("0::/", {V2 + "memory.max": "max", V2 + "memory.current": "5"}, 1024_000),
        ("0::/", {V2 + "memory.max": "9000000", V2 + "memory.current": "5"}, 1024_000),
        ("0::/", {V2 + "memory.max": "900", V2 + "memory.current": "100"}, 800),
        ("0::/", {V2 + "memory.max": "900", V2 + "memory.high": "500"}, 500),
        ("0::/", {V2 + "memory.max": "900", V2 + "memory.current": "950"}, 0),
        (
            "0::/",
            {
                V2 + "memory.max": "900",
                V2 + "memory.current": "900",
                V2 + "memory.stat": "anon 100\ninactive_file 300\nactive_file 500",
            },
            800,
        ),
        ("0::/a/b", {V2 + "a/memory.max": "700", V2 + "a/b/memory.max": "max"}, 700),
        ("0::/a/b", {V2 + "a/memory.max": "700", V2 + "a/b/memory.max": "600"}, 600),
        (
            "5:cpu,cpuacct:/docker/x\n4:memory:/docker/x",
            {
                V1 + "memory.limit_in_bytes": "900",
                V1 + "memory.usage_in_bytes": "400",
                V1 + "memory.stat": "inactive_file 1\ntotal_inactive_file 100",
            },
            600,
        ),
        ("4:memory:/", {V1 + "memory.limit_in_bytes": "9223372036854771712"}, 1024_000),
    ],
)
def test_container_limits(membership, files, expected, tmp_path):
    machine = {"proc/meminfo": "MemTotal: 4000 kB\nMemAvailable: 1000 kB", "proc/self/cgroup": membership}
    write_files(tmp_path, {name: text + "\n" for name, text in {**machine, **files}.items()})
    assert available_memory(str(tmp_path)) == expected


def test_the_default_budget_follows_what_is_available(tmp_path, monkeypatch):
    write_files(tmp_path, {"in": "".join(f"{number:0199}\n" for number in range(100_000))})
    for available, spills in [(32 * MB, True), (1024 * MB, False)]:
        monkeypatch.setattr(rmr._base.platform, "available_memory", lambda: available)  # noqa: B023
        assert bool(rmr.sort_lines(tmp_path / "in", workers=2).counters["spilled_records"]) == spills
