"""A job with `reuse=` that is stopped goes on from its finished work, and gives what an undisturbed one
gives.
"""

import collections
import contextlib
import gzip
import itertools
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy
import pyarrow
import pyarrow.parquet
import pytest
import rmr
from faults import names, started, wait_until
from rmr._execute import keeping, threads
from s3 import s3, s3_server  # noqa: F401
from support import read_parts, write_files

pytestmark = pytest.mark.filterwarnings("ignore:skipped")
Row = collections.namedtuple("Row", "n text")


class Stop(Exception):
    pass


@pytest.fixture
def often(monkeypatch):
    """Checkpoints come every few records."""
    monkeypatch.setattr(keeping, "SECONDS_IN_TASKS", 0.0003)
    monkeypatch.setattr(keeping, "SECONDS_ON_THREADS", 0.0003)
    monkeypatch.setattr(keeping, "_UNSYNCED_SECONDS", 1000)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("data"), range(4000)
    lines = "".join(f"w{n % 50} é{n}\r\n" if n % 997 else "bad\n" for n in numbers).encode()
    files = {
        "lines/a": b"\xef\xbb\xbf" + lines + b"\xff\n",
        "lines/b": "",
        "lines/c.gz": gzip.compress(lines),
        **{f"lines/d{n}": f"w{n} x" for n in range(5)},
        "numbers": "".join(f"{n * 7919 % 1000}\n" for n in numbers),
        "csv": "n,text\n" + "".join(f'{n},"a\n{n % 9}"\n' + ",\n" * (n % 40 == 0) for n in numbers),
        "text": "".join(f"a\n{n}\n\n" + "\n" * (n % 5) for n in numbers),
    }
    write_files(folder, files)
    rows = [{"n": n, "text": f"t{n % 9}"} for n in numbers]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "parquet", row_group_size=1500)
    rmr.map(rmr.records(rows), folder / "saved", output_format="rmr", part_size="16KB")
    rmr.sort(folder / "numbers", folder / "ranks", reuse=True)
    return folder


def counted(row):
    rmr.context.count("rows")
    return row["text"], row["n"]


def by_text(reader):
    return lambda data, **options: rmr.mapreduce(
        reader(data), mapper=counted, reducer="list", partitions=2, output_format="jsonl", **options
    )


JOBS = {
    "wordcount": lambda data, **options: rmr.wordcount(
        data / "lines", max_bad_records=9, partitions=3, **options
    ),
    "ranks": lambda data, **options: rmr.sort(data / "numbers", partitions=3, **options),
    "lines": lambda data, **options: rmr.mapreduce(
        data / "lines",
        mapper=lambda line: (line.split()[0], line.split()[1]),
        reducer=lambda _, all: "".join(all),
        max_bad_records=None,
        **options,
    ),
    "csv": by_text(lambda data: rmr.csv(data / "csv", types={"n": int})),
    "parquet": by_text(lambda data: rmr.parquet(data / "parquet")),
    "saved": by_text(lambda data: rmr.load(data / "saved")),
    "iterator": by_text(lambda data: rmr.records({"n": n, "text": n % 9} for n in range(4000))),
    "frame": by_text(lambda data: pyarrow.parquet.read_table(data / "parquet")),
    "arrays": lambda data, **options: rmr.mapreduce(
        rmr.arrays(numpy.arange(9000) % 7, numpy.arange(9000)), reducer="list", **options
    ),
    "passages": lambda data, **options: rmr.map(
        rmr.text(data / "text", sep="\n\n"), mapper=lambda text: text[2:], partitions=2, **options
    ),
    "classes": lambda data, **options: rmr.map(
        rmr.load(data / "ranks"), mapper=lambda pair: [Row(*pair)], allow_pickle=True, **options
    ),
    "batches": lambda data, **options: rmr.map(
        rmr.csv(data / "csv"), mapper=lambda rows: [row["n"] for row in rows], batch=30, **options
    ),
    "table": lambda data, **options: rmr.map(
        rmr.parquet(data / "parquet"), output_format="parquet", **options
    ),
    "join": lambda data, **options: rmr.join(
        rmr.load(data / "saved"),
        rmr.parquet(data / "parquet"),
        on="n",
        merge=True,
        output_format="parquet",
        **options,
    ),
    "folders": lambda data, **options: rmr.group_by(
        rmr.load(data / "saved"),
        key="text",
        aggregates={"n": ("n", "list")},
        partition_by="text",
        output_format="jsonl",
        **options,
    ),
    "rounding": lambda data, **options: rmr.mapreduce(
        data / "numbers",
        mapper=lambda line: (1, Decimal(line).scaleb(int(line) % 40)),
        reducer="sum",
        **options,
    ),
    "streaming": lambda data, **options: rmr.streaming(
        data / "lines/d*",
        mapper="sh -c 'cat; echo reporter:counter:own,splits,1 >&2'",
        reducer="uniq -c",
        partitions=2,
        **options,
    ),
}


