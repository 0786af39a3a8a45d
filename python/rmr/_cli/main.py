"""The `rmr` command."""

from __future__ import annotations

import argparse
import os
import sys
import warnings

from rmr import _core
from rmr._api.builtin import COMMANDS
from rmr._base import progress
from rmr._base.errors import Error, message_of
from rmr._base.messages import for_command
from rmr._cli import functions
from rmr._storage.output import Standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def _optional(convert: Any, word: str) -> Any:
    def parse(text: str) -> Any:
        return None if text.lower() in (word, "none") else convert(text)

    parse.__name__ = convert.__name__
    return parse


_FLAG = {"action": "store_true"}
_EITHER_WAY = {"action": argparse.BooleanOptionalAction}
# The flag for a job's keyword, by the keyword's annotation.
_KINDS: dict[str, dict[str, Any]] = {
    "bool": _FLAG,
    "int": {"metavar": "N", "type": int},
    "str": {},
    "str | bytes": {"type": lambda text: os.fsencode(text.replace("\\t", "\t"))},
    "Iterable[str]": {"metavar": "A,B", "action": "extend", "type": lambda text: text.split(",")},
}
_COMMON: dict[str, dict[str, Any]] = {
    "workers": {"metavar": "N", "type": int, "help": "threads (default: all usable cores)"},
    "memory": {"metavar": "SIZE", "help": "such as 2GB (default: half of what is available)"},
    "partitions": {"metavar": "N", "type": int, "help": "part files (default: 1)"},
    "partition-by": {
        **_KINDS["Iterable[str]"],
        "help": "write folders such as day=2024-05-01 for these columns",
    },
    "part-size": {"metavar": "SIZE", "help": "start a new part file near this size, such as 256MB"},
    "overwrite": {**_FLAG, "help": "replace an earlier job's output"},
    "reuse": {**_FLAG, "help": "skip the job if it is done, and resume it if it was stopped"},
    "reuse-tag": {
        "metavar": "TAG",
        "dest": "reuse",
        "help": "the same, where rmr cannot see all that the result depends on",
    },
    "allow-pickle": {**_FLAG, "help": "read saved values that needed pickle"},
    "limit": {"metavar": "N", "type": int, "help": "read only N records of each input"},
    "encoding": {
        "metavar": "CODEC",
        "type": _optional(str, "bytes"),
        "help": "of the input (default: utf-8); none for raw bytes",
    },
    "errors": {"choices": ["strict", "replace"], "help": "what to do with bytes that do not decode"},
    "output-format": {"choices": _core.OUTPUT_FORMATS},
    "output-compression": {"choices": _core.COMPRESSIONS},
    "max-bad-records": {
        "metavar": "N",
        "type": _optional(int, "any"),
        "help": "skip up to N bad lines, or any",
    },
    "progress": {**_EITHER_WAY, "help": "show a bar (default: in a terminal)"},
    "tmp-dir": {"metavar": "DIR", "help": "where data spills"},
    "storage-options": {"metavar": "JSON", "help": "passed to fsspec for URLs"},
    "quiet": {**_FLAG, "help": "do not print the counters"},
}


_JOBS = {**COMMANDS, **functions.COMMANDS}


def _own_flags(name: str) -> dict[str, dict[str, Any]]:
    if name in functions.COMMANDS:
        return functions.COMMANDS[name][2]
    (job, _, helps), own = COMMANDS[name], {}
    for keyword, help in helps.items():
        kind = _KINDS[job.__annotations__[keyword].removesuffix(" | None")]
        is_on = (job.__kwdefaults__ or {})[keyword] is True
        own[keyword.replace("_", "-")] = {**(_EITHER_WAY if is_on else kind), "help": help}
    return own


def _job_parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"rmr {name}", description=_JOBS[name][1], argument_default=argparse.SUPPRESS, allow_abbrev=False
    )
    parser.add_argument(
        "input", nargs="+", metavar="INPUT", help="a file, directory, glob or URL, or - for stdin"
    )
    parser.add_argument("output", metavar="OUTPUT", help="a new directory or URL, or - for stdout")
    for option, settings in {**_own_flags(name), **_COMMON}.items():
        parser.add_argument(f"--{option}", **settings)
    return parser


def _top_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("rmr", description="MapReduce on one machine's every core.")
    parser.add_argument("--version", action="version", version=f"rmr {_core.VERSION}")
    jobs = parser.add_subparsers(metavar="JOB", required=True)
    for name, (_, summary, _) in _JOBS.items():
        jobs.add_parser(name, help=summary)
    jobs.add_parser("streaming", help="run a Hadoop Streaming job")
    return parser


def _run_job(name: str, arguments: Sequence[str]) -> int:
    parser = _job_parser(name)
    options = vars(parser.parse_intermixed_args(arguments))
    inputs = [Standard() if path == "-" else path for path in options.pop("input")]
    output, is_quiet = options.pop("output"), options.pop("quiet", False)
    explains = options.pop("explain", False)
    try:
        if "storage_options" in options:
            import json

            options["storage_options"] = json.loads(options["storage_options"])
        input = functions.prepare(inputs, options) if name in functions.COMMANDS else inputs
        result = _JOBS[name][0](input, Standard() if output == "-" else output, **options)
    except (ValueError, TypeError, LookupError) as error:
        parser.error(for_command(message_of(error)))
    if not is_quiet:
        progress.write(sys.stderr, result.report() + "\n")
    if explains:
        progress.write(sys.stderr, result.explain() + "\n")
    return 0


def _complain(error: BaseException) -> None:
    message = "interrupted" if isinstance(error, KeyboardInterrupt) else for_command(message_of(error))
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {for_command(error.strerror)}"
    progress.write(sys.stderr, f"rmr: {message}\n")


def _warn(message: Warning | str, *_: object, **__: object) -> None:
    text = message if isinstance(message, str) else message_of(message)
    progress.write(sys.stderr, f"rmr: warning: {for_command(text)}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--"]
    warnings.showwarning = _warn
    try:
        if name == "streaming":
            from rmr._cli import streaming

            return streaming.main(rest, _complain)
        if name not in _JOBS:
            _top_parser().parse_args([name])
        return _run_job(name, rest)
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. A shell reports SIGPIPE so.
        return 141
    except (Error, OSError, ImportError, KeyboardInterrupt) as error:
        _complain(error)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
