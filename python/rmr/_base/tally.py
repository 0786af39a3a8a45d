"""What tasks report beside their data, added up by the driver."""

from __future__ import annotations

from collections import namedtuple

from rmr import _core
from rmr._base.errors import record_error
from rmr._base.messages import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from rmr._base.errors import Described
    from rmr._base.explanation import Verdict

_KEPT = 1000
# What a task notes in its tally if it had to pickle a value.
PICKLED = ("pickle", "")


class BadRecord(namedtuple("BadRecord", ["path", "line", "record", "error"])):
    """A record that a job skipped: its file, its line, its text (up to 16 KB), and why."""

    __module__ = "rmr"
    __slots__ = ()


def _add(totals: dict[Any, int], amounts: Iterable[tuple[Any, int]]) -> None:
    for key, amount in amounts:
        totals[key] = totals.get(key, 0) + amount


class Tally:
    def __init__(self) -> None:
        self.counters = dict.fromkeys(_core.COUNTERS, 0)
        # Each with its place in the input.
        self.bad: list[tuple[tuple[int, ...], Described]] = []
        # What tasks came across, as a subject and a detail.
        self.seen: set[tuple[str, str]] = set()
        # How often CPython redid a compiled call: by callable and site, until the site is put in words.
        self.redone_at: dict[tuple[int, int], int] = {}
        self.redone: dict[tuple[int, str], int] = {}
        # By callable, if the task's own process compiled them.
        self.verdicts: dict[int, Verdict] = {}

    def count(self, counters: Iterable[tuple[str, int]]) -> None:
        _add(self.counters, counters)

    def collect(self, engine: _core.Engine) -> None:
        counters, seen, redone = engine.counters()
        _add(self.redone_at, redone)
        self.count(counters)
        self.seen.update(seen)
        self.bad += engine.bad_records()

    def absorb(self, other: Tally, task: int | None = 0) -> None:
        """`task` orders tasks that each number their splits from zero. With None, all number them alike."""
        self.count(other.counters.items())
        if other.bad:
            before = () if task is None else (task,)
            self.bad += [((*before, *place), described) for place, described in other.bad]
            self.bad = sorted(self.bad, key=lambda bad: bad[0])[:_KEPT]
        self.seen |= other.seen
        _add(self.redone_at, other.redone_at.items())
        _add(self.redone, other.redone.items())
        self.verdicts |= other.verdicts

    def check_bad_records(self, limit: int) -> None:
        """Each task keeps to the limit by itself; together they may still pass it."""
        if self.counters["bad_records"] > limit:
            bad = self.bad[min(limit, len(self.bad) - 1)][1]
            raise record_error(bad, None, Message(" (one more than `max_bad_records={}`)", limit))

    def bad_records(self) -> list[BadRecord]:
        return [BadRecord(bad.path, bad.line, bad.record, str(bad.cause)) for _, bad in self.bad]
