"""In every kind of store, a read is whole and of one version, and an error is never taken for absence."""

import ftplib
import gzip
import io
import random
import signal
import subprocess
import sys
import tarfile
import threading
import zipfile
from collections import Counter

import mocks
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rmr
from rmr._storage.stores import requests
from s3 import s3, s3_server  # noqa: F401
from stores import MOCKED, REAL, lines, on, started, store  # noqa: F401
from support import write_files

# ruff: noqa: F811

ROWS = [f"line {number:06}" for number in range(60_000)]
TEXT = "".join(f"{row}\n" for row in ROWS).encode()
# The emulator cuts names at a semicolon, and has no generations.
EXACT = [name for name in MOCKED + REAL if name != "gcs_emulator"]
ODD = ["a#1", "a", "std::b.txt", "c?d=e", "f%20g", "h i+j", "k[1]", "l;m&n", "é", "o::p/q#/r", "{s,t}"]


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(requests, "PAUSES", (0, 0, 0))


def parquet(table, **options):
    pq.write_table(table, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


@on(*EXACT)
def test_listed_names_are_never_parsed(store, tmp_path):
    files = {name: name for name in ODD} | {"u::v.gz": gzip.compress(b"packed"), "_w/x": "no", "empty": ""}
    write_files(tmp_path, files)
    store.write({f"in/{name}": content for name, content in files.items()})
    for pattern in ("", "*", "**/r", "{a,nothing,std::b.txt}", "*/*/?"):
        expected = lines(f"{tmp_path}/{pattern}")
        assert expected and lines(f"{store.url}/in/{pattern}", storage_options=store.options) == expected
    for missing in ("nothing", "nothing/*", "in/a/*"):
        with pytest.raises(FileNotFoundError):
            lines(f"{store.url}/{missing}", storage_options=store.options)


@on(*MOCKED, *REAL)
def test_ranges_streams_and_tables_come_whole_on_threads(store):
    table = pa.table({"n": range(60_000), "text": ROWS, "noise": [random.randbytes(16) for _ in ROWS]})
    store.write({"a.txt": TEXT, "b.csv": TEXT, "c": parquet(table, row_group_size=25_000)})
    options = {"storage_options": store.options, "workers": 2, "memory": "4MB"}
    result = rmr.map(f"{store.url}/a.txt", mapper=lambda line: line, **options)
    assert list(result) == ROWS and "worker processes" not in str(result.explain())
    assert lines(rmr.csv(f"{store.url}/b.csv", header=False), **options) == ROWS
    assert pa.table(rmr.map(rmr.parquet(f"{store.url}/c"), **options)).equals(table)


@on(*EXACT)
@pytest.mark.parametrize("new", [TEXT.upper(), TEXT * 2, TEXT[:99]], ids=["same size", "longer", "shorter"])
def test_a_file_that_is_replaced_fails_the_job(store, new):
    store.write({"in/a": TEXT})
    with pytest.raises(OSError, match="was replaced"):
        lines(f"{store.url}/in", setup=lambda: store.write({"in/a": new}), storage_options=store.options)


@on("moto", "web", "seaweedfs")
def test_workers_read_many_small_files_in_order(store):
    store.write({f"in/{number:03}": f"{number}\n" for number in range(40)})
    options = {"storage_options": store.options, "workers": 2, "compile": "never"}
    assert lines(f"{store.url}/in", **options) == [*map(str, range(40))]


@on("paramiko", "openssh")
def test_links_mean_what_they_do_on_disk(store):
    store.write({"in/a": "a", "in/d/b": "b", "far/c": "a line that is longer than its link"})
    links = {"in/file": "../far/c", "in/folder": "../far", "in/d/up": "..", "in/e": "d", "in/.broken": "no"}
    for name, target in links.items():
        (store.folder / name).symlink_to(target)
    for pattern in ("in", "in/f*", "in/**/b", "in/*/c", "in/file"):
        assert lines(f"{store.url}/{pattern}", storage_options=store.options) == lines(store.folder / pattern)
    (store.folder / "in/broken").symlink_to("no")
    with pytest.raises(FileNotFoundError, match="broken link"):
        lines(f"{store.url}/in", storage_options=store.options)


@on("paramiko")
def test_a_lost_connection_is_made_again(store):
    def cut():
        for connection in store.server.connections:
            connection.close()

    store.write({"a": "a"})
    assert lines(f"{store.url}/a", setup=cut, storage_options=store.options) == ["a"]


@on("pyftpdlib")
def test_a_folder_that_ftp_fails_to_list_is_not_empty(store, monkeypatch):
    def listing(connection, path, real=ftplib.FTP.mlsd):
        if path.endswith("/d"):
            raise ftplib.error_temp("450 Busy")
        return real(connection, path)

    store.write({"a": "a", "d/b": "b"})
    monkeypatch.setattr(ftplib.FTP, "mlsd", listing)
    for pattern in ("", "{a,d/b}"):
        with pytest.raises(OSError, match="did not list"):
            lines(f"{store.url}/{pattern}", storage_options=store.options)


@on("web", "webhdfs")
@pytest.mark.parametrize("status", [403, 500, 503])
@pytest.mark.parametrize("pattern", ["", "{a,d}", "*/b", "**"])
def test_no_failed_request_loses_a_file(store, status, pattern):
    store.write({"a": "a", "d/b": "b"})
    expected = lines(store.folder / pattern)
    assert lines(f"{store.url}/{pattern}") == expected
    for path in {request.path for request in store.server.requests if not {*"*{"} & {*request.name}}:
        store.server.fault = lambda request, path=path: request.path == path and request.reply(status, b"x")
        with pytest.raises(OSError, match=str(status)) as caught:
            lines(f"{store.url}/{pattern}")
        assert isinstance(caught.value, PermissionError) == (status == 403)


@on("web", "webhdfs")
def test_a_listed_folder_that_is_gone_fails_the_job(store):
    store.write({"a": "a", "d/b": "b"})
    gone = {"RemoteException": {"exception": "FileNotFoundException", "message": "absent"}}
    store.server.fault = lambda request: request.name.rstrip("/").endswith("/d") and request.reply(404, gone)
    with pytest.raises(FileNotFoundError, match="just removed"):
        lines(store.url)


@on("web", "webhdfs")
@pytest.mark.parametrize("fault", ["status", "cut"])
def test_every_request_may_fail_once(store, fault):
    seen = set()

    def fail(request):
        is_new = (key := (request.path, request.headers["Range"])) not in seen
        seen.add(key)
        if is_new and fault == "cut":
            request.close_connection = True
        return is_new and (fault == "cut" or request.reply(429, b"", {"Retry-After": "0"}))

    store.write({"in/a": "a\nb\n"})
    store.server.fault = fail
    assert lines(f"{store.url}/in") == ["a", "b"]


SERVED = {
    "no ranges": lambda request, **cut: request.reply(200, TEXT, {"ETag": '"1"'}, **cut),
    "ranges": lambda request, **cut: request.reply_range(TEXT, **cut),
    "gzip": lambda request, **cut: request.reply_range(
        gzip.compress(TEXT, 1, mtime=0), {"Content-Encoding": "gzip", "ETag": 'W/"1"'}, **cut
    ),
}


@on("web")
@pytest.mark.parametrize("how", SERVED)
def test_a_body_that_breaks_off_is_read_again(store, how):
    store.server.fault = lambda request: SERVED[how](
        request, cut_at=5000 if len(store.server.requests) < 4 else None
    )
    assert lines(f"{store.url}/a", memory="1MB") == ROWS
    store.server.fault = lambda request: SERVED[how](request, cut_at=5000)
    with pytest.raises(OSError, match="request failed"):
        lines(f"{store.url}/a")


@on("web")
def test_a_silent_server_does_not_hold_up_the_exit_after_ctrl_c(store):
    is_asked, is_over = threading.Event(), threading.Event()
    store.write({name: "word" for name in "abcd"})
    store.server.fault = lambda request: (
        request.headers["Range"] == "bytes=0-3" and (is_asked.set() or is_over.wait(60))
    )
    program = (
        f"import rmr, signal; signal.signal(2, signal.default_int_handler); rmr.wordcount('{store.url}')"
    )
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as job:
        try:
            assert is_asked.wait(60)
            job.send_signal(signal.SIGINT)
            assert job.wait(20) == -signal.SIGINT
        finally:
            is_over.set()


@on("web")
def test_a_server_that_tells_no_size_is_read_once(store):
    store.server.fault = lambda request: request.reply(200, TEXT, {"Content-Length": None}, cut_at=len(TEXT))
    assert lines(f"{store.url}/a", memory="1MB") == ROWS
    assert len(store.server.requests) == 2


@on("web")
def test_a_page_that_lists_nothing_is_no_empty_folder(store):
    store.server.fault = lambda request: request.reply(200, b"<p>Sign in", {"Content-Type": "text/html"})
    with pytest.raises(OSError, match="links to no files"):
        lines(f"{store.url}/")
    assert lines(f"{store.url}/page") == ["<p>Sign in"]


@pytest.mark.servers
@pytest.mark.parametrize("name", ["plain", "zipped"])
def test_an_object_of_googles_is_read_whole_and_of_one_generation(started, tmp_path, name):
    files = {"in/a.txt": "a", f"in/{name}.b;#": TEXT, f"{name}.parquet": parquet(pa.table({"text": ROWS}))}
    write_files(tmp_path, files)
    with mocks.serving(mocks.Gcs, tmp_path) as server:
        options = {"storage_options": {"token": "anon", "project": "dummy", "endpoint_url": server.url}}
        assert lines("gs://bucket/in", memory="1MB", **options) == ["a", *ROWS]
        assert lines(rmr.parquet(f"gs://bucket/{name}.parquet"), **options) == [{"text": row} for row in ROWS]
        with pytest.raises(OSError, match="was replaced"):
            lines("gs://bucket/in", setup=lambda: write_files(tmp_path, {f"in/{name}.b;#": TEXT}), **options)


def test_one_name_may_be_an_object_and_a_folder(s3):
    s3.write({"marked": "", "marked/a": "a", "both": "b", "both/c": "c", "both//d": "d", "both/e/": ""})
    expected = {"marked": "a", "marked/": "a", "both": "b", "both/": "dc", "bot?": "bdc", "both/**/*": "dc"}
    for name, letters in expected.items():
        assert lines(f"{s3.url}/{name}", storage_options=s3.options) == [*letters], name


def test_a_folder_is_found_behind_empty_pages_and_a_denied_key(s3):
    def answer(method, path, query):
        if "continuation-token=next" in query:
            return query.replace("continuation-token=next", "")
        more = "<IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken>"
        return f"<ListBucketResult>{more}</ListBucketResult>".encode() if "list-type" in query else query

    s3.write({"a/1": "a", "b/1": "b"})
    s3.server.fault = lambda method, path: method == "HEAD" and 403
    s3.server.detour = answer
    assert lines(s3.url + "/{a,b}", storage_options=s3.options) == ["a", "b"]


@pytest.mark.parametrize("pattern", ["in", "in/**/*.txt"])
def test_a_small_object_costs_one_request(s3, pattern):
    s3.write({f"in/{number % 10}/{number}.txt": "word\n" for number in range(50)})
    assert rmr.wordcount(f"{s3.url}/{pattern}", storage_options=s3.options).to_dict() == {"word": 50}
    assert len(s3.server.requests) <= 53


@on("web")
@pytest.mark.parametrize(
    "group, memory, most", [(200, "64MB", 20), (20_000, "64MB", 15), (100_000, "4MB", 30)]
)
def test_parquet_takes_few_requests_and_only_its_columns(store, group, memory, most):
    table = pa.table({name: range(100_000) for name in "abcdefgh"})
    content = parquet(
        table, row_group_size=group, compression="none", use_dictionary=False, data_page_size=8192
    )
    store.write({"t": content})
    result = rmr.map(rmr.parquet(f"{store.url}/t", columns=["b", "g"]), workers=0, memory=memory)
    assert pa.table(result).equals(table.select(["b", "g"]))
    spans = [request.headers["Range"].removeprefix("bytes=").split("-") for request in store.server.requests]
    assert len(spans) <= most
    assert group < 1000 or sum(int(last) - int(first) for first, last in spans) < len(content) / 3


def archived(kind, files):
    buffer = io.BytesIO()
    if kind.startswith("zip"):
        with zipfile.ZipFile(
            buffer, "w", zipfile.ZIP_STORED if "stored" in kind else zipfile.ZIP_DEFLATED
        ) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    else:
        with tarfile.open(fileobj=buffer, mode="w:gz" if kind == "tar.gz" else "w") as archive:
            for name, content in files.items():
                (member := tarfile.TarInfo(f"./{name}")).size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


ARCHIVES = ["zip", "zip.stored", "tar", "tar.gz"]


@on("web")
@pytest.mark.parametrize("kind", ARCHIVES)
def test_an_archive_is_read_in_linear_time(store, kind):
    files = {f"d/{number}::{number}": b"%d\n" % random.getrandbits(999) for number in range(60)} | {
        "large": TEXT
    }
    store.write({f"all.{kind}": (content := archived(kind, files))})
    result = rmr.wordcount(f"{kind[:3]}://::{store.url}/all.{kind}", memory="2MB", workers=2)
    assert result.to_dict() == Counter(b" ".join(files.values()).decode().split())
    spans = [request.headers["Range"].removeprefix("bytes=").split("-") for request in store.server.requests]
    assert sum(int(last) - int(first) for first, last in spans) < 6 * len(content)


@pytest.mark.parametrize("kind", ARCHIVES)
def test_an_archive_that_is_replaced_or_cut_short_fails_the_job(tmp_path, kind):
    content, path = archived(kind, {"a": b"a\n", "b": TEXT}), tmp_path / f"all.{kind}"
    path.write_bytes(content)
    url = f"{kind[:3]}://*::{path}"
    assert lines(url, workers=1, compile="never") == ["a", *ROWS]
    with pytest.raises(OSError, match="was replaced"):
        lines(url, setup=lambda: path.write_bytes(archived(kind, {"a": b"b\n", "b": TEXT + b"more"})))
    # The second is where a member of a tar file ends.
    for size in (len(content) // 2, 1024):
        path.write_bytes(content[:size])
        with pytest.raises(OSError):
            lines(url)


def test_parquet_in_a_zip_file_in_a_store(s3):
    table = pa.table({"text": ROWS})
    s3.write({"a::b.zip": archived("zip", {"t.parquet": parquet(table, row_group_size=9000)})})
    result = rmr.map(rmr.parquet(f"zip://*::{s3.url}/a::b.zip"), storage_options=s3.options)
    assert pa.table(result).equals(table)


@on("web")
def test_each_store_gets_only_its_own_options(store, s3):
    s3.write({"a": "a"})
    store.write({"b": "b"})
    inputs, secret = [f"{store.url}/b", f"{s3.url}/a"], {"headers": {"Authorization": "Bearer hush"}}
    for input, output in [(inputs, None), (inputs[0], f"{s3.url}/out")]:
        with pytest.raises(ValueError, match='"http": {...}, "s3": {...}'):
            rmr.wordcount(input, output, storage_options=secret)
    assert not store.server.requests and not s3.server.requests
    for key, is_sent in {"http": True, store.server.url: True, "https": False, "http://other": False}.items():
        store.server.requests.clear()
        assert lines(inputs, storage_options={"s3a": s3.options, key: secret}) == ["b", "a"]
        assert {"Authorization" in request.headers for request in store.server.requests} == {is_sent}


@on("web")
def test_a_result_keeps_its_options_to_itself(store, s3):
    store.write({"a": "a"})
    options = {"s3": s3.options, "http": {"headers": {"Authorization": "Bearer hush"}}}
    first = rmr.distinct(f"{store.url}/a", f"{s3.url}/out", storage_options=options)
    store.server.requests.clear()
    assert lines([first, f"{store.url}/a"]) == ["a", "a"]
    assert not any("Authorization" in request.headers for request in store.server.requests)


def test_a_profile_names_the_credentials(s3, tmp_path, monkeypatch):
    write_files(tmp_path, {"keys": "[team]\naws_access_key_id = dummy-team\naws_secret_access_key = dummy\n"})
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    s3.write({"a": "a"})
    options = {"profile": "team", "endpoint_url": s3.options["endpoint_url"]}
    assert lines(f"{s3.url}/a", storage_options=options) == ["a"]
    assert "Credential=dummy-team/" in s3.server.authorization
