"""`rmr.join` against a join of dicts."""

import datetime
import math
import random
from collections import defaultdict
from decimal import Decimal

import pytest
import rmr
from support import hadoop_part, read_parts, write_files

HOWS = ["inner", "left", "right", "outer"]


def joined(left, right, how):
    groups = defaultdict(lambda: ([], []))
    for side, pairs in enumerate((left, right)):
        for key, value in pairs:
            groups[key][side].append(value)
    return [
        (key, (one, other))
        for key, (lefts, rights) in sorted(groups.items())
        for one in lefts or [None] * (how in ("right", "outer"))
        for other in rights or [None] * (how in ("left", "outer"))
    ]


def join(left, right, *output, **options):
    return rmr.join(rmr.records(left), rmr.records(right), *output, **options)


@pytest.mark.parametrize("how", HOWS)
def test_each_kind_of_join(how, replay):
    rng = random.Random(how)
    left = [(rng.randrange(60), f"l{at}") for at in range(120)]
    right = [(rng.randrange(30, 90), at) for at in range(120)]
    result = join(left, right, how=how, **replay)
    assert list(result) == joined(left, right, how)
    assert len(result) == len(joined(left, right, how))


@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("sizes", [(0, 0), (0, 2), (2, 0)])
def test_an_empty_side(how, sizes):
    left, right = ([(at, at) for at in range(size)] for size in sizes)
    assert list(join(left, right, how=how, workers=0)) == joined(left, right, how)


@pytest.mark.parametrize("workers", [0, 2])
def test_both_sides_over_the_budget(workers):
    rng = random.Random(1)
    left, right = ([(f"k{rng.randrange(9000)}", f"{side}{at:040}") for at in range(8000)] for side in "lr")
    result = join(left, right, how="outer", memory="64KB", workers=workers)
    assert list(result) == joined(left, right, "outer")
    assert result.counters["spilled_records"] > 0


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("sizes", [(6000, 3), (3, 6000), (150, 150)])
def test_a_hot_key_larger_than_the_budget(sizes, workers):
    width = 300_000 // max(sizes)
    left, right = (
        [("a", "0"), *(("hot", f"{at:0{width}}") for at in range(size)), (f"z{size}", "1")] for size in sizes
    )
    assert list(join(left, right, how="outer", memory="64KB", workers=workers)) == joined(
        left, right, "outer"
    )


@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("hole", [None, math.nan, Decimal("NaN"), (1, None), (1, (math.nan,))], ids=repr)
def test_missing_keys_match_nothing(how, hole):
    result = join([(hole, "a"), (1, "b"), (hole, "c")], [(hole, "x"), (1, "y")], how=how, workers=0)
    expected = [("b", "y")]
    expected += [("a", None), ("c", None)] * (how in ("left", "outer"))
    expected += [(None, "x")] * (how in ("right", "outer"))
    assert sorted((value for _, value in result), key=repr) == sorted(expected, key=repr)


def test_a_side_of_only_missing_keys_is_no_mismatch():
    assert list(join([(None, 1)], [("a", 2)], how="left", workers=0)) == [(None, (1, None))]


def test_equal_numbers_match_whatever_their_type(replay):
    result = join(
        [(1, "a"), (2.5, "b"), (2**70, "c")], [(1.0, 1), (Decimal("2.5"), 2), (2.0**70, 3)], **replay
    )
    assert list(result) == [(1, ("a", 1)), (2.5, ("b", 2)), (2**70, ("c", 3))]


@pytest.mark.parametrize(
    ("one", "other", "names"),
    [
        (1, "1", "number and the right keys are str"),
        ("a", b"a", "str and the right keys are bytes"),
        (("a", 1), ("a", "1"), r"\(str, number\) and the right keys are \(str, str\)"),
        (datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1), "date and the right keys are datetime"),
    ],
)
@pytest.mark.parametrize("workers", [0, 2])
def test_key_types_that_cannot_match(one, other, names, workers, tmp_path):
    with pytest.raises(rmr.JobError, match=names):
        join([(one, 0), (None, 0)], [(other, 0), (None, 0)], tmp_path / "out", workers=workers)
    assert not list(tmp_path.iterdir())


