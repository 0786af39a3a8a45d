"""Counters in Hadoop's layout."""

from __future__ import annotations

from . import _core

# The trailing spaces are Hadoop's.
_ELSEWHERE = {
    "failed_tasks": ("Job Counters ", "Failed tasks"),
    "spilled_records": ("Map-Reduce Framework", "Spilled Records"),
    "bytes_read": ("File Input Format Counters ", "Bytes Read"),
    "bytes_written": ("File Output Format Counters ", "Bytes Written"),
}
_FIRST = ["Job Counters ", "Map-Reduce Framework"]


def _place(name: str) -> tuple[str, str]:
    if name in _core.COUNTERS:
        return _ELSEWHERE.get(name, ("Map-Reduce Framework", name.replace("_", " ").capitalize()))
    group, dot, own = name.partition(".")
    return (group, own) if dot else ("User", name)


def report(counters: dict[str, int]) -> str:
    groups: dict[str, list[str]] = {group: [] for group in _FIRST}
    for name in sorted(counters, key=lambda name: name.startswith("bytes_") and name in _ELSEWHERE):
        group, label = _place(name)
        groups.setdefault(group, []).append(f"\t\t{label}={counters[name]}")
    return "\n".join(
        [
            f"Counters: {len(counters)}",
            *(line for group, lines in groups.items() for line in (f"\t{group}", *lines)),
        ]
    )
