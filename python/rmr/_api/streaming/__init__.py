"""Hadoop Streaming jobs."""

from __future__ import annotations

from rmr._base.options import with_options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from typing_extensions import Unpack

    from rmr._api.types import Input
    from rmr._base.keywords import Keywords, Path
    from rmr._results.result import Result

    Command = str | Sequence[str]


@with_options
def streaming(
    input: Input,
    output: Path | None = None,
    *,
    mapper: Command | None = None,
    reducer: Command | None = None,
    combiner: Command | None = None,
    files: Sequence[Path] = (),
    archives: Sequence[Path] = (),
    env: Mapping[str, str] | None = None,
    config: Mapping[str, object] | None = None,
    **options: Unpack[Keywords],
) -> Result:
    """Runs commands as Hadoop Streaming does, giving each output line as `(key, rest)`.

    A command is a string, split as Hadoop splits it and never by a shell, or a list of arguments. `reducer`
    may also be "NONE" or "aggregate"; without one, pairs are only sorted. `partitions` is the number of
    reducers, each one process. `files`, `archives`, `env` and `config` are Hadoop's `-files`, `-archives`,
    `-cmdenv` and `-D`.

    It has no `max_bad_records`. Commands get the input's bytes unchecked, unless you pass `encoding` or
    `errors`, and every property in their environment. Records in memory are first written to one file. Each
    half of an output line is a `str` if it is UTF-8, and `top()` ranks values that are numbers by their
    value.

    A script with no `#!` line runs in this Python if its name ends in `.py`, and otherwise in `sh`, which
    refuses CRLF. Commands run in your working directory; with shipped files, in a temporary one that links to
    all of yours, where new files are discarded. A task ends when its stdout and stderr close, so a daemon
    must redirect both. On Unix, commands and their children end with the driver.

    The commands' memory is outside the budget, as are the distinct values of one key of `UniqValueCount` or
    `ValueHistogram`.

    >>> rmr.streaming(rmr.records(["b a", "a"]), mapper=["tr", " ", "\\n"], reducer="uniq").to_dict()
    {'a': '', 'b': ''}
    """
    from rmr._api.streaming import request

    commands = {"mapper": mapper, "reducer": reducer, "combiner": combiner}
    return request.run(
        streaming, input, output, commands, files, archives, env or {}, config or {}, dict(options)
    )
