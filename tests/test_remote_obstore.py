"""Reads from S3 go through obstore only where it does just what botocore would."""

import gzip
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from rmr._storage.remote import Remote
from rmr._storage.stores import s3_lane
from s3 import KEY, s3, s3_server  # noqa: F401

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def never_forked(monkeypatch):
    pytest.importorskip("obstore")
    monkeypatch.setattr(s3_lane, "_safe_process", os.getpid())


def reader(s3, key="a", **options):
    """Reads from the object as a job's thread does, and gives the bytes and the client that fetched them."""
    place = Remote({**s3.options, **options}).at(s3.url).child(key)
    version = place.file().version

    def read(offset=0, length=99):
        with ThreadPoolExecutor(1) as pool:
            content = pool.submit(place.read, version, offset, length).result()
        return content, "botocore" if "botocore" in s3.server.agent.lower() else "obstore"

    return read


@pytest.mark.parametrize("key", ["a", "b c+d%20#?[*]::é~"])
def test_it_follows_the_first_read(s3, key, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy-other")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-other")
    s3.write({key: "012345"})
    read = reader(s3, key)
    assert [read(0, 2), read(2, 2), read(4)] == [(b"01", "botocore"), (b"23", "obstore"), (b"45", "obstore")]
    assert f"Credential={KEY}/" in s3.server.authorization


def test_an_object_that_is_stored_encoded_comes_as_it_is_stored(s3):
    content = gzip.compress(b"word\n" * 1000)
    with Remote(s3.options).at(s3.url).opened() as store:
        store.call("put_object", Key="a", Body=content, ContentEncoding="gzip")
    read = reader(s3)
    assert [read(), read()] == [(content, "botocore"), (content, "obstore")]


def test_botocore_repeats_and_explains_a_failure(s3):
    s3.write({"a": "old"})
    read, failures = reader(s3), [503]
    assert [read()[1], read()[1]] == ["botocore", "obstore"]
    s3.server.fault = lambda *_: failures and failures.pop()
    assert [read(), read()] == [(b"old", "botocore"), (b"old", "obstore")]
    s3.write({"a": "new"})
    with pytest.raises(OSError, match="was replaced"):
        read()


@pytest.mark.parametrize("cause", ["size", "key", "option", "variable", "fork", "not installed"])
def test_it_is_left_out(s3, monkeypatch, cause):
    key = "a//b" if cause == "key" else "a"
    s3.write({"a/b": "another", key: "own"})
    if cause == "variable":
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3.options["endpoint_url"])
    elif cause == "fork":
        monkeypatch.setattr(s3_lane, "_safe_process", os.getppid())
    elif cause == "not installed":
        monkeypatch.setitem(sys.modules, "obstore.store", None)
    read = reader(s3, key, requester_pays=True) if cause == "option" else reader(s3, key)
    length = 1 << 20 if cause == "size" else 99
    assert [read(0, length), read(0, length)] == [(b"own", "botocore")] * 2 and len(s3.server.requests) == 3
