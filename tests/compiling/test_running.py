"""What a job promises, kept with compiled functions: errors, counters, output, memory and Ctrl-C."""

import collections
import os
import signal
import threading
import time
import traceback

import pytest
import rmr
from faults import PATIENCE, run, started

from compiling.support import agree, from_source

LINES = [f"k{number % 7} {number}" for number in range(3000)]


@pytest.fixture
def lines(tmp_path):
    (tmp_path / "lines").write_text("\n".join(LINES) + "\n")
    return tmp_path / "lines"


@pytest.fixture
def declining(monkeypatch):
    monkeypatch.setattr(rmr._compile.unit, "DECLINES_EVERY", 3)


def pair(line):
    key, number = line.split()
    return key, int(number)


def grouped():
    groups = collections.defaultdict(list)
    for key, number in map(pair, LINES):
        groups[key].append(number)
    return groups


def test_a_small_job_starts_no_process(lines, monkeypatch):
    monkeypatch.setattr("subprocess.Popen", None)
    result = rmr.mapreduce(lines, mapper=pair, reducer=lambda _, numbers: max(numbers) - min(numbers))
    assert result.to_dict() == {key: max(each) - min(each) for key, each in grouped().items()}
    assert (result.counters["compiled_map_records"], result.counters["compiled_reduce_groups"]) == (3000, 7)


def test_an_error_is_cpythons_with_the_users_line(lines, replay):
    def mapper(line):
        key, number = pair(line)
        yield key, 1 // (number - 1234)

    with pytest.raises(rmr.JobError, match="line 1235.*ZeroDivisionError") as raised:
        rmr.mapreduce(lines, mapper=mapper, reducer=sum, **replay)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    assert "yield key, 1 // (number - 1234)" in "".join(traceback.format_exception(raised.value))


@pytest.mark.filterwarnings("ignore:.*bad record")
def test_a_redone_or_skipped_record_counts_and_emits_once(lines, replay):
    def mapper(line):
        key, number = pair(line)
        rmr.context.count("seen")
        yield key, 1
        yield key, len("Σ".lower()) if number % 5 == 0 else 1 // (number % 100 - 1 or 0) * 0 + 1

    result = rmr.mapreduce(lines, mapper=mapper, reducer=sum, max_bad_records=None, **replay)
    assert result.to_dict() == {key: 2 * sum(n % 100 != 1 for n in each) for key, each in grouped().items()}
    assert (result.counters["seen"], result.counters["bad_records"]) == (3000, 30)


def test_a_reducer_that_declines_after_some_pairs_gives_each_once(lines, replay):
    def reducer(key, numbers):
        for number in numbers:
            rmr.context.count("seen")
            yield key, "Σ".lower() if number > 2000 else number

    result = rmr.mapreduce(lines, mapper=pair, reducer=reducer, **replay)
    assert list(result) == [
        (key, "σ" if n > 2000 else n) for key, each in sorted(grouped().items()) for n in each
    ]
    assert result.counters["seen"] == 3000


def test_every_role_is_redone_alike(lines, declining, split_bytes):
    split_bytes(500)
    options = {"mapper": pair, "partitioner": lambda key, parts: int(key[1:]) % parts, "partitions": 3}
    combined = rmr.mapreduce(
        lines, combiner=lambda _, n: max(n), reducer=lambda _, n: max(n), compile="require", **options
    )
    ordered = rmr.mapreduce(
        lines, sort_values=lambda n: -n, reducer=lambda _, n: n[0], compile="require", **options
    )
    expected = sorted(
        ((key, max(each)) for key, each in grouped().items()), key=lambda one: int(one[0][1:]) % 3
    )
    assert list(combined) == list(ordered) == expected
    assert 1900 < combined.counters["compiled_map_records"] < 2100
    by_number = rmr.sort_by(lines, key=lambda line: -pair(line)[1], compile="require")
    assert list(by_number) == LINES[::-1]


def test_a_branch_that_prints_is_done_once_in_a_worker(lines, capfd):
    def mapper(line):
        if line.endswith(" 77"):
            print("met", line)
        return pair(line)

    result = rmr.mapreduce(lines, mapper=mapper, reducer=sum, compile="require")
    assert capfd.readouterr().out == "met k0 77\n"
    assert result.counters["compiled_map_records"] == 2999
    assert "worker processes" in result.explain()


def test_dirty_lines_stay_compiled():
    def mapper(line):
        try:
            yield "sum", int(line.split()[1])
        except (ValueError, IndexError) as error:
            yield type(error).__name__, 1

    result = rmr.mapreduce(rmr.records(["a 2", "a x", "a"] * 100), mapper=mapper, reducer=sum)
    assert result.to_dict() == {"sum": 200, "ValueError": 100, "IndexError": 100}
    assert result.counters["compiled_map_records"] == 300


def test_a_handler_prints_its_exception_as_cpython_does():
    def mapper(text):
        try:
            if text == "raise":
                raise LookupError(f"bad {text}")
            return {"1": 1}[str(int(float(text)))] + int(text)
        except (ValueError, LookupError) as error:
            return f"{type(error).__name__}: {error}", str(error)

    agree(mapper, ["1", "2", "1.5", "it's", "é", "", "raise"])


def test_a_split_that_is_cut_short_gives_the_same_pieces():
    def mapper(line):
        fields = line.split(",")
        return None if len(fields) < 2 else (fields[1], line.split()[0], len(fields) == 3)

    agree(mapper, ["", "a", "a,b", " a , b c,", "a,b,c", "a,b,c,d", "é,b,c,d,e f g"])


def test_a_bare_except_does_not_catch_a_decline():
    mapper = from_source("""
        def mapper(text):
            try:
                return text.lower()
            except:
                return "caught"
    """)
    assert list(rmr.map(rmr.records(["ΟΔΟΣ", "A"]), mapper=mapper, compile="require")) == ["οδος", "a"]


