"""`rmr map` and `rmr mapreduce`."""

import subprocess
import sys

import pyarrow.parquet
import pytest
from support import write_files

JOB = """
import dataclasses
import rmr
from helper import factor

@dataclasses.dataclass
class Row:
    word: str

def mapper(line):
    return [(word, factor) for word in line.split()]

def rows(line):
    return [Row(word) for word in line.split()]

def sizes(lines):
    return [len(line) * rmr.context.state for line in lines]

def setup():
    return 10
"""


@pytest.fixture
def command(tmp_path):
    jobs = {f"jobs/{name}.py": JOB for name in ("job", "my-job", "json")}
    write_files(
        tmp_path,
        {
            "words": "b a\nb\n",
            "table": "k;n\na;1\nb;5\na;2\n",
            "jobs/helper.py": "factor = 2",
            "here.py": "upper = str.upper",
            **jobs,
        },
    )

    def command(*arguments, stdin=""):
        return subprocess.run(
            [sys.executable, "-m", "rmr", *arguments],
            input=stdin,
            capture_output=True,
            cwd=tmp_path,
            text=True,
        )

    return command


CSV = ["--input-format", "csv", "--delimiter", ";", "--types", "n=int"]


@pytest.mark.parametrize(
    "arguments, stdout",
    [
        (["mapreduce", "words", "-", "--mapper", "jobs/job.py:mapper", "--reducer", "sum"], "a\t2\nb\t4\n"),
        (
            ["map", "words", "-", "--mapper", "jobs/my-job.py:rows", "--output-format", "csv"],
            "word\nb\na\nb\n",
        ),
        (
            [
                "map",
                "words",
                "-",
                "--mapper",
                "jobs/job.py:sizes",
                "--batch",
                "5",
                "--setup",
                "jobs/job.py:setup",
            ],
            "30\n10\n",
        ),
        (["map", "words", "-", "--mapper", "here:upper"], "B A\nB\n"),
        (["map", "words", "-", "--mapper", "string:capwords"], "B A\nB\n"),
        (["map", "-", "-", "--mapper", "lambda line: re.findall('a:.', json.loads(line))"], "a:1\n"),
        (
            [
                "map",
                "table",
                "-",
                *CSV,
                "--output-format",
                "jsonl",
                "--mapper",
                "lambda r: r if r['n'] > 2 else None",
            ],
            '{"k": "b", "n": 5}\n',
        ),
        (
            [
                "mapreduce",
                "table",
                "-",
                *CSV,
                "--mapper",
                "lambda r: (r['k'], r['n'])",
                "--reducer",
                "quantile(0.5)",
            ],
            "a\t1.5\nb\t5.0\n",
        ),
        (
            [
                "mapreduce",
                "table",
                "-",
                "--input-format",
                "pairs",
                "--delimiter",
                ";",
                "--reducer",
                "lambda k, v: v[0]",
                "--sort-values",
                "lambda v: -ord(v)",
            ],
            "a\t2\nb\t5\nk\tn\n",
        ),
    ],
)
def test_functions_are_named_in_three_ways(arguments, stdout, command):
    done = command(*arguments, "--quiet", stdin='"a:1"\n')
    assert (done.stdout, done.stderr) == (stdout, "")


def test_conversion_to_a_partitioned_table(command, tmp_path):
    assert (
        command(
            "map",
            "table",
            "out",
            *CSV,
            "--output-format",
            "parquet",
            "--partition-by",
            "k",
            "--part-size",
            "1MB",
        ).returncode
        == 0
    )
    assert pyarrow.parquet.read_table(tmp_path / "out/k=a").to_pydict() == {"n": [1, 2]}


def test_a_lambda_is_compiled_and_explained(command):
    done = command(
        "mapreduce",
        "words",
        "out",
        "--mapper",
        "lambda s: (len(s), math.pi)",
        "--reducer",
        "lambda k, v: len(v)",
        "--compile",
        "require",
        "--explain",
    )
    assert done.returncode == 0 and "mapper <lambda>: compiled" in done.stderr


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["--mapper", "absent.py:f"], 2, "No such file"),
        (["--mapper", "jobs/job.py:absent"], 2, "has no attribute 'absent'"),
        (["--mapper", "upper"], 2, "must be file.py:name, module:name or a lambda"),
        (["--mapper", "lambda x: ("], 2, "SyntaxError"),
        (["--types", "a=int"], 2, "pass --input-format csv"),
        (["--partition-by", "a"], 2, "--output-format parquet"),
        (["--mapper", "lambda line: int(line)"], 1, "words, line 1: the mapper raised ValueError"),
    ],
)
def test_mistakes_say_what_to_do(arguments, status, words, command):
    done = command("map", "words", "out", *arguments)
    assert done.returncode == status and words in done.stderr and "Traceback" not in done.stderr
