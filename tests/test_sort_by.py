"""`rmr.sort_by` against `sorted`."""

import datetime
import itertools
import math
import random
from operator import itemgetter

import pytest
import rmr
from support import read_parts, write_files


def rows(count):
    rng = random.Random(count)
    words = ["", "a", "a\0", "a\0b", "ab", "b", "é", "中", "😀"]
    return [
        {"word": rng.choice(words), "n": rng.choice([-1, 0, 0.5, 2**53 + 1, 2**70]), "at": at}
        for at in range(count)
    ]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("key", ["word", ["n", "word"]], ids=str)
def test_is_stable_in_both_directions(key, reverse, replay):
    records = rows(300)
    expected = sorted(records, key=itemgetter(*[key] if key == "word" else key), reverse=reverse)
    assert list(rmr.sort_by(rmr.records(records), key=key, reverse=reverse, **replay)) == expected


@pytest.mark.parametrize("flags", list(itertools.product([False, True], repeat=2)), ids=str)
def test_a_direction_for_each_column(flags):
    records = rows(300)
    expected = sorted(records, key=itemgetter("n"), reverse=flags[1])
    expected.sort(key=itemgetter("word"), reverse=flags[0])
    assert list(rmr.sort_by(rmr.records(records), key=["word", "n"], reverse=flags, workers=0)) == expected


@pytest.mark.parametrize("reverse", [False, True])
def test_keys_that_are_prefixes_of_each_other(reverse):
    lists = [list(items) for size in (2, 0, 3, 1) for items in itertools.product(["a", ""], repeat=size)]
    result = rmr.sort_by(rmr.records(lists), key=lambda items: items, reverse=reverse, workers=0)
    assert list(result) == sorted(lists, reverse=reverse)


def test_mixed_keys_follow_the_documented_order():
    day, moment = datetime.date(2030, 1, 1), datetime.datetime(2020, 1, 1)
    utc, noon = datetime.timezone.utc, datetime.time(12)
    keys = [None, -math.inf, False, 0.5, 2**80, math.inf, math.nan, "", "z", b"", day, moment]
    keys += [moment.replace(tzinfo=utc), noon, noon.replace(tzinfo=utc), datetime.timedelta(0), (), (None,)]
    result = rmr.sort_by(rmr.records(list(enumerate(keys))[::-1]), key=1, workers=0)
    assert [at for at, _ in result] == list(range(len(keys)))


@pytest.mark.parametrize("workers", [0, 2])
def test_spills(workers):
    records = rows(12_000)
    result = rmr.sort_by(rmr.records(records), key="word", memory="64KB", workers=workers)
    assert list(result) == sorted(records, key=itemgetter("word"))
    assert result.counters["spilled_records"] > 0


def test_parts_are_equal_and_concatenate_in_order(tmp_path, replay):
    lines = [str(number) for number in random.Random(2).choices(range(2000), k=300)]
    write_files(tmp_path, {"in/a": "\n".join(lines[:100]), "in/b": "\n".join(lines[100:])})
    rmr.sort_by(tmp_path / "in", tmp_path / "out", key=len, partitions=4, **replay)
    parts = [part.decode().splitlines() for part in read_parts(tmp_path / "out")]
    assert [len(part) for part in parts] == [75] * 4
    assert sum(parts, []) == sorted(lines, key=len)


def test_mistakes_name_the_fix():
    with pytest.raises(ValueError, match="one flag for each column"):
        rmr.sort_by(rmr.records([]), key="a", reverse=[True, False])
    with pytest.raises(rmr.JobError, match="cannot be a key"):
        rmr.sort_by(rmr.records([{"a": {}}]), key="a", workers=0)
    with pytest.raises(rmr.JobError, match="no columns"):
        rmr.sort_by(rmr.records(["line"]), key=0, workers=0)


def test_a_mistyped_column_lists_the_columns():
    with pytest.raises(rmr.JobError, match=r"no column 'tim'; choose among \['user', 'time'\]") as failure:
        rmr.sort_by(rmr.records([{"user": "a", "time": 1}]), key="tim", workers=0)
    assert "Fix the function" not in str(failure.value)
