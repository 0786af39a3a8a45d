"""Runs generated programs in rmr and in a plain loop, and prints each one whose results differ.

Program number N is the same on every version of Python: `--seed N --count 1` repeats it.
"""

import argparse
import inspect
import random
import sys
from collections import Counter
from pathlib import Path

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

import rmr

from compiling import grammar
from compiling.support import INTS, RAISED, TEXTS, define, exact, fresh, map_compiled

RECORDS = 24
WORDS = ["a", "b", "to", "Be", "12", "-3", "4.5", "a,b", "é", ""]


def _number(rng):
    return rng.choice(INTS) if rng.random() < 0.03 else rng.randint(-9, 20)


def _text(rng):
    return rng.choice(TEXTS) if rng.random() < 0.15 else " ".join(rng.choices(WORDS, k=rng.randint(1, 4)))


def _items(function, *arguments):
    """Snapshots of what a call emits, each taken when rmr would copy it."""
    try:
        made = function(*fresh(arguments))
        if inspect.isgenerator(made):
            return [exact(item) for item in made]
    except Exception:
        return RAISED
    if len(arguments) == 2:
        return [exact((arguments[0], made))]
    return [exact(item) for item in (made if isinstance(made, list) else [made])]


def _first_difference(inputs, expected, result):
    found = {}
    for item in result:
        found.setdefault(item[0], []).append(exact(item))
    for key, items in expected.items():
        if found.get(key, []) != ([] if items is RAISED else items):
            return f"input: {inputs[key]!r}\nCPython: {items}\nrmr: {found.get(key, 'nothing')}"
    return None


def _check_mapper(mapper, rng):
    records = [
        (key, _number(rng), _text(rng), [_number(rng) for _ in range(rng.choice([0, 1, 2, 3, 3, 4, 5, 6]))])
        for key in range(RECORDS)
    ]
    expected = {record[0]: _items(mapper, record) for record in records}
    with map_compiled(mapper, records) as result:
        difference = _first_difference(records, expected, result)
    good = RECORDS - list(expected.values()).count(RAISED)
    if not difference and result.counters["bad_records"] != RECORDS - good:
        difference = f"CPython raised on {RECORDS - good} records, rmr on {result.counters['bad_records']}"
    return difference, good, result.counters["compiled_map_records"]


def _check_reducer(reducer, rng):
    groups = [[(_number(rng), _text(rng)) for _ in range(rng.randint(1, 5))] for _ in range(RECORDS)]
    expected = {key: _items(reducer, key, values) for key, values in enumerate(groups)}
    bad = [key for key in expected if expected[key] is RAISED]

    def run(keys):
        pairs = rmr.records([(key, value) for key in keys for value in groups[key]])
        return rmr.mapreduce(pairs, reducer=reducer, compile="require", workers=1)

    with run(key for key in expected if key not in bad) as result:
        difference = _first_difference(groups, expected, result)
    # A reducer that raises fails its job, so each such group needs a job of its own.
    for key in bad[:2]:
        try:
            run([key]).close()
        except rmr.JobError:
            continue
        difference = difference or f"input: {groups[key]!r}\nCPython raised, and rmr did not"
    return difference, RECORDS - len(bad), result.counters["compiled_reduce_groups"]


def check(seed, tally, refusals):
    """Runs one program, adding to `tally` or `refusals`. Returns a report if rmr and CPython differ."""
    role, run = ("reducer", _check_reducer) if seed % 3 == 2 else ("mapper", _check_mapper)
    source = grammar.program(seed, role)
    function = define(source)[role]
    tally["programs"] += 1
    try:
        difference, good, compiled = run(function, random.Random(seed))
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in Rust is not an `Exception`.
        if type(error) is ValueError and "<generated-" in str(error):
            refusals[str(error)] = seed
            return None
        difference = f"the job failed: {error!r}"
    else:
        tally.update(compiled_programs=1, records=RECORDS, good_records=good, compiled_records=compiled)
    return difference and f"# Program {seed}\n{source}\n{difference}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first program")
    parser.add_argument("--count", type=int, default=1000, help="how many programs to run")
    parser.add_argument("--refusals", action="store_true", help="print why programs did not compile")
    args = parser.parse_args()
    tally, refusals = Counter(), {}
    for seed in range(args.seed, args.seed + args.count):
        if report := check(seed, tally, refusals):
            tally["differing"] += 1
            print(report, flush=True)
    if args.refusals:
        for message, seed in refusals.items():
            print(f"Program {seed}: {message}")
    print(f"Python {sys.version.split()[0]}: {tally['differing']} of {tally['programs']} programs differ")
    for part, whole, text in (
        ("compiled_programs", "programs", "programs compiled"),
        ("good_records", "records", "of their records and groups did not raise"),
        ("compiled_records", "good_records", "of those were finished by compiled code"),
    ):
        print(f"{tally[part]} {text} ({tally[part] / max(tally[whole], 1):.1%})")
    return 1 if tally["differing"] else 0


if __name__ == "__main__":
    sys.exit(main())
