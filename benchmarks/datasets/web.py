"""A site's request log and its users' posts. A few lines of each are not ASCII."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from .recipe import Rng, zipf
from .words import english

OPENED = datetime(2024, 2, 26)
CLIENTS = (
    "Mozilla/5.0 (Windows NT 10.0; x64) Chrome/126.0",
    "Wget/1.21.4",
    "bingbot/2.0.1",
    "Mozilla/5.0 (Android) Firefox/127.0",
)
LONGEST_POST = 29


def requests(rng: Rng, lines: np.ndarray) -> Iterator[str]:
    """The combined log format, in time order, at five requests in two seconds."""
    n = len(lines)
    columns = (
        lines * 2 // 5,
        zipf(rng, 200_000, n),
        rng.choice(["GET", "POST", "HEAD"], n, p=[0.85, 0.12, 0.03]),
        zipf(rng, 30_000, n),
        rng.choice(["", "?src=1", "?src=2"], n, p=[4 / 6, 1 / 6, 1 / 6]),
        rng.choice([200, 304, 404, 500], n, p=[0.8, 0.1, 0.08, 0.02]),
        rng.integers(100, 90_000, n),
        zipf(rng, len(CLIENTS), n),
    )
    for second, host, method, page, query, status, size, client in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        address = ".".join(map(str, (10, *host.to_bytes(3, "big"))))
        stamp = f"{OPENED + timedelta(seconds=second):%d/%b/%Y:%H:%M:%S} +0000"
        request = f"{method} /{'menú' if page % 100 == 99 else 'item'}/{page}{query} HTTP/1.1"
        sent = "-" if status == 304 else size
        yield f'{address} - - [{stamp}] "{request}" {status} {sent} "-" "{CLIENTS[client]}"'


def posts(rng: Rng, lines: np.ndarray) -> Iterator[str]:
    """JSON with a nested object, a score that may be null, and tags that may be missing."""
    n, words = len(lines), english()
    columns = (
        lines,
        zipf(rng, 100_000, n),
        rng.integers(-5, 200, n),
        words[zipf(rng, 2000, 3 * n)].reshape(n, -1),
        rng.choice(4, n, p=[0.1, 0.3, 0.3, 0.3]),
        words[zipf(rng, 50_000, LONGEST_POST * n)].reshape(n, -1),
        rng.integers(10, LONGEST_POST + 1, n),
    )
    for number, author, score, tags, tag_count, text, length in zip(
        *(column.tolist() for column in columns), strict=True
    ):
        post = {
            "id": number,
            "author": {"name": f"u{author}", "verified": author % 5 == 0},
            "score": score or None,
        }
        if tag_count:
            post["tags"] = tags[:tag_count]
        post["text"] = " ".join(text[:length]).capitalize() + (" 🎉" if number % 70 == 0 else ".")
        yield json.dumps(post)