def test_a_job_that_cpython_dominates_moves_to_workers(tmp_path):
    def mapper(line):
        return len(line.lower()) + sum(range(20_000)) * 0

    (tmp_path / "in").write_text("ΟΔΟΣ\n" * 4000)
    result = rmr.map(tmp_path / "in", tmp_path / "out", mapper=mapper, workers=2)
    assert (list(result), result.counters["map_input_records"]) == ([4] * 4000, 4000)
    assert "after threads had left too much to CPython" in result.explain()


def test_a_records_own_methods_run_in_a_worker():
    class Spy:
        def __len__(self):
            return os.getpid()

    [process] = rmr.map(rmr.records([Spy()]), mapper=lambda spy: len(spy), compile="require")
    pairs = rmr.mapreduce(
        rmr.records([("a", Spy())]), reducer=lambda _, spies: len(spies[0]), compile="require"
    )
    assert os.getpid() not in (process, pairs.to_dict()["a"])


def test_a_collection_is_read_on_the_calling_thread():
    class Rows:
        def __len__(self):
            return 3

        def __iter__(self):
            return (threading.get_ident() for _ in range(3))

    result = rmr.map(rmr.records(Rows()), mapper=lambda thread: thread + 0, workers=2)
    assert (list(result), "ran on 2 threads" in result.explain()) == ([threading.get_ident()] * 3, True)


def test_deep_recursion_and_huge_strings_end_as_in_cpython():
    def depth(number):
        return 1 + depth(number - 1) if number else 0

    assert list(rmr.map(rmr.records([5, 700]), mapper=depth, compile="require")) == [5, 700]
    with pytest.raises(rmr.JobError, match="RecursionError"):
        rmr.map(rmr.records([-1]), mapper=depth, compile="require")
    with pytest.raises(rmr.JobError, match="MemoryError"):
        rmr.map(rmr.records([10**15]), mapper=lambda size: "x" * size, compile="require")


def test_a_record_may_emit_more_than_can_be_held_back():
    result = rmr.mapreduce(
        rmr.records([400_000]), mapper=lambda n: ((at % 3, 1) for at in range(n)), reducer=sum, memory="1MB"
    )
    assert result.to_dict() == {0: 133_334, 1: 133_333, 2: 133_333}


@pytest.mark.parametrize("value", [lambda n: n, lambda n: f"value number {n}"])
def test_a_group_larger_than_memory_streams(value):
    def reducer(key, values):
        yield key, sum(1 for _ in values)
        yield key, values[-1]

    records = rmr.records(range(300_000))
    result = rmr.mapreduce(
        records, mapper=lambda n: ("hot", value(n)), reducer=reducer, memory="1MB", compile="require"
    )
    assert list(result) == [("hot", 300_000), ("hot", value(299_999))]
    assert "thread" in result.explain() and "worker" not in result.explain()


def test_appending_to_a_string_and_indexing_a_wide_one_take_no_more_than_they_need():
    def mapper(text):
        copy = ""
        for at in range(len(text)):
            copy += text[at]
        return copy == text

    result = rmr.map(rmr.records(["aé日" * 100_000]), mapper=mapper, memory="256MB", workers=1)
    assert (list(result), result.counters["compiled_map_records"]) == ([True], 1)


STUCK = """
import re, threading

def spinning(line):
    while line:
        pass

def backtracking(line):
    return re.match("(a+)+b", line * 60) is None

def redone(function):
    return lambda line: "Σ".lower() and function(line)

threading.Timer(0.3, print, ["ready"], dict(flush=True)).start()
try:
    rmr.map("in", "out", mapper={mapper}, compile="require", workers=2)
except KeyboardInterrupt:
    print("interrupted")
    began = time.process_time()
    time.sleep(0.3)
    print("idle" if time.process_time() - began < 0.15 else "busy")
"""


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("mapper", ["spinning", "backtracking", "redone(spinning)", "redone(backtracking)"])
def test_ctrl_c_stops_a_function_that_never_ends(mapper, tmp_path):
    (tmp_path / "in").write_text("a\n" * 100)
    with started(STUCK.format(mapper=mapper), tmp_path) as process:
        # A regular expression in CPython lets no other thread speak.
        time.sleep(1.5) if mapper == "redone(backtracking)" else process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[0].replace("ready\n", "") == "interrupted\nidle\n"
    assert os.listdir(tmp_path) == ["in"]


def test_a_loop_that_fills_memory_does_so_in_a_worker(tmp_path):
    script = """
import resource

def greedy(line):
    kept = []
    while True:
        kept.append(line * 1000)

resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
try:
    rmr.map(rmr.records(["line"]), mapper=greedy, memory="64MB", workers=1, compile="require")
except rmr.JobError:
    print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 300_000)
"""
    assert run(script, tmp_path) == ["True"]


def test_only_the_columns_that_a_mapper_reads_are_read(tmp_path, declining):
    rows = [{"a": number, "b": str(number), "c": [number], "d": 1.5} for number in range(100)]
    rmr.map(rmr.records(rows), tmp_path / "in", output_format="parquet")

    def size(row):
        return len(row["c"])

    result = rmr.map(rmr.parquet(tmp_path / "in"), mapper=lambda row: (row["a"], row.get("z"), size(row)))
    assert list(result) == [(number, None, 1) for number in range(100)]
    assert "columns read: a, c of input 0" in result.explain()
    whole = rmr.map(rmr.parquet(tmp_path / "in"), mapper=lambda row: row if row["a"] < 2 else None)
    assert (list(whole), "columns read: all" in whole.explain()) == (rows[:2], True)
