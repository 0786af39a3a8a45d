"""Each reader against Python's own, and the files that a reader must not misread."""

import csv
import gzip
import io
import json
import random

import pytest
import rmr
from rmr._execute.workers.split_log import SplitLog
from support import write_files


def read(input, **options):
    return list(rmr.map(input, mapper=lambda record: [record], **{"workers": 0, **options}))


@pytest.fixture
def file(tmp_path):
    return lambda content, name="in": write_files(tmp_path, {name: content}) / name


def some_text(chance, letters='ab é表,;\t"\n\r'):
    return "".join(chance.choices(letters, k=chance.randint(0, 6)))


def some_json(chance, depth=0):
    scalars = [
        None,
        True,
        chance.randint(-9, 9) ** 25,
        chance.uniform(-1, 1) * 10.0 ** chance.randint(-300, 300),
    ]
    scalars += [float("inf"), some_text(chance, 'a\\"/\n\0\x7f\u2028é😀')]
    if depth == 3 or chance.random() < 0.5:
        return chance.choice(scalars)
    items = [some_json(chance, depth + 1) for _ in range(chance.randint(0, 3))]
    return chance.choice([items, {some_text(chance): item for item in items}])


@pytest.mark.parametrize("seed", range(4))
def test_csv_rows_are_those_of_the_csv_module(file, split_bytes, seed):
    chance = random.Random(seed)
    for _ in range(50):
        delimiter, width, text = chance.choice(",;\t|"), chance.randint(1, 4), io.StringIO()
        rows = [[f"c{n}{some_text(chance)}" for n in range(width)]]
        rows += [[some_text(chance) for _ in range(width)] for _ in range(chance.randint(0, 40))]
        quoting, ending = (
            chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            chance.choice(["\n", "\r\n", "\r"]),
        )
        for row in rows:
            if "".join(row).strip():
                line = io.StringIO()
                csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(row)
                text.write(line.getvalue()[:-2] + ending * chance.choice([1, 1, 1, 2]))
        content = chance.choice([text.getvalue(), text.getvalue().removesuffix(ending)])
        path = file(content.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])))
        split_bytes(chance.randint(1, 80))
        assert read(rmr.csv(path, delimiter)) == list(
            csv.DictReader(io.StringIO(content, ""), delimiter=delimiter)
        )
        lists = [row for row in csv.reader(io.StringIO(content, ""), delimiter=delimiter) if row]
        assert read(rmr.csv(path, delimiter, header=False)) == lists


@pytest.mark.filterwarnings("ignore:skipped")
def test_broken_csv_gives_the_same_rows_and_bad_records_at_any_split_size(file, split_bytes):
    chance = random.Random(0)
    for _ in range(60):
        path = file(
            "a,b\n" + "1,2\n" * 20 + "".join(chance.choices(['"', ",", "x", "\n", "\r\n", "1,2\n"], k=40))
        )
        outcomes = []
        for size in (None, chance.randint(1, 9), chance.randint(10, 60)):
            split_bytes(size)
            result = rmr.map(rmr.csv(path), mapper=dict, max_bad_records=None, workers=0)
            outcomes.append((list(result), result.bad_records))
        assert outcomes[0] == outcomes[1] == outcomes[2]


def test_json_values_are_those_of_the_json_module(file, split_bytes):
    chance = random.Random(0)
    for _ in range(80):
        texts = [json.dumps(some_json(chance), ensure_ascii=chance.random() < 0.5) for _ in range(12)]
        split_bytes(chance.randint(1, 200))
        path = file("".join(text + chance.choice(["\n", "\r\n", " \n\t\n"]) for text in texts))
        assert repr(read(rmr.jsonl(path))) == repr([*map(json.loads, texts)])


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1, "a": 2}',
        "-0",
        "-0.0",
        "1E400",
        "NaN",
        "-Infinity",
        "1" * 400,
        '"\\ud83d cut"',
        "[" * 300 + "]" * 300,
    ],
    ids=lambda text: text[:16],
)
def test_json_at_its_edges(file, text):
    assert repr(read(rmr.jsonl(file(text)))) == repr([json.loads(text)])


