"""Jobs with `cluster=` give what local jobs give, on real schedulers, which this module starts once."""

import collections
import concurrent.futures
import contextlib
import gzip
import itertools
import os
import random
import shutil
import signal
import threading
import time

import clusters
import pytest
import rmr
from clusters import wait_for
from rmr._execute.cluster import executor as _executor
from rmr._execute.cluster import parts as _parts
from s3 import SECRET, s3, s3_server  # noqa: F401
from support import read_parts, write_files

pytestmark = pytest.mark.xdist_group("clusters")

SCHEDULERS = ["dask", "spark"]


def on(*kinds):
    return pytest.mark.parametrize("cluster", kinds, indirect=True)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        running = {}

        def get(kind):
            if kind not in running:
                running[kind] = stack.enter_context(getattr(clusters, kind)(tmp_path_factory.mktemp(kind)))
            return running[kind]

        yield get


@pytest.fixture(params=["threads", "processes", *SCHEDULERS])
def cluster(request, started):
    return started(request.param)


@pytest.fixture
def shared(tmp_path):
    """A `tmp_dir`, which must be empty after the test."""
    (folder := tmp_path / "shared").mkdir()
    yield folder
    assert not os.listdir(folder)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rng = random.Random(8)
    words = [f"w{number}é" for number in range(500)]

    def text(lines):
        return "".join(" ".join(rng.choices(words, k=rng.randrange(5))) + "\n" for _ in range(lines))

    files = {
        "text/a": text(3000),
        "text/b.gz": gzip.compress(text(300).encode()),
        "text/c": "",
        "text/d": text(50),
        "numbers": "".join(f"{rng.choice([7, rng.randrange(-999, 999)])}\n" for _ in range(5000)),
        "table.csv": "id,name\n" + "".join(f"{number % 70},n{number}\n" for number in range(200)),
    }
    return write_files(tmp_path_factory.mktemp("data"), files)


# Workers cannot import this module, so every function for them is a lambda or is nested.
JOBS = {
    "wordcount": lambda data, out, **options: rmr.wordcount(data / "text", out, partitions=3, **options),
    "ranks": lambda data, out, **options: rmr.sort(data / "numbers", out, partitions=3, **options),
    "mapreduce": lambda data, out, **options: rmr.mapreduce(
        data / "text",
        out,
        mapper=lambda line: [(word, rmr.context.offset) for word in line.split()],
        reducer=lambda word, offsets: rmr.context.count("groups") or list(offsets),
        **options,
    ),
    "unique": lambda data, out, **options: rmr.sort(data / "numbers", out, unique=True, **options),
    "sort_lines": lambda data, out, **options: rmr.sort_lines(data / "text", out, field=2, **options),
    "distinct": lambda data, out, **options: rmr.distinct(data / "text", out, **options),
    "map": lambda data, out, **options: rmr.map(
        [data / "text", rmr.records(map(str, range(999))), data / "numbers"],
        out,
        mapper=lambda line: (rmr.context.input, line),
        partitions=2,
        **options,
    ),
    "sort_by": lambda data, out, **options: rmr.sort_by(
        data / "text", out, key=len, output_format="jsonl", partitions=2, **options
    ),
    "join": lambda data, out, **options: rmr.join(
        rmr.csv(data / "table.csv", types={"id": int}),
        rmr.records({"id": number % 90, "at": number} for number in range(300)),
        out,
        on="id",
        how="outer",
        **options,
    ),
    "group_by": lambda data, out, **options: rmr.group_by(
        data / "numbers",
        out,
        mapper=lambda line: {"digit": line[-1], "n": int(line)},
        key="digit",
        aggregates={name: ("n", name) for name in ("median", "count_distinct", "stdev", "last")},
        output_format="csv",
        **options,
    ),
    "folders": lambda data, out, **options: rmr.map(
        rmr.csv(data / "table.csv"), out, partition_by="id", output_format="jsonl", **options
    ),
    "batches": lambda data, out, **options: rmr.map(
        rmr.text(data / "text", sep="\n\n"),
        out,
        mapper=lambda passages: [len(passage) + rmr.context.state for passage in passages],
        batch=7,
        setup=lambda: (yield 1),
        **options,
    ),
    "streaming": lambda data, out, **options: rmr.streaming(
        data / "text", out, mapper=["tr", " ", "\\n"], reducer="uniq -c", partitions=3, **options
    ),
    "streaming-maps": lambda data, out, **options: rmr.streaming(
        data / "text", out, mapper="wc -l", reducer="NONE", **options
    ),
    "empty": lambda data, out, **options: rmr.sort([data / "text/c", rmr.records([])], out, **options),
}


