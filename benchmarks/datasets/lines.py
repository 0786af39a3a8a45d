"""Lines to sort, and lines with fields."""

from collections.abc import Iterable

import numpy as np

from .recipe import Rng, Shape, zipf

EVENT_FIELDS = ("user", "time", "page", "size")


def _format(template: str, *columns: np.ndarray) -> Iterable[str]:
    return map(template.format, *(column.tolist() for column in columns))


def random(width: int, prefix: str = "") -> Shape:
    """`width` random characters from "0" to "z"."""

    def shape(rng: Rng, lines: np.ndarray) -> Iterable[str]:
        text = rng.integers(ord("0"), ord("z") + 1, len(lines) * width, np.uint8).tobytes().decode()
        return (prefix + text[start : start + width] for start in range(0, len(text), width))

    return shape


def repeated(rng: Rng, lines: np.ndarray) -> Iterable[str]:
    return _format("worker {:04} finished its task and asked for more", zipf(rng, 1000, len(lines)))


def events(rng: Rng, lines: np.ndarray) -> Iterable[str]:
    """Clicks over a week, skewed in user and page."""
    n = len(lines)
    times, sizes = rng.integers(1_700_000_000, 1_700_600_000, n), rng.integers(100, 90_000, n)
    return _format("u{}\t{}\t/page/{}\t{}", zipf(rng, 500_000, n), times, zipf(rng, 20_000, n), sizes)


def access_log(rng: Rng, lines: np.ndarray) -> Iterable[str]:
    """A web server's log, in time order."""
    n, times = len(lines), (np.datetime64("2024-03-01T00:00:00") + lines // 20).astype(str)
    template = '10.0.{}.{} - - [{}] "GET /catalogue/item/{} HTTP/1.1" {} {} "-" "Mozilla/5.0 (X11; Linux)"'
    hosts, statuses = zipf(rng, 1 << 16, n), rng.choice([200, 304, 404], n, p=[0.9, 0.08, 0.02])
    sizes = rng.integers(100, 90_000, n)
    return _format(template, hosts >> 8, hosts & 255, times, zipf(rng, 200_000, n), statuses, sizes)


def customers(rng: Rng, lines: np.ndarray) -> Iterable[str]:
    return _format("c{}\tregion-{}", lines, rng.integers(0, 200, len(lines)))


def orders(customers: int) -> Shape:
    return lambda rng, lines: _format("c{}\t{}", rng.integers(0, customers, len(lines)), lines)


def edges(nodes: int) -> Shape:
    return lambda rng, lines: _format("{}\t{}", *rng.integers(0, nodes, (2, len(lines))))
