"""In every kind of store, an output is complete or absent, and holds one job's parts."""

import contextlib
import errno
import gc
import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
import rmr
from clusters import wait_for
from rmr._storage import folders, upload
from rmr._storage.remote import Place, Remote
from rmr._storage.remote_output import RemoteOutput
from rmr._storage.stores import requests
from rmr._storage.stores import s3 as s3_store
from s3 import s3, s3_server  # noqa: F401
from stores import WRITABLE, on, started, store  # noqa: F401

# ruff: noqa: F811

DONE = {"_SUCCESS": b""}


@pytest.fixture(autouse=True)
def quick_beats(monkeypatch):
    monkeypatch.setattr(folders, "BEAT_SECONDS", 0.05)


@contextlib.contextmanager
def staged(store, parts, overwrite=True):
    """An output that has these parts ready to commit."""
    out = RemoteOutput(f"{store.url}/out", overwrite, [], dict(store.options), None)
    with contextlib.closing(out):
        for name, content in parts.items():
            out.write(name, content)
        yield out


def commit(store, parts, **options):
    with staged(store, parts, **options) as out:
        out.commit(None)


@on(*WRITABLE)
def test_a_job_writes_its_parts_and_replaces_them(store):
    options = {"storage_options": store.options, "overwrite": True}
    first = rmr.wordcount(rmr.records(["a b c a"]), f"{store.url}/out", partitions=3, **options)
    assert first.to_dict() == {"a": 2, "b": 1, "c": 1}
    rmr.wordcount(rmr.records(["d"]), f"{store.url}/out", **options)
    assert store.read("out/") == {**DONE, "part-r-00000": b"d\t1\n"}
    with pytest.raises(rmr.Error, match="replaced"):
        list(first)


@on(*WRITABLE)
def test_parts_may_lie_in_folders(store):
    old = {f"day={day}/to=a%2F{to}%25/part-r-00000": b"old" for day in (1, 2) for to in "xy"}
    new = {"day=2/to=a%2Fx%25/part-r-00001": b"new", "day=3/to=%3F/part-r-00000": b""}
    commit(store, old)
    assert store.read("out/") == DONE | old
    with staged(store, new):
        pass
    with pytest.raises(FileExistsError, match="overwrite=True"):
        commit(store, new, overwrite=False)
    assert store.read("out/") == DONE | old
    commit(store, new)
    assert store.read("out/") == DONE | new
    store.write({"out/day=2/notes.txt": "mine"})
    with pytest.raises(FileExistsError, match="day=2/notes.txt"):
        commit(store, old)
    assert store.read("out/") == DONE | new | {"day=2/notes.txt": b"mine"}


@on(*WRITABLE)
def test_a_small_file_keeps_every_byte(store):
    parts = {f"part-r-0000{at}": content for at, content in enumerate([b"a\r", b"\r\n--\n", b"\xff\0"])}
    commit(store, parts)
    assert store.read("out/") == DONE | parts


@on(*WRITABLE)
def test_a_large_file_appears_whole_or_not_at_all(store, scratch):
    content, remote = random.randbytes(1 << 20), Remote(dict(store.options))
    for name, megabytes in {"dropped": 9, "finished": 17}.items():
        file = upload.Upload(remote.at(f"{store.url}/out/{name}"))
        for _ in range(megabytes):
            file.write(content)
    gc.collect()
    assert remote.at(f"{store.url}/out/finished").describe() is None
    file.finish()
    found = {name: written for name, written in store.read("out/").items() if name[0] != "."}
    assert [*found] == ["finished"] and hash(found["finished"]) == hash(content * 17)
    assert not list(scratch.iterdir())