def totals(result):
    """The counters that do not depend on how the work was divided."""
    varying = ("combine_", "compiled_", "spilled_", "reduce_input_records")
    return {name: count for name, count in result.counters.items() if not name.startswith(varying)}


def assert_as_local(job, data, tmp_path, **options):
    with JOBS[job](data, tmp_path / "local", workers=0) as local:
        with JOBS[job](data, tmp_path / "out", **options) as result:
            assert read_parts(tmp_path / "out") == read_parts(tmp_path / "local")
            assert list(result) == list(local)
            assert totals(result) == totals(local)
            is_compiled = ": compiled" in result.explain().partition("\n")[0]
            assert (result.counters["compiled_map_records"] > 0) == is_compiled
    assert sorted(os.listdir(tmp_path / "out")) == sorted(os.listdir(tmp_path / "local"))


@on("threads", "dask")
@pytest.mark.parametrize("job", JOBS)
def test_every_job_is_as_local(job, cluster, data, tmp_path, shared):
    assert_as_local(job, data, tmp_path, cluster=cluster, tmp_dir=shared)


@on("processes", "spark")
@pytest.mark.parametrize("job", ["wordcount", "ranks", "mapreduce", "map", "group_by", "streaming"])
def test_main_jobs_are_as_local(job, cluster, data, tmp_path, shared):
    assert_as_local(job, data, tmp_path, cluster=cluster, tmp_dir=shared)


@pytest.mark.parametrize("job", JOBS)
def test_many_tasks_with_little_memory(job, data, tmp_path, shared, split_bytes):
    split_bytes(500)
    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        assert_as_local(job, data, tmp_path, cluster=pool, tmp_dir=shared, memory="64KB")


class Twice(concurrent.futures.ThreadPoolExecutor):
    """Runs each call twice at once, as speculation does, and uses the later result."""

    def submit(self, call):
        first = super().submit(call)
        return super().submit(lambda: (call(), first.result())[0])


@pytest.mark.parametrize("job", ["ranks", "mapreduce", "map"])
def test_a_task_that_runs_twice_counts_once(job, data, tmp_path, shared):
    with Twice(4) as pool:
        assert_as_local(job, data, tmp_path, cluster=pool, tmp_dir=shared)


@on("spark")
def test_a_spark_context_and_the_default_tmp_dir(cluster, data, scratch):
    with rmr.wordcount(data / "numbers", cluster=cluster.sparkContext) as result:
        assert result.to_dict() == collections.Counter((data / "numbers").read_text().split())
    assert not os.listdir(scratch)


@on("dask")
def test_arrays_results_and_local_classes(cluster):
    numpy = pytest.importorskip("numpy")
    Point = collections.namedtuple("Point", "x y")
    pairs = rmr.arrays(numpy.arange(1000) % 3, numpy.arange(1000))
    sums = rmr.mapreduce(pairs, reducer="sum", cluster=cluster)
    points = list(rmr.map(sums, mapper=lambda pair: Point(*pair), cluster=cluster))
    assert points == [(key, sum(range(key, 1000, 3))) for key in range(3)]
    assert type(points[0]) is Point


