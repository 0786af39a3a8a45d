"""Decides whether a job is done already, and what it may replace if it is not."""

from __future__ import annotations

import os
import time

from rmr._base.errors import InputError
from rmr._base.messages import Message
from rmr._base.options import is_url, location
from rmr._execute.journal import Journal, remove_finished
from rmr._execute.reuse.fingerprint import Fingerprint, outwait
from rmr._inputs.listing import Listing
from rmr._results import saved
from rmr._results.result import Result, warn
from rmr._storage import local_output
from rmr._storage import manifest as manifests
from rmr._storage.output import MANIFEST, SUCCESS
from rmr._storage.shelf import Shelf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._base.options import Options
    from rmr._execute.compiling import Compiled
    from rmr._execute.request import Request
    from rmr._storage.manifest import Manifest

PICKLES = Message("its values need pickle, so it is reused only with `allow_pickle=True`")


class Decision:
    """`why` says why the job is to run, unless `finished` gives its result."""

    def __init__(self, request: Request, compiled: Compiled, output: Any, options: Options) -> None:
        self._started, self._options, self.why = time.perf_counter(), options, ""
        listing = Listing(request.given_inputs, options, bytes(16), request.runs_commands, output)
        self._storage_options, path = listing.storage_options, location("output", output)
        if is_url(path):
            from rmr._storage import urls

            path = urls.admit(path, self._storage_options)
        self._output = Shelf(path, self._storage_options)
        self.fingerprint = Fingerprint(request, compiled, listing, options)

    def _manifest(self) -> Manifest | None:
        """That of a job with `reuse`. A damaged one does not show that its output may be replaced."""
        try:
            manifest = manifests.read(self._output)
        except InputError:
            if self._options.overwrite:
                return None
            raise
        return manifest if manifest and manifest["reuse"] else None

    def finished(self) -> Result[Any] | None:
        path, options = self._output.path, self._options
        if not is_url(path):
            local_output.tidy(os.path.realpath(path))
        manifest = self._manifest()
        if manifest is None:
            self.why = "ran because the output held no result of this job"
        elif (old := dict(manifest["reuse"])) != self.fingerprint.digests:
            self.why = f"ran again because {self.fingerprint.changes(old)}"
        elif not self._is_whole(manifest):
            self.why = "ran again because the output's files had been changed"
        elif saved.needs_pickle(manifest) and not options.allow_pickle:
            self.why = f"ran again because {PICKLES}"
        else:
            opened = saved.stored(
                path, manifest, self._storage_options, options.allow_pickle, self.fingerprint.classes
            )
            result = saved.result(
                manifest, opened, self._started, f"reused {path}, since nothing had changed"
            )
            result.reused = True
            remove_finished(path, self.fingerprint.key, options, self._storage_options)
            return result
        return None

    def _is_whole(self, manifest: Manifest) -> bool:
        try:
            saved.check(
                self._output.path, manifest["parts"] + manifest["store"]["files"], self._storage_options
            )
        except InputError:
            return False
        return is_url(self._output.path) or self._last_change(manifest) < os.stat(self._success).st_ctime_ns

    @property
    def _success(self) -> str:
        return f"{self._output.path}/{SUCCESS}"

    def _last_change(self, manifest: Manifest) -> int:
        names = {MANIFEST, *dict(manifest["parts"] + manifest["store"]["files"])}
        return max(os.stat(f"{self._output.path}/{name}").st_ctime_ns for name in names)

    def seal(self, manifest: Manifest) -> None:
        """Makes `_SUCCESS` the newest file, so that an edit of another shows, however soon it comes."""
        if not is_url(self._output.path):
            last = self._last_change(manifest)
            os.utime(self._success)
            if os.stat(self._success).st_ctime_ns <= last:
                outwait(last)
                os.utime(self._success)

    def warn_of_pickles(self, manifest: Manifest) -> None:
        if saved.needs_pickle(manifest) and not self._options.allow_pickle:
            warn(Message("the job will run again next time: {}", PICKLES))

    def may_replace(self) -> bool:
        """In a store, an output with no `_SUCCESS` is replaced only if a job died while it moved its parts
        in.
        """
        is_unfinished = is_url(self._output.path) and self._output.read(SUCCESS, 0) is None
        return self._options.overwrite or is_unfinished or self._manifest() is not None

    def journal(self) -> Journal | None:
        """None if another run has it."""
        own = self.fingerprint
        journal = Journal(self._output.path, own.key, own.classes, self._options, self._storage_options)
        if journal.has_another_jobs:
            self.why += "; a stopped run's work was of another job or input"
        return journal if journal.is_held else None
