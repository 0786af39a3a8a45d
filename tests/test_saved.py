"""`output_format="rmr"` and `rmr.load`: what comes back, in this process and later ones, and from damaged
files.
"""

import collections
import dataclasses
import json
import random
import shutil
import zlib
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy
import pyarrow
import pyarrow.parquet
import pytest
import rmr
from faults import run
from support import write_files

FIXTURES = Path(__file__).parent / "fixtures/saved"
EAST = timezone(timedelta(hours=5, minutes=30))
VALUES = [
    *(None, True, False, 0, -1, 2**63 - 1, -(2**63), 2**64, -(10**40), 0.5, -0.0, float("inf"), float("nan")),
    *("", "é月😀", "half \ud800", "x" * 300, b"", b"\x00\xff"),
    *(Decimal("1.50"), Decimal("-0"), Decimal("1E+30"), Decimal("0." + "3" * 40)),
    *(date.min, date.max, time(1, 2, 3, 4), time(23, tzinfo=EAST), timedelta(-1, 2, 3)),
    *(
        datetime.min,
        datetime.max,
        datetime(2024, 5, 1, tzinfo=timezone.utc),
        datetime(2024, 5, 1, tzinfo=EAST),
    ),
    *((), (1, ("a", [2.5])), [], [None, [[]]], {}, {"a": 1, 2: (3,)}, set(), {7}, frozenset({"a"})),
]
ROWS = [
    {
        "small": n,
        "wide": (-1) ** n * 2 ** (n * 7),
        "float": n / 4 if n % 3 else None,
        "text": "é" * n if n % 4 else None,
        "day": date(2024, 1, 1) + timedelta(n * 300),
        "naive": datetime(2024, 1, 1, n),
        "utc": datetime(2024, 1, 1, n, tzinfo=timezone.utc) if n else None,
        "price": Decimal(n * 1000).scaleb(-2),
        "mixed": VALUES[n * 5],
        "nothing": None,
    }
    for n in range(9)
]
SPECIAL = pyarrow.table(
    {
        "id": pyarrow.array([bytes(range(16))], pyarrow.uuid()),
        "moment": pyarrow.array([1_700_000_000_000_000], pyarrow.timestamp("us", "Europe/Oslo")),
        "small": pyarrow.array([3], pyarrow.int8()),
    }
)
INSTANTS = rmr.arrays(numpy.arange(2), numpy.array(["2024-05-01", "NaT"], "M8[ns]"))
Point = collections.namedtuple("Point", ["x", "y"])


@dataclasses.dataclass(frozen=True)
class Visit:
    page: str
    seconds: int


# Each is stored in a folder of `FIXTURES`, by the first version of the format. Never write those again.
CASES = {
    "values": (rmr.records(VALUES), None),
    "rows": (rmr.records(ROWS), "zstd"),
    "pairs": (rmr.records([(row["text"], row["price"]) for row in ROWS]), "gzip"),
    "special": (rmr.records(SPECIAL), None),
    "instants": (INSTANTS, None),
    "pickles": (rmr.records([Point(1, 2), Visit("/", 3), collections.Counter("aab"), 1j]), None),
}


def save(records, folder, **options):
    return rmr.map(records, folder, output_format="rmr", **options)


@pytest.mark.parametrize("case", CASES)
def test_what_the_first_version_stored_still_opens(case):
    loaded = rmr.load(FIXTURES / case, allow_pickle=case == "pickles")
    assert repr(list(loaded)) == repr(list(CASES[case][0]))
    assert loaded.counters["map_input_records"] == len(loaded)


@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_value_comes_back(case, replay, tmp_path):
    records, compression = CASES[case]
    result = save(records, tmp_path / "out", output_compression=compression, partitions=2, **replay)
    loaded = rmr.load(tmp_path / "out", allow_pickle=case == "pickles")
    again = rmr.map(loaded, mapper=lambda record: [record], **replay)
    assert {repr(list(one)) for one in (result, loaded, again)} == {repr(list(records))}
    assert (len(loaded), loaded.files, loaded.counters) == (len(result), result.files, result.counters)


