"""An empty folder in each kind of store. A test module imports `store`, `started` and `s3_server`.

A folder has a `url` and `options`. Its `write` and `read` reach the files without rmr.
"""

import contextlib
import os
import sys
import types
import uuid

import mocks
import pytest
import rmr
from s3 import Bucket
from support import write_files

from benchmarks import servers

fsspec = pytest.importorskip("fsspec")

MOCKED = ["moto", "memory", "paramiko", "hdfs", "webhdfs", "web"]
REAL = ["seaweedfs", "azurite", "gcs_emulator", "openssh", "pyftpdlib", "nginx"]
WRITABLE = [name for name in MOCKED + REAL if name not in ("web", "nginx")]
# No client is to look for credentials, or to report to its maker.
QUIET = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true", "GCSFS_NO_TELEMETRY": "true"}
QUIET |= {"GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false", "NO_PROXY": "127.0.0.1"}


def on(*names):
    """Runs a test on each of these stores. `conftest` leaves out the real ones unless they are asked for."""
    marked = [pytest.param(name, marks=[pytest.mark.servers] * (name in REAL)) for name in names]
    return pytest.mark.parametrize("backend", marked)


def lines(input, **options):
    return list(rmr.map(input, mapper=lambda line: line, **{"workers": 0, **options}))


class OnDisk:
    def __init__(self, url, options, folder, server=None):
        name = uuid.uuid4().hex
        self.url, self.options, self.folder, self.server = f"{url}/{name}", options, folder / name, server
        self.folder.mkdir()
        self._time = 10**9

    def write(self, files):
        write_files(self.folder, files)
        # Some protocols tell times only to the second.
        self._time += 10
        for name in files:
            os.utime(self.folder / name, (self._time, self._time))

    def read(self, prefix=""):
        """An empty folder is there as None."""
        top = self.folder / prefix
        found = (path for path in sorted(top.rglob("*")) if path.is_file() or not any(path.iterdir()))
        return {str(path.relative_to(top)): path.read_bytes() if path.is_file() else None for path in found}


class ThroughDriver:
    def __init__(self, url, options):
        self.url, self.options = f"{url}/{uuid.uuid4().hex}", options
        self._system, self._path = fsspec.core.url_to_fs(self.url, **options)

    def _blob(self, name):
        """adlfs would parse the name."""
        return self._system.service_client.get_blob_client(*f"{self._path}/{name}".split("/", 1))

    def write(self, files):
        for name, content in files.items():
            content = content.encode() if isinstance(content, str) else content
            if self.url.startswith("az"):
                fsspec.asyn.sync(self._system.loop, self._blob(name).upload_blob, content, overwrite=True)
            else:
                self._system.pipe_file(f"{self._path}/{name}", content)

    def read(self, prefix=""):
        self._system.invalidate_cache()
        top = f"{self._path}/{prefix}"
        return {name[len(top) :]: self._system.cat_file(name) for name in self._system.find(top.rstrip("/"))}


@contextlib.contextmanager
def _hdfs():
    """fsspec's driver for HDFS is this wrapper around one of Arrow's file systems."""
    from fsspec.implementations.arrow import ArrowFSWrapper
    from pyarrow.fs import LocalFileSystem

    class Hdfs(ArrowFSWrapper):
        def __init__(self, **options):
            super().__init__(LocalFileSystem(), **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules["fsspec.registry"]._registry, "hdfs", Hdfs)
        yield


def _start(name, folder, stack, request):
    """Returns a function that makes an empty folder."""
    if name == "moto":
        server = request.getfixturevalue("s3_server")
        return lambda: Bucket(server)
    if name == "memory":
        return lambda: ThroughDriver("memory://top", {})
    if name == "hdfs":
        stack.enter_context(_hdfs())
        return lambda: OnDisk(f"hdfs://127.0.0.1:8020{folder}", {}, folder)
    if name == "paramiko":
        port, connections = stack.enter_context(mocks.sftp())
        login = {
            "username": "dummy",
            "password": "dummy-secret",
            "allow_agent": False,
            "look_for_keys": False,
        }
        server = types.SimpleNamespace(connections=connections, requests=[])
        return lambda: OnDisk(f"sftp://127.0.0.1:{port}{folder}", login, folder, server)
    if name in ("web", "webhdfs"):
        server = stack.enter_context(mocks.serving(mocks.Web if name == "web" else mocks.WebHdfs, folder))
        return lambda: OnDisk(
            server.url.replace("http", "http" if name == "web" else name), {}, folder, server
        )
    url, options = stack.enter_context(getattr(servers, name)(folder))
    has_disk = name in ("openssh", "pyftpdlib", "nginx")
    return lambda: OnDisk(url, options, folder / "data") if has_disk else ThroughDriver(url, options)


@pytest.fixture(scope="session")
def started():
    """The servers that are running, by name."""
    with contextlib.ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        for name, value in QUIET.items():
            patch.setenv(name, value)
        yield stack, {}


@pytest.fixture
def store(backend, started, request, tmp_path_factory):
    stack, makers = started
    if backend not in makers:
        makers[backend] = _start(backend, tmp_path_factory.mktemp(backend), stack, request)
    folder = makers[backend]()
    if server := getattr(folder, "server", None):
        server.requests.clear()
    yield folder
    if server:
        server.fault = lambda *_: False