def test_pairs_and_files_are_what_open_gives(file, split_bytes):
    chance = random.Random(0)
    for _ in range(60):
        text, sep = "".join(some_text(chance) for _ in range(12)), chance.choice(["\t", "表", ", "])
        path = file(text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-32"])))
        split_bytes(chance.randint(1, 30))
        expected = [line.rstrip("\n").partition(sep)[::2] for line in io.StringIO(text, None) if line != "\n"]
        assert read(rmr.pairs(path, sep)) == expected
        assert read(rmr.files(path)) == [(str(path), text)]


def test_files_may_be_empty_compressed_or_binary(file, tmp_path):
    paths = [str(file(*one)) for one in [(b"", "a"), (gzip.compress(b"x\r\n"), "b.gz"), (b"\n\xff", "c")]]
    assert read(rmr.files(tmp_path, encoding=None)) == list(
        zip(paths, [b"", b"x\r\n", b"\n\xff"], strict=True)
    )
    with pytest.raises(rmr.InputError, match="c, line 2"):
        read(rmr.files(tmp_path))


def test_a_mixed_list_keeps_its_order_and_each_csv_file_its_header(file, tmp_path, replay):
    file('a,b\n1,"x\ny"\n,,\n', "csv/1.csv")
    file(gzip.compress(b"b,a\r\nz,\r\n"), "csv/2.csv.gz")
    file("a,b\n", "csv/3.csv")
    inputs = [
        rmr.csv(tmp_path / "csv", types={"a": int}),
        file("line", "text"),
        rmr.jsonl(file("[1]\n", "json")),
        rmr.records([1.5]),
        rmr.pairs(file("k\tv\tw", "pairs")),
        rmr.wordcount(tmp_path / "text"),
    ]
    assert list(rmr.map(inputs, mapper=lambda record: (rmr.context.input, record), **replay)) == [
        (0, {"a": 1, "b": "x\ny"}),
        (0, {"a": None, "b": "z"}),
        *enumerate(["line", [1], 1.5, ("k", "v\tw"), ("line", 1)], 1),
    ]


TABLE = [{"id": "1", "price": "2,5"}, {"id": "2", "price": "3,5"}]


@pytest.mark.parametrize(
    "text, advice, options",
    [
        ("id;price\n1;2,5\n2;3,5\n", 'delimiter=";"', {"delimiter": ";"}),
        ('"id";"price"\n"1";"2,5"\n"2";"3,5"\n', 'delimiter=";"', {"delimiter": ";"}),
        ("id\tprice\n1\t2,5\n2\t3,5\n", r'delimiter="\t"', {"delimiter": "\t"}),
        ("sep=;\nid;price\n1;2,5\n2;3,5\n", 'delimiter=";"', {"delimiter": ";", "skip": 1}),
        ('Prices\n\nid,price\n1,"2,5"\n2,"3,5"\n', "skip=2", {"skip": 2}),
        ('Prices,\n,\nid,price\n1,"2,5"\n2,"3,5"\n', "skip=2", {"skip": 2}),
        ('Prices, May, 2024\nid,price\n1,"2,5"\n2,"3,5"\n', "skip=1", {"skip": 1}),
    ],
)
def test_a_misfit_names_the_option_that_reads_it(file, text, advice, options):
    with pytest.raises(rmr.InputError) as caught:
        read(rmr.csv(file(text)), max_bad_records=None)
    assert advice in str(caught.value)
    assert read(rmr.csv(file(text), **options)) == TABLE


def test_repeated_column_names_are_refused(file):
    path = file("a,b,a\n1,2,3\n")
    with pytest.raises(rmr.InputError, match='"a" is repeated.*header=False and skip=1'):
        read(rmr.csv(path))
    assert read(rmr.csv(path, header=False, skip=1, types={2: int})) == [["1", "2", 3]]


def test_bad_rows_have_their_line_and_cost_no_others(file, replay):
    path = file('n,text\n1,"a\nb"\n2\n3,c,d\nx,e\n4,"f"g\n5,h\n6,"open\n7,i\n')
    with pytest.warns(UserWarning, match="skipped 5"):
        result = rmr.map(
            rmr.csv(path, types={"n": int}), mapper=lambda row: row["n"], max_bad_records=5, **replay
        )
    assert list(result) == [1, 5, 7]
    assert [bad[1:3] for bad in result.bad_records] == [
        (4, "2"),
        (5, "3,c,d"),
        (6, "x,e"),
        (7, '4,"f"g'),
        (9, '6,"open'),
    ]


def test_types_convert_or_say_why_not(file):
    path = file("ok,n\nFalse,1\nyes,\n")
    assert read(rmr.csv(path, types={"ok": bool, "n": float})) == [
        {"ok": False, "n": 1.0},
        {"ok": True, "n": None},
    ]
    with pytest.raises(rmr.InputError, match="line 2: \"False\" in column 'ok' does not convert"):
        read(rmr.csv(path, types={"ok": int}))
    with pytest.raises(rmr.InputError, match="names the column 'N'"):
        read(rmr.csv(path, types={"N": int}))


def test_a_json_document_over_several_lines_points_to_files(file):
    with pytest.raises(rmr.InputError, match="line 1: not valid JSON.*rmr.files"):
        read(rmr.jsonl(file(json.dumps({"a": 1}, indent=1))))


@pytest.mark.parametrize("reader", [rmr.csv, rmr.jsonl, rmr.parquet, rmr.files, rmr.pairs])
def test_a_reader_of_no_paths_is_an_error(reader):
    with pytest.raises(FileNotFoundError, match="empty"):
        read(reader([]))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_skipped_lines_need_not_fit_in_memory(tmp_path, ending):
    (tmp_path / "in").write_bytes(ending.join([*['a "note" of 17 b.'] * 100_000, "a,b", "1,2"]).encode())
    rows = rmr.map(rmr.csv(tmp_path / "in", skip=100_000), mapper=lambda row: row, memory="1MB", workers=0)
    assert list(rows) == [{"a": "1", "b": "2"}]


@pytest.mark.parametrize("sep", [",", ";", "|", "=", " ", "\x01"])
def test_pairs_with_another_separator_name_it(file, sep):
    pairs = [(f"k{number}", str(number)) for number in range(9)]
    path = file("".join(f"{key}{sep}{rest}\n" for key, rest in pairs))
    with pytest.raises(rmr.InputError) as caught:
        read(rmr.pairs(path))
    assert f'sep="{repr(sep)[1:-1]}"' in str(caught.value)
    assert read(rmr.pairs(path, sep)) == pairs


def test_pairs_may_be_keys_alone(file):
    assert read(rmr.pairs(file("ash\nelm\n"))) == [("ash", ""), ("elm", "")]
    assert read(rmr.pairs(file("a,b\nc,d\ne,f\t1\n"))) == [("a,b", ""), ("c,d", ""), ("e,f", "1")]


def test_a_file_beside_records_is_not_cut_into_tiny_splits(file):
    """Tiny splits would show in no result, so they are counted."""
    path = file("a line\n" * 5000)
    splits = []
    keep = SplitLog._keep
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SplitLog, "_keep", lambda log, split: splits.append(split) or keep(log, split))
        assert list(rmr.map([path, rmr.records(["x"])], mapper=len, workers=1, compile="never")) == [
            6
        ] * 5000 + [1]
    assert 0 < len(splits) < 100