def test_a_loaded_result_feeds_every_kind_of_job(replay, tmp_path):
    rows = [{"shop": f"s{n % 7}", "n": n, "tags": [n % 3]} for n in range(3000)]
    save(rmr.records(rows), tmp_path / "rows", part_size="8KB")
    rmr.wordcount(
        rmr.records(row["shop"] for row in rows), tmp_path / "counts", output_format="rmr", **replay
    )
    loaded, counts = rmr.load(tmp_path / "rows"), rmr.load(tmp_path / "counts")
    jobs = [
        lambda rows: rmr.group_by(
            rows, key="shop", aggregates={"n": ("n", "sum"), "tags": ("tags", "max")}, **replay
        ),
        lambda rows: rmr.mapreduce(
            rows, mapper=lambda row: (row["shop"], row["n"]), reducer="list", **replay
        ),
        lambda rows: rmr.sort_by(rows, key=["shop", "tags"], **replay),
        lambda rows: rmr.join(rows, counts, on=("shop", None), **replay),
        lambda rows: rmr.join(rows, rows, on="n", merge=True, **replay),
        lambda rows: rmr.map(rows, mapper=lambda batch: batch, batch=50, **replay),
    ]
    for job in jobs:
        assert list(job(loaded)) == list(job(rmr.records(rows)))
    assert counts.top(1) == [("s0", 429)] and counts.to_numpy()[1].sum() == 3000
    assert rmr.sort_lines(counts, **replay).head(1) == ["s0\t429"]
    assert pyarrow.table(loaded).to_pylist() == rows
    with pytest.raises(rmr.JobError, match="no record has the column 'm'"):
        rmr.group_by(loaded, key="shop", aggregates={"m": ("m", "sum")})


def test_columns_keep_their_types_and_bad_records_stay(tmp_path):
    save(SPECIAL, tmp_path / "table")
    assert pyarrow.table(rmr.load(tmp_path / "table")).schema == SPECIAL.schema
    write_files(tmp_path, {"in": b"1\nx\n\xff\n"})
    with pytest.warns(UserWarning, match="skipped 2"):
        result = rmr.sort(tmp_path / "in", tmp_path / "out", output_format="rmr", max_bad_records=2)
    assert rmr.load(tmp_path / "out").bad_records == result.bad_records


def test_folders_and_no_records(tmp_path):
    rows = [{"a": n % 2, "b": n} for n in range(5)]
    result = rmr.sort_by(rmr.records(rows), tmp_path / "by", key="b", output_format="rmr", partition_by="a")
    assert list(result) == list(rmr.load(tmp_path / "by")) == sorted(rows, key=lambda row: row["a"])
    save(rmr.records([]), tmp_path / "by", overwrite=True, partitions=2)
    assert list(rmr.load(tmp_path / "by")) == [] and len(rmr.load(tmp_path / "by").files) == 2


def test_classes_are_found_or_stood_in_for_in_a_later_process(tmp_path):
    classes = """
    import collections, dataclasses, enum
    Point = collections.namedtuple("Point", "x y")
    @dataclasses.dataclass(frozen=True, slots=True)
    class Visit:
        page: str
        def loud(self): return self.page.upper()
    class Colour(enum.Enum):
        RED = 1
    """
    rmr_map = (
        "rmr.map(rmr.records([1, 2]), 'out', mapper=lambda n: [(Point(n, 2), Visit('a'), Colour.RED)], "
        "output_format='rmr')"
    )
    run(f"{classes}\n    {rmr_map}", tmp_path)
    loaded = "rmr.load('out', allow_pickle=True)"
    own = (
        f"print(set(rmr.map({loaded}, mapper=lambda r: (type(r[0]) is Point, r[1].loud(), r[2] is "
        "Colour.RED))))"
    )
    assert run(f"{classes}\n    {own}", tmp_path) == ["{(True, 'A', True)}"]
    assert run(f"print({loaded}.head(1))", tmp_path) == [
        "[(Point(x=1, y=2), Visit(page='a'), <Colour.RED: 1>)]"
    ]


def rewrite(folder, change, version=1):
    """Changes a manifest, and mends its checksum."""
    content = json.loads((folder / "_rmr-manifest.json").read_text())["content"]
    change(content)
    text = json.dumps(content)
    head = (
        f'{{"format": "rmr", "version": {version}, "checksum": "{zlib.crc32(text.encode()):08x}", "content":'
    )
    (folder / "_rmr-manifest.json").write_text(f"{head}\n{text}\n}}\n")


