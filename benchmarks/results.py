"""The figures that runs produce."""

import statistics
from dataclasses import dataclass, field
from typing import NamedTuple


class Sample(NamedTuple):
    seconds: float
    cpu: float
    memory: int
    note: str


@dataclass
class Series:
    """One contender's runs of one row."""

    samples: list[Sample] = field(default_factory=list)
    digests: set[str] = field(default_factory=set)
    skipped: str = ""
    failed: str = ""

    @property
    def measured(self) -> bool:
        return bool(self.samples) and not self.failed

    @property
    def seconds(self) -> float:
        return min(sample.seconds for sample in self.samples)

    @property
    def median(self) -> float:
        return statistics.median(sample.seconds for sample in self.samples)

    @property
    def cpu(self) -> float:
        return min(sample.cpu for sample in self.samples)

    @property
    def memory(self) -> int:
        return max(sample.memory for sample in self.samples)


@dataclass
class Results:
    """Every contender's runs of one row."""

    series: dict[str, Series]
    peers: tuple[str, ...]

    def measured(self, names: tuple[str, ...] = ()) -> list[Series]:
        """Those of `names`, by default of the peers, that have figures."""
        found = (self.series.get(name) for name in names or self.peers)
        return [series for series in found if series and series.measured]

    @property
    def agree(self) -> bool:
        return len(set().union(*(series.digests for series in self.series.values()))) <= 1

    @property
    def sound(self) -> bool:
        return self.agree and not any(series.failed for series in self.series.values())
