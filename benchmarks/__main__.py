"""Times rmr beside its peers, interleaved, each run in a fresh process, and checks that their outputs agree.

Time runs from the call to synced output. Imports and engine start-up are left out; rmr's worker start-up is
counted. Memory is the peak sum of resident sizes over the process tree. Needs Linux.
The exit status is 1 if a run fails or outputs differ; a missed target is only printed.
"""

import argparse
import sys
from pathlib import Path

from . import chart, report, suites
from .datasets import Store
from .results import Results
from .rounds import run_row
from .targets import Overall
from .task import UnavailableError


def commas(text: str) -> list[str]:
    return text.split(",")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("rows", nargs="*", default=["core"], help=f"suites ({', '.join(suites.NAMES)}), rows or globs")
    add("--list", action="store_true", help="print the chosen rows' names and stop")
    add("--scale", type=float, default=1.0, help="multiplies the size of every input")
    add("--rounds", type=int, default=3, help="runs of each contender")
    add("--data", type=Path, default=Path(__file__).with_name("data"), help="holds inputs and outputs")
    add("--outputs", type=Path, help="holds the outputs instead, such as /dev/shm to leave the disk out")
    add("--peers", type=commas, help="run only these beside rmr; 'none' for rmr alone")
    add("--sizes", type=commas, default="1KB,10MB,500MB", help="input sizes of the shapes suite")
    add("--interface", type=commas, default="api", help="api, cli or both, for the shapes suite")
    add("--pypy", default="pypy3", help="the PyPy of the lambdas suite: a path, or a name on PATH")
    add("--markdown", action="store_true", help="print a Markdown table")
    add("--chart", type=Path, help="draw the ratios in this SVG file")
    return parser


def main() -> int:
    parser = make_parser()
    args = parser.parse_args()
    if args.rounds < 1 or args.scale <= 0:
        parser.error("--rounds and --scale must be positive")
    try:
        rows = suites.select(args.rows, args.sizes, args.interface, args.pypy)
    except ValueError as error:
        parser.error(str(error))
    if unknown := set(args.peers or ()) - {"none"}.union(*(row.contenders for row in rows)):
        parser.error(f"none of the chosen rows has a peer named {', '.join(sorted(unknown))}")
    if args.list:
        print(*(row.name for row in rows), sep="\n")
        return 0
    store = Store(args.data)
    printer = report.Markdown() if args.markdown else report.Plain()
    sound = True
    overall: dict[Overall, dict[str, Results]] = {}
    every: dict[str, Results] = {}
    for row in rows:
        try:
            results = run_row(row, store, args.scale, args.rounds, args.peers, args.outputs or store.root)
        except UnavailableError as error:
            printer.skip(row, str(error))
        else:
            printer.show(row, results)
            sound &= results.sound
            every[row.name] = results
            for target in row.overall:
                overall.setdefault(target, {})[row.name] = results
        sys.stdout.flush()
    for target, judged in overall.items():
        print(f"\n{target.judge(judged)}")
    if args.chart:
        args.chart.write_text(chart.draw(every))
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
