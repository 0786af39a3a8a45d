"""What rmr must reach in a row."""

from collections.abc import Callable, Mapping
from statistics import geometric_mean
from typing import NamedTuple

from .results import Results, Series
from .task import MB


class Target(NamedTuple):
    """A figure worked out from rmr's runs and those of `others`, and the bound on it."""

    text: str
    figure: Callable[[Series, list[Series]], float]
    unit: str
    met: Callable[[float], bool] | None = None
    others: tuple[str, ...] | None = None
    """Contenders that the figure needs: `()` for the row's peers, `None` for none."""

    def judge(self, results: Results) -> str:
        rmr = results.series["rmr"]
        others = [] if self.others is None else results.measured(self.others)
        if not rmr.measured or (self.others is not None and not others):
            return f"{self.text}: not measured"
        figure = self.figure(rmr, others)
        verdict = "" if self.met is None else ", met" if self.met(figure) else ", MISSED"
        return f"{self.text}: {figure:.2f}{self.unit}{verdict}"


class Overall(NamedTuple):
    """rmr's speed over the fastest of `others`, across rows: its geometric mean, and its worst row."""

    text: str
    others: tuple[str, ...]
    mean: float | None = None
    worst: float | None = None

    def judge(self, rows: Mapping[str, Results]) -> str:
        ratios = {
            name: min(other.seconds for other in others) / results.series["rmr"].seconds
            for name, results in rows.items()
            if results.series["rmr"].measured and (others := results.measured(self.others))
        }
        if not ratios:
            return f"against {self.text}: not measured"
        slowest = min(ratios, key=ratios.__getitem__)
        ran = [name for name in self.others if any(results.measured((name,)) for results in rows.values())]
        return (
            f"against {self.text} ({', '.join(ran)}), in {len(ratios)} of {len(rows)} rows: "
            f"geometric mean {_beside(geometric_mean(ratios.values()), self.mean)}; "
            f"worst, {slowest}, {_beside(ratios[slowest], self.worst)}"
        )


def _beside(ratio: float, least: float | None) -> str:
    verdict = "" if least is None else f" (at least {least:g}x, {'met' if ratio >= least else 'MISSED'})"
    return f"{ratio:.2f}x{verdict}"


def faster(times: float, *than: str) -> Target:
    """At least `times` the speed of the fastest of `than`, by default of the peers."""
    return Target(
        f"at least {times:g}x {' and '.join(than) or 'the fastest peer'}",
        lambda rmr, others: min(other.seconds for other in others) / rmr.seconds,
        "x",
        lambda figure: figure >= times,
        than,
    )


def within(times: float, quantity: str, *of: str) -> Target:
    """At most `times` the largest `quantity` (seconds, cpu or memory) among `of`."""
    label = {"seconds": "time", "cpu": "CPU time", "memory": "memory"}[quantity]
    return Target(
        f"at most {times:g}x the {label} of {' or '.join(of)}",
        lambda rmr, others: getattr(rmr, quantity) / max(getattr(other, quantity) for other in others),
        "x",
        lambda figure: figure <= times,
        of,
    )


def under_milliseconds(limit: float) -> Target:
    return Target(f"under {limit:g} ms", lambda rmr, _: rmr.seconds * 1000, " ms", lambda ms: ms < limit)


def under_megabytes(limit: float) -> Target:
    return Target(f"at most {limit:g} MB", lambda rmr, _: rmr.memory / MB, " MB", lambda mb: mb <= limit)


def serial_share(one_worker: str) -> Target:
    """Amdahl's serial fraction, from rmr on two workers and the contender `one_worker`."""
    return Target(
        "serial share",
        lambda rmr, others: 100 * (2 * rmr.seconds / others[0].seconds - 1),
        "%",
        others=(one_worker,),
    )
