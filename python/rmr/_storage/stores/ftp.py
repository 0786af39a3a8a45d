"""FTP, whose driver lists a folder as empty if the server fails to list it."""

from __future__ import annotations

import errno
from typing import Any

from rmr._storage.stores.driver import Driver


class Ftp(Driver):
    # Servers often allow an address only a few connections.
    at_once = 4

    def connect(self) -> tuple[Any, str]:
        system, template = super().connect()

        def strict(path: str, detail: bool = True) -> Any:
            found = type(system).ls(system, path, detail)
            # The driver remembers only the listings that it did get.
            if not found and system._strip_protocol(path) not in system.dircache:
                raise OSError(errno.EIO, f"the server did not list {path}")
            return found

        # `info` lists the parent through this too.
        system.ls = strict
        return system, template