def outcome(result, job=None):
    varying = ("combine_", "compiled_", "spilled_", "reduce_input_records", "bytes_written", "failed_tasks")
    # A frame has no bytes of its own: they depend on how it is sent to the tasks.
    varying += ("bytes_read",) * (job == "frame")
    counters = {name: count for name, count in result.counters.items() if not name.startswith(varying)}
    return list(result), counters, result.bad_records


@pytest.mark.parametrize("job", JOBS)
def test_stopped_again_and_again(job, data, often, tmp_path, monkeypatch, split_bytes, scratch):
    expected = outcome(JOBS[job](data, output=tmp_path / "plain", workers=1), job)
    rng, write, driver, kept = random.Random(job), keeping.Keeping.write, os.getpid(), []

    def stopping(self, options, kind, *rest):
        write(self, options, kind, *rest)
        kept.append(kind)
        if kind != "class" and os.getpid() == driver and next(left) <= 0:
            raise Stop

    monkeypatch.setattr(keeping.Keeping, "write", stopping)
    with ThreadPoolExecutor(2) as pool:
        # Each may read an input in memory differently, and then the map phase would start again.
        ways = [{"workers": 0}, {"workers": 1}, {"workers": 3, "memory": "200KB"}, {"cluster": pool}]
        for stops in itertools.count():
            left = itertools.count(rng.randrange(3) + stops // 4 * 20, -1)
            split_bytes(rng.choice([None, 3000, 20_000]))
            with contextlib.suppress(Stop):
                result = JOBS[job](
                    data, output=tmp_path / "out", reuse="v1", **ways[0 if stops == 0 else rng.randrange(4)]
                )
                break
    assert outcome(result, job) == expected and stops > 0
    assert "went on from" in result.explain() or job in ("frame", "arrays", "iterator")
    assert result.files[0].endswith("parquet") or read_parts(tmp_path / "out") == read_parts(
        tmp_path / "plain"
    )
    assert names(tmp_path) == ["out", "plain"]


SLOW = """
from rmr._execute import keeping
keeping.SECONDS_IN_TASKS = 0.05
def mapper(line):
    with open("calls", "a") as calls:
        calls.write("x")
    time.sleep(0.004 * os.path.exists("slow"))
    return int(line) % 3, int(line)
workers = int(sys.stdin.readline())
result = rmr.mapreduce("in", "out", mapper=mapper, reducer="list", reuse="v1", workers=workers)
print(list(result) == [(n, [*range(n, 400, 3)]) for n in range(3)], result.counters["map_input_records"])
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_small_input_and_a_slow_function(number, tmp_path):
    write_files(tmp_path, {"in": "".join(f"{n}\n" for n in range(400)), "calls": "", "slow": ""})
    with started(SLOW, tmp_path) as process:
        print(2, file=process.stdin, flush=True)
        wait_until(lambda: os.path.getsize(tmp_path / "calls") > 250, 30)
        process.send_signal(number)
        assert process.wait(30) != 0
    assert any(name.startswith(".rmr-journal-") for name in names(tmp_path))
    os.unlink(tmp_path / "slow")
    os.rename(tmp_path / "calls", tmp_path / "earlier")
    with started(SLOW, tmp_path) as process:
        assert process.communicate("3\n", 60)[0] == "True 400\n"
    assert os.path.getsize(tmp_path / "calls") < 300 and names(tmp_path) == ["calls", "earlier", "in", "out"]


def logged_job(folder, output="out", suffix="", **options):
    """Its reducer fails on the last part while `broken` exists. Returns the calls that were made, and the
    result.
    """

    def note(call):
        with open(folder / "calls", "a") as calls:
            print(call, file=calls)

    def mapper(line):
        return note("map") or (int(line), line + suffix)

    def reducer(key, values):
        if key == 39 and (folder / "broken").exists():
            time.sleep(0.2)
            raise Stop
        return note(f"part{key // 10}") or values[0]

    (folder / "calls").write_text("")
    result = None
    with contextlib.suppress(rmr.JobError):
        result = rmr.mapreduce(
            folder / "in",
            output if "://" in output else folder / output,
            mapper=mapper,
            reducer=reducer,
            partitioner=lambda key, _: key // 10,
            partitions=4,
            reuse="v1",
            **options,
        )
    return {*(folder / "calls").read_text().split()}, result and list(result)


EXPECTED = [(n, str(n)) for n in range(40)]


@pytest.fixture
def broken(tmp_path):
    return write_files(tmp_path, {"in": "".join(f"{n}\n" for n in range(40)), "broken": ""})


@pytest.mark.parametrize("way", ["workers", "alone", "cluster", "store", "cluster and store"])
def test_no_finished_part_is_reduced_again(way, broken, request, scratch):
    with ThreadPoolExecutor(2) as pool:
        options = {"cluster": pool} if "cluster" in way else {"workers": 0 if way == "alone" else 2}
        if "store" in way:
            bucket = request.getfixturevalue("s3")
            options |= {"output": f"{bucket.url}/out", "storage_options": bucket.options}
            options |= {"tmp_dir": f"{bucket.url}/tmp"} if "cluster" in way else {}
        assert logged_job(broken, **options)[1] is None
        os.unlink(broken / "broken")
        assert logged_job(broken, **options) == ({"part3"}, EXPECTED)
    assert not names(scratch) and not [*broken.glob(".*")] and not ("store" in way and bucket.read("tmp"))


@pytest.mark.parametrize("change", ["input", "function", "damage", "truncation"])
def test_a_journal_that_no_longer_holds_is_discarded(change, broken):
    logged_job(broken, workers=0)
    os.unlink(broken / "broken")
    if change == "input":
        (broken / "in").write_text((broken / "in").read_text())
    for file in (
        broken.glob(".rmr-journal-*/work-*/[0-9a-f]*-*") if change in ("damage", "truncation") else ()
    ):
        if not file.name.startswith("entry"):
            file.write_bytes(bytes(file.stat().st_size if change == "damage" else 1))
    suffix = "!" * (change == "function")
    calls, records = logged_job(broken, workers=0, suffix=suffix)
    assert (
        "map" in calls
        and records == [(n, text + suffix) for n, text in EXPECTED]
        and not [*broken.glob(".*")]
    )


def test_a_job_that_is_killed_after_its_commit_leaves_nothing_for_good(tmp_path):
    script = """
    from rmr._execute.reuse.decision import Decision
    seal = Decision.seal
    Decision.seal = lambda *given: seal(*given) or os.kill(os.getpid(), signal.SIGKILL)
    print(rmr.wordcount("in", "out", reuse=True).reused)
    """
    write_files(tmp_path, {"in": "a"})
    for printed, count in [("", 4), ("True\n", 2)]:
        with started(script, tmp_path) as process:
            assert (process.communicate(timeout=60)[0], len(names(tmp_path))) == (printed, count)


def test_a_second_run_leaves_the_journal_alone(tmp_path):
    write_files(tmp_path, {"in": "a\n"})
    is_running, may_end = threading.Event(), threading.Event()
    gate = rmr.records(["a"]), lambda line: is_running.set() or (may_end.wait(30) and line)

    def job(tag):
        return rmr.map(gate[0], tmp_path / "out", mapper=gate[1], reuse=tag, workers=0)

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(job, "v1")
        is_running.wait(30)
        with pytest.raises(FileExistsError, match="Another job"):
            job("v2")
        may_end.set()
        assert list(first.result()) == ["a"]


def test_a_long_reduce_on_threads_moves_to_tasks_that_are_kept(tmp_path, monkeypatch):
    def reducer(key, values):
        total = 0
        for step in range(60_000):
            total = (total + step * key) % 1009
        return total + len(values)

    monkeypatch.setattr(
        threads._Deadline, "__call__", lambda self: self._engine.progress[1] > 1 and self._engine.postpone()
    )
    write_files(tmp_path, {"in": "".join(f"{n % 300}\n" for n in range(3000))})
    options = {
        "mapper": lambda line: (int(line), 1),
        "reducer": reducer,
        "compile": "require",
        "partitions": 2,
    }
    result = rmr.mapreduce(tmp_path / "in", tmp_path / "out", reuse=True, **options)
    assert "then in worker processes" in result.explain()
    assert outcome(result) == outcome(rmr.mapreduce(tmp_path / "in", tmp_path / "plain", **options))


def test_after_a_full_disk(tmp_path):
    script = """
    import resource
    from rmr._execute import keeping
    keeping.SECONDS_ON_THREADS = 0.002
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    open("in", "w").writelines(f"{n}\\n" for n in range(300_000))
    job = lambda: rmr.sort_lines("in", "out", reuse=True)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_900_000, -1))
    try:
        job()
    except OSError:
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        print("went on" in (result := job()).explain(), list(result) == sorted(map(str, range(300_000))))
    """
    with started(script, tmp_path) as process:
        assert process.communicate(timeout=60)[0] == "True True\n"