def test_records_keyed_by_columns_and_functions(tmp_path, replay):
    write_files(tmp_path, {"users.csv": "id,name\n1,Ann\n2,Bo\n", "log": "2 in\n3 in\n2 out\n"})
    users = rmr.csv(tmp_path / "users.csv", types={"id": int})
    result = rmr.join(users, tmp_path / "log", on=("id", lambda line: int(line.split()[0])), **replay)
    assert list(result) == [(2, ({"id": 2, "name": "Bo"}, line)) for line in ("2 in", "2 out")]


def test_several_columns_and_one_side_of_pairs():
    rows = [{"a": 1, "b": "x"}, {"a": 1, "b": "y"}]
    assert list(join(rows, [((1, "y"), 5)], on=(["a", "b"], None), workers=0)) == [((1, "y"), (rows[1], 5))]


def test_lists_of_inputs_and_a_result_joined_to_itself(replay):
    counts = rmr.wordcount(rmr.records(["a b a"]))
    result = rmr.join([counts, rmr.records([("a", 9)])], counts, **replay)
    assert list(result) == [("a", (2, 2)), ("a", (9, 2)), ("b", (1, 1))]


def test_parts_hold_flat_lines(tmp_path, replay):
    join(
        [("a", 1), ("b", (2, 3))],
        [("b", "x"), ("c", "y")],
        tmp_path / "o",
        how="outer",
        partitions=3,
        **replay,
    )
    expected = [b""] * 3
    for line in (b"a\t1\t\n", b"b\t2\t3\tx\n", b"c\t\ty\n"):
        expected[hadoop_part(line[:1], 3)] += line
    assert read_parts(tmp_path / "o") == expected


def test_mistakes_name_the_fix(tmp_path):
    lines = write_files(tmp_path, {"in": "ab\n"}) / "in"
    with pytest.raises(rmr.JobError, match="pair"):
        rmr.join(lines, lines, workers=0)
    with pytest.raises(rmr.JobError, match="no columns"):
        rmr.join(lines, lines, on=0, workers=0)
    with pytest.raises(rmr.JobError, match="'idd'"):
        join([{"id": 1}], [{"id": 1}], on="idd", workers=0)
    with pytest.raises(ValueError, match="pass a list"):
        join([], [], on=("a", "b", "c"))
    with pytest.raises(ValueError, match="'outer'"):
        join([], [], how="full")


@pytest.mark.parametrize("how", ["semi", "anti"])
def test_the_left_records_that_have_or_lack_a_match(how, replay):
    rng = random.Random(how)
    left = [(rng.choice([int, float])(rng.randrange(40)), at) for at in range(120)] + [(None, 0)]
    right = [(rng.randrange(20, 60), at) for at in range(120)] + [(None, 0)]
    keys = {key for key, _ in right} - {None}
    kept = sorted(
        (pair for pair in left if (pair[0] in keys) == (how == "semi")),
        key=lambda pair: -1 if pair[0] is None else pair[0],
    )
    assert repr(list(join(left, right, how=how, **replay))) == repr(kept)
    rows = [{"id": key, "at": at} for key, at in left]
    result = join(rows, [*keys], on=("id", lambda key: key), how=how, **replay)
    assert list(result) == [{"id": key, "at": at} for key, at in kept]


def test_a_semi_join_keeps_the_columns_of_its_left_side(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    left = pyarrow.table({"id": pyarrow.array([1, 2, 2], "int8"), "name": ["a", "b", "c"]})
    right = rmr.map(
        pyarrow.table({"name": [1.5, 2.5], "id": [2, 2]}), tmp_path / "right", output_format="parquet"
    )
    result = rmr.join(
        left, rmr.parquet(right.files), tmp_path / "out", on="id", how="semi", output_format="parquet"
    )
    assert pyarrow.table(result) == left.slice(1)
    with pytest.raises(ValueError, match="remove merge=True"):
        rmr.join(left, right, on="id", how="anti", merge=True)
