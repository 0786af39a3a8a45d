"""Times jobs that read from SeaweedFS's S3 through a proxy, with and without 30 ms added to each request.

Each run is a fresh process. Imports are left out of its time, and setting up the S3 client is counted.
DuckDB takes part if its `httpfs` extension is installed. The exit status is 1 if the answers differ.
"""

import argparse
import contextlib
import io
import json
import multiprocessing
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from . import servers

DELAY = 0.03
SMALL_FILES = 2000
ROWS = {
    "small": "2,000 objects of 64 KB",
    "large": "One object of 512 MB",
    "table": "2 of 10 Parquet columns",
}
DUCKDB_THREADS = {"small": 64, "large": 8, "table": 8}


def fill(system):
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    generator = np.random.default_rng(0)
    # SeaweedFS takes what starts with "ID3" for audio. It would compress text, and be slower than any client.
    words = np.array([f"ID3{number:04x}" for number in range(50_000)])

    def text(size):
        lines = words[generator.zipf(1.2, size // 8) % len(words)].reshape(-1, 8)
        return "".join(" ".join(line) + "\n" for line in lines.tolist()).encode()

    block = text(32 << 20)
    small = {
        f"bucket/small/{number:04}.txt": block[number % 512 << 16 :][: 1 << 16]
        for number in range(SMALL_FILES)
    }
    system.pipe(small, batch_size=4)
    system.pipe_file("bucket/large/all.txt", block * 16)
    with pq.ParquetWriter(
        buffer := io.BytesIO(), pa.schema({name: pa.int64() for name in "abcdefghij"})
    ) as writer:
        for _ in range(40):
            columns = {
                name: generator.integers(1000 if name == "b" else 10**6, size=500_000)
                for name in "abcdefghij"
            }
            writer.write_table(pa.table(columns))
    system.pipe_file("bucket/table/all.parquet", buffer.getvalue())


def with_rmr(row, options):
    import rmr
    import s3fs  # noqa: F401

    def run():
        if row != "table":
            return rmr.wordcount(f"s3://bucket/{row}", storage_options=options).to_dict()
        table = rmr.parquet("s3://bucket/table/all.parquet")
        sums = rmr.group_by(table, key="b", aggregates={"sum": ("g", "sum")}, storage_options=options)
        return {row["b"]: row["sum"] for row in sums}

    return run


def with_polars(row, options):
    import polars as pl

    given = {
        "aws_access_key_id": options["key"],
        "aws_secret_access_key": options["secret"],
        "aws_region": "us-east-1",
    }
    given |= {"aws_endpoint_url": options["endpoint_url"], "aws_allow_http": "true"}

    def run():
        if row == "table":
            query = (
                pl.scan_parquet("s3://bucket/table/all.parquet", storage_options=given)
                .group_by("b")
                .agg(pl.sum("g"))
            )
        else:
            lines = pl.scan_lines(f"s3://bucket/{row}/*.txt", name="word", storage_options=given)
            query = lines.select(pl.col("word").str.split(" ").explode()).group_by("word").len()
        return dict(query.collect(engine="streaming").rows())

    return run


def with_duckdb(row, options):
    import duckdb

    # Each of its threads waits for its own request, so it needs more of them than there are cores.
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": DUCKDB_THREADS[row]})
    try:
        database.load_extension("httpfs")
    except duckdb.Error:
        return None
    database.execute(
        f"CREATE SECRET (TYPE s3, KEY_ID '{options['key']}', SECRET '{options['secret']}', USE_SSL false, "
        f"ENDPOINT '{options['endpoint_url'].removeprefix('http://')}', URL_STYLE 'path', REGION 'us-east-1')"
    )
    one_column = "columns={'line': 'VARCHAR'}, auto_detect=false, header=false"
    words = f"SELECT unnest(string_split(line, ' ')) FROM read_csv('s3://bucket/{row}/*.txt', {one_column})"
    query = f"SELECT word, count(*) FROM ({words}) AS words(word) GROUP BY word"
    if row == "table":
        query = "SELECT b, sum(g) FROM 's3://bucket/table/all.parquet' GROUP BY b"
    return lambda: dict(database.execute(query).fetchall())


ENGINES = {"rmr": with_rmr, "Polars": with_polars, "DuckDB": with_duckdb}


def measure(engine, row, options):
    """Seconds on the clock and of CPU time, and the answer."""
    if not (run := ENGINES[engine](row, options)):
        return None
    clock, cpu = time.perf_counter(), time.process_time()
    answer = run()
    return time.perf_counter() - clock, time.process_time() - cpu, json.dumps(sorted(answer.items()))


def compare(row, routes, rounds):
    """Prints a row for each engine, and returns whether they agree."""
    runs = {}
    for engine, delay in [(engine, delay) for engine in ENGINES for delay in routes] * rounds:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            if run := pool.submit(measure, engine, row, routes[delay]).result():
                runs.setdefault(engine, {}).setdefault(delay, []).append(run)
    for engine, by_delay in runs.items():
        near, far = (statistics.median(run[0] for run in by_delay[delay]) for delay in routes)
        cpu = statistics.median(run[1] for run in by_delay[DELAY])
        print(
            f"| {ROWS[row]} | {engine} | {near:.2f} s | {far:.2f} s | {far / near:.2f} | {cpu:.2f} s |",
            flush=True,
        )
    return len({run[2] for by_delay in runs.values() for each in by_delay.values() for run in each}) == 1


def main():
    import s3fs

    parser = argparse.ArgumentParser("python -m benchmarks.remote", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="runs of each engine")
    rounds, routes = parser.parse_args().rounds, {}
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        _, options = stack.enter_context(servers.seaweedfs(folder))
        fill(s3fs.S3FileSystem(**options))
        for delay in (0, DELAY):
            port, upstream = servers.free_port(), options["endpoint_url"].rpartition(":")[2]
            proxy = [sys.executable, "-m", "benchmarks.delay", port, upstream, delay]
            stack.enter_context(servers.running(folder, port, *proxy))
            routes[delay] = {**options, "endpoint_url": f"http://{servers.HOST}:{port}"}
        print("| Input | Engine | No delay | 30 ms | Ratio | CPU at 30 ms |\n|---|---|---|---|---|---|")
        return 0 if all([compare(row, routes, rounds) for row in ROWS]) else 1


if __name__ == "__main__":
    sys.exit(main())