@on("dask")
def test_the_driver_reads_a_pipe(cluster, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=("b a\n" * 999,), daemon=True).start()
    assert rmr.wordcount(pipe, cluster=cluster).to_dict() == {"a": 999, "b": 999}


@on("threads")
def test_a_pipe_is_refused_for_commands(cluster, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="save it as a file"):
        rmr.streaming(tmp_path / "pipe", mapper="cat", cluster=cluster)


def test_several_tasks_fill_one_part(tmp_path, monkeypatch, data, shared):
    monkeypatch.setattr(_parts, "_LEAST_TASK", 1)
    monkeypatch.setattr(_parts, "_ALIGNMENT", 512)
    with Twice(6) as pool:
        assert_as_local("sort_lines", data, tmp_path, cluster=pool, tmp_dir=shared)


def test_a_damaged_segment_fails_the_job(data, tmp_path, shared):
    class Damaging(concurrent.futures.ThreadPoolExecutor):
        def submit(self, call):
            for checksum in shared.rglob("*.crc"):
                with open(checksum.with_suffix(""), "r+b") as segment:
                    segment.write(b"?")
            return super().submit(call)

    with Damaging(1) as pool, pytest.raises(OSError, match="damaged"):
        rmr.sort(data / "numbers", tmp_path / "out", cluster=pool, tmp_dir=shared)
    assert not (tmp_path / "out").exists()


@on("threads")
def test_compressed_parts(cluster, data, tmp_path):
    rmr.sort_lines(data / "text/a", tmp_path / "out", output_compression="gzip", cluster=cluster)
    lines = (data / "text/a").read_bytes().splitlines()
    assert gzip.decompress(read_parts(tmp_path / "out")[0]).splitlines() == sorted(lines)


@on("threads", "dask")
@pytest.mark.parametrize("rows", [0, 200])
def test_parquet_is_written_by_tasks(cluster, rows, tmp_path, shared):
    parquet = pytest.importorskip("pyarrow.parquet")
    records = [{"id": number} if number < 190 else {"id": 0.5, "late": "x"} for number in range(rows)]
    options = {"key": len, "output_format": "parquet", "partitions": 3}
    rmr.sort_by(rmr.records(records), tmp_path / "local", workers=0, **options)
    with rmr.sort_by(
        rmr.records(records), tmp_path / "out", cluster=cluster, tmp_dir=shared, **options
    ) as result:
        assert result.counters["bytes_written"] == sum(map(len, read_parts(tmp_path / "out")))
        for name in result.files:
            assert parquet.read_table(name) == parquet.read_table(tmp_path / "local" / os.path.basename(name))


@on("dask")
def test_parquet_input_and_output_on_s3(cluster, data, s3):  # noqa: F811
    pytest.importorskip("pyarrow")
    options = {"cluster": cluster, "tmp_dir": f"{s3.url}/tmp", "storage_options": s3.options}
    rmr.wordcount(data / "numbers", f"{s3.url}/out", output_format="parquet", partitions=2, **options).close()
    with rmr.map(
        rmr.parquet(f"{s3.url}/out"), mapper=lambda row: (row["key"], row["value"]), **options
    ) as rows:
        assert rows.to_dict() == collections.Counter((data / "numbers").read_text().split())
    assert s3.read("tmp/") == {}


def test_setup_runs_once_in_each_process_and_prints_arrive(cluster, tmp_path, capsys, split_bytes):
    split_bytes(2)
    log, input = tmp_path / "log", write_files(tmp_path, {"in": "a\nb\nc\nd\ne\nf\n"}) / "in"

    def setup():
        with open(log, "a") as file:
            print(os.getpid(), file=file)

    def mapper(line):
        assert str(os.getpid()) in log.read_text().split()
        print(f"saw-{line}\n", end="")

    rmr.map(input, mapper=mapper, setup=setup, cluster=cluster)
    assert set(collections.Counter(log.read_text().split()).values()) == {1}
    assert sorted(capsys.readouterr().out.split()) == [f"saw-{letter}" for letter in "abcdef"]


