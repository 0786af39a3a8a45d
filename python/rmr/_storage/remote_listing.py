"""Finds the files that a URL or pattern names, by the rules that hold on a disk."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from typing import NamedTuple

from rmr._storage import globs, urls
from rmr._storage.remote import Place, Remote
from rmr._storage.stores.base import FOLDER, Entry, by_folder
from rmr._storage.stores.requests import for_each

_GONE = "The input is a broken link, or was just removed"


class File(NamedTuple):
    place: Place
    # Its `version` changes whenever the file does.
    entry: Entry


class Tree:
    """The stores as one job sees them, for `globs.match`. No folder is listed twice."""

    join = staticmethod(Place.child)
    each = staticmethod(for_each)

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self._listed: dict[Place, dict[str, Entry]] = {}
        # The folders whose listings include all depths.
        self._whole: set[Place] = set()
        self._described: dict[Place, Entry | None] = {}

    def expand(self, url: str) -> list[File]:
        """The files and folders that a URL or pattern names."""
        denial = None
        try:
            if found := self._named(self._remote.at(url)):
                return found
        except PermissionError as error:
            # A store may deny a name that it does not have.
            denial = error
        patterns = [one for one in globs.alternatives(url) if one != url or _steps(self._remote.at(one))[1]]
        matches = {
            file.place.url + "/" * file.entry.is_folder: file
            for each in for_each(self._match, patterns)
            for file in each
        }
        if not matches:
            cause = "No file or directory matches the input; check the URL and storage_options"
            raise denial or FileNotFoundError(errno.ENOENT, cause, url)
        return _outermost([*matches.values()])

    def _named(self, place: Place) -> list[File]:
        folder = place.as_folder()
        asked = place if _is_web(place) else folder
        entry = self._describe(asked)
        # The slash chooses between an object and a folder of one name.
        if entry and not entry.is_folder and folder != place and folder.store.is_flat and self._list(folder):
            entry = FOLDER
        return [File(folder if entry.is_folder else asked, entry)] if entry else []

    def _match(self, pattern: str) -> list[File]:
        place = self._remote.at(pattern)
        start, steps = _steps(place)
        if not steps:
            return self._named(place)
        if "**" in steps[:1] and start.store.is_flat:
            self._list_whole(start)
        found = []
        for match in globs.match(self, start, steps):
            folder, name = _parent(match)
            listed = self._listed.get(folder, {})
            # In an object store, one name may be both a file and a folder.
            entries = [listed[key] for key in (name, f"{name}/") if key in listed and match.path]
            found += [File(match, entry) for entry in entries or filter(None, [self._describe(match)])]
        return self._resolved(found)

    def holds(self, folder: Place, name: str) -> bool:
        if not self._is_folder(folder):
            return False
        if globs.is_pattern(name) or folder in self._listed:
            return name in self._list(folder) or f"{name}/" in self._list(folder)
        return self._describe(folder.child(name)) is not None

    def entries(self, folder: Place) -> list[tuple[str, bool]]:
        listed = self._list(folder) if self._is_folder(folder) else {}
        return [(name.removesuffix("/"), entry.is_folder) for name, entry in listed.items()]

    def names_in(self, url: str) -> list[str]:
        return [name for name, _ in self.entries(self._remote.at(url).as_folder())]

    def _is_folder(self, place: Place) -> bool:
        folder, name = _parent(place)
        listed = self._listed.get(folder, {})
        if place in self._listed or f"{name}/" in listed:
            return True
        if name in listed and listed[name].size is not None:
            return False
        # A prefix that holds nothing lists as empty.
        if name not in listed and (place.store.is_flat or _is_web(place)):
            return True
        return (self._describe(place) or Entry(0)).is_folder

    def _describe(self, place: Place) -> Entry | None:
        if place not in self._described:
            self._described[place] = place.describe()
        return self._described[place]

    def _list(self, folder: Place) -> dict[str, Entry]:
        if folder not in self._listed:
            self._listed[folder] = folder.entries()
        return self._listed[folder]

    def _list_whole(self, top: Place) -> None:
        """Lists all of a flat store's folder at once."""
        if top in self._whole:
            return
        found = top.entries(deep=True).items()
        folders = by_folder((f"/{name.removesuffix('/')}", entry) for name, entry in found)
        listed = {top._replace(path=top.path + path): entries for path, entries in folders.items()}
        self._listed.update(listed)
        self._whole.update(listed)

    def _resolved(self, files: list[File]) -> list[File]:
        """With what each link leads to, and each size that a listing left out."""
        unknown = [file.place for file in files if file.entry.size is None]
        described = dict(zip(unknown, for_each(self._describe, unknown), strict=True))
        for place in (place for place, entry in described.items() if entry is None):
            raise FileNotFoundError(errno.ENOENT, _GONE, place.url)
        return [File(place, (entry.size is None and described[place]) or entry) for place, entry in files]

    def _children(self, folder: Place) -> list[File]:
        listed = self._list(folder).items()
        # A folder that is gone lists as empty too.
        if not listed and not folder.store.is_flat and not folder.describe():
            raise FileNotFoundError(errno.ENOENT, _GONE, folder.url)
        children = [
            File(folder.child(name.removesuffix("/")), one)
            for name, one in listed
            if not globs.is_hidden(name)
        ]
        return sorted(self._resolved(children), key=_order)

    def _load(self, top: Place) -> None:
        """Lists the folders below this one, many at once, as far as no link is crossed."""
        if top.store.is_flat:
            return self._list_whole(top)
        level = [top]
        while level := [folder for folder in level if folder not in self._whole]:
            for_each(self._children, level)
            self._whole.update(level)
            names = ((folder, name) for folder in level for name in self._list(folder))
            level = [
                folder.child(name[:-1])
                for folder, name in names
                if name[-1] == "/" and not globs.is_hidden(name)
            ]

    def files(self, matches: list[File]) -> list[File]:
        """Each file in what `expand` returned, in order."""
        for_each(self._load, [place for place, entry in matches if entry.is_folder])
        found: list[File] = []
        for match in matches:
            found += self._walk(match.place, [], set(), None) if match.entry.is_folder else [match]
        return found

    def _walk(self, folder: Place, above: list[str], seen: set[str], real: str | None) -> Iterator[File]:
        real = folder.ask(lambda store: store.real(folder.path)) if real is None else real
        # However links lead to a folder, it is read once, and a link upwards is not followed.
        if real in seen or any(one.startswith(f"{real}/") for one in above):
            return
        seen.add(real)
        self._load(folder)
        for child in self._children(folder):
            name = _parent(child.place)[1]
            if child.entry.is_folder:
                is_link = f"{name}/" not in self._list(folder)
                yield from self._walk(
                    child.place, [*above, real], seen, None if is_link else f"{real}/{name}"
                )
            else:
                yield child


