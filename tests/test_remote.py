"""Input and output through fsspec, against an S3 server, a web server and fsspec's own file systems."""

import functools
import gzip
import http.server
import subprocess
import sys
import threading
import traceback
import uuid
import zipfile
from collections import Counter

import pytest
import rmr
from rmr._storage import credentials, urls
from s3 import KEY, SECRET, s3, s3_server  # noqa: F401
from support import write_files

# ruff: noqa: F811

fsspec = pytest.importorskip("fsspec")

TEXT = "".join(f"word{n % 7} and line{n}\n" for n in range(12))


def lines(input, **options):
    return list(rmr.map(input, mapper=lambda line: line, workers=0, **options))


def counts_text(text):
    return "".join(f"{word}\t{count}\n" for word, count in sorted(Counter(text.split()).items())).encode()


def everything_shown(error):
    assert error.__context__ is None or not isinstance(error, OSError)
    return repr(error) + "".join(traceback.format_exception(type(error), error, None))


@pytest.fixture
def memory():
    """The URL of a folder in a store that, unlike S3, has directories."""
    url = f"memory://{uuid.uuid4().hex}"
    fsspec.filesystem("memory").mkdir(url)
    return url


@pytest.fixture
def web(tmp_path):
    """Serves `tmp_path`, with no ranges. Has `host` and the `paths` that were asked for."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            server.paths.append(self.path)

    pytest.importorskip("aiohttp")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path))
    server.paths, server.host = [], f"127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_job_reads_ranges_and_writes_success_last(s3, split_bytes):
    split_bytes(50)
    s3.write({"in/a.txt": TEXT, "in/deep/b.gz": gzip.compress(TEXT.encode()), "in/empty": ""})
    result = rmr.wordcount(f"{s3.url}/in", f"{s3.url}/out/", storage_options=s3.options)
    assert s3.read("out/") == {"_SUCCESS": b"", "part-r-00000": counts_text(TEXT * 2)}
    assert result.files == [f"{s3.url}/out/part-r-00000"]
    assert result.to_dict() == Counter((TEXT * 2).split())
    ranges = [span for method, path, span in s3.server.requests if method == "GET" and path.endswith("a.txt")]
    assert len(set(ranges)) > 3 and None not in ranges
    assert [path for method, path, _ in s3.server.requests if method == "PUT"][-1].endswith("/out/_SUCCESS")


def test_worker_processes_read_and_the_result_is_an_input(s3):
    s3.write({"in.csv": 'k,v\na,1\n"b\nb",2\na,3\n'})
    first = rmr.mapreduce(
        rmr.csv(f"{s3.url}/in.csv", types={"v": int}),
        f"{s3.url}/out",
        mapper=lambda row: (row["k"], row["v"]),
        reducer="sum",
        output_format="jsonl",
        workers=1,
        storage_options=s3.options,
    )
    assert (
        s3.read("out/")["part-r-00000.jsonl"] == b'{"key": "a", "value": 4}\n{"key": "b\\nb", "value": 2}\n'
    )
    assert lines(first) == [("a", 4), ("b\nb", 2)]


def test_a_listing_of_several_pages_is_whole_and_sorted(s3):
    # Empty objects cost no request.
    files = {f"in/{n:04}": f"{n}\n" if n % 250 == 0 or n > 1095 else "" for n in range(1100)}
    s3.write(files)
    expected = "".join(files.values()).split()
    assert lines(f"{s3.url}/in", storage_options=s3.options) == expected
    assert lines(f"{s3.url}/in/1?9[6-9]", storage_options=s3.options) == expected[-4:]


NAMES = ["a.txt", "b.log", "d/e.txt", "d/f/g.txt", "d.txt", "x[1] y,#%20.txt", "x1", "_h/i.txt", "d/.j.txt"]


@pytest.mark.parametrize(
    "pattern",
    ["", "d", "d/", "*.txt", "**/*.txt", "{a,d}.txt", "?/*", "x[1] y,#%20.txt", "x[1]", "_h/i.txt", "*/f"],
)
def test_names_and_patterns_mean_what_they_do_on_disk(s3, memory, tmp_path, pattern):
    write_files(tmp_path, {name: name for name in NAMES})
    s3.write({"in/": "", "in/d/": "", "inner": "no", **{f"in/{name}": name for name in NAMES}})
    for name in NAMES:
        fsspec.filesystem("memory").pipe_file(f"{memory}/{name}", name.encode())
    expected = lines(f"{tmp_path}/{pattern}")
    assert lines(f"{s3.url}/in/{pattern}", storage_options=s3.options) == expected
    assert lines(f"{memory}/{pattern}") == expected


def test_a_listing_is_never_stale(s3):
    s3.write({"in/a": "a"})
    assert lines(f"{s3.url}/in/*", storage_options=s3.options) == ["a"]
    s3.write({"in/a": "longer", "in/b": "b"})
    assert lines(f"{s3.url}/in/*", storage_options=s3.options) == ["longer", "b"]


def test_what_is_missing_is_an_error_and_no_bucket_is_made(s3):
    for url in (f"{s3.url}/nothing", f"{s3.url}/no*", "s3://no-such-bucket/in", "s3://no-such-bucket"):
        with pytest.raises(FileNotFoundError, match=url.replace("*", r"\*")):
            lines(url, storage_options=s3.options)
    for _ in range(2):
        with pytest.raises(FileNotFoundError, match="no-such-bucket"):
            rmr.wordcount(rmr.records(["a"]), "s3://no-such-bucket/out", storage_options=s3.options)


@pytest.mark.parametrize(
    "method, ending",
    [
        ("GET", "in/b"),
        ("GET", ""),
        ("PUT", "new/part-r-00001"),
        ("PUT", "out/part-r-00001"),
        ("PUT", "_SUCCESS"),
    ],
)
def test_a_failed_request_fails_the_job_and_leaves_nothing(s3, method, ending):
    s3.write({"in/a": TEXT, "in/b": TEXT})
    s3.server.fault = lambda asked, path: asked == method and path.endswith(ending) and 403
    with pytest.raises(PermissionError, match=s3.url) as caught:
        rmr.wordcount(f"{s3.url}/in", f"{s3.url}/out", partitions=2, storage_options=s3.options)
    assert KEY not in everything_shown(caught.value) and SECRET not in everything_shown(caught.value)
    assert s3.read("out") == {}


def test_an_object_that_shrinks_is_an_error(s3):
    s3.write({"in": TEXT})
    with pytest.raises(OSError, match="ended early"):
        rmr.map(
            f"{s3.url}/in",
            mapper=str,
            setup=lambda: s3.write({"in": TEXT[:20]}),
            workers=0,
            storage_options=s3.options,
        )


def test_overwrite_replaces_only_a_whole_output_with_a_whole_output(s3):
    out = f"{s3.url}/out[1]"
    run = functools.partial(rmr.wordcount, output=out, storage_options=s3.options)
    first = run(rmr.records(["a b c"]), partitions=3)
    before = s3.read()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        run(rmr.records(["d"]))
    s3.server.fault = lambda method, path: method == "PUT" and "/new/" in path and 403
    with pytest.raises(PermissionError):
        run(rmr.records(["d"]), overwrite=True)
    assert s3.read() == before and len(list(first)) == 3

    # A commit that is cut short leaves no _SUCCESS, and the next job can replace what it left.
    s3.server.fault = lambda method, path: method == "PUT" and path.endswith("_SUCCESS") and 403
    with pytest.raises(PermissionError):
        run(rmr.records(["d"]), overwrite=True)
    assert "_SUCCESS" not in s3.read("out[1]/")
    s3.server.fault = None
    run(rmr.records(["e"]), overwrite=True)
    assert s3.read("out[1]/") == {"_SUCCESS": b"", "part-r-00000": b"e\t1\n"}
    with pytest.raises(rmr.Error, match="replaced"):
        list(first)

    s3.write({"out[1]/notes.txt": "mine"})
    with pytest.raises(FileExistsError, match="notes.txt"):
        run(rmr.records(["d"]), overwrite=True)


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_racing_jobs_the_slower_fails(memory, overwrite):
    def race():
        rmr.wordcount(rmr.records(["winner"]), f"{memory}/out")

    with pytest.raises(FileExistsError):
        rmr.map(
            rmr.records(["loser"]), f"{memory}/out", mapper=str, setup=race, workers=0, overwrite=overwrite
        )
    store = fsspec.filesystem("memory")
    assert [name.rpartition("/out/")[2] for name in store.find(memory)] == ["_SUCCESS", "part-r-00000"]
    assert lines(f"{memory}/out") == ["winner\t1"]


@pytest.mark.parametrize("name", ["out", "out[1]"])
def test_a_failed_job_leaves_no_directory(memory, name):
    with pytest.raises(rmr.JobError):
        rmr.map(rmr.records(["a"]), f"{memory}/{name}", mapper=int, workers=0)
    assert fsspec.filesystem("memory").ls(memory) == []


def test_a_forked_child_has_its_own_connection_and_scratch_goes_at_exit(s3):
    s3.write({"in": "a b a"})
    program = f"""
