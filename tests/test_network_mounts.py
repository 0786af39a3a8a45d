"""Working folders on mounts that give new files to another user, or whose locks count only on one host."""

import os
import sys

import pytest
import rmr
from rmr._base import platform
from rmr._storage import folders
from support import read_parts

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="files have no owner's number there")


def count(*arguments, **options):
    return rmr.wordcount(rmr.records(["a a"]), *arguments, **options)


def abandon(path, tidy=None):
    """Leaves the folder as a killed job does."""
    folders.LockedFolder.claim(str(path), tidy)._release()


def become_another_host(monkeypatch, folder):
    """The locks that are held in `folder` now no longer count."""
    unseen, try_lock = {path.stat().st_ino for path in folder.glob("*/lock")}, platform.try_lock
    monkeypatch.setattr(platform, "host_name", lambda: "elsewhere")
    monkeypatch.setattr(platform, "try_lock", lambda fd: os.fstat(fd).st_ino in unseen or try_lock(fd))
    monkeypatch.setattr(folders, "BEAT_SECONDS", 0.02)


def test_a_mount_that_maps_owners_is_used_and_swept(tmp_path, monkeypatch):
    abandon(tmp_path / f"_rmr-scratch-{folders.token()}")
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    count(tmp_path / "out", tmp_dir=tmp_path)
    assert read_parts(tmp_path / "out") == [b"a\t2\n"] and os.listdir(tmp_path) == ["out"]


def test_another_hosts_scratch_is_left_alone(tmp_path, monkeypatch):
    result = count(tmp_dir=tmp_path)
    become_another_host(monkeypatch, tmp_path)
    count(tmp_dir=tmp_path).close()
    assert result.to_dict() == {"a": 2}
    result.close()
    assert os.listdir(tmp_path) == []


def test_another_hosts_running_job_keeps_its_output(tmp_path, monkeypatch):
    def rival():
        become_another_host(monkeypatch, tmp_path)
        count(tmp_path / "beside")
        with pytest.raises(FileExistsError, match="Another job"):
            count(tmp_path / "out")

    monkeypatch.setattr(folders, "BEAT_SECONDS", 0.02)
    rmr.map(rmr.records(["first"]), tmp_path / "out", mapper=str, setup=rival, workers=0)
    assert read_parts(tmp_path / "out") == [b"first\n"]


def test_another_hosts_dead_job_gives_its_output_up(tmp_path, monkeypatch):
    names = []
    rmr.map(
        rmr.records([]),
        tmp_path / "out",
        mapper=str,
        setup=lambda: names.extend(os.listdir(tmp_path)),
        workers=0,
    )
    abandon(tmp_path / names[0], lambda folder: None)
    become_another_host(monkeypatch, tmp_path)
    monkeypatch.setattr(folders, "DEAD_SECONDS", 0.1)
    count(tmp_path / "out", overwrite=True)
    assert read_parts(tmp_path / "out") == [b"a\t2\n"] and os.listdir(tmp_path) == ["out"]