def _is_web(place: Place) -> bool:
    """There a final slash is part of a name, and a folder may answer only to the name that has one."""
    return urls.protocol(place.root) in ("http", "https")


def _parent(place: Place) -> tuple[Place, str]:
    path, _, name = place.path.rpartition("/")
    return place._replace(path=path), name


def _steps(pattern: Place) -> tuple[Place, list[str]]:
    """The folder that holds a pattern's first wildcard, and the names from there on."""
    scheme, _, authority = pattern.root.partition("://")
    # Where a URL has no host, its first name may be a pattern too. The stand-in for credentials is none.
    if globs.is_pattern(authority) and "@" not in authority and not urls.has_host(pattern.root):
        pattern = pattern._replace(root=f"{scheme}:/", path=f"/{authority}{pattern.path}")
    names = pattern.path.rstrip("/").split("/")
    first = next((at for at, name in enumerate(names) if globs.is_pattern(name)), len(names))
    return pattern._replace(path="/".join(names[:first])), names[first:]


def _order(file: File) -> str:
    """With its slash, a folder sorts as the paths of its files do."""
    return file.place.root + file.place.path + "/" * file.entry.is_folder


def _match_order(file: File) -> tuple[str, str, bool]:
    """That of `globs.outermost`."""
    return file.place.outer, f"{file.place.root}{file.place.path}/", file.entry.is_folder


def _outermost(matches: list[File]) -> list[File]:
    """Sorted, less those beneath a folder, which is read whole."""
    kept: list[File] = []
    for file in sorted(matches, key=_match_order):
        last = kept[-1] if kept and kept[-1].entry.is_folder else None
        if not (last and last.place.outer == file.place.outer and _order(file).startswith(_order(last))):
            kept.append(file)
    return kept