def test_a_function_that_raises_fails_the_job_at_once(cluster, tmp_path, shared):
    input, tries = write_files(tmp_path, {"in": "1\n2\n3\nx\n"}) / "in", tmp_path / "tries"

    def mapper(line):
        with open(tries, "a") as file:
            print(line, file=file)
        return int(line)

    with pytest.raises(rmr.JobError) as raised:
        rmr.map(input, tmp_path / "out", mapper=mapper, cluster=cluster, tmp_dir=shared)
    assert (raised.value.path, raised.value.line, raised.value.record) == (str(input), 4, "x")
    assert isinstance(raised.value.__cause__, ValueError)
    assert tries.read_text().count("x") == 1
    assert sorted(os.listdir(tmp_path)) == ["in", "shared", "tries"]


@on("dask")
def test_bad_records_are_limited_over_the_whole_job(cluster, tmp_path):
    input = write_files(tmp_path, {"in": "x\n" + "1\n" * 50 + "y\n"}) / "in"
    with pytest.warns(Warning, match="2"):
        result = rmr.sort(input, max_bad_records=2, cluster=cluster)
    assert [(bad.line, bad.record) for bad in result.bad_records] == [(1, "x"), (52, "y")]
    with pytest.raises(rmr.InputError, match="line 52"):
        rmr.sort(input, max_bad_records=1, cluster=cluster)


@on(*SCHEDULERS)
def test_workers_killed_in_both_phases(cluster, data, tmp_path, shared):
    def run(output, fuses, **options):
        def die_once(phase):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(fuses / phase)
                os.kill(os.getpid(), signal.SIGKILL)

        def mapper(line):
            if line == "7":
                die_once("map")
            return int(line) % 50, line

        def reducer(key, lines):
            if key == 40:
                die_once("reduce")
            return list(lines)

        return rmr.mapreduce(data / "numbers", output, mapper=mapper, reducer=reducer, **options)

    fuses = write_files(tmp_path / "fuses", {"map": "", "reduce": ""})
    with run(tmp_path / "out", fuses, cluster=cluster, tmp_dir=shared) as result:
        assert not os.listdir(fuses)
        assert totals(result) == {**totals(run(tmp_path / "local", fuses, workers=0)), "failed_tasks": 2}
    assert read_parts(tmp_path / "out") == read_parts(tmp_path / "local")


@pytest.mark.parametrize("kind", ["processes", "spark"])
def test_a_worker_that_keeps_dying(kind, started, tmp_path, shared):
    with (
        clusters.processes(tmp_path) if kind == "processes" else contextlib.nullcontext(started(kind)) as own
    ):
        with pytest.raises(rmr.JobError, match="the cluster gave up while running a map task"):
            rmr.map(rmr.records([1]), mapper=lambda _: os._exit(1), cluster=own, tmp_dir=shared)


