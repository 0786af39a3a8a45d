"""Every keyword of `wordcount`, `sort`, `sort_lines` and `distinct`, on small inputs."""

import io
import itertools
import random
import re
from collections import Counter
from decimal import Decimal
from pathlib import Path

import oracles
import pytest
import rmr
from oracles import as_file, assert_cut_evenly
from support import read_parts, write_files

# The folders named after jobs hold what Hadoop 3.5.0 wrote for `text` and `numbers`.
HADOOP = Path(__file__).parent / "fixtures" / "hadoop"
FOUR_LINES = "this is hadoop test string\nhadoop hadoop\ntest test\nstring string string\n"
PROSE = (HADOOP / "text" / "harbour.txt").read_bytes().decode("utf-8-sig")


@pytest.fixture
def run(tmp_path):
    """Runs a job on files with these contents, and gives its parts and its `Result`."""
    numbers = itertools.count()

    def run(job, *contents, **options):
        folder = tmp_path / str(next(numbers))
        write_files(folder / "in", {f"{at}.txt": content for at, content in enumerate(contents)})
        result = job(folder / "in", folder / "out", **options)
        return read_parts(folder / "out"), result

    return run


def every(**choices):
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def test_four_lines(run, replay):
    parts, result = run(rmr.wordcount, FOUR_LINES, **replay)
    assert parts == [b"hadoop\t3\nis\t1\nstring\t4\ntest\t3\nthis\t1\n"]
    assert list(result) == [("hadoop", 3), ("is", 1), ("string", 4), ("test", 3), ("this", 1)]
    assert result.top(3) == [("string", 4), ("hadoop", 3), ("test", 3)]
    assert result.head(1) == [("hadoop", 3)] and len(result) == 5
    (part,) = map(Path, result.files)
    assert sorted(path.name for path in part.parent.iterdir()) == ["_SUCCESS", "part-r-00000"]
    assert (part.parent / "_SUCCESS").read_bytes() == b""
    expected = {
        "map_input_records": 4,
        "map_output_records": 12,
        "combine_input_records": 12,
        "reduce_input_groups": 5,
        "reduce_output_records": 5,
        "bytes_read": len(FOUR_LINES),
        "bytes_written": 37,
        "spilled_records": 0,
        "bad_records": 0,
        "failed_tasks": 0,
    }
    assert {name: result.counters[name] for name in expected} == expected
    assert result.counters["reduce_input_records"] == result.counters["combine_output_records"]
    assert "Map output records=12" in result.report()


@pytest.mark.parametrize("partitions", [1, 3, 11, 20])
def test_three_files_of_numbers(run, replay, partitions):
    files = "33\n37\n12\n40\n", "4\n16\n39\n5\n", "1\n45\n25\n"
    parts, result = run(rmr.sort, *files, partitions=partitions, **replay)
    expected = list(enumerate([1, 4, 5, 12, 16, 25, 33, 37, 39, 40, 45], 1))
    assert_cut_evenly(parts, [b"%d\t%d" % pair for pair in expected])
    assert list(result) == expected and len(parts) == partitions


@pytest.mark.parametrize("partitions", [1, 7])
def test_wordcount_writes_hadoops_bytes(tmp_path, replay, partitions):
    result = rmr.wordcount(
        HADOOP / "text", tmp_path / "out", partitions=partitions, errors="replace", **replay
    )
    recorded = sorted((HADOOP / f"wordcount-{partitions}").iterdir())
    assert read_parts(tmp_path / "out") == [path.read_bytes() for path in recorded]
    names = "map_input_records", "map_output_records", "reduce_input_groups", "bytes_read"
    assert [result.counters[name] for name in names] == [18, 160, 128, 1092]


def test_a_python_wordcount_writes_hadoops_bytes(tmp_path, replay):
    def mapper(line):
        return [(word, 1) for word in line.replace("\t", " ").replace("\f", " ").split(" ") if word]

    options = {"partitions": 7, "errors": "replace", **replay}
    rmr.mapreduce(HADOOP / "text", tmp_path / "out", mapper=mapper, reducer=sum, **options)
    recorded = sorted((HADOOP / "wordcount-7").iterdir())
    assert read_parts(tmp_path / "out") == [path.read_bytes() for path in recorded]


def test_sort_writes_hadoops_bytes(tmp_path, replay):
    result = rmr.sort(HADOOP / "numbers", tmp_path / "out", **replay)
    assert read_parts(tmp_path / "out") == [(HADOOP / "rank" / "part-r-00000").read_bytes()]
    names = "map_input_records", "reduce_input_groups", "reduce_input_records"
    assert [result.counters[name] for name in names] == [62, 51, 62]