import os, rmr, weakref
from rmr._storage import remote as _remote
options = {s3.options!r}
count = lambda: rmr.wordcount("{s3.url}/in", storage_options=options).top(1)
scratch = _remote.Scratch("{s3.url}/tmp", options)
weakref.finalize(rmr, scratch.remove)
for name in "abcde":
    _remote.Remote(options).at(scratch.child(name)).put(b"")
print(count(), flush=True)
if not os.fork():
    scratch.remove()
    print(count(), flush=True)
    os._exit(0)
os.wait()
print(len(_remote.Remote(options).at(scratch.path).entries()))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.stdout.splitlines() == ["[('a', 2)]", "[('a', 2)]", "6"], done.stderr
    assert s3.read("tmp") == {}


def test_an_output_that_overlaps_the_input_or_is_a_file_is_refused(s3):
    s3.write({"in/part-r-00000": "a", "in/_SUCCESS": "", "file": "b"})
    before = s3.read()
    for input, output in [("in", "in"), ("in", "in/out"), ("i*/part*", "in/")]:
        with pytest.raises(ValueError, match="overlaps"):
            rmr.distinct(
                f"{s3.url}/{input}", f"s3a://{s3.name}/{output}", overwrite=True, storage_options=s3.options
            )
    with pytest.raises(FileExistsError, match="existing file"):
        rmr.distinct(f"{s3.url}/in", f"{s3.url}/file", overwrite=True, storage_options=s3.options)
    assert s3.read() == before


