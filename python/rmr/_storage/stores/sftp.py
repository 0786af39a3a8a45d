"""SFTP, whose listings describe links and not what they lead to."""

from __future__ import annotations

import contextlib
import posixpath
import socket
import stat
from collections.abc import Iterator
from typing import Any

import paramiko

from rmr._storage.stores.driver import Driver

_SILENT_SECONDS = 120
_MOST_LINKS = 40


class Sftp(Driver):
    # OpenSSH starts to turn connections away when ten are logging in.
    at_once = 8

    def connect(self) -> tuple[Any, str]:
        system, template = super().connect()
        channel = system.ftp.get_channel()
        channel.settimeout(_SILENT_SECONDS)
        # Or else the end of each request waits 40 ms. The user may have passed a proxy in place of a socket.
        if isinstance(connection := channel.get_transport().sock, socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return system, template

    @contextlib.contextmanager
    def using(self, *paths: str) -> Iterator[tuple[Any, ...]]:
        system = None
        try:
            with super().using(*paths) as (system, *names):
                yield system, *names
        except (OSError, EOFError, paramiko.SSHException) as error:
            # paramiko has many words for a lost connection, and the same ones for other faults.
            channel = system and system.ftp.get_channel()
            if channel and (
                channel.closed or channel.eof_received or not channel.get_transport().is_active()
            ):
                raise ConnectionError(f"the connection was lost: {error}") from None
            raise

    def real(self, path: str) -> str:
        with self.using(path) as (system, name):
            # Not every server's `normalize` follows links.
            for _ in range(_MOST_LINKS):
                if not stat.S_ISLNK(system.ftp.lstat(name).st_mode):
                    break
                name = posixpath.join(posixpath.dirname(name), system.ftp.readlink(name))
            return str(system.ftp.normalize(name)).rstrip("/")

    def fetch(self, system: Any, name: str, offset: int, length: int) -> bytes:
        # `read` would wait for each 32 KB before it asked for the next.
        with system.ftp.open(name) as file:
            length = min(length, file.stat().st_size - offset)
            return b"".join(file.readv([(offset, length)])) if length > 0 else b""

    def create(self, system: Any, name: str) -> Any:
        file = system.ftp.open(name, "wb", 0)
        # paramiko may then overlook a failed write, which the file's size shows afterwards.
        file.set_pipelined()
        return file

    def rename(self, system: Any, old: str, new: str) -> None:
        try:
            system.ftp.posix_rename(old, new)
        except OSError as error:
            # That is an extension of OpenSSH's, and a server without it gives no error number.
            if error.errno:
                raise
            system.ftp.rename(old, new)
