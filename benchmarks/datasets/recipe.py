"""What the makers of inputs share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

SEED = 1
BATCH = 100_000
FILE = "data.txt"


class Order(NamedTuple):
    """A request to fill `folder` with an input at `scale`."""

    folder: Path
    scale: float
    get: Callable[[str, float], Path]

    def count(self, at_full_scale: int) -> int:
        return max(1, round(at_full_scale * self.scale))

    def source(self, name: str) -> Path:
        """The file of another input, at the same scale."""
        return self.get(name, self.scale) / FILE


Recipe = Callable[[Order], object]
Rng = np.random.Generator
Shape = Callable[[Rng, np.ndarray], Iterable[object]]
"""Gives one line for each of a batch of line numbers."""


def generated(lines: int, shape: Shape) -> Recipe:
    def make(order: Order) -> None:
        rng, total = np.random.default_rng(SEED), order.count(lines)
        with (order.folder / FILE).open("w", encoding="utf-8") as file:
            for start in range(0, total, BATCH):
                batch = shape(rng, np.arange(start, min(start + BATCH, total)))
                file.write("\n".join(map(str, batch.tolist() if isinstance(batch, np.ndarray) else batch)))
                file.write("\n")

    return make


def fixed(text: str) -> Recipe:
    return lambda order: (order.folder / FILE).write_text(text)


def zipf(rng: Rng, size: int, count: int) -> np.ndarray:
    """Ranks below `size`, as skewed as the words of a language."""
    cumulative = np.cumsum(np.arange(1, size + 1) ** -1.07)
    return np.searchsorted(cumulative, rng.random(count) * cumulative[-1])
