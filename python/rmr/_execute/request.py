"""What a call asks for. The driver lists its inputs, and makes a plan of it."""

from __future__ import annotations

from rmr import _core
from rmr._base.errors import ROLES
from rmr._base.tally import Tally
from rmr._inputs.columns import Columns
from rmr._inputs.readers import label

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from rmr._base.options import Options
    from rmr._inputs.listing import Listing, One
    from rmr._storage.output import Output


class Callables:
    """The functions that a plan names by number."""

    def __init__(self) -> None:
        self.numbered: list[Callable[..., Any]] = []
        # By what messages call them.
        self.named: dict[str, Any] = {}
        # Of those that are called for most records or groups: the role and the label of each that the
        # compiler may take, and whether there are others.
        self.roles: dict[int, str] = {}
        self.labels: dict[int, str] = {}
        self.has_conversions = False
        # How many records the mapper takes at once, if it takes batches.
        self.batch: int | None = None

    @property
    def are_busy(self) -> bool:
        return bool(self.roles) or self.has_conversions

    def enrol(self, function: Callable[..., Any], is_busy: bool, name: str = "function in types=") -> int:
        self.numbered.append(function)
        self.named[name] = function
        self.has_conversions |= is_busy
        return len(self.numbered) - 1

    def function(
        self, role: str, function: Any, is_busy: bool = True, given: Any = None
    ) -> dict[str, Any] | None:
        """The function as a plan names it, or None for none. It stands for what the user has `given`, if that
        differs.
        """
        if function is None:
            return None
        number, given = self.enrol(function, False, ROLES[role]), function if given is None else given
        if is_busy:
            self.roles[number] = role
            is_own = isinstance(given, str) or type(given).__module__.startswith("rmr.")
            self.labels[number] = repr(given) if is_own else getattr(given, "__name__", type(given).__name__)
        return {"callable": number, "role": role}


class Staged:
    """An input that an earlier step must `make` into one that the job can read."""

    def __init__(self, given: One, make: Callable[[], One]) -> None:
        self.given, self.make = given, make


class Request:
    """`steps` say what each input's records go through: see `Step` in src/plan. Without them, inputs are
    text.
    """

    part_prefix = "part-r-"
    runs_commands = False
    writes_empty_parts = True
    # What the job keeps in its scratch folder only while it runs.
    scratch_folders: tuple[str, ...] = ("work",)

    def __init__(
        self,
        name: str,
        kernel: _core.Kernel | None,
        inputs: Sequence[One | Staged],
        steps: list[Any] | None = None,
        *,
        callables: Callables | None = None,
        setup: Callable[[], object] | None = None,
        folds: bool = False,
        keeps_rows: bool = False,
        check: Callable[[Tally], None] = lambda tally: None,
        earlier: Tally | None = None,
    ) -> None:
        """A job that only `folds` pairs can read arrays in place. `check` may refuse what the job has seen,
        after each phase. `earlier` has the records that were skipped while its inputs were made. A job that
        `keeps_rows` gives records of its inputs as they are.
        """
        self.name, self._kernel, self.steps = name, kernel, steps
        self.given_inputs = [one.given if isinstance(one, Staged) else one for one in inputs]
        self.inputs = [*self.given_inputs]
        # By the input's index. Its step has kept to the job's `limit` already.
        self.staged = {index: one for index, one in enumerate(inputs) if isinstance(one, Staged)}
        self.callables, self.setup, self.folds = callables or Callables(), setup, folds
        self.keeps_rows = keeps_rows
        self.check, self.earlier = check, earlier or Tally()
        if name == "map":
            self.part_prefix = "part-m-"

    def stage(self) -> None:
        """Runs the earlier steps."""
        for index, one in self.staged.items():
            self.inputs[index] = one.make()

    def arguments(self) -> object:
        """What the kernel is made of, as plain data."""
        return self._kernel and self._kernel.packed()

    def used_files(self) -> list[str]:
        """Those that its commands are known to use."""
        return []

    def kernel(
        self, listing: Listing, scratch: Any, output: Output | None, partitions: int
    ) -> tuple[_core.Kernel, int]:
        """The kernel and the number of parts, once the job's files and folders are known."""
        assert self._kernel
        return self._kernel, partitions

    def columns_used(self, index: int) -> set[str] | None:
        """The only columns that the kernel takes of an input's own records, if it takes only some."""
        return None

    def output_columns(self, listing: Listing, is_table: bool) -> list[Columns]:
        """For each input, the columns that it gives the output, with names only if they are all of them."""
        known = [
            listing.columns(index, headers=self.keeps_rows and is_table) for index in range(len(self.inputs))
        ]
        return known if self.keeps_rows else [Columns(None, one.fields) for one in known]

    def planned_inputs(self, listing: Listing, names: list[str] | None) -> list[_core.Input]:
        """`names` are the output's columns, if it is written with those from the start."""
        if self.callables.batch:
            known = [listing.columns(index, headers=1) for index in range(len(self.inputs))]
            return [
                one.with_columns(own.names if own.is_exact else None, own.fields)
                for one, own in zip(listing.inputs, known, strict=True)
            ]
        return (
            [one.with_columns(names) for one in listing.inputs]
            if names and self.keeps_rows
            else listing.inputs
        )


def folder_kernel(options: Options) -> _core.Kernel:
    """That of `map` with `partition_by`."""
    return _core.Kernel("folders", columns=[*map(label, options.partition_by)])
