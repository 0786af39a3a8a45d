"""Folders, parts of a given size and CSV are the same in a store as on a disk."""

import datetime
from concurrent.futures import ThreadPoolExecutor

import pytest
import rmr
from s3 import s3_server  # noqa: F401
from stores import REAL, WRITABLE, on, started, store  # noqa: F401

# ruff: noqa: F811

TOWNS = ["Ely", "../Rye", "a#b?c::d", "50% [x]*", None]
ROWS = [
    {"town": TOWNS[n % 5], "day": datetime.date(2024, 5, 1 + n % 2), "n": n, "note": f'"{n}",\n'}
    for n in range(200)
]
LAYOUTS = {
    "folders of Parquet": {"output_format": "parquet", "partition_by": ["day", "town"]},
    "folders of CSV in parts": {"output_format": "csv", "partition_by": "town", "part_size": "1KB"},
    "CSV in parts": {"output_format": "csv", "partitions": 2, "part_size": "2KB"},
}
STORES = ["moto", *(name for name in WRITABLE if name in REAL)]


def on_disk(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def joined(files):
    """Each folder's parts as one. A cluster may start a part some rows sooner or later."""
    folders = {}
    for name, content in sorted(files.items()):
        folder, _, last = name.rpartition("/")
        header, _, rows = content.partition(b"\r\n") if last.endswith(".csv") else (b"", b"", content)
        folders[folder, header] = folders.get((folder, header), b"") + rows
    return folders


@pytest.fixture(params=["threads", "cluster"])
def place(request, store):
    """The options that run a job there. A cluster has its scratch in the store too."""
    with ThreadPoolExecutor(2) as pool:
        shared = {"cluster": pool, "tmp_dir": f"{store.url}/tmp"} if request.param == "cluster" else {}
        yield {"storage_options": store.options, **shared}


@on(*STORES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_output_is_laid_out_as_on_disk_and_reads_back(store, place, layout, tmp_path):
    options, out = LAYOUTS[layout], f"{store.url}/out"
    local = rmr.map(rmr.records(ROWS), tmp_path / "out", **options)
    with rmr.map(rmr.records(ROWS), out, **options, **place) as result:
        assert list(result) == list(local)
        found = store.read("out/")
        assert sorted(result.files) == [f"{out}/{name}" for name in sorted(found) if name != "_SUCCESS"]
    assert len(found) > 4 and found["_SUCCESS"] == b"" and joined(found) == joined(on_disk(tmp_path / "out"))
    reader = getattr(rmr, options["output_format"])
    with rmr.map(reader(out), **place) as result:
        assert list(result) == list(rmr.map(reader(tmp_path / "out")))
    assert not any(store.read("tmp/").values())


@on("moto", "hdfs", "seaweedfs", "azurite", "openssh")
def test_overwrite_replaces_all_folders_or_none(store, place, tmp_path):
    def count(rows, output, column, **options):
        layout = {"output_format": "csv", "partition_by": column, "overwrite": True}
        return rmr.group_by(rows, output, key=column, aggregates={"rows": "count"}, **layout, **options)

    def check(rows, column):
        count(rmr.records(rows), tmp_path / "out", column).close()
        count(rmr.records(rows), f"{store.url}/out", column, **place).close()
        assert store.read("out/") == on_disk(tmp_path / "out")

    check(ROWS[:3], "town")
    with pytest.raises(rmr.Error, match="town"):
        count(rmr.records([ROWS[0], {"n": 1}]), f"{store.url}/out", "town", **place)
    assert store.read("out/") == on_disk(tmp_path / "out")
    check(ROWS[2:4], "town")
    check(ROWS, "day")
    store.write({"out/day=2024-05-01/notes": "mine"})
    with pytest.raises(FileExistsError, match="notes"):
        count(rmr.records(ROWS), f"{store.url}/out", "day", **place)
    assert store.read("out/") == on_disk(tmp_path / "out") | {"day=2024-05-01/notes": b"mine"}