def test_ctrl_c_stops_even_tasks_that_swallow_an_interrupt(cluster, tmp_path, shared):
    def mapper(record):
        try:
            with contextlib.suppress(BaseException):
                (tmp_path / "started").touch()
                for _ in range(10_000):
                    time.sleep(0.02)
            for _ in range(10_000):
                time.sleep(0.02)
        finally:
            (tmp_path / "stopped").touch()

    def press():
        wait_for((tmp_path / "started").exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        rmr.map(rmr.records([1]), tmp_path / "out", mapper=mapper, cluster=cluster, tmp_dir=shared)
    wait_for((tmp_path / "stopped").exists)
    assert not (tmp_path / "out").exists()
    assert list(rmr.map(rmr.records([1]), mapper=lambda one: one + 1, cluster=cluster)) == [2]


@on("processes")
def test_progress_moves_within_a_task(cluster, tmp_path, monkeypatch, split_bytes):
    split_bytes(2)
    input, seen = write_files(tmp_path, {"in": "a\nb\n" * 6}) / "in", tmp_path / "seen"

    def show(self, done, total):
        if 0 < done < total == 24:
            seen.touch()

    def mapper(line):
        # No task can end before the driver has seen progress.
        for _ in range(3000):
            if line == "b" and not seen.exists():
                time.sleep(0.02)
        return seen.exists() if line == "b" else None

    monkeypatch.setattr(rmr._base.progress.Progress, "show", show)
    assert list(rmr.map(input, mapper=mapper, cluster=cluster, progress=True)) == [True] * 6


def test_another_version_is_refused(cluster, monkeypatch, shared):
    python, version = _executor._versions()
    monkeypatch.setattr(_executor, "_versions", lambda: (python, "99.0"))
    records = iter([1])
    with pytest.raises(
        rmr.JobError, match=f"has rmr {version} on Python {python}, and the driver has rmr 99.0"
    ):
        rmr.map(rmr.records(records), mapper=str, cluster=cluster, tmp_dir=shared)
    assert list(records) == [1]


@pytest.mark.parametrize(
    ("hidden", "fault"),
    [
        ("input", "read the input {}/input/a"),
        ("output", "write the output {}/output/out"),
        ("shared", "use tmp_dir {}/shared"),
        ("default", "use the driver's temporary directory, which is the default tmp_dir"),
    ],
)
def test_what_a_node_cannot_reach_is_named(hidden, fault, tmp_path, shared, scratch):
    folder = scratch if hidden == "default" else tmp_path / hidden

    class Unmounted(concurrent.futures.Executor):
        def submit(self, call):
            future = concurrent.futures.Future()
            shutil.move(folder, tmp_path / "away")
            future.set_result(call())
            shutil.move(tmp_path / "away", folder)
            return future

    input = write_files(tmp_path / "input", {"a": "a\n"})
    with pytest.raises(rmr.JobError, match="cannot run this job") as raised:
        rmr.wordcount(
            input,
            tmp_path / "output/out",
            cluster=Unmounted(),
            tmp_dir=None if hidden == "default" else shared,
        )
    (named,) = [line for line in str(raised.value).splitlines() if "it cannot" in line]
    assert fault.format(tmp_path) in named


@on(*SCHEDULERS)
def test_input_scratch_and_output_all_on_s3(cluster, data, tmp_path, s3, monkeypatch):  # noqa: F811
    monkeypatch.setattr(_executor, "_COMMITTED_BY_NODES", 0)
    s3.write({"data/numbers": (data / "numbers").read_bytes(), "data/none": ""})
    options = {"cluster": cluster, "tmp_dir": f"{s3.url}/tmp", "storage_options": s3.options}
    result = rmr.sort(f"{s3.url}/data", f"{s3.url}/out", partitions=3, **options)
    local = JOBS["ranks"](data, tmp_path / "local")
    assert [*s3.read("out/").values()] == [b"", *read_parts(tmp_path / "local")]
    assert list(result) == list(local)
    assert totals(result) == totals(local)
    assert s3.read("tmp/") == {}
    assert all(range for method, path, range in s3.server.requests if method == "GET" and "/work/" in path)


@on("threads")
def test_s3_joins_large_segments_itself(cluster, tmp_path, s3):  # noqa: F811
    lines = [b"%07d" % number + b"x" * 992 + b"\n" for number in range(13_000)]
    input = write_files(tmp_path, {"in": b"".join(reversed(lines))}) / "in"
    rmr.sort_lines(
        input, f"{s3.url}/out", cluster=cluster, tmp_dir=f"{s3.url}/tmp", storage_options=s3.options
    )
    assert s3.read() == {"out/_SUCCESS": b"", "out/part-r-00000": b"".join(lines)}
    assert not [path for method, path, _ in s3.server.requests if method == "GET" and path.endswith("-00000")]


@on("threads")
def test_s3_is_left_empty_after_a_failure(cluster, s3):  # noqa: F811
    options = {"cluster": cluster, "tmp_dir": f"{s3.url}/tmp", "storage_options": s3.options}
    with pytest.raises(rmr.JobError, match="ZeroDivisionError"):
        rmr.mapreduce(
            rmr.records(enumerate(range(99))), f"{s3.url}/out", reducer=lambda key, _: 1 / key, **options
        )
    assert s3.read() == {}


@on("threads")
def test_no_credentials_lie_in_tmp_dir(cluster, shared, s3):  # noqa: F811
    s3.write({"in": "a\n"})

    def mapper(line):
        return [path.read_bytes() for path in shared.rglob("*") if path.is_file()]

    with rmr.map(
        f"{s3.url}/in", mapper=mapper, cluster=cluster, tmp_dir=shared, storage_options=s3.options
    ) as seen:
        assert any(seen) and not any(SECRET.encode() in content for content in seen)


def test_what_is_not_a_cluster_is_refused(data, shared):
    with pytest.raises(TypeError, match="a Dask Client, a Spark session"):
        rmr.wordcount(data / "text", cluster="yarn", tmp_dir=shared)


@pytest.mark.parametrize(
    ("size", "slots", "tasks"),
    [(100e6, 2, 2), (1e9, 2, 6), (100e9, 16, 64), (10e12, 1600, 1600), (10e12, 400, 400), (1e15, 2, 2048)],
)
def test_task_counts_are_as_documented(size, slots, tasks):
    assert _executor.task_count(int(size), slots) == tasks


def test_pieces_keep_to_the_limits_of_s3():
    rng = random.Random(8)
    for _ in range(200):
        extents = [(f"s{number}", 0, rng.randrange(1, 2 ** rng.randrange(1, 36))) for number in range(9)]
        pieces = _parts.s3_pieces(extents)
        sizes = [sum(length for _, _, length in piece) for piece in pieces]
        assert max(sizes) <= 5 << 30 and all(size >= 5 << 20 for size in sizes[:-1])
        assert all(len(piece) == 1 for piece in pieces if piece[0][2] >= 5 << 20)
        covered = collections.Counter()
        for name, offset, length in itertools.chain(*pieces):
            assert offset == covered[name]
            covered[name] += length
        assert [(name, 0, length) for name, length in covered.items()] == extents


@on("processes", "dask")
@pytest.mark.parametrize("job", ["map", "mapper", "sort_by", "join", "frame", "csv"])
def test_parquet_keeps_its_types(cluster, shared, tmp_path, split_bytes, job):
    from tables import any_table, assert_same, parts_of, saved

    table = any_table(7)
    saved(table, tmp_path / "in/k=1/a", row_group_size=15)
    saved(table.drop_columns("c1"), tmp_path / "in/k=2/a")
    # The last number fits no int64, so that job runs a second time.
    text = "n,text\n" + "".join(f'{n},"a\n{n}"\n' for n in [*range(900), 2**70])
    input, csv = rmr.parquet(tmp_path / "in"), write_files(tmp_path, {"a.csv": text}) / "a.csv"
    start = {
        "map": lambda **options: rmr.map(input, **options),
        "mapper": lambda **options: rmr.map(input, mapper=lambda row: [row], partitions=2, **options),
        "sort_by": lambda **options: rmr.sort_by(input, key="id", partitions=3, **options),
        "join": lambda **options: rmr.join(input, table, on="id", how="outer", merge=True, **options),
        "frame": lambda **options: rmr.map(table, **options),
        "csv": lambda **options: rmr.map(rmr.csv(csv, types={"n": int}), **options),
    }[job]
    split_bytes(3000)
    local = start(output=tmp_path / "local", output_format="parquet", workers=0)
    remote = start(output=tmp_path / "remote", output_format="parquet", cluster=cluster, tmp_dir=shared)
    assert_same(parts_of(remote), parts_of(local))
    assert repr([*remote]) == repr([*local])
    remote.close()
