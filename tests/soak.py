"""Runs random jobs with random budgets and random faults, and checks each against plain Python.

    python tests/soak.py [--rounds 500] [--seed 0] [--lines 20000] [--fault NAME]

Round n uses the seed `seed + n`, which fixes its data, job, options and fault, though not the instant at
which a signal lands. A failing round keeps its folder and ends the run.
"""

import argparse
import collections
import contextlib
import functools
import gzip
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import rmr
from faults import contents, first_time, is_running, names, wait_until
from rmr._execute import keeping
from support import hadoop_part, write_files

OLD = {"_SUCCESS": b"", "part-r-00000": b"old\n", "part-r-00009": b"older\n"}
BUILT_IN = ["wordcount", "sort", "sort_lines", "distinct"]
PYTHON = ["sum", "combine", "in_order", "sort_values", "map", "sort_by"]
FAULTS = ["none", "worker kills itself", "worker killed", "driver killed", "interrupt", "resumed"]


class Round:
    """Everything that a seed decides. The driver's process builds the same one again."""

    def __init__(self, seed, most_lines, fault):
        self.random = choose = random.Random(seed)
        self.fault = fault or choose.choice(FAULTS)
        needs_workers = self.fault.startswith("worker")
        self.job = choose.choice(PYTHON if needs_workers else BUILT_IN + PYTHON)
        self.options = {
            "workers": choose.randint(needs_workers, 4),
            "memory": choose.choice(
                [None, int(2 ** choose.uniform(16, 20)), int(2 ** choose.uniform(16, 25))]
            ),
            "partitions": choose.choice([1, 1, 2, 7]),
        }
        self.split_bytes = choose.choice([None, None, 1000, 30_000])
        self.is_portable, self.is_in_place, self.has_old = (
            choose.random() < odds for odds in (0.3, 0.2, 0.5)
        )
        self.source = choose.choice(["files", "files", "gzip", "iterator"])
        spread, padding = choose.choice([1, 30, 5000, 10**12]), choose.choice([0, 0, 60])
        count = choose.choice([choose.randrange(20), *(choose.randrange(most_lines) for _ in range(5))])
        numbers = [choose.randrange(spread) - spread // 2 for _ in range(count)]
        self.lines = [
            str(number) if self.job == "sort" else f"k{number} é{at % 101}{'x' * padding}"
            for at, number in enumerate(numbers)
        ]
        self.fatal_calls = [choose.randint(1, count // 4 + 1) for _ in range(2)]

    def __str__(self):
        return str({name: value for name, value in vars(self).items() if name not in ("random", "lines")})

    def prepare(self, folder):
        cuts = sorted([0, len(self.lines), *(self.random.randint(0, len(self.lines)) for _ in range(3))])
        for number, (start, end) in enumerate(zip(cuts, cuts[1:], strict=False)):
            text = "".join(line + "\n" for line in self.lines[start:end]).encode()
            file = {f"{number}.gz": gzip.compress(text, 1)} if self.source == "gzip" else {str(number): text}
            write_files(folder / "in", file)
        for name in ("tmp", "flags", "out") if self.is_in_place else ("tmp", "flags"):
            (folder / name).mkdir()
        write_files(folder / "out", OLD if self.has_old else {})

    def run(self, folder):
        rmr._execute.splits.SPLIT_BYTES = self.split_bytes
        input = rmr.records(iter(self.lines)) if self.source == "iterator" else folder / "in"
        options = {**self.options, "overwrite": True, "tmp_dir": folder / "tmp", "progress": False}
        if self.fault == "resumed":
            # Each run of the round has other workers, and checkpoints that come every few records.
            keeping.SECONDS_IN_TASKS = keeping.SECONDS_ON_THREADS = random.choice([0.0005, 0.003, 0.02])
            options |= {"reuse": "soak", "workers": random.randint(0, 4)}
        if self.job in BUILT_IN:
            return getattr(rmr, self.job)(input, folder / "out", **options)
        fatal_calls, calls = self.fatal_calls if self.fault == "worker kills itself" else [], [0]
        is_slow = self.fault == "resumed"

        def risky(value):
            calls[0] += 1
            if calls[0] in fatal_calls and first_time(folder / "flags" / str(calls[0])):
                os.kill(os.getpid(), signal.SIGKILL)
            if is_slow and calls[0] % 100 == 0:
                time.sleep(0.001)
            return value

        def count(line):
            return [(word, 1) for word in risky(line).split()]

        def pair(line):
            return tuple(risky(line).split())

        def joined(_, values):
            return risky(",".join(values))

        def total(_, values):
            return risky(sum(values))

        job, functions = {
            "sum": (rmr.mapreduce, {"mapper": count, "reducer": "sum"}),
            "combine": (rmr.mapreduce, {"mapper": count, "combiner": total, "reducer": total}),
            "in_order": (rmr.mapreduce, {"mapper": pair, "reducer": joined}),
            "sort_values": (rmr.mapreduce, {"mapper": pair, "reducer": joined, "sort_values": True}),
            "map": (rmr.map, {"mapper": lambda line: risky(line).upper()}),
            "sort_by": (rmr.sort_by, {"key": lambda line: risky(line).split()[1]}),
        }[self.job]
        return job(input, folder / "out", **functions, **options)

    def expected_lines(self):
        """The lines of all parts, one part after another."""
        if self.job == "sort":
            return [f"{rank}\t{number}" for rank, number in enumerate(sorted(map(int, self.lines)), 1)]
        if self.job == "sort_lines":
            return sorted(self.lines)
        if self.job == "sort_by":
            return sorted(self.lines, key=lambda line: line.split()[1])
        if self.job == "map":
            return [line.upper() for line in self.lines]
        if self.job == "distinct":
            return sorted(set(self.lines))
        if self.job in ("in_order", "sort_values"):
            groups = collections.defaultdict(list)
            for key, value in map(str.split, self.lines):
                groups[key].append(value)
            order = sorted if self.job == "sort_values" else list
            rows = {key: f"{key}\t{','.join(order(values))}" for key, values in groups.items()}
        else:
            counts = collections.Counter(" ".join(self.lines).split())
            rows = {word: f"{word}\t{count}" for word, count in counts.items()}
        parts = self.options["partitions"]
        return [rows[key] for key in sorted(rows, key=lambda key: (hadoop_part(key.encode(), parts), key))]

    def is_new(self, files):
        parts = [files[name] for name in sorted(files) if not name.startswith("_")]
        is_whole = "_SUCCESS" in files and len(parts) == self.options["partitions"]
        return is_whole and b"".join(parts).decode().splitlines() == self.expected_lines()


def drive(round, folder):
    """The driver's side of a round. It outlives its job, so that a late signal finds it."""
    os.chdir(folder / "out" if round.is_in_place else folder)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        print("started", flush=True)
        with round.run(folder) as result:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            counters = result.counters
            assert counters["map_input_records"] == len(round.lines), counters
            assert len(result) == sum(1 for _ in result) == len(round.expected_lines())
        print(
            "retried" if counters["failed_tasks"] else "finished",
            "spilled" * bool(counters["spilled_records"]),
            "went on" * ("went on" in result.explain()),
        )


def strike(round, driver):
    """Causes the round's fault from outside, and returns the workers that there were."""
    if round.fault in ("none", "worker kills itself", "resumed"):
        return []
    has_workers = round.job in PYTHON and round.options["workers"]
    time.sleep(round.random.random() ** 2 * (0.25 if has_workers else 0.03))
    workers = []
    with contextlib.suppress(psutil.NoSuchProcess):
        workers = psutil.Process(driver.pid).children()
        if round.fault == "worker killed":
            for worker in round.random.sample(workers, min(len(workers), 2)):
                worker.kill()
        else:
            driver.send_signal(signal.SIGINT if round.fault == "interrupt" else signal.SIGKILL)
    return workers


def stop_often(round, start):
    """Stops the job at random moments, each time in another way."""
    for _ in range(round.random.randint(1, 4)):
        with start() as driver:
            assert driver.stdout.readline() == "started\n"
            time.sleep(round.random.random() ** 2 * (0.4 if round.job in PYTHON else 0.08))
            workers = psutil.Process(driver.pid).children()
            number = round.random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
            driver.send_signal(number)
            printed = driver.communicate(timeout=120)[0]
        assert driver.returncode in (0, -number), printed
        wait_until(lambda: not any(map(is_running, workers)))  # noqa: B023


def play(round, command, folder):
    """Returns what happened, for the tally."""
    round.prepare(folder)
    before = contents(folder / "out") or {}
    environment = {**os.environ, **({"RMR_PORTABLE": "1"} if round.is_portable else {})}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "bufsize": 1}
    start = functools.partial(subprocess.Popen, command, env=environment, **pipes)
    if round.fault == "resumed":
        stop_often(round, start)
    with start() as driver:
        try:
            assert driver.stdout.readline() == "started\n"
            workers = strike(round, driver)
            driver.wait(120)
        finally:
            driver.kill()
        printed = driver.stdout.read().strip()
    wait_until(lambda: not any(map(is_running, workers)))
    was_killed = round.fault == "driver killed" and driver.returncode == -signal.SIGKILL
    assert was_killed or driver.returncode == 0, printed
    assert printed or was_killed or round.fault == "interrupt"

    def check_output():
        found = contents(folder / "out") or {}
        assert round.is_new(found) or (found == before and not printed), "the output is wrong"

    if was_killed:
        if (folder / "out/_SUCCESS").exists():
            check_output()
        # A job that is turned away still sweeps.
        with contextlib.suppress(FileExistsError, rmr.InputError):
            rmr.sort(rmr.records(["not a number"]), folder / "out", tmp_dir=folder / "tmp")
        rmr.sort(rmr.records([]), tmp_dir=folder / "tmp").close()
    elif round.fault == "resumed":
        # A result that is reused starts no job, so the scratch of a killed run is swept by the next.
        rmr.sort(rmr.records([]), tmp_dir=folder / "tmp").close()
    check_output()
    left = [*folder.glob(".*"), *folder.glob("out/.*"), *names(folder / "tmp")]
    assert not left, f"left behind: {left}"
    return printed or "stopped"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lines", type=int, default=20_000, help="the most lines in a round's input")
    parser.add_argument("--fault", choices=FAULTS, help="the same one in every round")
    parser.add_argument("--drive", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.drive:
        return drive(Round(given.seed, given.lines, given.fault), given.drive)
    tally = collections.Counter()
    for seed in range(given.seed, given.seed + given.rounds):
        round, folder = Round(seed, given.lines, given.fault), Path(tempfile.mkdtemp(prefix="rmr-soak-"))
        command = [sys.executable, __file__, f"--seed={seed}", f"--lines={given.lines}", f"--drive={folder}"]
        command += [f"--fault={given.fault}"] if given.fault else []
        try:
            tally[round.fault, play(round, command, folder)] += 1
        except BaseException:
            print(f"Seed {seed} failed in {folder}, after {tally.total()} good rounds: {round}")
            raise
        shutil.rmtree(folder)
    for (fault, outcome), count in sorted(tally.items()):
        print(f"{count:5}  {fault}: {outcome}")
    print(f"{tally.total()} rounds passed")


if __name__ == "__main__":
    main()
