"""Counts the words of some real text that every machine has: the source of Python's standard library."""

import sysconfig
import tempfile

import rmr

library = sysconfig.get_path("stdlib")
with tempfile.TemporaryDirectory() as folder:
    result = rmr.wordcount(f"{library}/*.py", f"{folder}/counts", pattern=r"[A-Za-z]{3,}", lowercase=True)
    for word, count in result.top(10):
        print(f"{count:>8,}  {word}")
    words, megabytes = result.counters["map_output_records"], result.counters["bytes_read"] / 1e6
    print(f"\n{words:,} words ({megabytes:.1f} MB of {library}) in {result.seconds['total']:.3f} s")
