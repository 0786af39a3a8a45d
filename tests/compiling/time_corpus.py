"""Times each job of the corpus with `compile="never"` and `"auto"`."""

import argparse
import statistics
import sys
import tempfile
import time
import warnings
from fnmatch import fnmatchcase
from pathlib import Path

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

from compiling.corpus import JOBS
from compiling.corpus.inputs import LINES


def timed(job, readers, mode):
    started = time.perf_counter()
    with job.run(readers, compile=mode) as result:
        return time.perf_counter() - started, result.counters


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="?", default="*", help="a glob, such as 'logs/*'")
    parser.add_argument("--scale", type=float, default=500, help=f"inputs have {LINES} lines times this")
    args = parser.parse_args()
    names = [name for name in JOBS if fnmatchcase(name, args.jobs)]
    if not names:
        parser.error(f"no job matches {args.jobs!r}")
    warnings.filterwarnings("ignore", ".*bad record")
    gains = []
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            readers = JOBS[name].inputs(folder, args.scale)
            slow, _ = timed(JOBS[name], readers, "never")
            fast, counters = timed(JOBS[name], readers, "auto")
            gains.append(slow / fast)
            share = counters["compiled_map_records"] / counters["map_input_records"]
            print(
                f"{name:<26}{slow:7.3f} s{fast:7.3f} s{gains[-1]:7.1f}x{share:6.0%} of records compiled",
                flush=True,
            )
    print(f"geometric mean {statistics.geometric_mean(gains):.1f}x, worst {min(gains):.1f}x")


if __name__ == "__main__":
    main()
