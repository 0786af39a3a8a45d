"""What lasts through one call of a job."""

from __future__ import annotations

from rmr._execute.state import State
from rmr._storage.output import Standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rmr._base.options import Options
    from rmr._execute.reuse.decision import Decision
    from rmr._storage.manifest import Manifest


class Call:
    """One call of a job, over its attempts and its steps."""

    def __init__(self, output: Any, options: Options, decision: Decision | None) -> None:
        self.output, self.options, self.decision = output, options, decision
        self.journal = decision.journal() if decision else None
        # If the job has two steps, the state of the first, once that is over.
        self.first: State | None = None
        self.manifest: Manifest | None = None
        # What an attempt may count on. Each can fail, but only in a job that can run again. The first is that
        # no sum of decimals rounds, and that values fit the columns which were foreseen; the second, that
        # compiled functions leave little to CPython.
        self.in_types = self.journal.is_hopeful if self.journal else True
        self.on_threads = True
        self.went_on = ""


def is_printed(output: Any) -> bool:
    return isinstance(output, Standard) or (isinstance(output, str) and output == "-")
