"""What a user is told of a function that is not compiled, or not wholly."""

import pytest
import rmr
from rmr._compile import writes

from compiling.support import define

HEAD = "import collections, enum, logging, random, re; T = []; D = collections.defaultdict(list)\n"


@pytest.mark.parametrize(
    ("statement", "construct", "rewrite"),
    [
        ("print(x)", "`print(x)`", "rmr.context.count"),
        ("logging.info(x)", "`logging.info(x)`", "rmr.context.count"),
        ("y = random.random()", "`random.random`", "derive it from the record"),
        ("y = hash(x)", "`hash(x)`", "zlib.crc32"),
        ("y = open(x).read()", "`open(x)`", "before the job"),
        ("with open(x): pass", "`with open(x):`", "before the job"),
        ("T.append(x)", "`T.append(x)`, which may change what the function captured", "change a copy"),
        ("global T; T = x", "an assignment to the outer variable `T`", "return or yield"),
        ("y = D[x]", "the defaultdict `D`, which a read may change", "`.get`"),
        ("y = list(set(x))", "the order of a set, which shows in `list(set(x))`", "sort it first"),
        ("class C: pass", "`class C:`", "outside the function"),
        ("y = missing", "`missing`", "define it before the job"),
        ("y = eval(x)", "`eval(x)`", "name the variable"),
    ],
)
def test_refusal_names_the_construct_its_line_and_a_rewrite(statement, construct, rewrite):
    mapper = define(f"{HEAD}def f(x):\n    {statement}\n    return []")["f"]
    with pytest.raises(ValueError, match="the mapper would be interpreted") as raised:
        rmr.map(rmr.records(["a"]), mapper=mapper, compile="require")
    reason, _, advice = str(raised.value).partition(f" ({mapper.__code__.co_filename}, line 3); ")
    assert reason.endswith(f"because of {construct}")
    assert rewrite in advice


def test_each_function_has_its_own_verdict():
    result = rmr.mapreduce(
        rmr.records([1, 2]),
        mapper=lambda x: [(hash(x), x)],
        reducer=lambda key, values: [(key, sum(values))],
        workers=1,
    )
    mapper, reason, reducer, *_ = result.explain().splitlines()
    assert mapper.endswith(": interpreted")
    assert reason.startswith(f"  because of `hash(x)` ({__file__}, line ")
    assert reducer.endswith(": compiled")


def test_branch_that_is_left_to_cpython():
    mapper = define("def f(x):\n    if x > 2:\n        return [(x, hash(x))]\n    return [(x, 0)]")["f"]
    result = rmr.map(rmr.records([1, 2, 3]), mapper=mapper, compile="require", workers=1)
    assert list(result) == [(1, 0), (2, 0), (3, 3)]
    assert "left to CPython when it is reached: `hash(x)`" in result.explain()
    assert "CPython redid 1 record, most often for `hash(x)`" in result.explain()


@pytest.mark.parametrize("option", [{"compile": "never", "workers": 1}, {"workers": 0}])
def test_option_that_keeps_to_cpython(option):
    result = rmr.map(rmr.records([1]), mapper=lambda x: [(x, x)], **option)
    assert f"interpreted\n  because of {next(iter(option))}=" in result.explain()


def test_fault_in_the_compiler_leaves_the_job_to_cpython(monkeypatch):
    monkeypatch.setattr(writes, "check", lambda unit: 1 / 0)
    result = rmr.map(rmr.records([1]), mapper=lambda x: [(x, x)], workers=1)
    assert list(result) == [(1, 1)]
    assert "a fault in rmr's compiler, ZeroDivisionError" in result.explain()