@pytest.mark.parametrize(
    "text", ["\ufeffé中\r\n😀 a\0b\r\r\n\n \ufeffé中\t😀\fa\rz", "", "\ufeff", "\n", " a"]
)
def test_splits_may_fall_anywhere(tmp_path, split_bytes, text):
    folder = write_files(tmp_path, {"a": text, "b": "", "c": text})
    lines = oracles.lines_of(text.encode()) * 2
    for size in range(1, len(text.encode()) + 2):
        split_bytes(size)
        counted = rmr.wordcount(folder, workers=2)
        assert counted.to_dict() == oracles.count_words(as_file(lines).decode()), size
        assert counted.counters["map_input_records"] == len(lines), size
        assert list(rmr.sort_lines(folder, workers=2)) == [line.decode() for line in sorted(lines)], size


@pytest.mark.parametrize("lowercase", [False, True])
def test_a_line_larger_than_the_budget_is_counted(run, lowercase):
    text = " ".join(f"Wörd{number % 977}" for number in range(300_000))
    parts, result = run(rmr.wordcount, text, memory="1MB", workers=2, lowercase=lowercase)
    assert parts == oracles.counted_parts(oracles.count_words(text, lowercase=lowercase))
    assert result.counters["map_input_records"] == 1


def test_wordcount_keywords(run, replay):
    for keywords in every(
        pattern=[None, r"[a-zA-Zäé]+", r"(t)(h)e|\d*", r"^.|.$"],
        lowercase=[False, True],
        stopwords=[(), {"the", "Die", "café"}],
        ngram=[1, 3],
    ):
        parts, _ = run(rmr.wordcount, PROSE, partitions=2, **keywords, **replay)
        assert parts == oracles.counted_parts(oracles.count_words(PROSE, **keywords), 2), keywords


def test_words_that_hold_tabs_come_back_whole(run):
    assert run(rmr.wordcount, "a\t1,b\n", pattern="[^,]+")[1].to_dict() == {"a\t1": 1, "b": 1}


NUMBERS = (
    b"3| +007 ||-0|0.0|1.0|1|1e0|-1.50|.5|5.|-007|\t|1E3|1000|9223372036854775808|-9223372036854775809|0.1"
)
NUMBERS = (
    NUMBERS + b"|0.10000000000000000001|9007199254740993|9007199254740992.5|1e-400|+1.5|3|1e400"
).split(b"|")


@pytest.mark.parametrize("lines", [NUMBERS, NUMBERS[:4] * 2, []], ids=["mixed", "integers", "empty"])
def test_sort_keywords(run, replay, lines):
    for keywords in every(rank=[True, False], reverse=[False, True], unique=[False, True]):
        parts, result = run(rmr.sort, as_file(lines), partitions=3, **keywords, **replay)
        assert_cut_evenly(parts, oracles.sorted_numbers(lines, **keywords))
        values = [
            Decimal(text.decode()) for text in oracles.sorted_numbers(lines, **keywords | {"rank": False})
        ]
        assert list(result) == (list(enumerate(values, 1)) if keywords["rank"] else values)


@pytest.mark.parametrize(
    "line", ["x", "1 2", "1,000", "nan", "inf", "0x10", "1_0", "-", ".", "1e", "--1", "٣"]
)
def test_a_line_that_is_no_number(run, tmp_path, line):
    text = "1\n" * 40 + f"{line}\n2\n"
    with pytest.raises(rmr.InputError, match="0.txt, line 41.*sort_lines") as caught:
        run(rmr.sort, text)
    assert (caught.value.line, caught.value.record) == (41, line)
    assert [path.name for path in (tmp_path / "0").iterdir()] == ["in"]
    with pytest.warns(UserWarning, match="1 bad record"):
        assert len(run(rmr.sort, text, max_bad_records=1)[1]) == 41


def test_sort_lines_keywords(run, replay):
    draw = random.Random(1)
    lines = ["".join(draw.choices("ab \t,é\0", k=draw.randrange(7))).encode() for _ in range(60)]
    for field, sep in [(None, None), (1, None), (2, None), (2, ","), (3, "\t"), (2, "é"), (1, "ab")]:
        for keywords in every(field=[field], sep=[sep], reverse=[False, True], unique=[False, True]):
            parts, result = run(rmr.sort_lines, as_file(lines), partitions=2, **keywords, **replay)
            assert_cut_evenly(parts, oracles.sorted_lines(lines, **keywords))
            assert [line.encode() for line in result] == oracles.sorted_lines(lines, **keywords)