@on("hdfs")
def test_an_upload_is_sent_as_it_is_written_and_not_held(store):
    file, content = upload.Upload(Remote({}).at(f"{store.url}/a")), bytes(100_000)
    tracemalloc.start()
    for _ in range(400):
        file.write(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20 and sum(path.stat().st_size for path in store.folder.iterdir()) > 20_000_000
    file.finish()


@on(*WRITABLE)
def test_of_jobs_that_commit_at_once_just_one_succeeds(store):
    ready = threading.Barrier(3)

    def run(parts):
        with contextlib.suppress(FileExistsError), staged(store, parts) as out:
            ready.wait(60)
            out.commit(None)
            return parts

    commit(store, {"part-r-00009": b"old"})
    jobs = [{f"part-r-0000{number}": b"%d" % job for number in range(job, job + 2)} for job in range(3)]
    with ThreadPoolExecutor(3) as pool:
        [winner] = filter(None, pool.map(run, jobs))
    assert {
        name: content for name, content in store.read("out/").items() if content is not None
    } == DONE | winner


@on("moto", "hdfs", "seaweedfs", "azurite", "openssh")
def test_a_job_that_is_committing_turns_a_new_one_away(store):
    def move(request, items):
        with pytest.raises(FileExistsError, match="Another job"):
            commit(store, {"part-r-00000": b"late"})
        return [*map(request, items)]

    with staged(store, {"part-r-00000": b"first"}) as out:
        out.commit(move)
    assert store.read("out/") == {**DONE, "part-r-00000": b"first"}


@on("moto", "hdfs", "webhdfs", "seaweedfs", "azurite", "openssh")
@pytest.mark.parametrize("moved", [1, 2])
def test_a_stalled_job_is_replaced_and_can_do_no_harm(store, monkeypatch, moved):
    monkeypatch.setattr(folders, "BEAT_SECONDS", 3600)
    theirs = {"part-r-00000": b"B", "part-r-00001": b"B"}

    def move(request, items):
        [*map(request, items[:moved])]
        monkeypatch.setattr(folders, "BEAT_SECONDS", 0.05)
        monkeypatch.setattr(folders, "DEAD_SECONDS", 0.1)
        with pytest.raises(FileExistsError, match="died doing so"):
            commit(store, theirs, overwrite=False)
        commit(store, theirs)
        [*map(request, items[moved:])]

    with (
        pytest.raises(FileExistsError, match="Another job"),
        staged(store, dict.fromkeys(theirs, b"A")) as out,
    ):
        out.commit(move)
    assert store.read("out/") == DONE | theirs


@on("moto", "hdfs", "openssh")
def test_a_job_that_stalled_while_removing_old_parts_spares_the_new(store, monkeypatch):
    parts = {f"part-r-0000{number}": b"same" for number in range(3)}

    def stall(place, version="", remove=Place.remove):
        remove(place, version)
        if "/part-" in place.path:
            monkeypatch.setattr(Place, "remove", remove)
            monkeypatch.setattr(folders, "BEAT_SECONDS", 0.05)
            commit(store, parts)

    commit(store, parts)
    monkeypatch.setattr(folders, "BEAT_SECONDS", 3600)
    monkeypatch.setattr(folders, "DEAD_SECONDS", 0.1)
    monkeypatch.setattr(requests, "AT_ONCE", 1)
    monkeypatch.setattr(Place, "remove", stall)
    with pytest.raises(FileExistsError, match="Another job"):
        commit(store, parts)
    assert store.read("out/") == DONE | parts


@on("moto", "seaweedfs", "azurite")
def test_an_object_is_removed_only_if_it_is_the_one_that_was_listed(store):
    store.write({"a": "old"})
    place = Remote(dict(store.options)).at(f"{store.url}/a")
    version = place.file().version
    store.write({"a": "new"})
    with pytest.raises(OSError) as caught:
        place.remove(version)
    assert caught.value.errno == errno.ESTALE and store.read() == {"a": b"new"}


@on("moto", "seaweedfs")
def test_a_large_part_is_copied_in_pieces(store, monkeypatch):
    monkeypatch.setattr(s3_store, "_COPIED_PIECE", 5 << 20)
    content = random.randbytes(11 << 20)
    commit(store, {"part-r-00000": content})
    assert hash(store.read("out/")["part-r-00000"]) == hash(content)


@pytest.mark.parametrize("size", [20 << 30, 5 << 40])
def test_the_copy_of_a_huge_part_keeps_to_the_limits_of_s3_and_is_aborted(s3, monkeypatch, size):
    lengths = []

    def copy(upload, number, origin, offset, length):
        lengths.append(length)
        wait_for(lambda: len(lengths) > 1)
        raise PermissionError

    monkeypatch.setattr(s3_store.Multipart, "copy", copy)
    with pytest.raises(PermissionError):
        Remote(dict(s3.options)).at(s3.url).ask(lambda store: store.move("/a", "/b", size))
    assert size / 10_000 <= lengths[0] <= 5 << 30 and s3.uploads() == 0


def test_a_failed_job_leaves_no_unfinished_upload(s3):
    with staged(s3, {}) as out:
        file = upload.Upload(Remote(dict(s3.options)).at(out.locate("part-r-00000")))
        file.write(bytes((8 << 20) + 1))
        assert s3.uploads() == 1
    assert s3.uploads() == 0 and s3.read() == {}
