"""Each job of the corpus, compiled, against the same job in CPython."""

import sys

import pytest

from compiling.corpus import JOBS
from compiling.support import exact

NEARLY_ALL = 0.95
# These depend on how the work was divided, or on who did it.
VARYING = ("combine_", "compiled_", "reduce_input_records", "spilled_records")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("corpus")


def steady(counters):
    return {name: count for name, count in counters.items() if not name.startswith(VARYING)}


@pytest.mark.filterwarnings("ignore:.*bad record")
@pytest.mark.parametrize("name", JOBS)
def test_job_compiles_and_matches_cpython(name, folder):
    job = JOBS[name]
    readers = job.inputs(folder)
    expected = job.run(readers, compile="never", workers=0)
    found = job.run(readers, compile="require")
    records = [exact(record) for record in expected]
    assert records
    assert [exact(record) for record in found] == records
    counters = found.counters
    assert steady(counters) == steady(expected.counters)
    good = counters["map_input_records"] - counters["bad_records"]
    assert counters["compiled_map_records"] >= NEARLY_ALL * good, found.explain()
    # Python 3.10's `statistics.stdev` rounds along the way, and is left to it.
    if job.has_own_reducer and not (name == "numeric/describe" and sys.version_info < (3, 11)):
        groups = counters["reduce_input_groups"]
        assert counters["compiled_reduce_groups"] >= NEARLY_ALL * groups, found.explain()