def test_numeric_lines_keep_their_spelling(run, replay):
    for keywords in every(numeric=[True], reverse=[False, True], unique=[False, True]):
        parts, _ = run(rmr.sort_lines, as_file(NUMBERS), partitions=2, **keywords, **replay)
        assert_cut_evenly(parts, oracles.sorted_lines(NUMBERS, **keywords))


def test_distinct(run, replay):
    parts, result = run(rmr.distinct, "b\na\n\nb", "é\r\na\r\nB\r\n", partitions=2, **replay)
    assert_cut_evenly(parts, [b"", b"B", b"a", b"b", "é".encode()])
    assert list(result) == ["", "B", "a", "b", "é"]


def test_raw_bytes_pass_untouched(run, replay):
    data = b"\xff B\n\xe9A \xff\n"
    parts, result = run(rmr.wordcount, data, encoding=None, lowercase=True, stopwords=[b"b"], **replay)
    assert (parts, list(result)) == ([b"\xe9a\t1\n\xff\t2\n"], [(b"\xe9a", 1), (b"\xff", 2)])
    assert list(run(rmr.sort_lines, data, encoding=None, **replay)[1]) == [b"\xe9A \xff", b"\xff B"]


def test_results_and_records_are_inputs(replay):
    counts = rmr.wordcount(rmr.records(["a b\nb", "c c c\r\n"]), **replay)
    by_count = rmr.sort_lines(counts, field=2, numeric=True, reverse=True, **replay)
    assert list(by_count) == ["c\t3", "b\t2", "a\t1"]
    assert list(rmr.sort(rmr.records([3, 0.5, 2**70]), rank=False, **replay)) == [0.5, 3, 2**70]


def test_bad_records_of_a_reader_count_as_the_jobs_own(tmp_path):
    source = rmr.jsonl(write_files(tmp_path, {"a.jsonl": '2\n{broken\n"x"\n1\n'}))
    with pytest.warns(UserWarning, match="2 bad records") as warned:
        result = rmr.sort(source, max_bad_records=2)
    assert (list(result), len(warned), result.counters["map_input_records"]) == ([(1, 1), (2, 2)], 1, 4)
    assert [bad.record for bad in result.bad_records] == ["{broken", "x"]
    with pytest.raises(rmr.InputError, match="max_bad_records=1"):
        rmr.sort(source, max_bad_records=1)


@pytest.mark.parametrize(
    "job, keywords, kind, message",
    [
        (rmr.wordcount, {"lowercas": True}, TypeError, "did you mean 'lowercase'"),
        (rmr.sort, {"zzz": 1}, TypeError, "its options are rank, reverse"),
        (rmr.wordcount, {"stopwords": "the a"}, TypeError, "collection of words"),
        (rmr.wordcount, {"stopwords": [1]}, TypeError, "stopwords"),
        (rmr.wordcount, {"stopwords": 1}, TypeError, "stopwords"),
        (rmr.wordcount, {"pattern": "(?=a)"}, ValueError, "Rust's regex"),
        (rmr.wordcount, {"pattern": 1}, TypeError, "pattern must be a str"),
        (rmr.wordcount, {"ngram": 0}, ValueError, "ngram must be from 1"),
        (rmr.sort_lines, {"field": 0}, ValueError, "field must be 1 or more"),
        (rmr.sort_lines, {"sep": ","}, ValueError, "without field"),
        (rmr.sort_lines, {"field": 1, "sep": ""}, ValueError, "sep"),
        (rmr.sort, {"reverse": "no"}, TypeError, "True or False"),
        (rmr.distinct, {"workers": -1}, ValueError, "workers must be from 0"),
        (rmr.distinct, {"partitions": 0}, ValueError, "partitions must be from 1"),
        (rmr.distinct, {"partitions": 2.0}, TypeError, "partitions must be an integer"),
        (rmr.distinct, {"memory": "lots"}, ValueError, "2GB"),
        (rmr.distinct, {"memory": 512}, ValueError, "2GB"),
        (rmr.distinct, {"errors": "ignore"}, ValueError, "'replace'"),
        (rmr.distinct, {"encoding": "klingon"}, LookupError, "codec name"),
        (rmr.distinct, {"encoding": 8}, TypeError, "encoding must be"),
        (rmr.distinct, {"output_format": "xlsx"}, ValueError, "'jsonl'"),
        (rmr.distinct, {"storage_options": "anon"}, TypeError, "storage_options must be a dict"),
    ],
)
def test_bad_options_name_the_fix(run, tmp_path, job, keywords, kind, message):
    with pytest.raises(kind, match=message):
        run(job, "1\n", **keywords)
    assert [path.name for path in (tmp_path / "0").iterdir()] == ["in"]


