"""Expands patterns, on the local disk or in any other tree of names.

Unlike the standard `glob`, a name that exists is never a pattern, braces are understood, and `**` does not
follow links, so it always ends. Wildcards pass over what jobs keep beside their data: folders that start with
`_`, and markers such as `_SUCCESS`.
"""

from __future__ import annotations

import itertools
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any


class _Disk:
    join = staticmethod(os.path.join)
    # Applies a function to the names in a folder. A store does that to many at once.
    each = staticmethod(map)

    @staticmethod
    def holds(folder: str, name: str) -> bool:
        return os.path.lexists(os.path.join(folder, name))

    @staticmethod
    def entries(folder: str) -> list[tuple[str, bool]]:
        """Each name, and whether `**` goes into it."""
        if not os.path.isdir(folder):
            return []
        with os.scandir(folder) as listing:
            return [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in listing]


def expand(path: str) -> list[str]:
    """The files and directories that an absolute path or pattern names, sorted."""
    if os.path.lexists(path):
        return [path]
    matches: set[str] = set()
    for pattern in alternatives(path):
        drive, rest = os.path.splitdrive(pattern)
        matches.update(match(_Disk, drive + os.sep, [name for name in rest.split(os.sep) if name]))
    return outermost(matches, os.sep)


def outermost(paths: Iterable[str], sep: str) -> list[str]:
    """Sorts paths, less those beneath another: a directory is read whole, so they would be read twice."""
    kept: list[str] = []
    for path in sorted(paths, key=lambda path: os.fsencode(path + sep)):
        if not (kept and path.startswith(kept[-1] + sep)):
            kept.append(path)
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


def is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def _is_marker(name: str) -> bool:
    """Whether rmr, Hadoop, Spark or Parquet's writers leave a file of this name among the parts."""
    return name in ("_SUCCESS", "_metadata", "_common_metadata") or name.startswith(
        ("_started_", "_committed_", "_rmr-")
    )


def is_pattern(name: str) -> bool:
    return any(letter in name for letter in "*?[")


def match(tree: Any, folder: Any, names: list[str]) -> Iterator[Any]:
    """What the steps of a pattern lead to from `folder`, in a tree with the methods of `_Disk`."""
    if not names or names == ["**"]:
        yield folder
        return
    name, *rest = names
    if tree.holds(folder, name):
        yield from match(tree, tree.join(folder, name), rest)
    elif is_pattern(name):
        import fnmatch

        steps = []
        for entry, is_folder in tree.entries(folder):
            is_data = entry.startswith("_") and not (is_folder or rest or _is_marker(entry))
            if is_hidden(entry) and entry[0] != name[0] and not is_data:
                continue
            if is_folder if name == "**" else fnmatch.fnmatchcase(entry, name.replace("[^", "[!")):
                steps.append(tree.join(folder, entry))
        if name == "**":
            yield from match(tree, folder, rest)
        elif not rest:
            yield from steps
            return
        left = names if name == "**" else rest
        for found in tree.each(lambda step: [*match(tree, step, left)], steps):
            yield from found


def fixed_part(pattern: str) -> str:
    """The folders before the first that has a wildcard. The stand-in for a URL's credentials is none."""
    parts = pattern.replace(os.sep, "/").split("/")
    return "/".join(
        itertools.takewhile(
            lambda part: not is_pattern(part.rpartition("@")[2] if part.startswith("***") else part), parts
        )
    )
