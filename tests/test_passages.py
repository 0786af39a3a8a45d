"""`rmr.text`: records of several lines, wherever the file is cut."""

import gzip
import random
import re

import pytest
import rmr
from support import write_files


def at_separator(text, sep):
    return [piece.strip("\n") for piece in text.split(sep) if piece.strip("\n")]


def at_start(text, start):
    records = [[]]
    for line in text.removesuffix("\n").split("\n"):
        records += [[]] * bool(re.match(start, line))
        records[-1] = [*records[-1], line]
    return ["\n".join(lines) for lines in records if any(lines)]


CUTS = [{"sep": sep} for sep in ("\n\n", "aa", "\n%\n", "aba", "é")]
CUTS += [{"start": start} for start in (">", r"\S", r"(?!\s|a)", "a+$", "$")]


@pytest.mark.parametrize("cut", CUTS, ids=repr)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"], ids=repr)
def test_any_split_gives_the_same_records(cut, ending, tmp_path, split_bytes):
    rng = random.Random(repr(cut))
    for size in (1, 2, 3, 7, 50, None):
        text = "".join(rng.choices(["a", "a", "b", "\n", "\n", "\n", ">", " ", "%", "é"], k=400))
        saved = ("\ufeff" * rng.randrange(2) + text.replace("\n", ending)).encode()
        write_files(tmp_path, {"plain": saved, "packed.gz": gzip.compress(saved)})
        expected = at_separator(text, cut["sep"]) if "sep" in cut else at_start(text, cut["start"])
        split_bytes(size)
        for name in ("plain", "packed.gz"):
            assert list(rmr.map(rmr.text(tmp_path / name, **cut), workers=3)) == expected


@pytest.mark.parametrize("size", [100, 5000])
def test_lines_and_records_longer_than_a_split(size, tmp_path, split_bytes):
    rng = random.Random(size)
    text = "".join(rng.choice(">A") + "C" * rng.choice([1, 30, 4090, 4200, 20_000]) + "\n" for _ in range(60))
    write_files(tmp_path, {"in": text.removesuffix("\n")})
    split_bytes(size)
    assert list(rmr.map(rmr.text(tmp_path / "in", start=">C+$"))) == at_start(text, ">C+$")


def test_functions_see_them_and_errors_name_their_line(tmp_path, replay):
    write_files(tmp_path, {"in": "1\n2\n\n\n\n3\nx\n\n4\n"})
    reader = rmr.text(tmp_path / "in", sep="\n\n")
    with pytest.warns(UserWarning):
        result = rmr.map(reader, mapper=lambda text: sum(map(int, text.split())), max_bad_records=1, **replay)
    assert list(result) == [3, 4]
    assert [(bad.line, bad.record) for bad in result.bad_records] == [(6, "3\nx")]


def test_encodings(tmp_path):
    write_files(tmp_path, {"wide": ">é\na\n>b".encode("utf-16"), "latin": b">a\n>\xe9\nb\n>c"})
    assert list(rmr.map(rmr.text(tmp_path / "wide", start=">"))) == [">é\na", ">b"]
    for options, second in [
        ({"encoding": "latin-1"}, ">é\nb"),
        ({"errors": "replace"}, ">\ufffd\nb"),
        ({"encoding": None}, b">\xe9\nb"),
    ]:
        assert list(rmr.map(rmr.text(tmp_path / "latin", start=">", **options)))[1] == second
    with pytest.raises(rmr.InputError, match="line 2"):
        rmr.map(rmr.text(tmp_path / "latin", start=">"))


def test_compiled_patterns_and_plain_lines(tmp_path):
    write_files(tmp_path, {"in": "Error a\n b\nERROR c\n"})
    pattern = re.compile("error  # the level", re.IGNORECASE | re.VERBOSE)
    assert list(rmr.map(rmr.text(tmp_path / "in", start=pattern))) == ["Error a\n b", "ERROR c"]
    assert len(rmr.map(rmr.text(tmp_path / "in"))) == 3
    assert len(rmr.wordcount(rmr.text(tmp_path / "in", sep="c"))) == 4


@pytest.mark.parametrize(
    "cut, error",
    [
        ({"sep": "a", "start": "b"}, ValueError),
        ({"sep": ""}, ValueError),
        ({"start": "a)|(b"}, ValueError),
        ({"start": 1}, TypeError),
        ({"sep": b"a"}, TypeError),
    ],
)
def test_mistakes_are_refused(cut, error):
    with pytest.raises(error, match="sep|start"):
        rmr.text("absent", **cut)
