"""How finely a job's input is cut, and among how many threads."""

from __future__ import annotations

# Tests set this to cut their inputs at every possible place.
SPLIT_BYTES: int | None = None
# Below this, starting threads costs more than they save.
_THREADS_FROM = 128 << 10
# Each thread has a fixed cost, so the best count grows as the square root of the input in these units.
_THREAD_UNIT = 32 << 10
ARRAY_SPLIT = 4 << 20


def for_functions(known_bytes: int, workers: int) -> tuple[int, int]:
    """The size of a split, and of the first from a source whose size is unknown.

    A function may be slow, so even a tiny input is shared out.
    """
    return SPLIT_BYTES or max(min(known_bytes // (16 * max(workers, 1)), 512 << 10), 1), SPLIT_BYTES or 1


def for_engine(known_bytes: int, workers: int, largest: int = 256 << 10) -> tuple[int, int]:
    """The same where no function is called. These splits stay in cache."""
    size = SPLIT_BYTES or max(min(known_bytes // (16 * max(workers, 1)), largest), 64 << 10)
    return size, size


def threads(expected_bytes: int | None, workers: int) -> int:
    if expected_bytes is None or SPLIT_BYTES:
        return max(workers, 1)
    if expected_bytes < _THREADS_FROM:
        return 0
    return max(min(workers, int((expected_bytes / _THREAD_UNIT) ** 0.5)), 1)
