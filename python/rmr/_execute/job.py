"""A job as every process that works on it sees it. Nothing here changes once it is set up."""

from __future__ import annotations

import sys

from rmr import _core
from rmr._base.options import default_memory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from rmr._execute.compiling import Compiled
    from rmr._execute.keeping import Keeping
    from rmr._host.host import Host

    # A part's folder, which is empty or ends in a slash, and its number.
    PartName = tuple[str, int]
    # A part or a segment of one: its name, its serial, its records, its bytes in the store and the output,
    # and its digest.
    Part = tuple[PartName, int, int, int, int, int]
    # For each part, the files that make it up, with their sizes.
    Segments = dict[PartName, list[tuple[str, int]]]
    # A position in the input, and the name, bytes and records of the file that stores what came of it.
    Stretch = tuple[tuple[int, int], str, int, int]

# Planning a pipe or an iterator as if it were this large suits both small and huge ones.
_UNKNOWN_BYTES = 2 << 30


class Allowance:
    """What one engine may use: one `share` of the job's `memory`, for about this much input."""

    def __init__(self, memory: int | None, expected_bytes: int | None, share: int = 1) -> None:
        self.memory, self.expected_bytes, self.share = memory, expected_bytes, share


class Job:
    def __init__(
        self,
        plan: _core.Plan,
        callables: list[Callable[..., Any]],
        compiled: Compiled,
        setup: Callable[[], object] | None,
        marker: bytes,
        early_sums: str,
        keeping: Keeping | None = None,
    ) -> None:
        """`marker` starts each frame of the job's records. `early_sums` is `EarlySums` in src/runtime."""
        self.plan, self.callables, self.compiled, self.setup = plan, callables, compiled, setup
        self.keeping = keeping
        self.marker, self._early_sums, self._decimal_digits = marker, early_sums, _exact_digits()

    def engine(
        self,
        host: Host,
        scratch: str,
        threads: int,
        allowance: Allowance,
        copies: bool = False,
        hands_over: bool = False,
    ) -> _core.Engine:
        """An engine that `copies` writes the job's stored records as its parts. `hands_over` is as in
        `Settings`.
        """
        host.callables = [
            *map(host.adapt, self.compiled.frozen(self.callables) if hands_over else self.callables)
        ]
        return _core.Engine(
            self.plan,
            host,
            threads=threads,
            memory=allowance.memory or default_memory(),
            share=allowance.share,
            expected_bytes=_UNKNOWN_BYTES if allowance.expected_bytes is None else allowance.expected_bytes,
            scratch=scratch,
            marker=self.marker,
            decimal_digits=self._decimal_digits,
            early_sums=self._early_sums,
            copies=copies,
            compiled=None if copies else self.compiled.for_engine(host),
            hands_over=hands_over,
        )


def _exact_digits() -> int:
    """Up to how many digits the caller's `decimal` context adds just as integers do."""
    if "decimal" not in sys.modules:
        return 28
    context = sys.modules["decimal"].getcontext()
    # Rounding down gives a sum of zero a sign, and the others move exponents.
    is_plain = (
        context.rounding != "ROUND_FLOOR" and not context.clamp and min(context.Emax, -context.Emin) >= 999
    )
    return int(min(context.prec, 38)) if is_plain else 0
