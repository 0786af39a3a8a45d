"""All that a job's result depends on, as a digest for each thing that can change."""

from __future__ import annotations

import hashlib
import os
import sys
import time

from rmr import _core
from rmr._base import settings
from rmr._base.errors import ROLES
from rmr._base.messages import Message
from rmr._base.options import is_url
from rmr._execute.request import Callables
from rmr._execute.reuse import packages
from rmr._execute.reuse.digests import Digester
from rmr._host.arrays import Arrays
from rmr._inputs.readers import JOB_DEFAULT, Frame, Reader, Records, lines
from rmr._results.result import Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._base.options import Options
    from rmr._execute.compiling import Compiled
    from rmr._execute.request import Request
    from rmr._inputs.listing import Listing, One

# The other options do not change the result.
_OPTIONS = (
    "partitions partition_by part_size encoding errors output_format output_compression max_bad_records"
).split()
# A file's time of change moves in ticks of up to this many nanoseconds, unless it is in whole seconds.
_TICK = 20_000_000


def outwait(changed: int) -> None:
    """Waits until a new change would give a file a later time than this one, in nanoseconds."""
    tick = _TICK if changed % 10**9 else 2 * 10**9
    if -tick < (age := time.time_ns() - changed) < tick:
        time.sleep((tick - age) / 10**9)


