"""One number a line."""

from collections.abc import Iterable

import numpy as np

from .recipe import Rng

DECIMALS = 3


def uniform(rng: Rng, lines: np.ndarray) -> np.ndarray:
    return rng.integers(-(2**31), 2**31, len(lines))


def ascending(rng: Rng, lines: np.ndarray) -> np.ndarray:
    return 10**8 + lines * 16 + rng.integers(0, 16, len(lines))


def descending(rng: Rng, lines: np.ndarray) -> np.ndarray:
    return 10**9 - ascending(rng, lines)


def equal(rng: Rng, lines: np.ndarray) -> np.ndarray:
    return np.full(len(lines), 123_456_789)


def repeated(rng: Rng, lines: np.ndarray) -> np.ndarray:
    return rng.integers(100, 1000, len(lines)) * 1_000_003


def clustered(rng: Rng, lines: np.ndarray) -> np.ndarray:
    centres = rng.choice([-(10**15), 10**6, 1_700_000_000, 1_700_500_000, 10**17], len(lines))
    return centres + rng.normal(0, 20_000, len(lines)).astype(np.int64)


def heavy_tailed(rng: Rng, lines: np.ndarray) -> np.ndarray:
    return (rng.pareto(0.4, len(lines)) * 1000).clip(0, 1e18).astype(np.int64)


def full_width(rng: Rng, lines: np.ndarray) -> np.ndarray:
    return rng.integers(-(2**63), 2**63, len(lines))


def floats(rng: Rng, lines: np.ndarray) -> Iterable[str]:
    """As Python prints them, so with any number of places."""
    return map(repr, rng.uniform(1, 1e6, len(lines)).tolist())


def decimal(rng: Rng, lines: np.ndarray) -> Iterable[str]:
    return (f"{number / 10**DECIMALS:.{DECIMALS}f}" for number in uniform(rng, lines).tolist())
