"""One worker process, as the driver sees it.

It is a fresh interpreter and not a fork, since forking a process with threads can deadlock. It reads the
job and then tasks from its standard input, and answers on a pipe of its own, so nothing that a function
prints can disturb it. An answer of None asks for the next split, and a number for one of the parcel's large
values. Bytes are a notice for the parcel, and need no reply.
"""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import signal
import subprocess
import sys
import threading

from rmr import _core
from rmr._base import platform

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import IO, Any

    from rmr._base.surroundings import Parcel

_BOOT = (
    "import sys; sys.path[:] = sys.argv[1:-2]; "
    "from rmr._execute.workers.worker import main; main(int(sys.argv[-2]), sys.argv[-1])"
)
_LONGEST_LINE = 64 << 10


class Died(Exception):
    """`status` is the process's exit status, or minus the signal that ended it."""

    def __init__(self, status: int) -> None:
        names = {number.value: number.name for number in signal.Signals}
        super().__init__(f"exit status {status}" if status >= 0 else f"signal {names.get(-status, -status)}")
        self.was_killed = status == -9


class Process:
    def __init__(
        self,
        printed: Callable[[str, str], None],
        tell: Callable[[Callable[[], None]], None],
        slot: int,
        deaths: int,
    ) -> None:
        """`printed` gets "stdout" or "stderr" and whole lines, on another thread.

        `tell` has the job's calling thread make a call. `deaths` counts the job's workers that have died.
        """
        self._tell, self._slot, self._deaths = tell, slot, deaths
        # One seed for all workers makes `hash`, and so the order of a set, the same in each.
        seed = os.environ.get("PYTHONHASHSEED", "")
        environment = {**os.environ, "PYTHONHASHSEED": seed if seed.isdigit() else "0"}
        # This package's own folder comes last, in case `sys.path` no longer leads to it.
        path = [
            *(entry for entry in sys.path if isinstance(entry, str)),
            os.path.dirname(os.path.dirname(_core.__file__)),
        ]
        flags = ["-" + "O" * sys.flags.optimize] if sys.flags.optimize else []
        flags += ["-X", f"utf8={sys.flags.utf8_mode}", *(f"-W{option}" for option in sys.warnoptions)]
        own_end, their_end = platform.pipe()
        self._replies = open(own_end, "rb")
        try:
            self._process = platform.spawn(
                [sys.executable, *flags, "-c", _BOOT, *path, str(os.getpid())], environment, their_end
            )
        except BaseException:
            self._replies.close()
            raise
        finally:
            os.close(their_end)
        self._has_job = self._is_killed = False
        self._relays = [
            threading.Thread(target=_relay, args=(getattr(self._process, name), name, printed), daemon=True)
            for name in ("stdout", "stderr")
        ]
        for relay in self._relays:
            relay.start()

    def call(self, parcel: Parcel, request: Any, next_split: Callable[[], bytes | None]) -> Any:
        if not self._has_job:
            self._send((parcel.pickled, sys.argv, self._slot, self._deaths))
            self._has_job = True
        self._send(request)
        while True:
            reply = self._receive()
            if isinstance(reply, bytes):
                self._tell(functools.partial(parcel.receive, reply))
            elif reply is None or isinstance(reply, int):
                self._send(next_split() if reply is None else parcel.fetch(reply))
            else:
                return reply

    def _send(self, message: Any) -> None:
        assert self._process.stdin
        try:
            pickle.dump(message, self._process.stdin, pickle.HIGHEST_PROTOCOL)
            self._process.stdin.flush()
        except (OSError, ValueError):
            raise Died(self._status()) from None

    def _receive(self) -> Any:
        try:
            return pickle.load(self._replies)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise Died(self._status()) from None

    def _status(self) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self.kill()
        return self._process.wait()

    def notice_death(self) -> None:
        """A dead worker's own children may hold its pipes open, which would leave `call` waiting."""
        if self._process.returncode is None and self._process.poll() is not None:
            self.kill()

    def dismiss(self) -> None:
        """Lets the process exit by itself."""
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def kill(self) -> None:
        # Only once, since the number of a process that has been waited for may pass to another.
        if not self._is_killed:
            platform.kill(self._process)
            self._is_killed = True

    def is_silent(self, seconds: float) -> bool:
        """Waits a little for the end of what it prints."""
        self._relays[0].join(seconds)
        self._relays[1].join(seconds)
        return not any(relay.is_alive() for relay in self._relays)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self.dismiss()
        self._replies.close()


def _relay(pipe: IO[bytes], name: str, printed: Callable[[str, str], None]) -> None:
    with pipe:
        pending = b""
        while more := os.read(pipe.fileno(), _LONGEST_LINE):
            pending += more
            end = pending.rfind(b"\n") + 1 or (len(pending) if len(pending) > _LONGEST_LINE else 0)
            if end:
                printed(name, pending[:end].decode(errors="replace"))
                pending = pending[end:]
        if pending:
            printed(name, pending.decode(errors="replace"))
