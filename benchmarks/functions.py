"""The user's functions in the Python jobs. Every engine runs these same ones."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

VISIT_GAP = 1800
RANK_UNIT = 10**9  # Ranks are fixed-point integers, so that every engine gets the same digits.


def words(line: str) -> list[tuple[str, int]]:
    return [(word, 1) for word in line.split()]


def yield_words(line: str) -> Iterator[tuple[str, int]]:
    for word in line.split():
        yield word, 1


def file_words(file: tuple[str, str]) -> list[tuple[str, int]]:
    return words(file[1])


def add_up(key: object, values: Iterable[int]) -> int:
    """`sum`, in a form that the engine cannot recognise."""
    return sum(values)


def clicks(line: str) -> list[tuple[str, tuple[int, str]]]:
    user, stamp, page, _ = line.split("\t")
    return [(user, (int(stamp), page))]


def visits(user: str, clicks: Iterable[tuple[int, str]]) -> int:
    """Counts runs of clicks with no long gap, which no combiner can do."""
    stamps = sorted(stamp for stamp, _ in clicks)
    return 1 + sum(later - earlier > VISIT_GAP for earlier, later in pairwise(stamps))


def page_hours(line: str) -> list[tuple[tuple[str, int], int]]:
    _, stamp, page, _ = line.split("\t")
    return [((page, int(stamp) // 3600), 1)]


def kibibytes(line: str) -> list[tuple[str, float]]:
    """These floats add up exactly, so the order of a peer's additions cannot show."""
    user, _, _, size = line.split("\t")
    return [(user, int(size) / 1024)]


def requests(line: str) -> list[tuple[str, dict[str, Any]]]:
    user, _, page, size = line.split("\t")
    return [(user, {"page": page, "size": int(size)})]


def largest_page(user: str, requests: Iterable[dict[str, Any]]) -> str:
    return max((request["size"], request["page"]) for request in requests)[1]


def whole_line(line: str) -> list[tuple[str, int]]:
    return [(line.replace("\t", " "), 1)]


def large_requests(line: str) -> list[tuple[str, int]]:
    _, _, page, text = line.split("\t")
    size = int(text)
    return [(page, size)] if size > 20_000 else []


def page_sizes(record: dict[str, Any]) -> list[tuple[str, int]]:
    return [(record["page"], int(record["size"]))]


def one_per_key(pair: tuple[str, str]) -> list[tuple[str, int]]:
    return [(pair[0], 1)]


def click_time(line: str) -> int:
    return int(line.split("\t")[1])


def edge(line: str) -> tuple[int, int]:
    source, target = line.split("\t")
    return int(source), int(target)


def first_rank(node: tuple[int, list[int]]) -> tuple[int, int]:
    return node[0], RANK_UNIT


def rank_shares(node: tuple[int, tuple[list[int], int]]) -> list[tuple[int, int]]:
    targets, rank = node[1]
    share = rank // len(targets)
    return [(target, share) for target in targets]


def damp(total: int) -> int:
    return (15 * RANK_UNIT + 85 * total) // 100


def next_rank(node: int, shares: Iterable[int]) -> int:
    return damp(sum(shares))
