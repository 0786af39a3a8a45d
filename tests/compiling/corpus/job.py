"""A job of the corpus: which of rmr's functions it calls, on which inputs, with which options."""

from typing import NamedTuple

import rmr

from . import inputs


class Job(NamedTuple):
    kind: str
    sources: tuple[str, ...]
    options: dict

    def inputs(self, folder, scale=1):
        """Writes the files that `folder` lacks, and returns their readers."""
        return [inputs.reader(name, folder, scale) for name in self.sources]

    def run(self, readers, **options):
        arguments = readers if self.kind == "join" or len(readers) == 1 else [readers]
        return getattr(rmr, self.kind)(*arguments, **self.options, **options)

    @property
    def has_own_reducer(self):
        reducer = self.options.get("reducer")
        return callable(reducer) and reducer not in (sum, len, min, max, list, set)


def mapreduce(sources, mapper, reducer, **options):
    return Job("mapreduce", tuple(sources.split()), {"mapper": mapper, "reducer": reducer, **options})


def map_only(source, mapper, **options):
    return Job("map", (source,), {"mapper": mapper, **options})


def sort_by(source, key, **options):
    return Job("sort_by", (source,), {"key": key, **options})


def join(left, right, **options):
    return Job("join", (left, right), options)
