"""`reuse=`: a job runs again after each kind of change, and after nothing else."""

import collections
import decimal
import json
import os
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy
import pyarrow
import pyarrow.parquet
import pytest
import rmr
from faults import names, run
from s3 import SECRET, s3, s3_server  # noqa: F401
from support import read_parts, write_files

SCRIPT = """
RATES = {"a": 1, "b": 2}
SKIPPED = {"x", "y", "z"}

def weight(word, scale=1):
    return RATES.get(word, 0) * scale  # a comment

class Counter:
    bonus = 0
    def __call__(self, line):
        return [(word, weight(word) + self.bonus) for word in line.split() if word not in SKIPPED]

mapper = Counter()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"in/one": "a b a\n", "in/two": "b x\n"}))
    return tmp_path


def defined(text, folder):
    """The `mapper` of a script."""
    (file := folder / f"script{len(os.listdir(folder))}.py").write_text(text)
    script = types.ModuleType("script")
    exec(compile(text, file, "exec"), vars(script))
    return script.mapper


def count(**options):
    return rmr.wordcount("in", "out", **{"reuse": True, **options})


def why(result):
    assert not result.reused
    return result.explain().partition("\n")[0]


JOBS = {
    "wordcount": lambda **options: rmr.wordcount("in", "out", stopwords={"p", "q", "r"}, **options),
    "bytes": lambda **options: rmr.sort_lines("in", "out", encoding=None, **options),
    "ranks": lambda **options: rmr.sort(rmr.records(["1.50", "7"]), "out", partitions=3, **options),
    "mapreduce": lambda **options: rmr.mapreduce(
        "in",
        "out",
        mapper=lambda line: [(word, date(2024, 5, len(line))) for word in line.split()],
        reducer=rmr.top(2),
        **options,
    ),
    "map": lambda **options: rmr.map("in", "out", mapper=lambda line: {"n": len(line)}, **options),
    "table": lambda **options: rmr.sort_by(
        pyarrow.table({"a": pyarrow.array([2, 1], "int8"), "b": ["x", "y"]}), "out", key="a", **options
    ),
    "merge": lambda **options: rmr.join(
        *[rmr.records([{"a": 1, "b": (2,)}])] * 2, "out", on="a", merge=True, **options
    ),
    "nothing": lambda **options: rmr.map(rmr.records([]), "out", **options),
}


@pytest.mark.parametrize("format", ["text", "jsonl", "csv", "parquet", "rmr"])
@pytest.mark.parametrize("job", JOBS)
def test_a_reused_result_is_as_a_fresh_one(job, format, folder, scratch):
    if (job, format) == ("bytes", "jsonl"):
        format = "text"
    with JOBS[job](output_format=format) as plain:
        expected, parts = (
            (repr(list(plain)), len(plain), plain.files, plain.counters, pyarrow.table(plain)),
            read_parts("out"),
        )
    for is_reused in (False, True):
        result = JOBS[job](output_format=format, reuse=True, overwrite=not is_reused)
        assert result.reused == is_reused and ("reused from" in repr(result)) == is_reused
        assert (
            repr(list(result)),
            len(result),
            result.files,
            result.counters,
            pyarrow.table(result),
        ) == expected
        assert format == "rmr" or read_parts("out") == parts
    assert repr(list(rmr.load("out"))) == expected[0]
    assert names(folder) == ["in", "out"] and not names(scratch)


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
@pytest.mark.parametrize("job", ["table", "map"])
def test_folders_are_reused(job, format):
    options = {"output_format": format, "partition_by": "a" if job == "table" else "n", "reuse": True}
    if (job, format) == ("map", "parquet"):
        job, options = "table", {**options, "partition_by": "b"}
    first, second = (JOBS[job](**options) for _ in range(2))
    assert second.reused and list(second) == list(first) and second.files == first.files and len(first) == 2
    assert len(list(getattr(rmr, format)("out/*"))) == 2


def edit_in_place(folder):
    before = os.stat(file := folder / "in/one")
    with open(file, "r+") as opened:
        opened.write("c")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        edit_in_place,
        lambda folder: (folder / "in/three").write_text("d"),
        lambda folder: (folder / "in/two").unlink(),
    ],
)
def test_a_changed_input_runs_again(change, folder):
    assert why(count()) == "ran because the output held no result of this job"
    change(folder)
    assert why(result := count()) == "ran again because the input changed"
    assert list(result) == list(rmr.wordcount("in")) and count().reused


@pytest.mark.parametrize(
    "make",
    [
        lambda n: rmr.records([{"a", "b", "c"}, n]),
        lambda n: rmr.records(range(n)),
        lambda n: pyarrow.table({"n": [n]}),
        lambda n: rmr.arrays(numpy.arange(3), numpy.arange(3) * n),
        lambda n: rmr.map(rmr.records([n])),
    ],
)
def test_inputs_in_memory_count_by_their_content(make):
    assert [rmr.map(make(n), "out", reuse=True, output_format="rmr").reused for n in (1, 1, 2, 2)] == [
        False,
        True,
    ] * 2


@pytest.mark.parametrize(
    ("old", "new", "where"),
    [
        ("* scale", "* scale + 1", "`weight`"),
        ('"b": 2', '"b": 3', "`RATES`"),
        ("scale=1", "scale=2", "`weight`"),
        ('"z"', '"a"', "`SKIPPED`"),
        ("bonus = 0", "bonus = 1", ""),
        ("Counter()\n", "Counter()\nmapper.bonus = 5\n", ""),
    ],
)
def test_a_changed_function_runs_again(old, new, where, folder):
    def job(text, **options):
        return rmr.mapreduce("in", "out", mapper=defined(text, folder), reducer="sum", reuse=True, **options)

    before = job(SCRIPT).to_dict()
    moved = "\n\n# More above.\n" + SCRIPT.replace("a comment", "another").replace(
        "line):", "line):\n        # Note."
    )
    with ThreadPoolExecutor(1) as pool:
        for options in (
            {"workers": 0},
            {"memory": "1MB", "compile": "never", "progress": False},
            {"cluster": pool, "tmp_dir": "t"},
        ):
            assert job(moved, **options).reused
    cause = why(result := job(SCRIPT.replace(old, new)))
    assert (
        cause.startswith("ran again because the mapper changed")
        and where in cause
        and result.to_dict() != before
    )


@pytest.mark.parametrize(
    "options", [{"lowercase": True}, {"partitions": 2}, {"output_format": "jsonl"}, {"errors": "replace"}]
)
def test_a_changed_option_runs_again(options):
    count()
    assert why(count(**options)) == "ran again because the arguments changed"


def test_the_surroundings_count(monkeypatch):
    count()
    with decimal.localcontext() as context:
        context.prec = 5
        assert "the decimal context changed" in why(count())
    count()
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        assert "the time zone changed" in why(count())
    time.tzset()
    count()
    monkeypatch.setattr(rmr, "__version__", "9.0")
    assert "rmr's version changed" in why(count())


@pytest.mark.parametrize(
    ("mapper", "is_any"),
    [
        (lambda line: os.environ.get("RATE", "") + line, False),
        (lambda line: os.getenv("RATE") + os.environ["RATE"], False),
        (lambda line: os.environ["RA" + line[:0] + "TE"], True),
        (lambda line: os.environ.get(f"RAT{line[:0]}E"), True),
        (lambda line, environment=os.environ: environment["RATE"], True),
    ],
)
def test_the_variables_that_are_read_count(mapper, is_any, monkeypatch):
    def job():
        return rmr.map("in", "out", mapper=mapper, reuse="v1", workers=0)

    monkeypatch.setenv("RATE", "secret-1")
    job()
    monkeypatch.setenv("UNRELATED", "1")
    assert job().reused != is_any
    monkeypatch.setenv("RATE", "secret-2")
    assert "the environment variable RATE changed" in why(job())
    assert "secret-" not in open("out/_rmr-manifest.json").read()


def test_modules_and_packages_count_from_one_process_to_the_next(folder):
    site = {
        "site-packages/tool/__init__.py": "def clean(text): return text",
        "site-packages/the_tool-1.0.dist-info/RECORD": "tool/__init__.py,,\n",
        "helpers.py": "import re\nWORD = re.compile('[a-z]')\nUNUSED = 1\nNAMES = frozenset('abcdef')",
        "late.py": "SUFFIX = '!'",
    }
    write_files(folder, site)
    script = """
    sys.path[:0] = ["site-packages", "."]
    import dataclasses, enum, functools, logging, random, threading, helpers, tool
    from random import shuffle
    log, lock = logging.getLogger("job"), threading.Lock()
    class Kind(enum.Enum):
        WORD = 1
    @dataclasses.dataclass
    class Word:
        text: str
        seen: list = dataclasses.field(default_factory=list)
    @functools.cache
    def mapper(line):
        import late
        log.debug(lock), shuffle([]), random.random(), Kind.WORD
        words = helpers.WORD.findall(line)
        return [Word(tool.clean(w)).text + late.SUFFIX for w in words if w in helpers.NAMES]
    print(rmr.map("in", "out", mapper=mapper, reuse="v1", workers=0).explain().splitlines()[0])
    """

    def again(files):
        write_files(folder, files)
        return run(script, folder, PYTHONDONTWRITEBYTECODE="1")[0]

    assert again({}).startswith("ran because")
    assert again({"helpers.py": site["helpers.py"].replace("= 1", "= 2")}).startswith("reused")
    assert "a module changed, in `helpers.WORD`" in again(
        {"helpers.py": site["helpers.py"].replace("a-z", "a")}
    )
    assert "`late.SUFFIX`" in again({"late.py": "SUFFIX = '?'"})
    os.rename("site-packages/the_tool-1.0.dist-info", "site-packages/the_tool-1.1.dist-info")
    assert "the package tool changed" in again({})


def test_a_captured_array_and_a_value_that_holds_itself_count():
    def job(table):
        return rmr.map("in", "out", mapper=lambda line: len(table), reuse="v1", workers=0).reused

    loop = [1]
    loop.append(loop)
    tables = (
        numpy.zeros(9),
        numpy.zeros(9),
        numpy.ones(9),
        loop,
        loop,
        collections.OrderedDict(a=1),
        collections.OrderedDict(a=2),
    )
    assert [*map(job, tables)] == [False, True, False, False, True, False, False]


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (lambda **options: rmr.map("in", "out", mapper=lambda line: time.time(), **options), "time.time"),
        (
            lambda **options: rmr.map("in", "out", mapper=lambda line: line or open("x").read(), **options),
            "open",
        ),
        (lambda **options: rmr.map("in", "out", mapper=len, setup=lambda: 1, **options), "setup="),
        (lambda **options: rmr.map(rmr.records(iter("ab")), "out", **options), "an iterator"),
        (lambda **options: rmr.wordcount(rmr.records(iter("ab")), "out", **options), "an iterator"),
        (lambda **options: rmr.streaming("in", "out", mapper="cat", **options), "its commands"),
        (
            lambda **options: rmr.map(
                rmr.csv("in/one", header=False, types={0: lambda text: id(text)}), "out", **options
            ),
            "id",
        ),
    ],
)
@pytest.mark.parametrize("compile", ["auto", "never"])
def test_what_cannot_be_seen_needs_a_tag(job, words, compile):
    with pytest.raises(ValueError, match=f'{words}.*reuse="v1"'):
        job(reuse=True, compile=compile)
    assert not job(reuse="v1", compile=compile).reused and job(reuse="v1", compile=compile).reused
    assert "the tag changed" in why(job(reuse="v2", compile=compile))


def test_a_commands_script_counts(folder):
    write_files(folder, {"script.py": "print('a')"})
    results = [
        rmr.streaming("in", "out", mapper=[sys.executable, "script.py"], reuse="v1").reused for _ in "ab"
    ]
    write_files(folder, {"script.py": "print('b')"})
    assert (
        results == [False, True]
        and not rmr.streaming("in", "out", mapper=[sys.executable, "script.py"], reuse="v1").reused
    )


@pytest.mark.parametrize("format", ["text", "rmr"])
def test_a_chain_runs_again_only_from_the_step_whose_records_changed(format, folder, split_bytes):
    def chain(least, scale=1, **options):
        options |= {"reuse": True, "output_format": format}
        words = rmr.wordcount("in", "words", **options)
        common = rmr.map(words, "common", mapper=lambda pair: pair if pair[1] >= least else None, **options)
        totals = rmr.mapreduce(
            common, "total", mapper=lambda pair: ("all", pair[1] * scale), reducer="sum", **options
        )
        return [step.reused for step in (words, common, totals)], totals.to_dict()["all"]

    assert chain(2) == ([False] * 3, 4) and chain(2) == ([True] * 3, 4)
    assert chain(2, scale=2) == ([True, True, False], 8)
    assert chain(1) == ([True, False, False], 5)
    split_bytes(2)
    assert chain(0, workers=3) == ([True, False, True], 5)
    write_files(folder, {"in/one": "b a a\n"})
    assert chain(0) == ([False, True, True], 5)


def test_only_its_own_output_is_replaced(folder):
    rmr.wordcount("in", "out", output_format="rmr")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        count()
    count(overwrite=True)
    write_files(folder, {"out/notes.txt": "mine"})
    with pytest.raises(FileExistsError, match="notes.txt"):
        count(lowercase=True)
    assert names(folder) == ["in", "out"]
    for output in (None, "-"):
        with pytest.raises(ValueError, match="output directory"):
            rmr.wordcount("in", output, reuse=True)


@pytest.mark.parametrize("harm", [os.unlink, lambda part: open(part, "r+").write("c")])
def test_an_output_that_was_changed_is_made_again(harm):
    expected = list(result := count())
    harm(result.files[0])
    assert (
        why(result := count()) == "ran again because the output's files had been changed"
        and list(result) == expected
    )


def test_pickles_are_reused_only_with_consent():
    Pair = collections.namedtuple("Pair", "a b")

    def job(**options):
        return rmr.map("in", "out", mapper=lambda line: [Pair(line, 1)], reuse=True, **options)

    for _ in range(2):
        with pytest.warns(UserWarning, match="allow_pickle=True"):
            assert not (result := job()).reused and type(result.head()[0]) is Pair
    assert (result := job(allow_pickle=True)).reused and type(result.head()[0]) is Pair


def test_in_a_store(s3):  # noqa: F811
    def job(**options):
        return rmr.mapreduce(
            f"{s3.url}/in",
            f"{s3.url}/out",
            mapper=lambda line: (line, 1),
            reducer="sum",
            reuse=True,
            storage_options=s3.options,
            **options,
        )

    s3.write({"in/a": "x\n"})
    assert not job().reused and job().reused and job().to_dict() == {"x": 1}
    s3.write({"in/a": "y\n"})
    with ThreadPoolExecutor(2) as pool:
        assert "the input changed" in why(job(cluster=pool, tmp_dir=f"{s3.url}/tmp"))
    assert rmr.load(f"{s3.url}/out", storage_options=s3.options).to_dict() == {"y": 1} and not s3.read("tmp")
    assert SECRET not in json.dumps(s3.read("out/")["_rmr-manifest.json"].decode())


@pytest.mark.parametrize("format", ["text", "csv"])
def test_a_reduced_record_may_be_larger_than_any_that_is_read(format):
    def job():
        records, options = rmr.records(["x" * 1000] * 3000), {"memory": "1MB", "output_format": format}
        return rmr.mapreduce(
            records,
            "out",
            mapper=lambda text: (0, text),
            reducer=lambda _, all: "".join(all),
            reuse=True,
            **options,
        )

    assert [len(text) for result in (job(), job()) for _, text in result] == [3_000_000] * 2
