"""An output directory in a store, which is complete exactly when `_SUCCESS` exists.

Parts are written in a hidden folder inside the output. The job that holds the `Claim` removes the old output,
`_SUCCESS` first, moves its parts in, and then moves in a new `_SUCCESS`. A job that was only stalled, and
taken for dead, has nothing left to move, because its successor first empties its folder.
"""

from __future__ import annotations

import contextlib
import errno
import functools
from typing import TYPE_CHECKING, Any

from rmr._base.messages import Message
from rmr._storage import credentials, remote_claim, urls
from rmr._storage.output import SUCCESS, Output, check_replaceable, exists_error, is_job_file, overlap_error
from rmr._storage.remote import Place, Remote
from rmr._storage.stores import requests
from rmr._storage.stores.base import Entry
from rmr._storage.upload import Outbox, Upload

if TYPE_CHECKING:
    from rmr._storage.output import ForEach

_NEW = "new"
# What becomes `_SUCCESS`. Like an unfinished upload, it is hidden, and so no part.
_DONE = ".done"


class RemoteOutput(Output):
    def __init__(
        self, path: str, overwrite: bool, inputs: list[str], options: dict[str, Any], spool: str | None
    ) -> None:
        """`inputs` are URLs. The pieces of uploads wait in the local folder `spool`."""
        options[credentials.SPOOL] = spool
        self._place, self._overwrite = Remote(options).at(urls.admit(path, options)).as_folder(), overwrite
        self._claim = remote_claim.Claim(self._place)
        self._new = self._claim.folder.child(_NEW)
        self.path, self.folder = self._place.url, self._new.url
        # What `close` must take back, and whether it must spare the only whole output that is left.
        self._moved: list[str] = []
        self._keeps_staging = False
        self._refuse_overlap(inputs)
        entry = self._place.describe()
        if entry and not entry.is_folder:
            raise exists_error(
                self.path, "The output is an existing file; name a new directory for the part files"
            )
        self._is_new = entry is None
        if entry:
            self._check()
        self._outbox = Outbox(self._new, self._claim.check)
        try:
            # An output that cannot be written fails the job before any work.
            self._claim.start()
        except BaseException:
            self.close()
            raise

    def _refuse_overlap(self, inputs: list[str]) -> None:
        def identity(place: Place) -> tuple[object, str]:
            store, path = place.ask(lambda store: store.identity(place.path))
            return store, f"{path}/"

        store, output = identity(self._place)
        for url in inputs:
            other, input = identity(self._place.remote.at(url).as_folder())
            if other == store and (input.startswith(output) or output.startswith(input)):
                raise overlap_error(self.path, url)

    def _check(self) -> None:
        top = self._claim.survey()
        if self._claim.saw_commit and not self._overwrite:
            cause = (
                "Another job is finishing this output, or died doing so; pass `overwrite=True` to replace it"
            )
            raise exists_error(self.path, Message(cause))
        self._old_files(top)

    def _old_files(self, top: dict[str, Entry]) -> dict[str, Entry]:
        """Fails unless they may be replaced. `top` is the output's own listing."""
        files = _files(self._place, top)
        own = {name: entry for name, entry in files.items() if entry.size is not None and is_job_file(name)}
        foreign = files.keys() - own.keys() if SUCCESS in own or self._claim.saw_commit else files
        check_replaceable(self.path, [*files], [*foreign], self._overwrite)
        return own

    def write(self, name: str, content: bytes) -> None:
        upload = Upload(self._new.child(name))
        upload.write(content)
        upload.finish()

    def commit(self, for_each: ForEach | None) -> None:
        try:
            self.write(_DONE, b"")
            self._outbox.wait()
            staged = self._new.entries(deep=True).items()
            parts = {
                name: entry.size or 0
                for name, entry in staged
                if not entry.is_folder and name.rpartition("/")[2][0] != "."
            }
            self._claim.take()
            requests.for_each(lambda other: other.child(_NEW).remove_tree(), self._claim.stopped_committers())
            self._replace(self._old_files(self._place.entries()), parts, for_each or requests.for_each)
        except OSError:
            # If another job has taken over, that is the better explanation.
            self._claim.check()
            raise
        self._keeps_staging, self._moved, self._is_new = False, [], False
        with contextlib.suppress(OSError):
            requests.for_each(Place.remove_tree, self._claim.rivals())

    def _replace(self, old: dict[str, Entry], parts: dict[str, int], for_each: ForEach) -> None:
        self._claim.check()
        if SUCCESS in old:
            self._place.child(SUCCESS).remove(old[SUCCESS].version)
        self._keeps_staging, self._moved = bool(old), [] if old else [SUCCESS, *parts]
        requests.for_each(lambda name: self._remove(name, old[name].version), old.keys() - {SUCCESS})
        self._remove_folders([*old], but=[*parts])
        move = functools.partial(_move_in, self._claim.folder, self._place)
        for_each(move, [(name, name, size) for name, size in parts.items()])
        arrived = {name: entry.size for name, entry in _files(self._place).items()}
        if {name: size for name, size in arrived.items() if name in parts or is_job_file(name)} != parts:
            cause = "The output does not hold just the parts that were moved in; run the job again"
            raise OSError(errno.EIO, cause, self.path)
        move((_DONE, SUCCESS, 0))

    def _remove(self, name: str, version: str = "") -> None:
        # After a stall this may be another job's part, and one with the same bytes has the same ETag.
        self._claim.check()
        self._place.child(name).remove(version)

    def _remove_folders(self, files: list[str], but: list[str]) -> None:
        """Removes the emptied folders of these files, unless a file in `but` is to go there."""
        self._place.remove_empty(_folders(files) - _folders(but))

    def close(self) -> None:
        self._outbox.close()
        # The store may be what failed the job, whose own error says more.
        with contextlib.suppress(OSError):
            try:
                was_held = (self._moved or self._keeps_staging) and remote_claim.is_held(self._claim.folder)
                if self._moved and was_held:
                    # If some cannot be removed, the mark must stay to tell whose they are.
                    self._keeps_staging = True
                    self._place.child(SUCCESS).remove()
                    requests.for_each(self._remove, self._moved[1:])
                    self._remove_folders(self._moved, but=[])
                    self._keeps_staging = False
            finally:
                self._claim.give_up()
            if not self._keeps_staging or not was_held:
                self._claim.folder.remove_tree()
            if self._is_new:
                self._place.remove_empty({""})


