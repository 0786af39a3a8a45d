"""HDFS over HTTP, whose driver overlooks some failures."""

from __future__ import annotations

import errno
from typing import Any

from rmr._storage.stores.driver import Driver


def _check(response: Any, **_: Any) -> None:
    """The driver takes a data node's error page for the file's bytes, and a refusal to rename for success."""
    if "op=OPEN" in response.url and response.status_code != 404:
        response.raise_for_status()
    if "op=OPEN" in response.url and response.status_code == 404:
        raise FileNotFoundError(errno.ENOENT, "404 Not Found")
    if "op=RENAME" in response.url and response.status_code == 200 and not response.json()["boolean"]:
        raise FileExistsError(errno.EEXIST, "the name node refused to rename a file")


class WebHdfs(Driver):
    def connect(self) -> tuple[Any, str]:
        system, template = super().connect()
        system.session.hooks["response"].append(_check)
        return system, template

    def rename(self, system: Any, old: str, new: str) -> None:
        try:
            system.mv(old, new)
        except FileExistsError:
            # HDFS renames onto no file, and another attempt at the same task may have left one.
            system.info(old)
            system.rm_file(new)
            system.mv(old, new)