def test_nothing_is_unpickled_without_consent(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    save(rmr.records([1]), tmp_path / "out", mapper=lambda n: [[Trap()]], workers=0)
    with pytest.raises(ValueError, match="allow_pickle=True"):
        rmr.load(tmp_path / "out")
    rewrite(tmp_path / "out", lambda content: content["store"].update(pickled=False))
    for use in (list, lambda loaded: rmr.map(loaded, mapper=str), lambda loaded: rmr.wordcount(loaded)):
        with pytest.raises(rmr.InputError, match="allow_pickle=True"):
            use(rmr.load(tmp_path / "out"))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("harm", "error", "words"),
    [
        (lambda out: rewrite(out, len, version=2), rmr.InputError, "version 2 .* upgrade rmr"),
        (lambda out: (out / "_SUCCESS").unlink(), rmr.InputError, "_SUCCESS.* is missing"),
        (lambda out: (out / "part-m-00000.rmr").unlink(), rmr.InputError, "00000.rmr.* is missing"),
        (lambda out: (out / "part-m-00000.rmr").write_bytes(b"abc"), rmr.InputError, "has 3 bytes"),
        (lambda out: (out / "_rmr-manifest.json").unlink(), FileNotFoundError, 'output_format="rmr"'),
        (
            lambda out: rewrite(out, lambda all: all["store"].update(files=[["../x", 1]])),
            rmr.InputError,
            "damaged",
        ),
        (lambda out: rewrite(out, lambda all: all["store"].update(marker="zz")), rmr.InputError, "damaged"),
        (lambda out: rewrite(out, lambda all: all.update(kept_types="AAAA")), rmr.InputError, "damaged"),
        (lambda out: rewrite(out, lambda all: all.pop("counters")), rmr.InputError, "damaged"),
    ],
)
def test_what_cannot_be_opened_says_why(harm, error, words, tmp_path):
    harm(shutil.copytree(FIXTURES / "values", tmp_path / "out"))
    with pytest.raises(error, match=words):
        rmr.load(tmp_path / "out")


@pytest.mark.parametrize("name", ["_rmr-manifest.json", "part-m-00000.rmr"])
def test_any_changed_byte_is_an_error(name, tmp_path, split_bytes):
    file, rng = shutil.copytree(FIXTURES / "rows", tmp_path / "out") / name, random.Random(1)
    whole = file.read_bytes()
    for at in [*range(30), *rng.sample(range(len(whole)), 100)]:
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :])
        with pytest.raises(rmr.InputError):
            list(rmr.load(tmp_path / "out"))


def fuzz(folder, rounds, seed):
    """Blocks that are wrong although their checksums hold. Returns how many were refused."""
    rng, refused = random.Random(seed), 0
    for case in ("values", "rows", "pairs", "special", "instants"):
        save(CASES[case][0], folder / case, overwrite=True)
        file = folder / case / "part-m-00000.rmr"
        whole = file.read_bytes()
        for _ in range(rounds):
            payload = bytearray(whole[24:])
            for _ in range(rng.choice([1, 1, 2, 5])):
                payload[rng.randrange(len(payload))] = rng.choice(
                    [rng.randrange(256), rng.randrange(25), 255]
                )
            file.write_bytes(whole[:20] + zlib.crc32(payload).to_bytes(4, "little") + payload)
            loaded = rmr.load(folder / case)
            uses = (
                list,
                rmr.distinct,
                rmr.sort_lines,
                pyarrow.table,
                lambda one: rmr.map(one, mapper=repr, workers=1),
            )
            try:
                rng.choice(uses)(loaded)
            except (rmr.InputError, rmr.JobError, ValueError, TypeError, KeyError, ArithmeticError) as error:
                assert "bug" not in str(error)
                refused += 1
    return refused


def test_a_forged_block_never_crashes_the_reader(tmp_path):
    assert 50 < fuzz(tmp_path, 60, seed=2) < 300


def test_a_large_record_loads(tmp_path):
    save(rmr.records([1]), tmp_path / "out", mapper=lambda _: ["x" * 5_000_000], output_compression="zstd")
    assert [*map(len, rmr.load(tmp_path / "out"))] == [5_000_000]


def test_the_command_line(tmp_path):
    write_files(tmp_path, {"in": "b a b\n"})
    script = """
    from rmr._cli.main import main
    main("wordcount in counts --output-format rmr --quiet".split())
    main([*"map counts - --input-format rmr --quiet --limit 1 --mapper".split(), "lambda pair: pair[1] + 1"])
    """
    assert run(script, tmp_path) == ["2"]