class Fingerprint:
    """`digests` are by what messages call each thing. `listing` has listed nothing yet."""

    def __init__(self, request: Request, compiled: Compiled, listing: Listing, options: Options) -> None:
        self._listing, self._options, self._digester = listing, options, Digester()
        self._conversions = Callables()
        self._listed: set[str] = set()
        self.digests: dict[str, str] = {}
        self._add_job(request)
        self._add_functions(request, compiled)
        self._add_surroundings()
        self.classes = self._digester.classes
        self.key = hashlib.sha256(repr(sorted(self.digests.items())).encode()).hexdigest()

    def _add(self, name: str, *parts: Any) -> None:
        try:
            self.digests[name] = self._digester.digest(parts).hex()[:32]
        except (TypeError, RecursionError):
            self.spoil(name)

    def spoil(self, name: str) -> None:
        """Makes it match no other, for something that could not be followed to its end."""
        self.digests[name] = os.urandom(16).hex()

    def check(self, files: list[str]) -> None:
        """The job has listed these. One that came after this was made may be gone by the next run."""
        if not self._listed.issuperset(files):
            self.spoil("the input")

    def _refuse(self, unseen: str) -> None:
        if self._options.reuse is True:
            cause = (
                "`reuse=True` cannot tell when the result would change, because of {}; pass a tag like "
                '<reuse="v1"|--reuse-tag v1>, and change it whenever that does'
            )
            raise ValueError(Message(cause, unseen))

    def _add_job(self, request: Request) -> None:
        options, inputs = self._options, request.given_inputs
        self._add("the input", [*map(self._input, inputs)])
        readers = [self._reader(one) for one in inputs if isinstance(one, Reader)]
        given = [getattr(options, name) for name in _OPTIONS], _core.Field.encode(options.schema)
        self._add("the arguments", request.name, request.arguments(), request.steps, readers, given)
        self._add("the tag", options.reuse)
        if request.runs_commands:
            self._refuse("its commands")
            self._add("a file that the commands use", self._files(lines(request.used_files())))

    def _reader(self, reader: Reader) -> Any:
        format = reader.format(self._enrol)
        chosen = [["the job's"] if one is JOB_DEFAULT else one for one in (reader.encoding, reader.errors)]
        return format.__reduce__()[1], chosen, getattr(reader, "columns", None)

    def _enrol(self, function: Any, is_busy: bool) -> int:
        self._conversions.function("key", function, is_busy)
        return len(self._conversions.numbered) - 1

    def _input(self, one: One) -> Any:
        if isinstance(one, Result):
            return one._stored().identity(), sorted(
                {self._digester.digest(cls) for cls in one._stored().classes if isinstance(cls, type)}
            )
        if isinstance(one, Arrays):
            return one.keys, one.values
        if not isinstance(one, Records):
            return self._files(one)
        if not one.is_repeatable:
            return self._refuse("an iterator or a query among its inputs")
        if not isinstance(one, Frame):
            return self._digester.digest_all(one)
        frame, total = one.open(), hashlib.sha256()
        while frames := frame.frames(bytes(16), 1 << 20, None):
            total.update(frames)
        return total.digest(), _core.Field.encode(frame.fields or [])

    def _files(self, reader: Reader) -> Any:
        self._listing.named.clear()
        sources, contents = self._listing.files(reader), []
        self._listed.update(sources.names())
        pipes = sources.pipes()
        for name in sources.unstamped():
            if name in pipes or is_url(name):
                self._refuse(
                    f"the pipe {name}" if name in pipes else f"{name}, whose store does not tell its version"
                )
                continue
            # It seems empty, or the system keeps no time of change.
            with open(name, "rb") as file:
                contents.append(self._digester.digest_all(iter(lambda: file.read(1 << 14), b"")))  # noqa: B023
        outwait(sources.changed)
        # Hive's folders are columns only below the path that was named.
        named = [*self._listing.named, *self._listing.urls] if reader.name == "parquet" else None
        return (
            sources.identity() if not pipes else [name for name in sources.names() if name not in pipes],
            contents,
            named,
        )

    def _add_functions(self, request: Request, compiled: Compiled) -> None:
        own = request.callables
        if request.setup:
            self._refuse(Message("`setup=`"))
            self._add("the setup", request.setup)
        for callables in (own, self._conversions):
            if (
                self._options.reuse is True
                and callables.roles
                and (cause := compiled.impurity(callables, request.folds))
            ):
                self._refuse(cause)
        by_role: dict[str, list[Any]] = {}
        for number, function in enumerate(own.numbered):
            by_role.setdefault(
                f"the {ROLES[own.roles[number]]}" if number in own.roles else "the arguments' functions", []
            ).append(function)
        for name, functions in {**by_role, "a function in types=": self._conversions.numbered}.items():
            self._add(name, functions)
        try:
            self._add("a module", self._digester.modules())
        except (TypeError, RecursionError):
            self.spoil("a module")
        self.digests |= {f"`{name}`": digest.hex()[:32] for name, digest in self._digester.globals.items()}

    def _add_surroundings(self) -> None:
        own, names = settings.read(), self._digester.variables
        self._add(
            "rmr's version", _core.VERSION, sys.modules["rmr"].__version__, os.path.getsize(_core.__file__)
        )
        self._add("Python's version", tuple(sys.version_info))
        self._add("the decimal context", own.get("decimal"))
        self._add("the locale", own["locale"])
        self._add("a setting of Python's or NumPy's", [own.get(name) for name in ("digits", "csv", "numpy")])
        zone = os.environ.get("TZ"), os.path.realpath("/etc/localtime"), time.tzname, time.timezone
        self._add("the time zone", zone)
        for name in os.environ if names is None else names:
            self._add(f"the environment variable {name}", os.environ.get(name))
        for package in sorted(self._digester.packages):
            self._add(f"the package {package}", packages.version(package))

    def changes(self, old: dict[str, str]) -> str:
        """What differs from an earlier one's `digests`, in words."""
        changed = [name for name in {**self.digests, **old} if old.get(name) != self.digests.get(name)]
        within = [name for name in changed if name.startswith("`") and name in old and name in self.digests]
        main = [name for name in changed if not name.startswith("`")]
        return f"{_listed(main or changed)} changed" + (f", in {_listed(within)}" if main and within else "")


def _listed(names: list[str]) -> str:
    *first, last = names if len(names) <= 6 else [*names[:5], f"{len(names) - 5} more"]
    return f"{', '.join(first)} and {last}" if first else last