def test_credentials_in_a_url_reach_the_server_and_nothing_else(web, tmp_path):
    write_files(tmp_path, {"a.gz": gzip.compress(b"good\n\xff\n")})
    links = [f"http://alice:hunter2@{web.host}/a.gz?sig=s3cr3t{n}" for n in range(2)]
    with pytest.warns(UserWarning) as warned:
        result = rmr.map(links, mapper=lambda line: rmr.context.path, max_bad_records=2, workers=0)
    assert list(result) == [f"http://***@{web.host}/a.gz", f"http://***2@{web.host}/a.gz"]
    assert set(web.paths) == {"/a.gz?sig=s3cr3t0", "/a.gz?sig=s3cr3t1"}
    shown = f"{result!r} {result.bad_records} {warned[0].message} {rmr.csv(links)!r}"
    for input, output in [
        (links, None),
        (links[0].replace("a.gz", "b"), None),
        (rmr.records(["a"]), links[0]),
    ]:
        with pytest.raises((OSError, rmr.InputError)) as caught:
            rmr.wordcount(input, output)
        shown += everything_shown(caught.value)
    assert not any(secret in shown for secret in ("alice", "hunter2", "s3cr3t"))


@pytest.mark.parametrize(
    "url, shown",
    [
        ("s3://id:se/cret@bucket/a@b", "s3://***@bucket/a@b"),
        ("ftp://me:p@ss@host:21/a", "ftp://***@host:21/a"),
        ("az://box/a?sv=1&sig=x/y", "az://***@box/a"),
        ("zip://a::https://token@host/b.zip?x", "zip://a::https://***@host/b.zip"),
        ("abfs://box@account.example/a", None),
        ("hdfs://host:8020/me@work/part-?/day=1", None),
    ],
)
def test_hiding_credentials_can_be_undone(url, shown):
    options = {}
    assert urls.admit(url, options) == (shown or url)
    store, path, _ = urls.cut(urls.links(shown or url)[-1], options)
    assert path.join(credentials.reveal(store, options)) == urls.links(url)[-1]


def test_a_server_that_ignores_ranges_gives_the_right_lines(web, tmp_path, split_bytes):
    split_bytes(50)
    write_files(tmp_path, {"a": TEXT})
    assert lines(f"http://{web.host}/a") == TEXT.splitlines()


def test_a_chained_url_reads_inside_a_zip_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in NAMES:
            archive.writestr(name, name)
    assert lines(f"zip://*.txt::{tmp_path}/all.zip") == ["a.txt", "d.txt", "x[1] y,#%20.txt"]
    assert lines(f"zip://d::{tmp_path}/all.zip") == ["d/e.txt", "d/f/g.txt"]


@pytest.mark.parametrize("module, extra", [("fsspec", "remote"), ("s3fs", "s3")])
def test_a_missing_extra_says_how_to_install_it(monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install '\.\[{extra}\]'"):
        rmr.wordcount("s3://bucket/in", storage_options={"endpoint_url": "http://127.0.0.1:1", "anon": True})