@pytest.mark.parametrize("job", [rmr.wordcount, rmr.sort, rmr.sort_lines, rmr.distinct])
def test_refusals_leave_nothing_behind(tmp_path, scratch, job):
    write_files(tmp_path, {"bad": b"1\n\xff\n", "good": "1\n", "taken/mine": "keep"})
    with pytest.raises(FileNotFoundError, match="missing"):
        job(tmp_path / "missing", tmp_path / "out")
    with pytest.raises(FileExistsError, match="taken"):
        job(tmp_path / "good", tmp_path / "taken")
    with pytest.raises(FileExistsError, match="directory"):
        job(tmp_path / "good", tmp_path / "bad")
    with pytest.raises(rmr.InputError, match='bad, line 2.*encoding="gbk".*errors="replace".*encoding=None'):
        job(tmp_path / "bad", tmp_path / "out")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["bad", "good", "mine", "taken"]
    assert not [path for path in scratch.rglob("*") if path.is_file()]


@pytest.mark.parametrize("pattern", [r"\w+", "[a-z]+", "[aé]*", "[^ ]{3,}", r"\d+", "[a-z]+?", "(?i)[a-k]+"])
def test_a_run_of_one_class_matches_as_any_pattern_does(pattern, replay):
    lines = ["plain words, 12 of_them", "café ٣ naïve K", "", "a", "x" * 40 + " é"]
    expected = Counter(word for line in lines for word in re.findall(pattern, line) if word)
    assert rmr.wordcount(rmr.records(lines), pattern=pattern, **replay).to_dict() == expected


@pytest.mark.parametrize("pattern", [None, r"\w+"])
def test_stopwords_may_be_the_lines_of_a_file(pattern):
    stopwords = io.StringIO("\ufeffof\r\na\r\n\r\nsea", newline="")
    result = rmr.wordcount(rmr.records(["a tale of a sea port"]), stopwords=stopwords, pattern=pattern)
    assert result.to_dict() == {"tale": 1, "port": 1}


@pytest.mark.parametrize("actual, given", [(";", None), ("|", ","), ("\t", ";")])
def test_sort_lines_names_the_separator_that_its_lines_have(tmp_path, replay, actual, given):
    lines = [f"{name}{actual}{size}" for name, size in zip("abc", "312", strict=True)]
    path = write_files(tmp_path, {"in": "\n".join(lines)}) / "in"
    with pytest.raises(rmr.JobError, match=re.escape(f"sep={actual!r}")):
        rmr.sort_lines(path, tmp_path / "out", field=2, sep=given, **replay)
    assert not (tmp_path / "out").exists()
    assert list(rmr.sort_lines(path, field=2, sep=actual, **replay)) == sorted(
        lines, key=lambda line: line[2]
    )


def test_a_results_texts_are_cut_into_lines(replay):
    texts = ["pear fig\nfig", "plum\r\nfig\n", "date"]
    result = rmr.map(rmr.records(texts), workers=0)
    assert rmr.wordcount(result, **replay).to_dict() == Counter(" ".join(texts).split())
    assert list(rmr.sort_lines(result, **replay)) == sorted(
        line for text in texts for line in text.splitlines()
    )


def test_distinct_keeps_the_first_of_equal_records_with_its_type(replay):
    draw = random.Random(0)
    numbers = [draw.choice([int, float, Decimal])(draw.randrange(30)) for _ in range(200)]
    records = [(number, None) for number in numbers]
    assert repr(list(rmr.distinct(rmr.records(records), **replay))) == repr(sorted(dict.fromkeys(records)))


def test_distinct_takes_dicts_in_any_order_and_lists():
    rows = [{"b": [2], "a": 1}, {"a": 0, "b": []}, {"a": 1.0, "b": [2]}, {"a": 1, "b": [2, 1]}]
    assert repr(list(rmr.distinct(rmr.records(rows), workers=0))) == repr([rows[1], rows[0], rows[3]])


@pytest.mark.parametrize("key", ["town", ["town"], lambda row: row["town"]], ids=["name", "list", "function"])
def test_distinct_keeps_each_keys_first_record(replay, key):
    draw = random.Random(0)
    rows = [{"town": draw.randrange(40), "at": at} for at in range(200)]
    firsts = {row["town"]: row for row in reversed(rows)}
    assert list(rmr.distinct(rmr.records(rows), key=key, **replay)) == [
        firsts[town] for town in sorted(firsts)
    ]
