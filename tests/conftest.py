"""Fixtures for every test: a private `tmp_dir`, and the ways in which each case is replayed."""

import signal
import tempfile

import pytest
import rmr
import rmr._compile.unit

# A shell starts background commands with SIGINT ignored, and the Ctrl-C tests need it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Jobs avoid a temporary folder that is in memory, so the tests' own folders must too.
tempfile.tempdir = rmr._core.temp_dir()

# Worker counts, splits that cut between any two bytes, and budgets that force spills; with functions
# compiled, interpreted, and compiled but redone by CPython for every third call.
REPLAYS = {
    "default": {},
    "in-process": {"workers": 0},
    "tiny-splits": {"workers": 3, "split_bytes": 7, "declines_every": 3},
    "spills": {"workers": 2, "memory": "64KB", "split_bytes": 1000},
    "interpreted": {"workers": 2, "memory": "64KB", "split_bytes": 50, "compile": "never"},
}


def pytest_addoption(parser):
    parser.addoption(
        "--functions", choices=["interpreted", "declining"], help="how every job runs its functions"
    )
    parser.addoption(
        "--servers", action="store_true", help="also test against the servers in CONTRIBUTING.md"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("servers"):
        items[:] = [item for item in items if not item.get_closest_marker("servers")]


@pytest.fixture(autouse=True)
def functions(request, monkeypatch):
    if request.config.getoption("functions") == "interpreted":
        monkeypatch.setitem(rmr._base.options.DEFAULTS, "compile", "never")
    elif request.config.getoption("functions") == "declining":
        monkeypatch.setattr(rmr._compile.unit, "DECLINES_EVERY", 3)


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """The default `tmp_dir` of this test's jobs, and of the processes that it starts."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def split_bytes(monkeypatch):
    """A function that sets the size of splits, for the rest of the test."""
    return lambda size: monkeypatch.setattr(rmr._execute.splits, "SPLIT_BYTES", size)


@pytest.fixture(params=REPLAYS)
def replay(request, split_bytes, monkeypatch):
    """Options to pass to a job. The test runs once for each way of executing it."""
    options = dict(REPLAYS[request.param])
    split_bytes(options.pop("split_bytes", None))
    if every := options.pop("declines_every", None):
        monkeypatch.setattr(rmr._compile.unit, "DECLINES_EVERY", every)
    return options
