"""Expands local patterns.

Unlike the standard `glob`, a name that exists is never a pattern, braces are understood, names that start
with `_` are hidden as in Hadoop, and `**` does not follow links, so it always ends.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


def expand(path: str) -> list[str]:
    """The files and directories that an absolute path or pattern names, sorted."""
    if os.path.lexists(path):
        return [path]
    matches: set[str] = set()
    for pattern in alternatives(path):
        drive, rest = os.path.splitdrive(pattern)
        matches.update(_match(drive + os.sep, [name for name in rest.split(os.sep) if name]))
    # A directory is read whole, so a match beneath another would be read twice.
    kept: list[str] = []
    for match in sorted(matches, key=lambda match: os.fsencode(match + os.sep)):
        if not (kept and match.startswith(kept[-1] + os.sep)):
            kept.append(match)
    return kept


def alternatives(pattern: str) -> list[str]:
    """The patterns that one with `{a,b}` stands for."""
    import re

    innermost = re.search(r"\{([^{}]*,[^{}]*)\}", pattern)
    if not innermost:
        return [pattern]
    before, after = pattern[: innermost.start()], pattern[innermost.end() :]
    return [
        *dict.fromkeys(each for arm in innermost[1].split(",") for each in alternatives(before + arm + after))
    ]


def _match(folder: str, names: list[str]) -> Iterator[str]:
    if not names or names == ["**"]:
        yield folder
        return
    name, *rest = names
    if os.path.lexists(os.path.join(folder, name)):
        yield from _match(os.path.join(folder, name), rest)
    elif any(letter in name for letter in "*?[") and os.path.isdir(folder):
        import fnmatch

        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if entry.name[0] not in "_." or entry.name[0] == name[0]]
        if name == "**":
            yield from _match(folder, rest)
        for entry in entries:
            if name == "**":
                if entry.is_dir(follow_symlinks=False):
                    yield from _match(entry.path, names)
            elif fnmatch.fnmatchcase(entry.name, name.replace("[^", "[!")):
                yield from _match(entry.path, rest) if rest else [entry.path]