def _folders(files: list[str]) -> set[str]:
    return {f"/{name[:at]}" for name in files for at, letter in enumerate(name) if letter == "/"}


def _files(output: Place, top: dict[str, Entry] | None = None) -> dict[str, Entry]:
    """The files in an output, and the folders that no job makes, which may be large and are not entered."""
    top = output.entries() if top is None else top
    found = {name: entry for name, entry in top.items() if not name.startswith(remote_claim.STAGING)}
    inner = {name for name in found if name.endswith("/") and is_job_file(f"{name}part-r-00000")}
    if inner and len(inner) == sum(name.endswith("/") for name in found) and output.store.is_flat:
        below = output.entries(deep=True)
    else:
        listings = requests.for_each(lambda name: (name, output.child(name[:-1]).entries(deep=True)), inner)
        below = {name + rest: entry for name, listing in listings for rest, entry in listing.items()}
    files = {
        name: entry
        for name, entry in below.items()
        if f"{name.partition('/')[0]}/" in inner and not entry.is_folder
    }
    return {name: entry for name, entry in found.items() if name not in inner} | files


def _move_in(staging: Place, output: Place, file: tuple[str, str, int]) -> None:
    source, target = staging.child(_NEW).child(file[0]), output.child(file[1])

    def move() -> None:
        target.ask(lambda store: store.move(source.path, target.path, file[2]))

    try:
        move()
    except OSError as error:
        # The file in the way is from a request that was made twice, or from a stalled job's last one.
        if error.errno != errno.ESTALE or not remote_claim.is_held(staging):
            raise
        target.remove()
        move()


def stamp(url: str, options: dict[str, Any]) -> dict[str, str]:
    """The version of each of a job's files in an output, by URL. It changes when the output is replaced."""
    output = Remote(options).at(url)
    return {
        output.child(name).url: entry.version for name, entry in _files(output).items() if is_job_file(name)
    }
