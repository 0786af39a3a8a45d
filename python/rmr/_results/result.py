"""What a job returns."""

from __future__ import annotations

import itertools
import types

from rmr._base.errors import require, shown
from rmr._base.messages import Message
from rmr._base.options import whole

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any, Generic

    from matplotlib.axes import Axes
    from numpy.typing import NDArray
    from typing_extensions import Self, TypeVar

    from rmr._base.errors import Described
    from rmr._base.explanation import Explanation
    from rmr._base.tally import BadRecord, Tally
    from rmr._results.stored import Stored
    from rmr._results.views.display import Display

    Record = TypeVar("Record", covariant=True, default=Any)
    Key = TypeVar("Key")
    Value = TypeVar("Value")
else:
    Record = "Record"

    class Generic:
        """Stands in for that of `typing`, which is slow to import."""

        __class_getitem__ = classmethod(types.GenericAlias)


class Result(Generic[Record]):
    """A finished job's records, which are read from disk as they are needed.

    `files` are the part files, if there was an output. `counters` maps names to integers, `bad_records`
    lists the first 1,000 records that were skipped, and `seconds` gives each phase's time. `reused` says
    whether `reuse` found the job done. A `Result` can be another job's input. What it keeps in `tmp_dir` goes
    at `close()`, at collection, or at exit.
    """

    __module__ = "rmr"

    def __init__(
        self,
        job: str,
        stored: Stored,
        length: int,
        files: list[str],
        tally: Tally,
        seconds: dict[str, float],
        explanation: Explanation,
    ) -> None:
        self.files = files
        self.counters = tally.counters
        self.bad_records: list[BadRecord] = tally.bad_records()
        self.seconds = seconds
        self.reused = False
        self._job, self._store, self._length, self._explanation = job, stored, length, explanation
        if self.bad_records:
            _warn_of_bad_records(self.counters["bad_records"], tally.bad[0][1])

    def _stored(self) -> Stored:
        self._store.check()
        return self._store

    def __iter__(self) -> Iterator[Record]:
        return iter(self._store)

    def __len__(self) -> int:
        return self._length

    def head(self, n: int = 10) -> list[Record]:
        """The first `n` records."""
        return list(itertools.islice(self, whole("n", n, 0)))

    def top(
        self, n: int = 10, key: Callable[[Record], Any] | str | int | Sequence[str | int] | None = None
    ) -> list[Record]:
        """The `n` pairs with the largest values, largest first, ties in key order. Reads every record once.

        With `key`, a function or columns, the largest records of any kind, ties in their own order. None and
        NaN count as the smallest.

        >>> rmr.wordcount(rmr.records(["b a c b"])).top(2)
        [('b', 2), ('a', 1)]
        """
        from rmr._results import ranking

        count = whole("n", n, 0)
        return self._top(count, "top") if key is None else ranking.top_by(self._store, count, key)

    def _top(self, n: int, method: str) -> list[Any]:
        from rmr._results import ranking

        return ranking.top(self._store, n, method, are_printed=self._job == "streaming")

    def to_dict(self: Result[tuple[Key, Value]]) -> dict[Key, Value]:
        """All pairs, in memory. Raises ValueError if a key repeats."""
        pairs = dict(self._store.pairs("to_dict"))
        if len(pairs) < len(self):
            seen: set[Any] = set()
            repeated = next(key for key, _ in self if key in seen or seen.add(key))  # type: ignore[func-returns-value]
            # Python takes the two passes of a clock that goes back for one time, though they are an hour
            # apart.
            is_local_time = any(
                getattr(part, "fold", 0) for part in (repeated if isinstance(repeated, tuple) else [repeated])
            )
            advice = (
                "as the clocks went back; convert the keys to UTC, or"
                if is_local_time
                else "so a dict would lose records;"
            )
            raise ValueError(f"the key {shown(repeated)} repeats, {advice} use list(result)")
        return pairs

    def to_numpy(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The pairs as two arrays, `keys, values`, in memory.

        Numbers, booleans and NumPy's times get their own type of array, and values that are arrays of one
        shape become rows. Anything else, strings too, gives an array of objects.

        >>> rmr.wordcount(rmr.records(["b a b"])).to_numpy()
        (array(['a', 'b'], dtype=object), array([1, 2]))
        """
        from rmr._results.views import frames

        return frames.to_numpy(self._store)

    def to_pandas(self) -> Any:
        """A DataFrame with columns `key` and `value` for pairs, a dict's own fields, or else `value` alone.

        >>> rmr.wordcount(rmr.records(["b a b"])).to_pandas()
          key  value
        0   a      1
        1   b      2
        """
        from rmr._results.views import frames

        return frames.to_pandas(self._store)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets Polars, DuckDB and PyArrow read the result directly, a batch at a time."""
        return self._stored().arrow_stream()

    def plot(self, n: int = 20, *, ax: Axes | None = None) -> Axes:
        """Draws `top(n)` as horizontal bars, on `ax` or in a new figure, and returns the matplotlib Axes.

        Scripts such as Chinese need a font for them to be installed.
        """
        from rmr._results import ranking
        from rmr._results.views import plot

        require("matplotlib.pyplot", "notebook", "plot()")
        pairs = self._top(whole("n", n, 1), "plot")
        if self._job == "streaming":
            pairs = [(key, ranking.printed_number(value)) for key, value in pairs]
        return plot.bars(pairs, f"{self._job}: top {len(pairs):,} of {len(self):,}", ax)

    def _display(self) -> Display:
        from rmr._results.views.display import Display

        return Display(
            self._job,
            self._store,
            self._length,
            self.counters,
            self.seconds,
            self._explanation.summary(),
            self.reused,
        )

    def __repr__(self) -> str:
        return self._display().as_text()

    def _repr_html_(self) -> str:
        return self._display().as_html()

    def report(self) -> str:
        """The counters, as Hadoop prints them, and a line of `explain()`."""
        from rmr._results.views.report import report

        return "\n".join(filter(None, [report(self.counters), self._explanation.summary()]))

    def explain(self) -> str:
        """Which functions were compiled, why others were not, what CPython redid, and where the job ran."""
        return str(self._explanation)

    def close(self) -> None:
        """Frees what the result keeps in `tmp_dir`. The output stays."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError(
            "a Result cannot be pickled; use to_dict() or list(result), or pass it to a job as input"
        )


def _warn_of_bad_records(count: int, first: Described) -> None:
    place = first.path if first.line is None else f"{first.path}, line {first.line}"
    template = "skipped {} bad record{}<; see Result.bad_records|>. The first is at {}: {}"
    warn(Message(template, count, "" if count == 1 else "s", place, first.cause))


def warn(message: Message) -> None:
    """As from the line that called the job."""
    import sys
    import warnings

    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("rmr."):
        level, frame = level + 1, frame.f_back
    try:
        warnings.warn(message, stacklevel=level)
    except ValueError:
        # Standard error is closed.
        pass
