"""One line of the benchmark: an input, the contenders, and what rmr must reach."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from . import compare
from .targets import Overall, Target
from .task import Setup

FLOOR = "floor"
"""The reference that writes nothing, so has no output to compare."""


@dataclass(frozen=True)
class Row:
    name: str
    inputs: Sequence[str]
    rmr: Setup
    peers: Mapping[str, Setup] = field(default_factory=dict)
    targets: Sequence[Target] = ()
    references: Mapping[str, Setup] = field(default_factory=dict)
    """Run beside the peers but not rivals: rmr with other options, or the floor."""
    comparison: compare.Comparison = compare.BYTES
    scale: float = 1.0
    overall: Sequence[Overall] = ()
    """Judged at the end, over all the rows that share them."""

    @property
    def contenders(self) -> dict[str, Setup]:
        return {"rmr": self.rmr, **self.references, **self.peers}
