"""Prints results as plain text or as one Markdown table."""

from collections.abc import Iterator

from .results import Results, Series
from .row import Row
from .task import MB

HEADINGS = ("engine", "best", "median", "CPU", "peak memory", "vs fastest peer")


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def cells(name: str, results: Results) -> list[str]:
    series = results.series[name]
    if not series.measured:
        return [name, *["-"] * (len(HEADINGS) - 1)]
    fastest = min((peer.seconds for peer in results.measured()), default=None)
    ratio = "-" if fastest is None else f"{fastest / series.seconds:.2f}x"
    times = map(duration, (series.seconds, series.median, series.cpu))
    return [name, *times, f"{series.memory / MB:.0f} MB", ratio]


def remark(series: Series) -> str:
    if series.failed:
        return f"FAILED: {series.failed}"
    return f"skipped: {series.skipped}" if series.skipped else series.samples[-1].note


def verdicts(row: Row, results: Results) -> Iterator[str]:
    yield from (target.judge(results) for target in row.targets)
    digests = {name: series.digests for name, series in results.series.items() if series.digests}
    if not results.agree:
        found = (f"{name} {'/'.join(digest[:8] for digest in each)}" for name, each in digests.items())
        yield f"OUTPUTS DIFFER in {row.comparison.text}: {', '.join(found)}"
    elif len(digests) > 1:
        yield f"same {row.comparison.text}"


class Plain:
    def __init__(self) -> None:
        self._line(list(HEADINGS), "")

    def _line(self, cells: list[str], remark: str) -> None:
        figures = "".join(
            cell.rjust(max(len(heading), 9) + 2)
            for cell, heading in zip(cells[1:], HEADINGS[1:], strict=True)
        )
        print(f"  {cells[0]:<14}{figures}  {remark}".rstrip())

    def skip(self, row: Row, reason: str) -> None:
        print(f"{row.name}\n  skipped: {reason}")

    def show(self, row: Row, results: Results) -> None:
        print(row.name)
        for name, series in results.series.items():
            self._line(cells(name, results), remark(series))
        for verdict in verdicts(row, results):
            print(f"  > {verdict}")


class Markdown:
    def __init__(self) -> None:
        self._line("row", *HEADINGS, "targets and notes")
        self._line("---", "---", *["--:"] * (len(HEADINGS) - 1), "---")

    def _line(self, *cells: str) -> None:
        print("|", " | ".join(cell.replace("|", r"\|") for cell in cells), "|")

    def skip(self, row: Row, reason: str) -> None:
        self._line(row.name, *["-"] * len(HEADINGS), f"skipped: {reason}")

    def show(self, row: Row, results: Results) -> None:
        for name, series in results.series.items():
            title, notes = (row.name, verdicts(row, results)) if name == "rmr" else ("", ())
            self._line(title, *cells(name, results), "; ".join(filter(None, [remark(series), *notes])))
