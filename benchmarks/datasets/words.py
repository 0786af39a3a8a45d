"""Lines of words."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from .recipe import SEED, Rng, Shape, zipf

PER_LINE = 12
BY_FREQUENCY = "etaoinshrdlcumwfgypbvkjxqz"
HAN = "".join(map(chr, range(0x4E00, 0x5A00)))


def _spell(rng: Rng, alphabet: str, lengths: np.ndarray) -> np.ndarray:
    weights = 1 / (np.arange(len(alphabet)) + 3)
    letters = "".join(rng.choice(list(alphabet), lengths.sum(), p=weights / weights.sum()).tolist())
    ends = np.cumsum(lengths).tolist()
    return np.array([letters[start:end] for start, end in zip([0, *ends], ends, strict=False)], object)


@cache
def english() -> np.ndarray:
    """A million words, longer as they get rarer."""
    rng = np.random.default_rng(SEED)
    lengths = rng.normal(1.5 + np.log(np.arange(1_000_000) + 2) / 2, 2)
    return _spell(rng, BY_FREQUENCY, lengths.clip(1, 30).astype(int))


def few() -> np.ndarray:
    return np.array(["error", "info", "warn", "debug", "ok", "trace", "fatal", "retry"], object)


@cache
def mixed_case() -> np.ndarray:
    """Some words capitalised, some accented, some followed by punctuation."""
    forms = (str, str.title, str, "{},".format, str, str.upper, "É{}".format, "{}.".format)
    return np.array([forms[rank % len(forms)](word) for rank, word in enumerate(english())], object)


@cache
def long() -> np.ndarray:
    rng = np.random.default_rng(SEED)
    return _spell(rng, BY_FREQUENCY, rng.integers(40, 160, 200_000))


@cache
def chinese() -> np.ndarray:
    rng = np.random.default_rng(SEED)
    return _spell(rng, HAN, rng.choice([1, 2, 3, 4], 300_000, p=[0.15, 0.6, 0.15, 0.1]))


def _join(words: np.ndarray) -> Iterable[str]:
    return map(" ".join, words.reshape(-1, PER_LINE).tolist())


def prose(vocabulary: Callable[[], np.ndarray]) -> Shape:
    def shape(rng: Rng, lines: np.ndarray) -> Iterable[str]:
        words = vocabulary()
        return _join(words[zipf(rng, len(words), len(lines) * PER_LINE)])

    return shape


def all_distinct(rng: Rng, lines: np.ndarray) -> Iterable[str]:
    serials = np.arange(lines[0] * PER_LINE, (lines[-1] + 1) * PER_LINE, dtype=np.uint64)
    scrambled = serials * np.uint64(0x9E3779B97F) % np.uint64(1 << 44)  # An odd factor: no two collide.
    return _join(np.array([f"{number:011x}" for number in scrambled.tolist()], object))
