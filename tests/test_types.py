"""What an editor knows of the installed package."""

import subprocess
import sys
import typing

import pytest
import rmr

SCRIPT = """
from pathlib import Path
from typing import Any

import rmr
from typing_extensions import Unpack, assert_type


def words(line: str) -> list[str]:
    return line.split()


def spread(values: rmr.Values[int]) -> int:
    return max(values) - min(values)


def counted(input: rmr.Input, **options: Unpack[rmr.Options]) -> rmr.Result[tuple[str, int]]:
    return rmr.wordcount(input, **options)


assert_type(counted([Path("a"), "b", rmr.text("c", sep="%")], workers=2).to_dict(), dict[str, int])
assert_type(counted(counted("a")).top(3, key=lambda pair: len(pair[0])), list[tuple[str, int]])
assert_type(rmr.map("in", mapper=words).head(), list[str])
with rmr.group_by(
    rmr.csv("in", types={"n": int}),
    key=["a", "b"],
    aggregates={"n": "count", "s": ("n", "sum"), "p": ("n", rmr.quantile(0.5)), "f": ("n", spread)},
    output_format="excel-csv",
    partition_by="a",
) as rows:
    assert_type(next(iter(rows)), dict[str, Any])
untyped: rmr.Result = rmr.join("a", "b", how="anti")

rmr.mapreduce("in", reducer="summ")  # wrong
rmr.join("a", "b", how="full")  # wrong
rmr.wordcount("in", output_format="xml")  # wrong
rmr.wordcount("in", wrokers=2)  # wrong
rmr.group_by("in", key="a", aggregates={"n": ("n", "avg")})  # wrong
rmr.wordcount(5)  # wrong
print(rmr.wordcuont)  # wrong
"""


@pytest.mark.parametrize(
    "checker",
    [["mypy", "--strict", "--cache-dir=/dev/null"], ["basedpyright", "--level=error"]],
    ids=lambda one: one[0],
)
def test_a_checker_finds_the_mistakes_and_nothing_else(checker, tmp_path):
    pytest.importorskip(checker[0])
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "pyrightconfig.json").write_text('{"typeCheckingMode": "standard"}')
    own = ["--pythonpath", sys.executable] * (checker[0] != "mypy")
    done = subprocess.run(
        [sys.executable, "-m", *checker, *own, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    flagged = {
        int(line.partition("script.py:")[2].split(":")[0])
        for line in done.stdout.splitlines()
        if "script.py:" in line
    }
    assert flagged == {at + 1 for at, line in enumerate(SCRIPT.splitlines()) if line.endswith("# wrong")}, (
        done.stdout
    )


def test_the_types_exist_when_a_program_runs():
    assert typing.get_origin(rmr.Result[str]) is rmr.Result and rmr.Result[typing.Any] in typing.get_args(
        rmr.Input
    )
    assert typing.get_type_hints(rmr.Options).keys() == rmr._base.options.DEFAULTS.keys()
    assert typing.get_args(typing.get_type_hints(rmr.Options)["output_format"]) == tuple(
        rmr._core.OUTPUT_FORMATS
    )


@pytest.mark.parametrize(
    "job", "wordcount sort sort_lines distinct map mapreduce group_by sort_by join streaming".split()
)
def test_help_lists_every_option(job):
    assert all(f"{option}=" in getattr(rmr, job).__doc__ for option in rmr.Options.__annotations__)
